//! The store of the process that leads.

use std::fmt;
use std::time::Duration;

use futures_util::future::try_join_all;
use queue_tokio::store::{Commit, CommitError, Contents, Halt, Table};
use queue_tokio::{Store, StoreError};
use tokio_postgres::types::Type;

use crate::Error;
use crate::database::SHORT;
use crate::lease::Lease;
use crate::link::{Background, Link, within};
use crate::rows::{self, Arguments, Head};

const LOAD_LIMIT: Duration = Duration::from_mins(10);

/// A commit has a second more for each of these, so that a large one is not given up for ever.
const SLOWEST_BYTES: usize = 1 << 20;
const SLOWEST_ROWS: usize = 5000;

/// Made by [`Database::lead`](crate::Database::lead). Dropping it, as a queue does when it closes, hands the lead on.
pub struct PostgresStore {
    background: Background,
    link: Link,
    head: Head,
    lease: Lease,
    /// Since the last commit that went well. Each gives the next more time.
    failures: u32,
}

impl PostgresStore {
    pub(crate) fn new(background: Background, link: Link, head: Head, lease: Lease) -> Self {
        Self { background, link, head, lease, failures: 0 }
    }

    /// A call does not outlast the lease.
    fn call<T: Send + 'static>(
        &self,
        call: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, CommitError> {
        let lease = self.lease.state.clone();
        if let Some(cause) = lease.cause() {
            return Err(CommitError::NotApplied(cause));
        }
        match self.background.block_on(lease.lost.clone().run_until_cancelled_owned(call)) {
            Some(Ok(result)) => Ok(result),
            Some(Err(error @ Error::Lost(_))) => Err(CommitError::Unknown(StoreError::new(error))),
            Some(Err(error)) => Err(CommitError::NotApplied(StoreError::new(error))),
            None => Err(CommitError::Unknown(lease.cause().expect("a lease is lost for a cause"))),
        }
    }

    fn read<T: Send + 'static>(
        &self,
        call: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.call(call).map_err(|(CommitError::NotApplied(error) | CommitError::Unknown(error))| error)
    }
}

impl Store for PostgresStore {
    fn load(&mut self, max_ids: u64) -> Result<Contents, StoreError> {
        let (link, queue) = (self.link.clone(), self.head.queue);
        self.read(async move {
            let of =
                |columns: &str, table: &str| format!("SELECT {columns} FROM agent_queue.{table} WHERE queue = {queue}");
            let newest_ids =
                format!("{} ORDER BY number DESC LIMIT {}", of(rows::LOG_ROW, "ids"), max_ids.min(i64::MAX as u64));
            let queries = Table::ALL
                .map(|table| of(rows::ROW, table.name()))
                .into_iter()
                .chain([of(rows::FACT, "facts"), newest_ids]);
            let queries: Vec<_> = queries.collect();
            // Nobody else can write meanwhile, so these need no transaction.
            let connection = link.take().await?;
            let found =
                within(LOAD_LIMIT, try_join_all(queries.iter().map(|sql| connection.client.query_typed(sql, &[]))))
                    .await?;
            link.put_back(connection);
            Ok(found)
        })
        .map(|found| Contents {
            tables: [0, 1, 2].map(|table| found[table].iter().map(rows::row).collect()),
            facts: found[3].iter().map(rows::fact).collect(),
            ids: found[4].iter().map(rows::log_row).collect(),
        })
    }

    fn commit(&mut self, commit: &Commit) -> Result<(), CommitError> {
        self.head.sent += 1;
        let arguments = Arguments::new(self.head, commit);
        let changes = commit.tables.iter().map(Vec::len).sum::<usize>() + commit.facts.len();
        let more = Duration::from_secs((arguments.bytes / SLOWEST_BYTES + changes / SLOWEST_ROWS) as u64);
        let limit = (SHORT + more) * (1 << self.failures.min(6));
        let (link, lease) = (self.link.clone(), self.lease.state.clone());
        self.failures = self.failures.saturating_add(1);
        let is_applied = self.call(async move {
            Ok(link.query(limit, &arguments.statement(), &arguments.params()).await?[0].get::<_, bool>(0))
        })?;
        if !is_applied {
            return Err(CommitError::NotApplied(self.background.block_on(async move { lease.refused().await })));
        }
        self.head.known = self.head.sent;
        self.failures = 0;
        Ok(())
    }

    fn find_ids(&mut self, keys: &[i64], _: u64) -> Result<Vec<String>, StoreError> {
        let (link, queue, keys) = (self.link.clone(), self.head.queue, keys.to_vec());
        let sql = "SELECT * FROM agent_queue.find_ids($1, $2)";
        let found =
            self.read(async move { link.query(SHORT, sql, &[(&queue, Type::INT4), (&keys, Type::INT8_ARRAY)]).await })?;
        Ok(found.iter().map(|row| rows::text(row, 0)).collect())
    }

    fn find_answer(&mut self, number: u64) -> Result<Option<String>, StoreError> {
        let (link, queue, number) = (self.link.clone(), self.head.queue, number.cast_signed());
        let sql = "SELECT body FROM agent_queue.answers WHERE queue = $1 AND number = $2";
        let found =
            self.read(async move { link.query(SHORT, sql, &[(&queue, Type::INT4), (&number, Type::INT8)]).await })?;
        Ok(found.first().map(|row| rows::text(row, 0)))
    }

    fn watch(&mut self, halt: Halt) {
        self.lease.state.watch(halt);
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").field("epoch", &self.head.epoch).finish_non_exhaustive()
    }
}
