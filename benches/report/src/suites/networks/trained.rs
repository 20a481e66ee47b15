//! Runs an ONNX model on encrypted rows, and checks it against the same network in the clear.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cipherblas::ndarray::{Array2, ArrayD, ArrayView1, Ix1, Ix2};
use cipherblas::{Client, Job, Limits, Operand, Plan, Server};
use cipherblas_onnx::Model;

use super::clear::Network;
use crate::timing::{Run, largest_error, timed};

#[derive(Clone, Copy)]
pub enum Accuracy {
    Promised(f64),
    Measured(f64),
}

impl Accuracy {
    /// The largest error that counts as right. Other rows than the sample's may take twice a measured tolerance.
    pub fn allowed(self) -> f64 {
        match self {
            Self::Promised(tolerance) => tolerance,
            Self::Measured(tolerance) => 2.0 * tolerance,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Protection {
    Default,
    OptedOut,
}

pub struct Trained {
    name: &'static str,
    model: Model,
    /// Its weights, with all but their last axis as rows.
    matrices: Vec<Array2<f64>>,
    clear: Network,
    sample: Array2<f64>,
    limits: Limits,
}

/// A model with its keys and its server, for one table.
pub struct Started<'a> {
    input: &'a str,
    x: ArrayD<f64>,
    want: Array2<f64>,
    /// The largest error that counts as right.
    allowed: f64,
    plan: Plan,
    client: Client,
    server: Server,
}

pub struct Outcome {
    pub run: Run,
    /// The share of the rows whose class is the plain model's, among those that are not marked as uncertain.
    pub agreement: f64,
}

impl Trained {
    pub fn read(
        folder: &Path,
        name: &'static str,
        clear: Network,
        sample: &Array2<f64>,
    ) -> Result<Self> {
        let model = Model::read(&folder.join(name).with_extension("onnx"))?;
        let matrix = |(_, data): &(String, ArrayD<f64>)| {
            let columns = data.shape().last().copied().unwrap_or(1);
            Ok(data.to_shape([data.len() / columns, columns])?.into_owned())
        };
        let matrices = model.weights().iter().map(matrix).collect::<Result<_>>()?;
        Ok(Self {
            name,
            model,
            matrices,
            clear,
            sample: sample.clone(),
            limits: Limits::default(),
        })
    }

    /// It, for a server that may take this many `bytes`.
    pub fn with_memory(mut self, bytes: u64) -> Self {
        self.limits.memory_bytes = bytes;
        self
    }

    pub fn name(&self) -> &str {
        self.name
    }

    pub fn matrices(&self) -> impl Iterator<Item = &Array2<f64>> {
        self.matrices.iter()
    }

    pub fn in_the_clear(&self, x: &Array2<f64>) -> Array2<f64> {
        (self.clear)(x, &self.matrices)
    }

    /// The rows of a `table` in the shape of the model's input.
    fn shaped(&self, table: &Array2<f64>) -> Result<ArrayD<f64>> {
        let mut shape = vec![table.nrows()];
        shape.extend(self.model.inputs()[0].shape[1..].iter().flatten());
        Ok(table.to_shape(shape)?.into_owned())
    }

    /// Plans it for the `table`, and sets it up.
    pub fn start(
        &self,
        table: &Array2<f64>,
        accuracy: Accuracy,
        protection: Protection,
    ) -> Result<Started<'_>> {
        let input = &self.model.inputs()[0].name;
        let x = self.shaped(table)?;
        let weights = self.model.weights();
        let job = Job::within(self.model.formula(), self.limits)?.public_bounds();
        let job = job
            .encrypted(input, Operand::like(&x))
            .sample(input, &self.shaped(&self.sample)?);
        let job = weights.iter().fold(job, |job, (name, data)| {
            job.plain(name, Operand::like(data)).sample(name, data)
        });
        let job = match accuracy {
            Accuracy::Promised(tolerance) => job.tolerance(tolerance),
            Accuracy::Measured(tolerance) => job.measured_tolerance(tolerance),
        };
        let plan = match protection {
            Protection::Default => job.plan()?,
            Protection::OptedOut => job.public_plain().private_result().plan()?,
        };
        let builder = weights
            .iter()
            .try_fold(Server::builder(&plan), |builder, (name, data)| {
                builder.plain(name, data)
            })?;
        Ok(Started {
            input,
            x,
            want: self.in_the_clear(table),
            allowed: accuracy.allowed().min(plan.error_bound()),
            server: builder.prepare()?,
            client: Client::generate(&plan)?,
            plan,
        })
    }
}

fn class(scores: ArrayView1<f64>) -> usize {
    (0..scores.len())
        .max_by(|&one, &other| scores[one].total_cmp(&scores[other]))
        .unwrap_or(0)
}

impl Started<'_> {
    pub fn upload(&self) -> u64 {
        self.plan.sizes().input
    }

    /// Times `eval`. It fails if any score is wrong.
    pub fn run(&self) -> Result<Outcome> {
        let request = self.client.encrypt(self.input, &self.x)?;
        let (reply, seconds) =
            timed(|| anyhow::Ok(self.server.eval(self.client.public_keys(), [&request])?))?;
        // A pipeline gives its labels before its scores.
        let mut answers = self.client.decrypt_all([&reply])?;
        let scores = answers
            .pop()
            .context("there is no result")?
            .into_array::<f64, Ix2>()?;
        let error = largest_error(&scores, &self.want);
        ensure!(error <= self.allowed, "the scores err by {error:.1e}");

        let (uncertain, classes) = match answers.pop() {
            Some(labels) => (
                labels.uncertain_rows(),
                Vec::from_iter(
                    labels
                        .into_array::<i64, Ix1>()?
                        .mapv(|label| label as usize),
                ),
            ),
            None => (Vec::new(), scores.rows().into_iter().map(class).collect()),
        };
        let certain = Vec::from_iter((0..classes.len()).filter(|row| !uncertain.contains(row)));
        let agreeing = certain
            .iter()
            .filter(|&&row| classes[row] == class(self.want.row(row)))
            .count();
        let sizes = self.plan.sizes();
        Ok(Outcome {
            run: Run {
                seconds,
                error,
                keys: sizes.keys,
                traffic: sizes.input + sizes.output,
                security: Some(self.plan.security().bits()),
            },
            agreement: agreeing as f64 / certain.len() as f64,
        })
    }
}
