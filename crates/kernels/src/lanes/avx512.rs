use std::arch::x86_64::*;

use super::{Lanes, Line, Quad, Quads};

/// AVX2's instructions, which here have 32 registers.
pub(crate) type Four = super::avx2::Avx2;
pub(crate) type Eight = Avx512;
pub(crate) type Widest = Avx512;

#[derive(Clone, Copy)]
pub(crate) struct Avx512(__m512d);

impl Lanes for Avx512 {
    type Memory = Line;

    #[inline(always)]
    fn load(values: &Line) -> Self {
        Self(bytemuck::cast(*values))
    }

    #[inline(always)]
    fn store(self) -> Line {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        // SAFETY: this type is used only where `dispatch!` has found AVX-512.
        Self(unsafe { _mm512_set1_pd(value) })
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: as in `splat`.
        Self(unsafe { _mm512_add_pd(self.0, other.0) })
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        // SAFETY: as in `splat`.
        Self(unsafe { _mm512_sub_pd(self.0, other.0) })
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        // SAFETY: as in `splat`.
        Self(unsafe { _mm512_mul_pd(self.0, other.0) })
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        // SAFETY: as in `splat`.
        Self(unsafe { _mm512_fmadd_pd(a.0, b.0, self.0) })
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        // SAFETY: as in `splat`.
        Self(unsafe { _mm512_fnmadd_pd(a.0, b.0, self.0) })
    }
}

impl Quads for Avx512 {
    #[inline(always)]
    fn from_quads(quad: impl Fn(usize) -> Quad) -> Self {
        let (low, high) = (bytemuck::cast(quad(0)), bytemuck::cast(quad(1)));
        // SAFETY: as in `splat`.
        Self(unsafe { _mm512_insertf64x4::<1>(_mm512_castpd256_pd512(low), high) })
    }

    #[inline(always)]
    fn quad(self, index: usize) -> Quad {
        self.store()[index]
    }

    #[inline(always)]
    fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        // SAFETY: as in `splat`.
        unsafe {
            let even_ab = _mm512_unpacklo_pd(a.0, b.0);
            let odd_ab = _mm512_unpackhi_pd(a.0, b.0);
            let even_cd = _mm512_unpacklo_pd(c.0, d.0);
            let odd_cd = _mm512_unpackhi_pd(c.0, d.0);
            let first_pairs = _mm512_setr_epi64(0, 1, 8, 9, 4, 5, 12, 13);
            let second_pairs = _mm512_setr_epi64(2, 3, 10, 11, 6, 7, 14, 15);
            [
                Self(_mm512_permutex2var_pd(even_ab, first_pairs, even_cd)),
                Self(_mm512_permutex2var_pd(odd_ab, first_pairs, odd_cd)),
                Self(_mm512_permutex2var_pd(even_ab, second_pairs, even_cd)),
                Self(_mm512_permutex2var_pd(odd_ab, second_pairs, odd_cd)),
            ]
        }
    }
}
