use core::fmt;
use core::num::NonZero;
use core::ops::Add;
use core::time::Duration;

/// A point in time, as the host counts it.
///
/// The core has no clock, so each call that depends on time takes one of these. Any origin will do
/// as long as the values never decrease. Servers that open each other's sealed state must share an
/// origin, for which the Unix epoch is the obvious choice.
///
/// ```
/// use std::time::Duration;
/// use mcp_sansio::Instant;
///
/// let start = std::time::Instant::now();
/// let now = Instant::ZERO + start.elapsed();
/// assert_eq!((now + Duration::from_secs(2)).since(now), Duration::from_secs(2));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant {
    /// Microseconds, from 1 at the origin, so that an `Option` takes no more room.
    count: NonZero<u64>,
}

impl Instant {
    /// The origin.
    pub const ZERO: Self = Self {
        count: NonZero::<u64>::MIN,
    };

    /// The time from `earlier` to `self`, or zero if `earlier` is in fact later.
    #[inline]
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.count.get().saturating_sub(earlier.count.get()))
    }
}

/// Saturates, so `Duration::MAX` serves as "never" in any setting.
impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, span: Duration) -> Self {
        let micros = span
            .as_secs()
            .saturating_mul(1_000_000)
            .saturating_add(span.subsec_micros().into());
        Self {
            count: self.count.saturating_add(micros),
        }
    }
}

impl Default for Instant {
    fn default() -> Self {
        Self::ZERO
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Instant")
            .field(&self.since(Self::ZERO))
            .finish()
    }
}
