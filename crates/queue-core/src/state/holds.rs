//! What `/queue hold` has stopped from running.

use std::collections::BTreeSet;

use super::{Context, Usage};
use crate::store::{Fact, FactKey, Held, Hold};
use crate::{Message, Name, Requester, Work};

#[derive(Debug, Default)]
pub(crate) struct Holds(BTreeSet<Hold>);

impl Hold {
    /// The hold that `by` would set.
    pub(crate) fn of(session: &Name, by: &Requester) -> Self {
        Self { session: session.clone(), over: if by.admin { Held::Session } else { Held::Owner(by.owner.clone()) } }
    }

    pub(crate) fn owner(&self) -> Option<&Name> {
        match &self.over {
            Held::Owner(owner) => owner.as_ref(),
            Held::Session => None,
        }
    }

    pub(crate) fn usage(&self) -> Usage {
        Usage { holds: 1, ..Usage::of_record(&self.session, self.owner()) }
    }
}

impl Holds {
    pub(crate) fn contains(&self, hold: &Hold) -> bool {
        self.0.contains(hold)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Hold> {
        self.0.iter()
    }

    pub(crate) fn in_session(&self, session: &Name) -> impl Iterator<Item = &Hold> {
        let first = Hold { session: session.clone(), over: Held::Session };
        self.0.range(first..).take_while(move |hold| hold.session == *session)
    }

    /// Whether any hold keeps `work` from running.
    pub(crate) fn cover<P>(&self, work: &Work<P>) -> bool {
        match work {
            Work::Message(message) => self.cover_message(message),
            Work::Task(task) => {
                task.parent.is_none() && task.session.as_ref().is_some_and(|key| self.has(key, Held::Session))
            }
        }
    }

    pub(crate) fn cover_message<P>(&self, message: &Message<P>) -> bool {
        let is_owners = || self.has(&message.session, Held::Owner(message.requester().owner.clone()));
        !self.0.is_empty() && message.parent().is_none() && (self.has(&message.session, Held::Session) || is_owners())
    }

    fn has(&self, session: &Name, over: Held) -> bool {
        self.contains(&Hold { session: session.clone(), over })
    }

    pub(crate) fn restore<P, T>(&mut self, hold: Hold, cx: &mut Context<P, T>) {
        cx.room.charge(hold.owner(), hold.usage());
        self.0.insert(hold);
    }

    /// It must be a new one.
    pub(crate) fn set<P, T>(&mut self, hold: Hold, cx: &mut Context<P, T>) {
        cx.journal.record_fact(FactKey::Hold(hold.clone()), Some(Fact::Present));
        self.restore(hold, cx);
    }

    pub(crate) fn lift<P, T>(&mut self, hold: Hold, cx: &mut Context<P, T>) {
        if self.0.remove(&hold) {
            cx.room.refund(hold.owner(), hold.usage());
            cx.journal.record_fact(FactKey::Hold(hold), None);
        }
    }
}
