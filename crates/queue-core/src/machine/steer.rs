//! Gives messages to a run that is already active, and takes back what it did not deal with.
//!
//! Messages leave the line for the run's `unsent`. Once the store knows that the agent may see them, they are sent:
//! at a seam or as an answer they are the run's at once, and after a push they are `unconfirmed`.

use std::sync::Arc;

use super::Machine;
use super::start::put_summary_first;
use crate::state::{Entry, Gated, Run, SessionKey, Window};
use crate::{
    AbortReason, Action, Batch, Call, DropReason, Fault, Handover, ItemId, Name, Outcome, ReplyKind, RunId, Steering,
    Update,
};

/// How many batches of steers a run takes while another group's turn waits for its lane.
const MAX_CONTENDED_BATCHES: u32 = 10;

/// Entries that go back to their lines, each with what its submitter is told.
pub(super) type Returned<P, T> = Vec<(Entry<P, T>, Option<Update>)>;

/// Whether an entry is one of `items`.
fn is_among<P, T>(mut items: Vec<ItemId>) -> impl Fn(&Entry<P, T>) -> bool {
    items.sort_unstable();
    move |entry| items.binary_search(&entry.item()).is_ok()
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn set_steering(&mut self, id: RunId, steering: Steering) {
        if let Some(run) = self.runs.announced(id).filter(|run| run.entries[0].mode.is_some()) {
            run.steering = steering;
            self.sessions.change(run.session);
        }
    }

    pub(super) fn seam(&mut self, id: RunId, last: bool, key: Option<Name>) {
        let Some(run) = self.runs.announced(id) else { return };
        run.last_progress = self.cx.now;
        if let Some(Call::Seam(items)) = key.as_ref().and_then(|key| run.call(key))
            && run.all_entries().any(|entry| items.contains(&entry.item()))
        {
            return;
        }
        let steering = run.steering;
        self.cx.emit(Action::Seam { run: id });
        self.got_through(id);
        let steered = match steering {
            Steering::Seam => self.steer(id, Handover::Seam, key),
            // A last seam does not wait for the quiet window.
            Steering::Push => last && self.steer(id, Handover::Push, key),
            Steering::None => false,
        };
        if last && !steered {
            self.set_steering(id, Steering::None);
        }
    }

    /// Pushes what is due to the session's run, or gives the window that holds it back.
    pub(super) fn review_push(&mut self, key: SessionKey) -> Option<Window> {
        let session = &self.sessions[key];
        let id = session.first_run().filter(|_| session.line.has_steers())?;
        let run = self.runs.get(id).filter(|run| run.steering == Steering::Push)?;
        let index = session.line.iter().position(|entry| run.is_steered_by(entry))?;
        let cap = self.resolver.layers_of(session.line[index].message()?).cap().value;
        if run.unconfirmed().len() + run.unsent().len() >= cap {
            return None;
        }
        let window = self.readiness_of(key, index, session.readiness.for_push()).window();
        if window.is_none() {
            self.steer(id, Handover::Push, None);
        }
        window
    }

    /// Whether a run has been steered so often that it must leave its slot to another group.
    pub(super) fn must_yield_slot(&self, id: RunId) -> bool {
        let run = &self.runs[id];
        run.rare().is_some_and(|rare| rare.steer_batches >= MAX_CONTENDED_BATCHES)
            && self.lanes.has_other_group_waiting(&run.slot, &self.workers)
    }

    /// Hands the run every waiting message that steers it, and says whether there were any.
    fn steer(&mut self, id: RunId, handover: Handover, key: Option<Name>) -> bool {
        if self.must_yield_slot(id) {
            return false;
        }
        let run = &mut self.runs[id];
        if !self.sessions[run.session].line.has_steers() || self.cx.journal.is_failing() {
            return false;
        }
        let line = &mut self.sessions.change_unmarked(run.session).line;
        let mut entries = line.extract(&mut self.cx, |entry| run.is_steered_by(entry));
        if entries.is_empty() {
            return false;
        }
        put_summary_first(&mut entries);
        run.rare_mut().steer_batches += 1;
        if let Some(key) = key {
            run.remember_call(key, Call::Seam(entries.iter().map(|entry| entry.item()).collect()));
        }
        self.hand_over(id, entries, handover);
        true
    }

    pub(super) fn hand_over(&mut self, id: RunId, entries: Vec<Entry<P, T>>, handover: Handover) {
        let items = entries.iter().map(|entry| entry.item()).collect();
        let run = &mut self.runs[id];
        run.rare_mut().unsent.extend(entries);
        self.sessions.change(run.session);
        self.cx.journal.run_changed(id);
        self.gate(Gated::Handover { run: id, items, handover });
    }

    /// Sends the run those of `items` that are still meant for it.
    pub(super) fn send(&mut self, id: RunId, items: Vec<ItemId>, handover: Handover) {
        let Some(run) = self.runs.announced(id) else { return };
        let is_meant = is_among(items);
        let mut entries: Vec<_> = run.rare_mut().unsent.extract_if(.., |entry| is_meant(entry)).collect();
        self.sessions.change(run.session);
        if entries.is_empty() || run.abort.is_some() {
            // They go back to the line when the run ends.
            run.rare_mut().unconfirmed.append(&mut entries);
            return self.cx.emit(Action::Withheld { run: id });
        }
        self.cx.emit(Action::Inject { run: id, batch: Batch::lend(&entries), handover });
        let answered = entries[0].standing.answered;
        match handover {
            Handover::Push => run.rare_mut().unconfirmed.extend(entries),
            Handover::Seam | Handover::Answer => self.steer_in(id, entries),
        }
        if let Some(question) = answered {
            self.close_question(question);
        }
    }

    /// Takes back what was to be sent to a run, since the store has not got it.
    pub(super) fn withhold(&mut self, id: RunId, items: Vec<ItemId>) -> Vec<Entry<P, T>> {
        let Some(run) = self.runs.announced(id) else { return Vec::new() };
        let entries = run.take_back(is_among(items));
        self.sessions.change(run.session);
        self.cx.journal.run_changed(id);
        self.cx.emit(Action::Withheld { run: id });
        entries
    }

    fn steer_in(&mut self, id: RunId, entries: Vec<Entry<P, T>>) {
        for entry in entries {
            self.cx.emit(entry.update(Update::SteeredIn(id)));
            self.runs[id].entries.push(entry);
        }
    }

    pub(super) fn confirm(&mut self, id: RunId, items: Vec<ItemId>) {
        let Some(run) = self.runs.announced(id) else { return };
        run.last_progress = self.cx.now;
        let is_meant = is_among(items);
        let confirmed = run.rare_mut().unconfirmed.extract_if(.., |entry| is_meant(entry)).collect();
        self.sessions.change(run.session);
        self.steer_in(id, confirmed);
    }

    pub(super) fn unread(&mut self, id: RunId, items: Vec<ItemId>) {
        let Some(run) = self.runs.announced(id) else { return };
        // These would have been dropped had they still been waiting.
        if matches!(run.abort_reason(), Some(AbortReason::Stop | AbortReason::Reset | AbortReason::Interrupt)) {
            return;
        }
        let is_meant = is_among(items);
        let (mut unread, kept): (Vec<_>, Vec<_>) = run.entries.drain(run.started_with..).partition(&is_meant);
        run.entries.extend(kept);
        unread.extend(run.rare_mut().unconfirmed.extract_if(.., |entry| is_meant(entry)));
        if !unread.is_empty() {
            self.cx.journal.run_changed(id);
            self.put_in_front(unread.into_iter().map(|entry| (entry, Some(Update::FellBack))).collect());
        }
    }

    /// Tells the steers that were waiting for an ended run that they will get a later turn.
    pub(super) fn tell_fallen_back(&mut self, run: &Run<P, T>) {
        let line = self.sessions[run.session].line.iter();
        for entry in line.filter(|entry| entry.steers() && run.lead().may_share_run(&entry.work)) {
            self.cx.actions.extend(word_of_return(entry, Update::FellBack));
        }
    }

    /// Puts what a run did not deal with at the front of its line, in order, behind any interrupt there.
    pub(super) fn put_in_front(&mut self, returned: Returned<P, T>) {
        let mut keys = Vec::new();
        let (mut waiting, mut answers) = (Vec::new(), Vec::new());
        for (entry, update) in returned {
            let was_answer = entry.standing.answered.is_some();
            let Some(entry) = self.check_return(entry) else { continue };
            self.cx.actions.extend(update.into_iter().flat_map(|update| word_of_return(&entry, update)));
            // An answer can come from another session.
            let key = self.sessions.open(entry.work.session_name());
            keys.extend(Some(key).filter(|key| !keys.contains(key)));
            answers.extend(was_answer.then_some((key, entry.item())));
            waiting.push((key, entry));
        }
        for key in keys {
            let entries: Vec<_> = waiting.extract_if(.., |(own, _)| *own == key).map(|(_, entry)| entry).collect();
            self.insert_in_front(key, entries);
        }
        // An answer has bypassed what waited, so as an ordinary message it goes behind what arrived before it.
        for (key, item) in answers.into_iter().rev() {
            let line = &mut self.sessions.change(key).line;
            let last_earlier = line.iter().rposition(|other| other.item() < item);
            if let Some((from, to)) = line.position(item).zip(last_earlier).filter(|(from, to)| from < to) {
                line.shift(from, to, &mut self.cx);
            }
        }
    }

    /// Gives the entry back if it can wait again. If not, it ends.
    fn check_return(&mut self, mut entry: Entry<P, T>) -> Option<Entry<P, T>> {
        let was_an_answer = entry.standing.answered.take().is_some();
        if let Some(message) = entry.work.message().filter(|message| was_an_answer && message.question().is_some()) {
            let result = Arc::new(ReplyKind::Invalid(vec![Fault::QuestionClosed]).into());
            let reply = self.post_result(&message.clone(), Arc::clone(&result));
            self.end(entry, Outcome::Command(result), None, reply);
            return None;
        }
        if let Some(parent) = entry.work.parent() {
            if self.runs.get(parent).is_none_or(|parent| parent.abort.is_some()) {
                self.end(entry, Outcome::Dropped(DropReason::Cancelled), None, None);
                return None;
            }
            self.runs[parent].rare_mut().waiting_children.insert(entry.item());
        }
        self.cx.journal.record_standing(&entry);
        Some(entry)
    }

    fn insert_in_front(&mut self, key: SessionKey, entries: Vec<Entry<P, T>>) {
        let line = &self.sessions[key].line;
        // A change of settings can make an interrupt of a later message of the same sender's.
        let stays_ahead = |other: &Entry<P, T>| other.interrupts() && !entries.iter().any(|entry| entry.is_like(other));
        let front = line.iter().take_while(|other| other.is_child() || stays_ahead(other)).count();
        // A child's run has no other message.
        let front = if entries[0].is_child() { 0 } else { front };
        // From the last, so that each needs only its own rank lowered.
        for entry in entries.into_iter().rev() {
            self.sessions.change(key).line.insert(front, entry, &mut self.cx);
        }
        self.refresh(key);
    }
}

fn word_of_return<P, T: Clone>(entry: &Entry<P, T>, update: Update) -> impl Iterator<Item = Action<P, T>> + use<P, T> {
    let message = entry.work.message().cloned().map(Action::Return);
    message.into_iter().chain([entry.update(update)])
}
