//! The state machine. This file dispatches; each rule has a module of its own.
//!
//! An event changes the state, which marks the sessions that it touches. Then `schedule` reviews those and starts
//! whatever has a slot. To follow one message, read `door`, `arrival`, `schedule`, `start`, `finish` and `replies`.

mod answers;
mod arrival;
mod burst;
mod cancel;
mod children;
mod closing;
mod commands;
mod commits;
mod deadlines;
mod door;
mod edits;
mod ending;
mod expiry;
mod finish;
mod interrupt;
mod invariants;
mod lookup;
mod memos;
mod overflow;
mod owners;
mod pages;
mod pause;
mod query;
mod questions;
mod recovery;
mod refresh;
mod replies;
mod reset;
mod restore;
mod room;
mod run;
mod schedule;
mod start;
mod steer;
mod watchdog;
mod window;
mod workers;

use std::collections::BTreeMap;
use std::vec::Drain;

use self::closing::Phase;
use self::commits::Stall;
use self::deadlines::RunDeadlines;
use self::finish::RunOutput;
use crate::settings::Resolver;
use crate::state::{
    Context, Deferred, History, Holds, Interrupted, Lanes, Lingering, Memos, Notices, Outbox, Resets, Runs, SessionKey,
    Sessions, Unchecked, Workers,
};
use crate::store::{Fact, FactKey};
use crate::{Action, Event, ItemId, Outlet, Settings, Time};

/// Room for this many actions is kept between events.
const KEPT_ACTIONS: usize = 256;

/// The queue: give it [`Event`]s, and carry out the [`Action`]s that come back.
///
/// `P` is the payload of messages. `T` is a tag that arrives with each message or task and comes
/// back with its outcome, such as the sending half of a channel. Updates carry copies of it.
#[derive(Debug)]
pub struct Machine<P = (), T = ()> {
    cx: Context<P, T>,
    resolver: Resolver,
    host: Host,
    phase: Phase,
    stall: Stall,

    // Work, in the order of its life.
    unchecked: Unchecked<P, T>,
    sessions: Sessions<P, T>,
    /// The session of every task and child that waits or is active, since these are found by number alone.
    tasks_and_children: BTreeMap<ItemId, SessionKey>,
    lanes: Lanes,
    workers: Workers,
    runs: Runs<P, T>,
    run_deadlines: RunDeadlines,
    lingering: Lingering,
    interrupted: Interrupted<P, T>,
    deferred: Deferred<P, T>,
    notices: Notices<P>,
    outbox: Outbox<P>,
    history: History<P>,

    // What is kept for a session, busy or not.
    holds: Holds,
    memos: Memos,
    resets: Resets,
}

/// What the host has said about itself.
#[derive(Debug, Default)]
struct Host {
    outlet: Outlet,
    settles: bool,
    has_timed_recovery: bool,
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// An empty queue at [`Time::ZERO`].
    pub fn new(settings: Settings) -> Self {
        Self {
            cx: Context::new(),
            outbox: Outbox::new(&settings),
            stall: Stall::default(),
            lanes: Lanes::new(&settings),
            resolver: Resolver::new(settings),
            host: Host::default(),
            phase: Phase::Open,
            unchecked: Unchecked::new(),
            sessions: Sessions::new(),
            tasks_and_children: BTreeMap::new(),
            workers: Workers::default(),
            runs: Runs::new(),
            run_deadlines: RunDeadlines::default(),
            lingering: Lingering::default(),
            interrupted: Interrupted::new(),
            deferred: Deferred::new(),
            notices: Notices::new(),

            history: History::new(),
            holds: Holds::default(),
            memos: Memos::default(),
            resets: Resets::default(),
        }
    }

    /// Says how replies leave the queue. Default: [`Outlet::None`].
    #[must_use]
    pub fn with_outlet(mut self, outlet: Outlet) -> Self {
        self.host.outlet = outlet;
        self.outbox.outlet = outlet;
        self
    }

    /// Gives replies ids above `number`. A number that rises with the time of day keeps ids from being used again after
    /// a restart, with no store or with one that was restored from a backup.
    #[must_use]
    pub fn with_reply_ids_above(mut self, number: u64) -> Self {
        self.cx.numbers.reply = number;
        self
    }

    /// Has a turn start only when a worker asks for one, with [`Event::TakeTurns`].
    #[must_use]
    pub fn with_workers(mut self) -> Self {
        self.workers.take_the_turns = true;
        self
    }

    /// Makes [`Action::Abandon`] hold its session until [`Event::Settle`], and [`Action::Forget`] until
    /// [`Event::Forgotten`].
    ///
    /// This is for hosts with threads, where carrying them out takes a moment in which no run may start there.
    #[must_use]
    pub fn with_settling(mut self) -> Self {
        self.host.settles = true;
        self
    }

    /// Gives the host half a second after a [`restore`](Self::restore) to decide about interrupted messages. Then work
    /// starts with no [`Event::Recovered`].
    #[must_use]
    pub fn with_timed_recovery(mut self) -> Self {
        self.host.has_timed_recovery = true;
        self
    }

