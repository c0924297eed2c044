//! What must hold between any two events, for a simulator to check.

use super::Machine;
use super::closing::Phase;
use super::commands::override_usage;
use crate::state::{Entry, SessionKey, Timer, Usage};

type Checked = Result<(), &'static str>;

fn ensure(holds: bool, otherwise: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Checks that the parts of the state agree with each other, and says how they do not. It looks at everything,
    /// so it is for tests.
    pub fn check_invariants(&self) -> Result<(), &'static str> {
        ensure(!self.sessions.has_marked(), "a session has changed and has not been reviewed")?;
        ensure(!self.notices.has_due(), "a notice is due and has not been posted")?;
        self.sessions.keys().try_for_each(|key| self.check_session(key))?;
        let places = self.sessions.keys().filter(|&key| self.sessions[key].place.is_some()).count();
        self.lanes.check_invariants(self.runs.iter().map(|(_, run)| &run.slot), places)?;
        self.outbox.check_invariants()?;
        self.check_runs()?;
        if self.phase != Phase::Closed {
            self.check_timers()?;
        }
        self.check_room()
    }

    fn check_session(&self, key: SessionKey) -> Checked {
        let session = &self.sessions[key];
        session.line.check_invariants(self.cx.journal.has_store())?;
        ensure(!self.is_session_idle(key), "an idle session is kept")?;
        let is_own = |&run| self.runs.get(run).is_some_and(|run| run.session == key);
        ensure(session.runs.iter().all(is_own), "a session lists a run that is not its own")?;
        let is_lent = |pair: &[_]| self.runs[pair[1]].entries[0].is_child();
        ensure(session.runs.windows(2).all(is_lent), "two runs share a session")?;
        let is_going_on = session.place.is_some() || session.readiness.window().is_some();
        ensure(self.next_in_line(key).is_none() || is_going_on, "a turn is free to run, and waits for nothing")?;
        ensure(self.next_in_line(key).is_some() || session.place.is_none(), "a session has a place and no turn")
    }

    fn check_runs(&self) -> Checked {
        let mut questions = 0;
        let mut leases = 0;
        for (id, run) in self.runs.iter() {
            ensure(self.sessions[run.session].runs.contains(&id), "a run is not in its session")?;
            let is_awaited = |parent| self.runs.get(parent).is_some_and(|up| up.active_children().any(|run| run == id));
            ensure(run.parent.is_none_or(is_awaited), "a child's parent does not await it")?;
            ensure(
                run.waiting_children().all(|item| self.tasks_and_children.contains_key(&item)),
                "a waiting child is lost",
            )?;
            ensure(run.is_announced || self.cx.journal.has_gated(), "a run will never be announced")?;
            ensure(run.unsent().is_empty() || self.cx.journal.has_gated(), "a message will never be sent to its run")?;
            let fits = |entry: &Entry<P, T>| entry.standing.answered.is_some() || run.lead().may_share_run(&entry.work);
            ensure(run.all_entries().skip(1).all(fits), "a run mixes senders")?;
            questions += run.questions().len();
            leases += usize::from(run.lease.is_some());
        }
        ensure(questions == self.runs.askers.len(), "questions are miscounted")?;
        ensure(leases == self.workers.leases(), "leases are miscounted")
    }

    fn check_timers(&self) -> Checked {
        self.cx.timers.iter().try_for_each(|(at, timer)| {
            let is_alive = match timer {
                Timer::Abandon(run) | Timer::Lease(run) | Timer::Question(run) | Timer::SubagentTimeout(run) => {
                    self.runs.get(*run).is_some()
                }
                Timer::Expiry(key) | Timer::Forget(key) | Timer::Window(_, key) => self.sessions.contains(*key),
                Timer::Unpause(paused) => self.lanes.pauses().contains_key(paused),
                Timer::Reply(reply) => self.outbox.get(*reply).is_some(),
                Timer::RunTimeout | Timer::Look => !self.runs.is_empty() || !self.lingering.is_empty(),
                Timer::Shutdown | Timer::Recovery | Timer::Notice(_) | Timer::History | Timer::StoreStall => true,
            };
            ensure(is_alive, "a timer has outlived what it was for")?;
            ensure(at > self.cx.now, "a deadline has passed and has not been met")
        })
    }

    /// Counts all that is kept, anew.
    fn check_room(&self) -> Checked {
        let waiting = || self.sessions.keys().flat_map(|key| self.sessions[key].line.iter());
        ensure(waiting().count() == self.cx.room.waiting(), "what waits is miscounted")?;
        let in_runs = || self.runs.iter().flat_map(|(_, run)| run.all_entries());
        let entries = || waiting().chain(in_runs()).chain(self.interrupted.after(crate::ItemId(0)));
        let background = entries().filter(|entry| entry.mode.is_none()).count();
        ensure(background == self.tasks_and_children.len(), "tasks are miscounted")?;
        let with_ids = entries().filter(|entry| entry.message().is_some_and(|message| message.id().is_some())).count();
        // What is deferred, or may have been stored, keeps its id.
        let keeps_more = self.phase.is_closing() || self.cx.journal.is_failing();
        ensure(with_ids == self.history.open_count() || keeps_more, "ids are miscounted")?;

        let replies = self.replies().map(|(reply, _)| &**reply).chain(self.notices.drafts());
        let all = (entries().map(|entry| entry.usage()))
            .chain(self.unchecked.messages().map(|message| Usage::of_item(message.bytes())))
            .chain(self.runs.iter().filter_map(|(_, run)| Some(Usage::of_bytes(run.rare()?.streamed_bytes))))
            .chain(replies.map(|reply| Usage::of_bytes(reply.bytes())))
            .chain(self.resolver.stored_keys().map(|(session, owner)| override_usage(session, owner.as_ref())))
            .chain(self.holds.iter().map(|hold| hold.usage()));
        ensure(all.fold(self.memos.total_usage(), Usage::plus) == self.cx.room.total(), "room is miscounted")
    }
}
