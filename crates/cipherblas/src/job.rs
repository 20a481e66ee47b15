use crate::formula::Formula;
use crate::graph::Labels;
use crate::planner::{self, Choice, Wish, two_digits_up};
use crate::problem::{Declared, Problem, Statement};
use crate::{Error, Goal, Limits, Method, Operand, Plan, Result, Scheme, Security};

/// For reals, the tolerance is this share of the largest possible result unless one is given.
const DEFAULT_PRECISION: f64 = 1.0 / (1 << 18) as f64;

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
    /// It may have `@`, `+`, `-`, `*`, `.T`, numbers, division by a number, powers up to `** 64`,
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
    /// Without it, integers are exact, and reals get 2^-18 of the largest possible result.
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

    /// Caps the server's estimated memory for one client's keys, the prepared operands and the
    /// work of one evaluation on one thread. The stored inputs and result come on top. The default,
    /// and the most, is that of the job's [`Limits`].
    pub fn max_memory_bytes(mut self, bytes: u64) -> Self {
        self.wish.caps.memory = bytes.min(self.limits.memory_bytes);
        self
    }

    /// Chooses the cheapest plan that meets the accuracy, or says why there is none.
    pub fn plan(&self) -> Result<Plan> {
        self.choose().and_then(Choice::into_plan).map_err(|error| match error {
            Error::Limit(_) => self.blame_fixed_point().unwrap_or(error),
            _ => error,
        })
    }

    /// The refusal, if the job is in fixed point and a wider tolerance has a plan.
    fn blame_fixed_point(&self) -> Option<Error> {
        let (draft, requested) = self.settled().ok()?;
        let requested = requested.filter(|_| self.takes_fixed_point())?;
        let plans = |tolerance| self.clone().tolerance(tolerance).choose()?.into_plan();
        let (mut low, mut high) = (requested, two_digits_up(draft.largest_result() / 4.0));
        plans(high).ok()?;
        while high > 1.25 * low {
            let middle = two_digits_up(low.sqrt() * high.sqrt());
            *(if plans(middle).is_ok() { &mut high } else { &mut low }) = middle;
        }
        (high > requested).then(|| Error::tolerance(requested, high))
    }

    /// Whether reals are computed exactly, so that no noise reaches the result.
    fn takes_fixed_point(&self) -> bool {
        (self.wish.hide_plain || self.share_result) && self.wish.admits_rlwe()
    }

    /// Describes, for people, the candidates that [`plan`](Self::plan) weighs: their estimates, and
    /// why each lost.
    pub fn explain(&self) -> Result<String> {
        Ok(self.choose()?.to_string())
    }

    /// Every plan that the planner finds, from the cheapest, with its label and its estimated
    /// cost. It is for the benchmark that checks the planner, and is not a stable interface.
    #[doc(hidden)]
    pub fn alternatives(&self) -> Result<Vec<(String, f64, Plan)>> {
        let choice = self.choose()?;
        let plans =
            choice.plans().filter_map(|(label, cost, plan)| Some((label.into(), cost, plan.ok()?)));
        Ok(plans.collect())
    }

    fn choose(&self) -> Result<Choice> {
        let mut wish = self.wish;
        if self.takes_fixed_point() {
            wish.scheme = wish.scheme.map(|_| Scheme::Bfv);
        }
        planner::choose(self.problem()?, wish)
    }

    pub(crate) fn problem(&self) -> Result<Problem> {
        let (draft, tolerance) = self.settled()?;
        let real = tolerance.filter(|&tolerance| tolerance > 0.0 && self.takes_fixed_point());
        let fixed_point = real.map(|tolerance| draft.fixed_point_for(tolerance)).transpose()?;
        Problem::new(Statement { tolerance, fixed_point, ..draft.statement }, self.limits)
    }

    /// The draft, and the tolerance that the accuracy comes to.
    fn settled(&self) -> Result<(Problem, Option<f64>)> {
        let scheme = self.wish.scheme.filter(|_| !self.takes_fixed_point());
        let exact = self.accuracy == Accuracy::Exact || scheme == Some(Scheme::Bfv);
        let draft = self.draft(exact)?;
        let share = match self.accuracy {
            Accuracy::Relative(share) => share,
            _ => DEFAULT_PRECISION,
        };
        // An entry with a small scale gets its share of its own largest value.
        let levelled = draft.graph[&draft.root].magnitude() * draft.errors.factor;
        let largest = Some(draft.largest_result().min(levelled)).filter(|&largest| largest > 0.0);
        let tolerance = match self.accuracy {
            _ if exact => None,
            Accuracy::Within(tolerance) => Some(tolerance),
            Accuracy::Default if draft.is_integral() => None,
            _ => Some(share * largest.unwrap_or(1.0)),
        };
        if scheme == Some(Scheme::Ckks) && tolerance.is_none() {
            return Err(Error::Invalid(
                "ckks is approximate, and this job is exact; give a tolerance, or use bfv".into(),
            ));
        }
        Ok((draft, tolerance))
    }

    /// The problem under a stand-in tolerance, with those measured bounds that the formula can use.
    fn draft(&self, exact: bool) -> Result<Problem> {
        let declare = |(name, encrypted, operand): &(String, bool, Operand)| {
            let bounds = operand.bounds(name, exact)?;
            Ok(Declared { name: name.clone(), encrypted: *encrypted, bounds })
        };
        let mut statement = Statement {
            formula: self.formula.text().into(),
            operands: self.operands.iter().map(declare).collect::<Result<_>>()?,
            tolerance: Some(1.0),
            public_encryption: self.public_encryption,
            hide_plain: self.wish.hide_plain,
            share_result: self.share_result,
            fixed_point: None,
        };
        let ((graph, root, _), mut summed) =
            (statement.read(self.limits)?, vec![0; self.operands.len()]);
        for (index, axes) in graph.summed_axes(&root) {
            let (operand, declared) = (&self.operands[index].2, &mut statement.operands[index]);
            operand.add_norms(axes, &mut declared.bounds);
            let is_weights = axes != 0 && !declared.encrypted && declared.bounds.shape.len() == 2;
            if is_weights && self.wish.method == Some(Method::Diagonal) && !self.wish.hide_plain {
                declared.bounds.diagonals = operand.diagonals();
            }
            summed[index] = axes;
        }
        let scaled = Some(self.with_measured_scales(statement.clone(), &summed));
        let problem = |statement| Problem::new(statement, self.limits);
        let scaled = scaled.filter(|scaled| !exact && *scaled != statement).map(problem);
        scaled
            .and_then(Result::ok)
            .filter(Problem::is_levelled)
            .map_or_else(|| problem(statement), Ok)
    }

    /// Gives scales to encrypted tables, and then to the plain operands that may meet their columns.
    fn with_measured_scales(&self, mut statement: Statement, summed: &[Labels]) -> Statement {
        let mut lens = Vec::new();
        for encrypted in [true, false] {
            let all = statement.operands.iter_mut().zip(&self.operands).zip(summed);
            for ((declared, (.., operand)), &summed) in
                all.filter(|((of, _), _)| of.encrypted == encrypted)
            {
                let scales = &mut declared.bounds.scales;
                *scales = scales.take().or_else(|| match encrypted {
                    true => operand.measured_column_scales(),
                    false => operand.measured_scales(&lens, summed),
                });
                lens.extend(scales.iter().filter(|_| encrypted).map(|of| of.exponents.len()));
            }
        }
        statement
    }
}
