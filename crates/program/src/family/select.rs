//! Finds the family of a set of parameters.

use cipherblas_base::{Error, Result};

#[cfg(feature = "additive")]
use super::additive;
use super::traits::Family;
#[cfg(feature = "rlwe")]
use super::{rlwe, slots};
use cipherblas_ir::Parameters;

/// Checks the parameters, and gives their family.
pub fn family_of(parameters: &Parameters) -> Result<Box<dyn Family>> {
    match *parameters {
        #[cfg(feature = "rlwe")]
        Parameters::PowerOfTwo { .. } => Ok(Box::new(rlwe::Rlwe(rlwe::params(parameters)?))),
        #[cfg(feature = "rlwe")]
        Parameters::Primes { .. } => Ok(Box::new(slots::Slots(
            slots::Ring::of(parameters)?.engine()?,
        ))),
        #[cfg(feature = "additive")]
        Parameters::Additive(scheme) => Ok(Box::new(additive::Additive(scheme))),
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        _ => Err(missing_feature()),
    }
}

/// Refuses parameters of a family that is turned off.
pub fn check_feature(parameters: &Parameters) -> Result<()> {
    let is_additive = matches!(parameters, Parameters::Additive(_));
    let is_on = [cfg!(feature = "rlwe"), cfg!(feature = "additive")][usize::from(is_additive)];
    if is_on {
        Ok(())
    } else {
        Err(missing_feature())
    }
}

fn missing_feature() -> Error {
    Error::Unsupported(
        "this plan needs a feature of the cipherblas crate that is turned off".into(),
    )
}
