//! Sending, waiting and cancelling.

use queue_core::{Mode, Name, Via};

use super::common::word;
use super::{Json, params, results, words};

params! {
    pub struct NewMessage {
        pub session_key: Name,
        /// It may be empty or left out if there is an attachment.
        pub message: Option<Box<str>>,
        /// Sent again with the same key, by the same owner on the same route, it gets in once.
        pub idempotency_key: Option<Name>,
        /// Default: `gateway`.
        pub channel: Option<Name>,
        pub chat: Option<Name>,
        pub thread: Option<Name>,
        #[serde(default, deserialize_with = "word")]
        pub mode: Option<Mode>,
        /// Names the sender in a merged prompt.
        pub sender: Option<Name>,
        pub expire_after_ms: Option<u64>,
        /// The text is no command, whatever it starts with.
        pub literal: Option<bool>,
        /// Any JSON, which reaches the worker untouched.
        pub metadata: Option<Json>,
        pub attachment: Option<Attachment>,
        /// Default: `default`.
        pub agent: Option<Name>,
        /// The id of the question that it answers.
        pub answers: Option<u64>,
        /// With `false`, sending does not make this WebSocket follow the session.
        pub follow: Option<bool>,
        /// For the admin or a bridge: the owner to send as.
        pub owner: Option<Name>,
        /// For the admin or a bridge.
        pub group: Option<Name>,
        /// For the admin or a bridge: the sender's commands are plain text.
        pub guest: Option<bool>,
        /// For the admin or a bridge. Default: `main`.
        pub lane: Option<Name>,
    }

    /// Describes something that the metadata points to, such as a photo.
    pub struct Attachment {
        /// What prompts call it.
        pub label: Name,
        pub bytes: u64,
    }

    pub struct NewMessages {
        pub messages: Vec<NewMessage>,
    }

    pub struct Wait {
        pub session_key: Name,
        pub run_id: Name,
        /// Default: 60000.
        pub timeout_ms: Option<u64>,
        pub owner: Option<Name>,
    }

    pub struct Abort {
        pub session_key: Name,
        pub run_id: Option<Name>,
        pub owner: Option<Name>,
    }
}

words! {
    pub enum SendStatus {
        Started,
        Steering,
        Waiting,
        Command,
        Duplicate,
    }

    pub enum OutcomeStatus {
        Completed,
        Failed,
        Aborted,
        Dropped,
        Command,
        Deferred,
        Interrupted,
        Timeout,
    }
}

results! {
    /// Where a message stood once it was stored.
    pub struct Sent {
        pub run_id: Name,
        pub status: SendStatus,
        /// The run that it started, or is to steer.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub run: Option<u64>,
        /// Its place in its line, from 1.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub position: Option<usize>,
        /// A stable word for what it waits for.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub reason: Option<Name>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub waits_for: Option<String>,
        /// Whether a command was carried out.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ok: Option<bool>,
        /// For a duplicate: the first one's outcome, or null while it has none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub outcome: Option<Option<Name>>,
        /// A command's result, or for a duplicate the first one's reply.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub reply: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub reply_id: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub data: Option<Json>,
    }

    /// How a message ended.
    pub struct Outcome {
        pub run_id: Name,
        pub status: OutcomeStatus,
        pub run: Option<u64>,
        /// How it got into that run.
        pub via: Option<Via>,
        /// The answer, or a command's result.
        pub reply: Option<String>,
        /// Messages that were answered together have the same.
        pub reply_id: Option<u64>,
        /// What a worker gave beside its answer.
        pub data: Option<Json>,
        /// Why it failed or was dropped. Only the admin is told an agent's own words.
        pub error: Option<String>,
        /// A stable word for why it was aborted or dropped.
        pub reason: Option<Name>,
    }

    pub struct Stopped {
        pub aborted: bool,
        pub dropped: usize,
        pub text: String,
    }
}

impl Sent {
    pub(crate) fn new(run_id: Name, status: SendStatus) -> Self {
        Self {
            run_id,
            status,
            run: None,
            position: None,
            reason: None,
            waits_for: None,
            ok: None,
            outcome: None,
            reply: None,
            reply_id: None,
            data: None,
        }
    }
}

impl Outcome {
    pub(crate) fn new(run_id: Name, status: OutcomeStatus) -> Self {
        Self {
            run_id,
            status,
            run: None,
            via: None,
            reply: None,
            reply_id: None,
            data: None,
            error: None,
            reason: None,
        }
    }
}
