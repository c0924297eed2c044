//! How a standby reaches the leader.

use std::pin::pin;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::uri::{Authority, Scheme};
use axum::http::{StatusCode, Uri, header};
use axum::response::Response;
use hyper::upgrade::OnUpgrade;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{HttpConnector, capture_connection};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use queue_tls::Check;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::net::InUse;
use crate::{Tls, limits};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Where a gateway can be reached. The store passes it on to the others, as its text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leader {
    url: String,
    /// In hex. A standby trusts it and no other, so it needs neither a signer nor the address as a name.
    certificate: Option<String>,
}

impl Leader {
    /// From an address such as `https://10.0.0.7:7878`. It fails with what is wrong with that.
    pub fn new(url: &str, tls: Option<&Tls>) -> Result<Self, String> {
        let (scheme, authority) =
            origin_of(url).ok_or_else(|| format!("{url:?} is not an address such as http://10.0.0.7:7878"))?;
        if tls.is_some() && scheme != Scheme::HTTPS {
            return Err(format!("{url:?} must begin with https://, since this gateway has TLS"));
        }
        Ok(Self { url: format!("{scheme}://{authority}"), certificate: tls.map(|tls| hex::encode(tls.certificate())) })
    }

    /// Reads what [`to_text`](Self::to_text) wrote.
    pub fn from_text(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// For the store.
    pub fn to_text(&self) -> String {
        serde_json::to_string(self).expect("it is plain data")
    }

    /// Its address.
    pub fn url(&self) -> &str {
        &self.url
    }
}

fn origin_of(url: &str) -> Option<(Scheme, Authority)> {
    let parts = url.trim().parse::<Uri>().ok()?.into_parts();
    let scheme = parts.scheme.filter(|scheme| [Scheme::HTTP, Scheme::HTTPS].contains(scheme))?;
    let authority = parts.authority.filter(|authority| !authority.as_str().contains('@'))?;
    parts.path_and_query.is_none_or(|path| path == "/").then_some((scheme, authority))
}

/// Why a request that was forwarded has no answer.
pub(super) enum Trouble {
    /// It never left.
    Unsent(String),
    /// The leader may have carried it out.
    Lost(String),
}

pub(super) struct Link {
    leader: Leader,
    client: Client<HttpsConnector<HttpConnector>, Body>,
}

impl Link {
    pub(super) fn new(leader: Leader) -> Self {
        let tls = match leader.certificate.as_ref().and_then(|text| hex::decode(text).ok()) {
            Some(own) => queue_tls::client(vec![own.into()], Check::Signer),
            None if leader.url.starts_with("https:") => {
                queue_tls::client(queue_tls::system_certificates(), Check::SignerAndName)
            }
            None => queue_tls::client(Vec::new(), Check::SignerAndName),
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
        let mut client = Client::builder(TokioExecutor::new());
        // Well before the leader closes it, so that no request meets that.
        client.pool_timer(TokioTimer::new()).pool_idle_timeout(limits::IO_TIMEOUT / 2);
        Self { client: client.build(connector), leader }
    }

    pub(super) fn url(&self) -> &str {
        &self.leader.url
    }

    /// A WebSocket becomes a tunnel, so its pings and close codes are the leader's own.
    pub(super) async fn forward(
        &self,
        mut request: Request,
        deposed: impl Future<Output = ()> + Send + 'static,
        leaving: CancellationToken,
    ) -> Result<Response, Trouble> {
        let about = |what: &str| format!("the leader at {} {what}", self.url());
        let target = format!("{}{}", self.url(), request.uri().path());
        *request.uri_mut() = target.parse().map_err(|_| Trouble::Unsent(about("has no valid address")))?;
        let client_side = request.extensions_mut().remove::<OnUpgrade>();
        let in_use = request.extensions_mut().remove::<InUse>();
        let hop_by_hop = [header::HOST, header::TRANSFER_ENCODING, header::EXPECT];
        for name in hop_by_hop.into_iter().chain(client_side.is_none().then_some(header::CONNECTION)) {
            request.headers_mut().remove(name);
        }
        let connection = capture_connection(&mut request);
        let trouble = |what: &str| {
            if connection.connection_metadata().is_some() {
                Trouble::Lost(about(what))
            } else {
                Trouble::Unsent(about(what))
            }
        };

        let mut deposed = Box::pin(deposed);
        let exchange = async {
            let mut response = self.client.request(request).await.map_err(|_| trouble("does not answer"))?;
            let leader_side =
                (response.status() == StatusCode::SWITCHING_PROTOCOLS).then(|| hyper::upgrade::on(&mut response));
            // All of it, so that an answer which breaks off can still be asked for again.
            let (parts, body) = response.into_parts();
            let body = to_bytes(Body::new(body), usize::MAX).await.map_err(|_| trouble("broke its answer off"))?;
            Ok((Response::from_parts(parts, body.into()), leader_side))
        };
        let (response, leader_side) = tokio::select! {
            exchanged = exchange => exchanged?,
            () = &mut deposed => return Err(trouble("no longer leads")),
        };
        if let Some(sides) = client_side.zip(leader_side) {
            tokio::spawn(async move {
                tokio::select! {
                    _ = pin!(tunnel(sides)) => {}
                    () = deposed => {}
                    () = leaving.cancelled() => {}
                }
                drop(in_use);
            });
        }
        Ok(response)
    }
}

async fn tunnel((client, leader): (OnUpgrade, OnUpgrade)) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let (client, leader) = tokio::try_join!(client, leader)?;
    tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(leader)).await?;
    Ok(())
}
