//! Accepts connections, and bounds their number and their idle time.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use crate::server::{Caller, Lease, Meter};

/// The wait after a failure to accept, such as a lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The most that a connection buffers in each direction. Headers must fit in it.
const BUFFER_BYTES: usize = 256 << 10;

/// How each connection is served.
#[derive(Clone)]
pub(super) struct Connections {
    pub(super) router: Router,
    pub(super) most: u64,
    pub(super) stall: Duration,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<tokio_rustls::TlsAcceptor>,
}

impl Connections {
    /// Serves until `stop` gives a time of grace, and then for up to that long. It tells whether all requests finished.
    pub(super) async fn serve(
        self,
        socket: TcpListener,
        stop: impl Future<Output = Duration>,
    ) -> bool {
        let open = GracefulShutdown::new();
        let meter = Meter::new("connections", self.most, self.most.div_ceil(4));
        let mut stop = std::pin::pin!(stop);
        let grace = loop {
            let accepted = tokio::select! {
                grace = &mut stop => break grace,
                accepted = socket.accept() => accepted,
            };
            let Ok((stream, peer)) = accepted else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            if let Ok(lease) = meter.lease(&source(peer), 1) {
                tokio::spawn(self.clone().open(stream, peer, open.watcher(), lease));
            }
        };
        drop(socket);
        timeout(grace, open.shutdown()).await.is_ok()
    }

    async fn open(self, stream: TcpStream, peer: SocketAddr, watcher: Watcher, _lease: Lease) {
        // Without it, the end of a small reply may wait tens of milliseconds.
        stream.set_nodelay(true).ok();
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(self.stall));
        let stream = Box::pin(stream);
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            if let Ok(Ok(stream)) = timeout(self.stall, tls.accept(stream)).await {
                self.speak_http(stream, peer, watcher).await;
            }
            return;
        }
        self.speak_http(stream, peer, watcher).await;
    }

    async fn speak_http(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: SocketAddr,
        watcher: Watcher,
    ) {
        let routes = TowerToHyperService::new(self.router);
        let with_peer = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            routes.call(request)
        });
        // hyper times headers only if it has a timer.
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.stall)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(stream), with_peer);
        // A failure ends this connection alone, and its client is the one to know of it.
        watcher.watch(connection).await.ok();
    }
}

/// Whom a connection counts against. A proxy on this machine speaks for many, so each of its connections stands alone.
fn source(peer: SocketAddr) -> Caller {
    let address = peer.ip().to_canonical();
    if address.is_loopback() {
        Caller::new(peer.to_string())
    } else {
        Caller::new(address.to_string())
    }
}
