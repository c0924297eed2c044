//! What bridges report of replies, and the lists of them. Taking them is in `takes`.

use std::sync::Arc;
use std::time::Duration;

use queue_core::Delivery;
use queue_tokio::remote::{Remote, Retry};
use queue_tokio::{CallError, Message, Queue, Reply, ReplyId};

use super::paging::Paging;
use super::{Answer, chat, once_stored};
use crate::api::{self, Error, Nothing, ReplyPage};
use crate::limits;
use crate::rpc::Context;

type Kept<'a> = (&'a Arc<queue_core::Reply>, &'a Delivery);

/// A reply that the queue has, within the token's reach.
fn find(cx: &Context, id: u64) -> Answer<ReplyId> {
    let is_in_reach = |&id: &ReplyId| {
        cx.remote()
            .read(|machine| machine.reply(id).is_some_and(|(reply, _)| cx.caller.reaches(Some(reply.to.session()))))
    };
    ReplyId::new(id).filter(is_in_reach).ok_or_else(|| CallError::NoSuchReply.into())
}

pub(super) async fn ack(cx: &Context, api::Acknowledge { ids }: api::Acknowledge) -> Answer<Nothing> {
    if ids.len() > limits::PAGE {
        return Err(Error::invalid_params(format_args!("ids may have {} at most", limits::PAGE)));
    }
    let acknowledge = |id| match cx.remote().delivered(id) {
        Ok(()) | Err(CallError::NoSuchReply) => Ok(()),
        Err(error) => Err(error),
    };
    cx.remote().together(|| ids.into_iter().filter_map(|id| find(cx, id).ok()).try_for_each(acknowledge))?;
    once_stored(cx, Ok(Nothing {})).await
}

pub(super) fn renew(cx: &Context, api::RenewReplies { replies }: api::RenewReplies) -> Answer<api::Results<Nothing>> {
    super::check_count("the number of replies", replies.len())?;
    cx.socket()?;
    let renew = |held: &api::ReplyAttempt| {
        cx.remote().attach_reply(find(cx, held.id)?, held.attempt, cx.connection())?;
        Ok(Nothing {})
    };
    let results = replies.iter().map(|held| renew(held).map_err(|error| cx.explain_one_of_many(error)).into());
    Ok(api::Results { results: results.collect() })
}

pub(super) async fn fail(cx: &Context, params: api::FailReply) -> Answer<Nothing> {
    let retry = match (params.permanent, params.retry_after_ms) {
        (Some(true), _) => Retry::Never,
        (_, Some(wait)) => Retry::After(Duration::from_millis(wait)),
        _ => Retry::Backoff,
    };
    let cause = params.error.as_deref().unwrap_or("its bridge gave no cause");
    cx.remote().not_delivered(find(cx, params.id)?, params.attempt, retry, cause)?;
    once_stored(cx, Ok(Nothing {})).await
}

/// Resends or discards an undelivered reply.
pub(super) async fn resolve(
    cx: &Context,
    api::OneReply { id }: api::OneReply,
    how: fn(&Queue, ReplyId) -> Result<(), CallError>,
) -> Answer<Nothing> {
    let done = find(cx, id).and_then(|id| Ok(how(cx.queue(), id)?));
    once_stored(cx, done.map(|()| Nothing {})).await
}

fn candidate(kept: Kept<'_>, is_shown: bool) -> (u64, Option<(Reply, usize)>) {
    (kept.0.id.get(), is_shown.then(|| (Remote::reply(kept), kept.0.bytes() as usize)))
}

pub(super) fn list(cx: &Context, api::Page { cursor, limit, owner }: api::Page) -> Answer<ReplyPage> {
    let by = cx.caller.viewer(owner)?;
    let paging = Paging::new(limit)?;
    let is_shown = |to: &Message| cx.caller.reaches(Some(to.session())) && by.oversees(to.owner());
    let (page, next_cursor) = cx.remote().read(|machine| {
        paging.cut(machine.undelivered(cursor.and_then(ReplyId::new)).map(|kept| candidate(kept, is_shown(&kept.0.to))))
    });
    let describe = |reply: &Reply| api::Reply {
        cause: reply.cause().map(Into::into),
        ..api::Reply::new(reply, cx.caller.is_admin())
    };
    Ok(ReplyPage { replies: page.iter().map(describe).collect(), next_cursor, newest: None })
}

pub(super) async fn of_chat(cx: &Context, params: api::RepliesOfChat) -> Answer<ReplyPage> {
    cx.caller.check_session(&params.session_key)?;
    let by = cx.caller.requester(params.owner)?;
    let chat = Message::new(params.session_key, "").with_route(chat::route(params.channel, params.chat, params.thread));
    cx.caller.check_channel(chat.route().channel())?;
    super::check_name("idempotencyKey", params.idempotency_key.as_ref())?;
    let paging = Paging::new(None)?;
    let is_shown = |(reply, delivery): Kept<'_>| {
        let is_repeat = params.idempotency_key.is_some() && delivery.seen_key == params.idempotency_key;
        by.oversees(reply.to.owner()) && !(delivery.seen && params.unseen == Some(true) && !is_repeat)
    };
    let ((page, next_cursor), newest) = cx.remote().read(|machine| {
        let mut later: Vec<_> =
            machine.replies_with(&chat).filter(|(reply, _)| Some(reply.id.get()) > params.cursor).collect();
        later.sort_by_key(|(reply, _)| reply.id);
        let newest = later.iter().rfind(|(reply, _)| by.oversees(reply.to.owner())).map(|(reply, _)| reply.id.get());
        (paging.cut(later.into_iter().map(|kept| candidate(kept, is_shown(kept)))), newest)
    });
    // Memory has a reply a moment before the store does.
    cx.queue().stored().await?;
    if let Some(reader) = cx.caller.reader(&by) {
        page.iter().for_each(|reply| cx.remote().mark_read(reply.id(), reader.clone(), params.idempotency_key.clone()));
    }
    Ok(ReplyPage {
        replies: page.iter().map(|reply| api::Reply::new(reply, cx.caller.is_admin())).collect(),
        next_cursor,
        newest,
    })
}
