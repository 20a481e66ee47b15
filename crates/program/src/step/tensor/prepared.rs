//! A program that is ready to run. Scales stay in the numbers, and the engine is told that each is 1.

use std::fmt;

use cipherblas_base::parallel;
use cipherblas_base::{Progress, Result};
use cipherblas_formula::graph::View;
use cipherblas_formula::graph::arrays::{aligned, contract};
use cipherblas_formula::values::Values;
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys, Format};
use cipherblas_rlwe_matmul::bicyclic::{Evaluator, Homomorphic, Operand};
use cipherblas_rlwe_matmul::blas::primes::{Packed, weighted_sums};
use ndarray::{Array3, ArrayD, ArrayView3, ArrayViewD, Axis, concatenate, s};

use super::program::{Instruction, Kind, Program, RotationBits, Side, turn};
use super::tables::{PlainTable, table};
use crate::family::slots::{Bundle, SlotMatrix};
use crate::family::{Public, Value, downcast};
use crate::layout::Layout;
use crate::method::Method;
use crate::step::operation::{Context, Prepared};
use crate::step::sanitiser::Sanitiser;

type Table = ArrayD<Operand>;

pub struct PreparedProgram {
    engine: Engine,
    program: Program,
    /// For each instruction: its plain side, or its input and its copy of that.
    plain: Vec<Option<PlainTable>>,
    sources: Vec<Option<[usize; 2]>>,
    sanitiser: Sanitiser,
    layout: Layout,
    /// The columns of the result's matrix.
    columns: usize,
}

impl PreparedProgram {
    pub fn new(
        program: Program,
        engine: Engine,
        context: Context,
        values: &Values,
    ) -> Result<Self> {
        let problem = context.problem;
        let mut sources = vec![None; program.instructions.len()];
        for (input, input_map) in problem.interface.inputs.iter().enumerate() {
            let copies = program
                .copies(problem, input_map.operand)
                .into_iter()
                .enumerate();
            copies.for_each(|(copy, at)| sources[at] = Some([input, copy]));
        }
        let plain = program
            .instructions
            .iter()
            .map(|instruction| match instruction.side() {
                Some(Side::Plain(plain)) => {
                    PlainTable::new(&engine, instruction, plain, values).map(Some)
                }
                _ => Ok(None),
            });
        Ok(Self {
            plain: plain.collect::<Result<_>>()?,
            sources,
            sanitiser: Sanitiser::new(&engine, context)?,
            layout: context.result.clone(),
            columns: problem.interface.folding.matrix(&problem.interface.shape)[1],
            engine,
            program,
        })
    }
}

impl Prepared for PreparedProgram {
    fn method(&self) -> Method {
        Method::Tensor
    }

    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value> {
        let program = &self.program;
        let evaluation = &Bundle::of(keys).evaluation;
        let evaluator = Homomorphic::new(&self.engine, evaluation)?
            .without_rescaling()
            .with_progress(progress);
        let run = Run {
            prepared: self,
            inputs: values,
            evaluator,
            keys: evaluation,
            progress,
        };
        let mut sources = program.instructions.iter().zip(&self.sources);
        let source =
            sources.find_map(|(instruction, source)| source.filter(|_| instruction.varies()));
        let rows = source.map_or(1, |[input, _]| {
            downcast::<SlotMatrix>(&values[input]).lines[0]
        });
        let passes = program.passes(&vec![rows; program.spans.len()]);
        let work = program
            .instructions
            .iter()
            .map(|instruction| if instruction.varies() { passes } else { 1 });
        progress.expect(work.sum());

        let fixed = run.pass(vec![None; program.instructions.len()], None)?;
        let Layout::Tensor {
            kept_bits: Some(kept_bits),
            ..
        } = self.layout
        else {
            unreachable!("the plan was audited to have this layout")
        };
        let block = |pass: usize| {
            let tables = run.pass(fixed.clone(), Some(pass))?;
            let result = aligned(
                read(&tables, &program.result),
                &program.result,
                0..program.spans.len(),
            );
            let raised = table(result.shape(), |at| {
                result[at].ciphertext()?.times_upper_primes()
            })?;
            let place = ([rows, self.columns], [pass, 0]);
            let covered = self
                .sanitiser
                .sanitise(keys, place, Vec::from_iter(raised))?;
            parallel::try_map(covered, |ciphertext| {
                ciphertext.to_bytes(Format::Shrunk(kept_bits))
            })
        };
        // No more blocks are open than there are threads.
        let mut stored = Vec::new();
        for together in Vec::from_iter(0..passes).chunks(parallel::threads()) {
            let blocks = parallel::try_map(together.iter().copied(), block)?;
            stored.extend(blocks.into_iter().flatten());
        }
        SlotMatrix::from_stored(
            &self.engine,
            keys.fingerprint(),
            &self.layout,
            [rows, self.columns],
            stored,
        )
    }
}

