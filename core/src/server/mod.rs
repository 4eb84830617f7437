//! The server's state machines.
//!
//! A request passes through three of them, and a host may enter at either of the first two:
//!
//! | | Takes | Gives | Holds |
//! |---|---|---|---|
//! | [`Connection`] | a socket's bytes | a socket's bytes | one HTTP/1.1 connection |
//! | [`Gate`] and [`Incoming`] | an HTTP head and body | a checked [`Request`], or a [`Response`] | nothing but budgets |
//! | [`Endpoint`] | requests, [`Reply`]s, [`Notification`]s, changes, time | [`Action`]s and [`Transmit`]s | sessions, streams, calls |
//!
//! The first two do all parsing and checking, so a host with threads can run them outside the lock
//! that it keeps around an endpoint.
//!
//! ```
//! use mcp_sansio::Instant;
//! use mcp_sansio::http::{Method, RequestHead};
//! use mcp_sansio::server::{Action, Config, Endpoint, Transmit};
//!
//! let seed = [7; 32]; // Take this from the system's random source.
//! let mut endpoint = Endpoint::new(Config::new("clock", "1.0.0").without_sessions(), seed);
//! let now = Instant::ZERO;
//!
//! let mut head = RequestHead::new(Method::Post, "/mcp");
//! head.append_header("content-type", b"application/json");
//! let mut incoming = endpoint.gate().admit(head, None).unwrap();
//! incoming.push(br#"{"jsonrpc":"2.0","id":1,"method":"clock/read"}"#).unwrap();
//! let exchange = endpoint.handle_request(now, incoming.finish().unwrap());
//!
//! let Some(Action::Dispatch(call)) = endpoint.poll_action() else { panic!() };
//! endpoint.finish(now, call.reply(&serde_json::json!({ "hour": 9 })));
//!
//! let Some(Transmit::SendResponse(response)) = endpoint.poll_transmit(now, exchange) else { panic!() };
//! assert_eq!(response.body(), br#"{"jsonrpc":"2.0","id":1,"result":{"hour":9}}"#);
//! ```

mod action;
mod auth;
mod budget;
mod call;
mod config;
mod connection;
mod endpoint;
mod gate;
mod ids;
mod layout;
mod limits;
mod message;
mod notification;
mod principal;
#[cfg(feature = "replicas")]
pub mod replica;
mod reply;
mod response;
mod seal;
mod stats;
mod unsent;

pub use action::{Action, SessionEnd, Transmit};
pub use auth::{InvalidUrl, ProtectedResource, TokenError, Verdict};
pub use call::Call;
pub use config::Config;
pub use connection::{Backend, Connection};
pub use endpoint::Endpoint;
pub use gate::{Gate, Incoming, Request};
pub use ids::{CallId, ExchangeId, SessionId};
pub use limits::Limits;
pub use notification::{Notification, SendError};
pub use principal::Principal;
pub use reply::Reply;
pub use response::Response;
pub use stats::Stats;
pub use unsent::Unsent;
