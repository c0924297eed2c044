//! What workers are given, and what they report.

use std::sync::Arc;

use queue_core::{AbortReason, Activity, Batch, Mode, Name, Scope};

use super::common::{run_id, word};
use super::{Address, Attachment, Json, Outcome, params, results};

params! {
    pub struct Take {
        /// Default: `default`.
        pub agent: Option<Name>,
        /// Asked again with it, it gives the same turn.
        pub idempotency_key: Option<Name>,
        /// Default: 30000.
        pub timeout_ms: Option<u64>,
    }

    pub struct TakeMany {
        pub limit: usize,
        /// Default: `default`.
        pub agent: Option<Name>,
        /// Asked again with it, it gives the same turns.
        pub idempotency_key: Option<Name>,
        /// Default: 30000.
        pub timeout_ms: Option<u64>,
    }

    pub struct Withdraw {
        /// The take with this key. Default: all on this WebSocket.
        pub idempotency_key: Option<Name>,
    }

    pub struct InTurn {
        pub turn: Name,
    }

    pub struct RenewTurns {
        pub turns: Vec<Name>,
    }

    pub struct Seam {
        pub turn: Name,
        /// It is about to finish. If nothing is pending, it takes no steering any more.
        pub last: Option<bool>,
        /// Asked again with it, it gives the same messages.
        pub idempotency_key: Option<Name>,
    }

    pub struct Progress {
        pub turn: Name,
        /// What it does from now on. Report `tool` before each tool call, or that may be made twice.
        pub activity: Option<Activity>,
        /// More of the reply that is forming.
        pub text: Option<String>,
    }

    pub struct Say {
        pub turn: Name,
        pub text: Box<str>,
        pub data: Option<Json>,
        pub idempotency_key: Option<Name>,
    }

    pub struct Ask {
        pub turn: Name,
        pub text: Box<str>,
        /// Only one of these answers it, in any letter case or width. Any other text closes it unanswered.
        pub choices: Option<Vec<Name>>,
        /// The owner who may answer. Default: the turn's.
        pub approver: Option<Name>,
        /// When it lapses. Default: an hour, or 5 minutes once another owner's message waits behind it.
        pub timeout_ms: Option<u64>,
        /// Asked again with it, it goes on waiting.
        pub idempotency_key: Option<Name>,
    }

    /// A child has its parent's owner and group, and its text is never a command.
    pub struct NewChild {
        pub turn: Name,
        pub message: Option<Box<str>>,
        /// Default: a new session below its parent's.
        pub session_key: Option<Name>,
        /// Asked again with it, it goes on waiting.
        pub idempotency_key: Option<Name>,
        /// Default: `default`.
        pub agent: Option<Name>,
        /// Default: `subagent`.
        pub lane: Option<Name>,
        pub channel: Option<Name>,
        pub chat: Option<Name>,
        pub thread: Option<Name>,
        pub sender: Option<Name>,
        pub expire_after_ms: Option<u64>,
        pub metadata: Option<Json>,
        pub attachment: Option<Attachment>,
        /// These three are taken as `chat.send` takes them, and change nothing for a child.
        #[serde(default, deserialize_with = "word")]
        pub mode: Option<Mode>,
        pub literal: Option<bool>,
        pub follow: Option<bool>,
    }

    pub struct CancelCall {
        pub turn: Name,
        pub idempotency_key: Name,
        /// If the child was given one.
        pub session_key: Option<Name>,
    }

    pub struct Memo {
        pub turn: Name,
        /// Up to 1 KiB. Without it, the memo is deleted.
        pub text: Option<Box<str>>,
    }

    /// With neither `reply` nor `error`, the agent says nothing.
    pub struct Finish {
        pub turn: Name,
        pub reply: Option<String>,
        pub data: Option<Json>,
        pub error: Option<String>,
        /// With an error: it was a rate limit or an outage, so pause for this long.
        pub retry_after_ms: Option<u64>,
        /// What pauses. Default: `session`.
        pub scope: Option<Scope>,
        /// The agent can go on from where it was, so its messages are tried again even after a tool.
        pub resumable: Option<bool>,
        /// The `item` of each steer or answer that the agent never received. They wait again.
        pub unread: Option<Vec<u64>>,
    }

    pub struct FinishMany {
        pub turns: Vec<Finish>,
    }
}

results! {
    pub struct Turn {
        /// Names it in each later call.
        pub turn: Name,
        pub run: u64,
        /// Of its first message.
        #[serde(flatten)]
        pub address: Address,
        #[serde(flatten)]
        pub batch: Messages,
        pub agent: Name,
        pub group: Option<Name>,
        /// 1, or more if its messages have been in a turn before.
        pub attempt: u32,
        /// The session has been reset since a worker last had it, so forget its transcript.
        pub reset: bool,
        /// How long the turn outlives its worker's connection.
        pub lease_ms: u64,
        /// What `worker.memo` has kept.
        pub memo: Option<String>,
    }

    pub struct Turns {
        pub turns: Vec<Turn>,
    }

    /// What a turn is given at one time.
    pub struct Messages {
        /// All of it as text for a model.
        pub prompt: String,
        pub messages: Vec<Message>,
        /// Those that overflow has summarized, whole.
        pub summarized: Vec<Message>,
        /// After an interrupt: what it aborted or superseded. They are not in the prompt.
        pub superseded: Vec<Message>,
    }

    pub struct Message {
        pub run_id: Name,
        pub item: u64,
        pub text: String,
        pub metadata: Option<Json>,
        pub attachment: Option<Attachment>,
        pub sender: Option<Name>,
        pub arrived_at: u64,
    }

    pub struct TurnState {
        /// It has been asked to end: stop, and call `worker.finish`.
        pub aborted: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub reason: Option<AbortReason>,
    }

    pub struct AtSeam {
        pub aborted: bool,
        pub steer: Option<Messages>,
    }

    pub struct Said {
        pub aborted: bool,
        /// The reply's id, unless the turn was aborted.
        pub id: Option<u64>,
    }

    pub struct Asked {
        pub aborted: bool,
        /// Null if it has lapsed, or the turn was aborted.
        pub answer: Option<Answer>,
    }

    pub struct Answer {
        #[serde(flatten)]
        pub message: Message,
        pub owner: Option<Name>,
        /// Which of the choices it is, spelt as the question spelt it.
        pub choice: Option<Name>,
    }

    pub struct ChildOutcome {
        /// Its parent has been asked to end.
        pub aborted: bool,
        #[serde(flatten)]
        pub outcome: Outcome,
    }

    pub struct Finished {
        /// It had been asked to end, so its reply goes nowhere.
        pub aborted: bool,
        /// It had already been finished, so this call changed nothing.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub repeated: bool,
    }
}

impl From<&queue_core::Message> for Message {
    fn from(message: &queue_core::Message) -> Self {
        Self {
            run_id: run_id(message.id(), message.item()),
            item: message.item().get(),
            text: message.text().into(),
            metadata: message.metadata().map(Json::of),
            attachment: message.attachment().map(|it| Attachment { label: it.label.clone(), bytes: it.bytes }),
            sender: message.sender().map(Name::from),
            arrived_at: message.arrived().as_millis(),
        }
    }
}

impl From<&Batch> for Messages {
    fn from(batch: &Batch) -> Self {
        let list = |all: &[Arc<queue_core::Message>]| all.iter().map(|message| Message::from(&**message)).collect();
        Self {
            prompt: batch.prompt(),
            messages: list(batch.messages()),
            summarized: list(batch.summarized()),
            superseded: list(batch.superseded()),
        }
    }
}
