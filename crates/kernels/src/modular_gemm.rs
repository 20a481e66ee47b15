//! Products of residues modulo 2^b with integer weights, by reduction to `f64` GEMM.
//!
//! Bae, Cheon, Hanrot, Park and Stehlé give two strategies: exact products of small digits, and
//! one truncated product. We join them. The leading digits of each residue are multiplied
//! exactly, and all that remains goes through one GEMM that may round.

use std::ops::Range;

use crate::gemm;
use crate::{Digit, Grouped, Isa, Panels, Word, pow2};

/// How residues are cut into digits, each of which costs one GEMM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    modulus_bits: u32,
    /// The widest digit whose product is exact, or 0 if there is none.
    exact_width: u32,
    gemms: u32,
}

impl Split {
    /// Cuts residues modulo 2^`modulus_bits` into at most `gemms` digits, for weight columns
    /// whose 1-norm is at most `weight_sum`. Digits that would gain nothing are not made.
    pub fn new(modulus_bits: u32, weight_sum: f64, gemms: u32) -> Self {
        // A digit is at most 2^(width - 1). If that times the 1-norm is at most 2^53, so is every
        // partial sum, in any order, and f64 holds it exactly. The float just below the norm has
        // the exponent ceil(log2 norm) - 1.
        let norm_bits = ((weight_sum.max(1.0).to_bits() - 1) >> 52) as u32 - 1022;
        let exact_width = 54u32.saturating_sub(norm_bits);
        let useful = if exact_width == 0 {
            1
        } else {
            modulus_bits.div_ceil(exact_width)
        };
        Self {
            modulus_bits,
            exact_width,
            gemms: gemms.clamp(1, useful),
        }
    }

    /// The number of digits.
    pub fn gemms(&self) -> u32 {
        self.gemms
    }

    /// The digits, from the top. The last one takes all remaining bits.
    pub fn digits(&self) -> impl Iterator<Item = Digit> + use<> {
        let Self {
            modulus_bits,
            exact_width,
            gemms,
        } = *self;
        (0..gemms).map(move |index| {
            let skip = index * exact_width;
            Digit {
                skip,
                width: if index + 1 < gemms {
                    exact_width
                } else {
                    modulus_bits - skip
                },
            }
        })
    }

    /// A bound on the variance of one entry's rounding error, as a fraction of the modulus, for
    /// uniform residues and a weight column with `inner` entries and this 2-norm.
    ///
    /// The model takes the roundings as independent. A rounding of the value v has variance at most
    /// (2^-52·v)²/12. The worst column has all its weight in the first term, which then passes
    /// through the kernel's longest run of additions, and three more roundings if converting the
    /// digit rounds.
    pub fn rounding_variance(&self, inner: usize, weight_norm: f64) -> f64 {
        let skip = (self.gemms - 1) * self.exact_width;
        if self.modulus_bits - skip <= self.exact_width {
            return 0.0;
        }
        let remainder_variance = pow2(-2 * skip as i32) / 12.0;
        (gemm::longest_run(inner) + 3) as f64 * pow2(-104) / 12.0
            * remainder_variance
            * weight_norm
            * weight_norm
    }
}

/// A few rows of a residue matrix, converted once and then multiplied by tiles of weights.
/// Its buffers are reused from strip to strip.
#[derive(Debug)]
pub struct Strip<W> {
    isa: Isa,
    digits: Vec<Digit>,
    /// The rows of each digit lie below those of the one before, so that one GEMM serves all.
    planes: Panels,
    column: Vec<W>,
}

impl<W: Word> Strip<W> {
    /// An empty strip.
    pub fn new(isa: Isa) -> Self {
        Self {
            isa,
            digits: vec![],
            planes: Panels::new(isa),
            column: vec![],
        }
    }

    /// Takes in `rows` × `inner` residues. `read` fills in the column with the given index.
    pub fn load(
        &mut self,
        split: Split,
        [rows, inner]: [usize; 2],
        mut read: impl FnMut(usize, &mut [W]),
    ) {
        self.digits.clear();
        self.digits.extend(split.digits());
        self.column.resize(rows, W::default());
        self.planes
            .load([rows * self.digits.len(), inner], |index, planes| {
                read(index, &mut self.column);
                for (plane, &digit) in planes.chunks_exact_mut(rows).zip(&self.digits) {
                    self.isa.digits(&self.column, digit, digit.unit(), plane);
                }
            });
    }

    /// Multiplies the strip by these `columns` of integer `weights`, and hands each column of the
    /// reduced product to `emit` with its place among them.
    pub fn multiply(
        &mut self,
        weights: &Grouped,
        columns: Range<usize>,
        mut emit: impl FnMut(usize, &mut [W]),
    ) {
        let rows = self.column.len();
        for (index, planes) in self.planes.multiply(weights, columns).enumerate() {
            self.column.fill(W::default());
            for plane in planes.chunks_exact(rows).take(self.digits.len()) {
                self.isa.add_fractions(plane, 1.0, &mut self.column);
            }
            emit(index, &mut self.column);
        }
    }
}
