//! The store's thread. In turn it looks ids up, commits what has gathered meanwhile, and answers reads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use queue_core::Event;
use queue_core::store::{Changes, CommitDue, CommitResult, Recall};

use super::effects::Effect;
use super::{Driver, Step};
use crate::store::codec::{Codec, decode_ids};
use crate::store::{CommitError, Halt, id_key};
use crate::{Shareable, Store, StoreError};

/// Changes that nobody waits for, such as an acknowledgement, wait this long to share a later commit.
const LINGER: Duration = Duration::from_millis(20);
const RETRY_PERIOD: Duration = Duration::from_millis(250);

/// A store with less room than this may be refusing messages, so it is asked again even while nothing is written.
const LOW_ROOM: u64 = 4 << 20;
const ROOM_PERIOD: Duration = Duration::from_secs(1);

/// A store, with the means to speak to it.
pub(crate) struct Opened<P> {
    pub(crate) store: Box<dyn Store>,
    pub(crate) codec: Box<dyn Codec<P>>,
}

/// It runs on the store's thread, after the commit of all changes before it has been tried.
pub(crate) type Read<P> = Box<dyn FnOnce(&mut Opened<P>) + Send>;

/// What the rest of the driver knows of the thread.
pub(super) struct Writer<P> {
    /// While it is parked: the thread, and how urgent a commit must be to wake it.
    parked: Option<(Thread, CommitDue)>,
    reads: Vec<Read<P>>,
    /// Why commits fail, while they do.
    failure: Option<StoreError>,
    /// When the store's lease ends, and what is said then.
    lease: Option<(tokio::time::Instant, StoreError)>,
    halted_by: Option<StoreError>,
}

impl<P> Writer<P> {
    pub(super) fn new() -> Self {
        Self { parked: None, reads: Vec::new(), failure: None, lease: None, halted_by: None }
    }
}

enum Next<P> {
    Recall(Recall),
    Work(Option<Arc<Changes<P>>>, Vec<Read<P>>),
    Linger,
    Sleep,
    Stop,
}

/// A store's panic is one more way for it to fail.
fn contain<T, E>(panicked: impl FnOnce(StoreError) -> E, call: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err(panicked(StoreError::new("the store panicked"))))
}

impl<P: Shareable> Driver<P> {
    /// Why the store cannot write, while it cannot.
    pub(crate) fn store_error(&self) -> Option<StoreError> {
        let state = self.state.lock();
        let stalled =
            || state.machine.is_store_stalled().then(|| StoreError::new("the store has not answered for 10 s"));
        state.writer.as_ref().and_then(|writer| writer.halted_by.clone().or(writer.failure.clone()).or_else(stalled))
    }

    /// `read` is dropped if there is no store, or no longer one.
    pub(crate) fn read_store(self: &Arc<Self>, read: Read<P>) {
        self.step(|step| match step.state.writer.as_mut().filter(|_| !step.state.registry.has_let_go) {
            Some(writer) => writer.reads.push(read),
            None => step.output.discard(read),
        });
    }

    pub(super) fn start_writer(self: &Arc<Self>, mut opened: Opened<P>) {
        let weak = Arc::downgrade(self);
        opened
            .store
            .watch(Halt::new(move |end, cause| weak.upgrade().into_iter().for_each(|it| it.halt_at(end, &cause))));
        // Before the first message, which it may have no room for.
        let room = self.report_room(&mut opened);
        let driver = self.clone();
        let write = move || {
            // For the runtime's clock, which a test may have paused.
            let _context = driver.runtime.enter();
            driver.write_until_closed(&mut opened, room);
            drop(opened);
            driver.step(|step| {
                let reads = step.state.writer.as_mut().map(|writer| std::mem::take(&mut writer.reads));
                step.output.discard(reads);
                step.let_go();
            });
        };
        thread::Builder::new().name("queue-store".into()).spawn(write).expect("a thread can be started");
    }

    fn halt_at(self: &Arc<Self>, end: tokio::time::Instant, cause: &StoreError) {
        self.step(|step| {
            step.state.writer.as_mut().expect("it has a writer").lease = Some((end, cause.clone()));
            step.halt_if_due(tokio::time::Instant::now());
        });
    }

    fn write_until_closed(self: &Arc<Self>, opened: &mut Opened<P>, mut room: u64) {
        let mut lingers_until = None;
        let mut may_recall = true;
        let mut failures = 0_u32;
        loop {
            let may_linger = lingers_until.is_none_or(|until| Instant::now() < until);
            let gathered = self.gathering.write();
            let next = self.step(|step| step.next_for_writer(may_recall, may_linger));
            drop(gathered);
            // Lookups and commits take turns, so that neither starves the other.
            may_recall = !matches!(next, Next::Recall(_));
            match next {
                Next::Recall(recall) => self.recall(opened, &recall),
                Next::Work(changes, reads) => {
                    if let Some(changes) = changes {
                        lingers_until = None;
                        failures = if self.commit(opened, changes, &mut room) { 0 } else { failures.saturating_add(1) };
                    }
                    for read in reads {
                        let _ = catch_unwind(AssertUnwindSafe(|| read(opened)));
                    }
                    // One failure is tried again at once, which often settles it.
                    if failures > 1 && !self.state.lock().is_closed {
                        thread::sleep(RETRY_PERIOD);
                    }
                }
                Next::Linger => {
                    let until = *lingers_until.get_or_insert_with(|| Instant::now() + LINGER);
                    thread::park_timeout(until.saturating_duration_since(Instant::now()));
                }
                Next::Sleep if room < LOW_ROOM => {
                    thread::park_timeout(ROOM_PERIOD);
                    room = self.report_room(opened);
                }
                Next::Sleep => thread::park(),
                Next::Stop => return,
            }
        }
    }

