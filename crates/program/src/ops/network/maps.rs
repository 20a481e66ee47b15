//! Multiplies the ciphertexts of a layer by the weights of a map.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use cipherblas_base::{Result, parallel};
use cipherblas_rlwe::levelled::{Ciphertext, Format, Keys, Plaintext, Switch, SwitchingKey};

use super::pass::{Pass, added};
use super::weights::Weights;
use crate::network::{Bands, Term, Tile, terms_of};

pub(super) struct Plain {
    /// For each layer that the map reads, those of each tile of each part.
    pub(super) weights: Vec<Vec<Vec<Weights>>>,
    pub(super) bias: Bias,
}

/// One for each ciphertext.
pub(super) enum Bias {
    Constants(Vec<f64>),
    Plaintexts(Vec<Plaintext>),
}

/// What the tiles of a map read.
pub(super) enum Terms<'a> {
    /// An input that only GEMMs read, with its limbs. They expand a few of its ciphertexts at a time.
    Stored(usize, Format, &'a [Vec<u8>]),
    Expanded(Expanded<'a>),
}

pub(super) struct Expanded<'a> {
    /// The number of the first of the `ciphertexts` in its layer.
    first: usize,
    ciphertexts: Cow<'a, [Ciphertext]>,
    rotated: BTreeMap<Term, Ciphertext>,
}

impl Expanded<'_> {
    fn get(&self, terms: &[Term]) -> Vec<&Ciphertext> {
        let one = |term: &Term| {
            if term.baby == 0 {
                &self.ciphertexts[term.ciphertext - self.first]
            } else {
                &self.rotated[term]
            }
        };
        terms.iter().map(one).collect()
    }
}

/// The ciphertexts of a map that have any terms so far, by their numbers.
pub(super) type Sums = BTreeMap<usize, Ciphertext>;

