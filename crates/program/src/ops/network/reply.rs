//! Turns the results and the witnesses of a network into the bytes of a reply.

use cipherblas_base::{Entropy, Result, parallel};
use cipherblas_rlwe::levelled::{Ciphertext, Keys};

use super::pass::Pass;
use crate::network::{Layer, Sent, Witness};

impl Pass<'_> {
    /// The bytes of the `results`, which are this `layer`.
    pub(super) fn sent_results(
        &self,
        results: Vec<Ciphertext>,
        layer: &Layer,
        sent: &Sent,
    ) -> Result<Vec<Vec<u8>>> {
        let columns = self.geometry.columns;
        let rows = self
            .inputs
            .first()
            .map_or(1, |input| input.arrangement.rows_in(self.group));
        let send = |(place, result): (usize, Ciphertext)| {
            let is_entry = |slot: usize| {
                slot / columns < rows
                    && layer
                        .placement
                        .entry(place * columns + slot % columns)
                        .is_some()
            };
            self.sent(&result, sent, &is_entry, 0.0)
        };
        parallel::try_map(results.into_iter().enumerate(), send)
    }

    /// The bytes of the `witnesses` of a layer with this `span`, from the `sums` of its ciphertexts' squares. Spare rows have
    /// witnesses too, since their noise is their own.
    pub(super) fn sent_witnesses(
        &self,
        sums: Vec<Ciphertext>,
        span: usize,
        witnesses: &[Witness],
    ) -> Result<Vec<Vec<u8>>> {
        let folds = (0..self.geometry.period(span).ilog2()).map(|bit| 1 << bit);
        let send = |(sum, witness): (Ciphertext, &Witness)| {
            let folded = self
                .keys
                .folded(self.keys.lowered(sum, 0), &mut folds.clone());
            self.sent(
                &folded,
                &witness.sent,
                &|slot| slot % self.geometry.columns == 0,
                witness.cover,
            )
        };
        parallel::try_map(sums.into_iter().zip(witnesses), send)
    }

    /// The bytes of a `ciphertext`. If the reply is protected, each slot that `is_entry` gets a `cover` of this deviation, and
    /// every other a wide one.
    fn sent(
        &self,
        ciphertext: &Ciphertext,
        sent: &Sent,
        is_entry: &dyn Fn(usize) -> bool,
        cover: f64,
    ) -> Result<Vec<u8>> {
        let ring = &self.keys.ring;
        let stored = sent.stored;
        let mut lifted = ring.lifted(stored.limbs, ciphertext, sent.lift);
        if sent.is_protected {
            let width = |slot: usize| {
                stored.scale
                    * if is_entry(slot) {
                        cover
                    } else {
                        sent.wide_cover
                    }
            };
            let entropy = &mut Entropy::from_os()?;
            ring.cover(
                &mut lifted,
                &Vec::from_iter((0..ring.degree()).map(width)),
                entropy,
            );
            self.keys.refreshing().refresh(&mut lifted, entropy);
        }
        Ok(ring.shrink(lifted, stored.kept_bits.expect("a reply is shrunk").into()))
    }
}
