//! What is known of the values in a plaintext or a ciphertext, and what each operation makes of that.
//!
//! The deviations come from the same [`Model`] as those of a plan. A plan knows norms along each axis. Here there is
//! only a bound on each entry, so the errors of a sum always add as they are.

use std::f64::consts::SQRT_2;

use cipherblas_base::{Error, Result};
use serde::{Deserialize, Serialize};

use super::Layout;
use crate::model::{Model, in_squares};

/// All of it is public, since it follows from declared limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// The largest magnitude of an entry.
    pub(super) bound: f64,
    /// That of the random error. Errors are in the units of the values under CKKS, and of the ring under BFV.
    pub(super) deviation: f64,
    /// A bound on the rest of the error.
    pub(super) drift: f64,
    /// What the cover of a reply adds to a coefficient.
    pub(super) cover: f64,
    /// The most products in a row that led here.
    pub(super) depth: u32,
    /// Whether its mask and its noise may tell how it was computed.
    pub(super) is_computed: bool,
    pub(super) layout: Layout,
}

/// What an engine accepts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Rules {
    /// The largest magnitude that may be encoded.
    pub(super) limit: f64,
    /// Whether integers may wrap around modulo p.
    pub(super) wraps: bool,
    pub(super) tolerance: Option<f64>,
}

/// A linear map, as its facts see it.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// The largest sum of the magnitudes of one output's weights.
    pub gain: f64,
    /// If the map only moves values, how many times as large as the input's entries the output's can be.
    pub moves: Option<f64>,
    /// The products in one output.
    pub terms: f64,
    /// That of the weights.
    pub scale: f64,
    /// The deviation of the key switches before the products, in the ring.
    pub baby_noise: f64,
    /// That of the key switches after them.
    pub giant_noise: f64,
    /// That of the inputs, and that of the outputs.
    pub layouts: [Layout; 2],
}

/// One scheme at one level and scale. Each rule gives the facts of a result that is here.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stage {
    pub(super) model: Model,
    pub(super) plain_modulus: Option<u64>,
    pub(super) scale: f64,
    pub(super) rules: Rules,
}

impl Facts {
    /// Of values that have no error yet.
    pub(super) fn new(bound: f64, layout: Layout) -> Self {
        Self {
            bound,
            deviation: 0.0,
            drift: 0.0,
            cover: 0.0,
            depth: 0,
            is_computed: false,
            layout,
        }
    }

    /// Facts that hold for each of some values. There are none unless all have some.
    pub(super) fn of_all<'a>(
        all: impl IntoIterator<Item = Option<&'a Self>>,
    ) -> Result<Option<Self>> {
        let mut common: Option<Self> = None;
        for own in all {
            let Some(own) = own else { return Ok(None) };
            own.check_is_operand()?;
            let common = common.get_or_insert_with(|| own.clone());
            common.layout = common.layout.shared_with(&own.layout)?;
            common.bound = common.bound.max(own.bound);
            common.deviation = common.deviation.max(own.deviation);
            common.drift = common.drift.max(own.drift);
            common.depth = common.depth.max(own.depth);
        }
        Ok(common)
    }

    /// Refuses a reply with a cover, which no bound on the entries accounts for.
    pub(super) fn check_is_operand(&self) -> Result<()> {
        if self.cover > 0.0 {
            return Err(Error::Invalid(
                "this is a protected reply, which can only be decrypted; compute on the result from before it was written".into(),
            ));
        }
        Ok(())
    }

    /// The largest slot, without its error. A slot is a sum of all N coefficients, each turned by a root of unity.
    fn peak(&self, model: &Model) -> f64 {
        if self.layout == Layout::Coefficients {
            self.bound * model.degree()
        } else {
            self.bound
        }
    }

    /// The deviation of all noise under BFV. A drift in each of N coefficients can add up at one root.
    pub(super) fn exact_noise(&self, model: &Model) -> f64 {
        self.deviation + self.drift * model.degree()
    }

    pub(super) fn plus(&self, other: &Self) -> Result<Self> {
        Ok(Self {
            layout: self.layout.shared_with(&other.layout)?,
            bound: self.bound + other.bound,
            deviation: self.deviation + other.deviation,
            drift: self.drift + other.drift,
            depth: self.depth.max(other.depth),
            ..self.clone()
        })
    }

    /// Of these values times a number of this magnitude, or of a sum of that many such values.
    pub(super) fn times(&self, factor: f64) -> Self {
        Self {
            bound: self.bound * factor,
            deviation: self.deviation * factor,
            drift: self.drift * factor,
            ..self.clone()
        }
    }

    /// Of these values once they and their errors have been multiplied by 1 ± `share`.
    pub(super) fn distorted(&self, model: &Model, share: f64) -> Self {
        Self {
            deviation: self.deviation * (1.0 + share),
            drift: self.drift + share * (self.peak(model) + self.drift),
            ..self.clone()
        }
    }
}

