//! Against a real server. `cargo xtask postgres` runs these.
#![cfg(unix)]

use std::time::Duration;

use queue_postgres::{Claim, Database, Error, PostgresStore};
use queue_tokio::store::{Commit, CommitError, Row, RowChange};
use queue_tokio::testing::gated;
use queue_tokio::{Message, Queue, Settings, Store};
use test_postgres::{Fault, PASSWORD, Postgres, Proxy, url_at};

async fn lead(url: &str, queue: &str) -> PostgresStore {
    Database::connect(url, queue).await.unwrap().lead("a test").await
}

fn passes_the_suite(url: &str) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    queue_store_tests::check(|name| runtime.block_on(lead(url, name)));
}

fn put(number: u64) -> Commit {
    let mut commit = Commit::default();
    commit.tables[0].push(RowChange::Put(Row { number, state: "{}".into(), body: "{}".into() }));
    commit
}

fn stored_numbers(server: &Postgres) -> String {
    server.query("SELECT string_agg(number::text, ' ' ORDER BY number) FROM agent_queue.messages")
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_passes_the_suite() {
    let server = Postgres::start();
    passes_the_suite(&server.url());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_passes_the_suite_through_transaction_pooling() {
    let server = Postgres::start();
    let pooler = server.pooler();
    passes_the_suite(&url_at(pooler.port));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn of_several_that_start_at_once_one_leads_until_it_lets_go() {
    let server = Postgres::start();
    let url = server.url();
    let all = futures_util::future::try_join_all((0..6).map(|_| Database::connect(&url, "q"))).await.unwrap();
    let claims = futures_util::future::try_join_all(all.iter().map(|database| database.claim("me"))).await.unwrap();
    assert_eq!(claims.iter().filter(|claim| matches!(claim, Claim::Won(_))).count(), 1);
    assert!(matches!(Database::connect(&url, "other").await.unwrap().claim("").await, Ok(Claim::Won(_))));
    drop(claims);
    assert_eq!(all[0].leader().await, Ok(None));
    assert!(matches!(all[0].claim("me").await, Ok(Claim::Won(_))));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_database_clock_neither_extends_nor_ends_a_lease() {
    let server = Postgres::start();
    let database = Database::connect(&server.url(), "q").await.unwrap();
    for (term, ends) in [(7, "now() - interval '1 day'"), (8, "now() + interval '1 day'")] {
        server.query(&format!("UPDATE agent_queue.leases SET term = {term}, holder = 'crashed', ends = {ends}"));
        assert!(matches!(database.claim("me").await, Ok(Claim::Held(holder)) if holder == "crashed"));
        tokio::time::timeout(Duration::from_mins(1), database.lead("me")).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_deposed_leader_stores_nothing() {
    let server = Postgres::start();
    let mut old = lead(&server.url(), "q").await;
    old.commit(&put(1)).unwrap();
    server.query("UPDATE agent_queue.leases SET term = 0; SELECT agent_queue.claim(1, 7, 'new', NULL)");
    let refused = old.commit(&put(2)).unwrap_err();
    assert!(
        matches!(&refused, CommitError::NotApplied(cause) if cause.to_string().contains("taken the lead")),
        "{refused}"
    );
    assert_eq!(stored_numbers(&server), "1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_whose_answer_was_lost_is_unknown_and_never_lands_after_the_next() {
    let server = Postgres::start();
    let proxy = Proxy::start(server.port);
    let mut store = lead(&url_at(proxy.port), "q").await;
    store.commit(&put(1)).unwrap();
    proxy.set(Fault::LoseAnswer);
    assert!(matches!(store.commit(&put(2)), Err(CommitError::Unknown(_))));
    while stored_numbers(&server) != "1 2" {}
    proxy.set(Fault::DelayCommit(Duration::from_secs(1)));
    assert!(matches!(store.commit(&put(3)), Err(CommitError::Unknown(_))));
    store.commit(&put(4)).unwrap();
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(stored_numbers(&server), "1 2 4");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_leader_that_is_cut_off_drops_its_runs_before_the_next_starts() {
    let server = Postgres::start();
    let proxy = Proxy::start(server.port);
    let (agent, mut gate) = gated();
    let queue: Queue =
        Queue::builder(Settings::default()).store(lead(&url_at(proxy.port), "q").await).unwrap().with_agent(agent);
    queue.submit(Message::new("s", "seen"));
    let turn = gate.next_turn().await;
    proxy.set(Fault::Silence);
    let store = lead(&server.url(), "q").await;
    assert!(turn.check().is_err());
    assert!(queue.closed().await.store_error.unwrap().to_string().contains("lease could not be renewed"));
    let next: Queue = Queue::builder(Settings::default()).store(store).unwrap().with_agent(gated().0);
    assert_eq!(next.interrupted()[0].text(), "seen");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_has_lost_a_commit_is_noticed() {
    let server = Postgres::start();
    let mut store = lead(&server.url(), "q").await;
    store.commit(&put(1)).unwrap();
    server.query("DELETE FROM agent_queue.messages; UPDATE agent_queue.heads SET serial = serial - 1");
    assert!(store.commit(&put(2)).unwrap_err().to_string().contains("gone back in time"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tls_is_verified_as_the_url_says() {
    let server = Postgres::start();
    let with = |query: String, host: &str| format!("{}?{query}", server.url().replace("127.0.0.1", host));
    let connects = async |url: String| Database::connect(&url, "q").await.map(drop).map_err(|error| error.to_string());
    assert!(connects(with("sslmode=require".into(), "localhost")).await.unwrap_err().contains("does not support TLS"));
    let [own, stranger] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    let (certificate, key) =
        (server.write("own.pem", &own.cert.pem()), server.write("own.key", &own.signing_key.serialize_pem()));
    server.crash();
    server.resume(&format!("-c ssl=on -c ssl_cert_file={} -c ssl_key_file={}", certificate.display(), key.display()));
    let trusting = |mode: &str, file: &std::path::Path| format!("sslmode={mode}&sslrootcert={}", file.display());
    assert_eq!(connects(with(trusting("verify-full", &certificate), "localhost")).await, Ok(()));
    assert_eq!(connects(with(trusting("verify-ca", &certificate), "127.0.0.1")).await, Ok(()));
    assert_eq!(connects(with("sslmode=require&channel_binding=require".into(), "localhost")).await, Ok(()));
    let other = server.write("stranger.pem", &stranger.cert.pem());
    for (query, host) in
        [(trusting("verify-full", &certificate), "127.0.0.1"), (trusting("require", &other), "localhost")]
    {
        assert!(connects(with(query, host)).await.unwrap_err().contains("certificate"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_wrong_password_and_a_newer_format_are_named() {
    let server = Postgres::start();
    let error = Database::connect(&server.url().replace(PASSWORD, "swordfish"), "q").await.unwrap_err().to_string();
    assert!(error.contains("password authentication failed") && !error.contains("swordfish"), "{error}");
    let database = Database::connect(&server.url(), "q").await.unwrap();
    server.query("UPDATE agent_queue.format SET version = 99");
    assert_eq!(Database::connect(&server.url(), "q").await.unwrap_err(), Error::Newer(99));
    assert_eq!(database.claim("").await.unwrap_err(), Error::Newer(99));
}
