//! Our client against our server, with TLS and OAuth. All peers are on loopback.

mod flows;
mod front_ends;
mod provider;
mod refusals;
mod tls;
mod world;
