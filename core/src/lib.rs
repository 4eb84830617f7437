//! MCP's Streamable HTTP transport as a state machine that does no I/O.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(any(test, feature = "std"))]
extern crate std;

#[cfg(feature = "client")]
pub mod client;
pub mod http;
pub mod http1;
mod json;
pub mod jsonrpc;
pub mod model;
#[cfg(feature = "router")]
pub mod router;
pub mod server;
mod span;
pub mod sse;
mod time;

pub use time::Instant;
