//! How many rows make a block, and how large a table is in blocks.

use cipherblas_base::{Result, limits};
use cipherblas_ir::Layout;

use super::checked::{Plan, Sizes};
use crate::place::{Place, with_rows};

/// A block's operands and result, stored and as `f64`, stay within this many bytes if they can.
const RLWE_BUDGET: u64 = 320 << 20;

/// The budget of a block under additive schemes, whose points are five times as large in memory as stored.
const ADDITIVE_BUDGET: u64 = 64 << 20;

/// Stands for the ring degree where there is none. It is about what Paillier packs at the most.
const ADDITIVE_ROWS: usize = 256;

/// So many runs of N rows share their masks. A taller block saves nothing.
const RUNS: usize = 16;

/// An operand's name, or `None` for the result, and its declared shape.
type Table<'a> = (Option<&'a str>, Vec<usize>);

impl Plan {
    /// The row-wise operands and then the result, or nothing if there are no such operands.
    fn row_wise_tables(&self) -> Result<Vec<Table<'_>>> {
        let source = self.source();
        // Kept data has blocks of its own.
        let operands = source
            .statement
            .operands
            .iter()
            .filter(|operand| self.is_row_wise(&operand.name) && !self.uses_kept_data());
        let mut tables: Vec<Table> = operands
            .map(|operand| (Some(&operand.name[..]), operand.bounds.shape.clone()))
            .collect();
        if !tables.is_empty() {
            tables.push((None, source.targets[0].shape.clone()));
        }
        Ok(tables)
    }

    /// The length along the first axis of a block of the row-wise operands. It is a power of two,
    /// so that it fills whole ciphertexts.
    pub(crate) fn block_rows(&self) -> Result<usize> {
        let tables = self.row_wise_tables()?;
        let Some((_, first)) = tables.first() else {
            return Ok(usize::MAX);
        };
        let (run, budget) = self
            .ring_degree()
            .map_or((ADDITIVE_ROWS, ADDITIVE_BUDGET), |n| (n, RLWE_BUDGET));
        // In a stack, each step along the first axis is a matrix of this many rows.
        let height: usize = first.iter().rev().skip(1).rev().skip(1).product();
        // A network takes each step along the first axis as one row, which may have several slots.
        let (run, height) = match self.program().inputs[0].layout {
            Layout::Rows { columns, .. } => (run / columns, 1),
            _ => (run, height),
        };
        // Fewer rows than one run take as long as a full one, unless the plan is tuned for them.
        let least = run.div_ceil(height).min(first[0]).next_power_of_two();
        let bytes = |rows| -> Result<u64> {
            let each = tables.iter().map(|(operand, shape)| {
                let shape = with_rows(shape, rows);
                let stored = self.stored_bytes(&self.describe(*operand, &shape))?;
                Ok(stored + 8 * limits::entries(&shape))
            });
            each.sum()
        };
        let mut rows = (RUNS * run).div_ceil(height).next_power_of_two();
        while rows > least && !bytes(rows).is_ok_and(|bytes| bytes <= budget) {
            rows /= 2;
        }
        Ok(rows)
    }

    /// Corrects sizes that count each table as one ciphertext.
    pub(crate) fn sizes_in_blocks(&self, whole: Sizes) -> Sizes {
        let attempt = || -> Result<Sizes> {
            let mut sizes = whole;
            let block_rows = self.block_rows()?;
            for (operand, shape) in self.row_wise_tables()? {
                let place = Place::new([0; 32], shape[0], block_rows);
                let bytes = |place: Place| {
                    let shape = with_rows(&shape, place.row_range().len());
                    let mut description = self.describe(operand, &shape);
                    description.place = place.stored();
                    self.stored_bytes(&description)
                };
                let full = place.count() - 1;
                let total = if operand.is_some() {
                    &mut sizes.input
                } else {
                    &mut sizes.output
                };
                *total += full as u64 * bytes(place)? + bytes(place.at(full))?;
                *total -= self.stored_bytes(&self.describe(operand, &shape))?;
            }
            Ok(sizes)
        };
        // The whole tables were sized when the plan was made, and a block is no larger.
        attempt().unwrap_or(whole)
    }
}
