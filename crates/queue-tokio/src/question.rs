//! How a turn asks a person.

use std::ops::Deref;

use queue_core::{Asked, Event, Handover};

use crate::{Aborted, Batch, CallError, Delivered, Message, Name, Question, ReplyId, Shareable, Turn};

/// Why a question got no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// The run was asked to end.
    #[error(transparent)]
    Aborted(#[from] Aborted),
    /// The question could not be sent, for this cause.
    #[error("the question was not sent: {0}")]
    NotSent(String),
    /// Nobody answered in time. [`Turn::question`] gives `None` instead.
    #[error("nobody answered the question in time")]
    Lapsed,
}

impl From<CallError> for AskError {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Aborted(reason) => Self::Aborted(Aborted(reason)),
            other => Self::NotSent(other.to_string()),
        }
    }
}

/// The message that answered a question.
#[derive(Debug)]
pub struct Answer<P = ()> {
    batch: Batch<P>,
    choice: Option<Name>,
}

impl<P> Answer<P> {
    /// Which of the question's choices it is, spelt as the question spelt it.
    pub fn choice(&self) -> Option<&str> {
        self.choice.as_deref()
    }

    /// The message as a batch, for a prompt.
    pub fn batch(&self) -> &Batch<P> {
        &self.batch
    }
}

impl<P> Deref for Answer<P> {
    type Target = Message<P>;

    fn deref(&self) -> &Message<P> {
        &self.batch.all()[0]
    }
}

impl<P: Shareable> Turn<P> {
    /// Sends a question as a reply, after what was streamed, and waits for its answer. `None` if it lapses.
    ///
    /// Meanwhile the run keeps its session and frees its slot. If the future is dropped the question is closed, and an
    /// answer that has already come is an ordinary message.
    pub async fn question(&self, question: impl Into<Question>) -> Result<Option<Answer<P>>, AskError> {
        let question = question.into();
        let open = Open { turn: self, id: self.open_question(question.clone(), None).await? };
        Ok(self.answer_to(open.id, &question).await?)
    }

    /// The same, for a question that `send` posts by its own means. Only what arrives after that can answer it.
    pub async fn ask(&self, send: impl IntoFuture<Output: Delivered>) -> Result<Batch<P>, AskError> {
        let question = Question::sent_by_the_run();
        self.unless_aborted(self.said_all()).await?;
        let open = Open { turn: self, id: self.open_question(question.clone(), None).await? };
        if let Some(error) = self.unless_aborted(send).await?.error() {
            return Err(AskError::NotSent(error));
        }
        self.driver.send(Event::Seen(open.id));
        self.answer_to(open.id, &question).await?.map(|answer| answer.batch).ok_or(AskError::Lapsed)
    }

    pub(crate) async fn open_question(&self, question: Question, key: Option<Name>) -> Result<ReplyId, CallError> {
        self.flush_stream().await.map_err(|Aborted(reason)| CallError::Aborted(reason))?;
        let id = self.driver.call(Event::Ask { run: self.id(), question: Box::new(question), key })?;
        Ok(id.expect("a question has an id"))
    }

    pub(crate) async fn answer_to(&self, id: ReplyId, question: &Question) -> Result<Option<Answer<P>>, Aborted> {
        let look = || {
            self.driver.step(|step| match step.machine().question(self.id(), id) {
                Asked::Open => None,
                Asked::Lapsed => Some(None),
                Asked::Answered(batch) => {
                    step.mark_read(&self.control, &batch);
                    let choice = question.choice(batch.all()[0].text(), &step.machine().settings().bot_names).cloned();
                    Some(Some(Answer { batch, choice }))
                }
            })
        };
        let answer = self.unless_aborted(self.control.signals.wait_until(look)).await?;
        // An abort closes its questions, which is no lapse.
        if answer.is_none() {
            self.check()?;
        }
        Ok(answer)
    }

    /// Waits until what the turn has said has had its first attempt, so that no question overtakes it.
    async fn said_all(&self) {
        let Some(said) = self.control.signals.lock().last_said else { return };
        let has_gone = || !self.driver.step(|step| step.machine().is_on_first_attempt(said));
        self.control.signals.wait_until(|| has_gone().then_some(())).await;
    }
}

/// Closes a question that nobody waits for any more.
struct Open<'a, P: Shareable> {
    turn: &'a Turn<P>,
    id: ReplyId,
}

impl<P: Shareable> Drop for Open<'_, P> {
    fn drop(&mut self) {
        let Self { turn, id } = *self;
        turn.driver.step(|step| {
            step.handle(Event::Unask(id));
            if let Asked::Answered(answer) = step.machine().question(turn.id(), id) {
                step.hand_back_unread(&turn.control, |batch, how| {
                    how == Handover::Answer && batch.items().eq(answer.items())
                });
            }
        });
    }
}
