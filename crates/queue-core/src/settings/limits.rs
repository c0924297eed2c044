//! Bounds on what strangers can make the queue hold.

use crate::DropReason;

/// However small the other limits are, this much history is kept.
const LEAST_HISTORY_BYTES: u64 = 1 << 20;

/// Past these an arrival is refused, with [`DropReason::Limit`] or [`DropReason::OwnerLimit`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The text of one message, and apart from that its metadata. Default: 1 MiB.
    pub text_bytes: u64,
    /// One key, id or name. Default: 1 KiB.
    pub name_bytes: u64,
    /// Waiting messages and tasks, in all sessions. Default: 1,000,000.
    pub waiting: u64,
    /// Messages with their names and attachments, replies, overrides, holds and memos. Default: 1 GiB.
    pub waiting_bytes: u64,
    /// The ids and answers of messages that have ended. Default: as [`waiting_bytes`](Self::waiting_bytes).
    pub history_bytes: Option<u64>,
    /// Overrides stored by `/queue`, and as many holds. Default: 1,000,000.
    pub overrides: u64,
    /// Ids of ended messages in memory. Past it the oldest is forgotten, or left to the store. Default: 100,000.
    pub remembered_ids: u64,
    /// How much of each limit on the whole queue one owner may use, unless they are an admin. Default: 10.
    pub owner_percent: u8,
    /// How deep children may nest. A child of a root run has depth 1. Default: 5.
    pub spawn_depth: u64,
    /// The waiting and active children of one run. Default: no limit.
    pub children: u64,
    /// The waiting and active descendants of one root run. Default: 1,000.
    pub descendants: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            text_bytes: 1 << 20,
            name_bytes: 1 << 10,
            waiting: 1_000_000,
            waiting_bytes: 1 << 30,
            history_bytes: None,
            overrides: 1_000_000,
            remembered_ids: 100_000,
            owner_percent: 10,
            spawn_depth: 5,
            children: u64::MAX,
            descendants: 1000,
        }
    }
}

/// One of the [`Limits`]. It displays as what went past it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Limit {
    /// [`Limits::text_bytes`].
    #[error("the text or metadata has too many bytes")]
    TextBytes,
    /// [`Limits::name_bytes`].
    #[error("a key, id or name has too many bytes")]
    NameBytes,
    /// [`Limits::waiting`].
    #[error("too many messages and tasks are waiting")]
    Waiting,
    /// [`Limits::waiting_bytes`].
    #[error("too many bytes of messages and replies are kept")]
    WaitingBytes,
    /// [`Limits::history_bytes`].
    #[error("too many ids of recent messages are kept")]
    HistoryBytes,
    /// [`Limits::overrides`].
    #[error("too many overrides or holds are stored")]
    Overrides,
    /// [`Limits::spawn_depth`].
    #[error("children are nested too deeply")]
    SpawnDepth,
    /// [`Limits::children`].
    #[error("the parent has too many children")]
    Children,
    /// [`Limits::descendants`].
    #[error("the root run has too many descendants")]
    Descendants,
}

impl Limit {
    /// Its key in a configuration file, such as `queue.maxWaiting`.
    pub const fn key(self) -> &'static str {
        match self {
            Self::TextBytes => "queue.maxTextBytes",
            Self::NameBytes => "queue.maxNameBytes",
            Self::Waiting => "queue.maxWaiting",
            Self::WaitingBytes => "queue.maxWaitingBytes",
            Self::HistoryBytes => "queue.maxHistoryBytes",
            Self::Overrides => "queue.maxOverrides",
            Self::SpawnDepth => "agents.defaults.subagents.maxSpawnDepth",
            Self::Children => "agents.defaults.subagents.maxChildrenPerAgent",
            Self::Descendants => "queue.maxDescendants",
        }
    }
}

impl Limits {
    /// The value of one limit.
    pub fn max(&self, limit: Limit) -> u64 {
        match limit {
            Limit::TextBytes => self.text_bytes,
            Limit::NameBytes => self.name_bytes,
            Limit::Waiting => self.waiting,
            Limit::WaitingBytes => self.waiting_bytes,
            Limit::HistoryBytes => self.history_bytes.unwrap_or(self.waiting_bytes.max(LEAST_HISTORY_BYTES)),
            Limit::Overrides => self.overrides,
            Limit::SpawnDepth => self.spawn_depth,
            Limit::Children => self.children,
            Limit::Descendants => self.descendants,
        }
    }

    /// Sets one limit.
    #[must_use]
    pub fn with(mut self, limit: Limit, max: u64) -> Self {
        match limit {
            Limit::TextBytes => self.text_bytes = max,
            Limit::NameBytes => self.name_bytes = max,
            Limit::Waiting => self.waiting = max,
            Limit::WaitingBytes => self.waiting_bytes = max,
            Limit::HistoryBytes => self.history_bytes = Some(max),
            Limit::Overrides => self.overrides = max,
            Limit::SpawnDepth => self.spawn_depth = max,
            Limit::Children => self.children = max,
            Limit::Descendants => self.descendants = max,
        }
        self
    }

    pub(crate) fn check(&self, limit: Limit, amount: u64) -> Result<(), DropReason> {
        let max = self.max(limit);
        if amount > max { Err(DropReason::Limit { limit, max }) } else { Ok(()) }
    }

    /// Checks what one owner would have. Their share is rounded up, so that a small limit leaves them some.
    pub(crate) fn check_share(&self, limit: Limit, amount: u64) -> Result<(), DropReason> {
        let max = self.max(limit).saturating_mul(self.owner_percent.into()).div_ceil(100);
        if amount > max { Err(DropReason::OwnerLimit { limit, max }) } else { Ok(()) }
    }
}
