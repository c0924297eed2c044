//! Replies, and what bridges do with them.

use queue_core::{Kind, Name, RunId};

use super::common::run_id;
use super::{Address, Json, params, results};

params! {
    pub struct TakeReplies {
        /// Default: all.
        pub channel: Option<Name>,
        /// Default: 100.
        pub limit: Option<usize>,
        /// Default: 30000.
        pub timeout_ms: Option<u64>,
        /// Names the call, so that `replies.withdraw` can end it.
        pub idempotency_key: Option<Name>,
    }

    pub struct Acknowledge {
        /// One that has already been acknowledged is passed over.
        pub ids: Vec<u64>,
    }

    pub struct FailReply {
        pub id: u64,
        /// Which attempt has failed. If that is no longer under way, nothing changes.
        pub attempt: Option<u32>,
        /// Default: a second, then twice as long each time.
        pub retry_after_ms: Option<u64>,
        /// It is hopeless, so it is undelivered at once.
        pub permanent: Option<bool>,
        /// Why, for the log and the list.
        pub error: Option<String>,
    }

    pub struct RenewReplies {
        pub replies: Vec<ReplyAttempt>,
    }

    pub struct ReplyAttempt {
        pub id: u64,
        pub attempt: u32,
    }

    pub struct OneReply {
        pub id: u64,
    }

    pub struct RepliesOfChat {
        pub session_key: Name,
        /// Default: `gateway`.
        pub channel: Option<Name>,
        pub chat: Option<Name>,
        pub thread: Option<Name>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<u64>,
        /// Leave out those that their sender has already got.
        pub unseen: Option<bool>,
        /// Asked again with it, `unseen` still lists what the first call did.
        pub idempotency_key: Option<Name>,
        pub owner: Option<Name>,
    }
}

results! {
    /// Anything that goes back to a chat.
    pub struct Reply {
        /// It never changes.
        pub id: u64,
        /// The message to reply to.
        #[serde(flatten)]
        pub to: Address,
        pub kind: Kind,
        /// What to post, whatever its kind.
        pub text: String,
        pub data: Option<Json>,
        /// The messages that it answers.
        pub run_ids: Vec<Name>,
        pub run: Option<u64>,
        /// From 1. For one that is only listed or shown, how many there have been.
        pub attempt: u32,
        pub made_at: u64,
        /// Its whole text has already gone out as a `stream`.
        pub streamed: bool,
        /// The metadata of the message to reply to.
        pub metadata: Option<Json>,
        /// A question's choices. If there are none, any text answers it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub choices: Option<Vec<Name>>,
        /// Who may answer a question, if not its owner.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub approver: Option<Name>,
        /// For the admin: why the run failed.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub error: Option<String>,
        /// In `replies.list`: why its last attempt failed.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cause: Option<String>,
    }

    pub struct Replies {
        pub replies: Vec<Reply>,
    }

    pub struct ReplyPage {
        pub replies: Vec<Reply>,
        pub next_cursor: Option<u64>,
        /// From `chat.replies`: the chat's latest reply, listed or not. As a `cursor`, it gives only what comes later.
        pub newest: Option<u64>,
    }
}

impl Reply {
    /// An agent's own words about a failure may quote its stderr, so they are only for the admin.
    pub(crate) fn new(reply: &queue_tokio::Reply, is_for_admin: bool) -> Self {
        let failure = reply.result().and_then(|result| result.as_ref().err());
        Self {
            id: reply.id().get(),
            to: reply.to().into(),
            kind: reply.kind(),
            text: reply.text().into_owned(),
            data: reply.data().map(Json::of),
            run_ids: reply.answers().iter().map(|answered| run_id(answered.id.as_deref(), answered.item)).collect(),
            run: reply.run().map(RunId::get),
            attempt: reply.attempt(),
            made_at: reply.made().as_millis(),
            streamed: reply.was_streamed(),
            metadata: reply.to().metadata().map(Json::of),
            choices: reply.question().map(|question| question.choices().into()),
            approver: reply.question().and_then(|question| question.approver()).map(Name::from),
            error: failure.filter(|_| is_for_admin).map(ToString::to_string),
            cause: None,
        }
    }
}
