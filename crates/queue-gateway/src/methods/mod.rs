//! Carries out each method: it checks who asks, calls the queue, and puts the answer in the API's words.

mod admin;
mod chat;
mod outcome;
mod paging;
mod replies;
mod sessions;
mod takes;
mod turns;

use std::time::Duration;

use queue_core::{Change, Command, Name};

use crate::api::method::*;
use crate::api::{About, Error, Method};
use crate::limits;
use crate::rpc::{self, Context, Out, Params};

type Answer<T> = Result<T, Error>;

pub(crate) async fn call(cx: &Context, method: About, params: Params, out: &mut Out) -> Answer<()> {
    if !cx.caller.is_admin() && !method.roles.contains(&cx.caller.grant.role) {
        return Err(Error::denied(format_args!("this token may not call {}", method.name)));
    }
    macro_rules! dispatch {
        ($($method:ident($name:pat) => $answer:expr,)*) => {
            match method.name {
                $(name if name == $method::ABOUT.name => {
                    let $name: <$method as Method>::Params = params.read()?;
                    let result: Answer<<$method as Method>::Result> = $answer;
                    rpc::write(out, &result?);
                })*
                name => unreachable!("{name} is described, and a test calls every such method"),
            }
        };
    }
    // The most frequent come first.
    dispatch! {
        ChatSend(p) => chat::send(cx, p).await,
        WorkerTake(p) => takes::turn(cx, p).await,
        WorkerFinish(p) => turns::finish(cx, p).await,
        ChatSendMany(p) => chat::send_many(cx, p).await,
        WorkerTakeMany(p) => takes::turns(cx, p).await,
        WorkerFinishMany(p) => turns::finish_many(cx, p).await,
        RepliesTake(p) => takes::replies(cx, p).await,
        RepliesAck(p) => replies::ack(cx, p).await,
        WorkerProgress(p) => turns::progress(cx, p).await,
        ChatWait(p) => outcome::wait(cx, p).await,

        WorkerSeam(p) => turns::seam(cx, p).await,
        WorkerWatch(p) => turns::watch(cx, p).await,
        WorkerRenew(p) => turns::renew(cx, p),
        RepliesRenew(p) => replies::renew(cx, p),
        WorkerSay(p) => turns::say(cx, p).await,
        WorkerAsk(p) => turns::ask(cx, p).await,
        WorkerChild(p) => Box::pin(turns::child(cx, p)).await,
        WorkerCancel(p) => turns::cancel(cx, p).await,
        WorkerMemo(p) => turns::memo(cx, p).await,
        WorkerRelease(p) => turns::release(cx, p).await,
        WorkerWithdraw(p) => takes::withdraw(cx, p),
        RepliesWithdraw(p) => takes::withdraw(cx, p),
        RepliesFail(p) => replies::fail(cx, p).await,
        RepliesList(p) => replies::list(cx, p),
        RepliesRetry(p) => replies::resolve(cx, p, queue_tokio::Queue::resend).await,
        RepliesDiscard(p) => replies::resolve(cx, p, queue_tokio::Queue::discard).await,
        ChatReplies(p) => replies::of_chat(cx, p).await,

        ChatAbort(p) => chat::abort(cx, p).await,
        ChatTyping(p) => chat::typing(cx, p),
        EventsSubscribe(p) => chat::subscribe(cx, p),
        EventsUnsubscribe(p) => chat::unsubscribe(cx, p),
        EventsSelect(p) => chat::select(cx, p),
        SessionsList(p) => sessions::list(cx, p),
        SessionsSettings(p) => sessions::settings(cx, p).await,
        SessionsHold(p) => sessions::command(cx, p, Command::Hold).await,
        SessionsResume(p) => sessions::command(cx, p, Command::Resume).await,
        QueueList(p) => sessions::line(cx, p),
        QueueEdit(p) => sessions::edit(cx, p).await,
        QueueRemove(p) => sessions::change(cx, p, Change::Remove).await,
        QueueFront(p) => sessions::change(cx, p, Change::MoveToFront).await,
        QueueSteer(p) => sessions::change(cx, p, Change::SteerNow).await,
        TasksList(p) => sessions::tasks(cx, p),
        TasksCancel(p) => chat::cancel_task(cx, p).await,
        QuestionsList(p) => sessions::questions(cx, p),
        InterruptedList(p) => sessions::interrupted(cx, p),
        InterruptedRetry(p) => sessions::resolve(cx, p, Command::Retry).await,
        InterruptedDiscard(p) => sessions::resolve(cx, p, Command::Discard).await,

        ServerInfo(p) => admin::info(cx, p),
        Discover(_) => Ok(crate::net::DESCRIPTION.clone()),
        SessionsReset(p) => admin::reset(cx, p).await,
        RunsList(p) => admin::runs(cx, p),
        LanesList(_) => Ok(admin::status(cx)),
        LanesSet(p) => admin::set_lane(cx, p).await,
        LanesUnpause(_) => admin::unpause(cx).await,
        SettingsSet(p) => admin::set_defaults(cx, p).await,
        OwnersList(p) => admin::owners(cx, p),
        OwnersClear(p) => admin::clear_owner(cx, p).await,
        TokensCreate(p) => cx.app.callers.create(cx.queue(), p).await,
        TokensList(p) => Ok(admin::tokens(cx, p)),
        TokensRevoke(p) => cx.app.callers.revoke(cx.queue(), &p.id).await.map(|()| crate::api::Nothing {}),
    }
    Ok(())
}

/// Gives the answer of a change once that is stored. So is a refusal, since it may rest on an earlier change.
async fn once_stored<T>(cx: &Context, answer: Answer<T>) -> Answer<T> {
    cx.queue().stored().await?;
    answer
}

/// How long a call that waits may take.
fn patience(timeout_ms: Option<u64>, default: Duration) -> Answer<Duration> {
    let most = limits::LONGEST_WAIT;
    let too_long = || Error::invalid_params(format_args!("timeoutMs may be {} at most", most.as_millis()));
    Some(timeout_ms.map_or(default, Duration::from_millis)).filter(|&time| time <= most).ok_or_else(too_long)
}

/// How many to list or take, or how many were given.
fn check_count(name: &str, count: usize) -> Answer<usize> {
    let out_of_range = || Error::invalid_params(format_args!("{name} may be 1 to {}", limits::PAGE));
    (1..=limits::PAGE).contains(&count).then_some(count).ok_or_else(out_of_range)
}

/// For a name that the gateway or the queue may keep.
fn check_name(parameter: &str, name: Option<&Name>) -> Answer<()> {
    match name {
        Some(name) if name.is_empty() => Err(Error::invalid_params(format_args!("{parameter} is empty"))),
        Some(name) if name.len() > limits::NAME_BYTES => {
            Err(Error::invalid_params(format_args!("{parameter} has {} bytes at most", limits::NAME_BYTES)))
        }
        _ => Ok(()),
    }
}
