//! Testing handlers in memory, with no socket and no runtime.

mod client;
mod executor;
mod link;

pub use mcp_sansio::client::{Answer, CallId, Config, Error, ErrorKind, Notification, Request};

pub use self::client::TestClient;
