//! The powers of two and the order that take stored values to those of an input's node.

use cipherblas_base::{Result, limits};
use cipherblas_formula::magnitude::power_of_two;
use cipherblas_formula::scales::stored_exponents;
use cipherblas_formula::source::Source;
use cipherblas_ir::Holding;

use crate::operation::require;
use crate::value::Input;

/// Both ends of the powers stay this many bits from 1, so that every scale is a normal number.
const MOST_BITS: i32 = 500;

#[derive(Clone)]
pub struct Rescaling {
    /// The stored column at each place of the last axis, if they are in another order.
    pub order: Option<Vec<usize>>,
    /// For each axis, the powers of two that its places are multiplied by, or none. The least of each is 1.
    pub exponents: Vec<Vec<i32>>,
    /// The scale that the node's values then have.
    pub scale: f64,
    /// The largest value of the node for a stored 1.
    pub largest_factor: f64,
}

/// For each axis, the exponents of the powers of two that take the stored values to those of the input's node.
fn exponents(input: &Input, holding: &Holding, order: Option<&[usize]>) -> Vec<Vec<i32>> {
    let shape = &input.map.shape;
    let of_node = stored_exponents(input.map.form.scales.as_ref(), shape.len());
    let at = |all: &[Vec<i32>], axis: usize, place: usize| {
        all.get(axis).and_then(|own| own.get(place)).copied()
    };
    let along = |axis: usize| {
        let has_any = at(&holding.exponents, axis, 0)
            .or(at(&of_node, axis, 0))
            .is_some();
        let difference = |place: usize| {
            let stored = order
                .filter(|_| axis + 1 == shape.len())
                .map_or(place, |order| order[place]);
            at(&holding.exponents, axis, stored).unwrap_or(0)
                - at(&of_node, axis, place).unwrap_or(0)
        };
        Vec::from_iter((0..if has_any { shape[axis] } else { 0 }).map(difference))
    };
    (0..shape.len()).map(along).collect()
}

impl Rescaling {
    /// # Errors
    ///
    /// It refuses powers that are too far apart, and any for exact data.
    pub fn new(source: &Source, input: &Input, holding: &Holding) -> Result<Self> {
        let operand = input.map.operand;
        // A fresh operand is put in order before it is encrypted.
        let order = source
            .naming
            .order(operand)
            .filter(|_| source.operand(operand).kept.is_some());
        let mut exponents = exponents(input, holding, order);
        require(!holding.exact || exponents.iter().all(Vec::is_empty))?;
        let largest: i32 = exponents.iter().flat_map(|own| own.iter().max()).sum();
        let mut least = 0;
        for own in &mut exponents {
            let own_least = own.iter().copied().min().unwrap_or(0);
            least += own_least;
            own.iter_mut().for_each(|exponent| *exponent -= own_least);
            if own.iter().all(|&exponent| exponent == 0) {
                own.clear();
            }
        }
        limits::check(
            "the spread of the limits of kept data in bits",
            (largest - least) as u64,
            MOST_BITS as u64,
        )?;
        require(least.abs() <= MOST_BITS)?;
        Ok(Self {
            order: order.map(Into::into),
            exponents,
            scale: holding.scale / power_of_two(least),
            largest_factor: power_of_two(largest),
        })
    }

    /// That of the entry at this `index`.
    pub fn exponent(&self, index: &[usize]) -> i32 {
        index
            .iter()
            .zip(&self.exponents)
            .filter_map(|(&place, exponents)| exponents.get(place))
            .sum()
    }
}
