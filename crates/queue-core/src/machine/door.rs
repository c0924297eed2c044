//! What every message passes first: is it too large, a duplicate, a command, an answer? Or is it refused?

use std::sync::Arc;

use super::Machine;
use super::arrival::Arrival;
use crate::command::{self, Parsed};
use crate::state::Usage;
use crate::store::{Recall, StoredId};
use crate::{
    Action, Admission, Command, DropReason, ItemId, Limit, Message, Name, Outcome, Receipt, Unanswered, Update, Work,
};

/// One lookup in the store covers at most this many messages.
const MAX_RECALL: usize = 1024;

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn receive_message(&mut self, mut message: Message<P>, tag: T) {
        message.item = self.cx.new_item();
        message.arrived = self.cx.now;
        if let Some(parent) = message.parent().and_then(|parent| self.runs.get(parent)) {
            message = message.inheriting(parent.lead().owner_name().cloned(), parent.lead().group().cloned());
        }
        if let Err(reason) = self.check_size(&message) {
            self.refuse_message(message, tag, reason);
        } else if self.is_closed() && self.history.must_recall(&message) {
            // Nobody is left to ask the store.
            self.refuse_message(message, tag, DropReason::Shutdown);
        } else if self.history.must_recall(&message) || self.unchecked.has_session(message.session()) {
            self.await_recall(message, tag);
        } else {
            self.let_in(message, tag, &[]);
        }
    }

    /// The ids that the store must be asked for, because memory no longer has every id.
    /// Report what it has in [`Event::Recalled`](crate::Event::Recalled), with no commit in between.
    pub fn ids_to_recall(&self) -> Option<Recall> {
        let messages = || self.unchecked.messages().take(MAX_RECALL);
        let through = messages().last()?.item;
        let unknown = messages().filter(|message| self.history.must_recall(message));
        let ids = unknown.filter_map(|message| Some((message.session.clone(), message.details().id.clone()?)));
        Some(Recall { through, ids: ids.collect(), last_number: self.history.left_to_store().unwrap_or(0) })
    }

    /// Whether there are any [`ids_to_recall`](Self::ids_to_recall).
    pub fn has_ids_to_recall(&self) -> bool {
        !self.unchecked.is_empty()
    }

    fn await_recall(&mut self, message: Message<P>, tag: T) {
        let has_room = self.make_room(message.requester().confined_to(), Usage::of_item(message.bytes()));
        match has_room {
            // A stop or an answer needs no room. One for each busy session is a bounded number.
            Err(reason) if self.unchecked.has_session(message.session()) || !self.is_busy(message.session()) => {
                self.refuse_message(message, tag, reason);
            }
            _ => self.unchecked.push(message, tag, &mut self.cx),
        }
    }

    pub(super) fn recalled(&mut self, through: ItemId, found: Option<Vec<StoredId>>) {
        while let Some((message, tag)) = self.unchecked.pop(through, &mut self.cx) {
            let item = message.item;
            let start = self.cx.actions.len();
            let cancel = self.unchecked.cancelled.remove(&item);
            let window = self.settings().duplicate_window;
            let admission = match &found {
                Some(found)
                    if let Some(reason) = cancel
                        && self.history.original(&message, found, window).is_none() =>
                {
                    // Its redelivery must not undo the cancel.
                    let outcome = Outcome::Dropped(reason);
                    self.history.close(&message, &outcome, None, None, &self.resolver.settings, &mut self.cx);
                    self.refuse_message(message, tag.clone(), reason)
                }
                Some(found) => self.let_in(message, tag.clone(), found),
                // It may be the duplicate of one that is stored, so its sender cannot be told that it is not.
                None => self.turn_away(message, tag.clone(), DropReason::Store, Receipt::Unknown),
            };
            self.cx.actions.insert(start + 1, Action::Update { item, tag, update: Update::Admitted(admission) });
        }
        self.clear_stall();
        for tag in std::mem::take(&mut self.unchecked.pending_syncs) {
            if found.is_some() {
                self.sync(tag)
            } else {
                self.cx.emit(Action::Receipt { tag, receipt: Receipt::Unknown })
            }
        }
    }

    /// Cancels the matching messages whose ids have yet to be checked, and returns how many.
    pub(super) fn drop_unchecked(&mut self, reason: DropReason, matches: impl Fn(&Message<P>) -> bool) -> usize {
        let items = self.unchecked.messages().filter(|message| matches(message)).map(|message| message.item);
        let items: Vec<_> = items.filter(|item| !self.unchecked.cancelled.contains_key(item)).collect();
        self.unchecked.cancelled.extend(items.iter().map(|&item| (item, reason)));
        items.len()
    }

    /// Refuses every message whose id has yet to be checked, since the queue is shutting down.
    pub(super) fn refuse_unchecked(&mut self) {
        while let Some((message, tag)) = self.unchecked.pop(ItemId(u64::MAX), &mut self.cx) {
            let update = Update::Admitted(Admission::Refused(DropReason::Shutdown));
            self.cx.emit(Action::Update { item: message.item, tag: tag.clone(), update });
            self.refuse_message(message, tag, DropReason::Shutdown);
        }
        self.unchecked.cancelled.clear();
        for tag in std::mem::take(&mut self.unchecked.pending_syncs) {
            self.cx.emit(Action::Receipt { tag, receipt: Receipt::Unknown });
        }
    }

    fn check_size(&self, message: &Message<P>) -> Result<(), DropReason> {
        let limits = &self.settings().limits;
        let longest_text = message.text().len().max(message.metadata().map_or(0, str::len));
        limits.check(Limit::TextBytes, longest_text as u64)?;
        limits.check(Limit::NameBytes, message.longest_name() as u64)
    }

    /// The first action that this makes is the message's [`Action::Arrived`].
    fn let_in(&mut self, message: Message<P>, tag: T, recalled: &[StoredId]) -> Admission {
        if let Some(original) = self.history.original(&message, recalled, self.settings().duplicate_window) {
            return self.refuse_message(message, tag, DropReason::Duplicate { original });
        }
        // While closing, a session that still has work can be stopped, and its run answered.
        let may_be_an_answer = message.question().is_some_and(|question| self.runs.askers.contains_key(&question));
        let concerns_a_run = || self.is_busy(message.session()) || may_be_an_answer || message.parent().is_some();
        if self.phase.refuses(message.item) && !concerns_a_run() {
            return self.refuse_message(message, tag, DropReason::Shutdown);
        }
        match self.read_command(&message) {
            None => self.admit(message, tag, Arrival::Plain),
            Some(Parsed::Send { overrides, text_start }) => {
                let arrival = Arrival::Sent { cap_ignored: overrides.ignores_cap() };
                self.admit(message.unwrapped(text_start, overrides), tag, arrival)
            }
            Some(Parsed::Command { command, not_sent }) => self.chat_command(message, tag, Ok(command), not_sent),
            Some(Parsed::Invalid(faults)) => self.chat_command(message, tag, Err(faults), false),
        }
    }

    pub(super) fn is_busy(&self, session: &str) -> bool {
        self.sessions.find(session).is_some()
    }

    fn read_command(&self, message: &Message<P>) -> Option<Parsed> {
        if message.details().literal {
            return None;
        }
        let settings = self.settings();
        let has_attachment = message.attachment().is_some();
        command::parse(message.text(), has_attachment, &settings.bot_names).or_else(|| {
            let is_phrase = || {
                command::is_phrase(command::after_mention(message.text(), &settings.bot_names), &settings.stop_phrases)
            };
            let stops = !settings.stop_phrases.is_empty()
                && !has_attachment
                && is_phrase()
                && self.has_work(message)
                && !self.is_open_choice(message);
            stops.then_some(Parsed::Command { command: Command::Stop, not_sent: false })
        })
    }

    /// Whether the sender has anything waiting, or a run that is not yet being aborted.
    fn has_work(&self, message: &Message<P>) -> bool {
        self.sessions.find(message.session()).is_some_and(|key| {
            let session = &self.sessions[key];
            let runs = session.runs.iter().map(|&run| &self.runs[run]).filter(|run| run.abort.is_none());
            let mut all = runs.map(|run| run.lead()).chain(session.line.iter().map(|entry| &entry.work));
            all.any(|work| work.owner() == message.owner())
        })
    }

    // ---- Refusing

    pub(super) fn refuse_message(&mut self, message: Message<P>, tag: T, reason: DropReason) -> Admission {
        self.turn_away(message, tag, reason, Receipt::NotStored)
    }

    fn turn_away(&mut self, mut message: Message<P>, tag: T, reason: DropReason, receipt: Receipt) -> Admission {
        let outcome = Outcome::Dropped(reason);
        let mut reply = None;
        if let Some(why) = Unanswered::of(&outcome).filter(|_| self.can_notify_of_refusal(&message)) {
            let (whole, bare) = message.with_bare_twin();
            message = whole;
            reply = Some(self.notices.add(&bare, why, &mut self.cx));
        }
        let work = Work::Message(Arc::new(message));
        let admission = Admission::Refused(reason);
        self.cx.emit(Action::Arrived { work: work.clone(), admission });
        if self.cx.journal.has_store() {
            match reason {
                DropReason::Duplicate { original } => self.give_receipt(tag.clone(), Some(original)),
                _ => self.cx.emit(Action::Receipt { tag: tag.clone(), receipt }),
            }
        }
        self.cx.emit(Action::End { work, tag, outcome, output: None, reply });
        admission
    }

    /// A refusal must not be a way to make the queue keep without bound what it has just refused.
    fn can_notify_of_refusal(&self, message: &Message<P>) -> bool {
        let limits = &self.settings().limits;
        let owner = message.requester().owner.as_ref();
        let address = [&message.session].into_iter().chain(message.route().names()).chain(owner);
        let is_addressable = address.map(Name::len).all(|len| len as u64 <= limits.name_bytes);
        let texts = message.text().len() + message.metadata().map_or(0, str::len);
        let bare = Usage::of_bytes(message.own_bytes() - texts as u64);
        self.has_chat(message) && is_addressable && self.has_room_for_notice(message, bare)
    }
}
