//! The rows that a network's witnesses refuse, under `--bad-rows skip`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use cipherblas::{BadRows, Ciphertext, Client, Method, Plan, Verdict};
use cipherblas_formula::names::first_few;
use serde_json::{Value, json};

use crate::console;

/// The refused rows of all blocks so far, by their places in the whole table.
pub struct RefusedRows {
    is_skipping: bool,
    /// The rows that have been judged.
    rows: usize,
    /// For each layer, the rows that left its range.
    culprits: BTreeMap<Arc<str>, Vec<usize>>,
    bystanders: Vec<usize>,
}

impl RefusedRows {
    pub fn new(plan: &Plan, policy: BadRows) -> Self {
        Self {
            is_skipping: policy == BadRows::Skip && plan.method() == Method::Network,
            rows: 0,
            culprits: BTreeMap::new(),
            bystanders: Vec::new(),
        }
    }

    /// Whether a refused row becomes NaN. If not, decrypting fails on it, or the plan refuses no rows.
    pub fn is_skipping(&self) -> bool {
        self.is_skipping
    }

    /// Judges the `replies` of the next row block, and tells whether any row of it is refused.
    pub fn add(&mut self, client: &Client, replies: &[Ciphertext]) -> Result<bool> {
        if !self.is_skipping {
            return Ok(false);
        }
        let mut verdicts = Vec::<Verdict>::new();
        for reply in replies {
            let own = client.verdicts(reply)?;
            verdicts.resize(verdicts.len().max(own.len()), Verdict::Sound);
            for (worst, verdict) in verdicts.iter_mut().zip(own) {
                if *worst == Verdict::Sound || matches!(verdict, Verdict::Culprit { .. }) {
                    *worst = verdict;
                }
            }
        }
        for (row, verdict) in (self.rows..).zip(&verdicts) {
            match verdict {
                Verdict::Sound => {}
                Verdict::Culprit { layer } => {
                    self.culprits.entry(layer.clone()).or_default().push(row);
                }
                _ => self.bystanders.push(row),
            }
        }
        self.rows += verdicts.len();
        Ok(verdicts.iter().any(|verdict| *verdict != Verdict::Sound))
    }

    /// Counts the rows as their file does, from which the `skipped` ones were taken out before encrypting.
    pub fn restore_places(&mut self, skipped: &[usize]) {
        let culprits = self.culprits.values_mut().flatten();
        for row in culprits.chain(&mut self.bystanders) {
            for &gap in skipped {
                *row += usize::from(gap <= *row);
            }
        }
    }

    /// Culprits and bystanders alike, in no order.
    pub fn all(&self) -> impl Iterator<Item = usize> {
        let culprits = self.culprits.values().flatten();
        culprits.chain(&self.bystanders).copied()
    }

    /// Says which rows were refused, and why.
    pub fn note(&self) {
        for (layer, rows) in &self.culprits {
            console::note(format_args!(
                "note: {} (counting from 0) left the watched range of {layer}",
                listed_rows(rows)
            ));
        }
        if !self.bystanders.is_empty() {
            console::note(format_args!(
                "note: {} (counting from 0) shared ciphertexts with a row that left a range; encrypt again without that row",
                listed_rows(&self.bystanders)
            ));
        }
    }

    pub fn json(&self) -> Value {
        let culprits = self
            .culprits
            .iter()
            .map(|(layer, rows)| json!({ "layer": **layer, "rows": rows }));
        json!({ "culprits": Value::from_iter(culprits), "bystanders": self.bystanders })
    }
}

fn listed_rows(rows: &[usize]) -> String {
    let noun = if rows.len() == 1 { "row" } else { "rows" };
    format!("{noun} {}", first_few(rows.iter().map(usize::to_string)))
}
