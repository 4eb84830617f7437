//! What the mcp-sansio adapters share. It uses `std`, but no runtime.
//!
//! An application depends on one adapter, which re-exports the [`api`] of this crate. The author of
//! an adapter uses [`driver`], and supplies sockets, one timer and a way to spawn.

pub mod auth;
#[cfg(feature = "client")]
pub mod client;
mod clock;
#[cfg(any(feature = "jwt", feature = "oauth"))]
mod fetch;
mod listen;
mod readiness;
mod scratch;
mod server;
#[cfg(feature = "client")]
pub mod testing;
mod timers;
#[cfg(feature = "tls")]
pub mod tls;

/// What a program needs to write a server, whichever adapter runs it.
pub mod api {
    pub use mcp_sansio::router::{
        Answer, Error, Form, IntoCompletion, IntoPromptResult, IntoResourceResult, IntoToolResult,
        Json, Outcome, Question, RegisterError, Result, Roots, Visit,
    };
    pub use mcp_sansio::server::{
        Call, Config, Limits, Notification, Principal, Reply, SendError, SessionEnd, SessionId,
        Stats,
    };
    pub use mcp_sansio::{Instant, http, jsonrpc, model};

    pub use crate::auth;
    pub use crate::listen::Listen;
    pub use crate::server::{Cancelled, Context, Handler, Sending, Server, blocking};
    #[cfg(feature = "client")]
    pub use crate::testing;
    pub use crate::timers::Sleep;
    #[cfg(feature = "tls")]
    pub use crate::tls;
}

/// What an adapter needs to run a server.
pub mod driver {
    pub use crate::listen::all_cores;
    pub use crate::readiness::{Edge, Readiness};
    #[cfg(feature = "replicas")]
    pub use crate::server::Link;
    pub use crate::server::{Exchange, Task, Worker};
    pub use crate::timers::{Timer, Timers, timer_from};
    #[cfg(feature = "tls")]
    pub use crate::tls::crypto::{provider as tls_provider, roots as tls_roots};
}
