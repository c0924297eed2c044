//! What `queue-tokio` does about commits, on a store whose commits the test decides.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use queue_store_tests::MemoryStore;
use queue_tokio::store::{Commit, CommitError, Contents};
use queue_tokio::testing::{Gate, gated};
use queue_tokio::*;
use tokio::time::{sleep, timeout};

const A_WHILE: Duration = Duration::from_millis(50);

type Judge = Box<dyn FnMut(&Commit) -> Verdict + Send>;

#[derive(Clone, Copy)]
enum Verdict {
    Done,
    Failed,
    /// It is applied, and said to have failed.
    Unknown,
}

struct Judged(MemoryStore, Judge);

impl Store for Judged {
    fn load(&mut self, max_ids: u64) -> Result<Contents, StoreError> {
        self.0.load(max_ids)
    }

    fn commit(&mut self, commit: &Commit) -> Result<(), CommitError> {
        match (self.1)(commit) {
            Verdict::Done => self.0.commit(commit),
            Verdict::Failed => Err(CommitError::NotApplied(StoreError::new("no space left"))),
            Verdict::Unknown => self.0.commit(commit).and(Err(CommitError::Unknown(StoreError::new("fsync failed")))),
        }
    }

    fn find_ids(&mut self, keys: &[i64], last_number: u64) -> Result<Vec<String>, StoreError> {
        assert_eq!(std::thread::current().name(), Some("queue-store"));
        self.0.find_ids(keys, last_number)
    }

    fn find_answer(&mut self, number: u64) -> Result<Option<String>, StoreError> {
        self.0.find_answer(number)
    }
}

fn settings() -> Settings {
    let mut settings = Settings::default().with_debounce(Duration::ZERO);
    settings.abort_grace = Duration::from_millis(20);
    settings
}

fn start(store: impl Store) -> (Queue, Gate) {
    let (agent, gate) = gated();
    (Queue::builder(settings()).store(store).unwrap().with_agent(agent), gate)
}

/// Each commit of rows waits for a verdict. Once the sender is gone, all succeed.
fn turnstile(memory: &MemoryStore) -> (Judged, mpsc::Sender<Verdict>) {
    let (verdicts, next) = mpsc::channel();
    let judge = move |commit: &Commit| {
        let has_rows = commit.tables.iter().any(|table| !table.is_empty());
        if has_rows { next.recv().unwrap_or(Verdict::Done) } else { Verdict::Done }
    };
    (Judged(memory.clone(), Box::new(judge)), verdicts)
}

fn say(text: &str) -> Message {
    Message::new("s", text).with_id(text)
}

