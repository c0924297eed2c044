//! What a lane and each of its groups has: a cap, the slots in use, and a gate for rate limits.

use crate::{Time, Wait};

/// Each class queues apart, since each gets slots on other terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    Ordinary,
    /// May use the slots that waiting parents lend.
    Child,
    /// Lets the other two go first, and leaves them a slot.
    Background,
}

pub(super) const CLASSES: [Class; 3] = [Class::Ordinary, Class::Child, Class::Background];

/// What an active run does with its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Working,
    /// It waits for children.
    Lent,
    /// It waits for a person.
    Released,
}

/// How many runs use their slot in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Counts {
    /// Working, and no children.
    working: usize,
    /// Working children. Each is in a lent slot, if there is one.
    borrowing: usize,
    lent: usize,
    /// Background runs that work or lend.
    pub(super) background: usize,
}

impl Counts {
    /// The slots that a turn of `class` cannot have.
    pub(super) fn taken(self, class: Class) -> usize {
        self.working + if class == Class::Child { self.borrowing } else { self.borrowing.max(self.lent) }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            working: self.working + other.working,
            borrowing: self.borrowing + other.borrowing,
            lent: self.lent + other.lent,
            background: self.background + other.background,
        }
    }

    /// Counts a run in, or with a negative `sign` out.
    pub(super) fn add(&mut self, class: Class, used: Use, sign: isize) {
        let count = match used {
            Use::Working if class == Class::Child => &mut self.borrowing,
            Use::Working => &mut self.working,
            Use::Lent => &mut self.lent,
            Use::Released => return,
        };
        *count = count.wrapping_add_signed(sign);
        if class == Class::Background {
            self.background = self.background.wrapping_add_signed(sign);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gate {
    Open,
    PausedUntil(Time),
    /// The pause is over, and the next run is the probe.
    Ajar,
    Probing,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Capacity {
    pub(super) cap: usize,
    pub(super) counts: Counts,
    pub(super) gate: Gate,
    /// Its ready turns and its runs. With none, it is forgotten.
    pub(super) members: usize,
}

impl Capacity {
    pub(super) fn new(cap: usize, paused_until: Option<Time>) -> Self {
        Self { cap, counts: Counts::default(), gate: paused_until.map_or(Gate::Open, Gate::PausedUntil), members: 0 }
    }

    pub(super) fn has_room(&self, class: Class) -> bool {
        self.counts.taken(class) < self.cap && matches!(self.gate, Gate::Open | Gate::Ajar)
    }

    /// Why the gate is shut, if it is.
    pub(super) fn pause(&self) -> Option<Wait> {
        match self.gate {
            Gate::PausedUntil(until) => Some(Wait::RateLimit(until)),
            Gate::Probing => Some(Wait::Probe),
            Gate::Open | Gate::Ajar => None,
        }
    }

    /// Lets a run through the gate, and says whether it is the probe.
    pub(super) fn enter(&mut self) -> bool {
        let is_probe = self.gate == Gate::Ajar;
        if is_probe {
            self.gate = Gate::Probing;
        }
        is_probe
    }

    /// Opens the gate, or leaves it to the next probe.
    pub(super) fn end_probe(&mut self, succeeded: bool) {
        if self.gate == Gate::Probing {
            self.gate = if succeeded { Gate::Open } else { Gate::Ajar };
        }
    }
}
