//! Constant-time multiples of a fixed point, four bits at a time.

use subtle::{Choice, ConstantTimeEq};

use super::curve::Point;

/// Window i holds 0 to 15 times 16^i times the point.
pub(crate) struct Comb<P>(Vec<[P; 16]>);

impl<P: Point> Comb<P> {
    /// For scalars of up to this many bits.
    pub(super) fn new(mut point: P, bits: u32) -> Self {
        let window = |_| {
            let mut next = P::default();
            let multiples = [(); 16].map(|()| {
                let multiple = next;
                next = next + point;
                multiple
            });
            point = next;
            multiples
        };
        Self((0..bits.div_ceil(4)).map(window).collect())
    }

    /// The multiple for these base-16 digits, the lowest first.
    pub(super) fn times(&self, digits: impl Iterator<Item = u8>) -> P {
        self.0
            .iter()
            .zip(digits)
            .fold(P::default(), |sum, (window, digit)| {
                let mut term = P::default();
                for (candidate, multiple) in (0u8..).zip(window).skip(1) {
                    term.conditional_assign(multiple, candidate.ct_eq(&digit));
                }
                sum + term
            })
    }

    /// The multiple for a value up to `bound` in magnitude. The time depends on the bound alone.
    pub(super) fn times_signed(&self, value: i64, bound: u64) -> P {
        let sign = value >> 63;
        let magnitude = (value ^ sign).wrapping_sub(sign) as u64;
        let shifts = (0..u64::BITS - bound.leading_zeros()).step_by(4);
        let multiple = self.times(shifts.map(|shift| (magnitude >> shift) as u8 & 15));
        P::conditional_select(&multiple, &-multiple, Choice::from(sign as u8 & 1))
    }
}
