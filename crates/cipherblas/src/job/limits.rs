//! Finds out whether a plan is dear only because of a limit.

use cipherblas_formula::limits::Limits;
use cipherblas_passes::Problem;
use cipherblas_runtime::{LimitKind, Warning};

use super::builder::Job;
use crate::planner::{Chosen, choose};
use crate::preferences::{Caps, Preferences};

/// A plan is far dearer than another from this ratio on.
const FAR_DEARER: f64 = 2.5;

/// Below this many seconds, a plan comes near no default limit.
const NEGLIGIBLE_COST: f64 = 0.1;

/// Stands for no limit, and leaves room for sums of sizes.
const UNLIMITED: u64 = 1 << 60;

impl Job {
    /// Plans again with no limits on memory, keys and files, and compares the costs.
    pub(super) fn costly_limit(&self, chosen: &Chosen) -> Option<Warning> {
        let Preferences {
            caps,
            caps_keys,
            caps_memory,
            ..
        } = self.preferences;
        let is_lowered = caps_keys || caps_memory || self.limits != Limits::default();
        // The plan keeps no sample, so one that has ranges from a sample cannot be made again.
        if chosen.cost < NEGLIGIBLE_COST && !is_lowered || chosen.plan.source().statement.is_sampled
        {
            return None;
        }
        let mut limits = self.limits;
        limits.memory_bytes = UNLIMITED;
        limits.file_bytes = UNLIMITED;
        let mut preferences = self.preferences;
        preferences.caps = Caps {
            key_bytes: UNLIMITED,
            memory: UNLIMITED,
        };
        preferences.scheme = preferences.scheme.map(|_| chosen.plan.scheme());
        let problem = Problem::new(
            chosen.plan.source().statement.clone(),
            chosen.rewrites,
            limits,
        )
        .ok()?;
        let cheaper = choose(problem, preferences).ok()?.cheapest()?;
        let cost_ratio = chosen.cost / cheaper.cost;
        if cost_ratio < FAR_DEARER {
            return None;
        }

        let memory = if caps_memory {
            LimitKind::MaxMemory
        } else {
            LimitKind::Memory
        };
        let needs = [
            (memory, caps.memory, cheaper.memory),
            (
                LimitKind::MaxKeys,
                caps.key_bytes,
                cheaper.plan.sizes().keys,
            ),
            (
                LimitKind::File,
                self.limits.file_bytes,
                cheaper.plan.largest_file().ok()?,
            ),
        ];
        let (limit, allowed, needed) = needs
            .into_iter()
            .find(|(_, allowed, needed)| needed > allowed)?;
        Some(Warning::costly_limit(limit, allowed, needed, cost_ratio))
    }
}
