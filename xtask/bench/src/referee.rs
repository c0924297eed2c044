//! The agent that both contenders run: it yields once, and checks order, overlap and the cap.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Instant;

use tokio::sync::Notify;

/// Runs at once, across sessions.
pub const CAP: usize = 4;

/// A message of 32 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Note {
    session: u32,
    round: u32,
    is_timed: bool,
    _filling: [u8; 23],
}

impl Note {
    /// The `round`th of its session.
    pub fn new(session: usize, round: usize) -> Self {
        Self { session: session as u32, round: round as u32, is_timed: false, _filling: [0; 23] }
    }

    pub(crate) fn timed(session: usize) -> Self {
        Self { is_timed: true, ..Self::new(session, 0) }
    }
}

/// Counts the runs, and notes any that breaks a promise.
#[derive(Debug, Default)]
pub struct Referee {
    /// For each session, twice its finished runs, and one more while it has a run.
    phases: Vec<AtomicU32>,
    active: AtomicUsize,
    left: AtomicUsize,
    is_foul: AtomicBool,
    done: Notify,
    last_start: Mutex<Option<Instant>>,
    started: Notify,
}

impl Referee {
    pub(crate) fn new(sessions: usize, messages: usize) -> Self {
        Self { phases: (0..sessions).map(|_| AtomicU32::new(0)).collect(), left: messages.into(), ..Self::default() }
    }

    pub(crate) async fn run(&self, note: Note) {
        if note.is_timed {
            *self.last_start.lock().expect("nothing panics under it") = Some(Instant::now());
            self.started.notify_one();
        }
        let phase = &self.phases[note.session as usize];
        if phase.fetch_add(1, Relaxed) != note.round * 2 || self.active.fetch_add(1, Relaxed) >= CAP {
            self.is_foul.store(true, Relaxed);
        }
        tokio::task::yield_now().await;
        self.active.fetch_sub(1, Relaxed);
        phase.fetch_add(1, Relaxed);
        if self.left.fetch_sub(1, Relaxed) == 1 {
            self.done.notify_one();
        }
    }

    /// Waits for the last run, and panics if any broke a promise.
    pub async fn all_done(&self) {
        self.done.notified().await;
        assert!(!self.is_foul.load(Relaxed), "a run came out of order, overlapped another or exceeded the cap");
    }

    pub(crate) async fn next_start(&self) -> Instant {
        self.started.notified().await;
        self.last_start.lock().expect("nothing panics under it").expect("it is set before the signal")
    }
}
