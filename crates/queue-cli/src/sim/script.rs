//! Reads one line of a script.

use std::time::Duration;

use queue_core::store::CommitResult;
use queue_core::text::{nearest, quoted};
use queue_core::{
    Activity, Connection, Ending, Message, Mode, Name, Outlet, Question, ReplyFilter, ReplyId, Requester, Retry, Route,
    Scope, Settings, Steering, TakeId, TakeReplies, TakeTurns, Task, lane,
};

use super::words::{Words, choose, read_number};

/// One form a line, the step's name first.
pub const HELP: &str = "\
config JSON5
plugin CHANNEL DURATION
agent seam|push|none
send ID [session=] [channel=] [chat=] [thread=] [owner=] [group=] [mode=] [expire=] [agent=] [lane=] [parent=RUN] \
[answers=REPLY] [admin] [guest] [-- TEXT]
task ID lane= [session=] [owner=] [group=] [parent=RUN] [background] [skip]
wait DURATION
sleep DURATION
seam RUN [last]
taken RUN ID...
unread RUN ID...
say RUN [-- TEXT]
ask RUN [choices=A,B] [approver=] [timeout=] [-- TEXT]
listen RUN [off]
progress RUN [model|tool|person]
finish RUN [failed] [silent] [unbegun] [lingering] [retry=DURATION] [scope=session|group|lane] [resumable]
settle RUN
cancel ID [session=] [owner=] [admin]
stop [session=] [owner=] [admin]
typing [session=] [owner=] [admin]
reset [session=]
clear OWNER
unpause
outlet none|host|bridges [workers]
delivered REPLY
undelivered REPLY [retry=DURATION] [hopeless]
seen REPLY
resend REPLY
delete REPLY
take [agent=] [key=] [limit=] [connection=]
fetch [channel=] [limit=] [connection=]
withdraw REQUEST
attach RUN [connection=]
disconnect [connection=]
handover
drain
shutdown DURATION
close
restart [undecided]
recovered
disk full|free|slow
commit done|failed|unknown|lost|written
retry ID
discard ID
status";

/// The watchdog makes a long wait a long loop.
const LONGEST_WAIT: Duration = Duration::from_hours(365 * 24);

/// A run is named by the first id that it started with, or as `#N` by its number.
#[derive(Clone, Debug)]
pub enum Step {
    Config(Box<Settings>),
    Plugin(Name, Duration),
    Agent(Steering),
    Send {
        message: Message,
        parent: Option<Name>,
    },
    Task {
        task: Box<Task>,
        parent: Option<Name>,
    },
    Wait(Duration),
    Sleep(Duration),
    Run(Name, RunStep),
    Cancel {
        id: Name,
        session: Option<Name>,
        by: Requester,
    },
    Stop {
        session: Name,
        by: Requester,
    },
    Typing {
        session: Name,
        by: Requester,
    },
    Reset {
        session: Name,
    },
    Clear(Name),
    Unpause,
    Outlet {
        outlet: Outlet,
        has_workers: bool,
    },
    Reply(ReplyId, ReplyStep),
    Take(TakeTurns),
    Fetch(TakeReplies),
    Withdraw(TakeId),
    Disconnect(Connection),
    HandOver,
    Drain,
    Shutdown(Duration),
    Close,
    Restart {
        is_undecided: bool,
    },
    Recovered,
    Disk(Speed),
    /// What becomes of the commit that is under way: whether it reaches the disk, and what the queue is told.
    Commit {
        is_written: bool,
        result: Option<CommitResult>,
    },
    Resolve {
        id: Name,
        retry: bool,
    },
    Status,
}

/// What a run does.
#[derive(Clone, Debug)]
pub enum RunStep {
    Seam { last: bool },
    Taken(Vec<Name>),
    Unread(Vec<Name>),
    Say(Box<str>),
    Ask(Question),
    Listen { on: bool },
    Progress(Activity),
    Finish { ending: Ending, is_silent: bool, lingering: bool },
    Settle,
    Attach(Connection),
}

/// What becomes of a reply.
#[derive(Clone, Copy, Debug)]
pub enum ReplyStep {
    Delivered,
    Failed(Retry),
    Seen,
    Resend,
    Delete,
}

/// How the disk takes commits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Speed {
    /// At once.
    #[default]
    Free,
    /// Each fails at once.
    Full,
    /// Each stays under way until a `commit` step.
    Slow,
}

