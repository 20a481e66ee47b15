//! Says what kept data lacks for a formula, and how it should have been stored.

use cipherblas_base::Error;
use cipherblas_formula::units::{counted, two_digits_up};
use cipherblas_ir::Room;
use cipherblas_program::family::slots::Ring;

use super::inputs::{Input, inputs};
use super::parameters::{Needs, parameters};
use super::program::Levels;
use super::space::Space;

/// The most further multiplications that are tried.
const MOST_EXTRA: u32 = 8;

/// The least depth that would have served, with what the formula takes of it. The data was stored with this `room`.
fn depth_that_serves(space: &Space, room: Room) -> Option<(u32, Levels)> {
    let Space { task, ring, .. } = space;
    (1..=MOST_EXTRA).find_map(|extra| {
        let depth = room.multiplications.saturating_add(extra);
        let needs = Needs {
            depth,
            precision: room.precision,
            terms: None,
            switches_keys: true,
            least_degree: ring.params.degree(),
            is_unlimited: room.is_unlimited,
        };
        let ring = Ring::of(&parameters(*task, needs)?)
            .ok()?
            .defended(task.defences());
        let roomier = |mut input: Input| {
            if task
                .problem
                .source
                .operand(input.map.operand)
                .kept
                .is_some()
            {
                input.holding.room.multiplications =
                    input.holding.room.multiplications.saturating_add(extra);
            }
            input
        };
        let inputs = inputs(
            &task.problem.source,
            &ring,
            Room {
                multiplications: depth,
                ..room
            },
        );
        let draft = Space {
            task: *task,
            inputs: inputs.into_iter().map(roomier).collect(),
            ring,
        }
        .best()
        .ok()?;
        draft.offer.map(|_| (depth, draft.levels))
    })
}

/// The refusal for a `space` that has no offer. Its least `error` is infinite if it has no bound.
pub(super) fn refusal(space: &Space, room: Room, error: f64) -> Error {
    let problem = space.task.problem;
    let statement = problem.statement();
    let left = space
        .inputs
        .iter()
        .map(|input| input.holding.room.multiplications)
        .min()
        .unwrap_or(0);
    let has_room = format!(
        "the kept data has room for {} in a row",
        counted(left.into(), "more multiplication")
    );
    let asked = statement.keep.map_or(0, |keep| keep.depth);
    let serving = depth_that_serves(space, room);
    if let Some((depth, Levels { taken, hidden, .. })) =
        serving.filter(|(_, levels)| levels.taken + asked > left)
    {
        let converting = if hidden > 0 {
            format!(", {hidden} of them to convert a layout or clear spare rows")
        } else {
            String::new()
        };
        let keeping = if asked > 0 {
            format!(", and its result is to have room for {asked} more")
        } else {
            String::new()
        };
        return Error::Limit(format!(
            "{has_room}, but this formula takes {taken}{converting}{keeping}. Storing it with --keep {depth} would have served"
        ));
    }
    let largest = problem.largest_result() * statement.terms().unwrap_or(1) as f64;
    let range = space
        .ring
        .plain_modulus
        .map(|prime| prime as f64 / 2.0)
        .filter(|&range| largest >= range);
    let remedy = match (range, serving) {
        (Some(range), _) => {
            return Error::Limit(format!(
                "the range of the kept data is used up: it holds integers up to {range:.1e}, and this formula's can reach \
                 {largest:.1e}. Store reals with --scheme ckks, or narrower ranges, or a total with a larger --terms"
            ));
        }
        (None, Some((depth, _))) => format!("Storing it with --keep {depth} would have served"),
        (None, None) => "No number after --keep would have served; store it with --keep unlimited or a smaller --tolerance, or ask in several steps".into(),
    };
    let best = problem.error_budget().of_result(error);
    match statement
        .tolerance
        .filter(|&requested| best.is_finite() && best > requested)
    {
        Some(requested) => Error::tolerance(
            requested,
            two_digits_up(best),
            format!("That is all the precision that is left, and {has_room}. {remedy}"),
        ),
        None => Error::Limit(format!(
            "{has_room}, but its range or its noise is used up by this formula. {remedy}"
        )),
    }
}
