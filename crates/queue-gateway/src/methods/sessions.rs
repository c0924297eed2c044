//! Looking at sessions, and changing what waits.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use queue_core::duration::millis;
use queue_tokio::{
    Change, Command, CommandReply, DropPolicy, Fault, ItemId, Mode, Name, Overrides, Pick, QuestionStatus, ReplyKind,
    Requester, Time,
};

use super::paging::Paging;
use super::{Answer, check_count, once_stored};
use crate::api::GATEWAY_CHANNEL;
use crate::api::{self, Changed, Error, InSession, OneMessage};
use crate::rpc::Context;

/// Runs a command, and turns a fault into an error.
fn run(cx: &Context, session: &str, channel: &str, by: &Requester, command: Command) -> Answer<Arc<CommandReply>> {
    cx.caller.check_session(session)?;
    let result = cx.queue().command(session, channel, by, command);
    let ReplyKind::Invalid(faults) = &result.kind else { return Ok(result) };
    Err(match &faults[0] {
        fault @ (Fault::NotYours | Fault::AdminsOnly) => Error::denied(fault),
        fault @ (Fault::NotWaiting | Fault::NotInterrupted) => Error::not_found(fault),
        fault @ Fault::TooLate => Error::refused("too_late", fault),
        Fault::Refused(reason) => Error::refused(reason.name(), reason),
        fault => Error::refused("invalid", fault),
    })
}

fn changed(result: Arc<CommandReply>) -> Changed {
    Changed { text: result.to_string(), settings: result.settings().map(|&in_force| in_force.into()) }
}

pub(super) async fn command(
    cx: &Context,
    InSession { session_key, owner }: InSession,
    command: Command,
) -> Answer<Changed> {
    let by = cx.caller.requester(owner)?;
    once_stored(cx, run(cx, &session_key, GATEWAY_CHANNEL, &by, command).map(changed)).await
}

pub(super) fn overrides(
    mode: Option<Mode>,
    debounce_ms: Option<u64>,
    cap: Option<NonZeroUsize>,
    drop: Option<DropPolicy>,
) -> Answer<Overrides> {
    let mut chosen = Overrides::NONE;
    chosen.mode = mode;
    chosen.debounce = debounce_ms.map(Duration::from_millis);
    chosen.cap = cap.map(usize::from);
    chosen.drop = drop;
    chosen.check().map(|()| chosen).map_err(Error::invalid_params)
}

pub(super) async fn settings(cx: &Context, params: api::SessionSettings) -> Answer<Changed> {
    let by = cx.caller.requester(params.owner)?;
    let chosen = overrides(params.mode, params.debounce_ms, params.cap, params.drop)?;
    params.channel.iter().try_for_each(|channel| cx.caller.check_channel(channel))?;
    let run = |command| {
        run(cx, &params.session_key, params.channel.as_deref().unwrap_or(GATEWAY_CHANNEL), &by, command).map(changed)
    };
    match (params.reset == Some(true), chosen == Overrides::NONE) {
        (false, true) => run(Command::Show),
        (false, false) => once_stored(cx, run(Command::Set(chosen))).await,
        (true, true) => once_stored(cx, run(Command::ClearSettings)).await,
        (true, false) => Err(Error::invalid_params("give settings or reset, and not both")),
    }
}

pub(super) async fn change(
    cx: &Context,
    OneMessage { session_key, run_id, owner }: OneMessage,
    change: Change,
) -> Answer<Changed> {
    let pick = api::item_named(&run_id).map_or_else(|| Pick::Id(run_id), Pick::Item);
    command(cx, InSession { session_key, owner }, Command::Change(pick, change)).await
}

pub(super) async fn edit(
    cx: &Context,
    api::Edit { session_key, run_id, message, owner }: api::Edit,
) -> Answer<Changed> {
    change(cx, OneMessage { session_key, run_id, owner }, Change::Edit(message)).await
}

/// Retries or discards an interrupted message.
pub(super) async fn resolve(cx: &Context, params: OneMessage, how: fn(ItemId) -> Command) -> Answer<Changed> {
    let OneMessage { session_key, run_id, owner } = params;
    let by_id = || cx.remote().read(|machine| machine.remembered(&session_key, None, &run_id)).map(|known| known.item);
    // No message has the number 0, so the queue refuses it in its own words.
    let item = api::item_named(&run_id).or_else(by_id).unwrap_or(ItemId::new(0));
    command(cx, InSession { session_key, owner }, how(item)).await
}

