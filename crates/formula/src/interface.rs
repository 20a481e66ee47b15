//! How a client's arrays become the matrices that it encrypts, and a decrypted matrix becomes an
//! array again.

use cipherblas_base::{Error, Result, limits};
use cipherblas_ir as ir;
use ndarray::{Array2, ArrayD, CowArray, Ix2, IxDyn};

use crate::element::Numbers;
use crate::graph::arrays::aligned;
use crate::graph::{Form, Graph, Op, View, Window};

/// An array as a matrix: the axes that make its rows, and those that make its columns. Any others
/// have length 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Folding(pub [Vec<usize>; 2]);

impl Folding {
    pub fn order(&self) -> impl Iterator<Item = usize> {
        self.0.concat().into_iter()
    }

    pub fn matrix(&self, shape: &[usize]) -> [usize; 2] {
        self.0
            .each_ref()
            .map(|axes| axes.iter().map(|&axis| shape[axis]).product())
    }

    pub fn transposed(&self) -> Self {
        Self([self.0[1].clone(), self.0[0].clone()])
    }

    /// It copies only if the strides do not allow a view.
    pub fn fold<'a>(&self, array: CowArray<'a, f64, IxDyn>) -> CowArray<'a, f64, Ix2> {
        let shape = self.matrix(array.shape());
        let whole = View::whole(0, array.ndim());
        let array = aligned(array, &whole, self.order());
        let fits = "the number of entries is the same";
        if array.shape() == shape {
            array.into_dimensionality().expect(fits)
        } else if array.is_standard_layout() {
            array.into_shape_with_order(shape).expect(fits)
        } else {
            array.to_shape(shape).expect(fits).into_owned().into()
        }
    }

    /// Whether it has no axis twice, and every axis of this shape that is longer than 1.
    pub fn suits(&self, shape: &[usize]) -> bool {
        let uses = |axis: usize| self.order().filter(|&own| own == axis).count();
        let is_placed = |axis: usize| uses(axis) == 1 || uses(axis) == 0 && shape[axis] == 1;
        self.order().all(|axis| axis < shape.len()) && (0..shape.len()).all(is_placed)
    }

    /// A plain array that broadcasts to this `shape`, as a matrix that broadcasts to that one's.
    pub(crate) fn fold_term(&self, term: CowArray<f64, IxDyn>, shape: &[usize]) -> Array2<f64> {
        // If it varies along one of the axes that make the rows, all of those are spelt out.
        let mut own = term.shape().to_vec();
        let varies = |axes: &&Vec<usize>| axes.iter().any(|&axis| term.shape()[axis] > 1);
        for &axis in self.0.iter().filter(varies).flatten() {
            own[axis] = shape[axis];
        }
        let spelt_out = term
            .broadcast(own)
            .expect("the term was checked to broadcast");
        self.fold(spelt_out.into()).into_owned()
    }

    /// The array of this shape that a decrypted matrix is the folding of.
    pub fn unfold_numbers(&self, matrix: Numbers, shape: &[usize]) -> Numbers {
        match matrix {
            Numbers::Exact(matrix) => Numbers::Exact(self.unfold(matrix, shape)),
            Numbers::Approximate(matrix) => Numbers::Approximate(self.unfold(matrix, shape)),
        }
    }

    /// Reverses [`fold`](Self::fold).
    fn unfold<T: Clone>(&self, matrix: ArrayD<T>, shape: &[usize]) -> ArrayD<T> {
        let lens = Vec::from_iter(self.order().map(|axis| shape[axis]));
        let array = matrix
            .into_shape_clone(lens)
            .expect("the number of entries is the same");
        aligned(
            array,
            &View {
                node: 0,
                axes: self.order().map(Some).collect(),
            },
            0..shape.len(),
        )
    }
}

/// The way of one encrypted operand to its matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct InputMap {
    /// The operand's node in the graph.
    pub node: usize,
    pub operand: usize,
    /// As it was declared.
    pub shape: Vec<usize>,
    pub form: Form,
    pub window: Option<Window>,
    pub folding: Folding,
    /// How often its matrix is stacked on itself. One row is repeated for each row of the result.
    pub repeats: usize,
}

impl InputMap {
    /// The operand of this `node` as one matrix. `None` if the node is no encrypted operand.
    pub fn new(graph: &Graph, node: usize, folding: Folding) -> Option<Self> {
        let own = graph.nodes().get(node).filter(|own| own.encrypted)?;
        let Op::Operand(operand, form) = &own.op else {
            return None;
        };
        Some(Self {
            node,
            operand: *operand,
            shape: own.shape().into(),
            form: form.clone(),
            window: None,
            folding,
            repeats: 1,
        })
    }

    /// Checks a stored input.
    pub fn load(graph: &Graph, stored: &ir::Input) -> Result<Self> {
        let map = Self::new(graph, stored.node, (&stored.folding).into()).map(|map| Self {
            window: stored.window.as_ref().map(Into::into),
            repeats: stored.repeats,
            ..map
        });
        map.filter(Self::is_sound)
            .ok_or_else(|| Error::Invalid("an input of the plan does not fit its operand".into()))
    }

    fn is_sound(&self) -> bool {
        if self.window.is_some_and(|window| !window.suits(&self.shape)) {
            return false;
        }
        let shape = self
            .window
            .map_or(self.shape.clone(), |window| window.shape(&self.shape));
        let entries = limits::entries(&shape).saturating_mul(self.repeats as u64);
        (1..=limits::ENTRIES).contains(&entries)
            && self.folding.suits(&shape)
            && (self.repeats == 1 || self.folding.matrix(&shape)[0] == 1)
    }

    pub fn stored(&self, layout: ir::Layout) -> ir::Input {
        ir::Input {
            node: self.node,
            window: self.window.as_ref().map(Into::into),
            folding: (&self.folding).into(),
            repeats: self.repeats,
            layout,
        }
    }

    /// Of an operand of this shape.
    pub fn matrix_shape(&self, shape: &[usize]) -> [usize; 2] {
        let shape = self
            .window
            .map_or(shape.into(), |window| window.shape(shape));
        let [rows, columns] = self.folding.matrix(&shape);
        [self.repeats * rows, columns]
    }

    pub fn matrix<'a>(&self, values: CowArray<'a, f64, IxDyn>) -> CowArray<'a, f64, Ix2> {
        let mut values = self.form.apply(values);
        if let Some(window) = &self.window {
            values = window.cut(values.view(), 0.0).into();
        }
        let matrix = self.folding.fold(values);
        if self.repeats == 1 {
            return matrix;
        }
        let repeated = matrix.broadcast((self.repeats, matrix.ncols()));
        repeated
            .expect("only one row is repeated")
            .to_owned()
            .into()
    }
}
