//! What goes back to a chat.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{
    CommandReply, DropReason, ItemId, Message, Name, Origin, Outcome, Question, ReplyId, RunId, RunResult, Time,
    is_default,
};

/// About what a reply takes beside its texts and names.
const OVERHEAD_BYTES: u64 = 256;

/// A run's answer or error. It is the host's own value, which the queue never inspects or drops.
pub type Output = Arc<dyn Any + Send + Sync>;

/// How replies leave the queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outlet {
    /// They do not: no reply is made, and a run's output reaches only its messages' outcomes.
    #[default]
    None,
    /// The host is asked to deliver each, and a session's next turn waits for the first attempt.
    Host,
    /// Bridges take them, and nothing waits for that. A store keeps each answer for as long as its message's id.
    Bridges,
}

/// Anything that goes back to a chat. It is plain data, and the same at each attempt.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reply<P = ()> {
    /// Its id.
    pub id: ReplyId,
    /// When it was made.
    pub made: Time,
    /// The message to reply to, which has its session, route and owner.
    pub to: Arc<Message<P>>,
    /// The messages that it answers.
    pub answers: SmallVec<Answered, 1>,
    /// The run that made it.
    pub run: Option<RunId>,
    /// What it says.
    pub body: Body,
    /// An answer's value, or a failure's cause. The host stores it, if it can.
    #[serde(skip)]
    pub output: Option<Output>,
    /// The size of that.
    pub output_bytes: u64,
}

/// Names a message that a reply answers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answered {
    /// The queue's number for it.
    pub item: ItemId,
    /// The host's id for it.
    pub id: Option<Name>,
}

/// What a reply says.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    /// A run's answer, which is the reply's output.
    Answer,
    /// A run ended like this, with no answer.
    Failure(RunResult),
    /// A command's result.
    Command {
        /// As text.
        text: Box<str>,
        /// As data, which does not outlast a restart.
        #[serde(skip)]
        result: Option<Arc<CommandReply>>,
    },
    /// Something that a run said before its answer.
    Say {
        /// The text.
        text: Box<str>,
        /// More text that the queue only carries, such as JSON.
        data: Option<Box<str>>,
    },
    /// A run's question.
    Question(Box<Question>),
    /// Messages have ended unanswered.
    Notice(Unanswered),
}

/// The kinds of reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A run's answer.
    Answer,
    /// An apology for a run that gave none.
    Failure,
    /// A command's result.
    Command,
    /// Something that a run said before its answer.
    Say,
    /// A run's question.
    Question,
    /// Word of messages that ended unanswered.
    Notice,
}

/// How many messages ended unanswered, by cause. It displays as text for the chat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Unanswered {
    /// They gave way to the session's cap.
    pub overflowed: u32,
    /// They waited too long.
    pub expired: u32,
    /// They were past a limit.
    pub refused: u32,
    /// Their process or worker died.
    pub interrupted: u32,
    /// They were answered, but a restart came first and the answer's type cannot be stored.
    pub lost: u32,
}

/// How far a reply has got.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Delivery {
    /// The attempts that have begun.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// Why the last one failed.
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<Box<str>>,
    /// It has been given up, and waits to be sent again or discarded.
    #[serde(skip_serializing_if = "is_default")]
    pub undelivered: bool,
    /// Its own sender has got it in another way.
    #[serde(skip_serializing_if = "is_default")]
    pub seen: bool,
    /// When it was last sent again by hand, from which its 24 hours and its waits start over.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) resent: Option<Time>,
    /// The attempts that have failed since then.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) failures: u32,
    /// No attempt begins before this.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) not_before: Option<Time>,
    /// Set while a bridge holds it, so that the attempt outlasts a restart.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) lease: Option<AttemptLease>,
    /// The idempotency key of the call that set [`seen`](Self::seen).
    #[serde(skip_serializing_if = "is_default")]
    pub seen_key: Option<Name>,
}

/// A bridge's hold on a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AttemptLease {
    /// When the attempt times out.
    pub(crate) until: Time,
    /// Without a connection, the bridge has until `until` and need not renew.
    pub(crate) has_connection: bool,
}

/// A client of a server that has received a reply without taking it as a bridge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reader {
    /// Its id, as in [`Origin::Client`].
    pub client: Name,
    /// The owner that it acts as.
    pub owner: Name,
    /// For a user's own client: the channel on which it stands for all of that owner's clients.
    pub own_channel: Option<Name>,
}

impl Reader {
    /// Whether a reply to `message` is delivered once this reader has it.
    pub(crate) fn is_recipient_of<P>(&self, message: &Message<P>) -> bool {
        let is_own_channel = self.own_channel.as_deref() == Some(message.route().channel());
        message.owner() == Some(&self.owner)
            && match &message.details().origin {
                Some(Origin::Bridge) => false,
                Some(Origin::Client(client)) => *client == self.client || is_own_channel,
                None => is_own_channel,
            }
    }
}

/// When to try a failed delivery again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// After a second, then twice as long each time, up to five minutes.
    Backoff,
    /// After that long.
    After(Duration),
    /// It is hopeless, so the reply is undelivered.
    Never,
}

