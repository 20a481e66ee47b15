//! Signed bounds on every entry of a value.

/// The least and the largest value. Each operation rounds outwards, so the true values stay inside.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub(crate) const ZERO: Self = Self::point(0.0);

    pub const fn new([low, high]: [f64; 2]) -> Self {
        Self { low, high }
    }

    pub(crate) const fn point(value: f64) -> Self {
        Self::new([value; 2])
    }

    pub(crate) fn symmetric(magnitude: f64) -> Self {
        Self::new([-magnitude, magnitude])
    }

    pub fn magnitude(self) -> f64 {
        self.high.max(-self.low)
    }

    pub fn ends(self) -> [f64; 2] {
        [self.low, self.high]
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    /// The least interval that holds this one and zero.
    pub fn with_zero(self) -> Self {
        Self::new([self.low.min(0.0), self.high.max(0.0)])
    }

    /// The part of this interval that is within ±`magnitude`.
    pub(crate) fn within(self, magnitude: f64) -> Self {
        Self::new([self.low, self.high].map(|end| end.max(-magnitude).min(magnitude)))
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        let low = self.low + other.low;
        let high = self.high + other.high;
        // A sum that gives zero is exact.
        Self {
            low: if low == 0.0 { low } else { low.next_down() },
            high: if high == 0.0 { high } else { high.next_up() },
        }
    }

    pub(crate) fn times(self, other: Self) -> Self {
        let mut product = Self::new([f64::INFINITY, f64::NEG_INFINITY]);
        for left in [self.low, self.high] {
            for right in [other.low, other.high] {
                let corner = if left == 0.0 || right == 0.0 {
                    Self::ZERO
                } else {
                    Self::point(left * right).rounded_outwards()
                };
                product.low = product.low.min(corner.low);
                product.high = product.high.max(corner.high);
            }
        }
        product
    }

    /// The interval of a value times itself, which is never negative.
    pub(crate) fn squared(self) -> Self {
        let product = self.times(self);
        Self::new([product.low.max(0.0), product.high])
    }

    /// The reciprocals of an interval that excludes zero.
    pub(crate) fn reciprocal(self) -> Self {
        Self::new([self.high.recip(), self.low.recip()]).rounded_outwards()
    }

    fn rounded_outwards(self) -> Self {
        Self::new([self.low.next_down(), self.high.next_up()])
    }
}

#[cfg(test)]
mod tests {
    use super::Interval;

    #[test]
    fn a_square_is_not_negative_and_a_zero_factor_gives_zero() {
        let signed = Interval::new([-3.0, 2.0]);
        assert_eq!(signed.squared().low, 0.0);
        assert!(signed.times(signed).low <= -6.0);
        assert_eq!(signed.times(Interval::ZERO), Interval::ZERO);
    }

    #[test]
    fn a_product_that_underflows_is_not_taken_for_zero() {
        let tiny = Interval::point(1e-200);
        assert!(tiny.times(tiny).high > 0.0);
    }
}
