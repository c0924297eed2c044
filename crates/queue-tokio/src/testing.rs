//! For testing a bot: an agent whose turns the test holds and ends. It works on tokio's paused clock.
//!
//! ```
//! use queue_tokio::{Message, Queue, Settings, testing};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
//! let (agent, mut gate) = testing::gated();
//! let queue: Queue = Queue::builder(Settings::default()).with_agent(agent);
//!
//! queue.submit(Message::new("chat", "book a table"));
//! let turn = gate.next_turn().await;
//! let correction = queue.submit(Message::new("chat", "for four"));
//! assert_eq!(turn.seam().await.unwrap().unwrap().prompt(), "for four");
//! turn.finish(Ok("booked".to_owned()));
//!
//! assert_eq!(correction.await.answer().unwrap(), "booked");
//! queue.idle().await;
//! # }
//! ```

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot};

use crate::{Agent, Error, Shareable, Turn};

type SharedAgent<P, R, E> = Arc<GatedAgent<P, R, E>>;

/// An agent, and the gate at which its turns arrive.
pub fn gated<P, R, E>() -> (SharedAgent<P, R, E>, Gate<P, R, E>) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Arc::new(GatedAgent(sender)), Gate(receiver))
}

/// Hands each turn to its [`Gate`].
#[derive(Debug)]
pub struct GatedAgent<P, R, E>(mpsc::UnboundedSender<HeldTurn<P, R, E>>);

/// Where a test picks up turns.
#[derive(Debug)]
pub struct Gate<P = (), R = String, E = Error>(mpsc::UnboundedReceiver<HeldTurn<P, R, E>>);

/// A turn that lasts until it is finished. Dropping it instead is an agent that hangs and ignores aborts.
#[derive(Debug)]
pub struct HeldTurn<P = (), R = String, E = Error> {
    turn: Turn<P>,
    result: oneshot::Sender<Result<R, E>>,
}

#[async_trait]
impl<P: Shareable, R: Shareable, E: Shareable> Agent<P, R, E> for GatedAgent<P, R, E> {
    async fn run(&self, turn: Turn<P>) -> Result<R, E> {
        let (result, finished) = oneshot::channel();
        let _ = self.0.send(HeldTurn { turn, result });
        match finished.await {
            Ok(result) => result,
            Err(_) => std::future::pending().await,
        }
    }
}

impl<P, R, E> Gate<P, R, E> {
    /// Waits for the next turn to start.
    ///
    /// # Panics
    ///
    /// If the queue is gone.
    pub async fn next_turn(&mut self) -> HeldTurn<P, R, E> {
        self.0.recv().await.expect("the queue is gone, and starts no more turns")
    }
}

impl<P, R, E> HeldTurn<P, R, E> {
    /// Ends the turn.
    pub fn finish(self, result: Result<R, E>) {
        let _ = self.result.send(result);
    }
}

impl<P, R, E> Deref for HeldTurn<P, R, E> {
    type Target = Turn<P>;

    fn deref(&self) -> &Turn<P> {
        &self.turn
    }
}

impl<P, R, E> DerefMut for HeldTurn<P, R, E> {
    fn deref_mut(&mut self) -> &mut Turn<P> {
        &mut self.turn
    }
}
