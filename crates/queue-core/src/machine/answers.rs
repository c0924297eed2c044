//! Decides which message answers a question, and what any other message does to the open ones.

use std::sync::Arc;

use super::Machine;
use crate::state::{Entry, OpenQuestion};
use crate::store::Resolution;
use crate::text::quoted;
use crate::{
    AbortReason, Action, Admission, DropReason, Fault, ItemId, Message, Name, ReplyId, ReplyKind, RunId, Update, Work,
};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Admits a message that names `question` as its answer, or replies with why it is none.
    pub(super) fn admit_named_answer(
        &mut self,
        question: ReplyId,
        message: Message<P>,
        tag: T,
        may_answer: bool,
    ) -> Admission {
        match self.check_named_answer(question, &message, may_answer) {
            Ok(run) => self.admit_answer(run, question, message, tag),
            Err(fault) => {
                if fault == Fault::ConflictingAnswers {
                    self.void_choice(question);
                }
                self.chat_command(message, tag, Err(vec![fault]), false)
            }
        }
    }

    fn check_named_answer(&self, question: ReplyId, message: &Message<P>, may_answer: bool) -> Result<RunId, Fault> {
        let &run = self.runs.askers.get(&question).ok_or(Fault::QuestionClosed)?;
        let open = self.find_question(run, question);
        // Someone with no owner is known only by where they are.
        let is_known = message.owner().is_some() || self.is_in_chat_of(run, message);
        // A button need not repeat the agent.
        let names_other_agent = message.details().agent.is_some() && !self.is_for_asker(run, message);
        if !is_known || !self.is_asked(run, open, message) {
            Err(Fault::NotAsked)
        } else if !may_answer || names_other_agent {
            Err(Fault::NotAnAnswer)
        } else if !self.fits_question(run, question, message) {
            let choices: Vec<_> = open.stored.question.choices().iter().map(|choice| quoted(choice)).collect();
            Err(Fault::NotAChoice(choices.join(", ")))
        } else if self.contradicted_choice(question, message).is_some() {
            Err(Fault::ConflictingAnswers)
        } else if open.stored.resolution.is_some() {
            Err(Fault::QuestionClosed)
        } else {
            Ok(run)
        }
    }

    /// The delivered questions that the sender of `message` could mean without naming one.
    pub(super) fn questions_open_to(&self, message: &Message<P>) -> Vec<(RunId, ReplyId)> {
        let answerable = self.questions_in_chat(message).filter(|&(run, open)| {
            let was_shown = open.stored.is_delivered && open.delivered_after < message.item;
            was_shown && self.is_asked(run, open, message) && self.is_for_asker(run, message)
        });
        answerable.map(|(run, open)| (run, open.stored.id)).collect()
    }

    /// Whether the text of `message` is one of the question's choices, or the question has none.
    pub(super) fn fits_question(&self, run: RunId, question: ReplyId, message: &Message<P>) -> bool {
        let open = self.find_question(run, question);
        open.stored.question.choices().is_empty() || self.choice_of(open, message).is_some()
    }

    /// Whether the text of `message` is a choice of the question that it names, or of one that is open in its chat.
    pub(super) fn is_open_choice(&self, message: &Message<P>) -> bool {
        let named = message.question().and_then(|id| Some(self.find_question(*self.runs.askers.get(&id)?, id)));
        let mut questions = self.questions_in_chat(message).map(|(_, open)| open).chain(named);
        questions.any(|open| self.choice_of(open, message).is_some())
    }

    /// An answer needs no quota: it frees a run, and there is one for each question.
    pub(super) fn admit_answer(&mut self, run: RunId, question: ReplyId, message: Message<P>, tag: T) -> Admission {
        let work = Work::Message(Arc::new(message));
        let admission = Admission::Steering(run);
        self.cx.emit(Action::Arrived { work: work.clone(), admission });
        let mut entry = self.new_entry(work, tag);
        entry.mode = self.resolver.mode_of(&entry.work);
        entry.standing.answered = Some(question);
        self.cx.journal.run_changed(run);
        self.take_on(&entry);
        self.restore_pending_answer(run, entry);
        admission
    }

    /// Applies an admitted `message` that answered none of its sender's `open_questions`.
    pub(super) fn apply_non_answer(&mut self, message: &Arc<Message<P>>, open_questions: &[(RunId, ReplyId)]) {
        if self.runs.askers.is_empty() || message.is_background() {
            return;
        }
        self.void_contradicted_choices(message);
        match *open_questions {
            [] => self.notify_of_approver(message),
            [(_, question)] => self.lapse(question),
            _ => self.report_command(Some(message), ReplyKind::SeveralQuestions(open_questions.len()).into()),
        }
    }

    fn notify_of_approver(&mut self, message: &Arc<Message<P>>) {
        let blocking = self.questions_in_chat(message).find(|&(run, open)| {
            let is_owner = self.chat_of(run).is_some_and(|chat| chat.requester().is_same_person(message.requester()));
            is_owner && !open.stored.is_owner_notified && !self.is_asked(run, open, message)
        });
        let Some((run, open)) = blocking else { return };
        let (question, approver) = (open.stored.id, open.stored.question.approver.clone().unwrap_or_default());
        self.runs[run].question_mut(question).stored.is_owner_notified = true;
        self.note_run_change(run);
        self.report_command(Some(message), ReplyKind::WaitsForApprover(approver).into());
    }

    // ---- Answers that their run has yet to receive

    /// Keeps `answer` until `run` has a slot.
    pub(super) fn restore_pending_answer(&mut self, run: RunId, answer: Entry<P, T>) {
        let question = answer.standing.answered.expect("an answer names its question");
        if self.runs.askers.get(&question) != Some(&run) {
            return self.return_answer(run, answer);
        }
        self.runs.answered.insert((session_of(&answer), question));
        self.resolve_question(run, question, Some(Resolution::Answered(answer.item())));
        self.runs[run].rare_mut().pending_answers.push(answer);
    }

    pub(super) fn remove_pending_answer(&mut self, run: RunId, item: ItemId) -> Entry<P, T> {
        let answer = self.runs[run].take_back(|entry| entry.item() == item).pop().expect("the answer is pending");
        self.runs.answered.remove(&(session_of(&answer), answer.standing.answered.expect("it is an answer")));
        self.cx.journal.run_changed(run);
        answer
    }

    /// Takes back a pending answer that the store has refused, which opens its question again.
    pub(super) fn take_pending_answer(&mut self, session: &Name, item: ItemId) -> Option<Entry<P, T>> {
        let resolution = Some(Resolution::Answered(item));
        let mut pending = self.answered_from(session).map(|question| (self.runs.askers[&question], question));
        let (run, question) = pending.find(|&(run, id)| self.find_question(run, id).stored.resolution == resolution)?;
        drop(pending);
        self.resolve_question(run, question, None);
        Some(self.remove_pending_answer(run, item))
    }

    /// Closes the questions whose answers are among the `withdrawn` entries.
    pub(super) fn lapse_withdrawn_answers(&mut self, run: RunId, withdrawn: &[Entry<P, T>]) {
        for entry in withdrawn {
            if let Some(question) = entry.standing.answered.filter(|id| self.runs.askers.contains_key(id)) {
                self.runs.answered.remove(&(session_of(entry), question));
                self.resolve_question(run, question, Some(Resolution::Lapsed));
            }
        }
    }

    /// Makes an answer whose question has closed an ordinary message again.
    pub(super) fn return_answer(&mut self, run: RunId, answer: Entry<P, T>) {
        match self.runs[run].abort_reason() {
            Some(AbortReason::Reset) => self.drop_entry(answer, DropReason::Reset),
            _ if self.is_closed() => self.defer(answer),
            _ => self.put_in_front(vec![(answer, Some(Update::FellBack))]),
        }
    }

    /// Voids each choice of the sender of `message`, on its route, that is pending and that it does not repeat.
    pub(super) fn void_contradicted_choices(&mut self, message: &Message<P>) {
        let contradicted = self.answered_from(&message.session).filter(|&question| {
            self.contradicted_choice(question, message).is_some_and(|answer| answer.route() == message.route())
        });
        for question in contradicted.collect::<Vec<_>>() {
            self.void_choice(question);
        }
    }

    /// The pending answer to `question`, if it is a choice of the sender of `message` that `message` does not repeat.
    fn contradicted_choice(&self, question: ReplyId, message: &Message<P>) -> Option<&Message<P>> {
        let run = self.runs.askers[&question];
        let open = self.find_question(run, question);
        let mut answers = self.runs[run].pending_answers().iter();
        let answer = answers.find(|entry| entry.standing.answered == Some(question))?.message()?;
        let choice = self.choice_of(open, answer)?;
        (answer.requester().is_same_person(message.requester()) && self.choice_of(open, message) != Some(choice))
            .then_some(answer)
    }

    fn void_choice(&mut self, question: ReplyId) {
        let run = self.runs.askers[&question];
        if let Some(Resolution::Answered(item)) = self.find_question(run, question).stored.resolution {
            let answer = self.remove_pending_answer(run, item);
            self.resolve_question(run, question, Some(Resolution::Lapsed));
            self.withdraw_question_reply(question);
            self.drop_entry(answer, DropReason::Superseded);
        }
    }

    fn answered_from(&self, session: &Name) -> impl Iterator<Item = ReplyId> {
        let first = (session.clone(), ReplyId(std::num::NonZeroU64::MIN));
        self.runs.answered.range(first..).take_while(move |(other, _)| other == session).map(|&(_, id)| id)
    }

    // ---- Who is asked, and where

    fn find_question(&self, run: RunId, id: ReplyId) -> &OpenQuestion {
        self.runs[run].questions().iter().find(|open| open.stored.id == id).expect("the run has this question")
    }

    fn choice_of<'a>(&self, open: &'a OpenQuestion, message: &Message<P>) -> Option<&'a Name> {
        open.stored.question.choice(message.text(), &self.settings().bot_names)
    }

    /// The unanswered questions that were asked in the session and on the route of `message`.
    fn questions_in_chat(&self, message: &Message<P>) -> impl Iterator<Item = (RunId, &OpenQuestion)> {
        let session = (!self.runs.askers.is_empty()).then(|| self.sessions.find(message.session())).flatten();
        let runs = self.runs.family(session.and_then(|key| self.sessions[key].first_run()));
        let runs = runs.filter(|&run| self.is_in_chat_of(run, message));
        runs.flat_map(|run| self.runs[run].unanswered().map(move |open| (run, open)))
    }

    fn is_in_chat_of(&self, run: RunId, message: &Message<P>) -> bool {
        self.chat_of(run).is_some_and(|chat| chat.session == message.session && chat.route() == message.route())
    }

    /// Whether `message` is for the agent of `run`, or of its root.
    fn is_for_asker(&self, run: RunId, message: &Message<P>) -> bool {
        let mut leads = self.runs[run].lead().message().into_iter().chain(self.chat_of(run));
        leads.any(|lead| lead.agent() == message.agent())
    }

    fn is_asked(&self, run: RunId, open: &OpenQuestion, message: &Message<P>) -> bool {
        let sender = message.requester();
        match open.stored.question.approver() {
            Some(approver) => sender.owner_name() == Some(approver) && !sender.is_guest(),
            None => self.chat_of(run).is_some_and(|chat| chat.requester().is_same_person(sender)),
        }
    }
}

fn session_of<P, T>(answer: &Entry<P, T>) -> Name {
    answer.work.session_name().expect("a message has a session").clone()
}
