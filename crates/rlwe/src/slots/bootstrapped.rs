//! The facts of a CKKS ciphertext that has been bootstrapped.

use std::f64::consts::SQRT_2;

use cipherblas_base::Result;

use super::Ciphertext;
use super::facts::Facts;
use crate::noise::TAIL;

impl Ciphertext {
    /// Gives it the values and the errors of its `origin`. Each part of a slot has a further random error of up to `noise`,
    /// and the slot a further `drift`.
    #[doc(hidden)]
    pub fn with_facts_of(self, origin: &Self, noise: f64, drift: f64) -> Result<Self> {
        self.derived(origin.operand()?, |_, facts| {
            Ok(Facts {
                deviation: facts.deviation + noise * SQRT_2 / TAIL,
                drift: facts.drift + drift,
                depth: 0,
                ..facts.clone()
            })
        })
    }
}
