//! Chooses the precision of a job of reals for which nobody gave a tolerance.
//!
//! Bounds hold for the worst data, which can be far larger than any real result. So a share of the
//! largest possible result is only the start. The planner then pays a moderate price to reach
//! [`USEFUL_ERROR`], and takes every further bit that is nearly free.

use cipherblas_base::{Error, Result};
use cipherblas_formula::magnitude::{exponent_of, power_of_two};
use cipherblas_formula::stages::Outcome;
use cipherblas_formula::statement::USEFUL_ERROR;
use cipherblas_passes::Problem;

use super::builder::Job;
use crate::planner::Chosen;
use crate::preferences::{DEFAULT_KEY_BYTES, Goal, Preferences};

/// The error is at most this share of the largest possible result, if any plan reaches that.
pub(super) const LEAST_PRECISION: f64 = 1.0 / (1 << 18) as f64;

/// The aim where last steps with no bounded slope follow, since a root or a quotient may need many more bits.
const MAGNIFIED_PRECISION: f64 = 1.0 / (1u64 << 32) as f64;

/// A cap on keys or memory may cost precision down to this share. A lower cap is refused.
const CAPPED_PRECISION: f64 = 1.0 / (1 << 12) as f64;

/// Free bits end at this share. Below it, a plain computation in `f64` errs about as much.
const MOST_PRECISION: f64 = 1.0 / (1u64 << 40) as f64;

/// No scheme carries more bits than `f64` does.
const FLOAT_PRECISION: f64 = f64::EPSILON;

/// A plan whose error is a larger share than this tells nothing about any result.
const USELESS_PRECISION: f64 = 0.25;

/// How much dearer a more precise plan may be: by this ratio, or else by these amounts.
#[derive(Clone, Copy)]
struct Allowance {
    ratio: f64,
    seconds: f64,
    /// Traffic, with the keys counted in full.
    bytes: f64,
}

const NEARLY_FREE: Allowance = Allowance {
    ratio: 1.1,
    seconds: 3e-3,
    bytes: 40e3,
};

/// To someone who asks for the least traffic, a tenth more of it is not free.
const FREE_OF_TRAFFIC: Allowance = Allowance {
    ratio: 1.02,
    ..NEARLY_FREE
};

/// The price of reaching the aim.
const MODERATE: Allowance = Allowance {
    ratio: 8.0,
    seconds: 2.0,
    bytes: 100e6,
};

/// The price of coming nearer to an aim that is out of reach. The bounds are then large, and the
/// results may be too, so that the bits may not be needed.
const FAIR: Allowance = Allowance {
    ratio: 2.0,
    seconds: 0.5,
    bytes: 10e6,
};

impl Allowance {
    /// Someone who asks for the least traffic has not agreed to any fixed amount of it.
    fn under(self, goal: Goal) -> Self {
        if goal == Goal::Traffic {
            Self { bytes: 0.0, ..self }
        } else {
            self
        }
    }

    fn admits(self, base: &Chosen, dearer: &Chosen) -> bool {
        let bytes = |chosen: &Chosen| chosen.traffic + chosen.plan.sizes().keys as f64;
        let most_keys = DEFAULT_KEY_BYTES.max(2 * base.plan.sizes().keys);
        let is_small_step = dearer.seconds <= base.seconds + self.seconds
            && bytes(dearer) <= bytes(base) + self.bytes
            // Smaller keys are sent once, and so do not pay for more traffic in every request.
            && dearer.traffic <= base.traffic + self.bytes;
        (dearer.cost <= self.ratio * base.cost || is_small_step)
            && dearer.plan.sizes().keys <= most_keys
    }

    /// No plan that it admits costs more than this.
    fn ceiling(self, base: &Chosen, goal: Goal) -> f64 {
        (self.ratio * base.cost).max(base.cost + self.seconds + self.bytes * goal.byte())
    }
}

