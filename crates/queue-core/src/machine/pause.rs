//! Pauses a session, group or lane that has met a rate limit.

use std::time::Duration;

use super::Machine;
use crate::state::{Run, SessionKey, Timer};
use crate::store::{Fact, FactKey, Paused};
use crate::{Action, RunId, Scope, Time};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// A pause that is already longer stays as it is.
    pub(super) fn pause(&mut self, id: RunId, run: &Run<P, T>, scope: Scope, duration: Duration) {
        let (scope, paused) = match (scope, run.lead().group(), run.lead().session()) {
            (Scope::Lane, ..) => (scope, Paused::Lane(run.lead().lane().into())),
            (Scope::Group, Some(group), _) => (scope, Paused::Group(group.clone())),
            (_, _, Some(session)) => (Scope::Session, Paused::Session(session.into())),
            (_, _, None) => return,
        };
        let earlier = self.lanes.pauses().get(&paused).copied();
        let until = (self.cx.now + duration).max(earlier.unwrap_or_default());
        self.cx.journal.record_fact(FactKey::Pause(paused.clone()), Some(Fact::Until(until)));
        self.set_pause(paused, until);
        self.cx.emit(Action::Pause { run: id, scope, duration: until - self.cx.now });
    }

    pub(super) fn set_pause(&mut self, paused: Paused, until: Time) {
        let mut earlier = self.lanes.pauses().get(&paused).copied();
        self.cx.timers.reset(&mut earlier, Some(until), Timer::Unpause(Box::new(paused.clone())));
        self.lanes.set_pause(paused, Some(until));
    }

    pub(super) fn unpause(&mut self, paused: Paused) {
        if let Paused::Session(name) = &paused {
            self.sessions.mark(name);
        }
        self.cx.journal.record_fact(FactKey::Pause(paused.clone()), None);
        self.lanes.set_pause(paused, None);
    }

    pub(super) fn unpause_all(&mut self) {
        for (paused, until) in self.lanes.pauses().clone() {
            self.cx.timers.clear(until, Timer::Unpause(Box::new(paused.clone())));
            self.unpause(paused);
        }
    }

    pub(super) fn session_paused_until(&self, key: SessionKey) -> Option<Time> {
        self.lanes.paused_until(|| self.sessions[key].name.clone().map(Paused::Session))
    }

    /// The run has got past a model call, so any rate limit that it was probing is gone.
    pub(super) fn got_through(&mut self, id: RunId) {
        self.lanes.end_probe(&mut self.runs[id].slot, true);
    }
}
