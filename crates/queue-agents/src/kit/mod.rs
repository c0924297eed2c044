//! The parts that an adapter for a program needs. Every adapter in this crate is made of them.
//!
//! | To | Use |
//! |---|---|
//! | start a program, and leave none of its descendants behind | [`Program`], [`Process`] |
//! | speak JSON lines to it, and end it gracefully | [`JsonLines`] |
//! | speak JSON-RPC to one program that holds many conversations | [`Rpc`], [`SharedRpc`] |
//! | keep a bounded number of sessions loaded | [`Pool`] |
//! | stream an answer and put it together | [`Answer`] |
//! | ask a person for consent | [`Approver`], [`Details`] |
//! | pause in an outage, and keep a user's text from being a command | [`pause`], [`as_text`] |

mod answer;
mod approval;
mod lines;
mod pool;
mod process;
mod program;
mod rpc;

use std::time::Duration;

pub use answer::Answer;
pub use approval::{Approver, Details};
pub use lines::{JsonLines, Unended};
pub use pool::{Loaded, Pool, Pooled};
pub use process::{Pipes, Process, StderrTail};
pub use program::Program;
use queue_core::duration;
use queue_tokio::{Error, Name, Scope, Shareable, Turn};
pub use rpc::{Call, Listener, Rpc, SharedRpc};

/// How long a program has to end a turn that was aborted. The rest of the queue's 15 seconds is for killing it.
pub const ABORT_TIMEOUT: Duration = Duration::from_secs(10);

const USUAL_PAUSE: Duration = Duration::from_mins(1);

/// What went wrong with a program.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is named in its message")]
pub enum Fault {
    #[error("{program} cannot be started: {cause}")]
    NotStarted { program: Name, cause: String },
    #[error("{program} is gone: {cause}")]
    Gone { program: Name, cause: String },
    #[error("{program} refused {request}: {cause}")]
    Refused { program: Name, request: Name, cause: String },
    #[error("{program} sent something that cannot be read: {cause}")]
    Unreadable { program: Name, cause: String },
    #[error("{program} wrote more than {} MiB", Answer::<()>::MAX_BYTES >> 20)]
    TooLong { program: Name },
}

/// The error that pauses a turn's lane for an outage or a rate limit, which all sessions share.
///
/// The pause lasts for `wait`, or else for as long as `cause` says with "try again in 20s", or else for a minute.
pub fn pause<P: Shareable>(turn: &Turn<P>, cause: &str, wait: Option<Duration>) -> Error {
    let wait = wait.or_else(|| named_wait(cause)).unwrap_or(USUAL_PAUSE);
    turn.retry_after(Scope::Lane, wait).because(cause).into()
}

fn named_wait(cause: &str) -> Option<Duration> {
    let cause = cause.to_lowercase();
    let word = cause.rsplit_once("try again in ")?.1.split([' ', '"']).next()?.trim_end_matches(['.', ',']);
    duration::parse(word).ok().filter(|_| word.ends_with(char::is_alphabetic))
}

/// `prompt` for a program that runs a leading `/word` as a command: a space of no width comes before the slash.
pub fn as_text(prompt: String) -> String {
    // JavaScript trims the byte-order mark too.
    let start = prompt.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if start.starts_with('/') { format!("\u{200b}{prompt}") } else { prompt }
}

/// Tells the user that the program no longer has the conversation that the turn's memo names.
pub async fn say_forgotten<P: Shareable>(turn: &Turn<P>, cause: &str) {
    tracing::warn!(name: "agent.forgot", target: "queue", { session = ?turn.session(), ?cause }, "agent.forgot");
    // A host that takes no replies has only the log.
    let _ = turn.say("Our earlier conversation could not be loaded, so this is a new one.").await;
}
