//! Encodes the weights and the biases of a network.

use std::sync::Arc;

use cipherblas_base::{Result, parallel};
use cipherblas_formula::values::Values;
use cipherblas_rlwe::levelled::Ring;
use ndarray::{Array2, Axis};

use super::bootstraps::Bootstraps;
use super::maps::{Bias, Plain};
use super::run::Ready;
use super::weights::Matrix;
use crate::family::real::Real;
use crate::network::{
    Affine, Geometry, Kind, Layer, Layers, Link, MapSetting, Moment, Schedule, Wiring, Work,
};
use crate::operation::{Prepare, Run, Setup};

pub(super) struct Checked {
    pub(super) network: Arc<(Layers, Schedule)>,
    pub(super) wiring: Arc<Wiring>,
}

impl Prepare for Checked {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        let (layers, schedule) = &*self.network;
        let ring = &Real::of(setup.family).ring;
        let graph = &setup.source.graph;
        let mut plain = Vec::new();
        for (place, (layer, stage)) in layers.all.iter().zip(&schedule.stages).enumerate() {
            let (Kind::Map(map), Work::Map { setting, terms, .. }) = (&layer.kind, &stage.work)
            else {
                plain.push(None);
                continue;
            };
            // The bias goes last, as one block of one row.
            let mut matrices: Vec<Vec<Array2<f64>>> = setup.cached(|values: &mut Values| {
                let Affine { mut weights, bias } =
                    layers.write_out(graph, map, &self.wiring.supports[place], &|operand| {
                        values.get(operand)
                    });
                weights.push(vec![bias.insert_axis(Axis(0))]);
                Ok(weights)
            })?;
            let bias = matrices.pop().expect("there is a bias");
            let is_around_gemm = stage.moment() == Some(Moment::AroundGemm);
            let limbs = if is_around_gemm {
                setting.drops + 1
            } else {
                setting.limbs
            };
            let weights = matrices.into_iter().zip(terms).enumerate().map(
                |(read, (mut blocks, (bands, scale)))| {
                    blocks.iter_mut().for_each(|block| *block *= *scale);
                    let link = Link {
                        map: place,
                        read,
                        stagger: bands.stagger,
                    };
                    Matrix::new(ring, limbs, &self.wiring, link, bands, blocks)
                        .encoded(setting.is_deferred)
                },
            );
            let bias = if schedule.geometry.columns == 1 {
                let scale = if is_around_gemm {
                    stage.facts.scale
                } else {
                    setting.scale
                };
                let constant = |position| {
                    layer
                        .placement
                        .entry(position)
                        .map_or(setting.filler, |entry| bias[0][[0, entry]])
                };
                Bias::Constants(
                    (0..layer.span())
                        .map(|position| (constant(position) * scale).round())
                        .collect(),
                )
            } else {
                encoded_bias(ring, schedule.geometry, layer, setting, &bias[0])
            };
            plain.push(Some(Plain {
                weights: weights.collect(),
                bias,
            }));
        }
        Ok(Box::new(Ready {
            network: self.network.clone(),
            plain,
            bootstraps: Bootstraps::new(ring, schedule),
        }))
    }
}

fn encoded_bias(
    ring: &Ring,
    geometry: Geometry,
    layer: &Layer,
    setting: &MapSetting,
    bias: &Array2<f64>,
) -> Bias {
    let span = layer.span();
    let plaintext = |ciphertext: usize| {
        let slot = |slot| {
            let [_, position] = geometry.place(span, ciphertext, slot);
            layer
                .placement
                .entry(position)
                .map_or(setting.filler, |entry| bias[[0, entry]])
                * setting.scale
        };
        ring.plaintext(
            setting.limbs - setting.drops,
            &Vec::from_iter((0..geometry.plain_period(span)).map(slot)),
        )
    };
    Bias::Plaintexts(parallel::map(0..geometry.ciphertexts(span), plaintext))
}
