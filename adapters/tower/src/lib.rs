//! An MCP server as a [`tower_service::Service`], for a web server that you already have.
//!
//! Build a [`Server`], wrap it in an [`McpService`], and mount that in axum or hyper beside your
//! other routes. It gains their HTTP/2 and middleware, and handlers can read the request's
//! [extensions](CallExt::extension). Handlers are the same on every mcp-sansio adapter.
//!
//! ```no_run
#![doc = include_str!("../examples/axum.rs")]
//! ```
//!
//! Connections belong to the host, so their number, their idle time and the wait for a request's
//! head are the host's to limit. All other [`Limits`] apply, and `max_connections` bounds the
//! responses that are unfinished.

mod body;
mod life;
mod request;
mod service;

pub use body::ResponseBody;
pub use mcp_sansio_service::api::*;
pub use request::CallExt;
pub use service::McpService;
