//! Turns a request into a WebSocket, whose half-read message counts toward its token's bytes.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use crate::access::{Budget, Held};
use crate::api::Error;
use crate::limits;

const PROTOCOL: &str = "queue";

pub(super) type WebSocket = WebSocketStream<Metered>;

pub(super) fn offered_protocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

/// Gives the answer to the handshake, and the socket that there will be once that has been sent.
pub(super) fn accept(
    mut request: Request,
    budget: Budget,
) -> Result<(Response, impl Future<Output = Option<WebSocket>>), Error> {
    let mut response = create_response_with_body(&request, Body::empty).map_err(Error::invalid_request)?;
    if offered_protocols(request.headers()).any(|offered| offered == PROTOCOL) {
        response.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
    }
    let upgraded = hyper::upgrade::on(&mut request);
    let socket = async move {
        let stream = Metered { stream: TokioIo::new(upgraded.await.ok()?), half_read: budget.hold(0), budget };
        let config = WebSocketConfig::default()
            .read_buffer_size(8 << 10)
            .write_buffer_size(limits::SMALL_MESSAGE_BYTES)
            .max_message_size(Some(limits::BODY_BYTES))
            .max_frame_size(Some(limits::BODY_BYTES));
        Some(WebSocketStream::from_raw_socket(stream, Role::Server, Some(config)).await)
    };
    Ok((response, socket))
}

/// Reading fails with [`io::ErrorKind::QuotaExceeded`] in a large message that the token has no room for.
pub(super) struct Metered {
    pub(super) stream: TokioIo<Upgraded>,
    budget: Budget,
    /// Whoever gets a message takes its bytes off.
    pub(super) half_read: Held,
}

impl AsyncRead for Metered {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.half_read.bytes() > limits::SMALL_MESSAGE_BYTES && self.budget.room() == 0 {
            return Poll::Ready(Err(io::ErrorKind::QuotaExceeded.into()));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        self.half_read.add(buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
