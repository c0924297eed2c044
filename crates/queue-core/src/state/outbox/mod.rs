//! Every reply that has not been acknowledged.
//!
//! ```text
//! Unstored ──► Behind ──► Offered ──► Out ──► (acknowledged, and removed)
//!                ▲     (for bridges)   │
//!                │          └─ Resting ◄┘ after a failure
//!                └─ Undelivered ◄─ after 24 hours, or when it is hopeless
//! ```
//!
//! Only the first reply of a chain gets past `Behind`, and only that one has a timer.

mod bridges;
mod chains;
mod notices;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use self::bridges::Bridges;
use self::chains::{ChainHash, Chains};
pub(crate) use self::notices::{Notices, Sender};
use super::sequence::Sequence;
use super::{Context, Timer, Usage};
use crate::reply::AttemptLease;
use crate::store::Write;
use crate::{
    Action, Connection, Delivery, Message, Name, Outlet, Reply, ReplyId, Retry, Settings, TakeId, TakeReplies, Time,
};

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_mins(5);
const LONGEST_ATTEMPT: Duration = crate::DELIVERY_ATTEMPT_TIMEOUT;

/// One answer to a bridge takes no more replies once it has this many bytes.
const TAKE_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Unstored,
    Behind,
    /// It waits for a bridge, at most until then.
    Offered(Time),
    /// An attempt is under way, at most until then, perhaps with the bridge on that connection.
    Out(Time, Option<Connection>),
    /// Its bridge has lost the connection, and has until then to come back.
    Detached(Time),
    /// The next attempt comes then.
    Resting(Time),
    /// This process will not deliver it: it is closing, or has no outlet.
    Left,
    Undelivered,
}

impl Stage {
    fn deadline(self) -> Option<Time> {
        match self {
            Self::Offered(until) | Self::Out(until, _) | Self::Detached(until) | Self::Resting(until) => Some(until),
            Self::Unstored | Self::Behind | Self::Left | Self::Undelivered => None,
        }
    }
}

/// What a reply's timer means for the machine.
pub(crate) enum Due {
    /// Its attempt has taken too long.
    TimedOut,
    /// Its bridge has not come back.
    LeaseExpired,
    /// No bridge has taken it within its TTL.
    Untaken,
}

#[derive(Debug)]
struct Kept<P> {
    reply: Arc<Reply<P>>,
    chain: ChainHash,
    delivery: Delivery,
    stage: Stage,
}

impl<P> Kept<P> {
    fn is_given_up_at(&self, ttl: Duration) -> Time {
        self.delivery.resent.unwrap_or(self.reply.made) + ttl
    }
}

/// How long a queue that is closing goes on trying.
#[derive(Clone, Copy, Debug)]
struct Patience {
    until: Time,
    /// Or that long after the reply was made, if that is later.
    for_each: Duration,
}

#[derive(Debug)]
pub(crate) struct Outbox<P> {
    pub(crate) outlet: Outlet,
    ttl: Duration,
    lease: Duration,
    all: Sequence<Box<Kept<P>>>,
    chains: Chains<P>,
    bridges: Bridges,
    /// Each reply is in one of these three. A seen one is also listed under its owner.
    unseen: Sequence<()>,
    seen: BTreeSet<ReplyId>,
    undelivered: BTreeSet<ReplyId>,
    seen_by_owner: BTreeSet<(Name, ReplyId)>,
    left: usize,
    patience: Option<Patience>,
}

