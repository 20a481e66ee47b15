//! Parameters modulo primes that have been checked.

use cipherblas_base::{Error, Result, Security};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Engine, Hypercube, Params};

use crate::family::traits::foreign;
use crate::parameters::Parameters;

/// Parameters that have been looked up in the security table, with no tables built yet.
#[derive(Clone)]
pub struct Ring {
    pub params: Params,
    pub plain_modulus: Option<u64>,
    pub cube: Hypercube,
}

impl Ring {
    pub fn of(parameters: &Parameters) -> Result<Self> {
        let Parameters::Primes {
            degree,
            chain,
            special,
            plain_modulus,
        } = parameters
        else {
            return Err(foreign());
        };
        Self::new(
            Params::with_primes(*degree, chain, special, Security::default())?,
            *plain_modulus,
        )
    }

    pub fn new(params: Params, plain_modulus: Option<u64>) -> Result<Self> {
        let cube = match plain_modulus {
            None => Hypercube::ckks(params.degree())?,
            Some(prime) if [params.chain(), params.special()].concat().contains(&prime) => {
                return Err(Error::Invalid(
                    "the plaintext modulus is one of the primes".into(),
                ));
            }
            Some(prime) => Hypercube::bfv(params.degree(), prime)?,
        };
        Ok(Self {
            params,
            plain_modulus,
            cube,
        })
    }

    pub fn parameters(&self) -> Parameters {
        let Self {
            params,
            plain_modulus,
            ..
        } = self;
        Parameters::Primes {
            degree: params.degree(),
            chain: params.chain(),
            special: params.special(),
            plain_modulus: *plain_modulus,
        }
    }

    /// That of the top level, for a result that may be `flooded`.
    pub fn model(&self, flooded: bool) -> Model {
        Model::new(&self.params, self.params.top_level()).flooded(flooded)
    }

    pub fn engine(self) -> Result<Engine> {
        match self.plain_modulus {
            // Every layout has a scale of its own.
            None => Engine::ckks(self.params, 1.0),
            Some(prime) => Engine::bfv(self.params, prime),
        }
    }
}
