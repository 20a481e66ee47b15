//! Why a request fails, and the status code for each cause.

use std::fmt::Display;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use cipherblas::Error;

pub enum Refusal {
    /// The body cannot be read.
    Malformed(String),
    /// The body is sound, but is for another plan, key, shape or purpose.
    Unusable(String),
    UnknownClient,
    TooLarge {
        limit: u64,
    },
    TooSlow,
    Busy,
    Internal,
}

impl Refusal {
    /// The cause is for the operator, and is not sent.
    pub fn internal(cause: impl Display) -> Self {
        eprintln!("internal error: {cause}");
        Self::Internal
    }
}

/// The library's messages hold no value and no key, so a client may see them.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Damaged(_) | Error::Version { .. } => Self::Malformed(error.to_string()),
            Error::Mismatch(why) | Error::Invalid(why) | Error::Limit(why) => Self::Unusable(why),
            _ => Self::internal(error),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Self::Malformed(why) => (StatusCode::BAD_REQUEST, why).into_response(),
            Self::Unusable(why) => (StatusCode::UNPROCESSABLE_ENTITY, why).into_response(),
            Self::UnknownClient => {
                let why = "the token is missing, unknown or forgotten; post public keys to /keys";
                let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
                (StatusCode::UNAUTHORIZED, challenge, why).into_response()
            }
            Self::TooLarge { limit } => {
                let why = format!("the plan allows a body of at most {limit} bytes");
                (StatusCode::PAYLOAD_TOO_LARGE, why).into_response()
            }
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, "the body is overdue").into_response(),
            Self::Busy => {
                let retry = [(header::RETRY_AFTER, "1")];
                (
                    StatusCode::SERVICE_UNAVAILABLE,
                    retry,
                    "the service is busy",
                )
                    .into_response()
            }
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }
}
