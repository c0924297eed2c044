//! Plays steps on the core.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use queue_core::store::{Changes, CommitResult};
use queue_core::text::quoted;
use queue_core::{
    Action, Command, ItemId, Machine, Message, Name, Outlet, Question, Requester, RunId, Settings, Steering, TakeId,
    Target, Time, Work,
};

use super::disk::Disk;
use super::words::DEFAULT_SESSION;
use super::{ReplyStep, RunStep, Speed, Step};

const NO_STORE: &str = "there is no store: begin the script with a restart, which attaches one";

/// The item that it belongs to. What is restored has none, and nor has the receipt for a cancel.
type Tag = Option<ItemId>;
type Event = queue_core::Event<(), Tag>;

/// An action, and when it came.
#[derive(Debug)]
pub struct Happening {
    pub at: Time,
    pub action: Action<(), Tag>,
}

/// The core on a virtual clock.
#[derive(Debug)]
pub struct Sim {
    machine: Machine<(), Tag>,
    now: Time,
    steering: Steering,
    outlet: Outlet,
    has_workers: bool,
    plugins: BTreeMap<Name, Duration>,
    /// There is a store from the first `restart` on.
    disk: Option<Disk>,
    speed: Speed,
    under_way: Option<Arc<Changes>>,
    /// The last `commit` step wrote it, and did not say so.
    is_written: bool,
    last_take: u64,
    runs_by_name: BTreeMap<Name, RunId>,
    names: BTreeMap<RunId, Name>,
    /// What each run has been given since its start.
    given: BTreeMap<RunId, Vec<(Name, ItemId)>>,
    tasks_without_session: BTreeMap<Name, ItemId>,
    happenings: Vec<Happening>,
}

impl Default for Sim {
    fn default() -> Self {
        Self {
            machine: Machine::new(Settings::default()),
            now: Time::ZERO,
            steering: Steering::Seam,
            outlet: Outlet::None,
            has_workers: false,
            plugins: BTreeMap::new(),
            disk: None,
            speed: Speed::Free,
            under_way: None,
            is_written: false,
            last_take: 0,
            runs_by_name: BTreeMap::new(),
            names: BTreeMap::new(),
            given: BTreeMap::new(),
            tasks_without_session: BTreeMap::new(),
            happenings: Vec::new(),
        }
    }
}

impl Sim {
    pub fn machine(&self) -> &Machine<(), Tag> {
        &self.machine
    }

    pub fn disk(&self) -> Option<&Disk> {
        self.disk.as_ref()
    }

