//! The twisted Edwards curve -x² + y² = 1 + d·x²·y², in the extended coordinates of Hisil, Wong,
//! Carter and Dawson. The formulas are complete, so the identity and equal points need no care.

use super::field::{Factor, Field};
use crate::Isa;
use crate::isa::dispatch;
use crate::lanes::{Lanes, Portable, Quad};

/// -121665/121666.
pub(super) const D: Field =
    Field::constant(0x52036cee2b6ffe738cc740797779e898, 0x00700a4d4141d8ab75eb4dca135978a3);

/// Four points. Every coordinate is carried.
#[derive(Clone, Debug)]
pub struct Points {
    pub(super) x: Field,
    pub(super) y: Field,
    pub(super) z: Field,
    pub(super) t: Field,
}

/// Four points as Y - X, Y + X, 2Z and 2dT, which saves a product in each addition.
#[derive(Clone, Debug)]
pub struct Addends([Factor; 4]);

impl Points {
    /// The identity in every lane.
    pub const IDENTITY: Self =
        Self { x: Field::ZERO, y: Field::ONE, z: Field::ONE, t: Field::ZERO };

    /// Converts points that are about to be added.
    pub fn prepare(&self, isa: Isa) -> Addends {
        let (Self { x, y, z, t }, mut scaled) = (self, Field::ZERO);
        dispatch!(isa, L: Four => {
            scaled.set_product::<L>(&t.add::<L>(t), &D.factor::<L>());
            let (minus, plus) = (y.sub::<L>(x), y.add::<L>(x));
            Addends([minus.factor::<L>(), plus.factor::<L>(), z.add::<L>(z).factor::<L>(), scaled.factor::<L>()])
        })
    }

    /// Adds `addends`, or subtracts them if `negative`, in eight products.
    pub fn add(&mut self, isa: Isa, Addends([minus, plus, z, t]): &Addends, negative: bool) {
        let (minus, plus) = if negative { (plus, minus) } else { (minus, plus) };
        dispatch!(isa, L: Four => {
            // No factor here has a size above 2. The products overwrite X, Y, Z and T once these
            // are no longer needed.
            let [difference, sum] = [self.y.sub::<L>(&self.x), self.y.add::<L>(&self.x)];
            self.x.set_product::<L>(&self.t, t);
            self.y.set_product::<L>(&self.z, z);
            self.z.set_product::<L>(&difference, minus);
            self.t.set_product::<L>(&sum, plus);
            let Self { x: c, y: d, z: a, t: b } = &*self;
            let (less, more) = (d.sub::<L>(c), d.add::<L>(c));
            let (e, h) = (b.sub::<L>(a), b.add::<L>(a));
            let (f, g) = if negative { (&more, &less) } else { (&less, &more) };
            self.finish::<L>([&e, f, g, &h]);
        })
    }

    /// Doubles each point.
    pub fn double(&mut self, isa: Isa) {
        dispatch!(isa, L: Four => {
            let Self { x, y, z, t } = self;
            t.set_product::<L>(x, &y.factor::<L>());
            for coordinate in [&mut *x, &mut *y, &mut *z] {
                coordinate.square::<L>();
            }
            // F has size 4 and the others 2. F and H are both negated, which keeps the point.
            let (e, g, h) = (t.add::<L>(t), y.sub::<L>(x), y.add::<L>(x));
            let f = z.add::<L>(z).sub::<L>(&g);
            self.finish::<L>([&e, &f, &g, &h]);
        })
    }

    #[inline(always)]
    fn finish<L: Lanes<Memory = Quad>>(&mut self, [e, f, g, h]: [&Field; 4]) {
        let (f, h) = (&f.factor::<L>(), &h.factor::<L>());
        self.x.set_product::<L>(e, f);
        self.y.set_product::<L>(g, h);
        self.z.set_product::<L>(g, f);
        self.t.set_product::<L>(e, h);
    }

    /// Negates each point.
    pub fn negate(&mut self) {
        self.x = Field::ZERO.sub::<Portable>(&self.x);
        self.t = Field::ZERO.sub::<Portable>(&self.t);
    }

    /// Swaps the two if `swap`, with no branch.
    pub fn swap_if(&mut self, isa: Isa, swap: bool, other: &mut Self) {
        let pairs = [&mut self.x, &mut self.y, &mut self.z, &mut self.t].into_iter();
        dispatch!(isa, {
            for (own, other) in pairs.zip([&mut other.x, &mut other.y, &mut other.z, &mut other.t])
            {
                (*own, *other) = (own.select(other, [swap; 4]), other.select(own, [swap; 4]));
            }
        })
    }
}
