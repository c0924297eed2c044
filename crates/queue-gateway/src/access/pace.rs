//! Keeps one token's lists from taking all of the gateway's time.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// A call that is quicker than this needs no rest after it.
const QUICK: Duration = Duration::from_millis(1);

/// A call that took longer than this was waiting, as for a store that was away, and not working.
const LONGEST_REST: Duration = Duration::from_millis(100);

/// After a slow call, the next waits for as long as that one took. It holds no lock, so a socket that is stuck on a
/// write cannot hold up its token's others.
#[derive(Default)]
pub(crate) struct Pace {
    rests_until: Mutex<Option<Instant>>,
}

impl Pace {
    pub(crate) async fn keep<T>(&self, call: impl Future<Output = T>) -> T {
        while let Some(until) = self.rest() {
            sleep_until(until).await;
        }
        let started = Instant::now();
        let result = call.await;
        let took = started.elapsed();
        if took > QUICK {
            *self.rests_until.lock() = Some(Instant::now() + took.min(LONGEST_REST));
        }
        result
    }

    fn rest(&self) -> Option<Instant> {
        self.rests_until.lock().filter(|&until| Instant::now() < until)
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, Instant, Pace};

    #[tokio::test(start_paused = true)]
    async fn only_a_slow_call_is_followed_by_a_rest_and_that_is_short() {
        let (pace, started) = (Pace::default(), Instant::now());
        let mut beginnings = Vec::new();
        for millis in [0, 1, 30, 0, 10_000, 0] {
            let call = async {
                beginnings.push(started.elapsed().as_millis());
                tokio::time::advance(Duration::from_millis(millis)).await;
            };
            pace.keep(call).await;
        }
        assert_eq!(beginnings, [0, 0, 1, 61, 61, 10_161]);
    }
}
