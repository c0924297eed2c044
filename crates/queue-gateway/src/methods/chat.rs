//! Sending, cancelling and following.

use std::time::Duration;

use queue_core::DEFAULT_AGENT;
use queue_tokio::{
    Admission, CancelError, Cancelled, DropReason, ItemId, Message, Name, Outcome, Requester, Route, Target, Ticket,
};
use sha2::{Digest, Sha256};

use super::{Answer, check_count, once_stored, outcome};
use crate::api::GATEWAY_CHANNEL;
use crate::api::{self, Error, NewMessage, Nothing, SendStatus, Sent, Stopped};
use crate::rpc::Context;

/// A `runId` has twice this many hex digits.
const ID_BYTES: usize = 11;

pub(super) fn route(channel: Option<Name>, chat: Option<Name>, thread: Option<Name>) -> Route {
    let route = Route::new(channel.as_deref().unwrap_or(GATEWAY_CHANNEL));
    let route = maybe(route, chat, Route::with_chat);
    maybe(route, thread, Route::with_thread)
}

/// Applies `with` if there is a value.
fn maybe<T, V>(target: T, value: Option<V>, with: impl FnOnce(T, V) -> T) -> T {
    match value {
        Some(value) => with(target, value),
        None => target,
    }
}

/// The `runId` for a key, within a `scope` such as an owner and a route, so that nobody can use up another's key.
/// It is part of the store's format. With no key it is random.
pub(super) fn run_id_for(scope: (Option<&str>, &Route), key: Option<&str>) -> Answer<Name> {
    let mut hasher = Sha256::new();
    match key {
        Some("") => return Err(Error::invalid_params("idempotencyKey is empty")),
        Some(key) => {
            let (owner, route) = scope;
            let route = SortedRoute { channel: route.channel(), chat: route.chat(), thread: route.thread() };
            hasher.update(serde_json::to_vec(&(owner, route, key)).expect("strings serialize"));
        }
        None => hasher.update(uuid::Uuid::new_v4().as_bytes()),
    }
    let mut digits = [0; 2 * ID_BYTES];
    hex::encode_to_slice(&hasher.finalize()[..ID_BYTES], &mut digits).expect("it has the right length");
    Ok(str::from_utf8(&digits).expect("hex is ASCII").into())
}

#[derive(serde::Serialize)]
struct SortedRoute<'a> {
    channel: &'a str,
    chat: Option<&'a str>,
    thread: Option<&'a str>,
}

/// All of a message that is the same for a child, and for whoever sends it.
pub(super) fn compose(new: NewMessage, id: Name, route: Route) -> Answer<Message> {
    let text = new.message.or(new.attachment.as_ref().map(|_| "".into()));
    let text = text.ok_or_else(|| Error::invalid_params("message is missing"))?;
    super::check_name("agent", new.agent.as_ref())?;
    super::check_name("lane", new.lane.as_ref())?;
    let message = Message::new(new.session_key, text).with_id(id).with_route(route);
    let message = maybe(message, new.mode, Message::with_mode);
    let message = maybe(message, new.sender, Message::with_sender);
    let message = maybe(message, new.expire_after_ms.map(Duration::from_millis), Message::with_expiry);
    let message = maybe(message, new.metadata.map(api::Json::into_text), Message::with_metadata);
    let message = maybe(message, new.attachment, |message, it| message.with_attachment(it.label, it.bytes));
    let message = maybe(message, new.agent, Message::with_agent);
    let message = maybe(message, new.lane, Message::with_lane);
    let message = maybe(message, new.group, Message::with_group);
    let question =
        new.answers.map(|id| queue_tokio::ReplyId::new(id).ok_or_else(|| Error::invalid_params("answers is 0")));
    let message = maybe(message, question.transpose()?, Message::answering);
    let message = if new.guest == Some(true) { message.from_guest() } else { message };
    Ok(if new.literal == Some(true) { message.literal() } else { message })
}

/// A message that has been submitted.
struct Submitted {
    ticket: Ticket,
    by: Requester,
    session: Name,
    id: Name,
}

