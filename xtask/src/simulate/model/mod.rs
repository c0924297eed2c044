//! What an outsider knows of the schedule from the steps and the actions so far.
//!
//! It follows every cap, pause and order exactly, which it can only do while each step has all of its effects at once.
//! So it gives up at the first step that brings in replies, workers, or a disk that is slow or full.

mod actions;
mod states;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Weak;
use std::time::Duration;

use queue_cli::sim::{Happening, RunStep, Sim, Speed, Step};
use queue_core::store::Held;
use queue_core::{Action, Activity, ItemId, Message, Mode, Name, Requester, Route, RunId, Scope, Settings, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Arriving,
    Waiting,
    Pushed(RunId),
    InRun(RunId),
    /// Kept in the store, having been in a run.
    Interrupted,
    Deferred,
}

/// A message or task that is not yet gone for good.
#[derive(Debug)]
struct Item {
    place: Place,
    session: Option<Name>,
    /// Tasks have none.
    route: Option<Route>,
    owner: Option<Name>,
    group: Option<Name>,
    lane: Name,
    /// The run that awaits it.
    parent: Option<RunId>,
    is_child: bool,
    is_background: bool,
    is_guest: bool,
    is_answer: bool,
    /// Its mode, for as long as it must keep its order of arrival among its like.
    ordered_as: Option<Mode>,
    has_own_mode: bool,
    arrived: Time,
    retries: u8,
    /// Its run has just met a rate limit, and it must be tried again.
    is_due_a_retry: bool,
    restarts: u8,
}

#[derive(Debug)]
struct Run {
    lead: ItemId,
    activity: Activity,
    is_aborted: bool,
    has_acted: bool,
    last_progress: Time,
}

#[derive(Debug, Default)]
pub(super) struct Model {
    settings: Settings,
    items: BTreeMap<ItemId, Item>,
    runs: BTreeMap<RunId, Run>,
    lingering: BTreeMap<RunId, Option<Name>>,
    holds: BTreeSet<(Name, Held)>,
    pauses: BTreeMap<(&'static str, Name), Time>,
    /// The latest arrival of each id, and when it was.
    ids: BTreeMap<(Name, Route, Name), (ItemId, Time)>,
    /// Whether any setting so far would let the core forget an id early.
    may_forget_ids: bool,
    /// What the last restart or a shutdown reported as interrupted, until it is retried or discarded.
    reported: BTreeSet<ItemId>,
    lent: Vec<Weak<Message>>,
    has_store: bool,
    is_shut_down: bool,
    /// In this step. With a store, a start that was decided before that is announced after it.
    has_run_resumed: bool,
    /// The first item of the run that finished last.
    last_lead: Option<ItemId>,
    /// The run that the current step names.
    subject: Option<RunId>,
}

impl Model {
    pub(crate) fn can_follow(step: &Step, happenings: &[Happening]) -> bool {
        // It does not say which messages were on their way.
        let withholds = happenings.iter().any(|happening| matches!(happening.action, Action::Withheld { .. }));
        !withholds && !matches!(step, Step::Outlet { .. } | Step::Close | Step::Disk(Speed::Full | Speed::Slow))
    }

    /// Notes which run the step names, and says whether the step comes too late for it.
    pub(crate) fn is_about_ended_run(&mut self, step: &Step, sim: &Sim) -> bool {
        self.subject = if let Step::Run(name, _) = step { sim.run(name).ok() } else { None };
        let may_linger = matches!(step, Step::Run(_, RunStep::Progress(_) | RunStep::Settle));
        let has_ended = |run| !(self.runs.contains_key(&run) || (may_linger && self.lingering.contains_key(&run)));
        self.subject.is_some_and(has_ended)
    }

