//! Handing over, draining, shutting down, and the end of it all.

use std::time::Duration;

use super::Machine;
use super::finish::Cause;
use crate::state::Timer;
use crate::{AbortReason, Action, ItemId, LaneStatus, RunId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Open,
    HandingOver,
    /// What arrived up to `last` still runs.
    Draining {
        last: ItemId,
    },
    ShuttingDown {
        deadline: Time,
    },
    Closed,
}

impl Phase {
    pub(super) fn is_closing(self) -> bool {
        !matches!(self, Self::Open | Self::HandingOver)
    }

    /// Whether the arrival with that number has come too late.
    pub(super) fn refuses(self, item: ItemId) -> bool {
        match self {
            Self::Open | Self::HandingOver => false,
            Self::Draining { last } => item > last,
            Self::ShuttingDown { .. } | Self::Closed => true,
        }
    }
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Whether a drain or a shutdown has nothing more to wait for. Then send [`Event::Close`](crate::Event::Close).
    pub fn has_wound_down(&self) -> bool {
        match self.phase {
            Phase::Open | Phase::HandingOver => false,
            Phase::Draining { .. } => self.is_idle(),
            Phase::ShuttingDown { deadline } => {
                let staying = if self.cx.journal.has_store() { self.workers.leases() } else { 0 };
                let is_quiet = self.runs.len() == staying
                    && self.lingering.is_empty()
                    && !self.resets.is_any_forgetting()
                    && !self.outbox.is_busy();
                is_quiet || self.cx.now >= self.end_of_shutdown(deadline)
            }
            Phase::Closed => true,
        }
    }

    /// Whether a run works or lingers, or a turn waits only for a slot or a worker. What waits for a person, a pause or
    /// a hold does not count, so this is what is worth awaiting before a shutdown with a store.
    pub fn has_work_under_way(&self) -> bool {
        let can_start = |lane: &LaneStatus| lane.ready > 0 && lane.cap > 0 && lane.paused_until.is_none();
        let will_start = self.phase != Phase::HandingOver && self.lanes.status(self.settings()).iter().any(can_start);
        will_start || self.lanes.working() > 0 || !self.lingering.is_empty()
    }

    /// Whether it is draining, shutting down or closed.
    pub fn is_closing(&self) -> bool {
        self.phase.is_closing()
    }

    /// Whether it has had [`Event::Close`](crate::Event::Close).
    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    pub(super) fn hand_over_queue(&mut self) {
        if self.phase == Phase::Open {
            self.phase = Phase::HandingOver;
        }
    }

    pub(super) fn drain(&mut self) {
        if self.phase.is_closing() {
            return;
        }
        self.phase = Phase::Draining { last: ItemId(self.cx.numbers.item) };
        self.recover(Vec::new());
        // Long enough to ride out a hiccup of the chat platform, and not an outage.
        let patience = self.settings().abort_grace.saturating_mul(2);
        self.outbox.close(self.cx.now + patience, patience, &mut self.cx);
        self.notices.close();
        self.refresh_all();
    }

    /// A second shutdown can bring the deadline forward, and not put it off.
    pub(super) fn shut_down(&mut self, deadline: Time) {
        match self.phase {
            Phase::Closed => return,
            Phase::ShuttingDown { deadline: earlier } if earlier <= deadline => return,
            Phase::ShuttingDown { deadline: later } => self.cx.timers.clear(later, Timer::Shutdown),
            Phase::Open | Phase::HandingOver | Phase::Draining { .. } => {}
        }
        self.phase = Phase::ShuttingDown { deadline: deadline.max(self.cx.now) };
        self.cx.timers.set(deadline.max(self.cx.now), Timer::Shutdown);
        self.refuse_unchecked();
        self.outbox.close(deadline, Duration::ZERO, &mut self.cx);
        self.notices.close();
        for run in self.runs.ids(|run| !run.is_announced && run.parent.is_none()) {
            self.abort(run, AbortReason::Shutdown);
        }
        self.refresh_all();
    }

    /// It comes at the deadline, and once more at the very end, for the host to wake up.
    pub(super) fn meet_shutdown_deadline(&mut self) {
        let Phase::ShuttingDown { deadline } = self.phase else { return };
        for run in self.runs_that_end_with_the_process() {
            self.abort(run, AbortReason::Shutdown);
        }
        let end = self.end_of_shutdown(deadline);
        if self.cx.now < end {
            self.cx.timers.set(end, Timer::Shutdown);
        }
    }

    /// The runs have their grace, and their replies as long again.
    fn end_of_shutdown(&self, deadline: Time) -> Time {
        deadline + self.settings().abort_grace.saturating_mul(2)
    }

    /// With a store, a worker's run outlasts it.
    fn runs_that_end_with_the_process(&self) -> Vec<RunId> {
        self.runs.ids(|run| run.lease.is_none() || !run.is_announced || !self.cx.journal.has_store())
    }

    pub(super) fn close(&mut self) {
        if self.phase == Phase::Closed {
            return;
        }
        self.shut_down(self.cx.now);
        self.refuse_unchecked();
        self.outbox.leave_all(&mut self.cx);
        let ending = self.runs_that_end_with_the_process();
        for &run in &ending {
            self.abort(run, AbortReason::Shutdown);
        }
        for run in ending {
            self.abandon(run);
        }
        self.phase = Phase::Closed;
        self.refresh_all();
        while let Some(notice) = self.notices.pop_due(&mut self.cx) {
            self.post(notice);
        }
        self.record_runs_and_notices();
        self.cx.journal.seal(self.cx.numbers);

        // From here on nothing is recorded: the store keeps what memory now lets go of.
        for run in self.runs.ids(|_| true).into_iter().rev() {
            self.leave_with_worker(run);
        }
        for run in self.lingering.iter_mut().map(|(run, _)| run).collect::<Vec<_>>() {
            self.settle(run);
        }
        for key in self.sessions.keys().collect::<Vec<_>>() {
            self.resets.leave(key, &mut self.cx);
            self.sessions.change(key).awaited_reply = None;
        }
    }

    fn leave_with_worker(&mut self, id: RunId) {
        self.close_questions(id);
        let mut run = self.runs.remove(id).expect("it is active");
        self.end_lease(id, &mut run, Cause::Restart);
        self.refund_stream(&run);
        self.lanes.free(&run.slot);
        self.sessions.change(run.session).runs.clear();
        self.cx.emit(Action::Left { run: id });
        for entry in run.take_back(|_| true).into_iter().chain(run.entries) {
            self.defer(entry);
        }
    }
}
