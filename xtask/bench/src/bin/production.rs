//! What an operator waits for: failovers, a database under an old snapshot, `copy`, and a gateway that holds much.

use std::io::Write;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempDir;
use test_gateway::chaos::Link;
use test_gateway::{Process, Signal, Socket};
use test_postgres::Postgres;

const TEXT: &str = "Please summarize that email in three sentences, and keep it friendly.";
const BATCH: usize = 100;

fn binary() -> String {
    bench::sibling("queue-cli").get_program().to_string_lossy().into_owned()
}

/// Beside the build, since the system's temporary folder may be in memory.
fn folder() -> TempDir {
    tempfile::tempdir_in("target").expect("a folder can be made")
}

fn on_folder(folder: &TempDir) -> Process {
    Process::serve(&binary(), &[&"--agent=remote", &"--state", &folder.path()])
}

fn on_database(server: &Postgres) -> Process {
    Process::serve(&binary(), &[&"--agent=remote", &"--database", &server.url()])
}

fn message(session: usize) -> Value {
    json!({"sessionKey": session.to_string(), "message": TEXT, "idempotencyKey": "k", "follow": false})
}

async fn fill(socket: &mut Socket, sessions: std::ops::Range<usize>) {
    for first in sessions.step_by(BATCH) {
        let sent = socket
            .call("chat.sendMany", json!({"messages": Vec::from_iter((first..first + BATCH).map(message))}))
            .await;
        assert!(sent["results"][BATCH - 1]["error"].is_null(), "{sent}");
    }
}

/// Sends, runs and delivers that many turns, and gives how many a second.
async fn work(socket: &mut Socket, sessions: std::ops::Range<usize>) -> f64 {
    socket.call("lanes.set", json!({"lane": "main", "cap": BATCH})).await;
    let (count, started) = (sessions.len(), Instant::now());
    for first in sessions.step_by(BATCH) {
        fill(socket, first..first + BATCH).await;
        let taken = socket.call("worker.takeMany", json!({"limit": BATCH})).await;
        let turns = each(&taken["turns"], |turn| json!({"turn": turn["turn"], "reply": TEXT}));
        socket.call("worker.finishMany", json!({"turns": turns})).await;
        let taken = socket.call("replies.take", json!({"limit": BATCH})).await;
        socket.call("replies.ack", json!({"ids": each(&taken["replies"], |reply| reply["id"].clone())})).await;
    }
    count as f64 / started.elapsed().as_secs_f64()
}

fn each(list: &Value, map: impl Fn(&Value) -> Value) -> Vec<Value> {
    let mapped: Vec<_> = list.as_array().into_iter().flatten().map(map).collect();
    assert_eq!(mapped.len(), BATCH);
    mapped
}

async fn failovers(waiting: usize) {
    let server = Postgres::start();
    let mut gateways = [(); 3].map(|()| on_database(&server));
    fill(&mut gateways[0].admin().await, 0..waiting).await;
    let mut session = waiting;
    for (name, signal) in [("SIGKILL", Signal::KILL), ("SIGSTOP", Signal::STOP), ("SIGTERM", Signal::TERM)] {
        let mut seconds = Vec::new();
        for _ in 0..5 {
            let info = gateways[0].admin().await.call("server.info", json!({})).await;
            let leader = gateways.iter().position(|gateway| info["leader"] == *gateway.url).expect("one leads");
            let mut link = Link::new(&[gateways[(leader + 1) % 3].url.clone()], fastrand::Rng::with_seed(0));
            link.call("server.info", json!({})).await.expect("a standby forwards");
            let started = Instant::now();
            gateways[leader].signal(signal);
            // One that is asked to end still answers for a moment.
            while link.call("server.info", json!({})).await.expect("it is answered")["leader"] == info["leader"] {}
            session += 1;
            link.call("chat.send", message(session)).await.expect("it is acknowledged");
            seconds.push(started.elapsed().as_secs_f64());
            gateways[leader].restart(Signal::KILL).await;
        }
        let worst = seconds.iter().copied().fold(0.0, f64::max);
        println!("{name} of the leader, {waiting} waiting: median {:.2} s, worst {worst:.2} s", bench::median(seconds));
    }
}

/// An hour's traffic at 100 a second, in tenths.
async fn old_snapshot() {
    let server = Postgres::start();
    let gateway = on_database(&server);
    let mut socket = gateway.admin().await;
    let mut reader = server.psql().stdin(Stdio::piped()).stdout(Stdio::null()).spawn().expect("psql starts");
    let mut input = reader.stdin.take().expect("it is piped");
    writeln!(input, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM agent_queue.messages;")
        .expect("it reads");
    let mut rates = Vec::new();
    for tenth in 0..10 {
        rates.push(work(&mut socket, tenth * 36_000..(tenth + 1) * 36_000).await.round());
    }
    let old = server.query(
        "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction' AND backend_xmin IS NOT NULL",
    );
    assert_eq!(old.trim(), "1");
    drop(input);
    reader.wait().expect("psql ends");
    println!("Turns a second under an old snapshot, for each 36,000: {rates:?}");
}

async fn copies(waiting: usize) {
    let (server, state, backup) = (Postgres::start(), folder(), folder());
    let mut gateway = on_folder(&state);
    let mut socket = gateway.admin().await;
    fill(&mut socket, 0..waiting).await;
    let started = Instant::now();
    socket.call("sessions.list", json!({"limit": 1000})).await;
    println!("A page of sessions.list, {waiting} waiting: {:.1?}", started.elapsed());
    let path = |folder: &TempDir| folder.path().display().to_string();
    for (name, from, to) in [
        ("a folder to PostgreSQL", path(&state), server.url()),
        ("PostgreSQL to a folder", server.url(), path(&backup)),
    ] {
        let started = Instant::now();
        let copied = bench::sibling("queue-cli").args(["copy", &from, &to]).output().expect("it has been built");
        assert!(copied.status.success(), "{}", String::from_utf8_lossy(&copied.stderr));
        println!("copy from {name}, {waiting} waiting: {:.1?}", started.elapsed());
    }
    let started = Instant::now();
    gateway.restart(Signal::KILL).await;
    assert_eq!(gateway.admin().await.call("lanes.list", json!({})).await["waiting"], waiting);
    println!("A restart on SQLite, {waiting} waiting: {:.1?}", started.elapsed());
}

async fn tokens() {
    let state = folder();
    let gateway = on_folder(&state);
    let mut socket = gateway.admin().await;
    let grant = |number: usize| json!({"owner": format!("user{number}"), "role": "user"});
    for first in (0..100_000).step_by(BATCH) {
        let mut calls = Vec::new();
        for number in first..first + BATCH {
            calls.push(socket.begin("tokens.create", &grant(number)).await);
        }
        for call in calls {
            socket.answer(call).await.expect("it is answered").expect("it is made");
        }
    }
    let started = Instant::now();
    for number in 100_000..100_100 {
        socket.call("tokens.create", grant(number)).await;
    }
    println!("tokens.create, 100,000 stored: {:.2?}", started.elapsed() / 100);
}

#[tokio::main]
async fn main() {
    failovers(100_000).await;
    old_snapshot().await;
    copies(100_000).await;
    copies(1_000_000).await;
    tokens().await;
}
