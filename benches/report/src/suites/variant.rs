//! A formula on random operands, for the suites that compare jobs with each other.

use anyhow::{Result, ensure};
use cipherblas::ndarray::{ArrayD, Axis};
use cipherblas::{Client, Job, Operand, Plan, Reference, Server};

use crate::data;
use crate::timing::{Run, largest_error, timed};

/// A formula, its operands and its options.
pub(super) struct Variant {
    formula: &'static str,
    operands: Vec<(&'static str, ArrayD<f64>)>,
    options: fn(Job) -> Job,
}

fn is_encrypted(name: &str) -> bool {
    name >= "x"
}

pub(super) fn variant(formula: &'static str, shapes: &[(&'static str, &[usize])]) -> Variant {
    let operand = |(seed, &(name, shape)): (u64, &(&'static str, &[usize]))| {
        let entries = data::reals(seed, [1, shape.iter().product()], 1.0);
        (
            name,
            entries
                .into_shape_with_order(shape)
                .expect("the length fits"),
        )
    };
    Variant {
        formula,
        operands: (1..).zip(shapes).map(operand).collect(),
        options: |job| job.tolerance(1e-3),
    }
}

impl Variant {
    pub(super) fn with(self, options: fn(Job) -> Job) -> Self {
        Self { options, ..self }
    }

    pub(super) fn mapped(mut self, change: impl Fn(&ArrayD<f64>) -> ArrayD<f64>) -> Self {
        self.operands
            .iter_mut()
            .for_each(|(_, data)| *data = change(data));
        self
    }

    pub(super) fn plan(&self) -> Result<Plan> {
        let mut job = Job::new(self.formula)?.public_bounds().requests(1);
        for (name, data) in &self.operands {
            let declare = if is_encrypted(name) {
                Job::encrypted
            } else {
                Job::plain
            };
            let is_stochastic = data.ndim() == 2
                && data
                    .abs()
                    .sum_axis(Axis(0))
                    .iter()
                    .all(|sum| (sum - 1.0).abs() < 1e-12);
            let operand = Operand::like(data);
            job = declare(
                job,
                name,
                if is_stochastic {
                    operand.column_one_norm(1.0)
                } else {
                    operand
                },
            );
        }
        Ok((self.options)(job).plan()?)
    }

    /// All stages but making the keys.
    pub(super) fn run(&self, plan: &Plan) -> Result<Run> {
        let client = Client::generate(plan)?;
        let (reply, seconds) = timed(|| {
            let mut server = Server::builder(plan);
            let mut inputs = Vec::new();
            for (name, data) in &self.operands {
                if is_encrypted(name) {
                    inputs.push(client.encrypt(name, data)?);
                } else {
                    server = server.plain(name, data)?;
                }
            }
            server.prepare()?.eval(client.public_keys(), &inputs)
        })?;
        let mut operands = self.operands.iter();
        let reference = operands.try_fold(Reference::new(plan), |reference, (name, data)| {
            reference.operand(name, data)
        })?;
        let (is_right, decrypting) = if plan.is_exact() {
            let (got, seconds): (ArrayD<i64>, _) = timed(|| client.decrypt(&reply))?;
            (
                got == reference.evaluate::<i64, cipherblas::ndarray::IxDyn>()?,
                seconds,
            )
        } else {
            let (got, seconds): (ArrayD<f64>, _) = timed(|| client.decrypt(&reply))?;
            let want: ArrayD<f64> = reference.evaluate()?;
            (largest_error(&got, &want) <= plan.error_bound(), seconds)
        };
        ensure!(is_right, "the answer of {} breaks its bound", self.formula);
        let sizes = plan.sizes();
        Ok(Run {
            seconds: seconds + decrypting,
            traffic: sizes.input + sizes.output,
            ..Run::default()
        })
    }
}
