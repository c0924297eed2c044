//! What a host tells the machine.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::store::{CommitResult, StoredId};
use crate::{
    Command, Connection, ItemId, Message, Name, Output, Question, Reader, ReplyId, Requester, Retry, RunId, Settings,
    TakeId, TakeReplies, TakeTurns, Task, Time,
};

/// An input to [`Machine::handle`](crate::Machine::handle).
///
/// An event about a run that has ended changes nothing, but for `Progress` and `Settle` while it lingers.
/// Where one takes a `key`, the run's call is remembered under it: see [`Machine::call`](crate::Machine::call).
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<P = (), T = ()> {
    // ---- What senders do
    /// A message arrives. It may be a chat command.
    Message {
        /// The message.
        message: Message<P>,
        /// Comes back with each action that is for its submitter.
        tag: T,
    },
    /// Someone is typing, which keeps a quiet window open if it holds a message that they may cancel.
    Typing {
        /// The session.
        session: Name,
        /// Who types.
        by: Requester,
    },
    /// A task arrives.
    Task {
        /// The task.
        task: Box<Task>,
        /// The run that awaits it, and counts as waiting until it is gone.
        parent: Option<RunId>,
        /// Comes back with each action that is for its submitter.
        tag: T,
    },
    /// The typed form of a chat command, answered by an [`Action::Command`](crate::Action::Command).
    Command {
        /// The session it is for.
        session: Name,
        /// The channel whose settings the reply reports.
        channel: Name,
        /// Who asks.
        by: Requester,
        /// What they ask for.
        command: Box<Command>,
    },
    /// Cancels one message or task, answered by an [`Action::Cancelled`](crate::Action::Cancelled).
    Cancel {
        /// What to cancel.
        target: Target,
        /// Who asks.
        by: Requester,
    },

    // ---- What runs do
    /// A run says how it takes steering from now on. Every turn starts with [`Steering::Seam`].
    Steering {
        /// The run.
        run: RunId,
        /// How.
        steering: Steering,
    },
    /// A run is between its tool calls and its next model call, and can take steering.
    Seam {
        /// The run.
        run: RunId,
        /// It is about to finish: if nothing is pending, it takes no steering any more.
        last: bool,
    },
    /// The same, from a caller that may have to ask again.
    KeyedSeam {
        /// The run.
        run: RunId,
        /// As for any seam.
        last: bool,
        /// Names the call.
        key: Name,
    },
    /// A run confirms that its model got messages that were pushed to it.
    Confirm {
        /// The run.
        run: RunId,
        /// The messages. Any that are not unconfirmed are passed over.
        items: Vec<ItemId>,
    },
    /// The agent never received these steers or answers, so they wait again.
    Unread {
        /// The run that they were given to.
        run: RunId,
        /// The messages.
        items: Vec<ItemId>,
    },
    /// A run says something before its answer. Answered by an [`Action::Called`](crate::Action::Called).
    Say {
        /// The run.
        run: RunId,
        /// What.
        text: Box<str>,
        /// More text that the queue only carries, such as JSON.
        data: Option<Box<str>>,
        /// Names the call.
        key: Option<Name>,
    },
    /// A run asks a person. Answered by an [`Action::Called`](crate::Action::Called), with the question's id.
    Ask {
        /// The run.
        run: RunId,
        /// What.
        question: Box<Question>,
        /// Names the call.
        key: Option<Name>,
    },
    /// A run no longer waits for the answer to its question.
    Unask(ReplyId),
    /// A run keeps a small value for its session and agent, or with `None` deletes it.
    /// Answered by an [`Action::Called`](crate::Action::Called).
    Memo {
        /// The run.
        run: RunId,
        /// The value.
        text: Option<Box<str>>,
    },
    /// A run, or activity that outlived it, shows that it is alive.
    Progress {
        /// The run.
        run: RunId,
        /// What it does from now on.
        activity: Activity,
    },
    /// A run calls a tool while its greatest activity is another, so it is no longer safe to try again.
    Acted(RunId),
    /// A run has ended with an answer or an error.
    FinishWith {
        /// The run.
        run: RunId,
        /// How.
        ending: Ending,
        /// As in [`Event::Finish`].
        lingering: bool,
        /// The answer or error.
        output: Output,
        /// Its size.
        bytes: u64,
        /// It is an answer with no text and no data, so it makes no reply.
        is_blank: bool,
    },
    /// The host keeps `bytes` of a run's streamed text in memory, which count toward the limits until the run ends.
    /// Answered by an [`Action::Called`](crate::Action::Called). After a refusal the earlier amount still counts.
    Streamed {
        /// The run.
        run: RunId,
        /// The new total.
        bytes: u64,
    },
    /// The host is about to show a run's preview up to this many pieces, which a retry after a restart must withdraw.
    PreviewShown {
        /// The run.
        run: RunId,
        /// The number of pieces.
        pieces: u32,
    },
    /// A run has ended. If it has completed, it says nothing.
    Finish {
        /// The run.
        run: RunId,
        /// How.
        ending: Ending,
        /// Something of it goes on, and holds the session until [`Event::Settle`].
        lingering: bool,
    },
    /// What outlived a run has ended.
    Settle {
        /// The run.
        run: RunId,
    },
    /// The agent has forgotten a session, as an [`Action::Forget`](crate::Action::Forget) asked.
    Forgotten(Name),

    // ---- What workers and bridges do
    /// A worker asks for turns. Answered, once there are any, by an [`Action::Turns`](crate::Action::Turns).
    TakeTurns(TakeId, Box<TakeTurns>),
    /// A bridge asks for replies. Answered, once there are any, by an [`Action::Replies`](crate::Action::Replies).
    TakeReplies(TakeId, Box<TakeReplies>),
    /// A request that has not been answered is no longer wanted, and gets no answer.
    Withdraw(TakeId),
    /// The answer that gave a worker this run never left, so nobody has begun it.
    Unsent(RunId),
    /// A run's worker is heard from, and counts as there until that connection closes.
    Attach(RunId, Connection),
    /// A worker's or bridge's connection has closed.
    Disconnected(Connection),
    /// A bridge has closed its connection on purpose, so the replies that it holds are offered again at once.
    BridgeClosed(Connection),
    /// The bridge that holds a reply is heard from. Answered by an [`Action::Called`](crate::Action::Called).
    AttachReply {
        /// The reply.
        reply: ReplyId,
        /// The attempt that the bridge holds.
        attempt: u32,
        /// Its connection.
        connection: Connection,
    },

    // ---- What becomes of replies. Each is answered by an `Action::Called`.
    /// A reply has been delivered.
    Delivered(ReplyId),
    /// An attempt to deliver a reply has failed.
    NotDelivered {
        /// The reply.
        reply: ReplyId,
        /// Which attempt. With `None`, the one that is under way.
        attempt: Option<u32>,
        /// When to try again.
        retry: Retry,
        /// Why it failed.
        cause: Box<str>,
    },
    /// A reply or question has reached its own sender in another way than through the outlet.
    Seen(ReplyId),
    /// A client has received a reply. It counts as [`Seen`](Self::Seen) if that client is its recipient.
    Read {
        /// The reply.
        reply: ReplyId,
        /// The client.
        reader: Reader,
        /// The idempotency key of the client's call, which is kept in [`Delivery::seen_key`](crate::Delivery::seen_key).
        key: Option<Name>,
    },
    /// Tries an undelivered reply again.
    Resend(ReplyId),
    /// Deletes an undelivered reply.
    Discard(ReplyId),

    // ---- What the host does
    /// Replaces the settings. They apply at once to what waits.
    Reload(Box<Settings>),
    /// A channel's plugin registers its default quiet window.
    ChannelDebounce {
        /// The channel.
        channel: Name,
        /// The window.
        window: Duration,
    },
    /// Ends every pause for a rate limit now.
    Unpause,
    /// Ends all of an owner's work, and deletes all that they have left.
    ClearOwner(Name),
    /// Stores text of the host's beside the queue, or with `None` deletes it.
    Keep(Name, Option<Box<str>>),
    /// The host's decisions about the messages that a restart interrupted, after which work may start. A message that
    /// is not listed is kept. A run is retried only if all of its messages are to be.
    Recovered(Vec<(ItemId, Recovery)>),
    /// Goes on taking messages, for the next process to run, and starts nothing but children.
    HandOver,
    /// Refuses new work, ends the quiet windows and lets everything run.
    Drain,
    /// Refuses new work and hands back what waits. With a store, workers keep their turns.
    Shutdown {
        /// When the other active runs are aborted.
        deadline: Time,
    },
    /// Ends whatever is left, at once. One more commit follows.
    Close,
    /// Time has passed. An early or needless tick changes nothing.
    Tick,

    // ---- What the store does
    /// Asks for an [`Action::Receipt`](crate::Action::Receipt) once every change so far is stored.
    Sync(T),
    /// The result of the batch that [`Machine::begin_commit`](crate::Machine::begin_commit) gave.
    Committed(CommitResult),
    /// How many bytes of new messages the store has room for.
    StoreRoom(u64),
    /// The answer to [`Machine::ids_to_recall`](crate::Machine::ids_to_recall).
    Recalled {
        /// The last message that it covers.
        through: ItemId,
        /// What the store has under those ids, or `None` if it cannot be read.
        found: Option<Vec<StoredId>>,
    },
}

