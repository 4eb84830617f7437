//! The circumstances of one run.

use std::time::Duration;

use fastrand::Rng;
use mcp_sansio::Instant;
use mcp_sansio::server::Limits;

pub(crate) struct Plan {
    /// In a harsh run limits are tiny and clients stay away for long, so being told of a loss is
    /// enough. Any other has the default limits, and then nothing resumable may be lost at all.
    pub(crate) is_harsh: bool,
    pub(crate) limits: Limits,
    pub(crate) shards: usize,
    pub(crate) keeps_sessions: bool,
    /// Clients start things, changes are published and faults happen until then.
    pub(crate) calm_at: Instant,
    pub(crate) shutdown_at: Option<Instant>,
    /// One in so many of a client's turns cuts its connection, and as many stall it.
    pub(crate) fault_odds: u32,
}

impl Plan {
    pub(crate) fn new(rng: &mut Rng) -> Self {
        let is_harsh = rng.u8(..3) > 0;
        let millis = pick(rng, &[50, 3000, 40_000, 200_000]);
        let at = |millis| Instant::ZERO + Duration::from_millis(millis);
        let mut limits = Limits::default();
        if is_harsh {
            shrink(&mut limits, rng);
        }
        limits.stream_window = pick(rng, &[1, 300, 2000, 8000, limits.stream_window]);
        Self {
            is_harsh,
            limits,
            shards: pick(rng, &[1, 1, 2, 3]),
            keeps_sessions: !is_harsh || rng.u8(..20) > 0,
            calm_at: at(millis),
            shutdown_at: (rng.u8(..6) == 0).then(|| at(rng.u64(..millis))),
            fault_odds: pick(rng, &[4, 10, 30, 100]),
        }
    }

    /// How long a client or the network holds something up.
    pub(crate) fn delay(&self, rng: &mut Rng) -> Duration {
        let longest = match self.is_harsh {
            true => pick(rng, &[1, 1, 50, 2000, 20_000, 400_000]),
            false => pick(rng, &[1, 50, 4000]),
        };
        Duration::from_millis(rng.u64(..=longest))
    }

    /// A time between `now` and the calm.
    pub(crate) fn sometime(&self, now: Instant, rng: &mut Rng) -> Instant {
        now + self.calm_at.since(now).mul_f64(rng.f64().powi(2))
    }
}

pub(crate) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn shrink(limits: &mut Limits, rng: &mut Rng) {
    if rng.bool() {
        limits.max_session_replay_bytes = rng.usize(..4000);
    }
    let odds = pick(rng, &[2, 6, 30]);
    for (limit, range) in [
        (&mut limits.max_head_bytes, 300..600),
        (&mut limits.max_body_bytes, 300..2000),
        (&mut limits.max_batch, 2..5),
        (&mut limits.max_client_bytes, 100..400),
        (&mut limits.max_connections, 2..12),
        (&mut limits.max_calls, 1..8),
        (&mut limits.max_session_calls, 1..4),
        (&mut limits.max_sessions, 1..3),
        (&mut limits.max_total_client_bytes, 100..800),
        (&mut limits.max_buffered_bytes, 1000..8000),
        (&mut limits.max_unsent_bytes, 0..20_000),
        (&mut limits.max_replay_bytes, 0..12_000),
    ] {
        if rng.u8(..odds) == 0 {
            *limit = rng.usize(range);
        }
    }
    for limit in [
        &mut limits.head_timeout,
        &mut limits.body_timeout,
        &mut limits.write_timeout,
        &mut limits.idle_timeout,
        &mut limits.resumable_after,
        &mut limits.replay_timeout,
        &mut limits.question_timeout,
        &mut limits.session_timeout,
        &mut limits.evict_after,
        &mut limits.shutdown_timeout,
    ] {
        if rng.u8(..odds) == 0 {
            *limit = Duration::from_millis(rng.u64(500..5000));
        }
    }
}
