//! Starts a server on whichever adapter is asked for.

mod hyper_host;

use std::io;
use std::net::TcpListener;

use mcp_sansio_service::api::Server;

/// An adapter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Runtime {
    /// `mcp-sansio-tokio`
    Tokio,
    /// `mcp-sansio-smol`
    Smol,
    /// `mcp-sansio-mio`
    Mio,
    /// `mcp-sansio-tower`, in hyper
    Tower,
}

impl Runtime {
    /// Serves until `server` has shut down.
    pub fn run(self, server: &Server, listener: TcpListener, threads: usize) -> io::Result<()> {
        match self {
            Self::Tokio => mcp_sansio_tokio::run_on_threads(server, listener, threads),
            Self::Smol => mcp_sansio_smol::run_on_threads(server, listener, threads),
            Self::Mio => mcp_sansio_mio::run_on_threads(server, listener, threads),
            Self::Tower => hyper_host::run(server, listener, threads),
        }
    }
}
