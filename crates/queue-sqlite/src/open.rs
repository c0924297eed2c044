//! Locks, checks and opens the file.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::room::Volume;
use crate::{SqliteStore, migrate};

/// The version of the format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: i32 = 3;

/// "QUEU", in the file's header.
const APPLICATION_ID: i32 = 0x5155_4555;

/// Why a store did not open. The file is as it was.
#[derive(Debug, thiserror::Error)]
#[error("{} {cause}", path.display())]
pub struct OpenError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("is in use by another queue")]
    InUse,
    #[error("is not a queue's store")]
    Foreign,
    #[error("has format version {0}, and this build reads up to {FORMAT_VERSION}: use a newer build")]
    Newer(i32),
    #[error("is damaged ({0}): restore a backup, or move it away to start empty")]
    Damaged(String),
    #[error("could not be migrated to format version {FORMAT_VERSION}, and is as it was: {0}")]
    Migration(queue_tokio::Error),
    #[error("cannot be opened: {0}")]
    Io(#[from] std::io::Error),
    #[error("cannot be opened: {0}")]
    Sqlite(rusqlite::Error),
}

impl From<rusqlite::Error> for Cause {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Sqlite(error),
        }
    }
}

pub(crate) fn open(path: &Path) -> Result<SqliteStore, OpenError> {
    try_open(path).map_err(|cause| OpenError { path: path.to_owned(), cause })
}

fn try_open(given: &Path) -> Result<SqliteStore, Cause> {
    let (path, lock) = lock(given)?;
    let mut db =
        Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    // Until the file has passed, not even closing it may write to it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version = version(&db)?;
    check_integrity(&db)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    #[cfg(unix)]
    for suffix in ["", "-wal", "-shm"] {
        let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o600);
        let file = with_suffix(&path, suffix);
        file.exists().then(|| std::fs::set_permissions(file, owner_only)).transpose()?;
    }
    if version == 0 {
        let schema = include_str!("schema.sql");
        let header = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};");
        db.execute_batch(&format!("PRAGMA auto_vacuum = INCREMENTAL; BEGIN; {schema} {header} COMMIT;"))?;
    }
    db.execute_batch(include_str!("settings.sql"))?;
    if (1..FORMAT_VERSION).contains(&version) {
        migrate::migrate(&mut db, version).map_err(Cause::Migration)?;
        db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    db.set_prepared_statement_cache_capacity(32);
    Ok(SqliteStore { path: given.to_owned(), db, volume: Volume::of(path), is_in_doubt: false, _lock: lock })
}

/// Opens a file that a queue may be using, only to read it.
pub(crate) fn open_to_read(path: &Path) -> Result<Connection, OpenError> {
    let try_open = || {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let version = version(&db)?;
        if version == FORMAT_VERSION {
            return Ok(db);
        }
        // An older file is left as it is, and a temporary copy of it is brought up to date.
        let mut copy = Connection::open("")?;
        rusqlite::backup::Backup::new(&db, &mut copy)?.step(-1)?;
        migrate::migrate(&mut copy, version).map_err(Cause::Migration)?;
        Ok(copy)
    };
    try_open().map_err(|cause| OpenError { path: path.to_owned(), cause })
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Creates the file if need be, and gives its real path and its lock. The lock is on a file beside it,
/// because closing any handle of the database would release the locks that SQLite has on it.
fn lock(path: &Path) -> Result<(PathBuf, File), Cause> {
    let (mut folders, mut files) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut files, 0o600);
    }
    folders.recursive(true).create(path.parent().unwrap_or(path))?;
    files.create(true).append(true);
    if !path.exists() {
        files.open(path)?;
    }
    let path = path.canonicalize()?;
    let lock = files.open(with_suffix(&path, "-lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok((path, lock)),
        Err(TryLockError::WouldBlock) => Err(Cause::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Its format's version, or 0 if it is empty.
fn version(db: &Connection) -> Result<i32, Cause> {
    let number = |query: &str| db.query_one(query, [], |row| row.get::<_, i32>(0));
    let application = number("PRAGMA application_id")?;
    let version = number("PRAGMA user_version")?;
    match (application, version, number("SELECT count(*) FROM sqlite_schema")?) {
        (0, 0, 0) | (APPLICATION_ID, 1..=FORMAT_VERSION, _) => Ok(version),
        (APPLICATION_ID, ..) if version > FORMAT_VERSION => Err(Cause::Newer(version)),
        _ => Err(Cause::Foreign),
    }
}

fn check_integrity(db: &Connection) -> Result<(), Cause> {
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict == "ok" { Ok(()) } else { Err(Cause::Damaged(verdict.replace('\n', " "))) }
}
