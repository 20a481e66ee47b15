//! Runs jobs through their stored bytes, and computes the same answers with plain loops.

use std::io::BufWriter;

use cipherblas::ndarray::{Array, Array2, ArrayD, ArrayRef, ArrayRef2, Dimension, ShapeBuilder};
use cipherblas::{
    Answer, Ciphertext, Client, Element, Encryptor, Job, Limits, Method, Operand, Plan, Prepared,
    PublicKeys, Result, Server, ServerBuilder,
};
use cipherblas_base::container::Reader;
use cipherblas_ir as ir;
use cipherblas_program::check::Checker;
use cipherblas_program::operation::Operation;
use cipherblas_program::ops::shrink::Shrink;
use cipherblas_program::value::Matrix;

pub use crate::writer::convolve;

pub const RLWE_METHODS: [Method; 3] = [Method::Blas, Method::Diagonal, Method::Bicyclic];

pub fn stored(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    bytes
}

/// The program in a plan's file.
pub fn program_of(plan: &Plan) -> ir::Program {
    let file = stored(|bytes| plan.write_to(bytes));
    let block = Reader::new(&file[..]).unwrap().block(u64::MAX).unwrap();
    ir::decode(&block[2..]).unwrap()
}

/// The job under both opt-outs.
pub fn unprotected(job: Job) -> Job {
    job.public_plain().private_result()
}

/// The cheapest plan whose label starts so.
pub fn plan_by(job: &Job, label: &str) -> Plan {
    let mut plans = job.alternatives().unwrap().into_iter();
    plans
        .find(|(own, ..)| own.starts_with(label))
        .expect(label)
        .2
}

/// The plan as an attacker runs it on its own input, with nothing added to the result.
pub fn unsanitised(plan: &Plan) -> Plan {
    let mut program = program_of(plan);
    let body = &mut program.body;
    if let Some(at) = body.ops.iter().position(|op| op.kind == "sanitise") {
        body.ops[at + 1].args = body.ops[at].args.clone();
        body.ops.remove(at);
        body.results[0].value -= 1;
    }
    program.source.hide_plain = false;
    program.source.public_plain = true;
    Plan::new(&program, Limits::default(), Vec::new()).unwrap()
}

/// The plan with other bits kept of its result.
pub fn reshrunk(plan: &Plan, bits: ir::KeptBits) -> Plan {
    let mut program = program_of(plan);
    let body = &mut program.body;
    let last = body.ops.last_mut().unwrap();
    *last = Shrink(bits).on(last.args.clone());
    body.results[0].layout = body.results[0].layout.clone().keeping(bits);
    Plan::new(&program, Limits::default(), Vec::new()).unwrap()
}

/// What the checker knows of a plan's result before it is sanitised.
pub fn unsanitised_result(plan: &Plan) -> Matrix {
    let body = program_of(plan).body;
    let mut checker =
        Checker::new(plan.source(), &body.parameters, &body.free, &body.inputs).unwrap();
    let computing = body
        .ops
        .iter()
        .take_while(|op| !["sanitise", "shrink"].contains(&&op.kind[..]));
    let value = computing.fold(0, |_, op| checker.push(op).unwrap());
    checker.type_of(value).unwrap().matrix().unwrap().clone()
}

/// The bound on the size of a plan's result.
pub fn largest_result(plan: &Plan) -> f64 {
    let source = plan.source();
    source.targets[0].largest(&source.graph)
}

/// A formula, with the data of all its operands.
pub struct Case<T> {
    formula: String,
    secret: Vec<(String, ArrayD<T>)>,
    plain: Vec<(String, ArrayD<T>)>,
}

impl<T: Element> Case<T> {
    pub fn of(formula: &str) -> Self {
        Self {
            formula: formula.into(),
            secret: Vec::new(),
            plain: Vec::new(),
        }
    }

    /// With an encrypted operand `x`.
    pub fn new(formula: &str, x: &ArrayRef<T, impl Dimension>) -> Self {
        Self::of(formula).encrypted("x", x)
    }

    pub fn encrypted(mut self, name: &str, data: &ArrayRef<T, impl Dimension>) -> Self {
        self.secret.push((name.into(), data.to_owned().into_dyn()));
        self
    }

