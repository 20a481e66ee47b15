//! What the importer knows about each value of the graph.

use std::rc::Rc;

use cipherblas_base::{Error, Result, limits};
use ndarray::{ArrayD, arr0};

use crate::budget::LISTED;
use crate::refusal::{damaged, quoted, unsupported};
use crate::shape::{self, Len};

/// Stands for the number of rows in a constant that comes from a shape. Stored constants are finite,
/// so no other entry is NaN.
pub(crate) const ROW_COUNT: f64 = f64::NAN;

#[derive(Clone)]
pub(crate) struct Value {
    pub shape: Vec<Len>,
    /// Whether the model gives it an integer type, whose division rounds.
    pub is_integer: bool,
    pub kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Constant(Rc<Constant>),
    /// A value that has this name in the formula.
    Named(String, Origin),
    /// A step on the way to a GELU. The language has no word for it alone.
    Erf(Erf),
    /// A list of class labels that are text.
    Labels,
}

pub(crate) struct Constant {
    /// The name that it would like as a weight.
    pub name: String,
    pub entries: ArrayD<f64>,
}

/// How a named value comes from another, where a later node may merge with that step.
#[derive(Clone)]
pub(crate) enum Origin {
    Other,
    Reshaped(String),
    Scaled(String, f64),
    Sigmoid(String),
}

/// `scale`·erf(`argument`/√2) + `offset`.
#[derive(Clone)]
pub(crate) struct Erf {
    pub argument: String,
    pub scale: f64,
    pub offset: f64,
}

impl Value {
    pub(crate) fn constant(name: &str, entries: ArrayD<f64>, is_integer: bool) -> Self {
        // A chain of folded constants inherits this name, so a long one would be copied many times.
        let name = name.chars().take(100).collect();
        Self {
            shape: shape::fixed(entries.shape()),
            is_integer,
            kind: Kind::Constant(Rc::new(Constant { name, entries })),
        }
    }

    /// A constant whose entries must be finite.
    pub(crate) fn finite(name: &str, entries: ArrayD<f64>, is_integer: bool) -> Result<Self> {
        if !entries.iter().all(|entry| entry.is_finite()) {
            let name = quoted(name);
            return Err(Error::Damaged(format!(
                "the weight {name} has an entry that is not finite"
            )));
        }
        Ok(Self::constant(name, entries, is_integer))
    }

    pub(crate) fn scalar(name: &str, number: f64) -> Result<Self> {
        Self::finite(name, arr0(number).into_dyn(), false)
    }

    pub(crate) fn labels(count: usize) -> Self {
        Self {
            shape: vec![Len::Fixed(count)],
            is_integer: true,
            kind: Kind::Labels,
        }
    }

    /// A value of the same shape and type.
    pub(crate) fn with_kind(&self, kind: Kind) -> Self {
        Self {
            kind,
            ..self.clone()
        }
    }

    /// Records where a named value comes from.
    pub(crate) fn with_origin(mut self, origin: Origin) -> Self {
        if let Kind::Named(_, own) = &mut self.kind {
            *own = origin;
        }
        self
    }

    pub(crate) fn with_type(self, is_integer: bool) -> Self {
        Self { is_integer, ..self }
    }

    pub(crate) fn rank(&self) -> usize {
        self.shape.len()
    }

    pub(crate) fn name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Named(name, _) => Some(name),
            _ => None,
        }
    }

    pub(crate) fn origin(&self) -> &Origin {
        match &self.kind {
            Kind::Named(_, origin) => origin,
            _ => &Origin::Other,
        }
    }

    pub(crate) fn as_constant(&self) -> Option<&Constant> {
        match &self.kind {
            Kind::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// Its entry, if it is a constant that has only one.
    pub(crate) fn as_number(&self) -> Option<f64> {
        let entries = &self.as_constant()?.entries;
        let first = entries.first().copied();
        first.filter(|number| entries.len() == 1 && number.is_finite())
    }

    /// The entries of a constant that plays this `role` for an operator. They may hold [`ROW_COUNT`].
    pub(crate) fn list(&self, role: &str) -> Result<Vec<f64>> {
        let Some(constant) = self.as_constant() else {
            return Err(unsupported(format_args!("its {role} must be constant")));
        };
        let what = format!("the number of entries in its {role}");
        limits::check(&what, constant.entries.len() as u64, LISTED)?;
        Ok(constant.entries.iter().copied().collect())
    }

    /// The entries of a constant that plays this `role` for an operator, which must be whole.
    pub(crate) fn integers(&self, role: &str) -> Result<Vec<i64>> {
        let whole = |entry: f64| {
            if entry.is_nan() {
                Err(unsupported(format_args!(
                    "its {role} must not depend on the number of rows"
                )))
            } else if entry.fract() == 0.0 {
                Ok(entry as i64)
            } else {
                Err(damaged(format_args!("its {role} must be whole")))
            }
        };
        self.list(role)?.into_iter().map(whole).collect()
    }
}

impl Constant {
    /// Its entries, for arithmetic or for a weight.
    pub(crate) fn numbers(&self) -> Result<&ArrayD<f64>> {
        if self.entries.iter().any(|entry| entry.is_nan()) {
            return Err(unsupported("it computes with the number of rows"));
        }
        Ok(&self.entries)
    }
}
