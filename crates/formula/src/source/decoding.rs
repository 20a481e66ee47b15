//! From the decrypted replies to the results.

use cipherblas_base::{Error, Result};
use ndarray::{Array1, ArrayD, Axis};

use super::checked::Source;
use super::encoding::Adjustment;
use crate::element::Numbers;
use crate::stages::{AnySize, Ball, Local};

/// A reply or a result, with its error.
#[derive(Clone)]
pub struct Estimate {
    /// A skipped row is NaN, so integers with such a row are floats.
    pub numbers: Numbers,
    /// The largest error in any entry.
    pub bound: f64,
    /// Where the entries differ in their errors, a bound for each, in an array that broadcasts to them.
    pub radii: Option<ArrayD<f64>>,
}

/// The numbers as floats, which must hold them.
fn reals(numbers: Numbers) -> Result<ArrayD<f64>> {
    match numbers {
        Numbers::Approximate(values) => Ok(values),
        Numbers::Exact(values) => {
            let shape = values.shape().to_vec();
            let converted = Numbers::Exact(values).convert(&shape, 0.0);
            converted.map_err(|_| Error::Invalid("a skipped row is NaN, so the result needs f64, which cannot hold its other integers exactly".into()))
        }
    }
}

fn largest(radii: &ArrayD<f64>) -> f64 {
    radii.fold(0.0, |largest, radius| radius.max(largest))
}

impl Source {
    /// The results, from the value of each reply and a bound on its error. With `follows_errors`, a result that has no
    /// slope gets its own bound, and is refused if it has none.
    pub fn decode(
        &self,
        replies: Vec<(Numbers, f64)>,
        adjustments: &[Adjustment],
        follows_errors: bool,
    ) -> Result<Vec<Estimate>> {
        let adjusted = replies
            .into_iter()
            .enumerate()
            .map(|(index, (numbers, bound))| self.adjusted(index, numbers, bound, adjustments));
        let replies = adjusted.collect::<Result<Vec<_>>>()?;
        let Some(closing) = &self.stages.closing else {
            return Ok(replies);
        };
        // The slopes hold for values in their planned ranges, which a large factor may leave.
        let has_large_factor =
            (0..replies.len()).any(|index| factor(adjustments, index) > self.finish.reserve);
        let has_slopes = !has_large_factor
            && self
                .finish
                .outcomes
                .iter()
                .all(|outcome| outcome.slope.is_some());
        self.closed(closing, replies, follows_errors && !has_slopes)
    }

    fn adjusted(
        &self,
        index: usize,
        mut numbers: Numbers,
        bound: f64,
        adjustments: &[Adjustment],
    ) -> Result<Estimate> {
        let target = &self.targets[index];
        let factor = factor(adjustments, index);
        let mut bound = bound * factor;
        let mut radii = None;
        if let Numbers::Approximate(values) = &mut numbers {
            if self.stages.closing.is_some() {
                // That can only bring an entry nearer to its true value.
                let [low, high] = self.graph[&target.written].interval.ends();
                values.mapv_inplace(|entry| entry.max(low).min(high));
            }
            if factor != 1.0 {
                *values *= factor;
            }
            let scales = target.scales();
            if scales.len() > 1 {
                radii = Some(&scales * (bound / largest(&scales)));
            }
            if let Some(any_size) = &self.stages.any_size {
                let scales = row_scales(adjustments, any_size.axes[index], values.shape())?;
                *values *= &scales;
                // Dividing the rows by their scales rounds each of their entries, and so does this product.
                let rounding = 4.0 * f64::EPSILON * self.graph[&target.written].partial_sums;
                radii = Some(scales * (bound + rounding));
                bound = radii.as_ref().map_or(bound, largest);
            }
        }
        for Adjustment { skipped, axes, .. } in
            adjustments.iter().filter(|own| !own.skipped.is_empty())
        {
            for &axis in axes.get(index).into_iter().flatten() {
                let mut values = reals(numbers)?;
                skipped
                    .iter()
                    .for_each(|&row| values.index_axis_mut(Axis(axis), row).fill(f64::NAN));
                numbers = Numbers::Approximate(values);
            }
        }
        Ok(Estimate {
            numbers,
            bound,
            radii,
        })
    }

    fn closed(
        &self,
        closing: &Local,
        replies: Vec<Estimate>,
        follows_errors: bool,
    ) -> Result<Vec<Estimate>> {
        let of_replies = replies.iter().map(|reply| reply.bound).fold(0.0, f64::max);
        let mut balls = Vec::new();
        for Estimate {
            numbers,
            bound,
            radii,
        } in replies
        {
            let values = reals(numbers)?;
            let radii = follows_errors.then(|| match radii {
                Some(radii) => ArrayD::zeros(values.shape()) + radii,
                None => ArrayD::from_elem(values.shape(), bound),
            });
            balls.push(Some(Ball {
                values: values.into(),
                radii,
            }));
        }
        let exact_steps = follows_errors.then_some(&self.finish.exact_steps[..]);
        let results = closing.evaluate(
            &mut |reply| balls[reply].take().expect("each is read once"),
            exact_steps,
        )?;

        let mut estimates = Vec::new();
        for (Ball { values, radii }, outcome) in results.into_iter().zip(&self.finish.outcomes) {
            let by_slope = outcome.slope.unwrap_or(0.0) * of_replies + outcome.rounding;
            let is_whole = outcome.is_integer && !values.iter().any(|entry| entry.is_nan());
            estimates.push(Estimate {
                numbers: if is_whole {
                    Numbers::Exact(values.mapv(|entry| entry as i64))
                } else {
                    Numbers::Approximate(values.into_owned())
                },
                bound: radii.as_ref().map_or(by_slope, largest),
                radii,
            });
        }
        Ok(estimates)
    }

    /// Refuses `adjustments` under which the error of some reply could take a result past this `tolerance`. `bounds` has
    /// the plan's bound for each reply.
    pub fn check_widened(
        &self,
        bounds: impl Iterator<Item = f64>,
        adjustments: &[Adjustment],
        tolerance: Option<f64>,
    ) -> Result<()> {
        for (index, bound) in bounds.enumerate() {
            let excess = factor(adjustments, index) / self.finish.reserve;
            if let Some(tolerance) =
                tolerance.filter(|&tolerance| excess > 1.0 && bound * excess > tolerance)
            {
                return Err(Error::Invalid(format!(
                    "with so few rows, the error of the means could pass the tolerance of {tolerance:e}; plan again with a tolerance {} times smaller",
                    crate::units::two_digits_up(excess)
                )));
            }
        }
        Ok(())
    }
}

/// What a reply is multiplied by, so that its sums count only the real rows.
fn factor(adjustments: &[Adjustment], reply: usize) -> f64 {
    adjustments
        .iter()
        .filter_map(|own| own.factors.get(reply))
        .product()
}

/// The scale of each row, along this `axis` of an array that broadcasts to a reply of this `shape`.
fn row_scales(adjustments: &[Adjustment], axis: usize, shape: &[usize]) -> Result<ArrayD<f64>> {
    let codes = adjustments
        .iter()
        .map(|own| &own.scales)
        .find(|codes| codes.len() == shape[axis]);
    let codes = codes.ok_or_else(|| Error::malformed("the scales of its rows are missing"))?;
    let mut lens = vec![1; shape.len()];
    lens[axis] = codes.len();
    let scales = Array1::from_iter(codes.iter().copied().map(AnySize::scale));
    Ok(scales
        .into_shape_with_order(lens)
        .expect("there is a scale for each row"))
}
