//! The command line.

use std::convert::Infallible;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use mcp_sansio_tokio::model::{JsonObject, Revision};
use serde::Serialize;

/// Measures the throughput and latency of an MCP server, and checks every answer.
///
/// It exits with 1 if any answer was an error.
#[derive(Parser)]
#[command(name = "mcp-bench", version)]
pub(crate) struct Flags {
    /// The server's MCP endpoint, such as http://127.0.0.1:8000/mcp
    pub(crate) url: String,
    /// The tool to call. Without one, the call is tools/list
    #[arg(long, required_if_eq("workload", "stream"))]
    pub(crate) tool: Option<String>,
    /// The tool's arguments, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = object, requires = "tool")]
    pub(crate) arguments: Option<JsonObject>,
    /// Count an answer as wrong unless its text contains this
    #[arg(long, value_name = "TEXT", requires = "tool")]
    pub(crate) expect: Option<String>,
    /// What to measure
    #[arg(long, value_enum, default_value_t = Workload::Calls)]
    pub(crate) workload: Workload,

    /// How many clients work at once, each with a connection and any session of its own
    #[arg(long, short, default_value = "16")]
    pub(crate) connections: NonZero<usize>,
    /// For how long, such as 500ms, 10s or 2m
    #[arg(long, short, default_value = "10s", value_parser = duration)]
    pub(crate) duration: Duration,
    /// Start this many calls a second in all, rather than each when the last has ended. A call
    /// that has to wait for a free connection has that wait in its latency
    #[arg(long, short, value_parser = rate)]
    pub(crate) rate: Option<f64>,
    /// Give up on a call after this long
    #[arg(long, default_value = "30s", value_parser = duration)]
    pub(crate) timeout: Duration,
    /// Threads that make the load
    #[arg(long, default_value = "1")]
    pub(crate) threads: NonZero<usize>,

    /// Speak this protocol revision, rather than the newest that the server knows
    #[arg(long, value_parser = revision)]
    pub(crate) revision: Option<Revision>,
    /// A header to send, as 'Name: value'. May be repeated
    #[arg(long = "header", short = 'H', value_name = "HEADER", value_parser = header)]
    pub(crate) headers: Vec<(String, String)>,
    /// A bearer token to send
    #[arg(long, env = "MCP_BENCH_TOKEN", hide_env_values = true, value_parser = token)]
    pub(crate) token: Option<String>,
    /// Trust the certificates in this PEM file, rather than the platform's
    #[arg(long, value_name = "PEM")]
    pub(crate) ca_cert: Option<PathBuf>,

    /// Also report the CPU time and memory of this local process, the server
    #[arg(long)]
    pub(crate) pid: Option<u32>,
    /// Print one JSON object rather than a summary
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Workload {
    /// Calls
    Calls,
    /// Calls that report progress: frames a second, and the time to the first
    Stream,
    /// Connecting, opening a session and closing it
    Churn,
    /// Opening one stream of changes for each connection, and holding them all
    Idle,
}

fn object(text: &str) -> Result<JsonObject, String> {
    let example = r#"'{"text":"hi"}'"#;
    serde_json::from_str(text)
        .map_err(|cause| format!("it must be a JSON object, such as {example}: {cause}"))
}

/// It is often copied from a header, with the scheme.
fn token(text: &str) -> Result<String, Infallible> {
    Ok(match text.trim().split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.into(),
        _ => text.trim().into(),
    })
}

/// A bare number is seconds.
fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
    duration
        .filter(|duration| !duration.is_zero() && *duration <= Duration::from_hours(24 * 365))
        .ok_or_else(|| "it must be a positive time, such as 500ms, 10s or 2m".into())
}

fn rate(text: &str) -> Result<f64, String> {
    let rate = text.parse().ok().filter(|rate| (1e-3..=1e9).contains(rate));
    rate.ok_or_else(|| "it must be a positive number of calls a second".into())
}

fn revision(text: &str) -> Result<Revision, String> {
    let known = Vec::from_iter(Revision::ALL.iter().map(|it| it.as_str())).join(", ");
    Revision::parse(text).ok_or_else(|| format!("it must be one of {known}"))
}

fn header(text: &str) -> Result<(String, String), String> {
    let (name, value) = text
        .split_once(':')
        .ok_or("it must look like 'Name: value'")?;
    Ok((name.trim().into(), value.trim().into()))
}
