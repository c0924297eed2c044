//! Deals with what is due, and keeps the two deadlines that all runs share.

use super::Machine;
use super::closing::Phase;
use crate::state::Timer;
use crate::{AbortReason, RunId, Time, lane};

#[derive(Debug, Default)]
pub(super) struct RunDeadlines {
    /// See [`Timer::RunTimeout`].
    timeout: Option<Time>,
    pub(super) look: Option<Time>,
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// When to send [`Event::Tick`](crate::Event::Tick). `None` while nothing depends on time.
    pub fn next_deadline(&self) -> Option<Time> {
        self.cx.timers.earliest().filter(|_| self.phase != Phase::Closed)
    }

    pub(super) fn meet_deadlines(&mut self) {
        while self.cx.timers.is_due(self.cx.now) && self.phase != Phase::Closed {
            while let Some((due, timer)) = self.cx.timers.pop_due(self.cx.now) {
                self.meet(due, timer);
            }
            self.schedule();
        }
    }

    fn meet(&mut self, due: Time, timer: Timer) {
        match timer {
            Timer::Abandon(run) => self.abandon(run),
            Timer::Lease(run) => self.meet_lease_deadline(run, due),
            Timer::Shutdown => self.meet_shutdown_deadline(),
            Timer::Recovery => self.recover(Vec::new()),
            Timer::Expiry(key) => self.expire(key),
            Timer::Unpause(paused) => self.unpause(*paused),
            Timer::Question(run) => self.lapse_overdue(run),
            Timer::Forget(key) => self.end_forgetting(key),
            Timer::Reply(reply) => self.meet_reply_deadline(reply),
            Timer::Notice(sender) => self.notices.end_quiet(*sender, &mut self.cx),
            Timer::History => self.history.prune(&self.resolver.settings, &mut self.cx),
            Timer::Window(_, key) => _ = self.sessions.change(key),
            Timer::RunTimeout => self.time_out_runs(),
            Timer::SubagentTimeout(run) => self.abort(run, AbortReason::Timeout),
            Timer::StoreStall => self.report_stall(),
            Timer::Look => {
                self.run_deadlines.look = None;
                self.look(due);
            }
        }
    }

    /// For a run that has just started.
    pub(super) fn arm_run_deadlines(&mut self) {
        if self.run_deadlines.timeout.is_none() {
            self.rearm_timeout();
        }
        self.arm_look();
    }

    pub(super) fn arm_subagent_timeout(&mut self, id: RunId) {
        let run = &mut self.runs[id];
        if run.lead().lane() == lane::SUBAGENT {
            let deadline = self.resolver.settings.subagent_timeout.map(|timeout| run.started + timeout);
            self.cx.timers.reset(&mut run.rare_mut().subagent_deadline, deadline, Timer::SubagentTimeout(id));
        }
    }

    /// For when the settings have changed, or the last run has ended.
    pub(super) fn rearm_run_deadlines(&mut self) {
        self.rearm_timeout();
        self.cx.timers.reset(&mut self.run_deadlines.look, None, Timer::Look);
        self.arm_look();
    }

    fn rearm_timeout(&mut self) {
        let next = self.settings().run_timeout.and_then(|limit| {
            let (_, oldest) = self.runs.iter().find(|(_, run)| run.abort.is_none())?;
            Some(oldest.started + limit)
        });
        self.cx.timers.reset(&mut self.run_deadlines.timeout, next, Timer::RunTimeout);
    }

    fn time_out_runs(&mut self) {
        self.run_deadlines.timeout = None;
        if let Some(limit) = self.settings().run_timeout {
            let overdue = self.runs.iter().take_while(|(_, run)| run.started + limit <= self.cx.now);
            for run in overdue.map(|(id, _)| id).collect::<Vec<_>>() {
                self.abort(run, AbortReason::Timeout);
            }
        }
        self.rearm_timeout();
    }
}
