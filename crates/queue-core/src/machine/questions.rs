//! A run's questions: asking one, its lapse, and giving the run its result. `answers` decides which message answers.

use std::sync::Arc;
use std::time::Duration;

use super::Machine;
use crate::state::{OpenQuestion, SessionKey, Timer};
use crate::store::{Resolution, StoredQuestion};
use crate::{
    Action, Activity, Body, Call, CallError, DropReason, Handover, ItemId, Limit, Message, Name, Question, ReplyId,
    RunId, Time,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_hours(1);

/// How long another owner's message waits behind a question whose run chose no time.
const OTHERS_WAIT: Duration = Duration::from_mins(5);

/// How many questions one run may have open.
const MAX_OPEN: u64 = 1000;

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn ask(
        &mut self,
        id: RunId,
        question: Box<Question>,
        key: Option<Name>,
    ) -> Result<Option<ReplyId>, CallError> {
        let run = self.calling_run(id)?;
        if let Some(&Call::Reply(earlier)) = key.as_ref().and_then(|key| run.call(key)) {
            return Ok(Some(earlier));
        }
        // No store keeps a task, so after a crash its answer would pass for an ordinary message.
        run.lead().message().ok_or(CallError::NoOutlet)?;
        if question.text.as_deref().is_some_and(|text| text.trim().is_empty()) {
            return Err(CallError::BlankQuestion);
        }
        if run.questions().len() as u64 >= MAX_OPEN {
            return Err(CallError::Refused(DropReason::Limit { limit: Limit::Waiting, max: MAX_OPEN }));
        }
        let reply = if question.text.is_some() {
            self.post_interim(id, Body::Question(question.clone()))?
        } else {
            self.chat_of(id).ok_or(CallError::NoOutlet)?;
            self.cx.new_reply()
        };
        self.open_question(
            id,
            StoredQuestion {
                id: reply,
                question: *question,
                asked: self.cx.now,
                is_delivered: false,
                is_owner_notified: false,
                resolution: None,
            },
        );
        if let Some(key) = key {
            self.runs[id].remember_call(key, Call::Reply(reply));
        }
        self.got_through(id);
        self.cx.emit(Action::Asked { run: id, question: reply });
        Ok(Some(reply))
    }

    pub(super) fn open_question(&mut self, id: RunId, stored: StoredQuestion) {
        self.runs.askers.insert(stored.id, id);
        self.change_doing(id, |run| {
            run.rare_mut().questions.push(OpenQuestion { stored, delivered_after: ItemId(0), is_granted: false })
        });
        self.set_next_lapse(id);
    }

    /// The message in whose chat a run speaks: its own, or if it is a child its nearest ancestor's that has a chat.
    pub(super) fn chat_of(&self, id: RunId) -> Option<&Arc<Message<P>>> {
        let mut leads = self.runs.lineage(Some(id)).filter_map(|run| self.runs[run].lead().message());
        leads.find(|message| message.parent().is_none())
    }

    /// From now on the next message of the right person answers it.
    pub(super) fn question_delivered(&mut self, question: ReplyId) -> bool {
        let Some(&id) = self.runs.askers.get(&question) else { return false };
        let mut questions = self.runs[id].rare_mut().questions.iter_mut();
        if let Some(open) = questions.find(|open| open.stored.id == question && !open.stored.is_delivered) {
            open.stored.is_delivered = true;
            open.delivered_after = ItemId(self.cx.numbers.item);
            self.note_run_change(id);
        }
        true
    }

    pub(super) fn is_question_open(&self, question: ReplyId) -> bool {
        self.unanswered_asker(question).is_some()
    }

    // ---- Results

    /// Records the result of a question. Its run receives that once it has a slot again.
    pub(super) fn resolve_question(&mut self, run: RunId, question: ReplyId, resolution: Option<Resolution>) {
        self.change_doing(run, |run| {
            let open = run.question_mut(question);
            (open.stored.resolution, open.is_granted) = (resolution, false);
        });
        self.set_next_lapse(run);
    }

    /// Gives a run its slot back, and with it the results of its questions.
    pub(super) fn resume_run(&mut self, id: RunId) {
        let resolved = self.runs[id].questions().iter().filter(|open| !open.is_granted);
        let resolved = resolved.filter_map(|open| Some((open.stored.id, open.stored.resolution?)));
        if self.runs[id].activity == Activity::Person {
            self.runs[id].activity = Activity::Other;
            return self.resume_run(id);
        }
        for (question, resolution) in resolved.collect::<Vec<_>>() {
            match resolution {
                Resolution::Lapsed => {
                    self.cx.emit(Action::Lapsed { run: id, question });
                    self.close_question(question);
                }
                Resolution::Answered(item) => {
                    let answer = self.remove_pending_answer(id, item);
                    self.change_doing(id, |run| run.question_mut(question).is_granted = true);
                    self.hand_over(id, vec![answer], Handover::Answer);
                }
            }
        }
    }

    // ---- Lapses

    /// What waits in a session can bring the lapse of its run's questions forward.
    pub(super) fn review_questions(&mut self, key: SessionKey) {
        if self.runs.askers.is_empty() {
            return;
        }
        let family = self.runs.family(self.sessions[key].first_run());
        for run in family.filter(|&run| !self.runs[run].questions().is_empty()).collect::<Vec<_>>() {
            self.set_next_lapse(run);
        }
    }

    pub(super) fn lapses_at(&self, run: RunId, stored: &StoredQuestion) -> Time {
        if let Some(timeout) = stored.question.timeout {
            return stored.asked + timeout;
        }
        let asker = self.chat_of(run).map(|chat| chat.requester());
        let lines = self.runs.lineage(Some(run)).map(|holder| &self.sessions[self.runs[holder].session].line);
        let others = lines.flat_map(|line| line.iter()).filter(|entry| {
            let sender =
                entry.message().filter(|message| !entry.held && !message.is_background()).map(Message::requester);
            sender.zip(asker).is_some_and(|(sender, asker)| !sender.is_same_person(asker))
        });
        let blocked_since = others.map(|entry| entry.standing.since.max(stored.asked)).min();
        blocked_since.map_or(Time::NEVER, |since| since + OTHERS_WAIT).min(stored.asked + DEFAULT_TIMEOUT)
    }

    fn set_next_lapse(&mut self, id: RunId) {
        let next = self.runs[id].unanswered().map(|open| self.lapses_at(id, &open.stored)).min();
        self.cx.timers.reset(&mut self.runs[id].rare_mut().next_lapse, next, Timer::Question(id));
    }

    pub(super) fn lapse_overdue(&mut self, id: RunId) {
        let overdue = self.runs[id].unanswered().filter(|open| self.lapses_at(id, &open.stored) <= self.cx.now);
        for question in overdue.map(|open| open.stored.id).collect::<Vec<_>>() {
            self.lapse(question);
        }
        self.set_next_lapse(id);
    }

    /// Tells the run to go on without an answer, unless one is on its way.
    pub(super) fn lapse(&mut self, question: ReplyId) {
        if let Some(run) = self.unanswered_asker(question) {
            self.resolve_question(run, question, Some(Resolution::Lapsed));
            self.withdraw_question_reply(question);
        }
    }

    fn unanswered_asker(&self, question: ReplyId) -> Option<RunId> {
        let &run = self.runs.askers.get(&question)?;
        self.runs[run].unanswered().any(|open| open.stored.id == question).then_some(run)
    }

    /// An answer that is on its way still comes, and a run that no longer wants it hands it back as unread.
    pub(super) fn close_question(&mut self, question: ReplyId) {
        let Some(id) = self.runs.askers.remove(&question) else { return };
        let open = self.runs[id].question_mut(question);
        let pending = open.stored.resolution.filter(|_| !open.is_granted);
        self.runs[id].last_progress = self.cx.now;
        self.change_doing(id, |run| run.close_question(question));
        self.set_next_lapse(id);
        self.withdraw_question_reply(question);
        if let Some(Resolution::Answered(item)) = pending {
            let answer = self.remove_pending_answer(id, item);
            self.return_answer(id, answer);
        }
    }

    pub(super) fn close_questions(&mut self, id: RunId) {
        while let Some(open) = self.runs[id].questions().last() {
            self.close_question(open.stored.id);
        }
    }
}
