//! Settles the accuracy of a job, and gets its plan.

use cipherblas_base::{Error, Result};
use cipherblas_formula::statement::{Statement, USEFUL_ERROR};
use cipherblas_formula::units::{least_that_works, two_digits_up};
use cipherblas_passes::{Problem, Rewrites};
use cipherblas_program::scheme::Scheme;
use cipherblas_runtime::Plan;

use super::builder::{Accuracy, Job};
use super::precision::LEAST_PRECISION;
use crate::planner::{Choice, Chosen, choose};
use crate::preferences::Preferences;
use crate::search::is_network;

impl Job {
    /// Chooses the cheapest plan that meets the accuracy.
    ///
    /// # Errors
    ///
    /// It refuses a formula that does not fit its operands, and a job past a cap or a limit.
    /// [`Error::Tolerance`] has the best tolerance that can be met.
    pub fn plan(&self) -> Result<Plan> {
        cipherblas_runtime::stage!("plan");
        let job = self.matched_by_name()?;
        let (draft, target) = job.settled()?;
        let chosen = job.cheapest(&draft, target)?;
        let warnings = Vec::from_iter(job.costly_limit(&chosen));
        let mut program = chosen.program;
        program.source.is_default_tolerance = matches!(target, Target::Chosen { .. });
        let plan = Plan::new(&program, self.limits, warnings)?;
        if self.accuracy == Accuracy::Exact && !plan.is_exact() {
            return Err(Error::Invalid("an exact result needs integers, and the formula's last steps give reals; give a tolerance instead".into()));
        }
        Ok(plan)
    }

    /// Describes, for people, the candidates that [`plan`](Self::plan) weighs: their estimates, and
    /// why each lost.
    pub fn explain(&self) -> Result<String> {
        let choices = self.matched_by_name()?.final_choices()?;
        Ok(Vec::from_iter(choices.iter().map(Choice::to_string)).join("\n"))
    }

    /// Every plan that the planner finds, from the cheapest, with its label and its estimated
    /// cost. It is for the benchmark that checks the planner, and is not a stable interface.
    #[doc(hidden)]
    pub fn alternatives(&self) -> Result<Vec<(String, f64, Plan)>> {
        let mut all = Vec::new();
        for choice in self.matched_by_name()?.final_choices()? {
            let is_rival = choice.problem.source.is_fixed_point() && !self.takes_fixed_point();
            let kind = if is_rival { "fixed point, " } else { "" };
            let labelled = |(label, cost, plan): (&str, f64, Result<Plan>)| {
                Some((format!("{kind}{label}"), cost, plan.ok()?))
            };
            all.extend(choice.plans().filter_map(labelled));
        }
        all.sort_by(|one, other| one.1.total_cmp(&other.1));
        Ok(all)
    }

    /// All candidates for the tolerance that the job comes to.
    fn final_choices(&self) -> Result<Vec<Choice>> {
        let (draft, target) = self.settled()?;
        let tolerance = match target {
            Target::Given(tolerance) => tolerance,
            Target::Chosen { largest } => match self.most_precise(&draft, largest) {
                Ok(chosen) => chosen.tolerance,
                Err(_) => Some(LEAST_PRECISION * largest),
            },
        };
        self.choices(&draft, tolerance, self.preferences)
    }

    fn cheapest(&self, draft: &Problem, target: Target) -> Result<Chosen> {
        match target {
            Target::Chosen { largest } => self.most_precise(draft, largest),
            Target::Given(tolerance) => self.within_tolerance(draft, tolerance).map_err(|error| {
                let requested = tolerance.filter(|_| matches!(error, Error::Limit(_)));
                requested
                    .and_then(|given| self.blame_fixed_point(draft, given))
                    .unwrap_or(error)
            }),
        }
    }

    pub(super) fn within_tolerance(
        &self,
        draft: &Problem,
        tolerance: Option<f64>,
    ) -> Result<Chosen> {
        let choice = self.choose(draft, tolerance, self.preferences)?;
        choice.cheapest().ok_or_else(|| choice.refusal())
    }

    /// The cheapest plan for this tolerance, without the work of saying why there is none.
    pub(super) fn attempt(
        &self,
        draft: &Problem,
        tolerance: f64,
        preferences: Preferences,
    ) -> Option<Chosen> {
        self.choose(draft, Some(tolerance), preferences)
            .ok()?
            .cheapest()
    }

    /// The refusal, if the job is in fixed point and only a wider tolerance has a plan.
    pub(super) fn blame_fixed_point(&self, draft: &Problem, requested: f64) -> Option<Error> {
        let uncapped = self.preferences.uncapped(self.limits);
        let widest = two_digits_up(draft.largest_result() / 4.0);
        let is_to_blame = self.takes_fixed_point()
            && requested < widest
            && self.attempt(draft, requested, uncapped).is_none();
        let works = |tolerance| self.attempt(draft, tolerance, self.preferences).is_some();
        (is_to_blame && works(widest)).then(|| {
            Error::tolerance(
                requested,
                least_that_works(requested, widest, works),
                draft.advice(),
            )
        })
    }

    /// Whether reals must be computed exactly, so that no noise reaches the result.
    pub(super) fn takes_fixed_point(&self) -> bool {
        let has_kept_integers =
            self.uses_kept_data() && self.preferences.scheme == Some(Scheme::Bfv);
        (self.preferences.hide_plain || self.share_result || has_kept_integers)
            && self.preferences.admits_rlwe()
    }

