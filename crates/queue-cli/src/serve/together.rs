//! One of several gateways, on PostgreSQL: it stands by, leads when it can, and hands over when it is asked to end.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use queue_gateway::{Agents, Gateway, Leader, Replica, Server, Tokens};
use queue_postgres::{AdminToken, Claim, Database, PostgresStore};
use queue_tokio::Queue;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::Parts;
use crate::setup;

/// After trouble with the database.
const RETRY_PERIOD: Duration = Duration::from_millis(250);

/// How long a gateway that has handed over waits for the next leader, to whom it forwards its last calls.
const SUCCESSION: Duration = Duration::from_millis(1500);

pub(super) struct Cluster {
    pub(super) url: String,
    pub(super) queue: String,
    pub(super) advertise: Option<String>,
    /// Only for the admin's token and the address.
    pub(super) folder: Option<PathBuf>,
}

struct Member {
    parts: Parts,
    database: Database,
    replica: Replica,
    own: Leader,
    /// Whom it follows, as the database has it.
    followed: Option<String>,
    trouble: Option<String>,
}

pub(super) async fn serve(parts: Parts, cluster: Cluster) -> anyhow::Result<()> {
    let database = Database::connect(&cluster.url, &cluster.queue).await?;
    let listener = parts.bind().await?;
    let own = own_address(&parts, &cluster, &database, listener.local_addr()?)?;
    let tokens = admin_token(&database, setup::token_from_env()).await?;
    // It has no need of a folder, unless the admin's token must be left somewhere.
    let needs_folder = setup::token_from_env().is_none() && !tokens.admin().is_empty();
    let folder = match cluster.folder {
        None if needs_folder => Some(setup::data_folder()?.join("database").join(&cluster.queue)),
        named => named,
    };
    if let Some(folder) = &folder {
        leave_notes(folder, needs_folder.then(|| tokens.admin()), listener.local_addr()?)?;
    }
    let address = format!("{}://{}", parts.scheme(), listener.local_addr()?);
    let state = format!("PostgreSQL, as the queue {}", cluster.queue);
    parts.output.announce(&address, &state, tokens.admin(), &folder.unwrap_or_default());

    let replica = Replica::new(own.clone());
    let (stop, stopped) = oneshot::channel::<()>();
    let server = Server::new(replica.router(&parts.origins), parts.tls.clone());
    let server = tokio::spawn(server.serve(listener, async { _ = stopped.await }));
    let result = Member { parts, database, replica, own, followed: None, trouble: None }.take_part().await;
    drop(stop);
    server.await?;
    result
}

fn own_address(parts: &Parts, cluster: &Cluster, database: &Database, mut bound: SocketAddr) -> anyhow::Result<Leader> {
    if cluster.advertise.is_none() && bound.ip().is_unspecified() {
        bound.set_ip(
            database.own_address().context("say where the other gateways reach this one, with --advertise URL")?,
        );
    }
    let url = cluster.advertise.clone().unwrap_or_else(|| format!("{}://{bound}", parts.scheme()));
    Leader::new(&url, parts.tls.as_ref()).map_err(|fault| anyhow!("--advertise: {fault}"))
}

/// A token that is `given` replaces the one in the database, which then has only its hash.
async fn admin_token(database: &Database, given: Option<String>) -> anyhow::Result<Tokens> {
    let own = Tokens::with_admin(&given.clone().unwrap_or_else(Tokens::generate))?;
    let offered = AdminToken { id: own.admin_id().to_owned(), token: given.is_none().then(|| own.admin().to_owned()) };
    let AdminToken { id, token } = database.admin_token(offered, given.is_some()).await?;
    Ok(token.map_or_else(|| Ok(Tokens::with_admin_id(&id)), |token| Tokens::with_admin(&token))?)
}

fn leave_notes(folder: &Path, token: Option<&str>, address: SocketAddr) -> anyhow::Result<()> {
    // Its own admin token would be replaced, and its messages would be passed over.
    let has_queue = folder.join(setup::STORE_FILE).exists();
    ensure!(
        !has_queue,
        "{} has a queue of its own: move that with `queue-cli copy`, and leave --state out",
        folder.display()
    );
    setup::create_private_folder(folder)?;
    token.map(|token| Tokens::save_admin(folder, token)).transpose()?;
    Ok(std::fs::write(folder.join(setup::ADDRESS_FILE), address.to_string())?)
}

