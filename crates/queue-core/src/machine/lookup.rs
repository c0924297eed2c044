//! What a host needs to know about one run, message or reply. None of it changes anything.

use std::sync::Arc;

use super::Machine;
use crate::state::Entry;
use crate::store::StoredId;
use crate::{
    AbortReason, Asked, Batch, Call, Delivery, ItemId, Kind, Leased, Message, Name, Outcome, Outlet, Reply, ReplyId,
    Route, RunId, Time,
};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    // ---- Runs

    /// Whether a run is active and has children that are not yet gone.
    pub fn awaits_children(&self, run: RunId) -> bool {
        self.runs.get(run).is_some_and(|run| run.has_children())
    }

    /// Whether that child of a run, or a descendant of the child's, is not yet gone.
    pub fn awaits_child(&self, run: RunId, child: ItemId) -> bool {
        self.runs.get(run).and_then(|run| run.rare()).is_some_and(|family| {
            family.waiting_children.contains(&child) || family.active_children.values().any(|&item| item == child)
        })
    }

    /// Whether messages are on their way to a run. An [`Action::Inject`](crate::Action::Inject) or an
    /// [`Action::Withheld`](crate::Action::Withheld) follows the next commit.
    pub fn has_unsent(&self, run: RunId) -> bool {
        self.runs.get(run).is_some_and(|run| !run.unsent().is_empty())
    }

    /// Why a run has been asked to end. One that is not active has [`AbortReason::Ended`].
    pub fn abort_reason(&self, run: RunId) -> Option<AbortReason> {
        self.runs.get(run).map_or(Some(AbortReason::Ended), |run| run.abort_reason())
    }

    /// What a run's call with that key did, if it is among its latest.
    pub fn call(&self, run: RunId, key: &str) -> Option<&Call> {
        self.runs.get(run)?.call(key)
    }

    /// Those of `items` that a run has taken since its start, as the batch that they were.
    pub fn batch(&self, run: RunId, items: &[ItemId]) -> Option<Batch<P>> {
        let run = self.runs.get(run)?;
        let later = &run.entries[run.started_with..];
        let start = later.iter().position(|entry| items.contains(&entry.item()))?;
        let len = later[start..].iter().take_while(|entry| items.contains(&entry.item())).count();
        Some(Batch::lend(&later[start..start + len]))
    }

    /// Where a run's question stands.
    pub fn question(&self, run: RunId, question: ReplyId) -> Asked<P> {
        if self.runs.askers.get(&question) == Some(&run) {
            return Asked::Open;
        }
        let answers_it = |entry: &&Entry<P, T>| entry.standing.answered == Some(question);
        let answer = self.runs.get(run).and_then(|run| run.entries.iter().find(answers_it));
        answer.map_or(Asked::Lapsed, |answer| Asked::Answered(Batch::lend(std::slice::from_ref(answer))))
    }

    /// The session in which an open question was asked, and the approver that it names.
    pub fn question_address(&self, question: ReplyId) -> Option<(&str, Option<&str>)> {
        let &run = self.runs.askers.get(&question)?;
        let open = self.runs[run].questions().iter().find(|open| open.stored.id == question)?;
        Some((self.chat_of(run)?.session(), open.stored.question.approver()))
    }

    /// The lease of an active run that a worker holds.
    pub fn lease(&self, run: RunId) -> Option<&Leased> {
        self.runs.get(run).filter(|run| run.is_announced)?.lease.as_deref().map(|lease| &lease.leased)
    }

    /// Whether a worker has finished `run`, under the lease that began at `lease_started`.
    pub fn was_finished_by_worker(&self, run: RunId, lease_started: Time) -> bool {
        self.workers.finished_lease(run) == Some(lease_started)
    }

    /// What an agent has kept for a session with [`Event::Memo`](crate::Event::Memo).
    pub fn memo(&self, session: &str, agent: &str) -> Option<&str> {
        self.memos.get(&(session.into(), agent.into()))
    }

    // ---- Messages

    /// What memory has of the latest message with that id: on that route, or with `None` on any.
    pub fn remembered(&self, session: &str, route: Option<&Route>, id: &str) -> Option<StoredId> {
        let mut found = self.history.find(session, route, id)?;
        if self.interrupted.get(found.item).is_some() {
            found.outcome = Some(Name::new_static(Outcome::Interrupted.name()));
        }
        Some(found)
    }

    /// If the store has ids that memory lacks, the highest number among them in its log.
    pub fn ids_left_to_store(&self) -> Option<u64> {
        self.history.left_to_store()
    }

    // ---- Replies

    /// A reply that has not been acknowledged.
    pub fn reply(&self, id: ReplyId) -> Option<(&Arc<Reply<P>>, &Delivery)> {
        self.outbox.get(id)
    }

    /// Whether the host has yet to deliver a reply, and neither it nor one before it has failed.
    pub fn is_on_first_attempt(&self, id: ReplyId) -> bool {
        self.host.outlet == Outlet::Host && self.outbox.is_on_first_attempt(id)
    }

    /// The reply that a piece of the preview of `run` must not overtake: the first on the route of `to`, unless that is
    /// the run's own answer or failure.
    pub fn reply_ahead_of_preview(&self, run: RunId, to: &Message<P>) -> Option<ReplyId> {
        let (first, _) = self.replies_with(to).next().filter(|_| self.host.outlet == Outlet::Host)?;
        let is_own_outcome = first.run == Some(run) && matches!(first.kind(), Kind::Answer | Kind::Failure);
        (!is_own_outcome).then_some(first.id)
    }

    /// Whether that attempt to deliver a reply is still wanted.
    pub fn is_attempt_under_way(&self, id: ReplyId, attempt: u32) -> bool {
        self.outbox.is_out(id, Some(attempt))
    }

    /// Every reply that has not been acknowledged, oldest first.
    pub fn replies(&self) -> impl Iterator<Item = (&Arc<Reply<P>>, &Delivery)> {
        self.outbox.from(0)
    }

    /// Those that are on their way to the session and route of `to`, in order.
    pub fn replies_with(&self, to: &Message<P>) -> impl Iterator<Item = (&Arc<Reply<P>>, &Delivery)> + use<'_, P, T> {
        self.outbox.chain(to).filter_map(|id| self.outbox.get(id))
    }

    /// The replies that have been given up, oldest first: those `after` that one, or all.
    pub fn undelivered(&self, after: Option<ReplyId>) -> impl Iterator<Item = (&Arc<Reply<P>>, &Delivery)> {
        let start = after.map_or(std::ops::Bound::Unbounded, std::ops::Bound::Excluded);
        self.outbox.undelivered().range((start, std::ops::Bound::Unbounded)).filter_map(|&id| self.outbox.get(id))
    }
}
