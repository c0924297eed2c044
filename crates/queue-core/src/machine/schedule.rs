//! Reviews the sessions that have changed: is the next turn ready, and if not, why not?

use super::Machine;
use super::closing::Phase;
use crate::state::{Entry, Gated, Readiness, SessionKey, Wanted};
use crate::{Settings, Wait, Work};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Reviews the sessions that have changed, starts whatever has a slot, and sends what is due.
    pub(super) fn schedule(&mut self) {
        loop {
            while let Some(key) = self.sessions.pop_marked() {
                self.review(key);
            }
            let Some(run) = self.lanes.next_resumable().filter(|_| !self.cx.journal.is_failing()) else { break };
            self.resume_run(run);
        }
        if self.lanes.may_grant() && !self.cx.journal.is_failing() {
            self.start_turns();
        }
        while let Some(notice) = self.notices.pop_due(&mut self.cx) {
            self.post(notice);
        }
        if self.outbox.has_news_for_bridges() {
            for (take, attempts) in self.outbox.serve_bridges(&mut self.cx) {
                self.gate(Gated::Replies(take, attempts));
            }
        }
        if self.runs.is_empty() {
            self.rearm_run_deadlines();
        }
    }

    /// Brings a session's window and its place in a lane up to date, and forgets it if it is idle.
    fn review(&mut self, key: SessionKey) {
        if self.resets.is_due(key) {
            self.forget_if_gone(key);
        }
        if self.sessions[key].awaited_reply.is_some_and(|reply| !self.outbox.is_on_first_attempt(reply)) {
            self.sessions.change_unmarked(key).awaited_reply = None;
        }
        self.review_questions(key);
        let push = self.review_push(key);
        let next = self.next_in_line(key);
        let session = &self.sessions[key];
        let before = self.readiness_carried_over(key, next);
        let turn = next.filter(|&index| !session.line[index].is_child());
        let readiness = match turn {
            Some(index) => self.readiness_of(key, index, before),
            None => push.map_or(before.without_window(), Readiness::Quiet),
        };
        let is_held_back = turn.is_some() && readiness.window().is_some();
        self.sessions.change_unmarked(key).readiness.set(readiness, key, &mut self.cx.timers);
        self.set_place(key, next.filter(|_| !is_held_back));
        if self.is_session_idle(key) {
            self.set_expiry(key, None);
            self.sessions.remove(key);
        }
    }

    /// A session stays ready whatever becomes first in its line, unless that needs another lane.
    fn readiness_carried_over(&self, key: SessionKey, next: Option<usize>) -> Readiness {
        let session = &self.sessions[key];
        let turn = next.map(|index| &session.line[index]).filter(|entry| !entry.is_child());
        let needs_another_lane = session
            .place
            .zip(turn)
            .is_some_and(|(place, entry)| self.lanes.is_ordinary_place_outside(place, entry.work.lane()));
        if session.line.has_ordinary() && !needs_another_lane { session.readiness } else { Readiness::NotYet }
    }

    pub(super) fn is_session_idle(&self, key: SessionKey) -> bool {
        let session = &self.sessions[key];
        session.runs.is_empty()
            && session.line.is_empty()
            && session.awaited_reply.is_none()
            && self.lingering.first_in(key).is_none()
            && !self.resets.holds(key)
    }

    /// The entry that the session is free to run next.
    pub(super) fn next_in_line(&self, key: SessionKey) -> Option<usize> {
        let session = &self.sessions[key];
        let next = match session.runs.last() {
            Some(&holder) => self.first_descendant(key, holder),
            None => session.line.next_up(),
        };
        next.filter(|_| self.session_obstacle(key).is_none())
    }

    /// What keeps a session from starting anything, other than its run.
    fn session_obstacle(&self, key: SessionKey) -> Option<Wait> {
        (self.session_paused_until(key).map(Wait::RateLimit))
            .or_else(|| self.lingering.first_in(key).map(Wait::Lingering))
            .or_else(|| self.sessions[key].awaited_reply.map(Wait::Reply))
            .or_else(|| self.resets.holds(key).then_some(Wait::Reset))
    }

    /// Puts the session in the lane of its `next` entry. It keeps a place that it has there.
    fn set_place(&mut self, key: SessionKey, next: Option<usize>) {
        let session = self.sessions.change_unmarked(key);
        match (next, session.place) {
            (Some(index), old) => {
                let wanted = wanted_by(&session.line[index], self.workers.take_the_turns);
                let settings: &Settings = &self.resolver.settings;
                session.place = Some(self.lanes.join(key, old, wanted, settings));
            }
            (None, Some(old)) => {
                session.place = None;
                self.lanes.leave(old);
            }
            (None, None) => {}
        }
    }

    /// What keeps every session from starting anything but children.
    pub(super) fn queue_obstacle(&self) -> Option<Wait> {
        if self.phase == Phase::HandingOver {
            Some(Wait::Handover)
        } else {
            self.interrupted.awaits_decision().then_some(Wait::Recovery)
        }
    }

    /// Why `entry`, which is in the session's line, has not started.
    pub(super) fn wait_reason(&self, key: SessionKey, entry: &Entry<P, T>) -> Wait {
        let session = &self.sessions[key];
        match (session.first_run(), session.place) {
            _ if entry.held => Wait::Held,
            (Some(run), _) if self.runs[run].is_steered_by(entry) && !self.must_yield_slot(run) => Wait::Steer(run),
            (Some(run), _) if !entry.is_child() => Wait::Run(run),
            (_, Some(_)) if self.cx.journal.is_failing() => Wait::Store,
            (_, Some(place)) => (self.queue_obstacle().filter(|_| !entry.is_child()))
                .unwrap_or_else(|| self.lanes.obstacle(place, &self.workers)),
            (_, None) => (self.session_obstacle(key))
                .or(session.runs.last().copied().map(Wait::Run))
                .unwrap_or(Wait::QuietWindow(session.readiness.window().map_or(self.cx.now, |window| window.until))),
        }
    }
}

/// What a turn that begins with `entry` needs.
pub(super) fn wanted_by<P, T>(entry: &Entry<P, T>, workers_take_the_turns: bool) -> Wanted<'_> {
    let agent = match &entry.work {
        Work::Message(message) if workers_take_the_turns => Some(message.agent()),
        _ => None,
    };
    Wanted { lane: entry.work.lane(), group: entry.work.group(), agent, class: entry.class() }
}
