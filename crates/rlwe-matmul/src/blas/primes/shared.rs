//! The shared-a format, and the paper's Algorithms 1 and 2, which convert to it.

use std::collections::HashSet;
use std::fmt;

use cipherblas_base::{Entropy, Error, Fingerprint, Result};
use cipherblas_ring::rns::{Poly, Values};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Ciphertext, Digits, KeySet, Plaintext, SecretKey, SwitchingKey};
use ndarray::ArrayView2;

use super::checks::common_form;
use super::lines::combinations;

/// Ciphertexts with one mask, each under a secret of its own.
#[derive(Clone)]
pub struct Shared {
    /// It has the mask.
    pub(super) first: Ciphertext,
    rest: Vec<(Fingerprint, Poly<Values>)>,
}

impl Shared {
    /// Encrypts each plaintext under its key. The keys must all differ.
    pub fn encrypt(parts: &[(&SecretKey, &Plaintext)], entropy: &mut Entropy) -> Result<Self> {
        let secrets: HashSet<_> = parts.iter().map(|(key, _)| key.fingerprint()).collect();
        if secrets.len() != parts.len() {
            return Err(Error::Invalid(
                "one mask must not be used twice under one secret".into(),
            ));
        }
        let seed = *entropy.seed();
        let ciphertexts = parts
            .iter()
            .map(|(key, plain)| key.encrypt_with_seed(plain, seed, entropy));
        Self::from_ciphertexts(&ciphertexts.collect::<Result<Vec<_>>>()?)
    }

    /// Reverses [`ciphertexts`](Self::ciphertexts).
    pub fn from_ciphertexts(ciphertexts: &[Ciphertext]) -> Result<Self> {
        let first = common_form(ciphertexts.first())?;
        let mask = &first.linear_pair()?[1];
        let rest = ciphertexts[1..].iter().map(|other| {
            first.check_summand(&other.clone().with_key(first.key()))?;
            let [body, own] = other.linear_pair()?;
            if mask
                .basis()
                .iter()
                .all(|index| mask.limb(index) == own.limb(index))
            {
                Ok((other.key(), body.clone()))
            } else {
                Err(Error::Mismatch(
                    "these ciphertexts do not share their mask".into(),
                ))
            }
        });
        Ok(Self {
            first: first.clone(),
            rest: rest.collect::<Result<_>>()?,
        })
    }

    /// Each as an ordinary ciphertext, to store or to decrypt.
    pub fn ciphertexts(&self) -> Vec<Ciphertext> {
        let whole = |(key, body): (_, &Poly<Values>)| {
            self.first
                .with_pair([body.clone(), self.mask().clone()], self.first.scale())
                .with_key(key)
        };
        self.bodies().map(whole).collect()
    }

    pub(super) fn mask(&self) -> &Poly<Values> {
        &self.first.linear_pair().expect("it was checked")[1]
    }

    pub(super) fn bodies(&self) -> impl Iterator<Item = (Fingerprint, &Poly<Values>)> {
        let first = (
            self.first.key(),
            &self.first.linear_pair().expect("it was checked")[0],
        );
        [first]
            .into_iter()
            .chain(self.rest.iter().map(|(key, body)| (*key, body)))
    }

    fn with_parts(
        &self,
        mask: Poly<Values>,
        mut bodies: Vec<(Fingerprint, Poly<Values>)>,
        scale: f64,
    ) -> Self {
        let (key, body) = bodies.remove(0);
        Self {
            first: self.first.with_pair([body, mask], scale).with_key(key),
            rest: bodies,
        }
    }

    /// Refuses `parts` unless all have the same secrets, level and scale.
    fn check_alike(parts: &[Self]) -> Result<&Self> {
        common_form(parts.iter().map(|part| &part.first))?;
        let names = |part: &Self| part.bodies().map(|(key, _)| key).collect::<Vec<_>>();
        if parts.iter().all(|part| names(part) == names(&parts[0])) {
            Ok(&parts[0])
        } else {
            Err(Error::Mismatch(
                "these ciphertexts are under different secrets".into(),
            ))
        }
    }

