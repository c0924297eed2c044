//! A stored queue, a real agent in a home of its own, and the scripted model.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use queue_agents::Program;
use queue_sqlite::SqliteStore;
use queue_tokio::{Agent, Kind, Message, Mode, Queue, Settings, StreamMode, Ticket};
use tempfile::TempDir;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::timeout;

use crate::model::{self, Request};
use crate::support::{PATIENCE, eventually};

/// Where an agent lives, and where its model listens.
#[derive(Clone, Copy)]
pub(crate) struct Home<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) model: SocketAddr,
}

impl Home<'_> {
    pub(crate) fn program(self, name: &str) -> Program {
        Program::new(name).env("HOME", self.folder).folder(self.folder)
    }

    pub(crate) fn write(self, file: &str, text: &str) {
        let path = self.folder.join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.replace("ADDRESS", &self.model.to_string())).unwrap();
    }
}

pub(crate) struct Rig {
    pub(crate) queue: Queue,
    pub(crate) home: TempDir,
    /// The closed pieces of streamed text.
    pub(crate) blocks: UnboundedReceiver<String>,
    /// Questions, and what runs say.
    said: UnboundedReceiver<String>,
    requests: UnboundedReceiver<Request>,
    start: Box<dyn Fn() -> Queue>,
}

pub(crate) fn quick(mode: Mode) -> Settings {
    Settings::default().with_debounce(Duration::from_millis(200)).with_mode(mode)
}

impl Rig {
    pub(crate) async fn start<A: Agent>(settings: Settings, agent: impl Fn(Home<'_>) -> A + 'static) -> Self {
        let (model, requests) = model::serve().await;
        let home = tempfile::tempdir().unwrap();
        let (block, blocks) = unbounded_channel();
        let (say, said) = unbounded_channel();
        let folder = home.path().to_owned();
        let start = move || {
            Queue::builder(settings.clone())
                .state((block.clone(), say.clone()))
                .store(SqliteStore::open(folder.join("state/queue.db")).unwrap())
                .unwrap()
                .stream(StreamMode::Block, |state, streamed| async move { state.0.send(streamed.piece.text) })
                .deliver(|state, reply| async move {
                    if matches!(reply.kind(), Kind::Question | Kind::Say) {
                        let _ = state.1.send(reply.text().into_owned());
                    }
                })
                .with_agent(Arc::new(agent(Home { folder: &folder, model })))
        };
        Self { queue: start(), home, blocks, said, requests, start: Box::new(start) }
    }

    pub(crate) fn send(&self, text: &str) -> Ticket {
        self.queue.submit(Message::new("s", text))
    }

    pub(crate) async fn request(&mut self) -> Request {
        timeout(PATIENCE, self.requests.recv()).await.expect("the model is not asked").unwrap()
    }

    /// Checks the model's next request, and answers it.
    pub(crate) async fn expect(&mut self, transcript: &[&str], answer: &str) {
        let request = self.request().await;
        assert_eq!(request.transcript(), transcript);
        request.say(answer);
    }

    /// The next question or aside, once it can be answered.
    pub(crate) async fn said(&mut self) -> String {
        let said = timeout(PATIENCE, self.said.recv()).await.expect("nothing is said").unwrap();
        eventually(|| self.queue.status().replies == 0).await;
        said
    }

    pub(crate) async fn pushed(&self, count: usize) {
        eventually(|| self.queue.session("s").unwrap().runs[0].unconfirmed.len() == count).await;
        // For the steer to reach the agent.
        tokio::time::sleep(Duration::from_millis(500)).await;
    }

    pub(crate) fn has_file(&self, name: &str) -> bool {
        self.home.path().join(name).exists()
    }

    /// Ends a command that waits for it.
    pub(crate) fn go(&self) {
        std::fs::write(self.home.path().join("go"), "").unwrap();
    }

    /// The command line of each process that has this home.
    pub(crate) fn processes(&self) -> Vec<String> {
        let variable = format!("HOME={}", self.home.path().display());
        let read =
            |folder: &Path, file| Some(String::from_utf8_lossy(&std::fs::read(folder.join(file)).ok()?).into_owned());
        let command_of = |folder: &Path| {
            read(folder, "environ")?.split('\0').find(|it| *it == variable)?;
            Some(read(folder, "cmdline")?.replace('\0', " ").trim().to_owned())
        };
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| command_of(&entry.path())).collect()
    }

    pub(crate) fn runs(&self, command: &str) -> bool {
        self.processes().iter().any(|it| it == command)
    }

    /// Shuts the queue down, which must leave no process behind.
    pub(crate) async fn close(&self) {
        self.queue.shutdown(Duration::ZERO).await;
        assert_eq!(self.processes(), [""; 0]);
    }

    pub(crate) async fn restart(&mut self) {
        self.close().await;
        self.queue = (self.start)();
    }
}
