//! One WebSocket: calls in, answers and notifications out.
//!
//! Nothing is read or carried out while a write is held up, so a slow reader makes the gateway hold little.

use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::body::Bytes;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, SinkExt, StreamExt};
use queue_tokio::ReplyId;
use queue_tokio::remote::Reader;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_tungstenite::tungstenite::error::{Error, ProtocolError};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Message};

use super::upgrade::WebSocket;
use crate::access::Held;
use crate::hub::Queued;
use crate::limits;
use crate::rpc::{self, Context};

/// How long the last answers and the closing handshake may each take.
const FAREWELL: Duration = Duration::from_secs(1);

/// What comes before the payload of a client's ping or pong.
const CONTROL_HEADER_BYTES: usize = 6;

/// Why the gateway closes a socket. Only after the first four should a client connect again.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Closing {
    Restart,
    Silence,
    NoRoomToRead,
    GrownBuffers,
    Revoked,
    TooLarge,
    Garbled,
}

impl Closing {
    fn frame(self) -> CloseFrame {
        let (code, reason) = match self {
            Self::Restart => (CloseCode::Restart, "the gateway is restarting: connect again"),
            Self::Silence => (CloseCode::Again, "a ping was not answered: connect again"),
            Self::NoRoomToRead => (CloseCode::Again, "too many bytes are on their way for this token: connect again"),
            Self::GrownBuffers => (CloseCode::Again, "this token's sockets hold too much memory: connect again"),
            Self::Revoked => (CloseCode::Policy, "this token has been revoked, or has expired"),
            Self::TooLarge => (CloseCode::Size, "a message may have 4 MiB at most"),
            Self::Garbled => (CloseCode::Protocol, "that was not a WebSocket message in UTF-8"),
        };
        CloseFrame { code, reason: reason.into() }
    }

    /// `None` if the connection is gone.
    fn after(error: &Error) -> Option<Self> {
        match error {
            Error::Io(error) if error.kind() == io::ErrorKind::QuotaExceeded => Some(Self::NoRoomToRead),
            Error::Capacity(_) => Some(Self::TooLarge),
            Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => None,
            Error::Protocol(_) | Error::Utf8(_) => Some(Self::Garbled),
            _ => None,
        }
    }
}

enum Next {
    Incoming(Option<Result<Message, Error>>),
    Answer { text: Option<Bytes>, was_quick: bool },
    Notification(Queued),
    Ping,
    Close(Closing),
}

struct Socket<'a> {
    context: &'a Context,
    stream: WebSocket,
    /// The replies that the next flush shows to their own sender.
    shown: Vec<(ReplyId, Reader)>,
    /// The stream's two buffers keep the size of the largest message until it closes.
    read_buffer: Held,
    write_buffer: Held,
}

