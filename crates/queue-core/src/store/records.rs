//! The records. Their names under serde are part of every store's format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Log, Logged};
use crate::{
    AbortReason, Activity, Call, Delivery, ItemId, Leased, Message, Name, Overrides, Question, Reply, ReplyId, Route,
    RunId, Time, Via, is_default,
};

/// Where a message stands. A store only keeps it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// When it began to wait: on arrival, or when it was retried by hand.
    pub(crate) since: Time,
    /// Orders a line. It is the item's number until something is put out of arrival order.
    pub(crate) rank: i64,
    /// The first message of its burst.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) burst: Option<ItemId>,
    /// The question that it has answered.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) answered: Option<ReplyId>,
    /// Dropped summary lines, which the batch that takes this message reports.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) omitted: u32,
    /// A line of a summary. The lines of one summary are neighbours.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) summarized: bool,
    /// An interrupt that was not allowed to act as one, so it waits like a followup.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) demoted: bool,
    /// An agent may have seen it when its process or worker died.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) interrupted: bool,
    /// Its sender has had a notice of that.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) told: bool,
    /// Runs of it that met a rate limit.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) attempts: u8,
    /// How often it was run again after being interrupted.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) restarts: u8,
    /// The run that it was last interrupted in. That run's messages are retried together.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) interrupted_run: Option<RunId>,
    /// An interrupted run of it, and how many pieces of that run's preview were shown.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) stale_preview: Option<(RunId, u32)>,
}

/// An active run of messages. A store only keeps it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredRun {
    /// What it started with.
    pub(crate) messages: Vec<ItemId>,
    /// What it was given later.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) later: Vec<ItemId>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) abort: Option<AbortReason>,
    /// How many pieces of its preview the host may have shown.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) preview_pieces: u32,
    /// The rest matters only if a worker holds it, since no other run outlasts its process.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) lease: Option<Leased>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) parent: Option<RunId>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) activity: Activity,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_acted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) questions: Vec<StoredQuestion>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) calls: Vec<(Name, Call)>,
}

impl StoredRun {
    /// Every message that its agent may have seen.
    pub fn items(&self) -> impl Iterator<Item = ItemId> {
        self.messages.iter().chain(&self.later).copied()
    }
}

/// An open question. A store only keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredQuestion {
    pub(crate) id: ReplyId,
    pub(crate) question: Question,
    pub(crate) asked: Time,
    pub(crate) is_delivered: bool,
    /// The turn's owner has been told that it waits for an approver.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_owner_notified: bool,
    /// Its result, while the run waits for a slot to receive that in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) resolution: Option<Resolution>,
}

/// How a question ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Resolution {
    Answered(ItemId),
    Lapsed,
}

/// The id of a recent message, and what became of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredId {
    /// The message's session.
    pub session: Name,
    /// Its route.
    pub route: Route,
    /// Its id.
    pub id: Name,
    /// Its owner.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner: Option<Name>,
    /// The queue's number for it.
    pub item: ItemId,
    /// When it arrived.
    pub arrived: Time,
    /// The [name](crate::Outcome::name) of its outcome, once it has one.
    pub outcome: Option<Name>,
    /// The run that it was in, and how it got there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<(RunId, Via)>,
    /// Why that run was aborted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub abort: Option<AbortReason>,
    /// The reply that answers it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply: Option<ReplyId>,
    /// When it got its outcome, from which the duplicate window counts. Release 0.2 did not store it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended: Option<Time>,
    /// If a worker finished its run: the start of that worker's lease.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) lease_started: Option<Time>,
}

/// Names something small that the queue keeps.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FactKey {
    /// [`Fact::Numbers`].
    Numbers,
    /// [`Fact::Overrides`] for an owner's messages in a session, or with no owner for all of them.
    Override(Name, Option<Name>),
    /// A hold.
    Hold(Hold),
    /// A pause, [until](Fact::Until) a time.
    Pause(Paused),
    /// [`Fact::Memo`] of a session and an agent.
    Memo(Name, Name),
    /// A session that has been reset, and that its agent has yet to forget.
    Reset(Name),
    /// Written by release 0.2 only, and deleted when it is restored.
    LostRun(RunId),
    /// [`Fact::Period`] of a log, by the number of its first record.
    Period(Log, u64),
    /// [`Fact::Text`] that the host keeps beside the queue.
    Host(Name),
}

/// What is kept under a [`FactKey`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// The key says it all.
    Present,
    /// No higher numbers have been used.
    Numbers(Numbers),
    /// What `/queue` has stored.
    Overrides(Overrides),
    /// When a pause ends.
    Until(Time),
    /// What an agent keeps for a session.
    Memo {
        /// The value.
        text: Box<str>,
        /// Whose room it takes.
        owner: Option<Name>,
    },
    /// Part of the account of a log.
    Period(Period),
    /// The host's.
    Text(Box<str>),
}

/// One number of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Numbers {
    /// Of messages and tasks.
    pub item: u64,
    /// Of runs.
    pub run: u64,
    /// Of replies.
    pub reply: u64,
    /// Of records in [`Log::Ids`](super::Log::Ids).
    pub id: u64,
}

/// What `/queue hold` has stopped from running.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hold {
    /// The session.
    pub session: Name,
    /// What of it is held.
    pub over: Held,
}

/// What a hold covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Held {
    /// Every message, and every task but children.
    Session,
    /// The messages of one owner, or those that have none.
    Owner(Option<Name>),
}

/// What a rate limit pauses.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Paused {
    /// The session with that key.
    Session(Name),
    /// That group, in every lane.
    Group(Name),
    /// That lane.
    Lane(Name),
}

/// Sums up the records that were added to a log within a minute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    /// The highest number among them. For a log's last period it may be out of date.
    pub through: u64,
    /// None of them is later.
    pub ends: Time,
    /// What they count as toward the limit.
    pub bytes: u64,
}

/// What a store holds, for [`Machine::restore`](crate::Machine::restore). The order within a list does not matter.
#[derive(Debug)]
pub struct Snapshot<P = ()> {
    /// The messages.
    pub messages: Vec<(Arc<Message<P>>, Standing)>,
    /// The runs.
    pub runs: Vec<(RunId, StoredRun)>,
    /// The replies. An answer whose output could not be stored becomes a notice.
    pub replies: Vec<(Reply<P>, Delivery)>,
    /// The facts.
    pub facts: Vec<(FactKey, Fact)>,
    /// The newest ids. [`remembered_ids`](crate::Limits::remembered_ids) of them are enough.
    pub ids: Vec<Logged<StoredId>>,
}

impl<P> Default for Snapshot<P> {
    fn default() -> Self {
        Self { messages: Vec::new(), runs: Vec::new(), replies: Vec::new(), facts: Vec::new(), ids: Vec::new() }
    }
}
