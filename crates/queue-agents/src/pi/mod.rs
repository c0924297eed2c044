//! pi, through its RPC mode.

mod dialog;
mod turn;
mod wire;

use queue_tokio::{Agent, Error, Shareable, Steering, Turn, async_trait};

use self::turn::PiTurn;
use crate::kit::{self, JsonLines, Pool, Program};
use crate::options::{Options, setters};

/// Each process takes about 130 MB.
const MAX_LOADED: usize = 16;

/// The pi coding agent, with a process for each session that is loaded: 16 at most, unless that is changed.
/// The user's own pi configuration applies, and pi keeps the conversations in its own files.
///
/// Steers are pushed, and count as taken on pi's echo. An extension's dialog is a question in the chat.
#[derive(Debug)]
pub struct Pi {
    options: Options,
    pool: Pool<JsonLines>,
}

impl Default for Pi {
    /// `pi` from `PATH`, working in the current folder.
    fn default() -> Self {
        Self::new("pi")
    }
}

impl Pi {
    /// pi at that path, or a [`Program`] with arguments such as `--model`.
    pub fn new(program: impl Into<Program>) -> Self {
        Self { options: Options::new(program.into().named("pi").args(["--mode", "rpc"])), pool: Pool::new(MAX_LOADED) }
    }

    setters!();

    /// Starts pi on the conversation that the turn's memo names, or on a new one.
    async fn load<P: Shareable>(&self, turn: &Turn<P>) -> Result<JsonLines, Error> {
        let earlier = turn.memo();
        let id = earlier.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let pi = JsonLines::start(&self.options.program.clone().args(["--session-id", &id]))?;
        let messages = PiTurn::new(&self.options, &pi, turn).count_messages().await?;
        if earlier.is_some() && messages == 0 {
            kit::say_forgotten(turn, "pi has no file of it").await;
        }
        turn.set_memo(Some(&id))?;
        Ok(pi)
    }
}

#[async_trait]
impl<P: Shareable> Agent<P> for Pi {
    async fn run(&self, turn: Turn<P>) -> Result<String, Error> {
        turn.set_steering(Steering::Push);
        let pi = self.pool.take(&turn, self.load(&turn)).await?;
        let result = PiTurn::new(&self.options, &pi, &turn).run().await;
        pi.keep();
        result
    }

    async fn forget(&self, session: &str) {
        self.pool.forget(session).await;
    }

    async fn close(&self) {
        self.pool.close().await;
    }
}
