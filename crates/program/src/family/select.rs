//! Finds the family of a set of parameters.

use cipherblas_base::{Error, Fingerprint, Result};

#[cfg(feature = "additive")]
use super::additive;
use super::traits::Family;
#[cfg(feature = "rlwe")]
use super::{real, rlwe, slots};
use cipherblas_ir::Parameters;

/// Checks the parameters, and gives their family for the `plan` with this hash.
#[cfg_attr(not(feature = "rlwe"), expect(unused_variables))]
pub fn family_of(parameters: &Parameters, plan: Fingerprint) -> Result<Box<dyn Family>> {
    match *parameters {
        #[cfg(feature = "rlwe")]
        Parameters::PowerOfTwo { .. } => {
            Ok(Box::new(rlwe::Rlwe::new(rlwe::params(parameters)?, plan)))
        }
        #[cfg(feature = "rlwe")]
        Parameters::Primes { .. } => family_of_primes(slots::Ring::of(parameters)?),
        #[cfg(feature = "rlwe")]
        Parameters::Real { .. } => Ok(Box::new(real::Real::new(parameters)?)),
        #[cfg(feature = "additive")]
        Parameters::Additive(scheme) => Ok(Box::new(additive::Additive(scheme))),
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        _ => Err(missing_feature()),
    }
}

#[cfg(feature = "rlwe")]
fn family_of_primes(ring: slots::Ring) -> Result<Box<dyn Family>> {
    let family = |ring: slots::Ring| -> Result<Box<dyn Family>> {
        Ok(Box::new(slots::Slots(ring.engine()?)))
    };
    let Some((first, second)) = ring.plain_modulus.zip(ring.second_modulus) else {
        return family(ring);
    };
    let other = slots::Ring::new(ring.params.clone(), Some(second))?;
    Ok(Box::new(super::paired::Paired {
        families: [family(ring)?, family(other)?],
        moduli: [first, second].map(|prime| {
            cipherblas_kernels::Modulus::prime(prime).expect("the ring has checked it")
        }),
    }))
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
