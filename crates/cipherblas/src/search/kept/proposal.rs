//! The one offer for a plan on kept data.

use cipherblas_base::{Error, Result};
use cipherblas_ir::{Keep, Kept, Room};
use cipherblas_program::family::slots::Ring;
use cipherblas_program::method::Method;
use cipherblas_program::reserve::reserved_bits;
use cipherblas_program::scheme::Scheme;
use cipherblas_rlwe::security_of;

use super::inputs::inputs;
use super::parameters::{Needs, parameters};
use super::refusal::refusal;
use super::space::{LEAST_PRECISION, MOST_PRECISION, Space};
use crate::preferences::Goal;
use crate::search::offer::{Candidate, Verdict};
use crate::search::ops::Task;

/// A stored value then errs by about 2^-33 of its limit, blur included. With one multiplication, that is as much as a ring
/// of degree 8192 has room for.
const DEFAULT_PRECISION: i32 = 36;
/// No secure modulus has room for more multiplications in a row.
const MOST_DEPTH: u32 = 24;

pub(in crate::search) fn propose(task: Task) -> Vec<Candidate> {
    let statement = task.problem.statement();
    let scheme = if task.tolerance.is_none() {
        Scheme::Bfv
    } else {
        Scheme::Ckks
    };
    if !task.preferences.admits(scheme, Method::Tensor) {
        return Vec::new();
    }
    let kept = Vec::from_iter(statement.operands.iter().flat_map(|operand| &operand.kept));
    let (label, verdict) = match statement.keep {
        Some(keep) if kept.is_empty() => ("tensor, with room to keep", afresh(task, keep)),
        _ => ("tensor, on the kept parameters", inherited(task, &kept)),
    };
    // A network then takes the formula, or says why it cannot.
    if verdict.is_err()
        && statement.keep.is_none()
        && kept.iter().all(|kept| kept.holding.room.is_unlimited)
    {
        return Vec::new();
    }
    vec![Candidate {
        label: label.into(),
        verdict: verdict.unwrap_or_else(Verdict::Refused),
    }]
}

/// Under the parameters of these `kept` operands.
fn inherited(task: Task, kept: &[&Kept]) -> Result<Verdict> {
    let ring = Ring::of(&kept[0].parameters)?.defended(task.defences());
    let reserved = reserved_bits(ring.defences.budget.is_some(), false);
    let level = security_of(ring.params.degree(), ring.params.log_q() + reserved)?;
    if level < task.preferences.security {
        return Err(Error::Mismatch(format!(
            "the kept data has {}-bit security, and no later plan can raise that; store it again with --security {}",
            level.bits(),
            task.preferences.security.bits()
        )));
    }
    // Fresh operands are made like the kept one that has most room.
    let room = kept
        .iter()
        .map(|kept| kept.holding.room)
        .max_by_key(|room| room.multiplications);
    let room = room.expect("there is a kept operand");
    let room = Room {
        multiplications: room.multiplications.saturating_add(room.spent),
        spent: 0,
        precision: room.precision.clamp(LEAST_PRECISION, MOST_PRECISION),
        is_unlimited: room.is_unlimited,
    };
    let space = Space {
        task,
        inputs: inputs(&task.problem.source, &ring, room),
        ring,
    };
    match space.best() {
        Ok(draft) => {
            let error = draft.error;
            draft
                .offer
                .map(Verdict::Feasible)
                .ok_or_else(|| refusal(&space, room, error))
        }
        Err(_) => Err(refusal(&space, room, f64::INFINITY)),
    }
}

/// Under the least parameters that compute the formula, and leave the room that is asked for.
fn afresh(task: Task, keep: Keep) -> Result<Verdict> {
    let precisions = match task.tolerance {
        Some(_) if task.preferences.goal == Goal::Traffic => LEAST_PRECISION..=MOST_PRECISION,
        Some(_) => DEFAULT_PRECISION..=MOST_PRECISION,
        None => DEFAULT_PRECISION..=DEFAULT_PRECISION,
    };
    let mut least_error = f64::INFINITY;
    for depth in keep.depth..=MOST_DEPTH {
        let error_before = least_error;
        for precision in precisions.clone() {
            // A running total that switches no key gets by with a smaller ring.
            for switches_keys in [false, true]
                .into_iter()
                .skip(usize::from(keep.terms.is_none() || depth > 0))
            {
                let needs = Needs {
                    depth,
                    precision,
                    terms: keep.terms,
                    switches_keys,
                    least_degree: 0,
                    is_unlimited: keep.is_unlimited,
                };
                let Some(parameters) = parameters(task, needs) else {
                    continue;
                };
                let ring = Ring::of(&parameters)?.defended(task.defences());
                let room = Room {
                    multiplications: depth,
                    spent: 0,
                    precision,
                    is_unlimited: keep.is_unlimited,
                };
                let space = Space {
                    task,
                    inputs: inputs(&task.problem.source, &ring, room),
                    ring,
                };
                let Ok(draft) = space.best() else { continue };
                match draft.offer {
                    Some(offer) if switches_keys || !draft.switches_keys => {
                        return Ok(Verdict::Feasible(offer));
                    }
                    None if draft.levels.left >= i64::from(keep.depth) => {
                        least_error = least_error.min(draft.error)
                    }
                    _ => {}
                }
            }
        }
        if error_before.is_finite() && least_error >= error_before / 2.0 {
            return Ok(Verdict::Inaccurate { best: least_error });
        }
    }
    let remedy = if task.tolerance.is_none() {
        ", or keep reals with --scheme ckks, since exact values end at 2^48"
    } else {
        ""
    };
    Err(Error::Limit(format!(
        "no secure parameters compute this formula and leave room for --keep {}; keep fewer multiplications or terms{remedy}",
        keep.depth
    )))
}
