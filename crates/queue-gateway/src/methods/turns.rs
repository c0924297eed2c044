//! What a worker does with a turn that it holds.

use std::time::Duration;

use queue_core::text::quoted;
use queue_core::{DEFAULT_AGENT, lane};
use queue_tokio::remote::{Ending, Leased, WorkerTurn};
use queue_tokio::{
    AbortReason, Aborted, Activity, Admission, CallError, DropReason, ItemId, Limit, Name, Question, Requester, Route,
    RunId, Scope, Target, Time,
};

use super::{Answer, chat, check_count, check_name, once_stored, outcome};
use crate::api::{self, Error, Finished, InTurn, Nothing, OutcomeStatus, TurnState};
use crate::rpc::Context;

/// Under the time for which a turn outlives a call, so that a worker that keeps watching keeps its turn.
pub(super) const WATCH: Duration = Duration::from_secs(10);

/// With its start, since a store that was restored from a backup uses a run's number again.
pub(super) fn name_of(run: RunId, lease: &Leased) -> Name {
    smol_str::format_smolstr!("{run}-{}", lease.started.as_millis())
}

fn read_name(turn: &str) -> Option<(RunId, u64)> {
    let (run, started) = turn.split_once('-')?;
    Some((RunId::new(run.parse().ok()?), started.parse().ok()?))
}

fn gone() -> Error {
    Error::not_found("that turn has ended")
}

/// The caller's turn, which counts as attended for as long as this connection is open.
fn held(cx: &Context, turn: &str) -> Answer<WorkerTurn> {
    let (run, started) = read_name(turn).ok_or_else(gone)?;
    let is_holder = |lease: &Leased| lease.worker == cx.caller.worker_name() && lease.started.as_millis() == started;
    cx.remote().turn(run, cx.connection(), is_holder).ok_or_else(gone)
}

fn state(turn: &WorkerTurn) -> Answer<TurnState> {
    match turn.check() {
        Err(Aborted(AbortReason::Ended)) => Err(gone()),
        checked => Ok(TurnState { aborted: checked.is_err(), reason: checked.err().map(|Aborted(reason)| reason) }),
    }
}

/// What a call gave, or `None` if it was cut short by an abort.
fn unless_aborted<T>(result: Result<T, CallError>) -> Answer<Option<T>> {
    match result {
        Err(CallError::Aborted(AbortReason::Ended)) => Err(gone()),
        Err(CallError::Aborted(_)) => Ok(None),
        result => Ok(Some(result?)),
    }
}

pub(super) async fn seam(cx: &Context, api::Seam { turn, last, idempotency_key }: api::Seam) -> Answer<api::AtSeam> {
    check_name("idempotencyKey", idempotency_key.as_ref())?;
    let turn = held(cx, &turn)?;
    let steer = match (idempotency_key, last == Some(true)) {
        (Some(key), last) => turn.keyed_seam(last, &key).await,
        (None, true) => turn.last_seam().await,
        (None, false) => turn.seam().await,
    };
    Ok(api::AtSeam { steer: steer.ok().flatten().as_ref().map(Into::into), aborted: state(&turn)?.aborted })
}

pub(super) async fn progress(cx: &Context, api::Progress { turn, activity, text }: api::Progress) -> Answer<TurnState> {
    let turn = held(cx, &turn)?;
    if let Some(activity) = activity {
        turn.set_activity(activity);
    }
    turn.stream(text.as_deref().unwrap_or_default());
    // That it has called a tool decides whether it is tried again, so that must outlast a restart.
    if activity == Some(Activity::Tool) {
        cx.queue().stored().await?;
    }
    state(&turn)
}

pub(super) async fn watch(cx: &Context, InTurn { turn }: InTurn) -> Answer<TurnState> {
    let turn = held(cx, &turn)?;
    let _ = tokio::time::timeout(WATCH, turn.aborted()).await;
    state(&turn)
}

