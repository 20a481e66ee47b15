//! The bounds that planning takes from an operand's declaration and its sample.

use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::bounds::{Bounds, Line};
use cipherblas_formula::graph::{Labels, first};
use cipherblas_formula::magnitude::{
    NORM_SLACK, SMALLEST_BOUND, exponent_of, magnitude_limit, power_of_two,
};
use cipherblas_formula::naming::Named;
use cipherblas_formula::scales::Scales;
use cipherblas_formula::violation::Labelling;

use super::declaration::{Operand, Stored, round_up};
use crate::sample::{Sample, Weights};

/// Fewer rows than this say too little about the size of each column.
const LEAST_ROWS_FOR_SCALES: usize = 16;
/// A sample is far from zero if it lies this many times its spread from it.
const FAR_SPREADS: f64 = 256.0;

impl Operand {
    pub(crate) fn stored(&self) -> Option<&Stored> {
        self.stored.as_deref()
    }

    /// Widens its range to take zero.
    pub(crate) fn allow_zero(&mut self) {
        let [low, high] = self.bounds.range;
        self.bounds.range = [low.min(0.0), high.max(0.0)];
    }

    pub(crate) fn count_as_real(&mut self) {
        self.bounds.integer = false;
    }

    /// Refuses the operand `name` unless it has only whole numbers.
    pub(crate) fn count_as_integer(&mut self, name: &str) -> Result<()> {
        self.bounds = self.bounds(name, true)?;
        Ok(())
    }

    pub(crate) fn is_any_size(&self) -> bool {
        self.any_size
    }

    pub(crate) fn named<'a>(&'a self, name: &'a str) -> Named<'a> {
        Named {
            name,
            shape: &self.bounds.shape,
            columns: &self.columns,
        }
    }

    /// Moves what is known of the given column `order[i]` to place i. The names stay as they are given.
    pub(crate) fn reorder(&mut self, order: &[usize]) {
        self.bounds = self.bounds.clone().reordered(order);
        if let Some(sample) = &mut self.sample {
            let sizes = order
                .iter()
                .filter_map(|&given| sample.column_sizes.get(given));
            sample.column_sizes = sizes.copied().collect();
            sample.diagonals = None;
        }
    }

    /// The declared bounds, as integers if `exact`.
    pub(crate) fn bounds(&self, name: &str, exact: bool) -> Result<Bounds> {
        let mut bounds = self.bounds.clone();
        match &self.sample {
            Some(Sample { margin, .. }) if !(0.0..=limits::REAL_MAGNITUDE).contains(margin) => {
                return Err(Error::Invalid(format!(
                    "`{name}` has the margin {margin:?}; give a share from 0 up, such as 0.5 for half as much again"
                )));
            }
            Some(sample) => {
                bounds.integer |= exact;
                let violation = if bounds.integer {
                    &sample.not_integer
                } else {
                    &sample.unusable
                };
                if let Some(violation) = violation {
                    let labelling = Labelling {
                        columns: &self.columns,
                        ..Labelling::whole(name)
                    };
                    return Err(violation.clone().into_error(labelling, &bounds));
                }
                let limit = magnitude_limit(bounds.integer).0;
                bounds.range = bounds.range.map(|end| end.clamp(-limit, limit));
            }
            None if exact && !bounds.integer => {
                return Err(Error::Invalid(format!(
                    "an exact result needs integers, but `{name}` is declared as reals; declare an integer range, or give a tolerance"
                )));
            }
            None => {}
        }
        Ok(bounds)
    }

    /// Narrows a measured range to one side of zero, if all of the sample lies there.
    pub(crate) fn keep_sign(&self, bounds: &mut Bounds) {
        let Some(Sample {
            extremes: [least, most],
            margin,
            ..
        }) = self.sample
        else {
            return;
        };
        if least >= 0.0 {
            bounds.range[0] = round_down(least / (1.0 + margin));
        } else if most <= 0.0 {
            bounds.range[1] = 0.0 - round_down(-most / (1.0 + margin));
        }
    }

    /// The operand as a secret one, which keeps no copy of its sample.
    pub(crate) fn without_weights(mut self) -> Self {
        if let Some(sample) = &mut self.sample {
            sample.weights = None;
        }
        self
    }

    /// Whether its bounds were read from data.
    pub(crate) fn is_sample(&self) -> bool {
        self.sample.is_some()
    }

