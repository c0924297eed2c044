//! What an active run reports, and its abort.

use super::Machine;
use crate::state::{Lease, Lingerer, Run, Timer, Usage, Use};
use crate::{AbortReason, Action, Activity, CallError, ReplyId, RunId};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn progress(&mut self, id: RunId, activity: Activity) {
        if let Some(run) = self.runs.announced(id) {
            run.last_progress = self.cx.now;
            if run.activity != activity {
                self.change_doing(id, |run| run.activity = activity);
            }
            match activity {
                Activity::Tool => self.note_act(id),
                Activity::Person => self.got_through(id),
                Activity::Model | Activity::Other => {}
            }
        } else if let Some(lingerer) = self.lingering.get_mut(id) {
            lingerer.last_progress = self.cx.now;
            lingerer.activity = activity;
        }
    }

    /// Changes a run's activity or its questions, and with them its use of its slot.
    pub(super) fn change_doing(&mut self, id: RunId, change: impl FnOnce(&mut Run<P, T>)) {
        let run = &mut self.runs[id];
        let before = run.doing();
        change(run);
        if run.doing() != before && run.is_announced {
            self.cx.emit(Action::Doing { run: id, activity: run.doing() });
        }
        self.note_run_change(id);
        self.recount_slot(id);
    }

    pub(super) fn acted(&mut self, id: RunId) {
        if self.runs.announced(id).is_some() {
            self.note_act(id);
        }
    }

    /// The run may have changed something outside, so its messages are no longer safe to try again.
    pub(super) fn note_act(&mut self, id: RunId) {
        if !std::mem::replace(&mut self.runs[id].has_acted, true) {
            self.note_run_change(id);
        }
        self.got_through(id);
    }

    /// For a change that matters only to a run that outlasts the process, as a worker's does.
    pub(super) fn note_run_change(&mut self, id: RunId) {
        if self.runs[id].lease.is_some() {
            self.cx.journal.run_changed(id);
        }
    }

    /// The run, if it may still make calls.
    pub(super) fn calling_run(&mut self, id: RunId) -> Result<&mut Run<P, T>, CallError> {
        let run = self.runs.announced(id).ok_or(CallError::Aborted(AbortReason::Ended))?;
        run.last_progress = self.cx.now;
        match run.abort_reason() {
            Some(reason) => Err(CallError::Aborted(reason)),
            None => Ok(run),
        }
    }

    /// A run that stops waiting takes its slot back at once, over the cap if need be.
    pub(super) fn recount_slot(&mut self, id: RunId) {
        let run = &mut self.runs[id];
        let used = match run.doing() {
            Activity::Person => Use::Released,
            _ if run.has_children() => Use::Lent,
            _ => Use::Working,
        };
        let is_resuming = run.awaits_slot() && !run.lease.as_deref().is_some_and(Lease::is_detached);
        self.lanes.set_use(&mut run.slot, used);
        self.lanes.set_resuming(id, &mut run.slot, is_resuming);
    }

    /// Charges `bytes` of streamed text to the run's owner, in place of the earlier amount.
    pub(super) fn charge_stream(&mut self, id: RunId, bytes: u64) -> Result<Option<ReplyId>, CallError> {
        let run = self.runs.announced(id).ok_or(CallError::Aborted(AbortReason::Ended))?;
        let (charged, lead) = (run.rare_mut().streamed_bytes, run.lead().clone());
        if bytes > charged {
            let confined = lead.message().and_then(|message| message.requester().confined_to());
            self.make_room(confined, Usage::of_bytes(bytes - charged)).map_err(CallError::Refused)?;
        }
        self.cx.room.charge(lead.owner_name(), Usage::of_bytes(bytes));
        self.cx.room.refund(lead.owner_name(), Usage::of_bytes(charged));
        self.runs[id].rare_mut().streamed_bytes = bytes;
        Ok(None)
    }

    pub(super) fn refund_stream(&mut self, run: &Run<P, T>) {
        if let Some(rare) = run.rare() {
            self.cx.room.refund(run.lead().owner_name(), Usage::of_bytes(rare.streamed_bytes));
        }
    }

    pub(super) fn record_preview(&mut self, id: RunId, pieces: u32) {
        if let Some(run) = self.runs.announced(id) {
            run.rare_mut().preview_pieces = pieces;
            self.cx.journal.run_changed(id);
        }
    }

    /// Asks a run and its descendants to end. One that has been asked keeps its first reason, unless the new one
    /// [outranks](Self::outranks) it.
    pub(super) fn abort(&mut self, id: RunId, reason: AbortReason) {
        // A list and not recursion, since nesting has no bound.
        let mut pending = vec![(id, reason)];
        while let Some((id, reason)) = pending.pop() {
            if let Some(earlier) = self.runs[id].abort_reason() {
                if self.outranks(reason, earlier) {
                    self.replace_abort_reason(id, reason);
                }
                continue;
            }
            let run = &mut self.runs[id];
            // A run that nobody knows of has nobody to wait for.
            let grace = if run.is_announced { self.resolver.settings.abort_grace } else { Default::default() };
            run.abort = Some((reason, self.cx.now + grace));
            self.cx.timers.set(self.cx.now + grace, Timer::Abandon(id));
            if run.is_announced {
                self.cx.emit(Action::Abort { run: id, reason });
            }
            if run.lead().message().is_some() {
                self.cx.journal.run_changed(id);
            }
            self.sessions.change(run.session);
            pending.extend(run.active_children().rev().map(|child| (child, AbortReason::Parent)));
            let waiting = run.waiting_children().collect();
            self.cancel_children(waiting);
            self.close_questions(id);
        }
    }

    /// After a reset not even the run's failure may reach the new conversation. And what a shutdown has cut off could
    /// be tried again after the restart, which would undo a cancel.
    fn outranks(&self, reason: AbortReason, earlier: AbortReason) -> bool {
        let would_be_undone = earlier == AbortReason::Shutdown && self.cx.journal.has_store() && reason.was_requested();
        reason != earlier && (reason == AbortReason::Reset || would_be_undone)
    }

    fn replace_abort_reason(&mut self, id: RunId, reason: AbortReason) {
        let run = &mut self.runs[id];
        run.abort = run.abort.map(|(_, abandon_at)| (reason, abandon_at));
        if run.is_announced {
            self.cx.emit(Action::Abort { run: id, reason });
        }
        self.cx.journal.run_changed(id);
    }

    pub(super) fn linger(&mut self, id: RunId, run: &Run<P, T>) {
        let Run { session, started, activity, last_progress, .. } = *run;
        self.lingering.insert(id, Lingerer { session, started, activity, last_progress });
        self.arm_look();
    }

    pub(super) fn settle(&mut self, id: RunId) {
        if let Some(key) = self.lingering.remove(id) {
            self.sessions.change(key);
        }
    }
}
