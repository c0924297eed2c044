//! Answers to "what is the queue doing, and why is this waiting?"

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::text::{count, one_line};
use crate::{AbortReason, Activity, Health, Mode, Name, ReplyId, RunId, Subject, Time, duration};

/// The queue as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The time of the latest event.
    pub now: Time,
    /// It is draining or shutting down.
    pub is_closing: bool,
    /// `main`, then every other lane that is in use or has a cap set, by name.
    pub lanes: Vec<LaneStatus>,
    /// Sessions with something active, lingering or waiting.
    pub sessions: usize,
    /// Active runs.
    pub active: usize,
    /// Runs that have ended and still hold their session.
    pub lingering: usize,
    /// Waiting messages and tasks.
    pub waiting: usize,
    /// What counts toward [`Limits::waiting_bytes`](crate::Limits::waiting_bytes).
    pub waiting_bytes: u64,
    /// Overrides stored by `/queue`.
    pub stored_overrides: usize,
    /// Holds set by `/queue hold`.
    pub holds: usize,
    /// Interrupted messages that the host has yet to retry or discard.
    pub interrupted: usize,
    /// Ids of ended messages that are in memory, to tell duplicates.
    pub remembered_ids: usize,
    /// Replies that are on their way, and that nobody has got yet.
    pub replies: usize,
    /// When the oldest of those was made.
    pub oldest_reply: Option<Time>,
    /// Replies that have been given up, and that the host has yet to resend or discard.
    pub undelivered: usize,
    /// Questions that wait for their answer.
    pub questions: usize,
    /// Where workers take the turns: the first 1,000 agents that have workers or work, by name.
    pub agents: Vec<AgentStatus>,
}

/// One agent whose turns workers take.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AgentStatus {
    /// Its name.
    pub name: Name,
    /// How many more turns its workers have asked for.
    pub idle: usize,
    /// Turns that its workers hold.
    pub busy: usize,
    /// Turns that are ready, and wait for a worker or a slot.
    pub ready: usize,
}

/// What one owner has made the queue keep.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OwnerStatus {
    /// Their name.
    pub owner: Name,
    /// Messages and tasks that wait, run or are interrupted.
    pub items: u64,
    /// Stored overrides.
    pub overrides: u64,
    /// Holds.
    pub holds: u64,
    /// All of these, with their replies and memos.
    pub bytes: u64,
}

/// A pause for a rate limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PauseStatus {
    /// The kind of thing that is paused.
    pub scope: crate::Scope,
    /// The session's key, or the group's or lane's name.
    pub name: Name,
    /// When it ends.
    pub until: Time,
}

/// A question that waits for its answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QuestionStatus {
    /// Its id.
    pub id: ReplyId,
    /// The first message of the run that asks.
    pub subject: Subject,
    /// That run.
    pub run: RunId,
    /// What was asked.
    pub question: crate::Question,
    /// Whether it has been delivered, so that a message can answer it without naming it.
    pub is_delivered: bool,
    /// When it lapses, at the latest.
    pub lapses: Time,
}

/// One lane.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LaneStatus {
    /// Its name.
    pub name: Name,
    /// Its cap.
    pub cap: usize,
    /// Slots held by working runs.
    pub working: usize,
    /// Slots that waiting parents lend, and no child is using.
    pub lent: usize,
    /// Turns that are ready and wait for a slot.
    pub ready: usize,
    /// When a rate limit stops pausing it.
    pub paused_until: Option<Time>,
}

/// One session that has something active, lingering or waiting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SessionStatus {
    /// Its key.
    pub session: Name,
    /// Its active run, then any descendants to which that run has lent the session.
    pub runs: Vec<RunStatus>,
    /// Runs that have ended and still hold it.
    pub lingering: Vec<RunId>,
    /// Its line, in order.
    pub waiting: Vec<WaitingItem>,
    /// How many more wait, in a listing that is cut short.
    #[serde(skip)]
    pub unlisted: usize,
}

/// One active run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunStatus {
    /// Its number.
    pub run: RunId,
    /// Its lane.
    pub lane: Name,
    /// What it is doing.
    pub state: RunState,
    /// The time since it started.
    #[serde(rename = "age_ms", serialize_with = "crate::duration::serialize")]
    pub age: Duration,
    /// The time since its last progress.
    #[serde(rename = "silent_ms", serialize_with = "crate::duration::serialize")]
    pub silent: Duration,
    /// Its messages, or its task.
    pub items: Vec<Subject>,
    /// Pushed messages that it has not confirmed, and answers that it receives once it has a slot.
    pub unconfirmed: Vec<Subject>,
    /// What the watchdog would make of it now, once it is old enough.
    pub health: Option<Health>,
    /// Its worker has lost the connection, or has yet to come back after a restart.
    pub is_detached: bool,
}

/// What an active run is doing. It displays as an explanation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunState {
    /// What it last reported.
    Doing(Activity),
    /// It waits for its children.
    AwaitingChildren,
    /// It has been asked to end.
    Aborting(AbortReason),
}

/// One waiting message or task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WaitingItem {
    /// Which.
    pub subject: Subject,
    /// Its place in the line, from 1.
    pub position: usize,
    /// A message's mode.
    pub mode: Option<Mode>,
    /// Whether it is a line of a summary.
    pub summarized: bool,
    /// The time since it arrived.
    #[serde(rename = "waited_ms", serialize_with = "crate::duration::serialize")]
    pub waited: Duration,
    /// What holds it up, or holds up what is ahead of it.
    pub reason: Wait,
}

