//! The API's methods, notifications and errors as serde types. The server, `queue-cli --connect` and the
//! [description](describe) from which the other clients' types are generated all use these.
//!
//! A `runId` names a message, whichever run takes it, and `run` is a run's number. Times are in milliseconds.
// The types' comments are the description's text. A field whose name says it all has none.
#![allow(missing_docs)]

mod admin;
mod chat;
mod common;
mod error;
mod notifications;
mod openrpc;
mod replies;
mod sessions;
mod workers;

pub use admin::*;
pub use chat::*;
pub use common::*;
pub use error::*;
pub use notifications::*;
pub use openrpc::describe;
pub use replies::*;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use sessions::*;
pub use workers::*;

/// The gateway's own channel, used for a message that names none.
pub const GATEWAY_CHANNEL: &str = "gateway";

/// One method of the API.
pub trait Method {
    type Params: Serialize + DeserializeOwned + JsonSchema;
    type Result: Serialize + DeserializeOwned + JsonSchema;
    const ABOUT: About;
}

/// What there is to know of a method beside its types.
#[derive(Clone, Copy, Debug)]
pub struct About {
    pub name: &'static str,
    pub summary: &'static str,
    /// Who may call it, beside the admin.
    pub roles: &'static [Role],
    pub repeat: Repeat,
    /// It can take until something else happens.
    pub waits: bool,
}

impl About {
    /// Whether it waits on behalf of a turn that a worker holds.
    pub(crate) fn is_turn_wait(&self) -> bool {
        [method::WorkerAsk::ABOUT.name, method::WorkerChild::ABOUT.name, method::WorkerWatch::ABOUT.name]
            .contains(&self.name)
    }
    pub(crate) fn is_list(&self) -> bool {
        self.name.ends_with(".list") || self.name == method::ChatReplies::ABOUT.name
    }
}

/// Whether a call whose answer was lost may be made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Repeat {
    /// Yes, since it changes nothing.
    Reads,
    /// Yes, since a second call adds nothing to the first.
    Always,
    /// Only if it has an `idempotencyKey`.
    Keyed,
    /// No.
    Never,
}

macro_rules! methods {
    ($(#[doc = $summary:literal] $marker:ident = $name:literal ($params:ty) -> $result:ty,
       $roles:expr, $repeat:ident $(, $waits:ident)?;)*) => {
        /// A type for each method, which names it in a typed call.
        pub mod method {
            use super::*;
            $(
                #[doc = $summary]
                #[derive(Debug)]
                pub enum $marker {}

                impl Method for $marker {
                    type Params = $params;
                    type Result = $result;
                    const ABOUT: About = About {
                        name: $name,
                        summary: $summary.trim_ascii(),
                        roles: $roles,
                        repeat: Repeat::$repeat,
                        waits: !stringify!($($waits)?).is_empty(),
                    };
                }
            )*
        }

        /// Every method.
        pub const METHODS: &[About] = &[$(method::$marker::ABOUT),*];

        /// The method with that name.
        pub fn about(name: &str) -> Option<About> {
            match name {
                $($name => Some(method::$marker::ABOUT),)*
                _ => None,
            }
        }

        fn describe_methods(describer: &mut openrpc::Describer) {
            $(describer.method::<method::$marker>();)*
        }
    };
}

const ANYONE: &[Role] = &[Role::User, Role::Bridge, Role::Worker];
const SENDERS: &[Role] = &[Role::User, Role::Bridge];
const BRIDGES: &[Role] = &[Role::Bridge];
const WORKERS: &[Role] = &[Role::Worker];
const ADMIN: &[Role] = &[];

