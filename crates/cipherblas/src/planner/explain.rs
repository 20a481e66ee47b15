//! A choice in words: each candidate's estimates, and why it lost.

use std::fmt;

use cipherblas_formula::units::byte_size;

use super::choice::Choice;
use crate::preferences::Goal;
use crate::search::offer::{Candidate, Verdict};

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let goal = match self.preferences.goal {
            Goal::Overall => "time to encrypt, send, evaluate, return and decrypt at 1 Gbit/s",
            Goal::Time => "time to encrypt, evaluate and decrypt",
            Goal::Traffic => "traffic",
        };
        let accuracy = match self.problem.source.statement.tolerance {
            Some(tolerance) => format!("an error within {tolerance:.2e}"),
            None => "an exact result".into(),
        };
        let kind = if self.problem.source.is_fixed_point() {
            " in fixed point"
        } else {
            ""
        };
        writeln!(
            f,
            "Candidates{kind}, by their estimated {goal}, for {accuracy}:"
        )?;
        let mut least = None;
        for (_, Candidate { label, verdict }) in &self.candidates {
            let offer = match verdict {
                Verdict::Feasible(offer) => offer,
                Verdict::Inaccurate { best } if best.is_finite() => {
                    writeln!(f, "  {label}: lost, as its best bound is {best:.1e}")?;
                    continue;
                }
                Verdict::Inaccurate { .. } => {
                    writeln!(
                        f,
                        "  {label}: lost, as nothing fits its modulus and the caps"
                    )?;
                    continue;
                }
                Verdict::Refused(error) => {
                    writeln!(f, "  {label}: lost, as {error}")?;
                    continue;
                }
            };
            let plan = self.realise(offer);
            match (&plan, least) {
                (Err(error), _) => writeln!(f, "  {label}: lost, as {error}")?,
                (Ok(_), Some(least)) => writeln!(
                    f,
                    "  {label}: lost, at {:.2} times the cost",
                    offer.cost / least
                )?,
                (Ok(_), None) => {
                    least = Some(offer.cost);
                    writeln!(
                        f,
                        "  {label}: {}",
                        if self.has_lost {
                            "lost, though the cheapest of these"
                        } else {
                            "chosen"
                        }
                    )?
                }
            }
            let [traffic, memory] = [offer.traffic as u64, offer.memory].map(byte_size);
            write!(
                f,
                "      {:.2} ms of computing after {:.2} ms of preparing, {traffic} of traffic, {memory} of memory",
                offer.seconds * 1e3,
                offer.preparing * 1e3
            )?;
            plan.iter()
                .try_for_each(|plan| write!(f, ", {} of keys", byte_size(plan.sizes().keys)))?;
            writeln!(f, "\n      {}", offer.details)?;
        }
        writeln!(
            f,
            "Requests that share one preparing: {}.",
            self.preferences.requests()
        )?;
        if self.problem.product.is_none() {
            writeln!(
                f,
                "The formula is not one chain of matrix products, so only tensor computes it."
            )?;
        }
        if self.preferences.scheme.is_none()
            && self.preferences.method.is_none()
            && !self.preferences.any_scheme
        {
            writeln!(
                f,
                "Additive schemes are not post-quantum, so they compete only on request."
            )?;
        }
        Ok(())
    }
}
