//! Transposition under encryption: the paper's Tweak and C-MT, Algorithms 3 and 4.
//!
//! N ciphertexts encrypt m(X, Y) = Σ m_i(X)·Y^i. Tweak sets Y = X^g for each odd g. The automorphism
//! X → X^h with h = 1/g turns that into m(X^h, X), which is the transpose at Y = X^h, and an
//! inverse Tweak recovers its coefficients in Y.

use cipherblas_base::{Error, Progress, Result, parallel};
use cipherblas_ring::rns::{Basis, Pair, Permutation, Poly, Values, tweak, untweak};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Automorphism, Ciphertext, EvaluationKeys, Hypercube, KeyList};

use super::checks::common_form;

/// The keys with which the N - 1 automorphisms of a transposition are done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transposition {
    /// Each is up to this many key switches, with about steps·N^(1/steps) keys. One step is the
    /// paper's full keys, and two take 126 keys at N = 4096.
    Steps(u32),
    /// Two master keys derive each key from the one before, which adds much more noise. The last
    /// prime of the chain is the derived keys' special one, so ciphertexts are a level lower.
    Lightweight,
}

/// Map number i is ±5^i, where the top bit of i stands for the sign.
fn numbered(cube: Hypercube, number: usize) -> Automorphism {
    let shift = cube.shift(number as isize);
    if number < cube.degree() / 2 {
        shift
    } else {
        cube.compose(shift, cube.conjugation())
    }
}

/// For each step, the bits of a map's number that it applies.
fn step_masks(degree: usize, steps: u32) -> impl Iterator<Item = usize> + Clone {
    let bits = degree.ilog2();
    let steps = steps.clamp(1, degree.ilog2());
    (0..steps).map(move |step| (1 << ((step + 1) * bits / steps)) - (1 << (step * bits / steps)))
}

impl Transposition {
    /// The automorphisms that need keys.
    pub fn automorphisms(self, cube: Hypercube) -> Vec<Automorphism> {
        let Self::Steps(steps) = self else {
            return vec![cube.shift(1), cube.conjugation()];
        };
        let numbers = step_masks(cube.degree(), steps).flat_map(|mask| {
            (1..=mask >> mask.trailing_zeros()).map(move |at| at << mask.trailing_zeros())
        });
        numbers.map(|number| numbered(cube, number)).collect()
    }

    /// The keys for its [automorphisms](Self::automorphisms).
    pub fn keys(self, cube: Hypercube) -> KeyList {
        KeyList::new(self.automorphisms(cube))
    }

    /// The variance that it adds to a coefficient. `model` is that of the ciphertexts' level, or
    /// for lightweight keys that of the top.
    pub fn variance(self, model: &Model) -> f64 {
        let each = match self {
            Self::Steps(steps) => f64::from(steps.max(1)) * model.switch_variance(),
            // A derived key has the noise of up to N/2 switches with the master keys.
            Self::Lightweight => model
                .below_last_prime()
                .switch_variance_for(model.degree() / 2.0 * model.switch_variance()),
        };
        model.degree() * each
    }

    /// Gives N ciphertexts, of which number j has coefficient j of each of the `lines`. There are 1
    /// to N lines, and those left out count as zero. It runs on the current rayon pool.
    pub fn apply(
        self,
        lines: Vec<Ciphertext>,
        keys: &EvaluationKeys,
        progress: &Progress,
    ) -> Result<Vec<Ciphertext>> {
        let template = common_form(&lines)?.clone();
        let degree = template.engine().params().degree();
        if lines.len() > degree {
            return Err(Error::Limit(format!(
                "{} lines do not fit degree {degree}",
                lines.len()
            )));
        }
        self.check(&template, keys)?;
        let pairs = lines.into_iter().map(Ciphertext::into_pair).collect();
        let pairs = self.apply_to_pairs(&template, pairs, keys, progress)?;
        Ok(pairs
            .into_iter()
            .map(|pair| template.with_pair(pair, template.scale()))
            .collect())
    }

    /// Refuses a level or keys that would fail halfway.
    pub(super) fn check(self, template: &Ciphertext, keys: &EvaluationKeys) -> Result<()> {
        keys.check_suit(template)?;
        if self == Self::Lightweight
            && template.level() + 1 != template.engine().params().top_level()
        {
            return Err(Error::Invalid(
                "lightweight keys need ciphertexts one level below the top".into(),
            ));
        }
        let maps = self.automorphisms(template.engine().hypercube());
        maps.into_iter()
            .try_for_each(|map| keys.automorphism(map).map(drop))
    }

