//! A listener's thread, from its start to its stop.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::oneshot;

use super::connections::Connections;
use crate::error::{Error, Result};

/// Runs a router on a thread of its own. Dropping it closes the port and all connections.
#[derive(Debug)]
pub struct Listener {
    address: SocketAddr,
    scheme: &'static str,
    stop: oneshot::Sender<Duration>,
    /// It tells whether all requests finished.
    thread: JoinHandle<bool>,
}

impl Listener {
    pub(super) fn spawn(
        address: SocketAddr,
        scheme: &'static str,
        connections: Connections,
    ) -> io::Result<Self> {
        let socket = TcpListener::bind(address)?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        // One async thread is enough, because it only moves bytes.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let socket = {
            let _context = runtime.enter();
            tokio::net::TcpListener::from_std(socket)?
        };
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("listener".into()).spawn(|| {
            let grace = async { stopped.await.unwrap_or_default() };
            let is_drained = runtime.block_on(connections.serve(socket, grace));
            // This drops the open requests, which cancels their work, and waits for none of it.
            runtime.shutdown_background();
            is_drained
        })?;
        Ok(Self {
            address,
            scheme,
            stop,
            thread,
        })
    }

    /// Where it listens, with the port that the system chose if it was given 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL of its [address](Self::address).
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    /// Takes no more connections, and waits for up to `grace` until open requests are answered.
    ///
    /// # Errors
    ///
    /// It fails if requests were still open then. They have been cancelled.
    pub fn stop(self, grace: Duration) -> Result<()> {
        // The thread has already ended if this fails, and joining it tells how.
        self.stop.send(grace).ok();
        if self.thread.join().unwrap_or(false) {
            return Ok(());
        }
        Err(Error::Connection(format!(
            "requests were still open {grace:?} after the stop, and have been cancelled"
        )))
    }
}
