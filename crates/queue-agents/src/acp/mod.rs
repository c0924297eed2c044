//! Any agent that speaks version 1 of the Agent Client Protocol.

mod permission;
mod server;
mod turn;

use std::sync::Arc;

use agent_client_protocol_schema::v1::SessionId;
use queue_tokio::{Agent, Error, Shareable, Steering, Turn, async_trait};

use self::server::Server;
use crate::kit::{self, Fault, Pool, Pooled, Program, SharedRpc};
use crate::options::{Options, setters};

const MAX_LOADED: usize = 256;

/// An ACP agent: one process for all sessions, of which 256 are loaded at most, unless that is changed. It starts with
/// the first turn, and again after a crash.
///
/// The protocol has no steering, so steers get a later turn. A request for permission is a question in the chat.
/// The agent is offered no files and no terminal, so it uses its own.
#[derive(Debug)]
pub struct Acp {
    options: Options,
    server: SharedRpc<Server>,
    pool: Pool<Session>,
}

#[derive(Debug)]
struct Session {
    server: Arc<Server>,
    id: SessionId,
}

impl Pooled for Session {
    fn is_alive(&self) -> bool {
        self.server.rpc.program().is_alive()
    }

    async fn release(self) {
        self.server.unload(self.id).await;
    }
}

impl Acp {
    /// The program, with the arguments that have it speak ACP on its stdin and stdout.
    pub fn new(program: impl Into<Program>) -> Self {
        Self { options: Options::new(program.into()), server: SharedRpc::default(), pool: Pool::new(MAX_LOADED) }
    }

    setters!();

    /// The conversation that the turn's memo names, or a new one.
    async fn load<P: Shareable>(&self, turn: &Turn<P>) -> Result<Session, Error> {
        let server = self.server.get(Server::start(&self.options)).await?;
        let folder = self.options.program.absolute_folder()?;
        let mut forgotten = None;
        if let Some(id) = turn.memo().map(SessionId::new) {
            match server.restore(&id, &folder).await {
                Ok(()) => return Ok(Session { server, id }),
                Err(refusal @ Fault::Refused { .. }) => forgotten = Some(refusal),
                Err(fault) => return Err(fault.into()),
            }
        }
        let id = server.begin(&folder).await?;
        turn.set_memo(Some(&id.0))?;
        if let Some(cause) = forgotten {
            kit::say_forgotten(turn, &cause.to_string()).await;
        }
        Ok(Session { server, id })
    }
}

#[async_trait]
impl<P: Shareable> Agent<P> for Acp {
    async fn run(&self, turn: Turn<P>) -> Result<String, Error> {
        turn.set_steering(Steering::None);
        let session = self.pool.take(&turn, self.load(&turn)).await?;
        let result = turn::run(&session, &self.options.approver, &turn).await;
        session.keep();
        result
    }

    async fn forget(&self, session: &str) {
        self.pool.forget(session).await;
    }

    async fn close(&self) {
        self.server.close().await;
        self.pool.close().await;
    }
}
