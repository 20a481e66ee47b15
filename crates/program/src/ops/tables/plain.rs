//! The plain side of an op on tables, and its encoding.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Labels, View, members};
use cipherblas_formula::values::{Values, Widened};
use cipherblas_ir::Span;
use cipherblas_rlwe::slots::{Engine, Plaintext};
use cipherblas_rlwe_matmul::bicyclic::Operand;
use ndarray::{ArrayD, ArrayViewD, Dimension, IxDyn};

use super::arrays::table;
use super::rotations::{Diagonals, Rotations};
use crate::family::slots::encode_slots;
use crate::operation::Setup;

/// A table of plaintexts, with zeros as its padding.
#[derive(Clone)]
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
}

/// The table of a plain factor. It ends in an axis of giant steps and one of baby steps.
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

    /// The plaintexts of a term.
    pub(super) fn terms(&self, setup: &mut Setup) -> Result<ArrayD<Plaintext>> {
        let engine = setup.engine();
        setup.cached(|plain| {
            let values = self.values(plain);
            let encoder = Encoder::new(self, &values, engine);
            table(&self.counts(), |place| {
                encoder.plaintext(place, |slot, _| slot)
            })
        })
    }

    /// The plaintexts or the numbers of a factor.
    pub(super) fn factors(&self, rotations: &Rotations, setup: &mut Setup) -> Result<Factors> {
        let engine = setup.engine();
        let mut shape = self.counts();
        shape.extend(rotations.steps().into_iter().rev());
        if !self.is_scalar {
            let polynomials = setup.cached(|plain| {
                Encoder::new(self, &self.values(plain), engine).diagonals(&shape, rotations)
            });
            return polynomials.map(Factors::Polynomials);
        }
        let numbers = setup
            .cached(|plain| Ok(Encoder::new(self, &self.values(plain), engine).numbers(&shape)));
        numbers.map(Factors::Numbers)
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
        let slots = 0..self.engine.hypercube().slots();
        let values = slots.map(|slot| self.entry(place, |label| read(slot, label), &mut index));
        encode_slots(self.engine, values, 1.0)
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
