//! What a WebSocket is sent about the sessions that it follows.

use queue_core::{Name, Notice, RunId};
use queue_tokio::{Observation, Streamed};

use super::common::all;
use super::{Address, Reply, Subject, params, results, words};

params! {
    pub struct Subscribe {
        /// Default: all.
        pub session_key: Option<Name>,
        /// Leaves out what is other owners'.
        pub owner: Option<Name>,
    }

    pub struct Select {
        /// Default: `event`, `stream` and `reply`.
        pub kinds: Vec<NotificationKind>,
    }
}

words! {
    pub enum NotificationKind {
        Event,
        Stream,
        Delta,
        Reply,
    }
}

results! {
    #[serde(tag = "method", content = "params")]
    pub enum Notification {
        Event(Event),
        Stream(Preview),
        Delta(Delta),
        Reply(Reply),
        Missed(Missed),
    }

    /// Something that happened in the queue.
    pub struct Event {
        pub t: u64,
        /// A stable word for its kind.
        pub action: Name,
        /// The same in the manual's words, for people.
        pub label: Name,
        /// A stable word for its reason, result or state.
        pub detail: Option<Name>,
        pub text: String,
        pub session_key: Option<Name>,
        pub owner: Option<Name>,
        pub run: Option<u64>,
        pub items: Vec<Subject>,
    }

    /// A piece of a reply that is forming, in place of the last with its `number`. It comes once a second at most.
    pub struct Preview {
        #[serde(flatten)]
        pub to: Address,
        pub run: u64,
        pub number: u32,
        pub text: String,
        pub closed: bool,
    }

    /// More text of a reply that is forming, at once and as the agent gave it.
    pub struct Delta {
        pub session_key: Name,
        pub run: u64,
        /// The messages that the run started with.
        pub run_ids: Vec<Name>,
        pub text: String,
    }

    /// The client was too slow, and that many notifications were left out.
    pub struct Missed {
        pub count: u64,
    }
}

impl From<&Observation> for Event {
    fn from(Observation { at, session, owner, notice, .. }: &Observation) -> Self {
        let items = match notice {
            Notice::Started { items, summarized, .. } | Notice::Injected { items, summarized, .. } => {
                all(summarized.iter().chain(items))
            }
            _ => all(notice.subject()),
        };
        Self {
            t: at.as_millis(),
            action: Name::new_static(notice.name()),
            label: Name::new_static(notice.label()),
            detail: notice.detail().map(Name::new_static),
            text: notice.to_string(),
            session_key: session.clone(),
            owner: owner.clone(),
            run: notice.run().map(RunId::get),
            items,
        }
    }
}

impl From<&Streamed> for Preview {
    fn from(Streamed { run, to, piece, .. }: &Streamed) -> Self {
        Self {
            to: (&**to).into(),
            run: run.get(),
            number: piece.number,
            text: piece.text.clone(),
            closed: piece.closed,
        }
    }
}
