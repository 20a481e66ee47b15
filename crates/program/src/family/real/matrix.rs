//! An operand or a reply, as the bytes of its ciphertexts.

use cipherblas_base::{Entropy, Fingerprint, Progress, Result, limits, parallel};
use cipherblas_ir::{Layout, Placement, Stagger, Stored};
use cipherblas_rlwe::levelled::{Format, Ring};
use ndarray::ArrayView2;
use zeroize::Zeroizing;

use super::geometry::Geometry;
use crate::family::traits::{Encrypted, Placed, foreign};

#[derive(Debug)]
pub struct Matrix {
    pub(super) key: Fingerprint,
    pub(crate) arrangement: Arrangement,
    /// The ciphertexts of each group of rows, one group after the other.
    pub(crate) blocks: Vec<Vec<u8>>,
}

/// Which ciphertexts a matrix has.
#[derive(Clone, Debug)]
pub(crate) struct Arrangement {
    pub(crate) geometry: Geometry,
    pub(crate) shape: [usize; 2],
    pub(super) placement: Placement,
    pub(super) values: Stored,
    pub(super) witnesses: Vec<Stored>,
    stagger: Option<Stagger>,
    is_seeded: bool,
}

impl Arrangement {
    pub(super) fn new(ring: &Ring, matrix: Placed) -> Result<Self> {
        let Layout::Rows {
            columns,
            placement,
            values,
            witnesses,
            stagger,
        } = matrix.layout
        else {
            return Err(foreign());
        };
        let geometry = Geometry::new(ring.degree(), *columns)
            .filter(|_| placement.entries() == matrix.shape[1])
            .ok_or_else(foreign)?;
        let arrangement = Self {
            geometry,
            shape: matrix.shape,
            placement: placement.clone(),
            values: *values,
            witnesses: witnesses.clone(),
            stagger: *stagger,
            is_seeded: matrix.seeded,
        };
        let slots = (arrangement.groups() as u64)
            .saturating_mul(arrangement.group_len() as u64 * ring.degree() as u64);
        limits::check(
            "the slots of an operand or a result",
            slots,
            16 * limits::ENTRIES,
        )?;
        Ok(arrangement)
    }

    /// The groups of rows that share their ciphertexts.
    pub(crate) fn groups(&self) -> usize {
        self.shape[0].div_ceil(self.geometry.rows())
    }

    /// The rows in one of those that are not spare.
    pub(crate) fn rows_in(&self, group: usize) -> usize {
        self.geometry
            .rows()
            .min(self.shape[0] - group * self.geometry.rows())
    }

    /// The ciphertexts of each group that have values, and no witness.
    pub(super) fn value_ciphertexts(&self) -> usize {
        self.geometry.ciphertexts(self.placement.span())
    }

    /// The ciphertexts of each group.
    pub(crate) fn group_len(&self) -> usize {
        self.value_ciphertexts() + self.witnesses.len()
    }

    /// How the ciphertext at this `place` in its group is stored.
    pub(crate) fn stored(&self, place: usize) -> (Stored, Format) {
        let witness = place.checked_sub(self.value_ciphertexts());
        let stored = witness.map_or(self.values, |witness| self.witnesses[witness]);
        let of_input = if self.is_seeded {
            Format::Seeded
        } else {
            Format::Whole
        };
        (
            stored,
            stored
                .kept_bits
                .map_or(of_input, |bits| Format::Shrunk(bits.into())),
        )
    }

    pub(super) fn bytes(&self, ring: &Ring, place: usize) -> u64 {
        let (stored, format) = self.stored(place);
        ring.ciphertext_bytes(stored.limbs, format) as u64
    }
}

impl Matrix {
    /// `encrypt` takes the limbs, the slots, the scale with a bound on a scaled slot, and randomness.
    pub(super) fn encrypt(
        key: Fingerprint,
        arrangement: Arrangement,
        values: ArrayView2<f64>,
        progress: &Progress,
        encrypt: impl Fn(usize, &[f64], [f64; 2], &mut Entropy) -> Vec<u8> + Sync,
    ) -> Result<Self> {
        let Arrangement {
            geometry,
            shape: [rows, _],
            values: Stored { limbs, scale, .. },
            ..
        } = arrangement;
        let largest = scale * values.fold(1.0, |most: f64, value| value.abs().max(most));
        let count = arrangement.groups() * arrangement.group_len();
        let span = arrangement.placement.span();
        progress.expect(count);
        let block = |number: usize| {
            let first_row = number / arrangement.group_len() * geometry.rows();
            let slot = |slot: usize| {
                let shift = arrangement.stagger.map_or(0, |stagger| stagger.shift(slot));
                let [row, position] = geometry.place(
                    span,
                    number % arrangement.group_len(),
                    (slot + shift) % geometry.degree,
                );
                // A spare row is a copy of the last one, so it stays in every range that the others do.
                let row = (first_row + row).min(rows - 1);
                arrangement
                    .placement
                    .entry(position)
                    .map_or(0.0, |entry| values[[row, entry]])
            };
            let slots = Zeroizing::new(Vec::from_iter((0..geometry.degree).map(slot)));
            let bytes = encrypt(limbs, &slots, [scale, largest], &mut Entropy::from_os()?);
            progress.advance(1).map(|()| bytes)
        };
        Ok(Self {
            key,
            blocks: parallel::try_map(0..count, block)?,
            arrangement,
        })
    }

    /// The ciphertexts of one `group` of rows.
    pub(crate) fn group(&self, group: usize) -> &[Vec<u8>] {
        let len = self.arrangement.group_len();
        &self.blocks[group * len..][..len]
    }
}

impl Encrypted for Matrix {
    fn key(&self) -> Fingerprint {
        self.key
    }

    fn is_seeded(&self) -> bool {
        self.arrangement.is_seeded
    }

    fn blocks(&self) -> Vec<Vec<&[u8]>> {
        self.blocks.iter().map(|block| vec![&block[..]]).collect()
    }
}
