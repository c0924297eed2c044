//! Connections that are made when they are needed, and the thread that runs them.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::error::Severity;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use crate::Error;
use crate::target::Target;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A thread of its own, so that a busy host cannot keep the lease from being renewed.
#[derive(Clone)]
pub(crate) struct Background {
    pub(crate) runtime: Handle,
    _stops: Arc<DropGuard>,
}

impl Background {
    pub(crate) fn start() -> Self {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime can be made");
        let (handle, stop) = (runtime.handle().clone(), CancellationToken::new());
        let stopped = stop.clone().cancelled_owned();
        std::thread::Builder::new()
            .name("queue-postgres".into())
            .spawn(move || runtime.block_on(stopped))
            .expect("a thread can be started");
        Self { runtime: handle, _stops: Arc::new(stop.drop_guard()) }
    }

    pub(crate) async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        AbortOnDropHandle::new(self.runtime.spawn(work)).await.expect("a call does not panic")
    }

    /// It may be called on any other thread, a runtime's included.
    pub(crate) fn block_on<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let (sender, result) = mpsc::sync_channel(1);
        self.runtime.spawn(async move { sender.send(work.await) });
        result.recv().expect("a call does not panic")
    }
}

/// Dropping it closes the socket.
pub(crate) struct Connection {
    pub(crate) client: Client,
    _socket: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl Connection {
    pub(crate) async fn open(target: &Target) -> Result<Self, Error> {
        let opened = timeout(CONNECT_TIMEOUT, target.config.connect(target.tls.clone())).await;
        let opened =
            opened.map_err(|_| Error::Unreachable(format!("it gave no answer in {} s", CONNECT_TIMEOUT.as_secs())))?;
        let (client, socket) = opened.map_err(|error| Error::Unreachable(cause_of(&error)))?;
        Ok(Self { client, _socket: AbortOnDropHandle::new(tokio::spawn(socket)) })
    }
}

/// One connection at a time. Only one whose last call went well is used again.
#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) target: Arc<Target>,
    idle: Arc<Mutex<Option<Connection>>>,
}

impl Link {
    pub(crate) fn new(target: Arc<Target>) -> Self {
        Self { target, idle: Arc::default() }
    }

    /// One with a connection of its own.
    pub(crate) fn another(&self) -> Self {
        Self::new(self.target.clone())
    }

    pub(crate) async fn take(&self) -> Result<Connection, Error> {
        let idle = self.idle.lock().take().filter(|connection| !connection.client.is_closed());
        match idle {
            Some(connection) => Ok(connection),
            None => Connection::open(&self.target).await,
        }
    }

    pub(crate) fn put_back(&self, connection: Connection) {
        *self.idle.lock() = Some(connection);
    }

    /// Runs one statement, as one transaction in one round trip.
    pub(crate) async fn query(
        &self,
        limit: Duration,
        sql: &str,
        params: &[Param<'_>],
    ) -> Result<Vec<tokio_postgres::Row>, Error> {
        let connection = self.take().await?;
        let rows = within(limit, connection.client.query_typed(sql, params)).await?;
        self.put_back(connection);
        Ok(rows)
    }
}

pub(crate) type Param<'a> = (&'a (dyn tokio_postgres::types::ToSql + Sync), tokio_postgres::types::Type);

/// A connection that is half open would otherwise be waited on for hours.
pub(crate) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Error> {
    let result = timeout(limit, call)
        .await
        .map_err(|_| Error::Lost(format!("it was silent for {:.1} s", limit.as_secs_f32())))?;
    result.map_err(|error| match error.as_db_error().and_then(|error| error.parsed_severity()) {
        // A fatal error can come after the commit.
        Some(Severity::Error) => Error::Refused(cause_of(&error)),
        _ => Error::Lost(cause_of(&error)),
    })
}

/// Without a database error's detail, which can quote a row.
pub(crate) fn cause_of(error: &tokio_postgres::Error) -> String {
    let source = std::error::Error::source(error).map(ToString::to_string);
    error.as_db_error().map(|error| error.message().to_owned()).or(source).unwrap_or_else(|| error.to_string())
}
