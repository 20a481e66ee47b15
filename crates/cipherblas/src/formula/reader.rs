//! Checks a formula's names and shapes, and reads it as an [`Affine`].

use super::affine::{Affine, Factor, Terms, transposed};
use super::{Formula, Kind, Node, Operator, point_at, printable};
use crate::bounds::Shape;
use crate::problem::Declared;
use crate::{Error, Result};

enum Form {
    Operand { factor: Factor, negated: bool, shape: Vec<usize> },
    Plain { terms: Terms, shape: Vec<usize> },
    Product(Affine),
}

impl Form {
    fn shape(&self) -> &[usize] {
        match self {
            Self::Operand { shape, .. } | Self::Plain { shape, .. } => shape,
            Self::Product(affine) => &affine.shape,
        }
    }
}

impl Formula {
    /// Fails unless every declared operand is used, and every name is declared.
    pub(crate) fn affine(&self, operands: &[Declared]) -> Result<Affine> {
        let mut reader = Reader { text: &self.text, operands, used: vec![false; operands.len()] };
        let form = reader.read(&self.root)?;
        if let Some(unused) = reader.used.iter().position(|used| !used) {
            let name = printable(&operands[unused].name);
            return Err(Error::Invalid(format!(
                "`{name}` is given, but the formula does not use it"
            )));
        }
        let encrypted = |factor: &Factor| operands[factor.operand].encrypted;
        match form {
            Form::Product(affine) if affine.factors.iter().any(encrypted) => Ok(affine),
            Form::Product(_) => {
                Err(reader.unsupported(self.root.at, "a product of plain operands alone"))
            }
            _ => Err(reader.unsupported(self.root.at, "a formula with no `@`")),
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    operands: &'a [Declared],
    used: Vec<bool>,
}

impl Reader<'_> {
    fn invalid(&self, at: usize, message: impl std::fmt::Display) -> Error {
        Error::Invalid(point_at(self.text, at, message))
    }

    fn unsupported(&self, at: usize, what: &str) -> Error {
        let message = format_args!(
            "{what} is not supported. A formula is a product of operands, of which one or more are \
             encrypted, with any transposes, plus or minus plain terms, such as `x @ w.T + b`"
        );
        Error::Unsupported(point_at(self.text, at, message))
    }

    fn read(&mut self, node: &Node) -> Result<Form> {
        match &node.kind {
            Kind::Name(name) => self.name(node.at, name),
            Kind::Number(number) => {
                let terms =
                    Terms { has_fractional_number: number.fract() != 0.0, ..Terms::one(*number) };
                Ok(Form::Plain { terms, shape: vec![] })
            }
            Kind::Negate(inner) => self.read(inner).map(negate),
            Kind::Transpose(inner) => {
                let inner = self.read(inner)?;
                self.transpose(node.at, inner)
            }
            Kind::Binary(operator, left, right) => {
                let (left, right) = (self.read(left)?, self.read(right)?);
                match operator {
                    Operator::Add => self.add(node.at, left, right),
                    Operator::Subtract => self.add(node.at, left, negate(right)),
                    Operator::MatMul => self.matmul(node.at, left, right),
                    Operator::Multiply => Err(self.unsupported(node.at, "the elementwise `*`")),
                }
            }
        }
    }

    fn name(&mut self, at: usize, name: &str) -> Result<Form> {
        let Some(operand) = self.operands.iter().position(|operand| operand.name == name) else {
            let message =
                format_args!("unknown name `{name}`; give it as an encrypted or a plain operand");
            return Err(self.invalid(at, message));
        };
        self.used[operand] = true;
        let shape = self.operands[operand].bounds.shape.clone();
        Ok(Form::Operand { factor: Factor { operand, transposed: false }, negated: false, shape })
    }

    fn transpose(&self, at: usize, mut form: Form) -> Result<Form> {
        if form.shape().len() < 2 {
            return Ok(form);
        }
        let stacked =
            || self.unsupported(at, "`.T` of an array with more than two axes, or of its product");
        if form.shape().len() > 2 {
            return Err(stacked());
        }
        match &mut form {
            Form::Operand { factor, shape, .. } => {
                factor.transposed ^= true;
                shape.reverse();
            }
            Form::Plain { shape, .. } => shape.reverse(),
            Form::Product(affine) => {
                if self.operands[affine.factors[0].operand].bounds.shape.len() > 2 {
                    return Err(stacked());
                }
                affine.factors = transposed(&affine.factors);
                affine.shape.reverse();
                affine.bias_shape.reverse();
                affine.row_axes = 2 - affine.row_axes;
            }
        }
        Ok(form)
    }

    fn matmul(&self, at: usize, left: Form, right: Form) -> Result<Form> {
        let (left_shape, right_shape) = (left.shape(), right.shape());
        let Some((inner, rows)) = left_shape.split_last().filter(|_| !right_shape.is_empty())
        else {
            return Err(
                self.invalid(at, "shape mismatch: `@` needs at least one axis on each side")
            );
        };
        let (stack, matrix) = right_shape.split_at(right_shape.len().saturating_sub(2));
        if *inner != matrix[0] {
            let message = format_args!(
                "shape mismatch: {} @ {} has inner dimensions {inner} and {}",
                Shape(left_shape),
                Shape(right_shape),
                matrix[0]
            );
            return Err(self.invalid(at, message));
        }
        let stacks_match = rows.split_last().is_some_and(|(_, own)| own == stack)
            && [&left, &right].iter().all(|side| matches!(side, Form::Operand { .. }));
        if !stack.is_empty() && !stacks_match {
            let what = "a stack of matrices on the right of `@`, without an operand of as many on the left,";
            return Err(self.unsupported(at, what));
        }
        let (first, first_negated) = self.factors(at, &left, rows.len())?;
        let (second, second_negated) = self.factors(at, &right, stack.len() + 1)?;
        let shape = [rows, &matrix[1..]].concat();
        Ok(Form::Product(Affine {
            factors: [first, second].concat(),
            batch: stack.iter().product(),
            negated: first_negated != second_negated,
            row_axes: rows.len(),
            product_rank: shape.len(),
            bias: Terms::default(),
            bias_shape: vec![1; shape.len()],
            shape,
        }))
    }

    /// One side of `@` as a product whose rows are its first `row_axes` axes, and its sign.
    fn factors(&self, at: usize, side: &Form, row_axes: usize) -> Result<(Vec<Factor>, bool)> {
        let (factors, negated, found) = match side {
            Form::Operand { factor, negated, shape } => (vec![*factor], *negated, shape.len() - 1),
            Form::Product(affine) if affine.batch > 1 => {
                return Err(self.unsupported(at, "a factor that is a product of two stacks"));
            }
            Form::Product(affine) if affine.bias.count == 0 => {
                (affine.factors.clone(), affine.negated, affine.row_axes)
            }
            _ => return Err(self.unsupported(at, "a factor that is a sum")),
        };
        match side.shape() {
            _ if found == row_axes => Ok((factors, negated)),
            // A vector is a row on the left and a column on the right.
            [_] => Ok((transposed(&factors), negated)),
            _ => Err(self.unsupported(at, "a factor that is a stack of matrices times a vector")),
        }
    }

    fn add(&self, at: usize, left: Form, right: Form) -> Result<Form> {
        let shape = broadcast(left.shape(), right.shape()).ok_or_else(|| {
            let (left, right) = (Shape(left.shape()), Shape(right.shape()));
            self.invalid(
                at,
                format_args!("shape mismatch: {left} and {right} do not broadcast together"),
            )
        })?;
        let (mut affine, term) = match (left, right) {
            (Form::Product(affine), term) | (term, Form::Product(affine)) => (affine, term),
            (left, right) => {
                return Ok(Form::Plain {
                    terms: self.terms(at, &left)?.plus(self.terms(at, &right)?),
                    shape,
                });
            }
        };
        affine.bias = affine.bias.plus(self.terms(at, &term)?);

        let added_axes = shape.len() - affine.shape.len();
        if shape != [vec![1; added_axes], affine.shape].concat() {
            let what =
                format!("a term that broadcasts the product to the larger shape {}", Shape(&shape));
            return Err(self.unsupported(at, &what));
        }
        affine.bias_shape =
            broadcast(&affine.bias_shape, term.shape()).expect("both fit the result");
        affine.row_axes += added_axes;
        affine.shape = shape;
        Ok(Form::Product(affine))
    }

    fn terms(&self, at: usize, form: &Form) -> Result<Terms> {
        match form {
            Form::Plain { terms, .. } => Ok(*terms),
            Form::Operand { factor, .. } if !self.operands[factor.operand].encrypted => {
                Ok(Terms::one(self.operands[factor.operand].bounds.magnitude()))
            }
            Form::Operand { .. } => {
                Err(self.unsupported(at, "an encrypted term outside the product"))
            }
            Form::Product(_) => Err(self.unsupported(at, "a sum of two products")),
        }
    }
}

fn negate(mut form: Form) -> Form {
    if let Form::Operand { negated, .. } | Form::Product(Affine { negated, .. }) = &mut form {
        *negated = !*negated;
    }
    form
}

/// The length of an axis, counted from the last. Missing axes have length 1.
fn len_from_end(shape: &[usize], axis: usize) -> usize {
    shape.iter().rev().nth(axis).copied().unwrap_or(1)
}

fn broadcast(left: &[usize], right: &[usize]) -> Option<Vec<usize>> {
    let common = |axis| match (len_from_end(left, axis), len_from_end(right, axis)) {
        (1, len) | (len, 1) => Some(len),
        (one, other) => (one == other).then_some(one),
    };
    (0..left.len().max(right.len())).rev().map(common).collect()
}
