//! Questions and interim messages, as an agent uses them.

use std::time::Duration;

use futures_util::FutureExt;
use queue_tokio::testing::gated;
use queue_tokio::*;
use tokio::time::sleep;

use crate::{Log, followup, gated_queue, say, seconds};

fn yes_or_no(text: &str) -> Question {
    Question::new(text).with_choices(["yes", "no"])
}

#[tokio::test(start_paused = true)]
async fn a_second_tap_approves_no_question_that_has_yet_to_be_shown() {
    let (agent, mut gate) = gated();
    let queue: Queue = Queue::builder(followup()).deliver(|_, _| sleep(seconds(2))).with_agent(agent);
    queue.submit(say("tidy up"));
    let turn = gate.next_turn().await;
    let user = async {
        sleep(seconds(3)).await;
        for _ in 0..2 {
            queue.submit(say("YES"));
        }
        sleep(seconds(3)).await;
        queue.submit(say("no"));
    };
    let (first, second, ()) = tokio::join!(turn.question(yes_or_no("a?")), turn.question(yes_or_no("b?")), user);
    let choices = [first, second].map(|answer| answer.unwrap().unwrap().choice().map(str::to_owned));
    assert_eq!(choices, [Some("yes".into()), Some("no".into())]);
}

#[tokio::test(start_paused = true)]
async fn what_was_streamed_and_said_goes_out_before_a_question() {
    let ((agent, mut gate), log) = (gated(), Log::default());
    let queue: Queue = Queue::builder(followup())
        .state(log.clone())
        .stream(StreamMode::Block, |log, streamed| async move {
            sleep(seconds(1)).await;
            log.push(streamed.piece.text);
        })
        .deliver(|log, reply| async move { log.push(reply.text()) })
        .with_agent(agent);
    queue.submit(say("tidy up"));
    let turn = gate.next_turn().await;
    turn.stream("a.txt, b.txt");
    turn.say("Two files.").await.unwrap();
    turn.stream("c.txt");
    let lapsed = turn.question(Question::new("Go ahead?").with_timeout(seconds(60))).await.unwrap();
    assert!(lapsed.is_none());
    assert_eq!(log.take(), ["a.txt, b.txt", "Two files.", "c.txt", "Go ahead?"]);
}

#[tokio::test(start_paused = true)]
async fn a_question_fits_inside_a_tool_and_beside_a_push() {
    let (queue, mut gate, _) = gated_queue(Settings::default());
    queue.submit(say("go"));
    let turn = gate.next_turn().await;
    let steers = turn.steers();
    let user = async {
        sleep(seconds(1)).await;
        queue.submit(say("/steer by train"));
    };
    let asking = async {
        tokio::select! {
            answer = turn.tool(turn.ask(async {})) => panic!("{answer:?}"),
            steer = steers.next() => steer.unwrap(),
        }
    };
    let (steer, ()) = tokio::join!(asking, user);
    assert_eq!((steer.prompt(), queue.questions().len()), ("by train".into(), 0));
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_the_agent_never_received_is_an_ordinary_message() {
    let (queue, mut gate, _) = gated_queue(followup());
    queue.submit(say("go"));
    let turn = gate.next_turn().await;
    let mut asking = Box::pin(turn.question("Sure?"));
    assert!(asking.as_mut().now_or_never().is_none());
    sleep(Duration::from_millis(1)).await;
    queue.submit(say("yes"));
    drop(asking);
    turn.finish(Ok(String::new()));
    assert_eq!(gate.next_turn().await.prompt(), "yes");
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_outlives_its_run_fails_each_call() {
    let (queue, mut gate, _) = gated_queue(followup());
    let ticket = queue.submit(say("go"));
    let held = gate.next_turn().await;
    let (turn, token) = (held.clone(), held.cancellation());
    held.finish(Ok(String::new()));
    ticket.await;
    assert!(token.is_cancelled());
    assert_eq!(turn.seam().await.unwrap_err(), Aborted(AbortReason::Ended));
    assert_eq!(turn.say("late").await.unwrap_err(), CallError::Aborted(AbortReason::Ended));
    assert_eq!(turn.question("late?").await.unwrap_err(), AskError::Aborted(Aborted(AbortReason::Ended)));
    assert_eq!(turn.tool(async { unreachable!() }).await, Err::<(), _>(Aborted(AbortReason::Ended)));
}

#[tokio::test(start_paused = true)]
async fn ask_goes_on_when_what_was_said_is_held_up_by_another_reply() {
    let (agent, mut gate) = gated();
    let fails = |_, _| sleep(seconds(1)).map(|()| Err::<(), _>("down"));
    let queue: Queue = Queue::builder(followup()).deliver(fails).with_agent(agent);
    queue.submit(say("tidy up"));
    let turn = gate.next_turn().await;
    queue.submit(say("/queue"));
    turn.say("Two files.").await.unwrap();
    let answer = tokio::time::timeout(seconds(5), turn.ask(async { Err::<(), _>("sent at last") })).await;
    assert_eq!(answer.unwrap().unwrap_err(), AskError::NotSent("sent at last".into()));
}
