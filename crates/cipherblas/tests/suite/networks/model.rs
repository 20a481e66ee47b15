//! Small networks, in the clear and encrypted.

use cipherblas::ndarray::{Array2, ArrayD, Ix2};
use cipherblas::{Ciphertext, Client, Job, Limits, Method, Operand, Plan, Server};

/// Entries that are uniform in ±`limit`.
pub fn uniform(shape: [usize; 2], limit: f64, seed: u64) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || limit * (2.0 * rng.f64() - 1.0))
}

pub fn relu(value: f64) -> f64 {
    value.max(0.0)
}

/// The largest difference, which is infinite if an entry is not a number.
pub fn worst<'a>(
    got: impl IntoIterator<Item = &'a f64>,
    want: impl IntoIterator<Item = &'a f64>,
) -> f64 {
    let [got, want] = [Vec::from_iter(got), Vec::from_iter(want)];
    assert_eq!(got.len(), want.len());
    let errors = got
        .into_iter()
        .zip(want)
        .map(|(got, want)| (got - want).abs());
    errors.fold(0.0, |most, error| {
        if error.is_nan() {
            f64::INFINITY
        } else {
            error.max(most)
        }
    })
}

/// A formula of the encrypted table `x` and of some plain weights.
pub struct Model {
    pub formula: String,
    pub weights: Vec<(&'static str, ArrayD<f64>)>,
    limits: Limits,
}

impl Model {
    pub fn new<const N: usize>(formula: &str, weights: [(&'static str, &Array2<f64>); N]) -> Self {
        Self {
            formula: formula.into(),
            weights: weights
                .map(|(name, data)| (name, data.clone().into_dyn()))
                .into(),
            limits: Limits::default(),
        }
    }

    /// In a ring of this `degree`, with primes of up to this many `bits`.
    pub fn insecure(mut self, degree: usize, bits: u32) -> Self {
        self.limits.insecure_ring = Some((degree, bits));
        self
    }

    pub fn job(&self, x: Operand) -> Job {
        let job = Job::within(&self.formula, self.limits)
            .unwrap()
            .encrypted("x", x)
            .public_bounds();
        self.weights.iter().fold(job, |job, (name, data)| {
            job.plain(name, Operand::like(data))
        })
    }

    pub fn sampled(&self, x: Operand, sample: &Array2<f64>) -> Job {
        self.weights
            .iter()
            .fold(self.job(x).sample("x", sample), |job, (name, data)| {
                job.sample(name, data)
            })
    }

    pub fn start(&self, job: &Job) -> Service {
        let plan = job
            .plan()
            .unwrap_or_else(|error| panic!("{}: {error}", self.formula));
        assert_eq!(plan.method(), Method::Network, "{}", self.formula);
        let builder = self
            .weights
            .iter()
            .fold(Server::builder(&plan), |builder, (name, data)| {
                builder.plain(name, data).unwrap()
            });
        Service {
            server: builder.prepare().unwrap(),
            client: Client::generate(&plan).unwrap(),
            plan,
        }
    }
}

pub struct Service {
    pub plan: Plan,
    pub client: Client,
    pub server: Server,
}

impl Service {
    pub fn reply(&self, x: &Array2<f64>) -> Ciphertext {
        let request = self.client.encrypt("x", x).unwrap();
        let reply = self
            .server
            .eval(self.client.public_keys(), [&request])
            .unwrap();
        let mut file = Vec::new();
        reply.write_to(&mut file).unwrap();
        Ciphertext::read_from(&self.plan, &file[..]).unwrap()
    }

    pub fn result(&self, x: &Array2<f64>) -> Array2<f64> {
        self.client
            .decrypt::<f64, Ix2>(&self.reply(x))
            .unwrap_or_else(|error| panic!("{error}\n{}", self.plan))
    }

    /// Checks that the result for `x` is within the plan's bound of the one that we `want`, and that this meets a `tolerance`.
    pub fn check(&self, x: &Array2<f64>, want: &Array2<f64>, tolerance: f64) {
        let error = worst(&self.result(x), want);
        assert!(error <= self.plan.error_bound(), "{error}\n{:#}", self.plan);
        assert!(self.plan.error_bound() <= tolerance, "{}", self.plan);
    }
}