impl<P> Reply<P> {
    /// A reply to one message, from no run.
    pub(crate) fn new(id: ReplyId, made: Time, to: Arc<Message<P>>, body: Body) -> Self {
        let answers = [Answered::of(&to)].into();
        Self { id, made, to, answers, run: None, body, output: None, output_bytes: 0 }
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.body.kind()
    }

    pub(crate) fn owner(&self) -> Option<&Name> {
        self.to.requester().owner.as_ref()
    }

    /// What it says, without what it needs to get there.
    pub(crate) fn said_bytes(&self) -> u64 {
        let body = match &self.body {
            Body::Answer | Body::Failure(_) | Body::Notice(_) => 0,
            Body::Command { text, .. } => text.len(),
            Body::Say { text, data } => text.len() + data.as_deref().map_or(0, str::len),
            Body::Question(question) => question.bytes(),
        };
        self.output_bytes.saturating_add(body as u64 + OVERHEAD_BYTES)
    }

    /// What it counts as toward the limits.
    pub fn bytes(&self) -> u64 {
        // An attachment that was refused for its size must not shut its owner out.
        let to = if self.kind() == Kind::Notice { self.to.own_bytes() } else { self.to.bytes() };
        let answers: u64 = self.answers.iter().map(Answered::bytes).sum();
        self.said_bytes().saturating_add(to).saturating_add(answers)
    }
}

impl<P> Clone for Reply<P> {
    fn clone(&self) -> Self {
        Self {
            to: self.to.clone(),
            answers: self.answers.clone(),
            body: self.body.clone(),
            output: self.output.clone(),
            ..*self
        }
    }
}

impl Body {
    /// Its kind.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Answer => Kind::Answer,
            Self::Failure(_) => Kind::Failure,
            Self::Command { .. } => Kind::Command,
            Self::Say { .. } => Kind::Say,
            Self::Question(_) => Kind::Question,
            Self::Notice(_) => Kind::Notice,
        }
    }

    /// Text for the chat, unless it is an answer. For a failure it is an apology that gives no internals away.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Answer => return None,
            Self::Failure(RunResult::Aborted(reason)) => {
                format!("Sorry, the run was ended early, because {reason}.").into()
            }
            Self::Failure(RunResult::RateLimited) => "Sorry, a rate limit was reached. Please try again later.".into(),
            Self::Failure(_) => "Sorry, something went wrong and there is no answer.".into(),
            Self::Command { text, .. } | Self::Say { text, .. } => Cow::Borrowed(&**text),
            Self::Question(question) => question.text().into(),
            Self::Notice(unanswered) => unanswered.to_string().into(),
        })
    }

    /// The size of the longest of its texts.
    pub(crate) fn longest_text(&self) -> usize {
        match self {
            Self::Answer | Self::Failure(_) | Self::Notice(_) => 0,
            Self::Command { text, .. } => text.len(),
            Self::Say { text, data } => text.len().max(data.as_deref().map_or(0, str::len)),
            Self::Question(question) => question.bytes(),
        }
    }
}

impl Answered {
    pub(crate) fn of<P>(message: &Message<P>) -> Self {
        Self { item: message.item, id: message.details().id.clone() }
    }

    pub(crate) fn bytes(&self) -> u64 {
        (size_of::<ItemId>() + self.id.as_ref().map_or(0, Name::len)) as u64
    }
}

impl Kind {
    /// A stable word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Answer => "answer",
            Self::Failure => "failure",
            Self::Command => "command",
            Self::Say => "say",
            Self::Question => "question",
            Self::Notice => "notice",
        }
    }
}

impl Unanswered {
    /// One message with that outcome, if nobody asked for it and so its sender must be told.
    pub(crate) fn of(outcome: &Outcome) -> Option<Self> {
        let none = Self::default();
        match outcome {
            Outcome::Dropped(DropReason::Overflow | DropReason::Full) => Some(Self { overflowed: 1, ..none }),
            Outcome::Dropped(DropReason::Expired) => Some(Self { expired: 1, ..none }),
            Outcome::Dropped(DropReason::Limit { .. } | DropReason::OwnerLimit { .. }) => {
                Some(Self { refused: 1, ..none })
            }
            Outcome::Interrupted => Some(Self { interrupted: 1, ..none }),
            _ => None,
        }
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.overflowed = self.overflowed.saturating_add(more.overflowed);
        self.expired = self.expired.saturating_add(more.expired);
        self.refused = self.refused.saturating_add(more.refused);
        self.interrupted = self.interrupted.saturating_add(more.interrupted);
        self.lost = self.lost.saturating_add(more.lost);
    }
}

impl fmt::Display for Unanswered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes = [
            (self.overflowed, "dropped, because too many were waiting"),
            (self.expired, "dropped after waiting too long"),
            (self.refused, "refused for being past a limit of size or number"),
            (self.interrupted, "interrupted, and may have been partly acted on"),
            (self.lost, "dealt with, but the answer was lost in a restart"),
        ];
        let mut opening = "Sorry, ";
        for (number, cause) in causes.into_iter().filter(|&(number, _)| number > 0) {
            let verb = if number == 1 { "was" } else { "were" };
            write!(f, "{opening}{number} of your messages {verb} {cause}.")?;
            opening = " ";
        }
        Ok(())
    }
}