impl Job {
    /// The most precise sensible plan, for results up to `largest`.
    pub(super) fn most_precise(&self, draft: &Problem, largest: f64) -> Result<Chosen> {
        let first = LEAST_PRECISION * largest;
        let has_own_bound = |outcome: &Outcome| outcome.slope.is_none() && !outcome.is_integer;
        let is_magnified = draft.source.finish.outcomes.iter().any(has_own_bound);
        let aim = if is_magnified {
            MAGNIFIED_PRECISION * largest
        } else {
            first
        }
        .min(USEFUL_ERROR);
        let Some(base) = self.attempt(draft, first, self.preferences) else {
            let loosest = self.loosest(draft, largest)?;
            return Ok(self.tightened(draft, loosest, first, MODERATE));
        };
        // Kept results have the precision that their data is stored with.
        if self.keep.is_some() && self.preferences.admits_rlwe() {
            return Ok(base);
        }
        let base = if base.plan.error_bound() <= aim {
            base
        } else if let Some(reaching) = self.affordable(draft, aim, &base, MODERATE) {
            reaching
        } else {
            return Ok(self.tightened(draft, base, aim.max(FLOAT_PRECISION * largest), FAIR));
        };
        let free = if self.preferences.goal == Goal::Traffic {
            FREE_OF_TRAFFIC
        } else {
            NEARLY_FREE
        };
        Ok(self.tightened(draft, base, MOST_PRECISION * largest, free))
    }

    /// The least precise plan that is of any use, for a job that has none at the usual precision.
    fn loosest(&self, draft: &Problem, largest: f64) -> Result<Chosen> {
        if self.preferences.caps_keys || self.preferences.caps_memory {
            let capped = self.choose(draft, Some(CAPPED_PRECISION * largest), self.preferences);
            if let Ok(choice) = capped {
                if let Some(chosen) = choice.cheapest() {
                    return Ok(chosen);
                }
                if let Some(refusal) = choice.blame_caps() {
                    return Err(refusal);
                }
            }
        }
        self.within_tolerance(draft, Some(USELESS_PRECISION * largest)).map_err(|error| match error
        {
            Error::Tolerance { advice, .. } => Error::Limit(format!(
                "every plan's error would be as large as the result can be. Lower the formula's \
                 bounds. {advice}"
            )),
            other => other,
        })
    }

    /// The plan for this tolerance, if it is within the `allowance` of `base`.
    fn affordable(
        &self,
        draft: &Problem,
        tolerance: f64,
        base: &Chosen,
        allowance: Allowance,
    ) -> Option<Chosen> {
        let allowance = allowance.under(self.preferences.goal);
        // Planning again is slow, so rings that were too dear already are not weighed.
        let ruled_out = base.too_dear(allowance.ceiling(base, self.preferences.goal));
        let chosen = self.attempt(
            draft,
            tolerance,
            Preferences {
                ruled_out,
                // Fixed point takes as many more bits as CKKS does, so it would lose again.
                skips_fixed_point: base.rewrites.fixed_point.is_none(),
                ..self.preferences
            },
        )?;
        allowance.admits(base, &chosen).then_some(chosen)
    }

    /// Bisects on the bits between the error of `base` and `least`, for the most precise plan within
    /// the `allowance`.
    fn tightened(&self, draft: &Problem, base: Chosen, least: f64, allowance: Allowance) -> Chosen {
        let start = base.plan.error_bound();
        let mut gained = 0;
        let mut out_of_reach = if start > least {
            exponent_of(start / least).min(64) + 1
        } else {
            0
        };
        let mut best = base.clone();
        while gained + 1 < out_of_reach {
            let bits = (gained + out_of_reach) / 2;
            match self.affordable(draft, start * power_of_two(-bits), &base, allowance) {
                Some(chosen) => {
                    best = chosen;
                    gained = bits;
                }
                None => out_of_reach = bits,
            }
        }
        best
    }
}
