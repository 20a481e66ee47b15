//! How large a model may be.

use cipherblas_base::{Result, limits};

/// The size of a model's own file, without external data.
pub(crate) const FILE_BYTES: u64 = 1 << 28;
/// The nodes of a graph. No formula has room for the statements of more.
pub(crate) const NODES: u64 = 1 << 14;
/// The places in one list of indices or labels, which the formula spells out.
pub(crate) const LISTED: u64 = 1 << 12;
/// The entries of all weights and folded constants together, which take 1 GiB as `f64`.
const ENTRIES: u64 = 1 << 27;

pub(crate) fn check_file(bytes: u64) -> Result<()> {
    limits::check("the model's size in bytes", bytes, FILE_BYTES)
}

/// Counts the entries of the constants, each before it is allocated.
#[derive(Default)]
pub(crate) struct Budget {
    entries: u64,
}

impl Budget {
    /// Accounts for one more array of this shape.
    pub(crate) fn spend(&mut self, shape: &[usize]) -> Result<()> {
        limits::check("the number of axes", shape.len() as u64, limits::RANK)?;
        // An empty array counts as if its empty axes had one place, which bounds its other lengths.
        let lens = Vec::from_iter(shape.iter().map(|&len| len.max(1)));
        self.entries = self.entries.saturating_add(limits::entries(&lens));
        let what = "the number of entries in the model's weights and constants";
        limits::check(what, self.entries, ENTRIES)
    }
}
