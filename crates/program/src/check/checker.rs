//! Checks a program, op by op.

use std::collections::BTreeSet;

use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::interface::{Folding, InputMap};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::proof::Prover;
use cipherblas_formula::source::{Origin, Source};
use cipherblas_ir::{self as ir, FreeAxis, Key, Parameters, ValueId};

use super::checked::{Checked, Output, Step, memory};
use crate::family::check_feature;
#[cfg(feature = "rlwe")]
use crate::family::slots::Ring;
use crate::operation::{Note, Site};
use crate::ops;
use crate::value::{Input, Type, Watching};

/// The most ops in a program.
const MOST_OPS: u64 = 1 << 13;

/// Checks a whole stored program.
pub fn check(program: &ir::Program, limits: Limits, origin: Origin) -> Result<(Source, Checked)> {
    let body = &program.body;
    check_feature(&body.parameters)?;
    let (mut source, read) = Source::load(&program.source, limits, origin)?;
    let mut kept = source
        .statement
        .operands
        .iter()
        .flat_map(|operand| &operand.kept);
    if kept.any(|kept| kept.parameters != body.parameters.of_kept_data()) {
        return Err(refusal(
            "the plan's parameters are not those of its kept operands",
        ));
    }
    source.set_free(body.free.iter().map(Into::into).collect())?;

    let mut checker = Checker::new(&source, &body.parameters, &body.free, &body.inputs)?;
    if origin == Origin::File {
        checker.prover = Some(source.prove(&read)?);
    }
    for op in &body.ops {
        checker.push(op)?;
    }
    let checked = checker.finish(&body.results)?;
    Ok((source, checked))
}

/// The values of a program so far. The planner uses one too, to learn the noise of the ops that it tries.
pub struct Checker<'a> {
    site: Site<'a>,
    prover: Option<Prover<'a>>,
    inputs: Vec<Input>,
    types: Vec<Type>,
    steps: Vec<Step>,
    keys: BTreeSet<Key>,
    follows_index: bool,
}

fn refusal(cause: &str) -> Error {
    Error::Invalid(cause.into())
}

impl<'a> Checker<'a> {
    /// Starts with the inputs as the only values. It takes the ops' claims on trust.
    pub fn new(
        source: &'a Source,
        parameters: &'a Parameters,
        free: &'a [FreeAxis],
        inputs: &[ir::Input],
    ) -> Result<Self> {
        let load = |stored: &ir::Input| {
            Ok(Input {
                map: InputMap::load(&source.graph, stored)?,
                layout: stored.layout.clone(),
            })
        };
        let inputs = inputs.iter().map(load).collect::<Result<Vec<_>>>()?;
        let operands = 0..source.statement.operands.len();
        let encrypted = operands.filter(|&operand| source.operand(operand).encrypted);
        let is_rightly_kept =
            |input: &Input| input.layout.holding().is_some() == source.statement.uses_kept_data();
        if !encrypted.eq(inputs.iter().map(|input| input.map.operand))
            || !inputs.iter().all(is_rightly_kept)
        {
            return Err(refusal("the plan's inputs do not match its operands"));
        }
        let site = Site {
            source,
            parameters,
            free,
            #[cfg(feature = "rlwe")]
            ring: matches!(parameters, Parameters::Primes { .. })
                .then(|| Ring::of(parameters))
                .transpose()?
                .map(|ring| ring.defended(crate::defences::of_source(source))),
        };
        let senders = source
            .statement
            .public_encryption
            .then_some(Key::Encryption);
        Ok(Self {
            site,
            prover: None,
            types: inputs.iter().cloned().map(Type::Input).collect(),
            inputs,
            steps: Vec::new(),
            keys: senders.into_iter().collect(),
            follows_index: false,
        })
    }

    pub fn type_of(&self, value: ValueId) -> Result<&Type> {
        let known = self.types.get(value);
        known.ok_or_else(|| refusal("the plan reads a value before it is computed"))
    }

    /// Whether any op so far switches keys.
    pub fn switches_keys(&self) -> bool {
        self.keys.iter().any(|&key| key != Key::Encryption)
    }

    /// An estimate of the server's memory for the ops so far.
    pub fn memory(&self) -> u64 {
        memory(
            &self.steps,
            self.inputs.len(),
            self.key_bytes().unwrap_or(0),
        )
        .total()
    }

    /// The description of the op that gave this value.
    pub fn note_of(&self, value: ValueId) -> &Note {
        &self.steps[value - self.inputs.len()].note
    }

