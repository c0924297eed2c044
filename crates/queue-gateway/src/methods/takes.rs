//! The calls by which workers wait for turns, and bridges for replies.

use std::time::Duration;

use queue_core::DEFAULT_AGENT;
use queue_core::text::quoted;
use queue_tokio::Name;
use queue_tokio::remote::{ReplyFilter, TakeReplies, TakeTurns, WorkerTurn};

use super::{Answer, check_count, check_name, patience, turns};
use crate::api::{self, AgentKind, Error, Nothing};
use crate::rpc::Context;

const USUAL_PATIENCE: Duration = Duration::from_secs(30);

/// What `take` gives, or nothing once its time is up or it is withdrawn.
async fn until_given_up<T>(
    cx: &Context,
    key: Option<Name>,
    timeout_ms: Option<u64>,
    take: impl Future<Output = Vec<T>>,
) -> Answer<Vec<T>> {
    check_name("idempotencyKey", key.as_ref())?;
    let patience = patience(timeout_ms, USUAL_PATIENCE)?;
    let withdrawal = cx.caller.withdrawal(cx.connection(), key);
    let time_up = async {
        tokio::time::sleep(patience).await;
        // What has been granted by now comes with the next commit, however short the time was.
        let _ = cx.queue().stored().await;
    };
    let taken = tokio::select! {
        biased;
        taken = take => taken,
        () = withdrawal => Vec::new(),
        () = time_up => Vec::new(),
    };
    if taken.is_empty() && cx.app.is_closed() {
        return Err(Error::unavailable("the queue has closed"));
    }
    Ok(taken)
}

pub(super) fn withdraw(cx: &Context, api::Withdraw { idempotency_key }: api::Withdraw) -> Answer<Nothing> {
    check_name("idempotencyKey", idempotency_key.as_ref())?;
    if idempotency_key.is_none() && cx.subscription.is_none() {
        return Err(Error::invalid_params("over HTTP, give the idempotencyKey of the take"));
    }
    cx.caller.withdraw(cx.connection(), idempotency_key);
    Ok(Nothing {})
}

pub(super) async fn turn(
    cx: &Context,
    api::Take { agent, idempotency_key, timeout_ms }: api::Take,
) -> Answer<Option<api::Turn>> {
    Ok(turns(cx, api::TakeMany { limit: 1, agent, idempotency_key, timeout_ms }).await?.turns.pop())
}

pub(super) async fn turns(
    cx: &Context,
    api::TakeMany { limit, agent, idempotency_key, timeout_ms }: api::TakeMany,
) -> Answer<api::Turns> {
    if cx.app.agent != AgentKind::Remote {
        return Err(Error::refused("no_workers", "this gateway has an agent of its own: use --agent remote"));
    }
    check_name("agent", agent.as_ref())?;
    let agent = agent.unwrap_or(Name::new_static(DEFAULT_AGENT));
    if !cx.caller.works_for(&agent) {
        return Err(Error::denied(format_args!("this token may not take the turns of {}", quoted(&agent))));
    }
    let request = TakeTurns {
        agent,
        worker: cx.caller.worker_name().into(),
        key: idempotency_key.clone(),
        limit: check_count("limit", limit)?,
        connection: cx.connection(),
    };
    let remote = cx.remote();
    let taken = until_given_up(cx, idempotency_key, timeout_ms, remote.take_turns(request)).await?;
    let lease_ms = queue_core::duration::millis(remote.read(|machine| machine.settings().lease));
    Ok(api::Turns { turns: taken.iter().map(|turn| describe(turn, lease_ms)).collect() })
}

fn describe(turn: &WorkerTurn, lease_ms: u64) -> api::Turn {
    api::Turn {
        lease_ms,
        turn: turns::name_of(turn.id(), turn.lease()),
        run: turn.id().get(),
        address: (&*turn.batch().all()[0]).into(),
        batch: turn.batch().into(),
        agent: turn.agent().into(),
        group: turn.group().map(Name::from),
        attempt: turn.attempt(),
        reset: turn.lease().reset,
        memo: turn.memo(),
    }
}

pub(super) async fn replies(cx: &Context, params: api::TakeReplies) -> Answer<api::Replies> {
    check_name("channel", params.channel.as_ref())?;
    let request = TakeReplies {
        filter: ReplyFilter::new(params.channel.as_deref(), &cx.caller.grant.session_prefix),
        limit: check_count("limit", params.limit.unwrap_or(100))?,
        // An HTTP request is over before its replies are posted.
        connection: cx.subscription.as_ref().map(|_| cx.connection()),
    };
    cx.caller.note_taking_replies(params.channel.as_deref());
    let remote = cx.remote();
    let taken = until_given_up(cx, params.idempotency_key, params.timeout_ms, remote.take_replies(request)).await?;
    Ok(api::Replies { replies: taken.iter().map(|reply| api::Reply::new(reply, cx.caller.is_admin())).collect() })
}
