//! The ids that are in memory: of every message that has no outcome, and of the latest that have one.

use std::collections::VecDeque;
use std::sync::Arc;

use ahash::RandomState;
use hashbrown::HashTable;

use crate::state::is_oversized;
use crate::store::{Logged, StoredId};
use crate::{Message, Route};

/// Names a message by its id. With no route, one of any route.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub(super) session: &'a str,
    pub(super) id: &'a str,
    pub(super) route: Option<&'a Route>,
}

impl<'a> Key<'a> {
    pub(super) fn of<P>(message: &'a Message<P>) -> Option<Self> {
        Some(Self { session: message.session(), id: message.id()?, route: Some(message.route()) })
    }

    fn of_ended(ended: &'a StoredId) -> Self {
        Self { session: &ended.session, id: &ended.id, route: Some(&ended.route) }
    }

    pub(super) fn names(self, ended: &StoredId) -> bool {
        self.covers(Key::of_ended(ended))
    }

    fn covers(self, other: Key<'_>) -> bool {
        self.id == other.id
            && self.session == other.session
            && self.route.is_none_or(|route| Some(route) == other.route)
    }
}

#[derive(Debug)]
pub(super) struct Ids<P> {
    hasher: RandomState,
    /// Each with its hash.
    open: HashTable<(u64, Arc<Message<P>>)>,
    /// In the order in which they ended. A record's position is its index plus `popped`.
    ended: VecDeque<Logged<StoredId>>,
    popped: u64,
    /// The hash and position of each record.
    positions: HashTable<(u64, u64)>,
}

impl<P> Ids<P> {
    pub(super) fn new() -> Self {
        Self {
            hasher: RandomState::new(),
            open: HashTable::new(),
            ended: VecDeque::new(),
            popped: 0,
            positions: HashTable::new(),
        }
    }

    pub(super) fn open_count(&self) -> usize {
        self.open.len()
    }

    pub(super) fn ended_count(&self) -> usize {
        self.ended.len()
    }

    pub(super) fn open(&self, key: Key<'_>) -> Option<&Message<P>> {
        let matches = |(_, message): &(u64, Arc<Message<P>>)| Key::of(message).is_some_and(|other| key.covers(other));
        self.open.find(self.hash(key), matches).map(|(_, message)| &**message)
    }

    /// The last to have ended with that id.
    pub(super) fn ended(&self, key: Key<'_>) -> Option<&StoredId> {
        let positions = self.positions.iter_hash(self.hash(key)).map(|&(_, position)| position);
        let record = |position: u64| &*self.ended[(position - self.popped) as usize].record;
        positions.filter(|&position| key.names(record(position))).max().map(record)
    }

    pub(super) fn insert_open(&mut self, message: &Arc<Message<P>>) {
        if let Some(hash) = Key::of(message).map(|key| self.hash(key)) {
            self.open.insert_unique(hash, (hash, message.clone()), |&(hash, _)| hash);
        }
    }

    pub(super) fn remove_open(&mut self, message: &Message<P>) {
        let Some(hash) = Key::of(message).map(|key| self.hash(key)) else { return };
        if let Ok(entry) = self.open.find_entry(hash, |(_, other)| other.item == message.item) {
            entry.remove();
        }
        if is_oversized(self.open.len(), self.open.capacity()) {
            self.open.shrink_to(self.open.len() * 2, |&(hash, _)| hash);
        }
    }

    pub(super) fn push_ended(&mut self, logged: Logged<StoredId>) {
        let hash = self.hash(Key::of_ended(&logged.record));
        let position = self.popped + self.ended.len() as u64;
        self.positions.insert_unique(hash, (hash, position), |&(hash, _)| hash);
        self.ended.push_back(logged);
    }

    /// The oldest, if its number in the log is `through` or lower.
    pub(super) fn pop_ended(&mut self, through: u64) -> Option<Logged<StoredId>> {
        let oldest = self.ended.pop_front_if(|oldest| oldest.number <= through)?;
        let hash = self.hash(Key::of_ended(&oldest.record));
        if let Ok(entry) = self.positions.find_entry(hash, |&(_, position)| position == self.popped) {
            entry.remove();
        }
        self.popped += 1;
        if is_oversized(self.ended.len(), self.ended.capacity()) {
            self.ended.shrink_to(self.ended.len() * 2);
            self.positions.shrink_to(self.ended.len() * 2, |&(hash, _)| hash);
        }
        Some(oldest)
    }

    pub(super) fn retain_ended(&mut self, keep: impl Fn(&Logged<StoredId>) -> bool) {
        self.positions.clear();
        let kept = std::mem::take(&mut self.ended).into_iter().filter(keep);
        kept.for_each(|logged| self.push_ended(logged));
    }

    /// Without the route, so that an id can be found by its session alone.
    fn hash(&self, key: Key<'_>) -> u64 {
        self.hasher.hash_one((key.session, key.id))
    }
}
