//! Codex, through its app-server.

mod approvals;
mod limits;
mod server;
mod turn;
mod wire;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use queue_tokio::{Agent, Error, Shareable, Steering, Turn, async_trait};

pub use self::approvals::Approval;
use self::approvals::Decide;
use self::server::{Server, Thread};
use crate::kit::{self, Fault, Pool, Program, SharedRpc};
use crate::options::{Options, setters};

const MAX_LOADED: usize = 256;

/// One Codex app-server for all sessions, with a thread for each, of which 256 are loaded at most, unless that is
/// changed. It starts with the first turn, and again after a crash. The user's own Codex configuration applies,
/// sandbox and approvals included.
///
/// Steers are pushed, and count as taken on Codex's echo. An approval is a question in the chat.
pub struct Codex {
    options: Options,
    decide: Option<Decide>,
    silence_timeout: Duration,
    server: SharedRpc<Server>,
    pool: Pool<Thread>,
}

impl Default for Codex {
    /// `codex` from `PATH`, working in the current folder.
    fn default() -> Self {
        Self::new("codex")
    }
}

impl Codex {
    /// Codex at that path, or by that name on `PATH`.
    pub fn new(program: impl Into<Program>) -> Self {
        // By default a steer cuts off the reply that is being written.
        let program = program.into().named("Codex").args(["app-server", "-c", "features.instant_interrupt=false"]);
        Self {
            options: Options::new(program),
            decide: None,
            silence_timeout: Duration::from_mins(5),
            server: SharedRpc::default(),
            pool: Pool::new(MAX_LOADED),
        }
    }

    /// Sets a variable for Codex, such as `CODEX_HOME`.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.options.program = self.options.program.env(name, value);
        self
    }

    /// Keeps one of this process's variables, such as a secret, from Codex.
    #[must_use]
    pub fn env_remove(mut self, name: impl Into<OsString>) -> Self {
        self.options.program = self.options.program.env_remove(name);
        self
    }

    /// Sets the folder that Codex works in. Default: the current one.
    #[must_use]
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.program = self.options.program.folder(folder);
        self
    }

    /// Has `decide` give or refuse each approval, in place of a question. Meanwhile the run waits for a person.
    #[must_use]
    pub fn approvals<Fut>(mut self, decide: impl Fn(Approval) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = bool> + Send + 'static,
    {
        self.decide = Some(Arc::new(move |approval| Box::pin(decide(approval))));
        self
    }

    /// Sets how long a turn may be silent outside a tool call or an approval, watchdog or not. Default: 5 minutes.
    #[must_use]
    pub fn silence_timeout(mut self, timeout: Duration) -> Self {
        self.silence_timeout = timeout;
        self
    }

    setters!();

    /// Ends the app-server and its commands, and waits until they are gone. A later turn starts it again.
    pub async fn close(&self) {
        self.server.close().await;
        self.pool.close().await;
    }

    /// The thread that the turn's memo names, which Codex reads back from its own files, or a new one.
    async fn load<P: Shareable>(&self, turn: &Turn<P>) -> Result<Thread, Error> {
        let server = self.server.get(Server::start(&self.options)).await?;
        let Some(id) = turn.memo() else { return Ok(server.start_thread().await?) };
        match server.resume_thread(&id).await {
            Err(refusal @ Fault::Refused { .. }) => {
                let thread = server.start_thread().await?;
                kit::say_forgotten(turn, &refusal.to_string()).await;
                Ok(thread)
            }
            resumed => Ok(resumed?),
        }
    }
}

#[async_trait]
impl<P: Shareable> Agent<P> for Codex {
    async fn run(&self, turn: Turn<P>) -> Result<String, Error> {
        turn.set_steering(Steering::Push);
        let thread = self.pool.take(&turn, self.load(&turn)).await?;
        let result = turn::run(self, &thread, &turn).await;
        thread.keep();
        result
    }

    async fn forget(&self, session: &str) {
        self.pool.forget(session).await;
    }

    async fn close(&self) {
        Codex::close(self).await;
    }
}

impl fmt::Debug for Codex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Codex").field("options", &self.options).finish_non_exhaustive()
    }
}
