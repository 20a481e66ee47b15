//! Runs a checked program on kept data.
//!
//! A *sweep* reads the blocks of a table one at a time, and runs the ops on its rows for each. It adds to every
//! [total](crate::operation::Total) that it can, or hands out the blocks of a result. A value that needs a total, as
//! `x - mean(x, 0)` does, takes a further sweep. So memory does not grow with the rows.

use std::ops::Range;
use std::sync::Arc;

use cipherblas_base::{Error, Progress, Result};
use cipherblas_ir::ValueId;

use crate::check::{Checked, Step};
use crate::exec::Prepared;
use crate::family::{Family, Public};
use crate::operation::{Evaluation, Run};
use crate::value::{Cut, Live, Piece, Produced};

/// A kept input, which can be read again and again.
pub trait Blocks: Sync {
    /// The rows in each block.
    fn rows(&self) -> Vec<usize>;
    fn read(&self, block: usize) -> Result<Arc<Piece>>;
}

/// One client's part in an evaluation on kept data.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub keys: &'a dyn Public,
    /// One for each input of the program. Those that no sweep reads may be missing.
    pub inputs: &'a [Option<&'a dyn Blocks>],
    /// The shape of each result.
    pub shapes: &'a [Vec<usize>],
    pub progress: &'a Progress,
}

pub struct Sweeps<'a> {
    program: &'a Checked,
    family: &'a dyn Family,
    ops: &'a [Box<dyn Run>],
    request: Request<'a>,
    /// The values that do not come in blocks, from when they are computed until their last reader has run.
    whole: Vec<Option<Live>>,
    readers: Vec<usize>,
}

impl<'a> Sweeps<'a> {
    pub fn new(
        program: &'a Checked,
        family: &'a dyn Family,
        ops: &'a Prepared,
        request: Request<'a>,
    ) -> Self {
        let readers = program.readers();
        Self {
            program,
            family,
            ops: &ops.0[0],
            request,
            whole: vec![None; readers.len()],
            readers,
        }
    }

