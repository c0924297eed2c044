//! `queue-cli serve` as a process of its own, which comes back on the same port.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::{Socket, until};

/// The admin's token of every [`Process`].
pub const ADMIN: &str = "the-admin-token-of-a-test";

/// Dropping it kills it, and shows its log if the test has failed.
pub struct Process {
    binary: String,
    arguments: Vec<std::ffi::OsString>,
    clock_offset: Option<&'static str>,
    log: NamedTempFile,
    child: Child,
    /// Where it listens.
    pub url: String,
}

impl Process {
    /// Starts it on a free port.
    pub fn serve(binary: &str, arguments: &[&dyn AsRef<OsStr>]) -> Self {
        Self::serve_with_clock_offset(binary, arguments, None)
    }

    /// The same, with its wall clock off by `clock_offset` seconds, such as `-0.5`. That needs libfaketime.
    pub fn serve_with_clock_offset(
        binary: &str,
        arguments: &[&dyn AsRef<OsStr>],
        clock_offset: Option<&'static str>,
    ) -> Self {
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.as_ref().to_owned()).collect();
        let log = tempfile::Builder::new().append(true).tempfile().unwrap();
        let (child, url) = spawn(binary, "127.0.0.1:0", &arguments, clock_offset, &log);
        Self { binary: binary.into(), arguments, clock_offset, log, child, url }
    }

    /// A WebSocket of the admin's, once there is a leader.
    pub async fn admin(&self) -> Socket {
        let mut socket = None;
        until(async || {
            socket = Socket::open(&self.url, ADMIN).await.ok();
            socket.is_some()
        })
        .await;
        socket.unwrap()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits until it has ended.
    pub async fn exit(&mut self) -> ExitStatus {
        until(async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap()
    }

    /// Ends it with `signal`, and starts it again.
    pub async fn restart(&mut self, signal: Signal) {
        self.signal(signal);
        self.exit().await;
        self.resume();
    }

    /// Starts it again, after it has ended.
    pub fn resume(&mut self) {
        (self.child, _) =
            spawn(&self.binary, self.url.split_once("//").unwrap().1, &self.arguments, self.clock_offset, &self.log);
    }

    /// The most bytes that it has had resident. It needs Linux.
    pub fn peak_memory(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak.unwrap().trim().parse::<u64>().unwrap() << 10
    }

    /// All that it has logged.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }
}

fn spawn(
    binary: &str,
    listen: &str,
    arguments: &[std::ffi::OsString],
    clock_offset: Option<&str>,
    log: &NamedTempFile,
) -> (Child, String) {
    let mut command = Command::new(binary);
    if let Some(offset) = clock_offset {
        // The `faketime` program would be the child in its place, and take its signals.
        let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(std::fs::exists(&library).unwrap(), "{library} is missing: install faketime");
        command.env("LD_PRELOAD", library).env("FAKETIME", offset).env("DONT_FAKE_MONOTONIC", "1");
    }
    command.args(["serve", "--listen", listen]).args(arguments);
    command.env("QUEUE_TOKEN", ADMIN).env_remove("QUEUE_DATABASE_URL");
    let mut child = command.stdout(Stdio::piped()).stderr(log.as_file().try_clone().unwrap()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let url = line.split([' ', ',']).find(|word| word.starts_with("http"));
    (child, url.unwrap_or_else(|| panic!("it did not start: {}", std::fs::read_to_string(log).unwrap())).to_owned())
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log.lines().rev().take(30).collect();
            eprintln!("The log of {}, latest first:\n{}", self.url, last.join("\n"));
        }
    }
}
