//! Exact ciphertexts in the form of Brakerski, Gentry and Vaikuntanathan, which HElib uses.
//!
//! With the plaintext modulus t, BFV's phase is (Q·m - r)/t + e, where r is the remainder of Q·m by t. Times t, that is
//! t·e - r modulo Q. So the product with t is a BGV ciphertext of -Q·m, and the division by t modulo Q undoes it.

use cipherblas_base::{Error, Fingerprint, Result};
use cipherblas_kernels::Modulus;
use cipherblas_ring::rns::{Coefficients, Poly, Values};

use super::{Ciphertext, Engine};

/// An exact ciphertext whose message lies in the low digits of its phase, as in BGV.
///
/// With the plaintext modulus t, the phase `body + mask·s` of least magnitude modulo Q is [`factor`](Self::factor)
/// times the plaintext, modulo t. Converting in either direction adds no noise.
#[derive(Clone, Debug)]
pub struct BgvCiphertext {
    /// Its polynomials are t times those of BFV's form, and its facts are those of that form.
    scaled: Ciphertext,
    plain: Modulus,
}

fn plain_modulus(engine: &Engine) -> Result<Modulus> {
    engine
        .plain()
        .ok_or_else(|| Error::Invalid("only exact ciphertexts have a form in BGV".into()))
}

/// The product with an integer, which `factor` gives modulo each prime. The facts stay as they are.
fn times(ciphertext: &Ciphertext, factor: impl Fn(Modulus) -> u64) -> Ciphertext {
    let product = ciphertext.map(|part| {
        let mut product = part.clone();
        product.scale(&factor);
        product
    });
    product.with_facts(ciphertext.facts.clone())
}

impl Ciphertext {
    /// This ciphertext in BGV's form, at the same level.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] under CKKS, and for a product that is still to be relinearised.
    pub fn to_bgv(&self) -> Result<BgvCiphertext> {
        let plain = plain_modulus(&self.engine)?;
        self.linear_pair()?;
        Ok(BgvCiphertext {
            scaled: times(self, |_| plain.value()),
            plain,
        })
    }
}

impl BgvCiphertext {
    /// Reverses [`Ciphertext::to_bgv`].
    pub fn to_bfv(&self) -> Ciphertext {
        times(&self.scaled, |prime| prime.invert(self.plain.value()))
    }

    /// The unit by which the plaintext is multiplied in the phase. It is -Q modulo t, so it changes with the level.
    pub fn factor(&self) -> u64 {
        let ring = self.scaled.engine.ring();
        self.plain
            .negate(ring.product(self.scaled.basis(), self.plain))
    }

    /// The coefficients of the body and of the mask: N residues for each prime of its level, from the lowest on.
    ///
    /// Like [`write_unprotected_to`](Ciphertext::write_unprotected_to), these can show how a result was computed.
    pub fn residues(&self) -> [Vec<u64>; 2] {
        self.scaled.pair.each_ref().map(|part| {
            let mut coefficients = part.clone().into_coefficients();
            let limbs = coefficients.limbs_mut();
            limbs
                .flat_map(|(_, prime, limb)| limb.iter().map(move |&x| prime.canonical(x)))
                .collect()
        })
    }

    /// Takes a ciphertext that was made elsewhere, as [`residues`](Self::residues) gives them. Its phase holds `factor`
    /// times the plaintext. `key` is the fingerprint of its secret, and nothing is known of its values.
    ///
    /// A factor other than -Q modulo t multiplies the noise by up to t/2.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] under CKKS, for a factor that is no unit, and for residues that suit no level.
    pub fn from_residues_unchecked(
        engine: &Engine,
        key: Fingerprint,
        factor: u64,
        [body, mask]: [&[u64]; 2],
    ) -> Result<Self> {
        let plain = plain_modulus(engine)?;
        let inverse = plain.invert(factor);
        if plain.mul(factor, inverse) != 1 {
            return Err(Error::Invalid(format!(
                "the factor {factor} has no inverse modulo {}",
                plain.value()
            )));
        }
        if body.len() != mask.len() {
            return Err(Error::Invalid(
                "the body and the mask have different numbers of residues".into(),
            ));
        }
        let given = Self {
            scaled: Ciphertext {
                engine: engine.clone(),
                key,
                scale: 1.0,
                pair: [polynomial(engine, body)?, polynomial(engine, mask)?],
                square: None,
                seed: None,
                facts: None,
            },
            plain,
        };
        let correction = plain.centre(plain.mul(given.factor(), inverse));
        Ok(Self {
            scaled: given.scaled.times_integer(correction),
            plain,
        })
    }
}

fn polynomial(engine: &Engine, residues: &[u64]) -> Result<Poly<Values>> {
    let degree = engine.params().degree();
    let most_limbs = engine.params().top_level() + 1;
    let limbs = residues.len() / degree;
    if !residues.len().is_multiple_of(degree) || !(1..=most_limbs).contains(&limbs) {
        return Err(Error::Invalid(format!(
            "a polynomial has {degree} residues for each of 1 to {most_limbs} primes, not {} in all",
            residues.len()
        )));
    }
    let mut polynomial = Poly::<Coefficients>::zero(engine.ring(), engine.basis(limbs - 1));
    for ((_, prime, limb), given) in polynomial.limbs_mut().zip(residues.chunks(degree)) {
        if given.iter().any(|&residue| residue >= prime.value()) {
            return Err(Error::Invalid(format!(
                "a residue is not below its prime {}",
                prime.value()
            )));
        }
        for (out, &residue) in limb.iter_mut().zip(given) {
            *out = prime.centre(residue);
        }
    }
    Ok(polynomial.into_values())
}