pub(super) async fn serve(mut context: Context, stream: WebSocket) {
    let (subscription, mut notifications) = context.app.hub.join(context.number(), &context.caller);
    context.subscription = Some(subscription);
    let context = &context;
    let buffers = &context.caller.buffers;
    let mut socket =
        Socket { context, stream, shown: Vec::new(), read_buffer: buffers.hold(0), write_buffer: buffers.hold(0) };
    let mut calls = FuturesUnordered::new();
    let mut quick_calls = 0;
    let mut is_closed_by_client = false;
    let mut is_heard_from = true;
    let mut pings = interval_at(Instant::now() + limits::PING_PERIOD, limits::PING_PERIOD);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut revoked = pin!(context.caller.ended());
    let mut closed = pin!(context.app.closed.cancelled());

    let closing = loop {
        // Calls that wait never stop the reading, or the socket's end would go unnoticed.
        let has_permits = context.caller.calls.available_permits() > 0;
        let may_read = quick_calls == 0 || (quick_calls < limits::QUICK_CALLS_PER_SOCKET && has_permits);
        let mut look = async |stream: &mut WebSocket| {
            tokio::select! {
                // A close that has come is seen before a turn is sent.
                biased;
                () = &mut revoked => Next::Close(Closing::Revoked),
                incoming = stream.next(), if may_read => Next::Incoming(incoming),
                Some((text, was_quick)) = calls.next() => Next::Answer { text, was_quick },
                _ = pings.tick() => Next::Ping,
                Some(queued) = notifications.recv() => Next::Notification(queued),
                () = &mut closed => Next::Close(Closing::Restart),
            }
        };
        // What is ready together is written together.
        let next = match look(&mut socket.stream).now_or_never() {
            Some(next) => next,
            None if socket.flush().await.is_err() => return,
            None => look(&mut socket.stream).await,
        };
        let buffer_bytes = socket.buffer_bytes();
        let written = match next {
            Next::Incoming(Some(Ok(request @ (Message::Text(_) | Message::Binary(_))))) => {
                is_heard_from = true;
                socket.note_read(request.len());
                let body = rpc::Body::read(request.into_data());
                // One that will be refused as busy ends at once too.
                let is_quick = !body.waits() || !has_permits;
                quick_calls += usize::from(is_quick);
                calls.push(rpc::handle(context, body).map(move |text| (text, is_quick)));
                Ok(())
            }
            Next::Incoming(Some(Ok(Message::Close(_)))) => {
                is_closed_by_client = true;
                break None;
            }
            Next::Incoming(None) => break None,
            Next::Incoming(Some(Ok(control))) => {
                is_heard_from = true;
                socket.stream.get_mut().half_read.release(CONTROL_HEADER_BYTES + control.len());
                Ok(())
            }
            Next::Incoming(Some(Err(error))) => break Closing::after(&error),
            Next::Answer { text, was_quick } => {
                quick_calls -= usize::from(was_quick);
                socket.write(text).await
            }
            Next::Notification(queued) => {
                socket.shown.extend(queued.shows.clone());
                socket.write(Some(queued.text.clone())).await
            }
            Next::Ping if std::mem::take(&mut is_heard_from) || !may_read => {
                socket.stream.feed(Message::Ping(Bytes::new())).await
            }
            Next::Ping => break Some(Closing::Silence),
            Next::Close(closing) => break Some(closing),
        };
        if written.is_err() {
            return;
        }
        if socket.buffer_bytes() > buffer_bytes && buffers.room() == 0 {
            break Some(Closing::GrownBuffers);
        }
    };
    if matches!(closing, Some(Closing::Restart | Closing::GrownBuffers | Closing::NoRoomToRead)) {
        let last_answers = async {
            while let Some((text, _)) = calls.next().await
                && socket.write(text).await.is_ok()
            {}
        };
        let _ = timeout(FAREWELL, last_answers).await;
    } else if closing.is_none() {
        // What was sent just before the close is still carried out, such as a last `worker.finish`.
        tokio::task::unconstrained(async { while let Some(Some(_)) = calls.next().now_or_never() {} }).await;
    }
    drop(calls);
    if is_closed_by_client {
        context.remote().bridge_closed(context.connection());
    }
    let _ = timeout(FAREWELL, socket.close(closing)).await;
}

impl Socket<'_> {
    fn note_read(&mut self, bytes: usize) {
        self.stream.get_mut().half_read.release(usize::MAX);
        self.read_buffer.raise_to(bytes.saturating_sub(limits::SMALL_MESSAGE_BYTES));
    }

    fn buffer_bytes(&self) -> usize {
        self.read_buffer.bytes() + self.write_buffer.bytes()
    }

    async fn write(&mut self, text: Option<Bytes>) -> Result<(), Error> {
        let Some(text) = text else { return Ok(()) };
        self.write_buffer.raise_to(text.len().saturating_sub(limits::SMALL_MESSAGE_BYTES));
        self.stream.feed(Message::Text(text.try_into()?)).await
    }

    async fn flush(&mut self) -> Result<(), Error> {
        self.write(self.context.subscription.as_ref().and_then(|subscription| subscription.missed())).await?;
        self.stream.flush().await?;
        self.shown.drain(..).for_each(|(reply, reader)| self.context.remote().mark_read(reply, reader, None));
        Ok(())
    }

    async fn close(mut self, closing: Option<Closing>) -> Result<(), Error> {
        let Some(closing) = closing else { return self.stream.flush().await };
        self.stream.send(Message::Close(Some(closing.frame()))).await?;
        // The buffers go now, however long the client takes to leave.
        let mut connection = self.stream.into_inner().stream;
        drop((self.read_buffer, self.write_buffer));
        connection.shutdown().await?;
        // To close it with anything unread would reset it, and lose the frame.
        tokio::io::copy(&mut connection, &mut tokio::io::sink()).await?;
        Ok(())
    }
}
