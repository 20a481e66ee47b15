//! An estimate of the memory that a network takes.

use std::sync::Arc;

use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_circuits::ckks::circuit::Circuit;
use cipherblas_ir::Purpose;
use cipherblas_rlwe::levelled::Scalars;

use crate::network::{Activation, Bands, Cut, Kind, Layers, Schedule, Tile, Work};
use crate::operation::Footprint;

/// The most values of a circuit that are alive at once, as a share of its steps.
const ALIVE_SHARE: f64 = 0.5;
/// The circuits that are counted as running side by side.
const THREADS: f64 = 2.0;
/// The whole polynomials that wait to be used again while a bootstrap works, and those that the tables of the transforms take.
const POOLED_POLYNOMIALS: usize = 48 + 4;

/// That of one group of rows, under this `chain`. The keys count as kept.
pub fn footprint(layers: &Layers, schedule: &Schedule, chain: &Chain) -> Footprint {
    let limbs = Limbs { layers, schedule };
    let of_keys: usize = schedule
        .keys
        .iter()
        .map(|(&purpose, &limbs)| of_key(purpose, limbs, chain))
        .sum();
    let all = 0..layers.all.len();
    let of_weights: f64 = all.clone().map(|layer| limbs.of_weights(layer)).sum();
    let of_bootstraps = schedule.bootstrap.as_ref().map_or(0.0, |own| {
        let descents = 1 + schedule.gemm_drops().max().unwrap_or(0);
        let pooled = POOLED_POLYNOMIALS * (chain.primes.len() + chain.special.len());
        descents as f64 * own.plaintext_limbs(own.descent())
            + own.plaintext_limbs(own.ascent())
            + pooled as f64
    });
    let working = all.map(|layer| limbs.at(layer)).fold(0.0, f64::max);
    let bytes = |limbs: f64| (limbs * (schedule.geometry.degree * size_of::<f64>()) as f64) as u64;
    Footprint {
        kept: bytes(of_keys as f64 + of_weights + of_bootstraps),
        value: 0,
        working: bytes(working),
    }
}

/// About the size of a file with the keys of a `schedule`. Half of each key is a seed there.
pub fn key_bytes(schedule: &Schedule, chain: &Chain) -> u64 {
    let bits = |primes: &[f64]| {
        primes
            .iter()
            .map(|prime| libm::log2(*prime).ceil())
            .sum::<f64>()
    };
    let of_key = |(&purpose, &limbs): (&Purpose, &usize)| {
        let primes = [&chain.primes[..limbs], &chain.special].concat();
        let mean_bits = bits(&primes) / primes.len() as f64;
        (of_key(purpose, limbs, chain) / 2) as f64 * mean_bits
    };
    (schedule.keys.iter().map(of_key).sum::<f64>() * (chain.degree / 8) as f64) as u64
}

/// The limbs of one key, which serves ciphertexts with this many.
fn of_key(purpose: Purpose, limbs: usize, chain: &Chain) -> usize {
    2 * match purpose {
        Purpose::Refreshing => limbs,
        Purpose::Raising => limbs + 3,
        Purpose::Relinearisation | Purpose::Rotation(_) => chain.digits(limbs).key_limbs(),
        Purpose::Conversion => 2 * chain.digits(limbs).key_limbs(),
    }
}

fn of_circuit(circuit: &Circuit) -> f64 {
    THREADS
        * ALIVE_SHARE
        * circuit
            .steps
            .iter()
            .map(|step| 2.0 * step.limbs as f64)
            .sum::<f64>()
}

/// Counts memory in limbs, each of which has N numbers.
struct Limbs<'a> {
    layers: &'a Layers,
    schedule: &'a Schedule,
}

