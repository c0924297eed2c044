//! Chat commands: `/queue`, `/steer` and `/stop`.

mod fault;
mod options;
mod parse;
mod reply;

pub use fault::Fault;
pub(crate) use parse::{Parsed, after_mention, is_phrase, parse};
pub use reply::{CommandReply, Listed, ReplyKind, StopReport};

use crate::{ItemId, Name, Overrides};

/// What a command asks for. `/steer` is not here: it is a message with a mode of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command {
    /// `/queue`: report the settings in force.
    Show,
    /// `/queue collect cap:5`: store settings for the session, over any stored before.
    Set(Overrides),
    /// `/queue reset`: remove the stored settings.
    ClearSettings,
    /// `/stop`: drop what waits and abort the run, as far as the requester may.
    Stop,
    /// `/queue list`: show what waits.
    List,
    /// `/queue remove 2` and its like: change one thing that waits.
    Change(Pick, Change),
    /// `/queue hold`: keep the requester's messages, or for an admin the whole session, from running.
    Hold,
    /// `/queue resume`: lift the requester's hold, or for an admin every hold in the session.
    Resume,
    /// For an admin: end all the session's work, and clear its overrides and holds.
    ResetSession,
    /// Put a message that a restart interrupted back in its line.
    Retry(ItemId),
    /// Delete a message that a restart interrupted.
    Discard(ItemId),
}

impl Command {
    /// Whether it can only give room back, and so is carried out even when there is none.
    pub(crate) fn frees_room(&self) -> bool {
        matches!(self, Self::Stop | Self::ClearSettings | Self::Resume | Self::Change(_, Change::Remove))
    }
}

/// Names one thing in a session's line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pick {
    /// By its place, from 1, as `/queue list` shows it.
    Position(usize),
    /// By the queue's number for it.
    Item(ItemId),
    /// By the host's id for it.
    Id(Name),
}

/// What to do with something that waits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// `/queue remove N`: drop it.
    Remove,
    /// `/queue edit N TEXT`: replace its text. The new text is not read for commands.
    Edit(Box<str>),
    /// `/queue front N`: move it ahead of all that the requester may cancel.
    MoveToFront,
    /// `/queue now N`: make it a steer, and move it to the front in case no run takes it.
    SteerNow,
}
