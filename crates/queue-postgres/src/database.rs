//! One named queue in a database: its tables, and who leads it.

use std::fmt;
use std::net::{IpAddr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use queue_tls::Check;
use tokio::time::{Instant, sleep};
use tokio_postgres::types::Type;

use crate::lease::{LEASE, Lease};
use crate::link::{Background, Link};
use crate::rows::Head;
use crate::target::Target;
use crate::{Error, PostgresStore, schema};

/// For a statement that reads or writes one row.
pub(crate) const SHORT: Duration = Duration::from_secs(5);

/// A queue in a database. Clones share one connection.
#[derive(Clone)]
pub struct Database {
    pub(crate) background: Background,
    pub(crate) link: Link,
    queue: i32,
    highest_epoch: Arc<AtomicI64>,
    last_renewal: Arc<Mutex<Option<ObservedRenewal>>>,
}

/// The latest renewal of another process's lease, and when this process first saw it.
struct ObservedRenewal {
    stamp: String,
    first_seen: Instant,
}

/// What came of [`Database::claim`].
#[derive(Debug)]
pub enum Claim {
    /// This process leads, until the store is dropped or its lease is lost.
    Won(PostgresStore),
    /// Another does, and says this of itself.
    Held(String),
}

/// What the database has of a gateway's admin token.
#[derive(Clone, PartialEq, Eq)]
pub struct AdminToken {
    /// Its hash.
    pub id: String,
    /// Itself, if it was generated.
    pub token: Option<String>,
}

impl Database {
    /// How often a process that waits to lead should [`claim`](Self::claim).
    pub const CLAIM_PERIOD: Duration = Duration::from_millis(50);

    /// Connects, and makes the schema `agent_queue` and the queue with that name if they are not there.
    pub async fn connect(url: &str, queue: &str) -> Result<Self, Error> {
        check_name(queue)?;
        let background = Background::start();
        let link = Link::new(Arc::new(Target::parse(url)?));
        let (own_link, name) = (link.clone(), queue.to_owned());
        let opened = background.run(async move {
            schema::migrate(&own_link).await?;
            own_link.query(SHORT, "SELECT agent_queue.open($1)", &[(&name, Type::TEXT)]).await
        });
        let queue = opened.await?[0].get(0);
        let is_local =
            |host: &str| host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        if link.target.check == Check::Nothing && link.target.address().is_some_and(|(host, _)| !is_local(host)) {
            let hint = "the database's identity is not checked: add sslmode=verify-full to its URL";
            tracing::warn!(name: "store.unverified", target: "queue", { hint }, "store.unverified");
        }
        Ok(Self { background, link, queue, highest_epoch: Arc::default(), last_renewal: Arc::default() })
    }

    /// Waits until this process leads. `about` is what the others are told of it. Errors are logged, and waited out.
    pub async fn lead(&self, about: &str) -> PostgresStore {
        let mut last_error = None;
        loop {
            match self.claim(about).await {
                Ok(Claim::Won(store)) => return store,
                Ok(Claim::Held(_)) => last_error = None,
                Err(error) if last_error.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::error!(name: "store.failed", target: "queue", { error = ?error.to_string() }, "store.failed");
                    last_error = Some(error);
                }
            }
            sleep(Self::CLAIM_PERIOD).await;
        }
    }

    /// Takes the lead, if it was released, or if calls for 3 s in a row have seen no renewal.
    pub async fn claim(&self, about: &str) -> Result<Claim, Error> {
        // Random, since two servers can give out one epoch after a replica is promoted. It is also the first serial.
        let term = fastrand::i64(1..1 << 62);
        let (link, queue, about) = (self.link.clone(), self.queue, about.to_owned());
        // A failed call leaves no observation, since it may have missed a renewal that the database then lost.
        let observed = self.last_renewal.lock().take();
        let expired =
            observed.as_ref().filter(|seen| seen.first_seen.elapsed() >= LEASE).map(|seen| seen.stamp.clone());
        let claimed = self.background.run(async move {
            let sql = "SELECT epoch, term, holder, agent_queue.renewal_stamp(lease) FROM agent_queue.claim($1, $2, $3, $4) lease";
            let asked = Instant::now();
            schema::read_installed_version(&link).await?;
            let params = [
                (&queue as _, Type::INT4),
                (&term as _, Type::INT8),
                (&about as _, Type::TEXT),
                (&expired as _, Type::TEXT),
            ];
            Ok::<_, Error>((link.query(SHORT, sql, &params).await?.pop(), asked))
        });
        let (lease, asked) = claimed.await?;
        let lease = lease.ok_or_else(|| Error::Queue("the queue has been deleted from the database".into()))?;
        let epoch = lease.get(0);
        if self.highest_epoch.swap(epoch, Ordering::Relaxed) > epoch {
            crate::lease::log_rollback();
        }
        if lease.get::<_, i64>(1) != term {
            let stamp = lease.get(3);
            let unchanged = observed.filter(|seen| seen.stamp == stamp);
            *self.last_renewal.lock() = unchanged.or(Some(ObservedRenewal { stamp, first_seen: Instant::now() }));
            return Ok(Claim::Held(lease.get(2)));
        }
        let head = Head { queue, epoch, known: term, sent: term };
        let lease = Lease::keep(self.background.clone(), self.link.clone(), head, asked);
        Ok(Claim::Won(PostgresStore::new(self.background.clone(), self.link.another(), head, lease)))
    }

    /// What the holder of the lease says of itself, unless it has released it.
    pub async fn leader(&self) -> Result<Option<String>, Error> {
        let (link, queue) = (self.link.clone(), self.queue);
        let sql = "SELECT holder FROM agent_queue.leases WHERE queue = $1 AND term <> 0";
        let found = self.background.run(async move { link.query(SHORT, sql, &[(&queue, Type::INT4)]).await }).await?;
        Ok(found.first().map(|lease| lease.get(0)))
    }

    /// The admin token of the queue's gateways. It becomes `own` if there is none yet, or with `replaces`.
    pub async fn admin_token(&self, own: AdminToken, replaces: bool) -> Result<AdminToken, Error> {
        let (link, queue) = (self.link.clone(), self.queue);
        let found = self.background.run(async move {
            let sql = "UPDATE agent_queue.queues SET admin_id = $2, admin_token = $3 \
                       WHERE id = $1 AND (admin_id IS NULL OR ($4 AND admin_id <> $2))";
            let params = [
                (&queue as _, Type::INT4),
                (&own.id as _, Type::TEXT),
                (&own.token as _, Type::TEXT),
                (&replaces as _, Type::BOOL),
            ];
            link.query(SHORT, sql, &params).await?;
            link.query(SHORT, "SELECT admin_id, admin_token FROM agent_queue.queues WHERE id = $1", &params[..1]).await
        });
        let found =
            found.await?.pop().ok_or_else(|| Error::Queue("the queue has been deleted from the database".into()))?;
        Ok(AdminToken { id: found.get(0), token: found.get(1) })
    }

    /// This machine's address on the way to the database, at which other machines can most likely reach it.
    pub fn own_address(&self) -> Option<IpAddr> {
        let database = self.link.target.address()?.to_socket_addrs().ok()?.next()?;
        let socket = UdpSocket::bind(if database.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
        // It only picks a route, and sends nothing.
        socket.connect(database).and_then(|()| socket.local_addr()).ok().map(|own| own.ip())
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").field("queue", &self.queue).finish_non_exhaustive()
    }
}

pub(crate) fn check_name(queue: &str) -> Result<(), Error> {
    let is_plain = queue.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
    let faulty =
        || Error::Queue("a queue's name has 1 to 100 ASCII letters, digits, dots, hyphens or underscores".into());
    (is_plain && (1..=100).contains(&queue.len())).then_some(()).ok_or_else(faulty)
}
