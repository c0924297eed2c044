use queue_tokio::*;
use tokio::time::{Instant, sleep};

use crate::{abort_reason, followup, gated_queue, say, seconds};

fn slow_queue(settings: Settings) -> Queue {
    Queue::builder(settings)
        .agent(|_, turn| async move { Ok(turn.model(sleep(seconds(10))).await.map(|()| turn.prompt())?) })
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_hands_back_what_never_ran_and_aborts_at_the_deadline() {
    let (queue, started) = (slow_queue(followup()), Instant::now());
    let [active, waiting, _] = ["a", "b", "c"].map(|text| queue.submit(say(text)));
    let closed = queue.shutdown(seconds(4)).await;
    assert_eq!(
        (Vec::from_iter(closed.never_ran.iter().map(|m| m.text())), started.elapsed()),
        (vec!["b", "c"], seconds(4))
    );
    assert_eq!(abort_reason(active.await.outcome()), Some(AbortReason::Shutdown));
    assert!(waiting.await.into_message().is_none());
    assert_eq!(queue.submit(say("d")).await.into_message().unwrap().text(), "d");
    assert!(queue.events().next().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_returns_even_if_a_guard_goes_on_for_ever() {
    let (queue, mut gate, _) = gated_queue(Settings::default());
    queue.submit(say("a"));
    let (_guard, started) = (gate.next_turn().await.guard(Activity::Tool), Instant::now());
    queue.shutdown(seconds(1)).await;
    assert_eq!(started.elapsed(), seconds(31));
}

#[tokio::test(start_paused = true)]
async fn a_drain_runs_everything_but_what_is_held() {
    let queue = slow_queue(followup().with_debounce(seconds(3600)));
    let ([_, last], started) = (["a", "b"].map(|text| queue.submit(say(text))), Instant::now());
    for text in ["/queue hold", "held"] {
        queue.submit(say(text).with_owner("ann"));
    }
    assert_eq!((queue.drain().await.never_ran[0].text(), started.elapsed()), ("held", seconds(20)));
    assert_eq!(last.await.answer().unwrap(), "b");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_queue_leaves_no_ticket_hanging_and_frees_its_state() {
    let state = std::sync::Arc::new(());
    let queue = Queue::builder(followup()).state(state.clone()).agent(|_, _| std::future::pending());
    let [active, waiting] = ["a", "b"].map(|text| queue.submit(say(text)));
    drop(queue);
    assert_eq!(abort_reason(active.await.outcome()), Some(AbortReason::Shutdown));
    assert_eq!(*waiting.await.outcome(), Outcome::Dropped(DropReason::Shutdown));
    sleep(seconds(1)).await;
    assert_eq!(std::sync::Arc::strong_count(&state), 1);
}

#[test]
fn a_dropped_runtime_leaves_no_ticket_hanging() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let first = runtime();
    let queue = first.block_on(async { slow_queue(followup()) });
    let tickets = Vec::from_iter((0..20_000).map(|number| queue.submit(Message::new(number.to_string(), ""))));
    drop(first);
    runtime().block_on(async {
        for ticket in tickets {
            assert!(["aborted", "shutdown"].contains(&ticket.await.outcome().name()));
        }
        queue.idle().await;
    });
}
