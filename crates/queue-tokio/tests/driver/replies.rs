use queue_tokio::*;
use tokio::time::sleep;

use crate::{Log, followup, gated_queue, say, seconds};

#[tokio::test(start_paused = true)]
async fn a_reply_is_out_before_the_sessions_next_turn() {
    let log = Log::default();
    let builder = Queue::builder(followup()).state(log.clone()).deliver(|log, reply| async move {
        sleep(seconds(5)).await;
        log.push(format!("delivered {} to {}", reply.text(), reply.route().channel()));
    });
    let queue = builder.agent(|log, turn| async move {
        log.push(format!("ran {}", turn.prompt()));
        Ok(turn.prompt())
    });
    for text in ["a", "b"] {
        queue.submit(say(text).with_route(Route::new(text)));
    }
    queue.idle().await;
    assert_eq!(log.take(), ["ran a", "delivered a to a", "ran b", "delivered b to b"]);
}

#[tokio::test(start_paused = true)]
async fn replies_to_commands_keep_their_order_and_typed_ones_are_not_delivered() {
    let (queue, _gate, log) = gated_queue(Settings::default());
    let ticket = queue.submit(say("/queue hold"));
    for text in ["/stop", "/queue resume"] {
        queue.submit(say(text));
    }
    assert_eq!(queue.stop("s", &Requester::ADMIN), StopReport::default());
    assert_eq!(ticket.admission(), Admission::Command);
    queue.idle().await;
    assert_eq!(log.take(), ["Your messages are held until /queue resume.", "There was nothing to stop.", "Resumed."]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_that_runs_failure_and_nothing_more() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a drop");
        }
    }
    let log = Log::default();
    let builder = Queue::builder(followup().with_lane(lane::MAIN, 1)).state(log.clone()).payload::<Option<Bomb>>();
    let builder = builder.deliver(|log, reply| async move {
        log.push(reply.text());
        assert_ne!((&*reply.text(), reply.attempt()), ("deliver", 1));
    });
    let queue = builder.agent(|_, turn| {
        assert_ne!(turn.prompt(), "closure");
        async move {
            tokio::task::yield_now().await;
            assert!(turn.prompt() != "future", "secret {}", 1);
            Ok(turn.prompt())
        }
    });
    let texts = ["closure", "future", "deliver", "payload", "last"];
    let [_, future, ..] = texts.map(|text| queue.submit(say(text).with_payload((text == "payload").then(|| Bomb))));
    assert_eq!(future.await.failure().unwrap().to_string(), "it panicked: secret 1");
    queue.idle().await;
    let sorry = "Sorry, something went wrong and there is no answer.";
    assert_eq!(log.take(), [sorry, sorry, "deliver", "deliver", "payload", "last"]);
}

async fn streamed(mode: StreamMode) -> Vec<String> {
    let log = Log::default();
    let queue = Queue::builder(Settings::default())
        .state(log.clone())
        .stream(mode, |log, Streamed { piece, .. }| async move {
            log.push(format!("{} {:?} {}", piece.number, piece.text, piece.closed))
        })
        .deliver(|log, reply| async move { log.push(format!("reply {}", reply.was_streamed())) })
        .agent(|_, turn| async move {
            for text in ["one\n\n", "two"] {
                turn.stream(text);
                sleep(seconds(1)).await;
            }
            let steer = turn.seam().await?.unwrap();
            turn.stream(&steer.prompt());
            Ok(steer.prompt())
        });
    for text in ["a", "turn"] {
        queue.submit(say(text));
    }
    queue.idle().await;
    log.take()
}

