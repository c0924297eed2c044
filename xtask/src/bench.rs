//! Builds and runs the programs in `xtask/bench`.

use std::path::{Path, PathBuf};

use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// By default, criterion and then the table
    suite: Option<Suite>,
    /// Print only the table, as one JSON object
    #[arg(long, conflicts_with = "suite")]
    json: bool,
    /// For `durable`: the folder of the harness, with its `run` and the peers
    #[arg(long, required_if_eq("suite", "durable"))]
    harness: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Suite {
    /// The core alone, and the API beside the hand-written queue
    Criterion,
    /// The targets, beside the hand-written queue
    Table,
    /// Every operation, at two sizes
    Wide,
    /// What each mode costs and gains on a simulated chat
    Modes,
    /// Commits, reopening and migration
    Store,
    /// `chat.send` over HTTP
    Gateway,
    /// 1,000 idle WebSockets for 10 minutes
    Soak,
    /// What `exec` adds to a turn
    Agents,
    /// Failovers, an old snapshot, `copy` and restarts, with much waiting
    Production,
    /// What one user's misuse costs the gateway and another user
    Neighbours,
    /// One process of each client, busy and idle
    Clients,
    /// Whole stored turns through the TypeScript client, beside other durable queues
    Durable,
}

const DURABLE: &str = "client client+replies client+postgres client+standby client+postgres-replies \
    graphile-worker+batch groupmq pg-boss+batch pg-boss graphile-worker restate dbos";

pub(crate) fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let default: &[_] = if options.json { &[Suite::Table] } else { &[Suite::Criterion, Suite::Table] };
    for suite in options.suite.as_ref().map_or(default, std::slice::from_ref) {
        let cargo = |arguments: &str| cmd!(sh, "cargo").args(arguments.split_whitespace()).quiet().run();
        let program = |arguments: &str| cargo(&format!("run --quiet --release --package bench {arguments}"));
        if matches!(
            suite,
            Suite::Wide
                | Suite::Gateway
                | Suite::Soak
                | Suite::Production
                | Suite::Neighbours
                | Suite::Clients
                | Suite::Durable
        ) {
            cargo("build --quiet --release --package queue-cli")?;
        }
        match suite {
            Suite::Criterion => cargo("bench --quiet --package bench --bench workloads")?,
            Suite::Table => {
                cargo("build --quiet --release --package bench --bin sample --bin memory")?;
                program(if options.json { "--bin table -- --json" } else { "--bin table" })?;
            }
            Suite::Wide => program("--bin wide")?,
            Suite::Modes => program("--bin modes")?,
            Suite::Store => program("--features add-ons --bin store")?,
            Suite::Gateway => program("--features add-ons --bin gateway")?,
            Suite::Soak => program("--features add-ons --bin gateway -- soak")?,
            Suite::Agents => program("--features add-ons --bin agents")?,
            Suite::Production => program("--features add-ons --bin production")?,
            Suite::Neighbours => program("--features add-ons --bin neighbours")?,
            Suite::Clients => clients(sh)?,
            Suite::Durable => durable(sh, options.harness.as_deref().expect("it is required"))?,
        }
    }
    Ok(())
}

fn clients(sh: &Shell) -> anyhow::Result<()> {
    let bin = crate::clients::install(sh)?;
    let _gateway = sh.push_env("QUEUE_CLI", sh.current_dir().join("target/release/queue-cli"));
    cmd!(sh, "{bin}/python clients/python/bench.py").run()?;
    Ok(cmd!(sh, "node clients/typescript/bench.js").run()?)
}

/// Runs a copy of the harness that has this project as one more peer.
fn durable(sh: &Shell, harness: &Path) -> anyhow::Result<()> {
    cmd!(sh, "npm ci").run()?;
    cmd!(sh, "npm run build --workspace queue-client").run()?;
    let (root, copy) = (sh.current_dir(), sh.create_temp_dir()?);
    for file in sh.read_dir(harness)?.iter().filter(|path| path.is_file()) {
        sh.copy_file(file, copy.path())?;
    }
    let peer = root.join("e2e/durable-peer.js");
    sh.write_file(copy.path().join("client.js"), format!("export {{ default }} from {peer:?};"))?;
    let peers = DURABLE.split(' ');
    let run = cmd!(sh, "bash").arg(copy.path().join("run")).args(peers);
    Ok(run.env("QUEUE_CLI", root.join("target/release/queue-cli")).run()?)
}
