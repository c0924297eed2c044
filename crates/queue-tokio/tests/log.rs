//! In a process of its own, since a subscriber and its cached interests are the whole process's.

use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use queue_tokio::{Message, Mode, Queue, Settings};

#[derive(Debug, thiserror::Error)]
#[error("line\nbreak")]
struct Outer(#[source] std::fmt::Error);

#[tokio::test(start_paused = true)]
async fn the_log_has_stable_names_and_no_text() {
    let (mut file, mut log) = (Arc::new(tempfile::tempfile().unwrap()), String::new());
    tracing_subscriber::fmt().without_time().with_target(false).with_writer(file.clone()).init();
    let queue = Queue::builder(Settings::default().with_mode(Mode::Followup).with_debounce(Duration::ZERO)).agent(
        |_, turn| async move {
            tracing::info!("working");
            if turn.prompt() == "private" { std::future::pending().await } else { Err(Outer(std::fmt::Error).into()) }
        },
    );
    for text in ["private", "also private"] {
        queue.submit(Message::new("logged\n", text));
    }
    queue.idle().await;
    let expected = [
        r#"INFO run{run=1 lane="main" session="logged\n"}: working"#,
        r#"WARN session.stalled run=1 session="logged\n" activity="other" age_ms=120000 silent_ms=120000"#,
        r#"WARN session.stalled run=1 session="logged\n" activity="other" age_ms=240000 silent_ms=240000"#,
        r#"WARN run.aborted run=1 session="logged\n" reason="stalled""#,
        r#"WARN run.abandoned run=1 session="logged\n""#,
        r#"INFO queued for 375000ms run=2 session="logged\n" waited_ms=375000"#,
        r#"INFO run{run=2 lane="main" session="logged\n"}: working"#,
        r#"WARN run.failed run=2 session="logged\n" error="line\nbreak: an error occurred when formatting an argument""#,
    ];
    file.rewind().and_then(|()| file.read_to_string(&mut log)).unwrap();
    assert_eq!(Vec::from_iter(log.lines().map(str::trim)), expected);
}
