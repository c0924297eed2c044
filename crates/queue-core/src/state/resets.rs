//! Sessions that have been reset, until their agent knows.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, SessionKey, Timer};
use crate::store::{Fact, FactKey};
use crate::{Name, Time};

#[derive(Debug, Default)]
pub(crate) struct Resets {
    /// What a store keeps, so that no crash leaves a transcript behind.
    unheard: BTreeSet<Name>,
    /// The host is to be told, once the session's runs are gone.
    due: BTreeSet<SessionKey>,
    /// The host is being told. Once it has been, it has until then.
    forgetting: BTreeMap<SessionKey, Option<Time>>,
}

impl Resets {
    /// Whether a reset keeps the session's next turn from starting.
    pub(crate) fn holds(&self, key: SessionKey) -> bool {
        self.is_due(key) || self.is_forgetting(key)
    }

    pub(crate) fn is_due(&self, key: SessionKey) -> bool {
        self.due.contains(&key)
    }

    pub(crate) fn is_forgetting(&self, key: SessionKey) -> bool {
        self.forgetting.contains_key(&key)
    }

    pub(crate) fn is_any_forgetting(&self) -> bool {
        !self.forgetting.is_empty()
    }

    pub(crate) fn is_unheard(&self, session: &str) -> bool {
        self.unheard.contains(session)
    }

    pub(crate) fn restore(&mut self, session: Name) {
        self.unheard.insert(session);
    }

    pub(crate) fn begin<P, T>(&mut self, session: &Name, key: SessionKey, cx: &mut Context<P, T>) {
        cx.journal.record_fact(FactKey::Reset(session.clone()), Some(Fact::Present));
        self.unheard.insert(session.clone());
        self.due.insert(key);
    }

    /// The host is being told. With `waits`, the session waits for its report.
    pub(crate) fn tell(&mut self, key: SessionKey, waits: bool) {
        self.due.remove(&key);
        if waits {
            self.forgetting.insert(key, None);
        }
    }

    pub(crate) fn wait_until<P, T>(&mut self, key: SessionKey, deadline: Time, cx: &mut Context<P, T>) {
        if let Some(noted) = self.forgetting.get_mut(&key) {
            cx.timers.reset(noted, Some(deadline), Timer::Forget(key));
        }
    }

    pub(crate) fn stop_waiting<P, T>(&mut self, key: SessionKey, cx: &mut Context<P, T>) {
        if let Some(Some(deadline)) = self.forgetting.remove(&key) {
            cx.timers.clear(deadline, Timer::Forget(key));
        }
    }

    /// The queue is closing. If the agent has not heard, the next start tells it.
    pub(crate) fn leave<P, T>(&mut self, key: SessionKey, cx: &mut Context<P, T>) {
        self.due.remove(&key);
        self.stop_waiting(key, cx);
    }

    pub(crate) fn heard<P, T>(&mut self, session: &Name, cx: &mut Context<P, T>) {
        if self.unheard.remove(session) {
            cx.journal.record_fact(FactKey::Reset(session.clone()), None);
        }
    }
}
