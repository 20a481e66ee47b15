//! A grid of sums of products. Under BFV, each sum is scaled by p/Q only once.

use std::{fmt, io};

use cipherblas_base::{Error, Result, parallel};
use cipherblas_kernels::{ArrayReader, ArrayWriter};
use cipherblas_ring::rns::{Basis, Pair, Permutation, Poly, Values, add_tensor_sums};

use super::ciphertext::check_scales;
use super::facts::Facts;
use super::multiply::{scaled_down, widened};
use super::{Ciphertext, Engine, Plaintext};

/// A public plaintext, transformed once for many products at any level.
#[derive(Clone)]
pub struct Multiplier {
    engine: Engine,
    values: Poly<Values>,
    scale: f64,
    facts: Option<Facts>,
}

impl Multiplier {
    /// Transforms `plain`.
    pub fn new(plain: &Plaintext) -> Self {
        let engine = plain.engine.clone();
        let values = plain.as_factor(engine.basis(engine.params().top_level()));
        Self {
            engine,
            values,
            scale: plain.scale,
            facts: plain.facts.clone(),
        }
    }

    /// Writes it to a cache.
    #[doc(hidden)]
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.value(self.scale)?;
        self.values.store(writer)
    }

    /// Reverses [`store`](Self::store).
    #[doc(hidden)]
    pub fn restore(engine: &Engine, reader: &mut ArrayReader) -> io::Result<Self> {
        Ok(Self {
            engine: engine.clone(),
            scale: reader.value()?,
            facts: None,
            values: Poly::restore(
                engine.ring(),
                engine.basis(engine.params().top_level()),
                reader,
            )?,
        })
    }

    /// The image under an automorphism of `engine`'s ring.
    pub fn permuted(&self, engine: &Engine, permutation: &Permutation) -> Result<Self> {
        engine.check_same(&self.engine, "the plaintext")?;
        Ok(Self {
            engine: engine.clone(),
            values: self.values.permuted(permutation),
            scale: self.scale,
            facts: self.facts.clone(),
        })
    }

    /// Adds `sign` (1 or -1) times `other`.
    pub fn plus(&self, sign: f64, other: &Self) -> Result<Self> {
        self.engine
            .check_same(&other.engine, "the other plaintext")?;
        check_scales(self.scale, other.scale)?;
        let mut sum = self.clone();
        sum.values.add(sign, &other.values);
        sum.facts = self
            .facts
            .as_ref()
            .zip(other.facts.as_ref())
            .map(|(own, other)| own.plus(other))
            .transpose()?;
        Ok(sum)
    }
}

impl fmt::Debug for Multiplier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Multiplier(..)")
    }
}

/// One side of some products: all terms of the first row or column, then those of the next.
#[derive(Debug)]
#[expect(missing_docs)]
pub enum Factors<'a> {
    Secret(Vec<&'a Ciphertext>),
    Plain(Vec<&'a Multiplier>),
}

impl Factors<'_> {
    fn secrets(&self) -> &[&Ciphertext] {
        if let Self::Secret(secrets) = self {
            secrets
        } else {
            &[]
        }
    }

    /// What holds for all of them.
    fn facts(&self) -> Result<Option<Facts>> {
        match self {
            Self::Secret(secrets) => {
                Facts::of_all(secrets.iter().map(|secret| secret.facts.as_ref()))
            }
            Self::Plain(plains) => Facts::of_all(plains.iter().map(|plain| plain.facts.as_ref())),
        }
    }

    fn scales(&self) -> Vec<f64> {
        match self {
            Self::Secret(secrets) => secrets.iter().map(|secret| secret.scale).collect(),
            Self::Plain(plains) => plains.iter().map(|plain| plain.scale).collect(),
        }
    }
}

/// Sums of products of each row of one matrix with each column of another.
#[derive(Debug)]
pub struct ProductSums {
    /// A factor of the lowest level, which the sums take their key and their level from.
    template: Ciphertext,
    scales: [f64; 2],
    auxiliary: Basis,
    /// Two polynomials for each sum, or three if both sides are secret.
    parts: usize,
    sums: Vec<Poly<Values>>,
    /// What holds for every sum so far.
    facts: Option<Facts>,
}

impl ProductSums {
    /// Zeros that will take at most `most_terms` products each, of factors like these.
    pub fn new(count: usize, most_terms: usize, sides: &[Factors; 2]) -> Result<Self> {
        let secrets = sides.iter().flat_map(Factors::secrets);
        let template = secrets.min_by_key(|secret| secret.level()).ok_or_else(|| {
            Error::Invalid("neither factor is encrypted; multiply them in the clear".into())
        })?;
        let scales = sides.each_ref().map(|side| side.scales()[0]);
        let engine = &template.engine;
        let parts = parts(sides);
        engine.check_scale(scales[0] * scales[1])?;
        template.check_room(scales[0] * scales[1], template.level())?;
        let auxiliary = match parts {
            3 => engine.auxiliary(template.level(), most_terms),
            _ => Basis::of(0..0),
        };
        let zero = |_| Poly::zero(engine.ring(), template.basis() | auxiliary);
        let sums = parallel::map(0..count * parts, zero);
        Ok(Self {
            template: (*template).clone(),
            scales,
            auxiliary,
            parts,
            sums,
            facts: template
                .layout()
                .map(|layout| Facts::new(0.0, layout.clone())),
        })
    }

