//! Bounds on the norms of an array along each set of its axes.

use super::view::{Labels, View, first, volume};
use crate::bounds::{Bounds, Line};
use crate::magnitude::{NORM_SLACK, SMALLEST_BOUND};

/// For each set of an array's axes, a bound on the 2-norm of the entries that differ only along
/// those axes. The empty set gives the largest magnitude.
///
/// The same rules bound a noise. There the figure for a set is the deviation of any sum along
/// those axes whose weights have the norm 1, so it does not grow with the set if entries are
/// independent.
#[derive(Clone, Debug)]
pub struct Norms(Vec<f64>);

impl Norms {
    pub fn from_fn(rank: usize, over: impl FnMut(Labels) -> f64) -> Self {
        Self((0..=first(rank)).map(over).collect())
    }

    /// Of an array whose entries may all have this magnitude.
    pub fn uniform(shape: &[usize], magnitude: f64) -> Self {
        Self::from_fn(shape.len(), |axes| magnitude * volume(shape, axes).sqrt())
    }

    pub(crate) fn of_operand(bounds: &Bounds) -> Self {
        let shape = &bounds.shape[..];
        let magnitude = bounds.magnitude();
        let magnitude = if magnitude == 0.0 {
            0.0
        } else {
            magnitude.max(SMALLEST_BOUND)
        };
        let leading = first(shape.len().saturating_sub(1));
        Self::from_fn(shape.len(), |axes| {
            // The axes that a line does not run along cut the entries into so many lines.
            let from_lines = |line: Line| {
                let across = if line == Line::Row {
                    axes & leading
                } else {
                    axes & !leading
                };
                Some(bounds.norms[line as usize]? * NORM_SLACK * volume(shape, across).sqrt())
            };
            let from_range = magnitude * volume(shape, axes).sqrt();
            Line::BOTH
                .into_iter()
                .filter_map(from_lines)
                .fold(from_range, f64::min)
        })
    }

    pub fn magnitude(&self) -> f64 {
        self.0[0]
    }

    /// Zeros count as ones in a product, so that a scale can be derived from any factor.
    pub fn nonzero(&self) -> Self {
        if self.magnitude() == 0.0 {
            Self(vec![1.0; self.0.len()])
        } else {
            self.clone()
        }
    }

    /// The norm along `labels`, as `view` shows the array.
    pub fn over(&self, view: &View, lens: &[usize], labels: Labels) -> f64 {
        self.0[view.axes_in(labels) as usize] * volume(lens, labels & !view.labels()).sqrt()
    }

    /// Of the array as `view` shows it, with an axis for each label.
    pub fn seen(&self, view: &View, lens: &[usize]) -> Self {
        Self::from_fn(lens.len(), |labels| self.over(view, lens, labels))
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self(
            self.0
                .iter()
                .zip(&other.0)
                .map(|(one, other)| one + other)
                .collect(),
        )
    }

    pub fn times(&self, factor: f64) -> Self {
        Self(self.0.iter().map(|norm| norm * factor).collect())
    }

    /// By the Cauchy–Schwarz inequality along the summed labels. Along a label that both sides
    /// have and that is kept, one side counts by its norm and the other by its largest entry.
    pub fn of_product(lens: &[usize], rank: usize, sides: &[View; 2], norms: [&Self; 2]) -> Self {
        let summed = first(lens.len()) & !first(rank);
        Self::from_fn(rank, |labels| {
            let with_shared = |own: usize| {
                let taken = labels & sides[own].labels();
                let other = 1 - own;
                norms[own].over(&sides[own], lens, taken | summed)
                    * norms[other].over(&sides[other], lens, labels & !taken | summed)
            };
            with_shared(0).min(with_shared(1))
        })
    }

    /// Of the windows of this image, which have that shape.
    pub fn of_windows(&self, shape: &[usize]) -> Self {
        let rank = shape.len() - 2;
        Self::from_fn(shape.len(), |axes| {
            // An entry is met once along the windows or along one window, and more often along both.
            let places = axes & first(rank);
            let inside = axes >> rank << (rank - 2);
            let repeats = volume(shape, (places & inside) << 2);
            let from_range = self.magnitude() * volume(shape, axes).sqrt();
            from_range.min(self.0[(places | inside) as usize] * repeats.sqrt())
        })
    }
}
