//! Listings for a server: only what the requester may see, at a cost that does not grow with others' backlogs.

use std::cmp::Reverse;

use super::Machine;
use crate::state::SessionKey;
use crate::{Activity, Requester, RunId, RunState, RunStatus, SessionStatus};

/// A page lists about this many messages and tasks at most.
const MAX_LISTED: usize = 2000;

/// A page ends once it has looked at this many sessions, messages and tasks.
const MAX_LOOKED_AT: usize = 20_000;

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// A session as `by` may see it, with the first 2,000 of what waits. `None` if they have nothing there.
    pub fn session_for(&self, by: &Requester, session: &str) -> Option<SessionStatus> {
        self.describe_session_for(self.sessions.find(session)?, by, MAX_LISTED)
    }

    /// Up to `limit` of those whose keys begin with `prefix`, from a cursor that starts at 0, and the next cursor if
    /// there may be more. A page can be short, or empty.
    pub fn page_for(
        &self,
        by: &Requester,
        prefix: &str,
        cursor: usize,
        limit: usize,
    ) -> (Vec<SessionStatus>, Option<usize>) {
        let mut page = Vec::new();
        let (mut listed, mut looked_at) = (0, 0);
        for (key, next) in self.sessions.keys_from(cursor) {
            if page.len() >= limit || listed >= MAX_LISTED || looked_at >= MAX_LOOKED_AT {
                return (page, Some(next - 1));
            }
            let session = &self.sessions[key];
            looked_at += 1;
            if session.name.as_ref().is_some_and(|name| name.starts_with(prefix)) {
                looked_at += session.line.len();
                let status = self.describe_session_for(key, by, MAX_LISTED);
                listed += status.as_ref().map_or(0, count_listed);
                page.extend(status);
            }
        }
        (page, None)
    }

    /// The `limit` active runs that have been silent for longest. Those that wait for a person or a child come last.
    pub fn most_silent_runs(&self, limit: usize) -> Vec<RunStatus> {
        let has_a_reason = |state| matches!(state, RunState::Doing(Activity::Person) | RunState::AwaitingChildren);
        let ranked = self.runs.iter().map(|(id, run)| (has_a_reason(run.state()), run.last_progress, Reverse(id)));
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_unstable();
        ranked.into_iter().take(limit).map(|(.., Reverse(id))| self.describe_run(id)).collect()
    }

    pub(super) fn describe_session_for(&self, key: SessionKey, by: &Requester, limit: usize) -> Option<SessionStatus> {
        let session = &self.sessions[key];
        let is_theirs = |run: &&RunId| by.oversees(self.runs[**run].lead().owner());
        let mut visible = (0..session.line.len()).filter(|&index| by.oversees(session.line[index].work.owner()));
        let status = SessionStatus {
            session: session.name.clone()?,
            runs: session.runs.iter().filter(is_theirs).map(|&run| self.describe_run(run)).collect(),
            lingering: self.lingering.in_session(key).collect(),
            waiting: visible.by_ref().take(limit).map(|index| self.describe_waiting(key, index)).collect(),
            unlisted: visible.count(),
        };
        (by.is_admin() || count_listed(&status) > 0).then_some(status)
    }
}

fn count_listed(status: &SessionStatus) -> usize {
    status.waiting.len() + status.runs.iter().map(|run| run.items.len() + run.unconfirmed.len()).sum::<usize>()
}
