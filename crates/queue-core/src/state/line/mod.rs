//! What waits in one session, in order: children first, then the rest.
//!
//! A line keeps counts, so that the common questions need no scan. With a store it also keeps the entries' ranks in
//! step with their order, which is how the order outlasts a restart.

mod omitted;
mod tally;

use std::collections::VecDeque;
use std::ops::Index;

use self::omitted::Omitted;
use self::tally::Tally;
use super::{Context, Entry, is_oversized};
use crate::ItemId;

#[derive(Debug)]
pub(crate) struct Line<P, T> {
    entries: VecDeque<Entry<P, T>>,
    counts: Counts,
    /// Made when the line first overflows.
    overflow: Option<Box<Overflow>>,
}

#[derive(Debug, Default)]
struct Overflow {
    tally: Tally,
    omitted: Omitted,
}

#[derive(Debug, Default, PartialEq, Eq)]
struct Counts {
    whole: u32,
    steers: u32,
    children: u32,
    giving_way: u32,
}

impl Counts {
    fn add<P, T>(&mut self, entry: &Entry<P, T>, sign: i32) {
        let bump = |count: &mut u32, applies: bool| *count = count.wrapping_add_signed(sign * i32::from(applies));
        bump(&mut self.whole, entry.is_whole());
        bump(&mut self.steers, entry.steers());
        bump(&mut self.giving_way, entry.gives_way());
        bump(&mut self.children, entry.is_child());
    }
}

