//! Bridges, and what a sender gets back.

use std::time::Duration;

use queue_core::Limit;
use queue_tokio::Settings;
use serde_json::{Value, json};
use test_gateway::{Socket, until};

use crate::harness::{each, send, serve, serve_with};

async fn take(bridge: &mut Socket, timeout_ms: u64) -> Value {
    bridge.call("replies.take", json!({"timeoutMs": timeout_ms})).await["replies"].take()
}

#[tokio::test]
async fn replies_wait_for_a_bridge_across_a_restart_and_come_in_order() {
    let mut served =
        serve_with(Settings::default().with_lease(Duration::from_secs(1)), tempfile::tempdir().unwrap()).await;
    let first = send(&mut served.admin, "s", "a").await;
    served.answer("one").await;
    send(&mut served.admin, "s", "b").await;
    served.answer("two").await;
    let mut served = served.restart().await;
    let (mut bridge, mut other) = (served.sign_in("b1", "bridge").await, served.sign_in("b2", "bridge").await);

    let taken = take(&mut bridge, 30_000).await;
    assert_eq!((each(&taken, "text"), each(&taken, "attempt")), (json!(["one"]), json!([1])));
    assert_eq!(take(&mut other, 50).await, json!([]));
    drop(bridge);
    assert_eq!(each(&take(&mut other, 30_000).await, "id"), each(&taken, "id"));
    other.call("replies.ack", json!({"ids": each(&taken, "id")})).await;
    assert_eq!(each(&take(&mut other, 30_000).await, "text"), json!(["two"]));
    let outcome = served.admin.call("chat.wait", first).await;
    assert_eq!((&outcome["reply"], &outcome["replyId"]), (&json!("one"), &taken[0]["id"]));
}

#[tokio::test]
async fn a_hopeless_reply_is_listed_until_it_is_retried_or_discarded() {
    let mut served = serve().await;
    let mut bridge = served.sign_in("slack", "bridge").await;
    bridge.call("chat.send", json!({"sessionKey": "s", "message": "a", "owner": "ann", "follow": false})).await;
    served.answer("one").await;
    for method in ["replies.retry", "replies.discard"] {
        let id = take(&mut bridge, 30_000).await[0]["id"].take();
        bridge.call("replies.fail", json!({"id": id, "permanent": true, "error": "archived"})).await;
        assert_eq!(each(&bridge.call("replies.list", json!({})).await["replies"], "cause"), json!(["archived"]));
        bridge.call(method, json!({"id": id})).await;
    }
    let status = served.admin.call("lanes.list", json!({})).await;
    assert_eq!([&status["replies"], &status["undelivered"]], [0, 0]);
    assert_eq!(bridge.passed_over().count(), 0);
}

#[tokio::test]
async fn a_reply_counts_as_waiting_until_its_sender_has_it() {
    let mut served = serve().await;
    let mut ann = served.sign_in("ann", "user").await;
    let sent = ann.call("chat.send", json!({"sessionKey": "ann:1", "message": "a", "follow": false})).await;
    served.answer("one").await;
    assert_eq!(served.admin.call("lanes.list", json!({})).await["replies"], 1);
    ann.call("chat.wait", json!({"sessionKey": "ann:1", "runId": sent["runId"]})).await;
    until(async || served.admin.call("lanes.list", json!({})).await["replies"] == 0).await;
}

#[tokio::test]
async fn deltas_add_up_to_the_text_and_repeat_none_of_it() {
    let mut served = serve().await;
    let mut ann = served.sign_in("ann", "user").await;
    ann.call("events.select", json!({"kinds": ["delta", "reply"]})).await;
    send(&mut ann, "ann:1", "a").await;
    let (turn, words) = (served.take().await, ["one ", "two ", "three"]);
    for word in words {
        served.admin.call("worker.progress", json!({"turn": turn, "text": word})).await;
    }
    served.admin.call("worker.finish", json!({"turn": turn, "reply": words.concat()})).await;
    let reply = ann.notification("reply").await.unwrap();
    assert_eq!(reply["text"], ann.passed_over().map(|it| it["params"]["text"].as_str().unwrap()).collect::<String>());
}

#[tokio::test]
async fn an_operators_look_deletes_nobodys_undelivered_reply() {
    let mut served = serve().await;
    let (mut bridge, look) =
        (served.sign_in("bridge", "bridge").await, json!({"sessionKey": "s", "message": "a", "owner": "ann"}));
    let run_id = bridge.call("chat.send", look).await["runId"].take();
    served.answer("done").await;
    let id = bridge.call("replies.take", json!({})).await["replies"][0]["id"].take();
    bridge.call("replies.fail", json!({"id": id, "permanent": true})).await;
    assert_eq!(served.admin.call("chat.wait", json!({"sessionKey": "s", "runId": run_id})).await["reply"], "done");
    assert_eq!(served.admin.call("replies.list", json!({})).await["replies"][0]["id"], id);
}

#[tokio::test]
async fn a_socket_follows_the_sessions_that_it_used_last() {
    let mut served = serve().await;
    send(&mut served.admin, "first", "a").await;
    for number in 0..1500 {
        let session = if number == 750 { "first".into() } else { number.to_string() };
        served.admin.call("events.subscribe", json!({"sessionKey": session})).await;
    }
    served.answer("still heard").await;
    assert_eq!(served.admin.notification("reply").await.unwrap()["text"], "still heard");
}

