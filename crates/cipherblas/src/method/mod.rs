//! Methods: the ways in which a product can be computed.
//!
//! A method is a module with a [`Proposer`] for the planner and an [`Operation`] for its steps.
//! It is registered here, by a line in [`METHODS`] and a variant of [`Step`].

mod blas;

use std::fmt;

use cipherblas_rlwe::Params;
use cipherblas_rlwe_matmul::EncryptedMatrix;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::schedule::{Layout, Schedule};
use crate::values::Values;
use crate::{Progress, Result};

/// An algorithm for the products of a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Reduction to floating-point GEMM, after Bae, Cheon, Hanrot, Park and Stehlé.
    Blas,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Blas => "blas",
        })
    }
}

/// An encryption scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scheme {
    /// RLWE with approximate reals.
    Ckks,
    /// RLWE with exact integers.
    Bfv,
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ckks => "ckks",
            Self::Bfv => "bfv",
        })
    }
}

pub(crate) const METHODS: &[(Method, &dyn Proposer)] = &[(Method::Blas, &blas::Search)];

/// One step of a plan. Files store a variant by its position, so new ones go at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Step {
    PlainProduct(blas::PlainProduct),
}

impl Step {
    pub(crate) fn operation(&self) -> &dyn Operation {
        match self {
            Self::PlainProduct(step) => step,
        }
    }
}

/// What a method offers in one ring.
pub(crate) enum Proposal {
    /// A schedule that meets the accuracy, and the estimated seconds that its steps take.
    Meets { schedule: Schedule, seconds: f64 },
    /// The least error that the method can promise, which is infinite if it can promise none.
    Misses { best: f64 },
}

pub(crate) trait Proposer {
    /// The cheapest steps in the ring of `largest`, with a modulus up to its own.
    fn propose(&self, problem: &Problem, largest: Params) -> Proposal;
}

/// What a step can do. It prints as one line of a plan's summary.
pub(crate) trait Operation: fmt::Display {
    fn method(&self) -> Method;

    /// Checks the step against the problem and the layouts of earlier values. Returns the layout
    /// of its own value, and a bound on that value's error.
    fn audit(&self, problem: &Problem, params: Params, values: &[Layout]) -> Result<(Layout, f64)>;

    /// Does the work that depends on plain operands alone.
    fn prepare(
        &self,
        problem: &Problem,
        params: Params,
        plain: &Values,
    ) -> Result<Box<dyn Prepared>>;
}

/// A step that is ready to run for any client.
pub(crate) trait Prepared: fmt::Debug + Send + Sync {
    fn run(&self, values: &[EncryptedMatrix], progress: &Progress) -> Result<EncryptedMatrix>;
}
