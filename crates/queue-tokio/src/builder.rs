//! Puts a queue together.

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::SystemTime;

use queue_core::store::{Fact, FactKey, Snapshot};
use queue_core::{Machine, Outlet};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::driver::{Driver, Opened};
use crate::host::{Hooks, Runner, hook};
use crate::store::codec::{AnswerCodec, JsonCodec};
use crate::{
    Agent, Batch, Delivered, Done, Error, Message, Name, Queue, Recovery, Reply, RunId, Settings, Shareable, Store,
    StoreError, StreamMode, Streamed, Turn,
};

/// Made by [`Queue::builder`]. Choose any types first, then the callbacks and the store, and the agent last.
#[must_use = "the queue starts with `agent` or `with_agent`"]
pub struct Builder<S = (), P = (), R = String, E = Error, Stage = Typed> {
    settings: Settings,
    state: Arc<S>,
    answers: Option<AnswerCodec<R>>,
    hooks: Hooks<P, R, E>,
    store: Option<(Opened<P>, Snapshot<P>)>,
    stage: PhantomData<Stage>,
}

/// The stage of a [`Builder`] in which its types can still change.
#[derive(Debug)]
pub enum Typed {}

/// The stage of a [`Builder`] that has a callback or a store, which fixes its types.
#[derive(Debug)]
pub enum Wired {}

impl Builder {
    pub(crate) fn new(settings: Settings) -> Self {
        Self::typed(settings, Arc::new(()), AnswerCodec::if_text())
    }
}

impl<S, P, R, E> Builder<S, P, R, E, Typed> {
    fn typed(settings: Settings, state: Arc<S>, answers: Option<AnswerCodec<R>>) -> Self {
        Self { settings, state, answers, hooks: Hooks::default(), store: None, stage: PhantomData }
    }

    /// What the agent and every callback get as their first argument, in an [`Arc`]. Default: `()`.
    pub fn state<T>(self, state: T) -> Builder<T, P, R, E> {
        Builder::typed(self.settings, Arc::new(state), self.answers)
    }

    /// The type of the host's data in each message. Default: `()`.
    pub fn payload<T>(self) -> Builder<S, T, R, E> {
        Builder::typed(self.settings, self.state, self.answers)
    }

    /// The type of the agent's answer. Default: `String`.
    ///
    /// A store cannot keep such an answer. If a restart comes before it is delivered, its sender gets a notice that it
    /// was lost. To have it kept, use [`stored_reply`](Self::stored_reply).
    pub fn reply<T: 'static>(self) -> Builder<S, P, T, E> {
        Builder::typed(self.settings, self.state, AnswerCodec::if_text())
    }

    /// The same, for a type that a store keeps through serde.
    pub fn stored_reply<T: Serialize + DeserializeOwned + 'static>(self) -> Builder<S, P, T, E> {
        Builder::typed(self.settings, self.state, Some(AnswerCodec::by_serde()))
    }

    /// The type of the agent's error, such as `anyhow::Error`. Default: [`Error`].
    pub fn error<T>(self) -> Builder<S, P, R, T> {
        Builder::typed(self.settings, self.state, self.answers)
    }
}

impl<S: Shareable, P: Shareable, R: Shareable, E: Shareable + Display, Stage> Builder<S, P, R, E, Stage> {
    /// The one outlet for [replies](Reply). Those of one session and route come one at a time, in order.
    ///
    /// After an error or a panic it is called again: in a second, then twice as long each time, for 24 hours.
    /// A call that takes two minutes is dropped. A session's next turn waits only for the first attempt.
    ///
    /// A block that uses `?` has to name its error: end it with `Ok::<_, queue_tokio::Error>(())`.
    pub fn deliver<F, Fut>(mut self, deliver: F) -> Builder<S, P, R, E, Wired>
    where
        F: Fn(Arc<S>, Reply<P, R, E>) -> Fut + Shareable,
        Fut: Future<Output: Delivered> + Send + 'static,
    {
        self.hooks.posted = None;
        self.hooks.deliver = Some(hook::delivery(self.state.clone(), deliver));
        self.wired()
    }