    /// Adds `terms` products to each sum, on the current rayon pool.
    pub fn add(&mut self, terms: usize, sides: &[Factors; 2]) -> Result<()> {
        self.check(sides)?;
        self.facts = self.facts_with(terms, sides)?;
        let wide: [Vec<Pair>; 2] = sides.each_ref().map(|side| {
            let secrets = if self.auxiliary.is_empty() {
                &[]
            } else {
                side.secrets()
            };
            parallel::map(secrets, |secret| widened(&secret.pair, self.auxiliary))
        });
        let [left, right] = [0, 1].map(|side| pairs(sides[side].secrets(), &wide[side]));
        match sides {
            [Factors::Plain(plains), _] => {
                add_tensor_sums(terms, &singles(plains), &right, &mut self.sums)
            }
            [_, Factors::Plain(plains)] => {
                add_tensor_sums(terms, &left, &singles(plains), &mut self.sums)
            }
            _ => add_tensor_sums(terms, &left, &right, &mut self.sums),
        }
        Ok(())
    }

    fn facts_with(&self, terms: usize, sides: &[Factors; 2]) -> Result<Option<Facts>> {
        let Some(so_far) = &self.facts else {
            return Ok(None);
        };
        let Some((mut secret, mut other)) = sides[0].facts()?.zip(sides[1].facts()?) else {
            return Ok(None);
        };
        if let Factors::Plain(_) = sides[0] {
            std::mem::swap(&mut secret, &mut other);
        }
        let stage = self
            .template
            .engine
            .stage(self.template.level(), self.scales[0] * self.scales[1]);
        let added = stage
            .product(&secret, &other, self.parts == 2)?
            .times(terms as f64);
        stage
            .admit(Facts {
                is_computed: true,
                ..so_far.plus(&added)?
            })
            .map(Some)
    }

    fn check(&self, sides: &[Factors; 2]) -> Result<()> {
        let engine = &self.template.engine;
        if parts(sides) != self.parts {
            return Err(Error::Mismatch(
                "a matrix mixes ciphertexts and plaintexts".into(),
            ));
        }
        for (side, scale) in sides.iter().zip(self.scales) {
            side.scales()
                .into_iter()
                .try_for_each(|other| check_scales(scale, other))?;
            if let Factors::Plain(plains) = side {
                plains
                    .iter()
                    .try_for_each(|plain| engine.check_same(&plain.engine, "the plaintext"))?;
            }
        }
        sides
            .iter()
            .flat_map(Factors::secrets)
            .try_for_each(|secret| {
                secret.linear_pair()?;
                // Under CKKS, leaving out the upper limbs is a modulus switch.
                if engine.plain().is_none() && secret.level() > self.template.level() {
                    self.template
                        .check_under(&secret.engine, secret.key, "the other ciphertext")
                } else {
                    self.template.check_compatible(secret)
                }
            })
    }

    /// The sums, row after row. They are not relinearised.
    pub fn finish(self) -> Vec<Ciphertext> {
        let Self {
            template,
            scales,
            auxiliary,
            parts,
            sums,
            facts,
        } = self;
        let plain = template
            .engine
            .plain_modulus()
            .filter(|_| !auxiliary.is_empty());
        let sums = match plain {
            Some(plain) => parallel::map(sums, |part| scaled_down(part, template.basis(), plain)),
            None => sums,
        };
        let count = sums.len() / parts;
        let mut polynomials = sums.into_iter();
        let mut next = || polynomials.next().expect("each sum has its parts");
        let join = |_| {
            let pair = [next(), next()];
            let square = (parts == 3).then(&mut next);
            Ciphertext {
                square,
                facts: facts.clone(),
                ..template.with_pair(pair, scales[0] * scales[1])
            }
        };
        (0..count).map(join).collect()
    }
}

fn parts(sides: &[Factors; 2]) -> usize {
    1 + sides
        .iter()
        .filter(|side| matches!(side, Factors::Secret(_)))
        .count()
}

/// The widened pairs if there are any, and otherwise the ciphertexts' own.
fn pairs<'a>(secrets: &[&'a Ciphertext], wide: &'a [Pair]) -> Vec<[&'a Poly<Values>; 2]> {
    let pair = |(at, secret): (usize, &&'a Ciphertext)| wide.get(at).unwrap_or(&secret.pair);
    secrets
        .iter()
        .enumerate()
        .map(pair)
        .map(Pair::each_ref)
        .collect()
}

fn singles<'a>(plains: &[&'a Multiplier]) -> Vec<[&'a Poly<Values>; 1]> {
    plains.iter().map(|plain| [&plain.values]).collect()
}