/// What is to become of a message that a restart interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Run it again, ahead of what arrived later. Unless all messages of its run are to be retried, it is kept.
    Retry,
    /// Tell its sender, and delete it.
    Discard,
    /// Tell its sender, and keep it among the interrupted.
    Keep,
}

/// How a run says that it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// It did its work.
    Completed,
    /// It ended in an error.
    Failed,
    /// It met a rate limit or an outage. The scope pauses, and its messages are tried again if it did nothing.
    RateLimited {
        /// What pauses.
        scope: Scope,
        /// For how long.
        retry_after: Duration,
    },
    /// The same, from an agent that can go on from where it was, so they are tried again even after a tool.
    Resumable {
        /// What pauses.
        scope: Scope,
        /// For how long.
        retry_after: Duration,
    },
    /// No agent has seen it, so its messages wait again.
    NotStarted,
}

/// What a rate limit pauses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// The run's session.
    Session,
    /// The run's group in every lane, or its session if it has no group.
    Group,
    /// The run's lane.
    Lane,
}

impl Scope {
    /// A stable word for logs and metrics.
    pub fn name(self) -> &'static str {
        ["session", "group", "lane"][self as usize]
    }
}

/// How a run takes steering.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Steering {
    /// It asks at each seam.
    #[default]
    Seam,
    /// It is sent each batch after the quiet window, and confirms what its model got.
    Push,
    /// It takes none, so steers wait for a later turn.
    None,
}

/// What a run is doing. Where several hold at once, report the greatest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// Nothing special.
    #[default]
    Other,
    /// It is in a model call.
    Model,
    /// It is in a tool call.
    Tool,
    /// It waits for a person, and needs no slot meanwhile.
    Person,
}

impl Activity {
    /// A stable word for logs and metrics.
    pub fn name(self) -> &'static str {
        ["other", "model", "tool", "person"][self as usize]
    }
}

/// The message or task that a cancel is for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// A message or task of a session, by the id that the host gave it.
    Id {
        /// The session.
        session: Name,
        /// The id.
        id: Name,
    },
    /// A message, by the queue's number for it.
    Message {
        /// Its session.
        session: Name,
        /// The number.
        item: ItemId,
    },
    /// A task, by the queue's number for it.
    Task(ItemId),
}

impl Target {
    /// The message or task with that id in that session.
    pub fn id(session: impl Into<Name>, id: impl Into<Name>) -> Self {
        Self::Id { session: session.into(), id: id.into() }
    }
}
