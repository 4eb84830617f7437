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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant {
    micros: u64,
}

impl Instant {
    /// The origin.
    pub const ZERO: Self = Self { micros: 0 };

    /// The time from `earlier` to `self`, or zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.micros.saturating_sub(earlier.micros))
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
            micros: self.micros.saturating_add(micros),
        }
    }
}
