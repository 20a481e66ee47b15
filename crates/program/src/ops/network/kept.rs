//! Makes the ciphertexts of a network's input from kept data.

use std::collections::BTreeMap;
use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_formula::magnitude::power_of_two;
use cipherblas_rlwe::levelled::{Ciphertext, Keys};
use cipherblas_rlwe::slots::Engine;

use super::pass::Pass;
use crate::network::{KeptWork, Piece};
use crate::value;

impl Pass<'_> {
    /// The layer of a kept table with these `blocks`, which belong to this `engine`.
    pub(super) fn loaded(
        &self,
        work: &KeptWork,
        engine: &Engine,
        blocks: &[(usize, Arc<value::Piece>)],
    ) -> Result<Vec<Ciphertext>> {
        let KeptWork {
            setting,
            loading,
            mask_scale,
        } = work;
        if !blocks.iter().map(|(rows, _)| rows).eq(&loading.blocks) {
            return Err(Error::Mismatch("the kept data comes in other parts than the plan is for; plan again with these parts".into()));
        }
        let ring = &self.keys.ring;
        let mask = |rows: usize| {
            let mut slots = vec![0.0; ring.degree()];
            slots[..rows].fill(*mask_scale);
            (rows, ring.plaintext(setting.limbs, &slots))
        };
        let masks = BTreeMap::from_iter(loading.block_sizes().into_iter().map(mask));
        let masked = |piece: &Piece| {
            let (rows, block) = &blocks[piece.block];
            let geometry = &loading.geometries[usize::from(block.is_seeded)];
            let kept = geometry.ciphertext_in(
                engine,
                self.keys,
                [piece.column, loading.dropped],
                &block.bytes,
            )?;
            let pair = kept.times_integer(power_of_two(piece.exponent)).into_pair();
            self.progress.advance(1)?;
            Ok::<_, Error>(
                self.keys
                    .conversion()
                    .convert(pair)
                    .times_plain(&masks[rows]),
            )
        };
        // By Horner's rule, the sum is rotated until each piece in turn belongs in its first slot.
        let joined = |pieces: &Vec<Piece>| {
            let mut sum = ring.zero(setting.limbs);
            for (place, piece) in pieces.iter().enumerate() {
                sum.add(&masked(piece)?);
                if place + 1 == pieces.len() {
                    sum = self.keys.folded(sum, &mut loading.folds());
                }
                sum = loading
                    .steps_after(pieces, place)
                    .fold(sum, |sum, steps| self.keys.rotated(&sum, steps));
            }
            Ok(sum.rescaled(setting.drops))
        };
        loading.pieces.iter().map(joined).collect()
    }
}
