//! Secret and public keys, with encryption.

use std::fmt;

use cipherblas_base::{Entropy, Fingerprint, Keystream, Result, Seed};
use cipherblas_ring::rns::{Basis, Coefficients, Pair, Poly, Values};
use cipherblas_ring::sample::Sampler;
use zeroize::Zeroizing;

use super::facts::Facts;
use super::{Ciphertext, Engine, Format, Params, Plaintext};
use crate::numbers::Numbers;
use crate::sealed::Sealed;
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

/// The facts of an encryption of `plain`.
fn fresh_facts(plain: &Plaintext, has_public_key: bool) -> Result<Option<Facts>> {
    let stage = plain
        .engine
        .stage(plain.engine.params().top_level(), plain.scale);
    let encrypted =
        |facts: Facts| stage.admit(stage.noisier(&facts, stage.model.encryption(has_public_key)));
    Facts::of_all([plain.facts.as_ref()])?
        .map(encrypted)
        .transpose()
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

    /// The ephemeral secret of a bootstrap. In a ring that is too small for its weight, half of the coefficients are ±1.
    #[doc(hidden)]
    pub fn sparse(engine: &Engine, entropy: &mut Entropy) -> Self {
        let degree = engine.params().degree();
        let coefficients =
            ternary::draw_sparse(degree, ternary::SPARSE_WEIGHT.min(degree / 2), entropy);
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
    #[doc(hidden)]
    pub fn from_bytes_unchecked(
        engine: &Engine,
        fingerprint: Fingerprint,
        bytes: &[u8],
    ) -> Result<Self> {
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
        self.encrypt(&self.engine.zero_plaintext(1.0), entropy)
            .map(PublicKey)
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
        let facts = fresh_facts(plain, false)?;
        let phase = self.engine.noisy_message(plain, entropy)?;
        let mask = self.engine.mask(phase.basis(), &seed, 0);
        Ok(Ciphertext {
            engine: plain.engine.clone(),
            facts,
            key: self.fingerprint,
            scale: plain.scale,
            pair: hide(phase, mask, &self.secret),
            square: None,
            seed: Some(seed),
        })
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
        Ok(Ciphertext {
            engine: plain.engine.clone(),
            facts: fresh_facts(plain, true)?,
            ..self.0.with_pair(pair, plain.scale)
        })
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
    #[doc(hidden)]
    pub fn from_bytes_unchecked(
        engine: &Engine,
        fingerprint: Fingerprint,
        bytes: &[u8],
    ) -> Result<Self> {
        let level = engine.params().top_level();
        Ciphertext::from_bytes_unchecked(engine, fingerprint, level, 1.0, Format::Seeded, bytes)
            .map(Self)
    }
}

/// A key that can encrypt: a [`SecretKey`] or a [`PublicKey`].
pub trait EncryptionKey: Sync + Sealed {
    /// Encrypts at the top level.
    fn encrypt(&self, plain: &Plaintext, entropy: &mut Entropy) -> Result<Ciphertext>;
}

impl Sealed for SecretKey {}

impl EncryptionKey for SecretKey {
    fn encrypt(&self, plain: &Plaintext, entropy: &mut Entropy) -> Result<Ciphertext> {
        Self::encrypt(self, plain, entropy)
    }
}

impl Sealed for PublicKey {}

impl EncryptionKey for PublicKey {
    fn encrypt(&self, plain: &Plaintext, entropy: &mut Entropy) -> Result<Ciphertext> {
        Self::encrypt(self, plain, entropy)
    }
}
