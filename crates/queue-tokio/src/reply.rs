//! What goes back to the chat.

use std::any::Any;
use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use queue_core::{Body, Delivery, Output, Retry};

use crate::driver::{Preview, RunOutput};
use crate::intent::{Intent, Intents};
use crate::{
    AbortReason, Answered, CommandReply, Error, Kind, Message, Piece, Question, ReplyId, Route, RunId, RunResult,
    Shareable, Time, Unanswered,
};

/// Why a run gave no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure<E = Error> {
    /// The agent returned this error.
    #[error("{0}")]
    Error(E),
    /// The agent panicked, with this message.
    #[error("it panicked: {0}")]
    Panic(String),
    /// The run was asked to end.
    #[error("it was aborted, because {0}")]
    Aborted(AbortReason),
    /// It failed before a restart, and a store has kept this text of why.
    #[error("{0}")]
    Restored(String),
}

impl<E> Failure<E> {
    pub(crate) fn panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self::Panic(text.unwrap_or("no message").to_owned())
    }

    /// Its text, followed by that of each error that caused it.
    pub(crate) fn with_causes(&self) -> String
    where
        E: Display + 'static,
    {
        let Self::Error(error) = self else { return self.to_string() };
        // The alternate form of an `anyhow::Error` has its causes. A boxed error has them only as sources.
        let mut text = format!("{error:#}");
        let first_source = (error as &dyn Any).downcast_ref::<Error>().and_then(|boxed| boxed.source());
        for cause in std::iter::successors(first_source, |cause| cause.source()).map(ToString::to_string) {
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        text
    }
}

/// What a turn gave. This is the [`Output`] that the core carries.
pub(crate) struct Produced<R, E> {
    pub(crate) result: Result<R, Failure<E>>,
    pub(crate) data: Option<Box<str>>,
    pub(crate) preview: Option<Arc<Preview>>,
}

impl<R: Shareable, E: Shareable> Produced<R, E> {
    pub(crate) fn of(output: Option<&Output>) -> Option<&Self> {
        output?.downcast_ref()
    }

    /// `bytes` is its size, and `text_bytes` an upper bound on the length of its text in a chat.
    pub(crate) fn into_output(self, bytes: usize, text_bytes: usize) -> RunOutput {
        let text = self.result.as_ref().ok().and_then(|answer| (answer as &dyn Any).downcast_ref::<String>());
        let is_blank = self.data.is_none() && text.is_some_and(|text| text.trim().is_empty());
        let preview_bytes = self.preview.as_ref().map_or(0, |preview| preview.truncate_to_answer(text_bytes));
        RunOutput { value: Arc::new(self), bytes: (bytes + preview_bytes) as u64, is_blank }
    }
}

/// What a callback, or the sending of a question, may return: nothing, or a result.
///
/// A block that uses `?` has to name its error: end it with `Ok::<_, queue_tokio::Error>(())`.
#[diagnostic::on_unimplemented(note = "return `()`, or a `Result` whose error implements `Display`")]
pub trait Delivered {
    /// The error's text.
    fn error(&self) -> Option<String>;
}

impl Delivered for () {
    fn error(&self) -> Option<String> {
        None
    }
}

impl<T, E: Display> Delivered for Result<T, E> {
    fn error(&self) -> Option<String> {
        // The alternate form has the causes too, for errors that keep a chain of them.
        self.as_ref().err().map(|error| format!("{error:#}"))
    }
}

/// Made by [`Reply::retry_after`] or [`Reply::give_up`], for `deliver` to return as its error or inside it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
#[must_use = "it has no effect unless `deliver` returns it as its error, or inside it"]
pub struct NotDelivered {
    cause: String,
    _intent: Intent<Retry>,
}

/// What [`Builder::stream`](crate::Builder::stream) is given.
#[derive(Debug)]
#[non_exhaustive]
pub struct Streamed<P = ()> {
    /// The run.
    pub run: RunId,
    /// The first message of the run, which has its session and route.
    pub to: Arc<Message<P>>,
    /// What to show.
    pub piece: Piece,
}

/// Anything that goes back to a chat: an answer, a failure, a command's result, an interim message, a question or a
/// notice. [`text`](Self::text) has what to post, whatever its [`kind`](Self::kind).
pub struct Reply<P = (), R = String, E = Error>(Arc<Attempt<P>>, PhantomData<fn() -> (R, E)>);

struct Attempt<P> {
    reply: Arc<queue_core::Reply<P>>,
    number: u32,
    cause: Option<Box<str>>,
    /// The reply's, or for a run that was aborted one that says so.
    output: Option<Output>,
    retries: Mutex<Intents<Retry>>,
}

impl<P: Shareable, R: Shareable, E: Shareable> Reply<P, R, E> {
    pub(crate) fn new(reply: Arc<queue_core::Reply<P>>, number: u32, cause: Option<Box<str>>) -> Self {
        let output = match reply.body {
            Body::Failure(RunResult::Aborted(reason)) => {
                let result = Err::<R, _>(Failure::<E>::Aborted(reason));
                Some(Arc::new(Produced { result, data: None, preview: None }) as Output)
            }
            _ => reply.output.clone(),
        };
        Self(Arc::new(Attempt { reply, number, cause, output, retries: Mutex::default() }), PhantomData)
    }

