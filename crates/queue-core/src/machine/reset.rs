//! Starts a session over.

use super::Machine;
use crate::state::{Gated, SessionKey};
use crate::{AbortReason, Action, DropReason, Fault, Limit, Name, Overrides, ReplyKind, Requester, StopReport};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Ids are kept, so that a redelivery from before stays a duplicate.
    pub(super) fn reset(&mut self, session: &Name, by: &Requester) -> Result<ReplyKind, Fault> {
        if !by.admin {
            return Err(Fault::AdminsOnly);
        }
        self.settings().limits.check(Limit::NameBytes, session.len() as u64).map_err(Fault::Refused)?;
        let key = self.sessions.open(Some(session));
        let dropped = self.withdraw(key, |_| true);
        let runs = self.sessions[key].runs.clone();
        let deferred = self.drop_deferred(session, DropReason::Reset, |_| true);
        let report =
            StopReport { aborted: !runs.is_empty(), dropped: dropped.len() + deferred, ..StopReport::default() };
        for entry in dropped {
            self.drop_entry(entry, DropReason::Reset);
        }
        for run in runs {
            self.abort(run, AbortReason::Reset);
        }
        self.sessions.change(key).line.forget_overflow();
        for item in self.interrupted.in_session(session) {
            self.delete_interrupted(item);
        }
        self.resume(session, by);
        for owner in self.resolver.owners_in(session) {
            self.set_override(session, owner.as_ref(), Overrides::NONE);
        }
        self.memos.clear_session(session, &mut self.cx);
        self.resets.begin(session, key, &mut self.cx);
        Ok(ReplyKind::SessionReset(report))
    }

    /// Tells the host to forget a session that was reset, once nothing from before can write to it.
    pub(super) fn forget_if_gone(&mut self, key: SessionKey) {
        let session = &self.sessions[key];
        if !session.runs.is_empty() || self.lingering.first_in(key).is_some() || self.resets.is_forgetting(key) {
            return;
        }
        let session = session.name.clone().expect("only a session with a name is reset");
        // A worker hears of it with the session's next turn.
        let is_local = !self.workers.take_the_turns;
        self.resets.tell(key, is_local && self.host.settles);
        let forget = Action::Forget { session: session.clone() };
        if is_local && !self.host.settles {
            // Nothing holds the session meanwhile, so this must come before the next start there.
            self.cx.emit(forget);
            self.resets.heard(&session, &mut self.cx);
        } else {
            self.gate(Gated::Action(forget));
        }
    }

    /// The agent's time to forget begins when it is told, which can be long after the reset if the store fails.
    pub(super) fn start_forgetting(&mut self, session: &str) {
        let deadline = self.cx.now + self.settings().watchdog.warn_after;
        if let Some(key) = self.sessions.find(session) {
            self.resets.wait_until(key, deadline, &mut self.cx);
        }
    }

    pub(super) fn forgotten(&mut self, session: &str) {
        if let Some(key) = self.sessions.find(session).filter(|&key| self.resets.is_forgetting(key)) {
            self.end_forgetting(key);
        }
    }

    pub(super) fn end_forgetting(&mut self, key: SessionKey) {
        self.resets.stop_waiting(key, &mut self.cx);
        // Unless it has been reset again meanwhile.
        if let Some(session) = self.sessions.change(key).name.as_ref().filter(|_| !self.resets.is_due(key)) {
            self.resets.heard(session, &mut self.cx);
        }
    }
}
