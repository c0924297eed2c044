//! What can be wrong with a command.

use crate::duration::InvalidDuration;
use crate::text::count;
use crate::{DropReason, UnknownChoice};

/// One thing wrong with a command. Any words of the user's in it are shortened and quoted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// An unknown mode or drop policy.
    #[error(transparent)]
    Choice(#[from] UnknownChoice),
    /// An unknown option.
    #[error("{0} is not an option: did you mean {1}? The options are debounce, cap, drop")]
    Option(String, &'static str),
    /// An option with no `:` or `=`.
    #[error("{0} needs a colon before its value, with the form {0}:VALUE")]
    NoSeparator(&'static str),
    /// A window that is no duration.
    #[error("{0} is not a duration: {1}")]
    Duration(String, InvalidDuration),
    /// A window past the limit for chat.
    #[error("a debounce of {0} is too long: use at most 30d")]
    DurationTooLong(String),
    /// A cap that is no whole number, or past the limit for chat.
    #[error("{0} is not a cap: use a whole number from 1 to 1000")]
    Cap(String),
    /// Something after `status`, `reset` or one of its other spellings.
    #[error("{0} must stand alone after /queue")]
    NotAlone(String),
    /// `/steer` with nothing to send.
    #[error("there is nothing to send: use /steer TEXT")]
    NothingToSteer,
    /// `remove`, `front`, `now` or `edit` with the wrong arguments.
    #[error("use /queue {0}, where N is a number from /queue list")]
    Usage(&'static str),
    /// Nothing in the line is what was picked.
    #[error("there is no such waiting message: see /queue list")]
    NotWaiting,
    /// What was picked is already in a run.
    #[error("it is too late: a run has already been given that message")]
    TooLate,
    /// It answers a question that has lapsed, has its answer, or was cut off by a restart.
    #[error("it is too late: that question is no longer open")]
    QuestionClosed,
    /// It names a question that was put to somebody else.
    #[error("that question is for someone else to answer")]
    NotAsked,
    /// It names a question, and is none of its choices, which are given quoted.
    #[error("that question takes one of these answers: {0}")]
    NotAChoice(String),
    /// It names a question, and is a kind of message that never answers one.
    #[error("a message that is held, comes from a job, is for another agent or has settings answers no question")]
    NotAnAnswer,
    /// It names a question, and contradicts the sender's earlier choice, which the run had yet to receive.
    #[error("you gave two different answers, so the question is closed and neither counts")]
    ConflictingAnswers,
    /// The requester may not cancel what was picked.
    #[error("that belongs to someone else")]
    NotYours,
    /// What was picked is a task or a line of a summary.
    #[error("that is a task or has been summarized, so it can only be removed")]
    OnlyRemovable,
    /// The session has no interrupted message of that number.
    #[error("there is no such interrupted message")]
    NotInterrupted,
    /// The requester is no admin.
    #[error("only an admin may do that")]
    AdminsOnly,
    /// So many more faults, left out to keep the reply short.
    #[error("and {}", count(*.0, "more fault"))]
    More(usize),
    /// It is past a limit, or the queue is closing.
    #[error(transparent)]
    Refused(DropReason),
}
