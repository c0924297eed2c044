//! What is served from the binary, with no token: the console and the API's description.

use std::sync::LazyLock;

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};

use crate::api::{self, Json};

static PAGE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/page");

pub(crate) static DESCRIPTION: LazyLock<Json> = LazyLock::new(|| Json::of(&api::describe().to_string()));

const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

fn served(name: &str, body: &'static [u8]) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("json") => "application/json",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, body).into_response()
}

async fn index(OriginalUri(uri): OriginalUri) -> Response {
    // Where the gateway is mounted below a path, the page's own links need the slash.
    match uri.path().rsplit('/').next().filter(|last| !last.is_empty()) {
        Some(last) => Redirect::temporary(&format!("./{last}/")).into_response(),
        None => served("index.html", PAGE.get_file("index.html").expect("the page has it").contents()),
    }
}

pub(crate) fn page_routes() -> Router {
    let description = async || served("openrpc.json", DESCRIPTION.text().as_bytes());
    let router = Router::new().route("/", get(index)).route("/openrpc.json", get(description));
    let files = PAGE.files().filter(|file| file.path().extension().is_some_and(|extension| extension != "ts"));
    files.fold(router, |router, file| {
        let name = file.path().to_str().expect("the page's names are ASCII");
        router.route(&format!("/{name}"), get(async move || served(name, file.contents())))
    })
}
