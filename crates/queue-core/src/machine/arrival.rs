//! Puts a message or task in its line, and says where it stands.

use std::sync::Arc;

use super::Machine;
use crate::state::{Entry, EntryData, Readiness, SessionKey, Usage};
use crate::{
    Action, Admission, CommandReply, DropReason, ItemId, Limit, Message, Mode, Outcome, ReplyId, ReplyKind, RunId,
    Task, Wait, Work,
};

/// How a message for the agent was written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    Plain,
    /// By `/steer TEXT` or `/queue MODE TEXT`, so it answers no question.
    Sent {
        cap_ignored: bool,
    },
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn admit(&mut self, message: Message<P>, tag: T, arrival: Arrival) -> Admission {
        if self.cx.journal.is_failing() {
            return self.refuse_message(message, tag, DropReason::Store);
        }
        if let Some(parent) = message.parent() {
            return self.admit_child(parent, message, tag);
        }
        let held = self.holds.cover_message(&message);
        let may_answer = arrival == Arrival::Plain && !held && !message.is_background();
        if let Some(question) = message.question() {
            return self.admit_named_answer(question, message, tag, may_answer);
        }
        let open_questions = if may_answer { self.questions_open_to(&message) } else { Vec::new() };
        if let [(run, question)] = open_questions[..]
            && self.fits_question(run, question, &message)
        {
            self.void_contradicted_choices(&message);
            return self.admit_answer(run, question, message, tag);
        }
        // A drain would wait for ever for what is held.
        if self.phase.refuses(message.item) || (held && self.phase.is_closing()) {
            return self.refuse_message(message, tag, DropReason::Shutdown);
        }
        if let Err(reason) = self.check_room_for(&message) {
            return self.refuse_message(message, tag, reason);
        }
        self.line_up(message, tag, held, arrival, &open_questions)
    }

    fn line_up(
        &mut self,
        message: Message<P>,
        tag: T,
        held: bool,
        arrival: Arrival,
        open_questions: &[(RunId, ReplyId)],
    ) -> Admission {
        let key = self.sessions.open(Some(&message.session));
        let layers = self.resolver.layers_of(&message);
        let mode = layers.mode().value;
        let cap = layers.cap().value;
        let burst = self.burst_for(key, &message, mode, held);
        let interrupts = mode == Mode::Interrupt && !held && burst.joins.is_none() && self.may_interrupt(key, &message);
        // What joins a burst adds nothing to the count.
        let is_over_cap = burst.joins.is_none() && self.sessions[key].line.whole() >= cap;
        let shedding = match is_over_cap.then(|| self.plan_overflow(key, &message, interrupts)).transpose() {
            Ok(shedding) => shedding,
            Err(reason) => return self.refuse_message(message, tag, reason),
        };

        let start = self.cx.actions.len();
        let message = Arc::new(message);
        let mut entry = self.new_entry(Work::Message(message.clone()), tag);
        entry.mode = Some(mode);
        entry.held = held;
        entry.standing.burst = burst.first;
        let line = &mut self.sessions.change(key).line;
        entry.standing.demoted = match burst.joins {
            Some(previous) => mode == Mode::Interrupt && line[previous].standing.demoted,
            None => mode == Mode::Interrupt && !interrupts,
        };
        line.claim_omitted(&mut entry);
        if !held {
            self.note_join(key, mode);
        }
        let index = match burst.joins {
            Some(previous) => previous + 1,
            None if interrupts => self.interrupt(key, &mut entry, cap),
            None => self.sessions[key].line.len(),
        };
        self.take_on(&entry);
        self.insert_waiting(key, index, entry);
        if let Some(shedding) = shedding {
            self.shed(key, &shedding);
        }
        if held {
            self.report_command(Some(&message), ReplyKind::WaitsForResume.into());
        }
        if arrival == (Arrival::Sent { cap_ignored: true }) {
            self.report_command(Some(&message), CommandReply { cap_ignored: true, ..ReplyKind::Sent.into() });
        }
        self.apply_non_answer(&message, open_questions);
        self.announce_arrival(start, key, Work::Message(message))
    }

    /// A message for a clear session needs no quiet window, unless it is to be collected.
    fn note_join(&mut self, key: SessionKey, mode: Mode) {
        let session = self.sessions.change(key);
        session.last_join = self.cx.now;
        if session.is_clear() {
            let readiness = if mode == Mode::Collect { Readiness::NotYet } else { Readiness::Ready };
            session.readiness.set(readiness, key, &mut self.cx.timers);
        }
    }

    fn admit_child(&mut self, parent: RunId, message: Message<P>, tag: T) -> Admission {
        let fits = self.screen_child(parent, Some(message.session())).and_then(|()| self.check_room_for(&message));
        match fits {
            Ok(()) => self.line_up_task_or_child(Work::Message(Arc::new(message)), tag),
            Err(reason) => self.refuse_message(message, tag, reason),
        }
    }

    pub(super) fn receive_task(&mut self, mut task: Task, parent: Option<RunId>, tag: T) {
        task.item = self.cx.new_item();
        task.parent = parent;
        if let Some(parent) = parent.and_then(|parent| self.runs.get(parent)) {
            task.owner = task.owner.or_else(|| parent.lead().owner_name().cloned());
            task.group = task.group.or_else(|| parent.lead().group().cloned());
        }
        let fits = self.screen_task(&task);
        let work = Work::Task(Arc::new(task));
        match fits {
            Ok(()) => _ = self.line_up_task_or_child(work, tag),
            Err(reason) => {
                self.cx.emit(Action::Arrived { work: work.clone(), admission: Admission::Refused(reason) });
                self.cx.emit(Action::End { work, tag, outcome: Outcome::Dropped(reason), output: None, reply: None });
            }
        }
    }

    fn screen_task(&mut self, task: &Task) -> Result<(), DropReason> {
        self.settings().limits.check(Limit::NameBytes, task.longest_name() as u64)?;
        match task.parent {
            Some(parent) => self.screen_child(parent, task.session())?,
            None if self.phase.refuses(task.item) => return Err(DropReason::Shutdown),
            None => {}
        }
        if task.skip_if_busy && task.session().is_some_and(|session| self.is_busy(session)) {
            return Err(DropReason::Busy);
        }
        self.make_room(task.owner.as_ref(), Usage::of_item(0))
    }

    /// For a task or a child, which has no mode and does not count toward the cap.
    fn line_up_task_or_child(&mut self, work: Work<P>, tag: T) -> Admission {
        let start = self.cx.actions.len();
        let key = self.sessions.open(work.session_name());
        let mut entry = self.new_entry(work.clone(), tag);
        entry.held = self.holds.cover(&work);
        let line = &self.sessions[key].line;
        let index = if entry.is_child() { line.children() } else { line.len() };
        self.tasks_and_children.insert(work.item(), key);
        if let Some(parent) = work.parent() {
            self.await_child(parent, work.item());
        }
        self.take_on(&entry);
        self.insert_waiting(key, index, entry);
        self.announce_arrival(start, key, work)
    }

    pub(super) fn new_entry(&self, work: Work<P>, tag: T) -> Entry<P, T> {
        let since = work.message().map_or(self.cx.now, |message| message.arrived);
        EntryData::new(work, tag, since)
    }

    /// From here on the queue answers for it, until [`end`](Self::end).
    pub(super) fn take_on(&mut self, entry: &Entry<P, T>) {
        self.cx.room.charge(entry.work.owner_name(), entry.usage());
        let Some(message) = entry.work.message() else { return };
        self.history.open(message);
        if self.cx.journal.has_store() {
            self.cx.journal.record_arrival(entry);
            self.give_receipt(entry.tag.clone(), Some(message.item));
        }
    }

    pub(super) fn insert_waiting(&mut self, key: SessionKey, index: usize, entry: Entry<P, T>) {
        self.watch_expiry(key, &entry);
        self.sessions.change(key).line.insert(index, entry, &mut self.cx);
    }

    /// Starts whatever can start, and then says where the arrival stands, ahead of all that it caused from `start` on.
    fn announce_arrival(&mut self, start: usize, key: SessionKey, work: Work<P>) -> Admission {
        self.schedule();
        let admission = self.admission(key, work.item());
        self.cx.actions.insert(start, Action::Arrived { work, admission });
        admission
    }

    fn admission(&mut self, key: SessionKey, item: ItemId) -> Admission {
        let session = &self.sessions[key];
        let Some(index) = session.line.position(item) else {
            let has_it = |run: &&RunId| self.runs[**run].first_batch().iter().any(|entry| entry.item() == item);
            return match session.runs.last().filter(has_it) {
                Some(&run) => Admission::Started(run),
                None => Admission::Steering(session.runs[0]),
            };
        };
        match self.wait_reason(key, &session.line[index]) {
            Wait::Steer(run) => {
                self.runs[run].is_awaited_by_steers = true;
                Admission::Steering(run)
            }
            reason => Admission::Waiting { position: index + 1, reason },
        }
    }
}
