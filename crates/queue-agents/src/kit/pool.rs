//! What a program keeps loaded for each session, within a bound.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use queue_tokio::{Error, Name, Shareable, Turn};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

/// How often a turn that waits for a place shows the watchdog that it has not stalled.
const SIGN_OF_LIFE: Duration = Duration::from_secs(10);

/// What is loaded for a session: a process of its own, or a conversation in a shared one.
pub trait Pooled: Send + 'static {
    /// Whether it can still take a turn.
    fn is_alive(&self) -> bool;

    /// Unloads it. The session's next turn waits for this, so it must not take long.
    fn release(self) -> impl Future<Output = ()> + Send;
}

/// Keeps up to a number of sessions loaded. It releases one that has been idle for 10 minutes, and the longest idle
/// when another needs its place.
#[derive(Debug)]
pub struct Pool<T> {
    max: usize,
    idle_timeout: Duration,
    /// Turns get their places in the order in which they came.
    line: tokio::sync::Mutex<()>,
    shared: Arc<Shared<T>>,
}

#[derive(Debug)]
struct Shared<T> {
    /// The longest idle comes before the others that are idle.
    places: Mutex<Vec<(Key, Place<T>)>>,
    changed: Notify,
}

/// Each agent has its own conversation in a session, as it has its own memo.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Key {
    session: Name,
    agent: Name,
}

#[derive(Debug)]
enum Place<T> {
    InUse,
    Idle { item: T, _timer: AbortOnDropHandle<()> },
    Releasing,
}

/// Frees a place when it is dropped.
#[derive(Debug)]
struct Claim<T> {
    shared: Weak<Shared<T>>,
    key: Key,
    runtime: Handle,
}

/// What is loaded for a turn's session. Unless it is [kept](Self::keep), it is released, so that no later turn meets
/// it in mid-work.
#[derive(Debug)]
pub struct Loaded<T: Pooled> {
    held: Option<(T, Claim<T>)>,
    idle_timeout: Duration,
}

impl<T: Pooled> Pool<T> {
    /// For up to `max` sessions.
    pub fn new(max: usize) -> Self {
        let shared = Arc::new(Shared { places: Mutex::default(), changed: Notify::new() });
        Self { max: max.max(1), idle_timeout: Duration::from_mins(10), line: tokio::sync::Mutex::default(), shared }
    }

    /// Sets another bound.
    #[must_use]
    pub fn with_max(self, max: usize) -> Self {
        Self { max: max.max(1), ..self }
    }

    /// Sets how long a session may be idle.
    #[must_use]
    pub fn with_idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// What is loaded for the turn's session, or else what `load` gives once there is a place for it.
    pub async fn take<P: Shareable>(
        &self,
        turn: &Turn<P>,
        load: impl Future<Output = Result<T, Error>>,
    ) -> Result<Loaded<T>, Error> {
        let take = async {
            let mut claim = pin!(self.claim(Key { session: turn.session().into(), agent: turn.agent().into() }));
            let (idle, claim) = loop {
                match timeout(SIGN_OF_LIFE, &mut claim).await {
                    Ok(claimed) => break claimed,
                    Err(_) => turn.progress(),
                }
            };
            let item = if let Some(item) = idle { item } else { load.await? };
            Ok(Loaded { held: Some((item, claim)), idle_timeout: self.idle_timeout })
        };
        turn.model(take).await.map_err(|aborted| turn.unseen(aborted))?
    }

    /// Releases what is loaded for a session that has no turn, and waits for that.
    pub async fn forget(&self, session: &str) {
        self.release_all(|key| key.session == session).await;
    }

    /// The same for all sessions.
    pub async fn close(&self) {
        self.release_all(|_| true).await;
    }

    async fn claim(&self, key: Key) -> (Option<T>, Claim<T>) {
        let _first_in_line = self.line.lock().await;
        loop {
            let changed = self.shared.changed.notified();
            match self.try_claim(&key) {
                Ok(idle) => return (idle, self.shared.claim(key)),
                Err(in_the_way) => in_the_way.iter().for_each(|key| self.shared.release_if_idle(key)),
            }
            changed.await;
        }
    }

