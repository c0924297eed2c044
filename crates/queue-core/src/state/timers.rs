//! Every deadline, collapsed into one for the host's timer.

use std::collections::BTreeSet;

use super::{Sender, SessionKey};
use crate::store::Paused;
use crate::{ItemId, ReplyId, RunId, Time};

/// What is due. Of those due at one moment, earlier kinds go first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    Abandon(RunId),
    /// A worker has been away for too long.
    Lease(RunId),
    Shutdown,
    /// The host has had its time to decide about interrupted messages.
    Recovery,
    Expiry(SessionKey),
    Unpause(Box<Paused>),
    /// A question of this run lapses.
    Question(RunId),
    /// An agent is taking too long to forget this session.
    Forget(SessionKey),
    /// A reply's attempt, its wait for the next, or its 24 hours are over.
    Reply(ReplyId),
    /// This sender may have another notice.
    Notice(Box<Sender>),
    /// Some ids or answers are old enough to be forgotten.
    History,
    /// With the first item in the line, so that sessions whose windows end together keep their order of arrival.
    Window(ItemId, SessionKey),
    /// No run times out before this. It is not moved when a run ends, which keeps starts and ends cheap.
    RunTimeout,
    /// A run in the lane `subagent` reaches its own timeout.
    SubagentTimeout(RunId),
    /// The store has not answered in time.
    StoreStall,
    /// The watchdog's next look.
    Look,
}

#[derive(Debug)]
pub(crate) struct Timers {
    all: BTreeSet<(Time, Timer)>,
    /// Kept apart, since every event asks for it.
    earliest: Time,
}

impl Timers {
    pub(super) fn new() -> Self {
        Self { all: BTreeSet::new(), earliest: Time::NEVER }
    }

    pub(crate) fn earliest(&self) -> Option<Time> {
        Some(self.earliest).filter(|&at| at != Time::NEVER)
    }

    pub(crate) fn is_due(&self, now: Time) -> bool {
        self.earliest <= now
    }

    pub(crate) fn set(&mut self, at: Time, timer: Timer) {
        self.earliest = self.earliest.min(at);
        self.all.insert((at, timer));
    }

    pub(crate) fn clear(&mut self, at: Time, timer: Timer) {
        self.all.remove(&(at, timer));
        self.find_earliest();
    }

    /// Moves a timer whose time its owner keeps in `noted`. `None` is a timer that is not set.
    pub(crate) fn reset(&mut self, noted: &mut Option<Time>, at: Option<Time>, timer: Timer) {
        if *noted == at {
            return;
        }
        if let Some(old) = std::mem::replace(noted, at) {
            self.clear(old, timer.clone());
        }
        if let Some(at) = at {
            self.set(at, timer);
        }
    }

    pub(crate) fn pop_due(&mut self, now: Time) -> Option<(Time, Timer)> {
        if !self.is_due(now) {
            return None;
        }
        let due = self.all.pop_first();
        self.find_earliest();
        due
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Time, &Timer)> {
        self.all.iter().map(|(at, timer)| (*at, timer))
    }

    fn find_earliest(&mut self) {
        self.earliest = self.all.first().map_or(Time::NEVER, |&(at, _)| at);
    }
}