/// The step, or `None` for a blank line or a comment.
pub fn parse(line: &str) -> Result<Option<Step>, String> {
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let forms = || HELP.lines().map(|form| (form.split(' ').next().unwrap_or(form), form));
    let Some((name, form)) = forms().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
        let meant = nearest(name, forms().map(|(name, _)| name)).unwrap_or_default();
        return Err(format!("{} is not a step: did you mean {meant}?", quoted(name)));
    };
    if name == "config" {
        let config = queue_config::parse("config", rest).map_err(|error| error.to_string())?;
        return Ok(Some(Step::Config(Box::new(config.settings))));
    }
    let mut words = Words::new(rest);
    let step = step(name, &mut words).and_then(|step| words.end().map(|()| step));
    step.map(Some).map_err(|fault| format!("{fault} (the form is: {form})"))
}

fn step(name: &str, words: &mut Words<'_>) -> Result<Step, String> {
    Ok(match name {
        "plugin" => Step::Plugin(words.next("a channel")?.into(), words.duration()?),
        "agent" => {
            let choices = [("seam", Steering::Seam), ("push", Steering::Push), ("none", Steering::None)];
            Step::Agent(choose(words.next("a way of steering")?, &choices)?)
        }
        "send" => Step::Send { message: message(words)?, parent: words.option("parent").map(Name::from) },
        "task" => task(words)?,
        "wait" => match words.duration()? {
            wait if wait > LONGEST_WAIT => return Err("one wait may last 365d at most".into()),
            wait => Step::Wait(wait),
        },
        "sleep" => Step::Sleep(words.duration()?),
        "seam" | "taken" | "unread" | "say" | "ask" | "listen" | "progress" | "finish" | "settle" | "attach" => {
            Step::Run(words.next("a run")?.into(), run_step(name, words)?)
        }
        "delivered" | "undelivered" | "seen" | "resend" | "delete" => {
            Step::Reply(read_number(words.next("a reply's number")?)?, reply_step(name, words)?)
        }
        "cancel" => {
            let id = words.next("an id")?.into();
            Step::Cancel { id, session: words.option("session").map(Name::from), by: words.requester() }
        }
        "stop" => Step::Stop { session: words.session(), by: words.requester() },
        "typing" => Step::Typing { session: words.session(), by: words.requester() },
        "reset" => Step::Reset { session: words.session() },
        "clear" => Step::Clear(words.next("an owner")?.into()),
        "unpause" => Step::Unpause,
        "outlet" => {
            let choices = [("none", Outlet::None), ("host", Outlet::Host), ("bridges", Outlet::Bridges)];
            Step::Outlet { outlet: choose(words.next("an outlet")?, &choices)?, has_workers: words.flag("workers") }
        }
        "take" => Step::Take(TakeTurns {
            agent: words.option("agent").unwrap_or(queue_core::DEFAULT_AGENT).into(),
            worker: "worker".into(),
            key: words.option("key").map(Name::from),
            limit: words.number("limit")?.unwrap_or(1),
            connection: connection(words)?,
        }),
        "fetch" => Step::Fetch(TakeReplies {
            filter: ReplyFilter::new(words.option("channel"), ""),
            limit: words.number("limit")?.unwrap_or(1),
            connection: Some(connection(words)?),
        }),
        "withdraw" => Step::Withdraw(TakeId(read_number(words.next("a request's number")?)?)),
        "disconnect" => Step::Disconnect(connection(words)?),
        "handover" => Step::HandOver,
        "drain" => Step::Drain,
        "shutdown" => Step::Shutdown(words.duration()?),
        "close" => Step::Close,
        "restart" => Step::Restart { is_undecided: words.flag("undecided") },
        "recovered" => Step::Recovered,
        "disk" => {
            let choices = [("full", Speed::Full), ("free", Speed::Free), ("slow", Speed::Slow)];
            Step::Disk(choose(words.next("full, free or slow")?, &choices)?)
        }
        "commit" => {
            let choices = [
                ("done", (true, Some(CommitResult::Done))),
                ("failed", (false, Some(CommitResult::NotApplied))),
                ("unknown", (true, Some(CommitResult::Unknown))),
                ("lost", (false, Some(CommitResult::Unknown))),
                ("written", (true, None)),
            ];
            let (is_written, result) = choose(words.next("a result")?, &choices)?;
            Step::Commit { is_written, result }
        }
        "retry" | "discard" => Step::Resolve { id: words.next("an id")?.into(), retry: name == "retry" },
        _ => Step::Status,
    })
}