    /// Deals with any deadlines up to `now`, then with `event`. A `now` that goes back is ignored.
    #[must_use = "an action that is not carried out loses a message or leaves a run hanging"]
    pub fn handle(&mut self, now: Time, event: Event<P, T>) -> Drain<'_, Action<P, T>> {
        self.cx.actions.shrink_to(KEPT_ACTIONS);
        self.cx.now = self.cx.now.max(now);
        self.meet_deadlines();
        self.dispatch(event);
        self.conclude()
    }

    /// The number that the next message or task to arrive will get.
    pub fn next_item(&self) -> ItemId {
        ItemId(self.cx.numbers.item + 1)
    }

    /// The time of the latest event.
    pub fn now(&self) -> Time {
        self.cx.now
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.resolver.settings
    }

    /// Does all that follows from what has changed, and gives the actions.
    fn conclude(&mut self) -> Drain<'_, Action<P, T>> {
        self.schedule();
        // The event may have set a deadline that is already here.
        self.meet_deadlines();
        self.watch_store();
        self.cx.actions.drain(..)
    }

    fn dispatch(&mut self, event: Event<P, T>) {
        match event {
            Event::Message { message, tag } => self.receive_message(message, tag),
            Event::Typing { session, by } => self.typing(&session, &by),
            Event::Task { task, parent, tag } => self.receive_task(*task, parent, tag),
            Event::Command { session, channel, by, command } => self.typed_command(&session, &channel, &by, *command),
            Event::Cancel { target, by } => self.cancel(&target, &by),

            Event::Steering { run, steering } => self.set_steering(run, steering),
            Event::Seam { run, last } => self.seam(run, last, None),
            Event::KeyedSeam { run, last, key } => self.seam(run, last, Some(key)),
            Event::Confirm { run, items } => self.confirm(run, items),
            Event::Unread { run, items } => self.unread(run, items),
            Event::Say { run, text, data, key } => self.answer_call(|queue| queue.say(run, text, data, key)),
            Event::Ask { run, question, key } => self.answer_call(|queue| queue.ask(run, question, key)),
            Event::Unask(question) => self.close_question(question),
            Event::Memo { run, text } => self.answer_call(|queue| queue.set_memo(run, text)),
            Event::Progress { run, activity } => self.progress(run, activity),
            Event::Acted(run) => self.acted(run),
            Event::FinishWith { run, ending, lingering, output, bytes, is_blank } => {
                self.report_finish(run, ending, lingering, Some(RunOutput { output, bytes, is_blank }));
            }
            Event::Streamed { run, bytes } => self.answer_call(|queue| queue.charge_stream(run, bytes)),
            Event::PreviewShown { run, pieces } => self.record_preview(run, pieces),
            Event::BridgeClosed(connection) => self.bridge_closed(connection),
            Event::AttachReply { reply, attempt, connection } => {
                self.change_reply(reply, |queue, reply| queue.attach_reply(reply, attempt, connection));
            }
            Event::Read { reply, reader, key } => self.read_reply(reply, &reader, key),
            Event::Finish { run, ending, lingering } => self.report_finish(run, ending, lingering, None),
            Event::Settle { run } => self.settle(run),
            Event::Forgotten(session) => self.forgotten(&session),

            Event::TakeTurns(take, request) => self.take_turns(take, *request),
            Event::TakeReplies(take, request) => self.outbox.ask(take, *request),
            Event::Withdraw(take) => self.withdraw_take(take),
            Event::Unsent(run) => self.unsent(run),
            Event::Attach(run, connection) => self.attach(run, connection),
            Event::Disconnected(connection) => self.disconnected(connection),

            Event::Delivered(reply) => self.change_reply(reply, Self::delivered),
            Event::NotDelivered { reply, attempt, retry, cause } => {
                self.change_reply(reply, |queue, reply| queue.not_delivered(reply, attempt, retry, &cause));
            }
            Event::Seen(reply) => self.answer_call(|queue| queue.seen(reply, None)),
            Event::Resend(reply) => self.change_reply(reply, Self::resend),
            Event::Discard(reply) => self.change_reply(reply, Self::discard_reply),

            Event::Reload(settings) => self.reload(*settings),
            Event::ChannelDebounce { channel, window } => self.register_window(&channel, window),
            Event::Unpause => self.unpause_all(),
            Event::ClearOwner(owner) => self.clear_owner(&owner),
            Event::Keep(name, text) => self.cx.journal.record_fact(FactKey::Host(name), text.map(Fact::Text)),
            Event::Recovered(decisions) => self.recover(decisions),
            Event::HandOver => self.hand_over_queue(),
            Event::Drain => self.drain(),
            Event::Shutdown { deadline } => self.shut_down(deadline),
            Event::Close => self.close(),
            Event::Tick => {}

            Event::Sync(tag) => self.sync(tag),
            Event::Committed(result) => self.committed(result),
            Event::StoreRoom(bytes) => self.set_store_room(bytes),
            Event::Recalled { through, found } => self.recalled(through, found),
        }
    }
}
