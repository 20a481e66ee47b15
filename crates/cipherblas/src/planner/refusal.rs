//! Says why a choice has no plan, and what would give one.

use cipherblas_base::Error;
use cipherblas_formula::units::{byte_size, least_that_works, two_digits_up};

use super::choice::{Choice, choose};
use crate::preferences::{Caps, Preferences};
use crate::search::offer::Verdict;

impl Choice {
    /// The cause, for a choice that has no plan.
    pub(crate) fn refusal(self) -> Error {
        let passed_limit = || self.plans().find_map(|(.., plan)| plan.err());
        self.blame_caps()
            .or_else(passed_limit)
            .unwrap_or_else(|| self.blame_accuracy())
    }

    /// The refusal, if there is a plan without the user's caps.
    pub(crate) fn blame_caps(&self) -> Option<Error> {
        let Preferences {
            caps,
            caps_keys,
            caps_memory,
            ..
        } = self.preferences;
        (caps_keys || caps_memory).then_some(())?;
        let plan_under =
            |preferences: Preferences| choose(self.problem.clone(), preferences).ok()?.cheapest();
        let with_caps = |caps: Caps| {
            plan_under(Preferences {
                caps,
                ..self.preferences
            })
        };
        let most = self.preferences.uncapped(self.problem.source.limits).caps;
        let least = |fails: u64, known: u64, caps_at: &dyn Fn(u64) -> Caps| {
            let works = |bytes: f64| with_caps(caps_at(bytes as u64)).is_some();
            byte_size(
                least_that_works(fails.max(1) as f64, two_digits_up(known as f64), works) as u64,
            )
        };
        let [key_cap, memory_cap] = [caps.key_bytes, caps.memory].map(byte_size);

        let memory_at = |memory: u64| Caps { memory, ..caps };
        if let Some(chosen) = caps_memory
            .then(|| with_caps(memory_at(most.memory)))
            .flatten()
        {
            let least = least(caps.memory, chosen.memory, &memory_at);
            return Some(Error::Limit(format!(
                "no plan has memory within {memory_cap}; the least cap that works is {least}"
            )));
        }
        let keys_at = |key_bytes: u64| Caps { key_bytes, ..caps };
        if let Some(chosen) = caps_keys.then(|| with_caps(keys_at(u64::MAX))).flatten() {
            let least = least(caps.key_bytes, chosen.plan.sizes().keys, &keys_at);
            return Some(Error::Limit(format!(
                "no plan has keys within {key_cap}; the least cap that works is {least}"
            )));
        }
        let chosen = with_caps(Caps {
            key_bytes: u64::MAX,
            memory: most.memory,
        })?;
        let [keys, memory] = [chosen.plan.sizes().keys, chosen.memory]
            .map(|bytes| byte_size(two_digits_up(bytes as f64) as u64));
        Some(Error::Limit(format!(
            "no plan has keys within {key_cap} and memory within {memory_cap}; caps of {keys} and \
             {memory} work"
        )))
    }

    fn blame_accuracy(self) -> Error {
        let mut least = f64::INFINITY;
        for (_, candidate) in self.candidates {
            match candidate.verdict {
                Verdict::Refused(error) => return error,
                Verdict::Inaccurate { best } => least = least.min(best),
                Verdict::Feasible(_) => {}
            }
        }
        let advice = self.problem.advice();
        match self.problem.source.statement.tolerance {
            Some(requested) if least.is_finite() => {
                Error::tolerance(requested, two_digits_up(least), advice)
            }
            Some(_) => Error::Limit(format!(
                "no secure parameters hold this formula's values at this precision. Lower the \
                 formula's bounds. {advice}"
            )),
            None => Error::Limit(format!(
                "results can reach {:.1e}, which is too large to compute exactly: they must fit a 64-bit \
                 integer and leave room for the noise. Give a tolerance, or lower the formula's bounds. \
                 {advice}",
                self.problem.largest_result()
            )),
        }
    }
}
