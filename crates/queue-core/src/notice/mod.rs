//! Actions as plain data for observers: no payload, nothing to carry out, and no text but in replies.

mod describe;

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::{
    AbortReason, Action, Activity, Admission, Batch, CommandReply, Diagnostic, DropReason, Handover, ItemId, Message,
    Name, Outcome, ReplyId, Route, RunId, RunResult, Scope, Task, Via, Work,
};

/// Says which message or task is meant, without its text or payload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Subject {
    /// The queue's number for it.
    pub item: ItemId,
    /// The host's id for it.
    pub id: Option<Name>,
    /// Its session. A message always has one.
    pub session: Option<Name>,
    /// Where a message's answer goes. A task has none.
    pub route: Option<Route>,
    /// Its owner.
    pub owner: Option<Name>,
}

impl Subject {
    pub(crate) fn of_message<P>(message: &Message<P>) -> Self {
        let details = message.details();
        Self {
            item: message.item,
            id: details.id.clone(),
            session: Some(message.session.clone()),
            route: Some(details.route.clone()),
            owner: details.from.owner.clone(),
        }
    }

    fn of_task(task: &Task) -> Self {
        let Task { item, id, session, owner, .. } = task.clone();
        Self { item, id, session, route: None, owner }
    }

    pub(crate) fn of<P>(work: &Work<P>) -> Self {
        match work {
            Work::Message(message) => Self::of_message(message),
            Work::Task(task) => Self::of_task(task),
        }
    }
}

/// Something that happened in the queue. It displays as a line of a readout, without any message's text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A message was accepted: show that the agent is typing.
    Typing {
        /// The message.
        subject: Subject,
        /// Where it stands.
        admission: Admission,
    },
    /// A task was accepted.
    TaskAccepted {
        /// The task.
        subject: Subject,
        /// Where it stands.
        admission: Admission,
    },
    /// A run started.
    Started {
        /// The run.
        run: RunId,
        /// Its lane.
        lane: Name,
        /// Its whole messages, or its task.
        items: Vec<Subject>,
        /// The messages in its summary.
        summarized: Vec<Subject>,
        /// How long the oldest of them waited.
        waited: Duration,
    },
    /// A run started more than two seconds after its oldest message or its task arrived.
    Waited {
        /// The run.
        run: RunId,
        /// Its session.
        session: Option<Name>,
        /// How long that was.
        waited: Duration,
    },
    /// An active run was given more messages.
    Injected {
        /// The run.
        run: RunId,
        /// The whole messages.
        items: Vec<Subject>,
        /// The messages in the summary.
        summarized: Vec<Subject>,
        /// Why now.
        handover: Handover,
    },
    /// A run reached a seam.
    Seam(RunId),
    /// A run is doing something else now.
    Doing {
        /// The run.
        run: RunId,
        /// What.
        activity: Activity,
    },
    /// A rate limit pauses a run's session, group or lane.
    Paused {
        /// The run that met it.
        run: RunId,
        /// What pauses.
        scope: Scope,
        /// For how long.
        duration: Duration,
    },
    /// A session has been reset, and its last run is gone.
    Forgotten(Name),
    /// A message stays in the store for the next start.
    Deferred(Subject),
    /// A message was in a run when its process or worker died, and waits for a retry or a discard.
    Interrupted(Subject),
    /// A message that was meant for a run, or in one that must be tried again, waits for a later turn.
    Returned(Subject),
    /// A waiting message became a line of a summary.
    Summarized(Subject),
    /// A message or task was dropped or refused.
    Dropped {
        /// The message or task.
        subject: Subject,
        /// Why.
        reason: DropReason,
    },
    /// A run was asked to end.
    Aborting {
        /// The run.
        run: RunId,
        /// Why.
        reason: AbortReason,
    },
    /// A run ignored its abort, and was dropped.
    Abandoned(RunId),
    /// A run's children are all gone.
    Resumed(RunId),
    /// A run is over.
    Finished {
        /// The run.
        run: RunId,
        /// How it ended.
        result: RunResult,
        /// How long it took.
        took: Duration,
    },
    /// A message or task ended with its run.
    Done {
        /// The message or task.
        subject: Subject,
        /// The run.
        run: RunId,
        /// How it got there.
        via: Via,
        /// How the run ended.
        result: RunResult,
    },
    /// A command was answered.
    Replied {
        /// The chat message, unless it was a typed call.
        subject: Option<Subject>,
        /// The reply.
        reply: Arc<CommandReply>,
    },
    /// A run has asked a question.
    Asked {
        /// The run.
        run: RunId,
        /// The question.
        question: ReplyId,
    },
    /// A run's question has lapsed with no answer.
    Lapsed {
        /// The run.
        run: RunId,
        /// The question.
        question: ReplyId,
    },
    /// An attempt to deliver a reply has failed.
    NotDelivered {
        /// The reply.
        reply: ReplyId,
        /// The message that it replies to.
        subject: Subject,
        /// Why, in the host's words.
        cause: Box<str>,
        /// How long until the next attempt. With `None` it is undelivered, and waits to be resent or discarded.
        retry_in: Option<Duration>,
    },
    /// A worker held this run when the last process ended, and has a little while to come back.
    Detached {
        /// The run.
        run: RunId,
        /// Its first message.
        subject: Subject,
    },
    /// The watchdog found something.
    Diagnostic(Diagnostic),
}

