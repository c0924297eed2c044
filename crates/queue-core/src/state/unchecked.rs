//! Arrivals that wait while the store is asked for their ids, because memory no longer has every id.
//!
//! Whatever else arrives for the same session waits behind them, so that it keeps its order.

use std::collections::{BTreeMap, VecDeque};

use super::{Context, Usage};
use crate::{DropReason, ItemId, Message, Name};

#[derive(Debug)]
pub(crate) struct Unchecked<P, T> {
    arrivals: VecDeque<(Message<P>, T)>,
    per_session: BTreeMap<Name, usize>,
    /// Arrivals that were cancelled. Each is dropped after its lookup, unless it turns out to be a duplicate.
    pub(crate) cancelled: BTreeMap<ItemId, DropReason>,
    /// Requests for a receipt that wait until those cancels are recorded.
    pub(crate) pending_syncs: Vec<T>,
}

impl<P, T> Unchecked<P, T> {
    pub(crate) fn new() -> Self {
        Self {
            arrivals: VecDeque::new(),
            per_session: BTreeMap::new(),
            cancelled: BTreeMap::new(),
            pending_syncs: Vec::new(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.arrivals.is_empty()
    }

    pub(crate) fn has_session(&self, session: &str) -> bool {
        self.per_session.contains_key(session)
    }

    pub(crate) fn messages(&self) -> impl DoubleEndedIterator<Item = &Message<P>> {
        self.arrivals.iter().map(|(message, _)| message)
    }

    pub(crate) fn push(&mut self, message: Message<P>, tag: T, cx: &mut Context<P, T>) {
        cx.room.charge(message.requester().owner.as_ref(), Usage::of_item(message.bytes()));
        *self.per_session.entry(message.session.clone()).or_default() += 1;
        self.arrivals.push_back((message, tag));
    }

    /// The oldest, unless it arrived after `through`.
    pub(crate) fn pop(&mut self, through: ItemId, cx: &mut Context<P, T>) -> Option<(Message<P>, T)> {
        let (message, tag) = self.arrivals.pop_front_if(|(message, _)| message.item <= through)?;
        self.count_out(&message, cx);
        Some((message, tag))
    }

    fn count_out(&mut self, message: &Message<P>, cx: &mut Context<P, T>) {
        cx.room.refund(message.requester().owner.as_ref(), Usage::of_item(message.bytes()));
        let count = self.per_session.get_mut(&message.session).expect("it was counted");
        *count -= 1;
        if *count == 0 {
            self.per_session.remove(&message.session);
        }
    }
}