impl<P: Send + Sync + 'static> Outbox<P> {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            ttl: settings.reply_ttl,
            lease: settings.lease,
            outlet: Outlet::None,
            all: Sequence::default(),
            chains: Chains::new(),
            bridges: Bridges::default(),
            unseen: Sequence::default(),
            seen: BTreeSet::new(),
            undelivered: BTreeSet::new(),
            seen_by_owner: BTreeSet::new(),
            left: 0,
            patience: None,
        }
    }

    pub(crate) fn reload<T>(&mut self, settings: &Settings, cx: &mut Context<P, T>) {
        (self.ttl, self.lease) = (settings.reply_ttl, settings.lease);
        let offered = self.all.iter().filter(|(_, kept)| matches!(kept.stage, Stage::Offered(_)));
        for id in offered.map(|(_, kept)| kept.reply.id).collect::<Vec<_>>() {
            self.go(id, cx);
        }
    }

    // ---- Looking up

    pub(crate) fn get(&self, id: ReplyId) -> Option<(&Arc<Reply<P>>, &Delivery)> {
        self.all.get(id.get()).map(|kept| (&kept.reply, &kept.delivery))
    }

    /// Those with that number or a higher one, oldest first.
    pub(crate) fn from(&self, number: u64) -> impl Iterator<Item = (&Arc<Reply<P>>, &Delivery)> {
        self.all.iter_from(number).map(|(_, kept)| (&kept.reply, &kept.delivery))
    }

    /// What is on its way to the session and route of `to`, in order.
    pub(crate) fn chain(&self, to: &Message<P>) -> impl Iterator<Item = ReplyId> + use<'_, P> {
        self.chains.of(to)
    }

    pub(crate) fn undelivered(&self) -> &BTreeSet<ReplyId> {
        &self.undelivered
    }

    /// How many nobody has got yet, and when the oldest of them was made.
    pub(crate) fn backlog(&self) -> (usize, Option<Time>) {
        let oldest = self.unseen.first().and_then(|(number, ())| self.all.get(number));
        (self.unseen.len(), oldest.map(|kept| kept.reply.made))
    }

    /// Whether the host has any left to try.
    pub(crate) fn is_busy(&self) -> bool {
        self.outlet == Outlet::Host && self.chains.len() > self.left
    }

    /// Whether a reply has yet to fail, and is not held up by one that has.
    pub(crate) fn is_on_first_attempt(&self, id: ReplyId) -> bool {
        let kept = self.all.get(id.get()).filter(|kept| kept.stage != Stage::Undelivered);
        let first = kept.and_then(|kept| self.chains.first_with(kept.chain, &kept.reply));
        first.is_some_and(|first| self.kept(first).delivery.failures == 0)
    }

    /// Whether that attempt, or with `None` any, is under way.
    pub(crate) fn is_out(&self, id: ReplyId, attempt: Option<u32>) -> bool {
        self.all.get(id.get()).is_some_and(|kept| {
            matches!(kept.stage, Stage::Out(..) | Stage::Detached(_))
                && attempt.is_none_or(|attempt| attempt == kept.delivery.attempts)
        })
    }

    pub(crate) fn held_by(&self, connection: Connection) -> Vec<ReplyId> {
        self.bridges.held_by(connection)
    }

    /// The oldest reply that may give way: of that owner, or of any.
    pub(crate) fn oldest_seen(&self, owner: Option<&Name>) -> Option<ReplyId> {
        let Some(owner) = owner else { return self.seen.first().copied() };
        let first = (owner.clone(), ReplyId(std::num::NonZeroU64::MIN));
        self.seen_by_owner.range(first..).next().filter(|(other, _)| other == owner).map(|&(_, id)| id)
    }

    // ---- A reply's life

    /// Keeps a new reply. It stays where it is until [`stored`](Self::stored).
    pub(crate) fn add<T>(&mut self, reply: Arc<Reply<P>>, cx: &mut Context<P, T>) {
        cx.journal.record_reply(reply.id, || Write::Put(reply.clone(), Delivery::default()));
        self.keep(reply, Delivery::default(), Stage::Unstored, cx);
    }

    /// Call it for the oldest first.
    pub(crate) fn restore<T>(&mut self, reply: Arc<Reply<P>>, delivery: Delivery, cx: &mut Context<P, T>) {
        let id = reply.id;
        let stage = if delivery.undelivered { Stage::Undelivered } else { Stage::Behind };
        self.keep(reply, delivery, stage, cx);
        self.go_if_first(id, cx);
    }

    pub(crate) fn stored<T>(&mut self, id: ReplyId, cx: &mut Context<P, T>) {
        let Some(kept) = self.all.get_mut(id.get()).filter(|kept| kept.stage == Stage::Unstored) else { return };
        kept.stage = Stage::Behind;
        if self.outlet == Outlet::Bridges {
            cx.emit(Action::Posted(kept.reply.clone()));
        }
        self.go_if_first(id, cx);
    }

    /// Counts the attempt as failed, and gives the time until the next, unless there is to be none.
    pub(crate) fn fail<T>(
        &mut self,
        id: ReplyId,
        retry: Retry,
        cause: &str,
        cx: &mut Context<P, T>,
    ) -> Option<Duration> {
        let given_up_at = self.kept(id).is_given_up_at(self.ttl);
        let failures = self.kept(id).delivery.failures;
        let wait = match retry {
            Retry::Backoff => Some(FIRST_WAIT.saturating_mul(2_u32.saturating_pow(failures)).min(LONGEST_WAIT)),
            Retry::After(wait) => Some(wait),
            Retry::Never => None,
        };
        // There is a last attempt at the very end of its time, unless the host has named a later one.
        let next = wait.map(|wait| cx.now + wait).filter(|_| cx.now < given_up_at);
        let next =
            next.filter(|&next| retry == Retry::Backoff || next <= given_up_at).map(|next| next.min(given_up_at));
        self.change_delivery(id, cx, |delivery| {
            delivery.failures += 1;
            delivery.lease = None;
            delivery.cause = Some(cause.into());
            delivery.not_before = next;
        });
        self.rest(id, next?, cx);
        next.map(|next| next - cx.now)
    }

    pub(crate) fn give_up<T>(&mut self, id: ReplyId, cause: &str, cx: &mut Context<P, T>) {
        self.change_delivery(id, cx, |delivery| {
            delivery.undelivered = true;
            delivery.cause = Some(cause.into());
        });
        self.unchain(id, cx);
    }

    pub(crate) fn resend<T>(&mut self, id: ReplyId, cx: &mut Context<P, T>) {
        let now = cx.now;
        self.change_delivery(id, cx, |delivery| {
            *delivery = Delivery { attempts: delivery.attempts, resent: Some(now), ..Delivery::default() };
        });
        self.set_stage(id, Stage::Behind, cx);
        self.chains.push(self.kept(id).chain, self.kept(id).reply.clone());
        self.go_if_first(id, cx);
    }

    pub(crate) fn see<T>(&mut self, id: ReplyId, key: Option<Name>, cx: &mut Context<P, T>) {
        if !self.kept(id).delivery.seen {
            self.change_delivery(id, cx, |delivery| (delivery.seen, delivery.seen_key) = (true, key));
        }
    }

    pub(crate) fn remove<T>(&mut self, id: ReplyId, cx: &mut Context<P, T>) -> Arc<Reply<P>> {
        self.unchain(id, cx);
        self.unlist(id);
        let reply = self.all.remove(id.get()).expect("it is kept").reply;
        cx.room.refund(reply.owner(), Usage::of_bytes(reply.bytes()));
        cx.journal.record_reply(id, || Write::Delete);
        reply
    }

    pub(crate) fn meet_deadline<T>(&mut self, id: ReplyId, cx: &mut Context<P, T>) -> Option<Due> {
        match self.kept(id).stage {
            Stage::Out(..) => return Some(Due::TimedOut),
            Stage::Detached(_) => {
                // Its timer has fired, so a retry at the same instant must arm a new one.
                self.set_stage(id, Stage::Behind, cx);
                return Some(Due::LeaseExpired);
            }
            Stage::Offered(_) => return Some(Due::Untaken),
            _ => self.go(id, cx),
        }
        None
    }

    /// From now on, a reply whose next attempt would come later than this allows is left as it is.
    pub(crate) fn close<T>(&mut self, until: Time, for_each: Duration, cx: &mut Context<P, T>) {
        self.patience = Some(Patience { until, for_each });
        let resting = self.all.iter().filter_map(|(_, kept)| match kept.stage {
            Stage::Resting(next) => Some((kept.reply.id, next)),
            _ => None,
        });
        for (id, next) in resting.collect::<Vec<_>>() {
            self.rest(id, next, cx);
        }
    }

    /// Ends every attempt, and begins no more.
    pub(crate) fn leave_all<T>(&mut self, cx: &mut Context<P, T>) {
        let timed = self.all.iter().filter(|(_, kept)| kept.stage.deadline().is_some());
        for id in timed.map(|(_, kept)| kept.reply.id).collect::<Vec<_>>() {
            self.drop_attempt(id, cx);
            self.set_stage(id, Stage::Left, cx);
        }
        self.outlet = Outlet::None;
    }

    /// Has the host stop, if it is trying to deliver that reply.
    pub(crate) fn drop_attempt<T>(&self, id: ReplyId, cx: &mut Context<P, T>) {
        if self.outlet == Outlet::Host && self.is_out(id, None) {
            cx.emit(Action::DropAttempt(id));
        }
    }

    // ---- Bridges

    pub(crate) fn ask(&mut self, id: TakeId, take: TakeReplies) {
        let offered = self.all.iter().filter(|(_, kept)| matches!(kept.stage, Stage::Offered(_)));
        let offered = offered.map(|(_, kept)| &kept.reply);
        self.bridges
            .ask(id, take, |filter| offered.filter(|reply| filter.admits(reply)).map(|reply| reply.id).collect());
    }

    pub(crate) fn withdraw(&mut self, id: TakeId) {
        self.bridges.remove_take(id);
    }

    pub(crate) fn has_news_for_bridges(&self) -> bool {
        self.bridges.has_news
    }

    /// Ties the attempt that is in flight to `connection`.
    pub(crate) fn attach<T>(&mut self, id: ReplyId, connection: Connection, cx: &mut Context<P, T>) {
        if let Some(lease) = self.kept(id).delivery.lease.filter(|lease| lease.has_connection) {
            self.set_stage(id, Stage::Out(lease.until.max(cx.now + self.lease), Some(connection)), cx);
        }
    }

    /// Gives the bridge that holds a reply one lease to come back.
    pub(crate) fn detach<T>(&mut self, id: ReplyId, cx: &mut Context<P, T>) {
        let timeout = self.kept(id).delivery.lease.filter(|lease| !lease.has_connection).map(|lease| lease.until);
        let until = timeout.unwrap_or_default().min(cx.now + LONGEST_ATTEMPT).max(cx.now + self.lease);
        self.set_stage(id, Stage::Detached(until), cx);
    }

    /// Begins the attempts that bridges have asked for, and returns them by request.
    pub(crate) fn serve_bridges<T>(&mut self, cx: &mut Context<P, T>) -> Vec<(TakeId, Vec<(ReplyId, u32)>)> {
        self.bridges.has_news = false;
        let mut served = Vec::new();
        while let Some((id, take)) = self.bridges.pop_servable() {
            let mut replies = Vec::new();
            let mut bytes = 0;
            while replies.len() < take.limit.max(1)
                && bytes < TAKE_BYTES
                && let Some(next) = self.bridges.first_offered(&take.filter)
            {
                bytes += self.kept(next).reply.said_bytes();
                replies.push((next, self.begin_attempt(next, take.connection, cx).1));
                let lease = AttemptLease { until: cx.now + LONGEST_ATTEMPT, has_connection: take.connection.is_some() };
                self.change_delivery(next, cx, |delivery| delivery.lease = Some(lease));
            }
            served.push((id, replies));
        }
        served
    }

    pub(crate) fn check_invariants(&self) -> Result<(), &'static str> {
        let mut firsts = 0;
        for (_, kept) in self.all.iter() {
            let is_first = self.chains.first_with(kept.chain, &kept.reply) == Some(kept.reply.id);
            firsts += usize::from(is_first);
            match kept.stage {
                Stage::Unstored => {}
                Stage::Behind | Stage::Undelivered if is_first => return Err("a reply is first, and does not go out"),
                Stage::Behind | Stage::Undelivered => {}
                _ if !is_first => return Err("a reply overtakes another"),
                _ => {}
            }
        }
        let listed = self.unseen.len() + self.seen.len() + self.undelivered.len();
        if firsts == self.chains.len() && listed == self.all.len() { Ok(()) } else { Err("replies are miscounted") }
    }

    // ---- The rest is private

    fn kept(&self, id: ReplyId) -> &Kept<P> {
        self.all.get(id.get()).expect("the reply is kept")
    }

    fn kept_mut(&mut self, id: ReplyId) -> &mut Kept<P> {
        self.all.get_mut(id.get()).expect("the reply is kept")
    }

    fn keep<T>(&mut self, reply: Arc<Reply<P>>, delivery: Delivery, stage: Stage, cx: &mut Context<P, T>) {
        let id = reply.id;
        cx.room.charge(reply.owner(), Usage::of_bytes(reply.bytes()));
        let chain = self.chains.hash(&reply.to);
        if stage != Stage::Undelivered {
            self.chains.push(chain, reply.clone());
        }
        self.all.insert(id.get(), Box::new(Kept { reply, chain, delivery, stage }));
        self.list(id);
    }

    fn go_if_first<T>(&mut self, id: ReplyId, cx: &mut Context<P, T>) {
        let kept = self.kept(id);
        if kept.stage == Stage::Behind && self.chains.first_with(kept.chain, &kept.reply) == Some(id) {
            self.go(id, cx);
        }
    }

    fn go<T>(&mut self, id: ReplyId, cx: &mut Context<P, T>) {
        let kept = self.kept(id);
        match (self.outlet, kept.delivery.not_before) {
            (Outlet::None, _) => self.set_stage(id, Stage::Left, cx),
            (_, Some(next)) if cx.now < next => self.rest(id, next, cx),
            (Outlet::Bridges, _) if kept.delivery.lease.is_some() => self.detach(id, cx),
            (Outlet::Bridges, _) => self.set_stage(id, Stage::Offered(kept.is_given_up_at(self.ttl)), cx),
            (Outlet::Host, _) => {
                let (reply, attempt) = self.begin_attempt(id, None, cx);
                cx.emit(Action::Deliver { reply, attempt });
            }
        }
    }

    fn begin_attempt<T>(
        &mut self,
        id: ReplyId,
        connection: Option<Connection>,
        cx: &mut Context<P, T>,
    ) -> (Arc<Reply<P>>, u32) {
        self.set_stage(id, Stage::Out(cx.now + LONGEST_ATTEMPT, connection), cx);
        let kept = self.kept_mut(id);
        // It is not worth a write. If a crash forgets it, the next attempt only has the same number.
        kept.delivery.attempts += 1;
        (kept.reply.clone(), kept.delivery.attempts)
    }

    fn rest<T>(&mut self, id: ReplyId, next: Time, cx: &mut Context<P, T>) {
        let made = self.kept(id).reply.made;
        let is_too_late = self.patience.is_some_and(|patience| next > patience.until.max(made + patience.for_each));
        self.set_stage(id, if is_too_late { Stage::Left } else { Stage::Resting(next) }, cx);
    }

    /// Takes a reply out of its chain, so that the next can go.
    fn unchain<T>(&mut self, id: ReplyId, cx: &mut Context<P, T>) {
        if self.kept(id).stage == Stage::Undelivered {
            return;
        }
        self.set_stage(id, Stage::Undelivered, cx);
        let kept = self.all.get(id.get()).expect("the reply is kept");
        if let Some(next) = self.chains.remove(kept.chain, &kept.reply) {
            self.go_if_first(next, cx);
        }
    }

    /// The one way to change a stage that has a timer or is known to bridges.
    fn set_stage<T>(&mut self, id: ReplyId, stage: Stage, cx: &mut Context<P, T>) {
        let kept = self.all.get_mut(id.get()).expect("the reply is kept");
        let old = std::mem::replace(&mut kept.stage, stage);
        cx.timers.reset(&mut old.deadline(), stage.deadline(), Timer::Reply(id));
        match old {
            Stage::Offered(_) => self.bridges.unoffer(id),
            Stage::Out(_, Some(connection)) => self.bridges.let_go(connection, id),
            Stage::Left => self.left -= 1,
            _ => {}
        }
        match stage {
            Stage::Offered(_) => self.bridges.offer(&kept.reply),
            Stage::Out(_, Some(connection)) => self.bridges.hold(connection, id),
            Stage::Left => self.left += 1,
            _ => {}
        }
    }

    fn change_delivery<T>(&mut self, id: ReplyId, cx: &mut Context<P, T>, change: impl FnOnce(&mut Delivery)) {
        self.unlist(id);
        let delivery = &mut self.kept_mut(id).delivery;
        change(delivery);
        cx.journal.record_reply(id, || Write::Update(delivery.clone()));
        self.list(id);
    }

    fn list(&mut self, id: ReplyId) {
        let Kept { reply, delivery, .. } = &**self.all.get(id.get()).expect("the reply is kept");
        if delivery.undelivered {
            self.undelivered.insert(id);
        } else if delivery.seen {
            self.seen.insert(id);
            self.seen_by_owner.extend(reply.owner().map(|owner| (owner.clone(), id)));
        } else {
            self.unseen.insert(id.get(), ());
        }
    }

    fn unlist(&mut self, id: ReplyId) {
        let Kept { reply, delivery, .. } = &**self.all.get(id.get()).expect("the reply is kept");
        if delivery.undelivered {
            self.undelivered.remove(&id);
        } else if delivery.seen {
            self.seen.remove(&id);
            if let Some(owner) = reply.owner() {
                self.seen_by_owner.remove(&(owner.clone(), id));
            }
        } else {
            self.unseen.remove(id.get());
        }
    }
}
