//! The steps of a network that take each ciphertext on its own: products, activations and the squares in a witness.

use cipherblas_base::{Result, parallel};
use cipherblas_rlwe::real::{Ciphertext, Combination};

use super::pass::{Pass, added};
use crate::network::{Circuit, ProductSetting, Witness};

impl Pass<'_> {
    /// The products with the `right` factors, or else the squares.
    pub(super) fn multiplied(
        &self,
        left: Vec<Ciphertext>,
        right: Option<&[Ciphertext]>,
        setting: &ProductSetting,
    ) -> Vec<Ciphertext> {
        let product = |(place, one): (usize, Ciphertext)| {
            let other = right.map_or(&one, |right| &right[place]);
            let combination = Combination {
                products: vec![[&one, other]],
                multiplier: setting.lift,
                ..Combination::default()
            };
            let product = self.keys.ring.combine(setting.limbs, &combination);
            if setting.is_late {
                product
            } else {
                self.lowered(product, setting.drops)
            }
        };
        parallel::map(left.into_iter().enumerate(), product)
    }

    /// The last value of a `circuit` for each of the `arguments`.
    pub(super) fn activated(
        &self,
        arguments: Vec<Ciphertext>,
        circuit: &Circuit,
    ) -> Result<Vec<Ciphertext>> {
        parallel::try_map(arguments, |argument| {
            Ok(self
                .follow(circuit, &argument, &[circuit.steps.len()])?
                .swap_remove(0))
        })
    }

    /// The `wanted` values of a `circuit`.
    fn follow(
        &self,
        circuit: &Circuit,
        argument: &Ciphertext,
        wanted: &[usize],
    ) -> Result<Vec<Ciphertext>> {
        let mut values: Vec<Option<Ciphertext>> = vec![None];
        for (place, step) in circuit.steps.iter().enumerate() {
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
            let value = self.lowered(self.keys.ring.combine(step.limbs, &combination), step.drops);
            values.push(Some(value));
            let is_needed = |value: &usize| {
                wanted.contains(value)
                    || circuit.steps[place + 1..]
                        .iter()
                        .any(|later| later.reads().any(|own| own == *value))
            };
            step.reads()
                .filter(|value| !is_needed(value))
                .for_each(|value| values[value] = None);
            self.progress.advance(1)?;
        }
        Ok(wanted
            .iter()
            .flat_map(|&value| values[value].take())
            .collect())
    }

    /// The `sums` of the `witnesses`, with the squares for some more `values` of their layer. They may start as an empty list.
    pub(super) fn with_squares(
        &self,
        mut sums: Vec<Ciphertext>,
        values: &[Ciphertext],
        circuit: &Circuit,
        witnesses: &[Witness],
    ) -> Result<Vec<Ciphertext>> {
        let wanted = Vec::from_iter(witnesses.iter().map(|witness| witness.value));
        let square = |(power, witness): (Ciphertext, &Witness)| {
            let combination = Combination {
                products: vec![[&power; 2]],
                multiplier: 1.0,
                ..Combination::default()
            };
            self.keys
                .ring
                .combine(witness.sent.stored.limbs, &combination)
        };
        let squares = |argument: &Ciphertext| {
            let powers = self.follow(circuit, argument, &wanted)?;
            Ok(Vec::from_iter(
                powers.into_iter().zip(witnesses).map(square),
            ))
        };
        for some in values.chunks(parallel::threads()) {
            sums = parallel::try_map(some, squares)?
                .into_iter()
                .fold(sums, added);
        }
        Ok(sums)
    }
}
