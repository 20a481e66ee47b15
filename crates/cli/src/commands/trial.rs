//! Both sides of a job, played in one process and checked against the plain computation.

use std::fmt;

use anyhow::{Result, bail, ensure};
use cipherblas::ndarray::Zip;
use cipherblas::{Ciphertext, Client, Encryptor, Method, Plan, Reference};
use serde_json::Value;

use super::stages::{self, Operands, Sender};
use crate::console::{Warnings, timed, with_bar};
use crate::memory;
use crate::table::{Table, with_array};

const NEEDS_LESS_MEMORY: &str =
    "pass --max-memory, or use the separate commands, which hold one row block at a time";

pub struct Trial {
    pub method: Method,
    pub inputs: Vec<Ciphertext>,
    pub result: Table,
    /// The largest error against the plain computation.
    pub max_error: f64,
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
    fn by_stage(&self) -> [(&str, f64); 5] {
        [
            ("keygen", self.keygen),
            ("encrypt", self.encrypt),
            ("prepare", self.prepare),
            ("eval", self.eval),
            ("decrypt", self.decrypt),
        ]
    }

    pub fn json(&self) -> Value {
        Value::from_iter(self.by_stage())
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stages = self
            .by_stage()
            .map(|(stage, seconds)| format!("{stage} {seconds:.3}"));
        f.write_str(&stages.join(", "))
    }
}

impl Trial {
    /// Runs every stage, and times it. It fails if the result breaks the plan's promise.
    pub fn play(
        plan: &Plan,
        encrypted: &Operands<Table>,
        plain: Vec<(&str, Table)>,
        public_encryption: bool,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let copies = encrypted
            .iter()
            .chain(&plain)
            .map(|(_, table)| table.widened_bytes())
            .sum();
        memory::check(
            "this job",
            plan.memory(None)?.all.max(copies),
            NEEDS_LESS_MEMORY,
        )?;
        // This comes first, because the server takes the plain tables over.
        let expected = plain_result(plan, encrypted, &plain)?;

        let (client, keygen) = timed(|| Client::generate(plan))?;
        let sender = if public_encryption {
            Sender::Anyone(Encryptor::new(plan, client.public_keys())?)
        } else {
            Sender::Owner(client.clone())
        };
        let inputs = encrypted
            .iter()
            .map(|(name, table)| stages::encrypt(&sender, name, table));
        let (inputs, each): (Vec<_>, Vec<f64>) = inputs.collect::<Result<_>>()?;
        let (server, prepare) = stages::prepare(plan, plain)?;
        let (reply, eval) = with_bar("eval".into(), |progress| {
            server
                .with_progress(progress)
                .eval(client.public_keys(), &inputs)
        })?;
        let (result, decrypt) = if plan.is_exact() {
            let (values, seconds) = stages::decrypt("decrypt".into(), &client, &reply, warnings)?;
            (Table::Integer(values), seconds)
        } else {
            let (values, seconds) = stages::decrypt("decrypt".into(), &client, &reply, warnings)?;
            (Table::Real(values), seconds)
        };

        let max_error = largest_error(&result, &expected)?;
        let bound = plan.error_bound();
        ensure!(
            max_error <= bound,
            "the largest error, {max_error:e}, breaks the promised bound of {bound:e}; this is a fault in cipherblas, so please report it"
        );
        let seconds = Seconds {
            keygen,
            encrypt: each.iter().sum(),
            prepare,
            eval,
            decrypt,
        };
        Ok(Self {
            method: server.method(),
            inputs,
            result,
            max_error,
            seconds,
        })
    }
}

fn plain_result(
    plan: &Plan,
    encrypted: &Operands<Table>,
    plain: &Operands<Table>,
) -> Result<Table> {
    let mut reference = Reference::new(plan);
    for (name, table) in encrypted.iter().chain(plain) {
        reference = with_array!(table, array => reference.operand(name, array))?;
    }
    Ok(if plan.is_exact() {
        Table::Integer(reference.evaluate()?)
    } else {
        Table::Real(reference.evaluate()?)
    })
}

fn largest_error(got: &Table, expected: &Table) -> Result<f64> {
    // Unlike `max`, this order lets a NaN through, which then fails any bound.
    let worst = |worst: f64, error: f64| std::cmp::max_by(worst, error.abs(), f64::total_cmp);
    Ok(match (got, expected) {
        (Table::Real(got), Table::Real(expected)) => Zip::from(got)
            .and(expected)
            .fold(0.0, |largest, got, want| worst(largest, got - want)),
        (Table::Integer(got), Table::Integer(expected)) => Zip::from(got)
            .and(expected)
            .fold(0.0, |largest, got, want| {
                worst(largest, got.abs_diff(*want) as f64)
            }),
        _ => bail!("an exact result cannot be compared with an approximate one"),
    })
}
