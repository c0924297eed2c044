//! Notices in words: what happened, and why.

use std::fmt;

use crate::text::one_line;
use crate::{Admission, Handover, Health, Notice, RunId, RunResult, RunState, Subject, Via, duration};

/// A readout names at most this many messages of a batch.
const MAX_NAMED: usize = 8;

impl Notice {
    /// A stable word for its kind.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Typing { .. } => "typing",
            Self::TaskAccepted { .. } => "task",
            Self::Started { .. } => "start",
            Self::Waited { .. } => "waited",
            Self::Injected { .. } => "inject",
            Self::Seam(_) => "seam",
            Self::Doing { .. } => "doing",
            Self::Paused { .. } => "pause",
            Self::Forgotten(_) => "forget",
            Self::Deferred(_) => "defer",
            Self::Interrupted(_) => "interrupted",
            Self::Returned(_) => "return",
            Self::Summarized(_) => "fold",
            Self::Dropped { .. } => "drop",
            Self::Aborting { .. } => "abort",
            Self::Abandoned(_) => "abandon",
            Self::Resumed(_) => "resume",
            Self::Finished { .. } => "finish",
            Self::Done { .. } => "done",
            Self::Replied { .. } => "reply",
            Self::Asked { .. } => "ask",
            Self::Lapsed { .. } => "lapse",
            Self::NotDelivered { retry_in: Some(_), .. } => "redeliver",
            Self::NotDelivered { retry_in: None, .. } => "undelivered",
            Self::Detached { .. } => "detached",
            Self::Diagnostic(_) => "diagnostic",
        }
    }

    /// Its kind in the manual's words, for a readout that people see.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Typing { .. } => "message",
            Self::Injected { handover: Handover::Answer, .. } => "answered",
            Self::Injected { .. } => "steered",
            Self::Summarized(_) => "summarized",
            _ => self.name(),
        }
    }

    /// A stable word for its reason, result, activity, scope or state, if it has one.
    pub fn detail(&self) -> Option<&'static str> {
        Some(match self {
            Self::Typing { admission, .. } | Self::TaskAccepted { admission, .. } => admission.name(),
            Self::Doing { activity, .. } => activity.name(),
            Self::Paused { scope, .. } => scope.name(),
            Self::Dropped { reason, .. } => reason.name(),
            Self::Aborting { reason, .. } => reason.name(),
            Self::Finished { result, .. } | Self::Done { result, .. } => result.name(),
            Self::Diagnostic(found) => found.health.name().trim_start_matches("session."),
            _ => return None,
        })
    }

    /// The run that it is about.
    pub fn run(&self) -> Option<RunId> {
        match *self {
            Self::Started { run, .. }
            | Self::Waited { run, .. }
            | Self::Injected { run, .. }
            | Self::Seam(run)
            | Self::Doing { run, .. }
            | Self::Paused { run, .. }
            | Self::Aborting { run, .. }
            | Self::Abandoned(run)
            | Self::Resumed(run)
            | Self::Finished { run, .. }
            | Self::Asked { run, .. }
            | Self::Lapsed { run, .. }
            | Self::Detached { run, .. }
            | Self::Done { run, .. } => Some(run),
            Self::Diagnostic(ref diagnostic) => Some(diagnostic.run),
            _ => None,
        }
    }

    /// The message or task that it is about, or the first of several.
    pub fn subject(&self) -> Option<&Subject> {
        match self {
            Self::Typing { subject, .. }
            | Self::TaskAccepted { subject, .. }
            | Self::Deferred(subject)
            | Self::Interrupted(subject)
            | Self::Returned(subject)
            | Self::Summarized(subject)
            | Self::Dropped { subject, .. }
            | Self::NotDelivered { subject, .. }
            | Self::Detached { subject, .. }
            | Self::Done { subject, .. } => Some(subject),
            Self::Started { items, summarized, .. } | Self::Injected { items, summarized, .. } => {
                summarized.first().or(items.first())
            }
            Self::Replied { subject, .. } => subject.as_ref(),
            _ => None,
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |time: &_| duration::rough(*time);
        match self {
            Self::Typing { subject, admission } | Self::TaskAccepted { subject, admission } => {
                write!(f, "{subject} {admission}")
            }
            Self::Started { run, lane, items, summarized, .. } => {
                write!(f, "run {run} in {} with {}", one_line(lane, 40), batch(summarized, items))
            }
            Self::Waited { run, waited, .. } => write!(f, "run {run} was queued for {}ms", waited.as_millis()),
            Self::Injected { run, items, summarized, handover } => {
                let how = match handover {
                    Handover::Seam => "at its seam",
                    Handover::Push => "by a push, and has yet to confirm",
                    Handover::Answer => "as the answer that it waited for",
                };
                write!(f, "run {run} gets {} {how}", batch(summarized, items))
            }
            Self::Seam(run) => write!(f, "run {run} can take steering here"),
            Self::Doing { run, activity } => write!(f, "run {run} is {}", RunState::Doing(*activity)),
            Self::Paused { run, scope, duration } => {
                write!(f, "run {run} met a rate limit, so its {} pauses for {}", scope.name(), time(duration))
            }
            Self::Forgotten(session) => write!(f, "session {} starts over", one_line(session, 40)),
            Self::Deferred(subject) => write!(f, "{subject} is kept for the next start"),
            Self::Interrupted(subject) => {
                write!(f, "{subject} may have been acted on, so it waits for a retry or discard")
            }
            Self::Returned(subject) => write!(f, "{subject} waits for a later turn"),
            Self::Summarized(subject) => {
                write!(f, "{subject} is now a line of a summary: too many messages were waiting")
            }
            Self::Dropped { subject, reason } => write!(f, "{subject}: {reason}"),
            Self::Aborting { run, reason } => write!(f, "run {run}: {reason}"),
            Self::Abandoned(run) => write!(f, "run {run} ignored its abort"),
            Self::Resumed(run) => write!(f, "run {run} goes on: its children are gone"),
            Self::Finished { run, result, took } => write!(f, "run {run} {result} after {}", time(took)),
            Self::Done { subject, run, via, result } => {
                let via = match via {
                    Via::Started => "started",
                    Via::Merged => "was merged into",
                    Via::Steered => "steered",
                    Via::Summarized => "was summarized for",
                    Via::Answered => "answered",
                };
                write!(f, "{subject} {via} run {run}, which {result}")
            }
            Self::Replied { subject, reply } => {
                let what = subject.as_ref().map_or("a typed call".to_owned(), Subject::to_string);
                write!(f, "{what} was {}", if reply.is_ok() { "answered" } else { "faulty" })
            }
            Self::Asked { run, question } => write!(f, "run {run} asks question {question}"),
            Self::Lapsed { run, question } => write!(f, "run {run} goes on with no answer to question {question}"),
            Self::NotDelivered { reply, subject, cause, retry_in } => {
                write!(f, "reply {reply} to {subject} ")?;
                match retry_in {
                    Some(wait) => write!(f, "will be tried again in {}: {cause}", time(wait)),
                    None => write!(f, "is given up, and waits to be resent or discarded: {cause}"),
                }
            }
            Self::Detached { run, subject } => write!(f, "run {run} with {subject} waits for its worker to come back"),
            Self::Diagnostic(found) => {
                let state = if found.health == Health::Stuck {
                    "over".to_owned()
                } else {
                    RunState::Doing(found.activity).to_string()
                };
                let (name, age, silent) = (found.health.name(), time(&found.age), time(&found.silent));
                write!(f, "{name}: run {} is {state}, {age} old and silent for {silent}", found.run)
            }
        }
    }
}

