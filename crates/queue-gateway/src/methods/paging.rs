//! Cuts a list into pages, each of a bounded size and cost.

use super::{Answer, check_count};
use crate::limits;

pub(super) struct Paging {
    limit: usize,
}

impl Paging {
    pub(super) fn new(limit: Option<usize>) -> Answer<Self> {
        Ok(Self { limit: check_count("limit", limit.unwrap_or(limits::PAGE))? })
    }

    /// Each candidate has its cursor, and if the caller may see it, itself and its size. Gives the page, and the
    /// cursor of the last that was looked at if there are more.
    pub(super) fn cut<T>(&self, candidates: impl Iterator<Item = (u64, Option<(T, usize)>)>) -> (Vec<T>, Option<u64>) {
        let mut page = Vec::new();
        let mut bytes = 0;
        let mut last = None;
        for (looked_at, (cursor, entry)) in candidates.enumerate() {
            if page.len() >= self.limit || bytes >= limits::PAGE_BYTES || looked_at >= limits::PAGE_LOOKS {
                return (page, last);
            }
            last = Some(cursor);
            if let Some((entry, size)) = entry {
                page.push(entry);
                bytes += size;
            }
        }
        (page, None)
    }
}
