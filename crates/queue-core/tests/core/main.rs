//! What scripts cannot reach: parsers, rendering and the typed API. Scheduling is in `queue-cli`'s scenarios.

mod api;
mod commands;
mod prompts;
mod room;
mod store;
mod words;
mod workers;

use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed};
use queue_core::store::{Changes, CommitResult};
use queue_core::{Action, Event, Machine, Message, Time};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn handle<P: Send + Sync + 'static>(machine: &mut Machine<P>, millis: u64, event: Event<P>) -> Vec<Action<P>> {
    machine.handle(Time::from_millis(millis), event).collect()
}

fn send<P: Send + Sync + 'static>(machine: &mut Machine<P>, message: Message<P>) -> Vec<Action<P>> {
    handle(machine, 0, Event::Message { message, tag: () })
}

fn commit(machine: &mut Machine) -> Arc<Changes> {
    let changes = machine.begin_commit().unwrap();
    handle(machine, 0, Event::Committed(CommitResult::Done));
    changes
}
