//! What every kind of op provides: a check, a preparation and an evaluation.

use std::any::Any;
use std::collections::HashMap;
use std::io;
use std::ops::Range;

use cipherblas_base::{Progress, Result};
use cipherblas_formula::proof::Claim;
use cipherblas_formula::source::Source;
use cipherblas_formula::values::Values;
use cipherblas_ir::{self as ir, FreeAxis, KeptBits, Key, Parameters, ValueId};
use cipherblas_kernels::{ArrayReader, ArrayWriter};
#[cfg(feature = "rlwe")]
use cipherblas_rlwe::slots::Engine;
#[cfg(feature = "rlwe")]
use cipherblas_rlwe_matmul::bicyclic::Homomorphic;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cache::{Cache, Cached};
#[cfg(feature = "rlwe")]
use crate::family::slots::{Bundle, Ring, Slots};
use crate::family::{Family, Public};
use crate::method::Method;
use crate::value::{Live, Produced, Type, mistyped};

/// The settings of one kind of op. A file stores their fields in order, so they are part of its format.
pub trait Operation: Serialize + DeserializeOwned {
    /// What a file calls this kind.
    const NAME: &'static str;

    /// Derives the type of its value from those of its arguments. The settings come from a stranger,
    /// so it must refuse any under which its value would be wrong, or running it could panic.
    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome>;

    /// This op on these values, as a plan stores it.
    fn on(&self, args: impl Into<Vec<ValueId>>) -> ir::Op {
        ir::Op {
            kind: Self::NAME.into(),
            args: args.into(),
            settings: ir::encode(self).expect("settings are plain data"),
        }
    }
}

/// What an op is checked against, beside its arguments.
pub struct Site<'a> {
    pub source: &'a Source,
    pub parameters: &'a Parameters,
    /// The axes that may have any length.
    pub free: &'a [FreeAxis],
    /// `None` unless the parameters are primes.
    #[cfg(feature = "rlwe")]
    pub(crate) ring: Option<Ring>,
}

impl Site<'_> {
    #[cfg(feature = "rlwe")]
    pub fn ring(&self) -> Result<&Ring> {
        self.ring.as_ref().ok_or_else(crate::family::foreign)
    }
}

/// Refuses the op unless a condition holds.
pub fn require(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(mistyped()) }
}

/// The arguments of an op that takes just this many.
pub fn arguments<'a, const COUNT: usize>(args: &[&'a Type]) -> Result<[&'a Type; COUNT]> {
    args.try_into().map_err(|_| mistyped())
}

/// What the check of one op derives.
pub struct Outcome {
    pub value: Type,
    pub prepare: Box<dyn Prepare>,
    /// The public keys that it uses.
    pub keys: Vec<Key>,
    pub footprint: Footprint,
    /// What must be proved for its value to be right, if it does not follow a node as that stands.
    pub claim: Option<Claim>,
    /// Whether it takes an [index](Source::index) with fewer rows as it is. Otherwise that is filled up.
    pub follows_index: bool,
    /// If it sums over the rows of kept data, how a sum over some of their blocks is kept.
    pub total: Option<Total>,
    pub note: Note,
}

impl Outcome {
    /// Of an op that uses no keys and little memory.
    pub fn new(value: Type, prepare: impl Prepare + 'static) -> Self {
        Self {
            value,
            prepare: Box::new(prepare),
            keys: Vec::new(),
            footprint: Footprint::default(),
            claim: None,
            follows_index: false,
            total: None,
            note: Note::default(),
        }
    }
}

/// A sum over rows, as it is kept when a process has summed only some blocks.
#[derive(Clone)]
pub struct Total {
    pub node: usize,
    pub holding: ir::Holding,
    pub errors: ir::Errors,
}

/// Estimates of an op's memory in bytes, without its keys.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    /// For its prepared operands.
    pub kept: u64,
    /// For its value, until the last op that reads that.
    pub value: u64,
    /// While it runs.
    pub working: u64,
}

/// What a plan's summary says of an op.
#[derive(Clone, Default)]
pub struct Note {
    /// Its settings, for experts.
    pub detail: String,
    /// The method of an op that is a product.
    pub method: Option<Method>,
    /// For an op that gives a whole result, the method that stands for all that led to it, with a
    /// description in plain words.
    pub headline: Option<(Method, &'static str)>,
}

/// An op that has been checked.
pub trait Prepare: Send + Sync {
    /// Does the work that depends on plain operands alone.
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>>;
}

/// An op with no plain operands is ready as it is.
impl<Ready: Run + Clone + 'static> Prepare for Ready {
    fn prepare(&self, _: &mut Setup) -> Result<Box<dyn Run>> {
        Ok(Box::new(self.clone()))
    }
}

