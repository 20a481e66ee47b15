//! What a plan says of the kept data that it makes.

use cipherblas_base::{Error, Result};
use cipherblas_formula::bounds::{Bounds, Declared};
use cipherblas_formula::graph::{Op, View};
use cipherblas_formula::magnitude::{NORM_SLACK, exponent_above};
use cipherblas_formula::meetings::OperandAxis;
use cipherblas_formula::scales::Scales;
use cipherblas_formula::units::two_digits_up;
use cipherblas_ir::{self as ir, Errors, History, Holding};
use cipherblas_program::kept::history_of;
use cipherblas_program::operation::Total;
use cipherblas_program::value::Cut;

use super::checked::Plan;
use crate::kept_description::{KeptDescription, Kind, Partial};

impl Plan {
    /// Whether its encrypted operands are [`Kept`](crate::Kept). They all are if the job read kept data, or had `Job::keep`.
    #[doc(hidden)]
    pub fn uses_kept_data(&self) -> bool {
        self.source().statement.uses_kept_data()
    }

    /// Whether its results stay with the server as [`Kept`](crate::Kept) data, and are no replies.
    pub fn keeps_results(&self) -> bool {
        self.source().statement.keep.is_some()
    }

    /// The most terms in its running total, if it has one.
    pub fn terms(&self) -> Option<u64> {
        self.source().statement.terms()
    }

    /// Whether it sums over the rows of kept data. Processes that share such a plan make
    /// [partial sums](crate::Server::sum_blocks_to).
    #[doc(hidden)]
    pub fn sums_kept_rows(&self) -> bool {
        self.program().steps.iter().any(|step| step.total.is_some())
    }

    /// The blocks that the kept operand `name` is encrypted in, if it has this many `rows`.
    #[doc(hidden)]
    pub fn kept_blocks_of(&self, name: &str, rows: usize) -> Result<usize> {
        Ok(match self.program().cut_of(self.input_slot(name)?) {
            Some(cut) if cut.is_free => rows.div_ceil(cut.block_rows),
            cut => cut.map_or(1, Cut::count),
        })
    }

    /// Whether its one reply has a row for each row of kept data, and so can be sent in row blocks.
    pub(crate) fn streams_reply(&self) -> bool {
        let [result] = &self.program().results[..] else {
            return false;
        };
        self.program().cut_of(result.value).is_some()
            && result.folding.0[0] == [0]
            && self.source().stages.closing_frees(0)
    }

    /// Refuses a plan whose operands are kept, or are not, against what a function needs.
    pub(crate) fn check_kind(&self, uses_kept_data: bool, otherwise: &str) -> Result<()> {
        if self.uses_kept_data() == uses_kept_data {
            return Ok(());
        }
        let kind = if uses_kept_data {
            "has no kept data"
        } else {
            "is for kept data"
        };
        Err(Error::Invalid(format!(
            "this plan {kind}; use `{otherwise}`"
        )))
    }

    fn kept_facts(&self, holding: Holding, history: History) -> ir::Kept {
        ir::Kept {
            parameters: self.program().parameters.of_kept_data(),
            holding,
            history,
            parts: Vec::new(),
        }
    }

    /// Describes input number `slot` with this `shape`: as a sender makes it, or as its kept operand was when planning.
    pub(crate) fn kept_input(&self, slot: usize, shape: &[usize]) -> Result<KeptDescription> {
        let source = self.source();
        let input = &self.program().inputs[slot];
        let operand = input.map.operand;
        let mut declared = source.operand(operand).clone();
        if declared.kept.is_some() {
            declared.bounds = source.given_bounds(operand);
        } else {
            let columns = source.naming.names(OperandAxis {
                operand,
                axis: shape.len().saturating_sub(1),
            });
            declared.columns = columns
                .filter(|names| shape.last() == Some(&names.len()))
                .cloned()
                .unwrap_or_default();
        }
        declared.bounds.shape = shape.into();
        let holding = input
            .layout
            .holding()
            .expect("every input of a plan on kept data is kept");
        let history = history_of(source, &self.program().parameters, input)?;
        KeptDescription::new(
            &declared,
            self.kept_facts(holding.clone(), history),
            Kind::Input,
        )
    }

    /// The history of a value that the server computes.
    fn computed_history(&self, errors: Errors) -> History {
        let statement = &self.source().statement;
        History {
            errors,
            is_fresh: false,
            has_other_parties: statement.has_other_parties(),
            has_gaps: false,
            private_result: statement.private_result,
        }
    }

