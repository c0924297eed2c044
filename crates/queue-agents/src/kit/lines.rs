//! A program that speaks one JSON value a line.

use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use queue_core::text::{one_line, quoted};
use queue_tokio::Name;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Mutex, mpsc};
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::process::GRACE;
use super::{Fault, Pipes, Pooled, Process, Program, StderrTail};

const MAX_LINE_BYTES: usize = 32 << 20;

/// A program that reads JSON lines on stdin, and writes them on stdout. Clones share it.
///
/// It is ended when the last clone is dropped, or by [`close`](Self::close): first its stdin is closed, and after 2
/// seconds it is [ended](Process::end) by signals.
#[derive(Clone, Debug)]
pub struct JsonLines {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    incoming: Arc<Mutex<FramedRead<ChildStdout, LinesCodec>>>,
    life: Arc<Life>,
    _closes: Arc<DropGuard>,
}

/// What the handles share with the task that supervises the process.
#[derive(Debug, Default)]
struct Life {
    program: Name,
    /// The first cause of its end that was known.
    cause: OnceLock<String>,
    closing: CancellationToken,
    gone: CancellationToken,
}

impl JsonLines {
    /// Starts it.
    pub fn start(program: &Program) -> Result<Self, Fault> {
        let (process, Pipes { stdin, stdout, stderr }) = Process::spawn(program)?;
        let (outgoing, lines) = mpsc::unbounded_channel();
        let life = Arc::new(Life { program: program.name().clone(), ..Life::default() });
        tokio::spawn(life.clone().supervise(process, write(stdin, lines), stderr));
        let incoming = FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
        let _closes = Arc::new(life.closing.clone().drop_guard());
        Ok(Self { outgoing, incoming: Arc::new(Mutex::new(incoming)), life, _closes })
    }

    /// Sends a line. A program that has stopped reading shows that by its end, or by its silence.
    pub fn send(&self, message: &impl Serialize) {
        let mut line = serde_json::to_vec(message).expect("a message is plain data");
        line.push(b'\n');
        let _ = self.outgoing.send(line);
    }

    /// The next line. If it is no `T`, or is over 32 MiB, the program is closed. Dropping the future loses no line.
    pub async fn next<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        let mut incoming = self.incoming.lock().await;
        loop {
            let line = tokio::select! {
                // What it wrote before it ended still counts.
                biased;
                line = incoming.next() => line,
                () = self.life.gone.cancelled() => None,
            };
            let cause = match line {
                Some(Ok(line)) if line.trim().is_empty() => continue,
                Some(Ok(line)) => match serde_json::from_str(&line) {
                    Ok(message) => return Ok(message),
                    Err(error) => format!("it wrote {}: {}", quoted(&line), one_line(&error.to_string(), 200)),
                },
                Some(Err(error)) => format!("it wrote a line that cannot be read: {error}"),
                None => {
                    self.life.closing.cancel();
                    return Err(self.gone().await);
                }
            };
            return Err(self.close(&cause).await);
        }
    }

    /// What errors call it.
    pub fn name(&self) -> &Name {
        &self.life.program
    }

    /// Begins to end the program. From now on calls fail with this cause, unless there was an earlier one.
    pub fn give_up(&self, cause: &str) {
        self.life.cause.get_or_init(|| cause.to_owned());
        self.life.closing.cancel();
    }

    /// [Gives it up](Self::give_up), and waits until it and its descendants are gone.
    pub async fn close(&self, cause: &str) -> Fault {
        self.give_up(cause);
        self.gone().await
    }

    /// Gives it up if the guard is dropped, as with a turn's future, before the program has ended that turn.
    pub fn give_up_unless_ended(&self) -> Unended<'_> {
        Unended(Some(self))
    }

    /// Waits until it and its descendants are gone, and says why they are.
    pub async fn gone(&self) -> Fault {
        self.life.gone.cancelled().await;
        Fault::Gone { program: self.name().clone(), cause: self.life.cause.get().cloned().unwrap_or_default() }
    }
}

/// Made by [`JsonLines::give_up_unless_ended`].
#[derive(Debug)]
#[must_use = "dropping it gives the program up"]
pub struct Unended<'a>(Option<&'a JsonLines>);

impl Unended<'_> {
    /// The program has ended the turn.
    pub fn ended(mut self) {
        self.0 = None;
    }
}

impl Drop for Unended<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|program| program.give_up("a turn could not be ended"));
    }
}

impl Pooled for JsonLines {
    fn is_alive(&self) -> bool {
        !self.life.closing.is_cancelled()
    }

    async fn release(self) {
        self.close("it was released").await;
    }
}

async fn write(mut stdin: ChildStdin, mut lines: mpsc::UnboundedReceiver<Vec<u8>>) {
    while let Some(line) = lines.recv().await {
        let _ = stdin.write_all(&line).await;
    }
}

impl Life {
    async fn supervise(self: Arc<Self>, mut process: Process, write: impl Future<Output = ()>, mut stderr: StderrTail) {
        let _closing = self.closing.drop_guard_ref();
        let _gone = self.gone.drop_guard_ref();
        let read_stderr = async {
            while stderr.read().await {}
            std::future::pending().await
        };
        // Leaving this closes stdin.
        tokio::select! {
            () = self.closing.cancelled() => {}
            _ = process.wait() => {}
            () = write => {}
            () = read_stderr => {}
        }
        self.closing.cancel();
        let cause = match timeout(GRACE, process.wait()).await {
            Ok(Ok(status)) => format!("it ended with {status}"),
            _ => "it closed its output".to_owned(),
        };
        process.end().await;
        let cause = stderr.explain(cause).await;
        self.cause.get_or_init(|| cause);
    }
}
