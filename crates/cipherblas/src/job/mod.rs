//! What the user asks for, and its way to a plan.

mod draft;
mod limits;
mod precision;

use crate::formula::Formula;
use crate::planner::{self, Choice, Chosen, Wish};
use crate::problem::{NO_TOLERANCE, Problem, Statement};
use crate::units::{least_that_works, two_digits_up};
use crate::{Error, Goal, Limits, Method, Operand, Plan, Result, Scheme, Security};

/// A formula, its operands and the accuracy that it needs: all that the planner is told.
#[derive(Clone, Debug)]
#[must_use]
pub struct Job {
    formula: Formula,
    operands: Vec<(String, bool, Operand)>,
    accuracy: Accuracy,
    wish: Wish,
    limits: Limits,
    public_encryption: bool,
    share_result: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Accuracy {
    Default,
    Exact,
    Within(f64),
    Relative(f64),
}

impl Job {
    /// Parses a formula in numpy's notation, such as `x @ w + b` or `sum((x - y) ** 2, 1)`, or
    /// takes an [`Expr`](crate::Expr).
    ///
    /// It may have `@`, `+`, `-`, `*`, `.T`, numbers, division by a plain value, powers up to `** 64`,
    /// `sum(x, axis)`, `mean(x, axis)` and `conv2d(x, k, stride, padding)`.
    pub fn new(formula: impl AsRef<str>) -> Result<Self> {
        Self::within(formula, Limits::default())
    }

    /// The same under other limits than the default ones.
    pub fn within(formula: impl AsRef<str>, limits: Limits) -> Result<Self> {
        let mut wish = Wish::default();
        wish.caps.memory = limits.memory_bytes;
        Ok(Self {
            formula: Formula::parse(formula.as_ref(), limits)?,
            operands: Vec::new(),
            accuracy: Accuracy::Default,
            wish,
            limits,
            public_encryption: false,
            share_result: false,
        })
    }

    /// Declares an operand that the client encrypts.
    pub fn encrypted(mut self, name: &str, operand: Operand) -> Self {
        self.operands.push((name.into(), true, operand));
        self
    }

    /// Declares an operand that the server holds in the clear.
    pub fn plain(mut self, name: &str, operand: Operand) -> Self {
        self.operands.push((name.into(), false, operand));
        self
    }

    /// Sets the largest absolute error that any entry of the result may have.
    ///
    /// Without it, integers are exact. For reals the planner then aims for 0.001 or 2^-18 of the
    /// largest possible result, whichever is less, and takes every further bit that is nearly free.
    /// Where that aim is too dear it takes what it can, and decrypting refuses a result that may be
    /// [noise](Error::Noise).
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.accuracy = Accuracy::Within(tolerance);
        self
    }

    /// Sets the tolerance to this share of the largest possible result. With
    /// [limits for columns](Operand::column_limits), each entry gets that share of its own.
    pub fn relative_tolerance(mut self, share: f64) -> Self {
        self.accuracy = Accuracy::Relative(share);
        self
    }

    /// Asks for an exact integer result, in place of a tolerance. Floats count as integers if
    /// they are whole, and a fraction is refused.
    pub fn exact(mut self) -> Self {
        self.accuracy = Accuracy::Exact;
        self
    }

    /// Sets the least security level. The default is 128 bits.
    pub fn security(mut self, level: Security) -> Self {
        self.wish.security = level;
        self
    }

    /// Leaves the planner only this scheme.
    pub fn scheme(mut self, scheme: Scheme) -> Self {
        self.wish.scheme = Some(scheme);
        self
    }

    /// Lets the additive schemes compete with the others. They are not post-quantum, so otherwise
    /// they run only when one of them, or one of their methods, is named.
    pub fn any_scheme(mut self) -> Self {
        (self.wish.scheme, self.wish.any_scheme) = (None, true);
        self
    }

    /// Leaves the planner only this method.
    pub fn method(mut self, method: Method) -> Self {
        self.wish.method = Some(method);
        self
    }

