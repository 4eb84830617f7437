//! A run's figures. `--json` prints them as they are.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use mcp_sansio_tokio::client::ServerInfo;
use mcp_sansio_tokio::model::Revision;
use serde::Serialize;

use crate::flags::{Flags, Workload};
use crate::process::Usage;
use crate::tally::{FaultKind, Faults, Tally};

/// The share of its threads' time above which the load is what limits the rate.
const SATURATED: f64 = 0.9;

#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) url: String,
    pub(crate) server: Option<String>,
    pub(crate) revision: Revision,
    pub(crate) workload: Workload,
    pub(crate) tool: Option<String>,
    pub(crate) connections: usize,
    pub(crate) seconds: f64,
    /// Only those that succeeded.
    pub(crate) calls: u64,
    pub(crate) calls_per_second: f64,
    pub(crate) errors: u64,
    pub(crate) errors_by_kind: BTreeMap<FaultKind, Faults>,
    pub(crate) latency_us: Option<Percentiles>,
    /// Upper bounds in microseconds, each twice the one before, and the calls below each.
    pub(crate) histogram: Vec<(f64, u64)>,
    pub(crate) frames: u64,
    pub(crate) frames_per_second: f64,
    /// Frames that came after the result of their call, and are not among `frames`.
    pub(crate) late_frames: u64,
    pub(crate) first_frame_us: Option<Percentiles>,
    pub(crate) target_rate: Option<f64>,
    /// Calls that were due at the target rate and never found a free connection.
    pub(crate) not_started: u64,
    pub(crate) server_cpu_us_per_call: Option<f64>,
    pub(crate) server_memory_bytes: Option<u64>,
    /// Since before the clients connected.
    pub(crate) server_memory_growth_bytes: Option<i64>,
    pub(crate) load_cpu_share: f64,
    pub(crate) load_was_bottleneck: bool,
}

#[derive(Serialize)]
pub(crate) struct Percentiles {
    pub(crate) mean: f64,
    pub(crate) p50: f64,
    pub(crate) p90: f64,
    pub(crate) p99: f64,
    pub(crate) p999: f64,
    pub(crate) max: f64,
}

/// What a run found besides its tally.
pub(crate) struct Measured {
    pub(crate) server: ServerInfo,
    pub(crate) elapsed: Duration,
    pub(crate) own_cpu: Duration,
    pub(crate) usage: Option<ServerUsage>,
    pub(crate) late_frames: u64,
    pub(crate) not_started: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct ServerUsage {
    /// Before any client connected.
    pub(crate) at_rest: Usage,
    pub(crate) before: Usage,
    pub(crate) after: Usage,
}

impl Report {
    pub(crate) fn new(flags: &Flags, tally: &Tally, measured: Measured) -> Self {
        let Measured {
            server,
            elapsed,
            own_cpu,
            usage,
            late_frames,
            not_started,
        } = measured;
        let (seconds, calls) = (elapsed.as_secs_f64(), tally.latency.len());
        let load_cpu_share = own_cpu.as_secs_f64() / seconds / flags.threads.get() as f64;
        let cpu_per_call = |usage: ServerUsage| {
            usage
                .after
                .cpu
                .saturating_sub(usage.before.cpu)
                .as_secs_f64()
                * 1e6
                / calls as f64
        };
        Self {
            url: flags.url.clone(),
            server: server
                .implementation
                .map(|server| format!("{} {}", server.name, server.version)),
            revision: server.revision,
            workload: flags.workload,
            tool: flags.tool.clone(),
            connections: flags.connections.get(),
            seconds,
            calls,
            calls_per_second: calls as f64 / seconds,
            errors: tally.error_count(),
            errors_by_kind: tally.errors.clone(),
            latency_us: Percentiles::of(&tally.latency),
            histogram: buckets(&tally.latency),
            frames: tally.frames,
            frames_per_second: tally.frames as f64 / seconds,
            late_frames,
            first_frame_us: Percentiles::of(&tally.first_frame),
            target_rate: flags.rate,
            not_started,
            server_cpu_us_per_call: usage.filter(|_| calls > 0).map(cpu_per_call),
            server_memory_bytes: usage.map(|usage| usage.after.resident_bytes),
            server_memory_growth_bytes: usage.map(|usage| {
                usage.after.resident_bytes as i64 - usage.at_rest.resident_bytes as i64
            }),
            load_cpu_share,
            load_was_bottleneck: load_cpu_share > SATURATED,
        }
    }
}

impl Percentiles {
    fn of(nanos: &Histogram<u64>) -> Option<Self> {
        let at = |quantile| nanos.value_at_quantile(quantile) as f64 / 1e3;
        (!nanos.is_empty()).then(|| Self {
            mean: nanos.mean() / 1e3,
            p50: at(0.5),
            p90: at(0.9),
            p99: at(0.99),
            p999: at(0.999),
            max: at(1.0),
        })
    }
}

fn buckets(nanos: &Histogram<u64>) -> Vec<(f64, u64)> {
    let buckets = nanos.iter_log(1000, 2.0).map(|step| {
        (
            (step.value_iterated_to() + 1) as f64 / 1e3,
            step.count_since_last_iteration(),
        )
    });
    buckets.skip_while(|(_, count)| *count == 0).collect()
}
