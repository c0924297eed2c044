//! Copies a queue out of a database, or into one. Each is one transaction, and blocks.

use std::sync::Arc;
use std::time::Duration;

use queue_tokio::store::{Commit, Export, Table};
use tokio_postgres::Row;

use crate::database::check_name;
use crate::link::{Background, Connection, Link, within};
use crate::rows::{self, Arguments, Head, LOGS};
use crate::target::Target;
use crate::{AdminToken, Database, Error, schema};

/// For each step. A copy that has frozen holds its snapshot no longer than this.
const STEP_LIMIT: Duration = Duration::from_mins(5);

/// Rows can have megabytes, so few are fetched at a time while they are that large.
const FETCH_BYTES: usize = 8 << 20;
const MOST_FETCHED: usize = 512;

type Failure = queue_tokio::Error;

struct Transaction {
    background: Background,
    connection: Arc<Connection>,
}

impl Transaction {
    fn begin(background: Background, link: Link, how: &str) -> Result<Self, Error> {
        let connection = Arc::new(background.block_on(async move { link.take().await })?);
        let transaction = Self { background, connection };
        transaction.run(format!("BEGIN {how}"))?;
        transaction.run(format!("SET LOCAL idle_in_transaction_session_timeout = '{}s'", STEP_LIMIT.as_secs()))?;
        Ok(transaction)
    }

    fn run(&self, sql: String) -> Result<Vec<Row>, Error> {
        let connection = self.connection.clone();
        self.background.block_on(async move { within(STEP_LIMIT, connection.client.query_typed(&sql, &[])).await })
    }

    fn for_each(
        &self,
        columns: &str,
        table: &str,
        queue: i32,
        mut take: impl FnMut(&Row) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.run(format!("DECLARE rows_of_{table} NO SCROLL CURSOR FOR SELECT {columns} FROM agent_queue.{table} WHERE queue = {queue}"))?;
        let mut count = 8;
        loop {
            let found = self.run(format!("FETCH {count} FROM rows_of_{table}"))?;
            found.iter().try_for_each(&mut take)?;
            let Some(largest) = found.iter().map(Row::raw_size_bytes).max() else { return Ok(()) };
            count = (FETCH_BYTES / largest).clamp(1, MOST_FETCHED);
        }
    }
}

fn open(url: &str, queue: &str) -> Result<(Background, Link), Error> {
    check_name(queue)?;
    Ok((Background::start(), Link::new(Arc::new(Target::parse(url)?))))
}

impl Database {
    /// Gives `sink` all that a queue holds at one moment, in parts, and then returns its admin token.
    /// The queue may be serving meanwhile.
    pub fn export(
        url: &str,
        queue: &str,
        sink: impl FnMut(Commit) -> Result<(), Failure>,
    ) -> Result<Option<AdminToken>, Failure> {
        let (background, link) = open(url, queue)?;
        let missing = || Error::Queue(format!("the database has no queue named {queue}"));
        let own_link = link.clone();
        background.block_on(async move { schema::read_version(&own_link).await })?.ok_or_else(missing)?;
        let from = Transaction::begin(background, link, "ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
        // The name has been checked to be plain.
        let found =
            from.run(format!("SELECT id, admin_id, admin_token FROM agent_queue.queues WHERE name = '{queue}'"))?;
        let found = found.first().ok_or_else(missing)?;
        let id = found.get(0);
        let mut export = Export::new(sink);
        for table in Table::ALL {
            from.for_each(rows::ROW, table.name(), id, |row| export.row(table, rows::row(row)))?;
        }
        from.for_each(rows::FACT, "facts", id, |row| export.fact(rows::fact(row)))?;
        for log in LOGS {
            from.for_each(rows::LOG_ROW, rows::log_name(log), id, |row| export.log_row(log, rows::log_row(row)))?;
        }
        export.finish()?;
        Ok(found.get::<_, Option<String>>(1).map(|id| AdminToken { id, token: found.get(2) }))
    }

    /// Makes a new queue, wholly or not at all, from the commits that `fill` passes on and the admin token that it
    /// returns. It fails if there is a queue with that name.
    pub fn import(
        url: &str,
        queue: &str,
        fill: impl FnOnce(&mut dyn FnMut(Commit) -> Result<(), Failure>) -> Result<Option<AdminToken>, Failure>,
    ) -> Result<(), Failure> {
        use tokio_postgres::types::Type;
        let (background, link) = open(url, queue)?;
        let own_link = link.clone();
        background.block_on(async move { schema::migrate(&own_link).await })?;
        let to = Transaction::begin(background, link, "")?;
        let made = to.run(format!("SELECT agent_queue.open('{queue}')"))?[0].get(0);
        let is_new = format!("SELECT xmin = pg_current_xact_id()::xid FROM agent_queue.queues WHERE id = {made}");
        if !to.run(is_new)?[0].get::<_, bool>(0) {
            return Err(Error::Queue(format!(
                "the database already has a queue named {queue}, and nothing is overwritten"
            ))
            .into());
        }
        let mut head = Head { queue: made, epoch: 0, known: 0, sent: 0 };
        let admin = fill(&mut |commit| {
            head.known = head.sent;
            head.sent += 1;
            let (arguments, connection) = (Arguments::new(head, &commit), to.connection.clone());
            let apply = async move {
                within(STEP_LIMIT, connection.client.query_typed(&arguments.statement(), &arguments.params())).await
            };
            Ok(to.background.block_on(apply).map(drop)?)
        })?;
        if let Some(AdminToken { id, token }) = admin {
            let connection = to.connection.clone();
            to.background.block_on(async move {
                let sql = "UPDATE agent_queue.queues SET admin_id = $2, admin_token = $3 WHERE id = $1";
                within(
                    STEP_LIMIT,
                    connection.client.query_typed(sql, &[(&made, Type::INT4), (&id, Type::TEXT), (&token, Type::TEXT)]),
                )
                .await
            })?;
        }
        Ok(to.run("COMMIT".into()).map(drop)?)
    }
}
