//! The MLWE format, for columns of N/r values: a ciphertext in which only every r-th coefficient
//! of the body counts. Products with plain matrices work on it as they do on RLWE.

use cipherblas_base::{Entropy, Error, Result};
use cipherblas_ring::rns::{Coefficients, Poly};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{
    Automorphism, Ciphertext, Engine, EvaluationKeys, Hypercube, KeyList, KeySet, SecretKey,
    SwitchingKey,
};

use super::Placement;
use super::checks::common_form;

/// The MLWE format of one rank r, and its conversions to and from RLWE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mlwe {
    cube: Hypercube,
    rank: usize,
}

impl Mlwe {
    /// The rank is a power of two up to the ring degree.
    pub fn new(engine: &Engine, rank: usize) -> Result<Self> {
        if !engine.params().degree().is_multiple_of(rank) {
            return Err(Error::Invalid(format!(
                "a rank divides the ring degree, and {rank} does not"
            )));
        }
        Ok(Self {
            cube: engine.hypercube(),
            rank,
        })
    }

    /// Of one MLWE column, and of the r columns in one RLWE ciphertext.
    pub fn placements(self) -> [Placement; 2] {
        let rows = self.cube.degree() / self.rank;
        let steps = [self.rank as isize, 1];
        [1, self.rank].map(|columns| Placement::new([rows, columns], steps))
    }

    /// The r columns of an RLWE ciphertext. It needs no key, and adds no noise.
    pub fn split(self, packed: &Ciphertext) -> Result<Vec<Ciphertext>> {
        (0..self.rank as isize)
            .map(|column| shifted(packed, -column))
            .collect()
    }

    /// The log2 r keys of [`pack`](Self::pack).
    pub fn keys(self) -> KeyList {
        KeyList::new((1..=self.rank.ilog2()).map(|level| self.map(1 << level)))
    }

    /// The map that negates the odd multiples of X^(r/`count`), and keeps the even ones.
    fn map(self, count: usize) -> Automorphism {
        let exponent = 1 + count * self.cube.degree() / self.rank;
        self.cube
            .automorphism(exponent)
            .expect("the exponent is odd")
    }

    /// The variances that [`pack`](Self::pack) and [`mod_pack`](Self::mod_pack) add to a coefficient.
    pub fn variances(self, model: &Model) -> [f64; 2] {
        let rank = self.rank as f64;
        [(rank * rank - 1.0) / 3.0, rank].map(|switches| switches * model.switch_variance())
    }

    /// Joins r columns by r - 1 automorphisms, after Chen, Dai, Kim and Song.
    pub fn pack(self, columns: &[Ciphertext], keys: &EvaluationKeys) -> Result<Ciphertext> {
        self.check_columns(columns)?;
        // Each level doubles the values. Dividing afterwards would multiply the noise by 1/r modulo Q.
        let divided = columns.iter().map(|column| {
            let mut pair = column.linear_pair()?.clone();
            pair.iter_mut()
                .for_each(|part| part.scale(|prime| prime.invert(self.rank as u64)));
            Ok(column.with_pair(pair, column.scale()))
        });
        let mut parts = divided.collect::<Result<Vec<_>>>()?;
        while parts.len() > 1 {
            let (even, odd) = parts.split_at(parts.len() / 2);
            let join = |(even, odd): (&Ciphertext, _)| {
                let odd = shifted(odd, parts.len() as isize / 2)?;
                even.subtract(&odd)?
                    .apply(self.map(2 * self.rank / parts.len()), keys)?
                    .add(&even.add(&odd)?)
            };
            parts = even.iter().zip(odd).map(join).collect::<Result<_>>()?;
        }
        Ok(parts.remove(0))
    }

