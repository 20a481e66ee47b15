use core::fmt;

/// Why a request was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// Compression needs at least one round.
    NoRounds,
    /// A slice has too few entries, or too many.
    #[non_exhaustive]
    Length {
        /// Which slice.
        what: &'static str,
        /// Its length.
        found: usize,
        /// The length that it needs.
        needed: usize,
    },
    /// Compressed rows are out of order, or name a column that the matrix does not have.
    MalformedRows,
    /// A matrix has more than 2^24 rows or columns.
    TooLarge,
}

impl Error {
    pub(crate) fn check_length(
        what: &'static str,
        found: usize,
        needed: usize,
    ) -> Result<(), Self> {
        if found == needed {
            Ok(())
        } else {
            Err(Self::Length {
                what,
                found,
                needed,
            })
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRounds => f.write_str("compression needs at least one round"),
            Self::Length {
                what,
                found,
                needed,
            } => {
                write!(f, "the length of {what} is {found}, but {needed} is needed")
            }
            Self::MalformedRows => f.write_str(
                "row starts must rise from 0 to the number of entries, and each row's columns \
                 must rise and lie inside the matrix",
            ),
            Self::TooLarge => f.write_str("a matrix may have at most 2^24 rows and 2^24 columns"),
        }
    }
}

impl core::error::Error for Error {}
