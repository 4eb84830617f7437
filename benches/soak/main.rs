//! Checks that a server's memory stays flat under long loads. `benches/soak/run` runs it.

// The comparison's own load, of which this needs only a part.
#[allow(dead_code)]
#[path = "../comparison"]
mod comparison {
    pub(crate) mod answer;
    pub(crate) mod load;
    pub(crate) mod servers;
    pub(crate) mod step;
    pub(crate) mod wire;
}
mod log;
mod parts;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum, value_parser};

use crate::comparison::servers::{Programs, Server};
use crate::comparison::step::Era;
use crate::comparison::{answer, step, wire};

/// Checks that a server's memory stays flat under long loads, on Linux.
///
/// Each part has a fresh fixture-server with default settings on one thread. It fails if an answer
/// is wrong, a stream ends, memory grows or the rate drops.
#[derive(Parser)]
#[command(name = "soak")]
struct Flags {
    /// Run only these parts
    #[arg(long, value_delimiter = ',', default_value = "unread,session,churn")]
    parts: Vec<Part>,
    /// The adapter
    #[arg(long, default_value = "tokio")]
    server: Server,
    /// How long the churn lasts
    #[arg(long, default_value_t = 300, value_parser = value_parser!(u64).range(10..))]
    seconds: u64,
    /// The streams that stay open during the churn
    #[arg(long, default_value_t = 10_000)]
    streams: usize,
    /// The requests a second during the churn
    #[arg(long, default_value_t = 2000, value_parser = value_parser!(u32).range(500..))]
    rate: u32,
    /// Use the server as it was last built
    #[arg(long)]
    no_build: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// A million-frame call that is not read
    Unread,
    /// One session with a million calls
    Session,
    /// Open streams, calls, and sessions that come and go
    Churn,
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    ensure!(flags.server.is_ours(), "--server must be an adapter");
    let programs = Programs::new(None)?;
    if !flags.no_build {
        programs.build(&[flags.server])?;
    }
    let start = || programs.start(flags.server, "", 1, &[]);
    for part in flags.parts {
        match part {
            Part::Unread => {
                parts::unread(&start()?, Era::Stateless)?;
                parts::unread(&start()?, Era::Session)?;
            }
            Part::Session => {
                parts::session(&start()?, 0)?;
                parts::session(&start()?, 1)?;
            }
            Part::Churn => {
                let period = Duration::from_secs(flags.seconds);
                parts::churn(&start()?, flags.streams, flags.rate, period)?;
            }
        }
    }
    Ok(())
}
