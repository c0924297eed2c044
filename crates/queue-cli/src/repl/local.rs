//! The REPL on a queue in this process.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;
use queue_core::text::{count, quoted};
use queue_tokio::{
    Activity, Command, Events, ItemId, Notice, Observation, Queue, Recovery, Reply, Requester, RunState, RunStatus,
    SessionStatus, StreamMode, Streamed, Target, Task, TaskState, lane,
};
use tokio::time::{Instant, sleep};
use tracing::Level;

use super::commands::{Order, Place};
use super::screen::{self, Glance, Output};
use super::{Backend, Outlet, Streaming};
use crate::setup::{self, AgentKind, Setup};

pub(super) struct Local {
    queue: Queue,
    config: Option<PathBuf>,
    feed: Arc<Feed>,
}

/// Passes output on in the order in which things happened: the events so far go before anything else.
struct Feed {
    outlet: Outlet,
    events: Mutex<Option<Events>>,
    /// Replies fail until then.
    outage_ends: Mutex<Instant>,
}

impl Feed {
    fn flush(&self) {
        let mut events = self.events.lock();
        while let Some(next) =
            events.as_mut().and_then(|events| tokio::task::unconstrained(events.next()).now_or_never().flatten())
        {
            let _ = self.outlet.send(match next {
                Ok(Observation { notice: Notice::Replied { .. }, .. }) => continue,
                Ok(Observation { at, session, notice, .. }) => {
                    let detail = notice.detail().map(Into::into);
                    Output::Event { at, label: notice.label().into(), detail, session, text: notice.to_string() }
                }
                Err(missed) => Output::Note(format!("(the readout {missed})")),
            });
        }
    }

    fn send(&self, output: Output) {
        self.flush();
        let _ = self.outlet.send(output);
    }

    fn reply(&self, reply: &Reply) -> Result<(), &'static str> {
        if Instant::now() < *self.outage_ends.lock() {
            return Err("the chat platform is down");
        }
        if !reply.was_streamed() {
            // This reader runs the agent, and so may know the cause of a failure.
            let cause = reply.result().and_then(|result| result.as_ref().err()).map(ToString::to_string);
            let choices = reply.question().map_or(&[][..], |question| question.choices());
            self.send(Output::reply(
                reply.session().into(),
                reply.kind(),
                cause.unwrap_or(reply.text().into()),
                choices,
            ));
        }
        Ok(())
    }

    fn piece(&self, Streamed { to, piece, .. }: Streamed) {
        let (session, text) = (to.session().into(), piece.text);
        self.send(if piece.closed { Output::piece(session, text) } else { Output::Preview { session, text } });
    }
}

/// The log's way to the screen. Each write is one event.
impl io::Write for &Feed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Output::Note(format!("log: {}", String::from_utf8_lossy(bytes).trim_end())));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Local {
    pub(super) fn start(setup: Setup, streaming: Streaming, has_person: bool, outlet: Outlet) -> anyhow::Result<Self> {
        let feed = Arc::new(Feed { outlet, events: Mutex::default(), outage_ends: Mutex::new(Instant::now()) });
        setup::log_to(feed.clone(), if setup.verbose { Level::INFO } else { Level::ERROR });
        let agent = setup.agent()?.context("--agent remote is for `queue-cli serve`")?;
        let mut builder = Queue::builder(setup.settings()?)
            .state(feed.clone())
            .deliver(|feed, reply| async move { feed.reply(&reply) })
            .recover(|_, _| async { Recovery::Keep });
        if streaming != Streaming::Off {
            let mode = if streaming == Streaming::Block { StreamMode::Block } else { StreamMode::Partial };
            builder = builder.stream(mode, |feed, streamed| async move { feed.piece(streamed) });
        }
        if let Some(folder) = &setup.state {
            builder = builder.store(setup::open_store(folder)?)?;
        }
        setup::check_default_agent(setup.agent, &builder)?;
        let queue = builder.with_agent(agent);
        let agent_kind = setup.agent_kind();
        if setup.state.is_some() {
            setup::record_agent(&queue, Some(agent_kind));
        }
        let (mut news, relay) = (queue.events(), feed.clone());
        *feed.events.lock() = Some(queue.events());
        tokio::spawn(async move {
            while news.next().await.is_some() {
                relay.flush();
            }
        });
        let local = Self { queue, config: setup.config, feed };
        local.greet(agent_kind, has_person);
        Ok(local)
    }

