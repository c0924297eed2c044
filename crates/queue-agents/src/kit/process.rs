//! A child process that leaves nothing behind.
//!
//! It has a process group of its own, and a variable that marks the descendants that leave that group. Beside it runs
//! a keeper, a few lines of `sh` that wait for a pipe from this process to end and then kill them all. So they end
//! even if this process is killed.

use std::collections::VecDeque;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use queue_core::text::one_line;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::time::timeout;

#[cfg(not(unix))]
use self::elsewhere::Keeper;
#[cfg(unix)]
use self::unix::Keeper;
use super::{Fault, Program};

/// How long a program has to end by itself at each step toward being killed.
pub(super) const GRACE: Duration = Duration::from_secs(2);
const STDERR_BYTES: usize = 1000;

/// A program that runs. Dropping it kills the program and its descendants.
#[derive(Debug)]
pub struct Process {
    child: Child,
    keeper: Keeper,
}

/// A program's pipes. Keep reading both outputs, or it blocks.
#[derive(Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: StderrTail,
}

impl Process {
    /// Starts it.
    pub fn spawn(program: &Program) -> Result<(Self, Pipes), Fault> {
        let mut command = program.command();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let (mut child, keeper) = Keeper::spawn(&mut command).map_err(|error| Fault::NotStarted {
            program: command.as_std().get_program().to_string_lossy().into(),
            cause: error.to_string(),
        })?;
        let pipes = Pipes {
            stdin: child.stdin.take().expect("it is piped"),
            stdout: child.stdout.take().expect("it is piped"),
            stderr: StderrTail { pipe: child.stderr.take().expect("it is piped"), tail: VecDeque::new() },
        };
        Ok((Self { child, keeper }, pipes))
    }

    /// Waits for the program itself to exit. Dropping the future loses nothing.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Sends SIGTERM to its group. Once it has exited, or after 2 seconds, kills it and all its descendants.
    pub async fn end(mut self) {
        self.keeper.terminate_group();
        let _ = timeout(GRACE, self.child.wait()).await;
        let _ = self.child.start_kill();
        let _ = timeout(GRACE, async { tokio::join!(self.keeper.kill_all(), self.child.wait()) }).await;
    }

    /// Kills its group, and spares the daemons that it has started outside of that.
    pub fn end_group(self) {
        self.keeper.dismiss();
    }
}

#[cfg(unix)]
mod unix {
    use std::io::{self, PipeWriter, Write};
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::process::{Child, Command};

    #[derive(Debug)]
    pub(super) struct Keeper {
        shell: Child,
        /// Until the group has been killed. Closing the pipe has the keeper kill the rest.
        group: Option<(Pid, PipeWriter)>,
    }

    impl Keeper {
        pub(super) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
            // The name is what differs, so that a descendant that uses this kit keeps both marks.
            let mark = format!("QUEUE_AGENT_{}", uuid::Uuid::new_v4().simple());
            let (input, mut pipe) = io::pipe()?;
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", include_str!("keeper.sh"), "keeper", &format!("{mark}=1")]).env_clear().process_group(0);
            let shell = shell.stdin(input).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
            let shell = shell.map_err(|error| io::Error::other(format!("/bin/sh, which watches over it: {error}")))?;

            let child = command.env(mark, "1").process_group(0).spawn()?;
            let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("it has not been awaited");
            pipe.write_all(format!("{}\n", group.as_raw_nonzero()).as_bytes())?;
            Ok((child, Self { shell, group: Some((group, pipe)) }))
        }

        pub(super) fn terminate_group(&self) {
            if let Some((group, _)) = self.group {
                // This fails only if the group is gone.
                let _ = kill_process_group(group, Signal::TERM);
            }
        }

        pub(super) async fn kill_all(&mut self) {
            drop(self.kill_group());
            let _ = self.shell.wait().await;
        }

        pub(super) fn dismiss(mut self) {
            let _ = self.shell.start_kill();
        }

        fn kill_group(&mut self) -> Option<PipeWriter> {
            let (group, mut pipe) = self.group.take()?;
            let _ = kill_process_group(group, Signal::KILL);
            let _ = pipe.write_all(b"\n");
            Some(pipe)
        }
    }

    impl Drop for Keeper {
        fn drop(&mut self) {
            self.kill_group();
        }
    }
}

/// Without process groups, only the program itself is ended.
#[cfg(not(unix))]
mod elsewhere {
    use tokio::process::{Child, Command};

    #[derive(Debug)]
    pub(super) struct Keeper;

    impl Keeper {
        pub(super) fn spawn(command: &mut Command) -> std::io::Result<(Child, Self)> {
            Ok((command.spawn()?, Self))
        }

        pub(super) fn terminate_group(&self) {}

        pub(super) async fn kill_all(&mut self) {}

        pub(super) fn dismiss(self) {}
    }
}

/// A program's stderr, of which the last 1,000 bytes are kept to explain a failure.
#[derive(Debug)]
pub struct StderrTail {
    pipe: ChildStderr,
    tail: VecDeque<u8>,
}

impl StderrTail {
    /// Reads some, and says whether there may be more. Dropping the future loses nothing.
    pub async fn read(&mut self) -> bool {
        let mut chunk = [0; 4096];
        let length = self.pipe.read(&mut chunk).await.unwrap_or(0);
        self.tail.extend(&chunk[..length]);
        self.tail.drain(..self.tail.len().saturating_sub(STDERR_BYTES));
        length > 0
    }

    /// `cause`, and on the same line the last that a program that has ended said.
    pub async fn explain(&mut self, cause: String) -> String {
        let _ = timeout(Duration::from_millis(200), async { while self.read().await {} }).await;
        let said = one_line(&String::from_utf8_lossy(self.tail.make_contiguous()), STDERR_BYTES);
        if said.is_empty() { cause } else { format!("{cause}; it said: {said}") }
    }
}
