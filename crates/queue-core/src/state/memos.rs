//! The small value that each agent may keep for a session, such as the id of its own thread.

use std::collections::BTreeMap;

use super::{Context, Usage};
use crate::Name;
use crate::store::{Fact, FactKey};

/// A session and an agent.
type Key = (Name, Name);

#[derive(Debug)]
struct Memo {
    text: Box<str>,
    owner: Option<Name>,
}

#[derive(Debug, Default)]
pub(crate) struct Memos(BTreeMap<Key, Memo>);

impl Memos {
    pub(crate) fn usage((session, agent): &Key, text: &str, owner: Option<&Name>) -> Usage {
        Usage::of_record(session, owner).plus(Usage::of_bytes((agent.len() + text.len()) as u64))
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&str> {
        self.0.get(key).map(|memo| &*memo.text)
    }

    pub(crate) fn restore<P, T>(&mut self, key: Key, text: Box<str>, owner: Option<Name>, cx: &mut Context<P, T>) {
        cx.room.charge(owner.as_ref(), Self::usage(&key, &text, owner.as_ref()));
        self.0.insert(key, Memo { text, owner });
    }

    pub(crate) fn set<P, T>(&mut self, key: Key, text: Box<str>, owner: Option<Name>, cx: &mut Context<P, T>) {
        self.delete(&key, cx);
        let fact = Fact::Memo { text: text.clone(), owner: owner.clone() };
        cx.journal.record_fact(FactKey::Memo(key.0.clone(), key.1.clone()), Some(fact));
        self.restore(key, text, owner, cx);
    }

    pub(crate) fn delete<P, T>(&mut self, key: &Key, cx: &mut Context<P, T>) {
        if let Some(Memo { text, owner }) = self.0.remove(key) {
            cx.room.refund(owner.as_ref(), Self::usage(key, &text, owner.as_ref()));
            cx.journal.record_fact(FactKey::Memo(key.0.clone(), key.1.clone()), None);
        }
    }

    pub(crate) fn clear_session<P, T>(&mut self, session: &Name, cx: &mut Context<P, T>) {
        let from_session = self.0.range((session.clone(), Name::default())..).map(|(key, _)| key);
        let keys: Vec<_> = from_session.take_while(|key| key.0 == *session).cloned().collect();
        keys.iter().for_each(|key| self.delete(key, cx));
    }

    pub(crate) fn clear_owner<P, T>(&mut self, owner: &Name, cx: &mut Context<P, T>) {
        let own = self.0.iter().filter(|(_, memo)| memo.owner.as_ref() == Some(owner));
        let keys: Vec<_> = own.map(|(key, _)| key.clone()).collect();
        keys.iter().for_each(|key| self.delete(key, cx));
    }

    pub(crate) fn total_usage(&self) -> Usage {
        let each = self.0.iter().map(|(key, memo)| Self::usage(key, &memo.text, memo.owner.as_ref()));
        each.fold(Usage::default(), Usage::plus)
    }
}
