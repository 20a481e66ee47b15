//! One node while it is being translated: its inputs, its attributes, and where its result goes.

use std::fmt::Display;
use std::path::Path;

use cipherblas_base::{Error, Result};
use ndarray::{Array1, ArrayD};

use crate::budget::Budget;
use crate::proto::{Attribute, Node, attribute_type};
use crate::refusal::{damaged, quoted, unsupported};
use crate::script::Script;
use crate::shape::{self, Len};
use crate::tensor;
use crate::value::Value;

/// What holds for all nodes of a model.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    /// The version of ONNX's standard operators.
    pub version: i64,
    /// The model's fixed batch size, if it is read as any number of rows.
    pub declared_rows: Option<usize>,
    pub folder: Option<&'a Path>,
}

pub(crate) struct Step<'a> {
    pub node: &'a Node,
    /// An optional input that is left out is `None`.
    pub inputs: Vec<Option<Value>>,
    /// An operator returns its first output, and puts any second one here.
    pub second_output: Option<Value>,
    pub setting: Setting<'a>,
    pub script: &'a mut Script,
    pub budget: &'a mut Budget,
}

impl<'a> Step<'a> {
    pub(crate) fn optional_input(&self, place: usize) -> Option<Value> {
        self.inputs.get(place).cloned().flatten()
    }

    pub(crate) fn input(&self, place: usize) -> Result<Value> {
        let input = self.optional_input(place);
        input.ok_or_else(|| damaged(format_args!("its input {} is missing", place + 1)))
    }

    /// The inputs of an operator that takes one or more.
    pub(crate) fn all_inputs(&self) -> Result<Vec<Value>> {
        (0..self.inputs.len().max(1))
            .map(|place| self.input(place))
            .collect()
    }

    pub(crate) fn term(&mut self, value: &Value) -> Result<String> {
        self.script.term(value)
    }

    pub(crate) fn assign(&mut self, expression: String, shape: Vec<Len>) -> Result<Value> {
        self.script.assign(expression, shape)
    }

    /// A statement of the same shape and type as `value`, which `write` makes from its term.
    pub(crate) fn map(
        &mut self,
        value: &Value,
        write: impl FnOnce(&str) -> String,
    ) -> Result<Value> {
        let expression = write(&self.term(value)?);
        Ok(self
            .assign(expression, value.shape.clone())?
            .with_type(value.is_integer))
    }

    /// A new constant, which `make` builds only if the budget has room for this `shape`.
    pub(crate) fn fold(
        &mut self,
        name: &str,
        shape: &[usize],
        make: impl FnOnce() -> ArrayD<f64>,
    ) -> Result<Value> {
        self.budget.spend(shape)?;
        Value::finite(name, make(), false)
    }

    fn attribute(&self, name: &str, kind: i32) -> Result<Option<&'a Attribute>> {
        let found = self.node.attribute.iter().find(|own| own.name == name);
        if found.is_some_and(|attribute| attribute.kind != kind) {
            return Err(damaged(format_args!("its `{name}` has the wrong type")));
        }
        Ok(found)
    }

    pub(crate) fn optional_integer(&self, name: &str) -> Result<Option<i64>> {
        Ok(self
            .attribute(name, attribute_type::INT)?
            .map(|own| own.integer))
    }

    pub(crate) fn integer(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.optional_integer(name)?.unwrap_or(default))
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        match self.integer(name, default.into())? {
            0 => Ok(false),
            1 => Ok(true),
            other => Err(refused(name, other)),
        }
    }

    /// Refuses any value of this attribute but its `default`.
    pub(crate) fn require(&self, name: &str, default: i64) -> Result<()> {
        match self.integer(name, default)? {
            given if given == default => Ok(()),
            other => Err(refused(name, other)),
        }
    }

    /// The attribute `axis`, for an array of this rank.
    pub(crate) fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        shape::place(self.integer("axis", default)?, rank)
    }

    pub(crate) fn optional_float(&self, name: &str) -> Result<Option<f64>> {
        let given = self
            .attribute(name, attribute_type::FLOAT)?
            .map(|own| own.float);
        match given {
            Some(number) if !number.is_finite() => Err(refused(name, number)),
            _ => Ok(given.map(f64::from)),
        }
    }

    pub(crate) fn float(&self, name: &str, default: f64) -> Result<f64> {
        Ok(self.optional_float(name)?.unwrap_or(default))
    }

    /// A text that must be one of the `choices`, of which the first is the default.
    pub(crate) fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        let Some(attribute) = self.attribute(name, attribute_type::STRING)? else {
            return Ok(choices[0]);
        };
        let found = choices
            .iter()
            .find(|choice| choice.as_bytes() == attribute.text);
        found
            .copied()
            .ok_or_else(|| refused(name, quoted(&String::from_utf8_lossy(&attribute.text))))
    }

    pub(crate) fn integers(&self, name: &str) -> Result<Option<&'a [i64]>> {
        Ok(self
            .attribute(name, attribute_type::INTS)?
            .map(|own| &own.integers[..]))
    }

    /// A list that early versions of an operator have as an attribute, and later ones as an input.
    pub(crate) fn integers_or_input(&self, name: &str, place: usize) -> Result<Option<Vec<i64>>> {
        match (self.integers(name)?, self.optional_input(place)) {
            (Some(_), Some(_)) => Err(damaged(format_args!("it has its `{name}` twice"))),
            (None, Some(input)) => input.integers(name).map(Some),
            (listed, None) => Ok(listed.map(Vec::from)),
        }
    }

    /// A list of floats, integers or texts, or a tensor, as a constant of this name.
    pub(crate) fn array(&mut self, attribute: &str, name: &str) -> Result<Option<Value>> {
        let Some(found) = self.node.attribute.iter().find(|own| own.name == attribute) else {
            return Ok(None);
        };
        let entries: Array1<f64> = match (found.kind, &found.tensor) {
            (attribute_type::TENSOR, Some(stored)) => {
                return tensor::decode(stored, name, self.setting.folder, self.budget).map(Some);
            }
            (attribute_type::STRINGS, _) => return Ok(Some(Value::labels(found.texts.len()))),
            (attribute_type::FLOATS, _) => found.floats.iter().map(|&entry| entry.into()).collect(),
            (attribute_type::INTS, _) => found.integers.iter().map(|&entry| entry as f64).collect(),
            _ => {
                return Err(damaged(format_args!(
                    "its `{attribute}` has the wrong type"
                )));
            }
        };
        self.budget.spend(entries.shape())?;
        Value::finite(name, entries.into_dyn(), found.kind == attribute_type::INTS).map(Some)
    }
}

pub(crate) fn refused(attribute: &str, value: impl Display) -> Error {
    unsupported(format_args!(
        "its `{attribute}` of {value} is not supported"
    ))
}

pub(crate) fn missing(attribute: &str) -> Error {
    damaged(format_args!("it has no `{attribute}`"))
}
