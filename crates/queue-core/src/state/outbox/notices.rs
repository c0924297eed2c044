//! Gathers word of unanswered messages, so that each sender gets at most one notice a minute.
//!
//! A sender's first notice is due at once. What happens while that is on its way, and for a minute after it has gone
//! out, is merged into one draft. A draft is stored like any reply, so a crash does not lose it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::state::{Context, Timer, Usage};
use crate::store::Write;
use crate::{Answered, Body, Delivery, Message, Name, Reply, ReplyId, Route, Time, Unanswered};

const QUIET: Duration = Duration::from_mins(1);

/// A notice counts every message, and names this many.
const MAX_NAMED: usize = 1000;

/// Whom a notice is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Sender {
    session: Name,
    route: Route,
    owner: Option<Name>,
}

impl Sender {
    fn of<P>(message: &Message<P>) -> Self {
        let owner = message.requester().owner.clone();
        Self { session: message.session.clone(), route: message.route().clone(), owner }
    }
}

/// Why a sender's next notice must wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Previous {
    OnItsWay(ReplyId),
    QuietUntil(Time),
}

#[derive(Debug)]
pub(crate) struct Notices<P> {
    drafts: BTreeMap<Sender, Reply<P>>,
    previous: BTreeMap<Sender, Previous>,
    /// Drafts that go out when the event is through.
    due: BTreeSet<Sender>,
    /// Drafts that the store has yet to be given.
    unrecorded: BTreeSet<Sender>,
    is_closing: bool,
}

impl<P: Send + Sync + 'static> Notices<P> {
    pub(crate) fn new() -> Self {
        Self {
            drafts: BTreeMap::new(),
            previous: BTreeMap::new(),
            due: BTreeSet::new(),
            unrecorded: BTreeSet::new(),
            is_closing: false,
        }
    }

    pub(crate) fn drafts(&self) -> impl ExactSizeIterator<Item = &Reply<P>> {
        self.drafts.values()
    }

    pub(crate) fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Adds a message to its sender's next notice, and gives the id of that.
    pub(crate) fn add<T>(&mut self, to: &Arc<Message<P>>, why: Unanswered, cx: &mut Context<P, T>) -> ReplyId {
        let sender = Sender::of(to);
        if cx.journal.has_store() {
            cx.journal.notice_changed();
            self.unrecorded.insert(sender.clone());
        }
        let Some(draft) = self.drafts.get_mut(&sender) else {
            let draft = Reply::new(cx.new_reply(), cx.now, to.clone(), Body::Notice(why));
            return self.insert_draft(sender, draft, cx);
        };
        if let Body::Notice(unanswered) = &mut draft.body {
            unanswered.add(why);
        }
        if draft.answers.len() < MAX_NAMED {
            let answered = Answered::of(to);
            cx.room.charge(sender.owner.as_ref(), Usage::of_bytes(answered.bytes()));
            draft.answers.push(answered);
        }
        draft.id
    }

    /// Takes back a stored notice. It is given back if it must go out as it is, since it may have been seen.
    pub(crate) fn restore<T>(&mut self, notice: Reply<P>, cx: &mut Context<P, T>) -> Option<Reply<P>> {
        let sender = Sender::of(&notice.to);
        if self.previous.contains_key(&sender) && !self.drafts.contains_key(&sender) {
            self.insert_draft(sender, notice, cx);
            return None;
        }
        self.previous.entry(sender).or_insert(Previous::OnItsWay(notice.id));
        Some(notice)
    }

    /// The next draft that may go out.
    pub(crate) fn pop_due<T>(&mut self, cx: &mut Context<P, T>) -> Option<Reply<P>> {
        let sender = self.due.pop_first()?;
        let draft = self.remove_draft(&sender, cx)?;
        self.set_previous(sender, Some(Previous::OnItsWay(draft.id)), cx);
        Some(draft)
    }

    /// A notice has been delivered, seen or given up.
    pub(crate) fn went_out<T>(&mut self, notice: &Reply<P>, cx: &mut Context<P, T>) {
        let sender = Sender::of(&notice.to);
        if self.previous.get(&sender) == Some(&Previous::OnItsWay(notice.id)) {
            self.set_previous(sender, Some(Previous::QuietUntil(cx.now + QUIET)), cx);
        }
    }

    pub(crate) fn end_quiet<T>(&mut self, sender: Sender, cx: &mut Context<P, T>) {
        if self.drafts.contains_key(&sender) {
            self.due.insert(sender.clone());
        }
        self.set_previous(sender, None, cx);
    }

    /// From now on no notice waits.
    pub(crate) fn close(&mut self) {
        self.is_closing = true;
        self.due.extend(self.drafts.keys().cloned());
    }

    pub(crate) fn clear_owner<T>(&mut self, owner: &Name, cx: &mut Context<P, T>) {
        let own = self.drafts.keys().filter(|sender| sender.owner.as_ref() == Some(owner));
        for sender in own.cloned().collect::<Vec<_>>() {
            if let Some(draft) = self.remove_draft(&sender, cx) {
                cx.journal.record_reply(draft.id, || Write::Delete);
                cx.release(Arc::new(draft));
            }
        }
    }

    pub(crate) fn record<T>(&mut self, cx: &mut Context<P, T>) {
        for sender in std::mem::take(&mut self.unrecorded) {
            let draft = &self.drafts[&sender];
            cx.journal.record_reply(draft.id, || Write::Put(Arc::new(draft.clone()), Delivery::default()));
        }
    }

    fn insert_draft<T>(&mut self, sender: Sender, draft: Reply<P>, cx: &mut Context<P, T>) -> ReplyId {
        cx.room.charge(draft.owner(), Usage::of_bytes(draft.bytes()));
        if self.is_closing || !self.previous.contains_key(&sender) {
            self.due.insert(sender.clone());
        }
        self.drafts.entry(sender).or_insert(draft).id
    }

    fn remove_draft<T>(&mut self, sender: &Sender, cx: &mut Context<P, T>) -> Option<Reply<P>> {
        let draft = self.drafts.remove(sender)?;
        cx.room.refund(draft.owner(), Usage::of_bytes(draft.bytes()));
        self.unrecorded.remove(sender);
        self.due.remove(sender);
        Some(draft)
    }

    fn set_previous<T>(&mut self, sender: Sender, previous: Option<Previous>, cx: &mut Context<P, T>) {
        let timer = || Timer::Notice(Box::new(sender.clone()));
        if let Some(Previous::QuietUntil(until)) = self.previous.remove(&sender) {
            cx.timers.clear(until, timer());
        }
        if let Some(Previous::QuietUntil(until)) = previous {
            cx.timers.set(until, timer());
        }
        self.previous.extend(previous.map(|previous| (sender, previous)));
    }
}
