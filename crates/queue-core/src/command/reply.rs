//! What commands answer, as data and as text.

use std::fmt;

use serde::Serialize;

use crate::text::{count, quoted};
use crate::{Change, Fault, InForce, Name, WaitingItem};

/// A list in chat is cut after this many lines.
const MAX_LISTED: usize = 20;

/// The answer to a command. It displays as text for the chat.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandReply {
    /// What was done.
    pub kind: ReplyKind,
    /// A cap below 1 was asked for, and ignored.
    pub cap_ignored: bool,
    /// Text or an attachment came with the command, and was not sent to the agent.
    pub not_sent: bool,
}

/// What a command did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplyKind {
    /// It reports the settings.
    Shown(InForce),
    /// It stored settings.
    Stored(InForce),
    /// It removed the stored settings.
    Cleared(InForce),
    /// It sent its text as a message. There is a reply only if a cap was ignored.
    Sent,
    /// It stopped the session.
    Stopped(StopReport),
    /// It lists what waits, in order.
    Listed(Vec<Listed>),
    /// It made this change to what was this.
    Changed(Change, Listed),
    /// It set a hold.
    Held {
        /// The hold is an admin's.
        whole_session: bool,
    },
    /// It lifted what holds it could.
    Resumed {
        /// There was one.
        was_held: bool,
        /// An admin's hold remains.
        held_by_admin: bool,
    },
    /// No command: a message has arrived under a hold.
    WaitsForResume,
    /// No command: a message has arrived while its sender's run waits for this approver.
    WaitsForApprover(Name),
    /// No command: a message has arrived while this many questions are open for its sender, so it answered none.
    SeveralQuestions(usize),
    /// It reset the session.
    SessionReset(StopReport),
    /// It put an interrupted message back in its line.
    Retried,
    /// It deleted an interrupted message.
    Discarded,
    /// It was faulty, and did nothing.
    Invalid(Vec<Fault>),
}

/// What a stop did, and what it was not allowed to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StopReport {
    /// A run is now being aborted.
    pub aborted: bool,
    /// The messages and tasks that were dropped.
    pub dropped: usize,
    /// A run that is not the requester's goes on.
    pub run_denied: bool,
    /// The messages and tasks that are not the requester's, and still wait.
    pub waiting_denied: usize,
}

/// One thing that waits, as its requester may see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// Which it is, and why it waits.
    #[serde(flatten)]
    pub waiting: WaitingItem,
    /// The start of a message's text on one line, unless it is another owner's or, in a chat, from another route.
    pub text: Option<Box<str>>,
}

impl Listed {
    /// The most that is shown of a text.
    pub const MAX_CHARS: usize = 200;
}

impl From<ReplyKind> for CommandReply {
    fn from(kind: ReplyKind) -> Self {
        Self { kind, cap_ignored: false, not_sent: false }
    }
}

impl CommandReply {
    /// Whether the command was carried out.
    pub fn is_ok(&self) -> bool {
        !matches!(self.kind, ReplyKind::Invalid(_))
    }

    /// What a stop or a reset ended.
    pub fn stop_report(&self) -> Option<StopReport> {
        if let ReplyKind::Stopped(report) | ReplyKind::SessionReset(report) = self.kind { Some(report) } else { None }
    }

    /// The settings now in force, after any valid form of `/queue` that sends no text.
    pub fn settings(&self) -> Option<&InForce> {
        match &self.kind {
            ReplyKind::Shown(settings) | ReplyKind::Stored(settings) | ReplyKind::Cleared(settings) => Some(settings),
            _ => None,
        }
    }
}

