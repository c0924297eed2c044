//! The active runs, in the order in which they started.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::{Index, IndexMut};
use std::time::Duration;

use smallvec::SmallVec;

use super::sequence::Sequence;
use super::{Entry, Lease, SessionKey, Slot};
use crate::store::{StoredQuestion, StoredRun};
use crate::{AbortReason, Activity, Call, Health, ItemId, Name, ReplyId, RunId, RunState, Steering, Time, Via, Work};

/// A run remembers this many of its latest calls that had a key, and those of its open questions.
const KEPT_CALLS: usize = 64;

#[derive(Debug)]
pub(crate) struct Run<P, T> {
    pub(crate) session: SessionKey,
    pub(crate) slot: Slot,
    pub(crate) started: Time,
    /// False while its start waits for a commit. Until then nobody outside knows of it.
    pub(crate) is_announced: bool,
    /// What it started with, then what it has taken since.
    pub(crate) entries: SmallVec<Entry<P, T>, 2>,
    pub(crate) started_with: usize,
    pub(crate) steering: Steering,
    /// A message was told that it would steer this run, and must hear if it does not.
    pub(crate) is_awaited_by_steers: bool,
    /// It may have changed something outside, so its messages are not safe to try again.
    pub(crate) has_acted: bool,
    /// Why it was asked to end, and when it is abandoned.
    pub(crate) abort: Option<(AbortReason, Time)>,
    pub(crate) activity: Activity,
    pub(crate) last_progress: Time,
    /// The run that awaits it: its parent, or the nearest ancestor that has not ended.
    pub(crate) parent: Option<RunId>,
    /// If a worker holds it.
    pub(crate) lease: Option<Box<Lease>>,
    rare: Option<Box<Rare<P, T>>>,
}

/// What most runs never have.
#[derive(Debug)]
pub(crate) struct Rare<P, T> {
    /// On their way to it, once a commit says so.
    pub(crate) unsent: Vec<Entry<P, T>>,
    /// Answers that wait until it has a slot again.
    pub(crate) pending_answers: Vec<Entry<P, T>>,
    /// How many batches of steers it has been given.
    pub(crate) steer_batches: u32,
    /// The streamed text that is charged to its owner.
    pub(crate) streamed_bytes: u64,
    pub(crate) preview_pieces: u32,
    /// When [`Timer::SubagentTimeout`](super::Timer::SubagentTimeout) is due.
    pub(crate) subagent_deadline: Option<Time>,
    /// Pushed to it.
    pub(crate) unconfirmed: Vec<Entry<P, T>>,
    /// Each active descendant that it awaits, with the child of its own that it comes from.
    pub(crate) active_children: BTreeMap<RunId, ItemId>,
    pub(crate) waiting_children: BTreeSet<ItemId>,
    pub(crate) questions: Vec<OpenQuestion>,
    /// When the first of those lapses.
    pub(crate) next_lapse: Option<Time>,
    pub(crate) calls: VecDeque<(Name, Call)>,
    /// What the watchdog last logged, and at what age.
    pub(crate) logged: Option<(Health, Duration)>,
}

#[derive(Debug)]
pub(crate) struct OpenQuestion {
    pub(crate) stored: StoredQuestion,
    /// The last message to have arrived when it was delivered. Its sender cannot have read it.
    pub(crate) delivered_after: ItemId,
    /// The run has its slot back, and the answer waits only for a commit.
    pub(crate) is_granted: bool,
}

impl<P, T> Default for Rare<P, T> {
    fn default() -> Self {
        Self {
            unsent: Vec::new(),
            pending_answers: Vec::new(),
            steer_batches: 0,
            streamed_bytes: 0,
            preview_pieces: 0,
            subagent_deadline: None,
            unconfirmed: Vec::new(),
            active_children: BTreeMap::new(),
            waiting_children: BTreeSet::new(),
            questions: Vec::new(),
            next_lapse: None,
            calls: VecDeque::new(),
            logged: None,
        }
    }
}

impl<P, T> Run<P, T> {
    pub(crate) fn new(session: SessionKey, slot: Slot, entries: SmallVec<Entry<P, T>, 2>, now: Time) -> Box<Self> {
        let first = &entries[0];
        Box::new(Self {
            session,
            slot,
            started: now,
            is_announced: false,
            started_with: entries.len(),
            steering: if first.message().is_some() && !first.is_child() { Steering::Seam } else { Steering::None },
            is_awaited_by_steers: false,
            has_acted: false,
            abort: None,
            activity: Activity::Other,
            last_progress: now,
            parent: first.work.parent(),
            lease: None,
            rare: None,
            entries,
        })
    }

    /// Stands for the run's route and owner.
    pub(crate) fn lead(&self) -> &Work<P> {
        &self.entries[0].work
    }

    pub(crate) fn first_batch(&self) -> &[Entry<P, T>] {
        &self.entries[..self.started_with]
    }

