//! Times a call in a replica's cached session beside a single node's. `benches/replicas/run` runs it.

#[path = "../comparison/answer.rs"]
mod answer;
#[allow(dead_code, reason = "the comparison uses the rest")]
#[path = "../comparison/load.rs"]
mod load;
#[allow(dead_code, reason = "the comparison uses the rest")]
#[path = "../comparison/servers.rs"]
mod servers;
#[allow(dead_code, reason = "the comparison uses the rest")]
#[path = "../comparison/step.rs"]
mod step;
#[path = "../comparison/wire.rs"]
mod wire;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use serde_json::json;

use crate::load::{Cycle, Load};
use crate::servers::{Programs, Server};
use crate::step::{Era, Step};

const SESSIONS: usize = 64;
const TEXT: &str = "The same few words, there and back again.";

/// Times calls of `echo` in sessions, on a single node and on a replica, on Linux.
///
/// Each run has a fresh server on core 0 and the load on core 1, and checks every answer. The
/// figure is the CPU time of all the server's threads for one call.
#[derive(Parser)]
#[command(name = "replicas")]
struct Flags {
    /// The Valkey for the replicas
    #[arg(long, value_name = "URL")]
    valkey: String,
    /// The adapters to run
    #[arg(long, value_delimiter = ',', default_value = "tokio,smol,mio")]
    servers: Vec<Server>,
    /// Measured time in each run, after a fifth as much to warm up
    #[arg(long, default_value_t = 1.0)]
    seconds: f64,
    /// Runs to take the median of
    #[arg(long, default_value = "5")]
    repeats: NonZeroUsize,
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    ensure!(
        flags.servers.iter().all(|it| it.is_ours()),
        "--servers takes only this project's adapters"
    );
    let (programs, period) = (
        Programs::new(None)?,
        Duration::try_from_secs_f64(flags.seconds)?,
    );
    println!("| Server CPU for one call, µs | Single node | Replica | Difference |");
    println!("|---|--:|--:|--:|");
    for &server in &flags.servers {
        let mut runs = [Vec::new(), Vec::new()];
        // In turns, so that a change in the machine's mood meets both alike.
        for _ in 0..flags.repeats.get() {
            runs[0].push(measure(&programs, server, &[], period)?);
            runs[1].push(measure(
                &programs,
                server,
                &["--valkey", &flags.valkey],
                period,
            )?);
        }
        let [single, replica] = runs.map(|mut runs| {
            runs.sort_by(f64::total_cmp);
            runs[runs.len() / 2]
        });
        let difference = 100.0 * (replica / single - 1.0);
        println!("| {server} | {single:.2} | {replica:.2} | {difference:+.1}% |");
    }
    Ok(())
}

fn measure(programs: &Programs, server: Server, flags: &[&str], period: Duration) -> Result<f64> {
    let running = programs.start(server, "", 1, flags)?;
    let mut load = Load::new(running.address)?;
    for _ in 0..SESSIONS {
        load.connect()?;
        load.run_once(&Cycle::new([Step::initialize(), Step::initialized()]))?;
    }
    let call = Cycle::new([Step::call(
        Era::Session,
        "echo",
        json!({ "text": TEXT }),
        TEXT,
        0,
    )]);
    load.run(&call, period / 5)?;
    let before = running.cpu_time()?;
    let calls = load.run(&call, period)?.len();
    Ok((running.cpu_time()? - before).as_secs_f64() * 1e6 / calls as f64)
}
