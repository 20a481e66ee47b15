//! A linear map by baby steps and giant steps, with the double hoisting of Bossuat et al., *Efficient Bootstrapping for
//! Approximate Homomorphic Encryption with Non-sparse Keys*.
//!
//! A key switch gives a ciphertext times the special primes, and dividing by those takes half of its time. Here all steps
//! stay *raised* in that way, and the diagonals have limbs for the special primes too. Only a mask that is to be cut into
//! digits is divided, and so is the result.

use cipherblas_base::{Progress, Result};
use cipherblas_ring::rns::Basis;

use super::ciphertext::Ciphertext;
use super::keys::SwitchingKey;
use super::linear::{DiagonalSlots, Diagonals};
use super::ring::Ring;

/// The diagonals of a map. All its keys have been made for at least as many limbs as the ring has special primes.
#[derive(Debug)]
pub struct HoistedMap {
    diagonals: Diagonals,
    babies: usize,
    special: Basis,
}

impl HoistedMap {
    /// Encodes a map for inputs with this many `limbs`. Its terms are the baby steps, and its sums are the giant steps.
    pub fn new(
        ring: &Ring,
        limbs: usize,
        plaintexts: DiagonalSlots<impl Fn([usize; 2]) -> Vec<f64> + Sync>,
    ) -> Self {
        let special = ring.special(ring.params().special().len());
        let basis = Basis::of(0..limbs) | special;
        Self {
            babies: plaintexts.terms,
            diagonals: Diagonals::over(ring, basis, plaintexts),
            special,
        }
    }

    /// The raised baby steps of an `input`. The `keys` rotate by one step, by two and so on, and further steps start from the
    /// last of those.
    fn baby_steps(&self, input: Ciphertext, keys: &[&SwitchingKey]) -> Vec<Ciphertext> {
        let raised = input
            .0
            .iter()
            .map(|part| part.multiplied_by_primes(self.special));
        let mut babies = vec![Ciphertext(raised.collect())];
        let mut first_mask = input.0.into_iter().nth(1);
        while babies.len() < self.babies {
            let last = &babies[babies.len() - 1].0;
            let mask = first_mask
                .take()
                .unwrap_or_else(|| last[1].divided_by_primes(self.special));
            let count = keys.len().min(self.babies - babies.len());
            let rotated = SwitchingKey::rotate_raised(&keys[..count], &last[0], &mask);
            babies.extend(rotated.into_iter().map(|pair| Ciphertext(pair.into())));
        }
        babies
    }

    /// The image of a linear `input` that has the map's limbs, divided by its last `drops` primes. By Horner's rule, one key
    /// serves all giant steps. Each of those is a unit of `progress`.
    ///
    /// # Errors
    ///
    /// It fails only if it is cancelled.
    pub fn apply(
        &self,
        ring: &Ring,
        input: Ciphertext,
        baby_keys: &[&SwitchingKey],
        giant_key: Option<&SwitchingKey>,
        drops: usize,
        progress: &Progress,
    ) -> Result<Ciphertext> {
        let limbs = input.limbs();
        let babies = self.baby_steps(input, baby_keys);
        let mut sums = self.diagonals.multiply(ring, &Vec::from_iter(&babies));
        drop(babies);
        let mut sum = sums.pop().expect("there is a giant step");
        progress.advance(1)?;
        for earlier in sums.into_iter().rev() {
            let key = giant_key.expect("there are several giant steps");
            let mask = sum.0[1].divided_by_primes(self.special);
            let rotated = SwitchingKey::rotate_raised(&[key], &sum.0[0], &mask).swap_remove(0);
            sum = Ciphertext(rotated.into());
            sum.add(&earlier);
            progress.advance(1)?;
        }
        let divisor = self.special | Basis::of(limbs - drops..limbs);
        let parts = sum.0.iter().map(|part| part.divided_by_primes(divisor));
        Ok(Ciphertext(parts.collect()))
    }
}
