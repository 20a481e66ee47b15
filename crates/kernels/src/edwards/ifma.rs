//! The field in five unsigned limbs of 51 bits, for AVX-512's 52-bit integer multiply-add.
//!
//! That instruction reads only 52 bits of a factor, so every operation here carries its result. A
//! carried limb is below 2^51 + 2^18.

use std::arch::x86_64::*;
use std::array::from_fn;
use std::hint::black_box;

use super::field::{Arithmetic, Bytes, D, Field, unroll};

const MASK: u64 = (1 << 51) - 1;

/// Eight elements.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Integers([[u64; 8]; 5]);

/// The limbs of a number in two halves, less its bit 255.
const fn split([high, low]: [u128; 2]) -> [u64; 5] {
    let [a, b, c] = [
        low as u64,
        (low >> 51) as u64,
        (low >> 102 | high << 26) as u64,
    ];
    [
        a & MASK,
        b & MASK,
        c & MASK,
        (high >> 25) as u64 & MASK,
        (high >> 76) as u64 & MASK,
    ]
}

impl Integers {
    const fn constant(halves: [u128; 2]) -> Self {
        let [a, b, c, d, e] = split(halves);
        Self([[a; 8], [b; 8], [c; 8], [d; 8], [e; 8]])
    }

    #[inline(always)]
    fn limb(&self, at: usize) -> Limb {
        Limb(bytemuck::cast(self.0[at]))
    }

    /// Carries all limbs at once. Each passes on less than 2^13, and 2^255 = 19 modulo p.
    #[inline(always)]
    fn carried(limbs: [Limb; 5]) -> Self {
        let mut carried = Self::ZERO;
        unroll!(at in 5 {
            let own = limbs[at].low_bits();
            let carry = limbs[(at + 4) % 5].high_bits();
            let sum = if at == 0 { own.add_low(carry, Limb::splat(19)) } else { own.add(carry) };
            carried.0[at] = bytemuck::cast(sum.0);
        });
        carried
    }
}

impl Field for Integers {
    type Factor = Self;

    const LANES: usize = 8;
    const ZERO: Self = Self([[0; 8]; 5]);
    const ONE: Self = Self::constant([0, 1]);
    const D: Self = Self::constant(D);

    fn from_bytes(bytes: &Bytes) -> Self {
        let lanes = bytes.map(|bytes| {
            let [low, high] = bytemuck::cast::<_, [[u8; 16]; 2]>(bytes).map(u128::from_le_bytes);
            split([high, low])
        });
        Self(from_fn(|limb| lanes.map(|limbs| limbs[limb])))
    }

    fn to_bytes(self) -> Bytes {
        from_fn(|lane| {
            // The value is below 2p, and is p or more just if adding 19 reaches 2^255.
            let limbs = self.0.map(|limb| limb[lane]);
            let mut carry = 19 * limbs.iter().fold(19, |carry, limb| (limb + carry) >> 51);
            let [a, b, c, d, e] = limbs.map(|limb| {
                let sum = limb + carry;
                carry = sum >> 51;
                u128::from(sum & MASK)
            });
            let halves = [a | b << 51 | c << 102, c >> 26 | d << 25 | e << 76];
            bytemuck::cast(halves.map(u128::to_le_bytes))
        })
    }

    #[inline(always)]
    fn select(&self, other: &Self, chosen: u8) -> Self {
        let masks: [u64; 8] = black_box(from_fn(|at| u64::from(chosen >> at & 1).wrapping_neg()));
        let mut selected = *self;
        for (own, other) in selected.0.iter_mut().zip(&other.0) {
            for lane in 0..8 {
                own[lane] ^= (own[lane] ^ other[lane]) & masks[lane];
            }
        }
        selected
    }
}

/// One limb of eight elements. As an [`Arithmetic`] it is named only where IFMA has been found.
#[derive(Clone, Copy)]
pub(super) struct Limb(__m512i);

