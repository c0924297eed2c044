//! Puts a `queue-tokio` queue behind JSON-RPC 2.0, over HTTP and WebSockets, and serves a console for it.
//! It holds no scheduling rule. `queue-cli serve` is this crate with a store and signals.
//!
//! ```no_run
//! use queue_gateway::{Agents, Gateway, Tokens};
//! use queue_sqlite::SqliteStore;
//! use queue_tokio::{Queue, Settings};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), queue_tokio::Error> {
//! let builder = Queue::builder(Settings::default()).store(SqliteStore::open("state/queue.db")?)?;
//! let gateway = Gateway::new(builder, Agents::Remote, Tokens::open("state".as_ref(), None)?);
//!
//! // Either `gateway.serve(listener).await`, or inside an app of your own:
//! let app = axum::Router::new().nest_service("/queue", gateway.router());
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:7878").await?, app).await?;
//! # Ok(()) }
//! ```
//!
//! With several gateways on one store, each serves a [`Replica`].

// A request goes through `net` to `rpc`, which has `methods` carry it out. `access` says who may call.
mod access;
mod adjustments;
pub mod api;
mod hub;
mod limits;
mod methods;
mod net;
mod prometheus;
mod replica;
mod rpc;
mod waiters;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::Router;
use queue_tokio::{Agent, Builder, Error, Name, Queue, Recovery, Settings, StreamMode};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::access::Tokens;
use self::adjustments::Adjustments;
use self::api::AgentKind;
use self::hub::Hub;
pub use self::net::{Origins, Server, Tls};
pub use self::replica::{Leader, Replica};
use self::waiters::Waiters;

/// The most that a request's body, or a message on a WebSocket, may have.
pub const MAX_BODY_BYTES: usize = limits::BODY_BYTES;

/// Who answers the turns.
#[derive(Clone)]
#[non_exhaustive]
pub enum Agents {
    /// An agent in this process.
    Local(Arc<dyn Agent>),
    /// The same, for one that only pretends. The console then offers its playground.
    Simulated(Arc<dyn Agent>),
    /// Workers that take turns through the API.
    Remote,
}

/// A queue and its API. Clones share them.
#[derive(Clone)]
pub struct Gateway {
    app: Arc<App>,
    origins: Origins,
}

/// What every request can reach.
struct App {
    queue: Queue,
    agent: AgentKind,
    callers: access::Callers,
    adjustments: Adjustments,
    hub: Arc<Hub>,
    waiters: Arc<Waiters>,
    /// Where there are several gateways, this one's address.
    address: std::sync::OnceLock<Name>,
    /// What all users' tokens together may have open, so that there is always room for workers and bridges.
    users_connections: Arc<Semaphore>,
    last_connection: AtomicU64,
    /// Cancelled once the queue has closed.
    closed: CancellationToken,
    _ends_tasks: DropGuard,
}

impl App {
    /// This is so a little before `closed` is cancelled, which waits for the store.
    fn is_closed(&self) -> bool {
        self.queue.remote().read(|machine| machine.is_closed())
    }
}

impl Gateway {
    /// Starts a queue from `builder`. Its store, if it has one, keeps the tokens too. Its callbacks are replaced by
    /// the gateway's.
    ///
    /// It goes on with what `lanes.set` and `settings.set` had changed, and installs a Prometheus recorder for the
    /// `metrics` facade, unless the process has one.
    pub fn new<Stage>(builder: Builder<(), (), String, Error, Stage>, agents: Agents, tokens: Tokens) -> Self {
        let adjustments = Adjustments::restore(builder.kept());
        let builder = builder.change_settings(|settings| adjustments.apply(settings));
        prometheus::install();
        let callers = access::Callers::new(tokens, builder.kept(), builder.has_store());
        let hub = Arc::<Hub>::default();
        let waiters = Arc::<Waiters>::default();
        let (for_replies, for_previews, for_deltas, for_ends) =
            (hub.clone(), hub.clone(), hub.clone(), waiters.clone());
        let builder = builder
            .bridges(move |_, reply| for_replies.reply(&reply))
            .stream(StreamMode::Partial, move |_, streamed| {
                for_previews.preview(&streamed);
                async {}
            })
            // A preview is replaced by the next run's, so there is nothing to take back.
            .withdraw(|_, _| async {})
            .deltas(move |_, run, batch, text| for_deltas.delta(run, batch, text))
            .ended(move |_, message, done| for_ends.tell(message, done))
            .recover(|_, _| async { Recovery::Keep });
        let (agent, queue) = match agents {
            Agents::Local(agent) => (AgentKind::Local, builder.with_agent(agent)),
            Agents::Simulated(agent) => (AgentKind::Simulated, builder.with_agent(agent)),
            Agents::Remote => (AgentKind::Remote, builder.workers()),
        };
        callers.import(&queue);

        let closed = CancellationToken::new();
        let (queue_closed, announce) = (queue.remote().closed(), closed.clone().drop_guard());
        tokio::spawn(async move {
            queue_closed.await;
            drop(announce);
        });
        tokio::spawn(closed.clone().run_until_cancelled_owned(prometheus::upkeep()));
        let app = App {
            queue,
            agent,
            callers,
            adjustments,
            hub,
            waiters,
            address: std::sync::OnceLock::new(),
            users_connections: Arc::new(Semaphore::new(limits::USERS_CONNECTIONS)),
            last_connection: AtomicU64::new(0),
            _ends_tasks: closed.clone().drop_guard(),
            closed,
        };
        Self { app: Arc::new(app), origins: Origins::default() }
    }

    /// Lets other sites' pages call the API.
    #[must_use]
    pub fn with_origins(self, origins: Origins) -> Self {
        Self { origins, ..self }
    }

    /// Replaces the settings, and with them what `lanes.set` and `settings.set` have changed.
    pub fn reload(&self, settings: Settings) {
        self.app.adjustments.reload(self.queue(), settings);
    }

    /// The queue, to drain or shut down.
    pub fn queue(&self) -> &Queue {
        &self.app.queue
    }

    /// The API and the console, for an axum app. That app then sets the limits on connections.
    pub fn router(&self) -> Router {
        self.origins.guard(net::api_routes(self.app.clone()).merge(net::page_routes()))
    }

    /// Accepts connections until the future is dropped. Keep it going through a drain, for the workers' sake.
    pub async fn serve(&self, listener: TcpListener) {
        Server::new(self.router(), None).serve(listener, std::future::pending()).await;
    }
}
