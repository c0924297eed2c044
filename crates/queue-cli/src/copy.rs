//! `queue-cli copy`: a backup, a restore, or a move between a state folder and PostgreSQL.

use std::path::Path;

use anyhow::{anyhow, ensure};
use queue_core::text::count;
use queue_gateway::Tokens;
use queue_postgres::{AdminToken, Database};
use queue_sqlite::SqliteStore;
use queue_tokio::store::{Commit, Table, kept_fact};
use queue_tokio::{Error, Store};
use tempfile::TempPath;

use crate::setup::{self, STORE_FILE};

type Sink<'a> = &'a mut dyn FnMut(Commit) -> Result<(), Error>;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A state folder or a database's URL. It may be serving
    from: String,
    /// The same. It must not have a queue yet
    to: String,
    /// Which of a database's queues
    #[arg(long, value_name = "NAME", default_value = setup::DEFAULT_QUEUE)]
    queue: String,
    /// Another name for the copy, in a database
    #[arg(long, value_name = "NAME")]
    to_queue: Option<String>,
}

/// Even a mistyped one, which must not be shown or made as a folder, since it may hold a password.
fn is_url(place: &str) -> bool {
    place.contains(":/") && !Path::new(place).is_absolute() || place.contains("password=")
}

pub(crate) fn run(Options { from, to, queue, to_queue }: Options) -> anyhow::Result<()> {
    let mut rows = [0; 3];
    let fill = |sink: Sink<'_>| {
        let mut counted = |commit: Commit| {
            rows.iter_mut().zip(&commit.tables).for_each(|(count, table)| *count += table.len());
            sink(commit)
        };
        if is_url(&from) {
            Database::export(&from, &queue, counted)
        } else {
            read_folder(Path::new(&from), &mut counted)
        }
    };
    if is_url(&to) {
        Database::import(&to, to_queue.as_ref().unwrap_or(&queue), fill).map_err(|error| anyhow!(error))?;
    } else {
        write_folder(Path::new(&to), fill)?;
    }
    let replies = rows[Table::Replies as usize];
    let noun = if replies == 1 { "reply" } else { "replies" };
    println!(
        "Copied {} and {replies} {noun}, with the queue's settings, history and tokens.",
        count(rows[Table::Messages as usize], "message")
    );
    Ok(())
}

fn read_folder(folder: &Path, sink: Sink<'_>) -> Result<Option<AdminToken>, Error> {
    if !folder.join(STORE_FILE).is_file() {
        return Err(format!("{} is not a state folder: it has no {STORE_FILE}", folder.display()).into());
    }
    // First, since a gateway that starts meanwhile moves them into the store.
    let facts = Tokens::not_yet_stored(folder)?.iter().map(|(name, text)| kept_fact(name, text)).collect();
    sink(Commit { facts, ..Commit::default() })?;
    SqliteStore::export(folder.join(STORE_FILE), &mut *sink)?;
    let admin = folder.join(Tokens::ADMIN_FILE).exists().then(|| Tokens::open(folder, None)).transpose()?;
    Ok(admin.map(|tokens| AdminToken { id: tokens.admin_id().to_owned(), token: Some(tokens.admin().to_owned()) }))
}

/// The store gets its name last, so a copy that fails leaves no queue.
fn write_folder(folder: &Path, fill: impl FnOnce(Sink<'_>) -> Result<Option<AdminToken>, Error>) -> anyhow::Result<()> {
    let log = format!("{STORE_FILE}-wal");
    let is_free = [STORE_FILE, &log, Tokens::ADMIN_FILE, "tokens.json"].iter().all(|name| !folder.join(name).exists());
    ensure!(is_free, "{} already has a queue or its tokens, and nothing is overwritten", folder.display());
    setup::create_private_folder(folder)?;
    let scratch = tempfile::Builder::new().prefix(".copy").tempdir_in(folder)?;
    let mut store = setup::open_store(scratch.path())?;
    let admin = fill(&mut |commit| Ok(store.commit(&commit)?)).map_err(|error| anyhow!(error))?;
    drop(store);
    ensure!(!scratch.path().join(&log).exists(), "the copy could not be finished: is the disk full?");
    // Unlike a rename, this fails if a gateway has made the file meanwhile.
    let move_in =
        |name| anyhow::Ok(TempPath::try_from_path(scratch.path().join(name))?.persist_noclobber(folder.join(name))?);
    let mut token_file = None;
    if let Some(token) = admin.and_then(|admin| admin.token) {
        Tokens::save_admin(scratch.path(), &token)?;
        move_in(Tokens::ADMIN_FILE)?;
        token_file = Some(TempPath::try_from_path(folder.join(Tokens::ADMIN_FILE))?);
    }
    move_in(STORE_FILE)?;
    token_file.map(TempPath::keep).transpose()?;
    #[cfg(unix)]
    std::fs::File::open(folder)?.sync_all()?;
    Ok(())
}
