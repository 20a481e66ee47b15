//! Secret and public keys, with encryption and decryption.

use std::fmt;

use cipherblas_base::{Entropy, Fingerprint, Keystream, Result, Seed};
use cipherblas_kernels::Isa;
use cipherblas_ring::rns::{Basis, Coefficients, Pair, Poly, Values};
use cipherblas_ring::sample::Sampler;
use zeroize::Zeroizing;

use super::numbers::{Numbers, zeros};
use super::{Ciphertext, Engine, Format, Params, Plaintext};
use crate::defence::Blur;
use crate::ternary;

/// A uniform ternary secret. It is wiped on drop and hidden from `Debug`.
pub struct SecretKey {
    pub(super) engine: Engine,
    pub(super) fingerprint: Fingerprint,
    /// Modulo QP.
    pub(super) secret: Poly<Values>,
    coefficients: ternary::Coefficients,
}

impl Engine {
    fn small(&self, basis: Basis, coefficients: &[f64]) -> Poly<Coefficients> {
        Poly::from_integers(self.ring(), basis, coefficients, u8::BITS).with_secrecy(true)
    }

    pub(super) fn ternary(&self, basis: Basis, coefficients: &[i8]) -> Poly<Values> {
        let floats = Numbers::new(coefficients.iter().map(|&value| value.into()).collect());
        self.small(basis, &floats).into_values()
    }

    pub(super) fn error(&self, basis: Basis, entropy: &mut Entropy) -> Poly<Coefficients> {
        let mut stream = Keystream::for_noise(&entropy.seed(), 0);
        self.small(
            basis,
            &Sampler::new(self.params().degree()).errors(&mut stream),
        )
    }

    pub(super) fn mask(&self, basis: Basis, seed: &Seed, index: usize) -> Poly<Values> {
        Poly::uniform(self.ring(), basis, &mut Keystream::new(seed, index as u64)).into_values()
    }

    /// The message of `plain` plus an error.
    fn noisy_message(&self, plain: &Plaintext, entropy: &mut Entropy) -> Result<Poly<Values>> {
        self.check_same(&plain.engine, "the plaintext")?;
        let mut message = plain.as_message(self.params().top_level())?;
        message.add(1.0, &self.error(message.basis(), entropy));
        Ok(message.into_values())
    }
}

/// The seeded pair whose phase under `secret` is `phase`.
pub(super) fn hide(mut phase: Poly<Values>, mask: Poly<Values>, secret: &Poly<Values>) -> Pair {
    phase.add(-1.0, &mask.times(secret));
    [phase.with_secrecy(false), mask]
}

impl SecretKey {
    /// Draws a new key.
    pub fn generate(engine: &Engine, entropy: &mut Entropy) -> Self {
        let coefficients = ternary::draw(engine.params().degree(), entropy);
        Self::new(
            engine,
            Fingerprint::from_bytes(*entropy.seed()),
            coefficients,
        )
    }

    fn new(engine: &Engine, fingerprint: Fingerprint, coefficients: ternary::Coefficients) -> Self {
        let basis = engine.basis(engine.params().top_level()) | engine.special();
        let secret = engine.ternary(basis, &coefficients);
        Self {
            engine: engine.clone(),
            fingerprint,
            secret,
            coefficients,
        }
    }

