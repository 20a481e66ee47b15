//! Decides which offsets the client takes off before it encrypts, and puts back after it decrypts.
//!
//! Timestamps from 1,700,000,000 to 1,700,003,600 differ in 12 bits, but take 31. If the client
//! subtracts a public *centre* first, only those 12 are encrypted, and the centre moves into the
//! plain term of the formula. If that term is itself far from zero, the client adds it.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Interval, Op};
use cipherblas_formula::magnitude::{exponent_of, power_of_two};
use cipherblas_formula::source::Target;
use cipherblas_formula::statement::Statement;
use cipherblas_passes::{Problem, Rewrites};

use super::builder::Job;

/// An interval gets a centre if it lies this many times its width from zero.
const FAR_WIDTHS: f64 = 4.0;
/// Measured ranges are narrowed if that makes the server's values this many times smaller. Later
/// data must keep to them, so a smaller gain is not worth it.
const LEAST_GAIN: f64 = 16.0;
/// Exact results up to this size cost little, so they leave measured ranges wide.
const CHEAP_INTEGERS: f64 = (1u64 << 40) as f64;

impl Job {
    /// The problem of `statement`, with the centres and the narrow ranges that it gains by.
    pub(super) fn centred(&self, statement: Statement, exact: bool) -> Result<Problem> {
        // Later plans read kept data as it is.
        if self.uses_kept_data() {
            return Problem::new(statement, Rewrites::default(), self.limits);
        }
        let narrowed = self.with_narrow_ranges(&statement);
        let is_narrower = narrowed != statement;
        let wide = self.with_centres(Problem::new(statement, Rewrites::default(), self.limits)?);
        let is_exact = exact || wide.source.is_integral();
        if !is_narrower || is_exact && wide.largest_result() <= CHEAP_INTEGERS {
            return Ok(wide);
        }
        let Ok(narrow) = Problem::new(narrowed, Rewrites::default(), self.limits) else {
            return Ok(wide);
        };
        let narrow = self.with_centres(narrow);
        let gains = LEAST_GAIN * narrow.largest_result() <= wide.largest_result();
        Ok(if gains { narrow } else { wide })
    }

    /// Narrows the range of each encrypted sample that is far from zero. A plain operand that fits
    /// such a range takes it too, so that the two can cancel. It gets no narrow range of its own, which
    /// would give its values away.
    fn with_narrow_ranges(&self, statement: &Statement) -> Statement {
        let mut narrowed = statement.clone();
        let mut public = Vec::new();
        for (declared, (.., operand)) in narrowed.operands.iter_mut().zip(&self.operands) {
            if declared.encrypted {
                let range = operand.narrow_range().unwrap_or(declared.bounds.range);
                declared.bounds.range = range;
                public.extend(centre_of(Interval::new(range), false).map(|_| range));
            }
        }
        for (declared, (.., operand)) in narrowed.operands.iter_mut().zip(&self.operands) {
            let fitting = public
                .iter()
                .find(|range| operand.is_sample_within(**range));
            if let Some(range) = fitting.filter(|_| !declared.encrypted) {
                declared.bounds.range = *range;
            }
        }
        narrowed
    }

    fn with_centres(&self, problem: Problem) -> Problem {
        let mut statement = problem.source.statement.clone();
        for declared in &mut statement.operands {
            let bounds = &declared.bounds;
            if declared.encrypted && bounds.scales.is_none() {
                declared.centre = centre_of(Interval::new(bounds.range), bounds.integer);
            }
        }
        let problem = self.replaced(problem, statement, Rewrites::default());
        let statement = problem.statement().clone();
        let rewrites = Rewrites {
            result_centre: result_centre(&problem),
            ..Rewrites::default()
        };
        self.replaced(problem, statement, rewrites)
    }

    /// The problem of `statement`, unless that rules out a method or a shape that `problem` allows.
    fn replaced(&self, problem: Problem, statement: Statement, rewrites: Rewrites) -> Problem {
        if statement == *problem.statement() && rewrites == problem.rewrites {
            return problem;
        }
        let loses_nothing = |new: &Problem| {
            // Only some methods take a factor with an offset, and those gain nothing by its centre.
            let rank = |own: &Problem| {
                own.product
                    .as_ref()
                    .map(|found| !found.product.has_offsets())
            };
            let keeps_product = rank(new) >= rank(&problem);
            let source = &new.source;
            let is_exact = |target: &Target| source.graph[&target.root].parts.are_exact;
            let stays_exact = !source.is_integral() || source.targets.iter().all(is_exact);
            keeps_product && stays_exact && new.source.free == problem.source.free
        };
        let centred = Problem::new(statement, rewrites, self.limits).ok();
        centred.filter(loses_nothing).unwrap_or(problem)
    }
}

/// The middle of a single result whose plain term is far from zero.
fn result_centre(problem: &Problem) -> Option<f64> {
    let graph = &problem.source.graph;
    let [target] = &problem.source.targets[..] else {
        return None;
    };
    let Op::Add(terms) = &graph[&target.root].op else {
        return None;
    };
    let [encrypted, plain] = terms.each_ref().map(|term| &graph[term]);
    if plain.encrypted || problem.is_levelled() {
        return None;
    }
    let low = plain.interval.low - encrypted.magnitude();
    let high = plain.interval.high + encrypted.magnitude();
    centre_of(Interval::new([low, high]), problem.source.is_integral())
}

/// A round number near the middle of an interval that is far from zero.
fn centre_of(interval: Interval, integer: bool) -> Option<f64> {
    let middle = interval.low.midpoint(interval.high);
    let width = interval.width();
    if !width.is_normal() || middle.abs() < FAR_WIDTHS * width {
        return None;
    }
    // Rounding to an eighth of the width moves the middle by at most a sixteenth.
    let step = power_of_two(exponent_of(width)) / 8.0;
    let step = if integer { step.max(1.0) } else { step };
    Some((middle / step).round() * step)
}
