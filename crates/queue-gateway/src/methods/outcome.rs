//! How a message ended: as it happens, or later from the store.

use std::time::Duration;

use queue_tokio::{Done, DropReason, Name, Outcome, ReplyId, Requester, RunResult, StoredId};

use super::{Answer, patience};
use crate::api::{self, Error, Json, OutcomeStatus as Status, SendStatus, Sent};
use crate::rpc::{Context, Cut};

/// The reasons for which a message that was let in can be dropped, to explain one of which only the name is stored.
const DROPS: [DropReason; 7] = [
    DropReason::Overflow,
    DropReason::Full,
    DropReason::Superseded,
    DropReason::Cancelled,
    DropReason::Deadlock,
    DropReason::Expired,
    DropReason::Reset,
];

/// Reports that the caller, acting as `by`, has received `reply`.
pub(super) fn note_read(cx: &Context, by: &Requester, reply: Option<ReplyId>) {
    if let Some((reply, reader)) = reply.zip(cx.caller.reader(by)) {
        cx.remote().mark_read(reply, reader, None);
    }
}

pub(super) async fn wait(
    cx: &Context,
    api::Wait { session_key, run_id, timeout_ms, owner }: api::Wait,
) -> Answer<api::Outcome> {
    cx.caller.check_session(&session_key)?;
    super::check_name("runId", Some(&run_id))?;
    let patience = patience(timeout_ms, Duration::from_mins(1))?;
    let by = cx.caller.viewer(owner)?;
    let mut outcome = await_outcome(cx, &by, session_key, run_id, Some(patience)).await?;
    if outcome.status == Status::Failed && !cx.caller.is_admin() {
        // The cause may quote the agent's stderr.
        outcome.error = Some("the agent failed, and the gateway's log has the cause".into());
    }
    note_read(cx, &by, outcome.reply_id.and_then(ReplyId::new));
    Ok(outcome)
}

pub(super) async fn await_outcome(
    cx: &Context,
    by: &Requester,
    session: Name,
    id: Name,
    patience: Option<Duration>,
) -> Answer<api::Outcome> {
    let unknown = || Error::not_found("no message of yours by that runId is waiting, running or recent");
    // First, so that an end right after the look is not missed.
    let mut waiter = cx.app.waiters.add(session.clone(), id.clone());
    if let Some(item) = api::item_named(&id) {
        let status = cx.remote().read(|machine| machine.session_for(by, &session)).ok_or_else(unknown)?;
        let in_runs = status.runs.iter().flat_map(|run| run.items.iter().chain(&run.unconfirmed));
        let mut all = in_runs.chain(status.waiting.iter().map(|waiting| &waiting.subject));
        all.find(|subject| subject.item == item).ok_or_else(unknown)?;
    } else {
        let known = cx.queue().recall(&session, None, &id).await?;
        let known = known.filter(|known| by.oversees(known.owner.as_deref())).ok_or_else(unknown)?;
        if let Some(outcome) = from_store(cx, known).await? {
            if outcome.status == Status::Completed && outcome.reply_id.is_some() && outcome.reply.is_none() {
                let cause = "the message completed, but its answer is no longer kept: see queue.maxHistoryBytes";
                return Err(Error::not_found(cause));
            }
            return Ok(outcome);
        }
    }
    let done = tokio::select! {
        biased;
        done = waiter.end() => done,
        () = cx.app.closed.cancelled() => return Err(Error::unavailable("the queue has closed")),
        () = tokio::time::sleep(patience.unwrap_or_default()), if patience.is_some() => {
            return Ok(api::Outcome::new(id, Status::Timeout));
        }
    };
    // One that a closing queue could not store the end of is the next one's to tell.
    match done.outcome() {
        Outcome::Deferred => cx.note_cut(Cut::MayHaveActed),
        Outcome::Interrupted if cx.app.is_closed() => return Err(Error::unavailable("the queue has closed")),
        _ => {}
    }
    Ok(from_done(id, &done))
}

/// What a second message with the same id is told of the first.
pub(super) async fn of_duplicate(cx: &Context, by: &Requester, session: &str, id: Name) -> Answer<Sent> {
    let first = cx.queue().recall(session, None, &id).await?;
    let mut sent = Sent {
        outcome: Some(first.as_ref().and_then(|first| first.outcome.clone())),
        ..Sent::new(id, SendStatus::Duplicate)
    };
    if let Some(first) = first
        && let Some(ended) = from_store(cx, first).await?
    {
        note_read(cx, by, ended.reply_id.and_then(ReplyId::new));
        (sent.reply, sent.reply_id, sent.data) = (ended.reply, ended.reply_id, ended.data);
    }
    Ok(sent)
}

fn status_named(name: &str) -> Status {
    match name {
        "completed" => Status::Completed,
        "failed" => Status::Failed,
        "aborted" => Status::Aborted,
        "command" => Status::Command,
        "deferred" => Status::Deferred,
        "interrupted" => Status::Interrupted,
        _ => Status::Dropped,
    }
}

/// `None` while it has no outcome.
async fn from_store(cx: &Context, known: StoredId) -> Answer<Option<api::Outcome>> {
    let Some(name) = known.outcome else { return Ok(None) };
    // Memory has an outcome a moment before the store does.
    cx.queue().stored().await?;
    let mut outcome = api::Outcome::new(known.id, status_named(&name));
    outcome.run = known.run.map(|(run, _)| run.get());
    outcome.via = known.run.map(|(_, via)| via);
    outcome.reply_id = known.reply.map(ReplyId::get);
    outcome.reason = known.abort.map(|reason| Name::new_static(reason.name()));
    if outcome.status == Status::Dropped {
        outcome.error = DROPS.iter().find(|reason| reason.name() == name).map(ToString::to_string);
        outcome.reason = Some(name);
    } else if let Some(reply) = known.reply
        && let Some(said) = cx.remote().said(reply).await?
    {
        outcome.reply = said.text;
        outcome.error = said.error;
        outcome.data = said.data.as_deref().map(Json::of);
    }
    Ok(Some(outcome))
}

fn from_done(id: Name, done: &Done) -> api::Outcome {
    let mut outcome = api::Outcome::new(id, status_named(done.outcome().name()));
    outcome.reply_id = done.reply().map(ReplyId::get);
    match *done.outcome() {
        Outcome::Ran { run, via, result } => {
            outcome.run = Some(run.get());
            outcome.via = Some(via);
            outcome.reply = done.answer().cloned();
            outcome.error = done.failure().map(ToString::to_string);
            outcome.data = done.data().map(Json::of);
            if let RunResult::Aborted(reason) = result {
                outcome.reason = Some(Name::new_static(reason.name()));
            }
        }
        Outcome::Dropped(reason) => {
            outcome.reason = Some(Name::new_static(reason.name()));
            outcome.error = Some(reason.to_string());
        }
        Outcome::Command(ref result) => outcome.reply = Some(result.to_string()),
        _ => {}
    }
    outcome
}
