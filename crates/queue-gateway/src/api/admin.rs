//! The queue as a whole, its owners and its tokens.

use std::num::NonZeroUsize;

use queue_core::duration::millis;
use queue_core::{AgentStatus, DropPolicy, Mode, Name, OwnerStatus, PauseStatus, Scope};

use super::common::{all, word};
use super::{Run, Settings, params, results, words};

params! {
    pub struct OneSession {
        pub session_key: Name,
    }

    pub struct Top {
        /// Default: 100.
        pub limit: Option<usize>,
    }

    pub struct SetLane {
        pub lane: Name,
        pub cap: usize,
    }

    pub struct SetDefaults {
        #[serde(default, deserialize_with = "word")]
        pub mode: Option<Mode>,
        pub debounce_ms: Option<u64>,
        pub cap: Option<NonZeroUsize>,
        #[serde(default, deserialize_with = "word")]
        pub drop: Option<DropPolicy>,
    }

    pub struct OneOwner {
        pub owner: Name,
    }

    pub struct NewToken {
        pub owner: Name,
        pub role: Role,
        /// For a user or a bridge: it reaches only the sessions whose keys begin with this.
        /// Default for a user: the owner's name and a colon.
        pub session_prefix: Option<Name>,
        /// For a worker: the agents whose turns it may take, by default all. For a user: those that it may send to, by
        /// default only `default`.
        pub agents: Option<Vec<Name>>,
        /// For a user: the channels that it may name. Default: only `gateway`.
        pub channels: Option<Vec<Name>>,
        pub expires_in_ms: Option<u64>,
    }

    pub struct ListTokens {
        pub cursor: Option<Name>,
        /// Default: all.
        pub limit: Option<usize>,
    }

    pub struct OneToken {
        pub id: Name,
    }
}

words! {
    #[derive(Default)]
    pub enum Role {
        Admin,
        #[default]
        User,
        Bridge,
        Worker,
    }

    /// Who answers the turns.
    pub enum AgentKind {
        Local,
        Simulated,
        Remote,
    }
}

results! {
    pub struct Info {
        pub version: Name,
        pub agent: AgentKind,
        pub role: Role,
        pub owner: Name,
        pub session_prefix: Name,
        pub now: u64,
        pub settings: Settings,
        /// It is draining or shutting down.
        pub draining: bool,
        /// Where there are several gateways: the address of the one that leads.
        pub leader: Option<Name>,
        pub timeouts: Timeouts,
    }

    /// The gateway's timeouts, from which a client derives its own.
    pub struct Timeouts {
        /// How long a worker keeps a turn, or a bridge a reply, after its connection is lost.
        pub lease_ms: u64,
        /// How long one attempt to deliver a reply may take.
        pub reply_attempt_ms: u64,
        /// How long an aborted turn has to finish.
        pub abort_grace_ms: u64,
        /// How long `worker.watch` waits.
        pub watch_ms: u64,
        /// The largest `timeoutMs` of a call.
        pub max_wait_ms: u64,
    }

    pub struct Status {
        pub now: u64,
        pub lanes: Vec<Lane>,
        /// Those with something active or waiting.
        pub sessions: usize,
        pub active: usize,
        pub waiting: usize,
        pub interrupted: usize,
        /// Replies that nobody has got yet.
        pub replies: usize,
        pub oldest_reply_ms: Option<u64>,
        pub undelivered: usize,
        pub questions: usize,
        /// Where workers take the turns: the agents that have workers or work.
        pub agents: Vec<Agent>,
        /// The first 100 pauses for rate limits.
        pub pauses: Vec<Pause>,
        /// Why the store cannot write, while it cannot.
        pub store_error: Option<String>,
        pub text: String,
    }

    pub struct Lane {
        pub name: Name,
        pub cap: usize,
        pub in_use: usize,
        pub ready: usize,
        pub paused_ms: Option<u64>,
    }

    pub struct Agent {
        pub name: Name,
        /// How many more turns its workers have asked for.
        pub idle: usize,
        /// The turns that they hold.
        pub busy: usize,
        /// The turns that wait for a worker or a slot.
        pub ready: usize,
    }

    pub struct Pause {
        pub scope: Scope,
        pub name: Name,
        pub for_ms: u64,
    }

    pub struct Runs {
        pub runs: Vec<Run>,
    }

    pub struct Defaults {
        pub settings: Settings,
    }

    pub struct Owners {
        pub owners: Vec<Owner>,
    }

    /// What one owner has made the queue keep.
    pub struct Owner {
        pub owner: Name,
        /// Messages and tasks that wait, run or are interrupted.
        pub items: u64,
        pub overrides: u64,
        pub holds: u64,
        /// All of these, with their replies and memos.
        pub bytes: u64,
    }

    /// What a token allows. This is also how it is stored.
    pub struct Grant {
        /// The token's SHA-256, in hex.
        pub id: Name,
        pub owner: Name,
        pub role: Role,
        pub session_prefix: Name,
        pub agents: Option<Vec<Name>>,
        #[serde(default)]
        pub channels: Option<Vec<Name>>,
        pub expires_at: Option<u64>,
    }

    pub struct CreatedToken {
        /// It is shown only this once.
        pub token: String,
        #[serde(flatten)]
        pub grant: Grant,
    }

    pub struct TokenPage {
        pub tokens: Vec<Grant>,
        pub next_cursor: Option<Name>,
    }
}

impl Status {
    pub(crate) fn new(status: &queue_core::Status, pauses: &[PauseStatus], store_error: Option<String>) -> Self {
        let lanes = status.lanes.iter().map(|lane| Lane {
            name: lane.name.clone(),
            cap: lane.cap,
            in_use: lane.working + lane.lent,
            ready: lane.ready,
            paused_ms: lane.paused_until.map(|until| millis(until - status.now)),
        });
        let pause = |pause: &PauseStatus| Pause {
            scope: pause.scope,
            name: pause.name.clone(),
            for_ms: millis(pause.until - status.now),
        };
        Self {
            now: status.now.as_millis(),
            lanes: lanes.collect(),
            sessions: status.sessions,
            active: status.active,
            waiting: status.waiting,
            interrupted: status.interrupted,
            replies: status.replies,
            oldest_reply_ms: status.oldest_reply.map(|made| millis(status.now - made)),
            undelivered: status.undelivered,
            questions: status.questions,
            agents: all(&status.agents),
            pauses: pauses.iter().map(pause).collect(),
            store_error,
            text: status.to_string(),
        }
    }
}

impl From<&AgentStatus> for Agent {
    fn from(&AgentStatus { ref name, idle, busy, ready, .. }: &AgentStatus) -> Self {
        Self { name: name.clone(), idle, busy, ready }
    }
}

impl From<&OwnerStatus> for Owner {
    fn from(&OwnerStatus { ref owner, items, overrides, holds, bytes, .. }: &OwnerStatus) -> Self {
        Self { owner: owner.clone(), items, overrides, holds, bytes }
    }
}
