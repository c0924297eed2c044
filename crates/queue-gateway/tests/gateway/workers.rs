//! Turns, and what a worker can do in one.

use queue_core::{Limit, Settings};
use serde_json::{Value, json};
use test_gateway::{ADMIN, until};

use crate::harness::{each, send, serve, serve_with};

#[tokio::test]
async fn a_message_waits_for_a_worker_of_its_agent_and_reaches_it_whole() {
    let mut served = serve().await;
    let body = r#"{"jsonrpc":"2.0","id":1,"method":"chat.send","params":{"sessionKey":"s","message":"cut \ud83d",
        "agent":"billing","metadata":{"url":[1,null]},"attachment":{"label":"photo","bytes":9},"sender":"Ann"}}"#;
    assert_eq!(served.post(ADMIN, body).await["result"]["status"], "waiting");
    assert_eq!(served.admin.call("worker.take", json!({"timeoutMs": 50})).await, Value::Null);
    let agents = served.admin.call("lanes.list", json!({})).await["agents"].take();
    assert_eq!(agents, json!([{"name": "billing", "idle": 0, "busy": 0, "ready": 1}]));

    let message = served.admin.call("worker.take", json!({"agent": "billing"})).await["messages"][0].take();
    assert_eq!(
        json!([message["text"], message["metadata"], message["attachment"], message["sender"]]),
        json!(["cut \u{fffd}", {"url": [1, null]}, {"label": "photo", "bytes": 9}, "Ann"])
    );
}

#[tokio::test]
async fn a_turn_outlives_its_connection_and_a_restart_and_is_its_tokens_alone() {
    let mut served = serve().await;
    let token = served.token(json!({"owner": "w", "role": "worker"})).await;
    let first = send(&mut served.admin, "s", "a").await;
    let take = json!({"idempotencyKey": "k"});
    let turn = served.socket(&token).await.call("worker.take", take.clone()).await["turn"].take();
    send(&mut served.admin, "s", "/queue followup b").await;
    let mut served = served.restart().await;

    let (mut worker, mut other) = (served.socket(&token).await, served.sign_in("other", "worker").await);
    let finish = json!({"turn": turn, "reply": "done", "data": {"cost": 1}});
    assert_eq!(other.call("worker.take", json!({"timeoutMs": 50})).await, Value::Null);
    assert_eq!(other.refusal("worker.finish", finish.clone()).await, "not_found");
    assert_eq!(worker.call("worker.take", take).await["turn"], turn);
    assert_eq!(worker.call("worker.finish", finish.clone()).await, json!({"aborted": false}));
    assert_eq!(worker.call("worker.finish", finish).await["repeated"], true);
    assert_eq!(served.admin.call("chat.wait", first).await["data"], json!({"cost": 1}));
    assert_eq!(other.call("worker.take", json!({})).await["prompt"], "b");
}

#[tokio::test]
async fn a_call_whose_answer_a_restart_has_lost_is_not_carried_out_twice() {
    let mut served = serve().await;
    send(&mut served.admin, "s", "a").await;
    let turn = served.take().await;
    send(&mut served.admin, "s", "b").await;
    let seam = json!({"turn": turn, "idempotencyKey": "seam"});
    let say = json!({"turn": turn, "text": "On it.", "idempotencyKey": "say"});
    let steered = served.admin.call("worker.seam", seam.clone()).await;
    let said = served.admin.call("worker.say", say.clone()).await;
    let mut served = served.restart().await;

    assert_eq!(steered["steer"]["messages"][0]["text"], "b");
    assert_eq!(served.admin.call("worker.seam", seam).await, steered);
    assert_eq!(served.admin.call("worker.say", say).await, said);
    let replies = served.admin.call("chat.replies", json!({"sessionKey": "s"})).await;
    assert_eq!(each(&replies["replies"], "text"), json!(["On it."]));
}

#[tokio::test]
async fn a_released_turn_and_an_unread_steer_wait_again() {
    let mut served = serve().await;
    send(&mut served.admin, "s", "a").await;
    let turn = served.take().await;
    served.admin.call("worker.release", json!({"turn": turn})).await;
    let again = served.admin.call("worker.take", json!({})).await;
    assert_eq!(json!([again["prompt"], again["attempt"]]), json!(["a", 1]));

    send(&mut served.admin, "s", "b").await;
    let steer = served.admin.call("worker.seam", json!({"turn": again["turn"]})).await["steer"].take();
    let unread = each(&steer["messages"], "item");
    served.admin.call("worker.finish", json!({"turn": again["turn"], "unread": unread})).await;
    assert_eq!(served.admin.call("worker.take", json!({})).await["prompt"], "b");
}

#[tokio::test]
async fn a_question_takes_only_a_choice_sent_after_it_was_delivered() {
    let mut served = serve().await;
    let (mut bridge, mut worker) = (served.sign_in("slack", "bridge").await, served.sign_in("w", "worker").await);
    let from_ann = |text| json!({"sessionKey": "s", "message": text, "owner": "ann", "follow": false});
    bridge.call("chat.send", from_ann("refund")).await;
    let turn = worker.call("worker.take", json!({})).await["turn"].take();
    let ask = worker.begin("worker.ask", &json!({"turn": turn, "text": "Sure?", "choices": ["yes", "no"]})).await;
    let replies = bridge.call("replies.take", json!({})).await["replies"].take();
    assert_eq!(each(&replies, "choices"), json!([["yes", "no"]]));
    bridge.call("chat.send", from_ann("yes")).await;
    bridge.call("replies.ack", json!({"ids": each(&replies, "id")})).await;
    bridge.call("chat.send", from_ann("No")).await;
    let answer = worker.answer(ask).await.unwrap().unwrap()["answer"].take();
    assert_eq!(json!([answer["choice"], answer["owner"]]), json!(["no", "ann"]));

    let lapsed = worker.call("worker.ask", json!({"turn": turn, "text": "Really?", "timeoutMs": 20})).await;
    assert_eq!(lapsed, json!({"aborted": false, "answer": null}));
}

