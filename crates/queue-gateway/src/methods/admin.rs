//! The queue as a whole, its owners and its tokens.

use queue_core::duration::millis;
use queue_tokio::{Command, Name, Requester};

use super::{Answer, check_count, check_name, once_stored, sessions};
use crate::api;
use crate::api::GATEWAY_CHANNEL;
use crate::rpc::Context;

const LISTED_PAUSES: usize = 100;

pub(super) fn info(cx: &Context, api::AsOwner { owner }: api::AsOwner) -> Answer<api::Info> {
    let by = cx.caller.requester(owner)?;
    let settings = cx.queue().settings_in_force("", GATEWAY_CHANNEL, &by).into();
    let (now, draining) = cx.remote().read(|machine| (machine.now(), machine.is_closing()));
    let (lease, abort_grace) = cx.remote().read(|machine| (machine.settings().lease, machine.settings().abort_grace));
    let timeouts = api::Timeouts {
        lease_ms: millis(lease),
        reply_attempt_ms: millis(queue_core::DELIVERY_ATTEMPT_TIMEOUT),
        abort_grace_ms: millis(abort_grace),
        watch_ms: millis(super::turns::WATCH),
        max_wait_ms: millis(crate::limits::LONGEST_WAIT),
    };
    let grant = &cx.caller.grant;
    Ok(api::Info {
        version: Name::new_static(env!("CARGO_PKG_VERSION")),
        agent: cx.app.agent,
        role: grant.role,
        owner: grant.owner.clone(),
        session_prefix: grant.session_prefix.clone(),
        now: now.as_millis(),
        settings,
        draining,
        timeouts,
        leader: cx.app.address.get().cloned(),
    })
}

pub(super) fn status(cx: &Context) -> api::Status {
    let status = cx.queue().status();
    let pauses: Vec<_> = cx.remote().read(|machine| machine.pauses().take(LISTED_PAUSES).collect());
    api::Status::new(&status, &pauses, cx.queue().store_error().map(|error| error.to_string()))
}

pub(super) async fn reset(cx: &Context, api::OneSession { session_key }: api::OneSession) -> Answer<api::Changed> {
    sessions::command(cx, api::InSession { session_key, owner: None }, Command::ResetSession).await
}

pub(super) fn runs(cx: &Context, api::Top { limit }: api::Top) -> Answer<api::Runs> {
    let limit = check_count("limit", limit.unwrap_or(100))?;
    let runs = cx.remote().read(|machine| machine.most_silent_runs(limit));
    Ok(api::Runs { runs: runs.iter().map(Into::into).collect() })
}

pub(super) async fn set_lane(cx: &Context, api::SetLane { lane, cap }: api::SetLane) -> Answer<api::Status> {
    check_name("lane", Some(&lane))?;
    cx.app.adjustments.set_lane(cx.queue(), lane, cap);
    once_stored(cx, Ok(status(cx))).await
}

pub(super) async fn unpause(cx: &Context) -> Answer<api::Status> {
    cx.queue().unpause();
    once_stored(cx, Ok(status(cx))).await
}

pub(super) async fn set_defaults(cx: &Context, params: api::SetDefaults) -> Answer<api::Defaults> {
    let chosen = sessions::overrides(params.mode, params.debounce_ms, params.cap, params.drop)?;
    cx.app.adjustments.set_defaults(cx.queue(), chosen);
    let settings = cx.queue().settings_in_force("", GATEWAY_CHANNEL, &Requester::ADMIN).into();
    once_stored(cx, Ok(api::Defaults { settings })).await
}

pub(super) fn owners(cx: &Context, api::Top { limit }: api::Top) -> Answer<api::Owners> {
    let owners = cx.queue().owners(check_count("limit", limit.unwrap_or(100))?);
    Ok(api::Owners { owners: owners.iter().map(Into::into).collect() })
}

pub(super) async fn clear_owner(cx: &Context, api::OneOwner { owner }: api::OneOwner) -> Answer<api::Owner> {
    let had = cx.queue().clear_owner(&owner);
    cx.app.callers.release_prefix(cx.queue(), &owner);
    once_stored(cx, Ok((&had).into())).await
}

pub(super) fn tokens(cx: &Context, api::ListTokens { cursor, limit }: api::ListTokens) -> api::TokenPage {
    let limit = limit.unwrap_or(usize::MAX);
    let tokens = cx.app.callers.list(cx.queue(), &cursor.unwrap_or_default(), limit);
    let next_cursor = tokens.last().filter(|_| tokens.len() == limit).map(|last| last.id.clone());
    api::TokenPage { tokens, next_cursor }
}
