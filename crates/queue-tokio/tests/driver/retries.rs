//! Trying again: deliveries, and turns that met a rate limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use queue_tokio::*;
use tokio::time::{Instant, sleep};

use crate::{Log, followup, say, seconds};

/// A queue that echoes, and logs the second of each attempt to deliver.
fn echoing<Fut>(deliver: impl Fn(Reply, u64) -> Fut + Send + Sync + 'static) -> (Queue, Log)
where
    Fut: Future<Output = Result<(), Error>> + Send + 'static,
{
    let (log, began) = (Log::default(), Instant::now());
    let builder = Queue::builder(followup()).state(log.clone()).deliver(move |log, reply| {
        log.push(format!("{} at {}", reply.text(), began.elapsed().as_secs()));
        deliver(reply, began.elapsed().as_secs())
    });
    (builder.agent(|_, turn| async move { Ok(turn.prompt()) }), log)
}

#[tokio::test(start_paused = true)]
async fn replies_outlast_an_outage_in_order() {
    let (queue, log) = echoing(|_, second| async move { if second < 5 { Err("down".into()) } else { Ok(()) } });
    queue.submit(say("a"));
    queue.submit(say("b"));
    assert!(queue.drain().await.undelivered.is_empty());
    assert_eq!(log.take(), ["a at 0", "a at 1", "a at 3", "a at 7", "b at 7"]);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_hangs_is_dropped_and_nothing_overtakes_it() {
    let (queue, log) = echoing(|reply, _| async move {
        if reply.text() == "a" && reply.attempt() == 1 { std::future::pending().await } else { Ok(()) }
    });
    queue.submit(say("a"));
    queue.submit(say("b"));
    queue.idle().await;
    assert_eq!(log.take(), ["a at 0", "a at 121", "b at 121"]);
}

#[tokio::test(start_paused = true)]
async fn deliver_can_name_a_wait_or_give_up_and_the_host_can_resend() {
    let (queue, log) = echoing(|reply, _| async move {
        match reply.attempt() {
            1 => Err(reply.retry_after(seconds(30), "429"))?,
            2 => Err(reply.give_up("blocked"))?,
            _ => Ok(()),
        }
    });
    queue.submit(say("a"));
    queue.idle().await;
    let listed = queue.undelivered().remove(0);
    assert_eq!(listed.cause(), Some("blocked"));
    queue.resend(listed.id()).unwrap();
    queue.idle().await;
    assert_eq!(log.take(), ["a at 0", "a at 30", "a at 30"]);
    assert_eq!(queue.discard(listed.id()), Err(CallError::NoSuchReply));
}

#[tokio::test(start_paused = true)]
async fn a_drain_hands_back_what_it_could_not_deliver() {
    let (queue, _) = echoing(|_, _| async { Err("down".into()) });
    queue.submit(say("a"));
    assert_eq!(Vec::from_iter(queue.drain().await.undelivered.iter().map(|reply| reply.text())), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_beside_a_person_is_not_called_again() {
    let sent = Arc::new(AtomicU32::new(0));
    let queue = Queue::builder(followup()).state(sent.clone()).agent(|sent, turn| async move {
        let send_email = async { sent.fetch_add(1, Ordering::Relaxed) };
        tokio::try_join!(turn.person(sleep(seconds(1))), turn.tool(send_email))?;
        Err(turn.retry_after(Scope::Session, seconds(1)))?
    });
    assert_eq!(queue.submit(say("a")).await.outcome().name(), "failed");
    assert_eq!(sent.load(Ordering::Relaxed), 1);
}

#[tokio::test(start_paused = true)]
async fn only_the_error_that_is_returned_asks_for_a_pause() {
    let queue = Queue::builder(followup()).agent(|_, turn| async move {
        let first_model: Result<String, Error> = Err(turn.retry_after(Scope::Lane, seconds(1200)).into());
        first_model.map_err(|_| "the fallback has no such model".into())
    });
    queue.submit(say("a")).await;
    assert_eq!(queue.pauses(), []);
}

#[tokio::test(start_paused = true)]
async fn an_agent_can_use_anyhow_and_go_on_after_a_tool() {
    let queue = Queue::builder(followup()).error::<anyhow::Error>().agent(|_, turn| async move {
        turn.tool(async {}).await?;
        if turn.attempt() == 1 {
            return Err(anyhow::Error::from(turn.retry_after(Scope::Lane, seconds(5)).resumable()).context("the model"));
        }
        Ok(format!("attempt {}", turn.attempt()))
    });
    assert_eq!(queue.submit(say("a")).await.answer().unwrap(), "attempt 2");
}

/// Streams an opening, meets a rate limit twice, and then answers.
async fn stream_through_retries(withdraws: bool) -> Vec<String> {
    let log = Log::default();
    let mut builder = Queue::builder(followup())
        .state(log.clone())
        .stream(StreamMode::Block, |log, streamed| async move { log.push(streamed.piece.text) })
        .deliver(
            |log, reply| async move { log.push(format!("{} (streamed: {})", reply.text(), reply.was_streamed())) },
        );
    if withdraws {
        builder = builder.withdraw(|log, streamed| async move { log.push(format!("not {}", streamed.piece.text)) });
    }
    let queue = builder.agent(|_, turn| async move {
        turn.stream("Searching...");
        if turn.attempt() < 3 { Err(turn.retry_after(Scope::Session, seconds(1)))? } else { Ok("42".to_owned()) }
    });
    queue.submit(say("a"));
    queue.drain().await;
    log.take()
}

#[tokio::test(start_paused = true)]
async fn a_retried_turn_posts_its_opening_once_and_its_answer_is_not_taken_for_streamed() {
    assert_eq!(stream_through_retries(false).await, ["Searching...", "42 (streamed: false)"]);
    let withdrawn = [
        "Searching...",
        "not Searching...",
        "Searching...",
        "not Searching...",
        "Searching...",
        "42 (streamed: false)",
    ];
    assert_eq!(stream_through_retries(true).await, withdrawn);
}

#[tokio::test(start_paused = true)]
async fn a_preview_is_updated_once_a_second() {
    let log = Log::default();
    let builder = Queue::builder(followup()).state(log.clone());
    let queue = builder
        .stream(StreamMode::Partial, |log, streamed| async move { log.push(streamed.piece.text) })
        .agent(|_, turn| async move {
            for _ in 0..250 {
                turn.stream("word ");
                sleep(seconds(1) / 25).await;
            }
            Ok(String::new())
        });
    queue.submit(say("a"));
    queue.drain().await;
    assert!((10..=12).contains(&log.take().len()));
}
