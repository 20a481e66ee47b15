//! Products of ciphertexts.

use cipherblas_base::Result;
use cipherblas_ring::rns::{Basis, Pair, Poly, Values};

use super::facts::Facts;
use super::{Ciphertext, EvaluationKeys, Plaintext};
use crate::usefulness::coarse;

impl Ciphertext {
    /// The product with a plaintext, slot by slot. The scales multiply.
    pub fn multiply_plain(&self, plain: &Plaintext) -> Result<Self> {
        self.engine.check_same(&plain.engine, "the plaintext")?;
        let scale = self.product_scale(plain.scale)?;
        let factor = plain.as_factor(self.basis());
        let product = Self {
            scale,
            ..self.map(|part| part.times(&factor))
        };
        let factor = Facts::of_all([plain.facts.as_ref()])?;
        product.derived(self.operand()?.zip(factor), |stage, (own, factor)| {
            stage.product(own, &factor, true)
        })
    }

    /// Multiplies every slot by one number. Under BFV it is an integer, and under CKKS a rescaling is then due, as after
    /// any product. The result's bound shows its size, to a power of two.
    pub fn multiply_constant(&self, constant: f64) -> Result<Self> {
        self.engine.admit_numbers(&[constant])?;
        let factor_scale = self.engine.factor_scale(self.level())?;
        let scale = self.product_scale(factor_scale)?;
        let factor = (constant * factor_scale).round();
        self.engine.admit_numbers(&[factor])?;
        let product = Self {
            scale,
            ..self.times_integer(factor)
        };
        product.derived(self.operand()?, |stage, own| {
            let magnitude = coarse(constant.abs());
            let product = own.times(magnitude);
            if stage.plain_modulus.is_some() || magnitude == 0.0 {
                return Ok(product);
            }
            let share = 0.5 / factor_scale / magnitude + f64::EPSILON;
            Ok(Facts {
                depth: own.depth.saturating_add(1),
                ..product.distorted(&stage.model, share)
            })
        })
    }

    /// The product, slot by slot. The scales multiply.
    ///
    /// It can be added to, rescaled and decrypted as it is, so a sum of products needs
    /// [`relinearise`](Self::relinearise) only once.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`](cipherblas_base::Error::Mismatch) if the two differ in parameters, key
    /// or layout, [`Error::Limit`](cipherblas_base::Error::Limit) if the product could overflow or drown in
    /// noise, and [`Error::Invalid`](cipherblas_base::Error::Invalid) if a factor is
    /// still to be relinearised.
    pub fn multiply(&self, other: &Self) -> Result<Self> {
        let [own, other] = self.aligned(other, false)?;
        own.multiply_aligned(&other)
    }

    fn multiply_aligned(&self, other: &Self) -> Result<Self> {
        self.check_compatible(other)?;
        let scale = self.product_scale(other.scale)?;
        let (left, right) = (self.linear_pair()?, other.linear_pair()?);
        let [body, mask, square] = match self.engine.plain_modulus() {
            None => self.tensor(left, right),
            Some(plain) => self.scaled_tensor(left, right, plain),
        };
        let product = self.with_pair([body, mask], scale).with_square(square);
        product.derived(
            self.operand()?.zip(other.operand()?),
            |stage, (own, other)| stage.product(own, other, false),
        )
    }

    /// Turns a product back into two polynomials, by one key switch.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`](cipherblas_base::Error::Mismatch) if `keys` belong to another secret, or
    /// have no key for relinearisation.
    pub fn relinearise(&self, keys: &EvaluationKeys) -> Result<Self> {
        keys.check_suit(self)?;
        let Some(square) = &self.square else {
            return Ok(self.clone());
        };
        let switched = keys
            .relinearisation()?
            .switch(None, &self.engine.digits(square));
        let mut pair = self.engine.lower(&switched);
        pair.iter_mut()
            .zip(&self.pair)
            .for_each(|(sum, part)| sum.add(1.0, part));
        self.with_pair(pair, self.scale)
            .derived(self.operand()?, |stage, facts| Ok(stage.switched(facts)))
    }

    /// The scale of a product with a factor at this scale, if there is room for it.
    #[doc(hidden)]
    pub fn product_scale(&self, factor: f64) -> Result<f64> {
        self.engine.check_scale(self.scale * factor)?;
        self.check_room(self.scale * factor, self.level())?;
        Ok(self.scale * factor)
    }

    fn tensor(&self, [a0, a1]: &Pair, [b0, b1]: &Pair) -> [Poly<Values>; 3] {
        let cross =
            Poly::sum_of_products(self.engine.ring(), a0.basis(), None, [[a0, b1], [a1, b0]]);
        [a0.times(b0), cross, a1.times(b1)]
    }

    /// BFV's product, after Halevi, Polyakov and Shoup: the tensor over the integers, times p/Q.
    fn scaled_tensor(&self, left: &Pair, right: &Pair, plain: u64) -> [Poly<Values>; 3] {
        let chain = self.basis();
        let auxiliary = self.engine.auxiliary(self.level(), 1);
        let (left, right) = (widened(left, auxiliary), widened(right, auxiliary));
        self.tensor(&left, &right)
            .map(|part| scaled_down(part, chain, plain))
    }
}

/// A pair with limbs for the `auxiliary` primes too. Its coefficients stay the same integers.
pub(super) fn widened(pair: &Pair, auxiliary: Basis) -> Pair {
    pair.each_ref()
        .map(|part| part.extended(part.basis(), part.basis() | auxiliary))
}

/// A part of a widened product, times p/Q and rounded.
pub(super) fn scaled_down(mut part: Poly<Values>, chain: Basis, plain: u64) -> Poly<Values> {
    part.scale(|_| plain);
    part.divided_by_primes(chain)
        .extended(part.basis() - chain, chain)
}
