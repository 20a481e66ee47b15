//! Every search that the planner asks for offers.

use cipherblas_formula::problem::Problem;
use cipherblas_formula::product::Product;
use cipherblas_program::step::ProductStep;
#[cfg(feature = "additive")]
use cipherblas_program::step::additive::AdditiveProduct;
#[cfg(feature = "rlwe")]
use cipherblas_program::step::{
    bicyclic::BicyclicProduct, blas::PlainProduct, coefficients::CoefficientProduct,
    diagonal::DiagonalProduct,
};

#[cfg(feature = "additive")]
use super::additive;
use super::offer::Candidate;
#[cfg(feature = "rlwe")]
use super::{bicyclic, blas, coefficients, diagonal, tensor};
use crate::preferences::Preferences;

/// Weighs each set of parameters that the preferences admit.
pub(crate) type Proposer = fn(&Problem, &Preferences) -> Vec<Candidate>;

pub(crate) const PROPOSERS: &[Proposer] = &[
    #[cfg(feature = "rlwe")]
    |problem, preferences| offers::<PlainProduct>(problem, preferences, blas::propose),
    #[cfg(feature = "rlwe")]
    |problem, preferences| offers::<DiagonalProduct>(problem, preferences, diagonal::propose),
    #[cfg(feature = "rlwe")]
    |problem, preferences| {
        offers::<CoefficientProduct>(problem, preferences, coefficients::propose)
    },
    #[cfg(feature = "rlwe")]
    |problem, preferences| offers::<BicyclicProduct>(problem, preferences, bicyclic::propose),
    #[cfg(feature = "rlwe")]
    tensor_offers,
    #[cfg(feature = "additive")]
    |problem, preferences| offers::<AdditiveProduct>(problem, preferences, additive::propose),
];

pub(crate) fn offers<Step: ProductStep>(
    problem: &Problem,
    preferences: &Preferences,
    propose: fn(&Product, &Preferences) -> Vec<Candidate>,
) -> Vec<Candidate> {
    let Some(product) = problem
        .product
        .as_ref()
        .filter(|product| Step::computes(product))
    else {
        return Vec::new();
    };
    let held = problem.plain_bytes() - Step::freed_bytes(product);
    let offers = beside_plain_operands(held, preferences, |preferences| {
        propose(product, preferences)
    });
    offers
        .into_iter()
        .map(|offer| offer.with_errors(product.errors))
        .collect()
}

#[cfg(feature = "rlwe")]
fn tensor_offers(problem: &Problem, preferences: &Preferences) -> Vec<Candidate> {
    beside_plain_operands(problem.plain_bytes(), preferences, |preferences| {
        tensor::propose(problem, preferences)
    })
}

/// A user's cap on memory counts the bytes of plain operands that are `held` while a step is
/// prepared, so the step gets only the rest.
fn beside_plain_operands(
    held: u64,
    preferences: &Preferences,
    propose: impl Fn(&Preferences) -> Vec<Candidate>,
) -> Vec<Candidate> {
    let held = if preferences.caps_memory { held } else { 0 };
    let mut rest = *preferences;
    rest.caps.memory = preferences.caps.memory.saturating_sub(held);
    propose(&rest)
        .into_iter()
        .map(|candidate| candidate.holding(held))
        .collect()
}
