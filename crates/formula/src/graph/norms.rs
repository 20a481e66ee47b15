//! Bounds on the norms of an array along each set of its axes.

use super::view::{Labels, View, first, volume};
use crate::bounds::{Bounds, Line};
use crate::magnitude::{NORM_SLACK, SMALLEST_BOUND};

/// For each set of an array's axes, a bound on the 2-norm of the entries that differ only along
/// those axes. The empty set gives the largest magnitude.
///
/// A noise has norms too, under the rules for values. Its figure for a set is the deviation of any sum along
/// those axes whose weights have the norm 1, so it does not grow with the set if entries are
/// independent.
#[derive(Clone, Debug)]
pub struct Norms {
    along: Vec<f64>,
    /// For a matrix, the most that it stretches any vector in the 2-norm.
    spectral: Option<f64>,
    /// For a matrix, the largest 1-norm of a line along each of its axes.
    one_norms: [Option<f64>; 2],
    total: Option<Total>,
}

/// A bound on the 1-norm of a vector. For a noise, it is the deviation of any sum whose weights lie within ±1.
#[derive(Clone, Copy, Debug)]
struct Total {
    one_norm: f64,
    len: usize,
}

impl Norms {
    pub fn from_fn(rank: usize, over: impl FnMut(Labels) -> f64) -> Self {
        Self::new((0..=first(rank)).map(over).collect())
    }

    fn new(along: Vec<f64>) -> Self {
        Self {
            along,
            spectral: None,
            one_norms: [None; 2],
            total: None,
        }
    }

    /// Of an array whose entries may all have this magnitude.
    pub fn uniform(shape: &[usize], magnitude: f64) -> Self {
        Self::from_fn(shape.len(), |axes| magnitude * volume(shape, axes).sqrt())
    }

    pub(crate) fn of_operand(bounds: &Bounds) -> Self {
        let shape = &bounds.shape[..];
        let magnitude = match bounds.magnitude() {
            0.0 => 0.0,
            magnitude => magnitude.max(SMALLEST_BOUND),
        };
        let leading = first(shape.len().saturating_sub(1));
        let norms = Self::from_fn(shape.len(), |axes| {
            // The axes that a line does not run along cut the entries into so many lines.
            let from_lines = |line: Line| {
                let across = match line {
                    Line::Row => axes & leading,
                    Line::Column => axes & !leading,
                };
                Some(bounds.line_norm(line)? * NORM_SLACK * volume(shape, across).sqrt())
            };
            let from_range = magnitude * volume(shape, axes).sqrt();
            Line::BOTH
                .into_iter()
                .filter_map(from_lines)
                .fold(from_range, f64::min)
        });
        let with_slack = |norm: Option<f64>| Some(norm? * NORM_SLACK);
        Self {
            spectral: with_slack(bounds.spectral_norm),
            one_norms: [with_slack(bounds.column_one_norm), None],
            ..norms
        }
    }

    /// These norms of a matrix, with this spectral norm.
    pub(crate) fn with_spectral(self, spectral: f64) -> Self {
        Self {
            spectral: Some(spectral),
            ..self
        }
    }

    /// The spectral norm of a matrix, if one is known.
    pub(crate) fn spectral(&self) -> Option<f64> {
        self.spectral
    }

    pub(crate) fn has_matrix_norms(&self) -> bool {
        self.spectral.is_some() || self.one_norms != [None; 2]
    }

    pub fn magnitude(&self) -> f64 {
        self.along[0]
    }

    /// Zeros count as ones here, so that a scale can be derived for any value.
    pub fn nonzero(&self) -> Self {
        if self.magnitude() == 0.0 {
            Self::new(vec![1.0; self.along.len()])
        } else {
            self.clone()
        }
    }

    /// The norm along `labels`, as `view` shows the array.
    pub fn over(&self, view: &View, lens: &[usize], labels: Labels) -> f64 {
        self.along[view.axes_in(labels) as usize] * volume(lens, labels & !view.labels()).sqrt()
    }

    /// Of the array as `view` shows it, with an axis for each label.
    pub fn seen(&self, view: &View, lens: &[usize]) -> Self {
        let mut seen = Self::from_fn(lens.len(), |labels| self.over(view, lens, labels));
        if let ([Some(rows), Some(columns)], 2) = (&view.axes[..], lens.len()) {
            seen.spectral = self.spectral;
            seen.one_norms[*rows] = self.one_norms[0];
            seen.one_norms[*columns] = self.one_norms[1];
        }
        seen.total = self
            .total
            .filter(|_| view.axes == [Some(0)] && lens.len() == 1);
        seen
    }

    pub fn plus(&self, other: &Self) -> Self {
        let sums = self
            .along
            .iter()
            .zip(&other.along)
            .map(|(one, other)| one + other);
        let mut sum = Self::new(sums.collect());
        if self.spectral.or(other.spectral).is_some() {
            let spectral = |term: &Self| term.spectral.unwrap_or(term.frobenius());
            sum.spectral = Some(spectral(self) + spectral(other));
        }
        sum.one_norms = [0, 1].map(|axis| Some(self.one_norms[axis]? + other.one_norms[axis]?));
        sum.total = self.total.or(other.total).map(|Total { len, .. }| Total {
            one_norm: self.one_norm(len) + other.one_norm(len),
            len,
        });
        sum
    }

    /// A bound on the 1-norm of a vector of this length.
    fn one_norm(&self, len: usize) -> f64 {
        let known = self.total.map_or(f64::INFINITY, |total| total.one_norm);
        known.min(self.frobenius() * (len as f64).sqrt())
    }

