//! Acknowledged messages a second, beside one commit for each, and the time to reopen and to migrate.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use queue_sqlite::SqliteStore;
use queue_tokio::store::{Commit, Row, RowChange, Table};
use queue_tokio::{Message, Queue, Settings, Store, lane};
use tempfile::TempDir;

const TEXT: &str = "Please summarize that email in three sentences, and keep it friendly.";
const PERIOD: Duration = Duration::from_secs(2);

/// Beside the build, since the system's temporary folder may be in memory.
fn folder() -> TempDir {
    tempfile::tempdir_in("target").expect("a folder can be made")
}

fn open(folder: &TempDir) -> SqliteStore {
    SqliteStore::open(folder.path().join("queue.db")).expect("the store opens")
}

fn start(folder: &TempDir, settings: Settings) -> Queue {
    Queue::builder(settings).store(open(folder)).expect("the store loads").agent(|_, _| async { Ok(String::new()) })
}

/// Each submitter awaits one message after another, each for a session of its own.
async fn rate<Fut: Future<Output = ()> + Send>(
    submitters: u64,
    submit: impl Fn(u64) -> Fut + Clone + Send + 'static,
) -> f64 {
    let started = Instant::now();
    let submitter = |first: u64| {
        let submit = submit.clone();
        tokio::spawn(async move {
            let mut count = 0;
            while started.elapsed() < PERIOD {
                submit(count * submitters + first).await;
                count += 1;
            }
            count
        })
    };
    let counts =
        futures_util::future::try_join_all((1..=submitters).map(submitter)).await.expect("all are acknowledged");
    counts.iter().sum::<u64>() as f64 / started.elapsed().as_secs_f64()
}

async fn through_the_queue(submitters: u64, settings: Settings) -> f64 {
    let folder = folder();
    let queue = start(&folder, settings);
    let shared = queue.clone();
    let submit = move |number: u64| {
        let mut ticket = shared.submit(Message::new(number.to_string(), TEXT));
        async move { ticket.stored().await.expect("it is stored") }
    };
    let rate = rate(submitters, submit).await;
    queue.shutdown(Duration::ZERO).await;
    rate
}

/// The same file, settings and row, with a commit for each message, off the async threads.
async fn one_commit_each(submitters: u64) -> f64 {
    let folder = folder();
    let store = Arc::new(Mutex::new(open(&folder)));
    let submit = move |number: u64| {
        let row = serde_json::json!({"item": number, "session": number.to_string(), "text": TEXT, "payload": null});
        let mut commit = Commit::default();
        let row = Row { number, state: "{}".into(), body: row.to_string() };
        commit.tables[Table::Messages as usize].push(RowChange::Put(row));
        let store = store.clone();
        let write = move || store.lock().expect("no panic").commit(&commit);
        async { tokio::task::spawn_blocking(write).await.expect("no panic").expect("it is stored") }
    };
    rate(submitters, submit).await
}

async fn reopen(messages: usize) -> f64 {
    let (folder, paused) = (folder(), Settings::default().with_lane(lane::MAIN, 0));
    let queue = start(&folder, paused.clone());
    (0..messages).for_each(|number| drop(queue.submit(Message::new((number / 10).to_string(), TEXT))));
    queue.shutdown(Duration::ZERO).await;
    let mut times = Vec::new();
    for _ in 0..3 {
        let started = Instant::now();
        let queue = start(&folder, paused.clone());
        times.push(started.elapsed().as_secs_f64());
        assert_eq!(queue.status().waiting, messages);
        queue.shutdown(Duration::ZERO).await;
    }
    bench::median(times)
}

/// Opens a file that release 0.1 wrote, with that many copies of one of its messages added.
fn migrate(messages: usize) -> f64 {
    let folder = folder();
    let path = folder.path().join("queue.db");
    std::fs::copy("crates/queue-sqlite/tests/version-1.db", &path).expect("the fixture is there");
    let copies = format!(
        "WITH RECURSIVE n(i) AS (VALUES (100) UNION ALL SELECT i + 1 FROM n LIMIT {messages}) INSERT INTO messages \
         SELECT i, standing, json_set(message, '$.item', i) FROM n, (SELECT * FROM messages LIMIT 1)"
    );
    rusqlite::Connection::open(&path).and_then(|db| db.execute_batch(&copies)).expect("they are added");
    let started = Instant::now();
    let _store = open(&folder);
    started.elapsed().as_secs_f64()
}

#[tokio::main]
async fn main() {
    println!(
        "| Submitters | One commit each | Queue, messages only wait | Ratio | Queue, messages also run | Ratio |\n|--:|--:|--:|--:|--:|--:|"
    );
    for submitters in [1, 256] {
        let mut samples = Vec::new();
        for _ in 0..5 {
            let waiting = through_the_queue(submitters, Settings::default().with_lane(lane::MAIN, 0)).await;
            samples.push([
                one_commit_each(submitters).await,
                waiting,
                through_the_queue(submitters, Settings::default()).await,
            ]);
        }
        let [each, waiting, running] =
            [0, 1, 2].map(|column| bench::median(samples.iter().map(|sample| sample[column])));
        println!(
            "| {submitters} | {each:.0} | {waiting:.0} | {:.2} | {running:.0} | {:.2} |",
            waiting / each,
            running / each
        );
    }
    let (few, many) = (reopen(100_000).await, reopen(1_000_000).await);
    println!(
        "\nReopening takes {few:.2} s with 100,000 waiting messages and {many:.2} s with 1,000,000: {:.1} times as long.",
        many / few
    );
    let (few, many) = (migrate(100_000), migrate(1_000_000));
    println!("Migrating from version 1 takes {few:.2} s with 100,000 messages and {many:.2} s with 1,000,000.");
}
