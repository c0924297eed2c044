//! JSON-RPC's corners, origins, TLS, and a gateway inside another app.

use std::sync::Arc;

use axum::http::Request;
use queue_gateway::{Leader, Origins, Replica, Server, Tls};
use serde_json::json;
use test_gateway::{ADMIN, Socket};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::{fetch, listen, send, serve};

#[tokio::test]
async fn params_are_an_object_or_an_empty_list() {
    let served = serve().await;
    for (params, code) in
        [("[]", None), ("{}", None), ("[1]", Some(-32602)), ("1", Some(-32600)), ("\"a\"", Some(-32600))]
    {
        let body = format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "lanes.list", "params": {params}}}"#);
        assert_eq!(served.post(ADMIN, body).await["error"]["code"].as_i64(), code, "{params}");
    }
}

#[tokio::test]
async fn a_token_can_be_in_any_of_the_subprotocol_headers() {
    let served = serve().await;
    let request = Request::get(format!("{}/ws", served.url))
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==")
        .header("sec-websocket-protocol", "other")
        .header("sec-websocket-protocol", format!("queue, bearer.{ADMIN}"));
    let (status, headers, _) = fetch(request, String::new()).await;
    assert_eq!((status, headers["sec-websocket-protocol"].as_bytes()), (101, &b"queue"[..]));
}

#[tokio::test]
async fn it_works_inside_another_app_and_only_for_the_origins_that_are_allowed() {
    let (served, (listener, root)) = (serve().await, listen().await);
    let gateway = served.gateway.with_origins(Origins::new(vec!["https://App.example/".to_owned()]).unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().nest_service("/queue", gateway.router())).into_future());
    let url = format!("{root}/queue");
    Socket::open(&url, ADMIN).await.unwrap().call("lanes.list", json!({})).await;
    assert_eq!(fetch(Request::get(format!("{url}/")), String::new()).await.0, 200);

    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "lanes.list"}).to_string();
    for (origin, expected) in [("https://app.example", 200), ("https://app.example.org", 403), ("null", 403)] {
        let request = Request::post(format!("{url}/rpc")).header("authorization", format!("Bearer {ADMIN}"));
        let (status, headers, _) = fetch(request.header("origin", origin), call.clone()).await;
        assert_eq!((status, headers.contains_key("access-control-allow-origin")), (expected, expected == 200));
    }
}

#[tokio::test]
async fn health_says_over_tls_that_there_is_no_worker() {
    let (mut served, folder) = (serve().await, tempfile::tempdir().unwrap());
    send(&mut served.admin, "s", "a").await;
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let [certificate, key] = ["certificate.pem", "key.pem"].map(|name| folder.path().join(name));
    std::fs::write(&certificate, made.cert.pem()).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    let listener = listen().await.0;
    let stream = tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let server = Server::new(served.gateway.router(), Some(Tls::load(&certificate, &key).unwrap()));
    tokio::spawn(server.serve(listener, std::future::pending()));

    let config = queue_tls::client(vec![made.cert.der().clone()], queue_tls::Check::SignerAndName);
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    let (mut stream, mut answer) =
        (connector.connect("localhost".try_into().unwrap(), stream).await.unwrap(), String::new());
    stream.write_all(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n").await.unwrap();
    stream.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 200") && answer.contains("degraded"), "{answer}");
}

#[tokio::test]
async fn a_handshake_is_told_whether_any_gateway_leads() {
    let (listener, url) = listen().await;
    let replica = Replica::new(Leader::new(&url, None).unwrap());
    tokio::spawn(axum::serve(listener, replica.router(&Origins::default())).into_future());
    let said = async || {
        let (status, headers, _) = fetch(Request::get(format!("{url}/ws")), String::new()).await;
        (status, headers["queue-leader"].to_str().unwrap().to_owned())
    };
    // Without the database it cannot know that no other gateway leads.
    assert_eq!(said().await, (503, "some".into()));
    replica.load();
    assert_eq!(said().await, (503, "none".into()));
    let (_, closed_port) = listen().await;
    replica.follow(&Leader::new(&closed_port, None).unwrap());
    assert_eq!(said().await, (503, "some".into()));
}
