//! When each call starts, and from when its latency counts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

/// The schedule that all connections share.
pub(crate) struct Pace {
    pub(crate) start: Instant,
    end: Instant,
    rate: Option<f64>,
    claimed: AtomicU64,
    started: AtomicU64,
    is_stopped: watch::Sender<bool>,
}

impl Pace {
    pub(crate) fn new(duration: Duration, rate: Option<f64>) -> Self {
        let start = Instant::now();
        Self {
            start,
            end: start + duration,
            rate,
            claimed: 0.into(),
            started: 0.into(),
            is_stopped: watch::Sender::new(false),
        }
    }

    /// Waits for the next call's turn, and gives the time from which its latency counts. `None`
    /// means that the run is over.
    pub(crate) async fn next(&self) -> Option<Instant> {
        let now = Instant::now();
        if now >= self.end || *self.is_stopped.borrow() {
            return None;
        }
        let Some(rate) = self.rate else {
            return Some(now);
        };
        let due =
            self.start + Duration::from_secs_f64(self.claimed.fetch_add(1, Relaxed) as f64 / rate);
        // A call that is overdue was held up by earlier ones, and leaving that out would hide
        // every stall: the coordinated omission. Our own timer's lateness is not the server's.
        let from = if due <= now {
            due
        } else if due < self.end && tokio::time::timeout_at(due, self.stopped()).await.is_err() {
            Instant::now()
        } else {
            return None;
        };
        self.started.fetch_add(1, Relaxed);
        Some(from)
    }

    /// Completes when the run is over.
    pub(crate) async fn ended(&self) {
        let _timed_out = tokio::time::timeout_at(self.end, self.stopped()).await;
    }

    /// Ends the run early.
    pub(crate) fn stop(&self) {
        self.is_stopped.send_replace(true);
    }

    /// The calls that were due within `elapsed` and never found a free connection.
    pub(crate) fn not_started(&self, elapsed: Duration) -> u64 {
        let due = self.rate.map_or(0.0, |rate| {
            rate * elapsed.min(self.end - self.start).as_secs_f64()
        });
        (due as u64).saturating_sub(self.started.load(Relaxed))
    }

    async fn stopped(&self) {
        let mut watcher = self.is_stopped.subscribe();
        let _cannot_close = watcher.wait_for(|is_stopped| *is_stopped).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stall_counts_against_every_call_that_it_held_up() {
        let pace = Pace::new(Duration::from_secs(10), Some(10.0));
        pace.next().await.unwrap();
        tokio::time::advance(Duration::from_secs(1)).await;
        for waited in [900, 800, 700] {
            assert_eq!(pace.next().await.unwrap().elapsed().as_millis(), waited);
        }
        assert_eq!(pace.not_started(Duration::from_secs(1)), 6);
    }
}
