//! The formula while it is being written.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use cipherblas_base::{Result, limits};
use ndarray::ArrayD;

use crate::names::{Names, is_name_char};
use crate::refusal::unsupported;
use crate::shape::{self, Len, joined};
use crate::value::{Constant, Kind, Origin, Value};

/// The bytes of all statements, including those that a later node makes needless.
const DRAFT_BYTES: u64 = 16 * limits::FORMULA_BYTES;
/// A scalar of at most this many significant digits was chosen by a person, as 0.5 and 1e-5 are.
/// Training leaves an `f32` with about eight.
const CHOSEN_DIGITS: usize = 4;

/// A finished formula with its operands.
pub(crate) struct Program {
    pub text: String,
    pub inputs: Vec<(String, Vec<Len>)>,
    pub weights: Vec<(String, ArrayD<f64>)>,
}

struct Statement {
    name: String,
    expression: String,
}

pub(crate) struct Script {
    names: Names,
    inputs: Vec<(String, Vec<Len>)>,
    results: Vec<String>,
    weights: Vec<(String, Rc<Constant>)>,
    /// The place of each constant in `weights`, which keeps its address from being reused.
    weight_places: HashMap<*const Constant, usize>,
    statements: Vec<Statement>,
    bytes: u64,
}

impl Script {
    /// For a model with these inputs and outputs, which have the first choice of names.
    pub(crate) fn new(inputs: &[(&str, Vec<Len>)], outputs: &[&str]) -> Self {
        let mut names = Names::new();
        let inputs = inputs
            .iter()
            .map(|(name, shape)| (names.like(name, 'x'), shape.clone()));
        Self {
            inputs: inputs.collect(),
            results: outputs.iter().map(|name| names.like(name, 'y')).collect(),
            names,
            weights: Vec::new(),
            weight_places: HashMap::new(),
            statements: Vec::new(),
            bytes: 0,
        }
    }

    /// The input at this place, in the model's own shape even if its rows are given flat.
    pub(crate) fn input(&mut self, place: usize) -> Result<Value> {
        let (name, shape) = self.inputs[place].clone();
        if shape.len() > 2 {
            return self.reshape(name, shape);
        }
        shape::check(&shape)?;
        Ok(Value {
            shape,
            is_integer: false,
            kind: Kind::Named(name, Origin::Other),
        })
    }

    pub(crate) fn reshape(&mut self, name: String, shape: Vec<Len>) -> Result<Value> {
        let expression = if shape.is_empty() {
            format!("squeeze({name})")
        } else {
            format!("reshape({name}, {})", joined(&shape))
        };
        Ok(self
            .assign(expression, shape)?
            .with_origin(Origin::Reshaped(name)))
    }

    /// Adds a statement, and gives its value.
    pub(crate) fn assign(&mut self, expression: String, shape: Vec<Len>) -> Result<Value> {
        shape::check(&shape)?;
        self.bytes += expression.len() as u64;
        limits::check(
            "the length of the model's statements",
            self.bytes,
            DRAFT_BYTES,
        )?;
        let name = self.names.numbered("h");
        self.statements.push(Statement {
            name: name.clone(),
            expression,
        });
        Ok(Value {
            shape,
            is_integer: false,
            kind: Kind::Named(name, Origin::Other),
        })
    }

    /// The name or the number that stands for a value in an expression.
    pub(crate) fn term(&mut self, value: &Value) -> Result<String> {
        match &value.kind {
            Kind::Named(name, _) => Ok(name.clone()),
            Kind::Constant(constant) => match value.as_number() {
                Some(number) if value.rank() == 0 && is_chosen(number) => Ok(literal(number)),
                _ => self.weight(constant),
            },
            Kind::Erf(_) => Err(unsupported("it uses an Erf that is no part of a GELU")),
            Kind::Labels => Err(unsupported("it computes with text")),
        }
    }

    fn weight(&mut self, constant: &Rc<Constant>) -> Result<String> {
        if let Some(&place) = self.weight_places.get(&Rc::as_ptr(constant)) {
            return Ok(self.weights[place].0.clone());
        }
        shape::check(&shape::fixed(constant.numbers()?.shape()))?;
        let name = self.names.like(&constant.name, 'w');
        self.weight_places
            .insert(Rc::as_ptr(constant), self.weights.len());
        self.weights.push((name.clone(), constant.clone()));
        Ok(name)
    }

    /// Keeps what the `outputs` need, which are the terms of the results.
    pub(crate) fn finish(mut self, outputs: &[String]) -> Result<Program> {
        let statements = self.with_named_results(outputs);
        let mut read = HashSet::<&str>::from_iter(self.results.iter().map(String::as_str));
        let mut lines = vec![self.results.join(", ")];
        for Statement { name, expression } in statements.iter().rev() {
            if read.contains(&name[..]) {
                read.extend(expression.split(|c| !is_name_char(c)));
                lines.push(format!("{name} = {expression}"));
            }
        }
        lines.reverse();
        let text = lines.join("\n");
        let what = "the length in bytes of the model's formula";
        limits::check(what, text.len() as u64, limits::FORMULA_BYTES)?;

        self.inputs.retain(|(name, _)| read.contains(&name[..]));
        if self.inputs.is_empty() {
            return Err(unsupported(
                "the model's outputs depend on no input's entries",
            ));
        }
        self.weights.retain(|(name, _)| read.contains(&name[..]));
        let weights = self.weights.into_iter().map(|(name, constant)| {
            let entries = constant.entries.as_standard_layout().into_owned();
            (name, entries)
        });
        Ok(Program {
            text,
            inputs: self.inputs,
            weights: weights.collect(),
        })
    }

    /// Takes the statements, and gives each that makes a result the result's name.
    fn with_named_results(&mut self, outputs: &[String]) -> Vec<Statement> {
        let mut statements = std::mem::take(&mut self.statements);
        let mut renamed = HashMap::new();
        for (output, result) in outputs.iter().zip(&self.results) {
            match statements.iter_mut().find(|own| own.name == *output) {
                Some(statement) => {
                    statement.name.clone_from(result);
                    renamed.insert(&output[..], &result[..]);
                }
                None => statements.push(Statement {
                    name: result.clone(),
                    expression: output.clone(),
                }),
            }
        }
        for statement in &mut statements {
            let pieces = statement.expression.split_inclusive(|c| !is_name_char(c));
            let pieces = pieces.flat_map(|piece| {
                let word = piece.trim_end_matches(|c| !is_name_char(c));
                [
                    renamed.get(word).copied().unwrap_or(word),
                    &piece[word.len()..],
                ]
            });
            statement.expression = pieces.collect();
        }
        statements
    }
}

fn is_chosen(number: f64) -> bool {
    let digits = CHOSEN_DIGITS - 1;
    let rounded = format!("{number:.digits$e}");
    rounded.parse() == Ok(number) || rounded.parse::<f32>().map(f64::from) == Ok(number)
}

/// A finite number as a formula has it. One that was stored as an `f32` gets the digits that its
/// author wrote, so that 1e-5 stays 1e-5.
pub(crate) fn literal(number: f64) -> String {
    let narrow = number as f32;
    let digits = if number.fract() == 0.0 && number.abs() <= limits::INTEGER_MAGNITUDE {
        number.to_string()
    } else if f64::from(narrow) == number {
        format!("{narrow:?}")
    } else {
        format!("{number:?}")
    };
    if number.is_sign_negative() {
        format!("({digits})")
    } else {
        digits
    }
}