    /// Lets anyone who has the public keys encrypt, through an [`Encryptor`](crate::Encryptor).
    /// Such inputs are twice as large and have more noise, which the plan allows for. Under an
    /// additive scheme, the public keys always encrypt.
    pub fn public_encryption(mut self) -> Self {
        self.public_encryption = true;
        self
    }

    /// Makes a reply reveal no more than its values to a client that encrypts honestly, within a
    /// statistical distance of 2^-40. The plan's summary says how many replies that covers.
    ///
    /// Under RLWE the result is computed exactly, with reals in fixed point, and is then cleared
    /// and flooded. That takes a modulus about 60 bits wider. The values themselves still determine
    /// a plain matrix after as many rows as its inner dimension.
    pub fn hide_plain(mut self) -> Self {
        self.wish.hide_plain = true;
        self
    }

    /// Makes a decrypted result safe to show to the server, which could otherwise work out the
    /// secret key from its noise.
    ///
    /// Reals are computed in fixed point, so that the result has no noise, except with probability
    /// 2^-40 for each reply. Exact and additive plans are safe without it.
    pub fn share_result(mut self) -> Self {
        self.share_result = true;
        self
    }

    /// Asks for the least time or the least traffic, in place of the default balance of the two.
    pub fn least(mut self, goal: Goal) -> Self {
        self.wish.goal = goal;
        self
    }

    /// Caps the size of the public keys. Without a cap, they pass 128 MiB only if nothing else works.
    pub fn max_key_bytes(mut self, bytes: u64) -> Self {
        (self.wish.caps.key_bytes, self.wish.caps_keys) = (bytes, true);
        self
    }

    /// Caps the server's estimated memory for one client's keys, the plain operands, their prepared
    /// form and the work of one evaluation on one thread. The stored inputs and result come on top.
    /// So does a plain operand that the server could have freed if it had been
    /// [given away](crate::ServerBuilder::plain_owned). The most is that of the job's [`Limits`].
    pub fn max_memory_bytes(mut self, bytes: u64) -> Self {
        self.wish.caps.memory = bytes.min(self.limits.memory_bytes);
        self.wish.caps_memory = bytes < self.limits.memory_bytes;
        self
    }

    /// Chooses the cheapest plan that meets the accuracy, or says why there is none.
    pub fn plan(&self) -> Result<Plan> {
        let (draft, target) = self.settled()?;
        let chosen = self.cheapest(&draft, target)?;
        let warnings = Vec::from_iter(self.costly_limit(&chosen));
        let mut statement = chosen.plan.problem().statement.clone();
        if let Target::Chosen { .. } = target {
            statement.tolerance = Some(NO_TOLERANCE);
        }
        Plan::new(
            Problem::new(statement, self.limits)?,
            chosen.plan.schedule().clone(),
            warnings,
        )
    }

    /// Describes, for people, the candidates that [`plan`](Self::plan) weighs: their estimates, and
    /// why each lost.
    pub fn explain(&self) -> Result<String> {
        Ok(self.final_choice()?.to_string())
    }

    /// Every plan that the planner finds, from the cheapest, with its label and its estimated
    /// cost. It is for the benchmark that checks the planner, and is not a stable interface.
    #[doc(hidden)]
    pub fn alternatives(&self) -> Result<Vec<(String, f64, Plan)>> {
        let choice = self.final_choice()?;
        let plans = choice
            .plans()
            .filter_map(|(label, cost, plan)| Some((label.into(), cost, plan.ok()?)));
        Ok(plans.collect())
    }

