//! What a plan computes, by which methods, and how accurately.

use cipherblas_base::{Error, Result, Security};
use cipherblas_formula::source::Adjustment;
use cipherblas_program::method::Method;
use cipherblas_program::scheme::Scheme;
use ndarray::ArrayD;

use super::checked::Plan;

impl Plan {
    /// Refuses the plan if its security is below `level`.
    pub fn require_security(self, level: Security) -> Result<Self> {
        if self.security() < level {
            let found = self.security().bits();
            let required = level.bits();
            return Err(Error::Mismatch(format!(
                "the plan gives {found}-bit security, but {required} bits are required; ask for a stronger plan"
            )));
        }
        Ok(self)
    }

    /// Refuses the plan if its error bound is above `tolerance`. Zero requires an exact plan.
    pub fn require_tolerance(self, tolerance: f64) -> Result<Self> {
        if self.error_bound() <= tolerance {
            return Ok(self);
        }
        Err(Error::Mismatch(format!(
            "the plan's error bound is {:.2e}, but at most {tolerance:?} is required; ask for a tighter plan",
            self.error_bound()
        )))
    }

    /// The largest error in any entry of any result, for any data inside the declared bounds.
    ///
    /// It fails with probability at most 2^-40 in each evaluation. It is 0 for an exact plan.
    ///
    /// A result whose last steps have no bounded slope, such as a quotient, gets a [bound of its own](crate::Answer::error_bound)
    /// when it is decrypted. This one then holds for the values that those steps start from.
    pub fn error_bound(&self) -> f64 {
        self.program()
            .error_bound()
            .max(self.source().finish.rounding())
    }

    /// The error bound of each entry, in an array that broadcasts to the result. Entries differ where
    /// an operand has limits for its columns (`Operand::column_limits`).
    pub fn error_bounds(&self) -> ArrayD<f64> {
        if self.source().stages.closing.is_some() {
            return ndarray::arr0(self.error_bound()).into_dyn();
        }
        let scales = self.source().targets[0].scales();
        let largest = scales.fold(0.0, |largest, scale| scale.max(largest));
        scales.mapv_into(|scale| scale / largest * self.error_bound())
    }

    /// Whether the result is exact integers.
    pub fn is_exact(&self) -> bool {
        let source = self.source();
        source.statement.tolerance.is_none()
            && source
                .finish
                .outcomes
                .iter()
                .all(|outcome| outcome.is_integer)
    }

    /// The algorithm for the product, or [`Method::Tensor`] if the formula is computed node by node.
    pub fn method(&self) -> Method {
        self.program().headline().0
    }

    /// The algorithm of each product, in the order in which they run. Under [`Method::Tensor`], each
    /// has its own.
    pub fn product_methods(&self) -> Vec<Method> {
        self.program()
            .steps
            .iter()
            .filter_map(|step| step.note.method)
            .collect()
    }

    /// The number of results. A formula has several if it lists them with commas.
    pub fn results(&self) -> usize {
        self.source().stages.results.len()
    }

    /// The number of ciphertexts that the server returns. The client may compute several results from one, or one from
    /// several.
    pub fn replies(&self) -> usize {
        self.program().results.len()
    }

    /// The encryption scheme. Reals in fixed point are under BFV.
    pub fn scheme(&self) -> Scheme {
        self.family().scheme(self.source().computes_integers())
    }

    /// The ring degree N, for a scheme that has one.
    pub fn ring_degree(&self) -> Option<usize> {
        self.family().ring().map(|(degree, _)| degree)
    }

    /// The bits of all moduli that are used with the secret, for a scheme that has a ring.
    pub fn log_q(&self) -> Option<u32> {
        self.family().ring().map(|(_, log_q)| log_q)
    }

    /// The formula, as it was written. A client that is sent a plan can check it here.
    pub fn formula(&self) -> &str {
        &self.source().statement.formula
    }

    /// The declared shape of the operand `name`, if the plan has one of that name.
    pub fn operand_shape(&self, name: &str) -> Option<&[usize]> {
        let index = self.source().statement.find(name).ok()?;
        Some(&self.source().operand(index).bounds.shape)
    }

    /// Whether each row of the result comes from the same row of the encrypted table `name` and
    /// from no other, so that it can go in row blocks. All such operands need as many rows.
    ///
    /// A vector has no rows to cut, so it never does, and nor does a table that meets one.
    pub fn is_row_wise(&self, name: &str) -> bool {
        let source = self.source();
        let operand = source.statement.find(name).ok();
        let along_rows = || source.free.iter().filter(|free| free.result == 0);
        along_rows().any(|free| Some(free.operand) == operand && free.axis == 0)
            && along_rows().all(|free| source.operand(free.operand).bounds.shape.len() > 1)
    }

    /// The operands whose last axis is the first reply's last axis, so that their columns keep their
    /// meaning in it: `x` in `x.T @ x`, and `w` and `b` in `x @ w + b`.
    pub fn column_sources(&self) -> impl Iterator<Item = &str> {
        let source = self.source();
        let target = &source.targets[0];
        let last = target.shape.len().checked_sub(1);
        let sources = last
            .into_iter()
            .flat_map(|last| source.graph.column_sources(&target.written, last));
        let is_given = |&operand: &usize| match source.stages.openings.get(operand) {
            Some(Some(opening)) => opening.keeps_columns,
            Some(None) => !source.operand(operand).any_size,
            None => false,
        };
        sources
            .filter(is_given)
            .map(|operand| &source.operand(operand).name[..])
    }

    /// Refuses `adjustments` that could take an error past the `accepted` one, or else past the plan's tolerance.
    pub(crate) fn check_widened(
        &self,
        adjustments: &[Adjustment],
        accepted: Option<f64>,
    ) -> Result<()> {
        let source = self.source();
        let bounds = self.program().results.iter().map(|reply| reply.error_bound);
        source.check_widened(
            bounds,
            adjustments,
            accepted.or(source.statement.given_tolerance()),
        )
    }
}
