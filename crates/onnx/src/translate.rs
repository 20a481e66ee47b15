//! Visits the nodes of a graph, and collects those that must be refused.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use cipherblas_base::{Error, Result, limits};

use crate::budget::{Budget, NODES};
use crate::operators::{is_standard, operator};
use crate::proto::data_type::{BFLOAT16, DOUBLE, FLOAT, FLOAT16, INT32, INT64};
use crate::proto::{Graph, Model, Node, ValueInfo};
use crate::refusal::{damaged, quoted, unsupported};
use crate::script::{Program, Script};
use crate::shape::{Len, ROWS, mixes_rows};
use crate::step::{Setting, Step};
use crate::tensor;
use crate::value::Value;

/// As many as a formula may have results.
const OUTPUTS: u64 = 64;

/// An input, as the model declares it.
struct Declared<'a> {
    name: &'a str,
    shape: Vec<Len>,
    is_integer: bool,
}

/// The formula of a model that lies in this `folder`.
pub(crate) fn translate(model: &Model, folder: Option<&Path>) -> Result<Program> {
    let graph = model
        .graph
        .as_ref()
        .ok_or_else(|| damaged("it has no graph"))?;
    limits::check(
        "the number of the model's nodes",
        graph.node.len() as u64,
        NODES,
    )?;
    limits::check(
        "the number of the model's outputs",
        graph.output.len() as u64,
        OUTPUTS,
    )?;
    if graph.output.is_empty() {
        return Err(damaged("it has no output"));
    }
    if !graph.sparse_initializer.is_empty() {
        return Err(unsupported(
            "the model has sparse weights; export them as dense ones",
        ));
    }
    if model.opset_import.is_empty() {
        return Err(damaged("it names no set of operators"));
    }
    let standard = model
        .opset_import
        .iter()
        .find(|set| is_standard(&set.domain));
    let setting = Setting {
        version: standard.map_or(1, |set| set.version),
        declared_rows: None,
        folder,
    };

    let needed = needed_names(graph);
    // Early exporters list the weights among the inputs.
    let stored = HashSet::<&str>::from_iter(graph.initializer.iter().map(|own| &own.name[..]));
    let is_given =
        |input: &&ValueInfo| needed.contains(&input.name[..]) && !stored.contains(&input.name[..]);
    let inputs = graph
        .input
        .iter()
        .filter(is_given)
        .map(declared)
        .collect::<Result<Vec<_>>>()?;

    // PyTorch fixes the batch size at that of its example, unless it is told otherwise. Such a model
    // takes any number of rows if its nodes keep the rows apart.
    if let Some(rows) = fixed_batch(&inputs) {
        let setting = Setting {
            declared_rows: Some(rows),
            ..setting
        };
        match Translator::run(graph, &needed, &inputs, setting) {
            Err(Error::Unsupported(_) | Error::Damaged(_)) => {}
            outcome => return outcome,
        }
    }
    Translator::run(graph, &needed, &inputs, setting)
}

/// The names of the values that lead to an output. ONNX lists each node after those that it reads.
fn needed_names(graph: &Graph) -> HashSet<&str> {
    let mut needed = HashSet::from_iter(graph.output.iter().map(|output| &output.name[..]));
    for node in graph.node.iter().rev() {
        if is_needed(node, &needed) {
            needed.extend(
                node.input
                    .iter()
                    .map(String::as_str)
                    .filter(|name| !name.is_empty()),
            );
        }
    }
    needed
}

fn is_needed(node: &Node, needed: &HashSet<&str>) -> bool {
    node.output.iter().any(|name| needed.contains(&name[..]))
}

fn declared(input: &ValueInfo) -> Result<Declared<'_>> {
    let refusal = |cause| unsupported(format_args!("the input {} {cause}", quoted(&input.name)));
    let tensor = input
        .kind
        .as_ref()
        .and_then(|kind| kind.tensor_type.as_ref());
    let tensor = tensor.ok_or_else(|| refusal("is no tensor"))?;
    let is_integer = match tensor.elem_type {
        FLOAT | DOUBLE | FLOAT16 | BFLOAT16 => false,
        INT32 | INT64 => true,
        _ => return Err(refusal("must hold floats, or integers of 32 or 64 bits")),
    };
    let dimensions = &tensor
        .shape
        .as_ref()
        .ok_or_else(|| refusal("has no shape"))?
        .dim;
    let mut shape = Vec::new();
    for dimension in dimensions {
        // Some exporters write -1 for a length that is not fixed.
        shape.push(
            match dimension
                .dim_value
                .and_then(|len| usize::try_from(len).ok())
            {
                Some(len) => Len::Fixed(len),
                None if shape.is_empty() => ROWS,
                None => {
                    return Err(refusal(
                        "may leave only its first length open; export it with the others fixed",
                    ));
                }
            },
        );
    }
    Ok(Declared {
        name: &input.name,
        shape,
        is_integer,
    })
}

/// The first length of the inputs, if all are tables or stacks and it is the same number for each.
fn fixed_batch(inputs: &[Declared]) -> Option<usize> {
    let first = *inputs.first()?.shape.first()?;
    let agrees = |input: &Declared| input.shape.len() > 1 && input.shape[0] == first;
    first
        .fixed()
        .filter(|&rows| rows > 0 && inputs.iter().all(agrees))
}