impl<P, T> Action<P, T> {
    /// What an observer should be told of this action, if anything.
    pub fn notice(&self) -> Option<Notice> {
        Some(match *self {
            Self::Arrived { admission: Admission::Command | Admission::Refused(_), .. } => return None,
            Self::Arrived { ref work, admission } => match work {
                Work::Message(message) => Notice::Typing { subject: Subject::of_message(message), admission },
                Work::Task(task) => Notice::TaskAccepted { subject: Subject::of_task(task), admission },
            },
            Self::StartTurn { run, ref batch, waited, .. } => {
                let (items, summarized) = subjects(batch);
                Notice::Started { run, lane: batch.all()[0].lane().into(), items, summarized, waited }
            }
            Self::StartTask { run, ref task, waited } => {
                let items = vec![Subject::of_task(task)];
                Notice::Started { run, lane: task.lane.clone(), items, summarized: Vec::new(), waited }
            }
            Self::Waited { run, ref session, waited } => Notice::Waited { run, session: session.clone(), waited },
            Self::Inject { run, ref batch, handover } => {
                let (items, summarized) = subjects(batch);
                Notice::Injected { run, items, summarized, handover }
            }
            Self::Seam { run } => Notice::Seam(run),
            Self::Doing { run, activity } => Notice::Doing { run, activity },
            Self::Pause { run, scope, duration } => Notice::Paused { run, scope, duration },
            Self::Forget { ref session, .. } => Notice::Forgotten(session.clone()),
            Self::Return(ref message) => Notice::Returned(Subject::of_message(message)),
            Self::Summarize(ref message) => Notice::Summarized(Subject::of_message(message)),
            Self::Abort { run, reason } => Notice::Aborting { run, reason },
            Self::Abandon { run } => Notice::Abandoned(run),
            Self::ChildGone { run, was_last: true } => Notice::Resumed(run),
            Self::Finished { run, result, took } => Notice::Finished { run, result, took },
            Self::End { ref work, ref outcome, .. } => match *outcome {
                Outcome::Ran { run, via, result } => Notice::Done { subject: Subject::of(work), run, via, result },
                Outcome::Dropped(reason) => Notice::Dropped { subject: Subject::of(work), reason },
                Outcome::Deferred => Notice::Deferred(Subject::of(work)),
                Outcome::Interrupted => Notice::Interrupted(Subject::of(work)),
                Outcome::Command(_) => return None,
            },
            Self::Command { ref to, ref reply } => {
                Notice::Replied { subject: to.as_deref().map(Subject::of_message), reply: reply.clone() }
            }
            Self::Asked { run, question } => Notice::Asked { run, question },
            Self::Lapsed { run, question } => Notice::Lapsed { run, question },
            Self::NotDelivered { ref reply, ref cause, retry_in } => Notice::NotDelivered {
                reply: reply.id,
                subject: Subject::of_message(&reply.to),
                cause: cause.clone(),
                retry_in,
            },
            Self::Detached { run, ref batch, .. } => {
                Notice::Detached { run, subject: Subject::of_message(&batch.all()[0]) }
            }
            Self::Receipt { .. }
            | Self::Update { .. }
            | Self::Left { .. }
            | Self::Withheld { .. }
            | Self::HeldUp { .. }
            | Self::ChildGone { .. }
            | Self::Deliver { .. }
            | Self::DropAttempt(_)
            | Self::Posted(_)
            | Self::Cancelled(_)
            | Self::Called(_)
            | Self::Turns(..)
            | Self::Replies(..)
            | Self::StoreStalled(_)
            | Self::Release(_) => return None,
            Self::Diagnostic(ref diagnostic) => Notice::Diagnostic((**diagnostic).clone()),
        })
    }
}

fn subjects<P>(batch: &Batch<P>) -> (Vec<Subject>, Vec<Subject>) {
    let of = |messages: &[Arc<Message<P>>]| messages.iter().map(|message| Subject::of_message(message)).collect();
    (of(batch.messages()), of(batch.summarized()))
}
