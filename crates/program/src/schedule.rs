//! The answer that a plan gives: parameters, keys, layouts and steps. These fix every byte that
//! crosses the wire, so their serialised form is part of the file format. Files store a variant
//! by its position, so new ones go at the end.

use std::collections::BTreeSet;

use cipherblas_base::{Error, Result};
use cipherblas_formula::interface::Interface;
use cipherblas_formula::problem::Problem;
use serde::{Deserialize, Serialize};

use crate::family::{Family, Placed};
use crate::layout::{Input, Layout};
use crate::parameters::{Key, Parameters};
use crate::step::{Context, Step};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub parameters: Parameters,
    /// What the public bundle holds.
    pub keys: Vec<Key>,
    /// The first values that steps can read.
    pub inputs: Vec<Input>,
    /// Each step appends one value, and the last value is the result.
    pub steps: Vec<Step>,
    pub result: Layout,
}

impl Schedule {
    /// One step, with its keys, that reads the encrypted operands. `layouts` has theirs in order,
    /// and then that of the result.
    pub fn of_one_step(
        interface: &Interface,
        parameters: Parameters,
        (step, keys): (Step, Vec<Key>),
        layouts: impl Into<Vec<Layout>>,
    ) -> Self {
        let mut layouts = layouts.into();
        let result = layouts.pop().expect("there is a result");
        let keys = bundle(interface, keys);
        let inputs = interface.inputs.iter().zip(layouts);
        let inputs = inputs.map(|(input_map, layout)| Input {
            operand: input_map.operand,
            layout,
        });
        Self {
            parameters,
            keys,
            inputs: inputs.collect(),
            steps: vec![step],
            result,
        }
    }

    /// What the steps see of a plan that has this schedule.
    pub fn context<'a>(&'a self, problem: &'a Problem) -> Context<'a> {
        Context {
            problem,
            parameters: &self.parameters,
            keys: &self.keys,
            inputs: &self.inputs,
            result: &self.result,
        }
    }

    /// Recomputes the error bound from the steps alone, and checks that they solve `problem`.
    /// The planner's own schedules go through this too.
    pub fn audit(&self, problem: &Problem) -> Result<f64> {
        let refuse = |cause: &str| Err(Error::Invalid(cause.into()));
        let mut values: Vec<Layout> = self
            .inputs
            .iter()
            .map(|input| input.layout.clone())
            .collect();
        let mut error_bound = f64::INFINITY;
        let mut keys = Vec::new();
        for step in &self.steps {
            let layout;
            (layout, error_bound) = step.operation().audit(problem, &self.parameters, &values)?;
            values.push(layout);
            keys.extend(step.operation().keys(problem, &self.parameters)?);
        }
        let operands = problem
            .interface
            .inputs
            .iter()
            .map(|input_map| input_map.operand);
        if !self.inputs.iter().map(|input| input.operand).eq(operands)
            || self.keys != bundle(&problem.interface, keys)
        {
            return refuse("the plan's inputs or keys do not match its operands");
        }
        if values.last() != Some(&self.result)
            || self.result.is_exact() != problem.tolerance().is_none()
        {
            return refuse("the plan's steps do not yield its result");
        }
        let is_noisy =
            !self.result.is_exact() && !matches!(self.parameters, Parameters::Additive(_));
        if is_noisy && problem.statement.forbids_noise() {
            return refuse("the plan's steps leave noise in a result that must have none");
        }
        let error_bound = problem.errors.of_result(error_bound) + problem.fixed_error;
        // A stored plan keeps opening when a release corrects its bound to above its tolerance.
        if !error_bound.is_finite() || error_bound > 0.0 && problem.statement.tolerance.is_none() {
            return refuse("the plan's steps have no error bound");
        }
        Ok(error_bound)
    }

    /// Each input at its declared shape, made with the kind of key that makes it largest.
    pub fn placed_inputs<'a>(
        &'a self,
        interface: &Interface,
        family: &dyn Family,
    ) -> impl Iterator<Item = Placed<'a>> {
        let seeded = family.has_seeds() && !interface.public_encryption;
        self.inputs
            .iter()
            .zip(&interface.inputs)
            .map(move |(input, input_map)| Placed {
                layout: &input.layout,
                shape: input_map.matrix_shape(&input_map.shape),
                seeded,
            })
    }

    /// The result at its declared shape.
    pub fn placed_result(&self, interface: &Interface) -> Placed<'_> {
        Placed {
            layout: &self.result,
            shape: interface.folding.matrix(&interface.shape),
            seeded: false,
        }
    }
}

/// These keys, and the one with which senders encrypt and a server floods, in order.
fn bundle(interface: &Interface, keys: Vec<Key>) -> Vec<Key> {
    let senders = (interface.public_encryption || interface.hide_plain).then_some(Key::Encryption);
    Vec::from_iter(BTreeSet::from_iter(keys.into_iter().chain(senders)))
}
