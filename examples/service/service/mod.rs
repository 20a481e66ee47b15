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
mod limits;
mod refusal;
mod routes;
mod workers;

use std::net::SocketAddr;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use cipherblas::{Plan, Server};
use tokio::net::TcpListener;
use tokio::sync::watch;

pub use limits::Limits;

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