    /// Transposes pairs under the key and at the level of `template`.
    pub(super) fn apply_to_pairs(
        self,
        template: &Ciphertext,
        mut pairs: Vec<Pair>,
        keys: &EvaluationKeys,
        progress: &Progress,
    ) -> Result<Vec<Pair>> {
        let engine = template.engine();
        let cube = template.engine().hypercube();
        let zero = || Poly::zero(engine.ring(), engine.basis(template.level()));
        pairs.resize_with(cube.degree(), || [zero(), zero()]);
        tweak(&mut pairs);

        // The pair for Y = X^g is at g/2, and goes to h/2.
        let mut unused: Vec<_> = pairs.into_iter().map(Some).collect();
        let maps = (0..cube.degree()).map(|number| numbered(cube, number));
        let sources = maps
            .clone()
            .filter_map(|map| unused[cube.invert(map).exponent() / 2].take());
        let mut sources: Vec<_> = sources
            .map(|pair| template.with_pair(pair, template.scale()))
            .collect();
        progress.expect(cube.degree());
        let images = match self {
            Self::Steps(steps) => {
                let image = |(number, source)| {
                    progress.advance(1)?;
                    let parts = step_masks(cube.degree(), steps).map(|mask| number & mask);
                    let mut maps = parts
                        .filter(|&part| part != 0)
                        .map(|part| numbered(cube, part));
                    maps.try_fold(source, |image: Ciphertext, map| image.apply(map, keys))
                        .map(Ciphertext::into_pair)
                };
                parallel::try_map(sources.into_iter().enumerate(), image)?
            }
            Self::Lightweight => {
                let negative = sources.split_off(cube.degree() / 2);
                let halves = [(sources, false), (negative, true)];
                let halves = parallel::try_map(halves, |(sources, negated)| {
                    walk(sources, negated, keys, progress)
                })?;
                halves.into_iter().flatten().collect()
            }
        };
        let mut images: Vec<_> = maps.zip(images).collect();
        images.sort_unstable_by_key(|&(map, _)| map);
        let mut pairs: Vec<_> = images.into_iter().map(|(_, pair)| pair).collect();
        untweak(&mut pairs);
        Ok(pairs)
    }
}

/// Applies 5^i, or -5^i if `negated`, to source i.
///
/// The key for a map θ is, for each prime of Q, a ciphertext modulo QP of P·θ(s) modulo that prime
/// and zero modulo the others. The identity's is known without the secret, and applying a master
/// key's map to a key gives the next.
fn walk(
    sources: Vec<Ciphertext>,
    negated: bool,
    keys: &EvaluationKeys,
    progress: &Progress,
) -> Result<Vec<Pair>> {
    let template = sources[0].clone();
    let engine = template.engine();
    let cube = template.engine().hypercube();
    let level = template.level();
    let ring = engine.ring();
    let raised = engine.basis(level + 1);
    let special = Basis::of(level + 1..level + 2);
    let identity = (0..=level).map(|digit| {
        let mut mask = Poly::<Values>::one(ring, raised);
        mask.scale(|prime| {
            if prime == ring.prime(digit) {
                ring.product(special, prime)
            } else {
                0
            }
        });
        template.with_pair([Poly::zero(ring, raised), mask], 1.0)
    });
    let advanced = |key: &[Ciphertext], map| {
        key.iter()
            .map(|part| part.apply(map, keys))
            .collect::<Result<Vec<_>>>()
    };
    let mut map = if negated {
        cube.conjugation()
    } else {
        Automorphism::IDENTITY
    };
    let mut key = advanced(&Vec::from_iter(identity), map)?;

    let mut images = Vec::with_capacity(sources.len());
    for source in sources {
        let permutation = Permutation::new(cube.degree(), map.exponent());
        let [body, mask] = source.into_pair().map(|part| part.permuted(&permutation));
        let digits: Vec<_> = (0..=level)
            .map(|digit| mask.extended(Basis::of(digit..digit + 1), raised))
            .collect();
        let pairs = key
            .iter()
            .map(Ciphertext::linear_pair)
            .collect::<Result<Vec<_>>>()?;
        let mut image = [0, 1].map(|part| {
            let products = digits
                .iter()
                .zip(&pairs)
                .map(|(digit, pair)| [digit, &pair[part]]);
            Poly::sum_of_products(ring, raised, None, products).divided_by_primes(special)
        });
        image[0].add(1.0, &body);
        images.push(image);
        (key, map) = (
            advanced(&key, cube.shift(1))?,
            cube.compose(map, cube.shift(1)),
        );
        progress.advance(1)?;
    }
    Ok(images)
}
