//! The tasks and messages that a run awaits, and why they cannot deadlock.

use std::collections::BTreeSet;

use super::Machine;
use crate::state::{Run, SessionKey};
use crate::{AbortReason, Action, DropReason, ItemId, Limit, RunId};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn screen_child(&self, parent: RunId, session: Option<&str>) -> Result<(), DropReason> {
        if self.runs.get(parent).is_none_or(|run| run.abort.is_some()) {
            return Err(DropReason::Cancelled);
        }
        let limits = &self.settings().limits;
        let child_count = |id| self.runs[id].active_children().count() + self.runs[id].waiting_children().count();
        let descendant_count: usize = self.runs.family(self.runs.lineage(Some(parent)).last()).map(child_count).sum();
        limits.check(Limit::SpawnDepth, self.runs.lineage(Some(parent)).count() as u64)?;
        limits.check(Limit::Children, child_count(parent) as u64 + 1)?;
        limits.check(Limit::Descendants, descendant_count as u64 + 1)?;
        match session.and_then(|name| self.sessions.find(name)) {
            Some(key) if self.would_wait_for_itself(parent, key) => Err(DropReason::Deadlock),
            _ => Ok(()),
        }
    }

    /// Whether a child of `parent` in that session would wait, through any chain of children and
    /// sessions, for `parent`. Only an arrival can close such a cycle: a new run waits for nothing.
    fn would_wait_for_itself(&self, parent: RunId, key: SessionKey) -> bool {
        let mut pending: Vec<_> = self.blockers(parent, key).collect();
        let mut visited = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if id == parent {
                return true;
            }
            if visited.insert(id) {
                let run = &self.runs[id];
                pending.extend(run.active_children());
                pending
                    .extend(run.waiting_children().flat_map(|item| self.blockers(id, self.tasks_and_children[&item])));
            }
        }
        false
    }

    /// The runs that hold a session and do not lend it to a child of `parent`.
    fn blockers(&self, parent: RunId, key: SessionKey) -> impl Iterator<Item = RunId> {
        let holders = self.sessions[key].runs.iter().rev().copied();
        holders.take_while(move |&holder| !self.descends(Some(parent), holder))
    }

    /// Whether a child of `parent` is a descendant of `ancestor`.
    fn descends(&self, parent: Option<RunId>, ancestor: RunId) -> bool {
        // An ancestor started before its descendants, so the search can stop early.
        self.runs.lineage(parent).find(|&run| run <= ancestor) == Some(ancestor)
    }

    /// The first child in the line to which `holder` lends the session.
    pub(super) fn first_descendant(&self, key: SessionKey, holder: RunId) -> Option<usize> {
        let line = &self.sessions[key].line;
        if line.children() == 0 || !self.runs[holder].has_children() {
            return None;
        }
        line.iter().take(line.children()).position(|entry| self.descends(entry.work.parent(), holder))
    }

    pub(super) fn await_child(&mut self, parent: RunId, item: ItemId) {
        self.runs[parent].rare_mut().waiting_children.insert(item);
        self.note_act(parent);
        self.recount_slot(parent);
    }

    pub(super) fn child_started(&mut self, parent: RunId, item: ItemId, child: RunId) {
        let family = self.runs[parent].rare_mut();
        family.waiting_children.remove(&item);
        family.active_children.insert(child, item);
    }

    pub(super) fn waiting_child_gone(&mut self, parent: RunId, item: ItemId) {
        if self.runs.get(parent).is_some() {
            self.runs[parent].rare_mut().waiting_children.remove(&item);
            self.child_gone(parent);
        }
    }

    fn child_gone(&mut self, parent: RunId) {
        let run = &mut self.runs[parent];
        run.last_progress = self.cx.now;
        if run.is_announced {
            self.cx.emit(Action::ChildGone { run: parent, was_last: !run.has_children() });
        }
        self.recount_slot(parent);
    }

    pub(super) fn cancel_children(&mut self, waiting: Vec<ItemId>) {
        for item in waiting {
            let key = self.tasks_and_children[&item];
            let index = self.sessions[key].line.position(item).expect("a child that has not started is in its line");
            self.cancel_waiting(key, index);
        }
    }

    /// Ends the active children of a run that has ended. Its own parent awaits them in its place.
    pub(super) fn leave_family(&mut self, id: RunId, run: &Run<P, T>) {
        for child in run.active_children() {
            self.runs[child].parent = run.parent;
            self.note_run_change(child);
            self.abort(child, AbortReason::Parent);
        }
        let Some(parent) = run.parent else { return };
        let family = self.runs[parent].rare_mut();
        let item = family.active_children.remove(&id).expect("a parent knows its children");
        family.active_children.extend(run.active_children().map(|orphan| (orphan, item)));
        // It is not gone if it has only returned to its line.
        if !family.waiting_children.contains(&item) {
            self.child_gone(parent);
        }
    }
}
