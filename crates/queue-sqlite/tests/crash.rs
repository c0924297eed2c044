//! Real processes: killed under load or in a migration, and out of disk. `KILLS=200` makes the long run.
#![cfg(unix)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use queue_sqlite::SqliteStore;
use queue_tokio::{Cancelled, Kind, Message, Mode, Queue, Recovery, Requester, Settings, Store, Target};

/// One write, which a kill cannot split.
fn note(mut log: &File, line: String) {
    log.write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// Logs `seen` for each message that the agent gets, and `answered` or `notified` for each that a reply names.
fn start(folder: &Path, settings: Settings) -> (Queue, Arc<File>) {
    let log = Arc::new(File::options().create(true).append(true).open(folder.join("log")).unwrap());
    let queue = Queue::builder(settings.with_debounce(Duration::ZERO).with_cap(usize::MAX))
        .state(log.clone())
        .store(SqliteStore::open(folder.join("queue.db")).unwrap())
        .unwrap()
        .recover(|_, _| async { Recovery::Discard })
        .deliver(|log, reply| async move {
            if reply.id().get() % 7 == 0 && reply.attempt() == 1 {
                return Err(reply.retry_after(Duration::from_millis(5), "the platform is down"));
            }
            let word = if reply.kind() == Kind::Answer { "answered" } else { "notified" };
            reply.answers().iter().for_each(|to| note(&log, format!("{word} {}", to.id.as_deref().unwrap())));
            Ok(())
        })
        .agent(|log, turn| async move {
            let mut batch = Some(turn.batch().clone());
            while let Some(next) = batch {
                next.all().iter().for_each(|message| note(&log, format!("seen {}", message.id().unwrap())));
                tokio::time::sleep(Duration::from_millis(1)).await;
                batch = turn.last_seam().await?;
            }
            Ok("done".to_owned())
        });
    (queue, log)
}

/// Not a test by itself: the process that the others start. An id is `SESSION ROUND NUMBER`.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "started by the other tests"]
async fn child() {
    let (folder, round) = (PathBuf::from(std::env::var("FOLDER").unwrap()), std::env::var("ROUND").unwrap());
    if let Some(size) = round.strip_prefix("full ") {
        return fill_the_disk_and_work_it_off(&folder, size.parse().unwrap()).await;
    } else if round == "migrate" {
        return drop(SqliteStore::open(folder.join("queue.db")).unwrap());
    }
    let (queue, log) = start(&folder, Settings::default());
    println!("ready");
    for session in 0..6 {
        let (queue, log, round) = (queue.clone(), log.clone(), round.clone());
        tokio::spawn(async move {
            for number in 0..u64::MAX {
                let id = format!("{session} {round} {number}");
                let mode = [Mode::Followup, Mode::Steer, Mode::Collect][session % 3];
                queue
                    .submit(Message::new(session.to_string(), "x").with_id(&id).with_mode(mode))
                    .stored()
                    .await
                    .unwrap();
                note(&log, format!("acknowledged {id}"));
                if number % 5 == 4 {
                    note(&log, format!("unwanted {id}"));
                    let answer = queue.cancel(Target::id(session.to_string(), &id), &Requester::ADMIN);
                    queue.stored().await.unwrap();
                    if answer == Ok(Cancelled::Dropped) {
                        note(&log, format!("cancelled {id}"));
                    }
                }
                tokio::time::sleep(Duration::from_millis(session as u64)).await;
            }
        });
    }
    tokio::time::sleep(Duration::from_secs(60)).await;
}

async fn fill_the_disk_and_work_it_off(folder: &Path, size: usize) {
    let (queue, _) = start(folder, Settings::default().with_lane("main", 0));
    let send = |number: u32| {
        queue.submit(Message::new("0", "x".repeat(size)).with_id(format!("0 0 {number}")).with_mode(Mode::Followup))
    };
    let mut number = 0;
    let cause = loop {
        match send(number).stored().await {
            Ok(()) => number += 1,
            Err(cause) => break cause,
        }
    };
    println!("refused after {number}: {cause}");
    queue.change_settings(|settings| settings.with_lane("main", 4));
    queue.idle().await;
    while send(number).stored().await.is_err() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    println!("worked off");
}

/// `before` is for the shell that becomes the child.
fn child_process(folder: &Path, round: &str, before: &str) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("{before} exec \"$0\" child --exact --ignored --nocapture")])
        .arg(std::env::current_exe().unwrap());
    command.env("FOLDER", folder).env("ROUND", round).stdout(Stdio::piped());
    command
}

