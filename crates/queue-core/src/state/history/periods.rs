//! The account of one log: how many bytes it has, from when, and whose the recent ones are.
//!
//! A log can be far larger than memory, so it is counted by periods of at most a minute, and forgotten a period at a
//! time. A period is young for a while, and counts toward its owners' shares. After that it gives way to anybody.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::state::{Context, NameMap};
use crate::store::{self, Fact, FactKey, Log};
use crate::{Name, Time};

const LENGTH: Duration = Duration::from_mins(1);

/// A period also ends at this part of the limit, so that making room forgets little.
const PARTS_OF_LIMIT: u64 = 64;

/// A store hears of a period when it begins, when it has grown by this much, and when the next begins.
const UNRECORDED_BYTES: u64 = 256 << 10;

#[derive(Debug)]
struct Period {
    first: u64,
    through: u64,
    /// Nothing in it is later.
    ends: Time,
    bytes: u64,
    recorded_bytes: u64,
    /// Empty once it is no longer young.
    owners: BTreeMap<Name, u64>,
}

impl Period {
    fn record<P, T>(&mut self, log: Log, cx: &mut Context<P, T>) {
        let Self { first, through, ends, bytes, .. } = *self;
        self.recorded_bytes = bytes;
        cx.journal.record_fact(FactKey::Period(log, first), Some(Fact::Period(store::Period { through, ends, bytes })));
    }
}

#[derive(Debug)]
pub(super) struct Periods {
    log: Log,
    old: VecDeque<Period>,
    young: VecDeque<Period>,
    bytes: u64,
    young_bytes: NameMap<u64>,
}

impl Periods {
    pub(super) fn new(log: Log) -> Self {
        Self { log, old: VecDeque::new(), young: VecDeque::new(), bytes: 0, young_bytes: NameMap::default() }
    }

