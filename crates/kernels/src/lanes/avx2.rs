use std::arch::x86_64::*;

use super::twice::Twice;
use super::{Lanes, Quad, Quads};

pub(crate) type Four = Avx2;
pub(crate) type Eight = Twice<Avx2>;
pub(crate) type Widest = Avx2;

#[derive(Clone, Copy)]
pub(crate) struct Avx2(__m256d);

impl Lanes for Avx2 {
    type Memory = Quad;

    #[inline(always)]
    fn load(values: &Quad) -> Self {
        Self(bytemuck::cast(*values))
    }

    #[inline(always)]
    fn store(self) -> Quad {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::load(&[value; 4])
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: this type is used only where `dispatch!` has found AVX2 and FMA.
        Self(unsafe { _mm256_add_pd(self.0, other.0) })
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_sub_pd(self.0, other.0) })
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_mul_pd(self.0, other.0) })
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_fmadd_pd(a.0, b.0, self.0) })
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_fnmadd_pd(a.0, b.0, self.0) })
    }
}

impl Quads for Avx2 {
    #[inline(always)]
    fn from_quads(quad: impl Fn(usize) -> Quad) -> Self {
        Self::load(&quad(0))
    }

    #[inline(always)]
    fn quad(self, _: usize) -> Quad {
        self.store()
    }

    #[inline(always)]
    fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        // SAFETY: as in `add`.
        unsafe {
            let even_ab = _mm256_unpacklo_pd(a.0, b.0);
            let odd_ab = _mm256_unpackhi_pd(a.0, b.0);
            let even_cd = _mm256_unpacklo_pd(c.0, d.0);
            let odd_cd = _mm256_unpackhi_pd(c.0, d.0);
            [
                Self(_mm256_permute2f128_pd::<0x20>(even_ab, even_cd)),
                Self(_mm256_permute2f128_pd::<0x20>(odd_ab, odd_cd)),
                Self(_mm256_permute2f128_pd::<0x31>(even_ab, even_cd)),
                Self(_mm256_permute2f128_pd::<0x31>(odd_ab, odd_cd)),
            ]
        }
    }
}
