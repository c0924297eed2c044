//! Deletes all that one owner has made the queue keep.

use super::Machine;
use crate::{AbortReason, DropReason, Name, Overrides};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn clear_owner(&mut self, owner: &Name) {
        let is_own = |other: Option<&str>| other == Some(owner);
        self.drop_unchecked(DropReason::Cancelled, |message| is_own(message.owner()));
        for session in self.deferred.sessions() {
            self.drop_deferred(&session, DropReason::Cancelled, |message| is_own(message.owner()));
        }
        for key in self.sessions.keys().collect::<Vec<_>>() {
            for entry in self.withdraw(key, |entry| is_own(entry.work.owner())) {
                self.drop_entry(entry, DropReason::Cancelled);
            }
        }
        for run in self.runs.ids(|run| is_own(run.lead().owner())) {
            self.abort(run, AbortReason::Stop);
        }
        let interrupted = self.interrupted().filter(|message| is_own(message.owner())).map(|message| message.item);
        for item in interrupted.collect::<Vec<_>>() {
            self.delete_interrupted(item);
        }
        let replies = self.outbox.from(0).filter(|(reply, _)| is_own(reply.to.owner())).map(|(reply, _)| reply.id);
        // From the last, so that deleting one does not let the next go out.
        for reply in replies.collect::<Vec<_>>().into_iter().rev() {
            self.delete_reply(reply);
        }
        let overrides = self.resolver.stored_keys().filter(|(_, other)| is_own(other.as_deref()));
        for session in overrides.map(|(session, _)| session.clone()).collect::<Vec<_>>() {
            self.set_override(&session, Some(owner), Overrides::NONE);
        }
        for hold in self.holds.iter().filter(|hold| hold.owner() == Some(owner)).cloned().collect::<Vec<_>>() {
            self.holds.lift(hold, &mut self.cx);
        }
        self.notices.clear_owner(owner, &mut self.cx);
        self.memos.clear_owner(owner, &mut self.cx);
        self.history.clear_owner(owner, &mut self.cx);
    }
}
