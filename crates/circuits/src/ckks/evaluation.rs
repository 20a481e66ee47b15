//! Follows a circuit on ciphertexts.

use cipherblas_base::{Progress, Result};
use cipherblas_rlwe::levelled::{Ciphertext, Combination, Keys};

use super::circuit::Circuit;

impl Circuit {
    /// The `wanted` values for this `argument`. Each step is one unit of `progress`.
    ///
    /// # Errors
    ///
    /// It fails only if it is cancelled.
    pub fn evaluate(
        &self,
        argument: &Ciphertext,
        wanted: &[usize],
        keys: &dyn Keys,
        progress: &Progress,
    ) -> Result<Vec<Ciphertext>> {
        let mut values: Vec<Option<Ciphertext>> = vec![None];
        for (place, step) in self.steps.iter().enumerate() {
            let read = |value: usize| {
                if value == 0 {
                    argument
                } else {
                    values[value].as_ref().expect("it is still to be read")
                }
            };
            let combination = Combination {
                products: step.products.iter().map(|pair| pair.map(read)).collect(),
                multiplier: step.multiplier,
                terms: step
                    .terms
                    .iter()
                    .map(|&(term, by)| (read(term), by))
                    .collect(),
                constant: step.constant,
            };
            let sum = keys.ring().combine(step.limbs, &combination);
            values.push(Some(keys.lowered(sum, step.drops)));
            let is_needed = |value: &usize| {
                wanted.contains(value)
                    || self.steps[place + 1..]
                        .iter()
                        .any(|later| later.reads().any(|own| own == *value))
            };
            step.reads()
                .filter(|value| !is_needed(value))
                .for_each(|value| values[value] = None);
            progress.advance(1)?;
        }
        Ok(wanted
            .iter()
            .flat_map(|&value| values[value].take())
            .collect())
    }
}
