//! The slots' operations on ciphertexts.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use cipherblas_base::{Error, Progress, Result};
use cipherblas_kernels::{ArrayReader, ArrayWriter};
use cipherblas_ring::rns::Permutation;
use cipherblas_rlwe::slots::{
    Automorphism, Ciphertext, Engine, EvaluationKeys, Factors, Multiplier, Plaintext, ProductSums,
};
use ndarray::{Array2, ArrayView2};

use super::evaluator::{Chunk, sealed::Sealed};
use super::{Cycle, Evaluator, Slots};

/// The size of the sums that are open at once.
const OPEN_BYTES: usize = 1 << 28;

/// A ciphertext, or a public plaintext that is ready to multiply one. Clones share it.
#[derive(Clone, Debug)]
pub struct Operand(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Secret(Arc<Ciphertext>),
    Plain(Arc<Multiplier>),
}

impl From<Ciphertext> for Operand {
    fn from(ciphertext: Ciphertext) -> Self {
        Self(Kind::Secret(Arc::new(ciphertext)))
    }
}

impl From<Plaintext> for Operand {
    fn from(plain: Plaintext) -> Self {
        Self::plain(Multiplier::new(&plain))
    }
}

impl Operand {
    fn plain(multiplier: Multiplier) -> Self {
        Self(Kind::Plain(Arc::new(multiplier)))
    }

    /// Writes a plaintext to a cache.
    #[doc(hidden)]
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        match &self.0 {
            Kind::Plain(plain) => plain.store(writer),
            Kind::Secret(_) => Err(io::ErrorKind::InvalidInput.into()),
        }
    }

    /// Reverses [`store`](Self::store).
    #[doc(hidden)]
    pub fn restore(engine: &Engine, reader: &mut ArrayReader) -> io::Result<Self> {
        Multiplier::restore(engine, reader).map(Self::plain)
    }

    /// The ciphertext, unless this is a plaintext.
    pub fn ciphertext(&self) -> Result<&Ciphertext> {
        match &self.0 {
            Kind::Secret(ciphertext) => Ok(ciphertext),
            Kind::Plain(_) => Err(Error::Invalid(
                "this step needs a ciphertext; a plaintext is only rotated and multiplied by one"
                    .into(),
            )),
        }
    }
}

/// Runs an algorithm on [`Operand`]s, on the current rayon pool.
///
/// Under CKKS each mask and each product takes one level, and operands of different levels meet
/// at the lower one. Under BFV the level stays.
#[derive(Debug)]
pub struct Homomorphic {
    engine: Engine,
    keys: EvaluationKeys,
    cycle: Cycle,
    rescales: bool,
    progress: Progress,
    /// A plaintext needs no key, so its rotations are made here.
    permutations: Mutex<HashMap<Automorphism, Arc<Permutation>>>,
}

impl Homomorphic {
    /// [`Counts::keys`](super::Counts::keys) lists the keys that an algorithm needs.
    pub fn new(engine: &Engine, keys: &EvaluationKeys) -> Result<Self> {
        Ok(Self {
            engine: engine.clone(),
            keys: keys.clone(),
            cycle: Cycle::of(engine)?,
            rescales: engine.plain_modulus().is_none(),
            progress: Progress::new(),
            permutations: Mutex::default(),
        })
    }

    /// Keeps every result at its operands' level, so that scales multiply. The modulus must hold
    /// the last of them, and its primes can be of any size.
    #[must_use]
    pub fn without_rescaling(self) -> Self {
        Self {
            rescales: false,
            ..self
        }
    }

    /// Reports to `progress`, and is cancelled by it.
    #[must_use]
    pub fn with_progress(self, progress: &Progress) -> Self {
        Self {
            progress: progress.clone(),
            ..self
        }
    }

    /// [`Evaluator::block_side`] in a ring of this degree with this many primes in its chain.
    #[doc(hidden)]
    pub fn block_side_for(degree: usize, limbs: usize) -> usize {
        (OPEN_BYTES / (3 * limbs * degree * size_of::<f64>()))
            .isqrt()
            .max(1)
    }

    fn permutation(&self, map: Automorphism) -> Arc<Permutation> {
        let mut known = self
            .permutations
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let new = || {
            Arc::new(Permutation::new(
                self.engine.params().degree(),
                map.exponent(),
            ))
        };
        known.entry(map).or_insert_with(new).clone()
    }

