//! Keeps tables and asks questions about them, with only bytes between the two sides.

use cipherblas::ndarray::{ArrayD, ArrayRef, Dimension};
use cipherblas::{
    Answer, Ciphertext, Client, Element, Job, Kept, Operand, Plan, PublicKeys, Result, Server,
};

use crate::harness::{assert_within_bounds, stored};

pub fn reloaded(kept: &Kept) -> Kept {
    Kept::read_from(&stored(|bytes| kept.write_to(bytes))[..]).unwrap()
}

/// The job that stores a table of reals in -1..1 with this shape.
pub fn storing(shape: &[usize], depth: u32) -> Job {
    Job::new("x")
        .unwrap()
        .encrypted("x", Operand::real(shape, -1.0..=1.0))
        .keep(depth)
}

/// A plan that stores data, and the holder of its key.
pub struct Store {
    pub plan: Plan,
    pub client: Client,
}

impl Store {
    pub fn new(job: Job) -> Self {
        let plan = job.plan().unwrap();
        Self {
            client: Client::generate(&plan).unwrap(),
            plan,
        }
    }

    pub fn keep<T: Element>(&self, data: &ArrayRef<T, impl Dimension>) -> Kept {
        reloaded(&self.client.keep("x", data).unwrap())
    }

    pub fn ask(&self, formula: &str) -> Question<'_> {
        Question {
            store: self,
            job: Job::new(formula).unwrap(),
            kept: Vec::new(),
            fresh: Vec::new(),
            plain: Vec::new(),
        }
    }
}

#[derive(Clone)]
pub struct Question<'a> {
    store: &'a Store,
    pub job: Job,
    kept: Vec<(&'a str, Kept)>,
    fresh: Vec<(&'a str, ArrayD<f64>)>,
    plain: Vec<(&'a str, ArrayD<f64>)>,
}

impl<'a> Question<'a> {
    pub fn on(mut self, name: &'a str, kept: &Kept) -> Self {
        self.job = self.job.encrypted(name, Operand::kept(kept).unwrap());
        self.kept.push((name, kept.clone()));
        self
    }

    pub fn fresh(mut self, name: &'a str, data: &ArrayRef<f64, impl Dimension>) -> Self {
        self.job = self
            .job
            .encrypted(name, Operand::like(data))
            .public_bounds();
        self.fresh.push((name, data.to_owned().into_dyn()));
        self
    }

    pub fn plain(mut self, name: &'a str, data: &ArrayRef<f64, impl Dimension>) -> Self {
        self.job = self.job.plain(name, Operand::like(data));
        self.plain.push((name, data.to_owned().into_dyn()));
        self
    }

    pub fn with(self, options: impl FnOnce(Job) -> Job) -> Self {
        Self {
            job: options(self.job),
            ..self
        }
    }

    pub fn start(&self) -> Result<Session<'a>> {
        let plan = self.job.plan()?;
        let secret = stored(|bytes| self.store.client.write_secret_key(bytes));
        let client = Client::reuse_secret_key(&plan, &secret[..])?;
        let theirs = Plan::read_from(&stored(|bytes| plan.write_to(bytes))[..])?
            .accept_public_plain()
            .accept_client_steps();
        let keys = PublicKeys::read_from(
            &theirs,
            &stored(|bytes| client.public_keys().write_to(bytes))[..],
        )?;
        let builder = self
            .plain
            .iter()
            .try_fold(Server::builder(&theirs), |builder, (name, data)| {
                builder.plain(name, data)
            })?;
        let mut operands = self.kept.clone();
        for (name, data) in &self.fresh {
            operands.push((name, reloaded(&client.keep(name, data)?)));
        }
        Ok(Session {
            server: builder.prepare()?,
            plan,
            client,
            keys,
            operands,
        })
    }

    /// Checks each entry against its bound, and gives the largest of those.
    #[track_caller]
    pub fn check(&self, want: &ArrayRef<f64, impl Dimension>) -> f64 {
        let session = self.start().unwrap();
        session.check(&session.operands(), want)
    }

    /// The results of a plan that keeps them.
    pub fn keep(&self) -> Kept {
        let session = self.start().unwrap();
        reloaded(
            &session
                .server
                .keep(&session.keys, &session.operands())
                .unwrap(),
        )
    }
}

/// Both sides of one question.
pub struct Session<'a> {
    pub plan: Plan,
    pub client: Client,
    pub server: Server,
    pub keys: PublicKeys,
    operands: Vec<(&'a str, Kept)>,
}

impl Session<'_> {
    /// Those that it was planned for.
    pub fn operands(&self) -> Vec<(&str, &Kept)> {
        self.operands
            .iter()
            .map(|(name, kept)| (*name, kept))
            .collect()
    }

    pub fn answers(&self, operands: &[(&str, &Kept)]) -> Result<Vec<Answer>> {
        let replies = self.server.answer(&self.keys, operands)?;
        let reload = |reply: &Ciphertext| {
            Ciphertext::read_from(&self.plan, &stored(|bytes| reply.write_to(bytes))[..])
        };
        self.client
            .decrypt_all(&replies.iter().map(reload).collect::<Result<Vec<_>>>()?)
    }

    #[track_caller]
    pub fn check(&self, operands: &[(&str, &Kept)], want: &ArrayRef<f64, impl Dimension>) -> f64 {
        let answer = self.answers(operands).unwrap().remove(0);
        assert_within_bounds(&answer, want, &self.plan);
        answer.error_bound()
    }
}
