//! Encodes the weights and the biases of a network.

use std::sync::Arc;

use cipherblas_base::{Result, parallel};
use cipherblas_formula::values::Values;
use cipherblas_rlwe::real::{Diagonals, Ring, Scalars};
use ndarray::{Array2, Axis};

use super::maps::{Bias, Plain, Weights};
use super::run::Ready;
use crate::family::real::Real;
use crate::network::{
    Affine, Bands, Giant, Kind, Layers, MapSetting, Schedule, Support, Tile, Wiring, Work,
};
use crate::operation::{Prepare, Run, Setup};

pub(super) struct Checked {
    pub(super) network: Arc<(Layers, Schedule)>,
    pub(super) wiring: Wiring,
}

impl Prepare for Checked {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        let (layers, schedule) = &*self.network;
        let ring = Real::ring_in(setup.family);
        let graph = &setup.source.graph;
        let mut plain = Vec::new();
        for ((layer, stage), supports) in layers
            .all
            .iter()
            .zip(&schedule.stages)
            .zip(&self.wiring.supports)
        {
            let (Kind::Map(map), Work::Map { setting, terms, .. }) = (&layer.kind, &stage.work)
            else {
                plain.push(None);
                continue;
            };
            // The bias goes last, as one block of one row.
            let mut matrices: Vec<Vec<Array2<f64>>> = setup.cached(|values: &mut Values| {
                let Affine { mut weights, bias } =
                    layers.write_out(graph, map, supports, &|operand| values.get(operand));
                weights.push(vec![bias.insert_axis(Axis(0))]);
                Ok(weights)
            })?;
            let bias = matrices.pop().expect("there is a bias");
            let weights = matrices.into_iter().zip(supports).zip(terms).map(
                |((mut blocks, support), (bands, scale))| {
                    blocks.iter_mut().for_each(|block| *block *= *scale);
                    Matrix::new(ring, setting.limbs, bands, support, blocks).encoded()
                },
            );
            plain.push(Some(Plain {
                weights: weights.collect(),
                bias: encoded_bias(ring, &terms[0].0, setting, &bias[0]),
            }));
        }
        Ok(Box::new(Ready {
            network: self.network.clone(),
            plain,
        }))
    }
}

/// The scaled weights for one layer that a map reads.
struct Matrix<'a> {
    ring: &'a Ring,
    limbs: usize,
    bands: &'a Bands,
    support: &'a Support,
    blocks: Vec<Array2<f64>>,
    largest: f64,
}

impl<'a> Matrix<'a> {
    fn new(
        ring: &'a Ring,
        limbs: usize,
        bands: &'a Bands,
        support: &'a Support,
        blocks: Vec<Array2<f64>>,
    ) -> Self {
        let largest = blocks
            .iter()
            .flatten()
            .fold(1.0, |most: f64, weight| weight.abs().max(most));
        Self {
            ring,
            limbs,
            bands,
            support,
            blocks,
            largest,
        }
    }

    fn at(&self, place: [usize; 2]) -> f64 {
        self.support
            .locate(place)
            .map_or(0.0, |(block, at)| self.blocks[block][at])
    }

    /// The weights of each tile of each part.
    fn encoded(&self) -> Vec<Vec<Weights>> {
        let of_part = |tiles: &Vec<Tile>| tiles.iter().map(|tile| self.of_tile(tile)).collect();
        self.bands.parts.iter().map(of_part).collect()
    }

    fn of_tile(&self, tile: &Tile) -> Weights {
        if self.bands.geometry.columns == 1 {
            let terms = &tile.giants[0].terms;
            let weight =
                |(term, sum): (usize, usize)| self.at([terms[term].ciphertext, tile.sums[sum]]);
            return Weights::Scalars(Scalars::new(
                self.ring,
                self.limbs,
                Array2::from_shape_fn((terms.len(), tile.sums.len()), weight).view(),
            ));
        }
        let period = self.bands.period();
        let of_giant = |giant: &Giant| {
            let slots = |[term, sum]: [usize; 2]| {
                let places = (0..period).map(|slot| {
                    self.bands
                        .weight(giant, giant.terms[term], tile.sums[sum], slot)
                });
                places
                    .map(|place| place.map_or(0.0, |place| self.at(place)))
                    .collect()
            };
            Diagonals::new(
                self.ring,
                self.limbs,
                [giant.terms.len(), tile.sums.len()],
                period,
                self.largest,
                slots,
            )
        };
        Weights::Diagonals(tile.giants.iter().map(of_giant).collect())
    }
}

fn encoded_bias(ring: &Ring, bands: &Bands, setting: &MapSetting, bias: &Array2<f64>) -> Bias {
    let geometry = bands.geometry;
    let width = bias.len();
    if geometry.columns == 1 {
        return Bias::Constants(
            bias.iter()
                .map(|entry| (entry * setting.scale).round())
                .collect(),
        );
    }
    let plaintext = |ciphertext: usize| {
        let slot = |slot| {
            bias.get([0, geometry.place(width, ciphertext, slot)[1]])
                .unwrap_or(&setting.filler)
                * setting.scale
        };
        ring.plaintext(
            setting.limbs - setting.drops,
            &Vec::from_iter((0..geometry.plain_period(width)).map(slot)),
        )
    };
    Bias::Plaintexts(parallel::map(0..geometry.ciphertexts(width), plaintext))
}