#[tokio::test]
async fn a_reply_that_a_bridge_gives_up_is_listed_whoever_has_read_it() {
    let mut served = serve().await;
    let (mut bridge, mut ann) = (served.sign_in("slack", "bridge").await, served.sign_in("ann", "user").await);
    ann.call("events.subscribe", json!({"sessionKey": "ann:1"})).await;
    let message =
        json!({"sessionKey": "ann:1", "message": "a", "owner": "ann", "channel": "slack", "idempotencyKey": "k"});
    let sent = bridge.call("chat.send", message.clone()).await;
    served.answer("one").await;
    ann.notification("reply").await.unwrap();
    served.admin.call("chat.wait", json!({"sessionKey": "ann:1", "runId": sent["runId"]})).await;
    bridge.call("chat.send", message).await;
    let id = take(&mut bridge, 30_000).await[0]["id"].take();
    bridge.call("replies.fail", json!({"id": id, "permanent": true})).await;
    assert_eq!(each(&bridge.call("replies.list", json!({})).await["replies"], "id"), json!([id]));
}

#[tokio::test]
async fn a_question_that_only_an_operator_has_seen_takes_no_answer() {
    let mut served = serve().await;
    let (mut bridge, mut worker) = (served.sign_in("slack", "bridge").await, served.sign_in("w", "worker").await);
    let from_ann = |text| json!({"sessionKey": "s", "message": text, "owner": "ann", "channel": "slack"});
    served.admin.call("chat.send", json!({"sessionKey": "s", "message": "/queue", "owner": "ann"})).await;
    bridge.call("chat.send", from_ann("pay")).await;
    let turn = worker.call("worker.take", json!({})).await["turn"].take();
    worker.begin("worker.ask", &json!({"turn": turn, "text": "Wire $9,000?", "choices": ["yes", "no"]})).await;
    while served.admin.notification("reply").await.unwrap()["kind"] != "question" {}
    served.admin.call("chat.replies", json!({"sessionKey": "s", "owner": "ann", "channel": "slack"})).await;
    bridge.call("chat.send", from_ann("yes")).await;
    assert_eq!(each(&served.admin.call("questions.list", json!({})).await["questions"], "delivered"), json!([false]));
}

#[tokio::test]
async fn a_bridge_keeps_its_reply_across_a_restart() {
    let mut served = serve().await;
    for text in ["one", "two"] {
        send(&mut served.admin, "s", text).await;
        served.answer(text).await;
    }
    let held = take(&mut served.admin, 30_000).await[0].take();
    let mut served = served.restart().await;
    let mut other = served.sign_in("other", "bridge").await;
    assert_eq!(take(&mut other, 50).await, json!([]));
    let renewal = json!({"replies": [{"id": held["id"], "attempt": 1}, {"id": held["id"], "attempt": 2}]});
    let results = served.admin.call("replies.renew", renewal).await["results"].take();
    assert_eq!(json!([results[0]["result"], results[1]["error"]["data"]["reason"]]), json!([{}, "not_found"]));
    served.admin.call("replies.ack", json!({"ids": [held["id"]]})).await;
    assert_eq!(each(&take(&mut other, 30_000).await, "text"), json!(["two"]));
}

#[tokio::test]
async fn a_repeated_request_for_unseen_replies_lists_them_again() {
    let mut served = serve().await;
    let mut ann = served.sign_in("ann", "user").await;
    ann.call("chat.send", json!({"sessionKey": "ann:1", "message": "a", "follow": false})).await;
    served.answer("one").await;
    for (key, expected) in [("first", json!(["one"])), ("first", json!(["one"])), ("second", json!([]))] {
        let params = json!({"sessionKey": "ann:1", "unseen": true, "idempotencyKey": key});
        assert_eq!(each(&ann.call("chat.replies", params).await["replies"], "text"), expected);
    }
}

#[tokio::test]
async fn a_blank_answer_makes_no_reply() {
    let mut served = serve().await;
    let sent = send(&mut served.admin, "s", "a").await;
    served.answer(" \n").await;
    assert_eq!(served.admin.call("chat.wait", sent).await["status"], "completed");
    assert_eq!(served.admin.call("lanes.list", json!({})).await["replies"], 0);
}

#[tokio::test]
async fn a_full_history_refuses_no_message_and_returns_no_empty_answer() {
    let settings = Settings::default().with_limit(Limit::HistoryBytes, 100_000);
    let mut served = serve_with(settings, tempfile::tempdir().unwrap()).await;
    let (mut bridge, answer) = (served.sign_in("slack", "bridge").await, "x".repeat(4000));
    let mut sent = Vec::new();
    for _ in 0..40 {
        sent.push(send(&mut bridge, "s", "a").await);
        served.answer(&answer).await;
        let ids = each(&take(&mut bridge, 30_000).await, "id");
        bridge.call("replies.ack", json!({"ids": ids})).await;
    }
    assert_eq!(bridge.call("chat.wait", sent.pop().unwrap()).await["reply"], answer);
    assert_eq!(bridge.refusal("chat.wait", sent.remove(0)).await, "not_found");
}
