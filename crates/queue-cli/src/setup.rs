//! What the REPL and the gateway both set up: settings, the store, the agent, the log and signals.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use queue_agents::{Acp, Codex, Exec, Pi, Program, Simulated};
use queue_sqlite::SqliteStore;
use queue_tokio::{Agent, Builder, Queue, Settings};
use tracing::Level;
use tracing_subscriber::fmt::MakeWriter;

const TOKEN_VARIABLE: &str = "QUEUE_TOKEN";
pub(crate) const DATABASE_VARIABLE: &str = "QUEUE_DATABASE_URL";

/// No agent may inherit these, since a user could ask the agent to repeat them.
const SECRETS: [&str; 2] = [TOKEN_VARIABLE, DATABASE_VARIABLE];

/// The name under which the store keeps the last `--agent`.
const AGENT_RECORD: &str = "agent";
pub(crate) const DEFAULT_QUEUE: &str = "default";
pub(crate) const STORE_FILE: &str = "queue.db";

/// The file in the state folder in which `serve` notes where it listens.
pub(crate) const ADDRESS_FILE: &str = "address";

#[derive(clap::Args)]
#[group(id = "setup")]
pub(crate) struct Setup {
    /// A JSON5 configuration file, such as openclaw.json
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// A folder in which messages outlast a restart
    #[arg(long, value_name = "DIR")]
    pub(crate) state: Option<PathBuf>,
    /// Who answers [default: simulated, unless the queue was last served by another]
    #[arg(long, value_enum, ignore_case = true)]
    pub(crate) agent: Option<AgentKind>,
    /// The one owner who may approve what Codex, pi or an ACP agent asks to do [default: each turn's owner]
    #[arg(long, value_name = "OWNER")]
    approver: Option<String>,
    /// How many sessions Codex, pi or an ACP agent keeps loaded [default: 256, and 16 for pi]
    #[arg(long, value_name = "N")]
    max_loaded: Option<NonZeroUsize>,
    /// Show the log
    #[arg(long, short)]
    pub(crate) verbose: bool,
    /// The agent's program and its arguments. Codex and pi are found on PATH, so theirs may begin with an option
    #[arg(last = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum AgentKind {
    /// A built-in one that only pretends
    Simulated,
    /// The Codex app-server
    Codex,
    /// The pi coding agent
    Pi,
    /// The program after `--`, which speaks the Agent Client Protocol
    Acp,
    /// The program after `--`, with the prompt on stdin and the reply on stdout
    Exec,
    /// Workers that call the gateway (only with `serve`)
    Remote,
}

impl Setup {
    pub(crate) fn settings(&self) -> anyhow::Result<Settings> {
        Ok(self.config.as_deref().map(crate::check::load).transpose()?.unwrap_or_default().settings)
    }

    pub(crate) fn agent_kind(&self) -> AgentKind {
        self.agent.unwrap_or(AgentKind::Simulated)
    }

    /// `None` for remote workers.
    pub(crate) fn agent(&self) -> anyhow::Result<Option<Arc<dyn Agent>>> {
        macro_rules! configured {
            ($agent:expr) => {{
                let agent = self.approver.iter().fold($agent, |agent, owner| agent.approver(owner));
                Arc::new(self.max_loaded.iter().fold(agent, |agent, &sessions| agent.max_loaded(sessions)))
            }};
        }
        ensure!(
            matches!(self.agent_kind(), AgentKind::Codex | AgentKind::Pi | AgentKind::Acp)
                || (self.approver.is_none() && self.max_loaded.is_none()),
            "--approver and --max-loaded are for --agent codex, pi or acp"
        );
        Ok(Some(match self.agent_kind() {
            AgentKind::Simulated | AgentKind::Remote if !self.program.is_empty() => {
                bail!("what follows -- is for --agent codex, pi, acp or exec")
            }
            AgentKind::Remote => return Ok(None),
            AgentKind::Simulated => Arc::new(Simulated),
            AgentKind::Exec => Arc::new(Exec::new(self.program(None)?, [""; 0])),
            AgentKind::Codex => configured!(Codex::new(self.program(Some("codex"))?)),
            AgentKind::Pi => configured!(Pi::new(self.program(Some("pi"))?)),
            AgentKind::Acp => configured!(Acp::new(self.program(None)?)),
        }))
    }

