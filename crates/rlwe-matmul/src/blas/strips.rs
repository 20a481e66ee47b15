//! A product in strips of rows, each of which is expanded once and multiplied by tiles of the weights.

use std::mem::{replace, take};
use std::ops::Range;

use cipherblas_base::{Progress, Result};
use cipherblas_kernels::{
    Isa, NarrowStrip, NarrowWeights, Panels, Split, Strip, Word, pack, packed_bytes, pow2,
};
use cipherblas_ring::Packed;
use cipherblas_rlwe::Batch;

use super::weights::Weights;
use crate::EncryptedMatrix;

/// The most `f64` values in a strip, which makes strips shorter when the inner dimension is huge.
const STRIP_VALUES: usize = 1 << 22;

/// One block of each term of a sum.
pub(super) struct Columns<'a> {
    first: &'a Batch,
    /// Those that a GEMM takes side by side, with the column at which each starts.
    dense: Vec<(usize, &'a Batch)>,
    /// Those that meet a diagonal.
    added: Vec<&'a Batch>,
}

impl<'a> Columns<'a> {
    pub(super) fn of(terms: &[&'a EncryptedMatrix], diagonals: usize, block: usize) -> Self {
        let blocks = Vec::from_iter(terms.iter().map(|term| &term.blocks()[block]));
        let (dense, added) = blocks.split_at(blocks.len() - diagonals);
        let place = |next: &mut usize, block: &&'a Batch| {
            Some((replace(next, *next + block.format().count()), *block))
        };
        Self {
            first: blocks[0],
            dense: dense.iter().scan(0, place).collect(),
            added: added.into(),
        }
    }

    /// The block that holds a column, and the column's index there.
    fn find(&self, column: usize) -> (&'a Batch, usize) {
        let (start, block) =
            self.dense[self.dense.partition_point(|(start, _)| *start <= column) - 1];
        (block, column - start)
    }
}

/// What a body needs in order to take its share of the bias.
#[derive(Clone, Copy)]
pub(super) struct Bias {
    pub(super) scale: f64,
    pub(super) block_start: usize,
}

/// A run of coefficients of the masks or of the bodies, for a run of output ciphertexts.
/// Tasks share nothing that they write.
pub(super) struct Task<'a> {
    isa: Isa,
    input: &'a Columns<'a>,
    /// `None` for masks.
    body: Option<Bias>,
    split: Split,
    first_row: usize,
    rows: usize,
    kept_bits: u32,
    first_output: usize,
    outputs: Vec<&'a mut [u8]>,
}

/// Makes one task for each strip of rows of `output`.
pub(super) fn cut_strips<'a>(
    input: &'a Columns<'a>,
    body: Option<Bias>,
    split: Split,
    output: &'a mut Packed,
    tasks: &mut Vec<Task<'a>>,
) {
    let len = if body.is_some() {
        input.first.values_each()
    } else {
        input.first.format().params().degree()
    };
    let inner: usize = input
        .dense
        .iter()
        .map(|(_, block)| block.format().count())
        .sum();
    let row_values = inner.max(1) * split.gemms() as usize;
    // A multiple of eight rows starts on a whole byte at every width.
    let height = (STRIP_VALUES / row_values).clamp(8, Panels::ROWS) / 8 * 8;
    let kept_bits = output.bits();
    let mut unclaimed: Vec<&mut [u8]> = output.polynomials_mut().collect();
    for first_row in (0..len).step_by(height) {
        let rows = height.min(len - first_row);
        let claim = |rest: &mut &'a mut [u8]| {
            let (bytes, later) = take(rest).split_at_mut(packed_bytes(rows, kept_bits));
            *rest = later;
            bytes
        };
        let outputs = unclaimed.iter_mut().map(claim).collect();
        tasks.push(Task {
            isa: Isa::best(),
            input,
            body,
            split,
            first_row,
            rows,
            kept_bits,
            first_output: 0,
            outputs,
        });
    }
}