    fn recall(self: &Arc<Self>, opened: &mut Opened<P>, recall: &Recall) {
        let keys: Vec<_> = recall.ids.iter().map(|(session, id)| id_key(session, id)).collect();
        let look_up = || opened.store.find_ids(&keys, recall.last_number).and_then(decode_ids);
        let found = if keys.is_empty() { Ok(Vec::new()) } else { contain(|error| error, look_up) };
        self.step(|step| {
            let trouble = found.as_ref().err().cloned();
            step.with_trouble(trouble, Event::Recalled { through: recall.through, found: found.ok() });
        });
    }

    /// Says whether the store works.
    fn commit(self: &Arc<Self>, opened: &mut Opened<P>, changes: Arc<Changes<P>>, room: &mut u64) -> bool {
        let encoded = opened.codec.encode(&changes);
        // The core has the other reference, and hands it back to be dropped.
        drop(changes);
        let commit = match encoded {
            Ok(commit) => commit,
            Err((items, cause)) => {
                self.step(|step| step.with_trouble(Some(cause), Event::Committed(CommitResult::Rejected(items))));
                return true;
            }
        };
        let (result, failure) = match contain(CommitError::Unknown, || opened.store.commit(&commit)) {
            Ok(()) => (CommitResult::Done, None),
            Err(CommitError::NotApplied(error)) => (CommitResult::NotApplied, Some(error)),
            Err(CommitError::Unknown(error)) => (CommitResult::Unknown, Some(error)),
        };
        *room = room_in(opened);
        let earlier = self.step(|step| {
            let writer = step.state.writer.as_mut().expect("it has a writer");
            let earlier = std::mem::replace(&mut writer.failure, failure.clone());
            step.state.registry.store_trouble = writer.halted_by.clone().or(failure.clone());
            step.handle(Event::Committed(result));
            step.handle(Event::StoreRoom(*room));
            earlier
        });
        match (earlier, &failure) {
            (None, Some(error)) => {
                tracing::error!(name: "store.failed", target: "queue", { error = ?error.to_string() }, "store.failed");
            }
            (Some(_), None) => tracing::info!(name: "store.recovered", target: "queue", "store.recovered"),
            _ => {}
        }
        failure.is_none()
    }

    fn report_room(self: &Arc<Self>, opened: &mut Opened<P>) -> u64 {
        let room = room_in(opened);
        self.send(Event::StoreRoom(room));
        room
    }
}

fn room_in<P>(opened: &mut Opened<P>) -> u64 {
    contain(drop, || Ok(opened.store.room())).ok().flatten().unwrap_or(u64::MAX)
}

impl<P: Shareable> Step<'_, P> {
    pub(super) fn halt_if_due(&mut self, instant: tokio::time::Instant) {
        let Some(writer) = &mut self.state.writer else { return };
        let Some((_, cause)) = writer.lease.take_if(|(end, _)| instant >= *end) else { return };
        self.state.registry.store_trouble = Some(cause.clone());
        writer.halted_by = Some(cause);
        self.close();
    }

    pub(super) fn wake_writer(&mut self) {
        let Some(writer) = &mut self.state.writer else { return };
        let machine = &self.state.machine;
        let has_work = |(_, urgency): &mut (Thread, CommitDue)| {
            machine.commit_due() >= *urgency || machine.has_ids_to_recall() || !writer.reads.is_empty()
        };
        if let Some((thread, _)) = writer.parked.take_if(has_work) {
            self.output.effects.push(Effect::WakeWriter(thread));
        }
    }

    fn next_for_writer(&mut self, may_recall: bool, may_linger: bool) -> Next<P> {
        let machine = &mut self.state.machine;
        let writer = self.state.writer.as_mut().expect("it has a writer");
        writer.parked = None;
        if may_recall && let Some(recall) = machine.ids_to_recall() {
            return Next::Recall(recall);
        }
        let has_other_work = !writer.reads.is_empty() || machine.has_ids_to_recall();
        let (urgency, wait) = match machine.commit_due() {
            CommitDue::No if machine.has_finished_with_store() => return Next::Stop,
            CommitDue::No if !has_other_work => (CommitDue::Soon, Next::Sleep),
            CommitDue::Soon if !has_other_work && may_linger => (CommitDue::Now, Next::Linger),
            _ => return Next::Work(machine.begin_commit(), std::mem::take(&mut writer.reads)),
        };
        writer.parked = Some((thread::current(), urgency));
        wait
    }

    /// Handles an event whose refusals have a cause of their own.
    fn with_trouble(&mut self, trouble: Option<StoreError>, event: Event<P, super::Tag>) {
        let lasting = self.state.registry.store_trouble.clone();
        self.state.registry.store_trouble = trouble.or(lasting.clone());
        self.handle(event);
        self.state.registry.store_trouble = lasting;
    }
}
