//! Typed calls over a WebSocket that can be opened again.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::{SinkExt, StreamExt};
use queue_core::text::quoted;
use queue_gateway::Tokens;
use queue_gateway::api::{self, Method, Notification};
use queue_tls::Check;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::http::uri::{Authority, Uri};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{ClientRequestBuilder, Error, Message};
use tokio_tungstenite::{Connector, MaybeTlsStream, WebSocketStream, connect_async_tls_with_config};

use crate::setup;

/// The gateway pings every 15 seconds, so longer silence is a lost connection.
const SILENCE: Duration = Duration::from_secs(35);

/// Above the time for which a standby waits for a leader.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub(super) enum Trouble {
    /// Connecting again may mend it.
    #[error("{0}")]
    Lost(String),
    /// One call has failed.
    #[error("{0}")]
    Refused(String),
    /// No call can succeed any more.
    #[error("{0}")]
    ShutOut(String),
}

/// A gateway, and a token for it.
pub(super) struct Target {
    pub(super) authority: Authority,
    request: ClientRequestBuilder,
    tls: Connector,
}

pub(super) struct Link {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    last_id: u64,
}

#[derive(Deserialize)]
struct Response {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<api::Error>,
}

impl Target {
    pub(super) fn new(url: &str, state: Option<PathBuf>) -> anyhow::Result<Self> {
        let uri: Uri = url.parse().with_context(|| format!("{} is not a URL", quoted(url)))?;
        let (scheme, tls) = match uri.scheme_str() {
            None | Some("http" | "ws") => ("ws", Connector::Plain),
            Some("https" | "wss") => (
                "wss",
                Connector::Rustls(Arc::new(queue_tls::client(queue_tls::system_certificates(), Check::SignerAndName))),
            ),
            Some(_) => bail!("--connect takes http://HOST:PORT or https://HOST:PORT"),
        };
        let authority = uri.authority().context("--connect needs a host")?.clone();
        let token = setup::token_from_env().map_or_else(|| local_token(&authority, state), Ok)?;
        let base = uri.path().trim_end_matches('/').trim_end_matches("/ws").trim_end_matches("/rpc");
        let request = ClientRequestBuilder::new(format!("{scheme}://{authority}{base}/ws").parse()?);
        Ok(Self { request: request.with_header("authorization", format!("Bearer {}", token.trim())), authority, tls })
    }

    pub(super) async fn open(&self) -> Result<Link, Trouble> {
        let opening = connect_async_tls_with_config(self.request.clone(), None, true, Some(self.tls.clone()));
        match timeout(CONNECT_TIMEOUT, opening).await.map_err(|_| Trouble::Lost("it does not answer".into()))? {
            Ok((socket, _)) => Ok(Link { socket, last_id: 0 }),
            Err(Error::Http(response)) if response.status() == 401 => {
                Err(Trouble::ShutOut("it does not know that token".into()))
            }
            Err(Error::Io(error)) => Err(Trouble::Lost(error.to_string())),
            Err(error) => Err(Trouble::Lost(error.to_string())),
        }
    }
}

/// The admin token of this machine's gateway, if that is the one at `authority`. Another port may be a tunnel's.
fn local_token(authority: &Authority, state: Option<PathBuf>) -> anyhow::Result<String> {
    let folder = state.map_or_else(setup::data_folder, Ok)?;
    let host = authority.host().trim_matches(['[', ']']);
    let read = |name| std::fs::read_to_string(folder.join(name)).ok();
    let served = read(setup::ADDRESS_FILE).and_then(|address| address.parse::<SocketAddr>().ok());
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let is_served = is_local && served.is_some_and(|served| Some(served.port()) == authority.port_u16());
    let token = read(Tokens::ADMIN_FILE).filter(|_| is_served);
    token.context("set QUEUE_TOKEN to a token of that gateway, or name its folder with --state DIR")
}

impl Link {
    /// Gives `heard` the notifications that come before the answer.
    pub(super) async fn call<M: Method>(
        &mut self,
        params: M::Params,
        mut heard: impl FnMut(Notification),
    ) -> Result<M::Result, Trouble> {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": M::ABOUT.name, "params": params}).to_string();
        if request.len() > queue_gateway::MAX_BODY_BYTES {
            return Err(Trouble::Refused("that line is too long for the gateway, and was not sent".into()));
        }
        self.socket.send(Message::text(request)).await.map_err(|error| Trouble::Lost(error.to_string()))?;
        loop {
            match self.receive(&mut heard).await? {
                Some(Response { id, .. }) if id != Some(self.last_id) => {}
                Some(Response { error: Some(error), .. })
                    if matches!(&*error.data.reason, "unavailable" | "shutdown") =>
                {
                    return Err(Trouble::Lost(error.message));
                }
                Some(Response { error: Some(error), .. }) => return Err(Trouble::Refused(error.message)),
                Some(Response { result, .. }) => {
                    let read = serde_json::from_str(result.as_deref().map_or("null", RawValue::get));
                    return read
                        .map_err(|error| Trouble::Refused(format!("the gateway may be of another version: {error}")));
                }
                None => {}
            }
        }
    }

    /// Passes notifications on until the connection is lost. Dropping the future loses nothing.
    pub(super) async fn listen(&mut self, mut heard: impl FnMut(Notification)) -> Trouble {
        loop {
            if let Err(trouble) = self.receive(&mut heard).await {
                return trouble;
            }
        }
    }

    async fn receive(&mut self, heard: &mut impl FnMut(Notification)) -> Result<Option<Response>, Trouble> {
        match timeout(SILENCE, self.socket.next()).await {
            Ok(Some(Ok(Message::Text(text)))) => {
                let response = serde_json::from_str(&text).ok().filter(|response: &Response| response.id.is_some());
                if response.is_none() {
                    // One of a kind that a later version has added is passed over.
                    serde_json::from_str(&text).into_iter().for_each(heard);
                }
                Ok(response)
            }
            Ok(Some(Ok(Message::Close(Some(frame))))) if frame.code == CloseCode::Policy => {
                Err(Trouble::ShutOut(frame.reason.to_string()))
            }
            Ok(Some(Ok(_))) => Ok(None),
            _ => Err(Trouble::Lost("the connection is lost".into())),
        }
    }
}