impl fmt::Display for CommandReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            ReplyKind::Shown(settings) => write!(f, "Queue settings: {settings}.")?,
            ReplyKind::Stored(settings) => write!(f, "Queue settings saved: {settings}.")?,
            ReplyKind::Cleared(settings) => write!(f, "Queue settings reset: {settings}.")?,
            ReplyKind::Sent => f.write_str("Your message was accepted.")?,
            ReplyKind::Stopped(report) => report.fmt(f)?,
            ReplyKind::Listed(all) if all.is_empty() => f.write_str("Nothing is waiting.")?,
            ReplyKind::Listed(all) => {
                f.write_str("Waiting:")?;
                for listed in all.iter().take(MAX_LISTED) {
                    write!(f, "\n{}. {listed}, waits for {}", listed.waiting.position, listed.waiting.reason)?;
                }
                if all.len() > MAX_LISTED {
                    write!(f, "\nand {} more", all.len() - MAX_LISTED)?;
                }
            }
            ReplyKind::Changed(Change::Remove, listed) => write!(f, "Removed {listed}.")?,
            ReplyKind::Changed(Change::Edit(_), listed) => write!(f, "Replaced the text of {listed}.")?,
            ReplyKind::Changed(Change::MoveToFront, listed) => {
                write!(f, "Moved {listed} as far forward as it can go.")?
            }
            ReplyKind::Changed(Change::SteerNow, listed) => write!(f, "Turned {listed} into a steer.")?,
            ReplyKind::Held { whole_session: true } => f.write_str("This session is held until /queue resume.")?,
            ReplyKind::Held { whole_session: false } => f.write_str("Your messages are held until /queue resume.")?,
            ReplyKind::Resumed { held_by_admin: true, .. } => f.write_str("An admin still holds this session.")?,
            ReplyKind::Resumed { was_held: true, .. } => f.write_str("Resumed.")?,
            ReplyKind::Resumed { .. } => f.write_str("You were holding nothing.")?,
            ReplyKind::WaitsForResume => f.write_str("Your message is kept, and is held until /queue resume.")?,
            ReplyKind::WaitsForApprover(approver) => {
                write!(f, "Your message is kept. The agent is waiting for an answer from {}.", quoted(approver))?;
            }
            ReplyKind::SeveralQuestions(open) => write!(
                f,
                "{open} questions are open, so your message answered none of them. Reply to the one that you mean."
            )?,
            ReplyKind::SessionReset(report) => write!(f, "The session was reset. {report}")?,
            ReplyKind::Retried => f.write_str("The interrupted message will run again.")?,
            ReplyKind::Discarded => f.write_str("The interrupted message was deleted.")?,
            ReplyKind::Invalid(faults) => {
                f.write_str("Nothing was changed or sent.")?;
                faults.iter().try_for_each(|fault| write!(f, "\n- {fault}."))?;
            }
        }
        if self.cap_ignored {
            f.write_str(" The cap was ignored: it must be at least 1.")?;
        }
        if self.not_sent {
            f.write_str(" What came with the command was not sent.")?;
        }
        Ok(())
    }
}

impl fmt::Display for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(mode) = self.waiting.mode else { return f.write_str("a task") };
        let text = self.text.as_deref().map_or("a message from someone or somewhere else".to_owned(), quoted);
        write!(f, "{text} ({mode}{})", if self.waiting.summarized { ", summarized" } else { "" })
    }
}

impl fmt::Display for StopReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |run: bool, waiting: usize| match (run, waiting) {
            (false, 0) => None,
            (true, 0) => Some("the active run".to_owned()),
            (false, _) => Some(count(waiting, "waiting item")),
            (true, _) => Some(format!("the active run and {}", count(waiting, "waiting item"))),
        };
        match (describe(self.aborted, self.dropped), describe(self.run_denied, self.waiting_denied)) {
            (None, None) => f.write_str("There was nothing to stop."),
            (Some(stopped), None) => write!(f, "Stopped {stopped}."),
            (None, Some(denied)) => write!(f, "Stopped nothing. Not yours to stop: {denied}."),
            (Some(stopped), Some(denied)) => write!(f, "Stopped {stopped}. Not yours to stop: {denied}."),
        }
    }
}
