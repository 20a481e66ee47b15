//! Shares out what the polynomials leave of the tolerance, among the layers' scales and the bootstraps' errors.

use cipherblas_base::Result;
use cipherblas_ir::WIDEST_PRIME;

use super::sketch::{Cycle, Precision};
use crate::search::network::degrees::Approximation;
use crate::search::network::design::Bits;
use crate::search::network::levels::NARROW_MISS;
use crate::search::network::trials::{Trials, bits_for};

/// One of a precision's numbers.
struct Knob {
    of: fn(&mut Precision) -> &mut i32,
    /// About how many times each of its bits counts in the modulus. The least modulus gives it that many shares of the error.
    shares: f64,
    least: i32,
}

/// It adds next to no error.
const IDEAL: Precision = Precision {
    size: Bits::IDEAL.size,
    weights: Bits::IDEAL.weights,
    noise: 90,
    bend: 90,
    drift: 90,
};

impl Precision {
    /// The least for a `cycle`, as far as trials can tell.
    pub(super) fn of(cycle: &Cycle, approximation: &Approximation) -> Result<Self> {
        let least = Bits::least(cycle.geometry.degree);
        let knobs = [
            Knob {
                of: |own| &mut own.size,
                shares: 8.0,
                least: least.size,
            },
            Knob {
                of: |own| &mut own.weights,
                shares: 2.0,
                least: least.weights,
            },
            Knob {
                of: |own| &mut own.noise,
                shares: 12.0,
                least: 16,
            },
            // Halving the angle takes two bits from the bend, and gives the noise one.
            Knob {
                of: |own| &mut own.bend,
                shares: 6.0,
                least: 5,
            },
            Knob {
                of: |own| &mut own.drift,
                shares: 2.0,
                least: 10,
            },
        ];
        let trials = Trials::new(cycle.context, approximation, &cycle.trial(IDEAL)?)?;
        let all_shares: f64 = knobs.iter().map(|knob| knob.shares).sum();
        let mut precision = IDEAL;
        for Knob { of, shares, least } in knobs {
            let effect_at = |bits: i32| {
                let mut trial = IDEAL;
                *of(&mut trial) = bits;
                trials.effect(&cycle.trial(trial).ok()?)
            };
            *of(&mut precision) = bits_for(trials.spare * shares / all_shares, least, effect_at);
        }
        let widest = WIDEST_PRIME as i32;
        if (widest..=widest + NARROW_MISS).contains(&precision.size) {
            precision.size = widest;
        }
        Ok(precision)
    }

    /// With each error this many bits smaller.
    pub(super) fn finer(self, bits: i32) -> Self {
        Self {
            size: IDEAL.size.min(self.size + bits),
            weights: self.weights + bits,
            noise: self.noise + bits,
            bend: self.bend + bits,
            drift: self.drift + bits,
        }
    }
}
