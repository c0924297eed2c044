//! The end of a run: what becomes of its messages, and the reply that reports it. All of that is one commit.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Machine;
use super::steer::Returned;
use crate::state::{Entry, Readiness, Run, Timer};
use crate::{
    AbortReason, Action, Answered, Body, Ending, Outcome, Outlet, Output, Reply, ReplyId, RunId, RunResult, Update, Via,
};

/// A message is given up after this many runs that met a rate limit.
const MAX_ATTEMPTS: u8 = 3;

/// Why a run ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// It has said so.
    Reported(Ending),
    /// It ignored its abort.
    Abandoned,
    /// Its worker has been away for too long.
    WorkerGone,
    /// It was active when the last process ended.
    Restart,
}

/// A run's answer or error.
pub(super) struct RunOutput {
    pub(super) output: Output,
    pub(super) bytes: u64,
    pub(super) is_blank: bool,
}

/// An entry that ends with its run, and how it got there.
type Ended<P, T> = SmallVec<(Entry<P, T>, Via), 2>;

fn result_of<P, T>(run: &Run<P, T>, cause: Cause) -> RunResult {
    let unless_shut_down = run.abort_reason().filter(|&reason| reason != AbortReason::Shutdown);
    match (cause, unless_shut_down, run.abort_reason()) {
        (Cause::Reported(Ending::NotStarted), None, _) if !run.has_acted => RunResult::NotStarted,
        (Cause::WorkerGone | Cause::Restart, None, _) => RunResult::Interrupted,
        (_, _, Some(reason)) => RunResult::Aborted(reason),
        (Cause::Reported(Ending::Completed), ..) => RunResult::Completed,
        (Cause::Reported(Ending::RateLimited { .. } | Ending::Resumable { .. }), ..) => RunResult::RateLimited,
        _ => RunResult::Failed,
    }
}

