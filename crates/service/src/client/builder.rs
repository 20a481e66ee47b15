//! The settings of a client.

use std::fmt;
use std::time::Duration;

use cipherblas_runtime::{Limits, Progress};
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::{HeaderValue, Uri};
use ureq::typestate::AgentScope;

use super::http::Http;
use super::remote::Remote;
use super::transport::Watch;
use crate::error::{Error, Result};
use crate::protocol::is_loopback;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Collects the settings of a [`Remote`].
#[derive(Clone)]
#[must_use]
pub struct RemoteBuilder {
    url: String,
    token: Option<String>,
    allows_plain_http: bool,
    authorities: Option<Vec<u8>>,
    timeout: Duration,
    retry_for: Duration,
    limits: Limits,
}

impl Remote {
    /// A client of the service at `url`, such as `http://127.0.0.1:8080`, with the default settings. It sends nothing yet.
    ///
    /// # Errors
    ///
    /// It refuses what [`RemoteBuilder::build`] does.
    pub fn new(url: &str) -> Result<Self> {
        Self::builder(url).build()
    }

    /// Starts the settings for the service at `url`. Its path is where the router is mounted.
    pub fn builder(url: &str) -> RemoteBuilder {
        RemoteBuilder {
            url: url.into(),
            token: None,
            allows_plain_http: false,
            authorities: None,
            timeout: Duration::from_secs(600),
            retry_for: Duration::from_secs(60),
            limits: Limits::default(),
        }
    }
}

impl RemoteBuilder {
    /// Sends `Authorization: Bearer TOKEN` with each request.
    pub fn token(mut self, token: &str) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Accepts that the token goes to another machine without TLS, where anyone on the way can read it.
    pub fn plain_http(mut self) -> Self {
        self.allows_plain_http = true;
        self
    }

    /// Trusts only the certificate authorities in this PEM file's bytes, in place of the system's.
    pub fn authorities(mut self, pem: &[u8]) -> Self {
        self.authorities = Some(pem.into());
        self
    }

    /// Gives up on a service that is silent for this long, which it is while it computes. The default is 10 minutes.
    pub fn timeout(mut self, silence: Duration) -> Self {
        self.timeout = silence;
        self
    }

    /// Sends a request again for up to this long while the service is busy. The default is one minute.
    pub fn retry_for(mut self, time: Duration) -> Self {
        self.retry_for = time;
        self
    }

    /// Loads the service's plans under these limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Checks the settings. It sends nothing yet.
    ///
    /// # Errors
    ///
    /// It refuses a malformed URL, token or certificate, and a timeout of zero. It refuses to send a token to another machine
    /// without TLS, unless [that is accepted](Self::plain_http).
    pub fn build(self) -> Result<Remote> {
        let uri = parse_url(&self.url)?;
        let is_local = uri.host().is_some_and(is_loopback);
        let has_tls = uri.scheme_str() == Some("https");
        if self.token.is_some() && !(has_tls || is_local || self.allows_plain_http) {
            return Err(invalid(
                "over http:// anyone on the way could read the token; use https://. On a network that you trust, pass \
                 --plain-http or call `RemoteBuilder::plain_http`",
            ));
        }
        if self.authorities.is_some() && !has_tls {
            return Err(invalid("a certificate authority needs an https:// URL"));
        }
        if self.timeout.is_zero() {
            return Err(invalid("the timeout must be above zero"));
        }
        // A redirect could take the token or the operands elsewhere.
        let mut config = Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT));
        if is_local {
            // A proxy that the environment names could not reach this machine's loopback.
            config = config.proxy(None);
        }
        if has_tls {
            config = with_tls(config, self.authorities.as_deref())?;
        }
        let watch = Watch {
            silence: self.timeout,
            progress: Progress::new(),
        };
        let http = Http {
            base: uri.to_string().trim_end_matches('/').into(),
            authorization: self.token.as_deref().map(bearer).transpose()?,
            retry_for: self.retry_for,
            agent: watch.agent(config.build()),
            watch,
        };
        Ok(Remote {
            http,
            limits: self.limits,
        })
    }
}

fn invalid(message: &str) -> Error {
    Error::Invalid(message.into())
}

/// No refusal quotes the URL, which might hold a password.
fn parse_url(url: &str) -> Result<Uri> {
    let is_usable = |uri: &Uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.host().is_some_and(|host| !host.is_empty())
    };
    let uri = url.parse().ok().filter(is_usable);
    let uri = uri.ok_or_else(|| invalid("give a URL such as http://127.0.0.1:8080"))?;
    let has_user = uri
        .authority()
        .is_some_and(|authority| authority.as_str().contains('@'));
    if has_user || uri.query().is_some() {
        return Err(invalid(
            "the URL may have no user, password or query; give a token by itself",
        ));
    }
    Ok(uri)
}

fn bearer(token: &str) -> Result<HeaderValue> {
    let value = HeaderValue::try_from(format!("Bearer {token}"));
    let mut value = value.map_err(|_| invalid("the token has a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(feature = "tls")]
fn with_tls(
    config: ConfigBuilder<AgentScope>,
    authorities: Option<&[u8]>,
) -> Result<ConfigBuilder<AgentScope>> {
    use ureq::tls::{Certificate, TlsConfig};

    let trusted = match authorities {
        Some(pem) => crate::tls::certificates(pem)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let roots = trusted
        .iter()
        .map(|der| Certificate::from_der(der).to_owned());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(crate::tls::provider()?)
        .root_certs(roots.into());
    Ok(config.tls_config(tls.build()))
}

#[cfg(not(feature = "tls"))]
fn with_tls(_: ConfigBuilder<AgentScope>, _: Option<&[u8]>) -> Result<ConfigBuilder<AgentScope>> {
    Err(invalid("https:// needs a build with the feature `tls`"))
}

/// The token is not shown, and nor is a URL that has not been checked for a password.
impl fmt::Debug for RemoteBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteBuilder").finish_non_exhaustive()
    }
}
