//! What has happened so far.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use mcp_sansio_tokio::client::{Error, ErrorKind};
use serde::Serialize;

/// Times are in nanoseconds.
pub(crate) struct Tally {
    /// Of the calls that succeeded.
    pub(crate) latency: Histogram<u64>,
    pub(crate) first_frame: Histogram<u64>,
    pub(crate) frames: u64,
    pub(crate) errors: BTreeMap<FaultKind, Faults>,
}

/// A call that went well.
#[derive(Default)]
pub(crate) struct Success {
    pub(crate) frames: u64,
    pub(crate) first_frame: Option<Duration>,
}

/// A call that did not.
pub(crate) struct Fault(pub(crate) FaultKind, pub(crate) String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FaultKind {
    Connection,
    Timeout,
    Http,
    JsonRpc,
    Tool,
    WrongAnswer,
}

/// The faults of one kind.
#[derive(Clone, Serialize)]
pub(crate) struct Faults {
    pub(crate) count: u64,
    pub(crate) first: String,
}

impl Tally {
    pub(crate) fn new() -> Self {
        let histogram = || Histogram::new(3).expect("three digits are in range");
        Self {
            latency: histogram(),
            first_frame: histogram(),
            frames: 0,
            errors: BTreeMap::new(),
        }
    }

    pub(crate) fn record(&mut self, latency: Duration, outcome: Result<Success, Fault>) {
        match outcome {
            Ok(success) => {
                self.latency += latency.as_nanos() as u64;
                self.frames += success.frames;
                if let Some(first_frame) = success.first_frame {
                    self.first_frame += first_frame.as_nanos() as u64;
                }
            }
            Err(Fault(kind, first)) => {
                self.errors
                    .entry(kind)
                    .or_insert(Faults { count: 0, first })
                    .count += 1
            }
        }
    }

    pub(crate) fn error_count(&self) -> u64 {
        self.errors.values().map(|faults| faults.count).sum()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Connect(_) | ErrorKind::Disconnected(_) => FaultKind::Connection,
            ErrorKind::Timeout { .. } => FaultKind::Timeout,
            ErrorKind::Status { .. } | ErrorKind::Unauthorized { .. } | ErrorKind::SessionLost => {
                FaultKind::Http
            }
            ErrorKind::Rpc(_) => FaultKind::JsonRpc,
            _ => FaultKind::WrongAnswer,
        };
        Self(kind, error.to_string())
    }
}
