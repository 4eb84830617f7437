//! Testing handlers in memory, with no socket and no runtime.
//!
//! A [`TestClient`]'s requests, errors and settings are those of the adapter's `client` module.

mod answers;
mod client;
mod executor;
mod link;
mod requests;

pub use self::client::{TestCall, TestClient};
