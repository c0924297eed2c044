//! A command queue for AI agents, as a pure state machine: [`Event`]s in, [`Action`]s out.
//!
//! The [`Machine`] makes every decision and has no clock, thread or I/O. Most programs use it through `queue-tokio`.
//! To drive it yourself, pass the time with each event, carry out the actions in order, and send [`Event::Tick`] at
//! [`Machine::next_deadline`]. Here is a whole loop, with an agent that answers at once and a clock that jumps:
//!
//! ```
//! use std::collections::VecDeque;
//! use std::sync::Arc;
//!
//! use queue_core::{Action, Ending, Event, Machine, Message, Mode, Outlet, Settings, Time};
//!
//! let mut queue: Machine = Machine::new(Settings::default().with_mode(Mode::Collect)).with_outlet(Outlet::Host);
//! let (mut now, mut events, mut chat) = (Time::ZERO, VecDeque::new(), Vec::new());
//! for text in ["summarize the email", "in three sentences"] {
//!     events.push_back(Event::Message { message: Message::new("telegram:42", text), tag: () });
//! }
//! loop {
//!     let event = match (events.pop_front(), queue.next_deadline()) {
//!         (Some(event), _) => event,
//!         (None, Some(deadline)) => {
//!             now = deadline; // A real host sleeps until then, or until something happens.
//!             Event::Tick
//!         }
//!         (None, None) => break,
//!     };
//!     for action in queue.handle(now, event) {
//!         match action {
//!             Action::StartTurn { run, batch, .. } => {
//!                 let answer = format!("I read {} messages.", batch.messages().len());
//!                 let (bytes, output) = (answer.len() as u64, Arc::new(answer));
//!                 events.push_back(Event::FinishWith { run, ending: Ending::Completed, lingering: false, output, bytes, is_blank: false });
//!             }
//!             Action::Deliver { reply, .. } => {
//!                 chat.extend(reply.output.as_ref().and_then(|output| output.downcast_ref::<String>()).cloned());
//!                 events.push_back(Event::Delivered(reply.id));
//!             }
//!             // A real host has more to do here, such as ending a run on `Abort`.
//!             _ => {}
//!         }
//!     }
//! }
//! assert_eq!(chat, ["I read 2 messages."]);
//! ```
//!
//! To outlast a crash, see [`store`].

mod action;
mod batch;
mod command;
pub mod duration;
mod event;
mod machine;
mod message;
mod mode;
mod notice;
mod outcome;
mod prompt;
mod question;
mod reply;
mod requester;
mod route;
mod settings;
mod state;
mod status;
pub mod store;
mod stream;
mod take;
mod task;
pub mod text;
mod time;
mod work;

pub use action::{Action, Admission, Diagnostic, Handover, Health, Receipt, Update};
pub use batch::Batch;
pub use command::{Change, Command, CommandReply, Fault, Listed, Pick, ReplyKind, StopReport};
pub use event::{Activity, Ending, Event, Recovery, Scope, Steering, Target};
pub use machine::Machine;
pub use message::{Attachment, Message, Origin};
pub use mode::{DropPolicy, Mode, UnknownChoice};
pub use notice::{Notice, Subject};
pub use outcome::{AbortReason, CallError, CancelError, Cancelled, DropReason, Outcome, RunResult, Via};
pub use question::{Asked, Question};
pub use reply::{Answered, Body, Delivery, Kind, Outlet, Output, Reader, Reply, Retry, Unanswered};
pub use requester::Requester;
pub use route::Route;
pub use settings::{InForce, Limit, Limits, Overrides, Setting, Settings, Source, Watchdog};
pub use status::{
    AgentStatus, LaneStatus, OwnerStatus, PauseStatus, QuestionStatus, RunState, RunStatus, SessionStatus, Status,
    TaskState, TaskStatus, Wait, WaitingItem,
};
pub use stream::{Piece, StreamMode, Streamer};
pub use take::{Call, Connection, Leased, ReplyFilter, TakeId, TakeReplies, TakeTurns};
pub use task::{Task, lane};
pub use time::Time;
pub use work::{ItemId, ReplyId, RunId, Work};

/// A key, id or name: a string that is cheap to clone and made from any `&str` or `String`.
pub type Name = smol_str::SmolStr;

/// The agent that a message is for unless it names another.
pub const DEFAULT_AGENT: &str = "default";

/// How long one attempt to deliver a reply may take.
pub const DELIVERY_ATTEMPT_TIMEOUT: std::time::Duration = std::time::Duration::from_mins(2);

/// For leaving out of a stored record what needs no saying.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
