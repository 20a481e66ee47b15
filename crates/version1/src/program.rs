//! Turns a plan and what its rules derive into a program.

use cipherblas_base::Result;
use cipherblas_formula::graph::{FreeAxis, members};
use cipherblas_formula::interface::Folding;
use cipherblas_formula::limits::Limits;
use cipherblas_ir as ir;
use cipherblas_program::family::check_feature;
use cipherblas_program::operation::Operation;
use cipherblas_program::ops;

use crate::problem::{Problem, operand_of, unsuited};
use crate::product::{Product, Reading};
use crate::renumbering::Renumbering;
use crate::stored::{self, Plan, Schedule, Step};
#[cfg(feature = "rlwe")]
use crate::tensor;

/// The programs that the block of a plan may stand for. The first that passes the checker is the one.
///
/// There are two only for CP-MM on reals, whose plans may have left no room for the worst rounding of
/// their weights. The second program makes that room.
///
/// # Errors
///
/// It refuses bytes that are no plan of version 1, or are past the `limits`.
pub fn programs(bytes: &[u8], limits: Limits) -> Result<Vec<ir::Program>> {
    let derived = Derived::new(bytes, limits)?;
    let may_shorten = matches!(derived.step(), Step::CpMm { .. }) && !derived.problem.is_exact();
    let choices = [false].into_iter().chain(may_shorten.then_some(true));
    choices.map(|shortens| derived.program(shortens)).collect()
}

/// A plan, and all that release 6e91057 derived from it.
pub(crate) struct Derived {
    pub(crate) schedule: Schedule,
    pub(crate) problem: Problem,
    pub(crate) form: Form,
}

/// What its step works from.
pub(crate) enum Form {
    Product(Product),
    #[cfg(feature = "rlwe")]
    Tensor(tensor::Program),
}

/// How arrays become matrices under a plan.
pub(crate) struct Interface {
    pub(crate) free: Vec<FreeAxis>,
    pub(crate) readings: Vec<Reading>,
    pub(crate) folding: Folding,
    pub(crate) factor: f64,
}

impl Derived {
    pub(crate) fn new(bytes: &[u8], limits: Limits) -> Result<Self> {
        let Plan {
            statement,
            schedule,
        } = ir::decode(bytes)?;
        check_feature(&(&schedule.parameters).into())?;
        let mut problem = Problem::new(&statement, limits)?;
        let operands = problem
            .inputs
            .iter()
            .map(|&node| operand_of(&problem.graph, node));
        if !operands.eq(schedule.inputs.iter().map(|&(operand, _)| Some(operand))) {
            return Err(unsuited());
        }
        let form = match &schedule.steps[..] {
            #[cfg(feature = "rlwe")]
            [
                Step::Tensor {
                    choices, precision, ..
                },
            ] => {
                tensor::lower(&problem, &schedule.parameters, choices, *precision).map(Form::Tensor)
            }
            [_] => Product::of(&mut problem).map(Form::Product),
            _ => None,
        };
        Ok(Self {
            form: form.ok_or_else(unsuited)?,
            schedule,
            problem,
        })
    }

    fn step(&self) -> &Step {
        &self.schedule.steps[0]
    }

    pub(crate) fn interface(&self) -> Interface {
        let problem = &self.problem;
        match &self.form {
            Form::Product(product) => Interface {
                free: product.free(problem),
                readings: product.readings.clone(),
                folding: product.chains[0].result(),
                factor: product.factor(&problem.graph),
            },
            // It takes any number of rows, in blocks, but no other columns than the declared ones.
            #[cfg(feature = "rlwe")]
            Form::Tensor(program) => {
                let mut free = problem.free.clone();
                free.retain(|free| Some(free.result) == program.free);
                let reading = |&node: &usize| {
                    let own = free
                        .iter()
                        .find(|free| Some(free.operand) == operand_of(&problem.graph, node));
                    let rank = problem.graph[node].rank;
                    Reading {
                        window: None,
                        folding: cipherblas_program::family::slots::folding(
                            rank,
                            own.map(|free| free.axis),
                        ),
                    }
                };
                Interface {
                    readings: problem.inputs.iter().map(reading).collect(),
                    folding: cipherblas_program::family::slots::folding(
                        problem.shape.len(),
                        program.free,
                    ),
                    factor: 1.0,
                    free,
                }
            }
        }
    }

