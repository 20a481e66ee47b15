//! Finds the best draft under parameters that are given.

use cipherblas_base::{Error, Result};
use cipherblas_ir::{self as ir, KeptBits, Parameters, Room, ValueId};
use cipherblas_program::check::Checker;
use cipherblas_program::family::slots::Ring;
use cipherblas_program::ops::tables::gather::Gather;
use cipherblas_program::ops::tables::keep::Keep;

use super::inputs::Input;
use super::program::{Levels, Program};
use crate::search::ending::Unshrunk;
use crate::search::offer::{Finished, Offer};
use crate::search::ops::{Ops, Task};
use crate::search::rates::Rates;

/// Plain factors that are the same in all slots stay below 2^50.
pub(super) const MOST_PRECISION: i32 = 46;
pub(super) const LEAST_PRECISION: i32 = 2;

/// Inputs under one set of parameters.
pub(super) struct Space<'a> {
    pub(super) task: Task<'a>,
    pub(super) ring: Ring,
    pub(super) inputs: Vec<Input>,
}

/// Ops that the checker has accepted.
pub(super) struct Draft {
    pub(super) levels: Levels,
    pub(super) switches_keys: bool,
    /// It is infinite if the results have no bound.
    pub(super) error: f64,
    /// `None` unless that error is small enough, and the inputs had room for the multiplications.
    pub(super) offer: Option<Offer>,
}

