//! What the gateway writes. A reader that is slow or gone costs lines, and never holds anything up.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use queue_gateway::Tokens;
use tracing::Level;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};

use crate::setup;

/// Past this many lines that wait to be written, more are dropped.
const BACKLOG: usize = 10_000;

#[derive(Clone)]
pub(super) struct Output(NonBlocking);

impl Output {
    /// Sends the log to stderr.
    pub(super) fn start(level: Level) -> (Self, WorkerGuard) {
        let (stderr, guard) = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG).finish(Stderr);
        setup::log_to(stderr.clone(), level);
        (Self(stderr), guard)
    }

    pub(super) fn log(&self, line: fmt::Arguments<'_>) {
        let _ = self.0.clone().write_all(format!("{line}\n").as_bytes());
    }

    /// Says on stdout where it listens, and where to find the admin's token.
    pub(super) fn announce(&self, address: &str, state: &dyn Display, token: &str, folder: &Path) {
        let about_token = match setup::token_from_env() {
            Some(_) => "The admin token is QUEUE_TOKEN".to_owned(),
            None if token.is_empty() => "The admin token is the QUEUE_TOKEN that another gateway was given".to_owned(),
            // A log must not hold the token, and a person at a terminal wants a link.
            None if io::stdout().is_terminal() => format!("Open {address}/#token={token}"),
            None => format!("The admin token is in {}", folder.join(Tokens::ADMIN_FILE).display()),
        };
        let _ = write!(io::stdout(), "Listening on {address}, with its state in {state}\n{about_token}\n");
    }
}

/// One that cannot fail, since the writer's thread would report that on stderr, and panic.
struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = io::stderr().write_all(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
