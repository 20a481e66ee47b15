//! One formula with its data, under any plan.

use anyhow::{Result, ensure};
use cipherblas::ndarray::Array2;
use cipherblas::{Client, Job, Operand, Plan, Server};
use cipherblas_benches::timed;

/// Seconds for one byte at 1 Gbit/s, and the share of what is done once.
const BYTE: f64 = 8e-9;
const SETUP_SHARE: f64 = 0.01;

pub struct Trial {
    pub formula: &'static str,
    /// Operands from `x` on in the alphabet are encrypted.
    pub operands: Vec<(&'static str, Array2<f64>)>,
    pub want: Array2<f64>,
}

/// The least seconds that each stage took.
#[derive(Clone, Copy)]
pub struct Measured {
    pub setup: f64,
    pub encrypt: f64,
    pub eval: f64,
    pub decrypt: f64,
    pub error: f64,
}

impl Measured {
    /// What the planner minimises by default.
    pub fn cost(&self, plan: &Plan) -> f64 {
        let sizes = plan.sizes();
        let once = self.setup + sizes.keys as f64 * BYTE;
        self.encrypt
            + self.eval
            + self.decrypt
            + (sizes.input + sizes.output) as f64 * BYTE
            + SETUP_SHARE * once
    }
}

impl Trial {
    pub fn job(&self) -> Result<Job> {
        Ok(self.operands.iter().fold(Job::new(self.formula)?, |job, (name, data)| {
            let declare = if *name >= "x" { Job::encrypted } else { Job::plain };
            declare(job, name, Operand::like(data))
        }))
    }

    /// Runs up to 30 times, for about a fifth of a second, and checks every answer.
    pub fn measure(&self, plan: &Plan) -> Result<Measured> {
        let (secret, plain): (Vec<_>, Vec<_>) =
            self.operands.iter().partition(|(name, _)| *name >= "x");
        let ((client, server), setup) = timed(|| {
            let server = plain
                .iter()
                .try_fold(Server::builder(plan), |server, (name, data)| server.plain(name, data));
            anyhow::Ok((Client::generate(plan)?, server?.prepare()?))
        })?;
        let (mut least, mut error, mut spent) = ([f64::INFINITY; 3], 0.0, 0.0);
        for _ in 0..30 {
            let (inputs, encrypt) = timed(|| {
                secret
                    .iter()
                    .map(|(name, data)| client.encrypt(name, data))
                    .collect::<Result<Vec<_>, _>>()
            })?;
            let (reply, eval) = timed(|| server.eval(client.public_keys(), &inputs))?;
            drop(inputs);
            let (got, decrypt): (Array2<f64>, _) = timed(|| client.decrypt(&reply))?;
            let errors = (got - &self.want).abs();
            ensure!(
                errors.iter().all(|&error| error <= plan.error_bound()),
                "the answer breaks its bound"
            );
            error = errors.fold(0.0, |most, error| error.max(most));
            least
                .iter_mut()
                .zip([encrypt, eval, decrypt])
                .for_each(|(least, now)| *least = now.min(*least));
            spent += encrypt + eval + decrypt;
            if spent > 0.2 {
                break;
            }
        }
        let [encrypt, eval, decrypt] = least;
        Ok(Measured { setup, encrypt, eval, decrypt, error })
    }
}