    /// Whether a slow disk has a commit under way.
    pub fn is_committing(&self) -> bool {
        self.under_way.is_some()
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// The first id that the run started with.
    pub fn name_of(&self, run: RunId) -> &str {
        self.names.get(&run).map_or("", Name::as_str)
    }

    pub fn run(&self, name: &str) -> Result<RunId, String> {
        let by_number =
            || name.strip_prefix('#')?.parse().ok().map(RunId::new).filter(|run| self.names.contains_key(run));
        let run = self.runs_by_name.get(name).copied().or_else(by_number);
        run.ok_or_else(|| format!("no run has started with {}", quoted(name)))
    }

    /// A step that is an error has changed nothing.
    pub fn play(&mut self, step: &Step) -> Result<Vec<Happening>, String> {
        let event = self.prepare(step)?;
        self.send(event);
        if self.disk.is_some() && matches!(step, Step::Cancel { .. } | Step::Stop { .. }) {
            self.send(Event::Sync(None));
        }
        Ok(std::mem::take(&mut self.happenings))
    }

    /// Does what comes before a step's last event, and gives that.
    fn prepare(&mut self, step: &Step) -> Result<Event, String> {
        let tag = Some(self.machine.next_item());
        let command = |session: &str, by: &Requester, command| Event::Command {
            session: session.into(),
            channel: "cli".into(),
            by: by.clone(),
            command: Box::new(command),
        };
        Ok(match step {
            Step::Config(settings) => Event::Reload(settings.clone()),
            Step::Plugin(channel, window) => {
                self.plugins.insert(channel.to_lowercase().into(), *window);
                Event::ChannelDebounce { channel: channel.clone(), window: *window }
            }
            Step::Agent(steering) => {
                self.steering = *steering;
                Event::Tick
            }
            Step::Send { message, parent: None } => Event::Message { message: message.clone(), tag },
            Step::Send { message, parent: Some(parent) } => {
                Event::Message { message: message.clone().with_parent(self.run(parent)?), tag }
            }
            Step::Task { task, parent } => {
                let parent = parent.as_deref().map(|name| self.run(name)).transpose()?;
                Event::Task { task: task.clone(), parent, tag }
            }
            Step::Wait(wait) => {
                let end = self.now + *wait;
                while let Some(deadline) = self.machine.next_deadline().filter(|&deadline| deadline < end) {
                    self.now = deadline;
                    self.send(Event::Tick);
                }
                self.now = end;
                Event::Tick
            }
            Step::Sleep(jump) => {
                self.now = self.now + *jump;
                Event::Tick
            }
            Step::Run(name, step) => self.prepare_for_run(self.run(name)?, step),
            Step::Cancel { id, session, by } => {
                let task = self.tasks_without_session.get(id).filter(|_| session.is_none()).copied();
                let by_id = || Target::id(session.as_deref().unwrap_or(DEFAULT_SESSION), id.clone());
                Event::Cancel { target: task.map_or_else(by_id, Target::Task), by: by.clone() }
            }
            Step::Stop { session, by } => command(session, by, Command::Stop),
            Step::Typing { session, by } => Event::Typing { session: session.clone(), by: by.clone() },
            Step::Reset { session } => command(session, &Requester::ADMIN, Command::ResetSession),
            Step::Clear(owner) => Event::ClearOwner(owner.clone()),
            Step::Unpause => Event::Unpause,
            Step::Outlet { .. } if self.machine.next_item() > ItemId::new(1) => {
                return Err("choose the outlet before the first message or task".into());
            }
            &Step::Outlet { outlet, has_workers } => {
                self.outlet = outlet;
                self.has_workers = has_workers;
                self.start_process();
                Event::Tick
            }
            &Step::Reply(reply, step) => match step {
                ReplyStep::Delivered => Event::Delivered(reply),
                ReplyStep::Failed(retry) => {
                    Event::NotDelivered { reply, attempt: None, retry, cause: "it failed".into() }
                }
                ReplyStep::Seen => Event::Seen(reply),
                ReplyStep::Resend => Event::Resend(reply),
                ReplyStep::Delete => Event::Discard(reply),
            },
            Step::Take(request) => Event::TakeTurns(self.next_take(), Box::new(request.clone())),
            Step::Fetch(request) => Event::TakeReplies(self.next_take(), Box::new(request.clone())),
            Step::Withdraw(take) => Event::Withdraw(*take),
            Step::Disconnect(connection) => Event::Disconnected(*connection),
            Step::HandOver => Event::HandOver,
            Step::Drain => Event::Drain,
            Step::Shutdown(grace) => Event::Shutdown { deadline: self.now + *grace },
            Step::Close => Event::Close,
            Step::Restart { .. } if self.disk.is_none() && !self.machine.is_idle() => return Err(NO_STORE.into()),
            Step::Restart { is_undecided } => {
                self.disk.get_or_insert_default();
                self.start_process();
                if *is_undecided { Event::Tick } else { Event::Recovered(Vec::new()) }
            }
            Step::Recovered => Event::Recovered(Vec::new()),
            Step::Disk(speed) => {
                self.disk.as_ref().ok_or(NO_STORE)?;
                self.speed = *speed;
                // So that the queue finds out at once.
                if *speed == Speed::Full { Event::Keep("disk".into(), None) } else { Event::Tick }
            }
            Step::Commit { is_written, result } => {
                let changes =
                    self.under_way.as_ref().ok_or("no commit is under way: it takes `disk slow` and a change")?;
                if self.is_written && *result == Some(CommitResult::NotApplied) {
                    return Err("it has been written, so it cannot fail for certain".into());
                }
                if *is_written {
                    self.disk.get_or_insert_default().apply(changes);
                }
                self.is_written = result.is_none();
                self.under_way.take_if(|_| result.is_some());
                result.clone().map_or(Event::Tick, Event::Committed)
            }
            Step::Resolve { id, retry } => {
                let found = self.machine.interrupted().find(|message| message.id() == Some(id));
                let message = found.ok_or_else(|| format!("no restart has interrupted {}", quoted(id)))?;
                let resolve = if *retry { Command::Retry } else { Command::Discard };
                command(message.session(), &Requester::ADMIN, resolve(message.item()))
            }
            Step::Status => Event::Tick,
        })
    }

    fn prepare_for_run(&mut self, run: RunId, step: &RunStep) -> Event {
        let items = |ids: &[Name]| {
            let given = self.given.get(&run).into_iter().flatten();
            given.filter(|(id, _)| ids.contains(id)).map(|&(_, item)| item).collect()
        };
        let latest_question =
            |sim: &Self| sim.machine.questions().filter(|open| open.run == run).last().map(|open| open.id);
        match step {
            &RunStep::Seam { last } => Event::Seam { run, last },
            RunStep::Taken(ids) => Event::Confirm { run, items: items(ids) },
            RunStep::Unread(ids) => Event::Unread { run, items: items(ids) },
            RunStep::Say(text) => Event::Say { run, text: text.clone(), data: None, key: None },
            RunStep::Ask(question) => Event::Ask { run, question: Box::new(question.clone()), key: None },
            RunStep::Listen { on: true } => {
                self.send(Event::Ask { run, question: Box::new(Question::sent_by_the_run()), key: None });
                latest_question(self).map_or(Event::Tick, Event::Seen)
            }
            RunStep::Listen { on: false } => latest_question(self).map_or(Event::Tick, Event::Unask),
            &RunStep::Progress(activity) => Event::Progress { run, activity },
            &RunStep::Finish { ending, is_silent: false, lingering } if self.outlet != Outlet::None => {
                Event::FinishWith { run, ending, lingering, output: Arc::new(()), bytes: 0, is_blank: false }
            }
            &RunStep::Finish { ending, lingering, .. } => Event::Finish { run, ending, lingering },
            RunStep::Settle => Event::Settle { run },
            &RunStep::Attach(connection) => Event::Attach(run, connection),
        }
    }

    fn next_take(&mut self) -> TakeId {
        self.last_take += 1;
        TakeId(self.last_take)
    }

    /// The process dies, and a new one starts with the same settings and whatever has reached the disk.
    fn start_process(&mut self) {
        let machine = Machine::new(self.machine.settings().clone()).with_outlet(self.outlet);
        self.machine = if self.has_workers { machine.with_workers() } else { machine };
        self.under_way = None;
        self.speed = if self.speed == Speed::Slow { Speed::Slow } else { Speed::Free };
        self.runs_by_name.clear();
        self.names.clear();
        self.given.clear();
        self.tasks_without_session.clear();
        for (channel, window) in self.plugins.clone() {
            self.handle(Event::ChannelDebounce { channel, window });
        }
        if let Some(disk) = &self.disk {
            let snapshot = disk.snapshot(self.machine.settings().limits.remembered_ids);
            let actions = self.machine.restore(self.now, snapshot, None).collect();
            self.take(actions);
        }
    }

    /// Handles an event, and has the disk do what it does without being told.
    fn send(&mut self, event: Event) {
        self.handle(event);
        let mut has_failed = false;
        while let Some(disk) = &mut self.disk {
            if self.under_way.is_none()
                && let Some(recall) = self.machine.ids_to_recall()
            {
                let found = Some(disk.recall(&recall));
                self.handle(Event::Recalled { through: recall.through, found });
                continue;
            }
            let Some(changes) = self.under_way.take().or_else(|| (!has_failed).then(|| self.machine.begin_commit())?)
            else {
                return;
            };
            let result = match self.speed {
                Speed::Slow => return self.under_way = Some(changes),
                // It may have been written by a `commit` step.
                Speed::Full => CommitResult::Unknown,
                Speed::Free => {
                    disk.apply(&changes);
                    CommitResult::Done
                }
            };
            has_failed = result != CommitResult::Done;
            self.handle(Event::Committed(result));
        }
    }

    fn handle(&mut self, event: Event) {
        let actions = self.machine.handle(self.now, event).collect();
        self.take(actions);
    }

    fn take(&mut self, actions: Vec<Action<(), Tag>>) {
        let mut turns = Vec::new();
        let id_of = |message: &Message| Name::from(message.id().unwrap_or_default());
        for action in actions {
            match action {
                Action::Release(_) => continue,
                Action::StartTurn { run, ref batch, .. } | Action::Detached { run, ref batch, .. } => {
                    self.name(run, id_of(&batch.all()[0]));
                    turns.push(run);
                }
                Action::StartTask { run, ref task, .. } => self.name(run, task.id().unwrap_or_default().into()),
                Action::Inject { run, ref batch, .. } => {
                    self.given.entry(run).or_default().extend(batch.all().iter().map(|m| (id_of(m), m.item())));
                }
                Action::Finished { run, .. } => _ = self.given.remove(&run),
                Action::Arrived { work: Work::Task(ref task), admission }
                    if task.session().is_none() && !matches!(admission, queue_core::Admission::Refused(_)) =>
                {
                    self.tasks_without_session.insert(task.id().unwrap_or_default().into(), task.item());
                }
                Action::End { work: Work::Task(ref task), .. } => {
                    let id = task.id().unwrap_or_default();
                    if self.tasks_without_session.get(id) == Some(&task.item()) {
                        self.tasks_without_session.remove(id);
                    }
                }
                _ => {}
            }
            self.happenings.push(Happening { at: self.now, action });
        }
        if self.steering != Steering::Seam {
            for run in turns {
                self.handle(Event::Steering { run, steering: self.steering });
            }
        }
    }

    fn name(&mut self, run: RunId, name: Name) {
        self.runs_by_name.insert(name.clone(), run);
        self.names.insert(run, name);
    }
}
