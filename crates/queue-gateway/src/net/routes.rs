//! The API's routes: who is calling, and whether they have room to.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::{InUse, socket, upgrade};
use crate::access::{Budget, Caller, Held};
use crate::api::{Error, Role};
use crate::rpc::{self, Context, Cut};
use crate::{App, limits, prometheus};

/// On an answer that the queue's closing has cut short: `untouched`, or `acted` if the call may have had an effect.
const CUT_HEADER: HeaderName = HeaderName::from_static("queue-cut");
const UNTOUCHED: &str = "untouched";

pub(crate) const JSON: [(HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

pub(crate) fn api_routes(app: Arc<App>) -> Router {
    Router::new()
        .route("/rpc", post(call).get(open_socket))
        .route("/ws", get(open_socket))
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .with_state(app)
}

pub(crate) fn refusal(status: StatusCode, error: &Error) -> Response {
    (status, JSON, rpc::failure(b"null", error)).into_response()
}

pub(crate) fn cut_short(mut response: Response, cut: Cut) -> Response {
    let how = if cut == Cut::Untouched { UNTOUCHED } else { "acted" };
    response.headers_mut().insert(CUT_HEADER, HeaderValue::from_static(how));
    response
}

pub(crate) fn cut_of(response: &Response) -> Option<Cut> {
    response.headers().get(CUT_HEADER).map(|how| if how == UNTOUCHED { Cut::Untouched } else { Cut::MayHaveActed })
}

/// A request with a valid token, and its share of the connections.
struct Authorized {
    caller: Arc<Caller>,
    _in_use: (Option<InUse>, OwnedSemaphorePermit, Option<OwnedSemaphorePermit>),
}

pub(crate) fn token_in(headers: &HeaderMap) -> Option<std::borrow::Cow<'_, str>> {
    let bearer = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer =
        bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim().into());
    // A browser can set no header on a WebSocket but this one.
    let offered = upgrade::offered_protocols(headers).find_map(|protocol| protocol.strip_prefix("bearer."));
    bearer.or(offered.map(|token| percent_encoding::percent_decode_str(token).decode_utf8_lossy()))
}

fn permit(of: &Arc<Semaphore>, what: &str) -> Result<OwnedSemaphorePermit, Response> {
    of.clone().try_acquire_owned().map_err(|_| refusal(StatusCode::TOO_MANY_REQUESTS, &Error::busy(what)))
}

impl FromRequestParts<Arc<App>> for Authorized {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        if app.is_closed() {
            let closed = refusal(StatusCode::SERVICE_UNAVAILABLE, &Error::unavailable("the gateway is restarting"));
            return Err(cut_short(closed, Cut::Untouched));
        }
        let Some(caller) = token_in(&parts.headers).and_then(|token| app.callers.find(&token)) else {
            let error = Error::denied("send a valid token as Authorization: Bearer TOKEN");
            return Err(
                ([(header::WWW_AUTHENTICATE, "Bearer")], refusal(StatusCode::UNAUTHORIZED, &error)).into_response()
            );
        };
        let in_use = parts.extensions.get::<InUse>().cloned();
        let own = permit(&caller.connections, "connections for this token")?;
        let shared = if caller.grant.role == Role::User {
            Some(permit(&app.users_connections, "connections of users")?)
        } else {
            in_use.iter().for_each(InUse::favour);
            None
        };
        Ok(Self { caller, _in_use: (in_use, own, shared) })
    }
}

/// Its bytes count toward `budget` as they come, and until what is given with them is dropped.
pub(crate) async fn read_body(body: Body, budget: &Budget) -> Result<(Bytes, Held), Response> {
    let busy = || refusal(StatusCode::TOO_MANY_REQUESTS, &Error::busy("bytes on their way for this token"));
    let too_large = || {
        let error =
            Error::invalid_request(format_args!("the body is broken off, or over {} bytes", limits::BODY_BYTES));
        refusal(StatusCode::PAYLOAD_TOO_LARGE, &error)
    };
    let read = async {
        let mut held = budget.hold(0);
        let mut whole = Vec::new();
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk =
                chunk.ok().filter(|chunk| whole.len() + chunk.len() <= limits::BODY_BYTES).ok_or_else(too_large)?;
            if budget.room() == 0 {
                return Err(busy());
            }
            held.add(chunk.len());
            whole.extend_from_slice(&chunk);
        }
        Ok((whole.into(), held))
    };
    let too_slow = |_| Err(refusal(StatusCode::REQUEST_TIMEOUT, &Error::invalid_request("the body came too slowly")));
    timeout(limits::IO_TIMEOUT, read).await.unwrap_or_else(too_slow)
}

async fn call(State(app): State<Arc<App>>, authorized: Authorized, body: Body) -> Result<Response, Response> {
    let caller = &authorized.caller;
    let (body, upload) = read_body(body, &caller.bytes).await?;
    let body = rpc::Body::read(body);
    drop(upload);
    let is_batch = matches!(body, rpc::Body::Batch(_));
    let context = Context::new(app, caller.clone());
    let response = tokio::select! {
        // First, so that a call that waits gets nothing more once its token is revoked.
        biased;
        () = caller.ended() => refusal(StatusCode::UNAUTHORIZED, &Error::denied("this token has been revoked, or has expired")),
        answer = rpc::handle(&context, body) => {
            answer.map_or(StatusCode::NO_CONTENT.into_response(), |answer| (JSON, answer).into_response())
        }
    };
    Ok(match context.cut() {
        Some(_) if is_batch => cut_short(response, Cut::MayHaveActed),
        Some(cut) => cut_short(response, cut),
        None => response,
    })
}

async fn open_socket(
    State(app): State<Arc<App>>,
    authorized: Authorized,
    request: Request,
) -> Result<Response, Response> {
    let permit = permit(&authorized.caller.sockets, "sockets for this token")?;
    let accepted = upgrade::accept(request, authorized.caller.bytes.clone());
    let (response, stream) = accepted.map_err(|error| refusal(StatusCode::BAD_REQUEST, &error))?;
    tokio::spawn(async move {
        if let Some(stream) = stream.await {
            socket::serve(Context::new(app, authorized.caller.clone()), stream).await;
        }
        drop((authorized, permit));
    });
    Ok(response)
}

async fn metrics(State(app): State<Arc<App>>, Authorized { caller, .. }: Authorized) -> Response {
    if !caller.is_admin() {
        return refusal(StatusCode::FORBIDDEN, &Error::denied("only the admin may read the metrics"));
    }
    let text = prometheus::render(&app.queue.status(), app.address.get().map(|address| address.as_str()));
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response()
}

/// A lack of workers is said, and is still a 200: a load balancer must keep letting them in.
async fn health(State(app): State<Arc<App>>) -> Response {
    let status = app.queue.status();
    let is_unserved = |agent: &queue_tokio::AgentStatus| agent.ready > 0 && agent.idle + agent.busy == 0;
    if status.is_closing {
        cut_short((StatusCode::SERVICE_UNAVAILABLE, "draining\n").into_response(), Cut::Untouched)
    } else if app.queue.store_error().is_some() {
        (StatusCode::SERVICE_UNAVAILABLE, "the store cannot write\n").into_response()
    } else if status.agents.iter().any(is_unserved) {
        "degraded: turns wait for an agent that has no worker\n".into_response()
    } else {
        "ok\n".into_response()
    }
}
