//! Whom a request counts against.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;

/// The account that a request counts against, for the limits that apply to each client.
///
/// Your authentication inserts it into the request's extensions. Without one, the caller is the peer's IP address if axum
/// has a `ConnectInfo<SocketAddr>`, and otherwise all requests are of one caller.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller(Arc<str>);

impl Caller {
    /// The caller with this name, which appears in no reply and no metric.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        if let Some(caller) = parts.extensions.get::<Self>() {
            return Ok(caller.clone());
        }
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>();
        let address = peer.map(|peer| peer.ip().to_canonical().to_string());
        Ok(Self::new(address.unwrap_or_default()))
    }
}
