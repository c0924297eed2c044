//! What is remembered of messages: their ids, by which redeliveries are told, and their answers.
//!
//! The id of a message that has no outcome is always in memory. When it ends, its id and outcome go to a log, whose
//! newest part is in memory too. A store has all of that log, and a second one of acknowledged answers. Both are
//! forgotten from their start: after the duplicate window, or sooner when they are over their limit.

mod ids;
mod periods;

use std::sync::Arc;
use std::time::Duration;

use self::ids::{Ids, Key};
use self::periods::Periods;
use super::{Context, Timer};
use crate::store::{Fact, FactKey, Forget, Log, Logged, StoredId};
use crate::{ItemId, Limit, Message, Name, Outcome, Reply, ReplyId, Route, RunResult, Settings, Time};

/// For this long an id counts toward its owner's share, and is not forgotten for one owner's sake.
const YOUTH: Duration = Duration::from_mins(20);

/// About what an id takes beside its names.
const ID_BYTES: usize = 64;

#[derive(Debug)]
pub(crate) struct History<P> {
    ids: Ids<P>,
    id_periods: Periods,
    answer_periods: Periods,
    /// The log of ids has been forgotten up to here.
    forgotten: u64,
    /// Up to here, only the store has it.
    left_to_store: u64,
    /// Up to here, the store has it.
    stored: u64,
    timer: Option<Time>,
}

impl StoredId {
    /// What is known of a message that has no outcome yet, if it has an id.
    fn of<P>(message: &Message<P>) -> Option<Self> {
        Some(Self {
            id: message.details().id.clone()?,
            session: message.session.clone(),
            route: message.route().clone(),
            owner: message.requester().owner.clone(),
            item: message.item,
            arrived: message.arrived,
            outcome: None,
            run: None,
            abort: None,
            reply: None,
            ended: None,
            lease_started: None,
        })
    }

    /// The same, with its outcome.
    pub fn ended<P>(message: &Message<P>, outcome: &Outcome, reply: Option<ReplyId>) -> Option<Self> {
        let mut ended = Self { outcome: Some(Name::new_static(outcome.name())), reply, ..Self::of(message)? };
        if let Outcome::Ran { run, via, result } = *outcome {
            ended.run = Some((run, via));
            ended.abort = if let RunResult::Aborted(reason) = result { Some(reason) } else { None };
        }
        Some(ended)
    }

    fn bytes(&self) -> u64 {
        let names = [&self.session, &self.id].into_iter().chain(self.route.names()).chain(&self.owner);
        (ID_BYTES + names.map(Name::len).sum::<usize>()) as u64
    }
}

impl<P> History<P> {
    pub(crate) fn new() -> Self {
        Self {
            ids: Ids::new(),
            id_periods: Periods::new(Log::Ids),
            answer_periods: Periods::new(Log::Answers),
            forgotten: 0,
            left_to_store: 0,
            stored: 0,
            timer: None,
        }
    }

    pub(crate) fn restore<T>(
        &mut self,
        mut newest: Vec<Logged<StoredId>>,
        facts: &[(FactKey, Fact)],
        settings: &Settings,
        cx: &Context<P, T>,
    ) {
        newest.sort_by_key(|logged| logged.number);
        self.stored = cx.numbers.id;
        self.id_periods.restore(facts, cx.numbers.id, cx.now);
        self.answer_periods.restore(facts, cx.numbers.reply, cx.now);
        if newest.len() as u64 >= settings.limits.remembered_ids && !self.id_periods.is_empty() {
            self.left_to_store = newest.first().map_or(self.stored, |first| first.number - 1);
        }
        newest.into_iter().for_each(|logged| self.ids.push_ended(logged));
    }

    // ---- Looking up

    pub(crate) fn open_count(&self) -> usize {
        self.ids.open_count()
    }

    pub(crate) fn ended_count(&self) -> usize {
        self.ids.ended_count()
    }