    fn greet(&self, agent: AgentKind, has_person: bool) {
        let (status, mode) =
            (self.queue.status(), self.queue.settings_in_force("main", "cli", &Requester::ANONYMOUS).mode.value);
        let restored = status.waiting + status.active;
        let lines = [
            (agent == AgentKind::Simulated).then(|| {
                "The agent is simulated: a turn takes about 4 seconds, with two tool calls and no model.".into()
            }),
            has_person.then(|| {
                format!("Send a message, then two more while it works. The mode is {mode}: change it with /queue MODE.")
            }),
            has_person.then(|| "Esc stops, Tab completes, /help lists the commands, and Ctrl-D leaves.".into()),
            (restored > 0).then(|| format!("Restored {}.", count(restored, "waiting message"))),
            (status.interrupted > 0).then(|| self.interrupted(&Requester::ADMIN)),
        ];
        lines.into_iter().flatten().for_each(|line| self.feed.send(Output::Note(line)));
    }

    fn interrupted(&self, by: &Requester) -> String {
        let all = self.queue.interrupted();
        screen::interrupted_list(all.iter().map(|message| {
            let text = if by.oversees(message.owner()) { quoted(message.text()) } else { "another owner's".into() };
            (message.item().get(), message.session(), text)
        }))
    }

    fn execute(&self, place: &Place, order: Order) -> Result<Option<String>, String> {
        let (queue, session, by) = (&self.queue, &place.session, place.requester());
        let item = |id: &str| {
            id.trim_start_matches('#')
                .parse()
                .map(ItemId::new)
                .map_err(|_| format!("{} is no number from the readout", quoted(id)))
        };
        let owned = |task: Task| if let Some(owner) = place.owner.clone() { task.with_owner(owner) } else { task };
        match order {
            Order::Say(text) => {
                let mut ticket = queue.submit(place.message(text));
                if let (queue_tokio::Admission::Refused(_), Some(Err(cause))) =
                    (ticket.admission(), ticket.stored().now_or_never())
                {
                    return Err(format!("that message was refused: {cause}"));
                }
            }
            Order::Unpause => queue.unpause(),
            Order::Typing => queue.typing(session, &by),
            Order::Cancel(id) => {
                let is_meant = |task: &queue_tokio::TaskStatus| {
                    task.subject.id.as_ref() == Some(&id) || item(&id) == Ok(task.subject.item)
                };
                let target = match queue.tasks().into_iter().find(is_meant) {
                    Some(task) => Target::Task(task.subject.item),
                    None => Target::Message { session: session.clone(), item: item(&id)? },
                };
                queue.cancel(target, &by).map_err(|error| error.to_string())?;
            }
            Order::Reset => {
                return Ok(Some(queue.command(session, "", &Requester::ADMIN, Command::ResetSession).to_string()));
            }
            Order::Status => {
                let (sessions, more) = queue.sessions(0, 20);
                let settings = queue.settings_in_force(session, &place.channel, &by).to_string();
                let lines =
                    [settings, queue.status().to_string()].into_iter().chain(sessions.iter().map(ToString::to_string));
                return Ok(Some(lines.chain(more.map(|_| "and more sessions".into())).collect::<Vec<_>>().join("\n")));
            }
            Order::Tasks => return Ok(Some(screen::task_list(queue.tasks().iter().map(ToString::to_string)))),
            Order::Cron => drop(queue.task(owned(Task::new(lane::CRON)), |run| async move {
                let inner = run
                    .child(lane::CRON_NESTED, |run| async move { Ok(run.tool(sleep(Duration::from_secs(3))).await?) });
                Ok(inner.await?)
            })),
            Order::Heartbeat => {
                let task = owned(Task::heartbeat(session.clone()).in_background().skip_if_busy());
                drop(queue.task(task, |run| async move { Ok(run.model(sleep(Duration::from_secs(2))).await?) }));
            }
            Order::Interrupted => return Ok(Some(self.interrupted(&by))),
            Order::Resolve { id, retry } => {
                let item = item(&id)?;
                let message = queue.interrupted().into_iter().find(|message| message.item() == item);
                let session = message.as_ref().map_or(session.as_str(), |message| message.session());
                let command = if retry { Command::Retry(item) } else { Command::Discard(item) };
                return Ok(Some(queue.command(session, "", &by, command).to_string()));
            }
            Order::Outage(time) => *self.feed.outage_ends.lock() = Instant::now() + time,
            Order::Undelivered => {
                let all = queue.undelivered();
                return Ok(Some(screen::undelivered_list(
                    all.iter().map(|it| (it.id().get(), it.session(), it.cause())),
                )));
            }
            Order::ResolveReply { id, resend } => {
                if resend { queue.resend(id) } else { queue.discard(id) }.map_err(|error| error.to_string())?;
            }
            Order::Reload => {
                let config = queue_config::load(self.config.as_ref().ok_or("there is no --config FILE")?)
                    .map_err(|error| error.to_string())?;
                queue.reload(config.settings);
                return Ok(Some(
                    config.warnings.iter().map(|warning| format!("warning: {warning}\n")).collect::<String>()
                        + "Reloaded.",
                ));
            }
            Order::Glance(_) => self.feed.send(Output::Glance(self.glance(place))),
        }
        Ok(None)
    }

