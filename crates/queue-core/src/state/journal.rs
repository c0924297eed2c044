//! Gathers the changes for the next commit, and what must wait for it.
//!
//! There are at most two batches: the one that the store is working on, and the next. Whatever is [`Gated`] belongs
//! to the latest batch that has changes, so record a change first and gate what rests on it afterwards.
//! With no store, nothing is recorded and nothing waits.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Entry;
use crate::store::{Changes, CommitDue, Fact, FactKey, Numbers, Write};
use crate::{Action, Delivery, Handover, ItemId, Name, Reply, ReplyId, RunId, TakeId};

/// Numbers are reserved on disk this far ahead, so that few commits have to write them.
const RESERVE: u64 = 1000;

/// About what a message takes in a store beside its own bytes.
const ROW_BYTES: u64 = 300;

/// What may happen only once a commit is done.
#[derive(Debug)]
pub(crate) enum Gated<P, T> {
    Action(Action<P, T>),
    /// The agent may see this run.
    Start(RunId),
    /// A worker may have the runs that its request was granted.
    Take(TakeId),
    /// A run may see these messages.
    Handover {
        run: RunId,
        items: Vec<ItemId>,
        handover: Handover,
    },
    /// A bridge may have these replies, each for that attempt.
    Replies(TakeId, Vec<(ReplyId, u32)>),
    /// This reply may go out.
    Reply(ReplyId),
    /// `about` is the message whose refusal would make the receipt untrue.
    Receipt {
        tag: T,
        about: Option<ItemId>,
    },
}

impl<P, T> Gated<P, T> {
    pub(crate) fn is_receipt_about(&self, items: &BTreeSet<ItemId>) -> bool {
        matches!(self, Self::Receipt { about: Some(item), .. } if items.contains(item))
    }
}

/// A message that no commit has stored yet.
#[derive(Clone, Debug)]
pub(crate) struct Unstored {
    pub(crate) item: ItemId,
    pub(crate) session: Name,
}

/// A commit's changes, and what goes with them.
type WithChanges<P, With> = (Arc<Changes<P>>, With);

/// What goes with one batch of changes.
#[derive(Debug)]
struct Attendants<P, T> {
    arrivals: Vec<Unstored>,
    arrival_bytes: u64,
    gated: Vec<Gated<P, T>>,
}

