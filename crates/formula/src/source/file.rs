//! Loads a source from its stored form, and stores one.

use cipherblas_base::{Error, Result, limits};
use cipherblas_ir as ir;

use super::checked::Source;
use super::index::Index;
use super::target::Target;
use super::totals::summands;
use crate::graph::{Equation, Graph, View};
use crate::language::MOST_RESULTS;
use crate::limits::Limits;
use crate::proof::{Prover, Term};
use crate::stages::Stages;
use crate::statement::Statement;
use crate::stored::operation;

const MOST_NODES: u64 = 1 << 18;

/// The norms that the nodes of a graph may have in all. One of rank r has 2^r.
const MOST_NORMS: u64 = 1 << 24;

/// Where a graph comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A file, whose graph and ops must be proved to compute its formula.
    File,
    /// This process has derived it from the formula, as the reader of version 1 does.
    Derived,
}

fn mismatch() -> Error {
    Error::Invalid("the plan's results are not those of its formula".into())
}

impl Source {
    /// Derives the bounds of every node again. The results of a file's formula are returned too, for
    /// [`prove`](Self::prove).
    pub fn load(stored: &ir::Source, limits: Limits, origin: Origin) -> Result<(Self, Vec<View>)> {
        let statement = Statement {
            formula: stored.formula.clone(),
            operands: stored.operands.iter().map(Into::into).collect(),
            tolerance: stored.tolerance,
            is_default_tolerance: stored.is_default_tolerance,
            public_encryption: stored.public_encryption,
            hide_plain: stored.hide_plain,
            share_result: stored.share_result,
            public_plain: stored.public_plain,
            private_result: stored.private_result,
            client_steps: stored.client_steps,
            keep: stored.keep,
            is_sampled: stored.is_sampled,
            is_measured: stored.is_measured,
        };
        limits.check_formula_bytes(statement.formula.len())?;
        let stages = match (origin, &stored.targets[..]) {
            (Origin::File, _) => statement.stages(limits)?,
            (Origin::Derived, [target]) => {
                statement.check_operands(limits)?;
                Stages::whole(
                    &statement.formula,
                    &statement.operands,
                    &target.shape,
                    limits,
                )
            }
            (Origin::Derived, _) => return Err(mismatch()),
        };
        let mut graph = stages.graph();
        limits::check("the number of nodes", stored.nodes.len() as u64, MOST_NODES)?;
        limits::check(
            "the number of results",
            stored.targets.len() as u64,
            MOST_RESULTS,
        )?;
        let norms = stored.nodes.iter().map(|node| 1 << node.rank.min(32)).sum();
        limits::check("the size of the plan's graph", norms, MOST_NORMS)?;
        for node in &stored.nodes {
            let op = operation(&node.op, &stages.operands);
            graph.restore(op, &node.lens, node.rank)?;
        }
        for equation in stored.equations.iter().map(Equation::from) {
            let shape = graph
                .nodes()
                .get(equation.node)
                .ok_or_else(mismatch)?
                .shape();
            graph.check_view(&equation.value, shape)?;
            Graph::check_exponents(&equation.exponents, shape)?;
            graph.equations.push(equation);
        }
        let targets = stored
            .targets
            .iter()
            .map(|target| load_target(target, &graph, limits));
        let targets = targets.collect::<Result<Vec<_>>>()?;

        let mut read = Vec::new();
        if origin == Origin::File {
            let results = stages.read(&mut graph)?;
            let shapes = results.iter().map(|result| &result.shape);
            if !shapes.eq(targets.iter().map(|target| &target.shape)) {
                return Err(mismatch());
            }
            read.extend(results.into_iter().map(|result| result.view));
        }
        let mut source = Self::new(
            statement,
            stages,
            graph,
            targets,
            stored.units.clone(),
            limits,
        )?;
        source.naming = source.statement.naming(limits)?;
        Ok((source, read))
    }

