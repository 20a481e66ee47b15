//! Numbers modulo p = 2^255 - 19 as signed limbs of nearly equal widths.
//!
//! The count of limbs is even, so the middle one starts at bit 128.

/// log2 of the unit of this limb.
pub(super) const fn exponent<const LIMBS: usize>(limb: usize) -> i32 {
    (255 * limb).div_ceil(LIMBS) as i32
}

/// The bits from this limb's unit to that of the next.
pub(super) const fn width<const LIMBS: usize>(limb: usize) -> i32 {
    exponent::<LIMBS>(limb + 1) - exponent::<LIMBS>(limb)
}

/// A little-endian number as its high and its low half.
pub(super) fn halves(bytes: [u8; 32]) -> [u128; 2] {
    let [low, high] = bytemuck::cast::<_, [[u8; 16]; 2]>(bytes).map(u128::from_le_bytes);
    [high, low]
}

/// The limbs of `high`·2^128 + `low`, less its bit 255. Each is at most half the next one's unit
/// in magnitude, and the first may pass that by 19.
pub(super) const fn split<const LIMBS: usize>([high, low]: [u128; 2]) -> [i64; LIMBS] {
    let mut limbs = [0; LIMBS];
    let mut carry = 0;
    let mut at = 0;
    while at < LIMBS {
        let width = width::<LIMBS>(at);
        let half = if at < LIMBS / 2 { low } else { high };
        let bits = (half >> (exponent::<LIMBS>(at) % 128)) as i64;
        let digit = (bits & ((1 << width) - 1)) + carry;
        carry = (digit + (1 << (width - 1))) >> width;
        limbs[at] = digit - (carry << width);
        at += 1;
    }
    limbs[0] += 19 * carry;
    limbs
}

/// The least residue, in little-endian bytes, of a number that is below p in magnitude.
pub(super) fn join<const LIMBS: usize>(mut limbs: [i64; LIMBS]) -> [u8; 32] {
    // For a negative number, the first pass adds 2^255 and borrows -1. The second pass then takes
    // away 19, so that p was added in all.
    let mut borrow = 0;
    for _ in 0..2 {
        borrow *= 19;
        for (at, limb) in limbs.iter_mut().enumerate() {
            let width = width::<LIMBS>(at);
            let sum = *limb + borrow;
            borrow = sum >> width;
            *limb = sum & ((1 << width) - 1);
        }
    }
    let mut halves = [0u128; 2];
    for (at, limb) in limbs.into_iter().enumerate() {
        halves[at / (LIMBS / 2)] |= (limb as u128) << (exponent::<LIMBS>(at) % 128);
    }
    bytemuck::cast(halves.map(u128::to_le_bytes))
}
