//! A client that goes on until it has an answer.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{ADMIN, Answer, Socket};

/// A gateway that is frozen does not close its connections.
const PATIENCE: Duration = Duration::from_secs(2);

/// It calls one gateway, and any other once that fails.
pub struct Link {
    urls: Vec<String>,
    socket: Option<Socket>,
    pub(super) loses_answers: bool,
    pub(super) random: fastrand::Rng,
}

impl Link {
    /// As the admin.
    pub fn new(urls: &[String], random: fastrand::Rng) -> Self {
        Self { urls: urls.to_vec(), socket: None, loses_answers: false, random }
    }

    pub(super) fn losing_answers(self) -> Self {
        Self { loses_answers: true, ..self }
    }

    pub(super) fn hang_up(&mut self) {
        self.socket = None;
    }

    pub(super) fn one_in(&mut self, odds: u32) -> bool {
        self.random.u32(..odds) == 0
    }

    /// For a call that is safe to repeat.
    pub async fn call(&mut self, method: &str, params: Value) -> Answer {
        loop {
            if let Some(answer) = self.try_once(method, &params).await {
                return answer;
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// `None` if it is unknown whether the call took effect.
    pub(super) async fn try_once(&mut self, method: &str, params: &Value) -> Option<Answer> {
        let mut socket = match self.socket.take() {
            Some(socket) => socket,
            None => timeout(PATIENCE, Socket::open(self.random.choice(&self.urls)?, ADMIN)).await.ok()?.ok()?,
        };
        let id = socket.begin(method, params).await;
        let answer = timeout(PATIENCE, socket.answer(id)).await.ok()??;
        if self.loses_answers && self.one_in(100) {
            return None;
        }
        self.socket = Some(socket);
        let reason = answer.as_ref().err().and_then(|error| error["data"]["reason"].as_str());
        (!matches!(reason, Some("unavailable" | "shutdown" | "store"))).then_some(answer)
    }
}
