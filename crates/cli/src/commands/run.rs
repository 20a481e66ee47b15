use anyhow::{Result, ensure};
use cipherblas::ndarray::{IxDyn, Zip};
use cipherblas::{Ciphertext, Client, Encryptor, Job, Limits, Method, Plan, Reference};
use serde_json::{Value, json};

use super::stages::{self, Operands, Sender};
use super::tables::Tables;
use super::{columns, vectors};
use crate::args::{self, Named};
use crate::console::{Report, timed, with_bar};
use crate::output::Output;
use crate::table::{Format, Table, with_array};

pub fn run(args: &args::Run, limits: Limits) -> Result<Report> {
    let job = Job::within(&args.formula, limits)?;
    let given = args.encrypted.iter().chain(&args.plain);
    let inputs = given.clone().map(Named::file);
    let output = args.output.as_deref().map(|path| Output::table(path, inputs, args.force));
    let output = output.transpose()?;

    let tables = Tables::new(given, &args.tables, None, limits)?;
    let mut outlines = Vec::new();
    let encrypted = tables.read_all(&args.encrypted, &mut outlines)?;
    let plain = tables.read_all(&args.plain, &mut outlines)?;
    vectors::check(&args.formula, &outlines)?;
    columns::check_order(&args.formula, &outlines)?;
    let [secret_bounds, plain_bounds] = [&encrypted, &plain].map(|tables| {
        tables.iter().map(|(name, table)| (*name, stages::like(table))).collect::<Vec<_>>()
    });
    let plan = stages::plan(job, &secret_bounds, &plain_bounds, &args.options)?;
    let trial = Trial::play(&plan, &encrypted, &plain, args.options.public_encryption)?;
    let max_error = trial.check(&plan, &encrypted, &plain)?;

    let mut text = format!("{plan}\n\nSeconds with {}: {}\n", trial.method, trial.seconds);
    text += &format!("Largest error against the plain computation: {max_error:.2e}");
    if let Some((output, format)) = output {
        with_array!(&trial.result, result => {
            let named = format == Format::Csv && !args.no_header;
            let names = if named { columns::kept(&plan, &outlines, result.shape()) } else { &[] };
            output.write(|writer| format.write(result.shape(), names, [Ok(result)], writer))?;
        });
        text += &format!("\nWrote {output}");
    }
    let mut json = stages::plan_json(&plan);
    json["method"] = trial.method.to_string().into();
    (json["max_error"], json["seconds"]) = (max_error.into(), trial.seconds.json());
    Ok(Report { text, json })
}

/// Both sides of a job, played in one process.
pub struct Trial {
    pub method: Method,
    pub inputs: Vec<Ciphertext>,
    pub result: Table,
    pub seconds: Seconds,
}

pub struct Seconds {
    keygen: f64,
    encrypt: f64,
    prepare: f64,
    pub eval: f64,
    decrypt: f64,
}

impl Seconds {
    pub fn json(&self) -> Value {
        let Self { keygen, encrypt, prepare, eval, decrypt } = self;
        json!({ "keygen": keygen, "encrypt": encrypt, "prepare": prepare, "eval": eval, "decrypt": decrypt })
    }
}

impl std::fmt::Display for Seconds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { keygen, encrypt, prepare, eval, decrypt } = self;
        write!(
            f,
            "keygen {keygen:.3}, encrypt {encrypt:.3}, prepare {prepare:.3}, eval {eval:.3}, decrypt {decrypt:.3}"
        )
    }
}

impl Trial {
    pub fn play(
        plan: &Plan,
        encrypted: &Operands<Table>,
        plain: &Operands<Table>,
        public_encryption: bool,
    ) -> Result<Self> {
        let (client, keygen) = timed(|| Client::generate(plan))?;
        let sender = match public_encryption {
            true => Sender::Anyone(Encryptor::new(plan, client.public_keys())?),
            false => Sender::Owner(client.clone()),
        };
        let inputs = encrypted.iter().map(|(name, table)| stages::encrypt(&sender, name, table));
        let (inputs, each): (Vec<_>, Vec<f64>) = inputs.collect::<Result<_>>()?;
        let (server, prepare) = stages::prepare(plan, plain)?;
        let (reply, eval) = with_bar("eval".into(), |progress| {
            server.with_progress(progress).eval(client.public_keys(), &inputs)
        })?;
        let label = "decrypt".into();
        let (result, decrypt) = match plan.is_exact() {
            true => stages::decrypt(label, &client, &reply).map(|(y, s)| (Table::Integer(y), s))?,
            false => stages::decrypt(label, &client, &reply).map(|(y, s)| (Table::Real(y), s))?,
        };
        Ok(Self {
            method: server.method(),
            inputs,
            result,
            seconds: Seconds { keygen, encrypt: each.iter().sum(), prepare, eval, decrypt },
        })
    }

    /// The largest error against the plain computation. It fails if that breaks the promise.
    pub fn check(
        &self,
        plan: &Plan,
        encrypted: &Operands<Table>,
        plain: &Operands<Table>,
    ) -> Result<f64> {
        let mut reference = Reference::new(plan);
        for (name, table) in encrypted.iter().chain(plain) {
            reference = with_array!(table, array => reference.operand(name, array))?;
        }
        // Unlike `max`, this order lets a NaN through to fail the comparison below.
        let worst = |worst: f64, error: f64| std::cmp::max_by(worst, error.abs(), f64::total_cmp);
        let max_error = match &self.result {
            Table::Real(got) => Zip::from(got)
                .and(&reference.evaluate::<f64, IxDyn>()?)
                .fold(0.0, |largest, got, want| worst(largest, got - want)),
            Table::Integer(got) => Zip::from(got)
                .and(&reference.evaluate::<i64, IxDyn>()?)
                .fold(0.0, |largest, got, want| worst(largest, got.abs_diff(*want) as f64)),
        };
        let bound = plan.error_bound();
        ensure!(
            max_error <= bound,
            "the largest error, {max_error:e}, breaks the promised bound of {bound:e}; this is a fault in cipherblas, so please report it"
        );
        Ok(max_error)
    }
}