impl Limb {
    #[inline(always)]
    fn splat(value: u64) -> Self {
        Self(bytemuck::cast([value; 8]))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: this type is used only where `Ifma` has found the features.
        Self(unsafe { _mm512_add_epi64(self.0, other.0) })
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm512_sub_epi64(self.0, other.0) })
    }

    #[inline(always)]
    fn times_19(self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm512_mullo_epi64(self.0, Self::splat(19).0) })
    }

    #[inline(always)]
    fn low_bits(self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm512_and_si512(self.0, Self::splat(MASK).0) })
    }

    #[inline(always)]
    fn high_bits(self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm512_srli_epi64::<51>(self.0) })
    }

    /// Adds the low 52 bits of a product.
    #[inline(always)]
    fn add_low(self, a: Self, b: Self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm512_madd52lo_epu64(self.0, a.0, b.0) })
    }

    /// Adds the rest of it.
    #[inline(always)]
    fn add_high(self, a: Self, b: Self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm512_madd52hi_epu64(self.0, a.0, b.0) })
    }
}

/// As `Isa::spin`.
#[inline(always)]
pub(super) fn spin(rounds: usize) -> usize {
    let (factor, mut chains) = black_box((Limb::splat(3), [Limb::splat(1); 16]));
    for _ in 0..rounds {
        unroll!(at in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] {
            chains[at] = chains[at].add_low(chains[at], factor);
        });
    }
    rounds * black_box(chains).len() * Integers::LANES
}

/// The ten columns of a product, in two parts. A high part counts twice, because it starts one bit
/// above its column.
struct Columns {
    low: [Limb; 10],
    high: [Limb; 10],
}

impl Columns {
    #[inline(always)]
    fn zero() -> Self {
        Self {
            low: [Limb::splat(0); 10],
            high: [Limb::splat(0); 10],
        }
    }

    #[inline(always)]
    fn add_product(&mut self, at: usize, a: Limb, b: Limb) {
        self.low[at] = self.low[at].add_low(a, b);
        self.high[at + 1] = self.high[at + 1].add_high(a, b);
    }

    #[inline(always)]
    fn column(&self, at: usize) -> Limb {
        self.low[at].add(self.high[at]).add(self.high[at])
    }

    /// A column is below 5·2^52 + 10·2^51 < 2^56, so twenty of them fit a lane.
    #[inline(always)]
    fn reduce(&self) -> Integers {
        let mut limbs = [Limb::splat(0); 5];
        unroll!(at in 5 { limbs[at] = self.column(at).add(self.column(at + 5).times_19()) });
        Integers::carried(limbs)
    }
}

impl Arithmetic<Integers> for Limb {
    #[inline(always)]
    fn add(a: &Integers, b: &Integers) -> Integers {
        let mut limbs = [Self::splat(0); 5];
        unroll!(at in 5 { limbs[at] = a.limb(at).add(b.limb(at)) });
        Integers::carried(limbs)
    }

    /// Each limb of 2p is above any carried one, so adding that first leaves none negative.
    #[inline(always)]
    fn sub(a: &Integers, b: &Integers) -> Integers {
        let mut limbs = [2 * (MASK - 18), 2 * MASK, 2 * MASK, 2 * MASK, 2 * MASK].map(Self::splat);
        unroll!(at in 5 { limbs[at] = limbs[at].add(a.limb(at)).sub(b.limb(at)) });
        Integers::carried(limbs)
    }

    #[inline(always)]
    fn factor(a: &Integers) -> Integers {
        *a
    }

    #[inline(always)]
    fn set_product(product: &mut Integers, a: &Integers, b: &Integers) {
        let mut columns = Columns::zero();
        unroll!(i in 5 { unroll!(j in 5 { columns.add_product(i + j, a.limb(i), b.limb(j)) }); });
        *product = columns.reduce();
    }

    #[inline(always)]
    fn square(a: &mut Integers) {
        let mut columns = Columns::zero();
        unroll!(i in 5 {
            unroll!(j in 5 {
                if i < j {
                    columns.add_product(i + j, a.limb(i), a.limb(j));
                }
            });
        });
        unroll!(at in [1 2 3 4 5 6 7 8] {
            columns.low[at] = columns.low[at].add(columns.low[at]);
            columns.high[at] = columns.high[at].add(columns.high[at]);
        });
        unroll!(at in 5 { columns.add_product(2 * at, a.limb(at), a.limb(at)) });
        *a = columns.reduce();
    }

    #[inline(always)]
    fn carry(_: &mut Integers) {}
}
