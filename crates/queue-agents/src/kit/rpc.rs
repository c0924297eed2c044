//! JSON-RPC with one program that holds many conversations.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use queue_core::duration;
use queue_core::text::one_line;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::{Fault, JsonLines, Pooled, Program};

/// Under a flood of requests, a program may leave some unanswered.
const MAX_IN_FLIGHT: usize = 16;

/// The code with which a server asks for a request to be sent again later.
const OVERLOADED: i64 = -32001;
const OVERLOAD_PAUSE: Duration = Duration::from_millis(200);

/// A notification or a request from the program.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Call {
    /// Only a request has one. [Answer](Rpc::answer) or [refuse](Rpc::refuse) it.
    pub id: Option<Value>,
    /// Its name.
    pub method: String,
    /// Its parameters.
    pub params: Value,
}

#[derive(Deserialize)]
struct Incoming {
    id: Option<Value>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
    error: Option<Refusal>,
}

#[derive(Debug, Deserialize)]
struct Refusal {
    code: i64,
    message: String,
}

#[derive(Serialize)]
struct Outgoing<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a Value>,
    jsonrpc: &'static str,
    #[serde(flatten)]
    body: T,
}

/// A connection to the program. Dropping it ends the program.
#[derive(Debug)]
pub struct Rpc {
    lines: JsonLines,
    routes: Arc<Mutex<Routes>>,
    in_flight: Semaphore,
    request_timeout: Duration,
}

#[derive(Debug, Default)]
struct Routes {
    last_id: u64,
    requests: HashMap<u64, oneshot::Sender<Result<Value, Refusal>>>,
    listeners: HashMap<String, mpsc::UnboundedSender<Call>>,
}

/// The calls about one conversation. Made by [`Rpc::listen`].
#[derive(Debug)]
pub struct Listener<'a> {
    rpc: &'a Rpc,
    conversations: Vec<String>,
    sender: mpsc::UnboundedSender<Call>,
    calls: mpsc::UnboundedReceiver<Call>,
}

impl Rpc {
    /// Starts the program. `conversation_of` sees each call, and names the conversation that it is about.
    /// A request that nobody listens for is refused.
    pub fn start(
        program: &Program,
        request_timeout: Duration,
        conversation_of: impl Fn(&Call) -> Option<&str> + Send + Sync + 'static,
    ) -> Result<Self, Fault> {
        let lines = JsonLines::start(program)?;
        let routes = Arc::<Mutex<Routes>>::default();
        let (reader, shared) = (lines.clone(), routes.clone());
        tokio::spawn(async move {
            while let Ok(incoming) = reader.next().await {
                if let Some(unheard) = shared.lock().route(incoming, &conversation_of) {
                    refuse(&reader, &unheard);
                }
            }
            *shared.lock() = Routes::default();
        });
        Ok(Self { lines, routes, in_flight: Semaphore::new(MAX_IN_FLIGHT), request_timeout })
    }

    /// The program, to close it or to see whether it lives.
    pub fn program(&self) -> &JsonLines {
        &self.lines
    }

    /// Sends a notification: something that serializes as `{method, params}`.
    pub fn notify(&self, body: &impl Serialize) {
        self.lines.send(&Outgoing { id: None, jsonrpc: "2.0", body });
    }

    /// Sends a request of the same form. One that gets no answer in time may yet take effect, so the program is closed.
    pub async fn request<T: DeserializeOwned>(&self, body: &impl Serialize) -> Result<T, Fault> {
        let _permit = self.in_flight.acquire().await;
        let ask = async {
            loop {
                match self.ask(body).await? {
                    Err(Refusal { code: OVERLOADED, .. }) => sleep(OVERLOAD_PAUSE).await,
                    answer => return self.read_answer(body, answer),
                }
            }
        };
        let Ok(answer) = timeout(self.request_timeout, ask).await else {
            let cause = format!("it did not answer {} in {}", method_of(body), duration::format(self.request_timeout));
            return Err(self.lines.close(&cause).await);
        };
        answer
    }

    /// Sends a request that takes as long as a turn, and so has no deadline.
    pub async fn long_request<T: DeserializeOwned>(&self, body: &impl Serialize) -> Result<T, Fault> {
        self.read_answer(body, self.ask(body).await?)
    }

    /// Answers one of the program's requests.
    pub fn answer(&self, id: &Value, result: &impl Serialize) {
        self.lines.send(&Outgoing { id: Some(id), jsonrpc: "2.0", body: json!({"result": result}) });
    }

    /// Answers one of its requests with an error.
    pub fn refuse(&self, id: &Value) {
        refuse(&self.lines, id);
    }

    /// Reads part of what the program has sent.
    pub fn read<T: DeserializeOwned>(&self, value: Value) -> Result<T, Fault> {
        serde_json::from_value(value).map_err(|error| Fault::Unreadable {
            program: self.lines.name().clone(),
            cause: one_line(&error.to_string(), 200),
        })
    }

