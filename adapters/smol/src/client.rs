//! An MCP client on smol.
//!
//! ```no_run
#![doc = include_str!("../examples/call.rs")]
//! ```

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use async_io::Async;
pub use mcp_sansio_service::client::api::*;
use mcp_sansio_service::client::{self as service, Runtime};
pub use mcp_sansio_service::client::{Call, Changes, Client};
use mcp_sansio_service::driver::Task;
use smol::Executor;

use crate::server::Spawner;
use crate::socket::{Socket, timer};

/// Connects to a URL, or as [`Options`] say. The client's tasks run on smol's global executor.
pub async fn connect(options: impl Into<Options>) -> Result<Client, Error> {
    service::connect(options.into(), Smol::Global, timer()).await
}

/// Like [`connect`], with the client's tasks on `executor`, which must be running. Callers on the
/// same thread save a hop between threads in each direction.
pub async fn connect_on(
    options: impl Into<Options>,
    executor: &Arc<Executor<'static>>,
) -> Result<Client, Error> {
    service::connect(options.into(), Smol::On(Spawner::new(executor)), timer()).await
}

enum Smol {
    Global,
    On(Spawner),
}

impl Runtime for Smol {
    type Socket = Socket;

    async fn connect(&self, address: SocketAddr) -> io::Result<Socket> {
        let stream = Async::<TcpStream>::connect(address).await?;
        service::set_keep_alive(&stream)?;
        Ok(Socket::new(stream))
    }

    fn spawn(&self, task: Task) {
        match self {
            Self::Global => smol::spawn(task).detach(),
            Self::On(spawner) => spawner.spawn(task),
        }
    }
}