    fn glance(&self, place: &Place) -> Glance {
        let (queue, status) = (&self.queue, self.queue.status());
        let is_stuck = |reason: queue_tokio::Wait| screen::needs_input(reason.name());
        let is_asking = |run: &RunStatus| run.state == RunState::Doing(Activity::Person) && run.unconfirmed.is_empty();
        let is_session_stuck = |session: &SessionStatus| {
            let is_behind_a_question = !session.runs.is_empty();
            session.runs.iter().all(is_asking)
                && (is_behind_a_question || session.waiting.iter().all(|item| is_stuck(item.reason)))
        };
        let is_settled = queue.idle().now_or_never().is_some()
            || (status.lanes.iter().all(|lane| lane.working == 0)
                && status.lingering + status.replies == 0
                && status.sessions + status.waiting > 0
                && queue.sessions(0, usize::MAX).0.iter().all(is_session_stuck)
                && queue
                    .tasks()
                    .iter()
                    .all(|task| matches!(task.state, TaskState::Waiting(reason) if is_stuck(reason))));
        Glance::new(&queue.session(&place.session).map(|session| session.to_string()).unwrap_or_default(), is_settled)
    }
}

impl Backend for Local {
    fn order<'a>(&'a mut self, place: &'a Place, order: Order) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            let is_a_change =
                matches!(order, Order::Cancel(_) | Order::Reset | Order::Resolve { .. } | Order::ResolveReply { .. });
            let result = self.execute(place, order);
            let stored = if is_a_change { self.queue.stored().await } else { Ok(()) };
            match stored.map_err(|error| format!("that is done, and is not yet stored: {error}")).and(result) {
                Ok(None) => self.feed.flush(),
                Ok(Some(note)) => self.feed.send(Output::Note(note)),
                Err(error) => self.feed.send(Output::Error(error)),
            }
        })
    }

    fn close(&mut self) -> LocalBoxFuture<'_, anyhow::Result<()>> {
        Box::pin(async move {
            // Whoever leaves should not wait long for a run that has hung.
            self.queue.change_settings(|mut settings| {
                settings.abort_grace = settings.abort_grace.min(Duration::from_secs(3));
                settings
            });
            let closed = self.queue.shutdown(Duration::ZERO).await;
            self.feed.flush();
            closed.store_error.map_or(Ok(()), |error| Err(error).context("the last changes were not stored"))
        })
    }
}
