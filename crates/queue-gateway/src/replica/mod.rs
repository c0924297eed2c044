//! One of several gateways on one queue. It serves while it leads, and otherwise forwards to the one that does.

mod leader;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

pub use self::leader::Leader;
use self::leader::{Link, Trouble};
use crate::access::{self, Budget};
use crate::api::{Error, Role};
use crate::net::{self, refusal};
use crate::rpc::Cut;
use crate::{Gateway, Origins, limits, rpc};

/// How long a call waits for there to be a leader.
const PATIENCE: Duration = Duration::from_secs(10);

/// The same for a look at its health, which a load balancer gives little time.
const HEALTH_PATIENCE: Duration = Duration::from_millis(800);

/// The same for a WebSocket's handshake, which the clients give 5 seconds.
const SOCKET_PATIENCE: Duration = Duration::from_secs(3);

/// On the answer to a handshake: `none` if no gateway leads, so that no worker's lease is running out, or else `some`.
const LEADER_HEADER: HeaderName = HeaderName::from_static("queue-leader");

/// How long after a failed try the next comes, unless the leader changes first.
const PAUSE: Duration = Duration::from_millis(50);

/// A leader that has stepped down answers what it had begun within this. One that is frozen never does.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// On a request from a standby, which is not forwarded again.
const FORWARDED_HEADER: HeaderName = HeaderName::from_static("queue-forwarded");

#[derive(Clone)]
enum Standing {
    Leading(Router),
    Following(Arc<Link>),
    /// This gateway holds the lease and has yet to serve, so nobody leads for certain.
    Loading,
    /// Nobody is known to lead, for this cause.
    Waiting(Arc<str>),
}

/// What a gateway serves where there are several. Tell it who leads, with [`lead`](Self::lead),
/// [`follow`](Self::follow) and [`wait`](Self::wait). Clones share it.
#[derive(Clone)]
pub struct Replica {
    own: Arc<Leader>,
    standing: watch::Sender<Standing>,
    /// What is wrong with the store, as this gateway sees it.
    trouble: Arc<Mutex<Option<String>>>,
    /// For the large bodies that are being read or forwarded, by the hash of their token.
    budgets: Arc<Mutex<BTreeMap<String, Budget>>>,
    leaving: CancellationToken,
}

/// No leader has answered in time, or its answer was lost.
struct NoAnswer {
    error: Error,
    /// Rather than the leader being out of this gateway's reach.
    nobody_leads: bool,
}

impl Replica {
    /// `own` is how the others reach this one.
    pub fn new(own: Leader) -> Self {
        let standing = watch::Sender::new(Standing::Waiting("it is starting".into()));
        Self {
            own: Arc::new(own),
            standing,
            budgets: Arc::default(),
            trouble: Arc::default(),
            leaving: CancellationToken::new(),
        }
    }

    /// From now on this gateway takes the calls.
    pub fn lead(&self, gateway: &Gateway) {
        let _ = gateway.app.address.set(self.own.url().into());
        self.standing.send_replace(Standing::Leading(net::api_routes(gateway.app.clone())));
    }

    /// From now on calls are forwarded to `leader`.
    pub fn follow(&self, leader: &Leader) {
        self.standing.send_replace(Standing::Following(Arc::new(Link::new(leader.clone()))));
    }

    /// From now on calls wait for a leader, for up to 10 seconds, and are then refused with this cause.
    pub fn wait(&self, cause: &str) {
        self.standing.send_replace(Standing::Waiting(cause.into()));
    }

    /// This gateway has won the lead, and calls wait while it reads the queue.
    pub fn load(&self) {
        self.standing.send_replace(Standing::Loading);
    }

    /// Says what is wrong with the store, if anything. A call that finds no leader is told that.
    pub fn explain(&self, trouble: Option<&str>) {
        *self.trouble.lock() = trouble.map(Into::into);
    }

    /// Has it report itself as unhealthy, and close the WebSockets that it forwards, since it is about to exit.
    pub fn leave(&self) {
        self.leaving.cancel();
    }

