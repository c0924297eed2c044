//! What a message in `interrupt` mode does on arrival.

use std::sync::Arc;

use super::Machine;
use crate::state::{Earlier, Entry, Line, SessionKey};
use crate::{AbortReason, DropReason, Message, Mode, Requester};

/// Whether an interrupt takes the place of `entry`.
pub(super) fn supersedes<P, T>(interrupt: &Message<P>, entry: &Entry<P, T>) -> bool {
    matches!(entry.mode, Some(Mode::Steer | Mode::Interrupt))
        && entry.message().is_some_and(|message| message.requester().is_same_person(interrupt.requester()))
}

/// How far forward from `index` a requester may go: right behind the last entry that they may not cancel.
pub(super) fn front_for<P, T>(line: &Line<P, T>, index: usize, by: &Requester) -> usize {
    let last_protected = line.iter().take(index).rposition(|entry| !by.may_cancel(&entry.work));
    last_protected.map_or(0, |index| index + 1).max(line.children())
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn may_interrupt(&self, key: SessionKey, arrival: &Message<P>) -> bool {
        self.sessions[key].first_run().is_none_or(|run| arrival.requester().may_cancel(self.runs[run].lead()))
    }

    /// Clears the way for `arrival`, and says where in the line it goes.
    pub(super) fn interrupt(&mut self, key: SessionKey, arrival: &mut Entry<P, T>, cap: usize) -> usize {
        let message = arrival.work.message().expect("only a message has a mode").clone();
        let superseded = self.withdraw(key, |entry| supersedes(&message, entry));
        arrival.superseded = self.what_it_replaces(key, &message, &superseded, cap);
        for entry in superseded {
            self.drop_entry(entry, DropReason::Superseded);
        }
        if let Some(run) = self.sessions[key].first_run() {
            self.abort(run, AbortReason::Interrupt);
        }
        let line = &self.sessions[key].line;
        front_for(line, line.len(), message.requester())
    }

    /// The sender's latest messages that the interrupt aborts or supersedes, which its turn is shown.
    fn what_it_replaces(
        &self,
        key: SessionKey,
        interrupt: &Message<P>,
        superseded: &[Entry<P, T>],
        cap: usize,
    ) -> Option<Earlier<P>> {
        // What was stopped, cancelled or reset is meant to be forgotten.
        let is_cut_short = |reason: AbortReason| reason == AbortReason::Interrupt || !reason.was_requested();
        let run = self.sessions[key].first_run().map(|run| &self.runs[run]);
        let aborted = run.filter(|run| run.abort_reason().is_none_or(is_cut_short));
        let mut earlier: Vec<_> = (aborted.into_iter().flat_map(|run| &run.entries).chain(superseded))
            .filter(|entry| entry.standing.answered.is_none())
            .filter(|entry| entry.message().is_some_and(|message| message.may_share_run(interrupt)))
            .flat_map(|entry| entry.earlier().iter().chain(entry.work.message()).cloned())
            .collect();
        earlier.sort_by_key(|message| message.item);
        earlier.dedup_by_key(|message| message.item);
        earlier.drain(..earlier.len().saturating_sub(cap));
        (!earlier.is_empty()).then(|| Arc::new(earlier))
    }
}
