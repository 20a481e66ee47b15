//! An estimate of the memory that a network takes.

use cipherblas_ir::Purpose;
use cipherblas_rlwe::real::{Diagonals, Scalars};

use crate::network::{Circuit, Layers, Schedule, Work};
use crate::operation::Footprint;

/// The most values of a circuit that are alive at once, as a share of its steps.
const ALIVE_SHARE: f64 = 0.5;

/// That of one group of rows, with this many `special` primes. The keys count as kept.
pub fn footprint(layers: &Layers, schedule: &Schedule, special: usize) -> Footprint {
    let geometry = schedule.geometry;
    let degree = geometry.degree as f64;
    let of_key = |(purpose, &limbs): (&Purpose, &usize)| {
        let special = if *purpose == Purpose::Refreshing {
            0
        } else {
            special.min(limbs)
        };
        (2 * if special == 0 {
            limbs
        } else {
            limbs.div_ceil(special) * (limbs + special)
        }) as f64
            * degree
    };
    let of_layer = |layer: usize| {
        let facts = &schedule.stages[layer].facts;
        let is_streamed =
            geometry.columns == 1 && matches!(schedule.stages[layer].work, Work::Input);
        let count = geometry
            .ciphertexts(layers.all[layer].width)
            .min(if is_streamed {
                Scalars::CHUNK
            } else {
                usize::MAX
            });
        (count * facts.limbs * if facts.is_linear { 2 } else { 3 }) as f64 * degree
    };
    let of_circuit = |circuit: &Circuit| {
        ALIVE_SHARE
            * circuit
                .steps
                .iter()
                .map(|step| 2.0 * step.limbs as f64 * degree)
                .sum::<f64>()
    };

    let mut kept: f64 = schedule.keys.iter().map(of_key).sum();
    let mut working = 0.0f64;
    for (layer, stage) in schedule.stages.iter().enumerate() {
        let is_alive =
            |&earlier: &usize| layers.readers(earlier).any(|(reader, _)| reader >= layer);
        let mut own = (0..layer).filter(is_alive).map(of_layer).sum::<f64>();
        match &stage.work {
            Work::Input => {}
            Work::Product(_) => own += of_layer(layer),
            Work::Activation(circuit) => own += of_layer(layer) + 2.0 * of_circuit(circuit),
            Work::Map { setting, terms, .. } => {
                let limbs = setting.limbs as f64;
                let mut most = 0;
                for (bands, _) in terms {
                    let [terms, sums] = bands.shape();
                    let each = if Diagonals::are_compact(geometry.degree, bands.period()) {
                        bands.period() as f64
                    } else {
                        degree
                    };
                    kept += bands.count() as f64
                        * if geometry.columns == 1 {
                            2.0
                        } else {
                            each * limbs
                        };
                    kept += 2.0 * bands.widths[0] as f64 * bands.widths[1] as f64;
                    most = most.max(
                        if geometry.columns == 1 {
                            sums
                        } else {
                            3 * sums
                        } + if bands.babies > 1 { terms } else { 0 },
                    );
                }
                own += most as f64 * 2.0 * limbs * degree;
            }
        }
        working = working.max(own);
    }
    let bytes = |numbers: f64| (numbers * size_of::<f64>() as f64) as u64;
    Footprint {
        kept: bytes(kept),
        value: 0,
        working: bytes(working),
    }
}
