//! MCP's Streamable HTTP transport as a state machine that does no I/O.
//!
//! This crate has no socket, clock, thread or lock, and needs only `core` and `alloc`. You bring
//! bytes, the time and a random seed. It brings HTTP/1.1, SSE, JSON-RPC, sessions and resumption,
//! for the revisions from 2025-03-26 to 2026-07-28 on one endpoint.
//!
//! Use it to put MCP in a loop of your own: a game, a GUI, a firmware or a WebAssembly module. For
//! an ordinary program take an adapter, which has the loop already: `mcp-sansio-tokio`,
//! `mcp-sansio-smol`, `mcp-sansio-mio`, or `mcp-sansio-tower` for axum and hyper.
//!
//! # One small loop
//!
//! An [`Endpoint`](server::Endpoint) is the server, and each socket has a
//! [`Connection`](server::Connection). Things go in through `handle_*` methods and come out of
//! `poll_*` methods. Here the socket is a slice and a vector:
//!
//! ```
//! # #[cfg(feature = "router")] {
//! use mcp_sansio::Instant;
//! use mcp_sansio::router::{IntoToolResult, Router};
//! use mcp_sansio::server::{Action, Config, Connection, Endpoint};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Dim {
//!     level: u8,
//! }
//!
//! // A handler turns a call into a value of your choosing, so it need not hold your state.
//! let router = Router::new().tool(("dim", "Dims the lamp"), |_, dim: Dim| dim);
//! let mut lamp = 100;
//!
//! let seed = [7; 32]; // Take this from the system's random source.
//! let mut endpoint = Endpoint::new(Config::new("lamp", "1.0.0").without_sessions(), seed);
//! endpoint.set_capabilities(router.capabilities());
//!
//! let now = Instant::ZERO; // Read your clock at each turn.
//! let mut connection = Connection::new(endpoint.gate(), now, None);
//! let request = concat!(
//!     "POST /mcp HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n",
//!     "Content-Type: application/json\r\nContent-Length: 95\r\n\r\n",
//!     r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","#,
//!     r#""params":{"name":"dim","arguments":{"level":40}}}"#,
//! );
//! let (mut received, mut sent) = (request.as_bytes().chunks(16), Vec::new());
//!
//! while !connection.is_closed() {
//!     // 1. Time and bytes go in, in pieces of any size.
//!     endpoint.handle_timeout(now);
//!     if connection.wants_input() && let Some(bytes) = received.next() {
//!         connection.handle_input(now, &mut endpoint, bytes);
//!     }
//!
//!     // 2. Calls come out, and are finished now or in any later turn.
//!     while let Some(action) = endpoint.poll_action() {
//!         let Action::Dispatch(call) = action else { continue };
//!         let reply = match router.dispatch(call.clone()) {
//!             Ok(Dim { level }) => {
//!                 lamp = level;
//!                 router.reply(&call, "Dimmed.".into_tool_result())
//!             }
//!             Err(list_or_refusal) => list_or_refusal,
//!         };
//!         endpoint.finish(now, reply);
//!     }
//!
//!     // 3. Bytes come out. What the socket does not take is offered again.
//!     let output = connection.poll_output(now, &mut endpoint);
//!     sent.extend_from_slice(output);
//!     let written = output.len();
//!     connection.handle_written(now, written);
//! }
//!
//! assert_eq!(lamp, 40);
//! assert!(sent.starts_with(b"HTTP/1.1 200 OK\r\n"));
//! assert!(sent.ends_with(br#""content":[{"type":"text","text":"Dimmed."}]}}"#));
//! # }
//! ```
//!
//! Any order of calls is safe, and nothing has to be drained at once. A loop that sleeps between
//! turns wakes when a socket is ready, or at the earliest `poll_timeout` of the endpoint and its
//! connections.
//!
//! - **Slow calls.** Keep the [`Call`](server::Call), report progress with
//!   [`notify`](server::Endpoint::notify), and drop it at [`Cancel`](server::Action::Cancel).
//! - **Slow clients.** `notify` says [`Blocked`](server::SendError::Blocked) rather than buffer
//!   without end. [`finish`](server::Endpoint::finish) is never refused.
//! - **Memory.** [`Limits`](server::Limits) bounds every buffer, table and wait, and has a preset
//!   for [microcontrollers](server::Limits::small_device).
//! - **Your own HTTP.** Leave out the `Connection`, and pass heads and bodies: see [`server`].
//!
//! The `frame_loop` example is this loop on real sockets.
//!
//! # Features
//!
//! | Feature | Default | Gives | Needs `std` |
//! |---|---|---|---|
//! | `router` | yes | typed tools, resources and prompts, and questions to the user | no |
//! | `client` | yes | the client's state machine | no |
//! | `replicas` | yes | many endpoints that act as one server | no |
//! | `std` | yes | faster scanning and encoding | yes |
//! | `validation` | no | enforcement of schema keywords such as `maximum` and `pattern` | yes |
//! | `tracing` | no | a log of refusals | no |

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
// Some of its parts are used only by replicas.
#[cfg_attr(not(feature = "replicas"), allow(dead_code))]
pub mod server;
mod span;
pub mod sse;
mod time;

pub use time::Instant;