// ---- Lists

pub(super) fn list(
    cx: &Context,
    api::ListSessions { session_key, cursor, limit, owner }: api::ListSessions,
) -> Answer<api::SessionPage> {
    let by = cx.caller.viewer(owner)?;
    let limit = check_count("limit", limit.unwrap_or(100))?;
    session_key.iter().try_for_each(|session| cx.caller.check_session(session))?;
    let (page, next_cursor) = cx.remote().read(|machine| match &session_key {
        Some(session) => (Vec::from_iter(machine.session_for(&by, session)), None),
        None => machine.page_for(&by, &cx.caller.grant.session_prefix, cursor.unwrap_or(0), limit),
    });
    Ok(api::SessionPage { sessions: page.iter().map(Into::into).collect(), next_cursor })
}

pub(super) fn line(cx: &Context, InSession { session_key, owner }: InSession) -> Answer<api::Line> {
    let by = cx.caller.requester(owner)?;
    let result = run(cx, &session_key, GATEWAY_CHANNEL, &by, Command::List)?;
    let all = if let ReplyKind::Listed(all) = &result.kind { &all[..] } else { &[] };
    let visible = all.iter().filter(|listed| by.oversees(listed.waiting.subject.owner.as_deref()));
    let describe =
        |listed: &queue_tokio::Listed| api::Waiting { text: listed.text.clone(), ..(&listed.waiting).into() };
    Ok(api::Line { waiting: visible.map(describe).collect() })
}

pub(super) fn tasks(cx: &Context, api::AsOwner { owner }: api::AsOwner) -> Answer<api::Tasks> {
    let by = cx.caller.viewer(owner)?;
    let tasks = cx.queue().tasks();
    let visible =
        tasks.iter().filter(|task| is_visible(cx, &by, task.subject.session.as_deref(), task.subject.owner.as_deref()));
    Ok(api::Tasks { tasks: visible.map(Into::into).collect() })
}

fn is_visible(cx: &Context, by: &Requester, session: Option<&str>, owner: Option<&str>) -> bool {
    cx.caller.reaches(session) && by.oversees(owner)
}

pub(super) fn interrupted(cx: &Context, api::Page { cursor, limit, owner }: api::Page) -> Answer<api::InterruptedPage> {
    let by = cx.caller.viewer(owner)?;
    let paging = Paging::new(limit)?;
    let (page, next_cursor) = cx.remote().read(|machine| {
        paging.cut(machine.interrupted_after(ItemId::new(cursor.unwrap_or(0))).map(|message| {
            let shown = is_visible(cx, &by, Some(message.session()), message.owner());
            (message.item().get(), shown.then(|| (message.clone(), message.text().len() + message.session().len())))
        }))
    });
    Ok(api::InterruptedPage { messages: page.iter().map(|message| (&**message).into()).collect(), next_cursor })
}

pub(super) fn questions(cx: &Context, api::Page { cursor, limit, owner }: api::Page) -> Answer<api::QuestionPage> {
    let by = cx.caller.viewer(owner)?;
    let paging = Paging::new(limit)?;
    let (questions, next_cursor) = cx.remote().read(|machine| {
        let is_shown = |session: &str, owner: Option<&str>| is_visible(cx, &by, Some(session), owner);
        paging.cut(machine.question_ids(cursor.unwrap_or(0)).map(|(id, asked)| {
            let shown = is_shown(asked.session(), asked.owner()).then(|| machine.describe_question(id)).flatten();
            let sized = |open: QuestionStatus| (open_question(&open, asked, machine.now()), open.question.text().len());
            (id.get(), shown.map(sized))
        }))
    });
    Ok(api::QuestionPage { questions, next_cursor })
}

fn open_question(open: &QuestionStatus, asked: &queue_tokio::Message, now: Time) -> api::OpenQuestion {
    api::OpenQuestion {
        id: open.id.get(),
        to: asked.into(),
        run: open.run.get(),
        text: open.question.text().into(),
        choices: open.question.choices().into(),
        approver: open.question.approver().map(Name::from),
        delivered: open.is_delivered,
        lapses_in_ms: millis(open.lapses - now),
    }
}
