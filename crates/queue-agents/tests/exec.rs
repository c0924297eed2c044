//! Programs as agents.
#![cfg(unix)]

mod support;

use std::sync::Arc;

use queue_agents::{Exec, Program, Simulated};
use queue_tokio::{Message, Queue, Requester, Settings};
use support::{eventually, is_running, result_of};

fn shell(script: &str) -> Queue {
    Queue::builder(Settings::default()).with_agent(Arc::new(Exec::new("sh", ["-c", script])))
}

#[tokio::test]
async fn the_prompt_and_the_session_arrive_as_plain_text() {
    let (queue, text) = (shell(r#"printf '%s ' "$QUEUE_SESSION"; cat"#), "$(id) `id` é".repeat(50_000));
    assert!(
        result_of(queue.submit(Message::new("a; b $HOME", text.as_str()))).await == Ok(format!("a; b $HOME {text}"))
    );
}

#[tokio::test]
async fn a_steer_falls_back_to_a_later_turn() {
    let queue = shell("sleep 0.2; cat");
    let [first, second] = ["a", "b"].map(|text| queue.submit(Message::new("s", text)));
    assert_eq!((result_of(first).await, result_of(second).await), (Ok("a".into()), Ok("b".into())));
}

#[tokio::test]
async fn each_failure_has_its_cause_and_the_next_run_works() {
    let queue = shell(r#"eval "$(cat)""#);
    let run = async |script| result_of(queue.submit(Message::new("s", script))).await;
    assert_eq!(run("echo oops >&2; exit 3").await.unwrap_err(), "sh failed with exit status: 3; it said: oops");
    assert_eq!(run("kill -9 $$").await.unwrap_err(), "sh failed with signal: 9 (SIGKILL)");
    assert_eq!(run(r"printf 'a\377'").await.unwrap_err(), "sh wrote something that is not UTF-8");
    assert_eq!(run("yes | tr -d '\n'").await.unwrap_err(), "sh wrote more than 16 MiB");
    assert_eq!(run("echo fine").await.unwrap(), "fine");
    let missing = Queue::builder(Settings::default()).with_agent(Arc::new(Exec::new("no-such-program", [""; 0])));
    assert!(
        result_of(missing.submit(Message::new("s", "")))
            .await
            .unwrap_err()
            .starts_with("no-such-program cannot be started: ")
    );
}

#[tokio::test]
async fn nothing_is_left_running_after_an_abort_or_an_exit() {
    let queue = shell(r#"eval "$(cat)""#);
    let ticket = queue.submit(Message::new("s", "trap '' TERM; sleep 90001 & sleep 90001"));
    eventually(|| is_running("sleep 90001")).await;
    queue.stop("s", &Requester::ADMIN);
    assert_eq!(result_of(ticket).await.unwrap_err(), "aborted");
    assert_eq!(result_of(queue.submit(Message::new("s", "sleep 90002 & echo left"))).await.unwrap(), "left");
    eventually(|| !is_running("sleep 90001") && !is_running("sleep 90002")).await;
}

#[tokio::test]
async fn exit_status_75_pauses_the_lane_and_burns_no_backlog() {
    let folder = tempfile::tempdir().unwrap();
    let script = "[ -e up ] || { touch up; echo 'Down. Try again in 3s.' >&2; exit 75; }; cat";
    let exec = Exec::new(Program::new("sh").folder(folder.path()), ["-c", script]);
    let queue = Queue::builder(Settings::default().with_lane("main", 1)).with_agent(Arc::new(exec));
    let [first, second] = ["a", "b"].map(|text| queue.submit(Message::new(text, text)));
    eventually(|| queue.status().lanes[0].paused_until.is_some() && queue.status().waiting == 2).await;
    assert_eq!((result_of(first).await, result_of(second).await), (Ok("a".into()), Ok("b".into())));
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_descendant_that_left_the_group_is_spared_only_by_a_turn_that_went_well() {
    let queue = shell(r#"setsid sleep "$QUEUE_SESSION" >/dev/null 2>&1 & sleep 0.5; exit "$(cat)""#);
    assert!(result_of(queue.submit(Message::new("90004", "1"))).await.is_err());
    assert!(result_of(queue.submit(Message::new("20.5", "0"))).await.is_ok());
    assert_eq!([is_running("sleep 90004"), is_running("sleep 20.5")], [false, true]);
    assert!(std::process::Command::new("pkill").args(["-xf", "sleep 20.5"]).status().unwrap().success());
}

#[tokio::test(start_paused = true)]
async fn the_simulated_agent_names_what_it_got() {
    let queue = Queue::builder(Settings::default()).with_agent(Arc::new(Simulated));
    let [first, _] = ["[subagent] a", "b"].map(|text| queue.submit(Message::new("s", text)));
    let expected = r#"[simulated] Done with "[subagent] a", helped by 2 subagents, steered by "b"."#;
    assert_eq!(first.await.answer().unwrap(), expected);
}
