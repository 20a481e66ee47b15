//! Carries the errors of a step's sides through it, entry by entry.
//!
//! An entry's *radius* is the most that it can differ from its true value. A class or a truth value has the radius 0 if
//! it is certain, and otherwise one that covers every other answer.

use cipherblas_base::{Error, Result};
use ndarray::{ArrayD, ArrayView1, ArrayViewD, ArrayViewMut1, Axis, Dimension, Zip};

use super::evaluate::{arg_extreme, labelled, sorted_places, value};
use super::systems::System;
use crate::language::function::{Curve, End, Function};
use crate::language::point_at;
use crate::language::skeleton::{Action, Step};

/// The roundings that a step may add, in units of `f64::EPSILON` of the magnitudes of its terms. They are counted twice,
/// so that a bound also holds against another computation in `f64`.
pub(super) fn roundings(step: &Step, terms: f64) -> f64 {
    let own = match step.action {
        // The exponent of a term that counts is at most 745, and its rounding is magnified that much.
        Action::Function(Function::Softmax(axis)) => step.lens[axis] as f64 + 750.0,
        Action::Power(power) => power.into(),
        _ => terms + 4.0,
    };
    2.0 * own * f64::EPSILON
}

/// One step with its sides.
pub(super) struct Spread<'a> {
    pub(super) step: &'a Step,
    pub(super) text: &'a str,
    pub(super) sides: &'a [ArrayViewD<'a, f64>],
    pub(super) radii: &'a [ArrayViewD<'a, f64>],
    /// The share of its terms' magnitudes by which it may round.
    pub(super) rounding: f64,
}

impl Spread<'_> {
    /// The radius of each entry of the step's `result`.
    pub(super) fn radius(&self, result: &ArrayD<f64>) -> Result<ArrayD<f64>> {
        let mut radius = match self.step.action {
            Action::Function(function) => self.of_function(function, result)?,
            _ => self.of_arithmetic(result)?,
        };
        Zip::from(&mut radius)
            .and(result)
            .for_each(|radius, value| *radius += self.rounding * (*radius + value.abs()));
        let overflows = Zip::from(&radius)
            .and(result)
            .map_collect(|radius, value| radius.is_infinite() || value.is_infinite());
        self.refuse_any(
            &overflows,
            "this value or its error is past the range of f64",
        )?;
        Ok(radius)
    }

    fn side(&self, place: usize) -> ArrayViewD<'_, f64> {
        labelled(self.step, place, self.sides[place].view())
    }

    fn side_radius(&self, place: usize) -> ArrayViewD<'_, f64> {
        labelled(self.step, place, self.radii[place].view())
    }

    /// Refuses the result if any entry is at fault, and names the first.
    fn refuse_any(&self, faults: &ArrayD<bool>, cause: &str) -> Result<()> {
        let Some((index, _)) = faults.indexed_iter().find(|(_, is_fault)| **is_fault) else {
            return Ok(());
        };
        let place = if faults.ndim() == 0 {
            String::new()
        } else {
            format!(" at index {:?} (counting from 0)", index.slice())
        };
        Err(self.refusal(&format!("{cause}{place}")))
    }

    fn refusal(&self, cause: &str) -> Error {
        let message = format_args!(
            "{cause}, so the result has no bound. Check the data, or plan with a smaller tolerance"
        );
        Error::Invalid(point_at(self.text, self.step.at, message))
    }

    fn of_arithmetic(&self, result: &ArrayD<f64>) -> Result<ArrayD<f64>> {
        let step = self.step;
        let apply = |sides: &[&ArrayD<f64>]| {
            value(
                step,
                &Vec::from_iter(sides.iter().map(|side| side.view())),
                self.text,
            )
        };
        // The rounding of a sum grows with its terms, which may be far larger than it is.
        let widened = |place: usize| &self.radii[place] + self.rounding * self.sides[place].abs();
        Ok(match (&step.action, self.sides) {
            (_, []) => ArrayD::zeros(result.shape()),
            (Action::Sum | Action::Join | Action::Difference, _) => {
                &self.side_radius(0) + &self.side_radius(1)
            }
            (Action::Quotient, _) => {
                let least = self.side(1).abs() - self.side_radius(1);
                self.refuse_any(
                    &least.mapv(|least| least <= 0.0),
                    "within its error, this divisor may be zero",
                )?;
                (result.abs() * self.side_radius(1) + self.side_radius(0)) / least
            }
            (Action::Power(power), [base]) => {
                let slope = |magnitude: f64| f64::from(*power) * magnitude.powi(*power as i32 - 1);
                (base.abs() + &self.radii[0]).mapv_into(slope) * &self.radii[0]
            }
            (Action::Negation, _) => self.radii[0].to_owned(),
            (_, [_]) => apply(&[&widened(0)])?,
            _ => {
                let of_right = apply(&[&self.sides[0].abs(), &widened(1)])?;
                of_right
                    + apply(&[
                        &self.radii[0].to_owned(),
                        &(self.sides[1].abs() + &self.radii[1]),
                    ])?
            }
        })
    }

    fn of_function(&self, function: Function, result: &ArrayD<f64>) -> Result<ArrayD<f64>> {
        let summed = Axis(self.step.rank);
        let largest = |line: ArrayView1<f64>| line.fold(0.0, |largest, radius| radius.max(largest));
        let mut radius = ArrayD::zeros(result.shape());
        match function {
            Function::Entrywise(curve) => return self.of_curve(curve, result),
            Function::Comparison(_) => {
                let margins = (&self.side(0) - &self.side(1)).abs();
                let errors = &self.side_radius(0) + &self.side_radius(1);
                Zip::from(&mut radius).and(&margins).and(&errors).for_each(
                    |radius, &margin, &error| *radius = (!is_clear(margin, error)).into(),
                );
            }
            Function::Softmax(axis) => {
                // Errors up to e change a share by a factor of exp(2e) at most, and its slope is at most 1/2.
                let errors = self.radii[0]
                    .map_axis(Axis(axis), largest)
                    .insert_axis(Axis(axis));
                Zip::from(&mut radius)
                    .and(result)
                    .and_broadcast(&errors)
                    .for_each(|radius, &share, &error| {
                        *radius = ((share + f64::MIN_POSITIVE) * libm::expm1(2.0 * error))
                            .min(error / 2.0);
                    });
            }
            Function::Extreme(_) => radius = self.side_radius(0).map_axis(summed, largest),
            Function::ArgExtreme(end) => {
                let side = self.side(0);
                let radii = self.side_radius(0);
                Zip::from(&mut radius)
                    .and(side.lanes(summed))
                    .and(radii.lanes(summed))
                    .for_each(|radius, line, radii| *radius = of_arg_extreme(line, radii, end));
            }
            Function::ArgSort(axis) => {
                let axis = Axis(axis);
                Zip::from(radius.lanes_mut(axis))
                    .and(self.sides[0].lanes(axis))
                    .and(self.radii[0].lanes(axis))
                    .for_each(of_argsort);
            }
            Function::Solve => {
                let system = System::new(self.sides[0].view(), self.sides[1].view());
                let proved =
                    system.radius(result.view(), [self.radii[0].view(), self.radii[1].view()]);
                radius = proved
                    .ok_or_else(|| self.refusal("within its error, this matrix may be singular"))?;
            }
        }
        Ok(radius)
    }

    fn of_curve(&self, curve: Curve, result: &ArrayD<f64>) -> Result<ArrayD<f64>> {
        let [side, radii] = [&self.sides[0], &self.radii[0]];
        match curve {
            _ if curve.is_fold() => return Ok(radii.to_owned()),
            Curve(cipherblas_ir::Curve::Log) => self.refuse_any(
                &(side - radii).mapv(|least| least <= 0.0),
                "within its error, the argument of `log` may not be positive",
            )?,
            Curve::SQRT => self.refuse_any(
                &(side + radii).mapv(|most| most < 0.0),
                "the argument of `sqrt` is negative",
            )?,
            _ => {}
        }
        Ok(Zip::from(side)
            .and(radii)
            .and(result)
            .map_collect(|&entry, &radius, &value| {
                let [low, high] =
                    curve.span((entry - radius).next_down(), (entry + radius).next_up());
                (high - value).max(value - low)
            }))
    }
}

