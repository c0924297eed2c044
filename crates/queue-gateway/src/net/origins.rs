//! Which sites' pages may call the API.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use tower_http::cors::CorsLayer;

use super::refusal;
use crate::api::Error;

/// The sites, beside the gateway's own, whose pages may call the API. Default: none.
#[derive(Clone, Debug, Default)]
pub struct Origins(Arc<[HeaderValue]>);

impl Origins {
    /// From origins such as `https://app.example.com`. It fails with what is wrong with one.
    pub fn new(origins: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, String> {
        let read = |text: &str| {
            let fault = || format!("{text:?} is not an origin, such as https://app.example.com");
            as_browsers_send_it(text).ok_or_else(fault)
        };
        origins.into_iter().map(|text| read(text.as_ref())).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn guard(&self, router: Router) -> Router {
        let router = if self.0.is_empty() {
            router
        } else {
            let cors = CorsLayer::new().allow_origin(self.0.to_vec()).allow_methods([Method::GET, Method::POST]);
            router.layer(
                cors.allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE]).max_age(Duration::from_hours(2)),
            )
        };
        router.layer(from_fn_with_state(self.clone(), refuse_foreign))
    }
}

fn as_browsers_send_it(text: &str) -> Option<HeaderValue> {
    let uri: Uri = text.trim().to_ascii_lowercase().parse().ok()?;
    let (scheme, authority) = uri.scheme_str().zip(uri.authority().map(|authority| authority.as_str()))?;
    let usual_port = if scheme == "https" { ":443" } else { ":80" };
    let is_plain = uri.path_and_query().is_none_or(|path| path == "/") && !authority.contains(['*', '@']);
    format!("{scheme}://{}", authority.strip_suffix(usual_port).unwrap_or(authority)).parse().ok().filter(|_| is_plain)
}

async fn refuse_foreign(State(Origins(allowed)): State<Origins>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let is_own = |origin: &HeaderValue| {
        let site = origin.as_bytes().strip_prefix(b"http://").or(origin.as_bytes().strip_prefix(b"https://"));
        site.zip(headers.get(header::HOST)).is_some_and(|(site, host)| site.eq_ignore_ascii_case(host.as_bytes()))
    };
    if headers.get(header::ORIGIN).is_none_or(|origin| is_own(origin) || allowed.contains(origin)) {
        return next.run(request).await;
    }
    refusal(StatusCode::FORBIDDEN, &Error::denied("requests from that origin are refused: see --allow-origin"))
}
