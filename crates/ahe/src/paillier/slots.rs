//! Many signed values in one plaintext: V = Σ v_j·2^(w·j), with V modulo N for a negative sum.
//! Nothing branches on a value.

use crypto_bigint::{Odd, U3072};
use zeroize::Zeroizing;

use crate::Bounds;
use crate::cryptosystem::NOT_FOUND;

#[derive(Clone, Copy)]
pub(super) struct Slots {
    /// w, from 1 to 64.
    width: usize,
}

impl Slots {
    pub(super) fn new(bounds: Bounds) -> Self {
        Self {
            width: 65 - bounds.capacity().leading_zeros().max(1) as usize,
        }
    }

    /// Two bits stay free, so that the packed sum is well below N.
    pub(super) fn count(self) -> usize {
        (U3072::BITS as usize - 2) / self.width
    }

    /// Each value plus half a slot, which is not negative, side by side.
    fn raised(self, values: impl Iterator<Item = i64>) -> Zeroizing<U3072> {
        let mut bytes = Zeroizing::new([0; U3072::BYTES + 16]);
        for (start, value) in (0..).step_by(self.width).zip(values) {
            let field = u128::from((value as u64).wrapping_add(self.half())) << (start % 8);
            bytes[start / 8..]
                .iter_mut()
                .zip(field.to_le_bytes())
                .for_each(|(byte, bits)| *byte |= bits);
        }
        Zeroizing::new(U3072::from_le_slice(&bytes[..U3072::BYTES]))
    }

    fn half(self) -> u64 {
        1 << (self.width - 1)
    }

    pub(super) fn pack(self, values: &[i64], modulus: &Odd<U3072>) -> Zeroizing<U3072> {
        let halves = self.raised(values.iter().map(|_| 0));
        Zeroizing::new(
            self.raised(values.iter().copied())
                .sub_mod(&halves, modulus.as_nz_ref()),
        )
    }

    /// If anything is left above the last slot, no value is found.
    pub(super) fn unpack(self, plaintext: &U3072, modulus: &Odd<U3072>, values: &mut [i64]) {
        let halves = self.raised(values.iter().map(|_| 0));
        let mut rest = Zeroizing::new(plaintext.add_mod(&halves, modulus.as_nz_ref()));
        for value in &mut *values {
            let field = u64::from(rest.resize::<{ crypto_bigint::U64::LIMBS }>());
            *value = (field & u64::MAX >> (64 - self.width)).wrapping_sub(self.half()) as i64;
            // The time of this shift depends on its length alone.
            *rest = rest.unbounded_shr_vartime(self.width as u32);
        }
        if *rest != U3072::ZERO {
            values.fill(NOT_FOUND);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slots(capacity: u64) -> Slots {
        Slots::new(Bounds::new(0, capacity).unwrap())
    }

    #[test]
    fn a_worked_example_holds() {
        let slots = slots(127);
        let modulus = Odd::new(U3072::MAX).unwrap();
        let mut values = [0; 3];
        assert_eq!(*slots.pack(&[3, -2, 5], &modulus), U3072::from_u32(327_171));
        assert_eq!(*slots.pack(&[-1, 4, 0], &modulus), U3072::from_u32(1023));
        slots.unpack(&U3072::from_u32(651_273), &modulus, &mut values);
        assert_eq!(values, [9, -16, 10]);
        slots.unpack(&U3072::from_u32(1 << 24), &modulus, &mut values);
        assert_eq!(values, [NOT_FOUND; 3]);
    }

    #[test]
    fn full_slots_of_every_width_survive() {
        assert_eq!(slots(1 << 23).count(), 122);
        let least_modulus = Odd::new((U3072::ONE << 3071u32) | U3072::ONE).unwrap();
        for capacity in (0..64).map(|bits| i64::MAX >> bits) {
            let slots = slots(capacity as u64);
            for pattern in [[1, 1], [-1, -1], [1, -1]] {
                let values: Vec<i64> = (0..slots.count())
                    .map(|at| pattern[at % 2] * capacity)
                    .collect();
                let mut unpacked = vec![0; values.len()];
                slots.unpack(
                    &slots.pack(&values, &least_modulus),
                    &least_modulus,
                    &mut unpacked,
                );
                assert_eq!(unpacked, values);
            }
        }
    }
}
