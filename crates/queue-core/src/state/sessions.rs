//! The sessions that have something active, lingering or waiting. An idle one is not kept.
//!
//! Indexing only reads. [`Sessions::change`] is the way to a session that is to be changed, and marks it, so that it
//! is reviewed once the event is through.

use std::collections::VecDeque;
use std::ops::Index;

use ahash::RandomState;
use hashbrown::HashTable;
use slab::Slab;
use smallvec::SmallVec;

use super::{Line, Place, Readiness, is_oversized};
use crate::{Name, ReplyId, RunId, Time};

/// Sessions come and go with each message, so a few are kept for their allocations.
const SPARES: usize = 16;

/// Names a session for as long as it is not idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SessionKey(u32);

#[derive(Debug)]
pub(crate) struct Session<P, T> {
    /// `None` for the private session of a task that named none.
    pub(crate) name: Option<Name>,
    hash: u32,
    is_marked: bool,
    pub(crate) line: Line<P, T>,
    /// The active run, then the descendants to which it has lent the session.
    pub(crate) runs: SmallVec<RunId, 2>,
    /// The answer whose first attempt the next turn waits for.
    pub(crate) awaited_reply: Option<ReplyId>,
    /// When a message last joined the line.
    pub(crate) last_join: Time,
    pub(crate) readiness: Readiness,
    /// Its place in a lane, if its next turn waits only for that.
    pub(crate) place: Option<Place>,
    /// Nothing in the line expires before this.
    pub(crate) expiry: Option<Time>,
}

impl<P, T> Session<P, T> {
    fn new() -> Self {
        Self {
            name: None,
            hash: 0,
            is_marked: false,
            line: Line::new(),
            runs: SmallVec::new(),
            awaited_reply: None,
            last_join: Time::ZERO,
            readiness: Readiness::NotYet,
            place: None,
            expiry: None,
        }
    }

    /// The run that can be steered or interrupted.
    pub(crate) fn first_run(&self) -> Option<RunId> {
        self.runs.first().copied()
    }

    /// Nothing is active, and nothing waits that would go before a newcomer.
    pub(crate) fn is_clear(&self) -> bool {
        self.runs.is_empty() && self.line.is_clear()
    }
}

#[derive(Debug)]
pub(crate) struct Sessions<P, T> {
    /// Boxed, so that the slots left over from a burst are small.
    slots: Slab<Box<Session<P, T>>>,
    /// With each hash, so that growing the table touches no session.
    by_name: HashTable<(u32, SessionKey)>,
    hasher: RandomState,
    marked: VecDeque<SessionKey>,
    #[expect(clippy::vec_box, reason = "the boxes are what is kept")]
    spares: Vec<Box<Session<P, T>>>,
}

