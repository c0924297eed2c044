//! Restarts, and files that must be refused.

use std::path::{Path, PathBuf};
use std::time::Duration;

use queue_sqlite::SqliteStore;
use queue_tokio::testing::{Gate, gated};
use queue_tokio::*;
use tempfile::TempDir;

fn new_file() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state/queue.db");
    (folder, path)
}

fn start(path: &Path, settings: Settings) -> (Queue<u32>, Gate<u32>) {
    let (agent, gate) = gated();
    (Queue::builder(settings).payload().store(SqliteStore::open(path).unwrap()).unwrap().with_agent(agent), gate)
}

fn say(text: &str) -> Message<u32> {
    Message::new("s", text).with_payload(7).with_id(text)
}

fn quick() -> Settings {
    let mut settings = Settings::default().with_mode(Mode::Followup).with_debounce(Duration::ZERO);
    settings.abort_grace = Duration::from_millis(20);
    settings
}

fn paused() -> Settings {
    quick().with_lane(lane::MAIN, 0)
}

/// Leaves one of everything that a store holds. The fixture was written by this.
async fn fill(path: &Path) {
    let (queue, mut gate) = start(path, quick().with_cap(2));
    let done = queue.submit(say("done"));
    gate.next_turn().await.finish(Ok(String::new()));
    done.await;
    queue.submit(say("seen"));
    let _turn = gate.next_turn().await;
    let route = Route::new("slack").with_chat("c").with_thread("t");
    let rich = say("/queue collect cap:9 rich").with_route(route).with_owner("ann").with_sender("Ann").with_group("g");
    let tickets = [say("folded"), say("second"), say("moved"), rich.with_attachment("photo", 5), say("/queue front 3")]
        .map(|m| queue.submit(m));
    queue.command(
        "t",
        "",
        &Requester::owner("bob"),
        Command::Set(Overrides::NONE.with_debounce(Duration::from_secs(2))),
    );
    queue.command("t", "", &Requester::ADMIN, Command::Set(Overrides::NONE.with_drop(DropPolicy::Old)));
    queue.command("t", "", &Requester::owner("bob"), Command::Hold);
    let closed = queue.shutdown(Duration::ZERO).await;
    assert!(closed.never_ran.is_empty() && closed.store_error.is_none());
    assert_eq!(*tickets.into_iter().next().unwrap().await.outcome(), Outcome::Deferred);
}

fn without_its_time(message: &Message<u32>) -> serde_json::Value {
    let mut stored = serde_json::to_value(message).unwrap();
    assert!(stored["arrived"].take().as_u64() > Some(1_700_000_000_000));
    stored.sort_all_objects();
    stored
}

async fn assert_whole(path: &Path) {
    let mut settings = paused();
    settings.duplicate_window = Duration::MAX;
    let (queue, mut gate) = start(path, settings);
    assert_eq!(Vec::from_iter(queue.interrupted().iter().map(|message| message.text())), ["seen"]);
    assert!(matches!(queue.submit(say("done")).admission(), Admission::Refused(DropReason::Duplicate { .. })));
    assert_eq!(
        queue.recall("s", &Route::default(), "done").await.unwrap().unwrap().outcome.as_deref(),
        Some("completed")
    );
    let bobs = queue.settings_in_force("t", "", &Requester::owner("bob"));
    assert_eq!((bobs.debounce.value.as_secs(), bobs.drop.value, queue.status().holds), (2, DropPolicy::Old, 1));
    queue.reload(quick());
    let mut turns = Vec::new();
    for _ in 0..4 {
        let turn = gate.next_turn().await;
        turns.push(format!("{:?} {}", turn.prompt(), without_its_time(&turn.batch().all()[0])));
        turn.finish(Ok(String::new()));
    }
    insta::allow_duplicates!(insta::assert_snapshot!("restored", turns.join("\n")));
    queue.drain().await;
}

#[tokio::test]
async fn everything_comes_back_after_a_shutdown() {
    let (_folder, path) = new_file();
    fill(&path).await;
    assert_whole(&path).await;
}

#[tokio::test]
async fn a_version_1_file_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("queue.db"), include_bytes!("version-1.db")).unwrap();
    assert_whole(&folder.path().join("queue.db")).await;
}