    fn renumbering(&self) -> Renumbering {
        let problem = &self.problem;
        let mut roots = vec![
            problem.written.node,
            problem.levelled.node,
            problem.root.node,
        ];
        match &self.form {
            Form::Product(Product { chains, .. }) => {
                let pieces = chains.iter().flat_map(|chain| &chain.pieces);
                roots.extend(
                    pieces
                        .map(|piece| &piece.view)
                        .chain(&chains[0].bias)
                        .map(|view| view.node),
                );
                roots.extend(chains[0].factor);
            }
            #[cfg(feature = "rlwe")]
            Form::Tensor(_) => {}
        }
        Renumbering::new(&problem.graph, roots)
    }

    fn program(&self, shortens: bool) -> Result<ir::Program> {
        let Self {
            problem, schedule, ..
        } = self;
        let numbers = self.renumbering();
        let interface = self.interface();
        let count = problem.inputs.len();
        #[cfg_attr(not(feature = "rlwe"), allow(unused_mut))]
        let (mut ops, layout) = match &self.form {
            Form::Product(product) => {
                let mut op = product_op(schedule, stored_product(product, &numbers), shortens)?;
                op.args = (0..count).collect();
                (vec![op], ir::Layout::from(&schedule.result))
            }
            #[cfg(feature = "rlwe")]
            Form::Tensor(program) => {
                let kept_bits = ir::Layout::from(&schedule.result)
                    .kept_bits()
                    .ok_or_else(unsuited)?;
                (
                    program.ops(problem, &numbers),
                    program.result_layout(problem, kept_bits),
                )
            }
        };
        // Every step but the additive one ended by sanitising, if its plan asked for that, and shrinking.
        #[cfg(feature = "rlwe")]
        if let Some(kept_bits) = layout.kept_bits() {
            if problem.statement.hide_plain {
                ops.push(ops::sanitise::Sanitise.on([count + ops.len() - 1]));
            }
            ops.push(ops::shrink::Shrink(kept_bits).on([count + ops.len() - 1]));
        }

        let input =
            |((&node, reading), (_, layout)): ((&usize, &Reading), &(usize, stored::Layout))| {
                ir::Input {
                    node: numbers.node(node),
                    window: reading.window.as_ref().map(Into::into),
                    folding: (&reading.folding).into(),
                    repeats: 1,
                    layout: layout.into(),
                }
            };
        let inputs = problem
            .inputs
            .iter()
            .zip(&interface.readings)
            .zip(&schedule.inputs);
        let body = ir::Body {
            parameters: (&schedule.parameters).into(),
            free: interface.free.iter().map(Into::into).collect(),
            inputs: inputs.map(input).collect(),
            results: vec![ir::Output {
                value: count + ops.len() - 1,
                layout,
                folding: (&interface.folding).into(),
                factor: interface.factor,
            }],
            ops,
        };
        Ok(ir::Program {
            source: stored_source(problem, &numbers),
            body,
        })
    }
}

fn stored_source(problem: &Problem, numbers: &Renumbering) -> ir::Source {
    let statement = &problem.statement;
    let (unit, units) = problem.fixed_point.clone().unzip();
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
        keep: None,
        is_sampled: false,
        is_measured: false,
        nodes: numbers.nodes(&problem.graph),
        equations: Vec::new(),
        units,
        targets: vec![ir::Target {
            shape: problem.shape.clone(),
            written: numbers.view(&problem.written),
            centre: None,
            centred: numbers.view(&problem.written),
            exponents: problem.exponents.clone(),
            levelled: numbers.view(&problem.levelled),
            unit,
            root: numbers.view(&problem.root),
        }],
    }
}