    /// CP-MM: the `columns` times whole `weights`, which stand for reals times `weight_scale`.
    /// The masks are multiplied once for all secrets.
    pub fn cp_mm(
        columns: &[Self],
        weights: ArrayView2<f64>,
        weight_scale: f64,
    ) -> Result<Vec<Self>> {
        let template = Self::check_alike(columns)?;
        let engine = template.first.engine();
        let scale = template.first.product_scale(weight_scale)?;
        let mut bodies: Vec<_> = columns.iter().map(Self::bodies).collect();
        let mut products = Vec::new();
        for (key, _) in template.bodies() {
            let lines: Vec<_> = bodies
                .iter_mut()
                .filter_map(|column| Some(column.next()?.1))
                .collect();
            products.push((key, combinations(engine, &lines, weights)?.into_iter()));
        }
        let masks = combinations(
            engine,
            &Vec::from_iter(columns.iter().map(Self::mask)),
            weights,
        )?;
        let column = |mask| {
            let bodies = products
                .iter_mut()
                .filter_map(|(key, bodies)| Some((*key, bodies.next()?)));
            template.with_parts(mask, bodies.collect(), scale)
        };
        Ok(masks.into_iter().map(column).collect())
    }

    /// The keys with which [`merge`](Self::merge) joins groups under the secrets `from` into one
    /// under the secrets `to`, which are a multiple as many and all differ.
    pub fn merging_keys(
        from: &[SecretKey],
        to: &[SecretKey],
        entropy: &mut Entropy,
    ) -> Result<KeySet> {
        let names =
            [from, to].map(|keys| keys.iter().map(SecretKey::fingerprint).collect::<Vec<_>>());
        if to.is_empty()
            || !to.len().is_multiple_of(from.len())
            || HashSet::<_>::from_iter(&names[1]).len() != to.len()
        {
            return Err(Error::Invalid(
                "the new secrets must all differ, and be a multiple as many as the old".into(),
            ));
        }
        let engine = to[0].engine();
        let mut keys = Vec::new();
        from.iter()
            .chain(to)
            .try_for_each(|key| engine.check_same(key.engine(), "a secret"))?;
        let zero = Poly::zero(engine.ring(), to[0].secret().basis());
        for group in 0..to.len() / from.len() {
            // The keys of one group share their masks, so the results do.
            let seed = *entropy.seed();
            for (place, target) in to.iter().enumerate() {
                let source = if place / from.len() == group {
                    from[place % from.len()].secret()
                } else {
                    &zero
                };
                keys.push(SwitchingKey::between(
                    engine,
                    [source, target.secret()],
                    seed,
                    entropy,
                )?);
            }
        }
        Ok(KeySet::new(engine, names, keys))
    }

    /// Joins groups that each have a mask into one group with one mask.
    ///
    /// Merging n single ciphertexts at once is Algorithm 1, with n² keys. Merging pairs, and then
    /// pairs of those, is Algorithm 2, with about 4n keys.
    pub fn merge(groups: &[Self], keys: &KeySet) -> Result<Self> {
        let template = Self::check_alike(groups)?;
        let sources = template.ciphertexts();
        let count = groups.len() * (template.rest.len() + 1);
        let switching = keys.keys_for(&Vec::from_iter(&sources), groups.len() * count)?;
        let targets = &keys.names()[1];
        if targets.len() != count {
            return Err(Error::Mismatch(
                "these keys were made for another size or purpose".into(),
            ));
        }
        let engine = template.first.engine();
        let digits: Vec<_> = groups
            .iter()
            .map(|group| engine.digits(group.mask()))
            .collect();
        let switched = |place: usize, part: usize| {
            let pairs = digits.iter().zip(switching[place..].iter().step_by(count));
            let products = pairs.flat_map(|(Digits(digits), key)| {
                digits
                    .iter()
                    .zip(key.pairs())
                    .map(move |(digit, pair)| [digit, &pair[part]])
            });
            let raised = template.mask().basis() | engine.special();
            Poly::sum_of_products(engine.ring(), raised, None, products)
                .divided_by_primes(engine.special())
        };
        let bodies = groups
            .iter()
            .flat_map(Self::bodies)
            .enumerate()
            .map(|(place, (_, body))| {
                let mut sum = switched(place, 0);
                sum.add(1.0, body);
                (targets[place], sum)
            });
        Ok(template.with_parts(switched(0, 1), bodies.collect(), template.first.scale()))
    }

    /// The variance that merging this many groups adds to a coefficient.
    pub fn merge_variance(model: &Model, groups: usize) -> f64 {
        groups as f64 * (model.switch_variance() - model.rounding_variance())
            + model.rounding_variance()
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared")
            .field("first", &self.first)
            .finish_non_exhaustive()
    }
}
