//! Decides which requests reach the router.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use cipherblas_runtime::Fingerprint;

use crate::protocol::is_loopback;
use crate::server::{Caller, Refusal, discard};

/// The callers, by the hashes of their tokens. So the time of a comparison tells nothing of a token.
#[derive(Clone, Debug, Default)]
pub(super) struct Tokens(HashMap<Fingerprint, Caller>);

impl Tokens {
    pub(super) fn add(&mut self, token: &str) {
        let caller = Caller::new(format!("token {}", self.0.len()));
        let hash = Fingerprint::of(token.as_bytes());
        self.0.entry(hash).or_insert(caller);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn caller_of(&self, request: &Request) -> Option<Caller> {
        let credentials = request.headers().get(header::AUTHORIZATION)?;
        let (scheme, token) = credentials.to_str().ok()?.split_once(' ')?;
        let caller = self.0.get(&Fingerprint::of(token.trim().as_bytes()))?;
        scheme
            .eq_ignore_ascii_case("bearer")
            .then(|| caller.clone())
    }
}

pub(super) async fn admit(
    State(tokens): State<Arc<Tokens>>,
    mut request: Request,
    next: Next,
) -> Response {
    if request.uri().path() == "/health" || tokens.is_empty() && is_from_this_machine(&request) {
        return next.run(request).await;
    }
    if let Some(caller) = tokens.caller_of(&request) {
        request.extensions_mut().insert(caller);
        return next.run(request).await;
    }
    discard(request);
    if tokens.is_empty() {
        let reason = "with no token, this service answers only to localhost or a loopback address, and to no web page of \
                      another site; start it with a token";
        return Refusal::new(StatusCode::FORBIDDEN, reason).into_response();
    }
    let reason =
        "the token is missing or wrong; pass --token-file, or send `Authorization: Bearer TOKEN`";
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (challenge, Refusal::new(StatusCode::UNAUTHORIZED, reason)).into_response()
}

/// A web page can make a browser send to loopback, also under a name of its own. `Origin` or `Host` then names that site.
fn is_from_this_machine(request: &Request) -> bool {
    let headers = request.headers();
    let mut sites = [header::HOST, header::ORIGIN]
        .into_iter()
        .filter_map(|name| headers.get(name));
    sites.all(|site| {
        let site = site.to_str().unwrap_or_default();
        let authority = site.split_once("://").map_or(site, |(_, rest)| rest);
        let authority = authority.parse::<Authority>();
        authority.is_ok_and(|authority| is_loopback(authority.host()))
    })
}

pub(super) async fn unknown_route(request: Request) -> Refusal {
    discard(request);
    let reason = "there is no such route; a client takes the service's URL without /plans/NAME, and the plan's name by itself";
    Refusal::new(StatusCode::NOT_FOUND, reason)
}
