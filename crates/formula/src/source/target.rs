//! One result, from its written form to what the server computes.

use ndarray::ArrayD;

use crate::element::Numbers;
use crate::graph::{Exponents, Fixed, Graph, View};
use crate::magnitude::{NORM_SLACK, power_of_two};
use crate::scales::along;

/// The labels of each view are the axes of the result.
#[derive(Clone, Debug)]
pub struct Target {
    /// As it was declared.
    pub shape: Vec<usize>,
    pub written: View,
    /// What the server leaves out of every entry, and the client adds last.
    pub centre: Option<f64>,
    /// The written value less that centre. If anything is centred, it is folded so that the centres
    /// cancel before any rounding.
    pub centred: View,
    /// The powers of two that the client multiplies by.
    pub exponents: Exponents,
    /// The centred value without those powers.
    pub levelled: View,
    /// In fixed point, what the integer 1 stands for.
    pub unit: Option<f64>,
    /// The levelled value, in that unit if there is one. The server computes this.
    pub root: View,
}

impl Target {
    /// The largest magnitude of the result without its centre, or in fixed point of the integer that
    /// stands for it.
    pub fn largest(&self, graph: &Graph) -> f64 {
        let root = graph[&self.root].magnitude();
        if self.unit.is_some() {
            return root * NORM_SLACK;
        }
        let computed = root * scale_span(&self.exponents)[1];
        computed.min(graph[&self.centred].magnitude()) * NORM_SLACK
    }

    /// The powers of two for each entry, in an array that broadcasts to the result.
    pub fn scales(&self) -> ArrayD<f64> {
        let rank = self.shape.len();
        let mut scales = ArrayD::ones(vec![1; rank]);
        for (axis, exponents) in self.exponents.iter().enumerate() {
            if !exponents.is_empty() {
                scales = &scales * &along(axis, rank, exponents.iter().copied());
            }
        }
        scales
    }

    /// The result, from the decrypted value of its root divided by `factor`.
    pub fn result(&self, decrypted: Numbers, factor: f64) -> Numbers {
        let values = match (decrypted, self.unit) {
            (Numbers::Exact(counts), Some(unit)) => {
                Numbers::Approximate(counts.mapv(|count| count as f64 * unit))
            }
            // These counts are too large for `i64`.
            (Numbers::Approximate(counts), Some(unit)) => Numbers::Approximate(counts * unit),
            (values, _) => values,
        };
        self.with_centre(match values {
            Numbers::Exact(values) if factor == 1.0 => Numbers::Exact(values),
            // Only a forged reply can wrap.
            Numbers::Exact(values) => {
                Numbers::Exact(values.mapv_into(|entry| entry.wrapping_mul(factor as i64)))
            }
            Numbers::Approximate(mut values) => {
                if factor != 1.0 {
                    values *= factor;
                }
                if self.exponents.iter().any(|own| !own.is_empty()) {
                    values *= &self.scales();
                }
                Numbers::Approximate(values)
            }
        })
    }

    /// Adds the centre that the server leaves out.
    pub fn with_centre(&self, numbers: Numbers) -> Numbers {
        match (numbers, self.centre) {
            (numbers, None) => numbers,
            // Only a forged reply can wrap.
            (Numbers::Exact(values), Some(centre)) => {
                Numbers::Exact(values.mapv_into(|value| value.wrapping_add(centre as i64)))
            }
            (Numbers::Approximate(values), Some(centre)) => Numbers::Approximate(values + centre),
        }
    }
}

/// The least and the largest power of two that an entry is multiplied by.
pub fn scale_span(exponents: &Exponents) -> [f64; 2] {
    let least = exponents.iter().filter_map(|own| own.iter().min()).sum();
    let most = exponents.iter().filter_map(|own| own.iter().max()).sum();
    [least, most].map(power_of_two)
}

/// The largest difference between a `real` value and what the client makes of the integers for it.
pub fn fixed_error(graph: &Graph, real: &View, fixed: &Fixed) -> f64 {
    // The client rounds an integer to `f64`, and multiplies it twice.
    (fixed.errors.magnitude() + 4.0 * f64::EPSILON * graph[real].magnitude()) * NORM_SLACK
}
