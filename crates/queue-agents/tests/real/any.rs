//! What must hold for every agent.

use std::time::Duration;

use queue_tokio::{Agent, Message, Mode};

use crate::rig::{Home, Rig, quick};
use crate::support::{eventually, result_of};

pub(crate) const MERGED: &str = "user: [Message 1 of 2]\n> b\n\n[Message 2 of 2]\n> c";
pub(crate) const UNTIL_GO: &str = "while [ ! -e go ]; do sleep 0.1; done; echo tool-$((6*7))";

/// Makes a test of each of these functions, for the agent that `$agent` makes.
macro_rules! for_agent {
    ($agent:expr; $($test:ident),* $(,)?) => {$(
        #[tokio::test]
        #[ignore = "needs the real agent: run `cargo xtask agents`"]
        async fn $test() {
            crate::any::$test($agent).await;
        }
    )*};
    ($agent:expr) => {
        for_agent! {
            $agent;
            followups_wait_for_the_turn_to_complete,
            collected_messages_are_one_turn_and_each_session_has_its_own_conversation,
            an_interrupt_leaves_no_command_running,
            a_stop_ends_the_turn_and_its_steers,
            the_watchdog_ends_a_turn_that_stalls,
            after_a_crash_nothing_is_left_running_and_the_conversation_goes_on,
            the_conversation_outlasts_a_restart_of_the_host_and_its_loss_is_said,
            a_leading_slash_is_text,
            many_turns_share_one_conversation,
        }
    };
}

/// The same, for an agent that has steers pushed to it.
macro_rules! for_steerable_agent {
    ($agent:expr) => {
        for_agent!($agent);
        for_agent! {
            $agent;
            steers_reach_one_model_call_and_do_not_cut_off_a_tool,
            a_steer_does_not_cut_off_a_reply,
            a_steer_that_an_abort_keeps_from_the_model_gets_a_later_turn,
            a_retry_is_not_the_end,
        }
    };
}

pub(crate) use {for_agent, for_steerable_agent};

