//! Matrices of constant polynomials whose residues share words, so that a few rows can stream through them.

use std::io;
use std::ops::Range;

use cipherblas_base::parallel;
use cipherblas_kernels::{
    ArrayReader, ArrayWriter, BitField, Storage, WORD_GROUP, WordBlock, zeros,
};

use super::{Basis, Pair, Poly, Rns};

/// The positions in a cache line.
const LINE: usize = 8;

/// Such a matrix, transformed.
#[derive(Debug)]
pub struct WordMatrix {
    ring: Rns,
    basis: Basis,
    /// Terms and sums.
    shape: [usize; 2],
    /// By their sums, and then by their terms.
    panels: Vec<Panel>,
}

/// The constants for some terms of one group of sums.
#[derive(Debug)]
struct Panel {
    terms: Range<usize>,
    sums: Range<usize>,
    /// By line of positions, word, term and sum.
    words: Storage<[u64; LINE]>,
}

impl Panel {
    /// All words of one line of positions.
    fn line(&self, line: usize, degree: usize) -> &[[u64; LINE]] {
        let len = self.words.len() / (degree / LINE);
        &self.words[line * len..][..len]
    }
}

/// Whole groups, and then the other sums one by one.
fn groups(sums: usize) -> impl Iterator<Item = Range<usize>> {
    let grouped = sums / WORD_GROUP * WORD_GROUP;
    let whole = (0..grouped)
        .step_by(WORD_GROUP)
        .map(|first| first..first + WORD_GROUP);
    whole.chain((grouped..sums).map(|sum| sum..sum + 1))
}

fn fields(ring: &Rns, basis: Basis) -> Vec<BitField> {
    BitField::all(basis.iter().map(|index| ring.prime(index)))
}

impl WordMatrix {
    /// The most rows that share one pass over the constants. Their lines then stay in the second cache.
    pub const ROWS: usize = 8;

    /// `entry` sets the whole coefficients of the constant for one term and one sum. They start as zeros, and stay
    /// below 2^`bits`. It runs on the current rayon pool.
    pub fn new(
        (ring, basis): (&Rns, Basis),
        shape @ [terms, sums]: [usize; 2],
        bits: u32,
        entry: impl Fn([usize; 2], &mut [f64]) + Sync,
    ) -> Self {
        let fields = fields(ring, basis);
        let planes = fields[fields.len() - 1].word + 1;
        let degree = ring.degree();
        let panel = |(terms, sums): (Range<usize>, Range<usize>)| {
            let count = terms.len() * sums.len();
            let mut words = zeros(degree / LINE * planes * count);
            let mut integers = vec![0.0; degree];
            let mut values = vec![0.0; degree];
            let mut own = vec![[0; LINE]; degree / LINE * planes];
            for (sum, term) in sums
                .clone()
                .flat_map(|sum| terms.clone().map(move |term| (sum, term)))
            {
                integers.fill(0.0);
                entry([term, sum], &mut integers);
                own.fill([0; LINE]);
                for (index, field) in basis.iter().zip(&fields) {
                    ring.0
                        .isa
                        .reduce(field.modulus, &integers, bits, &mut values);
                    ring.ntt(index).forward(ring.0.isa, &mut values);
                    for (residues, line) in values
                        .as_chunks()
                        .0
                        .iter()
                        .zip(own.chunks_exact_mut(planes))
                    {
                        field.fill(residues, &mut line[field.word]);
                    }
                }
                let place = (term - terms.start) * sums.len() + sum - sums.start;
                for (plane, own) in words.chunks_exact_mut(count).zip(&own) {
                    plane[place] = *own;
                }
            }
            Panel {
                terms,
                sums,
                words: words.into(),
            }
        };
        let of_group = |sums: Range<usize>| {
            let firsts = (0..terms).step_by(WordBlock::TERMS);
            firsts.map(move |first| (first..terms.min(first + WordBlock::TERMS), sums.clone()))
        };
        Self {
            ring: ring.clone(),
            basis,
            shape,
            panels: parallel::map(groups(sums).flat_map(of_group), panel),
        }
    }

    /// This matrix, followed by the terms (`axis` 0) or the sums (1) of a `later` one.
    #[must_use]
    pub fn joined(mut self, later: Self, axis: usize) -> Self {
        let before = self.shape[axis];
        for mut panel in later.panels {
            let moved = if axis == 0 {
                &mut panel.terms
            } else {
                &mut panel.sums
            };
            *moved = moved.start + before..moved.end + before;
            self.panels.push(panel);
        }
        self.panels
            .sort_by_key(|panel| (panel.sums.start, panel.terms.start));
        self.shape[axis] += later.shape[axis];
        self
    }

