//! A message.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{DEFAULT_AGENT, ItemId, Mode, Name, Overrides, ReplyId, Requester, Route, RunId, Time, is_default, lane};

/// Describes something that the payload carries, such as a photo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attachment {
    /// What prompts call it.
    pub label: Name,
    /// Its size, which counts toward [`Limits::waiting_bytes`](crate::Limits::waiting_bytes).
    pub bytes: u64,
}

/// Which kind of client of a server sent a message. It decides whose [reading](crate::Reader) delivers a reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// A bridge, so only a bridge can deliver its replies.
    Bridge,
    /// The client with this id.
    Client(Name),
}

/// Text for a session, with a payload of the host's that the queue never inspects.
#[derive(Clone, Debug)]
pub struct Message<P = ()> {
    pub(crate) item: ItemId,
    pub(crate) arrived: Time,
    pub(crate) session: Name,
    text: Box<str>,
    payload: Payload<P>,
    /// Boxed, so that a message is small to move and a plain one is small to keep.
    details: Option<Box<Details>>,
}

#[derive(Clone, Debug)]
enum Payload<P> {
    Own(P),
    /// An edited message's. It cannot be moved or cloned, since a run may still borrow the original.
    Of(Arc<Message<P>>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) id: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) route: Route,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) from: Requester,
    #[serde(skip_serializing_if = "is_default")]
    sender: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    attachment: Option<Attachment>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) own: Overrides,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) literal: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) group: Option<Name>,
    #[serde(skip_serializing_if = "is_default", rename = "expire_after_ms", with = "crate::duration::optional")]
    pub(crate) expire_after: Option<Duration>,
    /// `None` for the default agent.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) agent: Option<Name>,
    /// `None` for `main`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) lane: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    metadata: Option<Box<str>>,
    /// The question that it names.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) answers: Option<ReplyId>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) parent: Option<RunId>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) origin: Option<Origin>,
}

static NO_DETAILS: Details = Details {
    id: None,
    route: Route::NONE,
    from: Requester::ANONYMOUS,
    sender: None,
    attachment: None,
    own: Overrides::NONE,
    literal: false,
    group: None,
    expire_after: None,
    agent: None,
    lane: None,
    metadata: None,
    answers: None,
    parent: None,
    origin: None,
};

impl Message {
    /// A message for the conversation that `session` names.
    pub fn new(session: impl Into<Name>, text: impl Into<Box<str>>) -> Self {
        Self {
            item: ItemId::UNSUBMITTED,
            arrived: Time::ZERO,
            session: session.into(),
            text: text.into(),
            payload: Payload::Own(()),
            details: None,
        }
    }
}

impl<P> Message<P> {
    /// Attaches the host's own data.
    pub fn with_payload<Q>(self, payload: Q) -> Message<Q> {
        let Self { item, arrived, session, text, details, .. } = self;
        Message { item, arrived, session, text, payload: Payload::Own(payload), details }
    }

    /// Gives it the chat platform's id, by which a redelivery is dropped and the message can be cancelled.
    /// An empty id is no id.
    #[must_use]
    pub fn with_id(self, id: impl Into<Name>) -> Self {
        self.edit(|details| details.id = Some(id.into()).filter(|id| !id.is_empty()))
    }

    /// Records which client of a server sent it.
    #[must_use]
    pub fn with_origin(self, origin: Origin) -> Self {
        self.edit(|details| details.origin = Some(origin))
    }

    /// Says where the answer goes.
    #[must_use]
    pub fn with_route(self, route: Route) -> Self {
        self.edit(|details| details.route = route)
    }

    /// Says whose authority it carries. A run never mixes owners.
    #[must_use]
    pub fn with_owner(self, owner: impl Into<Name>) -> Self {
        self.edit(|details| details.from.owner = Some(owner.into()))
    }

    /// Names the sender in merged prompts. Without it, they name the owner.
    #[must_use]
    pub fn with_sender(self, name: impl Into<Name>) -> Self {
        self.edit(|details| details.sender = Some(name.into()))
    }

    /// Describes an attachment that the payload carries. The text may then be empty.
    #[must_use]
    pub fn with_attachment(self, label: impl Into<Name>, bytes: u64) -> Self {
        self.edit(|details| details.attachment = Some(Attachment { label: label.into(), bytes }))
    }

    /// Gives it a mode of its own, which comes before every other setting.
    #[must_use]
    pub fn with_mode(self, mode: Mode) -> Self {
        self.with_overrides(Overrides::NONE.with_mode(mode))
    }

    /// Gives it settings of its own, as `/queue collect cap:5 TEXT` does.
    #[must_use]
    pub fn with_overrides(self, overrides: Overrides) -> Self {
        self.edit(|details| details.own = overrides.over(details.own))
    }

