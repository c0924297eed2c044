//! Submits, cancels, panics, reloads and a shutdown, racing on real threads.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fastrand::Rng;
use queue_tokio::*;
use tokio::task::yield_now;

const SESSIONS: usize = 5;
const MODES: [Mode; 4] = [Mode::Steer, Mode::Followup, Mode::Collect, Mode::Interrupt];

#[derive(Default)]
struct World {
    is_busy: [AtomicBool; SESSIONS],
    fouls: AtomicU32,
    ends: AtomicU64,
    submits: AtomicU64,
    queue: OnceLock<Queue<Probe>>,
}

/// Counts how often an agent saw its message, and calls the queue when it is dropped.
struct Probe(Arc<AtomicU32>, Arc<World>);

impl Drop for Probe {
    fn drop(&mut self) {
        self.1.queue.get().map(Queue::status);
    }
}

struct Occupant(Arc<World>, usize);

impl Drop for Occupant {
    fn drop(&mut self) {
        self.0.is_busy[self.1].store(false, SeqCst);
    }
}

fn message(world: &Arc<World>, session: usize, text: &str) -> (Message<Probe>, Arc<AtomicU32>) {
    let seen = Arc::<AtomicU32>::default();
    world.submits.fetch_add(1, SeqCst);
    (Message::new(session.to_string(), text).with_payload(Probe(seen.clone(), world.clone())), seen)
}

async fn agent(world: Arc<World>, turn: Turn<Probe>) -> Result<String, Error> {
    let (session, mut rng): (usize, _) = (turn.session().parse()?, Rng::with_seed(turn.id().get()));
    world.fouls.fetch_add(world.is_busy[session].swap(true, SeqCst).into(), SeqCst);
    let _occupant = Occupant(world.clone(), session);
    let see =
        |batch: &Batch<Probe>| batch.all().iter().for_each(|message| _ = message.payload().0.fetch_add(1, SeqCst));
    see(turn.batch());
    for _ in 0..rng.u8(..4) {
        match rng.u8(..40) {
            0 => std::panic::resume_unwind(Box::new("a quiet panic")),
            1 => drop(turn.submit(message(&world, rng.usize(..SESSIONS), "from inside").0)),
            2 => drop(turn.child(lane::MAIN, |run| async move { Ok(run.model(yield_now()).await?) }).await),
            3 => drop(world.queue.get().map(|queue| queue.session("0"))),
            4..20 => turn.seam().await?.iter().for_each(see),
            _ => turn.tool(yield_now()).await?,
        }
    }
    while let Some(batch) = turn.last_seam().await? {
        see(&batch);
    }
    Ok(String::new())
}

async fn user(world: Arc<World>, queue: Queue<Probe>, seed: u64) -> Vec<(Outcome, Arc<AtomicU32>)> {
    let (mut rng, mut tickets) = (Rng::with_seed(seed), Vec::new());
    for _ in 0..1500 {
        let session = rng.usize(..SESSIONS);
        let (message, seen) = message(&world, session, if rng.u8(..50) == 0 { "/stop" } else { "hello" });
        let ticket = queue.submit(message.with_mode(MODES[rng.usize(..4)]));
        match rng.u8(..30) {
            0 => drop(queue.cancel(
                Target::Message { session: session.to_string().into(), item: ticket.item() },
                &Requester::ADMIN,
            )),
            1 => queue.reload(settings(&mut rng)),
            2 => drop(queue.reset_session(&session.to_string())),
            3..20 => yield_now().await,
            _ => {}
        }
        tickets.extend(rng.bool().then_some((ticket, seen)));
    }
    if seed.is_multiple_of(8) {
        queue.shutdown(Duration::from_millis(1)).await;
    }
    let mut ends = Vec::new();
    for (ticket, seen) in tickets {
        ends.push((ticket.await.outcome().clone(), seen));
    }
    ends
}

fn settings(rng: &mut Rng) -> Settings {
    Settings::default()
        .with_debounce(Duration::from_millis(rng.u64(..2)))
        .with_cap(rng.usize(1..9))
        .with_lane(lane::MAIN, rng.usize(1..5))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn every_message_ends_once_and_no_runs_overlap() {
    for round in 0..8 {
        let world = Arc::<World>::default();
        let builder = Queue::builder(settings(&mut Rng::with_seed(round))).state(world.clone()).payload::<Probe>();
        let builder = builder.ended(|world, _, _| _ = world.ends.fetch_add(1, SeqCst)).deliver(|_, _| yield_now());
        let queue = world.queue.get_or_init(|| builder.agent(|world, turn| agent((*world).clone(), turn))).clone();
        for user in [0, 1, 2, 3].map(|index| tokio::spawn(user(world.clone(), queue.clone(), round * 4 + index))) {
            for (outcome, seen) in user.await.unwrap() {
                let times = match outcome {
                    Outcome::Ran { result: RunResult::Aborted(_), .. } => 0..=1,
                    Outcome::Ran { .. } => 1..=1,
                    _ => 0..=0,
                };
                assert!(times.contains(&seen.load(SeqCst)), "{outcome:?} was seen {seen:?} times");
            }
        }
        queue.drain().await;
        while world.ends.load(SeqCst) < world.submits.load(SeqCst) {
            yield_now().await;
        }
        let status = queue.status();
        assert_eq!((world.fouls.load(SeqCst), status.sessions, status.lanes[0].working), (0, 0, 0));
        assert_eq!(world.ends.load(SeqCst), world.submits.load(SeqCst));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_message_that_arrives_as_its_run_ends_is_answered() {
    let queue = Queue::builder(Settings::default().with_debounce(Duration::ZERO)).agent(|_, turn| async move {
        let mut heard = turn.prompt();
        while let Some(steer) = turn.last_seam().await? {
            heard += &steer.prompt();
        }
        Ok(heard)
    });
    let sender = queue.clone();
    let submit_pairs = move || {
        let pair = |number: u32| {
            sender.submit(Message::new(number.to_string(), "first"));
            (0..number % 500).for_each(|_| std::hint::spin_loop());
            sender.submit(Message::new(number.to_string(), "second"))
        };
        Vec::from_iter((0..5000).map(pair))
    };
    for ticket in tokio::task::spawn_blocking(submit_pairs).await.unwrap() {
        assert!(ticket.await.answer().unwrap().contains("second"));
    }
}