    /// The API and the console, for a [`Server`](crate::Server).
    pub fn router(&self, origins: &Origins) -> Router {
        let api = Router::new().route("/rpc", any(call)).route("/ws", get(upgrade));
        let api = api.route("/metrics", get(metrics)).route("/healthz", get(health));
        origins.guard(api.with_state(self.clone()).merge(net::page_routes()))
    }

    /// Has whoever leads answer.
    async fn relay(&self, mut parts: Parts, body: Bytes, patience: Duration) -> Result<Response, NoAnswer> {
        let is_forwarded = parts.headers.insert(FORWARDED_HEADER, HeaderValue::from_static("1")).is_some();
        // This gateway has checked it, and may have another name than the leader.
        parts.headers.remove(header::ORIGIN);
        let is_safe_to_repeat = || parts.method != Method::POST || rpc::Body::read(body.clone()).is_safe_to_repeat();
        let mut standings = self.standing.subscribe();
        let mut deadline = None;
        let mut may_have_acted = false;
        loop {
            let standing = standings.borrow_and_update().clone();
            let request = Request::from_parts(parts.clone(), Body::from(body.clone()));
            let nobody_leads = matches!(standing, Standing::Loading);
            let tried = match standing {
                Standing::Leading(router) => Ok(TowerToHyperService::new(router).call(request).await.into_response()),
                Standing::Following(link) if !is_forwarded => self.forward(&link, request, standings.clone()).await,
                Standing::Following(_) => Err(Trouble::Unsent("this gateway does not lead".into())),
                Standing::Loading => Err(Trouble::Unsent("no gateway leads: this one is reading the queue".into())),
                Standing::Waiting(cause) => Err(Trouble::Unsent(format!("no gateway leads: {cause}"))),
            };

            let cause = match tried {
                Ok(response) => match net::cut_of(&response).filter(|_| !is_forwarded) {
                    Some(Cut::Untouched) => "the leader is stepping down".to_owned(),
                    Some(_) if is_safe_to_repeat() => {
                        may_have_acted = true;
                        "the leader is stepping down".to_owned()
                    }
                    _ => return Ok(response),
                },
                Err(Trouble::Unsent(cause)) if is_forwarded => {
                    let refused = refusal(StatusCode::SERVICE_UNAVAILABLE, &Error::unavailable(cause));
                    return Ok(net::cut_short(refused, Cut::Untouched));
                }
                Err(Trouble::Unsent(cause)) => cause,
                Err(Trouble::Lost(cause)) if is_safe_to_repeat() => {
                    may_have_acted = true;
                    cause
                }
                Err(Trouble::Lost(cause)) => {
                    return Err(NoAnswer { error: Error::unavailable(cause).in_doubt(), nobody_leads });
                }
            };
            // From the first trouble, since a call may have been waiting for minutes by then.
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + patience);
            if timeout_at(deadline, timeout(PAUSE, standings.changed())).await.is_err() {
                let error = Error::unavailable(self.trouble.lock().as_ref().unwrap_or(&cause));
                return Err(NoAnswer { error: if may_have_acted { error.in_doubt() } else { error }, nobody_leads });
            }
        }
    }

    async fn forward(
        &self,
        link: &Link,
        request: Request,
        mut standings: watch::Receiver<Standing>,
    ) -> Result<Response, Trouble> {
        let leaving = self.leaving.clone();
        let deposed = async move {
            let _ = standings.changed().await;
            sleep(LAST_WORDS).await;
        };
        link.forward(request, deposed, leaving).await
    }

    /// Only the leader knows a token's role, so each gets the largest allowance.
    fn budget_for(&self, token: &str) -> Budget {
        let mut budgets = self.budgets.lock();
        budgets.retain(|_, budget| budget.is_shared());
        budgets.entry(access::hash(token)).or_insert_with(|| Budget::new(limits::allowance(Role::Admin).bytes)).clone()
    }

    /// What it is, and who leads.
    fn describe(&self) -> (&'static str, Option<String>) {
        match &*self.standing.borrow() {
            Standing::Leading(_) => ("leader", Some(self.own.url().to_owned())),
            Standing::Following(link) => ("standby", Some(link.url().to_owned())),
            Standing::Loading | Standing::Waiting(_) => ("standby", None),
        }
    }
}

