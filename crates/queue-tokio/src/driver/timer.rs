//! The one timer, for the core's next deadline.

use std::sync::Arc;

use queue_core::Event;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::effects::Effect;
use super::{Driver, Step};
use crate::Shareable;

/// The timer's task is dropped with its runtime, after which nothing can run. So that closes the queue.
struct HaltOnDrop<P: Shareable>(Arc<Driver<P>>);

impl<P: Shareable> Drop for HaltOnDrop<P> {
    fn drop(&mut self) {
        self.0.halt();
    }
}

impl<P: Shareable> Driver<P> {
    pub(super) fn start_timer(self: &Arc<Self>) {
        // So that a runtime with no timer fails the caller, and not a task.
        drop(sleep_until(Instant::now()));
        let guard = HaltOnDrop(self.clone());
        self.runtime.spawn(async move {
            let driver = &guard.0;
            while let Some(deadline) = driver.step(|step| step.tick()) {
                match deadline {
                    Some(deadline) => _ = timeout_at(deadline, driver.rearm.notified()).await,
                    None => driver.rearm.notified().await,
                }
            }
            drop(guard);
        });
    }
}

impl<P: Shareable> Step<'_, P> {
    /// The next deadline, unless the queue has closed.
    fn tick(&mut self) -> Option<Option<Instant>> {
        self.handle(Event::Tick);
        self.state.armed = self.state.machine.next_deadline();
        (!self.state.is_closed).then(|| self.state.armed.map(|at| self.state.clock.wake_for(at)))
    }

    /// A deadline that has only moved back is left alone: the timer fires early once, which costs less than
    /// waking it now.
    pub(super) fn arm_timer(&mut self) {
        let deadline = self.state.machine.next_deadline();
        let must_wake = deadline.is_some_and(|deadline| self.state.armed.is_none_or(|armed| deadline < armed));
        if must_wake {
            self.state.armed = deadline;
            self.output.effects.push(Effect::Rearm);
        }
    }
}