    /// The highest number in the log of ids that only the store has, if there is one.
    pub(crate) fn left_to_store(&self) -> Option<u64> {
        (self.left_to_store > self.forgotten).then_some(self.left_to_store)
    }

    pub(crate) fn find(&self, session: &str, route: Option<&Route>, id: &str) -> Option<StoredId> {
        let key = Key { session, id, route };
        self.ids.open(key).and_then(StoredId::of).or_else(|| self.ids.ended(key).cloned())
    }

    /// Whether only the store can tell if `message` is a duplicate.
    pub(crate) fn must_recall(&self, message: &Message<P>) -> bool {
        let is_unknown = |key| self.ids.open(key).is_none() && self.ids.ended(key).is_none();
        self.left_to_store().is_some() && Key::of(message).is_some_and(is_unknown)
    }

    /// The earlier message of which this one is a duplicate. `recalled` is what the store has under its id.
    pub(crate) fn original(&self, message: &Message<P>, recalled: &[StoredId], window: Duration) -> Option<ItemId> {
        let key = Key::of(message)?;
        if let Some(open) = self.ids.open(key) {
            return Some(open.item);
        }
        let from_store = || recalled.iter().filter(|ended| key.names(ended)).max_by_key(|ended| ended.item);
        let ended = self.ids.ended(key).or_else(from_store)?;
        (message.arrived < ended.ended.unwrap_or(ended.arrived) + window).then_some(ended.item)
    }

    // ---- Remembering

    pub(crate) fn open(&mut self, message: &Arc<Message<P>>) {
        self.ids.insert_open(message);
    }

    /// Forgets the id of a message that may be sent again.
    pub(crate) fn withdraw(&mut self, message: &Message<P>) {
        self.ids.remove_open(message);
    }

    pub(crate) fn close<T>(
        &mut self,
        message: &Message<P>,
        outcome: &Outcome,
        reply: Option<ReplyId>,
        lease_started: Option<Time>,
        settings: &Settings,
        cx: &mut Context<P, T>,
    ) {
        let Some(ended) = StoredId::ended(message, outcome, reply) else { return };
        let ended = StoredId { ended: Some(cx.now), lease_started, ..ended };
        self.ids.remove_open(message);
        if settings.duplicate_window.is_zero() {
            return;
        }
        cx.numbers.id += 1;
        let logged = Logged { number: cx.numbers.id, record: Arc::new(ended) };
        let limit = settings.limits.max(Limit::HistoryBytes);
        let is_new_period =
            self.id_periods.add(logged.number, logged.record.owner.as_ref(), logged.record.bytes(), limit, cx);
        cx.journal.record(|changes| changes.ids.push(logged.clone()));
        self.ids.push_ended(logged);
        if !cx.journal.has_store() {
            self.fit_in_memory(settings, false);
        }
        self.evict_past_share(Log::Ids, message, settings, cx);
        if is_new_period {
            self.prune(settings, cx);
        }
    }

    /// Evicts the oldest recent records of the sender of `message` while they exceed that owner's share.
    fn evict_past_share<T>(&mut self, log: Log, message: &Message<P>, settings: &Settings, cx: &mut Context<P, T>) {
        let Some(owner) = message.requester().confined_to() else { return };
        while settings.limits.check_share(Limit::HistoryBytes, self.periods(log).young_bytes_of(owner)).is_err()
            && let Some(through) = self.periods(log).refund_oldest_of(owner)
        {
            cx.journal.record(|changes| changes.forget.push(Forget { log, through, owner: Some(owner.clone()) }));
            if log == Log::Ids {
                self.ids.retain_ended(|logged| logged.number > through || logged.record.owner.as_ref() != Some(owner));
            }
        }
    }

