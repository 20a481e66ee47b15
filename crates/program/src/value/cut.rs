//! How the rows of a kept table are cut into blocks.

use std::sync::Arc;

/// The blocks that a value comes in, one at a time. Only values with the same cut can meet row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Cut {
    /// The rows of each part, as planned. A part starts a new block.
    pub parts: Arc<[usize]>,
    /// The rows of a full block.
    pub block_rows: usize,
    /// Whether the table may have any other rows too.
    pub is_free: bool,
}

impl Cut {
    /// The number of blocks, as planned.
    pub fn count(&self) -> usize {
        self.parts
            .iter()
            .map(|rows| rows.div_ceil(self.block_rows))
            .sum()
    }

    /// The rows in each block, as planned.
    pub fn blocks(&self) -> Vec<usize> {
        self.parts
            .iter()
            .flat_map(|&rows| blocks_of(rows, self.block_rows))
            .collect()
    }
}

/// The rows in each block of one part.
pub fn blocks_of(rows: usize, block_rows: usize) -> impl Iterator<Item = usize> {
    (0..rows)
        .step_by(block_rows)
        .map(move |first| block_rows.min(rows - first))
}
