//! Compares the adapters with other Rust MCP servers and with the floor. `benches/compare` runs it.

mod answer;
mod chart;
mod floor;
mod load;
mod measure;
mod report;
mod rows;
mod servers;
mod step;
mod wire;

use std::collections::BTreeMap;
use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, ValueEnum};

use crate::measure::Meter;
use crate::report::{Figures, round};
use crate::rows::Row;
use crate::servers::{Programs, Server};

/// Compares the adapters with other Rust MCP servers and with the floor, on Linux.
///
/// Each run has a fresh server on core 0 and the load on core 1, and checks every answer. The
/// servers take turns, so that drift in the machine's speed falls on all alike.
#[derive(Parser)]
#[command(name = "compare")]
struct Flags {
    /// Run only these rows, standard or extra
    #[arg(long, value_delimiter = ',')]
    rows: Vec<String>,
    /// Run only these servers
    #[arg(long, value_delimiter = ',')]
    servers: Vec<Server>,
    /// Add the extra rows and the tower adapter
    #[arg(long)]
    extra: bool,
    /// List the rows and stop
    #[arg(long)]
    list: bool,
    /// Measured time in each run, after a fifth as much to warm up
    #[arg(long, default_value_t = 2.0)]
    seconds: f64,
    /// Runs to take the median of. A hello server is built only once
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,
    /// Use the servers as they were last built
    #[arg(long)]
    no_build: bool,
    /// Where the peers are built [default: target/peers]
    #[arg(long, env = "MCP_BENCH_PEERS", value_name = "DIR")]
    peers: Option<PathBuf>,
    /// Where table.md and chart.svg are written [default: target/compare]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Be the floor for the one row that was chosen
    #[arg(long, hide = true)]
    serve_floor: Option<SocketAddr>,
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    if flags.list {
        for (kind, rows) in [("Standard", rows::standard()), ("Extra", rows::extra())] {
            println!("{kind} rows:");
            for row in rows {
                println!("  {:16}{}", row.name, row.title);
            }
        }
        return Ok(());
    }
    let (rows, servers) = (flags.rows()?, flags.servers());
    if let Some(address) = flags.serve_floor {
        let traffic = rows[0].traffic().context("the row has no floor")?;
        return Ok(floor::serve(
            TcpListener::bind(address)?,
            &traffic.all_steps(),
        )?);
    }

    let period = Duration::try_from_secs_f64(flags.seconds).context("bad --seconds")?;
    let programs = Programs::new(flags.peers)?;
    let out = flags.out.unwrap_or_else(|| programs.target.join("compare"));
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    if !flags.no_build {
        programs.build(&servers)?;
    }
    let mut meter = Meter::new(programs, period);
    let mut results: Vec<_> = rows
        .iter()
        .map(|row| run_row(&mut meter, row, &servers, flags.repeats))
        .collect();
    results.retain(|figures| !figures.by_server.is_empty());

    let table = report::table(&results, &servers)?;
    print!("\n{table}");
    fs::write(out.join("table.md"), table)?;
    fs::write(out.join("chart.svg"), chart::chart(&results)?)?;
    eprintln!("\nWrote table.md and chart.svg to {}", out.display());
    // A peer that fails a row is a finding. Any other failure is a fault here.
    let mut figures = results.iter().flat_map(|figures| &figures.by_server);
    let sound = figures.all(|(server, figure)| server.is_peer() || figure.is_ok());
    ensure!(sound, "an adapter or the floor failed a row");
    Ok(())
}

impl Flags {
    fn rows(&self) -> Result<Vec<Row>> {
        let mut rows = rows::standard();
        if self.extra || !self.rows.is_empty() {
            rows.extend(rows::extra());
        }
        for name in &self.rows {
            if !rows.iter().any(|row| row.name == name) {
                bail!("no row is called `{name}`: see --list");
            }
        }
        rows.retain(|row| self.rows.is_empty() || self.rows.iter().any(|name| name == row.name));
        Ok(rows)
    }

    fn servers(&self) -> Vec<Server> {
        let mut servers = Server::value_variants().to_vec();
        servers.retain(|server| match self.servers.is_empty() {
            true => self.extra || *server != Server::Tower,
            false => self.servers.contains(server),
        });
        servers
    }
}

fn run_row<'a>(
    meter: &mut Meter,
    row: &'a Row,
    servers: &[Server],
    repeats: NonZeroUsize,
) -> Figures<'a> {
    let mut runs: BTreeMap<Server, Result<Vec<f64>, String>> = servers
        .iter()
        .filter(|&&server| row.applies_to(server))
        .map(|&server| (server, Ok(Vec::new())))
        .collect();
    for _ in 0..repeats.get() {
        for (&server, outcome) in &mut runs {
            let Ok(values) = outcome else { continue };
            let said = match meter.measure(row, server) {
                Ok(reading) => {
                    values.push(reading.value);
                    format!(
                        "{:>7} {}  {}",
                        round(reading.value),
                        row.unit(),
                        reading.detail
                    )
                }
                Err(error) => {
                    *outcome = Err(format!("{error:#}"));
                    format!("fails: {error:#}")
                }
            };
            eprintln!("{:15} {server:10} {said}", row.name);
        }
    }
    let by_server = runs
        .into_iter()
        .map(|(s, runs)| (s, runs.map(median)))
        .collect();
    Figures { row, by_server }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}
