use cipherblas_base::{Error, Result, Security};

/// The largest log2 q at 128, 192 and 256 bits of classical security, for a uniform ternary
/// secret and error width 3.19, after the 2024 *Security Guidelines for Implementing Homomorphic
/// Encryption*. Larger degrees would add nothing to a modulus that ends at 2^128.
const LARGEST_LOG_Q: [(usize, [u32; 3]); 5] = [
    (1024, [26, 0, 0]),
    (2048, [53, 36, 27]),
    (4096, [106, 73, 56]),
    (8192, [214, 147, 114]),
    (16384, [430, 297, 230]),
];
const LEVELS: [Security; 3] = [Security::Bits128, Security::Bits192, Security::Bits256];

/// A ring degree N and a modulus q = 2^`log_q` that are known to be secure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Params {
    degree: usize,
    log_q: u32,
    security: Security,
}

impl Params {
    /// Checks the pair against the security table.
    pub fn new(degree: usize, log_q: u32, security: Security) -> Result<Self> {
        let reached = LEVELS.into_iter().rev().find(|&level| {
            Self::largest(level).any(|top| top.0 == degree && (1..=top.1).contains(&log_q))
        });
        match reached {
            Some(level) if level >= security => Ok(Self { degree, log_q, security: level }),
            _ => Err(Error::Invalid(format!(
                "ring degree {degree} with a {log_q}-bit modulus does not give {}-bit security; \
                 the largest (degree, bits) that do are {:?}",
                security.bits(),
                Self::largest(security).collect::<Vec<_>>()
            ))),
        }
    }

    /// Each ring degree that can reach `security`, with its largest log2 q.
    pub fn largest(security: Security) -> impl Iterator<Item = (usize, u32)> {
        let column = LEVELS.iter().position(|&level| level == security);
        LARGEST_LOG_Q
            .into_iter()
            .filter_map(move |(degree, limits)| Some((degree, limits[column?].min(u128::BITS))))
            .filter(|&(_, log_q)| log_q > 0)
    }

    /// The ring degree N, which is the most values that one ciphertext holds.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// log2 of the modulus.
    pub fn log_q(&self) -> u32 {
        self.log_q
    }

    /// The highest level that these parameters reach.
    pub fn security(&self) -> Security {
        self.security
    }

    /// Whether a coefficient needs 128 bits, which is slower than 64.
    pub fn is_wide(&self) -> bool {
        self.log_q > u64::BITS
    }
}

/// Runs `$body` with `$word` naming the narrowest type that holds a coefficient under `$params`.
#[doc(hidden)]
#[macro_export]
macro_rules! with_word {
    ($params:expr, $word:ident => $body:expr) => {
        if $params.is_wide() {
            type $word = u128;
            $body
        } else {
            type $word = u64;
            $body
        }
    };
}