/// Whether two values that lie `margin` apart are in that order in truth too, if their radii add up to `error`.
fn is_clear(margin: f64, error: f64) -> bool {
    error == 0.0 || margin > error * (1.0 + 4.0 * f64::EPSILON) || margin.is_nan()
}

fn of_arg_extreme(line: ArrayView1<f64>, radii: ArrayView1<f64>, end: End) -> f64 {
    let Some(best) = arg_extreme(line, end) else {
        return 0.0;
    };
    let loses = |place: usize| {
        place == best || is_clear((line[best] - line[place]).abs(), radii[best] + radii[place])
    };
    if (0..line.len()).all(loses) {
        0.0
    } else {
        line.len() as f64
    }
}

/// A rank is certain if its entry is clear of all others.
fn of_argsort(mut of_ranks: ArrayViewMut1<f64>, line: ArrayView1<f64>, radii: ArrayView1<f64>) {
    let places = sorted_places(line);
    let ranks = 0..places.len();
    for (sign, ranks) in [
        (1.0, Vec::from_iter(ranks.clone())),
        (-1.0, Vec::from_iter(ranks.rev())),
    ] {
        // Of the entries so far, this one can reach furthest towards those that follow.
        let mut rival = places[ranks[0]];
        for &rank in &ranks[1..] {
            let place = places[rank];
            if !is_clear(
                sign * (line[place] - line[rival]),
                radii[place] + radii[rival],
            ) {
                of_ranks[rank] = places.len() as f64;
            }
            if sign * (line[place] - line[rival]) + radii[place] > radii[rival] {
                rival = place;
            }
        }
    }
}
