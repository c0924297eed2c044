//! A model server on loopback that answers each request as the test tells it. Codex speaks the Responses API to it,
//! and the others Chat Completions.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

pub(crate) struct Request {
    pub(crate) body: Value,
    response: oneshot::Sender<Response>,
}

pub(crate) struct Stream {
    events: mpsc::UnboundedSender<String>,
    is_chat: bool,
}

pub(crate) async fn serve() -> (SocketAddr, mpsc::UnboundedReceiver<Request>) {
    let (sender, requests) = mpsc::unbounded_channel();
    let handler = move |Json(body): Json<Value>| async move {
        let (response, responded) = oneshot::channel();
        let _ = sender.send(Request { body, response });
        responded.await.unwrap_or_default()
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/{*path}", routing::post(handler))).into_future());
    (address, requests)
}

fn call_id() -> String {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    format!("c{}", CALLS.fetch_add(1, Ordering::Relaxed))
}

impl Request {
    fn is_chat(&self) -> bool {
        self.body["messages"].is_array()
    }

    /// What the model was sent of the conversation, without the agent's own framing.
    pub(crate) fn transcript(&self) -> Vec<String> {
        let line = |item: &Value| match item["role"].as_str().or(item["type"].as_str())? {
            "tool" | "function_call_output" => Some("tool output".to_owned()),
            role @ ("user" | "assistant") => {
                let text = item["content"].as_str().or(item["content"][0]["text"].as_str())?;
                (!text.is_empty() && !text.starts_with('<')).then(|| format!("{role}: {text}"))
            }
            _ => None,
        };
        self.body[if self.is_chat() { "messages" } else { "input" }]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(line)
            .collect()
    }

    pub(crate) fn stream(self) -> Stream {
        let (events, mut sent) = mpsc::unbounded_channel();
        let sent =
            futures_util::stream::poll_fn(move |cx| sent.poll_recv(cx).map(|it| it.map(Ok::<String, Infallible>)));
        let is_chat = self.is_chat();
        let _ = self.response.send(([("content-type", "text/event-stream")], Body::from_stream(sent)).into_response());
        Stream { events, is_chat }
    }

    pub(crate) fn say(self, text: &str) {
        self.stream().begin(text).end(text);
    }

    /// Has the agent run a shell command.
    pub(crate) fn run(self, command: &str) {
        if self.is_chat() {
            self.call("bash", &json!({"command": command, "description": "a test"}));
        } else {
            self.call("exec_command", &json!({"cmd": command}));
        }
    }

    pub(crate) fn call(self, tool: &str, arguments: &Value) {
        let (stream, arguments) = (self.stream(), arguments.to_string());
        if stream.is_chat {
            let function = json!({"name": tool, "arguments": arguments});
            let calls = json!([{"index": 0, "id": call_id(), "type": "function", "function": function}]);
            stream.chunk(json!({"tool_calls": calls}), None).complete("tool_calls");
        } else {
            let item = json!({"type": "function_call", "call_id": call_id(), "name": tool, "arguments": arguments});
            stream.event(json!({"type": "response.output_item.done", "item": item})).complete("");
        }
    }

    pub(crate) fn refuse(self, headers: &[(&'static str, String)], error: Value) {
        let headers = axum::response::AppendHeaders(headers.to_vec());
        let _ =
            self.response.send((StatusCode::TOO_MANY_REQUESTS, headers, Json(json!({"error": error}))).into_response());
    }
}

impl Stream {
    pub(crate) fn event(self, event: Value) -> Self {
        let _ = self.events.send(format!("data: {event}\n\n"));
        self
    }

    /// Streams a message, and leaves it open.
    pub(crate) fn begin(self, text: &str) -> Self {
        if self.is_chat {
            return self.chunk(json!({"content": text}), None);
        }
        let item = json!({"type": "message", "role": "assistant", "id": "m1", "content": []});
        self.event(json!({"type": "response.output_item.added", "item": item}))
            .event(json!({"type": "response.output_text.delta", "delta": text}))
    }

    /// Ends that message, and the response.
    pub(crate) fn end(self, text: &str) {
        if self.is_chat {
            return self.complete("stop");
        }
        let content = json!([{"type": "output_text", "text": text}]);
        let item = json!({"type": "message", "role": "assistant", "id": "m1", "content": content});
        self.event(json!({"type": "response.output_item.done", "item": item})).complete("");
    }

    fn chunk(self, delta: Value, finish: Option<&str>) -> Self {
        self.event(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}))
    }

    fn complete(self, finish: &str) {
        if self.is_chat {
            let _ = self.chunk(json!({}), Some(finish)).events.send("data: [DONE]\n\n".to_owned());
        } else {
            self.event(json!({"type": "response.completed", "response": {"id": "r1"}}));
        }
    }
}
