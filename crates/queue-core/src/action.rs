//! What the machine asks of its host, and tells it.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::{
    AbortReason, Activity, Batch, CallError, CancelError, Cancelled, CommandReply, DropReason, ItemId, Leased, Message,
    Name, Outcome, Output, Reply, ReplyId, RunId, RunResult, Scope, TakeId, Task, Wait, Work,
};

/// An output of [`Machine::handle`](crate::Machine::handle).
///
/// Carry them out in order. Work has arrived before anything else is said of it, and a run ends before the run that
/// takes its session or slot starts. Every message and task gets one `End`, and one that is interrupted or deferred
/// can get another. With a store, an action that rests on a commit comes only after that commit, so the host never has
/// to wait for one.
///
/// It is exhaustive on purpose: a host must not pass over a new kind of action unawares.
#[derive(Debug)]
#[must_use = "an action that is not carried out loses a message or leaves a run hanging"]
pub enum Action<P = (), T = ()> {
    // ---- For submitters
    /// A message or task has arrived. For a message that was let in, show that the agent is typing.
    Arrived {
        /// What arrived.
        work: Work<P>,
        /// Where it stands once this event is through.
        admission: Admission,
    },
    /// With a store: whether a message, or all before an [`Event::Sync`](crate::Event::Sync), would survive a crash.
    Receipt {
        /// What it came with.
        tag: T,
        /// The answer.
        receipt: Receipt,
    },
    /// Something has changed for a message or task, which its submitter may want to hear.
    Update {
        /// Which.
        item: ItemId,
        /// A copy of what it arrived with.
        tag: T,
        /// The change.
        update: Update,
    },
    /// A message or task has its outcome, and is handed back.
    End {
        /// The message or task.
        work: Work<P>,
        /// What it arrived with.
        tag: T,
        /// The outcome.
        outcome: Outcome,
        /// What its run gave.
        output: Option<Output>,
        /// The reply that answers it.
        reply: Option<ReplyId>,
    },

    // ---- For runs
    /// Run the agent.
    StartTurn {
        /// The new run.
        run: RunId,
        /// What it answers.
        batch: Batch<P>,
        /// How long the oldest of those messages waited.
        waited: Duration,
        /// 1, or more if its messages have been in a run before.
        attempt: u32,
        /// An interrupted run of these messages, and how many pieces of its preview the host must withdraw.
        stale_preview: Option<(RunId, u32)>,
    },
    /// A worker held this run when the last process ended. It goes on if the worker comes back.
    Detached {
        /// The run.
        run: RunId,
        /// What it started with.
        batch: Batch<P>,
        /// As at its start.
        attempt: u32,
    },
    /// The queue is closing, and a worker still holds this run. The store keeps it, and its messages are deferred.
    Left {
        /// The run.
        run: RunId,
    },
    /// Run a task.
    StartTask {
        /// The new run.
        run: RunId,
        /// The task.
        task: Arc<Task>,
        /// How long it waited.
        waited: Duration,
    },
    /// Give an active run more messages.
    Inject {
        /// The run.
        run: RunId,
        /// The messages.
        batch: Batch<P>,
        /// Why now, and whether they must be confirmed.
        handover: Handover,
    },
    /// Messages that were on their way to a run will not come after all.
    Withheld {
        /// The run.
        run: RunId,
    },
    /// A reply in a run's session has failed an attempt, so a run that waits for its own to go out can go on.
    HeldUp {
        /// The run.
        run: RunId,
    },
    /// A run's question has lapsed with no answer, and the run goes on.
    Lapsed {
        /// The run.
        run: RunId,
        /// The question.
        question: ReplyId,
    },
    /// One of a run's children has ended.
    ChildGone {
        /// The run.
        run: RunId,
        /// It was the last, so the run may go on.
        was_last: bool,
    },
    /// Ask a run to end. It comes a second time only if a reset replaces the reason.
    Abort {
        /// The run.
        run: RunId,
        /// Why.
        reason: AbortReason,
    },
    /// Drop a run that has ignored its abort.
    Abandon {
        /// The run.
        run: RunId,
    },
    /// A run is over. The `End`s of what it held follow.
    Finished {
        /// The run.
        run: RunId,
        /// How it ended.
        result: RunResult,
        /// How long it took.
        took: Duration,
    },
    /// A session has been reset and its last run is gone: forget its transcript.
    ///
    /// Under [`with_settling`](crate::Machine::with_settling), report [`Event::Forgotten`](crate::Event::Forgotten).
    Forget {
        /// The session.
        session: Name,
    },

    // ---- For replies
    /// Try to deliver a reply, and report how it went.
    Deliver {
        /// The reply.
        reply: Arc<Reply<P>>,
        /// From 1.
        attempt: u32,
    },
    /// Stop trying to deliver a reply: the attempt took too long, or the reply is gone.
    DropAttempt(ReplyId),
    /// Where bridges take the replies: a new one is there, which its own sender may be shown.
    Posted(Arc<Reply<P>>),
    /// An attempt has failed.
    NotDelivered {
        /// The reply.
        reply: Arc<Reply<P>>,
        /// Why.
        cause: Box<str>,
        /// How long until the next. With `None`, it is undelivered.
        retry_in: Option<Duration>,
    },

