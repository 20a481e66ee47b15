//! The plaintexts of a map, for one layer that it reads.

use std::sync::Arc;

use cipherblas_rlwe::levelled::{DiagonalSlots, Diagonals, Ring, Scalars};
use ndarray::Array2;

use crate::network::{Bands, Giant, Link, Tile, Wiring};

/// Those of one tile.
pub(super) enum Weights {
    Scalars(Scalars),
    /// For each giant step.
    Diagonals(Vec<Diagonals>),
    /// Each giant step's diagonals are encoded when they are used.
    Deferred(Arc<Matrix>),
}

/// The scaled weights, in the blocks of their support.
pub(super) struct Matrix {
    ring: Ring,
    limbs: usize,
    bands: Arc<Bands>,
    wiring: Arc<Wiring>,
    link: Link,
    blocks: Vec<Array2<f64>>,
    largest: f64,
}

impl Matrix {
    /// For products under this many `limbs`.
    pub(super) fn new(
        ring: &Ring,
        limbs: usize,
        wiring: &Arc<Wiring>,
        link: Link,
        bands: &Arc<Bands>,
        blocks: Vec<Array2<f64>>,
    ) -> Self {
        let largest = blocks
            .iter()
            .flatten()
            .fold(1.0, |most: f64, weight| weight.abs().max(most));
        Self {
            ring: ring.clone(),
            limbs,
            bands: bands.clone(),
            wiring: wiring.clone(),
            link,
            blocks,
            largest,
        }
    }

    /// The weight between two positions.
    fn at(&self, [row, column]: [usize; 2]) -> f64 {
        let support = &self.wiring.supports[self.link.map][self.link.read];
        let [rows, columns] = &support.placements;
        let place = rows
            .entry(row)
            .zip(columns.entry(column))
            .and_then(|entries| support.locate(entries.into()));
        place.map_or(0.0, |(block, at)| self.blocks[block][at])
    }

    /// The weights of each tile of each part.
    pub(super) fn encoded(self, is_deferred: bool) -> Vec<Vec<Weights>> {
        let matrix = Arc::new(self);
        let of_tile = |tile: &Tile| {
            if matrix.bands.geometry.columns == 1 {
                Weights::Scalars(matrix.scalars(tile))
            } else if is_deferred {
                Weights::Deferred(matrix.clone())
            } else {
                Weights::Diagonals(
                    tile.giants
                        .iter()
                        .map(|giant| matrix.diagonals(tile, giant))
                        .collect(),
                )
            }
        };
        matrix
            .bands
            .parts
            .iter()
            .map(|tiles| tiles.iter().map(of_tile).collect())
            .collect()
    }

    fn scalars(&self, tile: &Tile) -> Scalars {
        let terms = &tile.giants[0].terms;
        let weight =
            |(term, sum): (usize, usize)| self.at([terms[term].ciphertext, tile.sums[sum]]);
        Scalars::new(
            &self.ring,
            self.limbs,
            Array2::from_shape_fn((terms.len(), tile.sums.len()), weight).view(),
        )
    }

    /// Those of one `giant` step of a `tile`.
    pub(super) fn diagonals(&self, tile: &Tile, giant: &Giant) -> Diagonals {
        let period = self.bands.period();
        let slots = |[term, sum]: [usize; 2]| {
            let places = (0..period).map(|slot| {
                self.bands
                    .weight(giant, giant.terms[term], tile.sums[sum], slot)
            });
            places
                .map(|place| place.map_or(0.0, |place| self.at(place)))
                .collect()
        };
        let plaintexts = DiagonalSlots {
            terms: giant.terms.len(),
            sums: tile.sums.len(),
            period,
            largest: self.largest,
            slots,
        };
        Diagonals::new(&self.ring, self.limbs, plaintexts)
    }
}