/// Cuts strips across as well when there are too few to keep every thread busy. Each piece
/// expands its strip again, so one thread gets them whole. Block-diagonal weights take a piece for each block.
pub(super) fn share_out(
    strips: Vec<Task>,
    threads: usize,
    block_width: Option<usize>,
) -> Vec<Task> {
    let pieces = (8 * (threads - 1)).div_ceil(strips.len()).max(1);
    let mut tasks = Vec::new();
    for mut strip in strips {
        let width = strip
            .outputs
            .len()
            .div_ceil(pieces)
            .next_multiple_of(Panels::COLUMNS);
        let width = block_width.unwrap_or(width);
        for first_output in (0..strip.outputs.len()).step_by(width).rev() {
            tasks.push(Task {
                first_output,
                outputs: strip.outputs.split_off(first_output),
                ..strip
            });
        }
    }
    tasks
}

impl Task<'_> {
    pub(super) fn run<W: Word>(
        mut self,
        strip: &mut Strip<W>,
        weights: &Weights,
        progress: &Progress,
    ) -> Result<()> {
        let width = weights.block_width().unwrap_or(weights.outputs);
        let block = self.first_output / width;
        let Some(scaled) = weights.scaled.get(block) else {
            for output in self.tiles().flatten() {
                self.write(
                    weights,
                    output,
                    &mut [W::default(); Panels::ROWS][..self.rows],
                );
            }
            return progress.advance(self.entries());
        };
        strip.load(self.split, [self.rows, scaled.inner()], |index, column| {
            self.read(self.input.find(block * scaled.inner() + index), column)
        });
        for tile in self.tiles() {
            let within_block = tile.start - block * width..tile.end - block * width;
            strip.multiply(scaled, within_block, |at, column| {
                self.write(weights, tile.start + at, column)
            });
            progress.advance(self.rows * tile.len())?;
        }
        Ok(())
    }

    /// Runs the task by dot-product instructions. Those are exact, so the split is not used.
    pub(super) fn run_narrow(
        mut self,
        strip: &mut NarrowStrip,
        weights: &Weights,
        narrow: &NarrowWeights,
        progress: &Progress,
    ) -> Result<()> {
        let bits = self.input.first.format().params().log_q();
        strip.load(
            narrow,
            bits,
            [self.rows, weights.inner()],
            |index, column| self.read(self.input.find(index), column),
        );
        for tile in self.tiles() {
            strip.multiply(narrow, tile.clone(), |at, column| {
                self.write(weights, tile.start + at, column)
            });
            progress.advance(self.rows * tile.len())?;
        }
        Ok(())
    }

    /// The coefficients that it computes.
    pub(super) fn entries(&self) -> usize {
        self.rows * self.outputs.len()
    }

    /// The output ciphertexts of each tile.
    fn tiles(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let end = self.first_output + self.outputs.len();
        (self.first_output..end)
            .step_by(Panels::COLUMNS)
            .map(move |first| first..end.min(first + Panels::COLUMNS))
    }

    fn read<W: Word>(&self, (block, index): (&Batch, usize), column: &mut [W]) {
        match self.body {
            None => block.read_mask(self.isa, index, self.first_row, column),
            Some(_) => block.read_body(self.isa, index, self.first_row, column),
        }
    }

    fn write<W: Word>(&mut self, weights: &Weights, output: usize, column: &mut [W]) {
        for (&block, diagonal) in self.input.added.iter().zip(&weights.diagonals) {
            let term = &mut [W::default(); Panels::ROWS][..self.rows];
            self.read((block, output), term);
            // The whole weight, modulo the size of a word.
            let weight = W::fraction_of(diagonal[output] * pow2(-(W::BITS as i32)));
            for (sum, term) in column.iter_mut().zip(term) {
                *sum = sum.wrapping_add(term.wrapping_mul(weight));
            }
        }
        if let Some(Bias { scale, block_start }) = self.body {
            weights.add_bias(
                self.isa,
                scale,
                output,
                block_start + self.first_row,
                column,
            );
        }
        self.isa.round(self.kept_bits, column);
        pack(
            self.isa,
            column,
            self.kept_bits,
            self.outputs[output - self.first_output],
        );
    }
}
