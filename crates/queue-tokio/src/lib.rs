//! A command queue for AI agents: one run at a time per conversation, lanes with caps across
//! conversations, and four ways to treat a message that arrives mid-run.
//!
//! ```
//! use queue_tokio::{Message, Queue, Settings};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let queue = Queue::builder(Settings::default())
//!     .deliver(|_, reply| async move { println!("{}: {}", reply.session(), reply.text()) })
//!     .agent(|_, turn| async move { Ok(format!("You said: {}", turn.prompt())) });
//!
//! let ticket = queue.submit(Message::new("telegram:42", "hello"));
//! assert_eq!(ticket.await.answer().unwrap(), "You said: hello");
//! # }
//! ```
//!
//! Start at [`Queue`] for the host's side and at [`Turn`] for the agent's. What is in the modules [`command`],
//! [`outcome`], [`settings`] and [`status`] can also be imported from here.

// From the bottom up: `store` and `driver` carry out what `queue-core` decides, the handles are what a host and an
// agent call, and `host` runs their code.
mod agent;
mod builder;
mod driver;
mod events;
mod guard;
mod host;
mod intent;
mod question;
mod queue;
pub mod remote;
mod reply;
mod run;
mod steer;
pub mod store;
mod task;
pub mod testing;
mod ticket;
mod turn;

pub use agent::Agent;
pub use async_trait::async_trait;
pub use builder::{Builder, Typed, Wired};
#[doc(no_inline)]
pub use command::*;
pub use events::{Events, Missed, Observation};
pub use guard::Guard;
#[doc(no_inline)]
pub use outcome::*;
pub use question::{Answer, AskError};
pub use queue::{Closed, Queue};
pub use queue_core::{
    Activity, Attachment, Batch, Kind, Message, Mode, Name, Piece, Question, Recovery, ReplyId, Requester, Route,
    Scope, Settings, Steering, StreamMode, Task, lane,
};
pub use reply::{Delivered, Failure, NotDelivered, Reply, Streamed};
pub use run::{Aborted, RateLimited, Run};
#[doc(no_inline)]
pub use settings::*;
#[doc(no_inline)]
pub use status::*;
pub use steer::{Steer, Steers};
#[doc(no_inline)]
pub use store::{Store, StoreError};
pub use task::{Child, TaskError, TaskTicket};
pub use ticket::{Done, Ticket};
pub use tokio_util::sync::CancellationToken;
pub use turn::Turn;

/// The typed forms of the chat commands, and what they answer.
pub mod command {
    pub use queue_core::{
        CancelError, Cancelled, Change, Command, CommandReply, Fault, Listed, Pick, ReplyKind, StopReport, Target,
    };
}

/// Where a message stands, and how it and its run end.
pub mod outcome {
    pub use queue_core::store::StoredId;
    pub use queue_core::{
        AbortReason, Admission, Answered, CallError, DropReason, ItemId, Outcome, RunId, RunResult, Unanswered, Update,
        Via,
    };
}

/// The parts of the [`Settings`], and where a value in force comes from.
pub mod settings {
    pub use queue_core::{DropPolicy, InForce, Limit, Limits, Overrides, Setting, Source, Watchdog};
}

/// What the queue is doing, and what has happened in it.
pub mod status {
    pub use queue_core::{
        AgentStatus, Diagnostic, Handover, Health, LaneStatus, Notice, OwnerStatus, PauseStatus, QuestionStatus,
        RunState, RunStatus, SessionStatus, Status, Subject, TaskState, TaskStatus, Time, Wait, WaitingItem,
    };
}

/// The error type of tasks, and of agents unless [`Builder::error`] names another.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// A payload, reply or error: anything that can cross threads.
pub trait Shareable: Send + Sync + 'static {}

impl<T: Send + Sync + 'static> Shareable for T {}
