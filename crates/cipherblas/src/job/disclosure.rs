//! Keeps a plan, which is public, from showing the data that its bounds were read from.

use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::bounds::Declared;
use cipherblas_formula::graph::Op;
use cipherblas_formula::language::printable;
use cipherblas_formula::magnitude::{exponent_of, power_of_two};
use cipherblas_passes::Problem;

use super::builder::{Accuracy, Job};

/// The largest entry of an operand up to this size says much about any one of them.
const SMALL_ENTRIES: u64 = 64;

/// Widening is free while the bound on the result grows by at most this share.
const FREE_GROWTH: f64 = 1.0 / 16.0;

/// Operands are widened in at most this many groups, which bounds the time that it takes.
const MOST_GROUPS: usize = 8;

/// A range is tried from this many bits below the result's bound to as many above.
const WIDENING_BITS: i32 = 31;

/// Exact results up to this size are far from every limit, so they have room to grow.
const ROOMY_INTEGERS: f64 = (1u64 << 44) as f64;

impl Job {
    /// Refuses options that contradict each other, and secret bounds that the user has not made public.
    pub(super) fn check_disclosures(&self) -> Result<()> {
        let refusal = |cause: String| Err(Error::Invalid(cause));
        if self.public_plain && self.preferences.hide_plain {
            return refusal(
                "the plain operands cannot be both public and hidden; drop one of the options"
                    .into(),
            );
        }
        if self.private_result && self.share_result {
            return refusal(
                "a result cannot be both private and shared; drop one of the options".into(),
            );
        }
        let mut operands = self.operands.iter();
        match operands.find(|(_, encrypted, operand)| *encrypted && operand.is_sample()) {
            Some((name, ..)) if !self.public_bounds => refusal(format!(
                "the bounds of `{}` were read from its secret data, and a plan is public. Declare them \
                 from what you know of its source, or call `Job::public_bounds`",
                printable(name)
            )),
            _ => Ok(()),
        }
    }

    /// Each encrypted operand, with a declaration of its bounds as the program takes one.
    #[doc(hidden)]
    pub fn declarations(&self) -> Result<Vec<(String, String)>> {
        let problem = self.with_measured_bounds(self.accuracy == Accuracy::Exact)?;
        let encrypted = problem
            .statement()
            .operands
            .iter()
            .filter(|declared| declared.encrypted);
        Ok(encrypted
            .map(|declared| (declared.name.clone(), declaration(declared)))
            .collect())
    }

    /// Widens the ranges that were read from small protected operands, as far as that is free. The range
    /// of a bias then follows from the product that it is added to.
    pub(super) fn with_small_operands_widened(&self, mut problem: Problem) -> Problem {
        // Next to watched ranges, the proved bounds are far too wide to tell what is free.
        if self.public_plain
            || problem.statement().is_sampled
            || problem.source.is_integral() && problem.largest_result() > ROOMY_INTEGERS
        {
            return problem;
        }
        // Any factor of an encrypted zero seems free, but it multiplies that operand's noise.
        let operands = &problem.statement().operands;
        if operands
            .iter()
            .any(|declared| declared.encrypted && declared.bounds.magnitude() == 0.0)
        {
            return problem;
        }
        let divisors = self.formula.names_in_divisors();
        let is_exposed = |&index: &usize| {
            let declared = &problem.statement().operands[index];
            let [low, high] = declared.bounds.range;
            !declared.encrypted
                && self.operands[index].2.is_sample()
                && limits::entries(&declared.bounds.shape) <= SMALL_ENTRIES
                && declared.bounds.scales.is_none()
                && low == -high
                && !divisors.contains(&&declared.name[..])
        };
        let exposed = Vec::from_iter((0..self.operands.len()).filter(is_exposed));
        let groups = exposed.chunks(exposed.len().div_ceil(MOST_GROUPS).max(1));
        let growth = 1.0 + FREE_GROWTH / groups.len().max(1) as f64;
        for group in groups {
            problem = self.widest(&problem, group, growth).unwrap_or(problem);
        }
        problem
    }

    /// The problem with the widest common range for a `group` of operands, under which its bounds grow
    /// by at most this factor.
    fn widest(&self, problem: &Problem, group: &[usize], growth: f64) -> Option<Problem> {
        let before = sizes(problem);
        let middle = exponent_of(Some(problem.largest_result()).filter(|size| size.is_normal())?);
        let widened = |exponent: i32| {
            let mut statement = problem.statement().clone();
            for &index in group {
                let end = power_of_two(exponent.clamp(-1000, 1000));
                self.operands[index]
                    .2
                    .widen(end, &mut statement.operands[index].bounds);
            }
            let wider = Problem::new(statement, problem.rewrites, self.limits).ok()?;
            let mut pairs = sizes(&wider).into_iter().zip(&before);
            let is_free = pairs.all(|(size, before)| size <= growth * before)
                && wider.product.is_some() == problem.product.is_some()
                && wider.is_levelled() == problem.is_levelled();
            is_free.then_some(wider)
        };
        let exponents = Vec::from_iter(middle - WIDENING_BITS..=middle + WIDENING_BITS);
        let free = exponents.partition_point(|&exponent| widened(exponent).is_some());
        widened(exponents[free.checked_sub(1)?])
    }
}

/// What the cost and the precision of a plan follow from.
fn sizes(problem: &Problem) -> Vec<f64> {
    let source = &problem.source;
    let roots = source
        .targets
        .iter()
        .map(|target| source.graph[&target.root].magnitude());
    let of_product = problem
        .product
        .iter()
        .map(|found| found.product.largest_result);
    // An activation may hide a wide argument from the result, but its polynomial must cover that.
    let arguments = source
        .graph
        .nodes()
        .iter()
        .filter_map(|node| match &node.op {
            Op::Curve(argument, _) => Some(source.graph[argument].magnitude()),
            _ => None,
        });
    roots
        .chain(arguments)
        .chain(of_product)
        .chain([problem.largest_result()])
        .collect()
}

/// `DIMS:LO..HI`, with the norm and the limits for columns if there are any.
fn declaration(
    Declared {
        bounds, any_size, ..
    }: &Declared,
) -> String {
    if *any_size {
        return dimensions(&bounds.shape);
    }
    let [low, high] = bounds.range;
    let mut text = if bounds.integer {
        format!("{}:{low}..{high}", dimensions(&bounds.shape))
    } else {
        format!("{}:{low:?}..{high:?}", dimensions(&bounds.shape))
    };
    if let Some(norm) = bounds.norms.into_iter().flatten().reduce(f64::max) {
        text += &format!(":norm={norm:?}");
    }
    if let Some(scales) = &bounds.scales {
        let limit = |&exponent: &i16| format!("{:?}", power_of_two(exponent.into()));
        text += &format!(
            ":limits={}",
            Vec::from_iter(scales.exponents.iter().map(limit)).join(",")
        );
    }
    text
}

fn dimensions(shape: &[usize]) -> String {
    Vec::from_iter(shape.iter().map(usize::to_string)).join("x")
}
