//! Bursts: messages of one sender that each came within the inbound window of the one before, and act as one.
//!
//! A burst's messages are neighbours in the line, and each names the first of them.

use super::Machine;
use crate::duration::millis;
use crate::state::{Entry, SessionKey};
use crate::{ItemId, Message, Mode, Time};

const MAX_MESSAGES: usize = 100;

/// Typing keeps a burst open for at most this many more windows.
const TYPING_WINDOWS: u32 = 9;

/// An arrival's part in a burst.
#[derive(Clone, Copy, Default)]
pub(super) struct Membership {
    /// The first message of its burst, which may be itself. `None` if there is no inbound window.
    pub(super) first: Option<ItemId>,
    /// The place in the line of the message that it follows.
    pub(super) joins: Option<usize>,
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn burst_for(&self, key: SessionKey, arrival: &Message<P>, mode: Mode, held: bool) -> Membership {
        if self.settings().inbound_debounce_on(arrival.route()).is_zero() {
            return Membership::default();
        }
        let line = &self.sessions[key].line;
        let is_senders = |entry: &Entry<P, T>| entry.message().is_some_and(|message| message.may_share_run(arrival));
        let own = || line.iter().enumerate().filter(|(_, entry)| entry.is_whole() && is_senders(entry));
        let previous = own().max_by_key(|(_, entry)| entry.item()).filter(|&(index, previous)| {
            let size = own().filter(|(_, entry)| entry.standing.burst == previous.standing.burst).count();
            // An interrupt is not to be swallowed by a burst that interrupts nothing.
            let keeps_its_mode = mode != Mode::Interrupt || previous.mode == Some(Mode::Interrupt);
            let overtakes = own().any(|(other, entry)| other > index && entry.mode == Some(mode));
            let is_alike = previous.held == held && previous.work.group() == arrival.details().group.as_ref();
            self.open_after(previous).is_some() && size < MAX_MESSAGES && keeps_its_mode && is_alike && !overtakes
        });
        match previous {
            Some((index, previous)) => Membership { first: previous.standing.burst, joins: Some(index) },
            None => Membership { first: Some(arrival.item), joins: None },
        }
    }

    /// Until when the burst of the entry at `index` may grow, if it still may.
    pub(super) fn burst_open_until(&self, key: SessionKey, index: usize) -> Option<Time> {
        let line = &self.sessions[key].line;
        line[index].standing.burst?;
        self.open_after(&line[line.end_of_burst(index)])
    }

    /// Someone who is still typing has not finished their burst.
    pub(super) fn prolong_burst(&mut self, key: SessionKey, index: usize) {
        let line = &self.sessions[key].line;
        let last = line.end_of_burst(index);
        let Some(message) = line[last].message().filter(|_| self.open_after(&line[last]).is_some()) else { return };
        let longest = self.settings().inbound_debounce_on(message.route()).saturating_mul(TYPING_WINDOWS);
        let typing = (self.cx.now - line[last].standing.since).min(longest);
        let typing_ms = millis(typing).try_into().unwrap_or(u32::MAX);
        self.sessions.change(key).line.update(last, &mut self.cx, |entry| entry.typing_ms = typing_ms);
    }

    fn open_after(&self, last: &Entry<P, T>) -> Option<Time> {
        let message = last.message().filter(|_| last.standing.burst.is_some() && !self.phase.is_closing())?;
        let typing = std::time::Duration::from_millis(last.typing_ms.into());
        let until = last.standing.since + typing + self.settings().inbound_debounce_on(message.route());
        (self.cx.now < until).then_some(until)
    }
}