fn kill_after(folder: &Path, round: &str, is_ready_first: bool, wait: Duration) {
    let mut child = child_process(folder, round, "").spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(!is_ready_first || lines.any(|line| line.unwrap().ends_with("ready")));
    std::thread::sleep(wait);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[tokio::test]
async fn a_kill_loses_no_message_reply_or_cancel_and_runs_nothing_twice() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let kills = std::env::var("KILLS").map_or(20, |kills| kills.parse().unwrap());
    for round in 0..kills {
        let wait = Duration::from_micros(rng.u64(..if round % 2 == 0 { 15_000 } else { 200_000 }));
        // One kill in five comes while the store is being opened.
        kill_after(folder.path(), &round.to_string(), rng.u8(..5) > 0, wait);
    }
    start(folder.path(), Settings::default()).0.drain().await;

    let mut logged: BTreeMap<&str, Vec<Vec<u32>>> = BTreeMap::new();
    let log = std::fs::read_to_string(folder.path().join("log")).unwrap();
    for (kind, id) in log.lines().filter_map(|line| line.split_once(' ')) {
        logged.entry(kind).or_default().push(id.split(' ').map(|number| number.parse().unwrap()).collect());
    }
    let mut latest = BTreeMap::new();
    for id in &logged["seen"] {
        assert!(latest.insert(id[0], id).is_none_or(|earlier| earlier < id), "{id:?} was run twice, or out of order");
    }
    let set = |kind| BTreeSet::from_iter(logged.get(kind).into_iter().flatten());
    let [acknowledged, seen, answered, notified, unwanted, cancelled] =
        ["acknowledged", "seen", "answered", "notified", "unwanted", "cancelled"].map(set);
    // A cancel aborts the run that its message has started, and so ends the others in that run too.
    let (queue, _) = start(folder.path(), Settings::default());
    for id in acknowledged.iter().filter(|id| ![&answered, &notified, &unwanted].iter().any(|set| set.contains(*id))) {
        let known = queue.recall(&id[0].to_string(), None, &format!("{} {} {}", id[0], id[1], id[2])).await.unwrap();
        assert_eq!(known.and_then(|known| known.abort), Some(queue_tokio::AbortReason::Cancel), "{id:?} got no word");
    }
    assert_eq!(cancelled.intersection(&seen).next(), None, "its cancel was undone");
    let counts = [&acknowledged, &answered, &notified, &cancelled].map(BTreeSet::len);
    println!("{kills} kills: acknowledged, answered, notified, cancelled: {counts:?}");
    assert!(!counts.contains(&0), "the kills met no load");
}

#[test]
fn a_queue_that_has_filled_its_volume_refuses_and_works_its_backlog_off() {
    for (blocks, size) in [(1200, 100), (1200, 5000), (4000, 30_000), (8000, 300_000)] {
        let folder = tempfile::tempdir().unwrap();
        let limit = format!("trap '' XFSZ; ulimit -f {blocks};");
        let output = child_process(folder.path(), &format!("full {size}"), &limit).output().unwrap();
        let output = String::from_utf8(output.stdout).unwrap();
        assert!(
            output.contains("disk is nearly full") && !output.contains("after 0") && output.contains("worked off"),
            "{output}"
        );
    }
}

#[test]
fn a_kill_in_a_migration_leaves_version_1_whole() {
    const MORE: usize = 150_000;
    let folder = tempfile::tempdir().unwrap();
    let (old, path) = (folder.path().join("old.db"), folder.path().join("queue.db"));
    std::fs::write(&old, include_bytes!("version-1.db")).unwrap();
    let more = format!(
        "WITH RECURSIVE n(i) AS (VALUES (100) UNION ALL SELECT i + 1 FROM n LIMIT {MORE}) INSERT INTO messages \
         SELECT i, standing, json_set(message, '$.item', i) FROM n, (SELECT * FROM messages LIMIT 1)"
    );
    rusqlite::Connection::open(&old).unwrap().execute_batch(&more).unwrap();
    let version = || {
        rusqlite::Connection::open(&path).unwrap().pragma_query_value(None, "user_version", |row| row.get::<_, u8>(0))
    };
    std::fs::rename(&old, &path).unwrap();
    let mut child = child_process(folder.path(), "migrate", "").spawn().unwrap();
    // The migration is too large for the cache, so its first pages reach the log long before its commit.
    while !folder.path().join("queue.db-wal").metadata().is_ok_and(|log| log.len() > 0) {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(version().unwrap(), 1, "the kill came too late");
    assert_eq!(SqliteStore::open(&path).unwrap().load(0).unwrap().tables[0].len(), MORE + 5);
    assert_eq!(i32::from(version().unwrap()), queue_sqlite::FORMAT_VERSION);
}