    fn step(&self, value: ValueId) -> Option<&'a Step> {
        self.program
            .steps
            .get(value.checked_sub(self.program.inputs.len())?)
    }

    fn op(&self, value: ValueId) -> &'a dyn Run {
        &*self.ops[value - self.program.inputs.len()]
    }

    /// The rows in each block of the tables with this cut. The caller has checked that their inputs agree.
    pub fn blocks(&self, cut: &Cut) -> Vec<usize> {
        let inputs = self.request.inputs.iter().enumerate();
        let mut given = inputs.filter_map(|(input, blocks)| {
            blocks.filter(|_| self.program.cut_of(input) == Some(cut))
        });
        given.next().map_or_else(|| cut.blocks(), Blocks::rows)
    }

    /// The `values` and all that must still be computed for them, in order. Only values that `follow` are opened.
    fn needed(&self, values: &[ValueId], follows: impl Fn(ValueId) -> bool) -> Vec<ValueId> {
        let mut is_needed = vec![false; self.whole.len()];
        values.iter().for_each(|&value| is_needed[value] = true);
        for value in (0..is_needed.len()).rev() {
            if let Some(step) = self
                .step(value)
                .filter(|_| is_needed[value] && follows(value))
            {
                step.args.iter().for_each(|&arg| is_needed[arg] = true);
            }
        }
        (0..is_needed.len())
            .filter(|&value| is_needed[value])
            .collect()
    }

    fn is_streamed(&self, value: ValueId) -> bool {
        self.program.cut_of(value).is_some()
    }

    /// The values that a sweep needs for the arguments of a `total`.
    fn swept_for(&self, total: ValueId) -> Vec<ValueId> {
        self.needed(&[total], |value| value == total || self.is_streamed(value))
    }

    fn evaluation<'b>(&self, shapes: &'b [[usize; 2]], rows: &'b Range<usize>) -> Evaluation<'b>
    where
        'a: 'b,
    {
        Evaluation {
            family: self.family,
            keys: self.request.keys,
            progress: self.request.progress,
            shapes,
            pass: 0,
            rows,
        }
    }

    /// The matrix of each result, with just these `rows` if it comes in blocks.
    fn matrices(&self, rows: &Range<usize>) -> Vec<[usize; 2]> {
        let results = self.program.results.iter().zip(self.request.shapes);
        let matrix = |(result, shape): (&crate::check::Output, &Vec<usize>)| {
            let [all_rows, columns] = result.folding.matrix(shape);
            [
                if self.is_streamed(result.value) {
                    rows.len()
                } else {
                    all_rows
                },
                columns,
            ]
        };
        results.map(matrix).collect()
    }

    /// Reads a block of an input, or runs an op on these `args`.
    fn compute(
        &self,
        value: ValueId,
        args: Vec<Live>,
        block: usize,
        at: Evaluation,
    ) -> Result<Live> {
        if let Some(input) = self.request.inputs.get(value) {
            let missing = || {
                Error::Invalid(
                    "the partial sums do not stand in for every operand; give the others too"
                        .into(),
                )
            };
            let input = input.ok_or_else(missing)?;
            let has_rows = self.program.inputs[value]
                .layout
                .holding()
                .is_some_and(|holding| holding.row_axis().is_some());
            if has_rows && !self.is_streamed(value) {
                let blocks = input
                    .rows()
                    .into_iter()
                    .enumerate()
                    .map(|(block, rows)| Ok((rows, input.read(block)?)));
                return blocks.collect::<Result<_>>().map(Live::KeptTable);
            }
            return Ok(Live::Kept(input.read(block)?));
        }
        match self.op(value).run(args, at)? {
            Produced::Whole(value) => Ok(value),
            Produced::Passes(_) => unreachable!("no op on kept data starts passes"),
        }
    }

    /// Computes every whole value that the `wanted` ones need.
    fn compute_whole(&mut self, wanted: &[ValueId]) -> Result<()> {
        let needed = self.needed(wanted, |value| self.whole[value].is_none());
        for &value in &needed {
            if self.whole[value].is_some() || self.is_streamed(value) {
                continue;
            }
            let step = self.step(value);
            if let Some(cut) = step.and_then(|step| step.cut.as_ref()) {
                let totals = Vec::from_iter(
                    needed
                        .iter()
                        .copied()
                        .filter(|&other| other >= value && self.is_ready(other, cut)),
                );
                self.sum(&totals, cut, 0..self.blocks(cut).len())?;
                continue;
            }
            let args = step
                .iter()
                .flat_map(|step| &step.args)
                .map(|&arg| self.take(arg))
                .collect();
            let shapes = self.matrices(&(0..0));
            self.request.progress.expect(1);
            self.whole[value] =
                Some(self.compute(value, args, 0, self.evaluation(&shapes, &(0..0)))?);
            self.request.progress.advance(1)?;
        }
        Ok(())
    }

    /// Its last reader takes a whole value away. An op that runs in blocks never does.
    fn take(&mut self, value: ValueId) -> Live {
        self.readers[value] -= 1;
        let live = if self.readers[value] == 0 {
            self.whole[value].take()
        } else {
            self.whole[value].clone()
        };
        live.expect("a value is computed before it is read")
    }

    /// Whether `value` is an open total over this `cut`, with all the whole values that it reads at hand.
    fn is_ready(&self, value: ValueId, cut: &Cut) -> bool {
        let is_total = self
            .step(value)
            .is_some_and(|step| step.total.is_some() && step.cut.as_ref() == Some(cut));
        let is_at_hand = |other: ValueId| {
            other == value || self.is_streamed(other) || self.whole[other].is_some()
        };
        is_total && self.whole[value].is_none() && self.swept_for(value).into_iter().all(is_at_hand)
    }

    /// Gives `each` the `wanted` values for each of these `blocks`.
    fn sweep(
        &self,
        wanted: &[ValueId],
        cut: &Cut,
        blocks: Range<usize>,
        each: &mut impl FnMut(usize, Vec<Live>, Evaluation) -> Result<()>,
    ) -> Result<()> {
        let mut streamed = self.needed(wanted, |value| self.is_streamed(value));
        streamed.retain(|&value| self.is_streamed(value));
        let args_of = |value: ValueId| self.step(value).map_or(&[][..], |step| &step.args);
        let mut readers = vec![0; self.whole.len()];
        streamed
            .iter()
            .flat_map(|&value| args_of(value))
            .chain(wanted)
            .for_each(|&arg| readers[arg] += 1);
        let all = self.blocks(cut);
        let mut first_row: usize = all[..blocks.start].iter().sum();
        self.request.progress.expect(blocks.len());
        for block in blocks {
            let rows = first_row..first_row + all[block];
            let shapes = self.matrices(&rows);
            let at = self.evaluation(&shapes, &rows);
            let mut values = self.whole.clone();
            let mut readers = readers.clone();
            let mut read = |values: &mut [Option<Live>], value: ValueId| {
                readers[value] -= 1;
                let live = if readers[value] == 0 {
                    values[value].take()
                } else {
                    values[value].clone()
                };
                live.expect("a value is computed before it is read")
            };
            for &value in &streamed {
                let args = args_of(value)
                    .iter()
                    .map(|&arg| read(&mut values, arg))
                    .collect();
                values[value] = Some(self.compute(value, args, block, at)?);
            }
            each(
                block,
                wanted
                    .iter()
                    .map(|&value| read(&mut values, value))
                    .collect(),
                at,
            )?;
            self.request.progress.advance(1)?;
            first_row = rows.end;
        }
        Ok(())
    }

    /// Computes some `totals` over these `blocks`, in one sweep.
    fn sum(&mut self, totals: &[ValueId], cut: &Cut, blocks: Range<usize>) -> Result<()> {
        let steps = Vec::from_iter(totals.iter().flat_map(|&total| self.step(total)));
        let mut tallies = Vec::from_iter(totals.iter().flat_map(|&total| self.op(total).tally()));
        let args = Vec::from_iter(steps.iter().flat_map(|step| step.args.iter().copied()));
        self.sweep(&args, cut, blocks, &mut |_, values, at| {
            let mut values = values.into_iter();
            let mut pairs = tallies.iter_mut().zip(&steps);
            pairs.try_for_each(|(tally, step)| {
                tally.add(values.by_ref().take(step.args.len()).collect(), at)
            })
        })?;
        for (&total, tally) in totals.iter().zip(tallies) {
            self.whole[total] = Some(tally.finish(self.evaluation(&[], &(0..0)))?);
        }
        Ok(())
    }

    /// Gives `each` the value of a `result`, with the number of its block. If it comes in blocks, only those in this range
    /// are computed.
    pub fn result(
        &mut self,
        result: usize,
        blocks: Range<usize>,
        each: &mut dyn FnMut(usize, Live) -> Result<()>,
    ) -> Result<()> {
        // All totals are computed first, so that they share their sweeps.
        let all = Vec::from_iter(
            self.program.results[result..]
                .iter()
                .map(|result| result.value),
        );
        self.compute_whole(&all)?;
        let value = all[0];
        let Some(cut) = self.program.cut_of(value) else {
            return each(0, self.take(value));
        };
        let blocks = blocks.start..blocks.end.min(self.blocks(cut).len());
        self.sweep(&[value], cut, blocks, &mut |block, mut values, _| {
            each(block, values.swap_remove(0))
        })
    }

    /// The totals of the program, and their cut.
    ///
    /// # Errors
    ///
    /// It refuses a program that takes several sweeps, since processes cannot share those.
    pub fn totals(&self) -> Result<(Vec<ValueId>, &'a Cut)> {
        let is_total = |value: &ValueId| self.step(*value).is_some_and(|step| step.total.is_some());
        let totals = Vec::from_iter((0..self.whole.len()).filter(is_total));
        let cut_of = |total: ValueId| self.step(total).and_then(|step| step.cut.as_ref());
        let is_first = |&total: &ValueId| {
            self.needed(&[total], |_| true)
                .into_iter()
                .filter(is_total)
                .eq([total])
        };
        let has_streamed_result = self
            .program
            .results
            .iter()
            .any(|result| self.is_streamed(result.value));
        let cut = totals.first().and_then(|&first| cut_of(first));
        match cut {
            Some(cut) if !has_streamed_result && totals.iter().all(|total| is_first(total) && cut_of(*total) == Some(cut)) => Ok((totals, cut)),
            _ => Err(Error::Unsupported(
                "processes can share a plan only if it reads one table once, and this one does not; evaluate it whole, or \
                 keep its sums with a plan of their own"
                    .into(),
            )),
        }
    }
}