#[tokio::test]
async fn a_question_that_is_cancelled_ends_its_call() {
    let mut served = serve().await;
    send(&mut served.admin, "s", "a").await;
    let turn = served.take().await;
    let ask = served.admin.begin("worker.ask", &json!({"turn": turn, "text": "?", "idempotencyKey": "q"})).await;
    served.admin.notification("reply").await;
    served.admin.call("worker.cancel", json!({"turn": turn, "idempotencyKey": "q"})).await;
    assert_eq!(served.admin.answer(ask).await.unwrap().unwrap()["answer"], Value::Null);
}

#[tokio::test]
async fn a_child_answers_its_parent_and_no_chat() {
    let mut served = serve().await;
    let mut worker = served.sign_in("w", "worker").await;
    send(&mut served.admin, "s", "a").await;
    let turn = worker.call("worker.take", json!({})).await["turn"].take();
    let child = json!({"turn": turn, "message": "look it up", "idempotencyKey": "c"});
    let call = worker.begin("worker.child", &child).await;
    served.answer("42").await;
    assert_eq!(worker.answer(call).await.unwrap().unwrap()["reply"], "42");
    assert_eq!(worker.call("worker.child", child).await["reply"], "42");
    assert_eq!(served.admin.call("replies.take", json!({"timeoutMs": 50})).await["replies"], json!([]));
}

#[tokio::test]
async fn a_memo_comes_with_each_turn_until_a_reset_which_is_marked_once() {
    let mut served = serve().await;
    let mut seen = Vec::new();
    for number in 0..4 {
        if number == 2 {
            served.admin.call("sessions.reset", json!({"sessionKey": "s"})).await;
            served = served.restart().await;
        }
        send(&mut served.admin, "s", "a").await;
        let turn = served.admin.call("worker.take", json!({})).await;
        seen.push(json!([turn["memo"], turn["reset"]]));
        served.admin.call("worker.memo", json!({"turn": turn["turn"], "text": number.to_string()})).await;
        served.admin.call("worker.finish", json!({"turn": turn["turn"]})).await;
    }
    assert_eq!(json!(seen), json!([[null, false], ["0", false], [null, true], ["2", false]]));
}

#[tokio::test]
async fn a_take_whose_socket_has_closed_is_given_nothing() {
    let mut served = serve().await;
    let mut worker = served.sign_in("w", "worker").await;
    worker.begin("worker.take", &json!({})).await;
    until(async || served.admin.call("lanes.list", json!({})).await["agents"][0]["idle"] == 1).await;
    drop(worker);
    until(async || served.admin.call("lanes.list", json!({})).await["agents"] == json!([])).await;
    let sent = served.admin.call("chat.send", json!({"sessionKey": "s", "message": "a"})).await;
    assert_eq!(sent["status"], "waiting");
}

#[tokio::test]
async fn owners_behind_one_bridge_take_turns() {
    let mut served = serve().await;
    let mut bridge = served.sign_in("slack", "bridge").await;
    for (session, owner) in [("a1", "ann"), ("a2", "ann"), ("a3", "ann"), ("b1", "bob")] {
        bridge.call("chat.send", json!({"sessionKey": session, "message": "m", "owner": owner})).await;
    }
    let turns = served.admin.call("worker.takeMany", json!({"limit": 2})).await["turns"].take();
    assert_eq!(each(&turns, "owner"), json!(["ann", "bob"]));
}

#[tokio::test]
async fn a_paused_lane_stays_paused_across_a_restart() {
    let mut served = serve().await;
    served.admin.call("lanes.set", json!({"lane": "main", "cap": 0})).await;
    let mut served = served.restart().await;
    assert_eq!(served.admin.call("lanes.list", json!({})).await["lanes"][0]["cap"], 0);
}

#[tokio::test]
async fn a_child_past_a_limit_is_dropped_and_its_parent_is_told_which() {
    let mut served =
        serve_with(Settings::default().with_limit(Limit::SpawnDepth, 1), tempfile::tempdir().unwrap()).await;
    send(&mut served.admin, "s", "a").await;
    let root = served.take().await;
    served.admin.begin("worker.child", &json!({"turn": root, "message": "child"})).await;
    let child = served.take().await;
    let outcome = served.admin.call("worker.child", json!({"turn": child, "message": "grandchild"})).await;
    assert_eq!(json!([outcome["status"], outcome["reason"]]), json!(["dropped", "limit"]));
    assert!(outcome["error"].as_str().unwrap().contains("maxSpawnDepth"), "{outcome}");
}

#[tokio::test]
async fn a_turn_that_a_restored_store_lacks_cannot_be_finished() {
    let mut served = serve().await;
    send(&mut served.admin, "s", "a").await;
    let turn = served.take().await;
    let mut restored = serve().await;
    send(&mut restored.admin, "s", "a").await;
    restored.answer("another").await;
    assert_eq!(restored.admin.refusal("worker.finish", json!({"turn": turn, "reply": "lost"})).await, "not_found");
}
