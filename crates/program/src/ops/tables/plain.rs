//! The plain side of an op on tables, and its encoding.

use std::borrow::Cow;
use std::ops::Range;

use cipherblas_base::Result;
use cipherblas_formula::graph::{Labels, View, members};
use cipherblas_formula::values::{Values, Widened};
use cipherblas_ir::Span;
use cipherblas_rlwe::slots::{Engine, Plaintext};
use cipherblas_rlwe_matmul::bicyclic::Operand;
use ndarray::{ArrayD, ArrayViewD, Axis, Dimension, IxDyn};

use super::arrays::table;
use super::rotations::{Diagonals, Rotations};
use crate::family::slots::{encode_packed, encode_slots};
use crate::operation::{Evaluation, Setup};

/// A table of plaintexts, with zeros as its padding.
#[derive(Clone, Debug)]
pub(super) struct Plain {
    /// A view of the graph, or `None` for ones.
    pub(super) view: Option<View>,
    /// Those that the table has an axis for.
    pub(super) labels: Labels,
    /// Of every label of the op.
    pub(super) lens: Vec<usize>,
    pub(super) spans: Vec<Span>,
    pub(super) scale: f64,
    /// Whether each plaintext is one number in all slots.
    pub(super) is_scalar: bool,
    /// Whether those numbers are integers before any rounding.
    pub(super) is_exact: bool,
    /// Whether it is zero wherever its two labels differ.
    pub(super) is_identity: bool,
    /// Whether its fields number evenly spaced coefficients, and not slots.
    pub(super) is_packed: bool,
}

/// A plain table that has been prepared.
pub(super) enum Encoded<T> {
    Whole(T),
    /// The values of one that lies along the rows of kept data. It is encoded for each block, whose rows only the
    /// evaluation knows.
    ByBlock(ArrayD<f64>),
}

/// The table of a plain factor. It ends in an axis of giant steps and one of baby steps.
#[derive(Clone)]
pub(super) enum Factors {
    Polynomials(ArrayD<Operand>),
    Numbers(ArrayD<f64>),
}

impl Plain {
    /// The table's axes under the op's labels.
    pub(super) fn axes(&self) -> View {
        View {
            node: 0,
            axes: members(self.labels).map(Some).collect(),
        }
    }

    /// The length of each of those axes.
    pub(super) fn shape(&self) -> Vec<usize> {
        members(self.labels).map(|label| self.lens[label]).collect()
    }

    fn counts(&self) -> Vec<usize> {
        members(self.labels)
            .map(|label| self.spans[label].count)
            .collect()
    }

    pub(super) fn places(&self) -> f64 {
        self.counts()
            .into_iter()
            .map(|count| count as f64)
            .product()
    }

    fn values<'a>(&self, plain: &'a Values) -> Widened<'a> {
        match &self.view {
            Some(view) => plain.evaluate(view, members(self.labels)),
            None => ArrayD::ones(vec![1; self.labels.count_ones() as usize]).into(),
        }
    }

    /// Its axis along the rows of kept data, if it has one.
    fn row_axis(&self) -> Option<usize> {
        members(self.labels).position(|label| self.spans[label].free)
    }

    fn by_block<T>(&self, setup: &mut Setup) -> Result<Encoded<T>> {
        setup
            .cached(|plain| Ok(self.values(plain).into_owned()))
            .map(Encoded::ByBlock)
    }

    /// The table for these `rows` alone, with the `values` up to their end.
    fn of_block<'a>(&self, values: &'a ArrayD<f64>, rows: &Range<usize>) -> (Self, Widened<'a>) {
        let axis = self.row_axis().expect("it is encoded by block");
        let label = members(self.labels)
            .nth(axis)
            .expect("each axis has a label");
        let mut block = self.clone();
        block.spans[label].offset = rows.start as isize;
        block.lens[label] = rows.end;
        let end = rows.end.min(values.len_of(Axis(axis)));
        (block, values.slice_axis(Axis(axis), (..end).into()).into())
    }

    /// The plaintexts of a term.
    pub(super) fn terms(&self, setup: &mut Setup) -> Result<Encoded<ArrayD<Plaintext>>> {
        if self.row_axis().is_some() {
            return self.by_block(setup);
        }
        let engine = setup.engine();
        setup
            .cached(|plain| Encoder::new(self, &self.values(plain), engine).terms())
            .map(Encoded::Whole)
    }

    /// Those plaintexts, for the block at hand.
    pub(super) fn terms_of_block<'a>(
        &self,
        terms: &'a Encoded<ArrayD<Plaintext>>,
        at: Evaluation,
    ) -> Result<Cow<'a, ArrayD<Plaintext>>> {
        match terms {
            Encoded::Whole(terms) => Ok(Cow::Borrowed(terms)),
            Encoded::ByBlock(values) => {
                let (block, values) = self.of_block(values, at.rows);
                Encoder::new(&block, &values, at.engine())
                    .terms()
                    .map(Cow::Owned)
            }
        }
    }

    fn factor_shape(&self, rotations: &Rotations) -> Vec<usize> {
        let mut shape = self.counts();
        shape.extend(rotations.steps().into_iter().rev());
        shape
    }

    /// The plaintexts or the numbers of a factor.
    pub(super) fn factors(
        &self,
        rotations: &Rotations,
        setup: &mut Setup,
    ) -> Result<Encoded<Factors>> {
        if self.row_axis().is_some() {
            return self.by_block(setup);
        }
        let engine = setup.engine();
        let shape = self.factor_shape(rotations);
        let factors = if self.is_scalar {
            Factors::Numbers(setup.cached(|plain| {
                Ok(Encoder::new(self, &self.values(plain), engine).numbers(&shape))
            })?)
        } else {
            let encode = |plain: &mut Values| {
                Encoder::new(self, &self.values(plain), engine).diagonals(&shape, rotations)
            };
            // Each shift in a chain has the same table of ones.
            Factors::Polynomials(match self.view {
                None => setup.shared(format!("{self:?} {rotations:?}"), encode)?,
                Some(_) => setup.cached(encode)?,
            })
        };
        Ok(Encoded::Whole(factors))
    }

    /// Those factors, for the block at hand.
    pub(super) fn factors_of_block<'a>(
        &self,
        factors: &'a Encoded<Factors>,
        rotations: &Rotations,
        at: Evaluation,
    ) -> Result<Cow<'a, Factors>> {
        match factors {
            Encoded::Whole(factors) => Ok(Cow::Borrowed(factors)),
            Encoded::ByBlock(values) => {
                let (block, values) = self.of_block(values, at.rows);
                let polynomials = Encoder::new(&block, &values, at.engine())
                    .diagonals(&self.factor_shape(rotations), rotations);
                Ok(Cow::Owned(Factors::Polynomials(polynomials?)))
            }
        }
    }
}

