//! A mutex around the core, one timer, and with a store one thread.
//!
//! Every call is one [`Step`]: take the lock, give the core an event, and sort its actions. Under the lock an action
//! only changes the driver's own state. Whatever could run the host's code, a `Drop` or a log subscriber included,
//! becomes an [`Effect`] that is carried out after it.

mod actions;
mod calls;
mod clock;
mod control;
mod effects;
mod lock;
mod mailbox;
mod preview;
pub(crate) mod telemetry;
mod timer;
mod watched;
mod writer;

use std::sync::Arc;

use parking_lot::RwLock;
use queue_core::store::Snapshot;
use queue_core::{Event, Machine, Message, Name, Reply, Time};
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

pub(crate) use self::actions::Granted;
use self::actions::{Caused, Registry};
pub(crate) use self::calls::RunOutput;
use self::clock::Clock;
pub(crate) use self::control::{Control, Job};
use self::effects::Effect;
pub(crate) use self::mailbox::End;
pub use self::mailbox::{Mailbox, Tag};
pub(crate) use self::preview::{Preview, Showing};
pub(crate) use self::writer::Opened;
use self::writer::Writer;
use crate::Shareable;

/// The host's agent and callbacks, behind an interface that hides their types. It is called without the lock.
pub(crate) trait Host<P>: Send + Sync {
    fn start(self: Arc<Self>, driver: &Arc<Driver<P>>, run: Arc<Control<P>>);
    fn deliver(self: Arc<Self>, driver: &Arc<Driver<P>>, reply: Arc<Reply<P>>, attempt: u32);
    fn forget(self: Arc<Self>, driver: &Arc<Driver<P>>, session: Name);
    /// The queue counts as closed once `done` is dropped.
    fn close(self: Arc<Self>, driver: &Arc<Driver<P>>, done: DropGuard);
    fn stream(self: Arc<Self>, driver: &Arc<Driver<P>>, run: &Arc<Control<P>>, text: &str);
    fn is_streaming(&self) -> bool;
    fn posted(self: Arc<Self>, driver: &Arc<Driver<P>>, reply: Arc<Reply<P>>);
    fn ended(&self, message: &Message<P>, end: &End);
}

pub(crate) struct Driver<P> {
    state: lock::Lock<State<P>>,
    pub(crate) runtime: Handle,
    pub(crate) host: Arc<dyn Host<P>>,
    pub(crate) has_store: bool,
    /// Shared by those whose calls are to be in one commit. The store's thread needs it alone to begin one.
    pub(crate) gathering: RwLock<()>,
    /// Wakes the timer when it must fire earlier, or stop.
    rearm: Notify,
    /// Wakes previews that wait for an earlier reply, when an attempt to deliver has ended.
    attempt_ended: Notify,
    /// Cancelled once the core, the store and the agent have closed.
    closed: CancellationToken,
}

struct State<P> {
    machine: Machine<P, Tag>,
    registry: Registry<P>,
    clock: Clock,
    /// When the timer will next fire.
    armed: Option<Time>,
    writer: Option<Writer<P>>,
    idle_waiters: Vec<oneshot::Sender<()>>,
    is_closed: bool,
}

/// One hold of the lock.
pub(crate) struct Step<'a, P> {
    pub(crate) now: Time,
    state: &'a mut State<P>,
    pub(crate) output: &'a mut Caused<P>,
}

impl<P: Shareable> Driver<P> {
    /// With `has_workers`, turns are not started here but taken.
    pub(crate) fn start(
        machine: Machine<P, Tag>,
        has_workers: bool,
        host: Arc<dyn Host<P>>,
        store: Option<(Opened<P>, Snapshot<P>)>,
    ) -> Arc<Self> {
        let state = State {
            machine,
            registry: Registry::new(has_workers),
            clock: Clock::start(store.is_some()),
            armed: None,
            writer: store.as_ref().map(|_| Writer::new()),
            idle_waiters: Vec::new(),
            is_closed: false,
        };
        let driver = Arc::new(Self {
            state: lock::Lock::new(state),
            runtime: Handle::current(),
            host,
            has_store: store.is_some(),
            gathering: RwLock::new(()),
            rearm: Notify::new(),
            attempt_ended: Notify::new(),
            closed: CancellationToken::new(),
        });
        driver.start_timer();
        if let Some((store, snapshot)) = store {
            driver.step(|step| step.restore(snapshot));
            driver.start_writer(store);
        }
        driver
    }

    /// Does `work` under the lock, then carries out its effects.
    pub(crate) fn step<T>(self: &Arc<Self>, work: impl FnOnce(&mut Step<'_, P>) -> T) -> T {
        let mut output = Caused::new();
        let result = self.locked(&mut output, work);
        for effect in output.effects.drain(..) {
            self.carry_out(effect);
        }
        result
    }

    pub(crate) fn send(self: &Arc<Self>, event: Event<P, Tag>) {
        self.step(|step| step.handle(event));
    }

    /// Answers a question, as of now.
    pub(crate) fn read<T>(self: &Arc<Self>, question: impl FnOnce(&Machine<P, Tag>) -> T) -> T {
        self.step(|step| {
            step.handle(Event::Tick);
            question(step.machine())
        })
    }

    fn locked<T>(&self, output: &mut Caused<P>, work: impl FnOnce(&mut Step<'_, P>) -> T) -> T {
        let instant = tokio::time::Instant::now();
        let state = &mut *self.state.lock();
        let mut step = Step { now: state.clock.time(instant), state, output };
        step.halt_if_due(instant);
        let result = work(&mut step);
        step.conclude();
        result
    }
}

impl<P: Shareable> Step<'_, P> {
    pub(crate) fn machine(&self) -> &Machine<P, Tag> {
        &self.state.machine
    }

    pub(crate) fn handle(&mut self, event: Event<P, Tag>) {
        let State { machine, registry, .. } = &mut *self.state;
        for action in machine.handle(self.now, event) {
            registry.sort(action, self.now, self.output);
        }
        // An aborted run reads nothing more.
        while let Some(run) = self.output.aborted.pop() {
            self.hand_back_unread(&run, |_, _| true);
        }
    }

    fn restore(&mut self, snapshot: Snapshot<P>) {
        let State { machine, registry, .. } = &mut *self.state;
        for action in machine.restore(self.now, snapshot, None) {
            registry.sort(action, self.now, self.output);
        }
    }

    fn close(&mut self) {
        if !std::mem::replace(&mut self.state.is_closed, true) {
            self.handle(Event::Close);
            self.output.effects.push(Effect::Rearm);
            if self.state.writer.is_none() {
                self.let_go();
            }
        }
    }

    /// The last thing that a queue does.
    fn let_go(&mut self) {
        self.state.registry.close(self.output);
        self.output.effects.push(Effect::Closed);
    }

    /// Tells the timer, the store's writer and those who wait for idleness what they need to know.
    fn conclude(&mut self) {
        if self.state.machine.has_wound_down() {
            self.close();
        }
        self.arm_timer();
        self.wake_writer();
        if !self.state.idle_waiters.is_empty() && self.state.machine.is_idle() {
            self.output.effects.extend(self.state.idle_waiters.drain(..).map(Effect::Idle));
        }
    }
}
