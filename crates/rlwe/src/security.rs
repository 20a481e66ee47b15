//! The largest log2 q at 128, 192 and 256 bits of classical security, for a uniform ternary
//! secret and error width 3.19, after the 2024 *Security Guidelines for Implementing Homomorphic
//! Encryption*.

use cipherblas_base::{Error, Result, Security};

const LARGEST_LOG_Q: [(usize, [u32; 3]); 7] = [
    (1024, [26, 0, 0]),
    (2048, [53, 36, 27]),
    (4096, [106, 73, 56]),
    (8192, [214, 147, 114]),
    (16384, [430, 297, 230]),
    (32768, [868, 597, 462]),
    (65536, [1747, 1199, 929]),
];
const LEVELS: [Security; 3] = [Security::Bits128, Security::Bits192, Security::Bits256];

/// Each ring degree that can reach `security`, with its largest log2 q.
pub(crate) fn largest(security: Security) -> impl Iterator<Item = (usize, u32)> {
    let column = LEVELS.iter().position(|&level| level == security);
    LARGEST_LOG_Q
        .into_iter()
        .filter_map(move |(degree, limits)| Some((degree, limits[column?])))
        .filter(|&(_, log_q)| log_q > 0)
}

/// The highest level that the pair reaches, if that is at least `required`. `largest` is the part
/// of the table that the caller supports.
pub(crate) fn level<T: Iterator<Item = (usize, u32)>>(
    degree: usize,
    log_q: u32,
    required: Security,
    largest: impl Fn(Security) -> T,
) -> Result<Security> {
    let admits = |(top_degree, top)| top_degree == degree && (1..=top).contains(&log_q);
    let reached = LEVELS
        .into_iter()
        .rev()
        .find(|&level| largest(level).any(admits));
    reached.filter(|&level| level >= required).ok_or_else(|| {
        Error::Invalid(format!(
            "ring degree {degree} with a {log_q}-bit modulus does not give {}-bit security; \
             the largest (degree, bits) that do are {:?}",
            required.bits(),
            largest(required).collect::<Vec<_>>()
        ))
    })
}

/// The highest level that a ring degree reaches with a modulus of this many bits.
pub fn security_of(degree: usize, log_q: u32) -> Result<Security> {
    level(degree, log_q, Security::default(), largest)
}

/// Refuses a ring whose level of security would fall if the server were shown blurred results. Those cost as much as
/// one bit of modulus.
pub(crate) fn check_spare_bit(degree: usize, log_q: u32, level: Security) -> Result<()> {
    if security_of(degree, log_q + 1).is_ok_and(|reached| reached >= level) {
        return Ok(());
    }
    Err(Error::Limit(format!(
        "a result that may be shown needs a modulus one bit below the security table, and these {log_q} bits leave \
         none; take {} bits, or call `decrypt_private` if no result ever leaves the key's holder",
        log_q - 1
    )))
}
