//! Finds out whether a plan is dear only because of a limit.

use super::Job;
use crate::planner::{Caps, Chosen, Wish};
use crate::problem::Problem;
use crate::{LimitKind, Limits, Warning};

/// A plan is far dearer than another from this ratio on.
const FAR_DEARER: f64 = 2.5;
/// Below this many seconds, a plan comes near no default limit.
const NEGLIGIBLE_COST: f64 = 0.1;
/// Stands for no limit, and leaves room for sums of sizes.
const UNLIMITED: u64 = 1 << 60;

impl Job {
    /// Plans again with no limits on memory, keys and files, and compares the costs.
    pub(super) fn costly_limit(&self, chosen: &Chosen) -> Option<Warning> {
        let Wish {
            caps,
            caps_keys,
            caps_memory,
            ..
        } = self.wish;
        let is_lowered = caps_keys || caps_memory || self.limits != Limits::default();
        if chosen.cost < NEGLIGIBLE_COST && !is_lowered {
            return None;
        }
        let limits = Limits {
            memory_bytes: UNLIMITED,
            file_bytes: UNLIMITED,
            ..self.limits
        };
        let mut wish = self.wish;
        wish.caps = Caps {
            key_bytes: UNLIMITED,
            memory: UNLIMITED,
        };
        wish.scheme = wish.scheme.map(|_| chosen.plan.scheme());
        let problem = Problem::new(chosen.plan.problem().statement.clone(), limits).ok()?;
        let cheaper = crate::planner::choose(problem, wish).ok()?.cheapest()?;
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
        Some(Warning::CostlyLimit {
            limit,
            allowed,
            needed,
            cost_ratio,
        })
    }
}
