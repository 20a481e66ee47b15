//! The limits that a user can move.

use std::fmt::Display;

use cipherblas_base::{Error, Result, limits as ceilings};

use crate::units::byte_size;

/// How much a job or a loaded plan may ask of this process. Anything larger is refused with
/// [`Error::Limit`] before memory is set aside for it.
///
/// A plan keeps the limits that it was made or loaded under, and applies them to its keys and
/// ciphertexts. They are not stored, so each side sets its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of one key bundle, ciphertext or row block. The default is 8 GiB.
    pub file_bytes: u64,
    /// The entries of an operand or a result. The default, and the most, is 2^32.
    pub entries: u64,
    /// The rows of one encrypted operand, over all its row blocks. By default there is no limit.
    pub rows: u64,
    /// The length of a formula. The default is 4,096, and the most is 65,536.
    pub formula_bytes: u64,
    /// The nesting of a formula, where each `+` in a row counts. The default is 128, and the most
    /// is 512.
    pub formula_depth: u64,
    /// A server's estimated memory for one client's keys, the prepared operands and one evaluation,
    /// and the size of one plain part of a formula. The default is 8 GiB.
    pub memory_bytes: u64,
    /// For tests: a network is planned in this ring degree and with up to this many bits, whatever its security. No plan is
    /// loaded under such limits unless the loader sets them too.
    #[doc(hidden)]
    pub insecure_ring: Option<(usize, u32)>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 1 << 33,
            entries: ceilings::ENTRIES,
            rows: u64::MAX,
            formula_bytes: 4096,
            formula_depth: 128,
            memory_bytes: 1 << 33,
            insecure_ring: None,
        }
    }
}

impl Limits {
    pub fn check_formula_bytes(&self, bytes: usize) -> Result<()> {
        let limits = [self.formula_bytes, ceilings::FORMULA_BYTES];
        check("the formula's length in bytes", bytes as u64, limits)
    }

    pub fn check_formula_depth(&self, depth: u64) -> Result<()> {
        check(
            "the formula's depth of nesting",
            depth,
            [self.formula_depth, ceilings::FORMULA_DEPTH],
        )
    }

    pub(crate) fn check_entries(&self, what: impl Display, shape: &[usize]) -> Result<()> {
        let what = format_args!("the number of entries in {what}");
        check(
            what,
            ceilings::entries(shape),
            [self.entries, ceilings::ENTRIES],
        )
    }

    pub fn check_rows(&self, name: &str, rows: u64) -> Result<()> {
        let what = format_args!("the number of rows of `{name}`");
        check(what, rows, [self.rows, u64::MAX])
    }

    pub fn check_file(&self, what: &str, bytes: u64) -> Result<()> {
        if bytes <= self.file_bytes {
            return Ok(());
        }
        let [needed, limit] = [bytes, self.file_bytes].map(byte_size);
        Err(Error::Limit(format!(
            "the size of {what} is {needed}, and the file limit is {limit}, which can be raised"
        )))
    }

    pub fn check_memory(&self, bytes: u64) -> Result<()> {
        if bytes > self.memory_bytes {
            Err(memory_refusal(bytes, self.memory_bytes))
        } else {
            Ok(())
        }
    }
}

fn check(what: impl Display, requested: u64, [own, ceiling]: [u64; 2]) -> Result<()> {
    let limit = own.min(ceiling);
    if requested <= limit {
        return Ok(());
    }
    let remedy = if requested <= ceiling {
        ", which can be raised"
    } else {
        ""
    };
    Err(Error::Limit(format!(
        "{what} is {requested}, and the limit is {limit}{remedy}"
    )))
}

pub fn memory_refusal(bytes: u64, limit: u64) -> Error {
    let [needed, limit] = [bytes, limit].map(byte_size);
    Error::Limit(format!(
        "this needs an estimated {needed} of memory, and the limit is {limit}; compute it in parts, or raise the limit"
    ))
}
