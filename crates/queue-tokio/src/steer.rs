//! How a turn takes what the user has said meanwhile: at a seam, or pushed to it.

use std::ops::Deref;

use queue_core::{Event, Handover};

use crate::{Aborted, Batch, Shareable, Steering, Turn};

pub(crate) fn is_steer(handover: Handover) -> bool {
    handover != Handover::Answer
}

impl<P: Shareable> Turn<P> {
    /// Takes what the user has said meanwhile. Call it after each batch of tool calls, and give it to the model.
    ///
    /// It waits for nothing but a store's commit. If the future is dropped, the next call has the messages, and if
    /// there is none they get a later turn.
    pub async fn seam(&self) -> Result<Option<Batch<P>>, Aborted> {
        self.take_steers(false).await
    }

    /// A seam before finishing. After `None`, nothing more is steered in. After `Some`, go on and ask again.
    pub async fn last_seam(&self) -> Result<Option<Batch<P>>, Aborted> {
        self.take_steers(true).await
    }

    /// For an agent that has no seam: from now on steers are pushed to the turn, after the quiet window.
    pub fn steers(&self) -> Steers<P> {
        self.set_steering(Steering::Push);
        Steers { turn: self.clone() }
    }

    /// Says how the turn takes steering from now on. It starts with [`Steering::Seam`].
    pub fn set_steering(&self, steering: Steering) {
        self.driver.send(Event::Steering { run: self.id(), steering });
    }

    /// Waits for the next batch that is pushed. None is until [`steers`](Self::steers) has been called, or
    /// [`set_steering`](Self::set_steering) with [`Steering::Push`].
    ///
    /// What is not [confirmed](Self::confirm) by the end of the turn gets a later one.
    pub async fn pushed(&self) -> Result<Batch<P>, Aborted> {
        let batch = self.control.signals.wait_for(|signals| signals.take_from_inbox(|how| how == Handover::Push));
        self.unless_aborted(batch).await
    }

    /// Says that the model has got a batch that was pushed.
    pub fn confirm(&self, batch: &Batch<P>) {
        self.driver.send(Event::Confirm { run: self.id(), items: batch.items().collect() });
        self.end_piece();
    }

    async fn take_steers(&self, last: bool) -> Result<Option<Batch<P>>, Aborted> {
        // So that a loop over it lets other tasks run.
        tokio::task::coop::consume_budget().await;
        let mut seam = Some(Event::Seam { run: self.id(), last });
        let look = || {
            self.driver.step(|step| {
                let take = || self.control.signals.lock().take_from_inbox(is_steer);
                let batch = take().or_else(|| {
                    step.handle(seam.take()?);
                    take()
                });
                (batch.is_some() || !step.machine().has_unsent(self.id())).then_some(batch)
            })
        };
        let batch = self.unless_aborted(self.control.signals.wait_until(look)).await?;
        if batch.is_some() {
            self.end_piece();
        }
        Ok(batch)
    }
}

/// The steers that are pushed to a turn. Made by [`Turn::steers`].
#[derive(Debug)]
pub struct Steers<P = ()> {
    turn: Turn<P>,
}

impl<P: Shareable> Steers<P> {
    /// Waits for the next steer.
    pub async fn next(&self) -> Result<Steer<P>, Aborted> {
        Ok(Steer { batch: self.turn.pushed().await?, turn: self.turn.clone() })
    }

    /// Before finishing: what waits now, without its quiet window. After `None`, nothing more is pushed.
    pub async fn last(&self) -> Result<Option<Steer<P>>, Aborted> {
        Ok(self.turn.last_seam().await?.map(|batch| Steer { batch, turn: self.turn.clone() }))
    }
}

/// Messages that were pushed to a turn. Unless it is confirmed by the end of the turn, they get a later one.
#[derive(Debug)]
#[must_use = "confirm it once the model has it, or it gets a later turn"]
pub struct Steer<P = ()> {
    batch: Batch<P>,
    turn: Turn<P>,
}

impl<P: Shareable> Steer<P> {
    /// Says that the model has got it.
    pub fn confirm(&self) {
        self.turn.confirm(&self.batch);
    }
}

impl<P> Deref for Steer<P> {
    type Target = Batch<P>;

    fn deref(&self) -> &Batch<P> {
        &self.batch
    }
}