/// What an op is prepared with.
pub struct Setup<'a, 'data> {
    pub source: &'a Source,
    /// They are given only to what is [cached](Self::cached).
    plain: &'a mut Values<'data>,
    cache: &'a mut dyn Cache,
    pub family: &'a dyn Family,
    /// The bits of its value that its reader keeps. An op that drops the others itself, while they
    /// are in cache, saves a pass over memory.
    pub reader_keeps: Option<KeptBits>,
    /// The memory for the keys of the whole program.
    pub key_bytes: u64,
    /// The parts that several ops [share](Self::shared), by their descriptions.
    shared: HashMap<String, Box<dyn Any>>,
}

impl<'a, 'data> Setup<'a, 'data> {
    pub(crate) fn new(
        source: &'a Source,
        plain: &'a mut Values<'data>,
        cache: &'a mut dyn Cache,
        family: &'a dyn Family,
        key_bytes: u64,
    ) -> Self {
        Self {
            source,
            plain,
            cache,
            family,
            reader_keeps: None,
            key_bytes,
            shared: HashMap::new(),
        }
    }

    /// A [cached](Self::cached) part that its `description` determines. It is made once, for all ops that ask for it.
    pub fn shared<T: Cached + Clone + 'static>(
        &mut self,
        description: String,
        make: impl FnOnce(&mut Values<'data>) -> Result<T>,
    ) -> Result<T> {
        if let Some(part) = self
            .shared
            .get(&description)
            .and_then(|part| part.downcast_ref::<T>())
        {
            return Ok(part.clone());
        }
        let part = self.cached(make)?;
        self.shared.insert(description, Box::new(part.clone()));
        Ok(part)
    }

    /// What `make` computes from the plain operands, unless the cache has it.
    pub fn cached<T: Cached>(
        &mut self,
        make: impl FnOnce(&mut Values<'data>) -> Result<T>,
    ) -> Result<T> {
        let family = self.family;
        self.cached_by(make, T::store, |reader| Ok(T::restore(family, reader)?))
    }

    /// As [`cached`](Self::cached), for a part that only its op can read again.
    pub fn cached_by<T>(
        &mut self,
        make: impl FnOnce(&mut Values<'data>) -> Result<T>,
        store: impl Fn(&T, &mut ArrayWriter) -> io::Result<()>,
        restore: impl FnOnce(&mut ArrayReader) -> Result<T>,
    ) -> Result<T> {
        if let Some(reader) = self.cache.reader() {
            return restore(reader);
        }
        let part = make(self.plain)?;
        self.cache.write(&|writer| store(&part, writer))?;
        Ok(part)
    }
}

/// An op that is ready to run for any client.
pub trait Run: Send + Sync {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>>;

    /// The method that runs, if the plain operands decide that.
    fn method(&self) -> Option<Method> {
        None
    }

    /// Starts the sum, for an op that has a [total](Outcome::total). Such an op is never [run](Self::run) directly.
    fn tally(&self) -> Option<Box<dyn Tally + '_>> {
        None
    }
}

/// A sum over the blocks of kept data.
pub trait Tally {
    /// Takes the op's arguments for one more block.
    fn add(&mut self, args: Vec<Live>, at: Evaluation) -> Result<()>;

    /// The sum, of at least one block.
    fn finish(self: Box<Self>, at: Evaluation) -> Result<Live>;
}

/// One pass of one evaluation.
#[derive(Clone, Copy)]
pub struct Evaluation<'a> {
    pub family: &'a dyn Family,
    pub keys: &'a dyn Public,
    pub progress: &'a Progress,
    /// The rows and columns of each result's matrix.
    pub shapes: &'a [[usize; 2]],
    pub pass: usize,
    /// The rows of kept data that the block at hand has.
    pub rows: &'a Range<usize>,
}

#[cfg(feature = "rlwe")]
impl<'a> Setup<'a, '_> {
    pub fn engine(&self) -> &'a Engine {
        Slots::engine_of(self.family)
    }
}

#[cfg(feature = "rlwe")]
impl<'a> Evaluation<'a> {
    pub fn engine(&self) -> &'a Engine {
        Slots::engine_of(self.family)
    }

    pub fn bundle(&self) -> &'a Bundle {
        Bundle::of(self.keys)
    }

    /// The checker has followed every scale, so the engine is told that each is 1 and rescales nothing.
    pub fn evaluator(&self) -> Result<Homomorphic> {
        let evaluator = Homomorphic::new(self.engine(), &self.bundle().evaluation)?;
        Ok(evaluator.without_rescaling().with_progress(self.progress))
    }
}