impl Space<'_> {
    /// The draft that meets the accuracy with the fewest primes, or else the most accurate one.
    pub(super) fn best(&self) -> Result<Draft> {
        let mut best = self.most_accurate(0)?;
        let may_drop =
            self.task.tolerance.is_some() && self.task.problem.statement().keep.is_none();
        for gone in (1..self.ring.limbs()).take_while(|_| may_drop) {
            match self.most_accurate(gone) {
                Ok(draft) if draft.offer.is_some() => best = draft,
                _ => break,
            }
        }
        Ok(best)
    }

    /// Goes down from the highest precision, which may overflow, for as long as the error falls.
    fn most_accurate(&self, gone: usize) -> Result<Draft> {
        if self.task.tolerance.is_none() {
            return self.draft(MOST_PRECISION, gone);
        }
        // A kept result takes no more room than its inputs were given.
        let stored = self
            .inputs
            .iter()
            .map(|input| input.holding.room.precision)
            .min();
        let most = stored
            .filter(|_| self.task.problem.statement().keep.is_some())
            .unwrap_or(MOST_PRECISION);
        let mut best = Err(Error::Invalid("kept data has no precision".into()));
        for precision in (LEAST_PRECISION..=most.min(MOST_PRECISION))
            .rev()
            .step_by(2)
        {
            let draft = self.draft(precision, gone);
            let error_of =
                |draft: &Result<Draft>| draft.as_ref().map_or(f64::INFINITY, |draft| draft.error);
            if error_of(&best).is_finite() && error_of(&draft) >= error_of(&best) {
                break;
            }
            best = if draft.is_ok() || best.is_err() {
                draft
            } else {
                best
            };
        }
        best
    }

    /// The axes that may have any length. They are rows that are cut alike whatever their number.
    fn free(&self) -> Vec<ir::FreeAxis> {
        let source = &self.task.problem.source;
        let input_of = |operand: usize| {
            self.inputs
                .iter()
                .find(|input| input.map.operand == operand)
        };
        let lies_in_rows = |free: &cipherblas_formula::graph::FreeAxis| {
            input_of(free.operand).is_some_and(|input| {
                let is_kept = source.operand(free.operand).kept.is_some();
                input.holding.row_axis() == Some(free.axis) && (is_kept || input.parts.len() == 1)
            })
        };
        let mut groups = source
            .free
            .chunk_by(|one, other| one.result == other.result);
        let group = groups
            .find(|group| group.iter().all(lies_in_rows) && source.statement.terms().is_none());
        group.unwrap_or_default().iter().map(Into::into).collect()
    }

    fn draft(&self, precision: i32, gone: usize) -> Result<Draft> {
        let free = self.free();
        // Converting rows fixes their number.
        let with_free_rows =
            (!free.is_empty()).then(|| self.draft_with(free, precision, gone).ok());
        with_free_rows
            .flatten()
            .map_or_else(|| self.draft_with(Vec::new(), precision, gone), Ok)
    }

    fn draft_with(&self, free: Vec<ir::FreeAxis>, precision: i32, gone: usize) -> Result<Draft> {
        let source = &self.task.problem.source;
        let parameters = self.ring.parameters();
        let stored = Vec::from_iter(self.inputs.iter().map(Input::stored));
        let rooms = Vec::from_iter(self.inputs.iter().map(|input| input.holding.room));
        let checker = Checker::new(source, &parameters, &free, &stored)?;
        let mut program = Program::new(source, &self.ring, checker, &rooms, precision);
        let keep = source.statement.keep;
        let mut tables = Vec::new();
        for (target, root) in source
            .targets
            .iter()
            .zip(program.lower(&self.inputs, gone)?)
        {
            tables.push(program.finished(&target.root, root, keep.is_none())?);
        }
        let levels = tables
            .iter()
            .map(|&table| program.levels(table))
            .reduce(Levels::with)
            .expect("there is a result");
        let mut results = Vec::new();
        for (target, &table) in tables.iter().enumerate() {
            let Levels { spent, left, .. } = program.levels(table);
            let room = Room {
                is_unlimited: self
                    .inputs
                    .iter()
                    .all(|input| input.holding.room.is_unlimited),
                multiplications: left.max(0) as u32,
                spent,
                precision: rooms[0].precision,
            };
            results.push(match keep {
                Some(_) => program.push(&Keep { target, room }, &[table])?,
                None => program.push(&Gather { target }, &[table])?,
            });
        }
        let ops = Ops {
            free: free.clone(),
            inputs: stored.clone(),
            ops: program.ops.clone(),
            results,
        };
        let Ending { error, finished } = match keep {
            Some(_) => self.kept(&program, parameters.clone(), ops)?,
            None => self.sent(parameters.clone(), ops)?,
        };
        let has_room = levels.left >= keep.map_or(0, |keep| i64::from(keep.depth));
        let offer = finished.filter(|_| has_room).map(|(finished, bits)| {
            let seconds = |rates| program.seconds(self.inputs.len(), &tables, bits, rates);
            Offer::new(
                finished,
                program.checker.memory(),
                Rates::of(&self.task.preferences),
                seconds,
            )
        });
        Ok(Draft {
            levels,
            switches_keys: program.checker.switches_keys(),
            error,
            offer,
        })
    }

    fn sent(&self, parameters: Parameters, ops: Ops) -> Result<Ending> {
        let unshrunk = Unshrunk::check(&self.task, parameters, ops)?;
        let most = self.task.most_bits();
        Ok(Ending {
            error: unshrunk.error(most).unwrap_or(f64::INFINITY),
            finished: unshrunk
                .fewest_bits(self.task.tolerance.unwrap_or(0.0), most)
                .map(|bits| (unshrunk.shrunk(bits), bits)),
        })
    }

    fn kept(&self, program: &Program, parameters: Parameters, ops: Ops) -> Result<Ending> {
        let Ops {
            free,
            inputs,
            ops,
            results: values,
        } = ops;
        let mut error = 0.0f64;
        let mut output = |&value: &ValueId| {
            let reply = program.checker.type_of(value)?.reply()?;
            error = error.max(reply.error);
            Ok(ir::Output {
                value,
                layout: reply.layout.clone(),
                folding: ir::Folding::default(),
                factor: 1.0,
            })
        };
        let results = values.iter().map(&mut output).collect::<Result<_>>()?;
        let details = program.checker.note_of(values[0]).detail.clone();
        let finished = Finished {
            body: ir::Body {
                parameters,
                free,
                inputs,
                ops,
                results,
            },
            details,
        };
        let is_accurate = error <= self.task.tolerance.unwrap_or(0.0);
        // Nothing is sent.
        Ok(Ending {
            error,
            finished: is_accurate.then_some((finished, KeptBits::both(0))),
        })
    }
}

/// The least error of a draft's results, and the whole program with the bits that it sends if that error is small enough.
struct Ending {
    error: f64,
    finished: Option<(Finished, KeptBits)>,
}
