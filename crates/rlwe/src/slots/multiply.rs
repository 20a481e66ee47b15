//! Products of ciphertexts.

use cipherblas_base::Result;
use cipherblas_ring::rns::{Basis, Pair, Poly, Values};

use super::{Ciphertext, EvaluationKeys, Plaintext};

impl Ciphertext {
    /// The product with a plaintext, slot by slot. The scales multiply.
    pub fn multiply_plain(&self, plain: &Plaintext) -> Result<Self> {
        self.engine.check_same(&plain.engine, "the plaintext")?;
        let scale = self.product_scale(plain.scale)?;
        let factor = plain.as_factor(self.basis());
        Ok(Self {
            scale,
            ..self.map(|part| part.times(&factor))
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
    /// or level, [`Error::Limit`](cipherblas_base::Error::Limit) if the modulus has no room for the
    /// scale of the product, and [`Error::Invalid`](cipherblas_base::Error::Invalid) if a factor is
    /// still to be relinearised.
    pub fn multiply(&self, other: &Self) -> Result<Self> {
        self.check_compatible(other)?;
        let scale = self.product_scale(other.scale)?;
        let (left, right) = (self.linear_pair()?, other.linear_pair()?);
        let [body, mask, square] = match self.engine.plain_modulus() {
            None => self.tensor(left, right),
            Some(plain) => self.scaled_tensor(left, right, plain),
        };
        Ok(Self {
            square: Some(square),
            ..self.with_pair([body, mask], scale)
        })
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
        Ok(self.with_pair(pair, self.scale))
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
