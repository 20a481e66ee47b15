//! Every method that the planner asks for offers.

use cipherblas_formula::error_budget::ErrorBudget;
use cipherblas_formula::product::Product;
use cipherblas_passes::Problem;
use cipherblas_program::ops;

use super::offer::Candidate;
use super::ops::{ProductTask, Task};
use crate::preferences::Preferences;

/// Weighs each set of parameters that the preferences admit.
pub(crate) type Proposer = fn(&Problem, &Preferences) -> Vec<Candidate>;

/// The place of the networks among the [`PROPOSERS`].
pub(crate) const NETWORK: Option<usize> = if cfg!(feature = "rlwe") {
    Some(5)
} else {
    None
};

pub(crate) const PROPOSERS: &[Proposer] = &[
    #[cfg(feature = "rlwe")]
    |problem, preferences| CP_MM.offers(problem, preferences),
    #[cfg(feature = "rlwe")]
    |problem, preferences| DIAGONAL.offers(problem, preferences),
    #[cfg(feature = "rlwe")]
    |problem, preferences| COEFFICIENTS.offers(problem, preferences),
    #[cfg(feature = "rlwe")]
    |problem, preferences| BICYCLIC.offers(problem, preferences),
    #[cfg(feature = "rlwe")]
    |problem, preferences| {
        if problem.needs_a_network() {
            return Vec::new();
        }
        let held = problem.source.plain_bytes();
        let propose = if problem.statement().uses_kept_data() {
            super::kept::propose
        } else {
            super::tables::propose
        };
        offers(problem, preferences, problem.error_budget(), held, &propose)
    },
    #[cfg(feature = "rlwe")]
    |problem, preferences| {
        // The op counts the roundings of its plain parts itself.
        let errors = problem.source.error_budget(0, 1.0, 0.0);
        offers(
            problem,
            preferences,
            errors,
            problem.source.plain_bytes(),
            &super::network::propose,
        )
    },
    #[cfg(feature = "additive")]
    |problem, preferences| ADDITIVE.offers(problem, preferences),
];

/// A method whose one op computes a whole product of inputs.
struct ProductMethod {
    computes: fn(&Product) -> bool,
    /// The bytes of a plain operand that the op frees as it prepares them.
    freed_bytes: fn(&Product) -> u64,
    propose: fn(ProductTask) -> Vec<Candidate>,
    reads_kept_data: bool,
}

#[cfg(feature = "rlwe")]
const CP_MM: ProductMethod = ProductMethod {
    computes: ops::cp_mm::CpMm::computes,
    freed_bytes: |_| 0,
    propose: super::cp_mm::propose,
    reads_kept_data: false,
};

#[cfg(feature = "rlwe")]
const DIAGONAL: ProductMethod = ProductMethod {
    computes: ops::diagonal::Diagonal::computes,
    freed_bytes: |_| 0,
    propose: super::diagonal::propose,
    reads_kept_data: false,
};

#[cfg(feature = "rlwe")]
const COEFFICIENTS: ProductMethod = ProductMethod {
    computes: ops::coefficients::Coefficients::computes,
    freed_bytes: ops::coefficients::Coefficients::freed_bytes,
    propose: super::coefficients::propose,
    reads_kept_data: false,
};

#[cfg(feature = "rlwe")]
const BICYCLIC: ProductMethod = ProductMethod {
    computes: ops::bicyclic::Bicyclic::computes,
    freed_bytes: |_| 0,
    propose: super::bicyclic::propose,
    reads_kept_data: false,
};

#[cfg(feature = "additive")]
const ADDITIVE: ProductMethod = ProductMethod {
    computes: ops::additive::Additive::computes,
    freed_bytes: |_| 0,
    propose: super::additive::propose,
    reads_kept_data: true,
};

impl ProductMethod {
    fn offers(&self, problem: &Problem, preferences: &Preferences) -> Vec<Candidate> {
        let mut forms = problem.product.iter().chain(&problem.unstacked);
        let may_read = (self.reads_kept_data || !problem.statement().uses_kept_data())
            && !problem.needs_a_network();
        let Some(found) = forms.find(|found| may_read && (self.computes)(&found.product)) else {
            return Vec::new();
        };
        let product = &found.product;
        let errors = problem
            .source
            .error_budget(0, product.factor, product.rounding);
        let held = problem.source.plain_bytes() - (self.freed_bytes)(product);
        offers(problem, preferences, errors, held, &|task| {
            (self.propose)(ProductTask { task, found })
        })
    }
}

/// A user's cap on memory counts the bytes of plain operands that are `held` while the ops are
/// prepared, so those get only the rest.
fn offers<'a>(
    problem: &'a Problem,
    preferences: &Preferences,
    errors: ErrorBudget,
    held: u64,
    propose: &dyn Fn(Task<'a>) -> Vec<Candidate>,
) -> Vec<Candidate> {
    let held = if preferences.caps_memory { held } else { 0 };
    let mut task = Task {
        problem,
        preferences: *preferences,
        tolerance: problem.allowed_error(errors),
    };
    task.preferences.caps.memory = preferences.caps.memory.saturating_sub(held);
    let candidates = propose(task).into_iter();
    candidates
        .map(|candidate| candidate.holding(held).with_errors(errors))
        .collect()
}