/// The table takes its bucket from the low bits of a hash and its tag from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<P, T> Sessions<P, T> {
    pub(crate) fn new() -> Self {
        Self {
            slots: Slab::new(),
            by_name: HashTable::new(),
            hasher: RandomState::new(),
            marked: VecDeque::new(),
            spares: Vec::new(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(crate) fn named(&self) -> usize {
        self.by_name.len()
    }

    pub(crate) fn contains(&self, key: SessionKey) -> bool {
        self.slots.contains(key.0 as usize)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = SessionKey> {
        self.slots.iter().map(|(slot, _)| SessionKey(slot as u32))
    }

    /// The keys from that slot on, each with the slot after it.
    pub(crate) fn keys_from(&self, slot: usize) -> impl Iterator<Item = (SessionKey, usize)> {
        let slots = (slot..self.slots.capacity()).filter(|&slot| self.slots.contains(slot));
        slots.map(|slot| (SessionKey(slot as u32), slot + 1))
    }

    pub(crate) fn find(&self, name: &str) -> Option<SessionKey> {
        self.find_hashed(self.hash(name), name)
    }

    /// The session of that name, made if need be, and marked. With no name, always a new one.
    pub(crate) fn open(&mut self, name: Option<&Name>) -> SessionKey {
        let hash = name.map_or(0, |name| self.hash(name));
        let found = name.and_then(|name| self.find_hashed(hash, name));
        let key = found.unwrap_or_else(|| self.insert(name, hash));
        self.change(key);
        key
    }

    pub(crate) fn change(&mut self, key: SessionKey) -> &mut Session<P, T> {
        let session = &mut self.slots[key.0 as usize];
        if !std::mem::replace(&mut session.is_marked, true) {
            self.marked.push_back(key);
        }
        session
    }

    /// Has a session reviewed, if it is there, because something outside it has changed.
    pub(crate) fn mark(&mut self, name: &str) {
        if let Some(key) = self.find(name) {
            self.change(key);
        }
    }

    /// For a change that is the result of a review, or that is known to call for none.
    pub(crate) fn change_unmarked(&mut self, key: SessionKey) -> &mut Session<P, T> {
        &mut self.slots[key.0 as usize]
    }

    pub(crate) fn has_marked(&self) -> bool {
        !self.marked.is_empty()
    }

    /// The next session to review, in the order in which they were first changed.
    pub(crate) fn pop_marked(&mut self) -> Option<SessionKey> {
        let key = self.marked.pop_front()?;
        self.slots[key.0 as usize].is_marked = false;
        if is_oversized(self.marked.len(), self.marked.capacity()) {
            self.marked.shrink_to(self.marked.len());
        }
        Some(key)
    }

    /// Forgets an idle session. One that is marked again stays for its next review.
    pub(crate) fn remove(&mut self, key: SessionKey) {
        if self[key].is_marked {
            return;
        }
        let mut session = self.slots.remove(key.0 as usize);
        if let Ok(entry) = self.by_name.find_entry(widen(session.hash), |&(_, other)| other == key) {
            entry.remove();
        }
        if self.spares.len() < SPARES {
            session.line.forget_overflow();
            session.last_join = Time::ZERO;
            self.spares.push(session);
        }
        // Keys are slots, so the slab cannot shrink sooner, and a smaller table alone would save little.
        if self.slots.is_empty() && is_oversized(0, self.slots.capacity()) {
            self.slots = Slab::new();
            self.by_name = HashTable::new();
        }
    }

    fn hash(&self, name: &str) -> u32 {
        self.hasher.hash_one(name) as u32
    }

    fn find_hashed(&self, hash: u32, name: &str) -> Option<SessionKey> {
        let matches = |&(other, key): &(u32, SessionKey)| other == hash && self[key].name.as_deref() == Some(name);
        self.by_name.find(widen(hash), matches).map(|&(_, key)| key)
    }

    fn insert(&mut self, name: Option<&Name>, hash: u32) -> SessionKey {
        let mut session = self.spares.pop().unwrap_or_else(|| Box::new(Session::new()));
        session.name = name.cloned();
        session.hash = hash;
        let key = SessionKey(self.slots.insert(session) as u32);
        if name.is_some() {
            self.by_name.insert_unique(widen(hash), (hash, key), |&(hash, _)| widen(hash));
        }
        key
    }
}

impl<P, T> Index<SessionKey> for Sessions<P, T> {
    type Output = Session<P, T>;

    fn index(&self, key: SessionKey) -> &Session<P, T> {
        &self.slots[key.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::{Name, Sessions};

    #[test]
    fn the_tables_are_given_back_once_every_session_is_idle() {
        let mut sessions = Sessions::<(), ()>::new();
        let keys = Vec::from_iter((0..1000).map(|number| sessions.open(Some(&Name::from(number.to_string())))));
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| sessions.pop_marked())), keys);
        keys[..900].iter().for_each(|&key| sessions.remove(key));
        assert!(sessions.find("999").is_some() && sessions.slots.capacity() >= 1000);
        keys[900..].iter().for_each(|&key| sessions.remove(key));
        assert!(sessions.by_name.capacity() == 0 && sessions.slots.capacity() == 0);
    }
}
