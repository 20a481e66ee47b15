use super::{Lanes, Line, Quad};

/// Eight lanes made of two sets of four.
#[derive(Clone, Copy)]
pub(crate) struct Twice<L>(L, L);

impl<L: Lanes<Memory = Quad>> Lanes for Twice<L> {
    type Memory = Line;

    #[inline(always)]
    fn load([low, high]: &Line) -> Self {
        Self(L::load(low), L::load(high))
    }

    #[inline(always)]
    fn store(self) -> Line {
        [self.0.store(), self.1.store()]
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(L::splat(value), L::splat(value))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.add(other.0), self.1.add(other.1))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.sub(other.0), self.1.sub(other.1))
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0.mul(other.0), self.1.mul(other.1))
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        Self(self.0.add_product(a.0, b.0), self.1.add_product(a.1, b.1))
    }

    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        Self(self.0.sub_product(a.0, b.0), self.1.sub_product(a.1, b.1))
    }

    #[inline(always)]
    fn add_loose_product(self, a: Self, b: Self) -> Self {
        Self(
            self.0.add_loose_product(a.0, b.0),
            self.1.add_loose_product(a.1, b.1),
        )
    }
}