impl fmt::Debug for PreparedProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PreparedProgram({})", self.program)
    }
}

/// One evaluation.
struct Run<'a> {
    prepared: &'a PreparedProgram,
    inputs: &'a [Value],
    evaluator: Homomorphic,
    keys: &'a EvaluationKeys,
    progress: &'a Progress,
}

fn read<'a>(tables: &'a [Option<Table>], view: &View) -> ArrayViewD<'a, Operand> {
    tables[view.node]
        .as_ref()
        .expect("a table is kept until its last use")
        .view()
}

/// The entry at a place of a table that is constant along its axes of length 1.
fn broadcast<'a, T>(table: &'a ArrayViewD<T>, place: &[usize]) -> &'a T {
    &table[&Vec::from_iter(
        place
            .iter()
            .zip(table.shape())
            .map(|(&at, &len)| at.min(len - 1)),
    )[..]]
}

impl Run<'_> {
    /// Runs the instructions for one block of rows, or else those that all blocks share.
    fn pass(
        &self,
        mut tables: Vec<Option<Table>>,
        block: Option<usize>,
    ) -> Result<Vec<Option<Table>>> {
        let Program { instructions, .. } = &self.prepared.program;
        let mut last_uses = self.prepared.program.last_uses();
        for instruction in instructions
            .iter()
            .filter(|instruction| instruction.varies() && block.is_none())
        {
            instruction
                .reads()
                .for_each(|read| last_uses[read.node] = usize::MAX);
        }
        for (at, instruction) in instructions
            .iter()
            .enumerate()
            .filter(|(_, instruction)| instruction.varies() == block.is_some())
        {
            tables[at] = Some(self.execute(at, &tables, block.unwrap_or(0))?);
            instruction
                .reads()
                .filter(|read| last_uses[read.node] == at)
                .for_each(|read| tables[read.node] = None);
            self.progress.advance(1)?;
        }
        Ok(tables)
    }

    fn execute(&self, at: usize, tables: &[Option<Table>], block: usize) -> Result<Table> {
        let instruction = &self.prepared.program.instructions[at];
        let plain = self.prepared.plain[at].as_ref();
        let shape = Vec::from_iter(
            instruction.spans[..instruction.rank]
                .iter()
                .map(|span| span.count),
        );
        let seen = |view: &View| aligned(read(tables, view), view, 0..instruction.rank);
        let each =
            |view: &View, work: &(dyn Fn(&Ciphertext, &[usize]) -> Result<Ciphertext> + Sync)| {
                let from = seen(view);
                table(&shape, |place| {
                    work(broadcast(&from, place).ciphertext()?, place).map(Operand::from)
                })
            };
        match (&instruction.kind, plain) {
            (Kind::Input, _) => {
                let [input, copy] = self.prepared.sources[at].expect("an input has a source");
                let (input, count): (&SlotMatrix, usize) =
                    (downcast(&self.inputs[input]), shape.iter().product());
                let expanded = input.unscaled(
                    &self.prepared.engine,
                    copy,
                    block * count..(block + 1) * count,
                )?;
                let table = ArrayD::from_shape_vec(
                    shape,
                    expanded.into_iter().map(Operand::from).collect(),
                );
                Ok(table.expect("each place has a ciphertext"))
            }
            (Kind::Add(left, Side::Secret(right)), _) => {
                let left = seen(left);
                let right = seen(right);
                table(&shape, |place| {
                    self.evaluator
                        .add(broadcast(&left, place), 1.0, broadcast(&right, place))
                })
            }
            (Kind::Add(left, Side::Plain(side)), Some(PlainTable::Terms(terms))) => {
                let terms = aligned(terms.view(), &side.axes(), 0..instruction.rank);
                each(left, &|secret, place| {
                    secret.add_plain(broadcast(&terms, place))
                })
            }
            (Kind::Add(..), _) => unreachable!("a plain term has its table"),
            (Kind::Multiply { from, by, .. }, _) => {
                each(from, &|secret, _| Ok(secret.times_integer(*by)))
            }
            (Kind::Rescale(from), _) => each(from, &|secret, _| {
                Ok(secret.with_pair(secret.rescale()?.into_pair(), 1.0))
            }),
            (Kind::Windows(from, window), _) => {
                let rank = instruction.rank - 2;
                let image = aligned(read(tables, from), from, 0..instruction.rank - 2);
                table(&shape, |place| {
                    let mut own = place[..rank].to_vec();
                    for axis in 0..2 {
                        own[rank - 2 + axis] =
                            own[rank - 2 + axis] * window.stride[axis] + place[rank + axis];
                    }
                    Ok(broadcast(&image, &own).clone())
                })
            }
            (Kind::Product(left, side, rotation_bits), _) => {
                let sums = self.products(instruction, tables, left, side, rotation_bits, plain)?;
                table(&shape, |place| {
                    let lane = place
                        .iter()
                        .fold(sums.view(), |lane, &at| lane.index_axis_move(Axis(0), at));
                    self.gathered(lane.iter().cloned().collect(), rotation_bits)
                })
            }
        }
    }

    fn turned(&self, operand: &Operand, bit: u32) -> Result<Operand> {
        let map = turn(self.prepared.engine.hypercube(), bit);
        operand
            .ciphertext()?
            .apply(map, self.keys)
            .map(Operand::from)
    }

    /// The sums of a product, with a last axis for the giant steps.
    fn products(
        &self,
        instruction: &Instruction,
        tables: &[Option<Table>],
        left: &View,
        side: &Side,
        rotation_bits: &RotationBits,
        plain: Option<&PlainTable>,
    ) -> Result<Table> {
        // Giant steps become the last label that is kept, and baby steps the last that is summed.
        let giant = instruction.rank;
        let baby = instruction.lens.len() + 1;
        let labels = Vec::from_iter(
            (0..instruction.lens.len()).map(|label| Some(label + usize::from(label >= giant))),
        );
        let with = |view: &View, added: &[usize]| {
            let mut view = view.within(&labels);
            view.axes.extend(added.iter().copied().map(Some));
            view
        };
        let last = Axis(left.axes.len());
        let mut babies = read(tables, left).insert_axis(last).to_owned();
        for bit in rotation_bits.babies.clone() {
            let turned = table(babies.shape(), |place| self.turned(&babies[place], bit))?;
            babies =
                concatenate(last, &[babies.view(), turned.view()]).expect("the shapes are equal");
        }
        let labels = (giant + 1, baby + 1);
        let left = (&with(left, &[baby]), babies.view());
        let polynomials = |left: ArrayView3<Operand>, right: ArrayView3<Operand>| {
            stacked([left.dim().0, 1], [left.dim().1, right.dim().2], |at, _| {
                let [left, right] =
                    [left.view(), right.view()].map(|side| side.index_axis_move(Axis(0), at));
                Ok(Vec::from_iter(Packed::multiply(
                    &self.evaluator,
                    left,
                    right,
                )?))
            })
        };
        let numbers = |left: ArrayView3<Operand>, right: ArrayView3<f64>| {
            stacked(
                [left.dim().0, left.dim().1],
                [left.dim().1, right.dim().2],
                |at, row| {
                    let terms = left
                        .slice(s![at, row, ..])
                        .into_iter()
                        .map(Operand::ciphertext);
                    let sums = weighted_sums(
                        &terms.collect::<Result<Vec<_>>>()?,
                        right.slice(s![at, .., ..]),
                    )?;
                    self.progress.advance(0)?;
                    Ok(sums.into_iter().map(Operand::from).collect())
                },
            )
        };
        match (side, plain) {
            (Side::Secret(right), _) => contract(
                labels,
                left,
                (&with(right, &[]), read(tables, right)),
                polynomials,
            ),
            (Side::Plain(side), Some(PlainTable::Factors(factors))) => contract(
                labels,
                left,
                (&with(&side.axes(), &[giant, baby]), factors.view()),
                polynomials,
            ),
            (Side::Plain(side), Some(PlainTable::Numbers(weights))) => contract(
                labels,
                left,
                (&with(&side.axes(), &[giant, baby]), weights.view()),
                numbers,
            ),
            _ => unreachable!("a plain factor has its table"),
        }
    }

    /// Takes the giant steps by halves, and then folds.
    fn gathered(&self, mut sums: Vec<Operand>, rotation_bits: &RotationBits) -> Result<Operand> {
        let joined = |stays: &Operand, moves: &Operand, bit| {
            self.evaluator.add(stays, 1.0, &self.turned(moves, bit)?)
        };
        for bit in rotation_bits.giants.clone().rev() {
            let (stay, moving) = sums.split_at(sums.len() / 2);
            sums = parallel::try_map(stay.iter().zip(moving), |(stays, moves)| {
                joined(stays, moves, bit)
            })?;
        }
        rotation_bits
            .folds
            .clone()
            .try_fold(sums.swap_remove(0), |sum, bit| joined(&sum, &sum, bit))
    }
}

/// A stack of matrices of this `shape`, from one task for each matrix and each part of its rows.
fn stacked(
    [count, parts]: [usize; 2],
    [rows, columns]: [usize; 2],
    task: impl Fn(usize, usize) -> Result<Vec<Operand>> + Sync,
) -> Result<Array3<Operand>> {
    let entries = table(&[count, parts], |at| task(at[0], at[1]))?
        .into_iter()
        .flatten()
        .collect();
    Ok(Array3::from_shape_vec([count, rows, columns], entries).expect("each task gives its rows"))
}
