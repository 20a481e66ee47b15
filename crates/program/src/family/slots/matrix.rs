//! Encrypted vectors in their stored form.

use std::fmt;
use std::sync::Arc;

use cipherblas_base::parallel;
use cipherblas_base::{Fingerprint, Progress, Result};
use cipherblas_rlwe::slots::{Ciphertext, Engine};

use super::arrangement::Arrangement;
use super::grid::Grid;
use crate::family::traits::{Encrypted, Value};

/// Encrypted vectors as they are stored: one block for each ciphertext, group after group and
/// copy after copy.
pub struct SlotMatrix {
    pub key: Fingerprint,
    pub(crate) arrangement: Arrangement,
    /// The number of vectors, and their length.
    pub lines: [usize; 2],
    pub blocks: Vec<Vec<u8>>,
}

impl SlotMatrix {
    /// Stores the ciphertexts that `block` gives for each block of each copy, on the current rayon pool.
    pub(super) fn from_blocks(
        arrangement: Arrangement,
        key: Fingerprint,
        lines: [usize; 2],
        progress: &Progress,
        block: impl Fn(&Grid, (usize, usize)) -> Result<Vec<Ciphertext>> + Sync,
    ) -> Result<Value> {
        let places = |copy| {
            ndarray::indices(Grid::counts(copy, lines))
                .into_iter()
                .map(move |at| (copy, at))
        };
        let places: Vec<_> = arrangement.copies.iter().flat_map(places).collect();
        progress.expect(places.len());
        let store = |(copy, at)| {
            let ciphertexts = block(copy, at)?;
            progress.advance(1)?;
            parallel::try_map(ciphertexts, |ciphertext| {
                ciphertext.to_bytes(arrangement.format)
            })
        };
        let parts = parallel::try_map(places, store)?;
        Ok(Arc::new(Self {
            key,
            arrangement,
            lines,
            blocks: parts.into_iter().flatten().collect(),
        }))
    }

    /// Expands the ciphertexts of one group of the first copy.
    pub fn group(&self, engine: &Engine, group: usize) -> Result<Vec<Ciphertext>> {
        let [_, blocks] = self.arrangement.copies[0].counts(self.lines);
        parallel::try_map(0..blocks, |at| self.block(engine, [group, at, 0]))
    }

    /// Expands one ciphertext of one block of a group.
    pub fn block(&self, engine: &Engine, [group, at, own]: [usize; 3]) -> Result<Ciphertext> {
        let copy = &self.arrangement.copies[0];
        self.expand(
            engine,
            (group * copy.counts(self.lines)[1] + at) * copy.each + own,
            copy.scale,
        )
    }

    /// Expands the ciphertexts at these places in one copy, as if their scale were 1.
    pub(crate) fn unscaled(
        &self,
        engine: &Engine,
        copy: usize,
        places: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Ciphertext>> {
        let first: usize = (0..copy).map(|earlier| self.count(earlier)).sum();
        parallel::try_map(places, |place| self.expand(engine, first + place, 1.0))
    }

    /// The ciphertexts in one copy.
    pub fn count(&self, copy: usize) -> usize {
        self.arrangement.copies[copy].ciphertexts(self.lines) as usize
    }

    fn expand(&self, engine: &Engine, index: usize, scale: f64) -> Result<Ciphertext> {
        let Arrangement { format, level, .. } = self.arrangement;
        Ciphertext::from_bytes_unchecked(
            engine,
            self.key,
            level,
            scale,
            format,
            &self.blocks[index],
        )
    }
}

impl Encrypted for SlotMatrix {
    fn key(&self) -> Fingerprint {
        self.key
    }

    fn is_seeded(&self) -> bool {
        self.arrangement.format.is_seeded()
    }

    fn blocks(&self) -> Vec<Vec<&[u8]>> {
        self.blocks.iter().map(|block| vec![&block[..]]).collect()
    }
}

impl fmt::Debug for SlotMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SlotMatrix")
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}
