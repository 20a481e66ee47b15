//! An estimate of the memory that a network takes.

use cipherblas_ir::Purpose;
use cipherblas_rlwe::real::{Diagonals, Scalars};

use crate::network::{Activation, Bands, Circuit, Cut, Kind, Layers, Schedule, Work};
use crate::operation::Footprint;

/// The most values of a circuit that are alive at once, as a share of its steps.
const ALIVE_SHARE: f64 = 0.5;
/// The circuits that are counted as running side by side.
const THREADS: f64 = 2.0;

/// That of one group of rows, with this many `special` primes. The keys count as kept.
pub fn footprint(layers: &Layers, schedule: &Schedule, special: usize) -> Footprint {
    let limbs = Limbs { layers, schedule };
    let of_keys: f64 = schedule
        .keys
        .iter()
        .map(|(&purpose, &limbs)| of_key(purpose, limbs, special))
        .sum();
    let all = 0..layers.all.len();
    let of_weights: f64 = all.clone().map(|layer| limbs.of_weights(layer)).sum();
    let working = all.map(|layer| limbs.at(layer)).fold(0.0, f64::max);
    let bytes = |limbs: f64| (limbs * (schedule.geometry.degree * size_of::<f64>()) as f64) as u64;
    Footprint {
        kept: bytes(of_keys + of_weights),
        value: 0,
        working: bytes(working),
    }
}

/// The limbs of one key, which serves ciphertexts with this many.
fn of_key(purpose: Purpose, limbs: usize, special: usize) -> f64 {
    let special = special.min(limbs);
    let of_part = if purpose == Purpose::Refreshing || special == 0 {
        limbs
    } else {
        limbs.div_ceil(special) * (limbs + special)
    };
    2.0 * of_part as f64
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
            .ciphertexts(self.layers.all[layer].width)
    }

    /// Those of the encoded weights of a `layer`.
    fn of_weights(&self, layer: usize) -> f64 {
        let Work::Map { setting, terms, .. } = &self.schedule.stages[layer].work else {
            return 0.0;
        };
        let degree = self.schedule.geometry.degree;
        let of_link = |bands: &Bands| {
            let numbers = match bands.period() {
                // A wide weight has a second digit.
                1 => 2,
                period if Diagonals::are_compact(degree, period) => period * setting.limbs,
                _ => degree * setting.limbs,
            };
            bands.counts.plaintexts as f64 * numbers as f64 / degree as f64
        };
        terms.iter().map(|(bands, _)| of_link(bands)).sum()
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
                2.0 * (most * setting.limbs) as f64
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
            + computed.map(|own| self.of_work(own)).sum::<f64>()
    }
}
