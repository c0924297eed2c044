//! What the queue holds, and the numbers it goes by.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Message, Name, Task};

/// The queue's number for a message or task. Numbers rise in order of arrival.
///
/// With a store, no number of any kind is reused, even after a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ItemId(pub(crate) u64);

/// The queue's number for a run. Numbers are never reused, which is what fences off late events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId(pub(crate) u64);

/// The queue's number for a reply, which never changes. A question goes by that of its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ReplyId(pub(crate) NonZeroU64);

impl ItemId {
    pub(crate) const UNSUBMITTED: Self = Self(0);

    /// The id with that number, for a store or a network client.
    pub fn new(number: u64) -> Self {
        Self(number)
    }

    /// The number, from 1.
    pub fn get(self) -> u64 {
        self.0
    }
}

impl RunId {
    /// The id with that number, for a script or a network client.
    pub fn new(number: u64) -> Self {
        Self(number)
    }

    /// The number, from 1.
    pub fn get(self) -> u64 {
        self.0
    }
}

impl ReplyId {
    /// The id with that number, unless it is 0.
    pub fn new(number: u64) -> Option<Self> {
        NonZeroU64::new(number).map(Self)
    }

    /// The number, from 1.
    pub fn get(self) -> u64 {
        self.0.get()
    }
}

impl std::str::FromStr for ReplyId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl fmt::Display for ReplyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A message or a task that has arrived. It is shared, because a run only borrows it.
#[derive(Debug)]
pub enum Work<P = ()> {
    /// A message.
    Message(Arc<Message<P>>),
    /// A task.
    Task(Arc<Task>),
}

impl<P> Work<P> {
    /// The queue's number for it.
    pub fn item(&self) -> ItemId {
        match self {
            Self::Message(message) => message.item,
            Self::Task(task) => task.item,
        }
    }

    /// The message, if it is one.
    pub fn message(&self) -> Option<&Arc<Message<P>>> {
        match self {
            Self::Message(message) => Some(message),
            Self::Task(_) => None,
        }
    }

    /// The task, if it is one.
    pub fn task(&self) -> Option<&Arc<Task>> {
        match self {
            Self::Message(_) => None,
            Self::Task(task) => Some(task),
        }
    }

    pub(crate) fn id(&self) -> Option<&Name> {
        match self {
            Self::Message(message) => message.details().id.as_ref(),
            Self::Task(task) => task.id.as_ref(),
        }
    }

    /// Its session's key. A message always has one.
    pub fn session(&self) -> Option<&str> {
        self.session_name().map(Name::as_str)
    }

    pub(crate) fn session_name(&self) -> Option<&Name> {
        match self {
            Self::Message(message) => Some(&message.session),
            Self::Task(task) => task.session.as_ref(),
        }
    }

    /// Its owner.
    pub fn owner(&self) -> Option<&str> {
        self.owner_name().map(Name::as_str)
    }

    /// Its lane.
    pub fn lane(&self) -> &str {
        match self {
            Self::Message(message) => message.lane(),
            Self::Task(task) => task.lane(),
        }
    }

    /// Its group.
    pub fn group(&self) -> Option<&Name> {
        match self {
            Self::Message(message) => message.details().group.as_ref(),
            Self::Task(task) => task.group.as_ref(),
        }
    }

    /// The run whose child it is.
    pub fn parent(&self) -> Option<RunId> {
        match self {
            Self::Message(message) => message.parent(),
            Self::Task(task) => task.parent,
        }
    }

    pub(crate) fn owner_name(&self) -> Option<&Name> {
        match self {
            Self::Message(message) => message.requester().owner.as_ref(),
            Self::Task(task) => task.owner.as_ref(),
        }
    }

    /// Whether the two are messages that may be in one run.
    pub(crate) fn may_share_run(&self, other: &Self) -> bool {
        self.message().zip(other.message()).is_some_and(|(this, other)| this.may_share_run(other))
    }

    /// Whether the two are messages of one person, in one session and on one route.
    pub(crate) fn is_same_chat(&self, other: &Self) -> bool {
        self.message().zip(other.message()).is_some_and(|(this, other)| {
            this.session == other.session
                && this.route() == other.route()
                && this.requester().is_same_person(other.requester())
        })
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.message().map_or(0, |message| message.bytes())
    }
}

impl<P> Clone for Work<P> {
    fn clone(&self) -> Self {
        match self {
            Self::Message(message) => Self::Message(message.clone()),
            Self::Task(task) => Self::Task(task.clone()),
        }
    }
}
