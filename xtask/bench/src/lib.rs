//! The queue and its hand-written alternative, behind one interface, with the workloads that compare them.

mod baseline;
pub mod chat;
mod referee;

use std::time::{Duration, Instant};

pub use baseline::Baseline;
use queue_tokio::{Message, Mode, Queue, Settings, lane};
pub use referee::{CAP, Note, Referee};
use tokio::runtime::{Builder, Runtime};

/// Something that runs notes one at a time per session, and [`CAP`] at once.
pub trait Contender: Send + Sync + Sized + 'static {
    /// With `is_blocked`, nothing gets a slot until [`unblock`](Self::unblock).
    fn start(referee: &'static Referee, is_blocked: bool) -> Self;
    /// Makes a ticket for the outcome, and drops it.
    fn submit(&'static self, session: &str, note: Note);
    /// Frees the slots.
    fn unblock(&self);
}

/// The queue, through its public API.
pub struct Ours(Queue<Note, ()>);

/// Only what the workloads need differs from the defaults, so the watchdog is on.
pub fn settings() -> Settings {
    Settings::default().with_mode(Mode::Followup).with_debounce(Duration::ZERO).with_cap(usize::MAX)
}

impl Contender for Ours {
    fn start(referee: &'static Referee, is_blocked: bool) -> Self {
        let settings = if is_blocked { settings().with_lane(lane::MAIN, 0) } else { settings() };
        Self(Queue::builder(settings).payload::<Note>().reply().agent(move |_, turn| async move {
            turn.check()?;
            referee.run(*turn.batch().all()[0].payload()).await;
            Ok(())
        }))
    }

    fn submit(&'static self, session: &str, note: Note) {
        drop(self.0.submit(Message::new(session, "").with_payload(note)));
    }

    fn unblock(&self) {
        self.0.reload(settings());
    }
}

impl Contender for Baseline<Note, ()> {
    fn start(referee: &'static Referee, is_blocked: bool) -> Self {
        let agent: baseline::Agent<_, _> = Box::new(move |note, token| {
            Box::pin(async move {
                if !token.is_cancelled() {
                    referee.run(note).await
                }
            })
        });
        Self::new(if is_blocked { 0 } else { CAP }, agent, None)
    }

    fn submit(&'static self, session: &str, note: Note) {
        drop(self.send(session, note));
    }

    fn unblock(&self) {
        self.slots.add_permits(CAP);
    }
}

/// The runtimes on which everything is measured.
pub const RUNTIMES: [&str; 2] = ["current-thread", "2-workers"];

/// Each workload's name, its sessions and the messages for each.
pub const WORKLOADS: [(&str, usize, usize); 3] = [("spread", 10_000, 20), ("hot", 1, 200_000), ("waiting", 100_000, 1)];

/// One of [`RUNTIMES`], with a timer and no I/O.
pub fn runtime(name: &str) -> Runtime {
    let mut builder = if name == RUNTIMES[0] { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.worker_threads(2).enable_time().build().expect("a runtime can be built")
}

/// Session keys of 14 bytes.
pub fn keys(sessions: usize) -> Vec<String> {
    (0..sessions).map(|number| format!("session-{number:06}")).collect()
}

/// Leaks both, so that neither contender pays for counting references to them.
pub fn set_up<C: Contender>(sessions: usize, messages: usize, is_blocked: bool) -> (&'static C, &'static Referee) {
    let referee = Box::leak(Box::new(Referee::new(sessions, messages)));
    (Box::leak(Box::new(C::start(referee, is_blocked))), referee)
}

/// Sends each session `rounds` notes, round-robin and without a break.
pub fn burst(contender: &'static impl Contender, keys: &[String], rounds: usize) {
    for round in 0..rounds {
        keys.iter().enumerate().for_each(|(session, key)| contender.submit(key, Note::new(session, round)));
    }
}

/// From the first submit to the last run's end. The producer is a task, as it would be in a gateway.
pub fn time<C: Contender>(runtime: &Runtime, sessions: usize, rounds: usize) -> Duration {
    let keys = keys(sessions);
    let producer = runtime.spawn(async move {
        let (contender, referee) = set_up::<C>(sessions, sessions * rounds, false);
        let started = Instant::now();
        burst(contender, &keys, rounds);
        referee.all_done().await;
        started.elapsed()
    });
    runtime.block_on(producer).expect("every promise was kept")
}

/// From submit to the start of the run, for single messages with a millisecond of idleness between, sorted.
pub fn latencies<C: Contender>(runtime: &Runtime, samples: usize) -> Vec<Duration> {
    let producer = runtime.spawn(async move {
        let (contender, referee) = set_up::<C>(samples, samples, false);
        let mut latencies = Vec::with_capacity(samples);
        for (session, key) in keys(samples).iter().enumerate() {
            tokio::time::sleep(Duration::from_millis(1)).await;
            let (note, sent) = (Note::timed(session), Instant::now());
            contender.submit(key, note);
            latencies.push(referee.next_start().await - sent);
        }
        latencies.sort();
        latencies
    });
    runtime.block_on(producer).expect("every promise was kept")
}

/// The middle value.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Another program of the same build.
pub fn sibling(name: &str) -> std::process::Command {
    std::process::Command::new(std::env::current_exe().expect("a program knows its path").with_file_name(name))
}