    /// The candidates of which one is the cheapest.
    pub(super) fn choose(
        &self,
        draft: &Problem,
        tolerance: Option<f64>,
        preferences: Preferences,
    ) -> Result<Choice> {
        Ok(self.choices(draft, tolerance, preferences)?.swap_remove(0))
    }

    /// All candidates. A result in fixed point needs no blur, so where one under CKKS would, those in
    /// fixed point are a second choice. The choice with the cheapest plan comes first.
    fn choices(
        &self,
        draft: &Problem,
        tolerance: Option<f64>,
        mut preferences: Preferences,
    ) -> Result<Vec<Choice>> {
        let must = self.takes_fixed_point();
        if must {
            preferences.scheme = preferences.scheme.map(|_| Scheme::Bfv);
        }
        let first = choose(self.problem_within(draft, tolerance, must)?, preferences)?;
        let has_rival = tolerance.is_some()
            && !must
            && !first.problem.needs_a_network()
            && !self.private_result
            && !preferences.skips_fixed_point
            && preferences.scheme.is_none()
            && preferences.admits_rlwe();
        let rival = || {
            let preferences = Preferences {
                any_scheme: false,
                ..preferences
            };
            let choice = choose(
                self.problem_within(draft, tolerance, true).ok()?,
                preferences,
            )
            .ok()?;
            choice.problem.source.is_fixed_point().then_some(choice)
        };
        let mut choices = vec![first];
        choices.extend(has_rival.then(rival).flatten());
        if let [first, rival] = &choices[..]
            && rival.least_cost() < first.least_cost()
        {
            choices.reverse();
        }
        choices[1..]
            .iter_mut()
            .for_each(|choice| choice.has_lost = true);
        Ok(choices)
    }

    /// The draft under its real tolerance, which is `None` for exact integers.
    fn problem_within(
        &self,
        draft: &Problem,
        tolerance: Option<f64>,
        in_fixed_point: bool,
    ) -> Result<Problem> {
        let real = tolerance.filter(|&tolerance| tolerance > 0.0 && in_fixed_point);
        let fixed_point = real
            .map(|tolerance| draft.fixed_point_for(tolerance))
            .transpose()?;
        let statement = Statement {
            tolerance,
            // Where no network serves, the tolerance is promised.
            is_measured: matches!(self.accuracy, Accuracy::Measured(_))
                && !in_fixed_point
                && is_network(draft, &self.preferences),
            ..draft.statement().clone()
        };
        let rewrites = Rewrites {
            fixed_point,
            ..draft.rewrites
        };
        let problem = Problem::new(statement, rewrites, self.limits)?;
        Ok(Problem {
            sample: self.sample_of(&problem)?,
            ..problem
        })
    }

    /// The problem that the planner starts from.
    #[cfg(test)]
    pub(crate) fn problem(&self) -> Result<Problem> {
        let (draft, target) = self.settled()?;
        let tolerance = match target {
            Target::Given(tolerance) => tolerance,
            Target::Chosen { largest } => Some(LEAST_PRECISION * largest),
        };
        self.problem_within(&draft, tolerance, self.takes_fixed_point())
    }

    /// The draft, and the error that its plan may have.
    fn settled(&self) -> Result<(Problem, Target)> {
        let scheme = self
            .preferences
            .scheme
            .filter(|_| !self.takes_fixed_point());
        let exact = self.accuracy == Accuracy::Exact || scheme == Some(Scheme::Bfv);
        let draft = self.draft(exact)?;
        self.check_network(&draft)?;
        let source = &draft.source;
        let roots = source
            .targets
            .iter()
            .map(|target| source.graph[&target.root].magnitude());
        // An entry with a small scale gets its share of its own largest value.
        let gain = source.finish.gain;
        let levelled = roots.fold(0.0, f64::max) * draft.error_budget().factor / gain;
        let largest = draft.largest_result().min(levelled) * gain / source.finish.reserve;
        let terms = source.statement.terms().unwrap_or(1) as f64;
        let largest = terms * if largest > 0.0 { largest } else { 1.0 };
        let centre = draft.rewrites.result_centre.unwrap_or(0.0);
        let target = match self.accuracy {
            _ if exact => Target::Given(None),
            Accuracy::Within(tolerance) | Accuracy::Measured(tolerance) => {
                Target::Given(Some(tolerance))
            }
            Accuracy::Relative(share) => Target::Given(Some(share * (largest + centre.abs()))),
            _ if draft.source.is_integral() => Target::Given(None),
            // The bounds of a network say little of its results, and each further bit of a polynomial is dear.
            _ if draft.source.graph.has_curves() => Target::Given(Some(USEFUL_ERROR)),
            _ => Target::Chosen { largest },
        };
        if scheme == Some(Scheme::Ckks) && matches!(target, Target::Given(None)) {
            return Err(Error::Invalid(
                "ckks is approximate, and this job is exact; give a tolerance, or use bfv".into(),
            ));
        }
        Ok((draft, target))
    }
}

/// The error that a plan may have.
#[derive(Clone, Copy)]
enum Target {
    /// A tolerance, or `None` for exact integers.
    Given(Option<f64>),
    /// The planner chooses it, for results up to this size.
    Chosen { largest: f64 },
}
