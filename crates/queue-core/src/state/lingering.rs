//! Runs that have ended while something of theirs goes on, and so still hold their session.

use std::collections::{BTreeMap, BTreeSet};

use super::SessionKey;
use crate::{Activity, RunId, Time};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lingerer {
    pub(crate) session: SessionKey,
    pub(crate) started: Time,
    pub(crate) activity: Activity,
    pub(crate) last_progress: Time,
}

#[derive(Debug, Default)]
pub(crate) struct Lingering {
    by_run: BTreeMap<RunId, Lingerer>,
    by_session: BTreeSet<(SessionKey, RunId)>,
}

impl Lingering {
    pub(crate) fn len(&self) -> usize {
        self.by_run.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_run.is_empty()
    }

    pub(crate) fn insert(&mut self, run: RunId, lingerer: Lingerer) {
        self.by_session.insert((lingerer.session, run));
        self.by_run.insert(run, lingerer);
    }

    /// Gives the session that it held.
    pub(crate) fn remove(&mut self, run: RunId) -> Option<SessionKey> {
        let session = self.by_run.remove(&run)?.session;
        self.by_session.remove(&(session, run));
        Some(session)
    }

    pub(crate) fn get_mut(&mut self, run: RunId) -> Option<&mut Lingerer> {
        self.by_run.get_mut(&run)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (RunId, &mut Lingerer)> {
        self.by_run.iter_mut().map(|(&run, lingerer)| (run, lingerer))
    }

    pub(crate) fn in_session(&self, key: SessionKey) -> impl Iterator<Item = RunId> {
        self.by_session.range((key, RunId(0))..=(key, RunId(u64::MAX))).map(|&(_, run)| run)
    }

    pub(crate) fn first_in(&self, key: SessionKey) -> Option<RunId> {
        if self.is_empty() { None } else { self.in_session(key).next() }
    }
}
