//! The layer that the example serves. Its weights are seeded, so that a client can check answers.

use cipherblas::ndarray::{Array1, Array2};
use cipherblas::{Job, Operand, Plan, Result, Server};

pub const TOLERANCE: f64 = 0.001;
const BATCH: usize = 16;
const FEATURES: usize = 256;
const OUTPUTS: usize = 64;

pub struct Model {
    w: Array2<f64>,
    b: Array1<f64>,
}

impl Model {
    pub fn new() -> Self {
        let mut rng = fastrand::Rng::with_seed(u64::MAX);
        let w = Array2::from_shape_simple_fn((FEATURES, OUTPUTS), || rng.f64() - 0.5);
        let b = Array1::from_shape_simple_fn(OUTPUTS, || rng.f64() - 0.5);
        Self { w, b }
    }

    /// Plans the job, and does the work on the weights that all clients share.
    pub fn prepare(&self) -> Result<(Plan, Server)> {
        let plan = Job::new("x @ w + b")?
            .encrypted("x", Operand::real([BATCH, FEATURES], -1.0..=1.0))
            .plain("w", Operand::like(&self.w))
            .plain("b", Operand::like(&self.b))
            .tolerance(TOLERANCE)
            .plan()?;
        let server = Server::builder(&plan)
            .plain("w", &self.w)?
            .plain("b", &self.b)?
            .prepare()?;
        Ok((plan, server))
    }

    /// Whether every entry of `y` is within the tolerance of the plain answer for `x`.
    pub fn agrees(&self, x: &Array2<f64>, y: &Array2<f64>) -> bool {
        let plain = x.dot(&self.w) + &self.b;
        plain.dim() == y.dim() && (plain - y).iter().all(|error| error.abs() <= TOLERANCE)
    }
}

/// A random input.
pub fn batch(seed: u64) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn((BATCH, FEATURES), || 2.0 * rng.f64() - 1.0)
}
