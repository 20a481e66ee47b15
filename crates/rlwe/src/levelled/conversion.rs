//! Takes the real parts of a ciphertext's complex slots into the real ring of the same degree.
//!
//! The usual ring is Z\[Y\] with Y = X², so both lie in the ring of X. There, Re p = p + p̄ and Im p = -i·(p - p̄) are elements of
//! the real ring, and 2·Re(b + a·s) = 2·Re b + Re a·Re s - Im a·Im s. That is a ciphertext under two secrets, which two keys
//! switch to the real ring's own. Its N real slots hold the N/2 real parts twice over, and four times as large.

use std::fmt;

use cipherblas_base::{Entropy, Error, Result};
use cipherblas_ring::rns::{Basis, Coefficients, Pair, Poly, Values};

use super::ciphertext::Ciphertext;
use super::encryption::Secret;
use super::keys::{Switch, SwitchingKey};
use super::ring::Ring;
use crate::slots::SecretKey;

/// The keys from the real and the imaginary part of a secret of the usual ring.
pub struct ConversionKey {
    ring: Ring,
    keys: [SwitchingKey; 2],
}

/// Re p and Im p for a polynomial p of the usual ring, under the primes of a `basis` that both rings share.
fn parts(
    ring: &Ring,
    basis: Basis,
    source: &Poly<Coefficients>,
    is_secret: bool,
) -> [Poly<Values>; 2] {
    let degree = ring.degree();
    // The coefficient of Y^k, for any k from 0 to 2N. The imaginary unit is Y^(N/2).
    let gathered = |exponent: &dyn Fn(usize) -> usize| {
        let mut poly = Poly::<Coefficients>::zero(ring.rns(), basis).with_secrecy(is_secret);
        for (index, _, limb) in poly.limbs_mut() {
            for (half, out) in limb.iter_mut().step_by(2).enumerate() {
                let exponent = exponent(half) % (2 * degree);
                let sign = if exponent < degree { 1.0 } else { -1.0 };
                *out = sign * source.limb(index)[exponent % degree];
            }
        }
        poly
    };
    [0, degree / 2].map(|turn| {
        let mut part = gathered(&|half| turn + half);
        part.add(1.0, &gathered(&|half| 2 * degree + turn - half));
        part.into_values()
    })
}

impl ConversionKey {
    /// How many times as large the slots become.
    pub const GAIN: f64 = 4.0;

    /// A key for up to this many `limbs`, between two secrets of one degree.
    pub fn generate(from: &SecretKey, to: &Secret, limbs: usize, entropy: &mut Entropy) -> Self {
        let ring = to.ring();
        let basis = Basis::of(0..limbs);
        let source = from.secret().restricted(basis).into_coefficients();
        let keys = parts(ring, basis, &source, true)
            .map(|part| SwitchingKey::between(ring, [&part, &to.values], limbs, entropy));
        Self {
            ring: ring.clone(),
            keys,
        }
    }

    /// The size of a stored key for this many `limbs`.
    pub fn bytes(ring: &Ring, limbs: usize) -> usize {
        2 * SwitchingKey::bytes(ring, limbs)
    }

    /// Appends both keys.
    pub fn write(&self, bytes: &mut Vec<u8>) {
        self.keys.iter().for_each(|key| key.write(bytes));
    }

    /// Reverses [`write`](Self::write).
    ///
    /// # Errors
    ///
    /// It refuses a wrong length, and a residue that is not below its prime.
    pub fn read(ring: &Ring, limbs: usize, bytes: &[u8]) -> Result<Self> {
        let (real, imaginary) = bytes
            .split_at_checked(SwitchingKey::bytes(ring, limbs))
            .ok_or_else(|| Error::malformed("a key has the wrong length"))?;
        // Like a key that relinearises, these apply no automorphism.
        let read = |bytes| SwitchingKey::read(ring, Switch::Relinearisation, limbs, bytes);
        Ok(Self {
            ring: ring.clone(),
            keys: [read(real)?, read(imaginary)?],
        })
    }

    /// The real parts of a `pair` whose primes are the lowest of the real ring. It adds the noise of two key switches.
    pub fn convert(&self, pair: Pair) -> Ciphertext {
        let basis = pair[0].basis();
        let [[mut body, _], [real, mut imaginary]] =
            pair.map(|part| parts(&self.ring, basis, &part.into_coefficients(), false));
        body.scale(|_| 2);
        imaginary.scale(|prime| prime.negate(1));
        let mut sum = self.keys[0].switched(&[body], &real, 0);
        sum.add(&self.keys[1].switched(&[], &imaginary, 0));
        sum
    }
}

impl fmt::Debug for ConversionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ConversionKey(..)")
    }
}
