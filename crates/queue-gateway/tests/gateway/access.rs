//! What each token can reach.

use queue_tokio::Settings;
use serde_json::json;
use test_gateway::Socket;

use crate::harness::{each, send, serve, serve_with};

#[tokio::test]
async fn a_users_token_is_confined_by_default_in_all_that_it_sends_lists_and_receives() {
    let mut served = serve().await;
    let mut ann = served.sign_in("ann", "user").await;
    ann.call("events.subscribe", json!({})).await;
    let outside = json!({"sessionKey": "team", "message": "a", "owner": "ann"});
    let run_id = served.admin.call("chat.send", outside.clone()).await["runId"].take();
    assert_eq!(ann.refusal("chat.send", outside).await, "denied");
    assert_eq!(ann.refusal("chat.wait", json!({"sessionKey": "team", "runId": run_id})).await, "denied");
    assert_eq!(ann.call("sessions.list", json!({})).await["sessions"], json!([]));
    served.answer("for the team").await;
    send(&mut ann, "ann:1", "b").await;
    served.answer("for ann").await;
    assert_eq!(ann.notification("reply").await.unwrap()["text"], "for ann");
    assert!(ann.passed_over().all(|notification| notification["params"]["sessionKey"] == "ann:1"));

    let within = json!({"owner": "ann:x", "role": "user"});
    assert_eq!(served.admin.refusal("tokens.create", within).await, "invalid_params");
}

#[tokio::test]
async fn a_worker_is_confined_by_agents_and_a_bridge_by_its_prefix() {
    let mut served = serve().await;
    let prefixed = json!({"owner": "w", "role": "worker", "sessionPrefix": "billing:"});
    assert_eq!(served.admin.refusal("tokens.create", prefixed).await, "invalid_params");
    let worker = served.token(json!({"owner": "w", "role": "worker", "agents": ["billing"]})).await;
    assert_eq!(served.socket(&worker).await.refusal("worker.take", json!({})).await, "denied");

    let bridge = served.token(json!({"owner": "b", "role": "bridge", "sessionPrefix": "slack:"})).await;
    let mut bridge = served.socket(&bridge).await;
    for session in ["mail:1", "slack:1"] {
        send(&mut served.admin, session, "a").await;
        served.answer(session).await;
    }
    assert_eq!(each(&bridge.call("replies.take", json!({})).await["replies"], "text"), json!(["slack:1"]));
    let foreign = each(&served.admin.call("replies.take", json!({})).await["replies"], "id");
    let _ = bridge.try_call("replies.ack", json!({"ids": foreign})).await;
    let left = served.admin.call("chat.replies", json!({"sessionKey": "mail:1"})).await;
    assert_eq!(each(&left["replies"], "id"), foreign);
}

#[tokio::test]
async fn a_socket_is_closed_with_a_code_that_tells_stop_from_retry() {
    let mut served = serve().await;
    let token = served.token(json!({"owner": "ann", "role": "user", "expiresInMs": 1000})).await;
    let mut ann = served.socket(&token).await;
    assert_eq!((ann.notification("event").await, ann.close_code), (None, Some(1008)));
    assert!(Socket::open(&served.url, &token).await.is_err());

    let mut bob = served.sign_in("bob", "user").await;
    served.restart().await;
    assert_eq!((bob.notification("event").await, bob.close_code), (None, Some(1012)));
}

/// Release 0.1 wrote the folder, and gave this token and `runId`.
#[tokio::test]
async fn a_state_folder_of_version_1_keeps_its_tokens_messages_and_keys() {
    const ANN: &str = "dd07340e588546e3b1d0fcf34eadfad63ce7f64c5b6545eea6bfa67a69011061";
    let folder = tempfile::tempdir().unwrap();
    for name in ["queue.db", "tokens.json"] {
        std::fs::copy(format!("tests/version-1/{name}"), folder.path().join(name)).unwrap();
    }
    let mut served = serve_with(Settings::default(), folder).await.restart().await;
    let message = json!({"sessionKey": "shared", "message": "hello", "idempotencyKey": "k", "channel": "slack", "chat": "C1", "owner": "ann"});
    assert_eq!(served.socket(ANN).await.refusal("chat.send", message.clone()).await, "denied");
    let again = served.admin.call("chat.send", message).await;
    assert_eq!(json!([again["runId"], again["status"]]), json!(["653db86f4ac36fa622e8eb", "duplicate"]));
    let mut worker = served.socket("728acf8dda1e4f4bb7285ee5da39f161db04dc5db9ea4002bf824b1563f44867").await;
    assert_eq!(worker.call("worker.take", json!({})).await["prompt"], "hello");
    assert_eq!(each(&served.admin.call("tokens.list", json!({})).await["tokens"], "owner"), json!(["ann", "w"]));
}

#[tokio::test]
async fn a_bridge_answers_no_question_outside_its_prefix() {
    let mut served = serve().await;
    let token = served.token(json!({"owner": "bridge", "role": "bridge", "sessionPrefix": "a:"})).await;
    served.admin.call("chat.send", json!({"sessionKey": "b:1", "owner": "bob", "message": "refund"})).await;
    let turn = served.take().await;
    served.admin.begin("worker.ask", &json!({"turn": turn, "text": "Sure?"})).await;
    let question = served.admin.notification("reply").await.unwrap()["id"].take();
    let answer = json!({"sessionKey": "a:1", "owner": "bob", "message": "yes", "answers": question});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "chat.send", "params": answer});
    assert_eq!(served.post(&token, call.to_string()).await["error"]["data"]["reason"], "denied");
}

#[tokio::test]
async fn a_default_prefix_outlasts_its_tokens_until_its_owner_is_cleared() {
    let user = |owner: &str| json!({"owner": owner, "role": "user"});
    let mut served = serve().await;
    served.token(json!({"owner": "ann:phone", "role": "user", "expiresInMs": 1})).await;
    let revoked = served.admin.call("tokens.create", user("bob")).await["id"].take();
    served.admin.call("tokens.revoke", json!({"id": revoked})).await;
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    for (earlier, later) in [("ann:phone", "ann"), ("bob", "bob:phone")] {
        assert_eq!(served.admin.refusal("tokens.create", user(later)).await, "invalid_params");
        served = served.restart().await;
        assert_eq!(served.admin.refusal("tokens.create", user(later)).await, "invalid_params");
        served.admin.call("owners.clear", json!({"owner": earlier})).await;
        served = served.restart().await;
        served.token(user(later)).await;
        // This one has a token.
        served.admin.call("owners.clear", json!({"owner": later})).await;
        assert_eq!(served.admin.refusal("tokens.create", user(earlier)).await, "invalid_params");
    }
}

#[tokio::test]
async fn a_user_names_only_the_agents_and_channels_of_their_token() {
    let mut served = serve().await;
    let mut ann = served.sign_in("ann", "user").await;
    let token =
        served.token(json!({"owner": "bob", "role": "user", "agents": ["billing"], "channels": ["slack"]})).await;
    let mut bob = served.socket(&token).await;
    for other in [json!({"channel": "slack", "chat": "C9"}), json!({"agent": "billing"})] {
        let mut message = other;
        (message["sessionKey"], message["message"]) = (json!("ann:1"), json!("a"));
        assert_eq!(ann.refusal("chat.send", message).await, "denied");
    }
    bob.call("chat.send", json!({"sessionKey": "bob:1", "message": "a", "channel": "Slack", "agent": "billing"})).await;
    assert_eq!(
        bob.refusal("chat.send", json!({"sessionKey": "bob:1", "message": "a", "channel": "slack"})).await,
        "denied"
    );
}
