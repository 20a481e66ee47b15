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
mod overflow;
#[cfg(feature = "rlwe")]
mod prices;
#[cfg(feature = "rlwe")]
mod primes;
#[cfg(feature = "rlwe")]
mod tensor;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::family::{Public, Value};
use crate::planner::{Candidate, Wish};
use crate::problem::Problem;
use crate::product::Product;
use crate::schedule::{Key, Layout, Parameters, Schedule};
use crate::stored::encode;
use crate::values::Values;
use crate::{Error, Progress, Result};

/// An algorithm for the products of a formula. Those from `Cheapest` on are for additive schemes.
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
    /// Each axis in some bits of a slot's number, with diagonals for plain matrices. It computes
    /// every formula, where the others compute one chain of matrix products plus a plain term.
    Tensor,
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
            Self::Tensor => "tensor",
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
    offers::<blas::PlainProduct>,
    #[cfg(feature = "rlwe")]
    offers::<diagonal::DiagonalProduct>,
    #[cfg(feature = "rlwe")]
    offers::<coefficients::CoefficientProduct>,
    #[cfg(feature = "rlwe")]
    offers::<bicyclic::BicyclicProduct>,
    #[cfg(feature = "rlwe")]
    tensor_offers,
    #[cfg(feature = "additive")]
    offers::<additive::AdditiveProduct>,
];

fn offers<Step: ProductStep>(problem: &Problem, wish: &Wish) -> Vec<Candidate> {
    let Some(product) = problem
        .product
        .as_ref()
        .filter(|product| Step::computes(product))
    else {
        return Vec::new();
    };
    let held = problem.plain_bytes() - Step::freed_bytes(product);
    let offers = beside_plain_operands(held, wish, |wish| Step::propose(product, wish));
    offers
        .into_iter()
        .map(|offer| offer.with_errors(product.errors))
        .collect()
}

#[cfg(feature = "rlwe")]
fn tensor_offers(problem: &Problem, wish: &Wish) -> Vec<Candidate> {
    beside_plain_operands(problem.plain_bytes(), wish, |wish| {
        tensor::propose(problem, wish)
    })
}

/// A user's cap on memory counts the bytes of plain operands that are `held` while a step is
/// prepared, so the step gets only the rest.
fn beside_plain_operands(
    held: u64,
    wish: &Wish,
    propose: impl Fn(&Wish) -> Vec<Candidate>,
) -> Vec<Candidate> {
    let held = if wish.caps_memory { held } else { 0 };
    let mut rest = *wish;
    rest.caps.memory = wish.caps.memory.saturating_sub(held);
    propose(&rest)
        .into_iter()
        .map(|candidate| candidate.holding(held))
        .collect()
}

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
    #[cfg(feature = "rlwe")]
    Tensor(tensor::TensorProgram),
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
            #[cfg(feature = "rlwe")]
            Self::Tensor(step) => step,
        }
    }
}

/// What a step can do.
pub(crate) trait Operation {
    fn method(&self) -> Method;

    /// What it does, in plain words, for a plan's summary.
    fn summary(&self) -> &'static str;

    /// Its settings, for experts.
    fn describe(&self, problem: &Problem, parameters: &Parameters) -> String;

    /// What loading derives from the step and does not store, as bytes to compare.
    fn derived(&self, problem: &Problem, parameters: &Parameters) -> Result<Vec<u8>>;

    /// The public keys that it uses.
    fn keys(&self, problem: &Problem, parameters: &Parameters) -> Result<Vec<Key>>;

    /// An estimate of the server's memory for the keys, the prepared operands and one evaluation.
    fn memory(&self, problem: &Problem, schedule: &Schedule) -> Result<u64>;

    /// Gives the problem the interface and the errors that go with this step.
    fn adapt(&self, problem: &mut Problem);

    /// Checks the step against the problem and the layouts of earlier values. Returns the layout
    /// of its own value, and a bound on that value's error. The other methods need this to pass.
    fn audit(
        &self,
        problem: &Problem,
        parameters: &Parameters,
        values: &[Layout],
    ) -> Result<(Layout, f64)>;

