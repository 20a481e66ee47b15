use cipherblas_base::{Entropy, Result};
use cipherblas_kernels::Isa;
use cipherblas_ring::rns::{Coefficients, Poly};

use super::facts::Facts;
use super::{Ciphertext, Layout, Plaintext, SecretKey};
use crate::defence::Blur;
use crate::numbers::{Numbers, zeros};
use crate::security::check_spare_bit;
use crate::wide::gaussian;

impl SecretKey {
    /// Decrypts, to within the ciphertext's [`error_bound`](Ciphertext::error_bound).
    ///
    /// The result may be shown to anyone, up to 2^40 values for each key. For that, CKKS adds noise of its own.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`](cipherblas_base::Error::Mismatch) if the ciphertext is under another key or other parameters.
    /// [`Error::Limit`](cipherblas_base::Error::Limit) if its error could pass the
    /// [tolerance](super::Engine::with_tolerance), and [`Error::Invalid`](cipherblas_base::Error::Invalid) if it is
    /// unchecked.
    pub fn decrypt(&self, ciphertext: &Ciphertext) -> Result<Plaintext> {
        self.decrypt_checked(ciphertext, true)
    }

    /// Decrypts a result that is never shown or encrypted again. Under CKKS it is some 15 bits more precise than what
    /// [`decrypt`](Self::decrypt) gives, but with the ciphertext it can reveal this key.
    pub fn decrypt_private(&self, ciphertext: &Ciphertext) -> Result<Plaintext> {
        self.decrypt_checked(ciphertext, false)
    }

    /// Decrypts any ciphertext under this key, even to garbage. Under CKKS, the result and the ciphertext can reveal
    /// this key.
    pub fn decrypt_unchecked(&self, ciphertext: &Ciphertext) -> Result<Plaintext> {
        self.decrypt_blurred(ciphertext, None)
    }

    fn decrypt_checked(&self, ciphertext: &Ciphertext, may_be_shown: bool) -> Result<Plaintext> {
        ciphertext.check_under(&self.engine, self.fingerprint, "the secret")?;
        let facts = ciphertext.known("decrypt_unchecked")?;
        let stage = ciphertext.stage();
        let decryption = stage.decryption(facts, may_be_shown);
        let params = self.engine.params();
        if let Some(level) = params.security().filter(|_| decryption.blur.is_some()) {
            check_spare_bit(params.degree(), params.log_q(), level)?;
        }
        if decryption.error.is_infinite() {
            stage.check_useful(facts, decryption, || 0.0)?;
        }
        let seed = Entropy::from_os()?.seed();
        let blur = decryption.blur.map(|width| Blur::new(width, seed));
        let mut plain = self.decrypt_blurred(ciphertext, blur.as_ref())?;
        stage.check_useful(facts, decryption, || {
            let is_slots = facts.layout != Layout::Coefficients;
            let entries = Numbers::new(if is_slots {
                plain.coordinates()
            } else {
                plain.coefficients()
            });
            entries
                .iter()
                .fold(0.0, |largest, entry| entry.abs().max(largest))
        })?;
        // The error of a complex slot is at most twice that of its parts.
        let decrypted = Facts {
            drift: 2.0 * decryption.error,
            cover: facts.cover,
            ..Facts::new(facts.bound, facts.layout.clone())
        };
        plain.facts = Some(stage.rounded(&decrypted));
        Ok(plain)
    }

    /// Decrypts with no checks, and with a `blur` added to the phase. BFV needs none.
    #[doc(hidden)]
    pub fn decrypt_blurred(
        &self,
        ciphertext: &Ciphertext,
        blur: Option<&Blur>,
    ) -> Result<Plaintext> {
        let mut phase = self.remainder(ciphertext)?;
        if let Some(blur) = blur.filter(|_| self.engine.plain().is_none()) {
            let noise = gaussian(
                self.engine.ring(),
                phase.basis(),
                blur.width,
                &mut blur.stream(0),
            );
            phase.add(1.0, &noise);
        }
        let digits = phase.into_mixed_radix();
        let mut coefficients = zeros(self.engine.params().degree());
        match self.engine.plain() {
            None => digits.to_floats(&mut coefficients),
            Some(plain) => {
                // p times the phase is m·Q plus the remainder.
                digits.reduce(plain, &mut coefficients);
                let modulus = self.engine.ring().product(ciphertext.basis(), plain);
                Isa::best().combine(
                    plain,
                    plain.negate(plain.invert(modulus)),
                    [],
                    &mut coefficients,
                );
            }
        }
        Ok(Plaintext {
            engine: self.engine.clone(),
            coefficients,
            scale: ciphertext.scale,
            facts: None,
        })
    }

    /// The largest coefficient of the noise under BFV. A noise past Q/2p wraps around and seems smaller, so this
    /// cannot show that a result is right. Under CKKS, noise and values are one, and this is their largest coefficient.
    pub fn measure_noise(&self, ciphertext: &Ciphertext) -> Result<f64> {
        let mut remainders = zeros(self.engine.params().degree());
        self.remainder(ciphertext)?
            .into_mixed_radix()
            .to_floats(&mut remainders);
        let largest = remainders
            .iter()
            .fold(0.0, |largest, value| value.abs().max(largest));
        Ok(largest / self.engine.plain_modulus().unwrap_or(1) as f64)
    }

    /// The phase modulo Q, times p under BFV.
    fn remainder(&self, ciphertext: &Ciphertext) -> Result<Poly<Coefficients>> {
        ciphertext.check_under(&self.engine, self.fingerprint, "the secret")?;
        let [body, mask] = &ciphertext.pair;
        let secret = &self.secret;
        let half_done = ciphertext
            .square
            .as_ref()
            .map(|square| square.times(secret));
        let products = [mask]
            .into_iter()
            .chain(&half_done)
            .map(|part| [part, secret]);
        let phase = Poly::sum_of_products(self.engine.ring(), body.basis(), Some(body), products);
        let mut phase = phase.with_secrecy(true).into_coefficients();
        if let Some(plain) = self.engine.plain_modulus() {
            phase.scale(|_| plain);
        }
        Ok(phase)
    }
}
