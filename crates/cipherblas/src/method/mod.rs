//! Methods: the ways in which a product can be computed.
//!
//! A method is a module with a [`Proposer`] for the planner and an [`Operation`] for its steps.
//! It is registered here, by a line in [`PROPOSERS`] and a variant of [`Step`].

#[cfg(feature = "additive")]
mod additive;
#[cfg(feature = "rlwe")]
mod bicyclic;
#[cfg(feature = "rlwe")]
mod blas;
#[cfg(feature = "rlwe")]
mod coefficients;
#[cfg(feature = "rlwe")]
mod diagonal;
#[cfg(feature = "rlwe")]
mod ending;
#[cfg(feature = "rlwe")]
mod links;
#[cfg(feature = "rlwe")]
mod prices;
#[cfg(feature = "rlwe")]
mod primes;
mod wiring;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::family::{Public, Value};
use crate::planner::{Candidate, Wish};
use crate::problem::Problem;
use crate::schedule::{Key, Layout, Parameters};
use crate::values::Values;
use crate::{Progress, Result};

/// An algorithm for the products of a formula. All but `Blas`, `Diagonal` and `Bicyclic` are for
/// additive schemes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Reduction to floating-point GEMM, after Bae, Cheon, Hanrot, Park and Stehlé, and polynomial
    /// products for thin shapes.
    Blas,
    /// Diagonals and rotations, after Halevi and Shoup, which suit a few vectors. Naming it lets
    /// a plan state in public which diagonals of a sparse plain factor are empty.
    Diagonal,
    /// Bicyclic encoding, after Chen, Yang, Wu, Liu and Feng, for two encrypted factors and for
    /// chains. It takes a product with one plain factor only when it is named.
    Bicyclic,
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
            Self::Bicyclic => "bicyclic",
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

/// The formulas that a method computes.
pub(crate) type Scope = fn(&Problem) -> bool;

pub(crate) const PROPOSERS: &[(Scope, Proposer)] = &[
    #[cfg(feature = "rlwe")]
    (Problem::is_mixed_pair, blas::propose),
    #[cfg(feature = "rlwe")]
    (Problem::is_mixed_pair, diagonal::propose),
    #[cfg(feature = "rlwe")]
    (|_| true, coefficients::propose),
    #[cfg(feature = "rlwe")]
    (|problem| problem.affine.batch == 1, bicyclic::propose),
    #[cfg(feature = "additive")]
    (Problem::is_mixed_pair, additive::propose),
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
    #[cfg(not(feature = "additive"))]
    Additive(Absent),
    #[cfg(feature = "rlwe")]
    Bicyclic(bicyclic::BicyclicProduct),
    #[cfg(feature = "rlwe")]
    Coefficients(coefficients::CoefficientProduct),
}

/// Holds a variant's place. It has no values, so no file decodes to it.
#[cfg(not(all(feature = "rlwe", feature = "additive")))]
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
            #[cfg(not(feature = "additive"))]
            Self::Additive(absent) => match *absent {},
            #[cfg(feature = "rlwe")]
            Self::Bicyclic(step) => step,
            #[cfg(feature = "rlwe")]
            Self::Coefficients(step) => step,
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
