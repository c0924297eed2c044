//! The REPL: typed lines are chat messages, and every action of the queue is shown as it happens.

mod commands;
mod editor;
mod input;
mod local;
mod remote;
mod screen;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::time::Duration;

use clap::ValueEnum;
use futures_util::future::LocalBoxFuture;
use queue_core::Name;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use self::commands::{Input, Order, Place};
use self::screen::{Output, Screen};
use crate::setup::{self, Setup};
use crate::terminal;

/// How often the status line is brought up to date while anything goes on.
const GLANCE_PERIOD: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Use a gateway's queue, such as http://127.0.0.1:7878, with the token in QUEUE_TOKEN
    #[arg(long, value_name = "URL", conflicts_with_all = ["config", "agent", "program", "verbose"])]
    connect: Option<String>,
    /// How replies are shown as they form [default: partial at a terminal, else off]
    #[arg(long, value_enum, ignore_case = true)]
    stream: Option<Streaming>,
    #[command(flatten)]
    setup: Setup,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Streaming {
    /// As a preview that is updated
    Partial,
    /// As finished pieces
    Block,
    /// Only when they are complete
    Off,
}

type Outlet = mpsc::UnboundedSender<Output>;

/// A queue in this process, or a gateway's. What an order causes comes back as [`Output`].
trait Backend {
    /// Says why messages cannot be sent from there, if they cannot.
    fn check(&self, _: &Place) -> Result<(), String> {
        Ok(())
    }
    fn order<'a>(&'a mut self, place: &'a Place, order: Order) -> LocalBoxFuture<'a, ()>;
    fn close(&mut self) -> LocalBoxFuture<'_, anyhow::Result<()>>;
}

struct Repl {
    backend: Box<dyn Backend>,
    screen: Screen,
    place: Place,
    used_sessions: BTreeSet<Name>,
    /// No input is read before this.
    paused_until: Instant,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(Options { connect, stream, setup }: Options) -> anyhow::Result<()> {
    let has_person = io::stdin().is_terminal() && io::stdout().is_terminal();
    let streaming = stream.unwrap_or(if has_person { Streaming::Partial } else { Streaming::Off });
    let ((outlet, mut outputs), mut end_requests) = (mpsc::unbounded_channel(), setup::end_requests(false)?);
    let mut place = Place::default();
    let backend: Box<dyn Backend> = match connect {
        Some(url) => {
            let remote = remote::Remote::connect(&url, setup.state, streaming, outlet).await?;
            place.session = format!("{}{}", remote.session_prefix, place.session).into();
            if remote.only_owner.is_some() {
                // A user's token is limited to the gateway's own channel by default.
                place.default_channel = queue_gateway::api::GATEWAY_CHANNEL.into();
                place.channel = place.default_channel.clone();
            }
            Box::new(remote)
        }
        None => Box::new(local::Local::start(setup, streaming, has_person, outlet)?),
    };
    let (mut lines, editor) = if has_person { editor::start(&place) } else { (input::start(), None) };
    let (hang_up, hung_up) = oneshot::channel();
    if has_person {
        terminal::on_hangup(|| _ = hang_up.send(()));
    }
    let screen = Screen::new(editor);
    let mut repl = Repl { backend, screen, place, used_sessions: BTreeSet::new(), paused_until: Instant::now() };
    let result = tokio::select! {
        result = repl.converse(&mut lines, &mut outputs, has_person) => result,
        _ = end_requests.recv() => Ok(()),
        Ok(()) = hung_up => Ok(()),
    };
    if has_person && terminal::is_gone() {
        return repl.backend.close().await;
    }
    let editor_closed = repl.screen.close_editor();
    let closed = repl.backend.close().await;
    editor_closed?;
    while let Ok(output) = outputs.try_recv() {
        repl.screen.show(output, &repl.place)?;
    }
    result.and(closed)
}

impl Repl {
    async fn converse(
        &mut self,
        lines: &mut mpsc::Receiver<Result<String, String>>,
        outputs: &mut mpsc::UnboundedReceiver<Output>,
        has_person: bool,
    ) -> anyhow::Result<()> {
        let (mut has_input, mut next_glance) = (true, Some(Instant::now()));
        loop {
            let is_paused = Instant::now() < self.paused_until;
            tokio::select! {
                biased;
                Some(output) = outputs.recv() => match output {
                    Output::Glance(glance) if glance.is_settled && !has_input => return Ok(()),
                    Output::Glance(glance) => {
                        let is_moving = !glance.is_settled || !has_input;
                        next_glance = next_glance.or(is_moving.then(|| Instant::now() + GLANCE_PERIOD));
                        self.screen.show(Output::Glance(glance), &self.place)?;
                        continue;
                    }
                    Output::Fatal(cause) => anyhow::bail!(cause),
                    output => self.screen.show(output, &self.place)?,
                },
                () = sleep_until(next_glance.unwrap_or(self.paused_until)), if next_glance.is_some() && (has_person || !has_input) => {
                    next_glance = None;
                    let sessions = if has_input { BTreeSet::new() } else { self.used_sessions.clone() };
                    self.backend.order(&self.place, Order::Glance(sessions)).await;
                    continue;
                }
                () = sleep_until(self.paused_until), if is_paused => {}
                line = lines.recv(), if has_input && !is_paused => match line {
                    Some(Ok(line)) if self.take(&line, has_person).await? => tokio::task::yield_now().await,
                    Some(Ok(_)) | None if has_person => return Ok(()),
                    Some(Ok(_)) | None => has_input = false,
                    Some(Err(fault)) => self.screen.show(Output::Error(fault), &self.place)?,
                },
            }
            next_glance = next_glance.or(Some(Instant::now() + GLANCE_PERIOD / 10));
        }
    }

    /// Acts on a line, and says whether to go on.
    async fn take(&mut self, line: &str, has_person: bool) -> io::Result<bool> {
        if !has_person && !line.trim().is_empty() {
            self.screen.show(Output::Echo(line.to_owned()), &self.place)?;
        }
        let mut place = self.place.clone();
        let input = commands::read(line, &mut place).and_then(|input| self.backend.check(&place).map(|()| input));
        if input.is_ok() {
            self.place = place;
        }
        match input {
            Ok(Input::Orders(orders)) => {
                self.used_sessions.insert(self.place.session.clone());
                for order in orders {
                    self.backend.order(&self.place, order).await;
                }
            }
            Ok(Input::Note(note)) => self.screen.show(Output::Note(note), &self.place)?,
            Ok(Input::Wait(pause)) => self.paused_until = Instant::now() + pause,
            Ok(Input::Quit) => return Ok(false),
            Err(fault) => self.screen.show(Output::Error(fault), &self.place)?,
        }
        Ok(true)
    }
}
