//! The core's time, on a machine with a clock.
//!
//! It starts from the wall clock, so that replicas agree on when sealed state expires, and then
//! follows the monotonic one, so that it never goes back.

use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use mcp_sansio::Instant;

static START: LazyLock<(std::time::Instant, Instant)> = LazyLock::new(|| {
    (
        std::time::Instant::now(),
        Instant::ZERO + UNIX_EPOCH.elapsed().unwrap_or_default(),
    )
});

#[inline]
pub(crate) fn now() -> Instant {
    let (monotonic, wall) = *START;
    wall + monotonic.elapsed()
}

/// A time that does not come.
pub(crate) fn never() -> Instant {
    Instant::ZERO + Duration::MAX
}

/// `deadline` for a runtime's timer, or an earlier time if that is very far off.
pub(crate) fn to_std(deadline: Instant, now: Instant) -> std::time::Instant {
    let (monotonic, wall) = *START;
    monotonic + deadline.min(now + Duration::from_hours(24)).since(wall)
}
