//! What a host decides about the runs that a crash interrupted, and a store that does not answer.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use queue_store_tests::MemoryStore;
use queue_tokio::store::{Commit, CommitError, Contents};
use queue_tokio::testing::gated;
use queue_tokio::*;

fn get_settings() -> Settings {
    let mut settings = Settings::default().with_debounce(Duration::ZERO);
    settings.abort_grace = Duration::from_millis(20);
    settings
}

/// Leaves a run that has taken a steer and shown a preview.
async fn interrupt_steered_run() -> MemoryStore {
    let (store, (agent, mut gate)) = (MemoryStore::default(), gated());
    let (shown_sender, mut shown) = tokio::sync::mpsc::unbounded_channel();
    let queue: Queue = Queue::builder(get_settings())
        .stream(StreamMode::Partial, move |_, _| std::future::ready(shown_sender.send(())))
        .deliver(|_, _| async {})
        .store(store.clone())
        .unwrap()
        .with_agent(agent);
    queue.submit(Message::new("s", "refund order 7"));
    let turn = gate.next_turn().await;
    queue.submit(Message::new("s", "no, order 8")).stored().await.unwrap();
    turn.seam().await.unwrap().unwrap();
    turn.stream("Refunding");
    shown.recv().await.unwrap();
    queue.shutdown(Duration::ZERO).await;
    store
}

#[tokio::test]
async fn a_request_is_not_retried_without_its_steer() {
    let queue = Queue::builder(get_settings())
        .store(interrupt_steered_run().await)
        .unwrap()
        .recover(|_, message| async move {
            if message.text().starts_with("refund") { Recovery::Retry } else { Recovery::Discard }
        })
        .agent(|_, turn| async move { Ok(turn.prompt()) });
    let next = queue.submit(Message::new("s", "next")).await;
    assert_eq!(next.answer().unwrap(), "next");
    assert_eq!(Vec::from_iter(queue.interrupted().iter().map(|message| message.text())), ["refund order 7"]);
}

#[tokio::test]
async fn a_retry_withdraws_the_old_preview_first() {
    let (log, (agent, mut gate)) = (Arc::new(Mutex::new(Vec::new())), gated());
    let _queue: Queue = Queue::builder(get_settings())
        .state(log.clone())
        .stream(StreamMode::Partial, |_, _| async {})
        .withdraw(|log, streamed| async move { log.lock().unwrap().push((streamed.run.get(), streamed.piece.number)) })
        .deliver(|_, _| async {})
        .store(interrupt_steered_run().await)
        .unwrap()
        .recover(|_, _| async { Recovery::Retry })
        .with_agent(agent);
    assert_eq!(gate.next_turn().await.batch().all().len(), 2);
    assert_eq!(*log.lock().unwrap(), [(1, 0)]);
}

/// Its commits return once the sender is dropped.
struct HungStore(mpsc::Receiver<()>);

impl Store for HungStore {
    fn load(&mut self, _: u64) -> Result<Contents, StoreError> {
        Ok(Contents::default())
    }

    fn commit(&mut self, _: &Commit) -> Result<(), CommitError> {
        let _ = self.0.recv();
        Ok(())
    }

    fn find_ids(&mut self, _: &[i64], _: u64) -> Result<Vec<String>, StoreError> {
        Ok(Vec::new())
    }

    fn find_answer(&mut self, _: u64) -> Result<Option<String>, StoreError> {
        Ok(None)
    }
}

#[tokio::test(start_paused = true)]
async fn a_hung_commit_is_a_store_error_until_it_returns() {
    let (release, hung) = mpsc::channel();
    let queue =
        Queue::builder(get_settings()).store(HungStore(hung)).unwrap().agent(|_, _| async { Ok(String::new()) });
    let mut ticket = queue.submit(Message::new("s", "a"));
    while queue.store_error().is_none() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    drop(release);
    ticket.stored().await.unwrap();
    assert!(queue.store_error().is_none());
}
