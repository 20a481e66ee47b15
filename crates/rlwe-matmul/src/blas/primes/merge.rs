//! Merges the sparse results of polynomial products, after PackLWEs by Chen, Dai, Kim and Song.
//!
//! Let two results have their entries at the multiples of s. The map X → X^(1 + 2N/s) keeps those powers and
//! negates the odd multiples of s/2. So with the second result moved by s/2, their sum plus the image of their
//! difference has twice the entries of both, and what each had at the other's places has cancelled.

use cipherblas_base::{Progress, Result};
use cipherblas_ring::rns::{Poly, Values};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Automorphism, Ciphertext, EvaluationKeys, Hypercube};
use ndarray::{Array2, ArrayView2};

use super::Packed;
use super::checks::common_form;
use crate::grid;

/// What joins results whose entries are s apart.
pub(super) struct Level {
    map: Automorphism,
    /// X^(s/2).
    shift: Poly<Values>,
}

impl Level {
    /// For ciphertexts like the `template`.
    pub(super) fn new(template: &Ciphertext, spacing: usize) -> Result<Self> {
        Ok(Self {
            map: negating(template.engine().hypercube(), spacing)?,
            shift: monomial(template, 1.0, spacing / 2),
        })
    }
}

/// The map that keeps the powers at the multiples of `spacing`, and negates those halfway between.
pub(super) fn negating(cube: Hypercube, spacing: usize) -> Result<Automorphism> {
    cube.automorphism(1 + 2 * cube.degree() / spacing)
}

/// `sign`·X^`power`, at the level of the `template`.
pub(super) fn monomial(template: &Ciphertext, sign: f64, power: usize) -> Poly<Values> {
    let engine = template.engine();
    let mut coefficients = vec![0.0; engine.params().degree()];
    coefficients[power] = sign;
    Poly::from_integers(
        engine.ring(),
        engine.basis(template.level()),
        &coefficients,
        1,
    )
    .into_values()
}

/// The product with a polynomial.
pub(super) fn times(ciphertext: &Ciphertext, factor: &Poly<Values>) -> Result<Ciphertext> {
    let pair = ciphertext
        .linear_pair()?
        .each_ref()
        .map(|part| part.times(factor));
    Ok(ciphertext.with_pair(pair, ciphertext.scale()))
}

/// The quotient modulo Q. It is exact once later levels have multiplied by `divisor` again.
pub(super) fn divided(ciphertext: &Ciphertext, divisor: u64) -> Result<Ciphertext> {
    let mut pair = ciphertext.linear_pair()?.clone();
    pair.iter_mut()
        .for_each(|part| part.scale(|prime| prime.invert(divisor)));
    Ok(ciphertext.with_pair(pair, ciphertext.scale()))
}

/// The variance that merging this many `tiles` adds to an entry. Each later level doubles the noise of a key switch.
pub(super) fn variance(model: &Model, tiles: usize) -> f64 {
    let tiles = tiles as f64;
    if tiles > 1.0 {
        (tiles * tiles - 1.0) / 3.0 * model.switch_variance()
    } else {
        0.0
    }
}

impl Packed {
    fn merged_tiles(self) -> usize {
        self.merged[0] * self.merged[1]
    }

    /// The distance between entries before each level, from the first.
    fn spacings(self) -> impl Iterator<Item = usize> {
        (0..self.merged_tiles().ilog2()).map(move |level| self.tile[1] >> level)
    }

    /// The automorphisms that [merging](Self::merge) needs keys for.
    #[doc(hidden)]
    pub fn automorphisms(self, cube: Hypercube) -> Result<Vec<Automorphism>> {
        self.spacings()
            .map(|spacing| negating(cube, spacing))
            .collect()
    }

    /// The variance that merging adds to an entry.
    pub(super) fn merge_variance(self, model: &Model) -> f64 {
        variance(model, self.merged_tiles())
    }

    /// Merges a grid of `products` into the blocks of the result, with about one key switch for each. It runs on
    /// the current rayon pool.
    #[doc(hidden)]
    pub fn merge(
        self,
        products: ArrayView2<&Ciphertext>,
        keys: &EvaluationKeys,
        progress: &Progress,
    ) -> Result<Array2<Ciphertext>> {
        let template = common_form(products.iter().copied())?;
        let levels = self.spacings().map(|spacing| Level::new(template, spacing));
        let levels = levels.collect::<Result<Vec<_>>>()?;
        let [rows, columns] = self.merged;
        let counts = grid::counts(products.dim().into(), self.merged);
        progress.expect(counts[0] * counts[1]);
        grid::try_from_fn(counts, |(row, column)| {
            let tile = |at: usize| {
                products
                    .get((row * rows + at % rows, column * columns + at / rows))
                    .copied()
            };
            let tiles = Vec::from_iter((0..self.merged_tiles()).map(tile));
            let merged = merge(&tiles, &levels, self.merged_tiles() as u64, keys)?;
            progress.advance(1)?;
            Ok(merged.expect("a block has its first tile"))
        })
    }
}

/// Some `tiles` of a block that has this many `in_all`, of which those past the result's edges are missing.
pub(super) fn merge(
    tiles: &[Option<&Ciphertext>],
    levels: &[Level],
    in_all: u64,
    keys: &EvaluationKeys,
) -> Result<Option<Ciphertext>> {
    let Some((last, earlier)) = levels.split_last() else {
        return tiles[0].map(|tile| divided(tile, in_all)).transpose();
    };
    let half = |first: usize| {
        merge(
            &Vec::from_iter(tiles[first..].iter().copied().step_by(2)),
            earlier,
            in_all,
            keys,
        )
    };
    let mut halves = cipherblas_base::parallel::try_map(0..2, half)?.into_iter();
    // A tile is missing only if all after it in its row or its column are.
    let Some(even) = halves.next().flatten() else {
        return Ok(None);
    };
    let Some(odd) = halves.next().flatten() else {
        return even.add(&even.apply(last.map, keys)?).map(Some);
    };
    let moved = times(&odd, &last.shift)?;
    even.add(&moved)?
        .add(&even.subtract(&moved)?.apply(last.map, keys)?)
        .map(Some)
}