impl Pass<'_> {
    /// The terms that a map with these `bands` takes from a whole `layer`.
    pub(super) fn terms_of_layer(
        &self,
        layer: usize,
        bands: &Bands,
        limbs: usize,
    ) -> Result<Terms<'_>> {
        Ok(
            match self
                .inputs
                .get(layer)
                .filter(|_| self.geometry.columns == 1)
            {
                Some(input) => {
                    let (stored, format) = input.arrangement.stored(0);
                    Terms::Stored(stored.limbs, format, input.group(self.group))
                }
                None => self.with_baby_steps(
                    0,
                    self.read(layer, limbs)?,
                    bands.parts.iter().flatten(),
                    limbs,
                )?,
            },
        )
    }

    /// The terms that some `tiles` take from these `ciphertexts`, which start at the number `first` in their layer.
    pub(super) fn with_baby_steps<'a, 'tile>(
        &self,
        first: usize,
        ciphertexts: Cow<'a, [Ciphertext]>,
        tiles: impl IntoIterator<Item = &'tile Tile>,
        limbs: usize,
    ) -> Result<Terms<'a>> {
        let mut terms = terms_of(tiles);
        terms.retain(|term| term.baby > 0);
        let mut rotated = BTreeMap::new();
        for own in terms.chunk_by(|one, other| one.ciphertext == other.ciphertext) {
            let keys = Vec::from_iter(
                own.iter()
                    .map(|term| self.keys.switching(Switch::Rotation(term.baby))),
            );
            let input = ciphertexts[own[0].ciphertext - first].restricted(limbs);
            rotated.extend(
                own.iter()
                    .copied()
                    .zip(SwitchingKey::rotate_hoisted(&keys, &input)),
            );
            self.progress.advance(own.len())?;
        }
        Ok(Terms::Expanded(Expanded {
            first,
            ciphertexts,
            rotated,
        }))
    }

    /// Adds the products of one part's `tiles` to the `sums`.
    pub(super) fn add_part(
        &self,
        terms: &Terms,
        tiles: &[Tile],
        weights: &[Weights],
        limbs: usize,
        sums: &mut Sums,
    ) -> Result<()> {
        for (tile, weights) in tiles.iter().zip(weights) {
            for (&number, own) in tile
                .sums
                .iter()
                .zip(self.products(terms, tile, weights, limbs)?)
            {
                match sums.get_mut(&number) {
                    Some(sum) => sum.add(&own),
                    None => drop(sums.insert(number, own)),
                }
            }
            self.progress.advance(tile.giants.len())?;
        }
        Ok(())
    }

    fn products(
        &self,
        terms: &Terms,
        tile: &Tile,
        weights: &Weights,
        limbs: usize,
    ) -> Result<Vec<Ciphertext>> {
        let ring = &self.keys.ring;
        let of_gemm = &tile.giants[0].terms;
        match (weights, terms) {
            (Weights::Scalars(scalars), Terms::Stored(stored_limbs, format, all)) => {
                let stored = Vec::from_iter(of_gemm.iter().map(|term| &all[term.ciphertext][..]));
                scalars.multiply_stored(ring, [*stored_limbs, limbs], *format, &stored)
            }
            (Weights::Scalars(scalars), Terms::Expanded(terms)) => {
                Ok(scalars.multiply(ring, limbs, &terms.get(of_gemm)))
            }
            (Weights::Diagonals(giants), Terms::Expanded(terms)) => Ok(self
                .by_diagonals(tile, &|giant| {
                    giants[giant].multiply(ring, &terms.get(&tile.giants[giant].terms))
                })),
            (Weights::Deferred(matrix), Terms::Expanded(terms)) => {
                Ok(self.by_diagonals(tile, &|giant| {
                    let giant = &tile.giants[giant];
                    matrix
                        .diagonals(tile, giant)
                        .multiply(ring, &terms.get(&giant.terms))
                }))
            }
            (_, Terms::Stored(..)) => unreachable!("only GEMMs read stored terms"),
        }
    }

    /// The sums of a `tile`, from the `products` of each of its giant steps.
    fn by_diagonals(
        &self,
        tile: &Tile,
        products: &dyn Fn(usize) -> Vec<Ciphertext>,
    ) -> Vec<Ciphertext> {
        let [behind, ahead] = tile.hops(self.geometry.degree).map(|hops| {
            let mut sums = Vec::new();
            for hop in hops {
                let own = products(hop.giant);
                let rotated = |sum| {
                    hop.steps
                        .iter()
                        .fold(sum, |sum, &steps| self.keys.rotated(&sum, steps))
                };
                sums = parallel::map(added(own, sums), rotated);
            }
            sums
        });
        added(ahead, behind)
    }

    /// What one layer adds to the ciphertexts of a map that have these `numbers`, once all its parts are in the `sums`.
    pub(super) fn completed(
        &self,
        mut sums: Sums,
        numbers: Range<usize>,
        bands: &Bands,
        limbs: usize,
    ) -> Vec<Ciphertext> {
        let complete = |sum: Option<Ciphertext>| {
            sum.map_or_else(
                || self.keys.ring.zero(limbs),
                |sum| self.keys.folded(sum, &mut bands.folds()),
            )
        };
        parallel::map(numbers.map(|number| sums.remove(&number)), complete)
    }

    /// The `sums` of a map in two parts, divided by their last `drops` primes.
    pub(super) fn lowered(&self, sums: Vec<Ciphertext>, drops: usize) -> Vec<Ciphertext> {
        parallel::map(sums, |sum| self.keys.lowered(sum, drops))
    }

    /// The `values` of a map that start at the number `first`, with their `bias`.
    pub(super) fn biased(
        &self,
        first: usize,
        mut values: Vec<Ciphertext>,
        bias: &Bias,
    ) -> Vec<Ciphertext> {
        parallel::for_each((first..).zip(&mut values), |(number, value)| match bias {
            Bias::Constants(all) => value.add_constant(&self.keys.ring, all[number]),
            Bias::Plaintexts(all) => value.add_plain(&all[number]),
        });
        values
    }
}
