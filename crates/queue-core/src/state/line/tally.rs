//! How much each owner has waiting in a line, so that overflow finds its victim without a scan.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::state::Entry;
use crate::{ItemId, Name};

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    /// The messages that count toward the cap.
    pub(crate) whole: Tallied,
    /// The lines of summaries.
    pub(crate) summarized: Tallied,
}

/// Each owner's messages, in order of arrival. A burst counts as one.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Tallied {
    by_owner: BTreeMap<Owner, Own>,
    /// Each owner by how many they have, and then by their oldest. The victim's is the last.
    by_oldest: BTreeMap<(usize, Reverse<ItemId>), Owner>,
    /// The same, by their newest.
    by_newest: BTreeMap<(usize, ItemId), Owner>,
    len: usize,
}

type Owner = Option<Name>;

/// The messages of each burst, under its first.
type Own = BTreeMap<ItemId, BTreeSet<ItemId>>;

impl Tally {
    pub(super) fn of<'a, P: 'a, T: 'a>(entries: impl Iterator<Item = &'a Entry<P, T>>) -> Self {
        let mut tally = Self::default();
        entries.for_each(|entry| tally.add(entry));
        tally
    }

    pub(super) fn add<P, T>(&mut self, entry: &Entry<P, T>) {
        let Some(tallied) = self.for_kind_of(entry) else { return };
        tallied.change(entry.work.owner_name(), |own| {
            _ = own.entry(entry.burst_or_item()).or_default().insert(entry.item())
        });
    }

    pub(super) fn remove<P, T>(&mut self, entry: &Entry<P, T>) {
        let Some(tallied) = self.for_kind_of(entry) else { return };
        tallied.change(entry.work.owner_name(), |own| {
            let burst = own.get_mut(&entry.burst_or_item()).expect("it was added");
            burst.remove(&entry.item());
            if burst.is_empty() {
                own.remove(&entry.burst_or_item());
            }
        });
    }

    pub(super) fn has_any_of(&self, owner: Option<&Name>) -> bool {
        self.whole.count_of(owner) + self.summarized.count_of(owner) > 0
    }

    fn for_kind_of<P, T>(&mut self, entry: &Entry<P, T>) -> Option<&mut Tallied> {
        entry.mode.map(|_| if entry.is_summarized() { &mut self.summarized } else { &mut self.whole })
    }
}

impl Tallied {
    /// How many wait: of `only` one owner, or of all.
    pub(crate) fn count(&self, only: Option<&Name>) -> usize {
        only.map_or(self.len, |owner| self.count_of(Some(owner)))
    }

    pub(crate) fn count_of(&self, owner: Option<&Name>) -> usize {
        self.by_owner.get(&owner.cloned()).map_or(0, Own::len)
    }

    /// Whether at least `wanted` messages would have to go before no owner had more than `level`.
    pub(crate) fn has_above(&self, level: usize, wanted: usize, except: Option<&Name>) -> bool {
        let others = self.by_newest.iter().rev().filter(|(_, owner)| owner.as_ref() != except);
        let surpluses = others.map(|(&(count, _), _)| count.saturating_sub(level));
        surpluses.take_while(|&surplus| surplus > 0).take(wanted).sum::<usize>() >= wanted
    }

    /// The oldest message or burst: of `only` one owner, or of those who have the most.
    pub(crate) fn oldest(&self, only: Option<&Name>) -> Vec<ItemId> {
        let own = self.own(only, self.by_oldest.values().next_back());
        own.and_then(|own| own.values().next()).into_iter().flatten().copied().collect()
    }

    /// The newest, likewise.
    pub(crate) fn newest(&self, only: Option<&Name>) -> Vec<ItemId> {
        let own = self.own(only, self.by_newest.values().next_back());
        own.and_then(|own| own.values().next_back()).into_iter().flatten().copied().collect()
    }

    fn own(&self, only: Option<&Name>, has_the_most: Option<&Owner>) -> Option<&Own> {
        match only {
            Some(owner) => self.by_owner.get(&Some(owner.clone())),
            None => self.by_owner.get(has_the_most?),
        }
    }

    /// The one way to change an owner's messages, which keeps their ranks in step.
    fn change(&mut self, owner: Option<&Name>, change: impl FnOnce(&mut Own)) {
        let span = |own: &Own| Some((own.len(), *own.first_key_value()?.0, *own.last_key_value()?.0));
        let owner = owner.cloned();
        let own = self.by_owner.entry(owner.clone()).or_default();
        if let Some((count, oldest, newest)) = span(own) {
            self.len -= count;
            self.by_oldest.remove(&(count, Reverse(oldest)));
            self.by_newest.remove(&(count, newest));
        }
        change(own);
        let Some((count, oldest, newest)) = span(own) else {
            self.by_owner.remove(&owner);
            return;
        };
        self.len += count;
        self.by_oldest.insert((count, Reverse(oldest)), owner.clone());
        self.by_newest.insert((count, newest), owner);
    }
}