    /// Shows replies as they form. Calls for one run come in order, and before its replies. Default: off.
    pub fn stream<F, Fut>(mut self, mode: StreamMode, show: F) -> Builder<S, P, R, E, Wired>
    where
        F: Fn(Arc<S>, Streamed<P>) -> Fut + Shareable,
        Fut: Future<Output: Delivered> + Send + 'static,
    {
        self.hooks.stream = Some((mode, hook::logged("stream", self.state.clone(), show)));
        self.wired()
    }

    /// Takes back a piece that was shown, because its turn is to be tried again. After a restart the piece has only its
    /// run and number, and may never have been shown.
    ///
    /// Without it such pieces stay, and the later attempts are not streamed, so that nothing is shown twice.
    pub fn withdraw<F, Fut>(mut self, withdraw: F) -> Builder<S, P, R, E, Wired>
    where
        F: Fn(Arc<S>, Streamed<P>) -> Fut + Shareable,
        Fut: Future<Output: Delivered> + Send + 'static,
    {
        self.hooks.withdraw = Some(hook::logged("withdraw", self.state.clone(), withdraw));
        self.wired()
    }

    /// Called with a run, its first messages, and each text that it streams, as it is and at once. It must not block.
    pub fn deltas(mut self, delta: impl Fn(&S, RunId, &Batch<P>, &str) + Shareable) -> Builder<S, P, R, E, Wired> {
        let state = self.state.clone();
        self.hooks.delta = Some(Box::new(move |run, batch, text| delta(&state, run, batch, text)));
        self.wired()
    }

    /// Called with each message and its outcome, whether or not it has a ticket. It must not block.
    ///
    /// Unlike the event stream, it misses nothing.
    pub fn ended(mut self, ended: impl Fn(&S, &Message<P>, &Done<P, R, E>) + Shareable) -> Builder<S, P, R, E, Wired> {
        let state = self.state.clone();
        self.hooks.ended = Some(Box::new(move |message, done| ended(&state, message, done)));
        self.wired()
    }

    /// Called with a session's key after a reset, once its last run is gone and before its next starts.
    pub fn forget<F, Fut>(mut self, forget: F) -> Builder<S, P, R, E, Wired>
    where
        F: Fn(Arc<S>, Name) -> Fut + Shareable,
        Fut: Future<Output: Delivered> + Send + 'static,
    {
        self.hooks.forget.push(hook::logged("forget", self.state.clone(), forget));
        self.wired()
    }

    /// Decides about each interrupted message that a store holds, oldest first, before anything starts. A run's
    /// messages are retried only if the decision for each of them is [`Recovery::Retry`].
    ///
    /// Without it they are kept, and work starts once you have dealt with them all, or after half a second.
    pub fn recover<F, Fut>(mut self, decide: F) -> Builder<S, P, R, E, Wired>
    where
        F: Fn(Arc<S>, Arc<Message<P>>) -> Fut + Shareable,
        Fut: Future<Output = Recovery> + Send + 'static,
    {
        self.hooks.recover =
            Some(hook::contained(self.state.clone(), decide, |decided| decided.unwrap_or(Recovery::Keep)));
        self.wired()
    }

    /// Has [bridges](crate::remote) take the replies, in place of `deliver`. `posted` hears of each new one, and must
    /// not block.
    pub fn bridges(mut self, posted: impl Fn(&S, Reply<P, R, E>) + Shareable) -> Builder<S, P, R, E, Wired> {
        let state = self.state.clone();
        self.hooks.deliver = None;
        self.hooks.posted = Some(Box::new(move |reply| posted(&state, reply)));
        self.wired()
    }

    /// Keeps messages, runs, replies and settings in `store`. This blocks while it loads what is there.
    pub fn store(mut self, mut store: impl Store) -> Result<Builder<S, P, R, E, Wired>, StoreError>
    where
        P: Serialize + DeserializeOwned,
    {
        let codec = JsonCodec::<R, E> { answers: self.answers, error: PhantomData };
        let snapshot = codec.decode(store.load(self.settings.limits.remembered_ids)?)?;
        self.store = Some((Opened { store: Box::new(store), codec: Box::new(codec) }, snapshot));
        Ok(self.wired())
    }