    pub fn plain(mut self, name: &str, data: &ArrayRef<T, impl Dimension>) -> Self {
        self.plain.push((name.into(), data.to_owned().into_dyn()));
        self
    }

    pub fn job(&self) -> Job {
        let job = Job::new(&self.formula).unwrap().public_bounds();
        let job = self.secret.iter().fold(job, |job, (name, data)| {
            job.encrypted(name, Operand::like(data))
        });
        self.plain.iter().fold(job, |job, (name, data)| {
            job.plain(name, Operand::like(data))
        })
    }

    pub fn builder(&self, plan: &Plan) -> Result<ServerBuilder<'_>> {
        let mut plain = self.plain.iter();
        plain.try_fold(Server::builder(plan), |builder, (name, data)| {
            builder.plain(name, data)
        })
    }

    pub fn server(&self, plan: &Plan) -> Result<Server> {
        self.builder(plan)?.prepare()
    }

    /// A server that is given only the file of its prepared operands.
    pub fn mapped_server(&self, plan: &Plan) -> Result<Server> {
        let file = tempfile::NamedTempFile::new()?;
        self.builder(plan)?.prepare_to(BufWriter::new(&file))?;
        Server::builder(plan).prepare_from(&Prepared::map(plan, file.path())?)
    }

    /// Everything crosses from one side to the other as bytes.
    pub fn run<R: Element>(&self, plan: &Plan) -> ArrayD<R> {
        let (client, reply) = self.evaluate(plan);
        client
            .decrypt(&reply)
            .unwrap_or_else(|error| panic!("{error}\n{plan}"))
    }

    /// The client and the reply that it gets, after both have been stored and loaded.
    pub fn evaluate(&self, plan: &Plan) -> (Client, Ciphertext) {
        let (client, replies) = self.evaluate_all(plan);
        let [reply] = replies.try_into().unwrap();
        (client, reply)
    }

    pub fn answers(&self, plan: &Plan) -> Result<Vec<Answer>> {
        let (client, replies) = self.evaluate_all(plan);
        client.decrypt_all(replies.iter().rev())
    }

    pub fn evaluate_all(&self, plan: &Plan) -> (Client, Vec<Ciphertext>) {
        let client = Client::generate(plan).unwrap();
        let inputs = stored(|bytes| {
            self.secret.iter().try_for_each(|(name, data)| {
                let input = match Encryptor::new(plan, client.public_keys()) {
                    Ok(encryptor) => encryptor.encrypt(name, data),
                    Err(_) => client.encrypt(name, data),
                };
                input?.write_to(&mut *bytes)
            })
        });
        let keys = stored(|bytes| client.public_keys().write_to(bytes));
        let secret = stored(|bytes| client.write_secret_key(bytes));

        let theirs = Plan::read_from(&stored(|bytes| plan.write_to(bytes))[..]).unwrap();
        let theirs = theirs.accept_public_plain().accept_client_steps();
        let reply = stored(|bytes| {
            let keys = PublicKeys::read_from(&theirs, &keys[..])?;
            let mut stream = &inputs[..];
            let inputs = self
                .secret
                .iter()
                .map(|_| Ciphertext::read_from(&theirs, &mut stream));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            // A quarter of all plans take the way through a file, so that every op meets it.
            let is_mapped = plan.fingerprint().as_bytes()[0].is_multiple_of(4);
            let server = if is_mapped {
                self.mapped_server(&theirs)
            } else {
                self.server(&theirs)
            };
            let replies = server?.eval_all(&keys, inputs.iter().rev())?;
            replies
                .iter()
                .try_for_each(|reply| reply.write_to(&mut *bytes))
        });

        if self
            .secret
            .iter()
            .chain(&self.plain)
            .all(|(name, data)| plan.operand_shape(name) == Some(data.shape()))
        {
            let sizes = plan.sizes();
            let found = [&keys, &inputs, &reply].map(|bytes| bytes.len() as u64);
            let has_record = plan.source().stages.any_size.is_some();
            assert!(
                has_record || found == [sizes.keys, sizes.input, sizes.output],
                "{found:?}, {sizes:?}\n{plan}"
            );
        }
        let client = Client::read_secret_key(&theirs, &secret[..]).unwrap();
        let mut stream = &reply[..];
        (
            client,
            (0..plan.replies())
                .map(|_| Ciphertext::read_from(&theirs, &mut stream).unwrap())
                .collect(),
        )
    }

    /// Checks every entry against the plan's bound, and returns the largest error.
    pub fn check(&self, plan: &Plan, want: &ArrayRef<f64, impl Dimension>) -> f64 {
        largest_error(plan, &self.run(plan), want)
    }

    pub fn check_exact(&self, plan: &Plan, want: &ArrayRef<i64, impl Dimension>) {
        assert!(plan.is_exact() && plan.error_bound() == 0.0, "{plan}");
        assert_eq!(self.run::<i64>(plan), want.view().into_dyn(), "{plan}");
    }
}