    /// Takes in what the step itself says. `item` is the number that an arrival gets.
    pub(crate) fn before(&mut self, step: &Step, item: ItemId, sim: &Sim) {
        let blank = |lane: &str| Item {
            place: Place::Arriving,
            session: None,
            route: None,
            owner: None,
            group: None,
            lane: lane.into(),
            parent: None,
            is_child: false,
            is_background: false,
            is_guest: false,
            is_answer: false,
            ordered_as: None,
            has_own_mode: false,
            arrived: sim.now(),
            retries: 0,
            is_due_a_retry: false,
            restarts: 0,
        };
        self.has_run_resumed = false;
        if let (Step::Run(_, RunStep::Progress(Activity::Tool)), Some(run)) = (step, self.subject) {
            self.runs.entry(run).and_modify(|run| run.has_acted = true);
        }
        match step {
            Step::Config(settings) => {
                self.settings = (**settings).clone();
                self.may_forget_ids |= settings.duplicate_window < Duration::from_mins(20);
                self.may_forget_ids |= settings.limits.remembered_ids < 1000 && !self.has_store;
                self.forget_modes();
            }
            Step::Send { message, .. } => {
                let by = message.owner().map_or(Requester::ANONYMOUS, Requester::owner);
                let in_force = sim.machine().settings_in_force(message.session(), message.route().channel(), &by);
                let arrival = Item {
                    session: Some(message.session().into()),
                    route: Some(message.route().clone()),
                    owner: message.owner().map(Name::from),
                    group: message.group().map(Name::from),
                    ordered_as: Some(in_force.mode.value),
                    is_guest: message.requester().is_guest(),
                    ..blank(message.lane())
                };
                self.items.insert(item, arrival);
            }
            Step::Task { task, .. } => {
                let is_background = task.is_background();
                let (session, owner) = (task.session().map(Name::from), task.owner().map(Name::from));
                self.items.insert(
                    item,
                    Item { session, owner, group: task.group().map(Name::from), is_background, ..blank(task.lane()) },
                );
            }
            Step::Unpause => self.pauses.values_mut().for_each(|until| *until = sim.now()),
            Step::Run(_, RunStep::Settle) => self.subject.into_iter().for_each(|run| self.settle(run)),
            Step::Run(_, RunStep::Progress(_) | RunStep::Taken(_) | RunStep::Listen { on: true }) => {
                self.subject
                    .and_then(|run| self.runs.get_mut(&run))
                    .into_iter()
                    .for_each(|run| run.last_progress = sim.now());
            }
            Step::Reset { session } => {
                self.holds.retain(|(held, _)| held != session);
                let discarded = self.reported.extract_if(.., |id| self.items[id].session.as_ref() == Some(session));
                discarded.collect::<Vec<_>>().iter().for_each(|id| _ = self.items.remove(id));
                self.forget_modes();
            }
            Step::Resolve { retry, .. } => {
                let is_resolved = |id: &ItemId| sim.machine().interrupted().all(|message| message.item() != *id);
                for id in self.reported.extract_if(.., is_resolved).collect::<Vec<_>>() {
                    if let Some(item) = self.items.remove(&id).filter(|_| *retry) {
                        let (arrived, restarts) = (sim.now(), item.restarts + 1);
                        self.items
                            .insert(id, Item { place: Place::Waiting, ordered_as: None, arrived, restarts, ..item });
                    }
                }
            }
            Step::Shutdown(_) => self.is_shut_down = true,
            Step::Restart { .. } => self.restart(),
            _ => {}
        }
    }

    /// A change of settings may reorder what has no mode of its own.
    fn forget_modes(&mut self) {
        self.items.values_mut().filter(|item| !item.has_own_mode).for_each(|item| item.ordered_as = None);
    }

    fn settle(&mut self, run: RunId) {
        self.lingering.remove(&run);
    }

    fn restart(&mut self) {
        let had_store = std::mem::replace(&mut self.has_store, true);
        self.items.retain(|_, item| had_store && item.route.is_some());
        // An answer is no consent to a later run, so it ends.
        self.items.values_mut().filter(|item| item.is_answer).for_each(|item| item.restarts = u8::MAX);
        for item in self.items.values_mut() {
            item.place = match item.place {
                Place::Waiting | Place::Deferred => Place::Waiting,
                _ if item.restarts < self.settings.retry_interrupted => {
                    (item.restarts, item.ordered_as) = (item.restarts + 1, None);
                    Place::Waiting
                }
                // The core has yet to report it.
                _ => Place::Arriving,
            };
        }
        if !had_store {
            (self.holds, self.ids, self.pauses) = Default::default();
        }
        (self.runs, self.lingering, self.reported, self.is_shut_down) = Default::default();
    }

