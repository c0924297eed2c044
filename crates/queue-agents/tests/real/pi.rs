use std::num::NonZeroUsize;
use std::time::Duration;

use queue_agents::Pi;
use queue_tokio::{Message, Mode};
use serde_json::json;

use crate::any::{for_agent, for_steerable_agent};
use crate::rig::{Home, Rig, quick};
use crate::support::{eventually, result_of};

const ASK_BEFORE_TOUCH: &str = r#"export default (pi) => pi.on("tool_call", async ({ input }, { ui }) => {
    if (input.command.startsWith("touch") && !(await ui.confirm("Run it?", input.command))) return { block: true };
});"#;

fn pi(home: Home<'_>) -> Pi {
    let provider =
        json!({"baseUrl": "http://ADDRESS/v1", "api": "openai-completions", "apiKey": "x", "models": [{"id": "m"}]});
    home.write(".pi/agent/models.json", &json!({"providers": {"scripted": provider}}).to_string());
    home.write(".pi/agent/settings.json", r#"{"retry": {"maxRetries": 1, "baseDelayMs": 100}}"#);
    home.write(".pi/agent/prompts/init.md", "This was expanded.");
    home.write(".pi/agent/extensions/ask.js", ASK_BEFORE_TOUCH);
    Pi::new(home.program("pi").env("PI_OFFLINE", "1").args(["--provider", "scripted", "--model", "m"]))
}

for_steerable_agent!(pi);
for_agent!(pi; an_approval_is_a_question);

#[tokio::test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
async fn the_pool_is_bounded_and_releases_what_is_idle() {
    let small = |home: Home<'_>| pi(home).max_loaded(NonZeroUsize::MIN).idle_timeout(Duration::from_secs(2));
    let mut rig = Rig::start(quick(Mode::Followup), small).await;
    rig.send("a");
    let first = rig.request().await;
    rig.queue.submit(Message::new("other", "x"));
    let last = rig.send("b");
    first.say("1");
    let second = rig.request().await;
    assert_eq!((second.transcript(), rig.processes().len()), (vec!["user: x".to_owned()], 1));
    second.say("y");
    rig.expect(&["user: a", "assistant: 1", "user: b"], "2").await;
    assert_eq!(result_of(last).await.unwrap(), "2");
    eventually(|| rig.processes().is_empty()).await;
    rig.close().await;
}

#[tokio::test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
async fn a_rate_limit_pauses_the_lane() {
    let mut rig = Rig::start(quick(Mode::Steer), pi).await;
    let ticket = rig.send("a");
    // pi itself tries once more.
    for _ in 0..2 {
        rig.request().await.refuse(&[], json!({"message": "Rate limit reached. Please try again in 2s."}));
    }
    eventually(|| rig.queue.status().lanes[0].paused_until.is_some()).await;
    rig.request().await.say("done");
    assert_eq!(result_of(ticket).await.unwrap(), "done");
    rig.close().await;
}

#[tokio::test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
async fn a_stop_right_behind_the_prompt_stops_it() {
    let mut rig = Rig::start(quick(Mode::Steer), pi).await;
    rig.send("warm");
    rig.request().await.say("ok");
    for delay in 0..10 {
        rig.queue.idle().await;
        let ticket = rig.send("a");
        tokio::time::sleep(Duration::from_millis(delay)).await;
        rig.send("/stop");
        assert!(result_of(ticket).await.is_err());
    }
    rig.queue.idle().await;
    // One that had not stopped would have been killed.
    assert_eq!(rig.processes().len(), 1);
    rig.close().await;
}
