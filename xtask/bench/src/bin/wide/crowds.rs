//! What an operation costs while very many replies, questions or workers wait.

use std::hint::black_box;
use std::time::Instant;

use futures_util::future::join_all;
use queue_core::{Connection, Ending, ReplyFilter, TakeReplies, TakeTurns};
use queue_tokio::{Limit, Limits, Message, Queue, Route, Settings, lane};

use crate::row;

fn roomy() -> Settings {
    let mut settings = Settings::default().with_lane(lane::MAIN, 100_000);
    settings.limits = Limits::default().with(Limit::Waiting, u64::MAX).with(Limit::WaitingBytes, u64::MAX);
    settings
}

/// Microseconds for each of the `count` things that `work` does.
async fn each(count: usize, work: impl Future) -> f64 {
    let started = Instant::now();
    black_box(work.await);
    started.elapsed().as_secs_f64() * 1e6 / count as f64
}

async fn fill(queue: &Queue, sessions: usize, channel: &str) {
    for keys in bench::keys(sessions).chunks(1000) {
        join_all(keys.iter().map(|key| queue.submit(Message::new(key, "text").with_route(Route::new(channel))))).await;
    }
}

async fn with_undelivered(replies: usize) -> Queue {
    let queue = Queue::builder(roomy())
        .deliver(|_, reply| async move { Err::<(), _>(reply.give_up("the chat is gone")) })
        .agent(|_, _| async { Ok("answer".into()) });
    fill(&queue, replies, "slack").await;
    queue.idle().await;
    queue
}

async fn with_untaken(replies: usize) -> Queue {
    let queue = Queue::builder(roomy()).bridges(|_, _| {}).agent(|_, _| async { Ok("answer".into()) });
    fill(&queue, replies, "slack").await;
    queue
}

async fn bridge(queue: &Queue, channel: &str, replies: usize) {
    for _ in 0..replies / 100 {
        let filter = ReplyFilter::new(Some(channel), "");
        for reply in queue.remote().take_replies(TakeReplies { filter, limit: 100, connection: None }).await {
            queue.remote().delivered(reply.id()).expect("it has been taken");
        }
    }
}

async fn questions(count: usize) -> f64 {
    let queue = Queue::builder(roomy()).deliver(|_, _| async {}).agent(|_, turn| async move {
        let answer = turn.question("Go ahead?").await?;
        Ok(answer.expect("it is answered").batch().prompt())
    });
    let keys = bench::keys(count);
    let ask_all_then_answer = async {
        let tickets: Vec<_> = keys.iter().map(|key| queue.submit(Message::new(key, "refund"))).collect();
        while queue.status().questions < count || queue.status().replies > 0 {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        keys.iter().for_each(|key| drop(queue.submit(Message::new(key, "yes"))));
        assert!(join_all(tickets).await.iter().all(|done| done.answer().is_some_and(|text| text == "yes")));
    };
    each(count, ask_all_then_answer).await
}

/// Each worker has a connection of its own, and with `are_distinct` an agent of its own.
async fn workers(count: usize, are_distinct: bool) -> f64 {
    const TURNS: usize = 100_000;
    let queue = Queue::builder(roomy()).workers();
    let agent = |number: usize| if are_distinct { format!("agent-{}", number % count) } else { "agent".into() };
    for number in 0..count {
        let queue = queue.clone();
        let (worker, connection) = (number.to_string().into(), Connection(number as u64));
        let take = TakeTurns { agent: agent(number).into(), worker, key: None, limit: 1, connection };
        tokio::spawn(async move {
            while let Some(turn) = queue.remote().take_turns(take.clone()).await.pop() {
                turn.finish(Ending::Completed, None, None);
            }
        });
    }
    let send = |number: usize| queue.submit(Message::new(number.to_string(), "text").with_agent(agent(number)));
    let all = async {
        for first in (0..TURNS).step_by(100) {
            join_all((first..first + 100).map(send)).await;
        }
    };
    let micros = each(TURNS, all).await;
    queue.drain().await;
    micros
}

pub(crate) async fn rows() {
    row("A message whose reply is given up, N of them", 100_000, async |n| each(n, with_undelivered(n)).await).await;
    row("The totals, N replies undelivered", 100_000, async |n| {
        let queue = with_undelivered(n).await;
        each(1000, async { (0..1000).for_each(|_| assert_eq!(queue.status().undelivered, n)) }).await
    })
    .await;
    row("Listing and resending a reply, N undelivered", 100_000, async |n| {
        let queue = with_undelivered(n).await;
        each(n, async { queue.undelivered().iter().for_each(|reply| queue.resend(reply.id()).expect("it is kept")) })
            .await
    })
    .await;
    row("A bridge takes and acknowledges a reply, N waiting", 100_000, async |n| {
        let queue = with_untaken(n).await;
        each(n, bridge(&queue, "slack", n)).await
    })
    .await;
    row("A message and its reply, N waiting for another bridge", 100_000, async |n| {
        let queue = with_untaken(n).await;
        let traffic = async {
            for _ in 0..1000 {
                fill(&queue, 100, "telegram").await;
                bridge(&queue, "telegram", 100).await;
            }
        };
        each(100_000, traffic).await
    })
    .await;
    row("A turn with a question, N open at once", 10_000, questions).await;
    row("A worker's turn, N workers", 1000, async |n| workers(n, false).await).await;
    row("A worker's turn, N workers of N agents", 1000, async |n| workers(n, true).await).await;
}