    /// Puts it in a group, such as a tenant. Groups take turns in a lane, and can have a cap.
    #[must_use]
    pub fn with_group(self, group: impl Into<Name>) -> Self {
        self.edit(|details| details.group = Some(group.into()))
    }

    /// Drops it as expired if it is still waiting that long after it arrived.
    #[must_use]
    pub fn with_expiry(self, after: Duration) -> Self {
        self.edit(|details| details.expire_after = Some(after))
    }

    /// Names the agent that it is for. A run never mixes agents, and a worker gets only its own agent's turns.
    #[must_use]
    pub fn with_agent(self, agent: impl Into<Name>) -> Self {
        self.edit(|details| details.agent = Some(agent.into()).filter(|agent| agent != DEFAULT_AGENT))
    }

    /// Has it take its turn in another lane than `main`, as suits a cron job that must be stored.
    #[must_use]
    pub fn with_lane(self, name: impl Into<Name>) -> Self {
        self.edit(|details| details.lane = Some(name.into()).filter(|name| name != lane::MAIN))
    }

    /// Attaches text that the queue only carries, such as JSON. Unlike a payload, it counts toward the limits.
    #[must_use]
    pub fn with_metadata(self, metadata: impl Into<Box<str>>) -> Self {
        self.edit(|details| details.metadata = Some(metadata.into()))
    }

    /// Says which question it answers, as a tap on a button does. If that is no longer open, it is told so.
    #[must_use]
    pub fn answering(self, question: ReplyId) -> Self {
        self.edit(|details| details.answers = Some(question))
    }

    /// Makes it a child of an active run, whose owner and group it takes. Its reply goes to no chat.
    #[must_use]
    pub fn with_parent(self, parent: RunId) -> Self {
        self.edit(|details| details.parent = Some(parent)).literal()
    }

    /// Gives it the rights of `by`, and their owner if they have one.
    #[must_use]
    pub fn with_requester(self, by: Requester) -> Self {
        self.edit(|details| {
            let from = &mut details.from;
            from.owner = by.owner.or(from.owner.take());
            from.admin = by.admin;
        })
    }

    /// Marks the sender as an admin, who may cancel anything and set the whole session's settings.
    #[must_use]
    pub fn from_admin(self) -> Self {
        self.edit(|details| details.from.admin = true)
    }

    /// Marks the sender as a guest, whose commands are plain text and who shares no run with a member.
    #[must_use]
    pub fn from_guest(self) -> Self {
        self.edit(|details| details.from.guest = true).literal()
    }

    /// Passes the text on as it is, even if it starts like a command.
    #[must_use]
    pub fn literal(self) -> Self {
        self.edit(|details| details.literal = true)
    }

    /// The number that the queue gave it on arrival. Zero before that.
    pub fn item(&self) -> ItemId {
        self.item
    }

    /// When it arrived, on the queue's clock.
    pub fn arrived(&self) -> Time {
        self.arrived
    }

    /// The session's key.
    pub fn session(&self) -> &str {
        &self.session
    }

    /// The text. Once submitted, it lacks any leading `/steer` or `/queue` settings.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The host's data.
    pub fn payload(&self) -> &P {
        match &self.payload {
            Payload::Own(payload) => payload,
            Payload::Of(original) => original.payload(),
        }
    }

    /// Takes the host's data back, unless the message was edited and its original is still borrowed.
    pub fn into_payload(self) -> Option<P> {
        match self.payload {
            Payload::Own(payload) => Some(payload),
            Payload::Of(original) => Arc::into_inner(original)?.into_payload(),
        }
    }

    /// The chat platform's id.
    pub fn id(&self) -> Option<&str> {
        self.details().id.as_deref()
    }

    /// Where the answer goes.
    pub fn route(&self) -> &Route {
        &self.details().route
    }

    /// Whose authority it carries.
    pub fn owner(&self) -> Option<&str> {
        self.details().from.owner.as_deref()
    }

    /// The sender's name.
    pub fn sender(&self) -> Option<&str> {
        self.details().sender.as_deref()
    }

    /// What is attached.
    pub fn attachment(&self) -> Option<&Attachment> {
        self.details().attachment.as_ref()
    }

    /// Its group.
    pub fn group(&self) -> Option<&str> {
        self.details().group.as_deref()
    }

    /// The agent that it is for.
    pub fn agent(&self) -> &str {
        self.details().agent.as_deref().unwrap_or(DEFAULT_AGENT)
    }

    /// The lane in which it takes its turn.
    pub fn lane(&self) -> &str {
        self.details().lane.as_deref().unwrap_or(lane::MAIN)
    }

    /// What [`with_metadata`](Self::with_metadata) attached.
    pub fn metadata(&self) -> Option<&str> {
        self.details().metadata.as_deref()
    }

    /// The run whose child it is.
    pub fn parent(&self) -> Option<RunId> {
        self.details().parent
    }

