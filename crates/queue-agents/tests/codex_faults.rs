//! What the real Codex does only by chance or when it is broken, played by a shell script.
#![cfg(unix)]

mod support;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use queue_agents::Codex;
use queue_tokio::{Message, Queue, Requester, Settings};
use support::{eventually, is_running, result_of};
use tempfile::TempDir;

/// `sh app-server` runs the script of that name in its folder.
fn fake() -> (Queue, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("app-server"), include_str!("support/app-server.sh")).unwrap();
    let codex = Codex::new("sh").folder(folder.path()).request_timeout(Duration::from_secs(3));
    (Queue::builder(Settings::default().with_debounce(Duration::ZERO)).with_agent(Arc::new(codex)), folder)
}

fn requests(folder: &Path) -> String {
    std::fs::read_to_string(folder.join("requests")).unwrap_or_default()
}

#[tokio::test]
async fn a_broken_server_fails_the_run_with_its_cause_and_is_replaced() {
    let (queue, _folder) = fake();
    let faults = [
        ("crash", "it ended with exit status: 3; it said: out of memory"),
        ("garble", r#"it wrote "{oops": key must be a string at line 1 column 2"#),
        ("endless", "it wrote a line that cannot be read: max line length exceeded"),
        ("mute", "it did not answer turn/start in 3s"),
    ];
    for (text, cause) in faults {
        assert_eq!(result_of(queue.submit(Message::new("s", text))).await, Err(format!("Codex is gone: {cause}")));
        assert_eq!(result_of(queue.submit(Message::new("s", "hello"))).await.unwrap(), "fine");
    }
    eventually(|| !is_running("sleep 90003")).await;
}

#[tokio::test]
async fn a_missing_program_is_named() {
    let queue = Queue::builder(Settings::default()).with_agent(Arc::new(Codex::new("no-such-codex")));
    assert!(
        result_of(queue.submit(Message::new("s", "")))
            .await
            .unwrap_err()
            .starts_with("no-such-codex cannot be started: ")
    );
}

#[tokio::test]
async fn an_overloaded_server_is_asked_again_and_its_own_ids_are_no_answers() {
    let (queue, folder) = fake();
    assert_eq!(result_of(queue.submit(Message::new("s", "overload"))).await.unwrap(), "fine");
    assert_eq!(requests(folder.path()).matches("turn/start").count(), 2);
}

#[tokio::test]
async fn an_interrupt_waits_until_the_turn_has_started() {
    let (queue, folder) = fake();
    let ticket = queue.submit(Message::new("s", "slow start"));
    eventually(|| requests(folder.path()).contains("turn/start")).await;
    queue.stop("s", &Requester::ADMIN);
    assert_eq!(result_of(ticket).await.unwrap_err(), "aborted");
    assert!(!folder.path().join("too-early").exists() && requests(folder.path()).contains("backgroundTerminals/clean"));
}

#[tokio::test]
async fn a_steer_that_is_refused_or_never_echoed_gets_a_later_turn() {
    let (queue, _folder) = fake();
    for steer in ["refuse", "swallow"] {
        let [first, steer] = ["wait", steer].map(|text| queue.submit(Message::new("s", text)));
        let (first, steer) = (first.await, steer.await);
        assert!(first.answer().is_some() && steer.answer().is_some());
        assert!(matches!(steer.outcome(), queue_tokio::Outcome::Ran { via: queue_tokio::Via::Started, .. }));
    }
}
