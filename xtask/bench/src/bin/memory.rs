//! Prints the bytes requested per waiting session, and what is left per session once all have run:
//! `memory ours|baseline`. It is a program of its own, because counting slows the allocator.

use std::alloc::System;
use std::time::Duration;

use bench::{Baseline, Contender, Ours, WORKLOADS};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn in_use() -> f64 {
    HEAP.stats().bytes_allocated as f64 - HEAP.stats().bytes_deallocated as f64
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if std::env::args().any(|argument| argument == "ours") {
        measure::<Ours>().await
    } else {
        measure::<Baseline<_, _>>().await
    }
}

async fn measure<C: Contender>() {
    let (_, sessions, _) = WORKLOADS[2];
    let (keys, (contender, referee)) = (bench::keys(sessions), bench::set_up::<C>(sessions, sessions, true));
    // For every task to get as far as it can.
    let per_session = async |before: f64| {
        tokio::time::sleep(Duration::from_millis(300)).await;
        (in_use() - before) / sessions as f64
    };
    let before = in_use();
    bench::burst(contender, &keys, 1);
    let waiting = per_session(before).await;
    contender.unblock();
    referee.all_done().await;
    println!("[{waiting}, {}]", per_session(before).await);
}
