//! One client must not harm another.

use queue_tokio::{Limit, Settings};
use serde_json::json;
use test_gateway::{ADMIN, Socket, until};

use crate::harness::{each, send, serve, serve_with};

async fn serve_within(limit: Limit, max: u64) -> crate::harness::Served {
    let mut settings = Settings::default().with_debounce(std::time::Duration::ZERO);
    settings.limits = settings.limits.with(limit, max);
    serve_with(settings, tempfile::tempdir().unwrap()).await
}

#[tokio::test]
async fn a_page_is_bounded_however_much_waits() {
    let mut served = serve().await;
    served.admin.call("settings.set", json!({"cap": 1000, "mode": "followup"})).await;
    for session in 0..20 {
        let messages = vec![json!({"sessionKey": session.to_string(), "message": "a", "follow": false}); 1000];
        served.admin.call("chat.sendMany", json!({"messages": messages})).await;
    }
    let page = served.admin.call("sessions.list", json!({"limit": 1000})).await;
    assert!(page.to_string().len() < 2 << 20);
    let first = &page["sessions"][0];
    assert_eq!(first["waiting"].as_array().unwrap().len() as u64 + first["unlisted"].as_u64().unwrap(), 1000);
}

#[tokio::test]
async fn a_user_who_takes_no_replies_is_refused_and_evicts_nobodys() {
    let mut served = serve_within(Limit::WaitingBytes, 1 << 20).await;
    let (mut ann, mut bob) = (served.sign_in("ann", "user").await, served.sign_in("bob", "user").await);
    let sent = bob.call("chat.send", json!({"sessionKey": "bob:1", "message": "a", "follow": false})).await;
    served.answer("for bob").await;
    let (message, mut answered) = (json!({"sessionKey": "ann:1", "message": "a", "follow": false}), 0);
    while ann.try_call("chat.send", message.clone()).await.is_ok() {
        served.answer(&"x".repeat(40_000)).await;
        answered += 1;
        assert!(answered <= 3, "a tenth of the room has been passed");
    }
    let outcome = bob.call("chat.wait", json!({"sessionKey": "bob:1", "runId": sent["runId"]})).await;
    assert_eq!(outcome["reply"], "for bob");
    send(&mut bob, "bob:1", "b").await;
}

#[tokio::test]
async fn long_names_count_toward_a_users_share() {
    for text in ["a", "/queue"] {
        let mut served = serve_within(Limit::WaitingBytes, 1 << 20).await;
        let mut ann = served.sign_in("ann", "user").await;
        let (name, mut accepted) = ("n".repeat(1000), 0);
        let message = |number| json!({"sessionKey": format!("ann:{number}"), "message": text, "chat": name, "thread": name, "follow": false});
        while accepted < 300 && ann.try_call("chat.send", message(accepted)).await.is_ok() {
            accepted += 1;
        }
        let owners = served.admin.call("owners.list", json!({})).await["owners"].take();
        assert!(owners[0]["bytes"].as_u64().unwrap() < 120_000, "{accepted} were accepted: {owners}");
        assert!(text != "a" || accepted <= 52, "{accepted} were accepted");
    }
}

#[tokio::test]
async fn the_admin_finds_and_clears_what_a_user_has_left() {
    let mut served = serve_within(Limit::Overrides, 50).await;
    let (mut ann, mut bob) = (served.sign_in("ann", "user").await, served.sign_in("bob", "user").await);
    for number in 0..6 {
        let held = ann.try_call("sessions.hold", json!({"sessionKey": format!("ann:{number}")})).await;
        assert_eq!(held.is_ok(), number < 5);
    }
    bob.call("sessions.hold", json!({"sessionKey": "bob:1"})).await;
    assert_eq!(each(&served.admin.call("owners.list", json!({})).await["owners"], "holds"), json!([5, 1]));
    served.admin.call("owners.clear", json!({"owner": "ann"})).await;
    let mut served = served.restart().await;
    assert_eq!(each(&served.admin.call("owners.list", json!({})).await["owners"], "owner"), json!(["bob"]));
}

#[tokio::test]
async fn a_socket_that_closes_gives_back_its_calls_and_its_place() {
    let mut served = serve().await;
    let token = served.token(json!({"owner": "ann", "role": "user"})).await;
    let mut sockets = Vec::new();
    while let Ok(socket) = Socket::open(&served.url, &token).await {
        sockets.push(socket);
        assert!(sockets.len() <= 64);
    }
    let mut sent = send(&mut sockets[0], "ann:1", "a").await;
    sent["timeoutMs"] = 600_000.into();
    for _ in 0..256 {
        sockets[0].begin("chat.wait", &sent).await;
    }
    assert_eq!(sockets[0].refusal("chat.wait", sent).await, "busy");
    sockets.remove(0);
    until(async || sockets[0].try_call("server.info", json!({})).await.is_ok()).await;
    until(async || Socket::open(&served.url, &token).await.is_ok()).await;
}

#[tokio::test]
async fn a_slow_reader_misses_previews_and_no_reply() {
    let mut served = serve().await;
    let mut slow = served.socket(ADMIN).await;
    slow.call("events.select", json!({"kinds": ["delta", "reply"]})).await;
    slow.call("events.subscribe", json!({})).await;
    let text = "x".repeat(500_000);
    for session in 0..40 {
        let message = json!({"sessionKey": session.to_string(), "message": "a", "follow": false});
        served.admin.call("chat.send", message).await;
        let turn = served.take().await;
        served.admin.call("worker.progress", json!({"turn": turn, "text": text})).await;
        served.admin.call("worker.finish", json!({"turn": turn, "reply": "done"})).await;
    }
    for session in 0..40 {
        assert_eq!(slow.notification("reply").await.unwrap()["sessionKey"], session.to_string());
    }
    assert!(slow.notification("missed").await.unwrap()["count"].as_u64() > Some(0));
}

/// Eight of them fit into a user's 32 MiB, and nine do not.
const LARGE: usize = 4_000_000;

#[tokio::test]
async fn messages_that_are_never_finished_count_toward_their_token() {
    let mut served = serve().await;
    let token = served.token(json!({"owner": "ann", "role": "user"})).await;
    let mut sockets = Vec::new();
    for _ in 0..9 {
        let mut socket = served.socket(&token).await;
        socket.begin_message(LARGE).await;
        sockets.push(socket);
    }
    let ends = sockets.iter_mut().map(|socket| Box::pin(socket.notification("event")));
    let closed = futures_util::future::select_all(ends).await.1;
    assert_eq!(sockets[closed].close_code, Some(1013));
    drop(sockets);
    let mut socket = served.socket(&token).await;
    until(async || socket.try_call("server.info", json!({})).await.is_ok()).await;
}

#[tokio::test]
async fn a_socket_whose_buffers_pass_its_tokens_share_is_answered_and_closed() {
    let mut served = serve().await;
    let token = served.token(json!({"owner": "ann", "role": "user"})).await;
    let large = json!({"sessionKey": "ann:1", "message": "x".repeat(LARGE)});
    let mut sockets = Vec::new();
    for _ in 0..9 {
        let mut socket = served.socket(&token).await;
        assert_eq!(socket.refusal("chat.send", large.clone()).await, "limit");
        sockets.push(socket);
    }
    let mut last = sockets.pop().unwrap();
    assert_eq!((last.notification("nothing").await, last.close_code), (None, Some(1013)));
    // A buffer is used again, and counts once.
    for socket in &mut sockets {
        assert_eq!(socket.refusal("chat.send", large.clone()).await, "limit");
        socket.call("server.info", json!({})).await;
    }
}
