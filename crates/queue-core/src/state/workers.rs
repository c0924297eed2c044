//! Workers: what they have asked for, and whether they are still there.
//!
//! A request is open until it has been granted its limit of turns, or until the commit that stores its first turn
//! begins. So one answer carries all the turns that share a commit, and no turn waits for company.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use smallvec::SmallVec;

use super::{Context, Timer};

use crate::{AgentStatus, Connection, Leased, Name, RunId, TakeId, TakeTurns, Time};

/// How many finished turns are remembered, so that a repeated finish is recognized.
const MAX_FINISHED: usize = 100_000;

#[derive(Debug)]
pub(crate) struct Lease {
    pub(crate) leased: Leased,
    /// The answers that may have told a worker of it.
    pub(crate) offers: u32,
    connections: SmallVec<Connection, 2>,
    /// When it ends, while there is no connection.
    ends: Option<Time>,
}

impl Lease {
    pub(crate) fn is_detached(&self) -> bool {
        self.ends.is_some()
    }
}

#[derive(Debug)]
pub(crate) struct Take {
    pub(crate) request: TakeTurns,
    pub(crate) runs: Vec<RunId>,
}

/// A worker, and its key for a request.
type Key = (Name, Name);

#[derive(Debug, Default)]
pub(crate) struct Workers {
    pub(crate) take_the_turns: bool,
    /// The requests that have not been answered.
    takes: BTreeMap<TakeId, Take>,
    /// For each agent, those that can be granted another turn.
    open: BTreeMap<Name, BTreeSet<TakeId>>,
    /// Those that have been granted a turn since the last commit began.
    filling: BTreeSet<TakeId>,
    takes_by_key: BTreeMap<Key, TakeId>,
    runs_by_key: BTreeSet<(Key, RunId)>,
    attached: BTreeSet<(Connection, RunId)>,
    /// How many runs each agent's workers hold.
    busy: BTreeMap<Name, usize>,
    /// The runs that their workers have finished, each with the start of its lease.
    finished: BTreeMap<RunId, Time>,
}

fn key_of(worker: &Name, key: Option<&Name>) -> Option<Key> {
    Some((worker.clone(), key?.clone()))
}

impl Workers {
    // ---- Requests

    pub(crate) fn want(&self, agent: &str) -> bool {
        self.open.contains_key(agent)
    }

    /// The agents whose turns are wanted.
    pub(crate) fn wanted(&self) -> impl ExactSizeIterator<Item = &Name> {
        self.open.keys()
    }

    pub(crate) fn ask(&mut self, id: TakeId, request: TakeTurns) {
        self.takes_by_key.extend(key_of(&request.worker, request.key.as_ref()).map(|key| (key, id)));
        self.open.entry(request.agent.clone()).or_default().insert(id);
        self.takes.insert(id, Take { request, runs: Vec::new() });
    }

    /// The unanswered request that `request` repeats.
    pub(crate) fn earlier_take(&self, request: &TakeTurns) -> Option<TakeId> {
        self.takes_by_key.get(&key_of(&request.worker, request.key.as_ref())?).copied()
    }

    /// The runs that an earlier request with the same key was given.
    pub(crate) fn earlier_runs(&self, request: &TakeTurns) -> Vec<RunId> {
        let Some(key) = key_of(&request.worker, request.key.as_ref()) else { return Vec::new() };
        self.runs_by_key.range((key.clone(), RunId(0))..=(key, RunId(u64::MAX))).map(|&(_, run)| run).collect()
    }

    pub(crate) fn remove_take(&mut self, id: TakeId) -> Option<Take> {
        self.close(id);
        self.filling.remove(&id);
        let take = self.takes.remove(&id)?;
        if let Some(key) = key_of(&take.request.worker, take.request.key.as_ref()) {
            self.takes_by_key.remove(&key);
        }
        Some(take)
    }

    /// Gives a new run to the oldest open request for its agent. The id is that of a request which had none yet.
    pub(crate) fn grant(&mut self, agent: &str, run: RunId, now: Time, reset: bool) -> (Box<Lease>, Option<TakeId>) {
        let id = *self.open[agent].first().expect("an agent is listed only while it is wanted");
        let take = self.takes.get_mut(&id).expect("an open request is unanswered");
        take.runs.push(run);
        let is_first = take.runs.len() == 1;
        let TakeTurns { worker, key, agent, .. } = take.request.clone();
        if take.runs.len() >= take.request.limit {
            self.close(id);
        } else if is_first {
            self.filling.insert(id);
        }
        (self.lease(run, agent, Leased { worker, started: now, reset, key }), is_first.then_some(id))
    }

