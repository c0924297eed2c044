//! How messages, tasks and requests to cancel them end.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{CommandReply, ItemId, Limit, RunId};

/// The one end of a message or task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It was in a run.
    Ran {
        /// The run.
        run: RunId,
        /// How it got there.
        via: Via,
        /// How the run ended.
        result: RunResult,
    },
    /// No run has acted on it.
    Dropped(DropReason),
    /// It was a chat command.
    Command(Arc<CommandReply>),
    /// The queue shut down before it ran. The store keeps it for the next start.
    Deferred,
    /// An agent may have seen it when its process or worker died. It is kept for the host to retry or discard.
    Interrupted,
}

impl Outcome {
    /// A stable word: that of the [`RunResult`] or [`DropReason`], or `command`, `deferred` or `interrupted`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ran { result, .. } => result.name(),
            Self::Dropped(reason) => reason.name(),
            Self::Command(_) => "command",
            Self::Deferred => "deferred",
            Self::Interrupted => "interrupted",
        }
    }
}

/// How a message got into its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Via {
    /// It started the run.
    Started,
    /// It was merged with the message that started the run.
    Merged,
    /// It joined the run on the way.
    Steered,
    /// It was a line of a summary.
    Summarized,
    /// It answered the run's question.
    Answered,
}

impl Via {
    /// A stable word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Started => "started",
            Self::Merged => "merged",
            Self::Steered => "steered",
            Self::Summarized => "summarized",
            Self::Answered => "answered",
        }
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunResult {
    /// It did its work.
    Completed,
    /// It ended in an error.
    Failed,
    /// It was asked to end, whatever it did next.
    Aborted(AbortReason),
    /// It failed on a rate limit. As an outcome: for the third time, or after it may have done something.
    RateLimited,
    /// No agent has seen it. This is never a message's outcome.
    NotStarted,
    /// Its worker vanished. Its messages end as [`Outcome::Interrupted`].
    Interrupted,
}

/// Why a run was asked to end. It displays as an explanation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AbortReason {
    /// A message in `interrupt` mode arrived.
    Interrupt,
    /// What it started with was cancelled.
    Cancel,
    /// Its session was stopped.
    Stop,
    /// The watchdog found it silent for too long.
    Stalled,
    /// It reached the run timeout.
    Timeout,
    /// Its parent was aborted or ended.
    Parent,
    /// The queue is shutting down.
    Shutdown,
    /// Its session was reset.
    Reset,
    /// It is over. Only a handle that has outlived its run is told this.
    Ended,
}

impl AbortReason {
    /// Whether somebody asked for it. If not, the sender is still expecting an answer and must be told.
    pub fn was_requested(self) -> bool {
        matches!(self, Self::Interrupt | Self::Cancel | Self::Stop | Self::Reset)
    }

    /// A stable word for logs and metrics.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Interrupt => ("interrupt", "a newer message interrupted it"),
            Self::Cancel => ("cancel", "it was cancelled"),
            Self::Stop => ("stop", "its session was stopped"),
            Self::Stalled => ("stalled", "it showed no progress for too long"),
            Self::Timeout => ("timeout", "it reached the time limit for a run"),
            Self::Parent => ("parent", "its parent was aborted or has ended"),
            Self::Shutdown => ("shutdown", "the queue is shutting down"),
            Self::Reset => ("reset", "its session was reset"),
            Self::Ended => ("ended", "it has already ended"),
        }
    }
}

impl fmt::Display for AbortReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.words().1)
    }
}

/// Why a message or task never ran. It displays as an explanation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DropReason {
    /// It was the oldest in a session over its cap.
    #[error("too many messages were waiting, and it was the oldest")]
    Overflow,
    /// It was the newest in a session over its cap. It may be sent again.
    #[error("too many messages were waiting, and it was the newest")]
    Full,
    /// Its owner sent an interrupt after it.
    #[error("a newer message took its place")]
    Superseded,
    /// It was cancelled or stopped, or its parent was.
    #[error("it was cancelled")]
    Cancelled,
    /// Its id had come before on the same session and route.
    #[error("its id has been seen before")]
    Duplicate {
        /// The first message with that id.
        original: ItemId,
    },
    /// It was a child whose session is held by a run that waits for its parent.
    #[error("its session is held by a run that waits for its parent")]
    Deadlock,
    /// It was past one of the [`Limits`](crate::Limits).
    #[error("{limit} (the limit is {max}, set by {})", limit.key())]
    Limit {
        /// Which.
        limit: Limit,
        /// That limit's value.
        max: u64,
    },
    /// Its owner had used up their share of one of the [`Limits`](crate::Limits).
    #[error("{limit} for one owner (the limit is {max}, set by {} and queue.maxOwnerPercent)", limit.key())]
    OwnerLimit {
        /// Which.
        limit: Limit,
        /// One owner's share of that limit.
        max: u64,
    },
    /// The queue was draining or shutting down.
    #[error("the queue is shutting down")]
    Shutdown,
    /// It waited past its deadline.
    #[error("it waited too long")]
    Expired,
    /// Its session was reset.
    #[error("its session was reset")]
    Reset,
    /// It was a task to be skipped if its session was busy.
    #[error("its session was busy")]
    Busy,
    /// It could not be stored. It may be sent again: with the same id, if its receipt was in doubt.
    #[error("the store cannot write")]
    Store,
}

impl DropReason {
    /// A stable word for logs and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Overflow => "overflow",
            Self::Full => "full",
            Self::Superseded => "superseded",
            Self::Cancelled => "cancelled",
            Self::Duplicate { .. } => "duplicate",
            Self::Deadlock => "deadlock",
            Self::Limit { .. } | Self::OwnerLimit { .. } => "limit",
            Self::Shutdown => "shutdown",
            Self::Expired => "expired",
            Self::Reset => "reset",
            Self::Busy => "busy",
            Self::Store => "store",
        }
    }
}

impl RunResult {
    /// A stable word for logs and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Failed | Self::RateLimited | Self::NotStarted => "failed",
            Self::Aborted(_) => "aborted",
            Self::Interrupted => "interrupted",
        }
    }
}

/// What a cancel did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancelled {
    /// It was waiting, and is dropped.
    Dropped,
    /// A run started with it, and is being aborted.
    Aborting(RunId),
}

/// Why a cancel did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum CancelError {
    /// It has ended, or never arrived.
    #[error("nothing by that id is waiting or running")]
    NotFound,
    /// The requester may not cancel it.
    #[error("it belongs to someone else")]
    Denied,
    /// It has been steered in or pushed.
    #[error("a run has already been given it")]
    TooLate,
}

/// Why a call that a run or a host made did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The run has ended, or has been asked to.
    #[error("the run was aborted, because {0}")]
    Aborted(AbortReason),
    /// There is no room for what it would keep.
    #[error(transparent)]
    Refused(DropReason),
    /// It would make a reply, and the run is a task or the queue has no outlet for replies.
    #[error("there is nowhere to send it: that takes a message's run, and an outlet such as `deliver`")]
    NoOutlet,
    /// It names a reply that is not, or is no longer, there.
    #[error("there is no such reply")]
    NoSuchReply,
    /// It would post a question that is no longer open.
    #[error("that question is closed, so it is not posted again")]
    QuestionClosed,
    /// The question's text is empty or only white space.
    #[error("the question's text is blank")]
    BlankQuestion,
}
