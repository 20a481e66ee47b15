//! The modulus switch and the homomorphic inner product, which trade a ciphertext's noise for low digits.
//!
//! A ciphertext of m modulo p^r is rounded to the modulus p^e, with e = r + v. Its phase is then p^v·m + ε, for a small
//! integer ε. Multiplied by Q/p^e, the same two polynomials are a ciphertext of that phase modulo Q, with almost no
//! noise. The paper takes an inner product with an encrypted secret, where this takes a key switch.
//!
//! The rounding errors are multiplied by the secret. So the ciphertext is first switched to a sparse secret, which keeps
//! ε small, and is switched back at the end.

use cipherblas_base::{Entropy, Error, Result};
use cipherblas_kernels::pow2;
use cipherblas_ring::rns::{Poly, Values};
use cipherblas_rlwe::levelled::SPARSE_WEIGHT;
use cipherblas_rlwe::slots::{Ciphertext, Engine, KeySet, SecretKey, SwitchingKey};

use super::noise::Noise;

/// The bound on |ε|.
pub(super) const LARGEST_REMAINDER: u64 = 15;

/// The part of ε that the input's noise may make. The body's rounding adds at most 1/2. As ε is an integer, it then
/// stays within its bound unless the mask's roundings come to 16 - 2 - 1/2.
const NOISE_ALLOWANCE: f64 = 2.0;

/// The probability that the mask's roundings come to 13.5 in one coefficient. They are 32 uniform numbers within ±1/2,
/// so that is below 2·(16 - 13.5)^32/32!.
pub(super) const ROUNDING_FAILURE: f64 = pow2(-74);

/// The most bits in the modulus of a key to the sparse secret, for 128 bits of security in each ring that allows one.
/// The hybrid attack of ePrint 2026/279 is estimated to allow 77, 164 and 349.
const MOST_SPARSE_BITS: [(usize, u32); 3] = [(16384, 77), (32768, 100), (65536, 100)];

/// The two ends of the step.
#[derive(Clone, Debug)]
pub(super) struct Raise {
    /// The lowest prime and one special prime, modulo p^r. The key to the sparse secret exists only here.
    pub(super) bottom: Engine,
    /// All primes, modulo p^e.
    pub(super) wide: Engine,
}

/// The keys to the sparse secret and back.
#[derive(Debug)]
pub(super) struct SparseKeys {
    pub(super) to_sparse: KeySet,
    pub(super) from_sparse: KeySet,
}

impl Raise {
    /// For an `engine` modulo p^r, and the exponent e.
    pub(super) fn new(engine: &Engine, exponent: u32) -> Result<Self> {
        let raise = Self {
            wide: engine.with_plain_exponent(exponent)?,
            bottom: engine.unchecked().up_to_level(0)?,
        };
        raise.check_security()?;
        if raise.largest_share() <= 0.0 {
            return Err(Error::Limit(format!(
                "the lowest prime is too narrow for the plaintext modulus {} inside the bootstrap: the noise of one key \
                 switch there would pass {NOISE_ALLOWANCE} after rounding. Give 50 bits to the lowest prime and to the \
                 first special one, or take a smaller plaintext modulus",
                raise.wide_modulus()
            )));
        }
        Ok(raise)
    }

    fn check_security(&self) -> Result<()> {
        let params = self.bottom.params();
        let allows =
            |&(degree, bits): &(usize, u32)| degree == params.degree() && params.log_q() <= bits;
        if params.security().is_none() || MOST_SPARSE_BITS.iter().any(allows) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the key to the sparse secret would have {} bits at ring degree {}, from the lowest prime and the first \
             special one; narrow those, or take a larger ring. The largest (degree, bits) that give 128-bit security \
             are {MOST_SPARSE_BITS:?}",
            params.log_q(),
            params.degree()
        )))
    }

    fn wide_modulus(&self) -> u64 {
        self.wide.plain_modulus().expect("the engine is exact")
    }

    /// The largest noise that an input may have, as a share of its modulus. On the way, it gains the rounding to the
    /// lowest prime and one key switch.
    pub(super) fn largest_share(&self) -> f64 {
        let model = self.bottom.model(0);
        let added = model.coefficient_bound(model.rounding() + model.key_switch());
        NOISE_ALLOWANCE / self.wide_modulus() as f64 - added / model.modulus()
    }

    /// The noise of its result. The body and the mask are each rounded like a message, and the sparse secret is at most
    /// its weight at any root.
    pub(super) fn noise(&self) -> Noise {
        let level = self.wide.params().top_level();
        let model = self.wide.model(level);
        Noise {
            engine: self.wide.clone(),
            level,
            deviation: model.bfv_encoding() * (SPARSE_WEIGHT + 1) as f64 + model.key_switch(),
        }
    }

    /// Draws a sparse secret, and forgets it once the two keys are made.
    pub(super) fn keys(&self, key: &SecretKey, entropy: &mut Entropy) -> Result<SparseKeys> {
        let sparse = SecretKey::sparse(&self.wide, entropy);
        let between = |engine: &Engine, from: &SecretKey, to: &SecretKey, entropy: &mut Entropy| {
            let from = from.for_engine(engine)?;
            let to = to.for_engine(engine)?;
            let seed = *entropy.seed();
            let key = SwitchingKey::between(engine, [from.secret(), to.secret()], seed, entropy)?;
            let names = [from, to].map(|key| vec![key.fingerprint()]);
            Ok::<_, Error>(KeySet::new(engine, names, vec![key]))
        };
        Ok(SparseKeys {
            to_sparse: between(&self.bottom, key, &sparse, entropy)?,
            from_sparse: between(&self.wide, &sparse, key, entropy)?,
        })
    }

    /// From a ciphertext of m, one of p^v·m + ε at the top level.
    pub(super) fn apply(&self, input: &Ciphertext, keys: &SparseKeys) -> Result<Ciphertext> {
        let lowest = input.switch_to_engine(&self.bottom)?;
        let sparse = switched(&lowest, &keys.to_sparse)?;
        let [body, mask] = sparse.linear_pair()?;
        let pair = [self.scaled_up(body)?, self.scaled_up(mask)?];
        let raised = sparse.with_pair(pair, 1.0).with_engine(&self.wide);
        switched(&raised, &keys.from_sparse)
    }

    /// A polynomial modulo the lowest prime, rounded to the modulus p^e and then multiplied by Q/p^e.
    fn scaled_up(&self, part: &Poly<Values>) -> Result<Poly<Values>> {
        let prime = i128::from(self.bottom.ring().prime(0).value());
        let modulus = i128::from(self.wide_modulus());
        let round =
            |&residue: &f64| (residue as i128 * modulus + prime / 2).div_euclid(prime) as f64;
        let coefficients = part.clone().into_coefficients();
        let rounded = Vec::from_iter(coefficients.limb(0).iter().map(round));
        let plain = self.wide.encode_coefficients(&rounded, 1.0)?;
        let message = plain.as_message(self.wide.params().top_level())?;
        Ok(message.with_secrecy(false).into_values())
    }
}

/// The ciphertext under the secret that a set of one key leads to.
fn switched(input: &Ciphertext, keys: &KeySet) -> Result<Ciphertext> {
    let engine = input.engine();
    let key = &keys.keys_for(&[input], 1)?[0];
    let [body, mask] = input.linear_pair()?;
    let raised_body = body.multiplied_by_primes(engine.special());
    let pair = key.switch_and_lower(&raised_body, &engine.digits(mask));
    let [_, targets] = keys.names();
    Ok(input.with_pair(pair, 1.0).with_key(targets[0]))
}
