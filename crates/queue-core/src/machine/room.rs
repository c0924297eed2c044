//! Whether there is room for what a sender wants kept, and what gives way to it.

use super::Machine;
use crate::state::{Room, Usage};
use crate::{DropReason, Limit, Message, Name};

/// Notices may go this far past the limit in bytes, and a sixteenth of it more, so that a full queue can say so.
const NOTICE_SLACK: u64 = 160 << 10;

/// About what a command's result takes.
const RESULT_BYTES: u64 = 512;

/// With less room than this in the store, what may give way does.
const LOW_STORE_ROOM: u64 = 256 << 10;

/// How many seen replies give way at a time to a store that is short of room.
const GIVE_WAY_AT_ONCE: usize = 1024;

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn check_room_for(&mut self, message: &Message<P>) -> Result<(), DropReason> {
        self.make_room(message.requester().confined_to(), Usage::of_item(message.bytes()))?;
        self.check_store(message.own_bytes())
    }

    /// A command leaves an id, and a reply if it has a chat.
    pub(super) fn check_room_for_command(&mut self, message: &Message<P>) -> Result<(), DropReason> {
        if self.has_chat(message) {
            let usage = Usage::of_bytes(message.bytes().saturating_add(RESULT_BYTES));
            self.make_room(message.requester().confined_to(), usage)?;
        }
        self.check_store(message.own_bytes() + RESULT_BYTES)
    }

    pub(super) fn has_room_for_notice(&self, to: &Message<P>, usage: Usage) -> bool {
        let limits = &self.settings().limits;
        let with_slack = limits.waiting_bytes.saturating_add(limits.waiting_bytes / 16 + NOTICE_SLACK);
        let limits = limits.clone().with(Limit::WaitingBytes, with_slack);
        let journal = &self.cx.journal;
        self.cx.room.check(&limits, to.requester().confined_to(), usage).is_ok()
            && !journal.is_failing()
            && journal.has_room_for(usage.bytes)
    }

    /// Makes room in memory and in the store.
    pub(super) fn make_room_to_keep(&mut self, confined: Option<&Name>, more: Usage) -> Result<(), DropReason> {
        self.make_room(confined, more)?;
        self.check_store(more.bytes)
    }

    /// Checks that `more` fits, if need be in place of replies that their senders have seen.
    pub(super) fn make_room(&mut self, confined: Option<&Name>, more: Usage) -> Result<(), DropReason> {
        loop {
            let limits = &self.resolver.settings.limits;
            let Err(reason) = self.cx.room.check(limits, confined, more) else { return Ok(()) };
            let seen = match reason {
                DropReason::Limit { limit: Limit::WaitingBytes, .. } => self.outbox.oldest_seen(None),
                DropReason::OwnerLimit { limit: Limit::WaitingBytes, .. } => self.outbox.oldest_seen(confined),
                _ => None,
            };
            let seen = seen.filter(|_| Room::could_fit(limits, confined, more)).ok_or(reason)?;
            self.archive_reply(seen);
        }
    }

    fn check_store(&mut self, bytes: u64) -> Result<(), DropReason> {
        if self.cx.journal.is_failing() {
            return Err(DropReason::Store);
        }
        if !self.cx.journal.has_room_for(bytes) {
            self.give_way_in_store();
            return Err(DropReason::Store);
        }
        Ok(())
    }

    pub(super) fn set_store_room(&mut self, bytes: u64) {
        self.cx.journal.set_store_room(bytes);
        if bytes < LOW_STORE_ROOM {
            self.give_way_in_store();
        }
    }

    fn give_way_in_store(&mut self) {
        self.history.give_way(&mut self.cx);
        for _ in 0..GIVE_WAY_AT_ONCE {
            let Some(seen) = self.outbox.oldest_seen(None) else { return };
            self.delete_reply(seen);
        }
    }
}