impl<P, T> Line<P, T> {
    pub(crate) fn new() -> Self {
        // The smallest allocation has room for this many.
        Self { entries: VecDeque::with_capacity(3), counts: Counts::default(), overflow: None }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The messages that are not summarized, each of a burst counted.
    pub(crate) fn whole(&self) -> usize {
        self.counts.whole as usize
    }

    pub(crate) fn has_steers(&self) -> bool {
        self.counts.steers > 0
    }

    pub(crate) fn children(&self) -> usize {
        self.counts.children as usize
    }

    /// Whether a newcomer would go first.
    pub(crate) fn is_clear(&self) -> bool {
        self.counts.giving_way as usize == self.len()
    }

    /// Whether it has an entry that neither gives way nor is a child.
    pub(crate) fn has_ordinary(&self) -> bool {
        ((self.counts.giving_way + self.counts.children) as usize) < self.len()
    }

    /// The first entry that does not give way, or else the first that is not held.
    pub(crate) fn next_up(&self) -> Option<usize> {
        if self.counts.giving_way == 0 {
            return (!self.is_empty()).then_some(0);
        }
        self.iter().position(|entry| !entry.gives_way()).or_else(|| self.iter().position(|entry| !entry.held))
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &Entry<P, T>> + ExactSizeIterator {
        self.entries.iter()
    }

    pub(crate) fn position(&self, item: ItemId) -> Option<usize> {
        if self.entries.back()?.item() == item {
            return Some(self.len() - 1);
        }
        // A line is nearly always in order of arrival.
        let found = self.entries.binary_search_by_key(&item, |entry| entry.item()).ok();
        found.or_else(|| self.iter().position(|entry| entry.item() == item))
    }

    /// The last entry of the burst that the one at `index` is in. A burst's messages are neighbours.
    pub(crate) fn end_of_burst(&self, index: usize) -> usize {
        let burst = self[index].burst_or_item();
        index + self.entries.range(index + 1..).take_while(|entry| entry.standing.burst == Some(burst)).count()
    }

    pub(crate) fn insert(&mut self, index: usize, entry: Entry<P, T>, cx: &mut Context<P, T>) {
        self.count_in(&entry);
        cx.room.waiting += 1;
        if index == self.len() {
            self.entries.push_back(entry);
        } else {
            self.entries.insert(index, entry);
        }
        if cx.journal.has_store() {
            self.rank(index, cx);
        }
    }

    pub(crate) fn remove(&mut self, index: usize, cx: &mut Context<P, T>) -> Entry<P, T> {
        let entry = if index == 0 { self.entries.pop_front() } else { self.entries.remove(index) };
        let entry = entry.expect("the index is in the line");
        self.count_out(&entry);
        cx.room.waiting -= 1;
        self.shrink();
        entry
    }

    /// Takes out every entry that is `wanted`, in order.
    pub(crate) fn extract(
        &mut self,
        cx: &mut Context<P, T>,
        mut wanted: impl FnMut(&Entry<P, T>) -> bool,
    ) -> Vec<Entry<P, T>> {
        let mut entries = Vec::from(std::mem::take(&mut self.entries));
        let taken: Vec<_> = entries.extract_if(.., |entry| wanted(entry)).collect();
        self.entries = entries.into();
        for entry in &taken {
            self.count_out(entry);
        }
        cx.room.waiting -= taken.len();
        self.shrink();
        taken
    }

    /// Changes one entry's mode or marks.
    pub(crate) fn update(&mut self, index: usize, cx: &mut Context<P, T>, change: impl FnOnce(&mut Entry<P, T>)) {
        let Self { entries, counts, overflow } = self;
        let entry = &mut entries[index];
        let before = entry.standing;
        counts.add(entry, -1);
        if let Some(overflow) = overflow {
            overflow.tally.remove(entry);
        }
        change(entry);
        counts.add(entry, 1);
        if let Some(overflow) = overflow {
            overflow.tally.add(entry);
        }
        if entry.standing != before {
            cx.journal.record_standing(entry);
        }
    }

    /// Moves the entry at `from` so that it is at `to`.
    pub(crate) fn shift(&mut self, from: usize, to: usize, cx: &mut Context<P, T>) {
        if from != to {
            let entry = self.remove(from, cx);
            self.insert(to, entry, cx);
        }
    }

    /// Who has how much waiting.
    pub(crate) fn tally(&mut self) -> &Tally {
        &self.overflow().tally
    }

    /// Hands a count of dropped summary lines to an entry of the same sender, or keeps it for their next arrival.
    pub(crate) fn pass_on_omitted(&mut self, gone: &Entry<P, T>, count: u32, cx: &mut Context<P, T>) {
        let Some(message) = gone.message().filter(|_| count > 0) else { return };
        match self.heir_of(gone) {
            Some(index) => {
                self.update(index, cx, |entry| entry.standing.omitted = entry.standing.omitted.saturating_add(count));
            }
            None => self.overflow().omitted.keep(message, count),
        }
    }

    /// Where the entry at `index` is to be moved to join its sender's summary, if they have one.
    pub(crate) fn end_of_summary(&mut self, index: usize) -> Option<usize> {
        let owner = self[index].work.owner_name().cloned();
        if self.tally().summarized.count_of(owner.as_ref()) == 0 {
            return None;
        }
        let is_in_summary = |&other: &usize| self[other].is_summarized() && self[other].is_like(&self[index]);
        let after_summary = (0..index).rfind(is_in_summary).map(|last| last + 1);
        // The summary is behind a message that has come back from a run.
        after_summary.or_else(|| (index..self.len()).find(is_in_summary).map(|first| first - 1))
    }

    /// Gives an arrival the count that was kept for its sender.
    pub(crate) fn claim_omitted(&mut self, arrival: &mut Entry<P, T>) {
        if let Some(overflow) = &mut self.overflow
            && let Some(message) = arrival.message()
        {
            arrival.standing.omitted = overflow.omitted.claim(message);
        }
    }

    /// Forgets what overflow has left behind.
    pub(crate) fn forget_overflow(&mut self) {
        self.overflow = None;
    }

    pub(crate) fn check_invariants(&self, has_store: bool) -> Result<(), &'static str> {
        let mut counts = Counts::default();
        self.iter().for_each(|entry| counts.add(entry, 1));
        let is_ranked = || self.iter().map(|entry| entry.standing.rank).is_sorted_by(|a, b| a < b);
        match &self.overflow {
            _ if counts != self.counts => Err("a line's counts are wrong"),
            _ if !self.iter().take(self.children()).all(|entry| entry.is_child()) => Err("a child is not in front"),
            _ if has_store && !is_ranked() => Err("a line's ranks are not in its order"),
            Some(overflow) if overflow.tally != Tally::of(self.iter()) => Err("a line's tally is wrong"),
            _ => Ok(()),
        }
    }

    fn heir_of(&mut self, gone: &Entry<P, T>) -> Option<usize> {
        if !self.tally().has_any_of(gone.work.owner_name()) {
            return None;
        }
        (self.iter().position(|entry| entry.is_summarized() && entry.is_like(gone)))
            .or_else(|| self.iter().position(|entry| entry.is_like(gone)))
            .or_else(|| self.iter().position(|entry| entry.work.may_share_run(&gone.work)))
    }

    fn overflow(&mut self) -> &mut Overflow {
        let new = || Box::new(Overflow { tally: Tally::of(self.entries.iter()), omitted: Omitted::default() });
        self.overflow.get_or_insert_with(new)
    }

    fn count_in(&mut self, entry: &Entry<P, T>) {
        self.counts.add(entry, 1);
        if let Some(overflow) = &mut self.overflow {
            overflow.tally.add(entry);
        }
    }

    fn count_out(&mut self, entry: &Entry<P, T>) {
        self.counts.add(entry, -1);
        if let Some(overflow) = &mut self.overflow {
            overflow.tally.remove(entry);
        }
    }

    /// Lowers the rank of the new entry at `index`, and of those before it, until each is below the next.
    /// Ranks only ever fall, so an arrival's own number always ranks it last.
    fn rank(&mut self, index: usize, cx: &mut Context<P, T>) {
        let mut behind = self.entries.get(index + 1).map_or(i64::MAX, |entry| entry.standing.rank);
        for (distance, entry) in self.entries.range_mut(..=index).rev().enumerate() {
            if entry.standing.rank >= behind {
                entry.standing.rank = behind - 1;
                cx.journal.record_standing(entry);
            } else if distance > 0 {
                return;
            }
            behind = entry.standing.rank;
        }
    }

    fn shrink(&mut self) {
        if is_oversized(self.len(), self.entries.capacity()) {
            self.entries.shrink_to(self.len() * 2);
        }
    }
}

impl<P, T> Index<usize> for Line<P, T> {
    type Output = Entry<P, T>;

    fn index(&self, index: usize) -> &Entry<P, T> {
        &self.entries[index]
    }
}
