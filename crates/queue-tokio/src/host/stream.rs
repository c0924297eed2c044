//! Carries a reply that is still forming to the host.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use queue_core::Event;
use tokio::time::timeout;

use super::Runner;
use crate::driver::{Control, Driver, Job, Preview, Showing};
use crate::{AbortReason, Activity, Guard, Message, Piece, RunId, Shareable, Streamed};

/// Under the silence after which a session is released, so that a call that hangs cannot hold the reply back.
const PATIENCE: Duration = Duration::from_mins(1);

impl<A: Shareable, P: Shareable, R: Shareable, E: Shareable> Runner<A, P, R, E> {
    pub(super) fn add_to_stream(self: Arc<Self>, driver: &Arc<Driver<P>>, run: &Arc<Control<P>>, text: &str) {
        let Job::Turn { batch, .. } = &run.job else { return };
        let to = &batch.all()[0];
        // A child's text is for its parent.
        if to.parent().is_some() || matches!(run.abort_reason(), Some(AbortReason::Reset | AbortReason::Ended)) {
            return;
        }
        if let Some(delta) = &self.hooks.delta {
            delta(run.id, batch, text);
        }
        if let Some(preview) = run.preview().or_else(|| self.begin_preview(driver, run, to)) {
            preview.push(text);
            preview.charge(|bytes| driver.call(Event::Streamed { run: run.id, bytes }).is_ok());
        }
    }

    fn begin_preview(
        self: Arc<Self>,
        driver: &Arc<Driver<P>>,
        run: &Arc<Control<P>>,
        to: &Arc<Message<P>>,
    ) -> Option<Arc<Preview>> {
        let (mode, _) = self.hooks.stream.as_ref().filter(|_| !self.already_shown.lock().contains(&to.item()))?;
        let new = Arc::new(Preview::new(*mode, driver.read(|machine| machine.settings().preview_interval)));
        // It holds the session, so that the next turn's text comes after all of this.
        let guard = Guard::new(driver.clone(), run.clone(), Activity::Other);
        let preview = run.signals.lock().preview.get_or_insert_with(|| new.clone()).clone();
        if Arc::ptr_eq(&preview, &new) {
            driver.runtime.spawn(self.show(driver.clone(), new, run.id, to.clone(), guard));
            // In case the run has ended meanwhile.
            run.wake();
        }
        Some(preview)
    }

    /// Withdraws the pieces that an interrupted run showed before a restart.
    pub(super) async fn withdraw_stale_preview(&self, run: RunId, pieces: u32, to: &Arc<Message<P>>) {
        let Some(withdraw) = &self.hooks.withdraw else {
            self.already_shown.lock().insert(to.item());
            return;
        };
        for number in 0..pieces {
            let _ = timeout(PATIENCE, withdraw(Streamed { run, to: to.clone(), piece: Piece::empty(number) })).await;
        }
    }

    async fn show(
        self: Arc<Self>,
        driver: Arc<Driver<P>>,
        preview: Arc<Preview>,
        run: RunId,
        to: Arc<Message<P>>,
        guard: Guard,
    ) {
        let Some((_, show)) = &self.hooks.stream else { return };
        let mut shown = BTreeMap::new();
        let mut recorded_pieces = 0;
        let mut is_whole = true;
        let ending = loop {
            let piece = match preview.next().await {
                Showing::Piece(piece) if is_whole => piece,
                // After a gap no later piece is shown, and the answer is delivered whole.
                Showing::Piece(_) => continue,
                ending => break ending,
            };
            is_whole = driver.wait_for_earlier_replies(run, &to).await;
            if is_whole && driver.has_store && self.hooks.deliver.is_some() && piece.number >= recorded_pieces {
                recorded_pieces = piece.number + 1;
                driver.send(Event::PreviewShown { run, pieces: recorded_pieces });
                is_whole = driver.stored().await.is_ok();
            }
            if !is_whole {
                continue;
            }
            if self.hooks.withdraw.is_some() {
                shown.insert(piece.number, piece.clone());
            }
            match timeout(PATIENCE, show(Streamed { run, to: to.clone(), piece })).await {
                Ok(is_shown) => is_whole = is_shown,
                Err(_) => break Showing::Silenced,
            }
            guard.progress();
        };
        match (&ending, &self.hooks.withdraw) {
            (Showing::Retried, Some(withdraw)) => {
                for piece in shown.into_values() {
                    let _ = timeout(PATIENCE, withdraw(Streamed { run, to: to.clone(), piece })).await;
                    guard.progress();
                }
            }
            (Showing::Retried, None) => _ = self.already_shown.lock().insert(to.item()),
            _ => {}
        }
        preview.finish(is_whole && ending == Showing::Complete);
    }
}
