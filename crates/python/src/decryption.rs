//! Decrypts replies, a row block at a time.

use cipherblas::{BadRows, Ciphertext, Method, Parts, Result, Verdict};
use pyo3::prelude::*;

use crate::answers::AnswerFacts;
use crate::ciphertext::RowBlock;
use crate::client::{Client, policy};
use crate::errors::raised;
use crate::files::Source;
use crate::plan::Plan;
use crate::threads::Threads;

/// What one row block of an evaluation holds.
#[derive(IntoPyObject)]
pub struct DecryptedBlock {
    answers: Vec<AnswerFacts>,
    /// The rows that each operand has left out, by their places in the whole table.
    skipped: Vec<(String, Vec<usize>)>,
    /// The rows of this block that left a watched range, each with the layer.
    culprits: Vec<(usize, String)>,
    bystanders: Vec<usize>,
    /// The rows of this block that have a verdict.
    judged_rows: usize,
    /// The column names that the server gave.
    columns: Vec<String>,
    /// The column names that came back sealed, each list after its operand's name.
    sealed_columns: Vec<(String, Vec<String>)>,
}

/// A secret key with the options of one decryption.
#[pyclass(frozen, module = "cipherblas._native")]
#[derive(Clone)]
pub struct Decryptor {
    plan: cipherblas::Plan,
    client: cipherblas::Client,
    /// Whether a row that a network refuses becomes NaN.
    skips_refused_rows: bool,
}

#[pymethods]
impl Decryptor {
    #[new]
    fn new(plan: &Plan, client: &Client, tolerance: Option<f64>, bad_rows: &str) -> PyResult<Self> {
        let policy = policy(bad_rows)?;
        let mut client = client.0.with_bad_rows(policy);
        if let Some(tolerance) = tolerance {
            client = client.with_tolerance(tolerance).map_err(raised)?;
        }
        Ok(Self {
            plan: plan.0.clone(),
            client,
            skips_refused_rows: policy == BadRows::Skip && plan.0.method() == Method::Network,
        })
    }

    fn block(
        &self,
        py: Python<'_>,
        block: &RowBlock,
        threads: &Threads,
    ) -> PyResult<DecryptedBlock> {
        let mut own = self.clone();
        let block = block.clone();
        threads.run(py, move |progress| {
            own.client = own.client.with_progress(progress);
            own.decrypt(&block.0)
        })
    }

    fn parts(
        &self,
        py: Python<'_>,
        parts: Vec<Source>,
        threads: &Threads,
    ) -> PyResult<Vec<DecryptedBlock>> {
        let mut own = self.clone();
        threads.run(py, move |progress| {
            own.client = own.client.with_progress(progress);
            let readers = parts.iter().map(|part| part.blocks(&own.plan));
            let blocks = Parts::new(readers.collect::<Result<Vec<_>>>()?)?;
            blocks.map(|block| own.decrypt(&[block?])).collect()
        })
    }
}

impl Decryptor {
    fn decrypt(&self, replies: &[Ciphertext]) -> Result<DecryptedBlock> {
        let answers = self.client.decrypt_all(replies)?;
        let mut block = DecryptedBlock {
            answers: Vec::new(),
            skipped: Vec::new(),
            culprits: Vec::new(),
            bystanders: Vec::new(),
            judged_rows: 0,
            columns: replies[0].columns().into(),
            sealed_columns: self.client.sealed_columns(&replies[0])?,
        };
        let mut may_be_nan = self.skips_refused_rows;
        for reply in replies {
            for skipped in self.client.skipped_rows(reply)? {
                may_be_nan |= skipped.are_nan;
                block.skipped.push((skipped.operand, skipped.rows));
            }
            if self.skips_refused_rows {
                block.add_verdicts(self.client.verdicts(reply)?);
            }
        }
        for answer in answers {
            block.answers.push(AnswerFacts::new(answer, may_be_nan)?);
        }
        Ok(block)
    }
}

impl DecryptedBlock {
    fn add_verdicts(&mut self, verdicts: Vec<Verdict>) {
        self.judged_rows = self.judged_rows.max(verdicts.len());
        for (row, verdict) in verdicts.into_iter().enumerate() {
            match verdict {
                Verdict::Sound => {}
                Verdict::Culprit { layer } => self.culprits.push((row, layer.to_string())),
                _ => self.bystanders.push(row),
            }
        }
    }
}