    /// Adds the text of `reply` to the log of answers.
    pub(crate) fn keep_answer<T>(&mut self, reply: &Arc<Reply<P>>, settings: &Settings, cx: &mut Context<P, T>) {
        if !cx.journal.has_store() {
            return;
        }
        let bytes = reply.said_bytes();
        let logged = Logged { number: reply.id.get(), record: reply.clone() };
        cx.journal.record(|changes| changes.answers.push(logged));
        let limit = settings.limits.max(Limit::HistoryBytes);
        let is_new_period = self.answer_periods.add(reply.id.get(), reply.owner(), bytes, limit, cx);
        self.evict_past_share(Log::Answers, &reply.to, settings, cx);
        if is_new_period {
            self.prune(settings, cx);
        }
    }

    /// The store has these, so memory may let go of them. This is the only time when it does, so that no id leaves
    /// between a lookup in the store and its answer.
    pub(crate) fn note_stored(&mut self, ids: &[Logged<StoredId>], settings: &Settings) {
        self.stored = ids.last().map_or(self.stored, |last| last.number);
        self.fit_in_memory(settings, true);
    }

    fn fit_in_memory(&mut self, settings: &Settings, has_store: bool) {
        let through = if has_store { self.stored } else { u64::MAX };
        while self.ids.ended_count() as u64 > settings.limits.remembered_ids
            && let Some(oldest) = self.ids.pop_ended(through)
        {
            if has_store {
                self.left_to_store = oldest.number;
            } else {
                self.id_periods.refund(oldest.number, oldest.record.owner.as_ref(), oldest.record.bytes());
            }
        }
    }

    // ---- Forgetting

    /// Forgets what is out of date, then answers and the oldest ids while there are too many bytes.
    pub(crate) fn prune<T>(&mut self, settings: &Settings, cx: &mut Context<P, T>) {
        let window = settings.duplicate_window;
        let youth = YOUTH.min(window);
        for log in [Log::Answers, Log::Ids] {
            self.periods(log).mature(cx.now, youth);
            let mut through = self.periods(log).forget_older(window, cx);
            while self.id_periods.bytes() + self.answer_periods.bytes() > settings.limits.max(Limit::HistoryBytes)
                && let Some(last) = self.periods(log).forget_first(cx)
            {
                through = through.max(Some(last));
            }
            self.forget(log, through, cx);
        }
        let deadlines = [&self.id_periods, &self.answer_periods].map(|periods| periods.next_deadline(youth, window));
        cx.timers.reset(&mut self.timer, deadlines.into_iter().flatten().min(), Timer::History);
    }

    /// Forgets all that may give way, since the store is short of room.
    pub(crate) fn give_way<T>(&mut self, cx: &mut Context<P, T>) {
        let answers = std::iter::from_fn(|| self.answer_periods.forget_first(cx)).max();
        self.forget(Log::Answers, answers, cx);
        let ids = self.id_periods.forget_older(YOUTH, cx);
        self.forget(Log::Ids, ids, cx);
    }

    pub(crate) fn clear_owner<T>(&mut self, owner: &Name, cx: &mut Context<P, T>) {
        self.ids.retain_ended(|logged| logged.record.owner.as_ref() != Some(owner));
        for (log, through) in [(Log::Ids, cx.numbers.id), (Log::Answers, cx.numbers.reply)] {
            self.periods(log).refund_owner(owner);
            cx.journal.record(|changes| changes.forget.push(Forget { log, through, owner: Some(owner.clone()) }));
        }
    }

    fn forget<T>(&mut self, log: Log, through: Option<u64>, cx: &mut Context<P, T>) {
        let Some(through) = through else { return };
        cx.journal.record(|changes| changes.forget.push(Forget { log, through, owner: None }));
        if log == Log::Ids {
            self.forgotten = through;
            while self.ids.pop_ended(through).is_some() {}
        }
    }

    fn periods(&mut self, log: Log) -> &mut Periods {
        match log {
            Log::Ids => &mut self.id_periods,
            Log::Answers => &mut self.answer_periods,
        }
    }
}