    /// Takes the session's place, with what is idle in it. Otherwise names what to release first, if anything.
    fn try_claim(&self, key: &Key) -> Result<Option<T>, Option<Key>> {
        let mut places = self.shared.places.lock();
        let is_full = places.len() >= self.max;
        let is_releasing = places.iter().any(|(_, place)| matches!(place, Place::Releasing));
        match places.iter_mut().find(|(other, _)| other == key).map(|(_, place)| place) {
            Some(Place::Idle { item, .. }) if !item.is_alive() => Err(Some(key.clone())),
            Some(place) => place.take_idle(Place::InUse).map(Some).ok_or(None),
            None if !is_full => {
                places.push((key.clone(), Place::InUse));
                Ok(None)
            }
            None if is_releasing => Err(None),
            None => {
                Err(places.iter().find(|(_, place)| matches!(place, Place::Idle { .. })).map(|(key, _)| key.clone()))
            }
        }
    }

    async fn release_all(&self, is_meant: impl Fn(&Key) -> bool) {
        loop {
            let changed = self.shared.changed.notified();
            let unused =
                |(key, place): &(Key, Place<T>)| (is_meant(key) && !matches!(place, Place::InUse)).then(|| key.clone());
            let left: Vec<_> = self.shared.places.lock().iter().filter_map(unused).collect();
            if left.is_empty() {
                return;
            }
            left.iter().for_each(|key| self.shared.release_if_idle(key));
            changed.await;
        }
    }
}

impl<T> Place<T> {
    fn take_idle(&mut self, next: Self) -> Option<T> {
        match std::mem::replace(self, next) {
            Self::Idle { item, .. } => Some(item),
            other => {
                *self = other;
                None
            }
        }
    }
}

impl<T: Pooled> Shared<T> {
    fn claim(self: &Arc<Self>, key: Key) -> Claim<T> {
        Claim { shared: Arc::downgrade(self), key, runtime: Handle::current() }
    }

    fn release_if_idle(self: &Arc<Self>, key: &Key) {
        let take = |(other, place): &mut (Key, Place<T>)| (other == key).then(|| place.take_idle(Place::Releasing))?;
        let idle = self.places.lock().iter_mut().find_map(take);
        if let Some(item) = idle {
            self.claim(key.clone()).release(item);
        }
    }
}

impl<T> Claim<T> {
    /// Moves its place to the back as `next`, or with `None` frees it.
    fn change(&self, next: Option<Place<T>>) {
        let Some(shared) = self.shared.upgrade() else { return };
        let mut places = shared.places.lock();
        places.retain(|(key, _)| *key != self.key);
        places.extend(next.map(|place| (self.key.clone(), place)));
        shared.changed.notify_waiters();
    }
}

impl<T: Pooled> Claim<T> {
    fn release(self, item: T) {
        self.change(Some(Place::Releasing));
        self.runtime.clone().spawn(async move {
            item.release().await;
            drop(self);
        });
    }

    fn leave_idle(mut self, item: T, idle_timeout: Duration) {
        let (shared, key) = (self.shared.clone(), self.key.clone());
        let (is_placed, placed) = tokio::sync::oneshot::channel::<()>();
        let timer = self.runtime.spawn(async move {
            let _ = placed.await;
            sleep(idle_timeout).await;
            shared.upgrade().iter().for_each(|shared| shared.release_if_idle(&key));
        });
        self.change(Some(Place::Idle { item, _timer: AbortOnDropHandle::new(timer) }));
        drop(is_placed);
        // The place is no longer this claim's to free.
        self.shared = Weak::new();
    }
}

impl<T> Drop for Claim<T> {
    fn drop(&mut self) {
        self.change(None);
    }
}

impl<T: Pooled> Loaded<T> {
    /// Leaves it loaded for the session's next turn.
    pub fn keep(mut self) {
        if let Some((item, claim)) = self.held.take_if(|(item, _)| item.is_alive()) {
            claim.leave_idle(item, self.idle_timeout);
        }
    }
}

impl<T: Pooled> std::ops::Deref for Loaded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.held.as_ref().expect("it is held until it is dropped").0
    }
}

impl<T: Pooled> Drop for Loaded<T> {
    fn drop(&mut self) {
        if let Some((item, claim)) = self.held.take() {
            claim.release(item);
        }
    }
}
