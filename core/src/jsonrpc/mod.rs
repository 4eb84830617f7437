//! JSON-RPC 2.0 envelopes, as MCP uses them.
//!
//! Parsing checks the whole text but builds nothing: params and results stay slices of the input
//! until someone decodes them into a type, and an id goes back exactly as it was spelled.
//!
//! ```
//! use mcp_sansio::jsonrpc::Message;
//!
//! let text = r#"{"jsonrpc":"2.0","method":"tools\/list","params":{},"id":1e3}"#;
//! let Message::Request { id, method, params } = Message::parse(text)? else { panic!() };
//! assert_eq!((id.as_json(), &*method, params), ("1e3", "tools/list", Some("{}")));
//! # Ok::<(), mcp_sansio::jsonrpc::Error>(())
//! ```

mod envelope;
mod error;
mod message;
pub(crate) mod write;

pub(crate) use envelope::Envelope;
pub use error::Error;
pub use message::{Id, Message};
