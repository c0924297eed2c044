//! The sessions that wait for a slot in one lane.
//!
//! Sessions that are alike in agent, class and group stand in one first-in, first-out queue. For each agent and
//! class, the queues of the groups take turns in a rotation. A queue whose group turns out to have no room steps out
//! of its rotation until that group has some, so no blocked work is looked at twice.

use std::collections::{BTreeMap, BTreeSet};

use slab::Slab;

use super::Class;
use crate::Name;
use crate::state::SessionKey;
use crate::state::sequence::Sequence;

pub(super) type QueueKey = u32;

/// The queue of most turns. It always exists, and is found without a search.
const PLAIN: QueueKey = 0;

/// What the sessions in one queue have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Likeness {
    /// The agent whose worker it needs, or `None` if it runs in this process.
    pub(super) agent: Option<Name>,
    pub(super) class: Class,
    pub(super) group: Option<Name>,
}

const PLAIN_LIKENESS: Likeness = Likeness { agent: None, class: Class::Ordinary, group: None };

#[derive(Debug)]
struct Queue {
    likeness: Likeness,
    /// By their turns.
    sessions: Sequence<SessionKey>,
    /// Its number in its rotation, unless it is empty or has stepped out.
    seat: Option<u64>,
}

/// One agent's rotations, one for each class.
#[derive(Debug, Default)]
struct Rotations {
    by_class: [Sequence<QueueKey>; 3],
    sessions: usize,
}

#[derive(Debug)]
pub(super) struct Ready {
    queues: Slab<Queue>,
    by_likeness: BTreeMap<Likeness, QueueKey>,
    local: Rotations,
    by_agent: BTreeMap<Name, Rotations>,
    /// The queues that have stepped out, by group.
    stepped_out: BTreeSet<(Name, QueueKey)>,
    per_class: [usize; 3],
    last_seat: u64,
}

