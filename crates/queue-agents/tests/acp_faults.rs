//! What the protocol allows an ACP agent and the real one does not do, played by a shell script.
#![cfg(all(unix, feature = "acp"))]

mod support;

use std::sync::Arc;
use std::time::Duration;

use queue_agents::{Acp, Program};
use queue_tokio::{Message, Queue, Requester, Settings};
use support::{eventually, is_running, result_of};
use tempfile::TempDir;

fn fake() -> (Queue, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let program = Program::new("sh").args(["-c", include_str!("support/acp-agent.sh")]).folder(folder.path());
    let agent = Acp::new(program).idle_timeout(Duration::ZERO);
    (Queue::builder(Settings::default().with_debounce(Duration::ZERO)).with_agent(Arc::new(agent)), folder)
}

#[tokio::test]
async fn a_session_that_cannot_be_loaded_again_is_never_released() {
    let (queue, folder) = fake();
    for _ in 0..2 {
        assert_eq!(result_of(queue.submit(Message::new("s", "hello"))).await.unwrap(), "fine");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let refused = result_of(queue.submit(Message::new("s", "refuse"))).await;
    assert_eq!(refused.unwrap_err(), "the turn of sh failed: its model refused");
    let requests = std::fs::read_to_string(folder.path().join("requests")).unwrap();
    assert_eq!(["session/new", "-32601"].map(|text| requests.matches(text).count()), [1, 2]);
}

#[tokio::test]
async fn an_agent_that_ignores_a_cancel_is_replaced() {
    let (queue, _folder) = fake();
    let ticket = queue.submit(Message::new("s", "deaf"));
    eventually(|| is_running("sleep 90021")).await;
    queue.stop("s", &Requester::ADMIN);
    assert_eq!(result_of(ticket).await.unwrap_err(), "aborted");
    assert!(!is_running("sleep 90021"));
    assert_eq!(result_of(queue.submit(Message::new("s", "hello"))).await.unwrap(), "fine");
}
