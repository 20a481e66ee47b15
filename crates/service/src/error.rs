//! Why a service could not be set up or asked.

use std::io;

/// The result of setting up or asking a service.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a service could not be set up or asked. No message holds a token, a key or a plain value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is malformed or unsafe, such as a URL, a name, a token or a certificate.
    #[error("{0}")]
    Invalid(String),

    /// The service answered with a status other than success.
    #[error("the service answered {status}: {reason}")]
    #[non_exhaustive]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The start of the service's explanation, without control characters.
        reason: String,
    },

    /// An address could not be reached or listened on, or a connection broke or fell silent.
    #[error("{0}")]
    Connection(String),

    /// A plan, key or ciphertext was refused, a file failed, or the call was cancelled.
    #[error(transparent)]
    Cipherblas(#[from] cipherblas_runtime::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Cipherblas(error.into())
    }
}
