//! An operand, as a command is given it.

use anyhow::Result;
use cipherblas::Plan;
use cipherblas_formula::language::Formula;
use cipherblas_formula::language::skeleton::Skeleton;
use cipherblas_formula::meetings::Meetings;
use cipherblas_formula::names::{first_few, quoted};
use serde_json::Value;

use crate::console;
use crate::table::Source;

pub struct Given<'a> {
    pub name: &'a str,
    pub encrypted: bool,
    pub content: Content,
}

pub enum Content {
    Table(Box<Source>),
    /// A declaration, with the names of its columns or none.
    Declared {
        shape: Vec<usize>,
        names: Vec<String>,
    },
    /// A ciphertext, with the names that it holds in the clear.
    Encrypted {
        shape: Vec<usize>,
        names: Vec<String>,
    },
}

impl Given<'_> {
    pub fn shape(&self) -> Vec<usize> {
        match &self.content {
            Content::Table(source) => source.shape(),
            Content::Declared { shape, .. } | Content::Encrypted { shape, .. } => shape.clone(),
        }
    }

    /// The names of its last axis, or none.
    pub fn names(&self) -> Vec<String> {
        match &self.content {
            Content::Table(source) => source.names(),
            Content::Declared { names, .. } | Content::Encrypted { names, .. } => names.clone(),
        }
    }

    pub fn source(&self) -> Option<&Source> {
        match &self.content {
            Content::Table(source) => Some(source),
            _ => None,
        }
    }

    pub fn into_source(self) -> Option<Source> {
        match self.content {
            Content::Table(source) => Some(*source),
            _ => None,
        }
    }

    /// Once its columns are chosen: tells of those that are left out, and refuses any that cannot be read.
    pub fn settle(&self) -> Result<()> {
        let Some(source) = self.source() else {
            return Ok(());
        };
        let left_out = source
            .frame()
            .map(|frame| frame.left_out())
            .unwrap_or_default();
        if !left_out.is_empty() {
            let listed = first_few(
                left_out
                    .iter()
                    .map(|(name, why)| format!("{} ({why})", quoted(name))),
            );
            console::note(format_args!("note: {}: left out {listed}", source.shown));
        }
        source.is_integer().map(drop)
    }
}

/// For each table, the names of the columns that are left out.
pub fn left_out_json(operands: &[Given]) -> Value {
    let of_table = |given: &Given| {
        let left_out = given.source()?.frame()?.left_out();
        Some((
            given.name.to_owned(),
            Value::from_iter(left_out.into_iter().map(|(name, _)| name)),
        ))
    };
    operands.iter().filter_map(of_table).collect()
}

/// The skeleton of a formula, for operands of these names and shapes.
pub fn skeleton(formula: &Formula, shapes: &[(&str, Vec<usize>)]) -> Option<Skeleton> {
    formula.skeleton(&Vec::from_iter(
        shapes.iter().map(|(name, shape)| (*name, &shape[..])),
    ))
}

pub fn shapes<'a>(operands: &[Given<'a>]) -> Vec<(&'a str, Vec<usize>)> {
    operands
        .iter()
        .map(|given| (given.name, given.shape()))
        .collect()
}

/// The axes that meet, whether or not their lengths agree.
pub fn meetings(formula: &Formula, operands: &[Given]) -> Option<Meetings> {
    skeleton(formula, &shapes(operands)).map(|skeleton| Meetings::of(&skeleton))
}

/// All operands of a plan, as it declares them but with no names.
pub fn plan_operands(plan: &Plan) -> Vec<Given<'_>> {
    let operands = plan.source().statement.operands.iter();
    let given = operands.map(|declared| Given {
        name: &declared.name,
        encrypted: declared.encrypted,
        content: Content::Declared {
            shape: declared.bounds.shape.clone(),
            names: Vec::new(),
        },
    });
    given.collect()
}
