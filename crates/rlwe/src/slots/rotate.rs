//! Automorphisms of ciphertexts.

use cipherblas_base::{Result, parallel};

use super::{Automorphism, Ciphertext, EvaluationKeys, Layout};

impl Ciphertext {
    /// The image under an automorphism.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`](cipherblas_base::Error::Mismatch) if `keys` belong to another secret or
    /// have no key for `map`, and [`Error::Invalid`](cipherblas_base::Error::Invalid) if the
    /// ciphertext is still to be relinearised.
    pub fn apply(&self, map: Automorphism, keys: &EvaluationKeys) -> Result<Self> {
        Ok(self.apply_hoisted(&[map], keys)?.remove(0))
    }

    /// The images under several automorphisms, on the current rayon pool. They share the costly
    /// part of their key switches, which is Halevi and Shoup's hoisting.
    pub fn apply_hoisted(&self, maps: &[Automorphism], keys: &EvaluationKeys) -> Result<Vec<Self>> {
        keys.check_suit(self)?;
        let [body, mask] = self.linear_pair()?;
        let engine = &self.engine;
        let keys = maps
            .iter()
            .map(|&map| keys.automorphism(map))
            .collect::<Result<Vec<_>>>()?;
        let facts = self.operand()?;
        let body = body.multiplied_by_primes(engine.special());
        let digits = engine.digits(mask);
        let image = |key: &Option<&super::SwitchingKey>| match key {
            None => Ok(self.clone()),
            Some(key) => self
                .with_pair(key.switch_and_lower(&body, &digits), self.scale)
                .derived(facts, |stage, facts| {
                    facts.layout.check_rotates()?;
                    Ok(stage.switched(facts))
                }),
        };
        parallel::try_map(&keys, image)
    }

    /// Rotates every row of slots to the left, or to the right for negative `steps`.
    ///
    /// In a bad dimension this takes two key switches and a product with a mask, unless the slots are thin.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`](cipherblas_base::Error::Mismatch) if `keys` lack one of the
    /// [`rotation_keys`](super::Hypercube::rotation_keys) for these steps.
    pub fn rotate(&self, steps: isize, keys: &EvaluationKeys) -> Result<Self> {
        let engine = &self.engine;
        let cube = self.engine.hypercube();
        let steps = steps.rem_euclid(cube.row_len() as isize);
        let shifted = self.apply(cube.shift(steps), keys)?;
        // Frobenius fixes an integer, so thin slots wrap around unharmed.
        if steps == 0 || cube.is_good() || self.layout() == Some(&Layout::Thin) {
            return Ok(shifted);
        }
        let unwound = shifted.apply(cube.unwind(), keys)?;
        let stays = |at: usize| {
            let column = at / cube.coordinates() % cube.row_len();
            i64::from(
                at.is_multiple_of(cube.coordinates()) && column + (steps as usize) < cube.row_len(),
            )
        };
        let mask = engine
            .for_constants(1.0)
            .encode(&(0..cube.degree()).map(stays).collect::<Vec<_>>())?;
        shifted
            .subtract(&unwound)?
            .multiply_plain(&mask)?
            .add(&unwound)
    }

    /// Conjugates complex slots, and swaps two rows of slots.
    pub fn conjugate(&self, keys: &EvaluationKeys) -> Result<Self> {
        self.apply(self.engine.hypercube().conjugation(), keys)
    }

    /// Applies the Frobenius map to every slot, `power` times.
    pub fn frobenius(&self, power: usize, keys: &EvaluationKeys) -> Result<Self> {
        self.apply(self.engine.hypercube().frobenius(power), keys)
    }
}
