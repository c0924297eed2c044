//! Puts a turn together when its slot is granted, and announces the run once that is stored.

use std::time::Duration;

use smallvec::SmallVec;

use super::Machine;
use crate::state::{Entry, Gated, Readiness, Run, SessionKey, Slot};
use crate::{Action, Batch, Mode, RunId, TakeId, Time, Work};

/// A run that waited longer than this is reported.
const NOTABLE_WAIT: Duration = Duration::from_secs(2);

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn start_turns(&mut self) {
        let only_children = self.queue_obstacle().is_some();
        let mut takes = Vec::new();
        while let Some((key, slot)) = self.lanes.grant(only_children, &self.workers) {
            takes.extend(self.start(key, slot));
        }
        // Last, so that one answer carries all the turns that could start.
        for take in takes {
            self.gate(Gated::Take(take));
        }
        if !self.cx.journal.has_store() {
            self.workers.close_filling();
        }
    }

    /// Gives the worker's request that has got its first turn by this, if there is one.
    fn start(&mut self, key: SessionKey, slot: Slot) -> Option<TakeId> {
        let index = self.next_in_line(key).expect("a session with a place has a turn ready");
        let entries = self.take_turn(key, index);
        let id = self.cx.new_run();
        let mut run = Run::new(key, slot, entries, self.cx.now);
        let session = self.sessions.change_unmarked(key);
        session.runs.push(id);
        session.place = None;
        match run.parent {
            // A turn that a child has only gone ahead of stays ready.
            Some(parent) => self.child_started(parent, run.lead().item(), id),
            None => session.readiness.set(Readiness::NotYet, key, &mut self.cx.timers),
        }
        let is_task = run.lead().task().is_some();
        let mut take = None;
        if let Some(lead) = run.lead().message().filter(|_| self.workers.take_the_turns) {
            let was_reset = self.resets.is_unheard(lead.session());
            let (lease, filled) = self.workers.grant(lead.agent(), id, self.cx.now, was_reset);
            run.lease = Some(lease);
            take = filled;
        }
        self.runs.insert(id, run);
        self.arm_run_deadlines();
        self.arm_subagent_timeout(id);
        if is_task {
            self.announce(id);
        } else {
            self.cx.journal.run_changed(id);
            if !self.workers.take_the_turns {
                self.gate(Gated::Start(id));
            }
        }
        take
    }

    /// Takes the entry at `index` with its burst, and the neighbours that share its turn.
    fn take_turn(&mut self, key: SessionKey, index: usize) -> SmallVec<Entry<P, T>, 2> {
        let line = &mut self.sessions.change_unmarked(key).line;
        for passed in 0..index {
            line.update(passed, &mut self.cx, |entry| entry.patience = entry.patience.saturating_sub(1));
        }
        let mut entries = SmallVec::new();
        loop {
            let line = &mut self.sessions.change_unmarked(key).line;
            for _ in index..=line.end_of_burst(index) {
                entries.push(line.remove(index, &mut self.cx));
            }
            if !self.shares_turn(key, index, &entries[0]) {
                break;
            }
        }
        put_summary_first(&mut entries);
        entries
    }

    fn shares_turn(&self, key: SessionKey, index: usize, first: &Entry<P, T>) -> bool {
        let line = &self.sessions[key].line;
        if index == line.len() {
            return false;
        }
        let merges = matches!(first.mode, Some(Mode::Steer | Mode::Collect));
        let is_same_summary = first.is_summarized() && line[index].is_summarized();
        (merges || is_same_summary) && line[index].is_like(first) && self.burst_open_until(key, index).is_none()
    }

    /// Tells the host of a run, unless it has been aborted meanwhile. Says whether it did.
    pub(super) fn announce(&mut self, id: RunId) -> bool {
        if self.runs.get(id).is_none_or(|run| run.abort.is_some()) {
            return false;
        }
        let run = &mut self.runs[id];
        run.is_announced = true;
        run.last_progress = self.cx.now;
        let oldest = run.entries.iter().map(|entry| entry.standing.since).fold(run.started, Time::min);
        let waited = run.started - oldest;
        self.cx.emit(match run.lead() {
            Work::Task(task) => Action::StartTask { run: id, task: task.clone(), waited },
            Work::Message(_) => {
                let stale_preview = run.first_batch().iter().find_map(|entry| entry.standing.stale_preview);
                let batch = Batch::lend(run.first_batch());
                Action::StartTurn { run: id, batch, waited, attempt: run.attempt(), stale_preview }
            }
        });
        if waited > NOTABLE_WAIT {
            self.cx.emit(Action::Waited { run: id, session: self.sessions[run.session].name.clone(), waited });
        }
        true
    }
}

/// A batch has its summary at its head, even if a message that has come back from a run stood before that.
pub(super) fn put_summary_first<P, T>(entries: &mut [Entry<P, T>]) {
    if entries.len() > 1 {
        entries.sort_by_key(|entry| !entry.is_summarized());
    }
}
