//! Methods: the ways in which a product can be computed.
//!
//! A method is a module with a [`Proposer`] for the planner and an [`Operation`] for its steps.
//! It is registered here, by a line in [`PROPOSERS`] and a variant of [`Step`].

#[cfg(feature = "additive")]
mod additive;
#[cfg(feature = "rlwe")]
mod blas;
#[cfg(feature = "rlwe")]
mod diagonal;
mod wiring;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::family::{Public, Value};
use crate::planner::{Candidate, Wish};
use crate::problem::Problem;
use crate::schedule::{Key, Layout, Parameters};
use crate::values::Values;
use crate::{Progress, Result};

/// An algorithm for the products of a formula. All but `Blas` and `Diagonal` are for additive
/// schemes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Reduction to floating-point GEMM, after Bae, Cheon, Hanrot, Park and Stehlé.
    Blas,
    /// Diagonals and rotations, after Halevi and Shoup, which suit a few vectors. Naming it lets
    /// a plan state in public which diagonals of a sparse plain factor are empty.
    Diagonal,
    /// Whichever of `Cussen`, `BosCoster` and `Table` needs the fewest additions for the server's
    /// weights. [`Server::method`](crate::Server::method) says which.
    Cheapest,
    /// A ladder for every weight. On a curve, its timing reveals nothing about the weights.
    Schoolbook,
    /// Strassen's recursion over those ladders.
    Strassen,
    /// Cussen's compression of each column, after Ramapragada and Banerjee.
    Cussen,
    /// Bos and Coster's method, which suits few outputs.
    BosCoster,
    /// Subset-sum tables, which suit dense weights.
    Table,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Blas => "blas",
            Self::Diagonal => "diagonal",
            Self::Cheapest => "cheapest",
            Self::Schoolbook => "schoolbook",
            Self::Strassen => "strassen",
            Self::Cussen => "cussen",
            Self::BosCoster => "bos-coster",
            Self::Table => "table",
        })
    }
}

/// Weighs each set of parameters that the wish admits.
pub(crate) type Proposer = fn(&Problem, &Wish) -> Vec<Candidate>;

pub(crate) const PROPOSERS: &[Proposer] = &[
    #[cfg(feature = "rlwe")]
    blas::propose,
    #[cfg(feature = "rlwe")]
    diagonal::propose,
    #[cfg(feature = "additive")]
    additive::propose,
];

/// One step of a plan. Files store a variant by its position, so new ones go at the end, and a
/// feature that is off leaves its variants in place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Step {
    #[cfg(feature = "rlwe")]
    Blas(blas::PlainProduct),
    #[cfg(not(feature = "rlwe"))]
    Blas(Absent),
    #[cfg(feature = "rlwe")]
    Diagonal(diagonal::DiagonalProduct),
    #[cfg(not(feature = "rlwe"))]
    Diagonal(Absent),
    #[cfg(feature = "additive")]
    Additive(additive::AdditiveProduct),
}

/// Holds a variant's place. It has no values, so no file decodes to it.
#[cfg(not(feature = "rlwe"))]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Absent {}

impl Step {
    pub(crate) fn operation(&self) -> &dyn Operation {
        match self {
            #[cfg(feature = "rlwe")]
            Self::Blas(step) => step,
            #[cfg(feature = "rlwe")]
            Self::Diagonal(step) => step,
            #[cfg(not(feature = "rlwe"))]
            Self::Blas(absent) | Self::Diagonal(absent) => match *absent {},
            #[cfg(feature = "additive")]
            Self::Additive(step) => step,
        }
    }
}

/// What a step can do. It prints as one line of a plan's summary.
pub(crate) trait Operation: fmt::Display {
    fn method(&self) -> Method;

    /// The public keys that it uses.
    fn keys(&self, _: &Problem, _: &Parameters) -> Result<Vec<Key>> {
        Ok(Vec::new())
    }

    /// Checks the step against the problem and the layouts of earlier values. Returns the layout
    /// of its own value, and a bound on that value's error. The other methods need this to pass.
    fn audit(
        &self,
        problem: &Problem,
        parameters: &Parameters,
        values: &[Layout],
    ) -> Result<(Layout, f64)>;

    /// Does the work that depends on plain operands alone.
    fn prepare(&self, plain: &Values) -> Result<Box<dyn Prepared>>;
}

/// A step that is ready to run for any client.
pub(crate) trait Prepared: fmt::Debug + Send + Sync {
    fn method(&self) -> Method;
    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value>;
}
