//! The twisted Edwards curve -x² + y² = 1 + d·x²·y², in the extended coordinates of Hisil, Wong,
//! Carter and Dawson. The formulas are complete, so the identity and equal points need no care.

use super::field::{Arithmetic, Field};

/// One point in each lane. Every coordinate is carried.
#[derive(Clone, Debug)]
pub struct Points<F> {
    pub(super) x: F,
    pub(super) y: F,
    pub(super) z: F,
    pub(super) t: F,
}

/// Points as Y - X, Y + X, 2Z and 2dT, which saves a product in each addition.
#[derive(Clone, Debug)]
pub struct Addends<F: Field>([F::Factor; 4]);

impl<F: Field> Points<F> {
    /// The identity in every lane.
    pub const IDENTITY: Self = Self {
        x: F::ZERO,
        y: F::ONE,
        z: F::ONE,
        t: F::ZERO,
    };

    #[inline(always)]
    pub(super) fn prepare<A: Arithmetic<F>>(&self) -> Addends<F> {
        let Self { x, y, z, t } = self;
        let mut scaled = F::ZERO;
        A::set_product(&mut scaled, &A::add(t, t), &A::factor(&F::D));
        let minus = A::sub(y, x);
        let plus = A::add(y, x);
        let z = A::add(z, z);
        Addends([
            A::factor(&minus),
            A::factor(&plus),
            A::factor(&z),
            A::factor(&scaled),
        ])
    }

    /// It takes eight products.
    #[inline(always)]
    pub(super) fn add<A: Arithmetic<F>>(&mut self, addends: &Addends<F>, negative: bool) {
        let Addends([minus, plus, z, t]) = addends;
        let (minus, plus) = if negative {
            (plus, minus)
        } else {
            (minus, plus)
        };
        // No factor here has a size above 2. The products overwrite X, Y, Z and T once these are
        // no longer needed.
        let [difference, sum] = [A::sub(&self.y, &self.x), A::add(&self.y, &self.x)];
        A::set_product(&mut self.x, &self.t, t);
        A::set_product(&mut self.y, &self.z, z);
        A::set_product(&mut self.z, &difference, minus);
        A::set_product(&mut self.t, &sum, plus);
        let Self {
            x: c,
            y: d,
            z: a,
            t: b,
        } = &*self;
        let less = A::sub(d, c);
        let more = A::add(d, c);
        let e = A::sub(b, a);
        let h = A::add(b, a);
        let (f, g) = if negative {
            (&more, &less)
        } else {
            (&less, &more)
        };
        self.finish::<A>([&e, f, g, &h]);
    }

    #[inline(always)]
    pub(super) fn double<A: Arithmetic<F>>(&mut self) {
        let Self { x, y, z, t } = self;
        A::set_product(t, x, &A::factor(y));
        for coordinate in [&mut *x, &mut *y, &mut *z] {
            A::square(coordinate);
        }
        // F has size 4 and the others 2. F and H are both negated, which keeps the point.
        let (e, g, h) = (A::add(t, t), A::sub(y, x), A::add(y, x));
        let f = A::sub(&A::add(z, z), &g);
        self.finish::<A>([&e, &f, &g, &h]);
    }

    #[inline(always)]
    fn finish<A: Arithmetic<F>>(&mut self, [e, f, g, h]: [&F; 4]) {
        // F may be too large for a right factor.
        let e = &A::factor(e);
        let g = &A::factor(g);
        A::set_product(&mut self.x, f, e);
        A::set_product(&mut self.y, h, g);
        A::set_product(&mut self.z, f, g);
        A::set_product(&mut self.t, h, e);
    }

    #[inline(always)]
    pub(super) fn negate<A: Arithmetic<F>>(&mut self) {
        (self.x, self.t) = (A::sub(&F::ZERO, &self.x), A::sub(&F::ZERO, &self.t));
    }

    #[inline(always)]
    pub(super) fn swap_if(&mut self, swap: bool, other: &mut Self) {
        let own = [&mut self.x, &mut self.y, &mut self.z, &mut self.t];
        let all = u8::from(swap);
        let others = [&mut other.x, &mut other.y, &mut other.z, &mut other.t];
        for (own, other) in own.into_iter().zip(others) {
            let chosen = all.wrapping_neg();
            (*own, *other) = (own.select(other, chosen), other.select(own, chosen));
        }
    }
}
