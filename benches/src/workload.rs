use anyhow::{Result, ensure};
use cipherblas::ndarray::{Array2, Zip};
use cipherblas::{Ciphertext, Client, Job, Operand, Plan, Server};

use crate::timed;

/// A formula with its data, ready to be run again and again.
#[derive(Debug)]
pub struct Workload {
    /// The plan that the planner chose.
    pub plan: Plan,
    client: Client,
    server: Server,
    secret: Vec<(&'static str, Array2<f64>)>,
    want: Array2<f64>,
}

/// The times of one run, and the largest error of its answer.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct Seconds {
    pub encrypt: f64,
    pub eval: f64,
    pub decrypt: f64,
    pub max_error: f64,
}

impl Seconds {
    /// All three stages.
    pub fn total(self) -> f64 {
        self.encrypt + self.eval + self.decrypt
    }
}

impl Workload {
    /// `x @ w + b` with `x` encrypted. It plans from the data, with whatever `options` adds to the job.
    pub fn new([x, w, b]: [&Array2<f64>; 3], options: impl FnOnce(Job) -> Job) -> Result<Self> {
        let job = Job::new("x @ w + b")?.encrypted("x", Operand::like(x));
        let plan = options(job.plain("w", Operand::like(w)).plain("b", Operand::like(b))).plan()?;
        Ok(Self {
            client: Client::generate(&plan)?,
            server: Server::builder(&plan).plain("w", w)?.plain("b", b)?.prepare()?,
            plan,
            secret: vec![("x", x.clone())],
            want: x.dot(w) + b,
        })
    }

    /// `x @ y` with both encrypted.
    pub fn of_two_secrets(
        [x, y]: [&Array2<f64>; 2],
        options: impl FnOnce(Job) -> Job,
    ) -> Result<Self> {
        let job = Job::new("x @ y")?.encrypted("x", Operand::like(x));
        let plan = options(job.encrypted("y", Operand::like(y))).plan()?;
        Ok(Self {
            client: Client::generate(&plan)?,
            server: Server::builder(&plan).prepare()?,
            plan,
            secret: vec![("x", x.clone()), ("y", y.clone())],
            want: x.dot(y),
        })
    }

    /// The client's first stage.
    pub fn encrypt(&self) -> Result<Vec<Ciphertext>> {
        self.secret.iter().map(|(name, data)| Ok(self.client.encrypt(name, data)?)).collect()
    }

    /// The server's stage.
    pub fn eval(&self, inputs: &[Ciphertext]) -> Result<Ciphertext> {
        Ok(self.server.eval(self.client.public_keys(), inputs)?)
    }

    /// The client's last stage.
    pub fn decrypt(&self, reply: &Ciphertext) -> Result<Array2<f64>> {
        Ok(self.client.decrypt(reply)?)
    }

    /// The largest error in `got`. It fails if any entry breaks the plan's promise.
    pub fn check(&self, got: &Array2<f64>) -> Result<f64> {
        let errors = Zip::from(got).and(&self.want).map_collect(|got, want| (got - want).abs());
        let bound = self.plan.error_bound();
        ensure!(errors.iter().all(|&error| error <= bound), "the answer breaks its bound");
        Ok(errors.fold(0.0, |largest, error| error.max(largest)))
    }

    /// Times all three stages, and checks the answer.
    pub fn run(&self) -> Result<Seconds> {
        let (input, encrypt) = timed(|| self.encrypt())?;
        let (reply, eval) = timed(|| self.eval(&input))?;
        let (got, decrypt) = timed(|| self.decrypt(&reply))?;
        Ok(Seconds { encrypt, eval, decrypt, max_error: self.check(&got)? })
    }
}