impl Stage {
    /// Of values within the limit once they are encoded. A slot whose `parts` are 2 is complex.
    pub(super) fn encoded(&self, layout: Layout, parts: usize) -> Facts {
        let is_complex = parts == 2 && self.plain_modulus.is_none();
        let bound = self.rules.limit * if is_complex { SQRT_2 } else { 1.0 };
        self.rounded(&Facts::new(bound, layout))
    }

    /// Of a plaintext once its coefficients have been computed in `f64` and rounded. A plaintext may serve many
    /// times, so under CKKS that does not count as random.
    pub(super) fn rounded(&self, facts: &Facts) -> Facts {
        let model = &self.model;
        let mut rounded = facts.clone();
        match self.plain_modulus {
            Some(_) => rounded.deviation += model.bfv_encoding(),
            None => {
                rounded.drift +=
                    model.encoding_norm(1.0) / self.scale + model.float_share() * facts.peak(model)
            }
        }
        rounded
    }

    /// Of these values with a further noise, which has this deviation in the ring.
    pub(super) fn noisier(&self, facts: &Facts, deviation: f64) -> Facts {
        Facts {
            deviation: facts.deviation + deviation / self.scale,
            ..facts.clone()
        }
    }

    /// Of these values after a key switch.
    pub(super) fn switched(&self, facts: &Facts) -> Facts {
        self.noisier(facts, self.model.key_switch())
    }

    /// Of these values after a division by primes with this product.
    pub(super) fn divided(&self, facts: &Facts, divisor: f64) -> Facts {
        // Under CKKS the scale is divided too, so the old error stays what it was.
        let old = if self.plain_modulus.is_some() {
            divisor
        } else {
            1.0
        };
        Facts {
            deviation: in_squares([facts.deviation / old, self.model.rounding() / self.scale]),
            drift: facts.drift / old,
            ..facts.clone()
        }
    }

    /// Of the product of a ciphertext with another, or else with a plaintext.
    pub(super) fn product(&self, left: &Facts, right: &Facts, is_plain: bool) -> Result<Facts> {
        let layout = left.layout.shared_with(&right.layout)?;
        layout.check_multiplies()?;
        let model = &self.model;
        let (deviation, drift) = match self.plain_modulus {
            Some(prime) => {
                let [left, right] = [left, right].map(|own| own.exact_noise(model));
                let noise = if is_plain {
                    model.bfv_plain_peak(left, prime)
                } else {
                    model.bfv_product(left, right, prime)
                };
                (noise, 0.0)
            }
            None => {
                let [one, other] = [left, right].map(|own| (own.deviation, own.bound + own.drift));
                let drift = left.drift * (right.bound + right.drift) + right.drift * left.bound;
                (model.ckks_product(one, other), drift)
            }
        };
        Ok(Facts {
            bound: left.bound * right.bound,
            deviation,
            drift,
            depth: left.depth.max(right.depth).saturating_add(1),
            layout,
            ..left.clone()
        })
    }

    /// Of the outputs of a linear map, whose inputs have these facts.
    pub(super) fn mapped(&self, input: &Facts, map: &Mapping) -> Result<Facts> {
        let [from, to] = &map.layouts;
        input.layout.check_is(from)?;
        let model = &self.model;
        let deviation = input.deviation + map.baby_noise * map.scale / self.scale;
        let mut output = Facts::new(input.peak(model) * map.gain, to.clone());
        output.depth = input.depth.saturating_add(1);
        match self.plain_modulus {
            Some(prime) => {
                output.deviation = map.terms
                    * model.bfv_plain_peak(deviation + input.drift * model.degree(), prime)
            }
            None => {
                // The 1-norm of the errors in one output's weights, from their rounding and from their FFT.
                let rounding = map.terms.sqrt() * model.encoding_norm(map.terms) / map.scale;
                let error = rounding + map.terms * model.float_share() * map.gain;
                output.deviation = deviation * (map.gain + error);
                output.drift = input.drift * (map.gain + error) + input.peak(model) * error;
            }
        }
        output.bound = map
            .moves
            .map_or(output.bound, |factor| factor * input.bound);
        Ok(self.noisier(&output, map.giant_noise))
    }
}
