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
struct Level {
    map: Automorphism,
    /// X^(s/2).
    shift: Poly<Values>,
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
    pub fn automorphisms(self, cube: Hypercube) -> Result<Vec<Automorphism>> {
        self.spacings()
            .map(|spacing| cube.automorphism(1 + 2 * self.degree / spacing))
            .collect()
    }

    /// The variance that merging adds to an entry. Each later level doubles the noise of a key switch.
    pub(super) fn merge_variance(self, model: &Model) -> f64 {
        let tiles = self.merged_tiles() as f64;
        if self.merges() {
            (tiles * tiles - 1.0) / 3.0 * model.switch_variance()
        } else {
            0.0
        }
    }

    /// Merges a grid of `products` into the blocks of the result, with about one key switch for each. It runs on
    /// the current rayon pool.
    pub fn merge(
        self,
        products: ArrayView2<&Ciphertext>,
        keys: &EvaluationKeys,
        progress: &Progress,
    ) -> Result<Array2<Ciphertext>> {
        let template = common_form(products.iter().copied())?;
        let engine = template.engine();
        let level = |(map, spacing): (Automorphism, usize)| {
            let mut monomial = vec![0.0; self.degree];
            monomial[spacing / 2] = 1.0;
            let shift =
                Poly::from_integers(engine.ring(), engine.basis(template.level()), &monomial, 1);
            Level {
                map,
                shift: shift.into_values(),
            }
        };
        let maps = self.automorphisms(engine.hypercube())?;
        let levels = Vec::from_iter(maps.into_iter().zip(self.spacings()).map(level));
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
fn merge(
    tiles: &[Option<&Ciphertext>],
    levels: &[Level],
    in_all: u64,
    keys: &EvaluationKeys,
) -> Result<Option<Ciphertext>> {
    let Some((last, earlier)) = levels.split_last() else {
        // Dividing modulo Q is exact once the levels have multiplied again.
        let divided = |tile: &Ciphertext| {
            let mut pair = tile.linear_pair()?.clone();
            pair.iter_mut()
                .for_each(|part| part.scale(|prime| prime.invert(in_all)));
            Ok(tile.with_pair(pair, tile.scale()))
        };
        return tiles[0].map(divided).transpose();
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
    let moved = odd
        .linear_pair()?
        .each_ref()
        .map(|part| part.times(&last.shift));
    let moved = odd.with_pair(moved, odd.scale());
    even.add(&moved)?
        .add(&even.subtract(&moved)?.apply(last.map, keys)?)
        .map(Some)
}
