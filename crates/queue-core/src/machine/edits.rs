//! Shows a session's line, and changes one message in it.

use std::sync::Arc;

use super::Machine;
use super::commands::Origin;
use super::interrupt::front_for;
use crate::state::{Entry, SessionKey, Usage};
use crate::text::one_line;
use crate::{Change, Fault, Limit, Listed, Message, Mode, Pick, ReplyKind, Requester, Work};

impl Pick {
    fn names<P, T>(&self, entry: &Entry<P, T>) -> bool {
        match self {
            Self::Position(_) => false,
            Self::Item(item) => entry.item() == *item,
            Self::Id(id) => entry.work.id() == Some(id),
        }
    }
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn list(&self, origin: Origin<'_>) -> Vec<Listed> {
        let Some(key) = self.sessions.find(origin.session) else { return Vec::new() };
        (0..self.sessions[key].line.len()).map(|index| self.listed(origin, key, index)).collect()
    }

    pub(super) fn change(&mut self, origin: Origin<'_>, pick: &Pick, change: Change) -> Result<ReplyKind, Fault> {
        let key = self.sessions.find(origin.session).ok_or(Fault::NotWaiting)?;
        let index = self.picked(key, pick, origin.by)?;
        let entry = &self.sessions[key].line[index];
        let whole = entry.work.message().filter(|_| entry.is_whole()).cloned().ok_or(Fault::OnlyRemovable);
        let listed = self.listed(origin, key, index);
        match &change {
            Change::Remove => self.cancel_waiting(key, index),
            Change::Edit(text) => {
                self.settings().limits.check(Limit::TextBytes, text.len() as u64).map_err(Fault::Refused)?;
                self.replace(key, index, whole?.reworded(text.clone()))?;
            }
            Change::MoveToFront => {
                whole?;
                self.move_to_front(origin.by, key, index);
            }
            Change::SteerNow => {
                let whole = whole?;
                self.replace(key, index, whole.reworded(whole.text()).with_mode(Mode::Steer))?;
                self.move_to_front(origin.by, key, index);
                self.refresh(key);
                if let Some(run) = self.sessions[key].first_run() {
                    self.runs[run].is_awaited_by_steers = true;
                }
            }
        }
        Ok(ReplyKind::Changed(change, listed))
    }

    /// The place in the line of the first match that the requester may cancel.
    fn picked(&self, key: SessionKey, pick: &Pick, by: &Requester) -> Result<usize, Fault> {
        let session = &self.sessions[key];
        let waiting = session.line.iter().enumerate();
        let waiting = waiting.filter(|(index, entry)| *pick == Pick::Position(index + 1) || pick.names(entry));
        let in_runs =
            session.runs.iter().flat_map(|&run| self.runs[run].all_entries()).filter(|entry| pick.names(entry));
        let all = waiting.map(|(index, entry)| (entry, Ok(index)));
        let mut all = all.chain(in_runs.map(|entry| (entry, Err(Fault::TooLate)))).peekable();
        all.peek().ok_or(Fault::NotWaiting)?;
        all.find(|(entry, _)| by.may_cancel(&entry.work)).ok_or(Fault::NotYours)?.1
    }

    /// Text is shown to its own owner, and in a chat only on its own route.
    fn listed(&self, origin: Origin<'_>, key: SessionKey, index: usize) -> Listed {
        let entry = &self.sessions[key].line[index];
        let is_visible = |message: &&Message<P>| {
            message.owner().is_none_or(|owner| origin.by.owner.as_deref() == Some(owner))
                && origin.route.is_none_or(|route| route == message.route())
        };
        let text = entry.message().filter(is_visible).map(|message| one_line(message.text(), Listed::MAX_CHARS).into());
        Listed { waiting: self.describe_waiting(key, index), text }
    }

    fn replace(&mut self, key: SessionKey, index: usize, message: Message<P>) -> Result<(), Fault> {
        let before = Usage::of_bytes(self.sessions[key].line[index].work.bytes());
        let after = Usage::of_bytes(message.bytes());
        if after.bytes > before.bytes {
            let growth = Usage::of_bytes(after.bytes - before.bytes);
            self.make_room_to_keep(message.requester().confined_to(), growth).map_err(Fault::Refused)?;
        }
        let owner = message.requester().owner.as_ref();
        self.cx.room.charge(owner, after);
        self.cx.room.refund(owner, before);
        let message = Arc::new(message);
        self.history.withdraw(&message);
        self.history.open(&message);
        let line = &mut self.sessions.change(key).line;
        line.update(index, &mut self.cx, |entry| entry.work = Work::Message(message));
        self.cx.journal.record_message(&line[index]);
        Ok(())
    }

    /// As with an interrupt, it passes only what the requester may cancel. It leaves its burst.
    fn move_to_front(&mut self, by: &Requester, key: SessionKey, index: usize) {
        let line = &mut self.sessions.change(key).line;
        let front = front_for(line, index, by);
        line.update(index, &mut self.cx, |entry| entry.standing.burst = None);
        line.shift(index, front, &mut self.cx);
    }
}
