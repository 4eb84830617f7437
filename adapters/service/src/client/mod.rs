//! The async client, for any runtime.

mod call;
mod connection;
mod dial;
mod handle;
mod mailbox;
#[cfg(feature = "oauth")]
pub mod oauth;
mod options;
mod run;
mod shared;

/// What a program needs to use a client, whichever adapter runs it.
pub mod api {
    pub use mcp_sansio::client::{
        Challenge, Config, Error, ErrorKind, Limits, Notification, Request, ServerInfo, Url,
    };

    #[cfg(feature = "oauth")]
    pub use super::oauth;
    pub use super::options::{Callback, Options, blocking};
}

pub use call::{Call, Changes};
pub use dial::set_keep_alive;
pub use handle::Client;
pub use run::{Runtime, connect};
