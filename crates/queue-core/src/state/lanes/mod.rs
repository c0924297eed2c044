//! Lanes: who holds their slots, and which ready session gets the next one.
//!
//! A session whose next turn is ready [joins](Lanes::join) that turn's lane, and gets a [`Place`] with a rising turn
//! number. [`Lanes::grant`] asks each lane that may have a slot for its next turn of each class, and takes the one
//! that has waited longest. The place then becomes a [`Slot`], which the run keeps until it ends.
//!
//! A lane, and a group's share of it, exist only while they have a place or a slot. `main` always does.

mod capacity;
mod lane;
mod ready;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use slab::Slab;

use self::capacity::{CLASSES, Capacity, Counts, Gate};
pub(crate) use self::capacity::{Class, Use};
use self::lane::Lane;
use self::ready::{Likeness, QueueKey};
use super::{PATIENCE, SessionKey, Workers};
use crate::store::Paused;
use crate::{LaneStatus, Name, RunId, Settings, Time, Wait, lane as names};

type LaneKey = u32;

const MAIN: LaneKey = 0;

/// What a turn needs.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub(crate) lane: &'a str,
    pub(crate) group: Option<&'a Name>,
    /// The agent whose worker it needs, or `None` if it runs in this process.
    pub(crate) agent: Option<&'a str>,
    pub(crate) class: Class,
}

/// A ready session's place. The lowest `turn` has waited longest, in any lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    turn: u64,
    lane: LaneKey,
    queue: QueueKey,
}

/// A run's slot.
#[derive(Debug)]
pub(crate) struct Slot {
    lane: LaneKey,
    group: Option<Name>,
    class: Class,
    used: Use,
    is_resuming: bool,
    /// The run is the first after a pause of its lane, or of its group.
    probes_lane: bool,
    probes_group: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Lanes {
    lanes: Slab<Lane>,
    by_name: BTreeMap<Name, LaneKey>,
    /// Every lane that may have a turn to offer, so that a grant looks at no full or empty one.
    candidates: Vec<LaneKey>,
    /// Of the lanes other than `main`.
    side_counts: Counts,
    pauses: BTreeMap<Paused, Time>,
    /// For each lane, the runs that wait to get their slot back, in order.
    resuming: BTreeMap<LaneKey, VecDeque<(RunId, Class, Option<Name>)>>,
    max_total: Option<usize>,
    last_turn: u64,
}

impl Lanes {
    pub(crate) fn new(settings: &Settings) -> Self {
        let mut lanes = Self { max_total: settings.max_total, ..Self::default() };
        lanes.open(names::MAIN, settings);
        lanes
    }

    pub(crate) fn reload(&mut self, settings: &Settings) {
        self.max_total = settings.max_total;
        self.change_each(|lane| {
            lane.capacity.cap = settings.lane_cap(&lane.name);
            for group in lane.groups.keys().cloned().collect::<Vec<_>>() {
                lane.change_group(&group, |share| share.cap = group_cap(&group, settings));
            }
        });
    }

    // ---- Places

    /// Puts a session at the back of a lane, unless its `old` place is in that lane: then it keeps its turn.
    pub(crate) fn join(
        &mut self,
        session: SessionKey,
        old: Option<Place>,
        wanted: Wanted,
        settings: &Settings,
    ) -> Place {
        let kept = old.filter(|old| self.lane(old.lane).name == wanted.lane);
        if let Some(kept) = kept
            && let Likeness { agent, class, group } = self.lane(kept.lane).ready.likeness(kept.queue)
            && (agent.as_deref(), *class, group.as_ref()) == (wanted.agent, wanted.class, wanted.group)
        {
            return kept;
        }
        // In before out, so that the lane and the group's share keep their gates.
        let lane = self.enrol(wanted, settings);
        if let Some(old) = old {
            self.leave(old);
        }
        self.last_turn += 1;
        let turn = kept.map_or(self.last_turn, |kept| kept.turn);
        let likeness =
            Likeness { agent: wanted.agent.map(Name::from), class: wanted.class, group: wanted.group.cloned() };
        let queue = self.lane_mut(lane).ready.join(likeness, turn, session);
        self.nominate(lane);
        Place { turn, lane, queue }
    }

    pub(crate) fn leave(&mut self, place: Place) {
        let ready = &mut self.lane_mut(place.lane).ready;
        let group = ready.likeness(place.queue).group.clone();
        ready.leave(place.queue, place.turn);
        self.strike_off(place.lane, group.as_ref());
    }

