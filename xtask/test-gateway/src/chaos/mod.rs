//! Senders, workers, bridges and an operator that die, hang, reconnect and lose answers, and a ledger of what they
//! were told.
//!
//! The seed picks what each of them does. The timing is real, so two runs of a seed differ.

mod actors;
mod ledger;
mod link;
mod program;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tokio::task::JoinSet;

use self::ledger::Ledger;
pub use self::ledger::Totals;
pub use self::link::Link;
use crate::until;

/// What the gateways must be configured with. There are more workers than slots, so that the cap matters.
pub const CONFIG: &str = "{messages: {queue: {cap: 1000, debounceMs: 10}}, agents: {defaults: {maxConcurrent: 32}}}";
const LANE_CAP: usize = 32;
const WORKERS: usize = 40;
const SESSIONS: usize = 60;
const BRIDGES: usize = 3;

/// Traffic that goes on until it is [settled](Self::settle).
pub struct Chaos {
    world: Arc<World>,
    senders: JoinSet<()>,
    others: JoinSet<()>,
    link: Link,
}

struct World {
    ledger: Mutex<Ledger>,
    is_ending: AtomicBool,
    /// Workers and bridges die and hang too.
    clients_fail: bool,
}

impl Chaos {
    /// Each client calls any of `urls`.
    pub fn start(urls: &[String], seed: u64, clients_fail: bool) -> Self {
        let world = Arc::new(World { ledger: Mutex::default(), is_ending: false.into(), clients_fail });
        let mut random = fastrand::Rng::with_seed(seed);
        let mut link = || Link::new(urls, random.fork()).losing_answers();
        let senders = (0..SESSIONS).map(|number| actors::send(world.clone(), link(), format!("s{number}"))).collect();
        let mut others: JoinSet<_> =
            (0..WORKERS).map(|number| actors::work(world.clone(), link(), format!("w{number}"))).collect();
        for _ in 0..BRIDGES {
            others.spawn(actors::deliver(world.clone(), link()));
        }
        others.spawn(actors::watch(world.clone(), link()));
        Self { world, senders, others, link: Link::new(urls, random) }
    }

    /// Has `command` be all the clients. It is given the URLs as arguments.
    pub fn start_program(urls: &[String], seed: u64, mut command: tokio::process::Command) -> Self {
        let world = Arc::new(World { ledger: Mutex::default(), is_ending: false.into(), clients_fail: false });
        command.args(urls).env("QUEUE_TOKEN", crate::ADMIN).env("SEED", seed.to_string());
        let (sent, has_sent) = tokio::sync::oneshot::channel();
        let senders = JoinSet::from_iter([async { has_sent.await.expect("the program has failed") }]);
        let others = JoinSet::from_iter([program::follow(world.clone(), command, sent)]);
        Self { world, senders, others, link: Link::new(urls, fastrand::Rng::with_seed(seed)) }
    }

    /// Waits until that many more answers have reached a bridge.
    pub async fn progress(&mut self, answers: usize) {
        let wanted = self.world.ledger.lock().answers() + answers;
        until(async || {
            self.rethrow();
            self.world.ledger.lock().answers() >= wanted
        })
        .await;
    }

    /// Stops the senders, lets all else finish, and holds the queue's account of each message to the ledger.
    pub async fn settle(mut self) -> Totals {
        self.world.is_ending.store(true, Ordering::SeqCst);
        std::mem::take(&mut self.senders).join_all().await;
        until(async || {
            self.rethrow();
            let status = self.link.call("lanes.list", json!({})).await.unwrap();
            ["active", "waiting", "replies"].iter().all(|count| status[count] == 0)
                && self.world.ledger.lock().is_told()
        })
        .await;
        // The workers may have yet to hear that their last finish was stored.
        tokio::time::sleep(Duration::from_millis(200)).await;
        self.rethrow();
        let mut totals = Totals::default();
        let sent = self.world.ledger.lock().acknowledged();
        for (text, session, run_id) in sent {
            let params = json!({"sessionKey": session, "runId": run_id, "timeoutMs": 1000});
            let outcome = self.link.call("chat.wait", params).await.unwrap_or_else(|error| panic!("{text}: {error}"));
            self.world.ledger.lock().check_outcome(&text, &outcome, &mut totals);
        }
        self.world.ledger.lock().check_replies(&mut totals);
        totals
    }

    fn rethrow(&mut self) {
        if let Some(ended) = self.senders.try_join_next().or_else(|| self.others.try_join_next()) {
            ended.unwrap();
        }
    }
}