pub(super) fn renew(cx: &Context, api::RenewTurns { turns }: api::RenewTurns) -> Answer<api::Results<TurnState>> {
    check_count("the number of turns", turns.len())?;
    let renew =
        |turn: &Name| held(cx, turn).and_then(|turn| state(&turn)).map_err(|error| cx.explain_one_of_many(error));
    Ok(api::Results { results: turns.iter().map(|turn| renew(turn).into()).collect() })
}

pub(super) async fn say(cx: &Context, api::Say { turn, text, data, idempotency_key }: api::Say) -> Answer<api::Said> {
    check_name("idempotencyKey", idempotency_key.as_ref())?;
    let turn = held(cx, &turn)?;
    let id = unless_aborted(turn.keyed_say(text, data.map(api::Json::into_text), idempotency_key).await)?;
    once_stored(cx, Ok(api::Said { aborted: id.is_none(), id: id.map(|id| id.get()) })).await
}

pub(super) async fn ask(cx: &Context, params: api::Ask) -> Answer<api::Asked> {
    check_name("idempotencyKey", params.idempotency_key.as_ref())?;
    check_name("approver", params.approver.as_ref())?;
    let turn = held(cx, &params.turn)?;
    let mut question = Question::new(params.text).with_choices(params.choices.unwrap_or_default());
    if let Some(approver) = params.approver {
        question = question.with_approver(approver);
    }
    if let Some(timeout) = params.timeout_ms {
        question = question.with_timeout(Duration::from_millis(timeout));
    }
    let asked = unless_aborted(turn.keyed_question(question, params.idempotency_key).await)?;
    let aborted = asked.is_none();
    let answer = asked.and_then(|(_, answer)| answer).map(|answer| api::Answer {
        message: (&*answer).into(),
        owner: answer.owner().map(Name::from),
        choice: answer.choice().map(Name::from),
    });
    // A lapse must not be undone by a restart.
    once_stored(cx, Ok(api::Asked { aborted, answer })).await
}

/// The session and `runId` of the child that a turn starts with that key.
fn child_named(name: &str, turn: &WorkerTurn, session: Option<Name>, key: Option<&str>) -> Answer<(Name, Name)> {
    let id = chat::run_id_for((Some(name), &Route::default()), key)?;
    Ok((session.unwrap_or_else(|| format!("{}:{id}", turn.session()).into()), id))
}

pub(super) async fn child(cx: &Context, new: api::NewChild) -> Answer<api::ChildOutcome> {
    let turn = held(cx, &new.turn)?;
    let (session, id) = child_named(&new.turn, &turn, new.session_key, new.idempotency_key.as_deref())?;
    cx.caller.check_session(&session)?;
    // Otherwise it could ask another agent what was said in any session.
    let agent = new.agent.as_deref().unwrap_or(DEFAULT_AGENT);
    if !cx.caller.works_for(agent) && !session.strip_prefix(turn.session()).is_some_and(|rest| rest.starts_with(':')) {
        let below = quoted(&format!("{}:", turn.session()));
        return Err(Error::denied(format_args!(
            "this token's children for {} need a session that begins with {below}",
            quoted(agent)
        )));
    }
    let message = api::NewMessage {
        session_key: session.clone(),
        message: new.message,
        sender: new.sender,
        expire_after_ms: new.expire_after_ms,
        metadata: new.metadata,
        attachment: new.attachment,
        agent: new.agent,
        lane: new.lane.or(Some(Name::new_static(lane::SUBAGENT))),
        ..api::NewMessage::default()
    };
    let message = chat::compose(message, id.clone(), chat::route(new.channel, new.chat, new.thread))?;
    let mut ticket = cx.queue().submit(message.with_parent(turn.id()));
    let outcome = match chat::admitted(cx, &Requester::ANONYMOUS, &mut ticket).await {
        Ok(_) => outcome::await_outcome(cx, &Requester::ADMIN, session, id, None).await?,
        Err(error) if is_dropped_child(ticket.admission()) => api::Outcome {
            reason: Some(error.data.reason),
            error: Some(error.message),
            ..api::Outcome::new(id, OutcomeStatus::Dropped)
        },
        Err(error) => return Err(error),
    };
    if outcome.status == OutcomeStatus::Deferred {
        return Err(
            Error::refused("shutdown", "the gateway is restarting: ask again with the same idempotencyKey").in_doubt()
        );
    }
    Ok(api::ChildOutcome { aborted: state(&turn)?.aborted, outcome })
}

