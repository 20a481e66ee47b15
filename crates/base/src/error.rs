use std::io;

/// The result of a cipherblas operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused. No message holds a plaintext value or key material.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is malformed: bad syntax, an unknown name, or shapes that do not fit.
    #[error("{0}")]
    Invalid(String),

    /// The request makes sense, but no method computes it.
    #[error("{0}")]
    Unsupported(String),

    /// An operand holds data that its declared bounds exclude.
    #[error("{0}")]
    OutOfBounds(BadEntry),

    /// No parameters reach the requested tolerance.
    #[error(
        "a tolerance of {requested:e} cannot be met; the best that can is {best:e}. \
         Raise the tolerance, or lower the formula's bounds. {advice}"
    )]
    #[non_exhaustive]
    Tolerance {
        /// The tolerance that was asked for.
        requested: f64,
        /// The least tolerance, to two digits, for which the same job has a plan. For a formula that is more
        /// than one product, it has a margin of up to four times.
        best: f64,
        /// Where in the formula the bounds grow most, and what to declare.
        advice: String,
    },

    /// No tolerance was given, and the plan's error could swamp the decrypted result.
    #[error(
        "the result may be noise: its error can reach {bound:.2e}, which is over 1% of its largest \
         entry. A tolerance accepts that error, as in `--tolerance {accepting:e}`. For a better \
         result, lower the formula's bounds. {advice}"
    )]
    #[non_exhaustive]
    Noise {
        /// The plan's error bound.
        bound: f64,
        /// The least tolerance, to two digits, that accepts the result.
        accepting: f64,
        /// Where in the formula the bounds grow most, and what to declare.
        advice: String,
    },

    /// The request is larger than a documented limit.
    #[error("{0}")]
    Limit(String),

    /// A key, ciphertext or file is sound, but belongs to another plan, key or purpose.
    #[error("{0}")]
    Mismatch(String),

    /// A file is truncated, corrupt, or not one of ours.
    #[error("{0}")]
    Damaged(String),

    /// A file was written in a later format.
    #[error(
        "the file has format version {found}, but this release reads up to version {supported}; \
         upgrade cipherblas"
    )]
    #[non_exhaustive]
    Version {
        /// The file's format version.
        found: u16,
        /// The newest version that this release reads.
        supported: u16,
    },

    /// [`Progress::cancel`](crate::Progress::cancel) stopped the operation.
    #[error("the operation was cancelled")]
    Cancelled,

    /// A reader, a writer or the operating system's random source failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Where data is outside its bounds. It prints as the refusal, which does not show the value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct BadEntry {
    /// The place along the first axis of a table, counting from 0, if one row is at fault.
    pub row: Option<usize>,
    /// The place along the last axis, counting from 0, if one column or one entry of a vector is at fault.
    pub column: Option<usize>,
    message: String,
}

impl Error {
    /// Data that is out of bounds as a whole, or at a place that the caller does not know.
    #[doc(hidden)]
    pub fn out_of_bounds(message: impl Into<String>) -> Self {
        Self::out_of_bounds_at(None, None, message)
    }

    #[doc(hidden)]
    pub fn out_of_bounds_at(
        row: Option<usize>,
        column: Option<usize>,
        message: impl Into<String>,
    ) -> Self {
        let message = message.into();
        Self::OutOfBounds(BadEntry {
            row,
            column,
            message,
        })
    }

    #[doc(hidden)]
    pub fn tolerance(requested: f64, best: f64, advice: String) -> Self {
        Self::Tolerance {
            requested,
            best,
            advice,
        }
    }

    #[doc(hidden)]
    pub fn noise(bound: f64, accepting: f64, advice: String) -> Self {
        Self::Noise {
            bound,
            accepting,
            advice,
        }
    }

    /// Rewords a refusal for something that was read from a file. All but a limit become
    /// [`Error::Damaged`].
    #[doc(hidden)]
    #[must_use]
    pub fn in_a_file(self) -> Self {
        if matches!(self, Self::Limit(_)) {
            self
        } else {
            Self::malformed(self)
        }
    }

    /// Says which of several sources this is about.
    #[doc(hidden)]
    #[must_use]
    pub fn labelled(self, label: impl std::fmt::Display) -> Self {
        match self {
            Self::Damaged(cause) => Self::Damaged(format!("{label}: {cause}")),
            Self::Limit(cause) => Self::Limit(format!("{label}: {cause}")),
            Self::Mismatch(cause) => Self::Mismatch(format!("{label}: {cause}")),
            Self::Io(cause) => io::Error::new(cause.kind(), format!("{label}: {cause}")).into(),
            other => other,
        }
    }

    /// A file whose checksums hold but whose content makes no sense.
    #[doc(hidden)]
    pub fn malformed(cause: impl std::fmt::Display) -> Self {
        Self::Damaged(format!("the file is malformed: {cause}"))
    }

    /// A file that goes on after its last block.
    #[doc(hidden)]
    pub fn trailing_bytes() -> Self {
        Self::Damaged("the file is damaged: more bytes follow its end".into())
    }
}