    /// Does the work that depends on plain operands alone.
    fn prepare(&self, plain: &mut Values) -> Result<Box<dyn Prepared>>;
}

/// An [`Operation`] that works from a formula's form as a [`Product`].
trait ProductStep: fmt::Display + Sized {
    fn computes(product: &Product) -> bool;
    fn propose(product: &Product, wish: &Wish) -> Vec<Candidate>;
    fn into_step(self) -> Step;
    fn algorithm(&self) -> Method;
    fn product_summary(&self) -> &'static str;
    fn product_memory(&self, product: &Product, schedule: &Schedule) -> Result<u64>;

    /// The bytes of a plain operand that it frees as it prepares them, if it is given them.
    fn freed_bytes(_: &Product) -> u64 {
        0
    }

    fn product_keys(&self, _: &Product, _: &Parameters) -> Result<Vec<Key>> {
        Ok(Vec::new())
    }

    /// The layouts of the inputs and then of the result, and the bound on the result's error.
    fn check(
        &self,
        product: &Product,
        parameters: &Parameters,
        inputs: &[Layout],
    ) -> Result<(Vec<Layout>, f64)>;

    fn prepare_product(&self, product: &Product, plain: &mut Values) -> Result<Box<dyn Prepared>>;

    fn schedule(
        self,
        product: &Product,
        parameters: Parameters,
        layouts: impl Into<Vec<Layout>>,
    ) -> Result<Schedule> {
        let keys = self.product_keys(product, &parameters)?;
        Ok(Schedule::of_one_step(
            &product.interface,
            parameters,
            (self.into_step(), keys),
            layouts,
        ))
    }
}

/// The error for a step that only a forged plan has.
fn unsuited() -> Error {
    Error::Invalid("a step does not compute the plan's formula".into())
}

fn product_for<Step: ProductStep>(problem: &Problem) -> Result<&Product> {
    problem
        .product
        .as_ref()
        .filter(|product| Step::computes(product))
        .ok_or_else(unsuited)
}

impl<Step: ProductStep> Operation for Step {
    fn method(&self) -> Method {
        self.algorithm()
    }

    fn summary(&self) -> &'static str {
        self.product_summary()
    }

    fn memory(&self, problem: &Problem, schedule: &Schedule) -> Result<u64> {
        self.product_memory(product_for::<Self>(problem)?, schedule)
    }

    fn describe(&self, _: &Problem, _: &Parameters) -> String {
        self.to_string()
    }

    fn derived(&self, problem: &Problem, _: &Parameters) -> Result<Vec<u8>> {
        let product = product_for::<Self>(problem)?;
        let sources = product.factors.iter().map(|factor| {
            factor
                .source
                .map(|source| (source.input, source.copy, source.transposed))
        });
        encode(&(&product.lens, product.batch, Vec::from_iter(sources)))
    }

    fn keys(&self, problem: &Problem, parameters: &Parameters) -> Result<Vec<Key>> {
        self.product_keys(product_for::<Self>(problem)?, parameters)
    }

    fn adapt(&self, problem: &mut Problem) {
        if let Some(product) = &problem.product {
            (problem.interface, problem.errors) = (product.interface.clone(), product.errors);
        }
    }

    fn audit(
        &self,
        problem: &Problem,
        parameters: &Parameters,
        values: &[Layout],
    ) -> Result<(Layout, f64)> {
        let (layouts, bound) = self.check(product_for::<Self>(problem)?, parameters, values)?;
        Ok((result_after(layouts, values)?, bound))
    }

    fn prepare(&self, plain: &mut Values) -> Result<Box<dyn Prepared>> {
        let plan = plain.plan.clone();
        self.prepare_product(product_for::<Self>(plan.problem())?, plain)
    }
}

/// The last of a step's `layouts`, if the others are those of the `values` that it is given.
fn result_after(mut layouts: Vec<Layout>, values: &[Layout]) -> Result<Layout> {
    let result = layouts.pop().filter(|_| layouts == values);
    result.ok_or_else(|| Error::Invalid("a step cannot read its input".into()))
}

/// A step that is ready to run for any client.
pub(crate) trait Prepared: fmt::Debug + Send + Sync {
    fn method(&self) -> Method;
    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value>;
}
