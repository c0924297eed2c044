//! Tells long healthy work from work that has hung.

use std::time::Duration;

use super::Machine;
use crate::state::{Lingerer, Run, Timer};
use crate::{AbortReason, Action, Activity, Diagnostic, Health, RunId, Time};

const LOOK_PERIOD: Duration = Duration::from_secs(30);

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn arm_look(&mut self) {
        let is_needed = || !self.lingering.is_empty() || (self.settings().watchdog.enabled && !self.runs.is_empty());
        if self.run_deadlines.look.is_none() && is_needed() {
            let next = self.cx.now.next_multiple(LOOK_PERIOD);
            self.cx.timers.reset(&mut self.run_deadlines.look, Some(next), Timer::Look);
        }
    }

    pub(super) fn look(&mut self, due: Time) {
        if self.cx.now - due > LOOK_PERIOD || self.cx.journal.is_failing() {
            self.wake_from_sleep();
        }
        if self.settings().watchdog.enabled {
            for run in self.runs.ids(|run| run.is_announced) {
                self.look_at(run);
            }
        }
        self.release_stuck_sessions();
        self.arm_look();
    }

    /// What to make of a run, if it is old enough to be looked at, and whether to abort it.
    pub(super) fn judge(&self, run: &Run<P, T>) -> Option<(Health, bool)> {
        let limits = &self.settings().watchdog;
        if run.abort.is_some() || self.cx.now - run.started < limits.warn_after {
            return None;
        }
        let silent = self.cx.now - run.last_progress;
        Some(match run.doing() {
            _ if silent < limits.warn_after || run.has_children() => (Health::LongRunning, false),
            Activity::Person => (Health::LongRunning, false),
            Activity::Model if silent < limits.abort_after => (Health::LongRunning, false),
            Activity::Tool => (Health::Stalled, silent >= limits.tool_abort_after.max(limits.abort_after)),
            Activity::Model | Activity::Other => (Health::Stalled, silent >= limits.abort_after),
        })
    }

    /// Nothing could make progress while the process slept, or while the store held runs up.
    fn wake_from_sleep(&mut self) {
        for run in self.runs.ids(|_| true) {
            self.runs[run].last_progress = self.cx.now;
        }
        for (_, lingerer) in self.lingering.iter_mut() {
            lingerer.last_progress = self.cx.now;
        }
    }

    fn look_at(&mut self, id: RunId) {
        let Some((health, is_hopeless)) = self.judge(&self.runs[id]) else { return };
        let run = &mut self.runs[id];
        let age = self.cx.now - run.started;
        let logged = &mut run.rare_mut().logged;
        if logged.is_none_or(|(logged, at_age)| logged != health || age >= at_age.saturating_mul(2)) {
            *logged = Some((health, age));
            let Run { session, started, last_progress, .. } = *run;
            let found = Lingerer { session, started, activity: run.doing(), last_progress };
            self.diagnose(id, health, found);
        }
        if is_hopeless {
            self.abort(id, AbortReason::Stalled);
        }
    }

    fn release_stuck_sessions(&mut self) {
        let longest = self.resolver.settings.watchdog.warn_after;
        let stuck = self.lingering.iter_mut().filter(|(_, lingerer)| self.cx.now - lingerer.last_progress >= longest);
        for (id, lingerer) in stuck.map(|(id, lingerer)| (id, *lingerer)).collect::<Vec<_>>() {
            self.diagnose(id, Health::Stuck, lingerer);
            self.settle(id);
        }
    }

    fn diagnose(&mut self, run: RunId, health: Health, found: Lingerer) {
        self.cx.emit(Action::Diagnostic(Box::new(Diagnostic {
            run,
            session: self.sessions[found.session].name.clone(),
            health,
            activity: found.activity,
            age: self.cx.now - found.started,
            silent: self.cx.now - found.last_progress,
        })));
    }
}
