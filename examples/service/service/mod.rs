//! An HTTP service for a plan with one encrypted operand.
//!
//! | Request | Body | Reply |
//! |---|---|---|
//! | `GET /plan` | | The plan |
//! | `POST /keys` | Public keys | A token |
//! | `POST /eval`, with `Authorization: Bearer TOKEN` | The operand | The encrypted result |
//!
//! TLS, accounts, and limits on connections and their rates are left to a reverse proxy.

mod keys;
mod refusal;
mod routes;
mod workers;

use std::net::SocketAddr;
use std::num::NonZero;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use cipherblas::{Plan, Server};
use tokio::net::TcpListener;
use tokio::sync::watch;

/// With `Plan::sizes`, these bound the memory that clients can make the service hold.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Clients whose keys are kept. One more displaces the one that has been idle longest.
    pub clients: usize,
    /// Requests that may be uploading, waiting or computing. One more gets status 503.
    pub requests: usize,
    /// Requests that may be computing. They share one rayon pool.
    pub workers: usize,
    /// The time for a body to arrive, so that a stalled client gives up its place.
    pub upload: Duration,
    /// The time that a shutdown waits for open requests.
    pub grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            clients: 1024,
            requests: 64,
            workers: thread::available_parallelism().map_or(1, NonZero::get),
            upload: Duration::from_secs(30),
            grace: Duration::from_secs(30),
        }
    }
}

/// A service that runs on its own thread, until it is stopped or dropped.
pub struct Service {
    address: SocketAddr,
    stop: watch::Sender<()>,
    thread: JoinHandle<Result<()>>,
}

impl Service {
    /// Starts to listen. Port 0 takes any free port.
    pub fn start(address: SocketAddr, plan: Plan, server: Server, limits: Limits) -> Result<Self> {
        let routes = routes::router(plan, server, limits)?;
        // One async thread is enough, because it only moves bytes.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(limits.workers)
            .enable_all()
            .build()?;
        let listener = runtime
            .block_on(TcpListener::bind(address))
            .with_context(|| format!("cannot listen on {address}"))?;
        let address = listener.local_addr()?;
        let (stop, stopped) = watch::channel(());
        let serving = serve(listener, routes, stopped, limits.grace);
        Ok(Self {
            address,
            stop,
            thread: thread::spawn(move || runtime.block_on(serving)),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Takes no more connections, and waits until open requests are answered.
    pub fn stop(self) -> Result<()> {
        drop(self.stop);
        self.thread
            .join()
            .map_err(|_| anyhow!("the service panicked"))?
    }
}

async fn serve(
    listener: TcpListener,
    routes: Router,
    stopped: watch::Receiver<()>,
    grace: Duration,
) -> Result<()> {
    let stopped = || {
        let mut stopped = stopped.clone();
        async move { stopped.changed().await.unwrap_or(()) }
    };
    let overdue = async {
        stopped().await;
        tokio::time::sleep(grace).await;
    };
    tokio::select! {
        served = axum::serve(listener, routes).with_graceful_shutdown(stopped()) => Ok(served?),
        () = overdue => Err(anyhow!("requests were still open {grace:?} after the stop")),
    }
}
