//! Which entries of a matrix lie where in which ciphertext.

use std::ops::Range;

use cipherblas_base::{Result, limits, parallel};
use cipherblas_rlwe::slots::{Engine, Format, Plaintext};
use cipherblas_rlwe_matmul::bicyclic::{Cycle, Slots, Tile};
use cipherblas_rlwe_matmul::blas::primes::{Batched, Placement};
use cipherblas_rlwe_matmul::diagonal::Tiling;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use zeroize::Zeroizing;

use super::tensor;
use crate::family::traits::foreign;
use cipherblas_ir::{Spread, TensorCopy};

/// One copy of a matrix, cut into blocks. A row of blocks is a *group*.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The lines in a block, and the entries of each.
    pub span: [usize; 2],
    /// In a stack whose matrices each start a new group, the lines of one matrix.
    pub stacked_rows: Option<usize>,
    /// The ciphertexts of a block.
    pub each: usize,
    pub scale: f64,
    pub encoding: Encoding,
}

#[derive(Clone, Debug)]
pub enum Encoding {
    Lines(Tiling),
    Bicyclic(Tile),
    Powers(Placement),
    /// It has no plaintexts, because it depends on the secret.
    Rgsw {
        level: usize,
        transposed: bool,
    },
    /// With the rows of each matrix.
    Batch(Batched, usize),
    Tensor(TensorCopy),
    /// As `Tensor`, in coefficients that are this far apart.
    Packed(TensorCopy, usize),
}

impl Grid {
    pub fn new(span: [usize; 2], scale: Option<f64>, encoding: Encoding) -> Self {
        Self {
            span,
            stacked_rows: None,
            each: 1,
            scale: scale.unwrap_or(1.0),
            encoding,
        }
    }

    pub(crate) fn of_tile(tile: Tile, scale: Option<f64>) -> Self {
        Self::new(tile.span(), scale, Encoding::Bicyclic(tile))
    }

    pub(crate) fn of_tensor(copy: &TensorCopy) -> Self {
        let span = [
            copy.rows.room(),
            copy.columns.iter().map(|(_, len)| len).product(),
        ];
        Self {
            span,
            stacked_rows: None,
            each: copy.count(),
            scale: copy.scale,
            encoding: Encoding::Tensor(copy.clone()),
        }
    }

    pub(crate) fn of_packed(copy: &TensorCopy, degree: usize) -> Self {
        Self {
            encoding: Encoding::Packed(copy.clone(), degree / copy.slots()),
            ..Self::of_tensor(copy)
        }
    }

    pub(crate) fn of_spread(engine: &Engine, spread: Spread, scale: f64) -> Result<Self> {
        let params = engine.params();
        let encoding = match spread {
            Spread::Powers { span, steps } | Spread::Stack { span, steps, .. } => {
                Encoding::Powers(Placement::new(span, steps))
            }
            Spread::Merged {
                span,
                steps,
                counts,
                gap,
            } => Encoding::Powers(Placement::new(span, steps).interleaved(counts, gap)),
            Spread::Rgsw { primes, transposed } => Encoding::Rgsw {
                level: params.top_level() - primes,
                transposed,
            },
            Spread::Batch { rows, inner } => Encoding::Batch(
                Batched::new(engine, rows.next_power_of_two())?,
                inner.unwrap_or(rows),
            ),
        };
        Ok(Self {
            span: spread.span(params.degree()),
            stacked_rows: if let Spread::Stack { rows, .. } = spread {
                Some(rows)
            } else {
                None
            },
            each: spread.each(params.degree()),
            scale,
            encoding,
        })
    }

    /// The groups, and the blocks in each.
    pub fn counts(&self, lines: [usize; 2]) -> [usize; 2] {
        let rows = self.stacked_rows.unwrap_or(lines[0]);
        [
            lines[0] / rows * rows.div_ceil(self.span[0]),
            lines[1].div_ceil(self.span[1]),
        ]
    }

    /// The lines of one block, and its entries in each. Those at the edges have fewer.
    pub(crate) fn ranges(&self, lines: [usize; 2], [group, at]: [usize; 2]) -> [Range<usize>; 2] {
        let rows = self.stacked_rows.unwrap_or(lines[0]);
        let groups = rows.div_ceil(self.span[0]);
        let matrix = group / groups * rows;
        let first = matrix + group % groups * self.span[0];
        [
            first..(first + self.span[0]).min(matrix + rows),
            at * self.span[1]..lines[1].min((at + 1) * self.span[1]),
        ]
    }

    pub fn ciphertexts(&self, lines: [usize; 2]) -> u64 {
        limits::entries(&self.counts(lines)).saturating_mul(self.each as u64)
    }

    /// Where a result lies in coefficients, its body keeps only those.
    pub(crate) fn result_format(&self, kept_bits: [u32; 2]) -> Format {
        match self.encoding {
            Encoding::Powers(placement) => placement.thinned(kept_bits),
            Encoding::Packed(ref copy, stride) => Format::Thinned {
                kept_bits,
                runs: [copy.slots(), 1],
                stride,
            },
            _ => Format::Shrunk(kept_bits),
        }
    }

    /// The format of an operand, which keeps every bit.
    pub(crate) fn operand_format(&self, is_seeded: bool) -> Format {
        match self.encoding {
            Encoding::Packed(_, stride) => Format::Sparse { is_seeded, stride },
            _ if is_seeded => Format::Seeded,
            _ => Format::Whole,
        }
    }

