//! Every kind of step.

use serde::{Deserialize, Serialize};

#[cfg(feature = "additive")]
use super::additive;
use super::operation::Operation;
#[cfg(feature = "rlwe")]
use super::{bicyclic, blas, coefficients, diagonal, tensor};

/// One step of a plan. Files store a variant by its position, so new ones go at the end, and a
/// feature that is off leaves its variants in place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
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
    #[cfg(feature = "rlwe")]
    Tensor(tensor::TensorProgram),
}

/// Holds a variant's place. It has no values, so no file decodes to it.
#[cfg(not(all(feature = "rlwe", feature = "additive")))]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Absent {}

impl Step {
    pub fn operation(&self) -> &dyn Operation {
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
            #[cfg(feature = "rlwe")]
            Self::Tensor(step) => step,
        }
    }
}

#[cfg(feature = "rlwe")]
impl From<blas::PlainProduct> for Step {
    fn from(step: blas::PlainProduct) -> Self {
        Self::Blas(step)
    }
}

#[cfg(feature = "rlwe")]
impl From<diagonal::DiagonalProduct> for Step {
    fn from(step: diagonal::DiagonalProduct) -> Self {
        Self::Diagonal(step)
    }
}

#[cfg(feature = "rlwe")]
impl From<coefficients::CoefficientProduct> for Step {
    fn from(step: coefficients::CoefficientProduct) -> Self {
        Self::Coefficients(step)
    }
}

#[cfg(feature = "rlwe")]
impl From<bicyclic::BicyclicProduct> for Step {
    fn from(step: bicyclic::BicyclicProduct) -> Self {
        Self::Bicyclic(step)
    }
}

#[cfg(feature = "additive")]
impl From<additive::AdditiveProduct> for Step {
    fn from(step: additive::AdditiveProduct) -> Self {
        Self::Additive(step)
    }
}