/// Gives a run's messages the same run number and restart count, so that all of them are retried or none.
fn mark_interrupted_together<P, T>(id: RunId, run: &Run<P, T>, entries: &mut Ended<P, T>) {
    let restarts = entries.iter().map(|(entry, _)| entry.standing.restarts).max().unwrap_or(0);
    let preview = run.rare().map(|rare| (id, rare.preview_pieces)).filter(|&(_, pieces)| pieces > 0);
    for (entry, _) in entries {
        entry.standing.restarts = restarts;
        entry.standing.interrupted_run = Some(id);
        entry.standing.stale_preview = preview.or(entry.standing.stale_preview);
    }
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn report_finish(&mut self, id: RunId, ending: Ending, lingering: bool, output: Option<RunOutput>) {
        if self.runs.announced(id).is_some() {
            self.finish_with(id, Cause::Reported(ending), lingering, output);
        } else if let Some(RunOutput { output, .. }) = output {
            self.cx.emit(Action::Release(output));
        }
    }

    pub(super) fn abandon(&mut self, id: RunId) {
        let run = &mut self.runs[id];
        if !run.is_announced {
            return self.unstart(id);
        }
        // The host gets a full spell of silence in which to drop it.
        run.last_progress = self.cx.now;
        let lingers = self.host.settles && run.lease.is_none();
        self.cx.emit(Action::Abandon { run: id });
        self.finish(id, Cause::Abandoned, lingers);
    }

    /// Takes back a run that no agent has seen.
    pub(super) fn unstart(&mut self, id: RunId) {
        self.finish(id, Cause::Reported(Ending::NotStarted), false);
    }

    pub(super) fn finish(&mut self, id: RunId, cause: Cause, lingering: bool) {
        self.finish_with(id, cause, lingering, None);
    }

    fn finish_with(&mut self, id: RunId, cause: Cause, lingering: bool, output: Option<RunOutput>) {
        self.close_questions(id);
        let mut run = self.runs.remove(id).expect("only an active run ends");
        let result = result_of(&run, cause);
        if run.is_announced {
            self.cx.emit(Action::Finished { run: id, result, took: self.cx.now - run.started });
        }
        if let Cause::Reported(Ending::RateLimited { scope, retry_after } | Ending::Resumable { scope, retry_after }) =
            cause
        {
            self.pause(id, &run, scope, retry_after);
        }
        self.end_lease(id, &mut run, cause);
        self.vacate(id, &mut run, result);
        if lingering {
            self.linger(id, &run);
        }
        if run.is_awaited_by_steers {
            self.tell_fallen_back(&run);
        }
        let mut ended = run.take_entries();
        if result == RunResult::Interrupted || result == RunResult::Aborted(AbortReason::Shutdown) {
            mark_interrupted_together(id, &run, &mut ended);
        }
        let may_return = matches!(result, RunResult::NotStarted | RunResult::RateLimited | RunResult::Interrupted);
        let returned = if may_return || run.rare().is_some() {
            self.take_returned(&mut run, &mut ended, result, cause)
        } else {
            Returned::new()
        };
        self.end_entries(id, ended, result, output, cause);
        // First, since what goes back to the line has the line looked at again.
        if run.has_children() {
            self.cancel_children(run.waiting_children().collect());
        }
        if !returned.is_empty() {
            self.put_in_front(returned);
        }
        self.leave_family(id, &run);
    }

    /// Frees the run's slot and its session.
    fn vacate(&mut self, id: RunId, run: &mut Run<P, T>, result: RunResult) {
        if let Some((_, abandon_at)) = run.abort {
            self.cx.timers.clear(abandon_at, Timer::Abandon(id));
        }
        if let Some(deadline) = run.rare().and_then(|rare| rare.subagent_deadline) {
            self.cx.timers.clear(deadline, Timer::SubagentTimeout(id));
        }
        self.refund_stream(run);
        self.lanes.end_probe(&mut run.slot, matches!(result, RunResult::Completed | RunResult::Failed));
        self.lanes.free(&run.slot);
        let session = self.sessions.change(run.session);
        session.runs.retain(|other| *other != id);
        if run.parent.is_none() {
            // A window that held a push back is not the one that holds the next turn.
            session.readiness.set(session.readiness.without_window(), run.session, &mut self.cx.timers);
        }
        if run.lead().message().is_some() {
            self.cx.journal.run_changed(id);
        }
    }

    /// Takes out what goes back to the line: the entries that will be tried again, and those that the run never took.
    fn take_returned(
        &mut self,
        run: &mut Run<P, T>,
        entries: &mut Ended<P, T>,
        result: RunResult,
        cause: Cause,
    ) -> Returned<P, T> {
        let is_safe = !run.has_acted || matches!(cause, Cause::Reported(Ending::Resumable { .. }));
        let update = run.is_announced.then_some(Update::Retrying);
        let mut returned = Returned::new();
        let mut steers = Returned::new();
        for (index, (mut entry, via)) in std::mem::take(entries).into_iter().enumerate() {
            let standing = &mut entry.standing;
            let is_retried = match result {
                // An answer is consent to this run, and to no other.
                _ if entry.work.message().is_none() || via == Via::Answered => false,
                RunResult::NotStarted => true,
                RunResult::RateLimited => {
                    standing.stale_preview = None;
                    standing.attempts = standing.attempts.saturating_add(1);
                    is_safe && standing.attempts < MAX_ATTEMPTS
                }
                RunResult::Interrupted if standing.restarts < self.settings().retry_interrupted => {
                    standing.restarts += 1;
                    true
                }
                _ => false,
            };
            match is_retried {
                true if index < run.started_with => returned.push((entry, update)),
                true => steers.push((entry, update)),
                false => entries.push((entry, via)),
            }
        }
        let has_taken_steers = !steers.is_empty();
        if (has_taken_steers || !returned.is_empty()) && run.parent.is_none() {
            // They have already had their quiet window.
            self.sessions.change(run.session).readiness.set(Readiness::Ready, run.session, &mut self.cx.timers);
        }
        steers.extend(run.take_back(|_| true).into_iter().map(|entry| (entry, Some(Update::FellBack))));
        if has_taken_steers {
            // Pushed steers can be confirmed in any order.
            steers.sort_by_key(|(entry, _)| entry.item());
        }
        returned.extend(steers);
        returned
    }

    fn end_entries(
        &mut self,
        id: RunId,
        ended: Ended<P, T>,
        result: RunResult,
        output: Option<RunOutput>,
        cause: Cause,
    ) {
        let is_cut_off = result == RunResult::Aborted(AbortReason::Shutdown) && self.cx.journal.has_store();
        let is_interrupted = is_cut_off || result == RunResult::Interrupted;
        // What an aborted run still gave is no answer.
        let is_reported = !matches!(result, RunResult::Aborted(_) | RunResult::Interrupted | RunResult::NotStarted);
        let given = output.as_ref().filter(|_| is_reported);
        let reply = if is_interrupted { None } else { self.report(id, &ended, result, given) };
        let has_answers = ended.iter().any(|(_, via)| *via == Via::Answered);
        let asker = ended.first().filter(|(_, via)| has_answers && *via != Via::Answered);
        let asker = asker.map(|(entry, _)| entry.work.clone());
        let mut is_output_taken = false;
        for (entry, via) in ended {
            if is_interrupted && entry.message().is_some() {
                self.set_aside_interrupted(entry, cause, is_cut_off);
            } else if via != Via::Answered || asker.as_ref().is_some_and(|asker| asker.is_same_chat(&entry.work)) {
                is_output_taken = given.is_some();
                let output = given.map(|given| given.output.clone());
                self.end(entry, Outcome::Ran { run: id, via, result }, output, reply);
            } else {
                // An approver has no right to the answer.
                self.end(entry, Outcome::Ran { run: id, via, result }, None, None);
            }
        }
        if let Some(RunOutput { output, .. }) = output.filter(|_| !is_output_taken) {
            self.cx.emit(Action::Release(output));
        }
    }

    /// Makes the reply that reports a run's end, if there is to be one.
    fn report(
        &mut self,
        id: RunId,
        ended: &Ended<P, T>,
        result: RunResult,
        output: Option<&RunOutput>,
    ) -> Option<ReplyId> {
        let body = match result {
            _ if self.host.outlet == Outlet::None => return None,
            RunResult::Completed => output.filter(|given| !given.is_blank).map(|_| Body::Answer)?,
            RunResult::Aborted(reason) if reason.was_requested() => return None,
            _ => Body::Failure(result),
        };
        let started_with = ended.iter().rfind(|(_, via)| !matches!(via, Via::Steered | Via::Answered));
        let (last, _) = started_with.or_else(|| ended.iter().find(|(_, via)| *via == Via::Steered))?;
        let to = last.work.message()?;
        let answered = ended.iter().filter(|(entry, _)| entry.work.is_same_chat(&last.work));
        let reply = Reply {
            id: self.cx.new_reply(),
            made: self.cx.now,
            to: to.clone(),
            answers: answered.filter_map(|(entry, _)| entry.message()).map(Answered::of).collect(),
            run: Some(id),
            body,
            output: output.map(|given| given.output.clone()),
            output_bytes: output.map_or(0, |given| given.bytes),
        };
        if to.parent().is_some() {
            return self.keep_for_parent(Arc::new(reply));
        }
        let reply = self.post(reply);
        if self.host.outlet == Outlet::Host {
            let key = self.sessions.open(Some(&to.session));
            self.sessions.change(key).awaited_reply = Some(reply);
        }
        Some(reply)
    }
}