    /// Whether a place is for an ordinary turn, in another lane than that.
    pub(crate) fn is_ordinary_place_outside(&self, place: Place, lane: &str) -> bool {
        let own = self.lane(place.lane);
        own.name != lane && own.ready.likeness(place.queue).class == Class::Ordinary
    }

    /// Why a ready session has no slot.
    pub(crate) fn obstacle(&self, place: Place, workers: &Workers) -> Wait {
        let lane = self.lane(place.lane);
        if lane.capacity.cap == 0 || self.max_total == Some(0) {
            return Wait::LanePaused;
        }
        lane.obstacle(place.queue, workers).unwrap_or(Wait::TotalFull)
    }

    // ---- Slots

    pub(crate) fn may_grant(&self) -> bool {
        !self.candidates.is_empty()
    }

    /// Gives a slot to the next ready session that there is room for.
    pub(crate) fn grant(&mut self, only_children: bool, workers: &Workers) -> Option<(SessionKey, Slot)> {
        let place = self.choose(if only_children { &[Class::Child] } else { &CLASSES }, workers)?;
        let lane = self.lane_mut(place.lane);
        let Likeness { class, group, .. } = lane.ready.likeness(place.queue);
        let (class, group) = (*class, group.clone());
        lane.ready.rotate(place.queue);
        let session = lane.ready.leave(place.queue, place.turn);
        let probes_lane = lane.capacity.enter();
        let probes_group = group.as_ref().and_then(|group| lane.groups.get_mut(group)).is_some_and(Capacity::enter);
        let slot =
            Slot { lane: place.lane, group, class, used: Use::Working, is_resuming: false, probes_lane, probes_group };
        self.count(&slot, 1);
        Some((session, slot))
    }

    /// Adds a run to, or removes it from, those that wait to get their released `slot` back.
    pub(crate) fn set_resuming(&mut self, run: RunId, slot: &mut Slot, is_resuming: bool) {
        if std::mem::replace(&mut slot.is_resuming, is_resuming) == is_resuming {
            return;
        }
        let queue = self.resuming.entry(slot.lane).or_default();
        if is_resuming {
            queue.push_back((run, slot.class, slot.group.clone()));
        } else if let Some(index) = queue.iter().position(|&(other, ..)| other == run) {
            queue.remove(index);
        }
        self.resuming.retain(|_, queue| !queue.is_empty());
    }

    /// The first run that waits to get its slot back, and has capacity for it.
    pub(crate) fn next_resumable(&self) -> Option<RunId> {
        let mut lanes = self.resuming.iter().filter(|&(&key, _)| self.lane(key).capacity.has_room(Class::Child));
        lanes.find_map(|(&key, queue)| {
            let lane = self.lane(key);
            let has_capacity = |(_, class, group): &&(RunId, Class, Option<Name>)| {
                lane.has_room(*class)
                    && self.total_has_room(key, *class)
                    && group.as_ref().is_none_or(|group| lane.groups[group].has_room(*class))
            };
            queue.iter().find(has_capacity).map(|&(run, ..)| run)
        })
    }

    /// Whether a turn of another group waits for the lane of `slot`.
    pub(crate) fn has_other_group_waiting(&self, slot: &Slot, workers: &Workers) -> bool {
        let lane = self.lane(slot.lane);
        let is_resuming = self.resuming.get(&slot.lane).into_iter().flatten().any(|(.., group)| *group != slot.group);
        is_resuming
            || lane.ready.queues().any(|(queue, likeness)| {
                likeness.group != slot.group && lane.obstacle(queue, workers) != Some(Wait::GroupFull)
            })
    }

    /// A slot for a run that had one before a restart, over the cap if need be.
    pub(crate) fn occupy(&mut self, wanted: Wanted, settings: &Settings) -> Slot {
        let lane = self.enrol(wanted, settings);
        let Wanted { group, class, .. } = wanted;
        let slot = Slot {
            lane,
            group: group.cloned(),
            class,
            used: Use::Working,
            is_resuming: false,
            probes_lane: false,
            probes_group: false,
        };
        self.count(&slot, 1);
        slot
    }

    /// A run that stops waiting takes its slot back at once, over the cap if need be.
    pub(crate) fn set_use(&mut self, slot: &mut Slot, used: Use) {
        if slot.used != used {
            self.count(slot, -1);
            slot.used = used;
            self.count(slot, 1);
        }
    }

    pub(crate) fn free(&mut self, slot: &Slot) {
        self.count(slot, -1);
        self.strike_off(slot.lane, slot.group.as_ref());
    }