impl<P, T> Default for Attendants<P, T> {
    fn default() -> Self {
        Self { arrivals: Vec::new(), arrival_bytes: 0, gated: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    NoStore,
    Open,
    /// The next commit is the last, and takes no more changes.
    Sealed,
    /// The last commit has begun.
    Finished,
}

#[derive(Debug)]
pub(crate) struct Journal<P, T> {
    stage: Stage,
    changes: Changes<P>,
    /// These and the notices change often, so their records are only made when a commit begins.
    changed_runs: BTreeSet<RunId>,
    has_changed_notices: bool,
    next: Attendants<P, T>,
    under_way: Option<WithChanges<P, Attendants<P, T>>>,
    /// The commits that have failed in a row.
    failures: u32,
    store_room: u64,
    reserved: Numbers,
}

impl<P, T> Journal<P, T> {
    pub(super) fn new() -> Self {
        Self {
            stage: Stage::NoStore,
            changes: Changes::default(),
            changed_runs: BTreeSet::new(),
            has_changed_notices: false,
            next: Attendants::default(),
            under_way: None,
            failures: 0,
            store_room: u64::MAX,
            reserved: Numbers::default(),
        }
    }

    pub(crate) fn open(&mut self, reserved: Numbers) {
        self.stage = Stage::Open;
        self.reserved = reserved;
    }

    pub(crate) fn has_store(&self) -> bool {
        self.stage != Stage::NoStore
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.failures > 0
    }

    /// One failure is tried again at once, and is often settled by that.
    pub(crate) fn keeps_failing(&self) -> bool {
        self.failures > 1
    }

    pub(crate) fn has_finished(&self) -> bool {
        self.stage == Stage::Finished && self.under_way.is_none()
    }

    pub(crate) fn has_gated(&self) -> bool {
        !self.next.gated.is_empty() || self.under_way.as_ref().is_some_and(|(_, with)| !with.gated.is_empty())
    }

    // ---- Recording

    pub(crate) fn record(&mut self, change: impl FnOnce(&mut Changes<P>)) {
        if self.stage == Stage::Open {
            change(&mut self.changes);
        }
    }

    pub(crate) fn record_arrival(&mut self, entry: &Entry<P, T>) {
        if self.stage == Stage::Open
            && let Some(message) = entry.message()
        {
            self.next.arrivals.push(Unstored { item: message.item, session: message.session.clone() });
            self.next.arrival_bytes += message.own_bytes() + ROW_BYTES;
            self.record_message(entry);
        }
    }

    pub(crate) fn record_message(&mut self, entry: &Entry<P, T>) {
        if let Some(message) = entry.work.message() {
            let write = || Write::Put(message.clone(), entry.standing);
            self.record(|changes| Write::note(&mut changes.messages, message.item, write()));
        }
    }

    pub(crate) fn record_standing(&mut self, entry: &Entry<P, T>) {
        if entry.message().is_some() {
            self.record(|changes| Write::note(&mut changes.messages, entry.item(), Write::Update(entry.standing)));
        }
    }

    pub(crate) fn delete_message(&mut self, item: ItemId) {
        self.record(|changes| Write::note(&mut changes.messages, item, Write::Delete));
    }

    pub(crate) fn record_reply(&mut self, id: ReplyId, write: impl FnOnce() -> Write<Reply<P>, Delivery>) {
        self.record(|changes| Write::note(&mut changes.replies, id, write()));
    }

    /// `None` deletes it.
    pub(crate) fn record_fact(&mut self, key: FactKey, fact: Option<Fact>) {
        self.record(|changes| _ = changes.facts.insert(key, fact));
    }

    pub(crate) fn run_changed(&mut self, run: RunId) {
        if self.stage == Stage::Open {
            self.changed_runs.insert(run);
        }
    }

    pub(crate) fn notice_changed(&mut self) {
        self.has_changed_notices |= self.stage == Stage::Open;
    }

    pub(crate) fn take_changed_runs(&mut self) -> BTreeSet<RunId> {
        std::mem::take(&mut self.changed_runs)
    }

    /// Keeps `gated` until all changes so far are stored, or gives it back if they already are.
    pub(crate) fn gate(&mut self, gated: Gated<P, T>) -> Option<Gated<P, T>> {
        if self.stage == Stage::NoStore || self.has_finished() {
            return Some(gated);
        } else if self.has_changes() {
            self.next.gated.push(gated);
        } else if let Some((_, with)) = &mut self.under_way {
            with.gated.push(gated);
        } else {
            return Some(gated);
        }
        None
    }

    pub(crate) fn is_waiting_for_store(&self) -> bool {
        self.under_way.is_some() || !self.next.gated.is_empty()
    }

    fn has_changes(&self) -> bool {
        self.is_failing() || !self.changes.is_empty() || !self.changed_runs.is_empty() || self.has_changed_notices
    }

    // ---- The store's room

    pub(crate) fn set_store_room(&mut self, bytes: u64) {
        self.store_room = bytes;
    }

    pub(crate) fn has_room_for(&self, bytes: u64) -> bool {
        let under_way = self.under_way.as_ref().map_or(0, |(_, with)| with.arrival_bytes);
        under_way + self.next.arrival_bytes + bytes + ROW_BYTES <= self.store_room
    }

    // ---- Committing

    pub(crate) fn commit_due(&self, numbers: &Numbers) -> CommitDue {
        match self.stage {
            Stage::NoStore | Stage::Finished => CommitDue::No,
            _ if self.under_way.is_some() => CommitDue::No,
            Stage::Sealed => CommitDue::Now,
            Stage::Open if self.is_failing() || !self.next.gated.is_empty() => CommitDue::Now,
            Stage::Open if self.has_changes() || self.is_short_of(numbers) => CommitDue::Soon,
            Stage::Open => CommitDue::No,
        }
    }

    fn is_short_of(&self, used: &Numbers) -> bool {
        let Numbers { item, run, reply, id } = self.reserved;
        [(used.item, item), (used.run, run), (used.reply, reply), (used.id, id)]
            .into_iter()
            .any(|(used, reserved)| used + RESERVE / 4 > reserved)
    }

    /// The next start goes on right after `used`.
    pub(crate) fn seal(&mut self, used: Numbers) {
        if self.stage == Stage::Open {
            self.record_fact(FactKey::Numbers, Some(Fact::Numbers(used)));
            self.has_changed_notices = false;
            self.stage = Stage::Sealed;
        }
    }

    pub(crate) fn begin(&mut self, used: &Numbers) -> Arc<Changes<P>> {
        if self.stage == Stage::Sealed {
            self.stage = Stage::Finished;
        } else if self.is_short_of(used) {
            let Numbers { item, run, reply, id } = *used;
            self.reserved =
                Numbers { item: item + RESERVE, run: run + RESERVE, reply: reply + RESERVE, id: id + RESERVE };
            self.record_fact(FactKey::Numbers, Some(Fact::Numbers(self.reserved)));
        }
        self.has_changed_notices = false;
        let changes = Arc::new(std::mem::take(&mut self.changes));
        self.under_way = Some((changes.clone(), std::mem::take(&mut self.next)));
        changes
    }

    /// Gives the batch, and what waited for it.
    pub(crate) fn succeed(&mut self) -> Option<WithChanges<P, Vec<Gated<P, T>>>> {
        let (changes, with) = self.under_way.take()?;
        self.failures = 0;
        Some((changes, with.gated))
    }

    /// Puts the batch that is under way back in front of the next. Gives it, and the messages that were new in it.
    pub(crate) fn take_back(&mut self) -> Option<(Arc<Changes<P>>, Vec<Unstored>)> {
        let (changes, with) = self.under_way.take()?;
        self.changes.put_after(&changes);
        self.next.arrivals.splice(..0, with.arrivals.iter().cloned());
        self.next.arrival_bytes += with.arrival_bytes;
        self.next.gated.splice(..0, with.gated);
        Some((changes, with.arrivals))
    }

    /// Has the batch tried again without these messages, even if it was the last.
    pub(crate) fn leave_out(&mut self, items: &BTreeSet<ItemId>) {
        self.changes.messages.retain(|item, write| !items.contains(item) || !matches!(write, Write::Put(..)));
        if self.stage == Stage::Finished {
            self.stage = Stage::Sealed;
        }
    }

    /// Counts a failure, and gives every message that has yet to be stored.
    pub(crate) fn fail(&mut self) -> Vec<Unstored> {
        self.failures = self.failures.saturating_add(1);
        self.next.arrival_bytes = 0;
        std::mem::take(&mut self.next.arrivals)
    }

    /// Takes out what is `wanted` of all that waits for the next commit.
    pub(crate) fn ungate(&mut self, mut wanted: impl FnMut(&Gated<P, T>) -> bool) -> Vec<Gated<P, T>> {
        self.next.gated.extract_if(.., |gated| wanted(gated)).collect()
    }

    /// What the last commit has failed to store.
    pub(crate) fn give_up(&mut self) -> Arc<Changes<P>> {
        Arc::new(std::mem::take(&mut self.changes))
    }
}
