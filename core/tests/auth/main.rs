//! The server's guards, through a connection's bytes and on virtual time.

mod binding;
mod browsers;
mod challenges;
mod pausing;
mod rig;
mod scopes;
