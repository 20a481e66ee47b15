use crate::formula::Formula;
use crate::planner::{self, Choice, Wish};
use crate::problem::{Declared, Problem, Statement};
use crate::{Error, Method, Operand, Plan, Result, Scheme, Security};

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
    public_encryption: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Accuracy {
    Default,
    Exact,
    Within(f64),
}

impl Job {
    /// Parses a formula in numpy's notation, such as `x @ w + b` or `w.T @ x`.
    pub fn new(formula: &str) -> Result<Self> {
        Ok(Self {
            formula: Formula::parse(formula)?,
            operands: Vec::new(),
            accuracy: Accuracy::Default,
            wish: Wish::default(),
            public_encryption: false,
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

    /// Chooses the cheapest plan that meets the accuracy, or says why there is none.
    pub fn plan(&self) -> Result<Plan> {
        self.choose()?.into_plan()
    }

    /// Describes, for people, the candidates that [`plan`](Self::plan) weighs.
    pub fn explain(&self) -> Result<String> {
        Ok(self.choose()?.to_string())
    }

    fn choose(&self) -> Result<Choice> {
        planner::choose(self.problem()?, &self.wish)
    }

    pub(crate) fn problem(&self) -> Result<Problem> {
        let exact = self.accuracy == Accuracy::Exact || self.wish.scheme == Some(Scheme::Bfv);
        let declare = |(name, encrypted, operand): &(String, bool, Operand)| {
            Ok(Declared {
                name: name.clone(),
                encrypted: *encrypted,
                bounds: operand.bounds(name, exact)?,
            })
        };
        // Which norms matter and what the default tolerance is depend on the formula's reading.
        // So it is read once under a stand-in tolerance, and then again in full.
        let mut draft = Problem::new(Statement {
            formula: self.formula.text().into(),
            operands: self.operands.iter().map(declare).collect::<Result<_>>()?,
            tolerance: Some(if let Accuracy::Within(tolerance) = self.accuracy {
                tolerance
            } else {
                1.0
            }),
            public_encryption: self.public_encryption,
        })?;
        for (index, (_, _, operand)) in self.operands.iter().enumerate() {
            let (summed, is_pair) = (draft.summed_lines(index), draft.is_mixed_pair());
            let Declared { bounds, encrypted, .. } = &mut draft.statement.operands[index];
            operand.add_norms(&summed, bounds);
            let is_weights = is_pair && !summed.is_empty() && !*encrypted;
            if is_weights && self.wish.method == Some(Method::Diagonal) {
                bounds.diagonals = operand.diagonals();
            }
        }
        draft.statement.tolerance = match self.accuracy {
            _ if exact => None,
            Accuracy::Within(tolerance) => Some(tolerance),
            _ if draft.is_integral() => None,
            _ => Some(DEFAULT_PRECISION * draft.largest_result()),
        };
        if self.wish.scheme == Some(Scheme::Ckks) && draft.statement.tolerance.is_none() {
            return Err(Error::Invalid(
                "ckks is approximate, and this job is exact; give a tolerance, or use bfv".into(),
            ));
        }
        Problem::new(draft.statement)
    }
}