impl Member {
    /// Until it is asked to end.
    async fn take_part(mut self) -> anyhow::Result<()> {
        loop {
            let own = self.own.to_text();
            let claim = tokio::select! {
                claim = self.database.claim(&own) => claim,
                _ = self.parts.end_requests.recv() => break,
            };
            match claim {
                Ok(Claim::Held(leader)) => self.follow(leader),
                Ok(Claim::Won(store)) => match self.start(store).await {
                    Ok(gateway) => {
                        let is_asked_to_end = self.lead(&gateway).await;
                        if is_asked_to_end {
                            return self.hand_over(gateway.queue()).await;
                        }
                    }
                    Err(error) => self.note_trouble(format!("{error:#}")),
                },
                Err(error @ queue_postgres::Error::Newer(_)) => return Err(error.into()),
                Err(error) => self.note_trouble(error.to_string()),
            }
            sleep(if self.trouble.is_some() { RETRY_PERIOD } else { Database::CLAIM_PERIOD }).await;
        }
        self.replica.leave();
        Ok(())
    }

    fn follow(&mut self, leader: String) {
        self.clear_trouble();
        if self.followed.as_ref() == Some(&leader) {
            return;
        }
        match Leader::from_text(&leader) {
            Some(other) if other.url() == self.own.url() => {
                self.replica.wait("the last leader had this address, and its lease has yet to end")
            }
            Some(other) => {
                self.parts.output.log(format_args!("Standing by for {}", other.url()));
                self.replica.follow(&other);
            }
            None => self.replica.wait("the process that has the queue is no gateway"),
        }
        self.followed = Some(leader);
    }

    fn note_trouble(&mut self, cause: String) {
        if self.trouble.as_ref() != Some(&cause) {
            self.parts.output.log(format_args!("error: {cause}"));
            self.replica.explain(Some(&cause));
            self.trouble = Some(cause);
        }
    }

    fn clear_trouble(&mut self) {
        if self.trouble.take().is_some() {
            self.replica.explain(None);
        }
    }

    async fn start(&mut self, store: PostgresStore) -> anyhow::Result<Gateway> {
        self.followed = None;
        self.replica.load();
        let builder = Queue::builder(self.parts.settings.borrow_and_update().clone());
        let builder = tokio::task::spawn_blocking(|| builder.store(store)).await??;
        // Another gateway may have been given a new one since this one started.
        let tokens = admin_token(&self.database, None).await?;
        let agents = self.parts.choose_agents(&builder);
        let gateway = tokio::task::spawn_blocking(|| Gateway::new(builder, agents, tokens)).await?;
        self.parts.record_agent(gateway.queue());
        Ok(gateway)
    }

    /// Says whether it ended because it was asked to, rather than with its lease.
    async fn lead(&mut self, gateway: &Gateway) -> bool {
        self.clear_trouble();
        self.parts.keep_configured(gateway);
        self.replica.lead(gateway);
        self.parts.output.log(format_args!("Leading, as {}", self.own.url()));
        let closed = tokio::select! {
            closed = gateway.queue().closed() => closed,
            _ = self.parts.end_requests.recv() => return true,
        };
        self.replica.wait("this one no longer does");
        self.note_trouble(closed.store_error.map_or("the queue has closed".into(), |cause| cause.to_string()));
        false
    }

    async fn hand_over(mut self, queue: &Queue) -> anyhow::Result<()> {
        self.replica.leave();
        // Workers' turns go on under the next leader, and a local agent's cannot.
        if !matches!(self.parts.agents, Agents::Remote) {
            queue.remote().hand_over();
            self.parts.await_work(queue, self.parts.drain_timeout).await;
        }
        let closed = queue.shutdown(Duration::ZERO).await;
        self.replica.wait("this one has handed over");
        let succession = async {
            loop {
                if let Ok(Some(leader)) = self.database.leader().await {
                    self.follow(leader);
                    // By then the other standbys know of it too, and send nothing more here.
                    return sleep(2 * Database::CLAIM_PERIOD).await;
                }
                sleep(Database::CLAIM_PERIOD / 2).await;
            }
        };
        let _ = timeout(SUCCESSION, succession).await;
        super::check_stored(closed)
    }
}