fn batch(summarized: &[Subject], whole: &[Subject]) -> String {
    let names = |subjects: &[Subject]| {
        let more = (subjects.len() > MAX_NAMED).then(|| format!("and {} more", subjects.len() - MAX_NAMED));
        subjects.iter().take(MAX_NAMED).map(Subject::to_string).chain(more).collect::<Vec<_>>().join(" ")
    };
    match (summarized, whole) {
        ([], _) => names(whole),
        (_, []) => format!("a summary of {}", names(summarized)),
        _ => format!("a summary of {}, then {}", names(summarized), names(whole)),
    }
}

/// Its id if that is short enough to read, or else its number.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id.as_ref().filter(|id| id.len() <= 20) {
            Some(id) => f.write_str(&one_line(id, 20)),
            None => write!(f, "#{}", self.item),
        }
    }
}

impl fmt::Display for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started(run) => write!(f, "starts run {run} at once"),
            Self::Steering(run) => write!(f, "will steer run {run}"),
            Self::Waiting { position, reason } => write!(f, "is number {position} in its line, and waits for {reason}"),
            Self::Command => f.write_str("was a command"),
            Self::Checking => f.write_str("waits for the store to say whether it is a duplicate"),
            Self::Refused(reason) => write!(f, "was refused: {reason}"),
        }
    }
}

impl fmt::Display for RunResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Aborted(_) => "was aborted",
            Self::RateLimited => "failed on a rate limit",
            Self::NotStarted => "was handed back before it began",
            Self::Interrupted => "lost its worker",
        })
    }
}
