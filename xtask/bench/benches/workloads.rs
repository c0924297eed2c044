//! The core alone, and the tokio API beside the hand-written queue, on the three workloads.

use std::time::{Duration, Instant};

use bench::{Baseline, Note, Ours, RUNTIMES, WORKLOADS};
use criterion::{Criterion, SamplingMode, Throughput};
use queue_core::{Action, Ending, Event, Machine, Message, Time};

fn core_alone(sessions: usize, rounds: usize) -> Duration {
    let (keys, mut machine, mut active) = (bench::keys(sessions), Machine::new(bench::settings()), Vec::new());
    let run_of = |action| if let Action::StartTurn { run, .. } = action { Some(run) } else { None };
    let started = Instant::now();
    for (round, session) in (0..rounds).flat_map(|round| (0..sessions).map(move |session| (round, session))) {
        let message = Message::new(&keys[session], "").with_payload(Note::new(session, round));
        active.extend(machine.handle(Time::ZERO, Event::Message { message, tag: () }).filter_map(run_of));
    }
    while !active.is_empty() {
        let finish = Event::Finish { run: active.remove(0), ending: Ending::Completed, lingering: false };
        active.extend(machine.handle(Time::ZERO, finish).filter_map(run_of));
    }
    assert!(machine.is_idle());
    started.elapsed()
}

fn main() {
    let brief = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(4));
    let mut criterion = brief.configure_from_args();
    for (workload, sessions, rounds) in WORKLOADS {
        let mut group = criterion.benchmark_group(workload);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements((sessions * rounds) as u64));
        let mut measure = |name: String, once: &dyn Fn() -> Duration| {
            group.bench_function(name, |bencher| bencher.iter_custom(|times| (0..times).map(|_| once()).sum()));
        };
        measure("core".into(), &|| core_alone(sessions, rounds));
        for runtime in RUNTIMES {
            measure(format!("queue/{runtime}"), &|| bench::time::<Ours>(&bench::runtime(runtime), sessions, rounds));
            measure(format!("baseline/{runtime}"), &|| {
                bench::time::<Baseline<_, _>>(&bench::runtime(runtime), sessions, rounds)
            });
        }
    }
}