    /// All candidates for the tolerance that the job comes to.
    fn final_choice(&self) -> Result<Choice> {
        let (draft, target) = self.settled()?;
        let tolerance = match target {
            Target::Given(tolerance) => tolerance,
            Target::Chosen { largest } => match self.most_precise(&draft, largest) {
                Ok(chosen) => chosen.tolerance,
                Err(_) => Some(precision::LEAST_PRECISION * largest),
            },
        };
        self.choose(&draft, tolerance, self.wish)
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

    fn within_tolerance(&self, draft: &Problem, tolerance: Option<f64>) -> Result<Chosen> {
        let choice = self.choose(draft, tolerance, self.wish)?;
        choice.cheapest().ok_or_else(|| choice.refusal())
    }

    /// The cheapest plan for this tolerance, without the work of saying why there is none.
    fn attempt(&self, draft: &Problem, tolerance: f64, wish: Wish) -> Option<Chosen> {
        self.choose(draft, Some(tolerance), wish).ok()?.cheapest()
    }

    /// The refusal, if the job is in fixed point and only a wider tolerance has a plan.
    fn blame_fixed_point(&self, draft: &Problem, requested: f64) -> Option<Error> {
        let uncapped = self.wish.uncapped(self.limits);
        let widest = two_digits_up(draft.largest_result() / 4.0);
        let is_to_blame = self.takes_fixed_point()
            && requested < widest
            && self.attempt(draft, requested, uncapped).is_none();
        let works = |tolerance| self.attempt(draft, tolerance, self.wish).is_some();
        (is_to_blame && works(widest)).then(|| {
            Error::tolerance(
                requested,
                least_that_works(requested, widest, works),
                draft.advice(),
            )
        })
    }

    /// Whether reals are computed exactly, so that no noise reaches the result.
    fn takes_fixed_point(&self) -> bool {
        (self.wish.hide_plain || self.share_result) && self.wish.admits_rlwe()
    }

    fn choose(&self, draft: &Problem, tolerance: Option<f64>, mut wish: Wish) -> Result<Choice> {
        if self.takes_fixed_point() {
            wish.scheme = wish.scheme.map(|_| Scheme::Bfv);
        }
        planner::choose(self.problem_within(draft, tolerance)?, wish)
    }

    /// The draft under its real tolerance, which is `None` for exact integers.
    fn problem_within(&self, draft: &Problem, tolerance: Option<f64>) -> Result<Problem> {
        let real = tolerance.filter(|&tolerance| tolerance > 0.0 && self.takes_fixed_point());
        let fixed_point = real
            .map(|tolerance| draft.fixed_point_for(tolerance))
            .transpose()?;
        Problem::new(
            Statement {
                tolerance,
                fixed_point,
                ..draft.statement.clone()
            },
            self.limits,
        )
    }

    /// The problem that the planner starts from.
    #[cfg(test)]
    pub(crate) fn problem(&self) -> Result<Problem> {
        let (draft, target) = self.settled()?;
        let tolerance = match target {
            Target::Given(tolerance) => tolerance,
            Target::Chosen { largest } => Some(precision::LEAST_PRECISION * largest),
        };
        self.problem_within(&draft, tolerance)
    }

    /// The draft, and the error that its plan may have.
    fn settled(&self) -> Result<(Problem, Target)> {
        let scheme = self.wish.scheme.filter(|_| !self.takes_fixed_point());
        let exact = self.accuracy == Accuracy::Exact || scheme == Some(Scheme::Bfv);
        let draft = self.draft(exact)?;
        // An entry with a small scale gets its share of its own largest value.
        let levelled = draft.graph[&draft.root].magnitude() * draft.errors.factor;
        let largest = draft.largest_result().min(levelled);
        let largest = if largest > 0.0 { largest } else { 1.0 };
        // A plan's file would read the very largest tolerance as none.
        let given = |tolerance: f64| {
            let is_largest = tolerance == NO_TOLERANCE;
            Target::Given(Some(if is_largest {
                tolerance.next_down()
            } else {
                tolerance
            }))
        };
        let target = match self.accuracy {
            _ if exact => Target::Given(None),
            Accuracy::Within(tolerance) => given(tolerance),
            Accuracy::Relative(share) => given(share * largest),
            _ if draft.is_integral() => Target::Given(None),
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
