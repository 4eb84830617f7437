//! The client's end of the transport.
//!
//! An [`Endpoint`] turns [`Request`]s into HTTP requests, and HTTP responses into [`Action`]s. It
//! finds out which era the server speaks, keeps the session, resumes streams and runs input rounds.
//! A host with an HTTP client of its own needs nothing else. For raw sockets, a [`Pool`] spreads
//! the endpoint's requests over HTTP/1.1 [`Connection`]s.
//!
//! ```no_run
//! use std::io::{Read, Write};
//! use mcp_sansio::client::{Action, Config, Endpoint, Io, Pool, Request};
//! use mcp_sansio::{Instant, model::CallToolResult};
//!
//! let start = std::time::Instant::now();
//! let now = || Instant::ZERO + start.elapsed();
//! let mut config = Config::new("http://127.0.0.1:8000/mcp".parse()?);
//! config.get_stream = false; // It would take the only connection.
//! let mut pool = Pool::new(&config).with_max_connections(1);
//! let mut endpoint = Endpoint::new(config)?;
//! endpoint.call(now(), Request::call_tool("echo", serde_json::json!({ "text": "hi" }))?);
//!
//! let (mut open, mut output, mut input) = (None, Vec::new(), [0; 4096]);
//! loop {
//!     while let Some(action) = endpoint.poll_action() {
//!         if let Action::Finish { outcome, .. } = action {
//!             println!("{:?}", outcome?.decode::<CallToolResult>()?.first_text());
//!             return Ok(());
//!         }
//!     }
//!     while let Some(io) = pool.poll_io(now(), &mut endpoint) {
//!         if let Io::Connect(id) = io {
//!             open = Some((id, std::net::TcpStream::connect("127.0.0.1:8000")?));
//!         }
//!     }
//!     let (id, socket) = open.as_mut().ok_or("no connection")?;
//!     pool.take_output(*id, &mut output);
//!     socket.write_all(&std::mem::take(&mut output))?;
//!     // A real host waits no longer than `poll_timeout`, then calls `handle_timeout`.
//!     match socket.read(&mut input)? {
//!         0 => pool.handle_close(now(), &mut endpoint, *id, None),
//!         len => pool.handle_input(now(), &mut endpoint, *id, &input[..len]),
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod action;
mod call;
mod challenges;
mod config;
mod connection;
mod endpoint;
mod error;
mod handshake;
mod input;
mod limits;
mod listen;
mod message;
mod pages;
mod pool;
mod refusal;
mod request;
mod response;
mod resume;
mod schedule;
mod stream;
mod transmit;
mod url;

pub use action::{Action, Answer, Challenge, Notification, RawResult, ServerInfo};
pub use config::Config;
pub use connection::{Connection, HttpRequest, ResponseEvent};
pub use endpoint::{CallId, Endpoint, ExchangeId, QuestionId};
pub use error::{Error, ErrorKind};
pub use limits::Limits;
pub use pool::{ConnectionId, Io, Pool};
pub use request::Request;
pub use response::Failure;
pub use url::Url;
