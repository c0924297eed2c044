//! What the queue knows of a worker's run.

use queue_core::store::Snapshot;
use queue_core::*;

use crate::{commit, handle, send};

const WORKER: Connection = Connection(1);
const PAST_THE_LEASE: u64 = 20_000;

/// Has a worker take a turn in a session of that number.
fn start(machine: &mut Machine, number: u64) -> RunId {
    let message = Message::new(number.to_string(), "a");
    let take = TakeTurns { agent: message.agent().into(), worker: "w".into(), key: None, limit: 1, connection: WORKER };
    send(machine, message);
    handle(machine, 0, Event::TakeTurns(TakeId(number), Box::new(take)));
    RunId::new(number)
}

#[test]
fn a_run_is_detached_only_while_its_worker_is_away() {
    let mut machine = Machine::new(Settings::default()).with_workers();
    let run = start(&mut machine, 1);
    let is_detached = |machine: &Machine| machine.most_silent_runs(1)[0].is_detached;
    assert!(!is_detached(&machine));
    handle(&mut machine, 0, Event::Disconnected(WORKER));
    assert!(is_detached(&machine));
    handle(&mut machine, 0, Event::Attach(run, Connection(2)));
    assert!(!is_detached(&machine));
}

#[test]
fn that_it_has_acted_is_stored_at_once() {
    let mut machine = Machine::new(Settings::default()).with_workers();
    machine.restore(Time::ZERO, Snapshot::default(), ()).for_each(drop);
    let run = start(&mut machine, 1);
    commit(&mut machine);
    handle(&mut machine, 0, Event::Acted(run));
    assert!(commit(&mut machine).runs[&run].is_some());
}

#[test]
fn a_lost_run_never_passes_for_finished_however_many_follow_it() {
    let mut machine = Machine::new(Settings::default().with_lane(lane::MAIN, usize::MAX)).with_workers();
    let lost = Vec::from_iter((1..=10_050).map(|number| start(&mut machine, number)));
    let finished = start(&mut machine, 10_051);
    handle(&mut machine, 0, Event::Finish { run: finished, ending: Ending::Completed, lingering: false });
    handle(&mut machine, 0, Event::Disconnected(WORKER));
    handle(&mut machine, PAST_THE_LEASE, Event::Tick);
    assert_eq!(machine.status().active, 0);
    assert!(!lost.iter().any(|&run| machine.was_finished_by_worker(run, Time::ZERO)));
    assert!(machine.was_finished_by_worker(finished, Time::ZERO));
}