    /// Grants no more to the requests that have a turn.
    pub(crate) fn close_filling(&mut self) {
        for id in std::mem::take(&mut self.filling) {
            self.close(id);
        }
    }

    fn close(&mut self, id: TakeId) {
        let Some(agent) = self.takes.get(&id).map(|take| &take.request.agent) else { return };
        let Some(open) = self.open.get_mut(agent) else { return };
        open.remove(&id);
        if open.is_empty() {
            self.open.remove(agent);
        }
    }

    // ---- Leases

    pub(crate) fn lease(&mut self, run: RunId, agent: Name, leased: Leased) -> Box<Lease> {
        self.runs_by_key.extend(key_of(&leased.worker, leased.key.as_ref()).map(|key| (key, run)));
        *self.busy.entry(agent).or_default() += 1;
        Box::new(Lease { leased, offers: 0, connections: SmallVec::new(), ends: None })
    }

    pub(crate) fn leases(&self) -> usize {
        self.busy.values().sum()
    }

    pub(crate) fn attach<P, T>(&mut self, run: RunId, lease: &mut Lease, to: Connection, cx: &mut Context<P, T>) {
        if !lease.connections.contains(&to) {
            lease.connections.push(to);
            self.attached.insert((to, run));
            cx.timers.reset(&mut lease.ends, None, Timer::Lease(run));
        }
    }

    pub(crate) fn attached_to(&self, connection: Connection) -> Vec<RunId> {
        let range = (connection, RunId(0))..=(connection, RunId(u64::MAX));
        self.attached.range(range).map(|&(_, run)| run).collect()
    }

    pub(crate) fn detach<P, T>(
        &mut self,
        run: RunId,
        lease: &mut Lease,
        from: Connection,
        grace: Duration,
        cx: &mut Context<P, T>,
    ) {
        self.attached.remove(&(from, run));
        lease.connections.retain(|connection| *connection != from);
        Self::start_grace(run, lease, grace, cx);
    }

    /// Gives a worker that is not connected its full time to come back.
    pub(crate) fn start_grace<P, T>(run: RunId, lease: &mut Lease, grace: Duration, cx: &mut Context<P, T>) {
        if lease.connections.is_empty() {
            cx.timers.reset(&mut lease.ends, Some(cx.now + grace), Timer::Lease(run));
        }
    }

    pub(crate) fn end_lease<P, T>(&mut self, run: RunId, agent: &str, lease: &mut Lease, cx: &mut Context<P, T>) {
        cx.timers.reset(&mut lease.ends, None, Timer::Lease(run));
        for &connection in &lease.connections {
            self.attached.remove(&(connection, run));
        }
        if let Some(key) = key_of(&lease.leased.worker, lease.leased.key.as_ref()) {
            self.runs_by_key.remove(&(key, run));
        }
        let busy = self.busy.get_mut(agent).expect("it was counted");
        *busy -= 1;
        if *busy == 0 {
            self.busy.remove(agent);
        }
    }

    pub(crate) fn record_finished(&mut self, run: RunId, lease_started: Time) {
        self.finished.insert(run, lease_started);
        if self.finished.len() > MAX_FINISHED {
            self.finished.pop_first();
        }
    }

    /// The start of the lease under which a worker finished `run`.
    pub(crate) fn finished_lease(&self, run: RunId) -> Option<Time> {
        self.finished.get(&run).copied()
    }

    pub(crate) fn describe(&self, agent: &Name, ready: usize) -> AgentStatus {
        let open = self.open.get(agent).into_iter().flatten().map(|id| &self.takes[id]);
        let idle = open.map(|take| take.request.limit - take.runs.len()).sum();
        AgentStatus { name: agent.clone(), idle, busy: self.busy.get(agent).copied().unwrap_or(0), ready }
    }

    pub(crate) fn busy_agents(&self) -> impl Iterator<Item = &Name> {
        self.busy.keys()
    }
}
