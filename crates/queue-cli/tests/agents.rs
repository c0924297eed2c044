//! Programs as the gateway's agent.
#![cfg(target_os = "linux")]

use serde_json::json;
use test_gateway::{Process, Signal, until};

const BINARY: &str = env!("CARGO_BIN_EXE_queue-cli");

#[tokio::test]
async fn a_program_dies_with_the_gateway_and_does_not_overlap_its_retry() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("config");
    std::fs::write(&config, "{queue: {retryInterrupted: 1}}").unwrap();
    // Its descendants hold a lock for as long as one of them lives.
    let script = r#"cd "$0"; exec 9>lock; flock -w 20 9 || exit; trap '' TERM HUP
        [ -e began ] && echo alone && exit
        setsid sleep 100 & env -i sleep 100 & touch began; wait"#;
    let mut gateway = Process::serve(
        BINARY,
        &[
            &"--state",
            &folder.path(),
            &"--config",
            &config,
            &"--agent=exec",
            &"--",
            &"sh",
            &"-c",
            &script,
            &folder.path(),
        ],
    );
    let sent = gateway.admin().await.call("chat.send", json!({"sessionKey": "s", "message": "m"})).await;
    until(async || folder.path().join("began").exists()).await;
    gateway.restart(Signal::KILL).await;
    let outcome = gateway.admin().await.call("chat.wait", json!({"sessionKey": "s", "runId": sent["runId"]})).await;
    assert_eq!(outcome["reply"], "alone", "{outcome}");
}

#[tokio::test]
async fn a_request_for_permission_is_a_question_for_the_approver() {
    let script = r#"
        read -r _; echo '{"id":1,"result":{"protocolVersion":1}}'
        read -r _; echo '{"id":2,"result":{"sessionId":"S"}}'
        read -r _; printf %s '{"id":0,"method":"session/request_permission","params":{"sessionId":"S",'
        printf %s '"toolCall":{"toolCallId":"t","kind":"delete","title":"build/"},'
        echo '"options":[{"optionId":"granted","name":"Allow","kind":"allow_once"}]}}'
        read -r answer; case $answer in *granted*) echo '{"id":3,"result":{"stopReason":"end_turn"}}' ;; esac"#;
    let folder = tempfile::tempdir().unwrap();
    let gateway = Process::serve(
        BINARY,
        &[&"--state", &folder.path(), &"--approver=ann", &"--agent=acp", &"--", &"sh", &"-c", &script],
    );
    let mut admin = gateway.admin().await;
    let sent = admin.call("chat.send", json!({"sessionKey": "s", "message": "tidy up"})).await;
    let asked = admin.notification("reply").await.unwrap();
    assert_eq!(asked["text"], "Allow this?\ndelete: build/\nyes means: Allow (once)");
    admin.call("chat.send", json!({"sessionKey": "s", "message": "yes", "owner": "ann", "answers": asked["id"]})).await;
    let outcome = admin.call("chat.wait", json!({"sessionKey": "s", "runId": sent["runId"]})).await;
    assert_eq!(outcome["status"], "completed", "{outcome}");
}
