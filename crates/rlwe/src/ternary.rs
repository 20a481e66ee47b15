//! The coefficients of a secret key, whichever modulus it is used with.

use cipherblas_base::{Entropy, Error, Keystream, Result, Seed, derive_seed};
use cipherblas_ring::sample::Sampler;
use zeroize::Zeroizing;

/// The coefficients of a bootstrap's sparse secret that are not zero.
pub const SPARSE_WEIGHT: usize = 32;

pub(crate) type Coefficients = Zeroizing<Vec<i8>>;

pub(crate) fn draw(degree: usize, entropy: &mut Entropy) -> Coefficients {
    expand(degree, &entropy.seed(), 0)
}

/// A secret with exactly `weight` coefficients of ±1, in uniform places. No branch or index depends on those.
pub(crate) fn draw_sparse(degree: usize, weight: usize, entropy: &mut Entropy) -> Coefficients {
    let mut words = Zeroizing::new(vec![[0; 16]; weight]);
    Keystream::new(&entropy.seed(), 0).fill(words.as_flattened_mut());
    let mut coefficients = Zeroizing::new(vec![0i8; degree]);
    for (drawn, &word) in words.iter().enumerate() {
        let word = u128::from_le_bytes(word);
        let sign = 2 * (word & 1) as i8 - 1;
        // The chosen place comes after this many of those that are still zero.
        let mut zeros_before = (((word >> 32) * (degree - drawn) as u128) >> 96) as i32;
        for coefficient in coefficients.iter_mut() {
            let is_zero = 1 - (*coefficient & 1);
            *coefficient += sign * is_zero * i8::from(zeros_before == 0);
            zeros_before -= i32::from(is_zero);
        }
    }
    coefficients
}

/// Further secret number `index` of a key, for the shared-a format. Files depend on this.
pub(crate) fn sibling(coefficients: &[i8], index: usize) -> Coefficients {
    let seed = derive_seed("cipherblas shared-a secrets", [&to_bytes(coefficients)[..]]);
    expand(coefficients.len(), &seed, index)
}

/// The secret in the real ring for a key with these `bytes`. Files depend on this.
pub(crate) fn for_real_ring(bytes: &[u8]) -> Coefficients {
    expand(
        bytes.len(),
        &derive_seed("cipherblas secret in the real ring", [bytes]),
        0,
    )
}

/// The secret of a key for the request with this `nonce`. Files depend on this.
pub(crate) fn for_request(coefficients: &[i8], nonce: &Seed) -> Coefficients {
    let secret = to_bytes(coefficients);
    let seed = derive_seed("cipherblas request secrets", [&secret[..], nonce]);
    expand(coefficients.len(), &seed, 0)
}

fn expand(degree: usize, seed: &Seed, index: usize) -> Coefficients {
    let mut coefficients = Zeroizing::new(vec![0; degree]);
    Sampler::new(degree).ternary(&mut Keystream::new(seed, index as u64), &mut coefficients);
    coefficients
}

pub(crate) fn from_bytes(degree: usize, bytes: &[u8]) -> Result<Coefficients> {
    let ternary = bytes
        .iter()
        .fold(true, |ternary, byte| ternary & (byte.wrapping_add(1) <= 2));
    if !ternary || bytes.len() != degree {
        return Err(Error::malformed(format_args!(
            "a secret key has {degree} ternary values"
        )));
    }
    Ok(Zeroizing::new(
        bytes.iter().map(|&byte| byte as i8).collect(),
    ))
}

pub(crate) fn to_bytes(coefficients: &[i8]) -> Zeroizing<Vec<u8>> {
    Zeroizing::new(
        coefficients
            .iter()
            .map(|&coefficient| coefficient as u8)
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparse_secret_has_its_weight_with_every_place_and_sign_alike() {
        let entropy = &mut Entropy::from_os().unwrap();
        let mut counts = [[0; 2]; 64];
        for _ in 0..4000 {
            let secret = draw_sparse(64, 32, entropy);
            assert_eq!(
                secret.iter().map(|&own| i32::from(own).pow(2)).sum::<i32>(),
                32
            );
            for (count, &own) in counts
                .iter_mut()
                .zip(secret.iter())
                .filter(|(_, own)| **own != 0)
            {
                count[usize::from(own > 0)] += 1;
            }
        }
        // Each count has the mean 1,000 and the deviation 27.4.
        assert!(
            counts
                .as_flattened()
                .iter()
                .all(|count| (780..1220).contains(count)),
            "{counts:?}"
        );
    }
}
