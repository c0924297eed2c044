//! Accepts connections, with or without TLS.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use queue_tls::Certificate;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::seats::{Seat, Seats};
use crate::limits;

const TOO_MANY_CONNECTIONS: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 21\r\n\r\ntoo many connections\n";

/// How long the last answers may take to leave.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// A certificate and its key.
#[derive(Clone)]
pub struct Tls {
    acceptor: TlsAcceptor,
    certificate: Certificate,
}

impl Tls {
    /// From PEM files. The first may hold a chain, with the gateway's own certificate first.
    pub fn load(certificate: &Path, key: &Path) -> io::Result<Self> {
        let chain = queue_tls::read_certificates(certificate)?;
        Ok(Self { certificate: chain[0].clone(), acceptor: Arc::new(queue_tls::server(chain, key)?).into() })
    }

    pub(crate) fn certificate(&self) -> &[u8] {
        &self.certificate
    }
}

/// Serves a [`Gateway`](crate::Gateway)'s or a [`Replica`](crate::Replica)'s router, within the limits on connections.
#[derive(Clone)]
pub struct Server {
    router: Router,
    tls: Option<Tls>,
    stopping: CancellationToken,
}

impl Server {
    /// With `tls`, it takes nothing else.
    pub fn new(router: Router, tls: Option<Tls>) -> Self {
        Self { router, tls, stopping: CancellationToken::new() }
    }

    /// Accepts connections until `stop`, and then gives the open ones two seconds to finish.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let seats = Arc::<Seats>::default();
        tokio::select! {
            () = self.accept(&listener, &seats) => {}
            () = stop => {}
        }
        // A client that has just connected would be cut off with no word.
        while let Some(Ok((stream, _))) = futures_util::FutureExt::now_or_never(listener.accept()) {
            tokio::spawn(self.clone().attend(stream, seats.add()));
        }
        drop(listener);
        self.stopping.cancel();
        seats.taken.close();
        let _ = timeout(LAST_ANSWERS, seats.taken.wait()).await;
    }

    async fn accept(&self, listener: &TcpListener, seats: &Arc<Seats>) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) if seats.taken.len() < limits::CONNECTIONS || seats.evict() => {
                    tokio::spawn(self.clone().attend(stream, seats.add()));
                }
                Ok((mut stream, _)) => {
                    tokio::spawn(timeout(
                        limits::IO_TIMEOUT,
                        async move { stream.write_all(TOO_MANY_CONNECTIONS).await },
                    ));
                }
                // Mostly a lack of file handles.
                Err(_) if seats.evict() => tokio::task::yield_now().await,
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
    }

    async fn attend(self, stream: TcpStream, seat: Arc<Seat>) {
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(limits::IO_TIMEOUT));
        let stream = Box::pin(stream);
        let served = async {
            match &self.tls {
                None => self.speak_http(stream, &seat).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(limits::IO_TIMEOUT, Box::pin(tls.acceptor.accept(stream))).await {
                        Box::pin(self.speak_http(stream, &seat)).await;
                    }
                }
            }
        };
        seat.evicted.run_until_cancelled(served).await;
    }

    async fn speak_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, seat: &Arc<Seat>) {
        let service = TowerToHyperService::new(self.router.clone());
        let seat = seat.clone();
        let seated = service_fn(move |mut request: Request<_>| {
            let in_use = seat.use_it();
            request.extensions_mut().insert(in_use.clone());
            let response = service.call(request);
            async move {
                let _in_use = in_use;
                response.await
            }
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(limits::IO_TIMEOUT).max_buf_size(limits::HEADER_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), seated).with_upgrades());
        tokio::select! {
            // First, so that a request that has come is begun, and so is answered.
            biased;
            _ = connection.as_mut() => return,
            () = self.stopping.cancelled() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }
}
