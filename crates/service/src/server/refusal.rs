//! The status and the reason that a refused request gets.

use std::io;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use cipherblas_runtime::Error;

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    reason: String,
    retry_after: Option<Duration>,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: reason.into(),
            retry_after: None,
        }
    }

    pub(super) fn malformed(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason)
    }

    pub(super) fn too_large(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
    }

    pub(super) fn internal(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, reason)
    }

    /// Tells the client that the same request may pass after this `wait`.
    pub(super) fn retry_after(self, wait: Duration) -> Self {
        Self {
            retry_after: Some(wait),
            ..self
        }
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        // The whole message may name a path.
        Self::internal(format!(
            "the service's temporary files or memory have failed: {}",
            error.kind()
        ))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Damaged(_) | Error::Version { .. } => Self::malformed(error.to_string()),
            Error::Limit(reason) => Self::too_large(reason),
            Error::Mismatch(reason) | Error::Invalid(reason) | Error::Unsupported(reason) => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, reason)
            }
            Error::Io(cause) => cause.into(),
            _ => Self::internal("the evaluation has failed"),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let seconds = self.retry_after.map(|wait| wait.as_secs_f64().ceil());
        let retry = seconds.map(|seconds| [(header::RETRY_AFTER, seconds.to_string())]);
        (self.status, retry, self.reason + "\n").into_response()
    }
}
