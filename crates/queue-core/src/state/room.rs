//! Counts all that senders make the queue keep, in total and for each owner.

use super::NameMap;
use crate::{DropReason, Limit, Limits, Name, OwnerStatus};

/// About what an override, a hold or a memo takes beside its names.
const RECORD_BYTES: u64 = 64;

/// An amount of each thing that has a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    /// Messages and tasks, wherever they are.
    pub(crate) items: u64,
    pub(crate) overrides: u64,
    pub(crate) holds: u64,
    pub(crate) bytes: u64,
}

impl Usage {
    pub(crate) fn of_item(bytes: u64) -> Self {
        Self { items: 1, ..Self::of_bytes(bytes) }
    }

    pub(crate) fn of_bytes(bytes: u64) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// A small record of that session and owner.
    pub(crate) fn of_record(session: &str, owner: Option<&Name>) -> Self {
        Self::of_bytes(RECORD_BYTES + (session.len() + owner.map_or(0, Name::len)) as u64)
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            items: operation(self.items, other.items),
            overrides: operation(self.overrides, other.overrides),
            holds: operation(self.holds, other.holds),
            bytes: operation(self.bytes, other.bytes),
        }
    }

    /// Checks what there would be with `more`, against each limit that `more` adds to.
    fn check(self, more: Self, check: impl Fn(Limit, u64) -> Result<(), DropReason>) -> Result<(), DropReason> {
        let then = self.plus(more);
        if more.items > 0 {
            check(Limit::Waiting, then.items)?;
        }
        if more.overrides > 0 {
            check(Limit::Overrides, then.overrides)?;
        }
        if more.holds > 0 {
            check(Limit::Overrides, then.holds)?;
        }
        check(Limit::WaitingBytes, then.bytes)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Room {
    total: Usage,
    /// The items that are in a line.
    pub(super) waiting: usize,
    owners: NameMap<Usage>,
}

impl Room {
    pub(crate) fn total(&self) -> Usage {
        self.total
    }

    pub(crate) fn waiting(&self) -> usize {
        self.waiting
    }

    pub(crate) fn of(&self, owner: &Name) -> Usage {
        self.owners.get(owner).copied().unwrap_or_default()
    }

    pub(crate) fn charge(&mut self, owner: Option<&Name>, usage: Usage) {
        self.total = self.total.plus(usage);
        if let Some(owner) = owner {
            let own = self.owners.entry(owner.clone()).or_default();
            *own = own.plus(usage);
        }
    }

    pub(crate) fn refund(&mut self, owner: Option<&Name>, usage: Usage) {
        self.total = self.total.combine(usage, u64::saturating_sub);
        let Some(owner) = owner else { return };
        let Some(own) = self.owners.get_mut(owner) else { return };
        *own = own.combine(usage, u64::saturating_sub);
        if *own == Usage::default() {
            self.owners.remove(owner);
            if super::is_oversized(self.owners.len(), self.owners.capacity()) {
                self.owners.shrink_to(self.owners.len() * 2);
            }
        }
    }

    /// Whether `more` fits, and also within the share of the owner that it is `confined` to.
    pub(crate) fn check(&self, limits: &Limits, confined: Option<&Name>, more: Usage) -> Result<(), DropReason> {
        let total = Usage { items: self.waiting as u64, ..self.total };
        total.check(more, |limit, amount| limits.check(limit, amount))?;
        confined.map_or(Ok(()), |owner| self.of(owner).check(more, |limit, amount| limits.check_share(limit, amount)))
    }

    /// Whether `more` would fit if nothing else were kept.
    pub(crate) fn could_fit(limits: &Limits, confined: Option<&Name>, more: Usage) -> bool {
        Self::default().check(limits, confined, more).is_ok()
    }

    /// The owners who take the most bytes, the greatest first.
    pub(crate) fn greatest_owners(&self, limit: usize) -> Vec<OwnerStatus> {
        #[expect(clippy::disallowed_methods, reason = "they are sorted")]
        let mut all: Vec<_> =
            self.owners.iter().map(|(owner, usage)| (std::cmp::Reverse(usage.bytes), owner)).collect();
        if limit < all.len() {
            all.select_nth_unstable(limit);
            all.truncate(limit);
        }
        all.sort_unstable();
        all.into_iter().map(|(_, owner)| self.describe(owner)).collect()
    }

    pub(crate) fn describe(&self, owner: &Name) -> OwnerStatus {
        let Usage { items, overrides, holds, bytes } = self.of(owner);
        OwnerStatus { owner: owner.clone(), items, overrides, holds, bytes }
    }
}
