//! Encodes the weights and the biases of a network.

use std::sync::Arc;

use cipherblas_base::{Result, parallel};
use cipherblas_formula::values::Values;
use cipherblas_rlwe::real::{Diagonals, Ring, Scalars};
use ndarray::{Array2, Axis};

use super::run::{Bias, Plain, Ready, Weights};
use crate::family::real::Real;
use crate::network::{Affine, Bands, Kind, Layers, MapSetting, Schedule, Work};
use crate::operation::{Prepare, Run, Setup};

pub(super) struct Checked(pub(super) Arc<(Layers, Schedule)>);

impl Prepare for Checked {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        let (layers, schedule) = &*self.0;
        let ring = Real::ring_in(setup.family);
        let graph = &setup.source.graph;
        let mut plain = Vec::new();
        for (layer, stage) in layers.all.iter().zip(&schedule.stages) {
            let (Kind::Map(map), Work::Map { setting, terms, .. }) = (&layer.kind, &stage.work)
            else {
                plain.push(None);
                continue;
            };
            // The bias goes last, as a matrix of one row.
            let mut matrices: Vec<Array2<f64>> = setup.cached(|values: &mut Values| {
                let Affine { mut weights, bias } =
                    layers.write_out(graph, map, &|operand| values.get(operand));
                weights.push(bias.insert_axis(Axis(0)));
                Ok(weights)
            })?;
            let bias = matrices.pop().expect("there is a bias");
            let weights = matrices
                .into_iter()
                .zip(terms)
                .map(|(matrix, (bands, scale))| {
                    weights(ring, setting.limbs, bands, &(matrix * *scale))
                });
            plain.push(Some(Plain {
                weights: weights.collect(),
                bias: encoded_bias(ring, &terms[0].0, setting, &bias),
            }));
        }
        Ok(Box::new(Ready {
            network: self.0.clone(),
            plain,
        }))
    }
}

/// The plaintexts for a `matrix` that has been scaled.
fn weights(ring: &Ring, limbs: usize, bands: &Bands, matrix: &Array2<f64>) -> Weights {
    if bands.geometry.columns == 1 {
        return Weights::Scalars(Scalars::new(matrix.view()));
    }
    let largest = matrix.fold(1.0, |most: f64, weight| weight.abs().max(most));
    let of_giant = |giant: isize| {
        let slots = |place| {
            (0..bands.period())
                .map(|slot| {
                    bands
                        .weight(giant, place, slot)
                        .map_or(0.0, |at| matrix[at])
                })
                .collect()
        };
        Diagonals::new(ring, limbs, bands.shape(), (bands.period(), largest), slots)
    };
    Weights::Diagonals(bands.giants().map(of_giant).collect())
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