    /// The r keys of [`mod_pack`](Self::mod_pack). Key j switches from the coefficients j, j + r, …
    /// of the secret.
    pub fn mod_pack_keys(self, key: &SecretKey, entropy: &mut Entropy) -> Result<KeySet> {
        let engine = key.engine();
        let secret = [key.secret().clone().into_coefficients()];
        self.check_engine(engine)?;
        let switching = (0..self.rank as isize).map(|part| {
            let from = self.interleaved(engine, &secret, -part).into_values();
            SwitchingKey::between(engine, [&from, key.secret()], *entropy.seed(), entropy)
        });
        let names = [0; 2].map(|_| vec![key.fingerprint()]);
        Ok(KeySet::new(
            engine,
            names,
            switching.collect::<Result<_>>()?,
        ))
    }

    /// Joins r columns by r key switches: the paper's ModPack. It has less noise and more keys.
    pub fn mod_pack(self, columns: &[Ciphertext], keys: &KeySet) -> Result<Ciphertext> {
        let template = self.check_columns(columns)?;
        let engine = template.engine();
        let keys = keys.keys_for(&[template], self.rank)?;
        let parts = |part: usize| -> Result<Vec<_>> {
            columns
                .iter()
                .map(|column| Ok(column.linear_pair()?[part].clone().into_coefficients()))
                .collect()
        };
        let body = self.interleaved(engine, &parts(0)?, 0).into_values();
        let masks = parts(1)?;
        let raised = body.multiplied_by_primes(engine.special());
        let mut sum = [raised.clone(), Poly::zero(engine.ring(), raised.basis())];
        for (part, key) in (0..).zip(keys) {
            let digits = engine.digits(&self.interleaved(engine, &masks, part).into_values());
            sum.iter_mut()
                .zip(key.switch(None, &digits))
                .for_each(|(sum, term)| sum.add(1.0, &term));
        }
        Ok(template.with_pair(
            engine.lower(&sum).map(|part| part.with_secrecy(false)),
            template.scale(),
        ))
    }

    /// Coefficient r·i + t is coefficient r·i of X^`power` times `parts[t]`.
    fn interleaved(
        self,
        engine: &Engine,
        parts: &[Poly<Coefficients>],
        power: isize,
    ) -> Poly<Coefficients> {
        let degree = self.cube.degree();
        let mut joined = Poly::zero(engine.ring(), parts[0].basis()).with_secrecy(true);
        for (index, _, limb) in joined.limbs_mut() {
            for (first, run) in (0..).step_by(self.rank).zip(limb.chunks_mut(self.rank)) {
                let source = (first - power) as usize;
                let sign = if source & degree == 0 { 1.0 } else { -1.0 };
                run.iter_mut()
                    .zip(parts)
                    .for_each(|(out, part)| *out = sign * part.limb(index)[source & (degree - 1)]);
            }
        }
        joined
    }

    fn check_engine(self, engine: &Engine) -> Result<()> {
        if engine.hypercube() != self.cube {
            return Err(Error::Mismatch(
                "this format belongs to another ring".into(),
            ));
        }
        Ok(())
    }

    fn check_columns(self, columns: &[Ciphertext]) -> Result<&Ciphertext> {
        if columns.len() != self.rank {
            return Err(Error::Invalid(format!(
                "packing takes {} columns, not {}",
                self.rank,
                columns.len()
            )));
        }
        common_form(columns)
            .and_then(|template| self.check_engine(template.engine()).map(|()| template))
    }
}

/// The product with X^`power`.
fn shifted(ciphertext: &Ciphertext, power: isize) -> Result<Ciphertext> {
    let engine = ciphertext.engine();
    let [body, mask] = ciphertext.linear_pair()?;
    let mut monomial = vec![0.0; engine.params().degree()];
    let power = power as usize;
    let degree = monomial.len();
    monomial[power & (degree - 1)] = if power & degree == 0 { 1.0 } else { -1.0 };
    let monomial = Poly::from_integers(engine.ring(), body.basis(), &monomial, 1).into_values();
    Ok(ciphertext.with_pair(
        [body.times(&monomial), mask.times(&monomial)],
        ciphertext.scale(),
    ))
}