/// Why something waits. It displays as what is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Wait {
    /// The session's run has yet to take it as a steer.
    Steer(RunId),
    /// The session's run has yet to end.
    Run(RunId),
    /// Something that outlived this run holds the session.
    Lingering(RunId),
    /// The quiet window is open until then, unless another message extends it.
    QuietWindow(Time),
    /// Every slot of the lane is taken.
    LaneFull,
    /// The lane's cap or the total is 0.
    LanePaused,
    /// The lane has room, but the cap on all lanes together is reached.
    TotalFull,
    /// Its group has all the slots that it may have in the lane.
    GroupFull,
    /// Its owner or an admin holds it.
    Held,
    /// A rate limit pauses its session, group or lane until then.
    RateLimit(Time),
    /// A pause is over, and the first run after it has yet to show that the limit is gone.
    Probe,
    /// The store cannot write.
    Store,
    /// No worker for its agent has asked for a turn.
    Worker,
    /// The session's last answer is being delivered for the first time.
    Reply(ReplyId),
    /// The session has been reset, and the agent has yet to forget it.
    Reset,
    /// The queue has restarted, and the host has yet to decide about the interrupted messages.
    Recovery,
    /// The queue is being handed over, and its next process will start it.
    Handover,
}

/// One task, as background work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TaskStatus {
    /// Which.
    pub subject: Subject,
    /// Its lane.
    pub lane: Name,
    /// The run that awaits it.
    pub parent: Option<RunId>,
    /// Where it stands.
    pub state: TaskState,
}

/// Where a task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    /// It has not started.
    Waiting(Wait),
    /// It is this run.
    Active(RunId, RunState),
}

/// The totals, then a line for each lane.
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} active, {} waiting", count(self.sessions, "busy session"), self.active, self.waiting)?;
        for (number, what) in [(self.replies, "on the way"), (self.undelivered, "undelivered")] {
            if number > 0 {
                write!(f, ", {number} {} {what}", if number == 1 { "reply" } else { "replies" })?;
            }
        }
        for LaneStatus { name, cap, working, lent, ready, paused_until } in &self.lanes {
            write!(f, "\nlane {}: {} of {cap} slots in use, {ready} ready", one_line(name, 40), working + lent)?;
            if let Some(until) = *paused_until {
                write!(f, ", paused for {}", duration::rough(until - self.now))?;
            }
        }
        Ok(())
    }
}

/// Its key, then a line for each run and each waiting item.
impl fmt::Display for SessionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "session {}", one_line(&self.session, 40))?;
        for RunStatus { run, state, age, .. } in &self.runs {
            write!(f, "\n  run {run} is {state}, {} old", duration::rough(*age))?;
        }
        self.lingering.iter().try_for_each(|run| write!(f, "\n  run {run} has ended, and still holds the session"))?;
        for WaitingItem { subject, position, mode, summarized, reason, .. } in &self.waiting {
            let modeless = if subject.route.is_some() { "child" } else { "task" };
            let kind = mode.map_or(modeless.to_owned(), |mode| mode.to_string());
            let summary = if *summarized { ", summarized" } else { "" };
            write!(f, "\n  {position}. {subject} ({kind}{summary}) waits for {reason}")?;
        }
        if self.unlisted > 0 { write!(f, "\n  and {} more", self.unlisted) } else { Ok(()) }
    }
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {} in {}", self.subject, one_line(&self.lane, 40))?;
        if let Some(parent) = self.parent {
            write!(f, ", a child of run {parent},")?;
        }
        match self.state {
            TaskState::Waiting(reason) => write!(f, " waits for {reason}"),
            TaskState::Active(run, state) => write!(f, " is run {run}, {state}"),
        }
    }
}

impl Wait {
    /// A stable word for its kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Steer(_) => "steer",
            Self::Run(_) => "run",
            Self::Lingering(_) => "lingering",
            Self::QuietWindow(_) => "quiet_window",
            Self::LaneFull => "lane_full",
            Self::LanePaused => "lane_paused",
            Self::TotalFull => "total_full",
            Self::GroupFull => "group_full",
            Self::Held => "held",
            Self::RateLimit(_) => "rate_limit",
            Self::Probe => "probe",
            Self::Store => "store",
            Self::Worker => "worker",
            Self::Reply(_) => "reply",
            Self::Reset => "reset",
            Self::Recovery => "recovery",
            Self::Handover => "handover",
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Steer(run) => write!(f, "run {run} to take it as a steer"),
            Self::Run(run) => write!(f, "run {run} to end"),
            Self::Lingering(run) => write!(f, "what outlived run {run} to end"),
            Self::QuietWindow(_) => f.write_str("the quiet window"),
            Self::LaneFull => f.write_str("a slot in its lane"),
            Self::LanePaused => f.write_str("its lane, which is paused"),
            Self::TotalFull => f.write_str("a slot under queue.maxTotal"),
            Self::GroupFull => f.write_str("a slot under its group's cap"),
            Self::Held => f.write_str("/queue resume"),
            Self::RateLimit(_) => f.write_str("a rate limit to pass"),
            Self::Probe => f.write_str("the first run after a rate limit"),
            Self::Store => f.write_str("the store, which cannot write"),
            Self::Worker => f.write_str("a worker"),
            Self::Reply(reply) => write!(f, "reply {reply} to be delivered"),
            Self::Reset => f.write_str("the agent to forget the session"),
            Self::Recovery => f.write_str("a decision about the interrupted messages"),
            Self::Handover => f.write_str("the next process to take over"),
        }
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Doing(Activity::Other) => f.write_str("working"),
            Self::Doing(Activity::Model) => f.write_str("in a model call"),
            Self::Doing(Activity::Tool) => f.write_str("in a tool call"),
            Self::Doing(Activity::Person) => f.write_str("waiting for a person"),
            Self::AwaitingChildren => f.write_str("waiting for its children"),
            Self::Aborting(reason) => write!(f, "ending, because {reason}"),
        }
    }
}
