//! The client against a scripted server, at the level of bytes and on virtual time.
#![cfg(feature = "client")]

mod calls;
mod challenges;
mod erratic;
mod handshake;
mod http;
mod input;
mod listen;
mod rig;
mod session;
