//! What every concern needs while it deals with an event.

use std::num::NonZeroU64;
use std::sync::Arc;

use super::journal::Journal;
use super::room::Room;
use super::timers::Timers;
use crate::store::Numbers;
use crate::{Action, ItemId, ReplyId, RunId, Time};

#[derive(Debug)]
pub(crate) struct Context<P, T> {
    pub(crate) now: Time,
    /// What the event has caused so far.
    pub(crate) actions: Vec<Action<P, T>>,
    pub(crate) timers: Timers,
    pub(crate) journal: Journal<P, T>,
    pub(crate) room: Room,
    /// The last number of each kind that has been given out.
    pub(crate) numbers: Numbers,
}

impl<P: Send + Sync + 'static, T> Context<P, T> {
    pub(crate) fn new() -> Self {
        Self {
            now: Time::ZERO,
            actions: Vec::new(),
            timers: Timers::new(),
            journal: Journal::new(),
            room: Room::default(),
            numbers: Numbers::default(),
        }
    }

    pub(crate) fn emit(&mut self, action: Action<P, T>) {
        self.actions.push(action);
    }

    /// Leaves it to the host to drop something that may hold a payload or an output.
    pub(crate) fn release(&mut self, value: Arc<impl Send + Sync + 'static>) {
        self.emit(Action::Release(value));
    }

    pub(crate) fn new_item(&mut self) -> ItemId {
        self.numbers.item += 1;
        ItemId(self.numbers.item)
    }

    pub(crate) fn new_run(&mut self) -> RunId {
        self.numbers.run += 1;
        RunId(self.numbers.run)
    }

    pub(crate) fn new_reply(&mut self) -> ReplyId {
        self.numbers.reply += 1;
        ReplyId(NonZeroU64::new(self.numbers.reply).expect("it has just been raised"))
    }
}