struct Encoder<'a> {
    plain: &'a Plain,
    labels: Vec<usize>,
    values: ArrayViewD<'a, f64>,
    engine: &'a Engine,
}

impl<'a> Encoder<'a> {
    fn new(plain: &'a Plain, values: &'a Widened, engine: &'a Engine) -> Self {
        let values = values.broadcast(plain.shape());
        Self {
            plain,
            labels: members(plain.labels).collect(),
            values: values.expect("each axis has its label's length, or 1"),
            engine,
        }
    }

    /// The scaled entry at a place of the table, where `slot_of` gives the slot that each label reads.
    /// `index` is scratch space.
    fn entry(&self, place: &[usize], slot_of: impl Fn(usize) -> usize, index: &mut [usize]) -> f64 {
        let Plain { lens, spans, .. } = self.plain;
        for (axis, &label) in self.labels.iter().enumerate() {
            match spans[label].entry(lens[label], place[axis], slot_of(label)) {
                Some(entry) => index[axis] = entry,
                None => return 0.0,
            }
        }
        if self.plain.is_identity && index[0] != index[1] {
            return 0.0;
        }
        self.values[&*index] * self.plain.scale
    }

    /// The plaintext at a place. For a slot and a label, `read` gives the slot whose field counts.
    fn plaintext(
        &self,
        place: &[usize],
        read: impl Fn(usize, usize) -> usize,
    ) -> Result<Plaintext> {
        let mut index = vec![0; self.labels.len()];
        let entry = |slot: usize| self.entry(place, |label| read(slot, label), &mut index);
        if self.plain.is_packed {
            let count = Span::slots(&self.plain.spans);
            return encode_packed(self.engine, (0..count).map(entry), count, 1.0);
        }
        encode_slots(
            self.engine,
            (0..self.engine.hypercube().slots()).map(entry),
            1.0,
        )
    }

    fn terms(&self) -> Result<ArrayD<Plaintext>> {
        table(&self.plain.counts(), |place| {
            self.plaintext(place, |slot, _| slot)
        })
    }

    /// The one number at each place of a factor's table, which has this shape.
    fn numbers(&self, shape: &[usize]) -> ArrayD<f64> {
        let mut index = vec![0; self.labels.len()];
        ArrayD::from_shape_fn(shape, |place: IxDyn| {
            self.entry(place.slice(), |_| 0, &mut index).round()
        })
    }

    /// The plaintext at each place of a factor's table, which has this shape.
    fn diagonals(&self, shape: &[usize], rotations: &Rotations) -> Result<ArrayD<Operand>> {
        let rank = self.labels.len();
        // Rotations wrap around inside each row of slots, and the bit above tells the rows apart.
        let inside = self.engine.hypercube().row_len() - 1;
        let moved = |slot: usize, steps: usize, by: fn(usize, usize) -> usize| {
            by(slot, steps) & inside | (slot ^ steps) & !inside
        };
        let diagonal = |place: &[usize]| {
            let giant = place[rank] << rotations.giants.start;
            let baby = place[rank + 1] << rotations.babies.start;
            // This slot meets the factor after its baby step, and is then moved by the giant step.
            let read = |slot: usize, label: usize| match rotations.diagonals {
                Some(Diagonals { summed, .. }) if summed == label => {
                    moved(slot, baby, usize::wrapping_add)
                }
                Some(Diagonals { kept, .. }) if kept == label => {
                    moved(slot, giant, usize::wrapping_sub)
                }
                _ => slot,
            };
            self.plaintext(place, read).map(Operand::from)
        };
        table(shape, diagonal)
    }
}
