//! Applies changes of settings, holds and phase to what waits.

use std::time::Duration;

use super::Machine;
use super::closing::Phase;
use crate::state::{Entry, SessionKey};
use crate::{DropReason, Settings};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn reload(&mut self, settings: Settings) {
        self.lanes.reload(&settings);
        self.outbox.reload(&settings, &mut self.cx);
        self.resolver.settings = settings;
        for run in self.runs.ids(|_| true) {
            self.arm_subagent_timeout(run);
        }
        self.history.prune(&self.resolver.settings, &mut self.cx);
        self.rearm_run_deadlines();
        self.refresh_all();
    }

    pub(super) fn register_window(&mut self, channel: &str, window: Duration) {
        self.resolver.register_window(channel, window);
        self.refresh_all();
    }

    pub(super) fn refresh_named(&mut self, session: &str) {
        if let Some(key) = self.sessions.find(session) {
            self.refresh(key);
        }
    }

    /// Sessions that this makes ready join their lanes in the order in which their first entries arrived.
    pub(super) fn refresh_all(&mut self) {
        let mut keys: Vec<_> = self.sessions.keys().collect();
        keys.sort_by_cached_key(|&key| self.sessions[key].line.iter().next().map(|entry| entry.item()));
        for key in keys {
            self.refresh(key);
        }
    }

    /// Looks again at everything that waits or may come back to wait, and drops what can no longer run.
    pub(super) fn refresh(&mut self, key: SessionKey) {
        let look_up = |entry: &mut Entry<P, T>| {
            entry.mode = self.resolver.mode_of(&entry.work);
            entry.held = self.holds.cover(&entry.work);
        };
        let session = self.sessions.change(key);
        for index in 0..session.line.len() {
            session.line.update(index, &mut self.cx, look_up);
        }
        if let Some(run) = session.first_run().map(|run| &mut self.runs[run]).filter(|run| run.rare().is_some()) {
            let handed = run.rare_mut();
            handed.unconfirmed.iter_mut().chain(&mut handed.unsent).for_each(look_up);
        }
        self.expire(key);
        match self.phase {
            Phase::Open | Phase::HandingOver => {}
            // A drain would wait for ever for what is held.
            Phase::Draining { .. } => self.drop_waiting(key, DropReason::Shutdown, |entry| entry.held),
            Phase::ShuttingDown { .. } => self.drop_waiting(key, DropReason::Shutdown, |entry| !entry.is_child()),
            Phase::Closed => self.drop_waiting(key, DropReason::Shutdown, |_| true),
        }
    }
}
