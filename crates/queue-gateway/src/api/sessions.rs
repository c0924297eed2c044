//! Looking at sessions, and changing what waits.

use std::num::NonZeroUsize;

use queue_core::duration::millis;
use queue_core::{DropPolicy, Health, Mode, Name, RunId, RunStatus, SessionStatus, TaskState, TaskStatus, WaitingItem};

use super::common::{all, word};
use super::{Address, Settings, Subject, params, results, words};

params! {
    pub struct ListSessions {
        /// Only this one.
        pub session_key: Option<Name>,
        pub cursor: Option<usize>,
        /// Default: 100.
        pub limit: Option<usize>,
        pub owner: Option<Name>,
    }

    pub struct SessionSettings {
        pub session_key: Name,
        /// Whose settings to show. Default: `gateway`.
        pub channel: Option<Name>,
        #[serde(default, deserialize_with = "word")]
        pub mode: Option<Mode>,
        pub debounce_ms: Option<u64>,
        pub cap: Option<NonZeroUsize>,
        #[serde(default, deserialize_with = "word")]
        pub drop: Option<DropPolicy>,
        /// Clears what is stored.
        pub reset: Option<bool>,
        pub owner: Option<Name>,
    }

    pub struct Edit {
        pub session_key: Name,
        pub run_id: Name,
        pub message: Box<str>,
        pub owner: Option<Name>,
    }

    pub struct OneTask {
        pub item: u64,
        pub owner: Option<Name>,
    }
}

words! {
    pub enum TaskPlace {
        Waiting,
        Active,
    }
}

results! {
    /// What a command has done.
    pub struct Changed {
        pub text: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub settings: Option<Settings>,
    }

    pub struct SessionPage {
        pub sessions: Vec<Session>,
        /// Go on until it is null, even past an empty page.
        pub next_cursor: Option<usize>,
    }

    pub struct Session {
        pub session_key: Name,
        pub active: Vec<Run>,
        /// Runs that have ended and still hold it.
        pub lingering: Vec<u64>,
        pub waiting: Vec<Waiting>,
        /// How many more wait than are listed.
        pub unlisted: usize,
        pub text: String,
    }

    pub struct Run {
        pub run: u64,
        pub session_key: Option<Name>,
        pub lane: Name,
        /// What it is doing, in words.
        pub state: String,
        pub age_ms: u64,
        pub silent_ms: u64,
        /// What the watchdog makes of it, once it is old enough.
        pub health: Option<Health>,
        /// Its worker has no call open just now.
        pub detached: bool,
        pub items: Vec<Subject>,
        pub unconfirmed: Vec<Subject>,
    }

    pub struct Waiting {
        #[serde(flatten)]
        pub subject: Subject,
        pub position: usize,
        pub mode: Option<Mode>,
        pub summarized: bool,
        pub waited_ms: u64,
        /// A stable word for what it waits for.
        pub reason: Name,
        pub waits_for: String,
        /// In `queue.list`: the first 200 characters.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub text: Option<Box<str>>,
    }

    pub struct Line {
        pub waiting: Vec<Waiting>,
    }

    pub struct Tasks {
        pub tasks: Vec<Task>,
    }

    pub struct Task {
        #[serde(flatten)]
        pub subject: Subject,
        pub session_key: Option<Name>,
        pub lane: Name,
        pub parent: Option<u64>,
        pub state: TaskPlace,
        pub run: Option<u64>,
        pub text: String,
    }

    pub struct QuestionPage {
        pub questions: Vec<OpenQuestion>,
        pub next_cursor: Option<u64>,
    }

    pub struct OpenQuestion {
        pub id: u64,
        #[serde(flatten)]
        pub to: Address,
        pub run: u64,
        pub text: String,
        pub choices: Vec<Name>,
        /// Who may answer, if not its owner.
        pub approver: Option<Name>,
        pub delivered: bool,
        pub lapses_in_ms: u64,
    }

    pub struct InterruptedPage {
        pub messages: Vec<Interrupted>,
        pub next_cursor: Option<u64>,
    }

    pub struct Interrupted {
        #[serde(flatten)]
        pub address: Address,
        pub item: u64,
        pub text: String,
        pub agent: Name,
        pub arrived_at: u64,
    }
}

impl From<&SessionStatus> for Session {
    fn from(session: &SessionStatus) -> Self {
        Self {
            session_key: session.session.clone(),
            active: all(&session.runs),
            lingering: session.lingering.iter().map(|run| run.get()).collect(),
            waiting: all(&session.waiting),
            unlisted: session.unlisted,
            text: session.to_string(),
        }
    }
}

impl From<&RunStatus> for Run {
    fn from(run: &RunStatus) -> Self {
        Self {
            run: run.run.get(),
            session_key: run.items.first().and_then(|first| first.session.clone()),
            lane: run.lane.clone(),
            state: run.state.to_string(),
            age_ms: millis(run.age),
            silent_ms: millis(run.silent),
            health: run.health,
            detached: run.is_detached,
            items: all(&run.items),
            unconfirmed: all(&run.unconfirmed),
        }
    }
}

impl From<&WaitingItem> for Waiting {
    fn from(item: &WaitingItem) -> Self {
        Self {
            subject: (&item.subject).into(),
            position: item.position,
            mode: item.mode,
            summarized: item.summarized,
            waited_ms: millis(item.waited),
            reason: Name::new_static(item.reason.name()),
            waits_for: item.reason.to_string(),
            text: None,
        }
    }
}

impl From<&TaskStatus> for Task {
    fn from(task: &TaskStatus) -> Self {
        let run = if let TaskState::Active(run, _) = task.state { Some(run.get()) } else { None };
        Self {
            subject: (&task.subject).into(),
            session_key: task.subject.session.clone(),
            lane: task.lane.clone(),
            parent: task.parent.map(RunId::get),
            state: if run.is_some() { TaskPlace::Active } else { TaskPlace::Waiting },
            run,
            text: task.to_string(),
        }
    }
}

impl From<&queue_core::Message> for Interrupted {
    fn from(message: &queue_core::Message) -> Self {
        Self {
            address: message.into(),
            item: message.item().get(),
            text: message.text().into(),
            agent: message.agent().into(),
            arrived_at: message.arrived().as_millis(),
        }
    }
}
