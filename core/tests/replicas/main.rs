//! Several endpoints as one server, on virtual time and a store in memory.

mod calls;
mod changes;
mod chaos;
mod client;
mod cluster;
mod formats;
mod keys;
mod owners;
mod sessions;
mod store;
