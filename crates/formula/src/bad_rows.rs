//! Finding and mending the rows that an operand's bounds exclude. A row is a place along the first axis.

use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD, Axis, Zip};

use crate::bounds::{Bounds, Line};
use crate::magnitude::{NORM_SLACK, power_of_two};
use crate::skipping::Filler;

impl Bounds {
    /// The rows with an entry or a norm that these bounds exclude. NaN is always excluded.
    pub fn bad_rows(&self, values: ArrayViewD<f64>) -> Vec<usize> {
        let magnitudes = self.magnitude_limits(values.ndim());
        let Some(magnitudes) = magnitudes
            .broadcast(values.shape())
            .filter(|_| values.ndim() > 0)
        else {
            return Vec::new();
        };
        let [low, high] = self.range;
        let admits = |&value: &f64, &most: &f64| {
            (low..=high).contains(&value)
                && value.abs() <= most
                && (!self.integer || value.fract() == 0.0)
        };
        let norm = self.norms[Line::Row as usize].filter(|_| values.ndim() > 1);
        let is_bad = |&index: &usize| {
            let row = values.index_axis(Axis(0), index);
            let is_long = |norm: f64| {
                row.rows()
                    .into_iter()
                    .any(|line| line.dot(&line).sqrt() > norm * NORM_SLACK)
            };
            !Zip::from(&row)
                .and(magnitudes.index_axis(Axis(0), index))
                .all(admits)
                || norm.is_some_and(is_long)
        };
        (0..values.len_of(Axis(0))).filter(is_bad).collect()
    }

    /// Moves each entry to the nearest that is in range, and then shortens each row that is too long.
    /// A NaN stays, and so does a fraction among integers.
    pub fn clip(&self, mut values: ArrayViewMutD<f64>) {
        let [low, high] = self.range;
        let magnitudes = self.magnitude_limits(values.ndim());
        values.zip_mut_with(&magnitudes, |value, &most| {
            *value = value.clamp(-most, most).clamp(low, high)
        });
        let Some(norm) = self.norms[Line::Row as usize] else {
            return;
        };
        for mut line in values.rows_mut() {
            let length = line.dot(&line).sqrt();
            if length > norm * NORM_SLACK {
                line *= norm / length;
                line.mapv_inplace(|value| if self.integer { value.trunc() } else { value });
            }
        }
    }

    /// The largest magnitude of each entry by the scales, in an array that broadcasts to this rank.
    fn magnitude_limits(&self, rank: usize) -> ArrayD<f64> {
        match &self.scales {
            Some(scales) if self.integer => scales.powers(1, rank).mapv_into(f64::floor),
            Some(scales) => scales.powers(1, rank),
            None => ArrayD::from_elem(Vec::new(), power_of_two(f64::MAX_EXP - 1)),
        }
    }

    /// The fillers whose rows are within these bounds.
    pub fn fillers(&self) -> Vec<Filler> {
        let [low, high] = self.range;
        let all = [
            (Filler::Any, true),
            (Filler::Zeros, (low..=high).contains(&0.0)),
            (Filler::Mean, !self.integer),
        ];
        all.into_iter()
            .filter_map(|(filler, fits)| fits.then_some(filler))
            .collect()
    }

    /// Replaces the `skipped` rows, which are in order. A mean needs one row that is not among them.
    pub fn fill(&self, values: &mut ArrayD<f64>, skipped: &[usize], filler: Filler) {
        let mut row = ArrayD::zeros(&values.shape()[1..]);
        if filler == Filler::Mean {
            // Kahan's summation keeps the error of the mean to a few roundings, for any number of rows.
            let mut lost = row.clone();
            let good = values
                .outer_iter()
                .enumerate()
                .filter(|(index, _)| skipped.binary_search(index).is_err());
            for (_, good) in good {
                Zip::from(&mut row).and(&mut lost).and(&good).for_each(
                    |sum: &mut f64, lost: &mut f64, &value| {
                        let term = value - *lost;
                        let next = *sum + term;
                        *lost = (next - *sum) - term;
                        *sum = next;
                    },
                );
            }
            row /= (values.len_of(Axis(0)) - skipped.len()) as f64;
        }
        let [low, high] = self.range;
        row.mapv_inplace(|value| value.clamp(low, high));
        for &index in skipped {
            values.index_axis_mut(Axis(0), index).assign(&row);
        }
    }
}