    /// Writes it to a cache.
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.value(self.shape)?;
        writer.list(&self.panels, |writer, Panel { terms, sums, words }| {
            writer.value([terms.start, terms.end, sums.start, sums.end])?;
            writer.array(words)
        })
    }

    /// Reverses [`store`](Self::store).
    pub fn restore(ring: &Rns, basis: Basis, reader: &mut ArrayReader) -> io::Result<Self> {
        let panel = |reader: &mut ArrayReader| {
            let [first_term, end_term, first_sum, end_sum]: [usize; 4] = reader.value()?;
            Ok(Panel {
                terms: first_term..end_term,
                sums: first_sum..end_sum,
                words: reader.array()?,
            })
        };
        Ok(Self {
            ring: ring.clone(),
            basis,
            shape: reader.value()?,
            panels: reader.list(panel)?,
        })
    }

    /// Terms and sums.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The sums of some rows, each of which has one pair for each term. Both lists go row after row. It runs on
    /// the current rayon pool.
    pub fn multiply(&self, pairs: &[&Pair]) -> Vec<Pair> {
        let degree = self.ring.degree();
        let [terms, sums] = self.shape;
        let unset = |_| [0; 2].map(|_| Poly::unset(&self.ring, self.basis));
        let mut products: Vec<Pair> = (0..pairs.len() / terms * sums).map(unset).collect();
        let share = (degree / parallel::threads().next_power_of_two()).max(LINE);
        let mut tasks = Vec::from_iter((0..degree).step_by(share).map(|start| (start, Vec::new())));
        for part in products.as_flattened_mut() {
            for (at, piece) in part.buffer.chunks_exact_mut(share).enumerate() {
                tasks[at % (degree / share)].1.push(piece.as_chunks_mut().0);
            }
        }
        parallel::for_each(tasks, |(start, mut pieces)| {
            self.multiply_lines(pairs, start / LINE, &mut pieces)
        });
        products
    }

    /// Sets the `pieces` of the products from this line of positions on. They go by row, sum, part and prime.
    fn multiply_lines(
        &self,
        pairs: &[&Pair],
        first_line: usize,
        pieces: &mut [&mut [[f64; LINE]]],
    ) {
        let degree = self.ring.degree();
        let [terms, sums] = self.shape;
        let fields = fields(&self.ring, self.basis);
        let limbs = fields.len();
        let rows = pairs.len() / terms;
        let sources = self.basis.iter().flat_map(|index| {
            pairs.iter().flat_map(move |pair| {
                pair.each_ref()
                    .map(|part| part.limb(index).as_chunks::<LINE>().0)
            })
        });
        let sources = Vec::from_iter(sources);
        // By prime, row, and term or sum.
        let mut near = vec![[[0.0; LINE]; 2]; limbs * rows * terms];
        let mut totals = vec![[[0.0; LINE]; 2]; limbs * rows * WORD_GROUP];
        for at in 0..pieces[0].len() {
            let line = first_line + at;
            for (near, source) in near.as_flattened_mut().iter_mut().zip(&sources) {
                *near = source[line];
            }
            for (number, panel) in self.panels.iter().enumerate() {
                let count = panel.terms.len() * panel.sums.len();
                let upcoming = self
                    .panels
                    .get(number + 1)
                    .map(|next| next.line(line, degree));
                let upcoming = upcoming.unwrap_or_default();
                let mut upcoming = upcoming.chunks(upcoming.len().div_ceil(limbs).max(1));
                let of_primes = near
                    .chunks(rows * terms)
                    .zip(totals.chunks_mut(rows * WORD_GROUP));
                for (&field, (near, totals)) in fields.iter().zip(of_primes) {
                    let block = WordBlock {
                        field,
                        sums: panel.sums.len(),
                        words: &panel.line(line, degree)[field.word * count..][..count],
                        upcoming: upcoming.next().unwrap_or_default(),
                    };
                    let near = near.chunks(terms).map(|row| &row[panel.terms.clone()]);
                    let totals = totals
                        .chunks_mut(WORD_GROUP)
                        .map(|row| &mut row[..block.sums]);
                    self.ring.0.isa.word_sums(block, near.zip(totals));
                }
                if panel.terms.end < terms {
                    continue;
                }
                for (index, totals) in totals.chunks_mut(WORD_GROUP).enumerate() {
                    let first = 2 * (index % rows * sums + panel.sums.start);
                    for (part, total) in
                        (first..).zip(totals[..panel.sums.len()].as_flattened_mut())
                    {
                        pieces[part * limbs + index / rows][at] = std::mem::take(total);
                    }
                }
            }
        }
    }
}
