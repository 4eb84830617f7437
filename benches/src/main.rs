//! `mcp-bench`: measures the throughput and latency of any MCP server, and checks every answer.

mod flags;
mod load;
mod pace;
mod process;
mod report;
mod summary;
mod tally;
mod workload;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use mcp_sansio_tokio::client::{Error, ErrorKind};

use crate::flags::Flags;
use crate::summary::printable;

fn main() -> ExitCode {
    let flags = Arc::new(Flags::parse());
    let mut runtime = match flags.threads.get() {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = runtime
        .worker_threads(flags.threads.get())
        .enable_all()
        .build();
    let report = runtime
        .map_err(anyhow::Error::from)
        .and_then(|runtime| runtime.block_on(load::run(flags.clone())));
    match report {
        Ok(report) => {
            let text = match flags.json {
                true => format!("{}\n", serde_json::json!(report)),
                false => report.to_string(),
            };
            match io::stdout().write_all(text.as_bytes()) {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                    eprintln!("error: cannot print the report: {error}");
                    ExitCode::FAILURE
                }
                _ => ExitCode::from(u8::from(report.errors > 0)),
            }
        }
        Err(error) => {
            eprintln!("error: {}", printable(&format!("{error:#}")));
            if let Some(hint) = error.downcast_ref().and_then(hint) {
                eprintln!("hint: {hint}");
            }
            ExitCode::FAILURE
        }
    }
}

/// The client's errors know nothing of the command's flags.
fn hint(error: &Error) -> Option<&'static str> {
    Some(match error.kind() {
        ErrorKind::Unauthorized { .. } => "give a token with --token or MCP_BENCH_TOKEN",
        ErrorKind::Timeout { .. } => "--timeout allows more time",
        ErrorKind::Connect(cause) if cause.contains("certificate") => {
            "--ca-cert names the certificates to trust"
        }
        ErrorKind::Connect(cause) if cause.contains("open files") => "raise `ulimit -n`",
        _ => return None,
    })
}