    pub(crate) fn attempt(&self) -> u32 {
        let standings = self.first_batch().iter().map(|entry| entry.standing);
        1 + standings.map(|standing| u32::from(standing.attempts) + u32::from(standing.restarts)).max().unwrap_or(0)
    }

    /// How each of its entries got there.
    pub(crate) fn via(&self, index: usize) -> Via {
        let entry = &self.entries[index];
        if entry.is_summarized() {
            Via::Summarized
        } else if entry.standing.answered.is_some() {
            Via::Answered
        } else if index >= self.started_with {
            Via::Steered
        } else if index == 0 || self.entries[index - 1].is_summarized() {
            Via::Started
        } else {
            Via::Merged
        }
    }

    /// Takes out its entries, each with how it got there.
    pub(crate) fn take_entries(&mut self) -> SmallVec<(Entry<P, T>, Via), 2> {
        let mut taken = SmallVec::new();
        while let Some(last) = self.entries.len().checked_sub(1) {
            let via = self.via(last);
            taken.push((self.entries.remove(last), via));
        }
        taken.reverse();
        taken
    }

    pub(crate) fn rare(&self) -> Option<&Rare<P, T>> {
        self.rare.as_deref()
    }

    pub(crate) fn rare_mut(&mut self) -> &mut Rare<P, T> {
        self.rare.get_or_insert_default()
    }

    /// Takes out what is `wanted` of all that it has been handed and has not taken.
    pub(crate) fn take_back(&mut self, mut wanted: impl FnMut(&Entry<P, T>) -> bool) -> Vec<Entry<P, T>> {
        let Some(rare) = &mut self.rare else { return Vec::new() };
        let mut taken: Vec<_> = rare.unconfirmed.extract_if(.., |entry| wanted(entry)).collect();
        taken.extend(rare.unsent.extract_if(.., |entry| wanted(entry)));
        taken.extend(rare.pending_answers.extract_if(.., |entry| wanted(entry)));
        taken
    }

    pub(crate) fn abort_reason(&self) -> Option<AbortReason> {
        self.abort.map(|(reason, _)| reason)
    }

    pub(crate) fn unsent(&self) -> &[Entry<P, T>] {
        self.rare().map_or(&[], |rare| &rare.unsent)
    }

    pub(crate) fn unconfirmed(&self) -> &[Entry<P, T>] {
        self.rare().map_or(&[], |rare| &rare.unconfirmed)
    }

    /// Every entry that it has or is about to have.
    pub(crate) fn all_entries(&self) -> impl Iterator<Item = &Entry<P, T>> {
        self.entries.iter().chain(self.unconfirmed()).chain(self.unsent()).chain(self.pending_answers())
    }

    pub(crate) fn pending_answers(&self) -> &[Entry<P, T>] {
        self.rare().map_or(&[], |rare| &rare.pending_answers)
    }

    /// Whether a question has a result that waits for a slot.
    pub(crate) fn awaits_slot(&self) -> bool {
        self.questions().iter().any(|open| open.stored.resolution.is_some() && !open.is_granted)
    }

    pub(crate) fn question_mut(&mut self, id: ReplyId) -> &mut OpenQuestion {
        self.rare_mut().questions.iter_mut().find(|open| open.stored.id == id).expect("the run has this question")
    }

    pub(crate) fn questions(&self) -> &[OpenQuestion] {
        self.rare().map_or(&[], |rare| &rare.questions)
    }

    /// Its questions that have neither an answer nor lapsed.
    pub(crate) fn unanswered(&self) -> impl Iterator<Item = &OpenQuestion> {
        self.questions().iter().filter(|open| open.stored.resolution.is_none())
    }

    pub(crate) fn active_children(&self) -> impl DoubleEndedIterator<Item = RunId> {
        self.rare().into_iter().flat_map(|rare| rare.active_children.keys().copied())
    }

    pub(crate) fn waiting_children(&self) -> impl Iterator<Item = ItemId> {
        self.rare().into_iter().flat_map(|rare| rare.waiting_children.iter().copied())
    }

    pub(crate) fn has_children(&self) -> bool {
        self.rare().is_some_and(|rare| !rare.active_children.is_empty() || !rare.waiting_children.is_empty())
    }

    /// What it last reported, unless it has a question open.
    pub(crate) fn doing(&self) -> Activity {
        if self.questions().iter().all(|open| open.is_granted) { self.activity } else { Activity::Person }
    }

    pub(crate) fn is_steered_by(&self, entry: &Entry<P, T>) -> bool {
        // An interrupted request that is retried must not pass for a correction of what came after it.
        let is_earlier = entry.standing.restarts > 0 && entry.item() < self.lead().item();
        entry.steers()
            && self.steering != Steering::None
            && self.abort.is_none()
            && !is_earlier
            && self.lead().may_share_run(&entry.work)
    }

    pub(crate) fn state(&self) -> RunState {
        match self.abort {
            Some((reason, _)) => RunState::Aborting(reason),
            None if self.has_children() && self.questions().is_empty() => RunState::AwaitingChildren,
            None => RunState::Doing(self.doing()),
        }
    }

