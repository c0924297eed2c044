use std::time::{Duration, SystemTime};

use queue_agents::{Approval, Codex};
use queue_tokio::{Message, Mode};
use serde_json::json;

use crate::any::{for_agent, for_steerable_agent};
use crate::rig::{Home, Rig, quick};
use crate::support::{eventually, result_of};

fn codex(home: Home<'_>) -> Codex {
    home.write(".codex/config.toml", include_str!("codex.toml"));
    home.write(".codex/rules/default.rules", r#"prefix_rule(pattern=["touch"], decision="prompt")"#);
    Codex::new(home.program("codex").env_remove("CODEX_HOME"))
}

for_steerable_agent!(codex);
for_agent!(codex; an_approval_is_a_question);

#[tokio::test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
async fn a_turn_that_goes_silent_is_interrupted() {
    let mut rig = Rig::start(quick(Mode::Followup), |home| codex(home).silence_timeout(Duration::from_secs(5))).await;
    let [stalled, _] = ["a", "b"].map(|text| rig.send(text));
    let _silent = rig.request().await.stream();
    assert_eq!(result_of(stalled).await.unwrap_err(), "Codex was silent for 5s, so its turn was interrupted");
    rig.expect(&["user: a", "user: b"], "done").await;
    rig.close().await;
}

#[tokio::test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
async fn a_completed_turn_leaves_no_command_running() {
    let mut rig = Rig::start(quick(Mode::Steer), codex).await;
    let ticket = rig.send("a");
    rig.request().await.call("exec_command", &json!({"cmd": "sleep 900", "yield_time_ms": 500}));
    let request = rig.request().await;
    eventually(|| rig.runs("sleep 900")).await;
    request.say("done");
    assert_eq!(result_of(ticket).await.unwrap(), "done");
    eventually(|| !rig.runs("sleep 900")).await;
    rig.close().await;
}

#[tokio::test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
async fn a_host_can_decide_on_approvals_itself() {
    let decide =
        |approval: Approval| async move { approval.request.starts_with("run: ") && approval.request.contains("good") };
    let mut rig = Rig::start(quick(Mode::Steer), move |home| codex(home).approvals(decide)).await;
    rig.send("a");
    rig.request().await.run("touch good");
    rig.request().await.run("touch bad");
    rig.request().await.say("done");
    assert_eq!([rig.has_file("good"), rig.has_file("bad")], [true, false]);
    rig.close().await;
}

#[tokio::test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
async fn a_rate_limit_pauses_the_lane_and_the_message_is_sent_once_more() {
    let mut rig = Rig::start(quick(Mode::Steer), codex).await;
    rig.send("before");
    rig.expect(&["user: before"], "ok").await;
    rig.queue.idle().await;
    let ticket = rig.send("a");
    let limit = json!({"code": "rate_limit_exceeded", "message": "Rate limit reached. Please try again in 1s."});
    // Codex itself tries once more.
    for _ in 0..2 {
        rig.request()
            .await
            .stream()
            .event(json!({"type": "response.failed", "response": {"id": "r1", "error": limit}}));
    }
    eventually(|| rig.queue.status().lanes[0].paused_until.is_some()).await;
    rig.expect(&["user: before", "assistant: ok", "user: a"], "done").await;
    assert_eq!(result_of(ticket).await.unwrap(), "done");
    rig.close().await;
}

#[tokio::test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
async fn a_usage_limit_pauses_the_lane_until_its_own_reset() {
    let mut rig = Rig::start(quick(Mode::Steer), codex).await;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let headers = [
        ("x-codex-active-limit", "spark".to_owned()),
        ("x-spark-primary-used-percent", "100".to_owned()),
        ("x-spark-primary-reset-at", (now + 7200).to_string()),
        ("x-other-primary-used-percent", "100".to_owned()),
        ("x-other-primary-reset-at", (now + 5 * 86400).to_string()),
    ];
    rig.send("a");
    rig.request().await.refuse(&headers, json!({"type": "usage_limit_reached", "message": "no credit"}));
    eventually(|| rig.queue.status().lanes[0].paused_until.is_some()).await;
    let until = rig.queue.status().lanes[0].paused_until.unwrap().as_millis() / 1000;
    assert!(until.abs_diff(now + 7200) < 60, "{}", until - now);
    rig.close().await;
}

#[tokio::test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
async fn a_thread_that_was_released_goes_on_and_a_busy_one_is_kept() {
    let mut rig = Rig::start(quick(Mode::Steer), |home| codex(home).idle_timeout(Duration::ZERO)).await;
    let first = rig.send("a");
    let busy = rig.request().await;
    let other = rig.queue.submit(Message::new("other", "x"));
    rig.expect(&["user: x"], "y").await;
    busy.say("1");
    assert_eq!([result_of(first).await.unwrap(), result_of(other).await.unwrap()], ["1", "y"]);
    let second = rig.send("b");
    rig.expect(&["user: a", "assistant: 1", "user: b"], "2").await;
    assert_eq!(result_of(second).await.unwrap(), "2");
    rig.close().await;
}