    /// Reverses [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(engine: &Engine, fingerprint: Fingerprint, bytes: &[u8]) -> Result<Self> {
        Ok(Self::new(
            engine,
            fingerprint,
            ternary::from_bytes(engine.params().degree(), bytes)?,
        ))
    }

    /// The coefficients, one signed byte each.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        ternary::to_bytes(&self.coefficients)
    }

    /// A random public name for this key. It says nothing about the secret.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// The engine that it belongs to.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Modulo QP.
    #[doc(hidden)]
    pub fn secret(&self) -> &Poly<Values> {
        &self.secret
    }

    /// Makes a key with which anyone can encrypt for this one.
    pub fn public_key(&self, entropy: &mut Entropy) -> Result<PublicKey> {
        let coefficients = zeros(self.coefficients.len());
        let zero = Plaintext {
            engine: self.engine.clone(),
            coefficients,
            scale: 1.0,
        };
        self.encrypt(&zero, entropy).map(PublicKey)
    }

    /// Encrypts at the top level, with a mask that comes from a new seed.
    pub fn encrypt(&self, plain: &Plaintext, entropy: &mut Entropy) -> Result<Ciphertext> {
        self.encrypt_with_seed(plain, *entropy.seed(), entropy)
    }

    /// Encrypts at the top level, with the mask of a `seed` that has never been used under this
    /// key.
    #[doc(hidden)]
    pub fn encrypt_with_seed(
        &self,
        plain: &Plaintext,
        seed: Seed,
        entropy: &mut Entropy,
    ) -> Result<Ciphertext> {
        let phase = self.engine.noisy_message(plain, entropy)?;
        let mask = self.engine.mask(phase.basis(), &seed, 0);
        Ok(Ciphertext {
            engine: self.engine.clone(),
            key: self.fingerprint,
            scale: plain.scale,
            pair: hide(phase, mask, &self.secret),
            square: None,
            seed: Some(seed),
        })
    }

    /// Decrypts. Under CKKS the plaintext holds the noise too, which can reveal this key to
    /// anyone who also has the ciphertext. [`decrypt_blurred`](Self::decrypt_blurred) prevents that.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`](cipherblas_base::Error::Mismatch) if the ciphertext is under another key
    /// or other parameters.
    pub fn decrypt(&self, ciphertext: &Ciphertext) -> Result<Plaintext> {
        self.decrypt_blurred(ciphertext, None)
    }

    /// Decrypts as [`decrypt`](Self::decrypt) does, with a `blur` added to the phase. BFV needs none.
    pub fn decrypt_blurred(
        &self,
        ciphertext: &Ciphertext,
        blur: Option<&Blur>,
    ) -> Result<Plaintext> {
        let mut phase = self.remainder(ciphertext)?;
        if let Some(blur) = blur.filter(|_| self.engine.plain().is_none()) {
            let noise = self
                .engine
                .gaussian(phase.basis(), blur.width, &mut blur.stream(0));
            phase.add(1.0, &noise);
        }
        let digits = phase.into_mixed_radix();
        let mut coefficients = zeros(self.coefficients.len());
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
        })
    }

    /// The largest coefficient of the noise under BFV, which decrypts rightly while that is below
    /// Q/2p. Under CKKS, noise and values are one, and this is their largest coefficient.
    pub fn measure_noise(&self, ciphertext: &Ciphertext) -> Result<f64> {
        let mut remainders = zeros(self.coefficients.len());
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

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey")
            .field("fingerprint", &self.fingerprint)
            .finish_non_exhaustive()
    }
}

/// A seeded encryption of zero, with which anyone can encrypt.
#[derive(Clone, Debug)]
pub struct PublicKey(pub(super) Ciphertext);

impl PublicKey {
    /// The ciphertext is v times the key plus (m + e0, e1), for a fresh ternary v.
    pub fn encrypt(&self, plain: &Plaintext, entropy: &mut Entropy) -> Result<Ciphertext> {
        let engine = &self.0.engine;
        let basis = self.0.basis();
        let blinding = engine.ternary(basis, &ternary::draw(engine.params().degree(), entropy));
        let starts = [
            engine.noisy_message(plain, entropy)?,
            engine.error(basis, entropy).into_values(),
        ];
        let pair = [0, 1].map(|part| {
            let product = [[&self.0.pair[part], &blinding]];
            Poly::sum_of_products(engine.ring(), basis, Some(&starts[part]), product)
        });
        Ok(self.0.with_pair(pair, plain.scale))
    }

    /// The length of [`to_bytes`](Self::to_bytes).
    pub fn size(params: &Params) -> usize {
        size_of::<Seed>() + params.poly_bytes(params.top_level() + 1)
    }

    /// The seed of the mask, then the body.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0
            .to_bytes(Format::Seeded)
            .expect("a public key is fresh")
    }

    /// Reverses [`to_bytes`](Self::to_bytes). `fingerprint` is the secret key's.
    pub fn from_bytes(engine: &Engine, fingerprint: Fingerprint, bytes: &[u8]) -> Result<Self> {
        let level = engine.params().top_level();
        Ciphertext::from_bytes(engine, fingerprint, level, 1.0, Format::Seeded, bytes).map(Self)
    }
}
