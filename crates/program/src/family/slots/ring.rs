//! Parameters modulo primes that have been checked.

use cipherblas_base::{Error, Result, Security};
use cipherblas_rlwe::defence::Defences;
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Engine, Hypercube, Params};

use crate::family::traits::foreign;
use cipherblas_ir::Parameters;

/// Parameters that have been looked up in the security table, with no tables built yet.
#[derive(Clone)]
pub struct Ring {
    pub params: Params,
    pub plain_modulus: Option<u64>,
    /// A smaller one, under which the program runs [again](crate::exec).
    pub second_modulus: Option<u64>,
    pub cube: Hypercube,
    /// What its models count on.
    pub defences: Defences,
}

impl Ring {
    pub fn of(parameters: &Parameters) -> Result<Self> {
        let Parameters::Primes {
            degree,
            chain,
            special,
            plain_modulus,
            second_modulus,
        } = parameters
        else {
            return Err(foreign());
        };
        Self::new(
            Params::with_primes(*degree, chain, special, Security::default())?,
            *plain_modulus,
        )?
        .paired(*second_modulus)
    }

    /// With this second plaintext modulus, if one is given. It has as many slots as the first and is smaller, so
    /// all that is derived for the first holds for it too.
    pub fn paired(self, second_modulus: Option<u64>) -> Result<Self> {
        if let Some(prime) = second_modulus {
            let slots = Self::new(self.params.clone(), second_modulus)?.cube.slots();
            if Some(prime) >= self.plain_modulus || slots != self.params.degree() {
                return Err(Error::Invalid(
                    "the second plaintext modulus does not suit the first".into(),
                ));
            }
        }
        Ok(Self {
            second_modulus,
            ..self
        })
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
            second_modulus: None,
            cube,
            defences: Defences::default(),
        })
    }

    /// For results that get these defences.
    pub fn defended(self, defences: Defences) -> Self {
        Self { defences, ..self }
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
            second_modulus: self.second_modulus,
        }
    }

    /// That of a value that this many primes have been divided out of.
    pub fn model_at(&self, depth: usize) -> Model {
        Model::new(&self.params, self.params.top_level() - depth).defended(self.defences)
    }

    /// The primes of the chain.
    pub fn limbs(&self) -> usize {
        self.params.top_level() + 1
    }

    /// The memory for one polynomial modulo one prime.
    pub fn limb_bytes(&self) -> f64 {
        (self.params.degree() * size_of::<f64>()) as f64
    }

    /// The memory for this many switching keys. Each has two polynomials modulo QP for each digit.
    pub fn key_bytes(&self, keys: usize) -> u64 {
        let special = self.params.special().len().max(1);
        let limbs = 2 * keys * self.limbs().div_ceil(special) * (self.limbs() + special);
        (limbs as f64 * self.limb_bytes()) as u64
    }

    pub fn engine(self) -> Result<Engine> {
        match self.plain_modulus {
            // Every layout has a scale of its own.
            None => Engine::ckks_unchecked(self.params, 1.0),
            Some(prime) => Engine::bfv_unchecked(self.params, prime),
        }
    }
}
