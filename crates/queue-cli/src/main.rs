//! The command line.

mod check;
mod copy;
mod play;
mod repl;
mod serve;
mod setup;
mod terminal;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use queue_cli::sim::Format;

/// Most of what a turn allocates is freed by another thread, at which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A command queue for AI agents. With no command, a REPL in which you type at a busy agent.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    repl: repl::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run the core step by step on a virtual clock
    #[command(after_help = format!("Steps:\n{}", queue_cli::sim::HELP))]
    Sim {
        /// A script. Without one, steps are read from stdin
        file: Option<PathBuf>,
        /// Print one JSON object for each action
        #[arg(long)]
        json: bool,
        /// Draw sessions as tracks
        #[arg(long, conflicts_with = "json")]
        timeline: bool,
    },
    /// Validate a configuration file, and show each setting in force and its source
    Check {
        /// A JSON5 file, such as openclaw.json
        file: PathBuf,
        /// Show the settings of this channel
        #[arg(long, value_name = "NAME")]
        channel: Option<String>,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Serve the queue over JSON-RPC, with a live page
    Serve(Box<serve::Options>),
    /// Copy a queue between state folders and databases: a backup, a restore, or a move
    Copy(copy::Options),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let Cli { command, repl } = Cli::parse();
    let result = match command {
        None => repl::run(repl),
        Some(Command::Sim { file, json: true, .. }) => play::run(file.as_deref(), Format::Json),
        Some(Command::Sim { file, timeline: true, .. }) => play::run(file.as_deref(), Format::Timeline),
        Some(Command::Sim { file, .. }) => play::run(file.as_deref(), Format::Readout),
        Some(Command::Check { file, channel, json }) => check::run(&file, channel.as_deref(), json),
        Some(Command::Serve(options)) => serve::run(*options),
        Some(Command::Copy(options)) => copy::run(options),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "queue-cli", &mut script);
            io::stdout().write_all(&script).map_err(Into::into)
        }
    };
    match result {
        // A reader such as `head` has seen enough.
        Err(error) if error.downcast_ref().is_none_or(|io: &io::Error| io.kind() != ErrorKind::BrokenPipe) => {
            format!("{error:#}").lines().for_each(|line| _ = writeln!(io::stderr(), "error: {line}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
