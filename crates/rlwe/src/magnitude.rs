//! Products of primes, kept as logarithms.

use cipherblas_kernels::pow2;

/// A positive number, as the whole part of its base-2 logarithm and a fraction from 1 up to 2.
///
/// A modulus can have 1,747 bits, and an `f64` is infinite past 1,024. This keeps the precision of
/// an `f64` at any size, and needs no logarithm function, whose bits differ between platforms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Magnitude {
    exponent: i32,
    fraction: f64,
}

impl Magnitude {
    pub(crate) const ONE: Self = Self {
        exponent: 0,
        fraction: 1.0,
    };

    /// `value` is positive and normal.
    pub(crate) fn of(value: f64) -> Self {
        let exponent = (value.to_bits() >> 52) as i32 - 1023;
        Self {
            exponent,
            fraction: value / pow2(exponent),
        }
    }

    pub(crate) fn product(factors: impl IntoIterator<Item = f64>) -> Self {
        factors
            .into_iter()
            .map(Self::of)
            .fold(Self::ONE, Self::times)
    }

    pub(crate) fn times(self, other: Self) -> Self {
        Self::of(self.fraction * other.fraction).shifted(self.exponent + other.exponent)
    }

    pub(crate) fn over(self, other: Self) -> Self {
        Self::of(self.fraction / other.fraction).shifted(self.exponent - other.exponent)
    }

    /// This number times 2^`bits`.
    pub(crate) fn shifted(self, bits: i32) -> Self {
        Self {
            exponent: self.exponent + bits,
            ..self
        }
    }

    /// The bits of its whole part.
    pub(crate) fn bits(self) -> u32 {
        (self.exponent + 1).max(0) as u32
    }

    /// Infinite above the range of `f64`, and the least normal number below it.
    pub(crate) fn value(self) -> f64 {
        match self.exponent {
            1024.. => f64::INFINITY,
            ..-1022 => f64::MIN_POSITIVE,
            exponent => self.fraction * pow2(exponent),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_right_past_the_range_of_floats() {
        let prime = 1_125_899_906_826_241.0;
        let modulus = Magnitude::product([prime; 35]);
        assert_eq!(modulus.bits(), 1750);
        assert_eq!(modulus.value(), f64::INFINITY);
        let ratio = modulus.over(Magnitude::product([prime; 33])).value();
        assert!((ratio / (prime * prime) - 1.0).abs() < 1e-14);
        assert_eq!(
            Magnitude::product([prime; 3]).value(),
            prime * prime * prime
        );
    }
}
