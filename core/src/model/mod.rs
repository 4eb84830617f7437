//! The messages of MCP as Rust types, named as in the specification's schema.
//!
//! One set of types serves every [`Revision`]. They hold what the newest revision can say, ignore
//! fields that they do not know, and are fitted to an older revision by [`Adapt`].
//!
//! Each revision adds fields and kinds, so most types are `#[non_exhaustive]`. Make one with its
//! constructor or `Default`, and then use its setters or assign to its fields.
//!
//! ```
//! use mcp_sansio::model::{Adapt, Content, Resource, Revision};
//!
//! let mut link = Content::link(Resource::new("file:///notes.txt", "notes"));
//! link.adapt(Revision::V2025_03_26);
//! assert_eq!(link.as_text(), Some("notes: file:///notes.txt"));
//! ```

/// Defines chaining setters for optional fields.
macro_rules! setters {
    ($($field:ident: $type:ty),* $(,)?) => {$(
        #[doc = concat!("Sets `", stringify!($field), "`.")]
        #[must_use]
        pub fn $field(mut self, $field: $type) -> Self {
            self.$field = Some($field.into());
            self
        }
    )*};
}

mod adapt;
mod capabilities;
mod completion;
mod content;
// The client writes these headers and the router checks them, so each uses only a part.
#[cfg_attr(not(all(feature = "client", feature = "router")), allow(dead_code))]
pub(crate) mod header_params;
mod input;
mod lifecycle;
mod notification;
mod prompt;
mod resource;
mod revision;
mod sampling;
pub(crate) mod schema;
mod tool;
mod wire;

pub use adapt::Adapt;
#[cfg(feature = "router")]
pub(crate) use adapt::carries_structured;
pub use capabilities::*;
pub use completion::*;
pub use content::*;
pub(crate) use header_params::decode_header_value;
#[cfg(feature = "client")]
pub(crate) use header_params::encode_header_value;
pub use input::*;
pub use lifecycle::*;
pub use notification::*;
pub use prompt::*;
pub use resource::*;
pub use revision::Revision;
pub use sampling::*;
pub use tool::*;

/// A JSON object whose members the protocol leaves open.
pub type JsonObject = serde_json::Map<alloc::string::String, serde_json::Value>;
