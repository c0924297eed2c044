//! Three gateways on a real PostgreSQL. `cargo xtask postgres` runs these. `FAULTS` and `SEED` vary the chaos.
#![cfg(unix)]

mod fixtures;

use std::time::Duration;

use serde_json::json;
use tempfile::NamedTempFile;
use test_gateway::chaos::{CONFIG, Chaos, Link};
use test_gateway::{Process, Signal, Socket, number_from_env, until};
use test_postgres::{Fault, Postgres, Proxy, url_at};
use tokio::time::sleep;

const BINARY: &str = env!("CARGO_BIN_EXE_queue-cli");
const PAST_THE_LEASE: Duration = Duration::from_secs(4);

/// In seconds, for each gateway's wall clock.
const CLOCK_OFFSETS: [&str; 3] = ["+0", "-0.5", "+90"];

/// Each gateway has its own way to the database, and its own clock.
struct Cluster {
    gateways: Vec<Process>,
    proxies: Vec<Proxy>,
    server: Postgres,
    link: Link,
    config: NamedTempFile,
}

impl Cluster {
    fn start(config_text: &str) -> Self {
        let (server, config) = (Postgres::start(), NamedTempFile::new().unwrap());
        std::fs::write(&config, config_text).unwrap();
        let proxies: Vec<_> = (0..3).map(|_| Proxy::start(server.port)).collect();
        let serve = |(proxy, clock_offset): (&Proxy, &'static str)| {
            Process::serve_with_clock_offset(
                BINARY,
                &[&"--agent=remote", &"--database", &url_at(proxy.port), &"--config", &config.path()],
                Some(clock_offset),
            )
        };
        let gateways: Vec<_> = proxies.iter().zip(CLOCK_OFFSETS).map(serve).collect();
        let urls: Vec<_> = gateways.iter().map(|gateway| gateway.url.clone()).collect();
        Self { gateways, proxies, server, link: Link::new(&urls, fastrand::Rng::with_seed(0)), config }
    }

    fn urls(&self) -> Vec<String> {
        self.gateways.iter().map(|gateway| gateway.url.clone()).collect()
    }

    async fn leader(&mut self) -> usize {
        let info = self.link.call("server.info", json!({})).await.unwrap();
        self.gateways.iter().position(|gateway| info["leader"] == *gateway.url).unwrap()
    }

    async fn freeze(&self, index: usize) {
        self.gateways[index].signal(Signal::STOP);
        sleep(PAST_THE_LEASE).await;
        self.gateways[index].signal(Signal::CONT);
    }

    async fn spoil_a_commit(&self, index: usize, fault: Fault) {
        self.proxies[index].set(fault);
        until(async || self.proxies[index].fault() == Fault::None).await;
    }

    async fn suffer(&mut self, fault: u64) {
        let leader = self.leader().await;
        match fault % 8 {
            0 => self.gateways[leader].restart(Signal::KILL).await,
            1 => self.freeze(leader).await,
            2 => {
                self.spoil_a_commit(leader, Fault::HalfCommit).await;
                self.freeze(leader).await;
            }
            3 => {
                self.proxies[leader].set(Fault::Silence);
                sleep(PAST_THE_LEASE).await;
                self.proxies[leader].set(Fault::None);
            }
            4 => self.spoil_a_commit(leader, Fault::LoseAnswer).await,
            5 => {
                // The commit reaches the database once another gateway leads.
                self.spoil_a_commit(leader, Fault::DelayCommit(PAST_THE_LEASE)).await;
                self.freeze(leader).await;
            }
            6 => {
                self.server.crash();
                self.server.resume("");
            }
            _ => self.gateways[leader].restart(Signal::TERM).await,
        }
    }
}

/// Each kind of fault comes in turn.
async fn endure(faults: u64, start: impl FnOnce(&[String], u64) -> Chaos) {
    let (mut cluster, seed) = (Cluster::start(CONFIG), number_from_env("SEED", 1));
    let (mut chaos, mut random) = (start(&cluster.urls(), seed), fastrand::Rng::with_seed(seed));
    for fault in 0..number_from_env("FAULTS", faults) {
        chaos.progress(random.usize(50..200)).await;
        cluster.suffer(fault).await;
    }
    let totals = chaos.settle().await;
    println!("{totals:?}");
    assert!(totals.completed > 0);
}

