//! Asks every method for its best offer in every secure ring, and takes the cheapest.

use std::fmt;

use cipherblas_rlwe::Params;

use crate::method::{METHODS, Proposal};
use crate::problem::Problem;
use crate::schedule::{Parameters, Schedule};
use crate::{Error, Method, Plan, Result, Security, cost};

/// Every candidate that was weighed for a problem.
pub(crate) struct Choice {
    problem: Problem,
    candidates: Vec<Candidate>,
}

struct Candidate {
    method: Method,
    ring: Params,
    verdict: Verdict,
}

enum Verdict {
    Feasible { schedule: Schedule, cost: f64 },
    Inaccurate { best: f64 },
    Refused(Error),
}

/// The largest modulus of each ring degree. One that needs two machine words is slower, so the
/// largest that fits one word competes as well.
fn rings(security: Security) -> impl Iterator<Item = Params> {
    Params::largest(security).flat_map(move |(degree, log_q)| {
        let narrow = (log_q > u64::BITS).then_some(u64::BITS);
        narrow
            .into_iter()
            .chain([log_q])
            .filter_map(move |log_q| Params::new(degree, log_q, security).ok())
    })
}

pub(crate) fn choose(problem: Problem, security: Security, only: Option<Method>) -> Choice {
    let mut candidates = Vec::new();
    for &(method, proposer) in
        METHODS.iter().filter(|(method, _)| only.is_none_or(|only| only == *method))
    {
        for ring in rings(security) {
            let verdict = match proposer.propose(&problem, ring) {
                Proposal::Misses { best } => Verdict::Inaccurate { best },
                Proposal::Meets { schedule, seconds } => {
                    match cost::around_the_steps(&problem, &schedule) {
                        Ok(around) => Verdict::Feasible { schedule, cost: seconds + around },
                        Err(error) => Verdict::Refused(error),
                    }
                }
            };
            candidates.push(Candidate { method, ring, verdict });
        }
    }
    Choice { problem, candidates }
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
        for (index, Candidate { method, ring, verdict }) in self.candidates.iter().enumerate() {
            write!(f, "  {method}, N = {:>5}, up to {:>3} bits: ", ring.degree(), ring.log_q())?;
            match verdict {
                Verdict::Feasible { schedule, cost } => {
                    let Parameters::PowerOfTwo { log_q, .. } = schedule.parameters;
                    let outcome = if chosen == Some(index) { "chosen" } else { "no cheaper" };
                    write!(f, "{:.2} ms, {outcome}; q = 2^{log_q}", cost * 1e3)?;
                    schedule
                        .steps
                        .iter()
                        .try_for_each(|step| write!(f, ", {}", step.operation()))?;
                }
                Verdict::Inaccurate { best } if best.is_finite() => {
                    write!(f, "its best bound is {best:.1e}")?
                }
                Verdict::Inaccurate { .. } => write!(f, "the modulus is too small")?,
                Verdict::Refused(error) => write!(f, "{error}")?,
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
