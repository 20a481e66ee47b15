//! What has gone into an input of a plan on kept data.

use cipherblas_base::{Error, Result};
use cipherblas_formula::source::{Source, scale_span};
use cipherblas_ir::{Errors, History, Holding, Kept, Parameters};

use crate::value::{Input, mistyped};

/// What the plan assumes of an `input`: the claims of its kept operand, or else the errors of a fresh encryption.
pub fn history_of(source: &Source, parameters: &Parameters, input: &Input) -> Result<History> {
    let holding = input.layout.holding().ok_or_else(mistyped)?;
    let statement = &source.statement;
    if let Some(kept) = &source.operand(input.map.operand).kept {
        let are_sound = kept
            .history
            .errors
            .parts()
            .iter()
            .all(|part| part.is_finite() && *part >= 0.0);
        // The planner may ask what more room would have served.
        let is_as_kept = *holding
            == Holding {
                room: holding.room,
                ..kept.holding.clone()
            };
        if !is_as_kept || !are_sound {
            return Err(Error::Invalid(
                "an input of the plan does not fit its kept operand".into(),
            ));
        }
        return Ok(kept.history);
    }
    Ok(History {
        errors: fresh_errors(source, parameters, input, holding)?,
        is_fresh: true,
        has_other_parties: statement.public_encryption,
        has_gaps: false,
        private_result: statement.private_result,
    })
}

#[cfg_attr(not(feature = "rlwe"), expect(unused_variables))]
fn fresh_errors(
    source: &Source,
    parameters: &Parameters,
    input: &Input,
    holding: &Holding,
) -> Result<Errors> {
    let node = &source.graph[input.map.node];
    #[cfg(feature = "rlwe")]
    if let Parameters::Primes { .. } = parameters {
        let model = crate::family::slots::Ring::of(parameters)?.model_at(0);
        let noise = model.encryption(source.statement.public_encryption);
        return Ok(if holding.exact {
            Errors {
                noise: noise + model.bfv_encoding(),
                ..Errors::default()
            }
        } else {
            Errors {
                noise: noise / holding.scale,
                drift: model.float_share() * node.magnitude(),
                keyed_drift: 0.0,
            }
        });
    }
    // An additive scheme has no noise, but rounds to whole units.
    let is_rounded = !node.integer || holding.scale < 1.0;
    Ok(Errors {
        drift: if is_rounded { 0.5 / holding.scale } else { 0.0 },
        ..Errors::default()
    })
}

/// About the least error bound that a plan can promise for the entries of `kept` data as they are.
pub fn reading_error(kept: &Kept) -> f64 {
    let Errors {
        noise,
        drift,
        keyed_drift,
    } = kept.history.errors;
    if kept.holding.exact {
        return 0.0;
    }
    let largest_factor = scale_span(&kept.holding.exponents)[1];
    #[cfg(feature = "rlwe")]
    if let Ok(ring) = crate::family::slots::Ring::of(&kept.parameters) {
        let model = ring.model_at(0);
        let blur = if kept.history.private_result {
            0.0
        } else {
            cipherblas_rlwe::defence::Budget::Key.gain(model.degree())
        };
        return (model.slot_bound(noise + blur * (noise + keyed_drift)) + drift) * largest_factor;
    }
    (noise + drift + keyed_drift) * largest_factor
}
