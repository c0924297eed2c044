use queue_tokio::*;
use tokio::time::sleep;

use crate::{Log, followup, say, seconds};

#[tokio::test(start_paused = true)]
async fn no_block_is_shown_after_one_has_failed() {
    let log = Log::default();
    let queue = Queue::builder(Settings::default())
        .state(log.clone())
        .stream(StreamMode::Block, |log, Streamed { piece, .. }| async move {
            log.push(piece.text.to_string());
            if piece.number == 1 { Err("the chat is down") } else { Ok(()) }
        })
        .deliver(|log, reply| async move { log.push(format!("{} {}", reply.text(), reply.was_streamed())) })
        .agent(|_, turn| async move {
            for block in ["1\n\n", "2\n\n", "3\n\n", "4\n\n"] {
                turn.stream(block);
                sleep(seconds(2)).await;
            }
            Ok("all".to_owned())
        });
    queue.submit(say("a"));
    queue.idle().await;
    assert_eq!(log.take(), ["1", "2", "all false"]);
}

#[tokio::test(start_paused = true)]
async fn a_preview_does_not_overtake_a_reply_in_backoff() {
    let log = Log::default();
    let queue = Queue::builder(followup())
        .state(log.clone())
        .stream(
            StreamMode::Block,
            |log, Streamed { piece, .. }| async move { log.push(format!("piece {}", piece.text)) },
        )
        .deliver(|log, reply| async move {
            if reply.text() == "a" && reply.attempt() == 1 {
                return Err(reply.retry_after(seconds(30), "HTTP 429"));
            }
            log.push(format!("reply {} {}", reply.text(), reply.was_streamed()));
            Ok(())
        })
        .agent(|_, turn| async move {
            if turn.prompt() == "b" {
                turn.stream("b");
            }
            Ok(turn.prompt())
        });
    for text in ["a", "b"] {
        queue.submit(say(text));
    }
    sleep(seconds(60)).await;
    assert_eq!(log.take(), ["reply a false", "reply b false"]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_call_ends_the_current_piece() {
    let log = Log::default();
    let queue = Queue::builder(Settings::default())
        .state(log.clone())
        .stream(StreamMode::Block, |log, Streamed { piece, .. }| async move { log.push(piece.text.to_string()) })
        .agent(|_, turn| async move {
            turn.stream("Let me check.");
            turn.tool(async {}).await?;
            turn.stream("It shipped.");
            Ok("It shipped.".to_owned())
        });
    queue.submit(say("a"));
    queue.idle().await;
    assert_eq!(log.take(), ["Let me check.", "It shipped."]);
}

#[tokio::test(start_paused = true)]
async fn streamed_text_is_not_kept_beyond_the_answer() {
    let queue = Queue::builder(Settings::default())
        .stream(StreamMode::Partial, |_, _| async {})
        .deliver(|_, reply| async move { Err::<(), _>(reply.retry_after(seconds(3600), "down")) })
        .agent(|_, turn| async move {
            turn.stream(&"x".repeat(1 << 20));
            sleep(seconds(2)).await;
            Ok("ok".to_owned())
        });
    let ticket = queue.submit(say("a"));
    sleep(seconds(1)).await;
    assert!(queue.status().waiting_bytes > 1 << 20);
    ticket.await;
    assert!(queue.status().waiting_bytes < 10_000, "{}", queue.status().waiting_bytes);
}
