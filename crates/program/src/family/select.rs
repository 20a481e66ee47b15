//! Finds the family of a set of parameters.

use cipherblas_base::{Error, Result};

#[cfg(feature = "additive")]
use super::additive;
use super::traits::Family;
#[cfg(feature = "rlwe")]
use super::{rlwe, slots};
use crate::parameters::Parameters;

impl Parameters {
    /// Checks the parameters, and gives their family.
    pub fn family(&self) -> Result<Box<dyn Family>> {
        match *self {
            #[cfg(feature = "rlwe")]
            Self::PowerOfTwo { .. } => Ok(Box::new(rlwe::Rlwe(rlwe::params(self)?))),
            #[cfg(feature = "rlwe")]
            Self::Primes { .. } => Ok(Box::new(slots::Slots(slots::Ring::of(self)?.engine()?))),
            #[cfg(feature = "additive")]
            Self::Additive(scheme) => Ok(Box::new(additive::Additive(scheme))),
            #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
            _ => Err(missing_feature()),
        }
    }

    /// Refuses parameters of a family that is turned off.
    pub fn check_feature(&self) -> Result<()> {
        let is_additive = matches!(self, Self::Additive(_));
        let is_on = [cfg!(feature = "rlwe"), cfg!(feature = "additive")][usize::from(is_additive)];
        if is_on {
            Ok(())
        } else {
            Err(missing_feature())
        }
    }
}

fn missing_feature() -> Error {
    Error::Unsupported(
        "this plan needs a feature of the cipherblas crate that is turned off".into(),
    )
}