fn stored_product(product: &Product, numbers: &Renumbering) -> ir::Product {
    let terms = product.chains.iter().map(|chain| {
        let factors = chain.pieces.iter().map(|piece| ir::Factor {
            view: numbers.view(&piece.view),
            folding: (&piece.folding).into(),
        });
        ir::Chain {
            lens: chain.lens.clone(),
            batch: members(chain.batch).collect(),
            factors: factors.collect(),
        }
    });
    let first = &product.chains[0];
    ir::Product {
        target: 0,
        folding: (&first.result()).into(),
        terms: terms.collect(),
        bias: first.bias.as_ref().map(|bias| numbers.view(bias)),
        factor: first.factor.map(|node| numbers.node(node)),
    }
}

/// The op for a step on a product, with no arguments yet.
#[cfg_attr(not(feature = "rlwe"), allow(unused_variables))]
fn product_op(schedule: &Schedule, product: ir::Product, shortens: bool) -> Result<ir::Op> {
    Ok(match schedule.steps[0] {
        #[cfg(feature = "rlwe")]
        Step::CpMm {
            shared,
            narrow,
            weight_scale_log2,
            gemms,
            ..
        } => {
            let settings = ops::cp_mm::Settings {
                shared,
                secrets: ir::Secrets::OfKey,
                narrow,
                weight_scale_log2,
                gemms,
            };
            ops::cp_mm::CpMm {
                product,
                settings,
                shortens,
            }
            .on([])
        }
        #[cfg(feature = "rlwe")]
        Step::Diagonal {
            tiling,
            rotations,
            double_hoisting,
            scales,
            ..
        } => {
            let rotations = match rotations {
                stored::RotationKeys::Full => ops::diagonal::RotationKeys::Full,
                stored::RotationKeys::Bsgs(babies) => ops::diagonal::RotationKeys::Bsgs(babies),
                stored::RotationKeys::Minimal(babies) => {
                    ops::diagonal::RotationKeys::Minimal(babies)
                }
            };
            let settings = ops::diagonal::Settings {
                tiling,
                rotations,
                double_hoisting,
                scales,
            };
            ops::diagonal::Diagonal { product, settings }.on([])
        }
        #[cfg(feature = "additive")]
        Step::Additive {
            method,
            fraction_bits,
        } => {
            let settings = ops::additive::Settings {
                method,
                fraction_bits,
            };
            let bound = |layout: &stored::Layout| match *layout {
                stored::Layout::Entries { bound, .. } => Ok(bound),
                _ => Err(unsuited()),
            };
            let room = ops::additive::Room {
                input: bound(&schedule.inputs[0].1)?,
                result: bound(&schedule.result)?,
            };
            ops::additive::Additive {
                product,
                settings,
                room,
            }
            .on([])
        }
        #[cfg(feature = "rlwe")]
        Step::Bicyclic {
            ref sizes,
            paired,
            ref schedules,
            ref scales,
            ..
        } => {
            let tiling = ops::bicyclic::Tiling {
                sizes: sizes.clone(),
                paired,
                schedules: schedules.clone(),
            };
            let settings = ops::bicyclic::Settings {
                tiling,
                scales: scales.clone(),
            };
            ops::bicyclic::Bicyclic { product, settings }.on([])
        }
        #[cfg(feature = "rlwe")]
        Step::Coefficients {
            variant, scales, ..
        } => {
            let variant = match variant {
                stored::Variant::Packed(tile) => ops::coefficients::Variant::Packed(tile),
                stored::Variant::CcMm(steps) => ops::coefficients::Variant::CcMm(steps),
                stored::Variant::Rgsw(primes) => ops::coefficients::Variant::Rgsw(primes),
                stored::Variant::Batched => ops::coefficients::Variant::Batched,
            };
            let settings = ops::coefficients::Settings { variant, scales };
            ops::coefficients::Coefficients { product, settings }.on([])
        }
        _ => return Err(unsuited()),
    })
}