    pub(crate) fn call(&self, key: &str) -> Option<&Call> {
        self.rare()?.calls.iter().find(|(known, _)| known == key).map(|(_, call)| call)
    }

    pub(crate) fn remember_call(&mut self, key: Name, call: Call) {
        let Rare { calls, questions, .. } = self.rare_mut();
        calls.retain(|(known, _)| *known != key);
        calls.push_back((key, call));
        let is_open = |id: &ReplyId| questions.binary_search_by_key(id, |open| open.stored.id).is_ok();
        while calls.len() > KEPT_CALLS + questions.len()
            && let Some(oldest) = calls.iter().position(|(_, call)| !matches!(call, Call::Reply(id) if is_open(id)))
        {
            calls.remove(oldest);
        }
    }

    /// Its call then counts as the latest, since the caller may yet have to ask for the answer again.
    pub(crate) fn close_question(&mut self, question: ReplyId) {
        let Rare { calls, questions, .. } = self.rare_mut();
        questions.retain(|open| open.stored.id != question);
        let asked = calls.iter().position(|(_, call)| *call == Call::Reply(question));
        if let Some(call) = asked.and_then(|index| calls.remove(index)) {
            calls.push_back(call);
        }
    }

    pub(crate) fn record(&self) -> StoredRun {
        let mut items = self.all_entries().map(|entry| entry.item());
        let messages = items.by_ref().take(self.started_with).collect();
        let abort = self.abort_reason();
        let preview_pieces = self.rare().map_or(0, |rare| rare.preview_pieces);
        let local = StoredRun { messages, later: items.collect(), abort, preview_pieces, ..StoredRun::default() };
        let Some(lease) = &self.lease else { return local };
        StoredRun {
            lease: Some(lease.leased.clone()),
            parent: self.parent,
            activity: self.activity,
            has_acted: self.has_acted,
            questions: self
                .questions()
                .iter()
                .filter(|open| !open.is_granted)
                .map(|open| open.stored.clone())
                .collect(),
            calls: self.rare().map(|rare| rare.calls.clone().into()).unwrap_or_default(),
            ..local
        }
    }
}

#[derive(Debug)]
pub(crate) struct Runs<P, T> {
    active: Sequence<Box<Run<P, T>>>,
    /// The run that has asked each open question.
    pub(crate) askers: BTreeMap<ReplyId, RunId>,
    /// The questions that have an answer which their run has yet to receive, by the session that the answer came from.
    pub(crate) answered: BTreeSet<(Name, ReplyId)>,
}

impl<P, T> Runs<P, T> {
    pub(crate) fn new() -> Self {
        Self { active: Sequence::default(), askers: BTreeMap::new(), answered: BTreeSet::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.active.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.active.is_empty()
    }

    pub(crate) fn insert(&mut self, id: RunId, run: Box<Run<P, T>>) {
        self.active.insert(id.0, run);
    }

    pub(crate) fn remove(&mut self, id: RunId) -> Option<Box<Run<P, T>>> {
        self.active.remove(id.0)
    }

    pub(crate) fn get(&self, id: RunId) -> Option<&Run<P, T>> {
        self.active.get(id.0).map(|run| &**run)
    }

    /// A run that the outside knows of, and so may report on.
    pub(crate) fn announced(&mut self, id: RunId) -> Option<&mut Run<P, T>> {
        self.active.get_mut(id.0).map(|run| &mut **run).filter(|run| run.is_announced)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (RunId, &Run<P, T>)> + Clone {
        self.active.iter().map(|(id, run)| (RunId(id), &**run))
    }

    /// The runs that are `wanted`, as a list that lets them be changed.
    pub(crate) fn ids(&self, wanted: impl Fn(&Run<P, T>) -> bool) -> Vec<RunId> {
        self.iter().filter(|(_, run)| wanted(run)).map(|(id, _)| id).collect()
    }

    /// `run` and all its active descendants.
    pub(crate) fn family(&self, run: Option<RunId>) -> impl Iterator<Item = RunId> {
        let mut pending: SmallVec<RunId, 4> = run.into_iter().collect();
        std::iter::from_fn(move || pending.pop().inspect(|&id| pending.extend(self[id].active_children().rev())))
    }

    /// `run`, the run that awaits it, and so on up.
    pub(crate) fn lineage(&self, run: Option<RunId>) -> impl Iterator<Item = RunId> {
        std::iter::successors(run, |&id| self[id].parent)
    }
}

impl<P, T> Index<RunId> for Runs<P, T> {
    type Output = Run<P, T>;

    fn index(&self, id: RunId) -> &Run<P, T> {
        self.get(id).expect("the run is active")
    }
}

impl<P, T> IndexMut<RunId> for Runs<P, T> {
    fn index_mut(&mut self, id: RunId) -> &mut Run<P, T> {
        self.active.get_mut(id.0).expect("the run is active")
    }
}