fn submit(cx: &Context, mut new: NewMessage) -> Answer<Submitted> {
    let caller = &cx.caller;
    caller.check_session(&new.session_key)?;
    let by = caller.requester(new.owner.take())?;
    if !caller.is_proxy() && (new.group.is_some() || new.lane.is_some() || new.guest.is_some()) {
        return Err(Error::denied("only the admin or a bridge may give group, lane or guest"));
    }
    // So that owners take turns, however many sessions one of them opens.
    new.group = new.group.or_else(|| by.owner_name().map(Name::from));
    let route = route(new.channel.take(), new.chat.take(), new.thread.take());
    caller.check_channel(route.channel())?;
    // An answer goes to the run that asked, and never starts one.
    if new.answers.is_none() || new.agent.is_some() {
        caller.check_recipient(new.agent.as_deref().unwrap_or(DEFAULT_AGENT))?;
    }
    let origin = caller.origin(route.channel());
    let id = run_id_for((by.owner_name(), &route), new.idempotency_key.as_deref())?;
    let session = new.session_key.clone();
    let follows = new.follow != Some(false);
    let message = compose(new, id.clone(), route)?.with_requester(by.clone()).with_origin(origin);
    message.question().map(|question| check_may_answer(cx, question)).transpose()?;
    let socket = cx.subscription.as_ref().filter(|_| follows);
    socket.inspect(|socket| socket.follow(cx.queue(), Some(&session), |_| {}));
    let ticket = cx.queue().submit(message);
    if let Some(socket) = socket.filter(|_| !matches!(ticket.admission(), Admission::Command | Admission::Refused(_))) {
        socket.follow(cx.queue(), Some(&session), |follow| follow.note_sender(by.owner_name()));
    }
    Ok(Submitted { ticket, by, session, id })
}

/// Outside its prefix, a token answers only a question that names its own owner as the approver.
fn check_may_answer(cx: &Context, question: queue_tokio::ReplyId) -> Answer<()> {
    let caller = &cx.caller;
    let may_answer = cx.remote().read(|machine| match machine.question_address(question) {
        Some((session, approver)) => caller.reaches(Some(session)) || approver == Some(&caller.grant.owner),
        None => true,
    });
    may_answer.then_some(()).ok_or_else(|| Error::denied("that question is in a session that this token may not use"))
}

pub(super) async fn send(cx: &Context, new: NewMessage) -> Answer<Sent> {
    acknowledge(cx, submit(cx, new)?).await
}

pub(super) async fn send_many(
    cx: &Context,
    api::NewMessages { messages }: api::NewMessages,
) -> Answer<api::Results<Sent>> {
    check_count("the number of messages", messages.len())?;
    let submitted: Vec<_> = cx.remote().together(|| messages.into_iter().map(|new| submit(cx, new)).collect());
    let mut results = Vec::with_capacity(submitted.len());
    // What duplicates were answered could be far more than was sent.
    let mut room = crate::limits::PAGE_BYTES;
    for one in submitted {
        let mut sent = async { acknowledge(cx, one?).await }.await;
        if let Ok(Sent { status: SendStatus::Duplicate, reply, data, .. }) = &mut sent {
            room = room
                .saturating_sub(reply.as_ref().map_or(0, String::len) + data.as_ref().map_or(0, |it| it.text().len()));
            if room == 0 {
                (*reply, *data) = (None, None);
            }
        }
        results.push(sent.map_err(|error| cx.explain_one_of_many(error)).into());
    }
    Ok(api::Results { results })
}

/// Fails if the message was refused, and else gives its admission once it is stored.
pub(super) async fn admitted(cx: &Context, by: &Requester, ticket: &mut Ticket) -> Answer<Admission> {
    let stored = ticket.stored().await;
    match (ticket.admission(), stored) {
        (Admission::Refused(DropReason::Duplicate { .. } | DropReason::Store), Err(cause)) => Err(cause.into()),
        (Admission::Refused(reason), Err(cause)) => {
            // This error is the sender's notice.
            outcome::note_read(cx, by, ticket.await.reply());
            Err(Error::refused(reason.name(), cause))
        }
        (admission, stored) => Ok(stored.map(|()| admission)?),
    }
}

