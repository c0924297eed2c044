//! A gateway with workers, on a state folder.

use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, Request};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use queue_gateway::{Agents, Gateway, Tokens};
use queue_sqlite::SqliteStore;
use queue_tokio::{Queue, Settings};
use serde_json::{Value, json};
use tempfile::TempDir;
use test_gateway::{ADMIN, Socket};
use tokio::net::TcpListener;

pub(crate) struct Served {
    pub(crate) gateway: Gateway,
    pub(crate) url: String,
    pub(crate) admin: Socket,
    folder: TempDir,
    settings: Settings,
}

pub(crate) async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

pub(crate) async fn serve() -> Served {
    serve_with(Settings::default().with_debounce(Duration::ZERO), tempfile::tempdir().unwrap()).await
}

pub(crate) async fn serve_with(settings: Settings, folder: TempDir) -> Served {
    let store = SqliteStore::open(folder.path().join("queue.db")).unwrap();
    let tokens = Tokens::open(folder.path(), Some(ADMIN.into())).unwrap();
    let gateway = Gateway::new(Queue::builder(settings.clone()).store(store).unwrap(), Agents::Remote, tokens);
    let ((listener, url), own) = (listen().await, gateway.clone());
    tokio::spawn(async move { own.serve(listener).await });
    Served { admin: Socket::open(&url, ADMIN).await.unwrap(), gateway, url, folder, settings }
}

impl Served {
    pub(crate) async fn restart(self) -> Self {
        self.gateway.queue().shutdown(Duration::ZERO).await;
        serve_with(self.settings, self.folder).await
    }

    pub(crate) async fn socket(&self, token: &str) -> Socket {
        Socket::open(&self.url, token).await.unwrap()
    }

    pub(crate) async fn token(&mut self, grant: Value) -> String {
        self.admin.call("tokens.create", grant).await["token"].as_str().unwrap().into()
    }

    /// A socket with a new token.
    pub(crate) async fn sign_in(&mut self, owner: &str, role: &str) -> Socket {
        let token = self.token(json!({"owner": owner, "role": role})).await;
        self.socket(&token).await
    }

    /// Takes the next turn, and gives its id.
    pub(crate) async fn take(&mut self) -> Value {
        self.admin.call("worker.take", json!({})).await["turn"].take()
    }

    pub(crate) async fn answer(&mut self, reply: &str) {
        let turn = self.take().await;
        self.admin.call("worker.finish", json!({"turn": turn, "reply": reply})).await;
    }

    pub(crate) async fn post(&self, token: &str, body: impl Into<String>) -> Value {
        let request = Request::post(format!("{}/rpc", self.url)).header("authorization", format!("Bearer {token}"));
        serde_json::from_str(&fetch(request, body.into()).await.2).unwrap()
    }
}

/// Sends a message, and gives the parameters that name it.
pub(crate) async fn send(socket: &mut Socket, session: &str, text: &str) -> Value {
    let sent = socket.call("chat.send", json!({"sessionKey": session, "message": text})).await;
    json!({"sessionKey": session, "runId": sent["runId"]})
}

pub(crate) async fn fetch(request: axum::http::request::Builder, body: String) -> (u16, HeaderMap, String) {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let (head, body) = client.request(request.body(Body::from(body)).unwrap()).await.unwrap().into_parts();
    let body = axum::body::to_bytes(Body::new(body), usize::MAX).await.unwrap();
    (head.status.as_u16(), head.headers, String::from_utf8(body.into()).unwrap())
}

/// One member of each entry of a list.
pub(crate) fn each(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[member].clone()).collect()
}
