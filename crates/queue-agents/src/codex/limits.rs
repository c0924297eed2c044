//! Tells an outage or a rate limit from other errors, and how long it lasts.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::wire::{Bucket, ErrorInfo, ErrorKind, TurnError};

/// The bucket that is meant where none is named.
const MAIN_BUCKET: &str = "codex";

/// The account's quotas, as far as Codex has told of them.
#[derive(Default)]
pub(super) struct Limits {
    buckets: BTreeMap<String, Bucket>,
    /// The bucket of the last update, and how many updates there have been.
    last: (String, u64),
}

impl Limits {
    pub(super) fn merge(&mut self, update: Bucket) {
        let id = update.limit_id.unwrap_or_else(|| MAIN_BUCKET.to_owned());
        let bucket = self.buckets.entry(id.clone()).or_default();
        bucket.primary = update.primary.or(bucket.primary.take());
        bucket.secondary = update.secondary.or(bucket.secondary.take());
        self.last = (id, self.updates() + 1);
    }

    pub(super) fn updates(&self) -> u64 {
        self.last.1
    }

    /// How long until the limit that a turn has hit is reset, if that is known. The turn began after that many updates.
    pub(super) fn reset_after(&self, error: &TurnError, earlier_updates: u64) -> Option<Duration> {
        if !matches!(error.codex_error_info, Some(ErrorInfo::Kind(ErrorKind::UsageLimitExceeded))) {
            return None;
        }
        // The error names no bucket, but an update of the one that was hit comes right before it.
        let just_updated = (self.updates() > earlier_updates).then_some(self.last.0.as_str());
        let suspects = just_updated.into_iter().chain([MAIN_BUCKET]).filter_map(|id| self.buckets.get(id));
        // A pause that is too short costs one attempt, and one that is too long may cost days.
        suspects.filter_map(until_usable).min()
    }
}

fn until_usable(bucket: &Bucket) -> Option<Duration> {
    let used_up = bucket.primary.iter().chain(&bucket.secondary).filter(|window| window.used_percent >= 100.0);
    let reset = Duration::from_secs(used_up.filter_map(|window| window.resets_at).max()?);
    reset.checked_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?)
}

/// Whether the same turn may well work later.
pub(super) fn passes(error: &TurnError) -> bool {
    match &error.codex_error_info {
        Some(ErrorInfo::Kind(kind)) => !matches!(kind, ErrorKind::Other),
        Some(ErrorInfo::Detailed(steps)) => {
            steps.values().any(|step| matches!(step["httpStatusCode"].as_u64(), Some(429 | 502..=504)))
        }
        None => false,
    }
}