struct Translator<'a> {
    setting: Setting<'a>,
    needed: &'a HashSet<&'a str>,
    /// A value that depends on something refused is `None`.
    values: HashMap<&'a str, Option<Value>>,
    refusals: Vec<String>,
    script: Script,
    budget: Budget,
}

impl<'a> Translator<'a> {
    fn run(
        graph: &'a Graph,
        needed: &'a HashSet<&str>,
        inputs: &'a [Declared],
        setting: Setting<'a>,
    ) -> Result<Program> {
        let shapes = Vec::from_iter(inputs.iter().map(|input| {
            let mut shape = input.shape.clone();
            if setting.declared_rows.is_some() {
                shape[0] = ROWS;
            }
            (input.name, shape)
        }));
        let outputs = Vec::from_iter(graph.output.iter().map(|output| &output.name[..]));
        let mut translator = Self {
            setting,
            needed,
            values: HashMap::new(),
            refusals: Vec::new(),
            script: Script::new(&shapes, &outputs),
            budget: Budget::default(),
        };
        for (place, input) in inputs.iter().enumerate() {
            let value = translator.script.input(place)?.with_type(input.is_integer);
            translator.define(input.name, Some(value))?;
        }
        for stored in graph
            .initializer
            .iter()
            .filter(|own| needed.contains(&own.name[..]))
        {
            let decoded =
                tensor::decode(stored, &stored.name, setting.folder, &mut translator.budget);
            let value = translator.noting_refusal(decoded, || "a weight".into())?;
            translator.define(&stored.name, value)?;
        }
        for node in graph.node.iter().filter(|node| is_needed(node, needed)) {
            translator.visit(node)?;
        }
        translator.finish(&outputs)
    }

    fn define(&mut self, name: &'a str, value: Option<Value>) -> Result<()> {
        if self.values.insert(name, value).is_some() {
            return Err(damaged(format_args!(
                "two values are named {}",
                quoted(name)
            )));
        }
        Ok(())
    }

    fn value(&self, name: &str) -> Result<Option<Value>> {
        let found = self.values.get(name).cloned();
        found.ok_or_else(|| {
            damaged(format_args!(
                "{} is read before it has a value",
                quoted(name)
            ))
        })
    }

    /// Puts something unsupported on the list, so that the rest of the model is still looked at.
    fn noting_refusal<T>(
        &mut self,
        outcome: Result<T>,
        subject: impl Fn() -> String,
    ) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(Error::Unsupported(cause)) => {
                self.refusals.push(format!("{}: {cause}", subject()));
                Ok(None)
            }
            Err(other) => Err(other.labelled(subject())),
        }
    }

    fn visit(&mut self, node: &'a Node) -> Result<()> {
        let outcome = self.outputs(node);
        let values = self.noting_refusal(outcome, || described(node))?;
        let mut values = values.unwrap_or_default().into_iter();
        for name in &node.output {
            let value = values.next();
            if !name.is_empty() {
                self.define(name, value)?;
            }
        }
        Ok(())
    }

    /// The values of a node's outputs. There are none if an input depends on something refused.
    fn outputs(&mut self, node: &Node) -> Result<Vec<Value>> {
        let meaning = operator(node)?;
        let mut inputs = Vec::new();
        for name in &node.input {
            if name.is_empty() {
                inputs.push(None);
                continue;
            }
            let Some(value) = self.value(name)? else {
                return Ok(Vec::new());
            };
            inputs.push(Some(value));
        }
        let mut step = Step {
            node,
            inputs,
            second_output: None,
            setting: self.setting,
            script: &mut self.script,
            budget: &mut self.budget,
        };
        let mut values = vec![meaning(&mut step)?];
        values.extend(step.second_output);
        let mut others = node.output.iter().skip(values.len());
        match others.find(|name| self.needed.contains(&name[..])) {
            Some(name) => Err(unsupported(format_args!(
                "its output {} is not supported",
                quoted(name)
            ))),
            None => Ok(values),
        }
    }

    fn result(&mut self, value: &Value) -> Result<String> {
        if self.setting.declared_rows.is_some() && value.shape.first() != Some(&ROWS) {
            return Err(mixes_rows());
        }
        self.script.term(value)
    }

    fn finish(mut self, outputs: &[&str]) -> Result<Program> {
        let mut terms = Vec::new();
        for name in outputs {
            if let Some(value) = self.value(name)? {
                let term = self.result(&value);
                terms.extend(self.noting_refusal(term, || format!("the output {}", quoted(name)))?);
            }
        }
        if !self.refusals.is_empty() {
            return Err(unsupported(format_args!(
                "these parts of the model are not supported:\n  {}",
                self.refusals.join("\n  ")
            )));
        }
        // Each weight is then freed as soon as it has been copied out.
        drop(self.values);
        self.script.finish(&terms)
    }
}

/// A node by its name, or by that of its output if it has none.
fn described(node: &Node) -> String {
    let operator = quoted(&node.op_type);
    match node.output.first() {
        Some(output) if node.name.is_empty() => {
            format!("the {operator} node that gives {}", quoted(output))
        }
        _ => format!("the {operator} node {}", quoted(&node.name)),
    }
}