    /// Result number `index` as an operand of this `shape`, if it is a total of this many `terms`.
    fn declared_result(&self, index: usize, shape: &[usize], terms: f64) -> Declared {
        let source = self.source();
        let target = &source.targets[index];
        let is_integer = source.computes_integers();
        let [low, high] = source.graph[&target.written]
            .interval
            .with_zero()
            .ends()
            .map(|end| end * terms);
        let largest = target.largest(&source.graph) * terms;
        let range = [low.max(-largest), high.min(largest)];
        let range = if is_integer {
            range.map(f64::trunc)
        } else {
            range.map(|end| two_digits_up(end.abs()).copysign(end))
        };
        let mut bounds = Bounds::new(shape.into(), is_integer, range);
        let mut scaled = target
            .exponents
            .iter()
            .enumerate()
            .filter(|(_, own)| !own.is_empty());
        if let (Some((axis, exponents)), None) = (scaled.next(), scaled.next()) {
            let above = exponent_above(source.graph[&target.root].magnitude() * terms);
            let scales = Scales {
                axis,
                exponents: exponents.iter().map(|own| (own + above) as i16).collect(),
            };
            bounds.scales = Some(scales).filter(|scales| scales.validate("", shape).is_ok());
        }
        let heading = source
            .stages
            .results
            .get(index)
            .and_then(|heading| heading.name.clone());
        let names = self
            .reply_names()
            .filter(|names| index == 0 && shape.last() == Some(&names.len()));
        Declared {
            columns: names.unwrap_or_default().into(),
            ..Declared::new(
                &heading.unwrap_or_else(|| format!("result_{index}")),
                true,
                bounds,
            )
        }
    }

    /// Describes result number `index` with this `shape`. If it is a running total, it has this many `terms`.
    pub(crate) fn kept_result(
        &self,
        index: usize,
        shape: &[usize],
        terms: u64,
    ) -> Result<KeptDescription> {
        let result = &self.program().results[index];
        let (holding, errors) = result
            .layout
            .holding()
            .zip(result.kept)
            .expect("the plan keeps its results");
        let kind = self
            .terms()
            .map_or(Kind::Result(index), |most_terms| Kind::Total {
                terms,
                most_terms,
            });
        let kept = self.kept_facts(
            holding.clone(),
            self.computed_history(errors.times(terms as f64)),
        );
        KeptDescription::new(
            &self.declared_result(index, shape, terms as f64),
            kept,
            kind,
        )
    }

    /// The result that is this `node` times a positive number, with that number.
    fn result_of(&self, node: usize) -> Option<(usize, f64)> {
        let source = self.source();
        (source.stages.closing.is_none() && !source.is_fixed_point()).then_some(())?;
        source
            .targets
            .iter()
            .enumerate()
            .find_map(|(index, target)| {
                let whole = |node: usize| View::whole(node, target.shape.len());
                (target.root == whole(target.root.node)).then_some(())?;
                let factor = match &source.graph[&target.root].op {
                    _ if target.root.node == node => 1.0,
                    Op::Product([sum, factor])
                        if *sum == whole(node) && !source.computes_integers() =>
                    {
                        source.graph[factor].number()?
                    }
                    _ => return None,
                };
                (factor > 0.0).then_some((index, factor))
            })
    }

    /// Describes a `total` over only some blocks.
    pub(crate) fn partial_sum(&self, total: &Total, partial: Partial) -> Result<KeptDescription> {
        let node = &self.source().graph[total.node];
        let mut holding = total.holding.clone();
        let mut errors = total.errors;
        let mut declared = Declared::new(
            "sum",
            true,
            Bounds::new(node.shape().into(), false, [0.0; 2]),
        );
        // Where signs or a matrix's norms tighten the bounds of a sum, they need not hold for a part of it.
        let result = self
            .result_of(total.node)
            .filter(|_| node.partial_sums <= node.magnitude() * NORM_SLACK);
        if let Some((index, factor)) = result {
            let target = &self.source().targets[index];
            declared = self.declared_result(index, node.shape(), 1.0);
            let largest = declared
                .bounds
                .magnitude()
                .max(target.largest(&self.source().graph).floor());
            declared.bounds.range = [-largest, largest];
            holding.scale /= factor;
            holding.exponents.clone_from(&target.exponents);
            errors = errors.times(factor * NORM_SLACK);
            if !holding.exact {
                let root = &self.source().graph[&target.root];
                errors.drift += root.rounding_error() + 2.0 * f64::EPSILON * root.magnitude();
            }
        }
        let kind = Kind::Partial(Partial {
            is_result: result.is_some(),
            ..partial
        });
        KeptDescription::new(
            &declared,
            self.kept_facts(holding, self.computed_history(errors)),
            kind,
        )
    }
}
