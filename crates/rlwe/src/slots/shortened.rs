//! Engines for the lower levels of a chain, whose keys are smaller and quicker to make.

use cipherblas_base::{Error, Result};
use cipherblas_ring::rns::{Poly, Values};

use super::{Ciphertext, Engine, SecretKey};

impl Engine {
    /// Refuses a `short` engine that is neither this one nor [shortened](Self::up_to_level) from it. The exponent of its
    /// plaintext modulus may differ.
    fn check_shortens_to(&self, short: &Self) -> Result<()> {
        let own = self.params();
        let other = short.params();
        if self.plain_prime() == short.plain_prime()
            && self.hypercube() == short.hypercube()
            && own.chain().starts_with(&other.chain())
            && own.special().starts_with(&other.special())
        {
            return Ok(());
        }
        Err(Error::Mismatch(
            "that engine does not have the lowest primes of this one; make it with `Engine::up_to_level`".into(),
        ))
    }
}

impl SecretKey {
    /// This secret in an engine from [`Engine::up_to_level`], or in one modulo another power of the plaintext prime. The
    /// keys that it makes have only that engine's primes.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] for any other engine.
    pub fn for_engine(&self, short: &Engine) -> Result<Self> {
        self.engine.check_shortens_to(short)?;
        Self::from_bytes_unchecked(short, self.fingerprint, &self.to_bytes())
    }
}

impl Ciphertext {
    /// Switches the modulus down to that of an engine from [`Engine::up_to_level`], and moves to that engine.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] for any other engine, and [`Error::Limit`] if its primes cannot hold the values.
    pub fn switch_to_engine(&self, short: &Engine) -> Result<Self> {
        self.engine.check_shortens_to(short)?;
        if self.engine.plain() != short.plain() {
            return Err(Error::Mismatch(
                "that engine has another plaintext modulus".into(),
            ));
        }
        let level = self.level().min(short.params().top_level());
        let lower = self.switch_to_level(level)?;
        // The chains of both rings have the same numbers and the same transforms.
        let copy = |part: &Poly<Values>| {
            let mut copy = Poly::zero(short.ring(), part.basis());
            for (index, _, limb) in copy.limbs_mut() {
                limb.copy_from_slice(part.limb(index));
            }
            copy
        };
        let mut moved = lower.map(copy).with_engine(short);
        moved.engine.rules = self.engine.rules;
        Ok(moved.with_facts(lower.facts))
    }
}