    /// Checks one more op, and returns its value.
    pub fn push(&mut self, op: &ir::Op) -> Result<ValueId> {
        limits::check("the number of ops", self.steps.len() as u64 + 1, MOST_OPS)?;
        let args = op.args.iter().map(|&arg| self.type_of(arg));
        let outcome = ops::check(op, &self.site, &args.collect::<Result<Vec<_>>>()?)?;
        if let (Some(prover), Some(claim)) = (&mut self.prover, outcome.claim) {
            prover.prove_claim(claim)?;
        }

        let keeps = outcome
            .value
            .result_layout()
            .and_then(ir::Layout::kept_bits);
        for maker in op
            .args
            .iter()
            .filter_map(|arg| arg.checked_sub(self.inputs.len()))
        {
            self.steps[maker].reader_keeps = keeps;
        }
        let makers = op
            .args
            .iter()
            .filter_map(|arg| arg.checked_sub(self.inputs.len()));
        let mut cuts = makers.filter_map(|maker| self.steps[maker].value_cut());
        let cut = outcome.value.cut().or(cuts.next()).cloned();
        self.keys.extend(outcome.keys);
        self.follows_index |= outcome.follows_index;
        self.types.push(outcome.value);
        self.steps.push(Step {
            kind: op.kind.clone(),
            args: op.args.clone(),
            note: outcome.note,
            cut,
            total: outcome.total,
            prepare: outcome.prepare,
            footprint: outcome.footprint,
            reader_keeps: None,
        });
        Ok(self.types.len() - 1)
    }

    /// Ends the program with one result for each target of its source.
    pub fn finish(self, results: &[ir::Output]) -> Result<Checked> {
        let source = self.site.source;
        if results.len() != source.targets.len() || results.is_empty() {
            return Err(refusal("the plan's ops do not yield its results"));
        }
        // The failure probability is a union bound over the entries of all results.
        let entries = source
            .targets
            .iter()
            .map(|target| limits::entries(&target.shape));
        limits::check(
            "the number of entries in the results",
            entries.sum(),
            limits::ENTRIES,
        )?;
        let results = results
            .iter()
            .enumerate()
            .map(|(target, stored)| self.output(target, stored));
        let results = results.collect::<Result<_>>()?;

        let checked = Checked {
            key_bytes: self.key_bytes()?,
            follows_index: self.follows_index,
            parameters: self.site.parameters.clone(),
            inputs: self.inputs,
            steps: self.steps,
            results,
            keys: Vec::from_iter(self.keys),
        };
        // A kept input is loaded once, so that it has one cut.
        let is_read_rightly = |(own, readers): (&Type, usize)| {
            let is_kept_input = own
                .input()
                .is_ok_and(|input| input.layout.holding().is_some());
            readers == 1 || readers > 1 && own.result_layout().is_none() && !is_kept_input
        };
        if !self
            .types
            .iter()
            .zip(checked.readers())
            .all(is_read_rightly)
        {
            return Err(refusal(
                "the plan has a value that is not used, or a result that is used twice",
            ));
        }
        // The other families have one product, whose own check has the limit.
        if let Parameters::Primes { .. } = checked.parameters {
            source.limits.check_memory(checked.memory())?;
        }
        Ok(checked)
    }

    fn output(&self, target: usize, stored: &ir::Output) -> Result<Output> {
        let source = self.site.source;
        let statement = &source.statement;
        let reply = self.type_of(stored.value)?.reply()?;
        let meaning = &reply.meaning;
        let is_as_stated = meaning.target == target
            && meaning.folding == Folding::from(&stored.folding)
            && meaning.factor == stored.factor
            && reply.layout == stored.layout
            && reply.kept.is_some() == statement.keep.is_some()
            && reply.watching.measured_error.is_some() == statement.is_measured
            && reply.layout.is_exact() == source.computes_integers();
        if !is_as_stated {
            return Err(refusal("the plan's ops do not yield its results"));
        }
        if reply.is_noisy && statement.forbids_noise() {
            return Err(refusal(
                "the plan's ops leave noise in a result that must have none",
            ));
        }
        if statement.needs_sanitising() && !reply.is_sanitised {
            return Err(refusal(
                "the plan promises to protect its replies, but does not sanitise a result",
            ));
        }
        let terms = statement.terms().unwrap_or(1) as f64;
        let budget = source.error_budget(target, meaning.factor, terms * meaning.rounding);
        // A stored plan keeps opening when a release corrects its bound to above its tolerance.
        let error_bound = budget.of_result(reply.error);
        if !error_bound.is_finite() || error_bound > 0.0 && statement.tolerance.is_none() {
            return Err(refusal("the plan's ops have no error bound"));
        }
        Ok(Output {
            value: stored.value,
            layout: reply.layout.clone(),
            folding: meaning.folding.clone(),
            factor: meaning.factor,
            error_bound,
            filled: source
                .index
                .as_ref()
                .filter(|_| !self.follows_index)
                .map(|index| (index.axis, index.capacity)),
            blur: reply.blur,
            shows_only_entries: reply.is_sanitised || !statement.has_other_parties(),
            may_be_shown: !reply.is_noisy || reply.blur.is_some(),
            kept: reply.kept,
            watching: Watching {
                measured_error: reply
                    .watching
                    .measured_error
                    .map(|error| budget.of_result(error)),
                ..reply.watching.clone()
            },
        })
    }

    /// The memory for the switching keys, which need a special prime.
    fn key_bytes(&self) -> Result<u64> {
        #[cfg(feature = "rlwe")]
        if let Some(ring) = &self.site.ring {
            let switches = self
                .keys
                .iter()
                .filter(|&&key| key != Key::Encryption)
                .count();
            if switches > 0 && ring.params.special().is_empty() {
                return Err(refusal("the plan switches keys, but has no special prime"));
            }
            return Ok(ring.key_bytes(switches));
        }
        Ok(0)
    }
}
