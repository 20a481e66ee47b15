//! Checks nodes and views that come from a file, before anything relies on them.

use cipherblas_base::{Error, Result, limits};

use super::build::Graph;
use super::form::Form;
use super::node::Op;
use super::selection;
use super::view::{Exponents, LARGEST_EXPONENT, Labels, View, first};
use super::window::Window;

/// Keeps the labels of an operation inside a [`Labels`].
const MOST_LABELS: usize = 60;

/// A node has a norm for each set of its axes, so this bounds their number.
const LARGEST_RANK: usize = 16;

/// Keeps every product of lengths inside a `usize`.
const MOST_ENTRIES: u64 = 1 << 56;

fn require(holds: bool) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::Invalid("the plan's graph is not well formed".into()))
    }
}

impl Graph {
    /// Refuses a view that does not show a node under labels of these lengths.
    pub fn check_view(&self, view: &View, lens: &[usize]) -> Result<()> {
        let is_length = |&len: &usize| (1..=limits::ENTRIES).contains(&(len as u64));
        require(lens.len() <= MOST_LABELS && lens.iter().all(is_length))?;
        require(view.node < self.nodes().len() && view.axes.len() == self[view].rank)?;
        let mut seen: Labels = 0;
        for (axis, len) in view.axes.iter().zip(self[view].shape()) {
            let Some(label) = *axis else {
                require(*len == 1)?;
                continue;
            };
            require(lens.get(label) == Some(len) && seen >> label & 1 == 0)?;
            seen |= 1 << label;
        }
        Ok(())
    }

    /// Refuses exponents that no array of this shape has.
    pub fn check_exponents(exponents: &Exponents, shape: &[usize]) -> Result<()> {
        let fits = |(own, &len): (&Vec<i32>, &usize)| own.is_empty() || own.len() == len;
        let range = -LARGEST_EXPONENT..=LARGEST_EXPONENT;
        require(exponents.len() <= shape.len() && exponents.iter().zip(shape).all(fits))?;
        require(exponents.iter().flatten().all(|own| range.contains(own)))
    }

    /// Adds a node that comes from a file, and derives its bounds.
    pub(crate) fn restore(&mut self, op: Op, lens: &[usize], rank: usize) -> Result<()> {
        require(rank <= lens.len().min(LARGEST_RANK) && !lens.contains(&0))?;
        require(limits::entries(&lens[..rank]) <= MOST_ENTRIES)?;
        require(rank == lens.len() || matches!(op, Op::Product(_)))?;
        match &op {
            Op::Operand(index, form) => self.check_operand(*index, form, lens)?,
            Op::Number(bits, _) => require(rank == 0 && f64::from_bits(*bits).is_finite())?,
            Op::Ones => {}
            Op::Identity | Op::Triangle => require(rank == 2 && lens[0] == lens[1])?,
            Op::Selection(own) => require(selection::suits(own, lens))?,
            Op::Powers(exponents) => {
                let is_float = |exponent: &i32| (-1000..=1000).contains(exponent);
                require(lens == [exponents.len()] && exponents.iter().all(is_float))?;
            }
            Op::Add([left, right]) | Op::Product([left, right]) => {
                self.check_view(left, lens)?;
                self.check_view(right, lens)?;
                require(left.labels() | right.labels() == first(lens.len()))?;
            }
            Op::Windows(image, window) => self.check_windows(image, window, lens)?,
            Op::Rounded(value, unit) => {
                self.check_plain_entries(value, lens)?;
                require(f64::from_bits(*unit).is_normal())?;
            }
            Op::Curve(value, _) => {
                self.check_view(value, lens)?;
                require(value.labels() == first(lens.len()) && self[value].encrypted)?;
            }
            Op::Reciprocal(divisor) => {
                self.check_plain_entries(divisor, lens)?;
                require(self[divisor].is_invertible())?;
            }
        }
        let place = self.nodes().len();
        require(self.insert(op, lens, rank).node == place)
    }

    fn check_operand(&self, index: usize, form: &Form, shape: &[usize]) -> Result<()> {
        require(index < self.operands().len())?;
        let declared = &self.operands()[index];
        require(declared.bounds.shape == shape)?;
        if let Some(scales) = &form.scales {
            scales.validate(&declared.name, shape)?;
            // The operand is checked against its declared scales, so these must be no smaller.
            require(declared.bounds.scales.as_ref().is_some_and(|own| {
                let mut pairs = own.exponents.iter().zip(&scales.exponents);
                own.axis == scales.axis && pairs.all(|(own, used)| own <= used)
            }))?;
        }
        let is_unit = |unit: u64| declared.encrypted && f64::from_bits(unit).is_normal();
        require(form.unit.is_none_or(is_unit))
    }

    /// For an operation on each entry of a plain value.
    fn check_plain_entries(&self, value: &View, shape: &[usize]) -> Result<()> {
        self.check_view(value, shape)?;
        require(*value == View::whole(value.node, shape.len()) && !self[value].encrypted)
    }

    fn check_windows(&self, image: &View, window: &Window, shape: &[usize]) -> Result<()> {
        require(shape.len() >= 4)?;
        let image_shape = window.image_shape(shape);
        require(window.suits(&image_shape) && window.shape(&image_shape) == shape)?;
        self.check_view(image, &image_shape)?;
        let shown = |label: usize| image.labels() >> label & 1 == 1;
        require((0..image_shape.len()).all(|label| shown(label) || image_shape[label] == 1))
    }
}
