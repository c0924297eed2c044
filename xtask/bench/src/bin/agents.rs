//! What `exec` adds to a turn, beside running its program directly. The Codex tests time Codex.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Instant;

use queue_agents::Exec;
use queue_tokio::{Message, Queue, Settings};
use tokio::io::AsyncWriteExt;

async fn millis(once: impl AsyncFn()) -> f64 {
    let mut times = Vec::new();
    for _ in 0..200 {
        let started = Instant::now();
        once().await;
        times.push(started.elapsed().as_secs_f64() * 1000.0);
    }
    bench::median(times)
}

#[tokio::main]
async fn main() {
    let queue = Queue::builder(Settings::default()).with_agent(Arc::new(Exec::new("cat", [""; 0])));
    for bytes in [100, 100_000, 1_000_000] {
        let text = "x".repeat(bytes);
        let queued =
            millis(async || assert!(queue.submit(Message::new("s", text.as_str())).await.answer() == Some(&text)))
                .await;
        let direct = millis(async || {
            let mut child = tokio::process::Command::new("cat")
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .expect("cat starts");
            let (mut stdin, text) = (child.stdin.take().expect("it is piped"), text.as_bytes());
            let (_, output) = tokio::join!(async move { stdin.write_all(text).await }, child.wait_with_output());
            assert!(output.expect("cat ends").stdout == text);
        })
        .await;
        println!("{bytes} bytes through cat: {queued:.2} ms as a turn, {direct:.2} ms directly");
    }
}
