//! Connections that give up on a silent service, and that another thread can cancel.

use std::io;
use std::time::{Duration, Instant};

use cipherblas_runtime::Progress;
use ureq::config::Config;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, NextTimeout, TcpConnector,
    Transport,
};
use ureq::{Agent, Error, Timeout};

/// How soon a wait notices that it is cancelled.
pub(super) const POLL: Duration = Duration::from_millis(50);

/// What ends a wait for the service.
#[derive(Clone, Debug)]
pub(super) struct Watch {
    pub(super) silence: Duration,
    pub(super) progress: Progress,
}

impl Watch {
    pub(super) fn agent(&self, config: Config) -> Agent {
        let connector = ConnectProxyConnector::default()
            .chain(TcpConnector::default())
            .chain(self.clone());
        #[cfg(feature = "tls")]
        let connector = connector.chain(ureq::unversioned::transport::RustlsConnector::default());
        Agent::with_parts(config, connector, DefaultResolver::default())
    }

    pub(super) fn check_cancelled(&self) -> cipherblas_runtime::Result<()> {
        self.progress.advance(0)
    }
}

impl<T: Transport> Connector<T> for Watch {
    type Out = Watched<T>;

    fn connect(&self, _: &ConnectionDetails, inner: Option<T>) -> Result<Option<Self::Out>, Error> {
        Ok(inner.map(|inner| Watched {
            inner,
            watch: self.clone(),
        }))
    }
}

#[derive(Debug)]
pub(super) struct Watched<T> {
    inner: T,
    watch: Watch,
}

impl<T: Transport> Transport for Watched<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, mut timeout: NextTimeout) -> Result<(), Error> {
        self.watch.check_cancelled().map_err(io::Error::other)?;
        timeout.per_write = Some(self.watch.silence.into());
        self.inner.transmit_output(amount, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let start = Instant::now();
        let slice = NextTimeout {
            per_read: Some(POLL.into()),
            ..timeout
        };
        loop {
            self.watch.check_cancelled().map_err(io::Error::other)?;
            match self.inner.await_input(slice) {
                Err(Error::Timeout(Timeout::PerRead)) if start.elapsed() >= *timeout.after => {
                    return Err(Error::Timeout(timeout.reason));
                }
                Err(Error::Timeout(Timeout::PerRead)) if start.elapsed() < self.watch.silence => {}
                outcome => return outcome,
            }
        }
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
