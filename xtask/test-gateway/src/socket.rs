//! JSON-RPC over one WebSocket, with no retries.

use std::collections::VecDeque;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

/// A call's result, or its error.
pub type Answer = Result<Value, Value>;

/// It reads only while it is asked for something, so one that is left alone is a slow client.
pub struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    last_id: u64,
    unclaimed: VecDeque<Value>,
    /// The code that it was closed with, if there was one.
    pub close_code: Option<u16>,
}

impl Socket {
    /// `url` is the gateway's, with `http`.
    pub async fn open(url: &str, token: &str) -> Result<Self, Error> {
        let mut request = format!("{}/ws", url.replacen("http", "ws", 1)).into_client_request()?;
        request.headers_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        let (stream, _) = tokio_tungstenite::connect_async_with_config(request, None, true).await?;
        Ok(Self { stream, last_id: 0, unclaimed: VecDeque::new(), close_code: None })
    }

    /// Sends a call, and gives its id.
    pub async fn begin(&mut self, method: &str, params: &Value) -> u64 {
        self.last_id += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        // A broken connection is noticed by the read that follows.
        let _ = self.stream.send(Message::text(request.to_string())).await;
        self.last_id
    }

    /// Sends the first frame of a message, and never the rest.
    pub async fn begin_message(&mut self, bytes: usize) {
        let frame = Frame::message(vec![b' '; bytes], OpCode::Data(Data::Text), false);
        let _ = self.stream.send(Message::Frame(frame)).await;
    }

    /// `None` if the connection ends first.
    pub async fn answer(&mut self, id: u64) -> Option<Answer> {
        let mut answer = self.find(|message| message["id"] == id).await?;
        Some(if answer["error"].is_null() { Ok(answer["result"].take()) } else { Err(answer["error"].take()) })
    }

    /// The parameters of the next notification of that kind.
    pub async fn notification(&mut self, kind: &str) -> Option<Value> {
        Some(self.find(|message| message["method"] == kind).await?["params"].take())
    }

    /// The notifications that have been read past.
    pub fn passed_over(&self) -> impl Iterator<Item = &Value> {
        self.unclaimed.iter()
    }

    /// Makes a call that must be answered.
    pub async fn try_call(&mut self, method: &str, params: Value) -> Answer {
        let id = self.begin(method, &params).await;
        self.answer(id).await.unwrap_or_else(|| panic!("the connection ended during {method}"))
    }

    /// Makes a call that must succeed.
    pub async fn call(&mut self, method: &str, params: Value) -> Value {
        self.try_call(method, params).await.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    /// Makes a call that must fail, and gives the reason.
    pub async fn refusal(&mut self, method: &str, params: Value) -> Value {
        self.try_call(method, params).await.expect_err(method)["data"]["reason"].take()
    }

    async fn find(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        if let Some(index) = self.unclaimed.iter().position(&is_wanted) {
            return self.unclaimed.remove(index);
        }
        loop {
            match self.stream.next().await?.ok()? {
                Message::Text(text) => {
                    let message = serde_json::from_str(&text).unwrap();
                    if is_wanted(&message) {
                        return Some(message);
                    }
                    self.unclaimed.push_back(message);
                }
                Message::Close(frame) => self.close_code = frame.map(|frame| frame.code.into()),
                _ => {}
            }
        }
    }
}
