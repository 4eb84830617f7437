//! The endpoint and the connection on virtual time, one rule at a time.

mod batches;
mod changes;
mod connection;
mod questions;
mod repeats;
mod resume;
mod rig;
mod sessions;
mod shutdown;
