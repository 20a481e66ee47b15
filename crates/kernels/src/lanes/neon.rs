use std::arch::aarch64::*;

use super::twice::Twice;
use super::{Lanes, Quad, Quads};

pub(crate) type Four = Neon;
pub(crate) type Eight = Twice<Neon>;
pub(crate) type Widest = Neon;

/// Lanes 0 and 1, then lanes 2 and 3.
#[derive(Clone, Copy)]
pub(crate) struct Neon(float64x2_t, float64x2_t);

impl Lanes for Neon {
    type Memory = Quad;

    #[inline(always)]
    fn load(values: &Quad) -> Self {
        // SAFETY: each load reads two of the four values.
        unsafe {
            Self(
                vld1q_f64(values.as_ptr()),
                vld1q_f64(values.as_ptr().add(2)),
            )
        }
    }

    #[inline(always)]
    fn store(self) -> Quad {
        // SAFETY: both types are four `f64` in lane order.
        unsafe { std::mem::transmute([self.0, self.1]) }
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::load(&[value; 4])
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: this type is used only where `dispatch!` has found NEON.
        unsafe { Self(vaddq_f64(self.0, other.0), vaddq_f64(self.1, other.1)) }
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        // SAFETY: as in `add`.
        unsafe { Self(vsubq_f64(self.0, other.0), vsubq_f64(self.1, other.1)) }
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        // SAFETY: as in `add`.
        unsafe { Self(vmulq_f64(self.0, other.0), vmulq_f64(self.1, other.1)) }
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        // SAFETY: as in `add`.
        unsafe { Self(vfmaq_f64(self.0, a.0, b.0), vfmaq_f64(self.1, a.1, b.1)) }
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        // SAFETY: as in `add`.
        unsafe { Self(vfmsq_f64(self.0, a.0, b.0), vfmsq_f64(self.1, a.1, b.1)) }
    }
}

impl Quads for Neon {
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
            [
                Self(vzip1q_f64(a.0, b.0), vzip1q_f64(c.0, d.0)),
                Self(vzip2q_f64(a.0, b.0), vzip2q_f64(c.0, d.0)),
                Self(vzip1q_f64(a.1, b.1), vzip1q_f64(c.1, d.1)),
                Self(vzip2q_f64(a.1, b.1), vzip2q_f64(c.1, d.1)),
            ]
        }
    }
}
