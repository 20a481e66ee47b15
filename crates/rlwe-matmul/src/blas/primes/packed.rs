use cipherblas_base::{Error, Progress, Result, limits};
use cipherblas_kernels::Isa;
use cipherblas_ring::rns::SubringMatrix;
use cipherblas_rlwe::slots::{Ciphertext, Engine};
use ndarray::{Array2, ArrayView2};

use super::Placement;
use super::checks::{check_grids, common_form};
use crate::bicyclic::{Homomorphic, Operand, grid_product};
use crate::grid;

/// Thin and small products, in which a product of polynomials does the inner sums, as in Cheetah
/// by Huang, Lu, Hong and Ding. Either factor or both may be encrypted, and nothing is rotated.
///
/// For tiles of ρ rows, κ terms and γ columns, let Y = X^ρ. Left entry (i, l) is at X^i·Y^l, and
/// right entry (l, j) at Y^(jκ - l). Their sum over l is then at X^i·Y^(jκ). So only one in κ of a
/// result's body is needed, as in the paper's MLWE format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packed {
    degree: usize,
    tile: [usize; 3],
}

impl Packed {
    /// `tile` is (ρ, κ, γ), whose product is at most the ring degree.
    pub fn new(degree: usize, tile: [usize; 3]) -> Result<Self> {
        if (1..=degree as u64).contains(&limits::entries(&tile)) {
            Ok(Self { degree, tile })
        } else {
            Err(Error::Invalid(format!(
                "the sizes of a tile multiply to at most the ring degree {degree}, and {tile:?} do not"
            )))
        }
    }

    /// Of the left factor, the right factor and the result.
    pub fn placements(self) -> [Placement; 3] {
        let [rows, inner, columns] = self.tile;
        let term = rows as isize;
        let column = (rows * inner) as isize;
        [
            Placement::new([rows, inner], [1, term]),
            Placement::new([inner, columns], [-term, column]),
            Placement::new([rows, columns], [1, column]),
        ]
    }

    /// The product of two grids of blocks. It needs a key only to relinearise, when both are
    /// encrypted.
    pub fn multiply(
        evaluator: &Homomorphic,
        left: ArrayView2<Operand>,
        right: ArrayView2<Operand>,
    ) -> Result<Array2<Operand>> {
        check_grids(left.shape(), right.shape())?;
        grid_product(evaluator, [left.view(), right.view()])
    }

    /// Whether a plain right factor can be [`PackedWeights`]: ρ is a power of two from 16 to N/16.
    pub fn has_compact_weights(self) -> bool {
        let least = SubringMatrix::LEAST_REPEAT;
        self.tile[0].is_power_of_two() && (least..=self.degree / least).contains(&self.tile[0])
    }
}

/// A plain right factor of a [`Packed`] product. Its blocks lie in the subring of Y, so they take
/// 1/ρ of the memory of plaintexts, and are that much faster to read.
#[derive(Debug)]
pub struct PackedWeights {
    engine: Engine,
    blocks: SubringMatrix,
    scale: f64,
}

impl PackedWeights {
    /// Multiplies `weights` by `scale` and rounds them to the nearest, on the current rayon pool.
    pub fn new(
        engine: &Engine,
        packed: Packed,
        weights: ArrayView2<f64>,
        scale: f64,
    ) -> Result<Self> {
        grid::check_dimensions(weights.shape())?;
        if !packed.has_compact_weights() || packed.degree != engine.params().degree() {
            return Err(Error::Invalid(
                "compact weights need rows that are a power of two from 16 to N/16".into(),
            ));
        }
        let largest = weights.fold(1.0, |largest: f64, weight| {
            std::cmp::max_by(largest, (weight * scale).abs(), f64::total_cmp)
        });
        if !largest.is_finite() {
            return Err(Error::out_of_bounds(
                "a scaled weight is too large or not finite",
            ));
        }
        let [rows, inner, columns] = packed.tile;
        let shape = weights.dim().into();
        let small = packed.degree / rows;
        let span = [inner, columns];
        let entry = |at: [usize; 2], coefficients: &mut [f64]| {
            for ((term, column), weight) in weights
                .slice(grid::block(shape, span, at.into()))
                .indexed_iter()
            {
                let power = (column * inner).wrapping_sub(term);
                coefficients[power & (small - 1)] =
                    if power & small == 0 { *weight } else { -weight };
            }
            Isa::best().round_scaled(scale, None, coefficients);
        };
        let ring = (engine.ring(), engine.basis(engine.params().top_level()));
        let bits = largest.log2() as u32 + 2;
        let blocks = SubringMatrix::new(ring, grid::counts(shape, span), (rows, bits), entry);
        Ok(Self {
            engine: engine.clone(),
            blocks,
            scale,
        })
    }

    /// Treats the scaled and rounded weights as the true ones, so that a product keeps its input's
    /// scale.
    #[doc(hidden)]
    #[must_use]
    pub fn unscaled(self) -> Self {
        Self { scale: 1.0, ..self }
    }

    /// A grid of `left` blocks at the top level, times the weights. It needs no key.
    pub fn apply(
        &self,
        left: ArrayView2<Ciphertext>,
        progress: &Progress,
    ) -> Result<Array2<Ciphertext>> {
        let [_, columns] = self.blocks.shape();
        let template = common_form(left)?;
        check_grids(left.shape(), &self.blocks.shape())?;
        self.engine.check_same(template.engine(), "the input")?;
        if template.level() != self.engine.params().top_level() {
            return Err(Error::Mismatch(
                "compact weights take ciphertexts at the top level".into(),
            ));
        }
        let scale = template.product_scale(self.scale)?;
        let mut products = Vec::new();
        progress.expect(left.nrows());
        for row in left.outer_iter() {
            let pairs = row
                .into_iter()
                .map(Ciphertext::linear_pair)
                .collect::<Result<Vec<_>>>()?;
            products.extend(
                self.blocks
                    .multiply(&pairs)
                    .into_iter()
                    .map(|pair| template.with_pair(pair, scale)),
            );
            progress.advance(1)?;
        }
        Ok(Array2::from_shape_vec((left.nrows(), columns), products)
            .expect("each row has its sums"))
    }
}
