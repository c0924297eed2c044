//! Any program as an agent.

use std::ffi::OsString;
use std::pin::{Pin, pin};
use std::process::ExitStatus;
use std::time::Duration;

use encoding_rs::{DecoderResult, UTF_8};
use futures_util::future::{FusedFuture, FutureExt};
use queue_tokio::{Agent, Error, Name, Shareable, Steering, Turn, async_trait};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;

use crate::kit::{self, Answer, Pipes, Process, Program, StderrTail};

/// `EX_TEMPFAIL` of `sysexits.h`.
const TRY_LATER: i32 = 75;

/// How long after the program's exit its stdout may stay open.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// Runs a program for each turn, never through a shell: the prompt on stdin, the reply on stdout, and the
/// session's key in `QUEUE_SESSION`.
///
/// It cannot be steered, so steers get a later turn. Output on stdout or stderr counts as progress. The run fails
/// unless the program exits with 0 and writes at most 16 MiB of UTF-8. Exit status 75 asks for a [pause](kit::pause),
/// and for the turn to be tried again.
#[derive(Clone, Debug)]
pub struct Exec(Program);

impl Exec {
    /// A program, and its arguments.
    pub fn new(program: impl Into<Program>, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        Self(program.into().args(args))
    }

    /// Keeps one of this process's variables, such as a secret, from the program.
    #[must_use]
    pub fn env_remove(self, name: impl Into<OsString>) -> Self {
        Self(self.0.env_remove(name))
    }
}

#[async_trait]
impl<P: Shareable> Agent<P> for Exec {
    async fn run(&self, turn: Turn<P>) -> Result<String, Error> {
        turn.set_steering(Steering::None);
        turn.check().map_err(|aborted| turn.unseen(aborted))?;
        let name = self.0.name();
        let (mut process, pipes) = Process::spawn(&self.0.clone().env("QUEUE_SESSION", turn.session()))?;
        let Pipes { stdin, stdout, mut stderr } = pipes;
        let mut reading = pin!(read_reply(stdout, &turn, name));
        let reply = match follow(&turn, &mut process, stdin, reading.as_mut(), &mut stderr).await {
            Ok((status, reply)) if status.success() => reply,
            ended => {
                process.end().await;
                let (status, _) = ended?;
                let cause = stderr.explain(format!("{name} failed with {status}")).await;
                return Err(if status.code() == Some(TRY_LATER) {
                    kit::pause(&turn, &cause, None)
                } else {
                    cause.into()
                });
            }
        };
        process.end_group();
        let reply = match reply {
            Some(reply) => reply,
            None => timeout(LAST_OUTPUT, reading).await.map_err(|_| format!("{name} left its stdout open"))??,
        };
        Ok(reply.trim_end_matches(['\r', '\n']).to_owned())
    }
}

/// Serves the pipes until the program exits. Gives the reply too, if stdout has ended by then.
async fn follow<P: Shareable>(
    turn: &Turn<P>,
    process: &mut Process,
    mut stdin: ChildStdin,
    mut reading: Pin<&mut impl Future<Output = Result<String, Error>>>,
    stderr: &mut StderrTail,
) -> Result<(ExitStatus, Option<String>), Error> {
    // A program may well exit without reading its input.
    let mut feeding = pin!(async move { _ = stdin.write_all(turn.prompt().as_bytes()).await }.fuse());
    let mut has_stderr = true;
    let mut reply = None;
    loop {
        tokio::select! {
            aborted = turn.aborted() => return Err(aborted.into()),
            () = &mut feeding, if !feeding.is_terminated() => {}
            has_more = stderr.read(), if has_stderr => {
                has_stderr = has_more;
                turn.progress();
            }
            read = &mut reading, if reply.is_none() => reply = Some(read?),
            status = process.wait() => return Ok((status?, reply)),
        }
    }
}

async fn read_reply<P: Shareable>(mut stdout: ChildStdout, turn: &Turn<P>, name: &Name) -> Result<String, Error> {
    let mut answer = Answer::new(turn, name);
    let mut decoder = UTF_8.new_decoder();
    let mut chunk = vec![0; 16 << 10];
    loop {
        let length = stdout.read(&mut chunk).await.map_err(|error| format!("{name} cannot be read: {error}"))?;
        let mut text = String::with_capacity(length * 3 + 8);
        let (decoded, _) = decoder.decode_to_string_without_replacement(&chunk[..length], &mut text, length == 0);
        if decoded != DecoderResult::InputEmpty {
            return Err(format!("{name} wrote something that is not UTF-8").into());
        }
        answer.write(&text)?;
        if length == 0 {
            return Ok(answer.into_text());
        }
    }
}
