//! An agent that is chosen at run time.

use async_trait::async_trait;

use crate::{Error, Shareable, Turn};

/// Answers turns. Pass one to [`Builder::with_agent`](crate::Builder::with_agent).
#[async_trait]
pub trait Agent<P: Shareable = (), R = String, E = Error>: Send + Sync + 'static {
    /// Runs one turn. Turns of one session never overlap.
    async fn run(&self, turn: Turn<P>) -> Result<R, E>;

    /// Forgets a session that has been reset. Its last run is gone, and its next waits for this to return.
    async fn forget(&self, session: &str) {
        let _ = session;
    }

    /// The queue has closed, and no turn is left: end the agent's own processes and connections.
    ///
    /// A drain or a shutdown waits for this, for up to 10 seconds.
    async fn close(&self) {}
}
