use anyhow::{Result, ensure};
use cipherblas::ndarray::Array2;
use cipherblas::{Ciphertext, Client, Job, Operand, Plan, Server, ServerBuilder};

use crate::timing::{Run, largest_error, timed};

/// A formula with its data and its right answer.
#[derive(Debug)]
pub struct Task {
    /// The formula.
    pub formula: &'static str,
    /// The operands by name. Those from `x` on in the alphabet are encrypted.
    pub operands: Vec<(&'static str, Array2<f64>)>,
    /// The plain result.
    pub want: Array2<f64>,
}

fn is_encrypted(name: &str) -> bool {
    name >= "x"
}

impl Task {
    /// Any formula.
    pub fn new(
        formula: &'static str,
        operands: Vec<(&'static str, Array2<f64>)>,
        want: Array2<f64>,
    ) -> Self {
        Self {
            formula,
            operands,
            want,
        }
    }

    /// `x @ w + b`.
    pub fn layer([x, w, b]: [Array2<f64>; 3]) -> Self {
        let want = x.dot(&w) + &b;
        Self::new("x @ w + b", vec![("x", x), ("w", w), ("b", b)], want)
    }

    /// `x @ w`.
    pub fn product([x, w]: [Array2<f64>; 2]) -> Self {
        let want = x.dot(&w);
        Self::new("x @ w", vec![("x", x), ("w", w)], want)
    }

    /// `x @ y`, with both encrypted.
    pub fn of_two_secrets([x, y]: [Array2<f64>; 2]) -> Self {
        let want = x.dot(&y);
        Self::new("x @ y", vec![("x", x), ("y", y)], want)
    }

    /// The first two operands.
    pub fn factors(&self) -> [&Array2<f64>; 2] {
        [&self.operands[0].1, &self.operands[1].1]
    }

    /// The job under both opt-outs, which is how the peers and the papers run theirs.
    pub fn job(&self) -> Result<Job> {
        Ok(self.default_job()?.public_plain().private_result())
    }

    /// The job as users get it, with bounds from the data.
    pub fn default_job(&self) -> Result<Job> {
        Ok(self.operands.iter().fold(
            Job::new(self.formula)?.public_bounds(),
            |job, (name, data)| {
                let declare = if is_encrypted(name) {
                    Job::encrypted
                } else {
                    Job::plain
                };
                declare(job, name, Operand::like(data))
            },
        ))
    }

    /// Plans it with whatever `options` adds to the job, and sets it up.
    pub fn planned(&self, options: impl FnOnce(Job) -> Job) -> Result<Workload<'_>> {
        self.under(options(self.job()?).plan()?)
    }

    /// Plans it as [`planned`](Self::planned) does, but with the default protections.
    pub fn protected(&self, options: impl FnOnce(Job) -> Job) -> Result<Workload<'_>> {
        self.under(options(self.default_job()?).plan()?)
    }

    /// A server for `plan` that has been given the plain operands.
    pub fn builder(&self, plan: &Plan) -> Result<ServerBuilder<'_>> {
        let mut plain = self.operands.iter().filter(|(name, _)| !is_encrypted(name));
        Ok(
            plain.try_fold(Server::builder(plan), |builder, (name, data)| {
                builder.plain(name, data)
            })?,
        )
    }

    /// Makes the keys and prepares the plain operands.
    pub fn under(&self, plan: Plan) -> Result<Workload<'_>> {
        Ok(Workload {
            task: self,
            client: Client::generate(&plan)?,
            server: self.builder(&plan)?.prepare()?,
            plan,
        })
    }
}

/// A task under one plan.
#[derive(Debug)]
pub struct Workload<'a> {
    task: &'a Task,
    /// The plan.
    pub plan: Plan,
    client: Client,
    server: Server,
}

/// The seconds of one run, and the largest error of its answer.
#[derive(Clone, Copy, Debug)]
pub struct Stages {
    pub encrypt: f64,
    pub eval: f64,
    pub decrypt: f64,
    pub error: f64,
}

impl Stages {
    pub fn total(&self) -> f64 {
        self.encrypt + self.eval + self.decrypt
    }
}

impl Workload<'_> {
    /// A workload with these keys and this server, for the encrypted operands of another `task`.
    pub fn for_task<'b>(&self, task: &'b Task) -> Workload<'b> {
        Workload {
            task,
            plan: self.plan.clone(),
            client: self.client.clone(),
            server: self.server.clone(),
        }
    }

    /// The client's first stage.
    pub fn encrypt(&self) -> Result<Vec<Ciphertext>> {
        let secret = self
            .task
            .operands
            .iter()
            .filter(|(name, _)| is_encrypted(name));
        secret
            .map(|(name, data)| Ok(self.client.encrypt(name, data)?))
            .collect()
    }

    /// The server's stage.
    pub fn eval(&self, inputs: &[Ciphertext]) -> Result<Ciphertext> {
        Ok(self.server.eval(self.client.public_keys(), inputs)?)
    }

    /// The client's last stage.
    pub fn decrypt(&self, reply: &Ciphertext) -> Result<Array2<f64>> {
        Ok(self.client.decrypt(reply)?)
    }

    /// Times all three stages. It fails if any entry breaks the plan's promise.
    pub fn stages(&self) -> Result<Stages> {
        let (inputs, encrypt) = timed(|| self.encrypt())?;
        let (reply, eval) = timed(|| self.eval(&inputs))?;
        drop(inputs);
        let (got, decrypt) = timed(|| self.decrypt(&reply))?;
        let error = largest_error(&got, &self.task.want);
        let right = got.dim() == self.task.want.dim() && error <= self.plan.error_bound();
        ensure!(right, "the answer breaks its bound");
        Ok(Stages {
            encrypt,
            eval,
            decrypt,
            error,
        })
    }

    /// A run in which these of its `seconds` count.
    pub(crate) fn run_counting(&self, seconds: impl FnOnce(&Stages) -> f64) -> Result<Run> {
        let stages = self.stages()?;
        let sizes = self.plan.sizes();
        Ok(Run {
            seconds: seconds(&stages),
            error: stages.error,
            keys: sizes.keys,
            traffic: sizes.input + sizes.output,
            security: Some(self.plan.security().bits()),
        })
    }

    /// A run on a new server, in which checking and preparing the plain operands count beside `eval`.
    pub(crate) fn first_run(&self) -> Result<Run> {
        let (server, preparing) = timed(|| anyhow::Ok(self.task.builder(&self.plan)?.prepare()?))?;
        let fresh = Workload {
            server,
            ..self.for_task(self.task)
        };
        fresh.run_counting(|stages| preparing + stages.eval)
    }

    /// A run in which `eval` counts.
    pub(crate) fn run(&self) -> Result<Run> {
        self.run_counting(|stages| stages.eval)
    }
}
