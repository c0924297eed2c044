//! The same chores on a laptop and in CI.

mod bench;
mod ci;
mod clients;
mod package;
mod simulate;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Run every Rust test that needs no other program, and say which are left out
    Test,
    /// Run every check. `.ci/run` installs the programs that it needs
    Ci,
    /// Test against servers of its own. It needs PostgreSQL and PgBouncer to be installed
    Postgres,
    /// Install Codex, pi and OpenCode with npm, and test against them with no network. It needs Linux
    Agents {
        /// Only the tests whose names hold one of these
        filters: Vec<String>,
    },
    /// Package the crates, and use them from outside the checkout
    Package,
    /// Lint and test the Python and TypeScript clients. It needs Python, Node.js and PostgreSQL
    Clients,
    /// Build the wheels of the gateway and the Python client, and the npm tarball, into target/dist
    Dist,
    /// Run benchmarks
    Bench(bench::Options),
    /// Drive the core with seeded random traffic, and check its promises after each step
    Simulate(simulate::Options),
}

fn run(chore: Chore) -> anyhow::Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace"));
    match chore {
        Chore::Test => ci::test(&sh),
        Chore::Ci => ci::all(&sh),
        Chore::Postgres => ci::postgres(&sh),
        Chore::Agents { filters } => ci::agents(&sh, &filters),
        Chore::Package => package::check(&sh),
        Chore::Clients => {
            let python = clients::install(&sh)?;
            clients::lint(&sh, &python)?;
            clients::test(&sh, &python)
        }
        Chore::Dist => clients::dist(&sh, &clients::install(&sh)?, "release").map(drop),
        Chore::Bench(options) => bench::run(&sh, &options),
        Chore::Simulate(options) => simulate::run(&options),
    }
}

fn main() -> ExitCode {
    run(Chore::parse()).map_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
