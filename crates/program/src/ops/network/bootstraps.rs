//! The plaintexts of a network's bootstraps, and their use on a layer.

use std::collections::BTreeMap;

use cipherblas_base::{Result, limits};
use cipherblas_circuits::ckks::bootstrap::{Ascent, Descent};
use cipherblas_rlwe::levelled::{Ciphertext, Ring};

use super::pass::Pass;
use crate::network::{Moment, Schedule};

/// With this many bootstraps in one evaluation, their overflows fail with a probability of at most 2^-48, and the noise in
/// their 2^32 slots with 2^-43.
const MOST_BOOTSTRAPS: u64 = 1 << 16;

/// Refuses an evaluation with so many bootstraps that its failure could pass the promised probability.
pub(super) fn check_count(bootstraps: u64) -> Result<()> {
    limits::check(
        "the number of bootstraps in one evaluation",
        bootstraps,
        MOST_BOOTSTRAPS,
    )
}

pub(super) struct Bootstraps {
    /// By the primes that they leave for a GEMM to divide by.
    descents: BTreeMap<usize, Descent>,
    ascent: Ascent,
}

impl Bootstraps {
    /// `None` if the `schedule` has no bootstrap.
    pub(super) fn new(ring: &Ring, schedule: &Schedule) -> Option<Self> {
        let bootstrap = schedule.bootstrap.as_ref()?;
        let has_whole = schedule
            .stages
            .iter()
            .any(|stage| stage.moment().is_some_and(|own| own != Moment::AroundGemm));
        let mut descents = BTreeMap::new();
        for spare in schedule.gemm_drops().chain(has_whole.then_some(0)) {
            descents
                .entry(spare)
                .or_insert_with(|| Descent::new(ring, bootstrap, spare));
        }
        Some(Self {
            descents,
            ascent: Ascent::new(ring, bootstrap),
        })
    }

    /// Some `values` times a `lift` in the coefficients, with this many `spare` primes above the lowest.
    ///
    /// Each bootstrap uses all threads, so taking them in turn keeps only one in memory.
    pub(super) fn descended(
        &self,
        pass: &Pass,
        values: &[Ciphertext],
        lift: f64,
        spare: usize,
    ) -> Result<Vec<Ciphertext>> {
        values
            .iter()
            .map(|value| self.descents[&spare].apply(value, lift, pass.keys, pass.progress))
            .collect()
    }

    /// Some `values` that are in the coefficients under the lowest prime, as fresh slots.
    pub(super) fn raised(&self, pass: &Pass, values: Vec<Ciphertext>) -> Result<Vec<Ciphertext>> {
        values
            .into_iter()
            .map(|value| {
                Ok(self
                    .ascent
                    .apply(value, pass.keys, pass.progress)?
                    .swap_remove(0))
            })
            .collect()
    }
}
