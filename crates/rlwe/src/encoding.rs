use cipherblas_base::{Error, Result};
use cipherblas_kernels::{Digit, Isa, Word, pow2};

use crate::sealed::Sealed;

/// How a value maps to a coefficient: the value v becomes round(v · scale · q).
///
/// Values would wrap around at 1/(2 · scale). By default, reals may reach half of that and integers all of it, which
/// leaves no room for a product. For that, declare a lower [limit](Self::with_limit).
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    scale: f64,
    integer_bits: Option<u32>,
    /// `None` if it is unchecked.
    pub(crate) declared: Option<Declared>,
}

/// What the user has said of the values.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Declared {
    pub(crate) limit: Option<f64>,
    pub(crate) norm: Option<f64>,
    pub(crate) tolerance: Option<f64>,
}

/// Two encodings are equal if they give the same coefficients, whatever their limits are.
impl PartialEq for Encoding {
    fn eq(&self, other: &Self) -> bool {
        self.scale == other.scale && self.integer_bits == other.integer_bits
    }
}

impl Encoding {
    /// Approximate reals, where 1 stands for the fraction `scale` of the modulus.
    pub fn real(scale: f64) -> Result<Self> {
        // The limit keeps a step of the widest modulus, divided by the scale, a normal float.
        if !(pow2(-880)..=pow2(880)).contains(&scale) {
            return Err(Error::Invalid(format!(
                "a scale lies in 2^-880..2^880, and {scale:e} does not"
            )));
        }
        Ok(Self {
            scale,
            integer_bits: None,
            declared: Some(Declared::default()),
        })
    }

    /// Signed integers of `bits` bits. Decryption is exact while the noise is under half a step.
    pub fn integer(bits: u32) -> Result<Self> {
        if !(1..=i64::BITS).contains(&bits) {
            return Err(Error::Invalid(format!(
                "integers have 1 to 64 bits, not {bits}"
            )));
        }
        Ok(Self {
            scale: pow2(-(bits as i32)),
            integer_bits: Some(bits),
            declared: Some(Declared::default()),
        })
    }

    /// Declares the largest magnitude of a value. It is public, and encrypting refuses a value past it.
    #[must_use]
    pub fn with_limit(self, limit: f64) -> Self {
        Self {
            declared: Some(Declared {
                limit: Some(limit),
                ..self.declared.unwrap_or_default()
            }),
            ..self
        }
    }

    /// Declares the largest 2-norm of the values at one place in all ciphertexts, which is what a product sums over.
    #[must_use]
    #[doc(hidden)]
    pub fn with_norm(self, norm: f64) -> Self {
        Self {
            declared: Some(Declared {
                norm: Some(norm),
                ..self.declared.unwrap_or_default()
            }),
            ..self
        }
    }

    /// Declares the largest error that a decrypted result may have. By default it is 1% of the result's bound.
    #[must_use]
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self {
            declared: Some(Declared {
                tolerance: Some(tolerance),
                ..self.declared.unwrap_or_default()
            }),
            ..self
        }
    }

    /// This encoding for ciphertexts that carry no bounds. Their products may overflow unnoticed, and only
    /// `decrypt_unchecked` takes them.
    #[must_use]
    pub fn unchecked(self) -> Self {
        Self {
            declared: None,
            ..self
        }
    }

    /// The fraction of the modulus that stands for 1.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// The width of the integers, or `None` for reals.
    pub fn integer_bits(&self) -> Option<u32> {
        self.integer_bits
    }

    /// The encoding of a ciphertext that has been multiplied by weights scaled by 2^`log2`.
    pub fn scaled(self, log2: i32) -> Result<Self> {
        match (self.integer_bits, log2) {
            (_, 0) => Ok(self),
            (None, -1000..=1000) => Self::real(self.scale * pow2(log2)),
            _ => Err(Error::Invalid(format!(
                "this encoding cannot be scaled by 2^{log2}"
            ))),
        }
    }

    /// Refuses values that would wrap or be truncated. It does not branch on any one of them.
    #[doc(hidden)]
    pub fn admit<'a>(&self, values: impl IntoIterator<Item = &'a f64>) -> Result<()> {
        let limit = 0.5 / self.scale;
        let reals = self.integer_bits.is_none();
        let fits = values.into_iter().fold(true, |fits, &value| {
            fits & (value.abs() < limit) & (reals | (value as i64 as f64 == value))
        });
        if !fits {
            let kind = if reals { "finite numbers" } else { "integers" };
            return Err(Error::out_of_bounds(format!(
                "this encoding holds only {kind} below {limit:e} in magnitude"
            )));
        }
        Ok(())
    }
}

/// What decryption yields: `f64` for a real encoding, and `i64` for an integer one.
pub trait Decoded: Copy + Default + Send + Sync + zeroize::DefaultIsZeroes + Sealed {
    #[doc(hidden)]
    const IS_INTEGER: bool;
    #[doc(hidden)]
    fn decode<W: Word>(isa: Isa, encoding: Encoding, phase: &[W], out: &mut [Self]);
}

impl Sealed for f64 {}

impl Decoded for f64 {
    const IS_INTEGER: bool = false;

    fn decode<W: Word>(isa: Isa, encoding: Encoding, phase: &[W], out: &mut [Self]) {
        let whole = Digit {
            skip: 0,
            width: W::BITS,
        };
        isa.digits(phase, whole, whole.unit() / encoding.scale, out);
    }
}

impl Sealed for i64 {}

impl Decoded for i64 {
    const IS_INTEGER: bool = true;

    fn decode<W: Word>(_: Isa, encoding: Encoding, phase: &[W], out: &mut [Self]) {
        let top = Digit {
            skip: 0,
            width: encoding.integer_bits.unwrap_or(i64::BITS),
        };
        for (out, &phase) in out.iter_mut().zip(phase) {
            *out = top.of(phase).low_u64() as i64;
        }
    }
}