methods! {
    /// Says who the caller is, and which gateway leads.
    ServerInfo = "server.info" (AsOwner) -> Info, ANYONE, Reads;
    /// Gives this description.
    Discover = "rpc.discover" (Nothing) -> Json, ANYONE, Reads;

    /// Sends a message, and answers once it is stored.
    ChatSend = "chat.send" (NewMessage) -> Sent, SENDERS, Keyed;
    /// Sends several messages, in order.
    ChatSendMany = "chat.sendMany" (NewMessages) -> Results<Sent>, SENDERS, Keyed;
    /// Waits for a message's outcome and its reply.
    ChatWait = "chat.wait" (Wait) -> Outcome, SENDERS, Reads, waits;
    /// Lists your replies on one route that no bridge has delivered.
    ChatReplies = "chat.replies" (RepliesOfChat) -> ReplyPage, SENDERS, Keyed;
    /// Cancels one message, or without a `runId` does what `/stop` does.
    ChatAbort = "chat.abort" (Abort) -> Stopped, SENDERS, Never;
    /// Keeps the quiet window open.
    ChatTyping = "chat.typing" (InSession) -> Nothing, SENDERS, Always;

    /// Lists the sessions that have something active or waiting.
    SessionsList = "sessions.list" (ListSessions) -> SessionPage, SENDERS, Reads;
    /// Shows, stores or clears a session's settings, as `/queue` does.
    SessionsSettings = "sessions.settings" (SessionSettings) -> Changed, SENDERS, Always;
    /// Keeps your messages in a session from running.
    SessionsHold = "sessions.hold" (InSession) -> Changed, SENDERS, Always;
    /// Lifts a hold.
    SessionsResume = "sessions.resume" (InSession) -> Changed, SENDERS, Always;
    /// Lists what waits in a session, with the start of your own texts.
    QueueList = "queue.list" (InSession) -> Line, SENDERS, Reads;
    /// Replaces the text of a waiting message.
    QueueEdit = "queue.edit" (Edit) -> Changed, SENDERS, Never;
    /// Drops a waiting message.
    QueueRemove = "queue.remove" (OneMessage) -> Changed, SENDERS, Never;
    /// Moves a waiting message forward.
    QueueFront = "queue.front" (OneMessage) -> Changed, SENDERS, Never;
    /// Makes a waiting message a steer.
    QueueSteer = "queue.steer" (OneMessage) -> Changed, SENDERS, Never;
    /// Lists tasks and children.
    TasksList = "tasks.list" (AsOwner) -> Tasks, SENDERS, Reads;
    /// Cancels a task or child.
    TasksCancel = "tasks.cancel" (OneTask) -> Stopped, SENDERS, Never;
    /// Lists the open questions.
    QuestionsList = "questions.list" (Page) -> QuestionPage, SENDERS, Reads;
    /// Lists the messages that an agent may have seen when its process or worker died.
    InterruptedList = "interrupted.list" (Page) -> InterruptedPage, SENDERS, Reads;
    /// Runs an interrupted message again.
    InterruptedRetry = "interrupted.retry" (OneMessage) -> Changed, SENDERS, Never;
    /// Deletes an interrupted message.
    InterruptedDiscard = "interrupted.discard" (OneMessage) -> Changed, SENDERS, Never;
    /// Has this WebSocket follow one session, or all.
    EventsSubscribe = "events.subscribe" (Subscribe) -> Nothing, SENDERS, Always;
    /// Has it follow none.
    EventsUnsubscribe = "events.unsubscribe" (Subscribe) -> Nothing, SENDERS, Always;
    /// Chooses which kinds of notification it gets.
    EventsSelect = "events.select" (Select) -> Nothing, SENDERS, Always;

    /// Waits for replies to deliver.
    RepliesTake = "replies.take" (TakeReplies) -> Replies, BRIDGES, Always, waits;
    /// Ends pending takes, which then give nothing.
    RepliesWithdraw = "replies.withdraw" (Withdraw) -> Nothing, BRIDGES, Always;
    /// Ties attempts to this WebSocket. One that has ended gives `not_found`.
    RepliesRenew = "replies.renew" (RenewReplies) -> Results<Nothing>, BRIDGES, Always;
    /// Says that replies have been delivered.
    RepliesAck = "replies.ack" (Acknowledge) -> Nothing, BRIDGES, Always;
    /// Says that an attempt to deliver a reply has failed.
    RepliesFail = "replies.fail" (FailReply) -> Nothing, BRIDGES, Never;
    /// Lists the replies that have been given up.
    RepliesList = "replies.list" (Page) -> ReplyPage, BRIDGES, Reads;
    /// Tries an undelivered reply again.
    RepliesRetry = "replies.retry" (OneReply) -> Nothing, BRIDGES, Never;
    /// Deletes an undelivered reply.
    RepliesDiscard = "replies.discard" (OneReply) -> Nothing, BRIDGES, Never;

    /// Waits for a turn.
    WorkerTake = "worker.take" (Take) -> Option<Turn>, WORKERS, Keyed, waits;
    /// Waits for a turn, and takes up to `limit`.
    WorkerTakeMany = "worker.takeMany" (TakeMany) -> Turns, WORKERS, Keyed, waits;
    /// Ends pending takes, which then give nothing.
    WorkerWithdraw = "worker.withdraw" (Withdraw) -> Nothing, WORKERS, Always;
    /// Hands back a turn that was not begun.
    WorkerRelease = "worker.release" (InTurn) -> Nothing, WORKERS, Always;
    /// Takes what the user has said meanwhile.
    WorkerSeam = "worker.seam" (Seam) -> AtSeam, WORKERS, Keyed;
    /// Reports progress, and streams text.
    WorkerProgress = "worker.progress" (Progress) -> TurnState, WORKERS, Never;
    /// Keeps the turn, and answers on an abort or after 10 seconds.
    WorkerWatch = "worker.watch" (InTurn) -> TurnState, WORKERS, Always, waits;
    /// Renews the leases of turns, and ties them to this WebSocket.
    WorkerRenew = "worker.renew" (RenewTurns) -> Results<TurnState>, WORKERS, Always;
    /// Says something before the answer.
    WorkerSay = "worker.say" (Say) -> Said, WORKERS, Keyed;
    /// Asks a person, and waits for the answer.
    WorkerAsk = "worker.ask" (Ask) -> Asked, WORKERS, Keyed, waits;
    /// Starts a child, and waits for its outcome.
    WorkerChild = "worker.child" (NewChild) -> ChildOutcome, WORKERS, Keyed, waits;
    /// Closes a question or cancels a child, by the key that it was made with.
    WorkerCancel = "worker.cancel" (CancelCall) -> TurnState, WORKERS, Always;
    /// Keeps a small text for this session and agent.
    WorkerMemo = "worker.memo" (Memo) -> TurnState, WORKERS, Always;
    /// Ends a turn.
    WorkerFinish = "worker.finish" (Finish) -> Finished, WORKERS, Always;
    /// Ends several turns.
    WorkerFinishMany = "worker.finishMany" (FinishMany) -> Results<Finished>, WORKERS, Always;

    /// Ends all of a session's work, and has the agent forget it.
    SessionsReset = "sessions.reset" (OneSession) -> Changed, ADMIN, Never;
    /// Lists the active runs, the most silent first.
    RunsList = "runs.list" (Top) -> Runs, ADMIN, Reads;
    /// Shows the lanes, the workers and the totals.
    LanesList = "lanes.list" (Nothing) -> Status, ADMIN, Reads;
    /// Sets a lane's cap, until the configuration is reloaded or changes it.
    LanesSet = "lanes.set" (SetLane) -> Status, ADMIN, Always;
    /// Ends every pause for a rate limit.
    LanesUnpause = "lanes.unpause" (Nothing) -> Status, ADMIN, Always;
    /// Sets the defaults, until the configuration is reloaded or changes it.
    SettingsSet = "settings.set" (SetDefaults) -> Defaults, ADMIN, Always;
    /// Lists the owners who take the most room.
    OwnersList = "owners.list" (Top) -> Owners, ADMIN, Reads;
    /// Ends an owner's work, and deletes all that they have left.
    OwnersClear = "owners.clear" (OneOwner) -> Owner, ADMIN, Never;
    /// Makes a token.
    TokensCreate = "tokens.create" (NewToken) -> CreatedToken, ADMIN, Never;
    /// Lists what each token allows.
    TokensList = "tokens.list" (ListTokens) -> TokenPage, ADMIN, Reads;
    /// Revokes a token, and closes its WebSockets.
    TokensRevoke = "tokens.revoke" (OneToken) -> Nothing, ADMIN, Never;
}

/// Declares parameters. An unknown one is an error, since a misspelt one must not be ignored.
macro_rules! params {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $item
    )*};
}

/// Declares what the gateway sends. A later version may add members.
macro_rules! results {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

/// Declares a choice of words.
macro_rules! words {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        $item
    )*};
}

use {params, results, words};
