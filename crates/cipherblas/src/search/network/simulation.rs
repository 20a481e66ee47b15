//! Follows a schedule on the sample, with its integers and with random numbers in place of its noise.

use cipherblas_circuits::ckks::bootstrap::Promise;
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_circuits::ckks::circuit::Circuit;
use cipherblas_program::network::{Activation, Bands, Kind, Layers, Moment, Work};
use fastrand::Rng;
use ndarray::{Array2, Axis};

use super::sample::Sample;
use super::settings::Draft;

/// About a standard normal number, from the four parts of one word. It is the same on every platform.
pub(super) fn normal(rng: &mut Rng) -> f64 {
    let word = rng.u64(..);
    let sum: u64 = (0..4).map(|part| word >> (16 * part) & 0xffff).sum();
    (sum as f64 / 65536.0 - 2.0) * 3f64.sqrt()
}

/// Draws the errors of one run. Two runs differ only in whether they have the noise that depends on secrets.
struct Errors {
    keyed: Option<Rng>,
    rounding: Rng,
}

impl Errors {
    /// Such noise is a rounding or an error times the secret.
    fn add_keyed<'a>(&mut self, values: impl IntoIterator<Item = &'a mut f64>, deviation: f64) {
        if let Some(rng) = self.keyed.as_mut().filter(|_| deviation > 0.0) {
            values
                .into_iter()
                .for_each(|value| *value += deviation * normal(rng) * normal(rng));
        }
    }

    /// What rounding the weights adds to the `sums`, from the layer that is `read`.
    fn add_rounding(
        &mut self,
        sums: &mut Array2<f64>,
        read: &Array2<f64>,
        bands: &Bands,
        weight_scale: f64,
    ) {
        // Each slot of a plaintext has the roundings of all its coefficients. A batch has two diagonals for each weight.
        let roundings = if bands.geometry.columns == 1 {
            1.0
        } else {
            4.0 * bands.period() as f64
        };
        let deviation = (roundings / 12.0).sqrt() / weight_scale;
        for (mut row, read) in sums.axis_iter_mut(Axis(0)).zip(read.rows()) {
            let own = deviation * read.dot(&read).sqrt();
            row.iter_mut()
                .for_each(|sum| *sum += own * normal(&mut self.rounding));
        }
    }

    /// Takes some `values` through a bootstrap with this `promise`, in which the `largest` gets the whole angle.
    fn bootstrap(&mut self, values: &mut Array2<f64>, promise: Promise, largest: f64) {
        // The bound on the rounded weights is at least this many times their deviation.
        const DRIFT_TAIL: f64 = 16.0;
        let radius = largest / promise.angle;
        let rounding = promise.drift * largest / DRIFT_TAIL;
        values.mapv_inplace(|value| {
            radius * libm::sin(value / radius) + rounding * normal(&mut self.rounding)
        });
        self.add_keyed(values, promise.keyed * largest);
    }

    /// The last value of a `circuit` on these `phases`.
    fn follow(&mut self, chain: &Chain, circuit: &Circuit, phases: Vec<f64>) -> Vec<f64> {
        let mut values = vec![phases];
        for step in &circuit.steps {
            let mut sums = vec![step.constant; values[0].len()];
            for &[one, other] in &step.products {
                sums.iter_mut()
                    .zip(&values[one])
                    .zip(&values[other])
                    .for_each(|((sum, one), other)| *sum += step.multiplier * one * other);
            }
            for &(term, by) in &step.terms {
                sums.iter_mut()
                    .zip(&values[term])
                    .for_each(|(sum, term)| *sum += by * term);
            }
            let share = chain.divisor(step.limbs, step.drops).recip();
            sums.iter_mut().for_each(|sum| *sum *= share);
            self.add_keyed(&mut sums, step.noise);
            values.push(sums);
        }
        values.pop().expect("there is an argument")
    }
}

/// The entries that go through a circuit together, and stay in the cache.
const RUN: usize = 512;

/// The value of each layer. It has the noise that depends on secrets only if it `is_keyed`.
pub(super) fn simulate(
    layers: &Layers,
    sample: &Sample,
    draft: &Draft,
    is_keyed: bool,
) -> Vec<Array2<f64>> {
    let mut errors = Errors {
        keyed: is_keyed.then(|| Rng::with_seed(1)),
        rounding: Rng::with_seed(2),
    };
    let stages = &draft.schedule.stages;
    let mut values = Vec::<Array2<f64>>::new();
    for (place, (layer, stage)) in layers.all.iter().zip(stages).enumerate() {
        let reads = layer.kind.reads();
        let mut own = match (&layer.kind, &stage.work) {
            (_, Work::Activation(Activation { circuit, .. })) => {
                let phases = Vec::from_iter(
                    values[reads[0]]
                        .iter()
                        .map(|value| value * stages[reads[0]].facts.scale),
                );
                let results = phases
                    .chunks(RUN)
                    .flat_map(|run| errors.follow(&draft.chain, circuit, run.into()));
                let results = results.map(|phase| phase / stage.own_scale()).collect();
                Array2::from_shape_vec(values[reads[0]].dim(), results)
                    .expect("each entry has a result")
            }
            (_, Work::Map { terms, .. }) => {
                let mut sums = sample.mapped(place, reads, &values);
                reads.iter().zip(terms).for_each(|(&read, (bands, scale))| {
                    errors.add_rounding(&mut sums, &values[read], bands, *scale)
                });
                sums
            }
            (&Kind::Product([left, right]), _) => &values[left] * &values[right],
            _ => sample.values[place].clone(),
        };
        // A circuit has drawn the noise of each of its steps.
        if !matches!(stage.work, Work::Activation(_)) {
            errors.add_keyed(&mut own, stage.own_noise);
        }
        if let Some((bootstrap, promise)) = stage.bootstrap.as_ref().zip(draft.schedule.promise) {
            let late_bias =
                (stage.moment() == Some(Moment::AroundGemm)).then(|| sample.bias(place));
            late_bias.into_iter().for_each(|bias| own -= bias);
            errors.bootstrap(&mut own, promise, bootstrap.largest);
            late_bias.into_iter().for_each(|bias| own += bias);
        }
        values.push(own);
    }
    values
}