#[cfg(feature = "rlwe")]
impl Sweeps<'_> {
    fn geometry(&self, total: ValueId) -> Result<crate::kept::Geometry> {
        let holding = &self
            .step(total)
            .and_then(|step| step.total.as_ref())
            .expect("it is a total")
            .holding;
        let cipherblas_ir::KeptForm::Packed(spans) = &holding.form else {
            unreachable!("a total is packed")
        };
        let shape = Vec::from_iter(spans.iter().map(|span| span.count));
        crate::kept::Geometry::new(&self.program.parameters, holding, &shape, false)
    }

    /// The block of each [total](Self::totals), summed over only these `blocks` of rows.
    pub fn partial_sums(&mut self, blocks: Range<usize>) -> Result<Vec<Vec<u8>>> {
        let (totals, cut) = self.totals()?;
        let read = totals.iter().flat_map(|&total| self.swept_for(total));
        let whole = Vec::from_iter(read.filter(|value| !totals.contains(value)));
        self.compute_whole(&whole)?;
        self.sum(&totals, cut, blocks)?;
        let bytes = |&total: &ValueId| {
            let table = self.whole[total]
                .as_ref()
                .expect("it has been summed")
                .table();
            self.geometry(total)?
                .bytes_of(table.iter().map(|own| own.ciphertext()))
        };
        totals.iter().map(bytes).collect()
    }

    /// Takes the block of each [total](Self::totals) as computed.
    pub fn set_totals(&mut self, blocks: &[Vec<u8>]) -> Result<()> {
        for (total, bytes) in self.totals()?.0.into_iter().zip(blocks) {
            let geometry = self.geometry(total)?;
            self.whole[total] = Some(Live::Table(geometry.table_in(
                self.request.keys,
                bytes,
                0,
            )?));
        }
        Ok(())
    }
}

/// Only RLWE has totals.
#[cfg(not(feature = "rlwe"))]
impl Sweeps<'_> {
    pub fn partial_sums(&mut self, _: Range<usize>) -> Result<Vec<Vec<u8>>> {
        self.totals().map(|_| Vec::new())
    }

    pub fn set_totals(&mut self, _: &[Vec<u8>]) -> Result<()> {
        self.totals().map(drop)
    }
}
