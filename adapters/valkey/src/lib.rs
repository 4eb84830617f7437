//! Runs many replicas of an mcp-sansio server as one, on Valkey or Redis.
//!
//! One line before the server runs is all it takes, on any adapter. Handlers stay as they are, and
//! the load balancer needs no sticky routing.
//!
//! ```no_run
//! # use mcp_sansio_service::api::Server;
//! let server = Server::new("hello", "1.0.0");
//! mcp_sansio_valkey::join(&server, "redis://127.0.0.1:6379")?;
//! # Ok::<(), mcp_sansio_valkey::Error>(())
//! ```
//!
//! Every decision is the core's: see [`mcp_sansio::server::replica`]. This crate moves its commands
//! and messages, on two connections and two threads of its own, and brings in no runtime.

mod commands;
mod connection;
mod options;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mcp_sansio_service::api::Server;
use mcp_sansio_service::driver::Link;

#[cfg(feature = "tls")]
pub use mcp_sansio_service::tls;

pub use self::options::Valkey;

/// Makes `server` one of the replicas that share the Valkey at `url`. [`Valkey`] has the details,
/// and more settings.
pub fn join(server: &Server, url: &str) -> Result<Replica, Error> {
    Valkey::new(url).join(server)
}

/// A handle to a server's link to Valkey. The link lasts as long as the server, with or without it.
#[derive(Clone, Debug)]
pub struct Replica {
    link: Link,
    is_connected: Arc<AtomicBool>,
}

impl Replica {
    /// Whether Valkey can be reached just now.
    pub fn is_connected(&self) -> bool {
        self.is_connected.load(Relaxed)
    }

    /// Has all replicas seal `requestState` with a new key, as they do by themselves once a day.
    ///
    /// What the old key sealed opens until it expires. This does nothing to keys that were set with
    /// [`Config::sealing_keys`](mcp_sansio::server::Config::sealing_keys).
    pub fn rotate_sealing_key(&self) {
        self.link.rotate_sealing_key();
    }
}

/// Why a server cannot become a replica.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL or a certificate is malformed, or Valkey and this client will not accept each other.
    #[error("cannot use Valkey: {0}")]
    Settings(Box<dyn std::error::Error + Send + Sync>),
    /// The server is a replica already, or has begun to serve sessions on its own.
    #[error("a server joins its replicas once, before it runs")]
    TooLate,
    /// The system would not start a thread.
    #[error("cannot start a thread for Valkey: {0}")]
    Thread(#[from] std::io::Error),
}
