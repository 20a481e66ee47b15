//! The diagonals that take one layer to another, by Halevi and Shoup's baby steps and giant steps.
//!
//! The diagonal at the offset g·`babies` + b takes its input rotated by b, and its sum is then rotated by the rest. Only
//! diagonals that meet the map's support are kept. With one slot for each row, all have the offset 0.
//!
//! The copies of a staggered input each take their share of the diagonals, side by side, and their sums are then folded.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use cipherblas_ir::Stagger;
use cipherblas_rlwe::levelled::Diagonals;

use super::support::Support;
use crate::family::real::Geometry;

/// The diagonals that each ciphertext of a map needs.
#[derive(Debug)]
pub(super) struct Pattern {
    geometry: Geometry,
    spans: [usize; 2],
    stagger: Option<Stagger>,
    classes: Vec<Class>,
}

/// Ciphertexts of a map that need the same diagonals.
#[derive(Debug)]
struct Class {
    sums: Vec<usize>,
    /// Each offset with the ciphertext that it reads, in ascending order.
    diagonals: Vec<(isize, usize)>,
}

/// The offsets that any map between layers of these `spans` can have.
fn offsets(geometry: Geometry, spans: [usize; 2], stagger: Option<Stagger>) -> Range<isize> {
    let [from, to] = spans.map(|span| geometry.period(span) as isize);
    if geometry.rows() == 1 {
        0..stagger.map_or(from.min(to), |stagger| stagger.step as isize)
    } else {
        // A rotation runs on into the next row, so the diagonals cannot wrap around.
        1 - to.min(spans[1] as isize)..from.min(spans[0] as isize)
    }
}

impl Pattern {
    pub(super) fn new(geometry: Geometry, support: &Support, stagger: Option<Stagger>) -> Self {
        let [of_rows, of_columns] = &support.placements;
        let spans = [of_rows.span(), of_columns.span()];
        let [from, to] = spans.map(|span| geometry.period(span));
        let offsets = offsets(geometry, spans, stagger);
        let inputs = geometry.ciphertexts(spans[0]);
        let mut is_met = vec![false; offsets.len() * inputs];
        let mut classes = Vec::<Class>::new();
        let mut numbers = HashMap::new();
        for sum in 0..geometry.ciphertexts(spans[1]) {
            let mut met = Vec::new();
            for column in sum * to..spans[1].min((sum + 1) * to) {
                let rows = of_columns
                    .entry(column)
                    .map_or(&[][..], |entry| support.rows(entry));
                for row in rows.iter().map(|&entry| of_rows.position(entry)) {
                    // Periods are powers of two.
                    let apart = (row & (from - 1)) as isize - (column & (to - 1)) as isize;
                    let offset = if geometry.rows() == 1 {
                        apart & (offsets.end - 1)
                    } else {
                        apart
                    };
                    let place = (offset - offsets.start) as usize * inputs + (row >> from.ilog2());
                    if !std::mem::replace(&mut is_met[place], true) {
                        met.push(place);
                    }
                }
            }
            met.iter().for_each(|&place| is_met[place] = false);
            met.sort_unstable();
            let class = *numbers.entry(met).or_insert_with_key(|met: &Vec<usize>| {
                let diagonal =
                    |place: &usize| (offsets.start + (place / inputs) as isize, place % inputs);
                classes.push(Class {
                    sums: Vec::new(),
                    diagonals: met.iter().map(diagonal).collect(),
                });
                classes.len() - 1
            });
            classes[class].sums.push(sum);
        }
        Self {
            geometry,
            spans,
            stagger,
            classes,
        }
    }

    /// The largest power of two that divides every offset, or 1 if all are zero.
    pub(super) fn unit(&self) -> usize {
        let diagonals = self.classes.iter().flat_map(|class| &class.diagonals);
        let bits = diagonals.fold(0, |bits, &(offset, _)| bits | offset.unsigned_abs());
        (bits & bits.wrapping_neg()).max(1)
    }
}

/// How a map is cut into parts, so that a wide layer is never whole in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cut {
    Whole,
    /// Each part gives this many of its ciphertexts.
    Sums(usize),
    /// Each part reads this many ciphertexts.
    Inputs(usize),
}

/// A ciphertext that a map reads, after a baby step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    pub ciphertext: usize,
    pub baby: usize,
}

/// Terms that have a plaintext for each sum of a tile, and whose products are rotated together.
#[derive(Debug)]
pub struct Giant {
    /// The slots of that rotation.
    pub shift: isize,
    pub terms: Vec<Term>,
}

