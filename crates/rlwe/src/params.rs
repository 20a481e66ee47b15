use cipherblas_base::{Result, Security};

use crate::security;

/// Larger degrees would add nothing to a modulus that ends at 2^128.
const LARGEST_DEGREE: usize = 16384;

/// A ring degree N and a modulus q = 2^`log_q` that are known to be secure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Params {
    degree: usize,
    log_q: u32,
    security: Security,
}

impl Params {
    /// Checks the pair against the security table.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`](cipherblas_base::Error::Invalid) if the pair does not reach `security`.
    /// The message lists the largest pairs that do.
    pub fn new(degree: usize, log_q: u32, security: Security) -> Result<Self> {
        let security = security::level(degree, log_q, security, Self::largest)?;
        Ok(Self {
            degree,
            log_q,
            security,
        })
    }

    /// Each ring degree that can reach `security`, with its largest log2 q.
    pub fn largest(security: Security) -> impl Iterator<Item = (usize, u32)> {
        let rings = security::largest(security).filter(|&(degree, _)| degree <= LARGEST_DEGREE);
        rings.map(|(degree, log_q)| (degree, log_q.min(u128::BITS)))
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
