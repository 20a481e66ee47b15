//! The coefficients of a secret key, whichever modulus it is used with.

use cipherblas_base::{Entropy, Error, Keystream, Result, Seed, derive_seed};
use cipherblas_ring::sample::Sampler;
use zeroize::Zeroizing;

pub(crate) type Coefficients = Zeroizing<Vec<i8>>;

pub(crate) fn draw(degree: usize, entropy: &mut Entropy) -> Coefficients {
    expand(degree, &entropy.seed(), 0)
}

/// Further secret number `index` of a key, for the shared-a format. Files depend on this.
pub(crate) fn sibling(coefficients: &[i8], index: usize) -> Coefficients {
    let seed = derive_seed("cipherblas shared-a secrets", [&to_bytes(coefficients)[..]]);
    expand(coefficients.len(), &seed, index)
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
