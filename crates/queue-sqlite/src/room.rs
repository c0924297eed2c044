//! Keeps the file from filling its volume.
//!
//! To delete a row takes room too: the page is written to the log first, and a reset can touch every page at once.
//! Answers take some more. So new messages may fill only a third of what the file could have, and a queue that has
//! refused some can always work the rest off.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::open::with_suffix;

const PAGE_BYTES: u64 = 4096;

/// The volume is looked at this often, or each time once there is less room than `PLENTY`.
const LOOK_PERIOD: Duration = Duration::from_millis(200);
const PLENTY: u64 = 256 << 20;

/// The log is copied into the file at this many pages, or sooner on a small volume.
const LOG_PAGES: u64 = 2000;

/// With more free pages than this, and than there are pages in use, the file gives them back.
const SPARE_PAGES: u64 = 256;

#[derive(Debug)]
pub(crate) struct Volume {
    file: PathBuf,
    last_look: Option<(Instant, u64)>,
    log_pages: u64,
}

impl Volume {
    pub(crate) fn of(file: PathBuf) -> Self {
        Self { file, last_look: None, log_pages: 0 }
    }

    pub(crate) fn room(&mut self, db: &Connection) -> Option<u64> {
        if let Some((_, room)) = self.last_look.filter(|&(at, room)| room >= PLENTY && at.elapsed() < LOOK_PERIOD) {
            return Some(room - PLENTY / 2);
        }
        let pages = |pragma| db.pragma_query_value(None, pragma, |row| row.get::<_, u32>(0)).ok().map(u64::from);
        let free = pages("freelist_count")?;
        let used = pages("page_count")? - free;
        if free > SPARE_PAGES.max(used) {
            shrink(db);
        }
        let capacity = capacity(&self.file)?;
        let log_pages = (capacity / 16 / PAGE_BYTES).clamp(1, LOG_PAGES);
        if log_pages != self.log_pages {
            let bytes = 2 * log_pages * PAGE_BYTES;
            db.execute_batch(&format!("PRAGMA wal_autocheckpoint = {log_pages}; PRAGMA journal_size_limit = {bytes}"))
                .ok()?;
            self.log_pages = log_pages;
        }
        // A row can leave half of its last page empty.
        let room = (capacity / 3).saturating_sub(used * PAGE_BYTES) * 3 / 4;
        self.last_look = Some((Instant::now(), room));
        Some(room)
    }
}

/// How large the file and its log could be together.
#[cfg(unix)]
fn capacity(file: &Path) -> Option<u64> {
    let volume = rustix::fs::statvfs(file).ok().filter(|volume| volume.f_blocks > 0)?;
    let size = |suffix| with_suffix(file, suffix).metadata().map_or(0, |found| found.len());
    let capacity = volume.f_bavail.saturating_mul(volume.f_frsize).saturating_add(size("") + size("-wal"));
    Some(capacity.min(rustix::process::getrlimit(rustix::process::Resource::Fsize).current.unwrap_or(u64::MAX)))
}

#[cfg(not(unix))]
fn capacity(_: &Path) -> Option<u64> {
    None
}

/// Gives the free pages back to the volume. If it fails, they are only kept for later rows.
pub(crate) fn shrink(db: &Connection) {
    let _ = db.pragma_query(None, "incremental_vacuum", |_| Ok(()));
}

/// After a failure: has the next commit write over the log from its start, which takes no new room.
pub(crate) fn rewind_log(db: &Connection) {
    let _ = db.query_one("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()));
}
