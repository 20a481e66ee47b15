//! Bounds on the norms of an array along each set of its axes.

use cipherblas_formula::bounds::Bounds;
use cipherblas_formula::graph::{Labels, View, first, volume};

/// Data may pass a norm by this factor.
pub(crate) const NORM_SLACK: f64 = 1.0 + 1.0 / (1 << 20) as f64;

/// Smaller bounds count as this.
const SMALLEST_BOUND: f64 = 1.0 / 1e100;

/// For each set of an array's axes, a bound on the 2-norm of the entries that differ only along
/// those axes. The empty set gives the largest magnitude.
#[derive(Clone, Debug)]
pub struct Norms {
    along: Vec<f64>,
}

impl Norms {
    pub fn from_fn(rank: usize, over: impl FnMut(Labels) -> f64) -> Self {
        Self {
            along: (0..=first(rank)).map(over).collect(),
        }
    }

    /// Of an array whose entries may all have this magnitude.
    pub fn uniform(shape: &[usize], magnitude: f64) -> Self {
        Self::from_fn(shape.len(), |axes| magnitude * volume(shape, axes).sqrt())
    }

    pub fn of_operand(bounds: &Bounds) -> Self {
        let shape = &bounds.shape[..];
        let magnitude = match bounds.magnitude() {
            0.0 => 0.0,
            magnitude => magnitude.max(SMALLEST_BOUND),
        };
        let leading = first(shape.len().saturating_sub(1));
        Self::from_fn(shape.len(), |axes| {
            // The axes that a row or a column does not run along cut the entries into so many lines.
            let lines = bounds
                .norms
                .into_iter()
                .zip([axes & leading, axes & !leading]);
            let from_lines = lines.filter_map(|(norm, across)| {
                Some(norm? * NORM_SLACK * volume(shape, across).sqrt())
            });
            from_lines.fold(magnitude * volume(shape, axes).sqrt(), f64::min)
        })
    }

    pub fn magnitude(&self) -> f64 {
        self.along[0]
    }

    /// Zeros count as ones here, so that a scale can be derived for any value.
    pub fn nonzero(&self) -> Self {
        let is_zero = self.magnitude() == 0.0;
        self.map(|norm| if is_zero { 1.0 } else { norm })
    }

    /// The norm along `labels`, as `view` shows the array.
    pub fn over(&self, view: &View, lens: &[usize], labels: Labels) -> f64 {
        self.along[view.axes_in(labels) as usize] * volume(lens, labels & !view.labels()).sqrt()
    }

    /// Of the array as `view` shows it, with an axis for each label.
    pub fn seen(&self, view: &View, lens: &[usize]) -> Self {
        Self::from_fn(lens.len(), |labels| self.over(view, lens, labels))
    }

    pub fn plus(&self, other: &Self) -> Self {
        let sums = self
            .along
            .iter()
            .zip(&other.along)
            .map(|(one, other)| one + other);
        Self {
            along: sums.collect(),
        }
    }

    pub fn map(&self, each: impl Fn(f64) -> f64) -> Self {
        Self {
            along: self.along.iter().copied().map(each).collect(),
        }
    }

    /// The norms of a product by the Cauchy–Schwarz inequality along the summed labels. They hold
    /// for every partial sum too. Along a label that both sides have and that is kept, one side
    /// counts by its norm and the other by its largest entry.
    pub(crate) fn by_cauchy_schwarz(
        lens: &[usize],
        rank: usize,
        sides: &[View; 2],
        norms: [&Self; 2],
    ) -> Self {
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
            from_range.min(self.along[(places | inside) as usize] * repeats.sqrt())
        })
    }
}
