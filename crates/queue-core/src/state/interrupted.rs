//! Messages that an agent may have seen when its process or worker died, until they are retried or discarded.

use std::collections::{BTreeMap, BTreeSet};

use super::Entry;
use crate::{ItemId, Name};

#[derive(Debug)]
pub(crate) struct Interrupted<P, T> {
    entries: BTreeMap<ItemId, Entry<P, T>>,
    by_session: BTreeSet<(Name, ItemId)>,
    /// Those that a restart has found, until the host has had its say. Nothing starts while there are any.
    undecided: BTreeSet<ItemId>,
}

fn session_of<P, T>(entry: &Entry<P, T>) -> Name {
    entry.work.session().expect("only messages are interrupted").into()
}

impl<P, T> Interrupted<P, T> {
    pub(crate) fn new() -> Self {
        Self { entries: BTreeMap::new(), by_session: BTreeSet::new(), undecided: BTreeSet::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn awaits_decision(&self) -> bool {
        !self.undecided.is_empty()
    }

    pub(crate) fn get(&self, item: ItemId) -> Option<&Entry<P, T>> {
        self.entries.get(&item)
    }

    /// Those after that number, oldest first.
    pub(crate) fn after(&self, item: ItemId) -> impl Iterator<Item = &Entry<P, T>> {
        self.entries.range(ItemId(item.0.saturating_add(1))..).map(|(_, entry)| entry)
    }

    pub(crate) fn in_session(&self, session: &Name) -> Vec<ItemId> {
        let range = (session.clone(), ItemId(0))..=(session.clone(), ItemId(u64::MAX));
        self.by_session.range(range).map(|&(_, item)| item).collect()
    }

    pub(crate) fn insert(&mut self, entry: Entry<P, T>, is_undecided: bool) {
        if is_undecided {
            self.undecided.insert(entry.item());
        }
        self.by_session.insert((session_of(&entry), entry.item()));
        self.entries.insert(entry.item(), entry);
    }

    pub(crate) fn remove(&mut self, item: ItemId) -> Option<Entry<P, T>> {
        let entry = self.entries.remove(&item)?;
        self.by_session.remove(&(session_of(&entry), item));
        self.undecided.remove(&item);
        Some(entry)
    }

    pub(crate) fn pop_undecided(&mut self) -> Option<Entry<P, T>> {
        self.undecided.first().copied().and_then(|item| self.remove(item))
    }
}
