//! One gateway on SQLite, under chaos. `KILLS`, `EXITS` and `SEED` make a longer run or another.
#![cfg(unix)]

use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;
use test_gateway::chaos::{CONFIG, Chaos};
use test_gateway::{Process, Signal, number_from_env};

fn serve(folder: &TempDir) -> Process {
    let config = folder.path().join("queue.json5");
    std::fs::write(&config, CONFIG).unwrap();
    Process::serve(
        env!("CARGO_BIN_EXE_queue-cli"),
        &[&"--agent=remote", &"--state", &folder.path(), &"--config", &config],
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_or_doubled_while_the_gateway_and_its_clients_fail() {
    let (folder, seed) = (tempfile::tempdir().unwrap(), number_from_env("SEED", 1));
    let mut gateway = serve(&folder);
    let (mut chaos, mut random) = (Chaos::start(&[gateway.url.clone()], seed, true), fastrand::Rng::with_seed(seed));
    for _ in 0..number_from_env("KILLS", 5) {
        chaos.progress(random.usize(1..200)).await;
        gateway.restart(Signal::KILL).await;
        if random.u8(..5) == 0 {
            chaos.progress(20).await;
            gateway.restart(Signal::TERM).await;
        }
    }
    let totals = chaos.settle().await;
    println!("{totals:?}");
    assert!(totals.completed > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn idle_workers_that_exit_fail_no_message() {
    let folder = tempfile::tempdir().unwrap();
    let gateway = serve(&folder);
    let mut chaos = Chaos::start(std::slice::from_ref(&gateway.url), 2, false);
    let mut released = 0;
    for exit in 0..number_from_env("EXITS", 50) {
        let mut worker = gateway.admin().await;
        let take = worker.begin("worker.take", &json!({})).await;
        tokio::time::sleep(Duration::from_millis(exit % 10 * 30)).await;
        worker.call("worker.withdraw", json!({})).await;
        // A turn can cross the withdrawal on the wire.
        if let Some(turn) = worker.answer(take).await.unwrap().unwrap().get("turn") {
            worker.call("worker.release", json!({"turn": turn})).await;
            released += 1;
        }
    }
    chaos.progress(1).await;
    let totals = chaos.settle().await;
    println!("{released} turns were released. {totals:?}");
    assert_eq!(totals.interrupted, 0);
}