impl Ready {
    pub(super) fn new() -> Self {
        let mut queues = Slab::with_capacity(1);
        queues.insert(Queue { likeness: PLAIN_LIKENESS, sessions: Sequence::default(), seat: None });
        Self {
            queues,
            by_likeness: BTreeMap::new(),
            local: Rotations::default(),
            by_agent: BTreeMap::new(),
            stepped_out: BTreeSet::new(),
            per_class: [0; 3],
            last_seat: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.per_class.iter().sum()
    }

    pub(super) fn has(&self, class: Class) -> bool {
        self.per_class[class as usize] > 0
    }

    pub(super) fn likeness(&self, key: QueueKey) -> &Likeness {
        &self.queues[key as usize].likeness
    }

    /// The queues in which a session waits.
    pub(super) fn queues(&self) -> impl Iterator<Item = (QueueKey, &Likeness)> {
        let keys = [PLAIN].into_iter().chain(self.by_likeness.values().copied());
        keys.filter(|&key| !self.queues[key as usize].sessions.is_empty()).map(|key| (key, self.likeness(key)))
    }

    /// The agents that turns wait for, each with how many.
    pub(super) fn agents(&self) -> impl ExactSizeIterator<Item = (&Name, usize)> {
        self.by_agent.iter().map(|(agent, rotations)| (agent, rotations.sessions))
    }

    pub(super) fn sessions_for(&self, agent: &Name) -> usize {
        self.by_agent.get(agent).map_or(0, |rotations| rotations.sessions)
    }

    pub(super) fn join(&mut self, likeness: Likeness, turn: u64, session: SessionKey) -> QueueKey {
        self.per_class[likeness.class as usize] += 1;
        rotations_mut(&mut self.local, &mut self.by_agent, likeness.agent.as_ref()).sessions += 1;
        let key = if likeness == PLAIN_LIKENESS { PLAIN } else { self.open(likeness) };
        let queue = &mut self.queues[key as usize];
        queue.sessions.insert(turn, session);
        if queue.sessions.len() == 1 {
            self.seat(key);
        }
        key
    }

    pub(super) fn leave(&mut self, key: QueueKey, turn: u64) -> SessionKey {
        let queue = &mut self.queues[key as usize];
        let session = queue.sessions.remove(turn).expect("a place is left once");
        self.per_class[queue.likeness.class as usize] -= 1;
        rotations_mut(&mut self.local, &mut self.by_agent, queue.likeness.agent.as_ref()).sessions -= 1;
        if queue.sessions.is_empty() {
            self.close(key);
        }
        session
    }

    /// Sends a queue to the back of its rotation, as it is about to have its turn.
    pub(super) fn rotate(&mut self, key: QueueKey) {
        if self.rotation(key).len() > 1 {
            self.unseat(key);
            self.seat(key);
        }
    }

    /// The turn that is next for that agent and class, of the groups that have room, and its queue.
    pub(super) fn next(
        &mut self,
        agent: Option<&Name>,
        class: Class,
        has_room: impl Fn(&Name) -> bool,
    ) -> Option<(u64, QueueKey)> {
        loop {
            let rotations = agent.map_or(Some(&self.local), |agent| self.by_agent.get(agent))?;
            let (_, &key) = rotations.by_class[class as usize].first()?;
            let queue = &self.queues[key as usize];
            match &queue.likeness.group {
                Some(group) if !has_room(group) => {
                    self.stepped_out.insert((group.clone(), key));
                    self.unseat(key);
                }
                _ => return queue.sessions.first().map(|(turn, _)| (turn, key)),
            }
        }
    }

    /// Lets a group's queues back in, since it may have room again.
    pub(super) fn step_in(&mut self, group: &Name) {
        let range = (group.clone(), 0)..=(group.clone(), QueueKey::MAX);
        let keys: Vec<_> = self.stepped_out.extract_if(range, |_| true).map(|(_, key)| key).collect();
        keys.into_iter().for_each(|key| self.seat(key));
    }

    fn open(&mut self, likeness: Likeness) -> QueueKey {
        *self.by_likeness.entry(likeness).or_insert_with_key(|likeness| {
            self.queues.insert(Queue { likeness: likeness.clone(), sessions: Sequence::default(), seat: None })
                as QueueKey
        })
    }

    fn close(&mut self, key: QueueKey) {
        self.unseat(key);
        if key == PLAIN {
            return;
        }
        let likeness = self.queues.remove(key as usize).likeness;
        self.by_likeness.remove(&likeness);
        if let Some(agent) = likeness.agent.filter(|agent| self.sessions_for(agent) == 0) {
            self.by_agent.remove(&agent);
        }
        if let Some(group) = likeness.group {
            self.stepped_out.remove(&(group, key));
        }
        if self.queues.len() == 1 && crate::state::is_oversized(1, self.queues.capacity()) {
            self.queues.shrink_to_fit();
        }
    }

    fn rotation(&mut self, key: QueueKey) -> &mut Sequence<QueueKey> {
        let Likeness { agent, class, .. } = &self.queues[key as usize].likeness;
        &mut rotations_mut(&mut self.local, &mut self.by_agent, agent.as_ref()).by_class[*class as usize]
    }

    fn seat(&mut self, key: QueueKey) {
        self.last_seat += 1;
        let seat = self.last_seat;
        self.queues[key as usize].seat = Some(seat);
        self.rotation(key).insert(seat, key);
    }

    fn unseat(&mut self, key: QueueKey) {
        if let Some(seat) = self.queues[key as usize].seat.take() {
            self.rotation(key).remove(seat);
        }
    }
}

fn rotations_mut<'a>(
    local: &'a mut Rotations,
    by_agent: &'a mut BTreeMap<Name, Rotations>,
    agent: Option<&Name>,
) -> &'a mut Rotations {
    agent.map_or(local, |agent| by_agent.entry(agent.clone()).or_default())
}
