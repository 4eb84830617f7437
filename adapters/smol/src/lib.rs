//! MCP over Streamable HTTP, on smol.
//!
//! Build a [`Server`], and [`run`] it. Handlers are the same on every mcp-sansio adapter.
//!
//! ```no_run
#![doc = include_str!("../examples/hello.rs")]
//! ```

#[cfg(feature = "client")]
pub mod client;
#[cfg(target_os = "linux")]
mod edges;
#[cfg(not(target_os = "linux"))]
mod portable;
mod server;
mod socket;
#[cfg(target_os = "linux")]
mod threads;

pub use mcp_sansio_service::api::*;
pub use server::{run, run_on_threads, serve};