/// Whether a refusal is the child's outcome, rather than an error of the call.
fn is_dropped_child(admission: Admission) -> bool {
    matches!(
        admission,
        Admission::Refused(
            DropReason::Cancelled
                | DropReason::Deadlock
                | DropReason::Limit { limit: Limit::SpawnDepth | Limit::Children | Limit::Descendants, .. }
        )
    )
}

pub(super) async fn cancel(cx: &Context, params: api::CancelCall) -> Answer<TurnState> {
    let turn = held(cx, &params.turn)?;
    if !turn.close_question(&params.idempotency_key) {
        let (session, id) = child_named(&params.turn, &turn, params.session_key, Some(&params.idempotency_key))?;
        // It may have ended meanwhile.
        let _ = cx.queue().cancel(Target::id(session, id), &Requester::ADMIN);
    }
    once_stored(cx, state(&turn)).await
}

pub(super) async fn memo(cx: &Context, api::Memo { turn, text }: api::Memo) -> Answer<TurnState> {
    let turn = held(cx, &turn)?;
    unless_aborted(turn.set_memo(text.as_deref()))?;
    once_stored(cx, state(&turn)).await
}

pub(super) async fn release(cx: &Context, InTurn { turn }: InTurn) -> Answer<Nothing> {
    let released = held(cx, &turn).map(|turn| turn.finish(Ending::NotStarted, None, None));
    once_stored(cx, released.map(|()| Nothing {})).await
}

pub(super) async fn finish(cx: &Context, params: api::Finish) -> Answer<Finished> {
    once_stored(cx, end(cx, params)).await
}

pub(super) async fn finish_many(
    cx: &Context,
    api::FinishMany { turns }: api::FinishMany,
) -> Answer<api::Results<Finished>> {
    check_count("the number of turns", turns.len())?;
    let results = turns.into_iter().map(|params| end(cx, params).map_err(|error| cx.explain_one_of_many(error)).into());
    let results = cx.remote().together(|| results.collect());
    once_stored(cx, Ok(api::Results { results })).await
}

fn end(cx: &Context, params: api::Finish) -> Answer<Finished> {
    let pause = params.retry_after_ms.map(|wait| (params.scope.unwrap_or(Scope::Session), Duration::from_millis(wait)));
    let (ending, result) = match (params.reply, params.error, pause) {
        (None, None, None) if params.data.is_none() => (Ending::Completed, None),
        (reply, None, None) => (Ending::Completed, Some(Ok(reply.unwrap_or_default()))),
        (None, Some(error), None) => (Ending::Failed, Some(Err(error))),
        (None, Some(error), Some((scope, retry_after))) if params.resumable == Some(true) => {
            (Ending::Resumable { scope, retry_after }, Some(Err(error)))
        }
        (None, Some(error), Some((scope, retry_after))) => {
            (Ending::RateLimited { scope, retry_after }, Some(Err(error)))
        }
        _ => return Err(Error::invalid_params("give a reply or an error, and retryAfterMs only with an error")),
    };
    let Ok(turn) = held(cx, &params.turn) else {
        let was_finished = |(run, started)| {
            cx.remote().read(|machine| machine.was_finished_by_worker(run, Time::from_millis(started)))
        };
        return read_name(&params.turn)
            .is_some_and(was_finished)
            .then_some(Finished { aborted: false, repeated: true })
            .ok_or_else(gone);
    };
    if let Some(unread) = params.unread {
        turn.hand_back(unread.into_iter().map(ItemId::new).collect());
    }
    let aborted = state(&turn)?.aborted;
    turn.finish(ending, result, params.data.map(api::Json::into_text));
    Ok(Finished { aborted, repeated: false })
}
