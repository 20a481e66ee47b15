//! The Fourier transform between slots and coefficients, as a product of sparse unitary factors.
//!
//! In a *cell* of n complex slots, slot j holds a polynomial's value at ζ_j = exp(2πi·5^j/4n). Sort its coefficients by their
//! exponents modulo R, so that the value is Σ_c ζ_j^c·V_c(ζ_j^R). The R slots that lie n/R apart have the same ζ_j^R. So one
//! dense block of R×R turns them into one value of each V_c, and the cell into R cells of n/R slots. A cell of one slot holds
//! two coefficients, as its real and its imaginary part. The slots end in an order of their own, which the descent undoes.
//!
//! In the real ring, V_(R-c) follows from V_c, so the top factor gives R/2 complex cells. Each takes twice its slots, with
//! its real parts before its imaginary ones. V_0 and V_(R/2) each have only half a cell of free numbers, and share the first
//! cell as their sum. That pairs their coefficients, but keeps them whole. Every lower factor is then the same in all cells,
//! and its plaintexts repeat.

use std::f64::consts::TAU;

use cipherblas_rlwe::levelled::Slots;
use num_complex::Complex64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    ToCoefficients,
    ToSlots,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Factor {
    slots: Slots,
    /// n and R.
    cell: usize,
    radix: usize,
    pub(super) is_top: bool,
}

impl Factor {
    /// Those that take these `groups` of bits, from the top.
    pub(super) fn all(slots: Slots, groups: &[u32]) -> Vec<Self> {
        let factor = |place: usize| Self {
            slots,
            cell: 1 << groups[place..].iter().sum::<u32>(),
            radix: 1 << groups[place],
            is_top: place == 0,
        };
        (0..groups.len()).map(factor).collect()
    }

    /// The slots between two neighbouring entries of a block.
    pub(super) fn stride(self) -> usize {
        self.cell / self.radix
    }

    /// The rows of a block.
    fn width(self) -> usize {
        if self.slots == Slots::Real && !self.is_top {
            2 * self.radix
        } else {
            self.radix
        }
    }

    /// The slots after which its diagonals repeat.
    pub(super) fn period(self) -> usize {
        self.width() * self.stride()
    }

    /// The diagonals to the left of the main one. Those of the top factor wrap around, so it needs none.
    pub(super) fn left_diagonals(self) -> usize {
        if self.is_top { 0 } else { self.width() - 1 }
    }

    pub(super) fn diagonals(self) -> usize {
        self.width() + self.left_diagonals()
    }

    /// How many times as large as in a unitary matrix its entries are on their way to the coefficients, as a root mean square.
    /// Only the shared cell has large ones: the mean of tan² over M evenly spaced angles is M.
    pub(super) fn excess(self) -> f64 {
        if self.slots == Slots::Real && self.is_top {
            (2.0 * self.stride() as f64).sqrt()
        } else {
            1.0
        }
    }

    /// Its entries, for one `direction`.
    pub(super) fn entries(self, direction: Direction) -> Entries {
        let order = 4 * self.cell;
        let exponents = std::iter::successors(Some(1), |power| Some(power * 5 % order));
        Entries {
            factor: self,
            direction,
            exponents: exponents.take(self.cell).collect(),
            roots: (0..order)
                .map(|step| Complex64::cis(TAU * step as f64 / order as f64))
                .collect(),
        }
    }
}

/// The tables that the entries of a factor come from.
pub(super) struct Entries {
    factor: Factor,
    direction: Direction,
    /// 5^j modulo 4n, and the roots of unity of that order.
    exponents: Vec<usize>,
    roots: Vec<Complex64>,
}

impl Entries {
    /// The weight that a `slot` has on one `diagonal`. Those count from the left.
    pub(super) fn at(&self, slot: usize, diagonal: usize) -> Complex64 {
        let factor = self.factor;
        let width = factor.width();
        let row = slot / factor.stride() % width;
        let column = if factor.is_top {
            Some((row + diagonal) % width)
        } else {
            (row + diagonal)
                .checked_sub(factor.left_diagonals())
                .filter(|&column| column < width)
        };
        let Some(column) = column else {
            return Complex64::ZERO;
        };
        let low = slot % factor.stride();
        match self.direction {
            Direction::ToCoefficients => self.joining(low, row, column),
            Direction::ToSlots => self.splitting(low, column, row),
        }
    }

    /// ζ_j^`power` over √R, for the slot j at one `place` of the block with these `low` bits.
    fn twiddle(&self, low: usize, place: usize, power: usize) -> Complex64 {
        let exponent = self.exponents[low + place * self.factor.stride()];
        self.roots[exponent * power % self.roots.len()] / (self.factor.radix as f64).sqrt()
    }

    /// The weight between a place in the `whole` cell and one in its `parts`, in the way back to the whole.
    fn joining(&self, low: usize, whole: usize, parts: usize) -> Complex64 {
        let Factor {
            slots,
            radix,
            is_top,
            ..
        } = self.factor;
        if slots == Slots::Complex {
            return self.twiddle(low, whole, parts);
        }
        let unit = if parts.is_multiple_of(2) {
            Complex64::ONE
        } else {
            Complex64::I
        };
        let weight = self.twiddle(low, whole % radix, parts / 2) * unit;
        if !is_top {
            return if whole < radix { weight.re } else { weight.im }.into();
        }
        // With φ the angle of ζ^(R/2), the shared cell v gives Re v - tan(φ/2)·Im v.
        let middle = self.twiddle(low, whole, radix / 2);
        let length = (radix as f64).sqrt().recip();
        let tangent = if middle.re > 0.0 {
            middle.im / (length + middle.re)
        } else {
            (length - middle.re) / middle.im
        };
        let weight = match parts {
            0 => length / 2.0,
            1 => -tangent * length / 2.0,
            _ => weight.re,
        };
        (weight * 2f64.sqrt()).into()
    }

    /// The weight between a place in the `whole` cell and one in its `parts`, in the way to the parts.
    fn splitting(&self, low: usize, whole: usize, parts: usize) -> Complex64 {
        let Factor {
            slots,
            radix,
            is_top,
            ..
        } = self.factor;
        if slots == Slots::Complex || !is_top || parts > 1 {
            return self.joining(low, whole, parts).conj();
        }
        let shared = (self.twiddle(low, whole, 0) + self.twiddle(low, whole, radix / 2)).conj();
        (if parts == 0 { shared.re } else { shared.im } * 2f64.sqrt()).into()
    }
}