    /// No record has a higher number than `last`.
    pub(super) fn restore(&mut self, facts: &[(FactKey, Fact)], last: u64, now: Time) {
        for fact in facts {
            if let (&FactKey::Period(log, first), &Fact::Period(store::Period { through, ends, bytes })) =
                (&fact.0, &fact.1)
                && log == self.log
            {
                self.bytes += bytes;
                self.old.push_back(Period {
                    first,
                    through,
                    ends,
                    bytes,
                    recorded_bytes: bytes,
                    owners: BTreeMap::new(),
                });
            }
        }
        self.old.make_contiguous().sort_by_key(|period| period.through);
        // A time that lies ahead was written by a wrong clock. Such a period is at least as old as the next.
        let mut next = now + LENGTH;
        for period in self.old.iter_mut().rev() {
            period.ends = if period.ends > now + LENGTH { next } else { period.ends };
            next = period.ends;
        }
        if let Some(latest) = self.old.back_mut() {
            latest.through = last;
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.old.is_empty() && self.young.is_empty()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn young_bytes_of(&self, owner: &Name) -> u64 {
        self.young_bytes.get(owner).copied().unwrap_or(0)
    }

    /// Says whether a new period has begun.
    pub(super) fn add<P, T>(
        &mut self,
        number: u64,
        owner: Option<&Name>,
        bytes: u64,
        limit: u64,
        cx: &mut Context<P, T>,
    ) -> bool {
        let is_new = self.young.back().is_none_or(|last| last.ends <= cx.now || last.bytes >= limit / PARTS_OF_LIMIT);
        if is_new {
            if let Some(previous) = self.young.back_mut().or(self.old.back_mut()) {
                previous.record(self.log, cx);
            }
            let ends = cx.now + LENGTH;
            self.young.push_back(Period {
                first: number,
                through: 0,
                ends,
                bytes: 0,
                recorded_bytes: 0,
                owners: BTreeMap::new(),
            });
        }
        let period = self.young.back_mut().expect("there is one by now");
        period.through = period.through.max(number);
        period.bytes += bytes;
        self.bytes += bytes;
        if is_new || period.bytes > period.recorded_bytes + UNRECORDED_BYTES.min(limit / PARTS_OF_LIMIT / 4) {
            period.record(self.log, cx);
        }
        if let Some(owner) = owner {
            *period.owners.entry(owner.clone()).or_default() += bytes;
            *self.young_bytes.entry(owner.clone()).or_default() += bytes;
        }
        is_new
    }

    /// Takes one record out of the account, in a log whose numbers rise.
    pub(super) fn refund(&mut self, number: u64, owner: Option<&Name>, bytes: u64) {
        let Some(period) = self.old.iter_mut().chain(&mut self.young).find(|period| period.through >= number) else {
            return;
        };
        let bytes = bytes.min(period.bytes);
        period.bytes -= bytes;
        self.bytes -= bytes;
        if let Some(owner) = owner
            && period.owners.contains_key(owner)
        {
            subtract(&mut self.young_bytes, owner, bytes);
            period.owners.entry(owner.clone()).and_modify(|own| *own = own.saturating_sub(bytes));
            period.owners.extract_if(owner..=owner, |_, own| *own == 0).for_each(drop);
        }
    }

    /// Removes `owner` from the oldest young period that has them, other than the newest, and returns its last number.
    pub(super) fn refund_oldest_of(&mut self, owner: &Name) -> Option<u64> {
        let closed_count = self.young.len().checked_sub(1)?;
        let period = self.young.range_mut(..closed_count).find(|period| period.owners.contains_key(owner))?;
        let bytes = period.owners.remove(owner)?;
        period.bytes -= bytes;
        self.bytes -= bytes;
        subtract(&mut self.young_bytes, owner, bytes);
        Some(period.through)
    }

    pub(super) fn refund_owner(&mut self, owner: &Name) {
        for period in &mut self.young {
            let bytes = period.owners.remove(owner).unwrap_or(0);
            period.bytes -= bytes;
            self.bytes -= bytes;
        }
        self.young_bytes.remove(owner);
    }

    /// Lets the periods that are `youth` old grow up.
    pub(super) fn mature(&mut self, now: Time, youth: Duration) {
        while self.young.front().is_some_and(|period| period.ends + youth <= now) {
            self.mature_first();
        }
    }

    /// Forgets the periods that are `age` old, and gives the last number in them.
    pub(super) fn forget_older<P, T>(&mut self, age: Duration, cx: &mut Context<P, T>) -> Option<u64> {
        let mut through = None;
        while self.old.front().is_some_and(|period| period.ends + age <= cx.now) {
            through = through.max(self.forget_first(cx));
        }
        through
    }

    /// Forgets the oldest period, and gives the last number in it.
    pub(super) fn forget_first<P, T>(&mut self, cx: &mut Context<P, T>) -> Option<u64> {
        if self.old.is_empty() {
            self.mature_first();
        }
        let period = self.old.pop_front()?;
        self.bytes -= period.bytes;
        cx.journal.record_fact(FactKey::Period(self.log, period.first), None);
        Some(period.through)
    }

    pub(super) fn next_deadline(&self, youth: Duration, window: Duration) -> Option<Time> {
        let grows_up = self.young.front().map(|period| period.ends + youth);
        let is_forgotten = self.old.front().map(|period| period.ends + window);
        grows_up.into_iter().chain(is_forgotten).min()
    }

    fn mature_first(&mut self) {
        let Some(mut period) = self.young.pop_front() else { return };
        for (owner, bytes) in std::mem::take(&mut period.owners) {
            subtract(&mut self.young_bytes, &owner, bytes);
        }
        self.old.push_back(period);
    }
}

fn subtract(all: &mut NameMap<u64>, owner: &Name, bytes: u64) {
    match all.get_mut(owner) {
        Some(own) if *own > bytes => *own -= bytes,
        _ => _ = all.remove(owner),
    }
    if crate::state::is_oversized(all.len(), all.capacity()) {
        all.shrink_to(all.len() * 2);
    }
}