    /// The question that it names.
    pub fn question(&self) -> Option<ReplyId> {
        self.details().answers
    }

    /// The owner and rights of its sender.
    pub fn requester(&self) -> &Requester {
        &self.details().from
    }

    /// How long it may wait, if it has a limit of its own.
    pub fn expiry(&self) -> Option<Duration> {
        self.details().expire_after
    }

    /// Its own settings.
    pub fn overrides(&self) -> &Overrides {
        &self.details().own
    }

    /// Whether a job sent it, rather than a person.
    pub(crate) fn is_background(&self) -> bool {
        self.lane() == lane::CRON
    }

    pub(crate) fn details(&self) -> &Details {
        self.details.as_deref().unwrap_or(&NO_DETAILS)
    }

    /// Replaces a command with the text that it carried, which is not read for commands again.
    pub(crate) fn unwrapped(mut self, text_start: usize, overrides: Overrides) -> Self {
        self.text = self.text[text_start..].into();
        self.with_overrides(overrides).literal()
    }

    /// The same message with other text.
    pub(crate) fn reworded(self: &Arc<Self>, text: impl Into<Box<str>>) -> Self {
        let original = match &self.payload {
            Payload::Own(_) => self,
            Payload::Of(original) => original,
        };
        Self {
            item: self.item,
            arrived: self.arrived,
            session: self.session.clone(),
            text: text.into(),
            payload: Payload::Of(original.clone()),
            details: self.details.clone(),
        }
    }

    /// The message, and a twin without its text and metadata, which is cheap to keep after a refusal.
    pub(crate) fn with_bare_twin(mut self) -> (Self, Arc<Self>) {
        let text = std::mem::take(&mut self.text);
        let metadata = self.details.as_mut().and_then(|details| details.metadata.take());
        let bare = Arc::new(self);
        let whole = bare.reworded(text).edit(|details| details.metadata = metadata);
        (whole, bare)
    }

    /// Gives a child the owner and group of its parent.
    pub(crate) fn inheriting(self, owner: Option<Name>, group: Option<Name>) -> Self {
        self.edit(|details| {
            details.from.owner = owner;
            details.group = group;
        })
    }

    /// Whether the two may be in one run: of one route, owner, agent and lane, and both guests' or neither.
    pub(crate) fn may_share_run(&self, other: &Self) -> bool {
        let (this, other) = (self.details(), other.details());
        this.from.is_same_person(&other.from)
            && this.route == other.route
            && this.agent == other.agent
            && this.lane == other.lane
    }

    /// All that it makes the queue keep, but for its attachment. The text from before an edit stays in memory.
    pub(crate) fn own_bytes(&self) -> u64 {
        let original = if let Payload::Of(original) = &self.payload { original.text.len() } else { 0 };
        let details = self.details.as_deref().map_or(0, Details::bytes);
        (self.session.len() + self.text.len() + original + details) as u64
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.own_bytes().saturating_add(self.attachment().map_or(0, |attachment| attachment.bytes))
    }

    pub(crate) fn longest_name(&self) -> usize {
        let longest_detail = self.details.as_ref().and_then(|details| details.names().map(Name::len).max());
        self.session.len().max(longest_detail.unwrap_or(0))
    }

    fn edit(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(self.details.get_or_insert_default());
        self
    }
}

impl Details {
    fn names(&self) -> impl Iterator<Item = &Name> {
        let optional = [&self.id, &self.group, &self.from.owner, &self.sender, &self.agent, &self.lane];
        let label = self.attachment.iter().map(|attachment| &attachment.label);
        optional.into_iter().flatten().chain(self.route.names()).chain(label)
    }

    fn bytes(&self) -> usize {
        self.names().map(Name::len).sum::<usize>() + self.metadata.as_deref().map_or(0, str::len)
    }
}

/// A message as a store keeps it. The names here are part of every store's format.
#[derive(Serialize, Deserialize)]
struct Stored<'a, P> {
    item: ItemId,
    #[serde(default)]
    arrived: Time,
    session: Name,
    text: Cow<'a, str>,
    payload: P,
    details: Option<Cow<'a, Details>>,
}

impl<P: Serialize> Serialize for Message<P> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = Stored {
            item: self.item,
            arrived: self.arrived,
            session: self.session.clone(),
            text: self.text().into(),
            payload: self.payload(),
            details: self.details.as_deref().map(Cow::Borrowed),
        };
        stored.serialize(serializer)
    }
}

impl<'de, P: Deserialize<'de>> Deserialize<'de> for Message<P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { item, arrived, session, text, payload, details } = Stored::deserialize(deserializer)?;
        let details = details.map(|details| Box::new(details.into_owned()));
        Ok(Self { item, arrived, session, text: text.into(), payload: Payload::Own(payload), details })
    }
}
