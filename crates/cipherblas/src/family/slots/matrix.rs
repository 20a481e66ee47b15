//! Encrypted vectors in their stored form.

use std::fmt;
use std::sync::Arc;

use cipherblas_base::limits;
use cipherblas_rlwe::slots::{Ciphertext, Engine, Format};
use cipherblas_rlwe_matmul::diagonal::Tiling;
use rayon::prelude::*;

use crate::family::{Encrypted, Value, foreign};
use crate::schedule::Layout;
use crate::{Fingerprint, Progress, Result};

/// A layout, as the engine reads it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrangement {
    pub(super) tiling: Tiling,
    pub(super) scale: f64,
    pub(super) format: Format,
}

impl Arrangement {
    pub(super) fn new(engine: &Engine, layout: &Layout, seeded: bool) -> Result<Self> {
        let &Layout::Slots { tiling, scale, kept_bits, .. } = layout else { return Err(foreign()) };
        let whole = if seeded { Format::Seeded } else { Format::Whole };
        Ok(Self {
            tiling: Tiling::new(engine.hypercube(), tiling)?,
            scale: scale.unwrap_or(1.0),
            format: kept_bits.map_or(whole, Format::Shrunk),
        })
    }

    /// The entries of each vector in one ciphertext. Only results are shrunk.
    fn width(&self) -> usize {
        if let Format::Shrunk(_) = self.format {
            self.tiling.outputs()
        } else {
            self.tiling.inputs()
        }
    }

    /// The groups of vectors, and the ciphertexts in each.
    fn grid(&self, [vectors, entries]: [usize; 2]) -> [usize; 2] {
        [vectors.div_ceil(self.tiling.vectors()), entries.div_ceil(self.width())]
    }
}

/// Encrypted vectors as they are stored: one block for each ciphertext, group after group.
pub(crate) struct SlotMatrix {
    pub(super) key: Fingerprint,
    pub(super) arrangement: Arrangement,
    /// The number of vectors, and their length.
    pub(crate) lines: [usize; 2],
    pub(super) blocks: Vec<Vec<u8>>,
}

impl SlotMatrix {
    /// Stores the ciphertexts that `group` gives for each group, on the current rayon pool.
    pub(crate) fn from_groups(
        (engine, key): (&Engine, Fingerprint),
        (layout, seeded): (&Layout, bool),
        lines: [usize; 2],
        progress: &Progress,
        group: impl Fn(usize, &Arrangement) -> Result<Vec<Ciphertext>> + Sync,
    ) -> Result<Value> {
        let arrangement = Arrangement::new(engine, layout, seeded)?;
        let [groups, _] = checked_grid(engine, &arrangement, lines)?;
        progress.expect(groups);
        let store = |index: usize| {
            let ciphertexts = group(index, &arrangement)?;
            progress.advance(1)?;
            ciphertexts
                .par_iter()
                .map(|ciphertext| ciphertext.to_bytes(arrangement.format))
                .collect()
        };
        let groups: Vec<Vec<_>> = (0..groups).into_par_iter().map(store).collect::<Result<_>>()?;
        Ok(Arc::new(Self {
            key,
            arrangement,
            lines,
            blocks: groups.into_iter().flatten().collect(),
        }))
    }

    /// Expands the ciphertexts of one group.
    pub(crate) fn group(&self, engine: &Engine, index: usize) -> Result<Vec<Ciphertext>> {
        let Arrangement { scale, format, .. } = self.arrangement;
        let ([_, tiles], level) = (self.arrangement.grid(self.lines), engine.params().top_level());
        let load =
            |bytes: &Vec<u8>| Ciphertext::from_bytes(engine, self.key, level, scale, format, bytes);
        self.blocks[index * tiles..][..tiles].par_iter().map(load).collect()
    }
}

/// The failure probability is a union bound over the coefficients, so their number is limited.
pub(super) fn checked_grid(
    engine: &Engine,
    arrangement: &Arrangement,
    lines: [usize; 2],
) -> Result<[usize; 2]> {
    let [groups, tiles] = arrangement.grid(lines);
    let slots = limits::entries(&[groups, tiles, engine.params().degree()]);
    limits::check("the number of slots that a matrix takes", slots, limits::ENTRIES)?;
    Ok([groups, tiles])
}

impl Encrypted for SlotMatrix {
    fn key(&self) -> Fingerprint {
        self.key
    }

    fn is_seeded(&self) -> bool {
        self.arrangement.format == Format::Seeded
    }

    fn blocks(&self) -> Vec<Vec<&[u8]>> {
        self.blocks.iter().map(|block| vec![&block[..]]).collect()
    }
}

impl fmt::Debug for SlotMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SlotMatrix").field("key", &self.key).finish_non_exhaustive()
    }
}
