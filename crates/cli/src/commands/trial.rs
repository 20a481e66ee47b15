//! Both sides of a job, played in one process and checked against the plain computation. A tall table
//! goes through a row block at a time.

use std::fmt;
use std::ops::Range;

use anyhow::Result;
use cipherblas::ndarray::ArrayD;
use cipherblas::{
    Answer, BadRows, Ciphertext, Client, Cut, Encryptor, Method, Plan, Reference, Server,
};
use serde_json::Value;

use super::answers::Block;
use super::checking::Check;
use super::stages::{self, Sender};
use super::verdicts::RefusedRows;
use crate::console::{Warnings, with_bar};
use crate::memory;
use crate::operands::Sampled;
use crate::table;

const NEEDS_LESS_MEMORY: &str =
    "pass --max-memory, or use the separate commands, which hold one stage at a time";

#[derive(Default)]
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

/// An encrypted operand, with its block that is at hand.
pub struct Input<'a> {
    pub table: Sampled<'a>,
    cut: Cut,
    /// The range of that block among the rows that are kept.
    pub rows: Range<usize>,
    values: ArrayD<f64>,
    pub ciphertext: Option<Ciphertext>,
}

pub struct Trial<'a> {
    plan: &'a Plan,
    client: Client,
    sender: Sender,
    pub inputs: Vec<Input<'a>>,
    plain: Vec<(&'a str, ArrayD<f64>)>,
    server: Option<Server>,
    /// The row blocks that have not been played.
    remaining: Range<usize>,
    /// The largest error against the plain computation so far.
    pub max_error: f64,
    pub refused: RefusedRows,
    pub seconds: Seconds,
}

impl<'a> Trial<'a> {
    /// Makes the keys, for `encrypted` tables that have been measured.
    pub fn new(
        plan: &'a Plan,
        encrypted: Vec<Sampled<'a>>,
        plain: Vec<(&'a str, ArrayD<f64>)>,
        public_encryption: bool,
    ) -> Result<Self> {
        let policy = encrypted
            .first()
            .map_or(BadRows::Refuse, |table| table.policy);
        let mut inputs = Vec::new();
        let mut table_bytes = 0;
        let mut block_rows = None;
        let mut blocks = 1;
        for table in encrypted {
            let mut shape = table.shape();
            let cut = Cut::new(plan, table.name, &shape)?;
            if cut.blocks().len() > 1 {
                blocks = cut.blocks().len();
                shape[0] = cut.blocks().map(|rows| rows.len()).max().unwrap_or(0);
                block_rows = Some(shape[0]);
            }
            table_bytes += table::bytes(&shape);
            inputs.push(Input {
                table,
                cut,
                rows: 0..0,
                values: ArrayD::zeros(Vec::new()),
                ciphertext: None,
            });
        }
        memory::check(
            "this job",
            plan.memory(block_rows)?.all + table_bytes,
            NEEDS_LESS_MEMORY,
        )?;

        let (client, keygen) = stages::keygen(plan)?;
        let sender = if public_encryption {
            Sender::Anyone(Encryptor::new(plan, client.public_keys())?)
        } else {
            Sender::Owner(client.clone())
        };
        Ok(Self {
            plan,
            // The tables have dealt with their own bad rows, so the policy is only for decrypting.
            client: client.with_bad_rows(policy),
            sender,
            inputs,
            plain,
            server: None,
            remaining: 0..blocks,
            max_error: 0.0,
            refused: RefusedRows::new(plan, policy),
            seconds: Seconds {
                keygen,
                ..Seconds::default()
            },
        })
    }

    /// The algorithm that runs.
    pub fn method(&self) -> Method {
        self.server
            .as_ref()
            .map_or(self.plan.method(), Server::method)
    }

    /// Takes the next row block through every stage, and times each. It fails if the result breaks the
    /// plan's promise.
    pub fn next_block(&mut self, warnings: &mut Warnings) -> Option<Result<Vec<Block>>> {
        let index = self.remaining.next()?;
        Some(self.play(index, warnings))
    }

    fn play(&mut self, index: usize, warnings: &mut Warnings) -> Result<Vec<Block>> {
        let plan = self.plan;
        let total = self.remaining.end;
        for input in &mut self.inputs {
            // An operand that is not cut has only a first block, which goes with every block of the others.
            if let Some(rows) = input.cut.blocks().nth(index) {
                input.values = input.table.read(&rows)?;
                input.rows = rows;
                let encrypted =
                    stages::encrypt_block(&self.sender, &input.cut, index, &input.values);
                let (ciphertext, seconds) = encrypted.map_err(stages::with_remedy_for_rows)?;
                input.ciphertext = Some(ciphertext);
                self.seconds.encrypt += seconds;
            }
        }
        // This comes first, because the server takes the plain tables over if nothing else needs them.
        let expected = self.plain_result()?;
        let server = match &mut self.server {
            Some(server) => server,
            empty => {
                let plain = if total == 1 {
                    std::mem::take(&mut self.plain)
                } else {
                    self.plain.clone()
                };
                let (server, seconds) = stages::prepare(plan, plain)?;
                self.seconds.prepare = seconds;
                empty.insert(server)
            }
        };
        let ciphertexts = self.inputs.iter().flat_map(|input| &input.ciphertext);
        let (replies, seconds) = with_bar(stages::label("eval", index, total), |progress| {
            server
                .with_progress(progress)
                .eval_all(self.client.public_keys(), ciphertexts)
        })?;
        self.seconds.eval += seconds;
        let (answers, seconds) = stages::decrypt(
            stages::label("decrypt", index, total),
            &self.client,
            &replies,
            warnings,
        )?;
        self.seconds.decrypt += seconds;

        let check = Check {
            measured_tolerance: plan.measured_tolerance(),
            has_refused_rows: self.refused.add(&self.client, &replies)?,
        };
        let mut blocks = Vec::new();
        for (answer, expected) in answers.into_iter().zip(expected) {
            self.max_error = self.max_error.max(check.largest_error(&answer, expected)?);
            blocks.push(Block::new(answer, self.refused.is_skipping())?);
        }
        Ok(blocks)
    }

    fn plain_result(&self) -> Result<Vec<Answer>> {
        let mut reference = Reference::new(self.plan);
        let encrypted = self
            .inputs
            .iter()
            .map(|input| (input.table.name, &input.values));
        for (name, values) in
            encrypted.chain(self.plain.iter().map(|(name, values)| (*name, values)))
        {
            reference = reference.operand(name, values)?;
        }
        Ok(reference.evaluate_all()?)
    }
}
