//! The core's clock.

use std::time::{Duration, SystemTime};

use queue_core::{Time, duration};
use tokio::time::Instant;

/// The monotonic clock stands still while the machine is suspended. If the time of day gets this far ahead, it was.
const SUSPENDED: Duration = Duration::from_secs(2);

/// With a store, a sleep is cut at this, so that a deadline that passed in a suspend is met soon after it.
const LONGEST_STORED_SLEEP: Duration = Duration::from_mins(1);

/// Later deadlines are approached in steps, since an `Instant` cannot hold every one.
const LONGEST_SLEEP: Duration = Duration::from_hours(24 * 365);

pub(super) struct Clock {
    /// One moment, on both scales.
    anchor: (Instant, Time),
    /// Stored times must mean something to the next process, so with a store it follows the time of day.
    time_of_day: Option<fn() -> Time>,
    now: Time,
    next_tick: Instant,
}

fn time_of_day() -> Time {
    Time::from_millis(duration::millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()))
}

impl Clock {
    pub(super) fn start(is_stored: bool) -> Self {
        Self::following(is_stored.then_some(time_of_day))
    }

    fn following(time_of_day: Option<fn() -> Time>) -> Self {
        let started = Instant::now();
        let now = time_of_day.map_or(Time::ZERO, |read| read());
        Self { anchor: (started, now), time_of_day, now, next_tick: started }
    }

    /// Turning an instant into a time costs more than reading it, so that is done once a millisecond.
    /// It never goes back, whatever is done to the time of day.
    pub(super) fn time(&mut self, instant: Instant) -> Time {
        if instant >= self.next_tick {
            self.now = self.anchor.1 + (instant - self.anchor.0);
            if let Some(actual) = self.time_of_day.map(|read| read()).filter(|&actual| actual - self.now > SUSPENDED) {
                self.anchor = (instant, actual);
                self.now = actual;
            }
            self.next_tick = self.wake_for(self.now + Duration::from_millis(1));
        }
        self.now
    }

    /// When to wake up for a deadline.
    pub(super) fn wake_for(&self, deadline: Time) -> Instant {
        let longest = if self.time_of_day.is_some() { LONGEST_STORED_SLEEP } else { LONGEST_SLEEP };
        self.anchor.0 + (deadline.min(self.now + longest) - self.anchor.1)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::{Clock, Duration, Instant, Time};

    #[tokio::test(start_paused = true)]
    async fn it_catches_up_after_a_suspend_and_never_goes_back() {
        static WALL: AtomicU64 = AtomicU64::new(1_000_000);
        let mut clock = Clock::following(Some(|| Time::from_millis(WALL.load(Ordering::Relaxed))));
        let mut a_second_later = async |wall| {
            WALL.store(wall, Ordering::Relaxed);
            tokio::time::advance(Duration::from_secs(1)).await;
            clock.time(Instant::now()).as_millis()
        };
        assert_eq!(a_second_later(1_001_000).await, 1_001_000);
        assert_eq!(a_second_later(9_000_000).await, 9_000_000);
        assert_eq!(a_second_later(5).await, 9_001_000);
    }
}
