//! Creates the schema `agent_queue`, and migrates it to the current format.
//!
//! A migration runs when the first process of a new release connects, while one of the old release may still lead. So
//! it must keep the old leader's renewals and commits working. Old standbys refuse the new version.

use crate::database::SHORT;
use crate::link::{Link, within};
use crate::{Error, rows};

/// The script at index N migrates from version N. Version 0 is an empty schema. Released scripts never change.
const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql")];

/// The version of the format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: i32 = MIGRATIONS.len() as i32;

/// The version of a schema that exists. It fails if this build cannot read it.
pub(crate) async fn read_installed_version(link: &Link) -> Result<i32, Error> {
    let version = link.query(SHORT, "SELECT version FROM agent_queue.format", &[]).await?[0].get(0);
    if version > FORMAT_VERSION { Err(Error::Newer(version)) } else { Ok(version) }
}

/// `None` if the database has no schema yet.
pub(crate) async fn read_version(link: &Link) -> Result<Option<i32>, Error> {
    let exists: bool = link.query(SHORT, "SELECT to_regclass('agent_queue.format') IS NOT NULL", &[]).await?[0].get(0);
    if exists { read_installed_version(link).await.map(Some) } else { Ok(None) }
}

/// Runs the missing migrations, in one transaction that is sent whole. Of several processes that start at once, one does.
pub(crate) async fn migrate(link: &Link) -> Result<(), Error> {
    if read_version(link).await? == Some(FORMAT_VERSION) {
        return Ok(());
    }
    let steps = MIGRATIONS
        .iter()
        .enumerate()
        .map(|(version, script)| format!("IF installed <= {version} THEN EXECUTE $script${script}$script$; END IF;\n"));
    let steps: String = steps.collect();
    let functions = [include_str!("functions.sql"), &rows::commit_function()].concat();
    let sql = format!(
        "DO $migrate$ DECLARE installed integer := 0; BEGIN
            PERFORM pg_advisory_xact_lock(hashtext('agent_queue'));
            IF EXISTS (SELECT FROM pg_tables WHERE schemaname = 'agent_queue' AND tablename = 'format') THEN
                SELECT version INTO installed FROM agent_queue.format;
            -- A role that may not create schemas can be given one.
            ELSIF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'agent_queue') THEN
                CREATE SCHEMA agent_queue;
            END IF;
            IF installed < {FORMAT_VERSION} THEN
                {steps}
                EXECUTE $script${functions}$script$;
                UPDATE agent_queue.format SET version = {FORMAT_VERSION};
            END IF;
        END $migrate$"
    );
    within(6 * SHORT, link.take().await?.client.batch_execute(&sql)).await
}
