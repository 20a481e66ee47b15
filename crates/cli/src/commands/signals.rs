//! What the operator tells a running service.

use std::io;

use tokio::runtime::{Builder, Runtime};
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

#[derive(PartialEq)]
pub enum Order {
    #[cfg_attr(not(unix), expect(dead_code))]
    Reload,
    Stop,
}

/// From its making on, signals wait here and no longer end the process.
pub struct Signals {
    #[cfg(unix)]
    interrupt: Signal,
    #[cfg(unix)]
    terminate: Signal,
    #[cfg(unix)]
    hangup: Signal,
    runtime: Runtime,
}

impl Signals {
    pub fn new() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_io().build()?;
        let _context = runtime.enter();
        Ok(Self {
            #[cfg(unix)]
            interrupt: signal(SignalKind::interrupt())?,
            #[cfg(unix)]
            terminate: signal(SignalKind::terminate())?,
            #[cfg(unix)]
            hangup: signal(SignalKind::hangup())?,
            runtime,
        })
    }

    #[cfg(unix)]
    pub fn wait(&mut self) -> io::Result<Order> {
        Ok(self.runtime.block_on(async {
            tokio::select! {
                _ = self.interrupt.recv() => Order::Stop,
                _ = self.terminate.recv() => Order::Stop,
                _ = self.hangup.recv() => Order::Reload,
            }
        }))
    }

    #[cfg(not(unix))]
    pub fn wait(&mut self) -> io::Result<Order> {
        self.runtime.block_on(tokio::signal::ctrl_c())?;
        Ok(Order::Stop)
    }
}
