//! Checks with a real queue on the store.

use std::time::Duration;

use queue_tokio::testing::gated;
use queue_tokio::{Command, Message, Mode, Queue, Requester, Route, Settings, Store};
use tokio::sync::mpsc;

fn settings() -> Settings {
    let mut settings = Settings::default().with_mode(Mode::Followup).with_debounce(Duration::ZERO);
    settings.abort_grace = Duration::from_millis(20);
    settings
}

/// The store is opened outside the runtime, since opening it may block.
fn run(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(Duration::from_mins(2), test).await }).expect("the queue hangs");
}

fn say(text: &str) -> Message {
    Message::new("s\0", text).with_id(text).with_owner("ann")
}

/// A reply, a run, a line, a cancel, a hold and a memo.
pub(crate) fn outlasts_a_restart<S: Store>(open: &mut dyn FnMut() -> S) {
    let builder = Queue::builder(settings()).store(open()).unwrap();
    run(async {
        let (agent, mut gate) = gated();
        let queue: Queue = builder.deliver(|_, _| async { Err::<(), _>("down") }).with_agent(agent);
        let answered = queue.submit(say("answered"));
        let turn = gate.next_turn().await;
        turn.set_memo(Some("thread 7")).unwrap();
        turn.finish(Ok("an answer with \0 in it".into()));
        answered.await;
        for text in ["seen", "cancelled", "waits"] {
            queue.submit(say(text));
        }
        let _turn = gate.next_turn().await;
        queue.cancel(queue_tokio::Target::id("s\0", "cancelled"), &Requester::ADMIN).unwrap();
        queue.command("held", "", &Requester::ADMIN, Command::Hold);
        assert!(queue.shutdown(Duration::ZERO).await.store_error.is_none());
    });

    let builder = Queue::builder(settings()).store(open()).unwrap();
    run(async {
        let ((agent, mut gate), (posted, mut chat)) = (gated(), mpsc::unbounded_channel());
        let deliver = move |_, reply: queue_tokio::Reply| std::future::ready(posted.send(reply.text().into_owned()));
        let queue: Queue = builder.deliver(deliver).with_agent(agent);
        assert_eq!(chat.recv().await.unwrap(), "an answer with \0 in it");
        assert!(chat.recv().await.unwrap().contains("1 of your messages was interrupted"));
        assert_eq!(Vec::from_iter(queue.interrupted().iter().map(|message| message.text())), ["seen"]);
        let turn = gate.next_turn().await;
        assert_eq!((turn.prompt(), turn.memo(), queue.status().holds), ("waits".into(), Some("thread 7".into()), 1));
        turn.finish(Ok(String::new()));
        let known = queue.recall("s\0", &Route::default(), "cancelled").await.unwrap();
        assert_eq!(known.and_then(|known| known.outcome).as_deref(), Some("cancelled"));
        queue.drain().await;
    });
}

pub(crate) fn tells_ids_that_memory_lacks<S: Store>(open: &mut dyn FnMut() -> S) {
    let mut settings = settings();
    settings.limits.remembered_ids = 3;
    for is_second_start in [false, true] {
        let builder = Queue::builder(settings.clone()).store(open()).unwrap();
        run(async {
            let queue = builder.agent(|_, _| async { Ok(String::new()) });
            for (round, number) in (0..2).flat_map(|round| (0..20).map(move |number| (round, number))) {
                let mut ticket = queue.submit(say(&number.to_string()));
                ticket.stored().await.unwrap();
                assert_eq!(ticket.admission().name() == "duplicate", is_second_start || round == 1, "for id {number}");
                ticket.await;
            }
            assert!(queue.status().remembered_ids <= 3);
            queue.drain().await;
        });
    }
}