    /// Widens a measured range to ±`end` if it is narrower, and drops the norms that were measured.
    pub(crate) fn widen(&self, end: f64, bounds: &mut Bounds) {
        let end = if bounds.integer { end.floor() } else { end };
        if end <= bounds.range[1] {
            return;
        }
        bounds.range = [-end, end];
        for (norm, declared) in bounds.norms.iter_mut().zip(self.bounds.norms) {
            *norm = norm.filter(|_| declared.or(self.inner_norm).is_some());
        }
        bounds.spectral_norm = self.bounds.spectral_norm;
        bounds.column_one_norm = self.bounds.column_one_norm;
    }

    /// The sampled matrix of a plain operand.
    pub(crate) fn weights(&self) -> Option<&Weights> {
        self.sample.as_ref()?.weights.as_ref()
    }

    /// A coarse range around a sample that is far from zero. Its ends are multiples of a power of two
    /// above the spread, and it leaves at least that much room on each side.
    pub(crate) fn narrow_range(&self) -> Option<[f64; 2]> {
        let sample = self.sample.as_ref()?;
        let [least, most] = sample.extremes;
        let middle = least.midpoint(most);
        let spread = (most - least) * (1.0 + sample.margin);
        let step = round_up(spread);
        let centre = (middle / step).round() * step;
        let range = [centre - 2.0 * step, centre + 2.0 * step];
        let is_far = spread > 0.0 && middle.abs() >= FAR_SPREADS * spread;
        let holds_sample = range[0] <= least && most <= range[1];
        (is_far && holds_sample).then_some(range)
    }

    /// Whether the operand was read from data, all of which is within `range`.
    pub(crate) fn is_sample_within(&self, [low, high]: [f64; 2]) -> bool {
        self.sample
            .as_ref()
            .is_some_and(|sample| low <= sample.extremes[0] && sample.extremes[1] <= high)
    }

    /// The diagonals that are not empty, if the operand was read from sparse data.
    pub(crate) fn diagonals(&self) -> Option<Vec<i64>> {
        self.sample.as_ref()?.diagonals.clone()
    }

    /// The scales of a table's columns, if it was read from enough rows and they differ widely.
    pub(crate) fn measured_column_scales(&self) -> Option<Scales> {
        let enough = self.bounds.line_len(Line::Column) >= LEAST_ROWS_FOR_SCALES;
        let [of_columns, _] = self
            .sample
            .as_ref()
            .filter(|_| enough)?
            .scales(self.bounds.shape.len());
        of_columns
    }

    /// Measured scales along an axis of one of these lengths. A `summed` axis goes first.
    pub(crate) fn measured_scales(&self, lens: &[usize], summed: Labels) -> Option<Scales> {
        let all = self
            .sample
            .as_ref()?
            .scales(self.bounds.shape.len())
            .into_iter()
            .flatten();
        let meeting = all.filter(|scales| lens.contains(&scales.exponents.len()));
        meeting.min_by_key(|scales| summed >> scales.axis & 1 == 0)
    }

    /// Adds the norms of the lines along `summed` axes, or of rows if there are none. A column
    /// through a whole stack counts only if all of it is summed.
    pub(crate) fn add_norms(&self, summed: Labels, bounds: &mut Bounds) {
        let leading = first(bounds.shape.len().saturating_sub(1));
        let lines = [
            summed & !leading != 0,
            leading != 0 && summed & leading == leading,
        ];
        if lines == [false; 2] {
            self.add_norm(Line::Row, None, bounds);
        }
        for line in Line::BOTH.into_iter().filter(|&line| lines[line as usize]) {
            self.add_norm(
                line,
                self.sample
                    .as_ref()
                    .map(|sample| round_up(sample.norms[line as usize] / NORM_SLACK.sqrt())),
                bounds,
            );
        }
    }

    fn add_norm(&self, line: Line, measured: Option<f64>, bounds: &mut Bounds) {
        let useful = |norm: &f64| *norm < bounds.norm_from_range(line).min(limits::REAL_MAGNITUDE);
        bounds.norms[line as usize] = match (self.inner_norm, bounds.norms[line as usize]) {
            (Some(inner), Some(own)) if own < inner => Some(own),
            (inner, own) => inner.or(own).or(measured.filter(useful)),
        };
    }
}

/// The largest power of two that is at most `value`, or 0 below the smallest bound.
fn round_down(value: f64) -> f64 {
    if value < SMALLEST_BOUND {
        0.0
    } else {
        power_of_two(exponent_of(value).min(1023))
    }
}