    // ---- Answers to the event itself, or to an earlier request
    /// A command's result.
    Command {
        /// The chat message that it was, or `None` for an [`Event::Command`](crate::Event::Command).
        to: Option<Arc<Message<P>>>,
        /// The result.
        reply: Arc<CommandReply>,
    },
    /// The answer to an [`Event::Cancel`](crate::Event::Cancel).
    Cancelled(Result<Cancelled, CancelError>),
    /// The answer to an event that says that it has one, with the reply that it made or concerned.
    Called(Result<Option<ReplyId>, CallError>),
    /// These runs are a worker's. There are none if a later request with the same key has replaced this one.
    Turns(TakeId, Vec<(RunId, Leased)>),
    /// These replies are with a bridge, each for that attempt.
    Replies(TakeId, Vec<(Arc<Reply<P>>, u32)>),

    // ---- For the host to drop, log or show
    /// The queue no longer needs this. It never drops a payload or an output itself.
    Release(Output),
    /// The run that has just started waited more than two seconds, which is worth a log line.
    Waited {
        /// The run.
        run: RunId,
        /// Its session.
        session: Option<Name>,
        /// How long it waited.
        waited: Duration,
    },
    /// A run reached a seam.
    Seam {
        /// The run.
        run: RunId,
    },
    /// A run is doing something else now.
    Doing {
        /// The run.
        run: RunId,
        /// What.
        activity: Activity,
    },
    /// A run has asked a question.
    Asked {
        /// The run.
        run: RunId,
        /// The question.
        question: ReplyId,
    },
    /// A rate limit pauses a run's session, group or lane.
    Pause {
        /// The run that met it.
        run: RunId,
        /// What pauses.
        scope: Scope,
        /// For how long.
        duration: Duration,
    },
    /// A message that was meant for a run, or in one that must be tried again, waits for a later turn.
    Return(Arc<Message<P>>),
    /// A waiting message became a line of a summary. Tell its sender.
    Summarize(Arc<Message<P>>),
    /// The store has not answered for this long.
    StoreStalled(Duration),
    /// The watchdog has something to log.
    Diagnostic(Box<Diagnostic>),
}

/// Whether something would survive a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// It would.
    Stored,
    /// It has been refused, and will never run.
    NotStored,
    /// The store is failing, and it may or may not have it.
    Unknown,
}

/// Where a message or task stands right after it arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Admission {
    /// A run started with it.
    Started(RunId),
    /// It is for the active run, and gets a later turn if that run does not take it.
    Steering(RunId),
    /// It waits.
    Waiting {
        /// Its place in the session's line, from 1.
        position: usize,
        /// What it waits for.
        reason: Wait,
    },
    /// It was a chat command, and has been carried out.
    Command,
    /// It was not let in.
    Refused(DropReason),
    /// The store is being asked whether it is a duplicate. It has no [`Action::Arrived`] until that is known, and
    /// then an [`Update::Admitted`] too.
    Checking,
}

impl Admission {
    /// A stable word: `started`, `steering`, `waiting`, `command`, `duplicate`, `refused` or `checking`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Started(_) => "started",
            Self::Steering(_) => "steering",
            Self::Waiting { .. } => "waiting",
            Self::Command => "command",
            Self::Refused(DropReason::Duplicate { .. }) => "duplicate",
            Self::Refused(_) => "refused",
            Self::Checking => "checking",
        }
    }
}

/// A change for a message or task between its admission and its outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Update {
    /// Its id has been checked, and this is where it stands.
    #[serde(serialize_with = "admission_name")]
    Admitted(Admission),
    /// A run that was already active has taken it.
    SteeredIn(RunId),
    /// The run that it was meant for did not take it, so it waits for a later turn.
    FellBack,
    /// It became a line of a summary.
    Summarized,
    /// Its run met a rate limit or could not start, and it will be tried again.
    Retrying,
}

fn admission_name<S: serde::Serializer>(admission: &Admission, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(admission.name())
}

/// Why an active run is given messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Handover {
    /// It reached a seam. The messages are now the run's.
    Seam,
    /// It has steering pushed to it. The queue keeps the messages until they are confirmed.
    Push,
    /// The message answers its question, and is now the run's.
    Answer,
}

/// What the watchdog makes of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// It is old, but working or waiting for a reason.
    LongRunning,
    /// It is silent, and will be aborted if it stays so.
    Stalled,
    /// It has ended, what outlived it is silent, and its session has been released.
    Stuck,
}

impl Health {
    /// The name of the log event: `session.long_running`, `session.stalled` or `session.stuck`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::LongRunning => "session.long_running",
            Self::Stalled => "session.stalled",
            Self::Stuck => "session.stuck",
        }
    }
}

/// One finding of the watchdog.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The run.
    pub run: RunId,
    /// Its session.
    pub session: Option<Name>,
    /// The finding.
    pub health: Health,
    /// What it last said it was doing.
    pub activity: Activity,
    /// The time since it started.
    pub age: Duration,
    /// The time since its last progress.
    pub silent: Duration,
}