impl Limbs<'_> {
    fn count(&self, layer: usize) -> usize {
        self.schedule
            .geometry
            .ciphertexts(self.layers.all[layer].span())
    }

    /// Those of the encoded weights of a `layer`.
    fn of_weights(&self, layer: usize) -> f64 {
        let Work::Map { setting, terms, .. } = &self.schedule.stages[layer].work else {
            return 0.0;
        };
        if setting.is_deferred {
            return 0.0;
        }
        terms
            .iter()
            .map(|(bands, _)| bands.counts.plaintexts as f64 * bands.plaintext_limbs(setting.limbs))
            .sum()
    }

    /// The ciphertexts of a `layer` that are in memory at once.
    fn held(&self, layer: usize) -> usize {
        let most = match self.layers.all[layer].kind {
            // A GEMM expands one limb of each term at a time.
            Kind::Input(_) => {
                Some(Scalars::CHUNK.div_ceil(self.schedule.stages[layer].facts.limbs))
                    .filter(|_| self.schedule.geometry.columns == 1)
            }
            Kind::Map(_) => self.schedule.run_of(layer),
            Kind::Activation(_, source) | Kind::Product([source, _]) => {
                self.schedule.run_of(source)
            }
        };
        self.count(layer).min(most.unwrap_or(usize::MAX))
    }

    fn of_value(&self, layer: usize) -> f64 {
        let facts = &self.schedule.stages[layer].facts;
        let parts = if facts.is_linear { 2 } else { 3 };
        (self.held(layer) * facts.limbs * parts) as f64
    }

    /// Those that computing a `layer` takes, without what it reads.
    fn of_work(&self, layer: usize) -> f64 {
        match &self.schedule.stages[layer].work {
            Work::Input(_) => 0.0,
            Work::Kept(work) => self.of_value(layer) + (16 * work.setting.limbs) as f64,
            Work::Product(_) => self.of_value(layer),
            Work::Activation(Activation { circuit, .. }) => {
                self.of_value(layer) + of_circuit(circuit)
            }
            Work::Map { setting, terms, .. } => {
                let of_link = |bands: &Bands| {
                    let rotated = if matches!(bands.cut, Cut::Inputs(_)) {
                        bands.counts.baby_steps.div_ceil(bands.parts.len())
                    } else {
                        bands.counts.baby_steps
                    };
                    // Horner's rule holds the sums of both directions, and the products of one giant step.
                    let copies = if bands.counts.giant_steps > 0 { 3 } else { 1 };
                    rotated + copies * self.held(layer)
                };
                let most = terms
                    .iter()
                    .map(|(bands, _)| of_link(bands))
                    .max()
                    .unwrap_or(0);
                // A deferred map has the plaintexts of one giant step at a time.
                let of_giant = |(bands, _): &(Arc<Bands>, f64)| {
                    let of_tile = |tile: &Tile| {
                        tile.sums.len()
                            * tile
                                .giants
                                .iter()
                                .map(|giant| giant.terms.len())
                                .max()
                                .unwrap_or(0)
                    };
                    bands.parts.iter().flatten().map(of_tile).max().unwrap_or(0) as f64
                        * bands.plaintext_limbs(setting.limbs)
                };
                let plaintexts = terms
                    .iter()
                    .filter(|_| setting.is_deferred)
                    .map(of_giant)
                    .fold(0.0, f64::max);
                2.0 * (most * setting.limbs) as f64 + plaintexts
            }
        }
    }

    /// All that are alive while a `layer` is computed.
    fn at(&self, layer: usize) -> f64 {
        let is_alive = |&earlier: &usize| {
            self.layers
                .readers(earlier)
                .any(|(reader, _)| reader >= layer)
        };
        let streamed = self
            .schedule
            .run_of(layer)
            .and_then(|_| self.layers.stream_after(layer));
        let computed = [layer].into_iter().chain(streamed.into_iter().flatten());
        (0..layer)
            .filter(is_alive)
            .map(|earlier| self.of_value(earlier))
            .sum::<f64>()
            + computed
                .map(|own| self.of_work(own) + self.of_bootstrap(own))
                .sum::<f64>()
    }

    /// Those that bootstrapping a `layer` takes, with its results.
    fn of_bootstrap(&self, layer: usize) -> f64 {
        let bootstrap = self
            .schedule
            .bootstrap
            .as_ref()
            .filter(|_| self.schedule.stages[layer].bootstrap.is_some());
        bootstrap.map_or(0.0, |own| own.working_limbs() as f64 + self.of_value(layer))
    }
}