/// The cheapest plan of each method and variant.
pub fn each_kind(job: &Job) -> Vec<Plan> {
    let mut all = job.alternatives().unwrap();
    all.extend(
        job.clone()
            .method(Method::Bicyclic)
            .alternatives()
            .into_iter()
            .flatten(),
    );
    all.retain(|(label, ..)| !label.starts_with("fixed point"));
    let kind = |label: &String| label.split("N =").next().unwrap().to_owned();
    all.sort_by_key(|(label, ..)| kind(label));
    all.dedup_by_key(|(label, ..)| kind(label));
    assert!(
        !all.is_empty(),
        "the job has no plan: {:?}",
        job.plan().err()
    );
    all.into_iter().map(|(.., plan)| plan).collect()
}

pub fn largest_error(
    plan: &Plan,
    got: &ArrayRef<f64, impl Dimension>,
    want: &ArrayRef<f64, impl Dimension>,
) -> f64 {
    assert_eq!(got.shape(), want.shape(), "{plan}");
    got.iter()
        .zip(want)
        .enumerate()
        .fold(0.0, |largest, (index, (got, want))| {
            let error = (got - want).abs();
            assert!(
                error <= plan.error_bound(),
                "entry {index} is {got}, not {want}\n{plan}"
            );
            error.max(largest)
        })
}

/// Checks each entry against its own bound. `want` may itself be off by a few roundings.
pub fn assert_within_bounds(answer: &Answer, want: &ArrayRef<f64, impl Dimension>, plan: &Plan) {
    let got: ArrayD<f64> = answer.clone().into_array().unwrap();
    assert_eq!(got.shape(), want.shape(), "{plan}");
    let bounds = answer.error_bounds();
    for ((got, want), bound) in got
        .iter()
        .zip(want)
        .zip(bounds.broadcast(got.shape()).unwrap())
    {
        assert!(
            (got - want).abs() <= bound + 1e-12 * (1.0 + want.abs()),
            "{got} is not {want} within {bound}\n{plan}"
        );
    }
}

pub fn reals<S: ShapeBuilder>(seed: u64, shape: S, limit: f64) -> Array<f64, S::Dim> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array::from_shape_simple_fn(shape, || (2.0 * rng.f64() - 1.0) * limit)
}

pub fn integers<S: ShapeBuilder>(seed: u64, shape: S, limit: i64) -> Array<i64, S::Dim> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array::from_shape_simple_fn(shape, || rng.i64(-limit..=limit))
}

/// The schoolbook product.
pub fn times<T>(left: &ArrayRef2<T>, right: &ArrayRef2<T>) -> Array2<T>
where
    T: Copy + std::ops::Mul<Output = T> + std::iter::Sum,
{
    Array2::from_shape_fn((left.nrows(), right.ncols()), |(row, column)| {
        (0..left.ncols())
            .map(|inner| left[[row, inner]] * right[[inner, column]])
            .sum()
    })
}

/// Asserts that a result is an error of this variant, whose message has all these parts.
macro_rules! assert_refused {
    ($result:expr, $variant:ident $(, $part:expr)* $(,)?) => {{
        let error = $result.map(drop).expect_err("this must be refused");
        assert!(matches!(error, cipherblas::Error::$variant { .. }), "{error:?}");
        $(assert!(error.to_string().contains($part), "{error}");)*
    }};
}
pub(crate) use assert_refused;

/// The places at which two files have one byte, past the headers and descriptions that they share.
pub fn equal_bytes(one: &[u8], other: &[u8]) -> usize {
    let pairs = one.iter().zip(other).skip(300);
    pairs.filter(|(one, other)| one == other).count()
}