pub(crate) async fn followups_wait_for_the_turn_to_complete<A: Agent>(agent: fn(Home<'_>) -> A) {
    let mut rig = Rig::start(quick(Mode::Followup), agent).await;
    let [_, _, last] = ["a", "b", "c"].map(|text| rig.send(text));
    rig.expect(&["user: a"], "1").await;
    rig.expect(&["user: a", "assistant: 1", "user: b"], "2").await;
    rig.expect(&["user: a", "assistant: 1", "user: b", "assistant: 2", "user: c"], "3").await;
    assert_eq!(result_of(last).await.unwrap(), "3");
    assert_eq!(rig.blocks.recv().await.unwrap(), "1");
    rig.close().await;
}

pub(crate) async fn collected_messages_are_one_turn_and_each_session_has_its_own_conversation<A: Agent>(
    agent: fn(Home<'_>) -> A,
) {
    let mut rig = Rig::start(quick(Mode::Collect), agent).await;
    rig.send("a");
    let first = rig.request().await;
    let [_, last] = ["b", "c"].map(|text| rig.send(text));
    rig.queue.submit(Message::new("other", "x"));
    rig.expect(&["user: x"], "y").await;
    first.say("1");
    rig.expect(&["user: a", "assistant: 1", MERGED], "2").await;
    assert_eq!(result_of(last).await.unwrap(), "2");
    rig.queue.reset_session("s");
    rig.send("anew");
    rig.expect(&["user: anew"], "3").await;
    rig.close().await;
}

pub(crate) async fn an_interrupt_leaves_no_command_running<A: Agent>(agent: fn(Home<'_>) -> A) {
    let mut rig = Rig::start(quick(Mode::Interrupt), agent).await;
    let first = rig.send("a");
    rig.request().await.run("sleep 900");
    eventually(|| rig.runs("sleep 900")).await;
    let second = rig.send("b");
    assert_eq!(result_of(first).await.unwrap_err(), "aborted");
    eventually(|| !rig.runs("sleep 900")).await;
    rig.expect(&["user: a", "tool output", "user: b"], "done").await;
    assert_eq!(result_of(second).await.unwrap(), "done");
    rig.close().await;
}

pub(crate) async fn a_stop_ends_the_turn_and_its_steers<A: Agent>(agent: fn(Home<'_>) -> A) {
    let mut rig = Rig::start(quick(Mode::Steer), agent).await;
    let first = rig.send("a");
    rig.request().await.run("sleep 900");
    eventually(|| rig.runs("sleep 900")).await;
    let steer = rig.send("b");
    // Long enough for it to be pushed, to an agent that takes that.
    tokio::time::sleep(Duration::from_secs(1)).await;
    rig.send("/stop");
    assert_eq!(result_of(first).await.unwrap_err(), "aborted");
    assert_eq!(result_of(steer).await.unwrap_err(), "cancelled");
    eventually(|| !rig.runs("sleep 900")).await;
    rig.send("c");
    rig.expect(&["user: a", "tool output", "user: c"], "done").await;
    rig.close().await;
}

pub(crate) async fn the_watchdog_ends_a_turn_that_stalls<A: Agent>(agent: fn(Home<'_>) -> A) {
    let settings = quick(Mode::Followup).with_warn_after(Duration::from_secs(5));
    let mut rig = Rig::start(settings.with_abort_after(Duration::from_secs(15)), agent).await;
    let [stalled, next] = ["a", "b"].map(|text| rig.send(text));
    let _silent = rig.request().await.stream();
    assert_eq!(result_of(stalled).await.unwrap_err(), "aborted");
    rig.expect(&["user: a", "user: b"], "done").await;
    assert_eq!(result_of(next).await.unwrap(), "done");
    rig.close().await;
}

pub(crate) async fn after_a_crash_nothing_is_left_running_and_the_conversation_goes_on<A: Agent>(
    agent: fn(Home<'_>) -> A,
) {
    let mut rig = Rig::start(quick(Mode::Followup), agent).await;
    let [_, crashed] = ["a", "b"].map(|text| rig.send(text));
    rig.expect(&["user: a"], "1").await;
    rig.request().await.run("setsid sleep 900 & sleep 1; kill -9 $PPID; wait");
    let cause = result_of(crashed).await.unwrap_err();
    assert!(cause.contains(" is gone: it ended with "), "{cause}");
    assert_eq!(rig.processes(), [""; 0]);
    rig.send("c");
    let request = rig.request().await;
    assert_eq!(request.transcript()[..3], ["user: a", "assistant: 1", "user: b"]);
    assert_eq!(request.transcript().last().unwrap(), "user: c");
    request.run("sleep 901");
    eventually(|| rig.runs("sleep 901")).await;
    rig.close().await;
}

pub(crate) async fn the_conversation_outlasts_a_restart_of_the_host_and_its_loss_is_said<A: Agent>(
    agent: fn(Home<'_>) -> A,
) {
    let mut rig = Rig::start(quick(Mode::Steer), agent).await;
    for (text, transcript) in [("a", &["user: a"][..]), ("b", &["user: a", "assistant: ok", "user: b"])] {
        let ticket = rig.send(text);
        rig.expect(transcript, "ok").await;
        assert_eq!(result_of(ticket).await.unwrap(), "ok");
        rig.restart().await;
    }
    // As on another machine, which has the store and not the agent's files.
    for entry in std::fs::read_dir(rig.home.path()).unwrap().flatten().filter(|entry| entry.file_name() != "state") {
        std::fs::remove_dir_all(entry.path()).or_else(|_| std::fs::remove_file(entry.path())).unwrap();
    }
    rig.restart().await;
    rig.send("c");
    assert_eq!(rig.said().await, "Our earlier conversation could not be loaded, so this is a new one.");
    rig.expect(&["user: c"], "ok").await;
    rig.close().await;
}

/// Both pi and OpenCode have a command of this name here.
pub(crate) async fn a_leading_slash_is_text<A: Agent>(agent: fn(Home<'_>) -> A) {
    let mut rig = Rig::start(quick(Mode::Steer), agent).await;
    rig.send("/init now");
    let transcript = rig.request().await.transcript();
    assert_eq!(transcript.concat().replace('\u{200b}', ""), "user: /init now");
    rig.close().await;
}

/// Prints a figure with `--nocapture`, and asserts only that every turn is answered.
pub(crate) async fn many_turns_share_one_conversation<A: Agent>(agent: fn(Home<'_>) -> A) {
    let mut rig = Rig::start(quick(Mode::Followup), agent).await;
    let mut times = Vec::new();
    for number in 0..21 {
        let started = std::time::Instant::now();
        let ticket = rig.send("ping");
        let request = rig.request().await;
        assert_eq!(request.transcript().len(), 2 * number + 1);
        request.say("pong");
        assert_eq!(result_of(ticket).await.unwrap(), "pong");
        times.push(started.elapsed());
        rig.queue.idle().await;
    }
    times[1..].sort();
    println!(
        "{}: the first turn takes {:.0?}, and the median of the rest {:.0?}",
        std::any::type_name::<A>(),
        times[0],
        times[11]
    );
    rig.close().await;
}

pub(crate) async fn steers_reach_one_model_call_and_do_not_cut_off_a_tool<A: Agent>(agent: fn(Home<'_>) -> A) {
    let mut rig = Rig::start(quick(Mode::Steer), agent).await;
    rig.send("a");
    rig.request().await.run(UNTIL_GO);
    let _ = ["b", "c"].map(|text| rig.send(text));
    rig.pushed(2).await;
    let last = rig.send("d");
    rig.pushed(3).await;
    rig.go();
    let request = rig.request().await;
    // As two messages, or as one.
    assert_eq!(
        request.transcript().join("\n\n").replace("user: d", "d"),
        format!("user: a\n\ntool output\n\n{MERGED}\n\nd")
    );
    assert!(request.body.to_string().contains("tool-42"));
    request.say("done");
    assert_eq!(result_of(last).await.unwrap(), "done");
    rig.close().await;
}

pub(crate) async fn a_steer_does_not_cut_off_a_reply<A: Agent>(agent: fn(Home<'_>) -> A) {
    let mut rig = Rig::start(quick(Mode::Steer), agent).await;
    let ticket = rig.send("a");
    let stream = rig.request().await.stream().begin("first");
    rig.send("b");
    rig.pushed(1).await;
    stream.end("first");
    rig.expect(&["user: a", "assistant: first", "user: b"], "second").await;
    assert_eq!(result_of(ticket).await.unwrap(), "first\n\nsecond");
    assert_eq!([rig.blocks.recv().await.unwrap(), rig.blocks.recv().await.unwrap()], ["first", "second"]);
    rig.close().await;
}

pub(crate) async fn a_steer_that_an_abort_keeps_from_the_model_gets_a_later_turn<A: Agent>(agent: fn(Home<'_>) -> A) {
    let mut rig = Rig::start(quick(Mode::Steer), agent).await;
    rig.queue.submit(Message::new("s", "a").with_id("1"));
    rig.request().await.run("sleep 900");
    eventually(|| rig.runs("sleep 900")).await;
    let steer = rig.send("b");
    rig.pushed(1).await;
    rig.queue.cancel(queue_tokio::Target::id("s", "1"), &queue_tokio::Requester::ADMIN).unwrap();
    rig.expect(&["user: a", "tool output", "user: b"], "done").await;
    assert_eq!(result_of(steer).await.unwrap(), "done");
    rig.close().await;
}

pub(crate) async fn a_retry_is_not_the_end<A: Agent>(agent: fn(Home<'_>) -> A) {
    let mut rig = Rig::start(quick(Mode::Steer), agent).await;
    let ticket = rig.send("a");
    drop(rig.request().await.stream().begin("broken off"));
    rig.expect(&["user: a"], "whole").await;
    assert_eq!(result_of(ticket).await.unwrap(), "whole");
    rig.close().await;
}

/// For an agent that asks before it runs `touch`.
pub(crate) async fn an_approval_is_a_question<A: Agent>(agent: fn(Home<'_>) -> A) {
    let mut rig = Rig::start(quick(Mode::Followup), agent).await;
    for (file, answer) in [("stopped", "/stop"), ("allowed", "YES"), ("refused", "no")] {
        let ticket = rig.send("a");
        rig.request().await.run(&format!("touch {file}"));
        let question = rig.said().await;
        assert!(question.contains(&format!("touch {file}")), "{question}");
        assert_eq!(rig.queue.status().lanes[0].working, 0);
        rig.send(answer);
        // After a no, some agents ask their model again, and some end the turn.
        let mut result = Box::pin(result_of(ticket));
        let result = tokio::select! {
            result = &mut result => result,
            request = rig.request() => {
                assert_ne!(answer, "/stop");
                request.say("done");
                result.await
            }
        };
        assert_eq!((result.is_ok(), rig.has_file(file)), (answer != "/stop", answer == "YES"), "{file}");
    }
    rig.close().await;
}
