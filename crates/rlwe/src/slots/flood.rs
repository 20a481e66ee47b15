//! Hides how a ciphertext was computed, even from the holder of the secret.

use cipherblas_base::{Entropy, Error, Keystream, Result};
use cipherblas_ring::rns::{Basis, Poly, Values};
use cipherblas_ring::sample::Sampler;

use super::numbers::zeros;
use super::{Ciphertext, Engine, Plaintext, PublicKey};

/// The bits of a wide random number that are drawn at once.
const DIGIT_BITS: u32 = 48;
/// A number with this many bits more than Q is within 2^-80 of uniform modulo Q.
const SPARE_BITS: u32 = 80;

impl Engine {
    /// Uniform integers below 2^`bits` in the `chosen` coefficients, and zeros in the others.
    fn wide_uniform(
        &self,
        basis: Basis,
        bits: u32,
        chosen: impl Fn(usize) -> bool,
        entropy: &mut Entropy,
    ) -> Poly<Values> {
        let mut sampler = Sampler::new(self.params().degree());
        let mut stream = Keystream::new(&entropy.seed(), 0);
        let mut sum = Poly::zero(self.ring(), basis).with_secrecy(true);
        for done in (0..bits).step_by(DIGIT_BITS as usize) {
            let width = DIGIT_BITS.min(bits - done);
            let mut digit = sampler.below(&mut stream, 1 << width);
            digit
                .iter_mut()
                .enumerate()
                .for_each(|(at, value)| *value *= f64::from(chosen(at)));
            sum.scale(|prime| (1 << width) % prime.value());
            sum.add(
                1.0,
                &Poly::from_integers(self.ring(), basis, &digit, width).with_secrecy(true),
            );
        }
        sum.into_values()
    }

    /// A uniform plaintext under BFV. Added to slots that hold no result, it erases what they hold.
    pub fn random_plaintext(&self, entropy: &mut Entropy) -> Result<Plaintext> {
        let prime = self.plain_modulus();
        let prime =
            prime.ok_or_else(|| Error::Invalid("only BFV has uniform plaintexts".into()))?;
        let mut stream = Keystream::new(&entropy.seed(), 0);
        self.encode_coefficients(
            &Sampler::new(self.params().degree()).below(&mut stream, prime),
            1.0,
        )
    }
}

impl Ciphertext {
    /// Makes the phase uniform modulo Q in the `chosen` coefficients, which erases what they hold.
    #[must_use]
    pub fn erased(self, chosen: impl Fn(usize) -> bool, entropy: &mut Entropy) -> Self {
        let bits = self.engine.params().log_q() + SPARE_BITS;
        let uniform = self
            .engine
            .wide_uniform(self.basis(), bits, chosen, entropy);
        self.plus_phase(&uniform)
    }
}

impl PublicKey {
    /// Adds a fresh encryption of zero to a ciphertext at the top level, and to each coefficient
    /// the difference of two uniform integers below 2^`bits`.
    ///
    /// [`flood_width`](crate::noise::flood_width) says how much noise that hides.
    pub fn flood(
        &self,
        ciphertext: &Ciphertext,
        bits: u32,
        entropy: &mut Entropy,
    ) -> Result<Ciphertext> {
        let engine = &ciphertext.engine;
        let scale = ciphertext.scale;
        if bits >= engine.params().log_q() {
            return Err(Error::Invalid(format!(
                "a flood of {bits} bits passes the modulus"
            )));
        }
        let coefficients = zeros(engine.params().degree());
        let zero = self.encrypt(
            &Plaintext {
                engine: engine.clone(),
                coefficients,
                scale,
            },
            entropy,
        )?;
        let [mut flood, less] =
            [(); 2].map(|()| engine.wide_uniform(ciphertext.basis(), bits, |_| true, entropy));
        flood.add(-1.0, &less);
        Ok(ciphertext.add(&zero)?.plus_phase(&flood))
    }
}
