//! What every step can do.

use std::fmt;

use cipherblas_base::{Error, Progress, Result};
use cipherblas_formula::problem::Problem;
use cipherblas_formula::product::Product;
use cipherblas_formula::values::Values;

use crate::family::{Public, Value};
use crate::layout::{Input, Layout};
use crate::method::Method;
use crate::parameters::{Key, Parameters};
use crate::stored::encode;

/// What a step can do.
pub trait Operation {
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
    fn memory(&self, context: Context) -> Result<u64>;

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
    fn prepare(&self, context: Context, plain: &mut Values) -> Result<Box<dyn Prepared>>;
}

/// An [`Operation`] that works from a formula's form as a [`Product`].
pub trait ProductStep: fmt::Display + Sized {
    fn computes(product: &Product) -> bool;
    fn algorithm(&self) -> Method;
    fn product_summary(&self) -> &'static str;
    fn product_memory(&self, product: &Product, context: Context) -> Result<u64>;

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

    fn prepare_product(
        &self,
        product: &Product,
        context: Context,
        plain: &mut Values,
    ) -> Result<Box<dyn Prepared>>;
}

/// The error for a step that only a forged plan has.
pub(crate) fn unsuited() -> Error {
    Error::Invalid("a step does not compute the plan's formula".into())
}

pub(crate) fn product_for<Step: ProductStep>(problem: &Problem) -> Result<&Product> {
    problem
        .product
        .as_ref()
        .filter(|product| Step::computes(product))
        .ok_or_else(unsuited)
}

/// The last of a step's `layouts`, if the others are those of the `values` that it is given.
pub(crate) fn result_after(mut layouts: Vec<Layout>, values: &[Layout]) -> Result<Layout> {
    let result = layouts.pop().filter(|_| layouts == values);
    result.ok_or_else(|| Error::Invalid("a step cannot read its input".into()))
}

/// A step that is ready to run for any client.
pub trait Prepared: fmt::Debug + Send + Sync {
    fn method(&self) -> Method;
    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value>;
}

/// What a step sees of its plan.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub problem: &'a Problem,
    pub parameters: &'a Parameters,
    pub keys: &'a [Key],
    pub inputs: &'a [Input],
    pub result: &'a Layout,
}

impl<Step: ProductStep> Operation for Step {
    fn method(&self) -> Method {
        self.algorithm()
    }

    fn summary(&self) -> &'static str {
        self.product_summary()
    }

    fn memory(&self, context: Context) -> Result<u64> {
        self.product_memory(product_for::<Self>(context.problem)?, context)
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
            problem.interface = product.interface.clone();
            problem.errors = product.errors;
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

    fn prepare(&self, context: Context, plain: &mut Values) -> Result<Box<dyn Prepared>> {
        self.prepare_product(product_for::<Self>(context.problem)?, context, plain)
    }
}
