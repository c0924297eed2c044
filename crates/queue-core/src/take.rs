//! What workers and bridges ask for. Both are demand: they get nothing that they have not asked for.

use serde::{Deserialize, Serialize};

use crate::{ItemId, Name, Reply, ReplyId, Time};

/// The host's number for one request. It must not be in use, and the lowest is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TakeId(pub u64);

/// The host's number for one connection of a worker or bridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Connection(pub u64);

/// A worker asks for turns.
#[derive(Clone, Debug)]
pub struct TakeTurns {
    /// Whose turns.
    pub agent: Name,
    /// Who asks. Only they can act on the turns.
    pub worker: Name,
    /// Asked again with the same key, it gives the same turns.
    pub key: Option<Name>,
    /// How many at most.
    pub limit: usize,
    /// While this is open, the worker counts as there.
    pub connection: Connection,
}

/// A bridge asks for replies.
#[derive(Clone, Debug)]
pub struct TakeReplies {
    /// Which.
    pub filter: ReplyFilter,
    /// How many at most.
    pub limit: usize,
    /// If this closes, what is not yet acknowledged comes again. With none, it comes after two minutes.
    pub connection: Option<Connection>,
}

/// Which replies a bridge can deliver.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplyFilter {
    channel: Option<Name>,
    session_prefix: Name,
}

impl ReplyFilter {
    /// Those of one channel or of all, in the sessions whose keys begin with the prefix.
    pub fn new(channel: Option<&str>, session_prefix: &str) -> Self {
        Self { channel: channel.map(crate::route::channel_key), session_prefix: session_prefix.into() }
    }

    pub(crate) fn admits<P>(&self, reply: &Reply<P>) -> bool {
        reply.to.session().starts_with(self.session_prefix.as_str())
            && self.channel.as_deref().is_none_or(|channel| channel == reply.to.route().channel())
    }
}

/// What is known of a run that a worker holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leased {
    /// Who holds it.
    pub worker: Name,
    /// When it started.
    pub started: Time,
    /// Its session has been reset since a worker last had it.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub reset: bool,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub(crate) key: Option<Name>,
}

/// What a run's call with a key did, for when it is repeated because its answer was lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// A seam took these messages.
    Seam(Vec<ItemId>),
    /// It made this reply or question.
    Reply(ReplyId),
}
