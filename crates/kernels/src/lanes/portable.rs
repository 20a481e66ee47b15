use std::array::from_fn;

use super::twice::Twice;
use super::{Lanes, Quad, Quads};

pub(crate) type Four = Portable;
pub(crate) type Eight = Twice<Portable>;
pub(crate) type Widest = Portable;

#[derive(Clone, Copy)]
pub(crate) struct Portable(Quad);

impl Lanes for Portable {
    type Memory = Quad;

    #[inline(always)]
    fn load(values: &Quad) -> Self {
        Self(*values)
    }

    #[inline(always)]
    fn store(self) -> Quad {
        self.0
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::load(&[value; 4])
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] + other.0[i]))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] - other.0[i]))
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] * other.0[i]))
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        Self(from_fn(|i| a.0[i].mul_add(b.0[i], self.0[i])))
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        Self(from_fn(|i| (-a.0[i]).mul_add(b.0[i], self.0[i])))
    }

    /// A processor that needs these lanes may have fused multiply-add in software only.
    #[inline(always)]
    fn add_loose_product(self, a: Self, b: Self) -> Self {
        self.add(a.mul(b))
    }
}

impl Quads for Portable {
    #[inline(always)]
    fn from_quads(quad: impl Fn(usize) -> Quad) -> Self {
        Self::load(&quad(0))
    }

    #[inline(always)]
    fn quad(self, _: usize) -> Quad {
        self.store()
    }

    #[inline(always)]
    fn transpose(rows: [Self; 4]) -> [Self; 4] {
        from_fn(|i| Self(from_fn(|j| rows[j].0[i])))
    }
}
