//! One schedule for the product of two tiles, of which BMM-I and BMM-II are the two ends.
//!
//! A term Rot_γ(Rot_α(a) ⊙ Rot_β(b)) keeps the row if n divides γ + α, keeps the column if p divides
//! γ + β, and has one inner index if α ≡ β modulo m. The terms and the fold reach each index once.
//!
//! For example, take (n, m, p) = (2, 3, 5) under BMM-I, where γ is 0. Slot k of the left tile holds
//! a(k mod 2, k mod 3), and slot k of the right one holds b(k mod 3, k mod 5).
//!
//! | α | β | Slot k of the term, with i = k mod 2 and j = k mod 5 |
//! |---|---|---|
//! | 0 | 0 | a(i, k mod 3)·b(k mod 3, j) |
//! | 4 | 10 | a(i, (k + 1) mod 3)·b((k + 1) mod 3, j) |
//! | 2 | 5 | a(i, (k + 2) mod 3)·b((k + 2) mod 3, j) |
//!
//! Their sum is entry (i, j) of the product, which is again the bicyclic encoding.

use std::num::Saturating;

use cipherblas_base::{Error, Result};
use ndarray::Array2;
use num_integer::Integer;

use super::Evaluator;
use super::blocks::TileProduct;
use super::moves::{fold, fold_steps};
use super::tile::check_coprime;

/// How the inner dimension m of a tile is summed over: m = f·g1·g2·g3.
///
/// There are m/f products and g1·g2 relinearisations. The left tile takes g1·g3 - 1 hoisted
/// rotations and the right one g2·g3 - 1. Then g1·g2 - 1 giant steps and a fold of f runs follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    fold: usize,
    giants: [usize; 2],
}

impl Schedule {
    /// The paper's Algorithm 5: m products and 2(m - 1) rotations. It needs n(m + p - 1) and
    /// p(m + n - 1) slots.
    pub const BMM_I: Self = Self {
        fold: 1,
        giants: [1, 1],
    };

    /// The paper's Algorithm 6, for tiles of this inner dimension: one product and a fold. It
    /// needs n·m·p slots.
    pub fn bmm_ii(inner: usize) -> Self {
        Self::new(inner, [1, 1])
    }

    /// f, and the giant steps g1 and g2.
    pub fn new(fold: usize, giants: [usize; 2]) -> Self {
        Self { fold, giants }
    }

    /// At most how many more slots of the left and of the right tile must be valid than of the
    /// result, for sizes (n, m, p) that the schedule suits.
    pub fn reach(self, sizes: [usize; 3]) -> [usize; 2] {
        let [n, m, p] = sizes.map(Saturating);
        let f = Saturating(self.fold);
        let [g1, g2] = self.giants.map(Saturating);
        let one = Saturating(1);
        let across = [
            n * (m - f + f * g1 * (g2 - one)),
            p * (m - f + f * (g1 - one)),
        ];
        across.map(|shift| (shift + (f - one) * n * p).0)
    }

    /// The rotations for tiles of sizes (n, m, p), if the schedule suits them.
    pub(super) fn shifts(self, sizes: [usize; 3]) -> Result<Shifts> {
        /// No cycle is longer, so this only keeps the arithmetic in range.
        const LONGEST: usize = 1 << 15;
        let fold = self.fold;
        let [g1, g2] = self.giants;
        let inner = sizes[1];
        if !sizes.iter().all(|len| (1..=LONGEST).contains(len)) {
            return Err(Error::Limit(format!(
                "a tile's sizes are 1 to {LONGEST}, not {sizes:?}"
            )));
        }
        check_coprime(&sizes)?;
        let unit = fold.saturating_mul(g1).saturating_mul(g2);
        if unit == 0 || !inner.is_multiple_of(unit) {
            return Err(Error::Invalid(format!(
                "f·g1·g2 = {fold}·{g1}·{g2} must divide the inner dimension {inner}"
            )));
        }
        let [n, m, p] = sizes.map(|len| len as isize);
        let f = fold as isize;
        let giants = [(0, f * p), (1, f * n * g1 as isize)].map(|(side, step)| {
            (0..self.giants[side] as isize)
                .map(|at| at * step)
                .collect::<Vec<_>>()
        });
        let babies = [(n, &giants[0]), (p, &giants[1])].map(|(kept, giants)| {
            let inverse = kept.extended_gcd(&m).x;
            // The multiple of the kept dimension that adds t to the inner index.
            let advance = |t: isize| kept * (t * inverse).rem_euclid(m);
            let terms = |giant| {
                (0..m)
                    .step_by(unit)
                    .map(move |t| advance(t + giant) - giant)
            };
            giants.iter().copied().flat_map(terms).collect()
        });
        Ok(Shifts {
            babies,
            giants,
            fold,
            period: n * p,
        })
    }
}

/// The rotations of one [`Schedule`] for one size of tile.
#[derive(Clone, Debug)]
pub(super) struct Shifts {
    /// α for each u and term, and β for each v and term.
    babies: [Vec<isize>; 2],
    /// γ is one from each list, added up.
    giants: [Vec<isize>; 2],
    fold: usize,
    period: isize,
}

impl Shifts {
    /// The slots of the left and of the right tile that must be valid for `len` in the result.
    pub(super) fn lengths(&self, len: usize) -> [usize; 2] {
        let terms = self.spread()[1];
        [0, 1].map(|side| {
            let own = self.babies[side].chunks(terms).zip(&self.giants[side]);
            let furthest =
                own.flat_map(|(babies, giant)| babies.iter().map(move |baby| baby + giant));
            let across = self.giants[1 - side].last().unwrap_or(&0);
            let folded = (self.fold as isize - 1) * self.period;
            len + (furthest.max().unwrap_or(0) + across + folded) as usize
        })
    }

    /// The rotations of the left (0) or the right (1) tile.
    pub(super) fn of_factor(&self, side: usize) -> &[isize] {
        &self.babies[side]
    }

    /// The rotations of products: the giant steps, and then the fold.
    pub(super) fn of_products(&self) -> impl Iterator<Item = isize> {
        self.giant_steps().chain(fold_steps(self.fold, self.period))
    }

    /// How many key switches' noise reaches one slot after the products. The fold copies it.
    pub(super) fn late_switches(&self, relinearised: bool) -> usize {
        let sums = self.giants[0].len() * self.giants[1].len();
        self.fold * (usize::from(relinearised) * sums + sums - 1) + self.fold - 1
    }

    fn giant_steps(&self) -> impl Iterator<Item = isize> {
        self.giants[0]
            .iter()
            .flat_map(|u| self.giants[1].iter().map(move |v| u + v))
    }
}

impl TileProduct for Shifts {
    fn spread(&self) -> [usize; 3] {
        let [rows, columns] = self.giants.each_ref().map(Vec::len);
        [rows, self.babies[0].len() / rows, columns]
    }

    fn expand<E: Evaluator>(
        &self,
        evaluator: &E,
        side: usize,
        tile: &E::Vector,
    ) -> Result<Vec<E::Vector>> {
        evaluator.rotations(tile, &self.babies[side])
    }

    fn finish<E: Evaluator>(&self, evaluator: &E, sums: Array2<E::Vector>) -> Result<E::Vector> {
        let moved = sums
            .iter()
            .zip(self.giant_steps())
            .map(|(sum, by)| evaluator.rotate(sum, by));
        fold(evaluator, &evaluator.sum(moved)?, self.fold, self.period)
    }
}
