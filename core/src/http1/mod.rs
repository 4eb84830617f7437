//! HTTP/1.1 message framing (RFC 9112) on httparse: where heads and bodies begin and end.
//!
//! A [`HeadReader`] turns bytes into a head and its [`Framing`], and a [`BodyReader`] then picks
//! that message's content out of the bytes that follow. Neither holds input, and both take time in
//! proportion to it however it is split.
//!
//! ```
//! use mcp_sansio::http1::{BodyReader, HeadReader};
//!
//! let mut input = &b"POST /mcp HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"[..];
//! let (head, framing) = HeadReader::new(1024).read_request(&mut input)?.unwrap();
//! let mut body = BodyReader::new(framing.length);
//! let mut content = Vec::new();
//! while let Some(piece) = body.read(&mut input)? {
//!     content.extend_from_slice(piece);
//! }
//! assert!(body.is_done() && head.target() == "/mcp" && content == b"{}");
//! # Ok::<(), mcp_sansio::http1::Error>(())
//! ```

mod body;
mod error;
mod framing;
mod head;
pub(crate) mod write;

pub use body::BodyReader;
pub use error::Error;
pub use framing::{BodyLength, Framing};
pub use head::HeadReader;
