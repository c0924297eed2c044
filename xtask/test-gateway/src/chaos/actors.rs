//! What each client does.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Link, World};

const CHANNEL: &str = "slack";

/// A little longer than a lease.
const HANG: Duration = Duration::from_secs(16);

fn text(value: &Value) -> &str {
    value.as_str().expect("it is a string")
}

impl World {
    fn fails(&self, link: &mut Link, odds: u32) -> bool {
        self.clients_fail && !self.is_ending.load(Ordering::SeqCst) && link.one_in(odds)
    }
}

async fn pause(link: &mut Link, up_to_ms: u64) {
    sleep(Duration::from_millis(link.random.u64(..up_to_ms))).await;
}

pub(super) async fn send(world: Arc<World>, mut link: Link, session: String) {
    for number in (0..).take_while(|_| !world.is_ending.load(Ordering::SeqCst)) {
        let message = format!("{session}-{number}");
        let mode = link.random.choice(["steer", "followup", "collect"]);
        let params = json!({"sessionKey": session, "message": message, "idempotencyKey": message, "mode": mode, "follow": false, "channel": CHANNEL, "owner": session});
        let sent = link.call("chat.send", params).await.unwrap();
        world.ledger.lock().acknowledge(&message, &session, text(&sent["runId"]));
        if link.one_in(10) {
            let removed = link.try_once("queue.remove", &json!({"sessionKey": session, "runId": sent["runId"]})).await;
            world.ledger.lock().cancel(&message, removed.map(|answer| answer.is_ok()));
        }
        pause(&mut link, 400).await;
    }
}

pub(super) async fn work(world: Arc<World>, mut link: Link, name: String) {
    for number in 0..u64::MAX {
        let params = json!({"idempotencyKey": format!("{name}-{number}"), "timeoutMs": 1000});
        let turn = link.call("worker.take", params).await.unwrap();
        if !turn.is_null() {
            run(&world, &mut link, &turn).await;
        }
    }
}

async fn run(world: &World, link: &mut Link, turn: &Value) {
    let (id, session, run) = (text(&turn["turn"]), text(&turn["sessionKey"]), &turn["run"]);
    let texts = |batch: &Value| -> Vec<_> {
        batch["messages"].as_array().into_iter().flatten().map(|message| text(&message["text"]).to_owned()).collect()
    };
    let mut heard = texts(turn);
    world.ledger.lock().begin(session, id, &heard);
    if link.one_in(4) {
        let aside = format!("run {run} is working");
        link.call("worker.say", json!({"turn": id, "text": aside, "idempotencyKey": "a"})).await.unwrap();
        world.ledger.lock().promise(session, aside);
    }
    pause(link, 100).await;
    let seam = link.call("worker.seam", json!({"turn": id, "last": true, "idempotencyKey": "s"})).await.unwrap();
    let steered = texts(&seam["steer"]);
    world.ledger.lock().hear(session, &steered);
    heard.extend(steered);

    let reply = format!("run {run} heard {} ", heard.join(" "));
    if world.fails(link, 150) {
        world.ledger.lock().desert(&heard);
        link.hang_up();
        if link.one_in(2) {
            sleep(HANG).await;
            // A failover renews its lease, so the turn may still be its own.
            world.ledger.lock().end(session, id);
            let _ = link.call("worker.finish", json!({"turn": id, "reply": reply})).await;
        }
        return;
    }
    world.ledger.lock().end(session, id);
    world.ledger.lock().promise(session, reply.clone());
    link.call("worker.finish", json!({"turn": id, "reply": reply})).await.unwrap();
}

/// Follows every session and reads outcomes and replies as the admin, which must not count as any delivery.
pub(super) async fn watch(world: Arc<World>, mut link: Link) {
    loop {
        link.call("events.subscribe", json!({})).await.unwrap();
        let sent = world.ledger.lock().acknowledged();
        if let Some((_, session, run_id)) = link.random.choice(sent) {
            link.call("chat.wait", json!({"sessionKey": session, "runId": run_id, "timeoutMs": 100})).await.unwrap();
            link.call("chat.replies", json!({"sessionKey": session, "channel": CHANNEL})).await.unwrap();
        }
        pause(&mut link, 200).await;
        // Discards the notifications that its socket has buffered.
        if link.one_in(10) {
            link.hang_up();
        }
    }
}

pub(super) async fn deliver(world: Arc<World>, mut link: Link) {
    loop {
        // A lost answer delays its replies by a lease.
        link.loses_answers = !world.is_ending.load(Ordering::SeqCst);
        let asked = Instant::now();
        let taken = link.call("replies.take", json!({"timeoutMs": 1000, "limit": 10})).await.unwrap();
        if world.fails(&mut link, 200) {
            link.hang_up();
            continue;
        }
        let mut ids = Vec::new();
        for reply in taken["replies"].as_array().unwrap() {
            if world.fails(&mut link, 50) {
                let params = json!({"id": reply["id"], "attempt": reply["attempt"], "retryAfterMs": 20});
                let _ = link.call("replies.fail", params).await;
            } else {
                world.ledger.lock().post(reply, asked);
                ids.push(reply["id"].as_u64().unwrap());
            }
        }
        link.call("replies.ack", json!({"ids": ids})).await.unwrap();
        world.ledger.lock().confirm(&ids);
    }
}
