//! A run's streamed text, between the agent that writes it and the task that shows it.

use std::time::Duration;

use queue_core::{Piece, StreamMode, Streamer, Time};
use tokio::time::{Instant, timeout_at};

use super::watched::Watched;

/// Retained text is charged in steps of this size, so that few calls need the queue's lock.
const CHARGE_STEP_BYTES: u64 = 4096;

#[derive(Debug)]
pub(crate) struct Preview {
    began: Instant,
    state: Watched<State>,
}

#[derive(Debug)]
struct State {
    streamer: Streamer,
    /// No more text comes, and this follows the last piece.
    ending: Option<Showing>,
    /// A piece is being shown.
    is_busy: bool,
    /// What the core has charged for the retained text.
    charged_bytes: u64,
    /// The quota refused more text, so the rest is not shown.
    is_truncated: bool,
    /// Once nothing more will be shown: whether all of it was.
    was_whole: Option<bool>,
}

/// What the task that shows a preview is to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Showing {
    Piece(Piece),
    /// All has been shown.
    Complete,
    /// All has been shown, but the turn is to be tried again.
    Retried,
    /// Nothing more may be shown.
    Silenced,
}

impl Preview {
    pub(crate) fn new(mode: StreamMode, interval: Duration) -> Self {
        let state = State {
            streamer: Streamer::new(mode, interval),
            ending: None,
            is_busy: false,
            charged_bytes: 0,
            is_truncated: false,
            was_whole: None,
        };
        Self { began: Instant::now(), state: Watched::new(state) }
    }

    // ---- For the agent's side

    pub(crate) fn push(&self, text: &str) {
        self.state.change(|state| {
            if state.ending.is_none() && state.was_whole.is_none() && !state.is_truncated {
                state.streamer.push(text);
            }
        });
    }

    /// Calls `charge` with the new total if the retained text has outgrown its charge. After a refusal the text is dropped.
    pub(crate) fn charge(&self, charge: impl FnOnce(u64) -> bool) {
        let state = self.state.lock();
        let bytes = (state.streamer.retained_bytes() as u64).next_multiple_of(CHARGE_STEP_BYTES);
        if bytes <= state.charged_bytes {
            return;
        }
        drop(state);
        let is_charged = charge(bytes);
        self.state.change(|state| {
            state.charged_bytes = bytes;
            state.is_truncated |= !is_charged;
            if state.is_truncated {
                state.streamer.clear();
            }
        });
    }

    /// Keeps only what `has_shown` needs for a text of `text_bytes`, and returns the bytes that are still retained.
    pub(crate) fn truncate_to_answer(&self, text_bytes: usize) -> usize {
        self.state.lock().streamer.truncate_to_answer(text_bytes)
    }

    pub(crate) fn close_piece(&self) {
        self.state.change(|state| state.streamer.close());
    }

    /// Closes the current piece, and waits until all so far has been shown.
    pub(crate) async fn flush(&self) {
        self.close_piece();
        let is_out = |state: &State| !state.is_busy && state.streamer.next_deadline() != Some(Time::ZERO);
        self.state.wait_for(|state| (state.was_whole.is_some() || is_out(state)).then_some(())).await;
    }

    pub(super) fn end(&self, is_retried: bool) {
        self.state.change(|state| {
            state.streamer.close();
            state.ending.get_or_insert(if is_retried { Showing::Retried } else { Showing::Complete });
        });
    }

    pub(super) fn silence(&self) {
        self.state.change(|state| state.ending = Some(Showing::Silenced));
    }

    /// Waits until nothing more will be shown.
    pub(crate) async fn finished(&self) {
        self.state.wait_for(|state| state.was_whole).await;
    }

    pub(crate) fn has_shown(&self, text: &str) -> bool {
        let state = self.state.lock();
        state.was_whole == Some(true) && state.streamer.ends_with(text)
    }

    // ---- For the task that shows it

    /// Calling it says that the last piece has been dealt with.
    pub(crate) async fn next(&self) -> Showing {
        self.state.change(|state| state.is_busy = false);
        loop {
            let due = match self.state.wait_for(|state| self.look(state)).await {
                Ok(next) => return next,
                Err(due) => self.began + (due - Time::ZERO),
            };
            // A piece that is closed meanwhile does not wait for the interval.
            if let Ok(next) = timeout_at(due, self.state.wait_for(|state| self.look(state)?.ok())).await {
                return next;
            }
        }
    }

    /// What is next, or else when a preview is due, if one is.
    fn look(&self, state: &mut State) -> Option<Result<Showing, Time>> {
        if state.ending == Some(Showing::Silenced) {
            return Some(Ok(Showing::Silenced));
        }
        let piece = state.streamer.next_piece(Time::ZERO + self.began.elapsed());
        state.is_busy = piece.is_some();
        piece.map(Showing::Piece).or(state.ending.clone()).map(Ok).or(state.streamer.next_deadline().map(Err))
    }

    pub(crate) fn finish(&self, was_whole: bool) {
        self.state.change(|state| state.was_whole = Some(was_whole));
    }
}
