//! What the queue is doing, as a person would ask. None of it changes anything.

use super::Machine;
use crate::state::{Entry, Lease, SessionKey};
use crate::store::Paused;
use crate::{
    AgentStatus, InForce, Message, Name, Outlet, OwnerStatus, PauseStatus, QuestionStatus, ReplyId, Requester, RunId,
    RunStatus, Scope, SessionStatus, Status, Subject, TaskState, TaskStatus, WaitingItem,
};

/// A status lists this many agents.
const MAX_AGENTS: usize = 1000;

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Whether nothing is active, lingering or waiting, and the host has no reply left to try.
    pub fn is_idle(&self) -> bool {
        self.sessions.is_empty()
            && self.unchecked.is_empty()
            && !self.outbox.is_busy()
            && (self.host.outlet != Outlet::Host || self.notices.drafts().len() == 0)
            && !self.cx.journal.has_gated()
    }

    /// The lanes and the totals. It costs nothing per session.
    pub fn status(&self) -> Status {
        let kept = self.cx.room.total();
        let (replies, oldest_reply) = self.outbox.backlog();
        Status {
            now: self.cx.now,
            is_closing: self.phase.is_closing(),
            lanes: self.lanes.status(self.settings()),
            sessions: self.sessions.named(),
            active: self.runs.len(),
            lingering: self.lingering.len(),
            waiting: self.cx.room.waiting(),
            waiting_bytes: kept.bytes,
            stored_overrides: kept.overrides as usize,
            holds: kept.holds as usize,
            interrupted: self.interrupted.len(),
            remembered_ids: self.history.ended_count(),
            replies,
            oldest_reply,
            undelivered: self.outbox.undelivered().len(),
            questions: self.runs.askers.len(),
            agents: self.describe_agents(),
        }
    }

    /// What one session is doing, or `None` if it is idle.
    pub fn session(&self, session: &str) -> Option<SessionStatus> {
        self.describe_session(self.sessions.find(session)?)
    }

    /// The sessions that are not idle, each with a cursor from which a later call can go on. Start from 0.
    /// A session that stays busy throughout is listed once.
    pub fn sessions(&self, cursor: usize) -> impl Iterator<Item = (SessionStatus, usize)> {
        self.sessions.keys_from(cursor).filter_map(|(key, next)| Some((self.describe_session(key)?, next)))
    }

    /// Every waiting or active task and child, in order of arrival.
    pub fn tasks(&self) -> Vec<TaskStatus> {
        let mut keys: Vec<_> = self.tasks_and_children.values().copied().collect();
        keys.sort();
        keys.dedup();
        let mut tasks: Vec<_> = keys.into_iter().flat_map(|key| self.describe_tasks(key)).collect();
        tasks.sort_by_key(|task| task.subject.item);
        tasks
    }

    /// The open questions, oldest first.
    pub fn questions(&self) -> impl Iterator<Item = QuestionStatus> {
        self.runs.askers.keys().filter_map(|&id| self.describe_question(id))
    }

    /// The ids above `number` of the open questions, each with the message in whose chat it was asked.
    pub fn question_ids(&self, number: u64) -> impl Iterator<Item = (ReplyId, &Message<P>)> {
        let first = ReplyId::new(number.saturating_add(1)).expect("it is above 0");
        self.runs.askers.range(first..).filter_map(|(&id, &run)| Some((id, &**self.chat_of(run)?)))
    }

    /// One open question.
    pub fn describe_question(&self, id: ReplyId) -> Option<QuestionStatus> {
        let &run = self.runs.askers.get(&id)?;
        let open = self.runs[run].unanswered().find(|open| open.stored.id == id)?;
        Some(QuestionStatus {
            id,
            subject: Subject::of_message(self.chat_of(run)?),
            run,
            question: open.stored.question.clone(),
            is_delivered: open.stored.is_delivered,
            lapses: self.lapses_at(run, &open.stored),
        })
    }

    /// The pauses for rate limits.
    pub fn pauses(&self) -> impl Iterator<Item = PauseStatus> {
        self.lanes.pauses().iter().map(|(paused, &until)| {
            let (scope, name) = match paused {
                Paused::Session(name) => (Scope::Session, name),
                Paused::Group(name) => (Scope::Group, name),
                Paused::Lane(name) => (Scope::Lane, name),
            };
            PauseStatus { scope, name: name.clone(), until }
        })
    }

    /// The `limit` owners who take the most room, the greatest first.
    pub fn owners(&self, limit: usize) -> Vec<OwnerStatus> {
        self.cx.room.greatest_owners(limit)
    }

    /// What one owner has made the queue keep.
    pub fn owner(&self, owner: &str) -> OwnerStatus {
        self.cx.room.describe(&owner.into())
    }

    /// Each setting that a message from `by` would get, and where it comes from.
    pub fn settings_in_force(&self, session: &str, channel: &str, by: &Requester) -> InForce {
        self.resolver.in_force(&session.into(), channel, by)
    }

    fn describe_agents(&self) -> Vec<AgentStatus> {
        let mut agents = self.lanes.awaited_agents(MAX_AGENTS);
        agents.extend(self.workers.wanted().take(MAX_AGENTS).chain(self.workers.busy_agents().take(MAX_AGENTS)));
        let describe = |agent: &Name| self.workers.describe(agent, self.lanes.ready_for(agent));
        agents.into_iter().take(MAX_AGENTS).map(describe).collect()
    }

    fn describe_session(&self, key: SessionKey) -> Option<SessionStatus> {
        self.describe_session_for(key, &Requester::ADMIN, usize::MAX)
    }

    pub(super) fn describe_waiting(&self, key: SessionKey, index: usize) -> WaitingItem {
        let entry = &self.sessions[key].line[index];
        WaitingItem {
            subject: Subject::of(&entry.work),
            position: index + 1,
            mode: entry.mode,
            summarized: entry.is_summarized(),
            waited: self.cx.now - entry.standing.since,
            reason: self.wait_reason(key, entry),
        }
    }

    pub(super) fn describe_run(&self, id: RunId) -> RunStatus {
        let run = &self.runs[id];
        let subject = |entry: &Entry<P, T>| Subject::of(&entry.work);
        RunStatus {
            run: id,
            lane: run.lead().lane().into(),
            state: run.state(),
            age: self.cx.now - run.started,
            silent: self.cx.now - run.last_progress,
            items: run.entries.iter().map(subject).collect(),
            unconfirmed: run
                .unconfirmed()
                .iter()
                .chain(run.unsent())
                .chain(run.pending_answers())
                .map(subject)
                .collect(),
            health: self.judge(run).map(|(health, _)| health),
            is_detached: run.lease.as_deref().is_some_and(Lease::is_detached),
        }
    }

    fn describe_tasks(&self, key: SessionKey) -> impl Iterator<Item = TaskStatus> {
        let session = &self.sessions[key];
        let active = session.runs.iter().map(|&id| (&self.runs[id].entries[0], Some(id)));
        let all = active.chain(session.line.iter().map(|entry| (entry, None)));
        all.filter(|(entry, _)| entry.mode.is_none()).map(move |(entry, run)| TaskStatus {
            subject: Subject::of(&entry.work),
            lane: entry.work.lane().into(),
            parent: entry.work.parent(),
            state: match run {
                Some(run) => TaskState::Active(run, self.runs[run].state()),
                None => TaskState::Waiting(self.wait_reason(key, entry)),
            },
        })
    }
}
