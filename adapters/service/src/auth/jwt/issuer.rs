//! When an issuer's keys are fetched, and for how long they serve.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use event_listener::Event;
use parking_lot::Mutex;

use super::fetch::Source;
use super::keys::KeySet;

/// See the methods of [`JwtBuilder`](super::JwtBuilder).
#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    pub(super) refresh_after: Duration,
    pub(super) max_age: Duration,
    pub(super) interval: Duration,
}

pub(super) struct Issuer {
    source: Source,
    schedule: Schedule,
    state: Mutex<State>,
    fetched: Event,
}

#[derive(Default)]
struct State {
    keys: Option<(Arc<KeySet>, Instant)>,
    /// When the last fetch ended.
    tried_at: Option<Instant>,
    has_failed: bool,
    /// One fetch at a time serves all who wait.
    is_fetching: bool,
}

impl Issuer {
    pub(super) fn new(source: Source, schedule: Schedule) -> Self {
        Self {
            source,
            schedule,
            state: Mutex::default(),
            fetched: Event::new(),
        }
    }

    pub(super) fn name(&self) -> &str {
        self.source.issuer()
    }

    /// The keys, unless newer ones should be waited for.
    pub(super) fn current_keys(self: &Arc<Self>) -> Option<Arc<KeySet>> {
        let mut state = self.state.lock();
        let (keys, fetched_at) = state.keys.clone()?;
        let age = fetched_at.elapsed();
        if age < self.schedule.refresh_after.max(self.schedule.interval) {
            return Some(keys);
        }
        // In an outage the old keys serve, and nobody waits for the retries.
        (state.has_failed && age < self.schedule.max_age).then(|| {
            self.start_fetch(&mut state);
            keys
        })
    }

    /// Waits for a fetch that ends after `since`, and gives its keys unless it fails.
    pub(super) async fn keys_newer_than(self: &Arc<Self>, since: Instant) -> Option<Arc<KeySet>> {
        let fetched = {
            let mut state = self.state.lock();
            if state.has_failed && !self.pause(&state).is_zero() {
                return None;
            }
            if let Some((keys, _)) = state.keys.as_ref().filter(|(_, at)| *at > since) {
                return Some(keys.clone());
            }
            self.start_fetch(&mut state);
            self.fetched.listen()
        };
        fetched.await;
        let state = self.state.lock();
        let (keys, _) = state.keys.as_ref()?;
        (!state.has_failed).then(|| keys.clone())
    }

    fn start_fetch(self: &Arc<Self>, state: &mut State) {
        if std::mem::replace(&mut state.is_fetching, true) {
            return;
        }
        let (this, pause) = (self.clone(), self.pause(state));
        blocking::unblock(move || {
            thread::sleep(pause);
            this.fetch();
        })
        .detach();
    }

    /// What is left of the interval since the last fetch.
    fn pause(&self, state: &State) -> Duration {
        let waited = state.tried_at.map_or(Duration::MAX, |at| at.elapsed());
        self.schedule.interval.saturating_sub(waited)
    }

    fn fetch(&self) {
        // Whatever happens, the fetch must end, or there would never be another.
        let keys = catch_unwind(AssertUnwindSafe(|| self.source.fetch()));
        let mut keys = keys.unwrap_or_else(|_| Err("the fetch panicked".into()));
        // That is no outage: the issuer has answered, and has withdrawn the keys that it had.
        if keys.as_ref().is_ok_and(KeySet::is_empty) {
            self.state.lock().keys = None;
            keys = Err("it publishes no usable key".into());
        }
        let keys = keys.inspect_err(|cause| {
            tracing::warn!(
                issuer = self.name(),
                ?cause,
                "cannot fetch an issuer's keys"
            );
        });
        let (now, mut state) = (Instant::now(), self.state.lock());
        (state.tried_at, state.has_failed, state.is_fetching) = (Some(now), keys.is_err(), false);
        if let Ok(keys) = keys {
            state.keys = Some((Arc::new(keys), now));
        }
        // Under the lock, so that one who starts the next fetch does not take this for its end.
        self.fetched.notify(usize::MAX);
    }
}
