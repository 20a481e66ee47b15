//! The steps of a network that take each ciphertext on its own: products, activations and the squares in a witness.

use cipherblas_base::{Result, parallel};
use cipherblas_circuits::ckks::circuit::Circuit;
use cipherblas_rlwe::levelled::{Ciphertext, Combination, Keys};

use super::pass::{Pass, added};
use crate::network::{ProductSetting, Witness};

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
                self.keys.lowered(product, setting.drops)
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
            Ok(circuit
                .evaluate(&argument, &[circuit.steps.len()], self.keys, self.progress)?
                .swap_remove(0))
        })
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
            let powers = circuit.evaluate(argument, &wanted, self.keys, self.progress)?;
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
