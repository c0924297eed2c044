//! OpenCode, as an agent that speaks ACP.

use std::time::Duration;

use queue_agents::Acp;
use queue_tokio::Mode;
use serde_json::json;

use crate::any::{MERGED, UNTIL_GO, for_agent};
use crate::rig::{Home, Rig, quick};
use crate::support::result_of;

fn opencode(home: Home<'_>) -> Acp {
    let options = json!({"baseURL": "http://ADDRESS/v1", "apiKey": "x"});
    let config = json!({
        "model": "scripted/m",
        "provider": {"scripted": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}},
        "permission": {"bash": {"*": "allow", "touch *": "ask"}},
        "agent": {"title": {"disable": true}},
        "autoupdate": false,
        "share": "disabled",
        "snapshot": false,
    });
    home.write(".config/opencode/opencode.json", &config.to_string());
    let offline = ["OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_DEFAULT_PLUGINS", "OPENCODE_PURE"];
    Acp::new(offline.into_iter().fold(home.program("opencode").args(["acp"]), |program, name| program.env(name, "1")))
}

for_agent!(opencode);
for_agent!(opencode; an_approval_is_a_question);

#[tokio::test]
#[ignore = "needs the real agent: run `cargo xtask agents`"]
async fn steers_fall_back_to_one_later_turn_in_a_session_that_was_released_meanwhile() {
    let mut rig = Rig::start(quick(Mode::Steer), |home| opencode(home).idle_timeout(Duration::ZERO)).await;
    let first = rig.send("a");
    rig.request().await.run(UNTIL_GO);
    let [_, steer] = ["b", "c"].map(|text| rig.send(text));
    rig.go();
    rig.expect(&["user: a", "tool output"], "1").await;
    rig.expect(&["user: a", "tool output", "assistant: 1", MERGED], "2").await;
    assert_eq!([result_of(first).await.unwrap(), result_of(steer).await.unwrap()], ["1", "2"]);
    rig.close().await;
}
