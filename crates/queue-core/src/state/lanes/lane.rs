//! One lane: its slots, each group's share of them, and the sessions that wait for one.

use std::collections::BTreeMap;

use super::capacity::{Capacity, Class};
use super::ready::{Likeness, QueueKey, Ready};
use crate::state::Workers;
use crate::{Name, Wait};

#[derive(Debug)]
pub(super) struct Lane {
    pub(super) name: Name,
    pub(super) capacity: Capacity,
    /// The groups that have a turn ready or a run here.
    pub(super) groups: BTreeMap<Name, Capacity>,
    pub(super) ready: Ready,
    /// How many turns have gone ahead of its background work.
    pub(super) passes: u8,
    /// Whether it is among `Lanes::candidates`.
    pub(super) is_candidate: bool,
}

impl Lane {
    pub(super) fn new(name: Name, capacity: Capacity) -> Self {
        Self { name, capacity, groups: BTreeMap::new(), ready: Ready::new(), passes: 0, is_candidate: false }
    }

    pub(super) fn has_room(&self, class: Class) -> bool {
        let Capacity { cap, counts, .. } = self.capacity;
        let would_shut_people_out = class == Class::Background && cap >= 2 && counts.background + 1 >= cap;
        self.capacity.has_room(class) && !would_shut_people_out
    }

    /// Whether it has a turn ready and a slot that some turn could have. No class has more room than a child.
    pub(super) fn may_offer(&self) -> bool {
        self.capacity.has_room(Class::Child) && self.ready.len() > 0
    }

    /// The turn of `class` that has waited longest, of those that are next for an agent that can take one.
    pub(super) fn offer(&mut self, class: Class, workers: &Workers) -> Option<(u64, QueueKey)> {
        let Self { ready, groups, .. } = self;
        let has_room = |group: &Name| groups[group].has_room(class);
        let local = ready.next(None, class, has_room);
        if ready.agents().len() == 0 {
            return local;
        }
        // Senders can name any number of agents, and workers too, so go through whichever are fewer.
        let agents: smallvec::SmallVec<Name, 2> = if ready.agents().len() < workers.wanted().len() {
            ready.agents().map(|(agent, _)| agent).filter(|agent| workers.want(agent)).cloned().collect()
        } else {
            workers.wanted().cloned().collect()
        };
        agents.iter().filter_map(|agent| ready.next(Some(agent), class, has_room)).chain(local).min()
    }

    /// Changes a group's share, after which it may have room for what it had none for.
    pub(super) fn change_group<R>(&mut self, group: &Name, change: impl FnOnce(&mut Capacity) -> R) -> Option<R> {
        let share = self.groups.get_mut(group)?;
        let result = change(share);
        if share.members == 0 {
            self.groups.remove(group);
        } else if share.has_room(Class::Child) {
            self.ready.step_in(group);
        }
        Some(result)
    }

    /// Why the turns in that queue have no slot, unless it is for the cap on all lanes.
    pub(super) fn obstacle(&self, queue: QueueKey, workers: &Workers) -> Option<Wait> {
        let Likeness { agent, class, group } = self.ready.likeness(queue);
        let share = group.as_ref().map(|group| &self.groups[group]);
        if let Some(pause) = share.and_then(Capacity::pause).or(self.capacity.pause()) {
            Some(pause)
        } else if agent.as_ref().is_some_and(|agent| !workers.want(agent)) {
            Some(Wait::Worker)
        } else if share.is_some_and(|share| !share.has_room(*class)) {
            Some(Wait::GroupFull)
        } else {
            (!self.has_room(*class)).then_some(Wait::LaneFull)
        }
    }
}
