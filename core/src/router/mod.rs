//! Typed tools, resources and prompts on top of the endpoint's calls.
//!
//! A [`Router`] runs nothing by itself. It answers lists and refusals, and for any other
//! [`Call`](crate::server::Call) it checks the arguments against their schema, decodes them and
//! passes them to a handler. What a handler returns is up to the host: a future in an async server,
//! a command in a game loop, or simply the [`Outcome`].
//!
//! ```
//! use mcp_sansio::router::{IntoToolResult, Outcome, Router};
//! use mcp_sansio::server::{Call, Reply};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Greet {
//!     /// Who to greet.
//!     name: String,
//! }
//!
//! let router = Router::<Outcome>::new().tool(("greet", "Says hello"), |_, Greet { name }| {
//!     format!("Hello, {name}!").into_tool_result()
//! });
//!
//! // For each call that the endpoint dispatches:
//! let answer = |call: Call| -> Reply {
//!     match router.dispatch(call.clone()) {
//!         Ok(outcome) => router.reply(&call, outcome),
//!         Err(reply) => reply,
//!     }
//! };
//! ```
//!
//! A handler asks the client for input through a [`Journal`].

mod ask;
mod catalog;
mod error;
mod handler;
mod outcome;
mod register;
mod reply;
mod route;
mod schema;
mod typed;
mod uri_template;

pub use ask::{Answer, Form, Journal, Question, Roots, Visit};
pub use error::{Error, RegisterError, Result};
pub use handler::Handler;
pub use outcome::{
    IntoCompletion, IntoPromptResult, IntoResourceResult, IntoToolResult, Json, Outcome,
};
pub use route::{Route, Router};
