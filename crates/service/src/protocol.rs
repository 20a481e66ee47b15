//! What the client and the server agree on. `docs/service.md` lists the routes.

use std::net::IpAddr;

use crate::error::{Error, Result};

/// The header that names registered keys. `Authorization` is left to the application.
pub(crate) const KEYS_HEADER: &str = "cipherblas-keys";

/// The header that gives the size of each operand in a body that has several, with commas between.
pub(crate) const LENGTHS_HEADER: &str = "cipherblas-lengths";

const MOST_NAME_BYTES: usize = 64;

/// A shorter token could be guessed.
const LEAST_TOKEN_BYTES: usize = 16;

/// Whether `text` can stand in a path or a header as it is.
pub(crate) fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=MOST_NAME_BYTES).contains(&text.len())
        && !text.starts_with('.')
        && text.bytes().all(is_allowed)
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    if is_name(name) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name:?} cannot name a plan; use up to {MOST_NAME_BYTES} ASCII letters, digits, `-`, `_` and `.`, with no `.` in front"
    )))
}

/// Refuses a token that a service should not accept.
pub(crate) fn check_token(token: &str) -> Result<()> {
    if token.len() >= LEAST_TOKEN_BYTES && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "a token needs at least {LEAST_TOKEN_BYTES} ASCII characters and no space; `openssl rand -hex 16` makes one"
    )))
}

/// Whether the `host` of a URL is this machine.
pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