/// Some ciphertexts of a map, with all that one part adds to them.
#[derive(Debug)]
pub struct Tile {
    pub sums: Vec<usize>,
    /// From the least shift.
    pub giants: Vec<Giant>,
}

/// One step of Horner's rule: the products of a giant step are added, and the sum is then rotated by each of these `steps`.
pub struct Hop {
    pub giant: usize,
    pub steps: Vec<usize>,
}

impl Tile {
    /// Horner's rule for the shifts below zero, and for the others. Each runs towards zero. A gap goes by the powers of two
    /// in it, so that few keys serve every gap.
    pub fn hops(&self, degree: usize) -> [Vec<Hop>; 2] {
        let negative = self.giants.partition_point(|giant| giant.shift < 0);
        let towards_zero = |order: Vec<usize>| {
            let shifts = Vec::from_iter(
                order
                    .iter()
                    .map(|&giant| self.giants[giant].shift)
                    .chain([0]),
            );
            let hop = |(&giant, ends): (&usize, &[isize])| {
                let gap = ends[0] - ends[1];
                let powers = (0..degree.ilog2())
                    .map(|bit| 1 << bit)
                    .filter(|power| gap.unsigned_abs() & power != 0);
                Hop {
                    giant,
                    steps: powers
                        .map(|power| if gap < 0 { degree - power } else { power })
                        .collect(),
                }
            };
            order.iter().zip(shifts.windows(2)).map(hop).collect()
        };
        [
            towards_zero((0..negative).collect()),
            towards_zero((negative..self.giants.len()).rev().collect()),
        ]
    }
}

/// The work of one map, for one layer that it reads.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub plaintexts: usize,
    /// The products of a list of terms with its plaintexts.
    pub giants: usize,
    /// The terms of all those lists.
    pub listed_terms: usize,
    /// The terms that are rotated, and the ciphertexts that they come from.
    pub baby_steps: usize,
    pub hoisted: usize,
    /// The rotations for giant steps, in all and for any one sum.
    pub giant_steps: usize,
    pub most_giant_steps: usize,
    /// The most giant steps that read any one term.
    pub most_giants: usize,
    /// The steps of every rotation that needs a key.
    pub rotations: BTreeSet<usize>,
}

/// The diagonals from one layer to another.
#[derive(Debug)]
pub struct Bands {
    pub geometry: Geometry,
    /// Those of the layer that is read, and of the map.
    pub spans: [usize; 2],
    pub stagger: Option<Stagger>,
    pub babies: usize,
    pub cut: Cut,
    /// The tiles of each part.
    pub parts: Vec<Vec<Tile>>,
    pub counts: Counts,
}

/// The different terms of some `tiles`, in ascending order.
pub fn terms_of<'a>(tiles: impl IntoIterator<Item = &'a Tile>) -> Vec<Term> {
    let giants = tiles.into_iter().flat_map(|tile| &tile.giants);
    let mut terms = Vec::from_iter(giants.flat_map(|giant| giant.terms.iter().copied()));
    terms.sort_unstable();
    terms.dedup();
    terms
}

fn giants_of<'a>(
    diagonals: impl IntoIterator<Item = &'a (isize, usize)>,
    babies: usize,
) -> Vec<Giant> {
    let mut by_shift = BTreeMap::<isize, Vec<Term>>::new();
    for &(offset, ciphertext) in diagonals {
        let baby = offset.rem_euclid(babies as isize);
        by_shift.entry(offset - baby).or_default().push(Term {
            ciphertext,
            baby: baby as usize,
        });
    }
    by_shift
        .into_iter()
        .map(|(shift, terms)| Giant { shift, terms })
        .collect()
}