async fn endure_with(program: &str, script: &str) {
    let mut command = tokio::process::Command::new(program);
    command.arg(script);
    endure(8, |urls, seed| Chaos::start_program(urls, seed, command)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn nothing_is_lost_or_doubled_while_leaders_and_the_database_fail() {
    endure(16, |urls, seed| Chaos::start(urls, seed, true)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`cargo xtask clients` runs it"]
async fn the_same_holds_through_the_python_client() {
    endure_with("../../target/python/bin/python", "../../clients/python/tests/chaos.py").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`cargo xtask clients` runs it"]
async fn the_same_holds_through_the_typescript_client() {
    endure_with("node", "../../clients/typescript/test/chaos.js").await;
}

#[test]
#[ignore = "`cargo xtask clients` runs it"]
fn the_console_is_a_client_that_outlasts_a_failover() {
    let server = Postgres::start();
    let mut node = std::process::Command::new("node");
    node.args(["--test", "../../e2e/console-failover.js"]).env("DATABASE", server.url()).env("QUEUE_CLI", BINARY);
    assert!(node.status().unwrap().success());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_database_of_release_0_2_opens_whole() {
    let server = Postgres::start();
    assert!(server.psql().args(["-f", "tests/fixtures/0.2/postgres.sql"]).output().unwrap().status.success());
    fixtures::check_gateway("postgres-lists.json", "--database", server.url().as_ref()).await;
    assert_eq!(server.query("SELECT version FROM agent_queue.format"), queue_postgres::FORMAT_VERSION.to_string());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_rolling_restart_interrupts_none_of_a_thousand_turns() {
    let mut cluster = Cluster::start(&CONFIG.replace("}}}", "}}, queue: {lanes: {long: 1000}}}"));
    let message = |number| json!({"sessionKey": format!("long{number}"), "message": "m", "agent": "slow", "lane": "long", "channel": "other"});
    let messages: Vec<_> = (0..1000).map(message).collect();
    cluster.gateways[0].admin().await.call("chat.sendMany", json!({"messages": messages})).await;
    let mut turns = Vec::new();
    while turns.len() < 1000 {
        let taken = cluster.link.call("worker.takeMany", json!({"agent": "slow", "limit": 1000})).await.unwrap();
        turns.extend(taken["turns"].as_array().unwrap().iter().map(|turn| json!({"turn": turn["turn"]})));
    }
    let mut chaos = Chaos::start(&cluster.urls(), 3, false);
    for _ in 0..3 {
        chaos.progress(50).await;
        let leader = cluster.leader().await;
        cluster.gateways[leader].signal(Signal::TERM);
        assert!(cluster.gateways[leader].exit().await.success());
        cluster.gateways[leader].resume();
    }
    let finished = cluster.link.call("worker.finishMany", json!({"turns": turns})).await.unwrap();
    assert_eq!(finished["results"], json!(vec![json!({"result": {"aborted": false}}); 1000]));
    assert_eq!(chaos.settle().await.interrupted, 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn tokens_and_questions_are_the_same_on_every_gateway_and_under_the_next_leader() {
    let mut cluster = Cluster::start("{}");
    let made = cluster.gateways[0].admin().await.call("tokens.create", json!({"owner": "ann", "role": "user"})).await;
    let token = made["token"].as_str().unwrap();
    let mut ann = Socket::open(&cluster.gateways[1].url, token).await.unwrap();
    ann.call("chat.send", json!({"sessionKey": "ann:1", "message": "refund"})).await;
    let mut worker = cluster.gateways[2].admin().await;
    let turn = worker.call("worker.take", json!({})).await;
    let question = json!({"turn": turn["turn"], "text": "Sure?", "choices": ["yes"], "idempotencyKey": "q"});
    worker.begin("worker.ask", &question).await;
    let asked = ann.notification("reply").await.unwrap();

    let leader = cluster.leader().await;
    cluster.gateways[leader].restart(Signal::KILL).await;
    // A handshake waits 3 seconds for a leader, which can be less than a failover takes.
    cluster.leader().await;
    let mut ann = Socket::open(&cluster.gateways[(leader + 1) % 3].url, token).await.unwrap();
    ann.call("chat.send", json!({"sessionKey": "ann:1", "message": "YES", "answers": asked["id"]})).await;
    assert_eq!(cluster.link.call("worker.ask", question).await.unwrap()["answer"]["choice"], "yes");
    cluster.link.call("tokens.revoke", json!({"id": made["id"]})).await.unwrap();
    for url in cluster.urls() {
        assert!(Socket::open(&url, token).await.is_err_and(|error| error.to_string().contains("401")));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_lane_that_the_admin_has_paused_stays_so_until_its_configuration_changes() {
    let mut cluster = Cluster::start("{}");
    cluster.link.call("lanes.set", json!({"lane": "main", "cap": 0})).await.unwrap();
    cluster.link.call("settings.set", json!({"mode": "collect"})).await.unwrap();
    let leader = cluster.leader().await;
    cluster.gateways[leader].restart(Signal::KILL).await;
    let mut link = Link::new(&cluster.urls(), fastrand::Rng::with_seed(0));
    assert_eq!(link.call("server.info", json!({})).await.unwrap()["settings"]["mode"], "collect");
    let mut cap = async || link.call("lanes.list", json!({})).await.unwrap()["lanes"][0]["cap"].take();
    assert_eq!(cap().await, 0);
    std::fs::write(&cluster.config, "{queue: {lanes: {main: 7}}}").unwrap();
    until(async || cap().await == 7).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_leader_that_thaws_answers_nothing_from_what_it_knew() {
    let mut cluster = Cluster::start("{}");
    let frozen = cluster.leader().await;
    let mut sockets = Vec::new();
    for _ in 0..20 {
        sockets.push(cluster.gateways[frozen].admin().await);
    }
    cluster.gateways[frozen].signal(Signal::STOP);
    cluster.link.call("chat.send", json!({"sessionKey": "s", "message": "m", "idempotencyKey": "m"})).await.unwrap();
    let turn = cluster.link.call("worker.take", json!({"idempotencyKey": "t"})).await.unwrap();
    let calls = [("worker.seam", json!({"turn": turn["turn"]})), ("sessions.list", json!({}))];
    for (socket, (method, params)) in sockets.iter_mut().zip(calls.iter().cycle()) {
        socket.begin(method, params).await;
    }
    cluster.gateways[frozen].signal(Signal::CONT);
    for mut socket in sockets {
        let answer = socket.answer(1).await.map(|answer| answer.map_err(|error| error["data"]["reason"].clone()));
        assert!(answer.is_none() || answer == Some(Err(json!("unavailable"))), "{answer:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_queue_is_copied_to_the_database_and_back_while_it_serves() {
    let (server, folder) = (Postgres::start(), tempfile::tempdir().unwrap());
    let [first, last] = ["first", "last"].map(|name| folder.path().join(name).display().to_string());
    let copy = |from: &str, to: &str| std::process::Command::new(BINARY).args(["copy", from, to]).output().unwrap();
    let original = Process::serve(BINARY, &[&"--agent=remote", &"--state", &first]);
    let mut admin = original.admin().await;
    let made = admin.call("tokens.create", json!({"owner": "ann", "role": "user"})).await;
    let message = json!({"sessionKey": "ann:1", "message": "a\u{0}b", "idempotencyKey": "k", "owner": "ann"});
    admin.call("chat.send", message.clone()).await;

    assert!(copy(&first, &server.url()).status.success());
    let _moved = Process::serve(BINARY, &[&"--agent=remote", &"--database", &server.url()]);
    assert!(copy(&server.url(), &last).status.success());
    for refused in [copy(&first, &server.url()), copy(&server.url(), &last)] {
        let error = String::from_utf8(refused.stderr).unwrap();
        assert!(error.contains("already") && !error.contains(test_postgres::PASSWORD), "{error}");
    }
    let restored = Process::serve(BINARY, &[&"--agent=remote", &"--state", &last]);
    let mut ann = Socket::open(&restored.url, made["token"].as_str().unwrap()).await.unwrap();
    assert_eq!(ann.call("chat.send", message).await["status"], "duplicate");
    assert_eq!(restored.admin().await.call("worker.take", json!({})).await["messages"][0]["text"], "a\u{0}b");
}
