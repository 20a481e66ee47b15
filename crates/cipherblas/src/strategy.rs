//! Strategies for [proptest](https://docs.rs/proptest) that give data inside a plan's bounds.

use std::collections::BTreeMap;

use cipherblas_base::Result;
use cipherblas_formula::bounds::{Bounds, matrix_shape};
use cipherblas_runtime::{Plan, Reference};
use ndarray::{ArrayD, IxDyn};
use proptest::collection::vec;
use proptest::prelude::{BoxedStrategy, Just, Strategy, prop_oneof};

/// A larger operand repeats this many entries. It is a prime, so rows do not repeat with them.
const MOST_DRAWS: usize = 4099;

/// The halvings that bring an operand to the edge of its norms.
const BISECTIONS: usize = 16;

/// Data for the operand `name`, in its declared shape.
///
/// Errors are largest at the edges of the bounds, so many entries lie at an end of their range, some operands have all
/// entries there, and data that would pass a norm is scaled to just inside it. An integer operand has whole numbers.
/// A failing case shrinks toward zeros.
///
/// # Errors
///
/// It refuses a name that the plan does not have.
pub fn operand(plan: &Plan, name: &str) -> Result<BoxedStrategy<ArrayD<f64>>> {
    let bounds = plan
        .source()
        .given_bounds(plan.source().statement.find(name)?);
    let draws = bounds.shape.iter().product::<usize>().min(MOST_DRAWS);
    let end = || prop_oneof![Just(1.0), Just(-1.0)];
    let shares = prop_oneof![
        4 => vec(prop_oneof![3 => -1.0..=1.0, 1 => end()], draws),
        1 => vec(end(), draws),
        1 => vec(end(), 1),
    ];
    let plan = plan.clone();
    let name = name.to_owned();
    let within_norms = move |shares: Vec<f64>| {
        let is_inside = |data: &ArrayD<f64>| Reference::new(&plan).operand(&name, data).is_ok();
        let whole = entries(&bounds, &shares, 1.0);
        if is_inside(&whole) {
            return whole;
        }
        let mut inside = 0.0;
        for halvings in 1..=BISECTIONS {
            let tried = inside + 0.5f64.powi(halvings as i32);
            if is_inside(&entries(&bounds, &shares, tried)) {
                inside = tried;
            }
        }
        entries(&bounds, &shares, inside)
    };
    Ok(shares.prop_map(within_norms).boxed())
}

/// Data for all operands of a plan, by name, each as [`operand`] gives it.
pub fn operands(plan: &Plan) -> BoxedStrategy<BTreeMap<String, ArrayD<f64>>> {
    let named = plan.source().statement.operands.iter().map(|declared| {
        let data = operand(plan, &declared.name).expect("the plan has its own operands");
        (Just(declared.name.clone()), data)
    });
    Vec::from_iter(named).prop_map(BTreeMap::from_iter).boxed()
}

/// Each entry lies its share of the way from the point of its range that is nearest to zero, toward the upper end or
/// for a negative share the lower one. All shares are multiplied by `factor`.
fn entries(bounds: &Bounds, shares: &[f64], factor: f64) -> ArrayD<f64> {
    let [_, columns] = matrix_shape(&bounds.shape);
    let entry = |at: usize| {
        let [row, column] = [at / columns, at % columns];
        let is_empty = bounds
            .diagonals
            .as_ref()
            .is_some_and(|used| !used.contains(&(column as i64 - row as i64)));
        let limit = bounds.scales.as_ref().map_or(f64::INFINITY, |scales| {
            let stride: usize = bounds.shape[scales.axis + 1..].iter().product();
            2f64.powi(scales.exponents[at / stride % bounds.shape[scales.axis]].into())
        });
        let [low, high] = [bounds.range[0].max(-limit), bounds.range[1].min(limit)];
        let nearest = low.max(0.0).min(high);
        let share = if is_empty {
            0.0
        } else {
            factor * shares[at % shares.len()]
        };
        let step = share
            * if share < 0.0 {
                nearest - low
            } else {
                high - nearest
            };
        (nearest + if bounds.integer { step.trunc() } else { step })
            .max(low)
            .min(high)
    };
    let entries = (0..bounds.shape.iter().product()).map(entry).collect();
    ArrayD::from_shape_vec(IxDyn(&bounds.shape), entries).expect("there is an entry for each place")
}
