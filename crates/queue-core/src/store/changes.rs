//! One batch of changes to the store, and what can become of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Fact, FactKey, Standing, StoredId, StoredRun};
use crate::{Delivery, ItemId, Message, Name, Reply, ReplyId, RunId};

/// What one commit changes. Apply `forget` last. Otherwise the order does not matter.
#[derive(Debug)]
pub struct Changes<P = ()> {
    /// Messages that have no outcome yet, or were interrupted.
    pub messages: BTreeMap<ItemId, Write<Message<P>, Standing>>,
    /// Runs of messages. `None` deletes one.
    pub runs: BTreeMap<RunId, Option<StoredRun>>,
    /// Replies that have not been acknowledged.
    pub replies: BTreeMap<ReplyId, Write<Reply<P>, Delivery>>,
    /// Everything that has a name rather than a number. `None` deletes one.
    pub facts: BTreeMap<FactKey, Option<Fact>>,
    /// Additions to [`Log::Ids`].
    pub ids: Vec<Logged<StoredId>>,
    /// Additions to [`Log::Answers`].
    pub answers: Vec<Logged<Reply<P>>>,
    /// Deletions from the two logs.
    pub forget: Vec<Forget>,
}

/// What is to become of a record that has a large, fixed body and a small state.
#[derive(Debug)]
pub enum Write<B, S> {
    /// Keep it, in place of any with the same number.
    Put(Arc<B>, S),
    /// Replace the state of one that is kept.
    Update(S),
    /// Delete it, if it is kept.
    Delete,
}

/// The history of what has ended. Each log is only added to, and forgotten from its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Log {
    /// The ids and outcomes of messages.
    Ids,
    /// What acknowledged replies said, by the reply's number.
    Answers,
}

/// An addition to a [`Log`].
#[derive(Debug)]
pub struct Logged<T> {
    /// Its number there.
    pub number: u64,
    /// The record.
    pub record: Arc<T>,
}

/// Deletes the start of a [`Log`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forget {
    /// Which.
    pub log: Log,
    /// The highest number to delete.
    pub through: u64,
    /// If there is one, only this owner's records go.
    pub owner: Option<Name>,
}

/// Ids to look up in [`Log::Ids`], for messages that wait to hear whether they are duplicates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recall {
    /// The last of those messages, which [`Event::Recalled`](crate::Event::Recalled) must name.
    pub through: ItemId,
    /// Each a session and an id. What the store has under them on any route is wanted.
    pub ids: Vec<(Name, Name)>,
    /// Records with a higher number are in memory, and need not be searched.
    pub last_number: u64,
}

/// How soon the next commit is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommitDue {
    /// There is nothing to commit, or a commit is under way.
    No,
    /// Nobody waits for it, so it may be put off for a moment to share a later one.
    Soon,
    /// Somebody waits for it.
    Now,
}

/// How a commit went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommitResult {
    /// All of it would survive a loss of power.
    Done,
    /// None of it is stored, for certain.
    NotApplied,
    /// All of it or none of it is stored, as when its answer was lost.
    Unknown,
    /// It was not tried, because these new messages can never be stored. The rest is fine.
    Rejected(Vec<ItemId>),
}

impl<P> Changes<P> {
    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
            && self.runs.is_empty()
            && self.replies.is_empty()
            && self.facts.is_empty()
            && self.ids.is_empty()
            && self.answers.is_empty()
            && self.forget.is_empty()
    }

    /// Takes in a batch that came before these changes and failed.
    pub(crate) fn put_after(&mut self, failed: &Self) {
        Write::put_after(&mut self.messages, &failed.messages);
        Write::put_after(&mut self.replies, &failed.replies);
        for (run, record) in &failed.runs {
            self.runs.entry(*run).or_insert_with(|| record.clone());
        }
        for (key, fact) in &failed.facts {
            self.facts.entry(key.clone()).or_insert_with(|| fact.clone());
        }
        self.ids.splice(..0, failed.ids.iter().cloned());
        self.answers.splice(..0, failed.answers.iter().cloned());
        self.forget.splice(..0, failed.forget.iter().cloned());
    }
}

impl<B, S: Clone> Write<B, S> {
    /// Notes a later write to the record of that number.
    pub(crate) fn note<K: Ord>(writes: &mut BTreeMap<K, Self>, number: K, later: Self) {
        match (writes.get_mut(&number), later) {
            (Some(Self::Put(_, state)), Self::Update(new)) => *state = new,
            (Some(Self::Delete), Self::Update(_)) => {}
            (_, later) => _ = writes.insert(number, later),
        }
    }

    fn put_after<K: Ord + Copy>(writes: &mut BTreeMap<K, Self>, earlier: &BTreeMap<K, Self>) {
        let later = std::mem::replace(writes, earlier.clone());
        for (number, write) in later {
            Self::note(writes, number, write);
        }
    }
}

impl<B, S: Clone> Clone for Write<B, S> {
    fn clone(&self) -> Self {
        match self {
            Self::Put(body, state) => Self::Put(body.clone(), state.clone()),
            Self::Update(state) => Self::Update(state.clone()),
            Self::Delete => Self::Delete,
        }
    }
}

impl<T> Clone for Logged<T> {
    fn clone(&self) -> Self {
        Self { record: self.record.clone(), ..*self }
    }
}

impl<P> Default for Changes<P> {
    fn default() -> Self {
        Self {
            messages: BTreeMap::new(),
            runs: BTreeMap::new(),
            replies: BTreeMap::new(),
            facts: BTreeMap::new(),
            ids: Vec::new(),
            answers: Vec::new(),
            forget: Vec::new(),
        }
    }
}
