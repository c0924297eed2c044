//! Quiet windows: how long the next turn or push waits for more messages.

use super::Machine;
use crate::state::{Class, Entry, Readiness, SessionKey, Window};
use crate::{Requester, Time};

/// A quiet window holds a turn or a push back for at most this many times its length.
const WINDOW_CEILING: u32 = 10;

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Where the entry at `index` stands, which nothing but a window could hold back. Until now it stood at `before`.
    pub(super) fn readiness_of(&self, key: SessionKey, index: usize, before: Readiness) -> Readiness {
        let entry = &self.sessions[key].line[index];
        if entry.class() == Class::Background {
            // It needs no window, and saves the messages behind it none.
            return Readiness::NotYet;
        }
        let needs_quiet = before.needs_quiet() && entry.mode.is_some() && !entry.interrupts();
        let since = before.window().map_or(self.cx.now, |window| window.since);
        let quiet = if needs_quiet { self.quiet_until(key, entry, since) } else { None };
        match quiet.max(self.burst_open_until(key, index)) {
            Some(until) if needs_quiet => Readiness::Quiet(Window { since, until, item: entry.item() }),
            Some(until) => Readiness::Burst(Window { since, until, item: entry.item() }),
            None => Readiness::Ready,
        }
    }

    /// When the quiet window that has held `entry` back `since` then will end, unless it has.
    fn quiet_until(&self, key: SessionKey, entry: &Entry<P, T>, since: Time) -> Option<Time> {
        let session = &self.sessions[key];
        let message = entry.message().filter(|_| !self.phase.is_closing())?;
        let layers = self.resolver.layers_of(message);
        let chosen = layers.window();
        let is_shared = || session.line.iter().any(|other| other.work.owner() != message.owner());
        let is_passed_over = layers.is_personal(chosen.source) && is_shared();
        let length = if is_passed_over { layers.without_personal().window().value } else { chosen.value };
        let until = (session.last_join + length).min(since + length.saturating_mul(WINDOW_CEILING));
        (self.cx.now < until).then_some(until)
    }

    pub(super) fn typing(&mut self, session: &str, by: &Requester) {
        let Some(key) = self.sessions.find(session) else { return };
        let session = &self.sessions[key];
        let window = session.readiness.window();
        let held_back = window.and_then(|window| session.line.position(window.item));
        let Some(index) = held_back.or(session.line.next_up()) else { return };
        let first = &session.line[index];
        if !by.may_cancel(&first.work) {
            return;
        }
        if self.quiet_until(key, first, window.map_or(self.cx.now, |window| window.since)).is_some() {
            self.sessions.change(key).last_join = self.cx.now;
        }
        self.prolong_burst(key, index);
    }
}