    fn images(&self, operand: &Operand, maps: &[Automorphism]) -> Result<Vec<Operand>> {
        match &operand.0 {
            _ if maps.is_empty() => Ok(Vec::new()),
            Kind::Secret(secret) => Ok(secret
                .apply_hoisted(maps, &self.keys)?
                .into_iter()
                .map(Into::into)
                .collect()),
            Kind::Plain(plain) => {
                let image = |&map| plain.permuted(&self.engine, &self.permutation(map));
                maps.iter()
                    .map(|map| image(map).map(Operand::plain))
                    .collect()
            }
        }
    }
}

/// Row after row.
fn factors<'a>(side: ArrayView2<'a, Operand>) -> Result<Factors<'a>> {
    let plain = |operand: &'a Operand| match &operand.0 {
        Kind::Plain(plain) => Some(&**plain),
        Kind::Secret(_) => None,
    };
    match side.into_iter().map(plain).collect() {
        Some(plains) => Ok(Factors::Plain(plains)),
        None => side
            .into_iter()
            .map(Operand::ciphertext)
            .collect::<Result<_>>()
            .map(Factors::Secret),
    }
}

impl Sealed for Homomorphic {}

impl Evaluator for Homomorphic {
    type Vector = Operand;

    fn cycle(&self) -> Cycle {
        self.cycle
    }

    fn rotations(&self, vector: &Operand, steps: &[isize]) -> Result<Vec<Operand>> {
        let maps = steps
            .iter()
            .map(|&steps| self.engine.hypercube().shift(steps));
        let moves = |map: &Automorphism| *map != Automorphism::IDENTITY;
        let moving: Vec<_> = maps.clone().filter(moves).collect();
        let mut images = self.images(vector, &moving)?.into_iter();
        let image = |map| {
            if moves(&map) {
                images.next()
            } else {
                Some(vector.clone())
            }
        };
        Ok(maps.filter_map(image).collect())
    }

    fn add(&self, first: &Operand, sign: f64, second: &Operand) -> Result<Operand> {
        if let (Kind::Plain(first), Kind::Plain(second)) = (&first.0, &second.0) {
            return first.plus(sign, second).map(Operand::plain);
        }
        let (first, second) = (first.ciphertext()?, second.ciphertext()?);
        let (first, second) = (
            first.at_level(second.level())?,
            second.at_level(first.level())?,
        );
        if sign > 0.0 {
            first.add(&second)
        } else {
            first.subtract(&second)
        }
        .map(Into::into)
    }

    fn select(&self, vector: &Operand, slots: &[usize]) -> Result<Operand> {
        let secret = vector.ciphertext()?;
        let scale = self.engine.factor_scale(secret.level())?;
        let mask = Slots::mask(self.cycle, slots).encode(&self.engine.for_constants(1.0), scale)?;
        secret.multiply_plain(&mask).map(Into::into)
    }

    fn products(
        &self,
        terms: usize,
        chunks: impl Iterator<Item = Result<Chunk<Operand>>>,
    ) -> Result<Array2<Operand>> {
        let mut open = None;
        for chunk in chunks {
            let [left, right] = chunk?;
            let shape = (left.nrows(), right.ncols());
            let sides = [factors(left.view())?, factors(right.t())?];
            let (_, sums) = match &mut open {
                Some(open) => open,
                None => open.insert((shape, ProductSums::new(shape.0 * shape.1, terms, &sides)?)),
            };
            sums.add(left.ncols(), &sides)?;
        }
        let (shape, sums) = open.expect("there is a chunk");
        let sums = sums.finish().into_iter().map(Operand::from).collect();
        Ok(Array2::from_shape_vec(shape, sums).expect("there is a sum for each place"))
    }

    fn relinearise(&self, vector: &Operand) -> Result<Operand> {
        let secret = vector.ciphertext()?;
        match secret.linear_pair() {
            Ok(_) => Ok(vector.clone()),
            Err(_) => secret.relinearise(&self.keys).map(Into::into),
        }
    }

    fn rescale(&self, vector: &Operand) -> Result<Operand> {
        if self.rescales {
            vector.ciphertext()?.rescale().map(Into::into)
        } else {
            Ok(vector.clone())
        }
    }

    fn block_side(&self) -> usize {
        let params = self.engine.params();
        Self::block_side_for(params.degree(), params.top_level() + 1)
    }

    fn progress(&self) -> &Progress {
        &self.progress
    }
}
