//! Turns the results and the witnesses of a network into the bytes of a reply.

use cipherblas_base::{Entropy, Result, parallel};
use cipherblas_rlwe::real::{Ciphertext, Combination};

use super::pass::Pass;
use crate::network::{Sent, Witness};

impl Pass<'_> {
    /// The bytes of the `results`, which have this `width`.
    pub(super) fn sent_results(
        &self,
        results: Vec<Ciphertext>,
        width: usize,
        sent: &Sent,
    ) -> Result<Vec<Vec<u8>>> {
        let columns = self.geometry.columns;
        let send = |(place, result): (usize, Ciphertext)| {
            self.sent(&result, sent, columns.min(width - place * columns), 0.0)
        };
        parallel::try_map(results.into_iter().enumerate(), send)
    }

    /// The bytes of the `witnesses` of a layer of this `width`, from the `sums` of its ciphertexts' squares.
    pub(super) fn sent_witnesses(
        &self,
        sums: Vec<Ciphertext>,
        width: usize,
        witnesses: &[Witness],
    ) -> Result<Vec<Vec<u8>>> {
        let folds = (0..self.geometry.period(width).ilog2()).map(|bit| 1 << bit);
        let send = |(sum, witness): (Ciphertext, &Witness)| {
            self.sent(
                &self.folded(self.lowered(sum, 0), folds.clone()),
                &witness.sent,
                1,
                witness.cover,
            )
        };
        parallel::try_map(sums.into_iter().zip(witnesses), send)
    }

    /// The bytes of a `ciphertext` that has this many `entries` in each row. If the reply is protected, those get a
    /// `cover` of this deviation, and every other slot a wide one.
    fn sent(
        &self,
        ciphertext: &Ciphertext,
        sent: &Sent,
        entries: usize,
        cover: f64,
    ) -> Result<Vec<u8>> {
        let ring = &self.keys.ring;
        let stored = sent.stored;
        let mut lifted = ring.combine(
            stored.limbs,
            &Combination {
                terms: vec![(ciphertext, sent.lift)],
                ..Combination::default()
            },
        );
        if sent.is_protected {
            let rows = self.inputs[0].arrangement.rows_in(self.group);
            let columns = self.geometry.columns;
            let width = |slot: usize| {
                stored.scale
                    * if slot / columns < rows && slot % columns < entries {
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