impl Bands {
    /// `None` unless the `babies` are a power of two that a dense map has diagonals for.
    pub(super) fn new(pattern: &Pattern, babies: usize, cut: Cut) -> Option<Self> {
        let &Pattern {
            geometry,
            spans,
            stagger,
            ..
        } = pattern;
        (babies.is_power_of_two() && babies <= offsets(geometry, spans, stagger).end as usize)
            .then_some(())?;
        let [inputs, sums] = spans.map(|span| geometry.ciphertexts(span));
        let [input_run, sum_run] = match cut {
            Cut::Whole => [inputs, sums],
            Cut::Sums(run) => [inputs, run],
            Cut::Inputs(run) => [run, sums],
        };
        let mut parts = Vec::from_iter(
            (0..inputs.div_ceil(input_run) * sums.div_ceil(sum_run)).map(|_| Vec::new()),
        );
        for class in &pattern.classes {
            let mut by_run = BTreeMap::<usize, Vec<_>>::new();
            class.diagonals.iter().for_each(|diagonal| {
                by_run
                    .entry(diagonal.1 / input_run)
                    .or_default()
                    .push(diagonal)
            });
            for (run, diagonals) in by_run {
                for sums in class
                    .sums
                    .chunk_by(|one, other| one / sum_run == other / sum_run)
                {
                    // Only one side is cut, so the other's run is number 0.
                    parts[run + sums[0] / sum_run].push(Tile {
                        sums: sums.into(),
                        giants: giants_of(diagonals.iter().copied(), babies),
                    });
                }
            }
        }
        let mut bands = Self {
            geometry,
            spans,
            stagger,
            babies,
            cut,
            parts,
            counts: Counts::default(),
        };
        bands.counts = bands.counted();
        Some(bands)
    }

    fn counted(&self) -> Counts {
        let mut counts = Counts {
            rotations: self.folds().collect(),
            ..Counts::default()
        };
        let mut shifts = BTreeSet::new();
        let mut steps_of_sums = vec![0; self.geometry.ciphertexts(self.spans[1])];
        for tile in self.parts.iter().flatten() {
            let terms: usize = tile.giants.iter().map(|giant| giant.terms.len()).sum();
            counts.giants += tile.giants.len();
            shifts.extend(tile.giants.iter().map(|giant| giant.shift));
            counts.listed_terms += terms;
            counts.plaintexts += terms * tile.sums.len();
            let steps = Vec::from_iter(
                tile.hops(self.geometry.degree)
                    .into_iter()
                    .flatten()
                    .flat_map(|hop| hop.steps),
            );
            tile.sums
                .iter()
                .for_each(|&sum| steps_of_sums[sum] += steps.len());
            counts.rotations.extend(steps);
        }
        counts.most_giants = shifts.len();
        counts.giant_steps = steps_of_sums.iter().sum();
        counts.most_giant_steps = steps_of_sums.into_iter().max().unwrap_or(0);
        if self.babies > 1 {
            let mut rotated = terms_of(self.parts.iter().flatten());
            rotated.retain(|term| term.baby > 0);
            counts.baby_steps = rotated.len();
            counts.hoisted = rotated
                .chunk_by(|one, other| one.ciphertext == other.ciphertext)
                .count();
            counts
                .rotations
                .extend(rotated.iter().map(|term| term.baby));
        }
        counts
    }

    /// The slots that hold all parts of one row's sums.
    fn reach(&self) -> usize {
        let copies = self.stagger.map_or(1, |stagger| stagger.copies);
        copies * self.geometry.period(self.spans[0].max(self.spans[1]))
    }

    /// That of each plaintext.
    pub fn period(&self) -> usize {
        self.geometry.plain_period(self.reach())
    }

    /// The memory of one plaintext for this many `limbs`, as a number of those.
    pub fn plaintext_limbs(&self, limbs: usize) -> f64 {
        let degree = self.geometry.degree;
        let numbers = match self.period() {
            // A wide weight has a second digit.
            1 => 2,
            period if Diagonals::are_compact(degree, period) => period * limbs,
            _ => degree * limbs,
        };
        numbers as f64 / degree as f64
    }

    /// The rotations that add up the parts of a sum, where they span more than the map's own period.
    pub fn folds(&self) -> impl Iterator<Item = usize> + use<> {
        (self.geometry.period(self.spans[1]).ilog2()..self.reach().ilog2()).map(|bit| 1 << bit)
    }

    /// The positions of the row and of the column of the weight in one `slot` of the plaintext for a `term` and a `sum`, if it has one.
    pub fn weight(&self, giant: &Giant, term: Term, sum: usize, slot: usize) -> Option<[usize; 2]> {
        let [from, to] = self.spans.map(|span| self.geometry.period(span) as isize);
        // The sum is still to be rotated by the giant step.
        let output = (slot as isize - giant.shift).rem_euclid(self.reach() as isize);
        let input = output + giant.shift + term.baby as isize;
        let shift = self
            .stagger
            .map_or(0, |stagger| stagger.shift(input as usize) as isize);
        let input = if self.geometry.rows() == 1 {
            (input + shift) % from
        } else {
            input
        };
        (0..from).contains(&input).then_some(())?;
        let place = [
            term.ciphertext * from as usize + input as usize,
            sum * to as usize + (output % to) as usize,
        ];
        (place[0] < self.spans[0] && place[1] < self.spans[1]).then_some(place)
    }
}