async fn call(State(replica): State<Replica>, request: Request) -> Result<Response, Response> {
    let unavailable = |id: &[u8], NoAnswer { error, .. }| {
        (StatusCode::SERVICE_UNAVAILABLE, net::JSON, rpc::failure(id, &error)).into_response()
    };
    let (parts, body) = request.into_parts();
    let mut budget = Budget::new(limits::HEADER_BYTES);
    // Only the leader knows the tokens, and no stranger may make a standby hold much.
    if body.size_hint().upper().is_none_or(|length| length > limits::HEADER_BYTES as u64) {
        let mut probe = parts.clone();
        probe.headers.remove(header::CONTENT_LENGTH);
        probe.headers.remove(header::TRANSFER_ENCODING);
        let response =
            replica.relay(probe, Bytes::new(), PATIENCE).await.map_err(|error| unavailable(b"null", error))?;
        if !response.status().is_success() {
            return Err(response);
        }
        budget = replica.budget_for(&net::token_in(&parts.headers).unwrap_or_default());
    }
    let (body, _held) = net::read_body(body, &budget).await?;
    let relayed = replica.relay(parts, body.clone(), PATIENCE).await;
    relayed.map_err(|error| unavailable(rpc::Body::read(body).id(), error))
}

async fn upgrade(State(replica): State<Replica>, request: Request) -> impl IntoResponse {
    match replica.relay(request.into_parts().0, Bytes::new(), SOCKET_PATIENCE).await {
        Ok(response) => ([(LEADER_HEADER, "some")], response),
        Err(NoAnswer { error, nobody_leads }) => (
            [(LEADER_HEADER, if nobody_leads { "none" } else { "some" })],
            refusal(StatusCode::SERVICE_UNAVAILABLE, &error),
        ),
    }
}

/// The leader's answer, with lines of this gateway's own.
async fn with_own_lines(response: Response, lines: String) -> Response {
    let (mut parts, body) = response.into_parts();
    parts.headers.remove(header::CONTENT_LENGTH);
    let text = to_bytes(body, usize::MAX).await.unwrap_or_default();
    Response::from_parts(parts, [&text, lines.as_bytes()].concat().into())
}

async fn metrics(State(replica): State<Replica>, request: Request) -> Response {
    let is_forwarded = request.headers().contains_key(FORWARDED_HEADER);
    match replica.relay(request.into_parts().0, Bytes::new(), PATIENCE).await {
        Ok(response) if response.status().is_success() && !is_forwarded => {
            let leads = u8::from(replica.describe().0 == "leader");
            with_own_lines(response, format!("# TYPE queue_leading gauge\nqueue_leading {leads}\n")).await
        }
        Ok(response) => response,
        Err(NoAnswer { error, .. }) => refusal(StatusCode::SERVICE_UNAVAILABLE, &error),
    }
}

async fn health(State(replica): State<Replica>, request: Request) -> Response {
    let is_forwarded = request.headers().contains_key(FORWARDED_HEADER);
    let unhealthy = |text: &str| (StatusCode::SERVICE_UNAVAILABLE, format!("{text}\n")).into_response();
    let response = if replica.leaving.is_cancelled() && !is_forwarded {
        unhealthy("draining")
    } else {
        // It needs no token, so it gives no cause that could name the database.
        let relayed = timeout(HEALTH_PATIENCE, replica.relay(request.into_parts().0, Bytes::new(), PATIENCE)).await;
        relayed.ok().and_then(Result::ok).unwrap_or_else(|| unhealthy("no leader answers"))
    };
    if is_forwarded {
        return response;
    }
    let (role, leader) = replica.describe();
    with_own_lines(response, format!("role: {role}\nleader: {}\n", leader.as_deref().unwrap_or("none"))).await
}
