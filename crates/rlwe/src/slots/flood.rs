//! Hides how a ciphertext was computed, even from the holder of the secret.

use cipherblas_base::{Entropy, Error, Keystream, Result};
use cipherblas_kernels::pow2;
use cipherblas_ring::rns::Poly;
use cipherblas_ring::sample::Sampler;
use zeroize::Zeroizing;

use super::facts::Facts;
use super::{Ciphertext, Engine, Plaintext, PublicKey};
use crate::ternary;
use crate::wide::{gaussian, wide_uniform};

/// A number with this many bits more than Q is within 2^-80 of uniform modulo Q.
const SPARE_BITS: u32 = 80;

impl Engine {
    /// Standard normal numbers, one for each coordinate of the slots.
    #[doc(hidden)]
    pub fn normal_coordinates(&self, entropy: &mut Entropy) -> Zeroizing<Vec<f64>> {
        let degree = self.params().degree();
        let stream = &mut Keystream::for_noise(&entropy.seed(), 0);
        Zeroizing::new(Sampler::new(degree).normals(stream, degree).into())
    }

    /// A uniform plaintext under BFV. Added to slots that hold no result, it erases what they hold.
    #[doc(hidden)]
    pub fn random_plaintext(&self, entropy: &mut Entropy) -> Result<Plaintext> {
        let prime = self.plain_modulus();
        let prime =
            prime.ok_or_else(|| Error::Invalid("only BFV has uniform plaintexts".into()))?;
        let mut stream = Keystream::for_noise(&entropy.seed(), 0);
        self.unchecked().encode_coefficients(
            &Sampler::new(self.params().degree()).below(&mut stream, prime),
            1.0,
        )
    }
}

impl Ciphertext {
    /// Makes the phase uniform modulo Q in the `chosen` coefficients, which erases what they hold.
    #[doc(hidden)]
    #[must_use]
    pub fn erased(self, chosen: impl Fn(usize) -> bool, entropy: &mut Entropy) -> Self {
        let bits = self.engine.params().log_q() + SPARE_BITS;
        let stream = &mut Keystream::for_noise(&entropy.seed(), 0);
        let uniform = wide_uniform(self.engine.ring(), self.basis(), bits, chosen, stream);
        self.plus_phase(&uniform.into_values())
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
        let zero = self.encrypt(&engine.zero_plaintext(scale), entropy)?;
        let stream = &mut Keystream::for_noise(&entropy.seed(), 0);
        let [mut flood, less] = [(); 2]
            .map(|()| wide_uniform(engine.ring(), ciphertext.basis(), bits, |_| true, stream));
        flood.add(-1.0, &less);
        let stage = ciphertext.stage();
        // Under CKKS, the floods of all N coefficients can add up in one slot.
        let gain = if engine.plain().is_some() {
            1.0
        } else {
            stage.model.degree() / scale
        };
        let flooded = |facts: &Facts| {
            let drift = facts.drift + gain * pow2(bits.min(1023) as i32);
            stage.admit(Facts {
                drift,
                is_computed: false,
                ..stage.noisier(facts, stage.model.public_encryption())
            })
        };
        let facts = ciphertext.operand()?.map(flooded).transpose()?;
        Ok(ciphertext
            .add(&zero)?
            .plus_phase(&flood.into_values())
            .with_facts(facts))
    }

    /// Adds a fresh encryption of `plain`, or else of zero, to a ciphertext at any level. The mask
    /// then tells nothing of how it was computed.
    ///
    /// The error of the body has the deviation `width`, which should be at least the
    /// [`hint_width`](crate::defence::hint_width). The scale of `plain` is taken to be the
    /// ciphertext's.
    #[doc(hidden)]
    pub fn refresh(
        &self,
        ciphertext: &Ciphertext,
        plain: Option<&Plaintext>,
        width: f64,
        entropy: &mut Entropy,
    ) -> Result<Ciphertext> {
        let engine = &ciphertext.engine;
        let basis = ciphertext.basis();
        ciphertext.check_under(&self.0.engine, self.0.key, "the public key")?;
        if !(0.0..engine.params().product(0..basis.len()).min(1e300)).contains(&width) {
            return Err(Error::Invalid(format!(
                "an error of width {width:e} does not fit the modulus"
            )));
        }
        let mut body = gaussian(
            engine.ring(),
            basis,
            width,
            &mut Keystream::for_noise(&entropy.seed(), 0),
        );
        if let Some(plain) = plain {
            engine.check_same(&plain.engine, "the plaintext")?;
            body.add(1.0, &plain.as_message(ciphertext.level())?);
        }
        let blinding = engine.ternary(basis, &ternary::draw(engine.params().degree(), entropy));
        let mut errors = [body, engine.error(basis, entropy)].map(Poly::into_values);
        for (error, old) in errors.iter_mut().zip(ciphertext.linear_pair()?) {
            error.add(1.0, old);
        }
        let pair = [0, 1].map(|part| {
            let product = [[&self.0.pair[part], &blinding]];
            Poly::sum_of_products(engine.ring(), basis, Some(&errors[part]), product)
        });
        Ok(ciphertext.with_pair(pair, ciphertext.scale))
    }
}