    /// The names and texts that [`Remote::keep`](crate::remote::Remote::keep) has put in the store.
    pub fn kept(&self) -> impl Iterator<Item = (&str, &str)> {
        self.store.iter().flat_map(|(_, snapshot)| &snapshot.facts).filter_map(|fact| match fact {
            (FactKey::Host(name), Fact::Text(text)) => Some((name.as_str(), &**text)),
            _ => None,
        })
    }

    /// Changes the settings that the queue will start with, as by what is [`kept`](Self::kept).
    pub fn change_settings(mut self, change: impl FnOnce(Settings) -> Settings) -> Self {
        self.settings = change(self.settings);
        self
    }

    /// Whether its store holds anything from an earlier start.
    pub fn is_store_in_use(&self) -> bool {
        self.store.as_ref().is_some_and(|(_, snapshot)| !snapshot.facts.is_empty() || !snapshot.messages.is_empty())
    }

    /// Whether it has been given a store.
    pub fn has_store(&self) -> bool {
        self.store.is_some()
    }

    /// Starts the queue, with a closure as its agent.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime, or in one whose timer is not enabled.
    pub fn agent<F, Fut>(self, agent: F) -> Queue<P, R, E>
    where
        F: Fn(Arc<S>, Turn<P>) -> Fut + Shareable,
        Fut: Future<Output = Result<R, E>> + Send + 'static, // For anyhow, call `.error::<anyhow::Error>()` first.
    {
        self.start(false, agent)
    }

    /// Starts the queue with an [`Agent`]. It panics where [`agent`](Self::agent) does.
    pub fn with_agent<A: Agent<P, R, E> + ?Sized>(mut self, agent: Arc<A>) -> Queue<P, R, E> {
        let closing = agent.clone();
        self.hooks.close = Some(hook::logged("close", self.state.clone(), move |_, ()| {
            let agent = closing.clone();
            async move { agent.close().await }
        }));
        let forgetful = agent.clone();
        let builder = self.forget(move |_, session| {
            let agent = forgetful.clone();
            async move { agent.forget(&session).await }
        });
        builder.agent(move |_, turn| {
            let agent = agent.clone();
            async move { agent.run(turn).await }
        })
    }

    /// Starts the queue with no agent: [workers](crate::remote) take its turns.
    pub fn workers(self) -> Queue<P, R, E> {
        self.start(true, |_, _| std::future::pending())
    }

    fn start<F, Fut>(self, has_workers: bool, agent: F) -> Queue<P, R, E>
    where
        F: Fn(Arc<S>, Turn<P>) -> Fut + Shareable,
        Fut: Future<Output = Result<R, E>> + Send + 'static,
    {
        let Self { settings, state, answers, hooks, store, .. } = self;
        let outlet = match (&hooks.deliver, &hooks.posted) {
            (Some(_), _) => Outlet::Host,
            (None, Some(_)) => Outlet::Bridges,
            (None, None) => Outlet::None,
        };
        if outlet != Outlet::None && store.is_some() && answers.is_none() {
            let hint = "a store cannot keep answers of this type: use Builder::stored_reply";
            tracing::warn!(name: "reply.unstorable", target: "queue", { hint }, "reply.unstorable");
        }
        // Microseconds since 1970 outrun the ids of any earlier process, and are exact in JSON.
        let reply_id_floor = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        let machine = Machine::new(settings).with_settling().with_outlet(outlet).with_reply_ids_above(reply_id_floor);
        let machine = if has_workers { machine.with_workers() } else { machine };
        let machine = if hooks.recover.is_none() { machine.with_timed_recovery() } else { machine };
        let runner = Arc::new(Runner::new(move |turn| agent(state.clone(), turn), hooks, answers));
        let driver = Driver::start(machine, has_workers, runner.clone(), store);
        runner.recover(&driver);
        Queue::new(driver)
    }

    fn wired(self) -> Builder<S, P, R, E, Wired> {
        let Self { settings, state, answers, hooks, store, .. } = self;
        Builder { settings, state, answers, hooks, store, stage: PhantomData }
    }
}
