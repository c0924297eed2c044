//! Turns that workers take: their requests, and the leases by which they hold runs.

use std::time::Duration;

use super::Machine;
use super::finish::Cause;
use crate::state::{Run, Workers};
use crate::{AbortReason, Action, Connection, Ending, Retry, RunId, TakeId, TakeTurns, Time};

/// A lease that ends this late has been slept through, and its worker may have been trying all along.
const OVERSLEPT: Duration = Duration::from_secs(5);

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn take_turns(&mut self, id: TakeId, request: TakeTurns) {
        if let Some(earlier) = self.workers.earlier_take(&request) {
            self.withdraw_take(earlier);
            self.cx.emit(Action::Turns(earlier, Vec::new()));
        }
        let given = self.workers.earlier_runs(&request);
        if given.is_empty() {
            self.workers.ask(id, TakeTurns { limit: request.limit.max(1), ..request });
        } else {
            self.offer(id, given, request.connection);
        }
    }

    /// Answers a request whose turns are stored. If all of them have been aborted meanwhile, it waits on.
    pub(super) fn answer_take(&mut self, id: TakeId) {
        let Some(mut take) = self.workers.remove_take(id) else { return };
        take.runs.retain(|&run| self.announce(run));
        if take.runs.is_empty() {
            self.workers.ask(id, take.request);
        } else {
            self.offer(id, take.runs, take.request.connection);
        }
    }

    fn offer(&mut self, id: TakeId, runs: Vec<RunId>, connection: Connection) {
        let mut turns = Vec::with_capacity(runs.len());
        for run in runs {
            let lease = self.runs[run].lease.as_mut().expect("a worker's run has a lease");
            lease.offers += 1;
            turns.push((run, lease.leased.clone()));
            self.attach(run, connection);
        }
        self.cx.emit(Action::Turns(id, turns));
    }

    pub(super) fn withdraw_take(&mut self, id: TakeId) {
        self.outbox.withdraw(id);
        self.undo_take(id);
    }

    /// Takes back the turns that a request was granted and has not been told of. Gives the request.
    pub(super) fn undo_take(&mut self, id: TakeId) -> Option<TakeTurns> {
        let take = self.workers.remove_take(id)?;
        for run in take.runs {
            if self.runs.get(run).is_some() {
                self.unstart(run);
            }
        }
        Some(take.request)
    }

    pub(super) fn unsent(&mut self, id: RunId) {
        let Some(lease) = self.runs.announced(id).and_then(|run| run.lease.as_mut()) else { return };
        lease.offers = lease.offers.saturating_sub(1);
        if lease.offers == 0 {
            self.unstart(id);
        }
    }

    pub(super) fn attach(&mut self, id: RunId, connection: Connection) {
        if let Some(lease) = self.runs.announced(id).and_then(|run| run.lease.as_mut()) {
            self.workers.attach(id, lease, connection, &mut self.cx);
            self.recount_slot(id);
        }
    }

    pub(super) fn disconnected(&mut self, connection: Connection) {
        for run in self.workers.attached_to(connection) {
            let lease = self.runs[run].lease.as_mut().expect("a worker's run has a lease");
            self.workers.detach(run, lease, connection, self.resolver.settings.lease, &mut self.cx);
            self.recount_slot(run);
        }
        for reply in self.outbox.held_by(connection) {
            self.outbox.detach(reply, &mut self.cx);
        }
    }

    pub(super) fn bridge_closed(&mut self, connection: Connection) {
        for reply in self.outbox.held_by(connection) {
            self.fail_attempt(reply, Retry::After(Duration::ZERO), "its bridge closed the connection");
        }
    }

    pub(super) fn meet_lease_deadline(&mut self, id: RunId, due: Time) {
        if self.cx.now - due > OVERSLEPT {
            let lease = self.runs[id].lease.as_mut().expect("a worker's run has a lease");
            Workers::start_grace(id, lease, self.resolver.settings.lease, &mut self.cx);
        } else {
            self.finish(id, Cause::WorkerGone, false);
        }
    }

    /// Ends the lease of a run that has ended, if it has one.
    pub(super) fn end_lease(&mut self, id: RunId, run: &mut Run<P, T>, cause: Cause) {
        let Some(mut lease) = run.lease.take() else { return };
        let lead = run.lead().message().expect("a worker runs only messages");
        self.workers.end_lease(id, lead.agent(), &mut lease, &mut self.cx);
        let was_finished = matches!(cause, Cause::Reported(ending) if ending != Ending::NotStarted);
        if was_finished {
            self.workers.record_finished(id, lease.leased.started);
        }
        if was_finished && lease.leased.reset && run.abort_reason() != Some(AbortReason::Reset) {
            self.resets.heard(&lead.session, &mut self.cx);
        }
    }
}