    fn is_held(&self, item: &Item) -> bool {
        let has = |over| item.session.clone().is_some_and(|session| self.holds.contains(&(session, over)));
        !item.is_child && (has(Held::Session) || (item.route.is_some() && has(Held::Owner(item.owner.clone()))))
    }

    fn is_paused(&self, item: &Item, now: Time) -> bool {
        let group = item.group.clone();
        let scopes =
            [(Scope::Session, item.session.clone()), (Scope::Group, group), (Scope::Lane, Some(item.lane.clone()))];
        scopes.into_iter().filter_map(|(scope, name)| self.pauses.get(&(scope.name(), name?))).any(|&until| now < until)
    }

    fn has_children(&self, run: RunId) -> bool {
        self.items.values().any(|item| item.parent == Some(run) && item.place != Place::Arriving)
    }

    /// How many of the runs that `counts` selects work and are no children, work and are children, and await children.
    fn runs_by_slot(&self, counts: impl Fn(&Item) -> bool) -> [usize; 3] {
        let mut counted = [0; 3];
        for (&id, run) in &self.runs {
            let lead = &self.items[&run.lead];
            let kind = if self.has_children(id) { 2 } else { usize::from(lead.is_child) };
            counted[kind] += usize::from(counts(lead) && run.activity != Activity::Person);
        }
        counted
    }

    /// A lent slot is free for a child, and is taken once, whether or not a child is in it.
    fn slots_taken(&self, item: &Item, counts: impl Fn(&Item) -> bool) -> usize {
        let [working, children, parents] = self.runs_by_slot(counts);
        working + children + if item.is_child { 0 } else { parents.saturating_sub(children) }
    }

    /// Of its lane, of its group's share or of all lanes.
    fn are_all_slots_working(&self, item: &Item) -> bool {
        let fill = |cap: Option<usize>, counts: &dyn Fn(&Item) -> bool| {
            let [working, children, _] = self.runs_by_slot(counts);
            cap.is_some_and(|cap| working + children >= cap)
        };
        let group_cap = item.group.as_ref().and_then(|group| self.settings.group_cap(group));
        fill(Some(self.settings.lane_cap(&item.lane)), &|other| other.lane == item.lane)
            || fill(group_cap, &|other| other.lane == item.lane && other.group == item.group)
            || fill(self.settings.max_total, &|_| true)
    }

    fn is_lane_full(&self, item: &Item) -> bool {
        let cap = self.settings.lane_cap(&item.lane);
        let is_in_background = |other: &Item| other.lane == item.lane && other.is_background;
        let leaves_none = item.is_background && cap >= 2 && self.slots_taken(item, is_in_background) >= cap - 1;
        leaves_none || self.slots_taken(item, |other| other.lane == item.lane) >= cap
    }

    fn is_group_full(&self, item: &Item) -> bool {
        let cap = item.group.as_ref().and_then(|group| self.settings.group_cap(group));
        let is_alike = |other: &Item| other.lane == item.lane && other.group == item.group;
        cap.is_some_and(|cap| self.slots_taken(item, is_alike) >= cap)
    }

    fn is_total_full(&self, item: &Item) -> bool {
        self.settings.max_total.is_some_and(|total| {
            let is_kept =
                total >= 2 && item.lane != "main" && self.slots_taken(item, |other| other.lane != "main") >= total - 1;
            let [working, children, _] = self.runs_by_slot(|_| true);
            let is_main_empty = self.slots_taken(item, |other| other.lane == "main") == 0;
            let has_own_slot = total >= 2 && item.lane == "main" && is_main_empty && working + children < total;
            is_kept || (!has_own_slot && self.slots_taken(item, |_| true) >= total)
        })
    }
}
