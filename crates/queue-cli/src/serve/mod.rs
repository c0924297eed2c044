//! `queue-cli serve`: wires the gateway to a store, an agent, a configuration file and signals.

mod alone;
mod configuration;
mod output;
mod together;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use queue_core::duration;
use queue_gateway::{Agents, Origins, Tls};
use queue_tokio::{Queue, Settings};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tracing::Level;

use self::output::Output;
use crate::setup::{self, AgentKind, Setup};

/// Enough for the gateway's own limit on connections, which is above the usual soft limit.
const FILE_HANDLES: u64 = 70_000;

/// How often a drain looks whether anything still works.
const DRAIN_PERIOD: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Where to listen
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: String,
    /// Keep the queue in PostgreSQL, where any number of gateways can share it
    #[arg(long, value_name = "URL", env = setup::DATABASE_VARIABLE, hide_env_values = true)]
    database: Option<String>,
    /// Which of the database's queues [default: default]
    #[arg(long, value_name = "NAME", requires = "database")]
    queue: Option<String>,
    /// Where the other gateways reach this one [default: the address that it listens on]
    #[arg(long, value_name = "URL", requires = "database")]
    advertise: Option<String>,
    /// Serve only TLS, with this certificate or chain in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Let that site's pages call the API, such as https://app.example.com. It can be given several times
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// How long a local agent's runs may go on after SIGTERM. What still waits is then kept
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration::parse)]
    drain_timeout: Duration,
    /// End, as on SIGTERM, when stdin is closed. So it does not outlive the program that started it
    #[arg(long)]
    until_stdin_closes: bool,
    #[command(flatten)]
    setup: Setup,
}

/// What serving takes, whichever the store.
struct Parts {
    listen: String,
    tls: Option<Tls>,
    origins: Origins,
    drain_timeout: Duration,
    agents: Agents,
    /// What `--agent` named.
    agent_option: Option<AgentKind>,
    settings: watch::Receiver<Settings>,
    end_requests: mpsc::UnboundedReceiver<()>,
    output: Output,
}

pub(crate) fn run(options: Options) -> anyhow::Result<()> {
    // The store's thread is as busy as any, so it is left a core.
    let threads = std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1));
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?.block_on(serve(options))
}

async fn serve(options: Options) -> anyhow::Result<()> {
    let Options { listen, database, queue, advertise, tls_cert, tls_key, allow_origin, drain_timeout, setup, .. } =
        options;
    let (output, _flushes_on_drop) = Output::start(if setup.verbose { Level::INFO } else { Level::WARN });
    let _ = rlimit::increase_nofile_limit(FILE_HANDLES);
    let parts = Parts {
        listen,
        tls: tls_cert.zip(tls_key).map(|(certificate, key)| Tls::load(&certificate, &key)).transpose()?,
        origins: Origins::new(allow_origin).map_err(|fault| anyhow!("--allow-origin: {fault}"))?,
        drain_timeout,
        settings: configuration::watch(setup.config.clone(), setup.settings()?, output.clone()),
        agent_option: setup.agent,
        agents: match setup.agent()? {
            Some(agent) if setup.agent_kind() == AgentKind::Simulated => Agents::Simulated(agent),
            Some(agent) => Agents::Local(agent),
            None => Agents::Remote,
        },
        end_requests: setup::end_requests(options.until_stdin_closes)?,
        output,
    };
    match database {
        Some(url) => {
            let queue = queue.unwrap_or(setup::DEFAULT_QUEUE.into());
            together::serve(parts, together::Cluster { url, queue, advertise, folder: setup.state }).await
        }
        None => alone::serve(parts, &setup.state.map_or_else(setup::data_folder, Ok)?).await,
    }
}

impl Parts {
    async fn bind(&self) -> anyhow::Result<TcpListener> {
        TcpListener::bind(&self.listen).await.with_context(|| format!("cannot listen on {}", self.listen))
    }

    /// The agents for the queue that `builder` has loaded. The simulated one never takes over a real backlog unasked.
    fn choose_agents<Stage>(&mut self, builder: &setup::TextBuilder<(), Stage>) -> Agents {
        if let Err(cause) = setup::check_default_agent(self.agent_option, builder) {
            self.output.log(format_args!("warning: {cause}. Until then its turns wait for workers."));
            self.agents = Agents::Remote;
        }
        self.agents.clone()
    }

    fn record_agent(&self, queue: &Queue) {
        let is_simulated = matches!(self.agents, Agents::Simulated(_));
        setup::record_agent(queue, self.agent_option.or(is_simulated.then_some(AgentKind::Simulated)));
    }

    fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// Gives `queue` each new version of the settings, until it closes.
    fn keep_configured(&self, gateway: &queue_gateway::Gateway) {
        let (mut settings, gateway) = (self.settings.clone(), gateway.clone());
        tokio::spawn(async move {
            let closed = gateway.queue().remote().closed();
            let reload = async {
                while settings.changed().await.is_ok() {
                    gateway.reload(settings.borrow_and_update().clone());
                }
            };
            tokio::select! {
                () = closed => {}
                () = reload => {}
            }
        });
    }

    /// Waits for the work that is under way, for up to `limit` or until another signal.
    async fn await_work(&mut self, queue: &Queue, limit: Duration) {
        if limit.is_zero() {
            return;
        }
        self.output.log(format_args!("Draining for up to {}. A second signal ends it now.", duration::format(limit)));
        let done = async {
            while queue.remote().read(|machine| machine.has_work_under_way()) {
                sleep(DRAIN_PERIOD).await;
            }
        };
        tokio::select! {
            () = done => {}
            () = sleep(limit) => {}
            _ = self.end_requests.recv() => {}
        }
    }
}

fn check_stored(closed: queue_tokio::Closed) -> anyhow::Result<()> {
    closed
        .store_error
        .map_or(Ok(()), |error| Err(anyhow::Error::new(error).context("the last changes were not stored")))
}
