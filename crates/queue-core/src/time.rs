//! The queue's clock, as the host reports it.

use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::duration::millis;

/// Milliseconds since a starting point of the host's choice. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(u64);

impl Time {
    /// The starting point.
    pub const ZERO: Self = Self(0);

    /// Where arithmetic saturates.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// The time that many milliseconds after the starting point.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// Milliseconds since the starting point.
    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// The first multiple of `period` that is later than this time.
    pub(crate) fn next_multiple(self, period: Duration) -> Self {
        Self(self.0 - self.0 % millis(period)) + period
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub for Time {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}
