//! Several endpoints as one server, on virtual time and a store in memory.

mod calls;
mod changes;
mod client;
mod cluster;
mod keys;
mod sessions;
mod store;
