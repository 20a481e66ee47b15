//! The settings of a listener.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::from_fn_with_state;

use super::connections::Connections;
use super::gate::{self, Tokens};
use super::running::Listener;
use crate::error::{Error, Result};
use crate::protocol::check_token;

/// Collects the settings of a [`Listener`].
#[must_use]
pub struct ListenerBuilder {
    address: SocketAddr,
    tokens: Tokens,
    connections: u64,
    stall: Duration,
    #[cfg(feature = "tls")]
    tls: Option<tokio_rustls::TlsAcceptor>,
}

impl Listener {
    /// Starts the settings for a listener at `address`. Port 0 takes any free port.
    pub fn builder(address: impl Into<SocketAddr>) -> ListenerBuilder {
        ListenerBuilder {
            address: address.into(),
            tokens: Tokens::default(),
            connections: 512,
            stall: Duration::from_secs(30),
            #[cfg(feature = "tls")]
            tls: None,
        }
    }
}

impl ListenerBuilder {
    /// Admits requests with `Authorization: Bearer TOKEN`. Each token is one [`Caller`](crate::Caller). Once there is a token,
    /// every route but `/health` needs one.
    ///
    /// # Errors
    ///
    /// It refuses a token of fewer than 16 characters, and one with a space.
    pub fn token(mut self, token: &str) -> Result<Self> {
        check_token(token)?;
        self.tokens.add(token);
        Ok(self)
    }

    /// Speaks HTTPS, with the bytes of a certificate chain and of its private key, both in PEM.
    ///
    /// # Errors
    ///
    /// It refuses files that are not PEM, a key that is not the certificate's, and a processor that the built-in TLS
    /// does not run on.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, certificate_chain: &[u8], private_key: &[u8]) -> Result<Self> {
        use rustls::pki_types::PrivateKeyDer;
        use rustls::pki_types::pem::PemObject;

        let chain = crate::tls::certificates(certificate_chain)?;
        // The parser's own message may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(private_key).map_err(|_| {
            Error::Invalid("the TLS key is not a private key in PEM with no passphrase".into())
        })?;
        let config = rustls::ServerConfig::builder_with_provider(crate::tls::provider()?)
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| {
                Error::Invalid(format!("TLS cannot use this certificate and key: {cause}"))
            })?;
        self.tls = Some(Arc::new(config).into());
        Ok(self)
    }

    /// Closes new connections while this many are open, or a quarter as many from one other machine. The default is 512.
    pub fn connections(mut self, most: u64) -> Self {
        self.connections = most;
        self
    }

    /// Closes a connection whose handshake or headers take this long, or that is idle or unread for this long. The default
    /// is 30 seconds.
    pub fn stall(mut self, time: Duration) -> Self {
        self.stall = time;
        self
    }

    /// Refuses settings that [`start`](Self::start) would, before any slow preparing.
    ///
    /// # Errors
    ///
    /// It refuses an address other than loopback if there is no token.
    pub fn check(&self) -> Result<()> {
        if self.address.ip().is_loopback() || !self.tokens.is_empty() {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "anyone who reaches {} could use the service, so it needs a token; pass --token-file or call \
             `ListenerBuilder::token`, or listen on 127.0.0.1",
            self.address
        )))
    }

    /// Starts to serve `router`. It answers unknown paths itself.
    ///
    /// # Errors
    ///
    /// It refuses an address other than loopback if there is no token. It fails if the port is taken.
    pub fn start(self, router: Router) -> Result<Listener> {
        self.check()?;
        let address = self.address;
        let scheme = self.scheme();
        let gate = from_fn_with_state(Arc::new(self.tokens), gate::admit);
        let connections = Connections {
            router: router
                .fallback(gate::unknown_route)
                .layer(gate)
                .with_state(()),
            most: self.connections,
            stall: self.stall,
            #[cfg(feature = "tls")]
            tls: self.tls,
        };
        Listener::spawn(address, scheme, connections).map_err(|cause| {
            Error::Connection(format!(
                "cannot listen on {address}: {cause}; choose another address or port"
            ))
        })
    }

    fn scheme(&self) -> &'static str {
        #[cfg(feature = "tls")]
        if self.tls.is_some() {
            return "https";
        }
        "http"
    }
}

/// Tokens and the TLS key are not shown.
impl fmt::Debug for ListenerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListenerBuilder")
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}