fn run_step(name: &str, words: &mut Words<'_>) -> Result<RunStep, String> {
    Ok(match name {
        "seam" => RunStep::Seam { last: words.flag("last") },
        "taken" => RunStep::Taken(words.all("an id")?),
        "unread" => RunStep::Unread(words.all("an id")?),
        "say" => RunStep::Say(words.text("One moment.")?.into()),
        "ask" => {
            let question = Question::new(words.text("Go ahead?")?);
            let question = maybe(question, words.option("choices").map(|all| all.split(',')), Question::with_choices);
            let question = maybe(question, words.option("approver"), Question::with_approver);
            RunStep::Ask(maybe(question, words.optional_duration("timeout")?, Question::with_timeout))
        }
        "listen" => RunStep::Listen { on: !words.flag("off") },
        "progress" => {
            let activity =
                [Activity::Model, Activity::Tool, Activity::Person].into_iter().find(|a| words.flag(a.name()));
            RunStep::Progress(activity.unwrap_or_default())
        }
        "finish" => RunStep::Finish {
            ending: ending(words)?,
            is_silent: words.flag("silent"),
            lingering: words.flag("lingering"),
        },
        "attach" => RunStep::Attach(connection(words)?),
        _ => RunStep::Settle,
    })
}

fn reply_step(name: &str, words: &mut Words<'_>) -> Result<ReplyStep, String> {
    Ok(match name {
        "delivered" => ReplyStep::Delivered,
        "undelivered" if words.flag("hopeless") => ReplyStep::Failed(Retry::Never),
        "undelivered" => ReplyStep::Failed(words.optional_duration("retry")?.map_or(Retry::Backoff, Retry::After)),
        "seen" => ReplyStep::Seen,
        "resend" => ReplyStep::Resend,
        _ => ReplyStep::Delete,
    })
}

fn connection(words: &mut Words<'_>) -> Result<Connection, String> {
    Ok(Connection(words.number("connection")?.unwrap_or(1)))
}

/// Applies `with` if there is a value.
fn maybe<T, V>(target: T, value: Option<V>, with: impl FnOnce(T, V) -> T) -> T {
    match value {
        Some(value) => with(target, value),
        None => target,
    }
}

fn message(words: &mut Words<'_>) -> Result<Message, String> {
    let id = words.next("an id")?;
    let text = words.text(id)?;
    let route = Route::new(words.option("channel").unwrap_or("cli"));
    let route = maybe(route, words.option("chat"), Route::with_chat);
    let route = maybe(route, words.option("thread"), Route::with_thread);
    let mode = words.option("mode").map(str::parse::<Mode>).transpose().map_err(|unknown| unknown.to_string())?;
    let message = Message::new(words.session(), text).with_id(id).with_route(route).with_requester(words.requester());
    let message = maybe(message, mode, Message::with_mode);
    let message = maybe(message, words.option("group"), Message::with_group);
    let message = maybe(message, words.optional_duration("expire")?, Message::with_expiry);
    let message = maybe(message, words.option("agent"), Message::with_agent);
    let message = maybe(message, words.option("lane"), Message::with_lane);
    let message = maybe(message, words.number("answers")?, Message::answering);
    Ok(if words.flag("guest") { message.from_guest() } else { message })
}

fn task(words: &mut Words<'_>) -> Result<Step, String> {
    let id = words.next("an id")?;
    let name = words.option("lane").ok_or("lane= is missing")?;
    if let Some(known) = lane::BUILT_IN.into_iter().find(|known| *known != name && known.eq_ignore_ascii_case(name)) {
        return Err(format!("lane names depend on their case: did you mean {known}?"));
    }
    let task = maybe(Task::new(name).with_id(id), words.option("session"), Task::with_session);
    let task = maybe(task, words.option("owner"), Task::with_owner);
    let task = maybe(task, words.option("group"), Task::with_group);
    let task = if words.flag("background") { task.in_background() } else { task };
    let task = if words.flag("skip") { task.skip_if_busy() } else { task };
    Ok(Step::Task { task: Box::new(task), parent: words.option("parent").map(Name::from) })
}

fn ending(words: &mut Words<'_>) -> Result<Ending, String> {
    let is_failed = words.flag("failed");
    let Some(retry_after) = words.optional_duration("retry")? else {
        let plain = if is_failed { Ending::Failed } else { Ending::Completed };
        return Ok(if words.flag("unbegun") { Ending::NotStarted } else { plain });
    };
    let scopes = [Scope::Session, Scope::Group, Scope::Lane].map(|scope| (scope.name(), scope));
    let scope = choose(words.option("scope").unwrap_or("session"), &scopes)?;
    Ok(if words.flag("resumable") {
        Ending::Resumable { scope, retry_after }
    } else {
        Ending::RateLimited { scope, retry_after }
    })
}