    /// Takes the calls about that conversation, until the listener is dropped.
    pub fn listen(&self, conversation: &str) -> Listener<'_> {
        let (sender, calls) = mpsc::unbounded_channel();
        let mut listener = Listener { rpc: self, conversations: Vec::new(), sender, calls };
        listener.add(conversation);
        listener
    }

    async fn ask(&self, body: &impl Serialize) -> Result<Result<Value, Refusal>, Fault> {
        let (sender, answer) = oneshot::channel();
        let id = self.routes.lock().await_answer(sender);
        self.lines.send(&Outgoing { id: Some(&id.into()), jsonrpc: "2.0", body });
        if self.lines.is_alive()
            && let Ok(answer) = answer.await
        {
            return Ok(answer);
        }
        Err(self.lines.gone().await)
    }

    fn read_answer<T: DeserializeOwned>(
        &self,
        body: &impl Serialize,
        answer: Result<Value, Refusal>,
    ) -> Result<T, Fault> {
        self.read(answer.map_err(|refusal| Fault::Refused {
            program: self.lines.name().clone(),
            request: method_of(body).into(),
            cause: one_line(&refusal.message, 500),
        })?)
    }
}

impl Drop for Rpc {
    fn drop(&mut self) {
        self.lines.give_up("it is no longer needed");
    }
}

fn method_of(body: &impl Serialize) -> String {
    json!(body)["method"].as_str().unwrap_or("a request").to_owned()
}

fn refuse(lines: &JsonLines, id: &Value) {
    let body = json!({"error": {"code": -32601, "message": "there is nobody to answer this"}});
    lines.send(&Outgoing { id: Some(id), jsonrpc: "2.0", body });
}

impl Routes {
    fn await_answer(&mut self, waiter: oneshot::Sender<Result<Value, Refusal>>) -> u64 {
        self.last_id += 1;
        self.requests.insert(self.last_id, waiter);
        self.last_id
    }

    /// Gives the id of a request that nobody has heard.
    fn route(&mut self, incoming: Incoming, conversation_of: &impl Fn(&Call) -> Option<&str>) -> Option<Value> {
        let Incoming { id, method, params, result, error } = incoming;
        // The program's own requests have ids too, which can equal ours.
        let Some(method) = method else {
            let _ = self.requests.remove(&id?.as_u64()?)?.send(error.map_or(Ok(result), Err));
            return None;
        };
        let call = Call { id, method, params };
        match conversation_of(&call).and_then(|conversation| self.listeners.get(conversation)) {
            Some(listener) => listener.send(call).err()?.0.id,
            None => call.id,
        }
    }
}

impl Listener<'_> {
    /// Takes the calls about another conversation too, such as a subagent's, unless they are taken.
    pub fn add(&mut self, conversation: &str) {
        let listeners = &mut self.rpc.routes.lock().listeners;
        if !listeners.contains_key(conversation) {
            listeners.insert(conversation.to_owned(), self.sender.clone());
            self.conversations.push(conversation.to_owned());
        }
    }

    /// The next call. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Call, Fault> {
        tokio::select! {
            biased;
            Some(call) = self.calls.recv() => Ok(call),
            fault = self.rpc.lines.gone() => Err(fault),
        }
    }

    /// A call that has already come.
    pub fn try_next(&mut self) -> Option<Call> {
        self.calls.try_recv().ok()
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        for conversation in &self.conversations {
            self.rpc.routes.lock().listeners.remove(conversation);
        }
        while let Some(call) = self.try_next() {
            call.id.iter().for_each(|id| self.rpc.refuse(id));
        }
    }
}

/// The one connection that all sessions share, with what else is known of its program.
#[derive(Debug)]
pub struct SharedRpc<T>(tokio::sync::Mutex<Option<Arc<T>>>);

impl<T> Default for SharedRpc<T> {
    fn default() -> Self {
        Self(tokio::sync::Mutex::default())
    }
}

impl<T: AsRef<Rpc>> SharedRpc<T> {
    /// The present one. If there is none that lives, awaits `start` once nothing is left of the last.
    pub async fn get(&self, start: impl Future<Output = Result<T, Fault>>) -> Result<Arc<T>, Fault> {
        let mut current = self.0.lock().await;
        if let Some(shared) = &*current {
            let program = (**shared).as_ref().program();
            if program.is_alive() {
                return Ok(shared.clone());
            }
            program.gone().await;
        }
        Ok(current.insert(Arc::new(start.await?)).clone())
    }

    /// Ends the program, and waits until it is gone. A later turn starts it again.
    pub async fn close(&self) {
        if let Some(shared) = self.0.lock().await.take() {
            (*shared).as_ref().program().close("it was closed").await;
        }
    }
}
