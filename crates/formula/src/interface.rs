//! How a client's arrays become the matrices that it encrypts, and a decrypted matrix becomes the
//! result. It moves entries and multiplies them by public scales, and computes nothing else.

use cipherblas_base::{Error, Result};
use ndarray::{Array2, ArrayD, CowArray, Ix2, IxDyn};

use crate::bounds::Shape;
use crate::element::Numbers;
use crate::graph::arrays::aligned;
use crate::graph::{Exponents, Form, FreeAxis, View, Window};
use crate::limits::Limits;
use crate::scales::along;

/// An array as a matrix: the axes that make its rows, and those that make its columns. Any others
/// have length 1.
#[derive(Clone, Debug, PartialEq)]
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
        match array.shape() == shape {
            true => array.into_dimensionality().expect(fits),
            false if array.is_standard_layout() => array.into_shape_with_order(shape).expect(fits),
            false => array.to_shape(shape).expect(fits).into_owned().into(),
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

#[derive(Clone, Debug)]
pub struct Interface {
    /// In the order of the operands.
    pub inputs: Vec<InputMap>,
    pub public_encryption: bool,
    pub hide_plain: bool,
    pub limits: Limits,
    pub free: Vec<FreeAxis>,
    /// Of the result, as it was declared.
    pub shape: Vec<usize>,
    pub folding: Folding,
    /// What the decrypted values are multiplied by: one number, and powers of two along each axis.
    pub factor: f64,
    pub exponents: Exponents,
    /// What 1 stands for, if they are reals in fixed point.
    pub unit: Option<f64>,
    /// What is added to every entry, after all those.
    pub centre: Option<f64>,
}

impl Interface {
    /// The place of an encrypted operand among the inputs.
    pub fn slot(&self, operand: usize) -> Option<usize> {
        self.inputs
            .iter()
            .position(|input| input.operand == operand)
    }

    /// Takes just the declared shapes, so that each array is one row of its matrix.
    pub fn fix_rows(&mut self) {
        let one_row = |rank: usize| Folding([Vec::new(), (0..rank).collect()]);
        self.free.clear();
        self.folding = one_row(self.shape.len());
        for input in &mut self.inputs {
            input.folding = one_row(input.shape.len());
        }
    }

    /// The powers of two for each entry, in an array that broadcasts to the result.
    pub fn scales(&self) -> ArrayD<f64> {
        let scaled = self
            .exponents
            .iter()
            .enumerate()
            .filter(|(_, exponent)| !exponent.is_empty());
        scaled.fold(
            ArrayD::ones(vec![1; self.shape.len()]),
            |scales, (axis, exponents)| {
                &scales * &along(axis, self.shape.len(), exponents.iter().copied())
            },
        )
    }

    /// The result of this shape, from the decrypted matrix.
    pub fn result(&self, matrix: Numbers, shape: &[usize]) -> Numbers {
        self.with_centre(self.scaled_result(matrix, shape))
    }

    /// Adds the centre that the server leaves out of a result.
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

    fn scaled_result(&self, matrix: Numbers, shape: &[usize]) -> Numbers {
        let matrix = match (matrix, self.unit) {
            (Numbers::Exact(counts), Some(unit)) => {
                Numbers::Approximate(counts.mapv(|count| count as f64 * unit))
            }
            (matrix, _) => matrix,
        };
        match matrix {
            Numbers::Exact(matrix) if self.factor == 1.0 => {
                Numbers::Exact(self.folding.unfold(matrix, shape))
            }
            // Only a forged reply can wrap.
            Numbers::Exact(matrix) => Numbers::Exact(
                self.folding
                    .unfold(matrix, shape)
                    .mapv_into(|entry| entry.wrapping_mul(self.factor as i64)),
            ),
            Numbers::Approximate(matrix) => {
                let mut result = self.folding.unfold(matrix, shape);
                if self.factor != 1.0 {
                    result *= self.factor;
                }
                if self.exponents.iter().any(|exponent| !exponent.is_empty()) {
                    result *= &self.scales();
                }
                Numbers::Approximate(result)
            }
        }
    }

    /// A plain array that broadcasts to the result, as a matrix that broadcasts to the result's.
    pub(crate) fn fold_term(&self, term: CowArray<f64, IxDyn>) -> Array2<f64> {
        // If it varies along one of the axes that make the rows, all of those are spelt out.
        let mut shape = term.shape().to_vec();
        for axes in self
            .folding
            .0
            .iter()
            .filter(|axes| axes.iter().any(|&at| term.shape()[at] > 1))
        {
            axes.iter().for_each(|&axis| shape[axis] = self.shape[axis]);
        }
        let spelt_out = term
            .broadcast(shape)
            .expect("the term was checked to broadcast");
        self.folding.fold(spelt_out.into()).into_owned()
    }

    /// Refuses a shape that differs from the `planned` one of an operand along a fixed axis.
    pub(crate) fn check_operand(
        &self,
        operand: usize,
        name: &str,
        shape: &[usize],
        planned: &[usize],
    ) -> Result<()> {
        let Some(free) = self.free.iter().find(|free| free.operand == operand) else {
            return check_fit(&format!("`{name}`"), shape, planned, &[]);
        };
        check_fit(&format!("`{name}`"), shape, planned, &[free.axis])?;
        // Another free axis may be shorter than planned, so it counts as 1.
        let mut result = self.shape.clone();
        self.free.iter().for_each(|other| result[other.result] = 1);
        result[free.result] = shape[free.axis];
        self.limits.check_entries("the result", &result)
    }

    /// Refuses a shape that no result has.
    pub fn check_result(&self, shape: &[usize]) -> Result<()> {
        let mut free: Vec<_> = self.free.iter().map(|free| free.result).collect();
        free.dedup();
        check_fit("the result", shape, &self.shape, &free)?;
        self.limits.check_entries("the result", shape)
    }

    /// The shape of the result, when `given` has the name and the shape of an encrypted operand.
    pub fn result_shape<'a>(
        &self,
        given: impl Fn(usize) -> (&'a str, Vec<usize>),
    ) -> Result<Vec<usize>> {
        let mut shape = self.shape.clone();
        for group in self.free.chunk_by(|one, other| one.result == other.result) {
            let (name, own) = given(group[0].operand);
            shape[group[0].result] = own[group[0].axis];
            for free in &group[1..] {
                let (other_name, other) = given(free.operand);
                if other[free.axis] != shape[free.result] {
                    return Err(Error::Invalid(format!(
                        "shape mismatch: `{name}` is {} and `{other_name}` is {}, but they meet row by row",
                        Shape(&own),
                        Shape(&other)
                    )));
                }
            }
        }
        self.limits
            .check_entries("the result", &shape)
            .map(|()| shape)
    }
}

fn check_fit(what: &str, found: &[usize], planned: &[usize], free: &[usize]) -> Result<()> {
    let fits =
        |axis: usize| found[axis] == planned[axis] || (free.contains(&axis) && found[axis] > 0);
    if found.len() == planned.len() && (0..found.len()).all(fits) {
        return Ok(());
    }
    let latitude = match free {
        [] => "",
        [0] if planned.len() == 1 => ", or any other length from 1 up",
        [0] => ", with any number of rows from 1 up",
        [_] => ", with any number of columns from 1 up",
        _ => ", with any numbers of rows and columns from 1 up",
    };
    Err(Error::Invalid(format!(
        "shape mismatch: {what} is {}, but the plan is for {}{latitude}",
        Shape(found),
        Shape(planned)
    )))
}
