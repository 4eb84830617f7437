//! The CPU time that a client spends on one call: ours on each front end, beside rmcp's.
//!
//! ```sh
//! cargo run --release -p mcp-bench --features client-cost --bin client-cost
//! ```
//!
//! Each run is a process of its own on one core, against the same `fixture-server` on another.
//! Runs are interleaved, and the median of three counts. It fails if one of ours takes more than
//! half of rmcp's time. Linux only.

mod clients;
mod job;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::job::Job;

const OURS: [&str; 3] = ["tokio", "smol", "mio"];
/// The era, the callers at once, the calls in all, and the bytes to echo.
const ROWS: [(&str, u32, u32, usize); 5] = [
    ("stateless", 1, 10_000, 64),
    ("stateless", 64, 32_000, 64),
    ("session", 1, 10_000, 64),
    ("session", 64, 32_000, 64),
    ("stateless", 1, 3_000, 64 << 10),
];

struct Server(Child);

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.split_first() {
        Some((front_end, job)) => clients::run(front_end, Job::parse(job)?),
        None => compare(),
    }
}

fn compare() -> Result<()> {
    // This program is TARGET/release/client-cost.
    let this = std::env::current_exe()?;
    let target = this.ancestors().nth(2).context("no target directory")?;
    let peer = target.join("peers/rmcp-client");
    build("../tests", target, "--bin=fixture-server")?;
    build("peers/rmcp-client", &peer, "--locked")?;
    let peer = peer.join("release/peer-rmcp-client");

    let mut server = pinned("0", &target.join("release/fixture-server"));
    server.args(["--runtime=mio", "--threads=1", "--listen=127.0.0.1:0"]);
    let mut server = Server(server.stdout(Stdio::piped()).spawn()?);
    let mut lines = BufReader::new(server.0.stdout.as_mut().context("no output")?).lines();
    let url = lines.next().context("the server ended")??;

    println!("| Era | At once | Text | rmcp | {} |", OURS.join(" | "));
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut worst: f64 = 0.0;
    for (era, callers, calls, bytes) in ROWS {
        let job = format!("{url} {era} {callers} {} {bytes}", calls / callers);
        let mut times = [const { Vec::new() }; 4];
        for _ in 0..3 {
            times[0].push(measure(&mut pinned("1", &peer), &job)?);
            for (times, front_end) in times[1..].iter_mut().zip(OURS) {
                times.push(measure(pinned("1", &this).arg(front_end), &job)?);
            }
        }
        let [theirs, ours @ ..] = times.map(|mut runs| {
            runs.sort_by(f64::total_cmp);
            runs[1]
        });
        worst = ours
            .iter()
            .fold(worst, |worst, time| worst.max(time / theirs));
        let cells = ours.map(|time| format!("{time:.1} µs ({:.0}%)", 100.0 * time / theirs));
        println!(
            "| {era} | {callers} | {bytes} B | {theirs:.1} µs | {} |",
            cells.join(" | ")
        );
    }
    ensure!(
        worst <= 0.5,
        "a front end took {:.0}% of rmcp's time",
        100.0 * worst
    );
    Ok(())
}

/// In microseconds.
fn measure(client: &mut Command, job: &str) -> Result<f64> {
    let output = client
        .args(job.split(' '))
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "{client:?} ended with {}",
        output.status
    );
    Ok(str::from_utf8(&output.stdout)?.trim().parse::<f64>()? / 1000.0)
}

fn build(package: &str, target: &Path, argument: &str) -> Result<()> {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(package)
        .join("Cargo.toml");
    let mut cargo = Command::new("cargo");
    cargo
        .args(["build", "--release", argument, "--manifest-path"])
        .arg(manifest);
    ensure!(
        cargo.arg("--target-dir").arg(target).status()?.success(),
        "{cargo:?} failed"
    );
    Ok(())
}

fn pinned(core: &str, program: &Path) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", core]).arg(program);
    command
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only if it has already ended.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