    /// If the run is a probe: opens its gates, or leaves them to the next probe.
    pub(crate) fn end_probe(&mut self, slot: &mut Slot, succeeded: bool) {
        if std::mem::take(&mut slot.probes_lane) {
            self.lane_mut(slot.lane).capacity.end_probe(succeeded);
            self.nominate(slot.lane);
        }
        if std::mem::take(&mut slot.probes_group)
            && let Some(group) = &slot.group
        {
            self.lane_mut(slot.lane).change_group(group, |share| share.end_probe(succeeded));
            self.nominate(slot.lane);
        }
    }

    // ---- Pauses

    pub(crate) fn pauses(&self) -> &BTreeMap<Paused, Time> {
        &self.pauses
    }

    pub(crate) fn paused_until(&self, paused: impl FnOnce() -> Option<Paused>) -> Option<Time> {
        if self.pauses.is_empty() { None } else { self.pauses.get(&paused()?).copied() }
    }

    /// Starts a pause, or with `None` ends one.
    pub(crate) fn set_pause(&mut self, paused: Paused, until: Option<Time>) {
        let gate = until.map_or(Gate::Ajar, Gate::PausedUntil);
        match &paused {
            Paused::Session(_) => {}
            Paused::Group(group) => self.change_each(|lane| _ = lane.change_group(group, |share| share.gate = gate)),
            Paused::Lane(name) => {
                if let Some(&key) = self.by_name.get(name) {
                    self.lane_mut(key).capacity.gate = gate;
                    self.nominate(key);
                }
            }
        }
        match until {
            Some(until) => self.pauses.insert(paused, until),
            None => self.pauses.remove(&paused),
        };
    }

    // ---- Looking up

    /// The runs that work, in all lanes.
    pub(crate) fn working(&self) -> usize {
        self.lane(MAIN).capacity.counts.plus(self.side_counts).taken(Class::Child)
    }

    pub(crate) fn status(&self, settings: &Settings) -> Vec<LaneStatus> {
        let mut all: Vec<_> = self.by_name.keys().chain(settings.lanes()).collect();
        all.sort_by_key(|&name| (name != names::MAIN, name));
        all.dedup();
        let describe = |name: &Name| {
            let lane = self.by_name.get(name).map(|&key| self.lane(key));
            let counts = lane.map(|lane| lane.capacity.counts).unwrap_or_default();
            let working = counts.taken(Class::Child);
            LaneStatus {
                name: name.clone(),
                cap: settings.lane_cap(name),
                working,
                lent: counts.taken(Class::Ordinary) - working,
                ready: lane.map_or(0, |lane| lane.ready.len()),
                paused_until: self.paused_until(|| Some(Paused::Lane(name.clone()))),
            }
        };
        all.into_iter().map(describe).collect()
    }

    /// Up to `limit` agents from each lane that have a turn ready.
    pub(crate) fn awaited_agents(&self, limit: usize) -> BTreeSet<&Name> {
        self.lanes.iter().flat_map(|(_, lane)| lane.ready.agents().take(limit)).map(|(agent, _)| agent).collect()
    }

    pub(crate) fn ready_for(&self, agent: &Name) -> usize {
        self.lanes.iter().map(|(_, lane)| lane.ready.sessions_for(agent)).sum()
    }

