//! What every bot does: people write, and each awaits the answer before writing again, in a new session.

use std::hint::black_box;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use queue_tokio::{Message, Queue, Settings, lane};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use crate::baseline::{Agent, Baseline, Deliver};

const PEOPLE: usize = 256;
const SLOTS: usize = 64;
const TEXT: &str = "Could you move tomorrow's stand-up to half past ten, and tell everyone who has accepted it?";

/// Something that answers texts, one at a time per session.
pub trait Bot: Send + Sync + Sized + 'static {
    /// With `delivered`, each answer also goes to a callback that counts it there.
    fn start(delivered: Option<&'static AtomicUsize>) -> Self;
    /// Submits at once, and gives the length of the answer.
    fn ask(&'static self, session: &str, text: &str) -> impl Future<Output = usize> + Send + use<Self>;
}

async fn answer(text: &str) -> String {
    tokio::task::yield_now().await;
    ["Done: ", text].concat()
}

fn post(session: &str, answer: &str, delivered: &AtomicUsize) {
    black_box((session, answer));
    delivered.fetch_add(1, Relaxed);
}

impl Bot for Queue {
    fn start(delivered: Option<&'static AtomicUsize>) -> Self {
        let builder = Queue::builder(Settings::default().with_lane(lane::MAIN, SLOTS));
        let agent = |_, turn: queue_tokio::Turn| async move {
            turn.check()?;
            Ok(answer(turn.batch().all()[0].text()).await)
        };
        match delivered {
            Some(count) => {
                builder.deliver(move |_, reply| async move { post(reply.session(), &reply.text(), count) }).agent(agent)
            }
            None => builder.agent(agent),
        }
    }

    fn ask(&'static self, session: &str, text: &str) -> impl Future<Output = usize> + Send + use<> {
        self.submit(Message::new(session, text)).map(|done| done.answer().map_or(0, String::len))
    }
}

impl Bot for Baseline<String, String> {
    fn start(delivered: Option<&'static AtomicUsize>) -> Self {
        let agent: Agent<String, _> = Box::new(|text, token| {
            Box::pin(async move { if token.is_cancelled() { String::new() } else { answer(&text).await } })
        });
        let deliver = |count| -> Deliver<String> {
            Box::new(move |session, answer| Box::pin(async move { post(session, answer, count) }))
        };
        Self::new(SLOTS, agent, delivered.map(deliver))
    }

    fn ask(&'static self, session: &str, text: &str) -> impl Future<Output = usize> + Send + use<> {
        let length = |outcome: std::thread::Result<(String, _)>| outcome.map_or(0, |(answer, _)| answer.len());
        self.send(session, text.to_owned()).map(move |outcome| outcome.map_or(0, length))
    }
}

/// The time for all `messages`, and with `times_submits` that of each call of `submit`.
pub fn time<B: Bot>(
    runtime: &Runtime,
    messages: usize,
    delivers: bool,
    times_submits: bool,
) -> (Duration, Vec<Duration>) {
    let keys = crate::keys(messages).leak();
    let delivered = delivers.then(|| &*Box::leak(Box::default()));
    runtime.block_on(async {
        let bot = &*Box::leak(Box::new(B::start(delivered)));
        let started = Instant::now();
        let people = keys.chunks(messages.div_ceil(PEOPLE)).map(|keys| person(bot, keys, times_submits));
        let submits = JoinSet::from_iter(people).join_all().await;
        while delivered.is_some_and(|count| count.load(Relaxed) < messages) {
            tokio::task::yield_now().await;
        }
        (started.elapsed(), submits.concat())
    })
}

async fn person(bot: &'static impl Bot, sessions: &[String], times_submits: bool) -> Vec<Duration> {
    let mut submits = Vec::with_capacity(if times_submits { sessions.len() } else { 0 });
    for session in sessions {
        let called = times_submits.then(Instant::now);
        let answer = bot.ask(session, black_box(TEXT));
        submits.extend(called.map(|called| called.elapsed()));
        assert!(answer.await > TEXT.len(), "a message got no answer");
    }
    submits
}
