//! An MCP client on tokio.
//!
//! ```no_run
#![doc = include_str!("../examples/call.rs")]
//! ```

use std::io;
use std::net::SocketAddr;

pub use mcp_sansio_service::client::api::*;
use mcp_sansio_service::client::{self as service, Runtime};
pub use mcp_sansio_service::client::{Call, Changes, Client};
use mcp_sansio_service::driver::Task;
use tokio::net::TcpStream;
use tokio::runtime::Handle;

use crate::socket::{Socket, timer};

/// Connects to a URL, or as [`Options`] say. The client's tasks run on the current runtime, which
/// needs I/O and time enabled.
pub async fn connect(options: impl Into<Options>) -> Result<Client, Error> {
    service::connect(options.into(), Tokio(Handle::current()), timer()).await
}

struct Tokio(Handle);

impl Runtime for Tokio {
    type Socket = Socket;

    async fn connect(&self, address: SocketAddr) -> io::Result<Socket> {
        let stream = TcpStream::connect(address).await?;
        service::set_keep_alive(&stream)?;
        Ok(Socket::new(stream))
    }

    fn spawn(&self, task: Task) {
        self.0.spawn(task);
    }
}
