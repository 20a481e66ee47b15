//! Proves from their witnesses that some outliers have left all other rows alone.
//!
//! With one slot for each row, no step moves a value between slots. So an outlier harms another row only by making a
//! ciphertext of the reply wrap around, or by drowning it in the roundings of `f64`. A coefficient is at most the mean of
//! the slots' magnitudes, so a few slots have room to be far past their bound. This follows how far they can be.

use std::sync::Arc;

use super::layers::Layers;
use super::schedule::{Schedule, Work};
use super::settings::Watch;
use super::witness::{Witness, chebyshev_at};
use crate::verdict::{Confinement, Outlier};

/// A network with one slot for each row, and no bootstrap.
pub struct Isolated(pub Arc<(Layers, Schedule)>);

impl std::fmt::Debug for Isolated {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Isolated(..)")
    }
}

/// What is known of an outlier's values in one layer.
#[derive(Clone, Copy)]
struct Excess {
    /// They are within this many times the layer's bounds.
    factor: f64,
    /// They lie in this range, if the layer is watched.
    range: Option<[f64; 2]>,
}

impl Excess {
    fn by(factor: f64) -> Self {
        Self {
            factor,
            range: None,
        }
    }
}

/// The excess of a layer with this `watch`, whose values are within `factor` times their proved bounds and whose
/// `witnesses` have these `values`. It appends the most that each of those could be to the `magnitudes`.
fn verified(
    watch: &Watch,
    witnesses: &[Witness],
    values: &[f64],
    factor: f64,
    magnitudes: &mut Vec<f64>,
) -> Excess {
    let mut farthest = factor * witnesses[0].farthest;
    let mut most = factor;
    for (witness, &value) in witnesses.iter().zip(values) {
        let growth = chebyshev_at(farthest, witness.doublings)
            / chebyshev_at(witness.farthest, witness.doublings);
        magnitudes.push(witness.outgoing.magnitude * growth.max(factor).powi(2));
        let value = value.max(witness.threshold);
        farthest = farthest.min(witness.radius_for(value));
        most = most.max(witness.root_for(value) / witness.root_for(witness.threshold));
    }
    let [low, high] = watch.range;
    let range = [-1.0, 1.0].map(|sign| low.midpoint(high) + sign * farthest * (high - low) / 2.0);
    Excess {
        factor: most,
        range: Some(range),
    }
}

impl Isolated {
    /// Bounds on each witness of an `outlier`, and last on its results. Each holds if none before it has wrapped around.
    fn magnitudes(&self, outlier: &Outlier) -> Vec<f64> {
        let (layers, schedule) = &*self.0;
        let mut magnitudes = Vec::new();
        let mut all = Vec::<Excess>::new();
        for (layer, stage) in layers.all.iter().zip(&schedule.stages) {
            let reads = layer.kind.reads();
            let factors = reads.iter().map(|&read| all[read].factor);
            all.push(match &stage.work {
                Work::Input(_) | Work::Kept(_) => Excess::by(1.0),
                Work::Product(_) => Excess::by(factors.product()),
                Work::Map { setting, watch, .. } => {
                    let factor = factors.fold(1.0, f64::max);
                    match setting.watch.as_ref().zip(watch.as_ref()) {
                        Some((watch, (_, witnesses))) => verified(
                            watch,
                            witnesses,
                            &outlier.witnesses[magnitudes.len()..],
                            factor,
                            &mut magnitudes,
                        ),
                        None => Excess::by(factor),
                    }
                }
                Work::Activation(_) if all[reads[0]].factor == 1.0 => Excess::by(1.0),
                Work::Activation(own) => {
                    let Excess { factor, range } = all[reads[0]];
                    let largest = factor * schedule.stages[reads[0]].facts.value.entry;
                    let [low, high] = range.unwrap_or([-largest, largest]);
                    let centre = own.range[0].midpoint(own.range[1]);
                    let farthest = f64::max(high - centre, centre - low) / (own.range[1] - centre);
                    // Outside its range, no polynomial grows faster than Chebyshev's of its degree.
                    let largest = own.peak * chebyshev_at(farthest, own.levels);
                    let of_entries = stage.facts.value.norm / (layer.width as f64).sqrt();
                    Excess::by((largest / of_entries.min(stage.facts.value.entry)).max(1.0))
                }
            });
        }
        magnitudes.push(all[all.len() - 1].factor * schedule.outgoing.magnitude);
        magnitudes
    }
}

impl Confinement for Isolated {
    fn holds(&self, outliers: &[Outlier]) -> bool {
        let (_, schedule) = &*self.0;
        let sendings = schedule
            .witnesses()
            .map(|(_, witness)| &witness.sent)
            .chain([&schedule.sent]);
        let mut spare = Vec::from_iter(sendings.map(|sent| sent.spare));
        outliers.iter().all(|outlier| {
            let magnitudes = self.magnitudes(outlier);
            spare
                .iter_mut()
                .zip(&magnitudes)
                .for_each(|(spare, magnitude)| *spare -= outlier.slots as f64 * magnitude);
            spare.iter().all(|&spare| spare > 0.0)
                && magnitudes[magnitudes.len() - 1] <= schedule.sent.largest_decoded
        })
    }
}