#[tokio::test]
async fn an_interrupted_message_is_kept_until_it_is_retried() {
    let (_folder, path) = new_file();
    fill(&path).await;
    start(&path, paused()).0.shutdown(Duration::ZERO).await;
    let (queue, mut gate) = start(&path, paused());
    queue.stop("s", &Requester::ADMIN);
    assert!(queue.command("s", "", &Requester::ADMIN, Command::Retry(queue.interrupted()[0].item())).is_ok());
    queue.reload(quick());
    assert_eq!((gate.next_turn().await.prompt(), queue.interrupted().len()), ("seen".into(), 0));
}

#[test]
fn it_passes_the_suite() {
    let folder = tempfile::tempdir().unwrap();
    queue_store_tests::check(|name| SqliteStore::open(folder.path().join(name)).unwrap());
}

#[tokio::test]
async fn the_file_is_private_and_shrinks_and_keeps_no_finished_text() {
    let (_folder, path) = new_file();
    let (queue, _gate) = start(&path, paused());
    for _ in 0..10 {
        queue.submit(Message::new("s", "confidential ".repeat(50_000)).with_payload(0)).stored().await.unwrap();
    }
    #[cfg(unix)]
    for file in std::fs::read_dir(path.parent().unwrap()).unwrap() {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.unwrap().metadata().unwrap()) & 0o777, 0o600);
    }
    queue.stop("s", &Requester::ADMIN);
    queue.drain().await;
    let all: Vec<u8> = std::fs::read_dir(path.parent().unwrap())
        .unwrap()
        .flat_map(|file| std::fs::read(file.unwrap().path()).unwrap())
        .collect();
    assert!(all.len() < 100_000 && !String::from_utf8_lossy(&all).contains("confidential"));
}

#[track_caller]
fn assert_refused(path: &Path, cause: &str) {
    let before = std::fs::read(path).unwrap();
    let error = SqliteStore::open(path).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
    assert!(std::fs::read(path).unwrap() == before);
}

#[tokio::test]
async fn a_file_that_is_in_use_damaged_foreign_or_newer_is_refused_untouched() {
    let (folder, path) = new_file();
    fill(&path).await;
    let (good, open) = (std::fs::read(&path).unwrap(), SqliteStore::open(&path).unwrap());
    assert_refused(&path, "is in use by another queue");
    drop(open);
    let with = |bytes: &[u8]| std::fs::write(&path, bytes).map(|()| &path).unwrap();
    assert_refused(with(&good[..good.len() / 2]), "is damaged");
    assert_refused(with(&[&good[..8192], &[0xff; 4096], &good[12288..]].concat()), "is damaged");
    assert_refused(with(&[b'x'; 5000]), "is damaged");
    rusqlite::Connection::open(with(&good)).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    assert_refused(&path, "has format version 99");
    rusqlite::Connection::open(folder.path().join("other.db")).unwrap().execute_batch("CREATE TABLE t (x)").unwrap();
    assert_refused(&folder.path().join("other.db"), "is not a queue's store");
}

#[tokio::test]
async fn a_payload_that_no_longer_decodes_is_set_aside() {
    let (_folder, path) = new_file();
    let (queue, _gate) = start(&path, paused());
    queue.submit(say("too big").with_payload(300));
    queue.submit(say("fits"));
    queue.shutdown(Duration::ZERO).await;
    let (store, (agent, mut gate)) = (SqliteStore::open(&path).unwrap(), gated());
    let set_aside = store.set_aside::<u8>().unwrap();
    assert!(
        set_aside.len() == 1 && set_aside[0].json.contains("too big") && set_aside[0].error.contains("expected u8")
    );
    let queue: Queue<u8> = Queue::builder(quick()).payload().store(store).unwrap().with_agent(agent);
    assert_eq!(gate.next_turn().await.prompt(), "fits");
    queue.shutdown(Duration::ZERO).await;
    let store = SqliteStore::open(&path).unwrap();
    assert_eq!(store.set_aside::<u8>().unwrap(), set_aside);
    store.discard(set_aside[0].item).unwrap();
    assert_eq!(store.set_aside::<u8>().unwrap(), []);
}