    pub fn times(&self, factor: f64) -> Self {
        let scaled = |norm: Option<f64>| Some(norm? * factor);
        Self {
            along: self.along.iter().map(|norm| norm * factor).collect(),
            spectral: scaled(self.spectral),
            one_norms: self.one_norms.map(scaled),
            total: self.total.map(|total| Total {
                one_norm: total.one_norm * factor,
                ..total
            }),
        }
    }

    /// The norms of errors of up to this `share` of each entry. Their signs are unknown, so a
    /// matrix's spectral norm says nothing about them.
    pub(crate) fn of_errors(&self, share: f64) -> Self {
        Self::new(self.times(share).along)
    }

    /// The norm along all axes, which no spectral norm exceeds.
    fn frobenius(&self) -> f64 {
        self.along[self.along.len() - 1]
    }

    /// These norms, for an array of this shape whose entries are known to be within `magnitude`.
    pub(crate) fn capped(&self, shape: &[usize], magnitude: f64) -> Self {
        let mut capped = self.clone();
        for (norm, most) in capped
            .along
            .iter_mut()
            .zip(Self::uniform(shape, magnitude).along)
        {
            *norm = norm.min(most);
        }
        capped
    }

    /// The most times that one of these norms is as large as the `other` one along the same axes.
    pub(crate) fn ratio_to(&self, other: &Self) -> f64 {
        let pairs = self.along.iter().zip(&other.along);
        let ratios = pairs.map(|(own, other)| if own == other { 1.0 } else { own / other });
        ratios.fold(0.0, f64::max)
    }

    /// Widens a matrix's own norms by an error of this `share` of its other norms.
    pub(crate) fn covering_errors(mut self, shape: &[usize], share: f64) -> Self {
        self.spectral = self.spectral.map(|norm| norm + share * self.frobenius());
        let entry_error = share * self.magnitude();
        self.total = self.total.filter(|_| share == 0.0);
        for (norm, &len) in self.one_norms.iter_mut().zip(shape) {
            *norm = norm.map(|norm| norm + entry_error * len as f64);
        }
        self
    }

    /// The norms of a product, by every rule that applies to it.
    pub fn of_product(lens: &[usize], rank: usize, sides: &[View; 2], norms: [&Self; 2]) -> Self {
        let summed = first(lens.len()) & !first(rank);
        let mut product = Self::by_cauchy_schwarz(lens, rank, sides, norms);
        for own in 0..2 {
            let matrix = norms[own];
            let Some((axis, outer)) = summed_axis(&sides[own], summed) else {
                continue;
            };
            let vectors = &sides[1 - own];
            let over = |labels| norms[1 - own].over(vectors, lens, labels);
            for (labels, norm) in (0..).zip(&mut product.along) {
                let bound = if labels & outer == 0 {
                    // Each entry is a sum of the other side's, whose weights have this 1-norm.
                    matrix.one_norms[axis].map(|one_norm| one_norm * over(labels))
                } else {
                    // The matrix maps vectors along the summed label to ones along its outer label.
                    let spectral = matrix.spectral.filter(|_| vectors.labels() & outer == 0);
                    spectral.map(|spectral| spectral * over(labels & !outer | summed))
                };
                *norm = bound.map_or(*norm, |bound| bound.min(*norm));
            }
            // Each entry of a vector is shared out over the result, by weights that have this 1-norm.
            let is_vector = rank == 1 && vectors.axes == [Some(1)] && summed == 2;
            if let Some(sharing) = matrix.one_norms[1 - axis].filter(|_| is_vector) {
                let one_norm = sharing * norms[1 - own].one_norm(lens[1]);
                product
                    .along
                    .iter_mut()
                    .for_each(|norm| *norm = norm.min(one_norm));
                product.total = Some(Total {
                    one_norm,
                    len: lens[0],
                });
            }
        }
        product
    }

    /// The norms of a product by the Cauchy–Schwarz inequality along the summed labels. They hold
    /// for every partial sum too. Along a label that both sides have and that is kept, one side
    /// counts by its norm and the other by its largest entry.
    pub fn by_cauchy_schwarz(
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

    /// Gives a matrix that is a product the matrix norms that follow from those of its sides.
    pub(crate) fn with_matrix_norms_of_product(
        mut self,
        summed: Labels,
        sides: &[View; 2],
        norms: [&Self; 2],
    ) -> Self {
        let is_matrix = self.along.len() == 4;
        let outer = sides.each_ref().map(|side| summed_axis(side, summed));
        if let [Some((_, rows)), Some((_, columns))] = outer {
            let both = norms[0].spectral.zip(norms[1].spectral);
            self.spectral = both
                .filter(|_| rows != columns)
                .map(|(left, right)| left * right);
        }
        // Scaling the rows or the columns stretches a matrix by at most the largest factor.
        let is_scaled = |own: &usize| sides[*own].labels() == 3 && sides[1 - own].labels() != 3;
        if let Some(own) = (0..2).find(is_scaled).filter(|_| is_matrix && summed == 0) {
            let scaled = norms[own]
                .seen(&sides[own], &[1; 2])
                .times(norms[1 - own].magnitude());
            self.spectral = scaled.spectral;
            self.one_norms = scaled.one_norms;
        }
        self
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

/// If `view` shows a matrix with one axis along the only `summed` label, that axis and the label of
/// the other.
fn summed_axis(view: &View, summed: Labels) -> Option<(usize, Labels)> {
    let [Some(rows), Some(columns)] = view.axes[..] else {
        return None;
    };
    let labels: [Labels; 2] = [1 << rows, 1 << columns];
    let axis = labels.iter().position(|&label| label == summed)?;
    Some((axis, labels[1 - axis]))
}
