//! Asks every method for its offers, and takes the cheapest.
//!
//! Cost is the estimated time to encrypt, send, evaluate, return and decrypt, on a nominal core
//! and link. The estimates are fixed, so that a job gets the same plan on every machine.

use std::fmt;

use crate::method::PROPOSERS;
use crate::problem::Problem;
use crate::schedule::Schedule;
use crate::{Error, Method, Plan, Result, Scheme, Security};

/// Seconds for one byte at 1 Gbit/s.
pub(crate) const BYTE: f64 = 8e-9;
/// One multiply-add inside a GEMM, at 40 GFLOP/s.
pub(crate) const MULTIPLY_ADD: f64 = 5e-11;
/// Keys are made and sent once for many evaluations.
pub(crate) const SETUP_SHARE: f64 = 0.01;
/// A method saves bytes until its bound reaches this share of the tolerance. At the default
/// tolerance, the rest is enough for a result to be rounded to `f32`.
pub(crate) const TOLERANCE_SPENT: f64 = 31.0 / 32.0;

/// The most memory that a server may need for one product.
pub(crate) const MOST_BYTES: u64 = 1 << 33;

pub(crate) fn check_memory(bytes: u64) -> Result<()> {
    if bytes > MOST_BYTES { Err(memory_refusal(bytes)) } else { Ok(()) }
}

pub(crate) fn memory_refusal(bytes: u64) -> Error {
    let [needed, limit] = [bytes, MOST_BYTES].map(|bytes| bytes as f64 / f64::from(1 << 30));
    Error::Limit(format!(
        "this product needs an estimated {needed:.1} GiB of memory, and the limit is {limit} GiB; \
         multiply the matrices in parts"
    ))
}

/// What the user leaves the planner to choose from.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wish {
    pub(crate) security: Security,
    pub(crate) scheme: Option<Scheme>,
    pub(crate) any_scheme: bool,
    pub(crate) method: Option<Method>,
}

impl Wish {
    pub(crate) fn admits(&self, scheme: Scheme, method: Method) -> bool {
        let by_default = !scheme.is_additive() || self.any_scheme || self.method.is_some();
        self.scheme.map_or(by_default, |named| named == scheme)
            && self.method.is_none_or(|named| named == method)
    }
}

/// Every candidate that was weighed for a problem.
pub(crate) struct Choice {
    problem: Problem,
    candidates: Vec<Candidate>,
}

pub(crate) struct Candidate {
    /// The method, and the parameters that it was offered.
    pub(crate) label: String,
    pub(crate) verdict: Verdict,
}

pub(crate) enum Verdict {
    Feasible {
        schedule: Schedule,
        cost: f64,
    },
    /// The least error that can be promised, which is infinite if none can.
    Inaccurate {
        best: f64,
    },
    Refused(Error),
}

pub(crate) fn choose(problem: Problem, wish: &Wish) -> Result<Choice> {
    let in_scope = PROPOSERS.iter().filter(|(scope, _)| scope(&problem));
    let candidates: Vec<_> = in_scope.flat_map(|(_, propose)| propose(&problem, wish)).collect();
    if candidates.is_empty() {
        return Err(Error::Unsupported(match wish.method.zip(wish.scheme) {
            _ if cfg!(feature = "rlwe") && !problem.is_mixed_pair() => "no method that is left computes this formula. Under ckks or bfv, \
                 blas multiplies two encrypted factors or two stacks, and bicyclic two encrypted factors or a chain".into(),
            Some((method, scheme)) => format!("the method {method} does not run under {scheme}; name only one of them"),
            _ => "this needs a feature of the cipherblas crate that is turned off; turn it on, or name another scheme".into(),
        }));
    }
    Ok(Choice { problem, candidates })
}

impl Choice {
    fn cheapest(&self) -> Option<(usize, &Schedule)> {
        let feasible = self.candidates.iter().enumerate().filter_map(|(index, candidate)| {
            match &candidate.verdict {
                Verdict::Feasible { schedule, cost } => Some((index, schedule, cost)),
                _ => None,
            }
        });
        feasible
            .min_by(|one, other| one.2.total_cmp(other.2))
            .map(|(index, schedule, _)| (index, schedule))
    }

    pub(crate) fn into_plan(self) -> Result<Plan> {
        if let Some((_, schedule)) = self.cheapest() {
            let schedule = schedule.clone();
            return Plan::new(self.problem, schedule);
        }
        let mut least = f64::INFINITY;
        for candidate in self.candidates {
            match candidate.verdict {
                Verdict::Refused(error) => return Err(error),
                Verdict::Inaccurate { best } => least = least.min(best),
                Verdict::Feasible { .. } => {}
            }
        }
        Err(match self.problem.statement.tolerance {
            Some(requested) if least.is_finite() => {
                Error::tolerance(requested, two_digits_up(least))
            }
            _ => Error::Limit(format!(
                "results can reach {:.1e}, which is too large to compute exactly: they must fit a 64-bit \
                 integer and leave room for the noise. Narrow the ranges, declare norms, or give a tolerance",
                self.problem.largest_result()
            )),
        })
    }
}

/// The least number with two significant digits that is at least `value`.
fn two_digits_up(value: f64) -> f64 {
    // Steps of half a percent pass over no such number, and 32 of them pass the widest gap.
    let mut rounded = (0..32)
        .filter_map(|step| format!("{:.1e}", value * (1.0 + 0.005 * f64::from(step))).parse().ok());
    rounded.find(|&near: &f64| near >= value).unwrap_or(value)
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Candidates, with the estimated time to encrypt, send, evaluate, return and decrypt:"
        )?;
        let chosen = self.cheapest().map(|(index, _)| index);
        for (index, Candidate { label, verdict }) in self.candidates.iter().enumerate() {
            write!(f, "  {label}: ")?;
            match verdict {
                Verdict::Feasible { schedule, cost } => {
                    let outcome = if chosen == Some(index) { "chosen" } else { "no cheaper" };
                    let family = schedule.parameters.family().map_err(|_| fmt::Error)?;
                    write!(f, "{:.2} ms, {outcome}; {family}", cost * 1e3)?;
                    schedule
                        .steps
                        .iter()
                        .try_for_each(|step| write!(f, ", {}", step.operation()))?;
                }
                Verdict::Inaccurate { best } if best.is_finite() => {
                    write!(f, "its best bound is {best:.1e}")?
                }
                Verdict::Inaccurate { .. } => write!(f, "the results do not fit")?,
                Verdict::Refused(error) => write!(f, "{error}")?,
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