#[tokio::test(start_paused = true)]
async fn a_steer_closes_the_preview_or_block() {
    let partial =
        [r#"0 "one\n\n" false"#, r#"0 "one\n\ntwo" false"#, r#"0 "one\n\ntwo" true"#, r#"1 "turn" true"#, "reply true"];
    assert_eq!(streamed(StreamMode::Partial).await, partial);
    assert_eq!(
        streamed(StreamMode::Block).await,
        [r#"0 "one" true"#, r#"1 "two" true"#, r#"2 "turn" true"#, "reply true"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_reset_forgets_between_the_dying_run_and_the_next() {
    let log = Log::default();
    let queue = Queue::builder(followup())
        .state(log.clone())
        .deliver(|log, reply| async move { log.push(reply.text()) })
        .ended(|log, message, done| log.push(format!("{} {}", message.text(), done.outcome().name())))
        .forget(|log, session| async move {
            sleep(seconds(1)).await;
            log.push(format!("forget {session}"));
        })
        .agent(|_, turn| async move {
            sleep(seconds(1)).await;
            Ok(format!("answer to {}", turn.prompt()))
        });
    for text in ["old", "older"] {
        queue.submit(say(text));
    }
    queue.reset_session("s");
    queue.submit(say("new"));
    queue.idle().await;
    assert_eq!(log.take(), ["older reset", "old aborted", "forget s", "new completed", "answer to new"]);
}

#[tokio::test(start_paused = true)]
async fn a_reply_whose_stream_failed_or_hung_is_delivered_whole() {
    for hangs in [false, true] {
        let log = Log::default();
        let queue = Queue::builder(Settings::default())
            .state(log.clone())
            .stream(StreamMode::Block, move |_, Streamed { piece, .. }| async move {
                sleep(seconds(if hangs { 100_000 } else { 0 })).await;
                if piece.number == 0 { Err("the chat is down") } else { Ok(()) }
            })
            .deliver(|log, reply| async move { log.push(format!("streamed: {}", reply.was_streamed())) })
            .agent(|_, turn| async move {
                turn.stream("one\n\ntwo");
                Ok("one\n\ntwo".to_owned())
            });
        queue.submit(say("a"));
        queue.idle().await;
        assert_eq!(log.take(), ["streamed: false"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_stream_is_out_before_the_next_turn() {
    let log = Log::default();
    let queue = Queue::builder(followup())
        .state(log.clone())
        .stream(StreamMode::Block, |_, _| sleep(seconds(50)))
        .deliver(|log, _| async move { log.push("delivered") })
        .agent(|log, turn| async move {
            log.push("ran");
            let answer = "a block\n\n".repeat(10);
            turn.stream(&answer);
            Ok(answer)
        });
    for text in ["a", "b"] {
        queue.submit(say(text));
    }
    queue.idle().await;
    assert_eq!(log.take(), ["ran", "delivered", "ran", "delivered"]);
}

#[tokio::test(start_paused = true)]
async fn the_replies_to_a_flood_of_commands_are_bounded() {
    let mut settings = Settings::default();
    settings.limits.waiting_bytes = 16 << 20;
    let (queue, _gate, log) = gated_queue(settings);
    let flood = format!("/stop {}", "x".repeat((1 << 20) - 1030));
    for _ in 0..40 {
        assert_eq!(queue.submit(say(&flood)).admission(), Admission::Command);
    }
    queue.idle().await;
    assert_eq!(log.take().len(), 16);
    queue.submit(say("/stop"));
    queue.idle().await;
    assert_eq!(log.take().len(), 1);
}

#[tokio::test]
async fn reply_ids_are_not_used_again_by_the_next_process() {
    let mut ids = Vec::new();
    for _ in 0..2 {
        let queue = Queue::builder(Settings::default())
            .deliver(|_, _| async {})
            .agent(|_, turn| async move { Ok(turn.prompt()) });
        ids.push(queue.submit(say("a")).await.reply().unwrap());
        queue.drain().await;
    }
    assert!(ids[0] < ids[1], "{ids:?}");
}

#[tokio::test]
async fn an_empty_id_makes_no_duplicate() {
    let queue = Queue::builder(followup()).agent(|_, turn| async move { Ok(turn.prompt()) });
    for text in ["a", "b"] {
        assert_eq!(queue.submit(say(text).with_id("")).await.outcome().name(), "completed");
    }
}

#[tokio::test]
async fn a_receipt_confirms_an_overflow_and_not_a_shutdown() {
    let (queue, _gate, _) = gated_queue(followup().with_lane(lane::MAIN, 0).with_cap(1).with_drop(DropPolicy::New));
    queue.submit(say("a"));
    assert_eq!(queue.submit(say("b")).receipt().await.unwrap(), Admission::Refused(DropReason::Full));
    queue.shutdown(seconds(0)).await;
    assert!(queue.submit(say("c")).receipt().await.is_err());
}