async fn acknowledge(cx: &Context, Submitted { mut ticket, by, session, id }: Submitted) -> Answer<Sent> {
    Ok(match admitted(cx, &by, &mut ticket).await? {
        Admission::Started(run) => Sent { run: Some(run.get()), ..Sent::new(id, SendStatus::Started) },
        Admission::Steering(run) => Sent { run: Some(run.get()), ..Sent::new(id, SendStatus::Steering) },
        Admission::Waiting { position, reason } => Sent {
            position: Some(position),
            reason: Some(Name::new_static(reason.name())),
            waits_for: Some(reason.to_string()),
            ..Sent::new(id, SendStatus::Waiting)
        },
        Admission::Command => {
            let done = ticket.await;
            let result = if let Outcome::Command(result) = done.outcome() { Some(result) } else { None };
            outcome::note_read(cx, &by, done.reply());
            Sent {
                ok: result.map(|result| result.is_ok()),
                reply: result.map(ToString::to_string),
                reply_id: done.reply().map(queue_tokio::ReplyId::get),
                ..Sent::new(id, SendStatus::Command)
            }
        }
        _ => Box::pin(outcome::of_duplicate(cx, &by, &session, id)).await?,
    })
}

pub(super) async fn abort(cx: &Context, api::Abort { session_key, run_id, owner }: api::Abort) -> Answer<Stopped> {
    cx.caller.check_session(&session_key)?;
    let by = cx.caller.requester(owner)?;
    let stopped = match run_id {
        Some(id) => cancelled(cx.queue().cancel(target(session_key, id), &by)),
        None => {
            let report = cx.queue().stop(&session_key, &by);
            Ok(Stopped { aborted: report.aborted, dropped: report.dropped, text: report.to_string() })
        }
    };
    once_stored(cx, stopped).await
}

fn target(session: Name, id: Name) -> Target {
    match api::item_named(&id) {
        Some(item) => Target::Message { session, item },
        None => Target::id(session, id),
    }
}

pub(super) async fn cancel_task(cx: &Context, api::OneTask { item, owner }: api::OneTask) -> Answer<Stopped> {
    let by = cx.caller.requester(owner)?;
    let is_it = |task: &queue_tokio::TaskStatus| task.subject.item.get() == item;
    let is_in_reach = cx
        .queue()
        .tasks()
        .into_iter()
        .find(is_it)
        .is_some_and(|task| cx.caller.reaches(task.subject.session.as_deref()));
    let answer =
        if is_in_reach { cx.queue().cancel(Target::Task(ItemId::new(item)), &by) } else { Err(CancelError::NotFound) };
    once_stored(cx, cancelled(answer)).await
}

fn cancelled(answer: Result<Cancelled, CancelError>) -> Answer<Stopped> {
    match answer {
        Ok(Cancelled::Dropped) => {
            Ok(Stopped { aborted: false, dropped: 1, text: "It was waiting, and is dropped.".into() })
        }
        Ok(Cancelled::Aborting(_)) => {
            Ok(Stopped { aborted: true, dropped: 0, text: "Its run is being aborted.".into() })
        }
        Err(error @ CancelError::NotFound) => Err(Error::not_found(error)),
        Err(error @ CancelError::Denied) => Err(Error::denied(error)),
        Err(error @ CancelError::TooLate) => Err(Error::refused("too_late", error)),
    }
}

pub(super) fn typing(cx: &Context, api::InSession { session_key, owner }: api::InSession) -> Answer<Nothing> {
    cx.caller.check_session(&session_key)?;
    cx.queue().typing(&session_key, &cx.caller.requester(owner)?);
    Ok(Nothing {})
}

pub(super) fn subscribe(cx: &Context, api::Subscribe { session_key, owner }: api::Subscribe) -> Answer<Nothing> {
    cx.caller.requester(owner.clone())?;
    session_key.iter().try_for_each(|session| cx.caller.check_session(session))?;
    cx.socket()?.follow(cx.queue(), session_key.as_ref(), |follow| follow.only_owner = owner);
    Ok(Nothing {})
}

pub(super) fn unsubscribe(cx: &Context, api::Subscribe { session_key, .. }: api::Subscribe) -> Answer<Nothing> {
    cx.socket()?.unfollow(session_key.as_ref());
    Ok(Nothing {})
}

pub(super) fn select(cx: &Context, api::Select { kinds }: api::Select) -> Answer<Nothing> {
    cx.socket()?.select(cx.queue(), &kinds);
    Ok(Nothing {})
}
