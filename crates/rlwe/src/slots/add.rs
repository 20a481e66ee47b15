//! Sums of ciphertexts.

use std::borrow::Cow;

use cipherblas_base::Result;
use cipherblas_ring::rns::Poly;

use super::ciphertext::check_scales;
use super::facts::Facts;
use super::{Ciphertext, Plaintext};
use crate::usefulness::coarse;

impl Ciphertext {
    /// The sum, slot by slot.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`](cipherblas_base::Error::Mismatch) if the two differ in parameters, key or layout, and
    /// [`Error::Limit`](cipherblas_base::Error::Limit) if the sum could overflow or drown in noise.
    pub fn add(&self, other: &Self) -> Result<Self> {
        self.add_signed(1.0, other)
    }

    /// The difference, slot by slot.
    pub fn subtract(&self, other: &Self) -> Result<Self> {
        self.add_signed(-1.0, other)
    }

    /// The negative of every slot.
    #[must_use]
    pub fn negate(&self) -> Self {
        let negative = self.map(|part| {
            let mut negative = part.clone();
            negative.scale(|prime| prime.negate(1));
            negative
        });
        negative.with_facts(self.facts.clone())
    }

    fn add_signed(&self, sign: f64, other: &Self) -> Result<Self> {
        let [own, other] = self.aligned(other, true)?;
        own.check_summand(&other)?;
        let mut sum = own.map(Poly::clone);
        sum.pair
            .iter_mut()
            .zip(&other.pair)
            .for_each(|(sum, part)| sum.add(sign, part));
        if let Some(square) = &other.square {
            let zero = || Poly::zero(own.engine.ring(), own.basis());
            sum.square.get_or_insert_with(zero).add(sign, square);
        }
        sum.derived(own.operand()?.zip(other.operand()?), |_, (own, other)| {
            own.plus(other)
        })
    }

    /// The sum with a plaintext, which is brought to this ciphertext's scale.
    pub fn add_plain(&self, plain: &Plaintext) -> Result<Self> {
        self.engine.check_same(&plain.engine, "the plaintext")?;
        let plain = match check_scales(self.scale, plain.scale) {
            Ok(()) => Cow::Borrowed(plain),
            Err(_) if self.facts.is_some() && plain.facts.is_some() => {
                Cow::Owned(plain.at_scale(self.scale)?)
            }
            Err(mismatch) => return Err(mismatch),
        };
        let term = Facts::of_all([plain.facts.as_ref()])?;
        let mut sum = self
            .map(Poly::clone)
            .derived(self.operand()?.zip(term), |_, (own, term)| own.plus(&term))?;
        sum.pair[0].add(1.0, &plain.as_message(self.level())?.into_values());
        Ok(sum)
    }

    /// Adds one number to every slot. Under BFV it is an integer. The result's bound shows its size, to a power of two.
    pub fn add_constant(&self, constant: f64) -> Result<Self> {
        let mut coefficients = vec![0.0; self.engine.params().degree()];
        coefficients[0] = constant;
        let mut plain = self
            .engine
            .unchecked()
            .encode_coefficients(&coefficients, self.scale)?;
        if let Some(own) = &self.facts {
            own.layout.check_multiplies()?;
            plain.facts = Some(
                self.stage()
                    .rounded(&Facts::new(coarse(constant.abs()), own.layout.clone())),
            );
        }
        self.add_plain(&plain)
    }
}