async fn recovered(queue: &Queue) {
    while queue.store_error().is_some() {
        sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn nothing_is_acknowledged_started_steered_or_ended_before_its_commit() {
    let (store, verdicts) = turnstile(&MemoryStore::default());
    let (queue, mut gate) = start(store);
    let mut ticket = queue.submit(say("a"));
    sleep(A_WHILE).await;
    assert!(ticket.stored().now_or_never().is_none() && gate.next_turn().now_or_never().is_none());
    verdicts.send(Verdict::Done).unwrap();
    let turn = gate.next_turn().await;
    let mut steer = queue.submit(say("b"));
    verdicts.send(Verdict::Done).unwrap();
    steer.stored().await.unwrap();
    assert!(timeout(A_WHILE, turn.seam()).await.is_err());
    verdicts.send(Verdict::Done).unwrap();
    assert_eq!(turn.seam().await.unwrap().unwrap().prompt(), "b");
    turn.finish(Ok("done".into()));
    assert!(timeout(A_WHILE, &mut ticket).await.is_err() && timeout(A_WHILE, queue.stored()).await.is_err());
    drop(verdicts);
    assert_eq!(ticket.await.answer().unwrap(), "done");
}

#[tokio::test]
async fn a_failed_write_refuses_with_its_cause_and_keeps_what_was_acknowledged() {
    let (store, verdicts) = turnstile(&MemoryStore::default());
    let (queue, mut gate) = start(store);
    let mut kept = queue.submit(say("kept"));
    verdicts.send(Verdict::Done).unwrap();
    kept.stored().await.unwrap();
    let turn = gate.next_turn().await;
    let mut lost = queue.submit(Message::new("idle", "x").with_id("1"));
    verdicts.send(Verdict::Failed).unwrap();
    let error = lost.stored().await.unwrap_err();
    assert_eq!((error.to_string(), error.may_be_stored()), ("no space left".into(), false));
    assert_eq!(queue.submit(say("y")).admission(), Admission::Refused(DropReason::Store));
    drop(verdicts);
    recovered(&queue).await;
    turn.finish(Ok("done".into()));
    assert_eq!(kept.await.answer().unwrap(), "done");
    queue.submit(Message::new("idle", "x again").with_id("1")).stored().await.unwrap();
    assert_eq!(gate.next_turn().await.prompt(), "x again");
}

#[tokio::test]
async fn a_message_whose_fsync_failed_is_refused_only_once_it_is_deleted() {
    let mut memory = MemoryStore::default();
    let (store, verdicts) = turnstile(&memory);
    let (queue, _gate) = start(store);
    let mut ticket = queue.submit(say("pay 1000"));
    verdicts.send(Verdict::Unknown).unwrap();
    assert!(timeout(A_WHILE, ticket.stored()).await.is_err());
    assert_eq!(memory.load(0).unwrap().tables[0].len(), 1);
    verdicts.send(Verdict::Done).unwrap();
    assert!(!ticket.stored().await.unwrap_err().may_be_stored());
    assert_eq!(memory.load(0).unwrap().tables, [[], [], []]);

    let mut doubtful = queue.submit(say("pay 2000"));
    for verdict in [Verdict::Unknown, Verdict::Failed, Verdict::Failed] {
        verdicts.send(verdict).unwrap();
    }
    assert!(doubtful.stored().await.unwrap_err().may_be_stored());
}

#[tokio::test]
async fn a_message_that_cannot_be_stored_never_reaches_the_run() {
    for steering in [Steering::Seam, Steering::Push, Steering::None] {
        let judge = |commit: &Commit| {
            if format!("{:?}", commit.tables).contains("poison") { Verdict::Failed } else { Verdict::Done }
        };
        let (queue, mut gate) = start(Judged(MemoryStore::default(), Box::new(judge)));
        queue.submit(say("first"));
        let turn = gate.next_turn().await;
        turn.set_steering(steering);
        let user = async {
            assert_eq!(queue.submit(say("poison")).await.outcome(), &Outcome::Dropped(DropReason::Store));
            recovered(&queue).await;
            queue.submit(say("fine"));
        };
        let agent = async {
            match steering {
                Steering::Push => turn.pushed().await.unwrap(),
                Steering::None => turn.ask(async {}).await.unwrap(),
                _ => loop {
                    if let Some(batch) = turn.seam().await.unwrap() {
                        break batch;
                    }
                },
            }
        };
        let (batch, ()) = timeout(Duration::from_mins(1), async { tokio::join!(agent, user) }).await.unwrap();
        assert_eq!(batch.prompt(), "fine");
    }
}

#[tokio::test]
async fn a_seam_that_loses_a_select_completes_no_message() {
    let (store, verdicts) = turnstile(&MemoryStore::default());
    let (queue, mut gate) = start(store);
    queue.submit(say("first"));
    verdicts.send(Verdict::Done).unwrap();
    let turn = gate.next_turn().await;
    queue.submit(say("correction"));
    assert!(turn.seam().now_or_never().is_none());
    drop(verdicts);
    queue.stored().await.unwrap();
    turn.finish(Ok(String::new()));
    assert_eq!(gate.next_turn().await.prompt(), "correction");
}

#[tokio::test]
async fn retried_messages_run_in_their_first_order_before_anything_starts() {
    let memory = MemoryStore::default();
    let (queue, mut gate) = start(memory.clone());
    queue.submit(say("flights to Paris"));
    let _turn = gate.next_turn().await;
    queue.submit(say("no, to Rome"));
    queue.shutdown(Duration::ZERO).await;

    let (queue, mut gate) = start(memory);
    for message in queue.interrupted() {
        assert!(queue.command(message.session(), "", &Requester::ADMIN, Command::Retry(message.item())).is_ok());
    }
    let turn = gate.next_turn().await;
    assert_eq!((turn.batch().all()[0].text(), turn.attempt()), ("flights to Paris", 2));
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Card(u32);

/// Leaves an answer undelivered, and gives what a second start delivers.
async fn after_a_restart(typed: fn(Builder) -> Builder<(), (), Card>) -> Vec<(Kind, Option<Card>)> {
    let memory = MemoryStore::default();
    let delivered = Arc::new(Mutex::new(Vec::new()));
    for is_down in [true, false] {
        let delivered = delivered.clone();
        let deliver = move |_, reply: Reply<(), Card>| {
            let card = reply.result().and_then(|result| result.as_ref().ok()).cloned();
            let posted = (!is_down).then(|| delivered.lock().push((reply.kind(), card)));
            std::future::ready(posted.ok_or("down"))
        };
        let builder = typed(Queue::builder(settings())).store(memory.clone()).unwrap();
        let queue = builder.deliver(deliver).agent(|_, _| async { Ok(Card(7)) });
        if is_down {
            queue.submit(say("a")).await;
        } else {
            queue.idle().await;
        }
        queue.shutdown(Duration::ZERO).await;
    }
    delivered.lock().clone()
}

#[tokio::test]
async fn a_reply_of_the_hosts_type_is_stored_or_else_its_sender_is_told() {
    assert_eq!(after_a_restart(Builder::stored_reply).await, [(Kind::Answer, Some(Card(7)))]);
    assert_eq!(after_a_restart(Builder::reply).await, [(Kind::Notice, None)]);
}

#[test]
fn ids_are_looked_up_on_the_stores_own_thread() {
    let mut settings = settings();
    settings.limits.remembered_ids = 1;
    let builder = Queue::builder(settings).store(Judged(MemoryStore::default(), Box::new(|_| Verdict::Done))).unwrap();
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let queue = builder.agent(|_, _| async { Ok(String::new()) });
        for id in ["a", "b", "c"] {
            queue.submit(say(id)).await;
        }
        let mut again = queue.submit(say("a"));
        again.stored().await.unwrap();
        assert_eq!(again.admission().name(), "duplicate");
    });
}
