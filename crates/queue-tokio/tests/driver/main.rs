//! The driver through its public API: on a paused clock, and in `threads` on real ones.

mod closing;
mod observing;
mod previews;
mod questions;
mod replies;
mod retries;
mod runs;
mod tasks;
mod threads;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use queue_tokio::testing::{Gate, gated};
use queue_tokio::{AbortReason, Message, Mode, Outcome, Queue, RunResult, Settings};

/// What callbacks were given, in order.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn push(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn followup() -> Settings {
    Settings::default().with_mode(Mode::Followup).with_debounce(Duration::ZERO)
}

fn gated_queue(settings: Settings) -> (Queue, Gate, Log) {
    let ((agent, gate), log) = (gated(), Log::default());
    let builder =
        Queue::builder(settings).state(log.clone()).deliver(|log, reply| async move { log.push(reply.text()) });
    (builder.with_agent(agent), gate, log)
}

fn say(text: &str) -> Message {
    Message::new("s", text)
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn abort_reason(outcome: &Outcome) -> Option<AbortReason> {
    if let Outcome::Ran { result: RunResult::Aborted(reason), .. } = *outcome { Some(reason) } else { None }
}
