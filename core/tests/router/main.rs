//! The typed layer, driven through an endpoint as a client would.

#![cfg(feature = "router")]

mod aliases;
mod arguments;
mod asking;
mod forms;
mod lists;
mod peer;
mod prompts;
mod resources;
mod saved;
mod tools;
