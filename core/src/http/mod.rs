//! The parts of HTTP that do not depend on its version: heads and their fields.
//!
//! A host that parses HTTP itself builds these. For raw bytes, [`http1`](crate::http1) does.

mod head;
mod headers;

pub use head::{Method, RequestHead, ResponseHead};
pub use headers::Headers;
pub(crate) use headers::{decimal, is_name, is_token, list, media_type};