    /// Checks the counts against the `slots` of all runs and the number of sessions that have a place.
    pub(crate) fn check_invariants<'a>(
        &self,
        slots: impl Iterator<Item = &'a Slot> + Clone,
        places: usize,
    ) -> Result<(), &'static str> {
        for (key, lane) in &self.lanes {
            let own = || slots.clone().filter(|slot| slot.lane as usize == key);
            let mut counts = Counts::default();
            own().for_each(|slot| counts.add(slot.class, slot.used, 1));
            if counts != lane.capacity.counts || lane.capacity.members != own().count() + lane.ready.len() {
                return Err("a lane's counts are wrong");
            } else if lane.may_offer() && !self.candidates.contains(&(key as LaneKey)) {
                return Err("a lane with a turn and a slot is passed over");
            }
        }
        let ready: usize = self.lanes.iter().map(|(_, lane)| lane.ready.len()).sum();
        if ready == places { Ok(()) } else { Err("the lanes and the sessions disagree about their places") }
    }

    // ---- The rest is private

    /// The turn that has waited longest of those that the lanes offer. Background work goes last, until its
    /// patience runs out.
    fn choose(&mut self, classes: &[Class], workers: &Workers) -> Option<Place> {
        let lanes = &mut self.lanes;
        self.candidates.retain(|&key| {
            let lane = &mut lanes[key as usize];
            lane.is_candidate = lane.may_offer();
            lane.is_candidate
        });
        let mut foreground = None;
        let mut background = None;
        for index in 0..self.candidates.len() {
            let key = self.candidates[index];
            for &class in classes {
                let lane = self.lane(key);
                if lane.ready.has(class) && lane.has_room(class) && self.total_has_room(key, class) {
                    let offer = self.lane_mut(key).offer(class, workers);
                    let offer = offer.map(|(turn, queue)| Place { turn, lane: key, queue });
                    let oldest = if class == Class::Background { &mut background } else { &mut foreground };
                    *oldest = offer.into_iter().chain(*oldest).min();
                }
            }
        }
        let Some(background) = background else { return foreground };
        let passes = &mut self.lane_mut(background.lane).passes;
        let yields = foreground.is_some() && *passes < PATIENCE;
        *passes = if yields { *passes + 1 } else { 0 };
        if yields { foreground } else { Some(background) }
    }

    fn total_has_room(&self, lane: LaneKey, class: Class) -> bool {
        let Some(max) = self.max_total else { return true };
        let main = self.lane(MAIN).capacity.counts;
        let all = main.plus(self.side_counts);
        let keeps_one_for_main = max >= 2;
        if lane == MAIN {
            // However many parents wait in other lanes, the slot that is kept for `main` is not theirs.
            all.taken(class) < max || (keeps_one_for_main && main.taken(class) == 0 && all.taken(Class::Child) < max)
        } else {
            all.taken(class) < max && !(keeps_one_for_main && self.side_counts.taken(class) >= max - 1)
        }
    }

    fn count(&mut self, slot: &Slot, sign: isize) {
        if slot.lane != MAIN {
            self.side_counts.add(slot.class, slot.used, sign);
        }
        let lane = self.lane_mut(slot.lane);
        lane.capacity.counts.add(slot.class, slot.used, sign);
        if let Some(group) = &slot.group {
            lane.change_group(group, |share| share.counts.add(slot.class, slot.used, sign));
        }
        self.nominate(slot.lane);
    }

    /// Counts a new member of a lane and of its group's share, and makes them if need be.
    fn enrol(&mut self, wanted: Wanted, settings: &Settings) -> LaneKey {
        let key = if wanted.lane == names::MAIN { MAIN } else { self.open(wanted.lane, settings) };
        self.lane_mut(key).capacity.members += 1;
        if let Some(group) = wanted.group {
            let paused_until = self.paused_until(|| Some(Paused::Group(group.clone())));
            let new = || Capacity::new(group_cap(group, settings), paused_until);
            self.lane_mut(key).groups.entry(group.clone()).or_insert_with(new).members += 1;
        }
        key
    }

    /// The reverse, which forgets what has no member left.
    fn strike_off(&mut self, key: LaneKey, group: Option<&Name>) {
        let lane = self.lane_mut(key);
        lane.capacity.members -= 1;
        if let Some(group) = group {
            lane.change_group(group, |share| share.members -= 1);
        }
        if lane.capacity.members == 0 && key != MAIN {
            self.by_name.remove(&self.lanes.remove(key as usize).name);
            self.candidates.retain(|&other| other != key);
            if self.lanes.len() == 1 && super::is_oversized(1, self.lanes.capacity()) {
                self.lanes.shrink_to_fit();
            }
        }
    }

    fn open(&mut self, name: &str, settings: &Settings) -> LaneKey {
        let paused_until = self.paused_until(|| Some(Paused::Lane(name.into())));
        *self.by_name.entry(name.into()).or_insert_with(|| {
            self.lanes.insert(Lane::new(name.into(), Capacity::new(settings.lane_cap(name), paused_until))) as LaneKey
        })
    }

    fn nominate(&mut self, key: LaneKey) {
        let lane = self.lane_mut(key);
        if !lane.is_candidate && lane.may_offer() {
            lane.is_candidate = true;
            self.candidates.push(key);
        }
    }

    fn change_each(&mut self, mut change: impl FnMut(&mut Lane)) {
        for key in self.by_name.values().copied().collect::<Vec<_>>() {
            change(self.lane_mut(key));
            self.nominate(key);
        }
    }

    fn lane(&self, key: LaneKey) -> &Lane {
        &self.lanes[key as usize]
    }

    fn lane_mut(&mut self, key: LaneKey) -> &mut Lane {
        &mut self.lanes[key as usize]
    }
}

fn group_cap(group: &str, settings: &Settings) -> usize {
    settings.group_cap(group).unwrap_or(usize::MAX)
}
