use cipherblas_base::{Entropy, Error, Fingerprint, Result, parallel};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Ciphertext, KeySet, SecretKey, SwitchingKey};
use ndarray::{Array2, ArrayView2};

use super::Shared;
use super::lines::combinations;

/// CP-MM with precomputation, the paper's Algorithm 7, for one client's keys and one plain matrix.
///
/// The columns of the input share one mask, each under its own secret. Multiplying only their
/// bodies by U gives columns under the secrets S·U, and the client's keys times U switch those back.
#[derive(Debug)]
pub struct Precomputed {
    keys: KeySet,
    weights: Array2<f64>,
    weight_scale: f64,
}

impl Precomputed {
    /// The client's keys: one from each column's secret to the `target`.
    pub fn keys(
        secrets: &[SecretKey],
        target: &SecretKey,
        entropy: &mut Entropy,
    ) -> Result<KeySet> {
        let engine = target.engine();
        let switching = secrets.iter().map(|secret| {
            engine.check_same(secret.engine(), "a secret")?;
            SwitchingKey::between(
                engine,
                [secret.secret(), target.secret()],
                *entropy.seed(),
                entropy,
            )
        });
        let names = [
            secrets.iter().map(SecretKey::fingerprint).collect(),
            vec![target.fingerprint()],
        ];
        Ok(KeySet::new(
            engine,
            names,
            switching.collect::<Result<_>>()?,
        ))
    }

    /// Multiplies the keys by whole `weights`, which stand for reals times `weight_scale`. With the
    /// identity, [`apply`](Self::apply) converts from the shared-a format back to shared-s.
    pub fn new(keys: &KeySet, weights: ArrayView2<f64>, weight_scale: f64) -> Result<Self> {
        let engine = keys.engine();
        let given = keys.keys();
        if given.is_empty() || given.len() != keys.names()[0].len() {
            return Err(Error::Mismatch(
                "these keys were made for another size or purpose".into(),
            ));
        }
        let mut derived = vec![Vec::new(); weights.ncols()];
        for digit in 0..given[0].pairs().len() {
            let part = |part: usize| {
                combinations(
                    engine,
                    &Vec::from_iter(given.iter().map(|key| &key.pairs()[digit][part])),
                    weights,
                )
            };
            let pairs = part(0)?.into_iter().zip(part(1)?);
            derived
                .iter_mut()
                .zip(pairs)
                .for_each(|(key, pair)| key.push(pair.into()));
        }
        let derived = derived
            .into_iter()
            .map(|pairs| SwitchingKey::from_pairs(engine, pairs))
            .collect();
        Ok(Self {
            keys: KeySet::new(engine, keys.names().clone(), derived),
            weights: weights.to_owned(),
            weight_scale,
        })
    }

    /// The columns of the product, under the target's key: one GEMM for each prime, and a key
    /// switch for each column, all of the same digits.
    pub fn apply(&self, columns: &Shared) -> Result<Vec<Ciphertext>> {
        let template = &columns.first;
        let engine = self.keys.engine();
        engine.check_same(template.engine(), "the input")?;
        let (names, bodies): (Vec<Fingerprint>, Vec<_>) = columns.bodies().unzip();
        let [sources, target] = self.keys.names();
        if names != *sources {
            return Err(Error::Mismatch(
                "wrong key: the columns are under other secrets".into(),
            ));
        }
        let scale = template.product_scale(self.weight_scale)?;
        let digits = engine.digits(columns.mask());
        let products = combinations(engine, &bodies, self.weights.view())?
            .into_iter()
            .zip(self.keys.keys());
        Ok(parallel::map(products, |(body, key)| {
            let pair = key.switch_and_lower(&body.multiplied_by_primes(engine.special()), &digits);
            template.with_pair(pair, scale).with_key(target[0])
        }))
    }

    /// The variance that the key switch adds to a coefficient, for a column of whole weights with
    /// this 2-norm. The input's noise is multiplied by that norm too.
    pub fn variance(model: &Model, weight_norm: f64) -> f64 {
        let rounding = model.rounding_variance();
        weight_norm * weight_norm * (model.switch_variance() - rounding) + rounding
    }
}
