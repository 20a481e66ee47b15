//! What a client does about rows that are outside the plan's bounds.

/// What encrypting does with a row that has a NaN or breaks the plan's bounds.
/// [`Ciphertext::bad_rows`](crate::Ciphertext::bad_rows) lists such rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BadRows {
    /// The whole table is refused, with [`Error::OutOfBounds`](crate::Error::OutOfBounds).
    #[default]
    Refuse,
    /// The row is NaN in the result. A sum or a mean over rows leaves it out, and does not count it.
    /// The server does not learn which rows these are, nor how many.
    ///
    /// A mean of fewer rows can have a [wider bound](crate::Answer::error_bound) than the plan's,
    /// though never above a tolerance that was given.
    ///
    /// It is refused where the rows meet an axis of another operand, and where they are summed in a
    /// way that the client cannot correct, as in `sum((x + 1) ** 2, 0)`.
    Skip,
    /// Each value moves to the nearest that the plan takes, and a row with too large a norm is scaled
    /// down. A NaN is still refused.
    Clip,
}

/// The rows of one operand that a result leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SkippedRows {
    /// The operand's name.
    pub operand: String,
    /// Their places in the whole table, counting from 0.
    pub rows: Vec<usize>,
    /// Whether the result has a place for each row, where a skipped one is NaN.
    pub are_nan: bool,
}
