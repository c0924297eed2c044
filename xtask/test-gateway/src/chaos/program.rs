//! A program in another language that plays all the parts, and prints a line for each entry of the ledger.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::oneshot;

use super::World;

/// Closing its stdin stops its senders, after which it prints `["sent"]`.
pub(super) async fn follow(world: Arc<World>, mut command: Command, sent: oneshot::Sender<()>) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let (mut lines, mut sent) = (BufReader::new(child.stdout.take().unwrap()).lines(), Some(sent));
    while let Some(line) = lines.next_line().await.unwrap() {
        child.stdin.take_if(|_| world.is_ending.load(Ordering::SeqCst));
        let entry: Value = serde_json::from_str(&line).unwrap();
        let text = |index: usize| entry[index].as_str().unwrap();
        let texts = |index: usize| serde_json::from_value::<Vec<String>>(entry[index].clone()).unwrap();
        let mut ledger = world.ledger.lock();
        match text(0) {
            "acknowledge" => ledger.acknowledge(text(1), text(2), text(3)),
            "begin" => ledger.begin(text(1), text(2), &texts(3)),
            "hear" => ledger.hear(text(1), &texts(2)),
            "end" => ledger.end(text(1), text(2)),
            "promise" => ledger.promise(text(1), text(2).into()),
            "post" => ledger.post(&entry[1], Instant::now()),
            "sent" => sent.take().unwrap().send(()).unwrap(),
            other => panic!("{other} is no entry"),
        }
    }
    panic!("the program has ended");
}
