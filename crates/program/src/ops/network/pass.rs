//! One group of rows, on its way through the layers of a network.

use std::borrow::Cow;

use cipherblas_base::{Progress, Result, parallel};
use cipherblas_rlwe::levelled::Ciphertext;

use crate::family::real::{Keys, Matrix};
use crate::network::Geometry;

pub(super) struct Pass<'a> {
    pub(super) keys: &'a Keys,
    pub(super) progress: &'a Progress,
    pub(super) geometry: Geometry,
    /// Those that were encrypted for the plan. There are none if it reads kept data.
    pub(super) inputs: &'a [&'a Matrix],
    pub(super) group: usize,
    /// The ciphertexts of each layer, until its last reader has run. An input is expanded only as it is read. A layer
    /// that has been streamed has what it adds to its reader.
    pub(super) layers: Vec<Vec<Ciphertext>>,
}

impl Pass<'_> {
    /// The ciphertexts of a `layer`, with at least this many `limbs`.
    pub(super) fn read(&self, layer: usize, limbs: usize) -> Result<Cow<'_, [Ciphertext]>> {
        let Some(input) = self.inputs.get(layer) else {
            return Ok(Cow::Borrowed(&self.layers[layer]));
        };
        let (stored, format) = input.arrangement.stored(0);
        parallel::try_map(input.group(self.group), |bytes| {
            self.keys.ring.read([stored.limbs, limbs], format, bytes)
        })
        .map(Cow::Owned)
    }

    /// Reads a `layer`, and takes it away if it `may_take` it. Each ciphertext is then freed as soon as it has been used.
    pub(super) fn owned(
        &mut self,
        layer: usize,
        limbs: usize,
        may_take: bool,
    ) -> Result<Vec<Ciphertext>> {
        if may_take && layer >= self.inputs.len() {
            return Ok(std::mem::take(&mut self.layers[layer]));
        }
        self.read(layer, limbs).map(Cow::into_owned)
    }
}

/// The sums of two lists of ciphertexts, either of which may be empty.
pub(super) fn added(mut sums: Vec<Ciphertext>, others: Vec<Ciphertext>) -> Vec<Ciphertext> {
    if sums.is_empty() {
        return others;
    }
    parallel::for_each(sums.iter_mut().zip(others), |(sum, other)| sum.add(&other));
    sums
}