    pub(crate) fn kept((reply, delivery): (&Arc<queue_core::Reply<P>>, &Delivery)) -> Self {
        Self::new(reply.clone(), delivery.attempts, delivery.cause.clone())
    }

    /// Its id, which is the same at each attempt. Give it to a platform that can drop repeats.
    pub fn id(&self) -> ReplyId {
        self.0.reply.id
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.0.reply.kind()
    }

    /// Text for the chat. For a failure it is an apology that gives no internals away.
    pub fn text(&self) -> Cow<'_, str>
    where
        R: AsRef<str>,
    {
        let answer = || self.result()?.as_ref().ok().map(|answer| answer.as_ref().into());
        self.text_unless_answer().or_else(answer).unwrap_or_default()
    }

    /// The same for every kind but an answer, for a host whose answers are not text.
    pub fn text_unless_answer(&self) -> Option<Cow<'_, str>> {
        self.0.reply.body.text()
    }

    /// The message to reply to: the command, or the last one that the run started with.
    pub fn to(&self) -> &Message<P> {
        &self.0.reply.to
    }

    /// The messages that it answers.
    pub fn answers(&self) -> &[Answered] {
        &self.0.reply.answers
    }

    /// The session's key.
    pub fn session(&self) -> &str {
        self.to().session()
    }

    /// Where it goes.
    pub fn route(&self) -> &Route {
        self.to().route()
    }

    /// Whose message it replies to.
    pub fn owner(&self) -> Option<&str> {
        self.to().owner()
    }

    /// The run that made it.
    pub fn run(&self) -> Option<RunId> {
        self.0.reply.run
    }

    /// When it was made, on the clock of [`Status::now`](crate::Status::now).
    pub fn made(&self) -> Time {
        self.0.reply.made
    }

    /// For an answer or a failure: what the run answered, or why it did not.
    pub fn result(&self) -> Option<&Result<R, Failure<E>>> {
        self.produced().map(|produced| &produced.result)
    }

    /// A command's result as data. After a restart only its text is left.
    pub fn command(&self) -> Option<&CommandReply> {
        if let Body::Command { result, .. } = &self.0.reply.body { result.as_deref() } else { None }
    }

    /// A question, with its choices. A message that is [`answering`](Message::answering) this reply's id answers it.
    pub fn question(&self) -> Option<&Question> {
        if let Body::Question(question) = &self.0.reply.body { Some(question) } else { None }
    }

    /// For a notice: how many messages ended unanswered, and why.
    pub fn unanswered(&self) -> Option<&Unanswered> {
        if let Body::Notice(unanswered) = &self.0.reply.body { Some(unanswered) } else { None }
    }

    /// What a worker has given beside the text.
    pub fn data(&self) -> Option<&str> {
        match &self.0.reply.body {
            Body::Say { data, .. } => data.as_deref(),
            _ => self.produced()?.data.as_deref(),
        }
    }

    /// Whether this is an answer whose whole text the reader has already seen as a stream.
    pub fn was_streamed(&self) -> bool
    where
        R: AsRef<str>,
    {
        self.kind() == Kind::Answer && self.stream_showed(&self.text())
    }

    /// Whether the run's stream was shown with no piece lost, and ended with `text`.
    pub fn stream_showed(&self, text: &str) -> bool {
        self.produced().and_then(|produced| produced.preview.as_ref()).is_some_and(|preview| preview.has_shown(text))
    }

    /// Which attempt this is, from 1. For a reply that is listed, how many there have been.
    pub fn attempt(&self) -> u32 {
        self.0.number
    }

    /// For a reply that is listed: why its last attempt failed.
    pub fn cause(&self) -> Option<&str> {
        self.0.cause.as_deref()
    }

    /// An error for `deliver` to return, which has the next attempt come after `wait`.
    pub fn retry_after(&self, wait: Duration, cause: impl Display) -> NotDelivered {
        NotDelivered { cause: cause.to_string(), _intent: self.0.retries.lock().add(Retry::After(wait)) }
    }

    /// An error for `deliver` to return, which lists the reply as undelivered at once.
    pub fn give_up(&self, cause: impl Display) -> NotDelivered {
        NotDelivered { cause: cause.to_string(), _intent: self.0.retries.lock().add(Retry::Never) }
    }

    /// What the error that `deliver` has returned asks for.
    pub(crate) fn retry(&self) -> Retry {
        self.0.retries.lock().standing().unwrap_or(Retry::Backoff)
    }

    pub(crate) fn has_stream(&self) -> bool {
        self.produced().is_some_and(|produced| produced.preview.is_some())
    }

    /// Waits until what its run streamed has been shown.
    pub(crate) async fn stream_finished(&self) {
        if let Some(preview) = self.produced().and_then(|produced| produced.preview.as_ref()) {
            preview.finished().await;
        }
    }

    fn produced(&self) -> Option<&Produced<R, E>> {
        Produced::of(self.0.output.as_ref())
    }
}

impl<P, R, E> Clone for Reply<P, R, E> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<P, R, E> fmt::Debug for Reply<P, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reply = &self.0.reply;
        f.debug_struct("Reply")
            .field("id", &reply.id)
            .field("kind", &reply.kind())
            .field("to", &reply.to.item())
            .finish()
    }
}