    /// Proves that the root of each target leads to the result that was `read` from the formula's text.
    /// The prover goes on to check the ops.
    pub fn prove(&self, read: &[View]) -> Result<Prover<'_>> {
        let mut prover = Prover::new(&self.graph, self.statement.tolerance.is_none())?;
        for (index, (target, read)) in self.targets.iter().zip(read).enumerate() {
            let rank = target.shape.len();
            // Values that are equal at the declared shapes need not be at others.
            let free_in_text = self.graph.free_axes(read, rank).concat();
            let is_in_text = |index: &Index| {
                self.graph.listed_operands(read, index.axis).as_ref() == Some(&index.operands)
            };
            if !self.free.iter().all(|free| free_in_text.contains(free))
                || !self.index.iter().all(is_in_text)
            {
                return Err(mismatch());
            }
            if self.statement.terms().is_some() && summands(&self.graph, read) != self.summands() {
                return Err(mismatch());
            }
            let written = Term::of(&target.written);
            let centred = Term::of(&target.centred);
            let centre = Term::number(target.centre.unwrap_or(0.0));
            let scaled = Term::of(&target.levelled).scaled(&target.exponents);
            let computed = match &self.fixed_point {
                Some(fixed) => &fixed.integers[index].0,
                None => &target.levelled,
            };
            prover.prove(rank, [Term::of(read)], [written.clone()])?;
            prover.prove(rank, [written], [centred.clone(), centre])?;
            prover.prove(rank, [centred], [scaled])?;
            prover.prove(rank, [Term::of(computed)], [Term::of(&target.root)])?;
        }
        Ok(prover)
    }

    pub fn stored(&self) -> ir::Source {
        let statement = &self.statement;
        let target = |target: &Target| ir::Target {
            shape: target.shape.clone(),
            written: (&target.written).into(),
            centre: target.centre,
            centred: (&target.centred).into(),
            exponents: target.exponents.clone(),
            levelled: (&target.levelled).into(),
            unit: target.unit,
            root: (&target.root).into(),
        };
        ir::Source {
            formula: statement.formula.clone(),
            operands: statement.operands.iter().map(Into::into).collect(),
            tolerance: statement.tolerance,
            is_default_tolerance: statement.is_default_tolerance,
            public_encryption: statement.public_encryption,
            hide_plain: statement.hide_plain,
            share_result: statement.share_result,
            public_plain: statement.public_plain,
            private_result: statement.private_result,
            client_steps: statement.client_steps,
            keep: statement.keep,
            is_sampled: statement.is_sampled,
            is_measured: statement.is_measured,
            nodes: self.graph.nodes().iter().map(Into::into).collect(),
            equations: self.graph.equations.iter().map(Into::into).collect(),
            units: self.fixed_point.as_ref().map(|fixed| fixed.units.clone()),
            targets: self.targets.iter().map(target).collect(),
        }
    }
}

fn load_target(stored: &ir::Target, graph: &Graph, limits: Limits) -> Result<Target> {
    let target = Target {
        shape: stored.shape.clone(),
        written: (&stored.written).into(),
        centre: stored.centre,
        centred: (&stored.centred).into(),
        exponents: stored.exponents.clone(),
        levelled: (&stored.levelled).into(),
        unit: stored.unit,
        root: (&stored.root).into(),
    };
    let shape = &target.shape;
    limits::check(
        "the number of axes of a result",
        shape.len() as u64,
        limits::RANK,
    )?;
    limits.check_entries("the result", shape)?;
    Graph::check_exponents(&target.exponents, shape)?;
    for view in [
        &target.written,
        &target.centred,
        &target.levelled,
        &target.root,
    ] {
        graph.check_view(view, shape)?;
        let is_shown = |label: usize| view.labels() >> label & 1 == 1 || shape[label] == 1;
        if !graph[view].encrypted || !(0..shape.len()).all(is_shown) {
            return Err(mismatch());
        }
    }
    Ok(target)
}
