//! A SQLite file of release 0.2 opens whole. `postgres.rs` has the same for PostgreSQL.
#![cfg(unix)]

mod fixtures;

use queue_core::store::{Fact, FactKey, Standing, StoredId, StoredRun};
use queue_core::{Delivery, Message, Reply};
use queue_sqlite::SqliteStore;
use queue_tokio::Store;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;
use test_gateway::{Process, Signal};

fn copy_fixture() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    std::fs::copy("tests/fixtures/0.2/queue.db", directory.path().join("queue.db")).unwrap();
    directory
}

#[track_caller]
fn assert_round_trip<Record: Serialize + DeserializeOwned>(json: &str) {
    let encoded = serde_json::to_value(serde_json::from_str::<Record>(json).unwrap()).unwrap();
    let stored: Value = serde_json::from_str(json).unwrap();
    assert_eq!(fixtures::find_losses(&stored, &encoded, |_| false), [""; 0], "{json}");
}

#[tokio::test]
async fn a_gateway_lists_the_same_and_continues_its_run() {
    fixtures::check_gateway("sqlite-lists.json", "--state", copy_fixture().path().as_ref()).await;
}

/// Most members have a default, so a renamed one would decode without an error.
#[test]
fn every_stored_member_is_decoded() {
    let directory = copy_fixture();
    let contents = SqliteStore::open(directory.path().join("queue.db")).unwrap().load(u64::MAX).unwrap();
    let [messages, runs, replies] = &contents.tables;
    assert!(contents.tables.iter().all(|table| !table.is_empty()) && !contents.ids.is_empty());
    for row in messages {
        assert_round_trip::<Message<Value>>(&row.body);
        assert_round_trip::<Standing>(&row.state);
    }
    runs.iter().for_each(|row| assert_round_trip::<StoredRun>(&row.state));
    for row in replies {
        assert_round_trip::<Reply<Value>>(&serde_json::from_str::<Value>(&row.body).unwrap()["reply"].to_string());
        assert_round_trip::<Delivery>(&row.state);
    }
    for (key, value) in &contents.facts {
        assert_round_trip::<FactKey>(key);
        assert_round_trip::<Fact>(value);
    }
    contents.ids.iter().for_each(|row| assert_round_trip::<StoredId>(&row.body));
}

#[tokio::test]
async fn the_simulated_agent_does_not_answer_a_real_backlog_unasked() {
    let directory = copy_fixture();
    let serve =
        |option: &str| Process::serve(env!("CARGO_BIN_EXE_queue-cli"), &[&"--state", &directory.path(), &option]);
    for (option, warning) in
        [("--verbose", "its agent is unknown"), ("--agent=remote", ""), ("--verbose", "--agent remote")]
    {
        let mut gateway = serve(option);
        assert_eq!(gateway.admin().await.call("server.info", serde_json::json!({})).await["agent"], "remote");
        gateway.signal(Signal::TERM);
        gateway.exit().await;
        assert!(gateway.log().contains(warning), "{}", gateway.log());
    }
}