    /// The entries of one block.
    pub fn block<'a>(
        &self,
        lines: ArrayView2<'a, f64>,
        (group, at): (usize, usize),
    ) -> ArrayView2<'a, f64> {
        let [rows, columns] = self.ranges(lines.dim().into(), [group, at]);
        lines.slice_move(s![rows, columns])
    }

    /// The plaintexts of one block of an operand.
    pub fn encode(
        &self,
        engine: &Engine,
        block: ArrayView2<f64>,
        scale: f64,
    ) -> Result<Vec<Plaintext>> {
        Ok(vec![match &self.encoding {
            Encoding::Lines(tiling) => {
                // Spare vectors repeat the last one. With zeros, their results would show the bias.
                let rows = (0..tiling.vectors()).map(|row| row.min(block.nrows() - 1));
                let entries = rows.flat_map(|row| block.row(row)).copied();
                let mut filled =
                    Zeroizing::new(Vec::with_capacity(tiling.vectors() * block.ncols()));
                filled.extend(entries);
                let filled = ArrayView2::from_shape((tiling.vectors(), block.ncols()), &filled);
                tiling.encode_inputs(engine, filled.expect("the length fits"), scale)?
            }
            Encoding::Bicyclic(tile) => tile
                .encode(Cycle::of(engine)?, block)?
                .encode(engine, scale)?,
            Encoding::Powers(placement) => placement.encode_block(engine, block, scale)?,
            Encoding::Rgsw { .. } => return Err(foreign()),
            Encoding::Batch(batched, rows) => {
                let columns = by_matrix(block, *rows);
                let parts = columns.axis_chunks_iter(Axis(1), rows / self.each);
                return parts.map(|part| batched.encode(part, scale)).collect();
            }
            Encoding::Tensor(copy) => return tensor::encode(engine, copy, false, block, scale),
            Encoding::Packed(copy, _) => return tensor::encode(engine, copy, true, block, scale),
        }])
    }

    /// The plaintext with these N numbers in the slots that this grid uses.
    pub(crate) fn encode_coordinates(
        &self,
        engine: &Engine,
        coordinates: &[f64],
        scale: f64,
    ) -> Result<Plaintext> {
        match &self.encoding {
            Encoding::Batch(batched, _) => batched.encode_coordinates(coordinates, scale),
            _ => engine.encode_coordinates(coordinates, scale),
        }
    }

    /// The plaintexts of a plain matrix, with the scale in the numbers, so that the engine sees a
    /// scale of 1. Those of one block lie side by side, and each passes through `finish`.
    pub(crate) fn encode_unscaled<T: Send>(
        &self,
        engine: &Engine,
        lines: ArrayView2<f64>,
        finish: impl Fn(Plaintext) -> T + Sync,
    ) -> Result<Array2<T>> {
        let [groups, blocks] = self.counts(lines.dim().into());
        let block = |at: usize| -> Result<Vec<T>> {
            let mut scaled = &self.block(lines.view(), (at / blocks, at % blocks)) * self.scale;
            // The encoder rounds at random, which slots need. Coefficients err less at the nearest.
            if let Encoding::Powers(_) = self.encoding {
                scaled.mapv_inplace(f64::round_ties_even);
            }
            Ok(self
                .encode(engine, scaled.view(), 1.0)?
                .into_iter()
                .map(&finish)
                .collect())
        };
        let all = parallel::try_map(0..groups * blocks, block)?;
        let all = Array2::from_shape_vec(
            (groups, blocks * self.each),
            all.into_iter().flatten().collect(),
        );
        Ok(all.expect("every block has its plaintexts"))
    }

    /// The part of one block of a result that its plaintext number `index` holds.
    pub fn decode(
        &self,
        (index, plain): (usize, &Plaintext),
        mut block: ArrayViewMut2<f64>,
    ) -> Result<()> {
        match &self.encoding {
            Encoding::Lines(tiling) => tiling.decode_outputs(plain, block),
            Encoding::Bicyclic(tile) => {
                tile.decode(&Slots::decode(plain)?, block.view_mut())?;
                // The two lanes of a cleared result are right only in their sum modulo p.
                if let Some(prime) = plain.engine().plain_modulus().map(|prime| prime as f64) {
                    let wraps =
                        |sum: f64| f64::from(sum > prime / 2.0) - f64::from(sum < -prime / 2.0);
                    block.mapv_inplace(|sum| sum - prime * wraps(sum));
                }
                Ok(())
            }
            Encoding::Powers(placement) => placement.decode_block(plain, block),
            Encoding::Rgsw { .. } => Err(foreign()),
            Encoding::Batch(batched, rows) => {
                let mut columns = Array2::zeros((block.nrows() / rows, *rows));
                batched.decode(plain, columns.view_mut())?;
                block
                    .iter_mut()
                    .zip(&columns)
                    .for_each(|(entry, value)| *entry = *value);
                Ok(())
            }
            Encoding::Tensor(copy) | Encoding::Packed(copy, _) => {
                tensor::decode(
                    copy,
                    matches!(self.encoding, Encoding::Packed(..)),
                    (index, plain),
                    block,
                );
                Ok(())
            }
        }
    }
}

/// A column through a stack, with a row for each matrix.
fn by_matrix(column: ArrayView2<f64>, rows: usize) -> Array2<f64> {
    Array2::from_shape_fn((column.nrows() / rows, rows), |(matrix, row)| {
        column[(matrix * rows + row, 0)]
    })
}