    /// `usual` is the program if none is named before the arguments.
    fn program(&self, usual: Option<&str>) -> anyhow::Result<Program> {
        let program = match (&self.program[..], usual) {
            ([path, args @ ..], _) if !path.as_encoded_bytes().starts_with(b"-") => Program::new(path).args(args),
            (args, Some(usual)) => Program::new(usual).args(args),
            (_, None) => bail!("name the program after the options: -- PROGRAM ARGS..."),
        };
        Ok(SECRETS.into_iter().fold(program, Program::env_remove))
    }
}

pub(crate) type TextBuilder<State, Stage> = Builder<State, (), String, queue_tokio::Error, Stage>;

/// Fails if `--agent` was left out, and the store may hold messages that are meant for a real agent.
pub(crate) fn check_default_agent<State: Send + Sync + 'static, Stage>(
    option: Option<AgentKind>,
    builder: &TextBuilder<State, Stage>,
) -> anyhow::Result<()> {
    match builder.kept().find(|(name, _)| *name == AGENT_RECORD) {
        _ if option.is_some() => Ok(()),
        Some((_, "simulated")) => Ok(()),
        Some((_, agent)) => bail!("this queue was last served with --agent {agent}: pass that, or --agent simulated"),
        // Release 0.2 did not record its agent.
        None if builder.is_store_in_use() => bail!("this queue is in use, and its agent is unknown: pass --agent"),
        None => Ok(()),
    }
}

pub(crate) fn record_agent(queue: &Queue, agent: Option<AgentKind>) {
    if let Some(value) = agent.and_then(|agent| agent.to_possible_value()) {
        queue.remote().keep(AGENT_RECORD, Some(value.get_name()));
    }
}

pub(crate) fn open_store(folder: &Path) -> anyhow::Result<SqliteStore> {
    ensure!(!folder.as_os_str().is_empty() && !folder.is_file(), "--state needs a folder, and {folder:?} is none");
    Ok(SqliteStore::open(folder.join(STORE_FILE))?)
}

pub(crate) fn create_private_folder(folder: &Path) -> anyhow::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).with_context(|| format!("{} cannot be made", folder.display()))
}

/// Where the gateway keeps its state unless it is told otherwise.
pub(crate) fn data_folder() -> anyhow::Result<PathBuf> {
    Ok(dirs::data_local_dir().context("there is no data folder for this user: pass --state DIR")?.join("queue-cli"))
}

pub(crate) fn token_from_env() -> Option<String> {
    std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().into_owned())
}

pub(crate) fn log_to(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static, level: Level) {
    tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(writer).init();
}

/// Yields for each signal that asks the process to end. Agents are in process groups of their own, so they
/// get none of these, and the process must end them.
pub(crate) fn end_requests(until_stdin_closes: bool) -> anyhow::Result<tokio::sync::mpsc::UnboundedReceiver<()>> {
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    #[cfg(unix)]
    let listeners = {
        use tokio::signal::unix::{SignalKind, signal};
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal)
    };
    #[cfg(windows)]
    let listeners = [tokio::signal::windows::ctrl_c()];
    for listener in listeners {
        let (mut listener, sender) = (listener?, sender.clone());
        tokio::spawn(async move { while listener.recv().await.is_some_and(|()| sender.send(()).is_ok()) {} });
    }
    if until_stdin_closes {
        std::thread::spawn(move || {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            sender.send(())
        });
    }
    Ok(receiver)
}
