//! Which key switches a map performs. This depends on its diagonals' places, not on their values.

use std::collections::BTreeMap;
use std::iter::repeat_n;

use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::noise::{Model, in_squares};
use cipherblas_rlwe::slots::{Automorphism, Hypercube, KeyList};
use num_integer::gcd;

use super::tree::Tree;
use super::{Hoisting, KeyStrategy, Options, Split};

/// The automorphism of one term, by what it does to the slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shift {
    /// θ to this power, below D.
    pub(super) steps: usize,
    /// θ^-D, for the part of a diagonal that wraps around in a bad dimension.
    pub(super) wrapped: bool,
    /// σ to this power, below d.
    pub(super) frobenius: usize,
    /// Whether the two rows are swapped.
    pub(super) swapped: bool,
}

impl Shift {
    pub(super) fn by(steps: usize) -> Self {
        Self {
            steps,
            ..Self::default()
        }
    }
}

/// The key switches of a map, for one input and for one output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Steps {
    /// Those on an input.
    pub babies: usize,
    /// The ciphertexts that those start from, each of which is cut into digits once if hoisted.
    pub baby_sources: usize,
    /// The most that follow each other on an input. Each adds noise that the weights multiply.
    pub baby_depth: usize,
    /// Those on partial sums.
    pub giants: usize,
    /// Those that add the total to an image of itself.
    pub folds: usize,
}

impl Steps {
    /// All key switches of a map with one input and one output.
    pub fn key_switches(&self) -> usize {
        self.babies + self.giants + self.folds
    }

    /// The deviation in a baby step, if the input has the `fresh` one.
    pub(super) fn baby_noise(&self, model: &Model, fresh: f64, hoisting: Hoisting) -> f64 {
        if self.key_switches() == 0 {
            return fresh;
        }
        // Under double hoisting, the last switch of a baby step is not followed by a division.
        let roundings = self
            .baby_depth
            .saturating_sub(usize::from(hoisting == Hoisting::Double));
        let repeated = |deviation: f64, times: usize| deviation * (times as f64).sqrt();
        in_squares([
            fresh,
            repeated(model.key_errors(), self.baby_depth),
            repeated(model.rounding(), roundings),
        ])
    }

    /// The deviation that giant steps and folds add. The folds add up all `runs`, and with them the noise of each.
    pub(super) fn giant_noise(&self, model: &Model, runs: usize) -> f64 {
        if self.key_switches() == 0 {
            return 0.0;
        }
        model.key_switch() * ((self.giants + self.folds + 1) * runs) as f64
    }
}

/// The baby steps, giant steps and folds of a map.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub(super) babies: Tree,
    /// A partial sum passes the edges from its node up to the root.
    pub(super) giants: Tree,
    pub(super) folds: Vec<Automorphism>,
    /// Each term, with its nodes in the two trees.
    pub(super) routes: Vec<(Shift, [usize; 2])>,
}

/// One way to split the rotations, all of which are multiples of `unit`.
#[derive(Clone, Copy)]
struct Router {
    cube: Hypercube,
    options: Options,
    unit: usize,
    /// The distance between giant steps, unless there are none.
    giant: Option<usize>,
    /// The longer of the two distances that keys are built around.
    stride: usize,
    /// Whether any term rotates the rows.
    rotates: bool,
}

impl Schedule {
    /// `tiles` counts the outputs and the inputs, which weigh on the cheapest split.
    pub(super) fn new(
        cube: Hypercube,
        shifts: &[Shift],
        folds: Vec<Automorphism>,
        [outputs, inputs]: [usize; 2],
        options: &Options,
    ) -> Result<Self> {
        let unit = shifts
            .iter()
            .fold(0, |unit, shift| gcd(unit, shift.steps))
            .max(1);
        let span = shifts
            .iter()
            .map(|shift| shift.steps / unit)
            .max()
            .unwrap_or(0)
            + 1;
        let build = |babies: usize, flat: bool| {
            let stride = unit * babies.min(span);
            Router {
                cube,
                options: *options,
                unit,
                giant: (!flat).then_some(stride),
                stride,
                rotates: span > 1,
            }
            .schedule(shifts)
        };
        let schedule = match options.split {
            Split::Flat => build(root_up(span), true),
            Split::Root => build(root_up(span), false),
            Split::Babies(0) => {
                return Err(Error::Invalid("a split has at least one baby step".into()));
            }
            Split::Babies(babies) => build(babies, false),
            Split::Cheapest => {
                let powers = (0..=span.next_power_of_two().ilog2()).map(|log| 1 << log);
                let candidates = [root_up(span)]
                    .into_iter()
                    .chain(powers)
                    .map(|babies| build(babies, false));
                let work = |schedule: &Self| schedule.work(options.hoisting, [outputs, inputs]);
                candidates.min_by_key(work).expect("there is a candidate")
            }
        };
        Ok(Self { folds, ..schedule })
    }

    /// The work of the key switches, in rough units.
    fn work(&self, hoisting: Hoisting, [outputs, inputs]: [usize; 2]) -> u128 {
        /// Cutting one ciphertext into digits.
        const DIGITS_WORK: usize = 3;
        let Steps {
            babies,
            baby_sources,
            giants,
            ..
        } = self.steps();
        let (switch_work, sources) = match hoisting {
            Hoisting::None => (4, babies),
            Hoisting::Single => (4, baby_sources),
            // Such a switch has little arithmetic, but it still reads a whole key from memory.
            Hoisting::Double => (3, baby_sources),
        };
        let input_work = switch_work * babies + DIGITS_WORK * sources;
        let output_work = (switch_work + DIGITS_WORK) * giants;
        inputs as u128 * input_work as u128 + outputs as u128 * output_work as u128
    }

    /// The keys that the map uses, and no others.
    pub fn keys(&self) -> KeyList {
        KeyList::new(self.automorphisms())
    }

    /// The automorphism of each key switch.
    pub fn automorphisms(&self) -> impl Iterator<Item = Automorphism> {
        self.babies
            .switches()
            .chain(self.giants.switches())
            .chain(self.folds.iter().copied())
    }

    /// How many key switches there are of each kind.
    pub fn steps(&self) -> Steps {
        Steps {
            babies: self.babies.switches().count(),
            baby_sources: self.babies.parents(),
            baby_depth: self.babies.depth(),
            giants: self.giants.switches().count(),
            folds: self.folds.len(),
        }
    }
}

impl Router {
    fn schedule(&self, shifts: &[Shift]) -> Schedule {
        let mut trees = [Tree::new(), Tree::new()];
        let mut known = [BTreeMap::new(), BTreeMap::new()];
        let blocks = shifts.iter().any(|shift| shift.frobenius > 0);
        let route = |&shift: &Shift| {
            let halves = self.halves(shift, blocks);
            let node = |side: usize| {
                let insert = || trees[side].insert(self.cube, self.path(halves[side], side == 1));
                *known[side].entry(halves[side]).or_insert_with(insert)
            };
            (shift, [0, 1].map(node))
        };
        let routes = shifts.iter().map(route).collect();
        let [babies, giants] = trees;
        Schedule {
            babies,
            giants,
            folds: Vec::new(),
            routes,
        }
    }

    /// The baby step and the giant step.
    fn halves(&self, shift: Shift, blocks: bool) -> [Shift; 2] {
        let mut baby = Shift {
            swapped: shift.swapped,
            ..Shift::default()
        };
        let mut giant = Shift {
            swapped: shift.swapped && !self.options.merged,
            ..shift
        };
        if blocks && !self.rotates && self.giant.is_some() {
            // Frobenius is the only dimension, so its powers are split as rotations would be.
            baby.frobenius = shift.frobenius % root_up(self.cube.coordinates());
            giant.frobenius -= baby.frobenius;
        } else if blocks && self.cube.coordinates() > self.cube.row_len() {
            // There are more powers of Frobenius than rotations, so those are the ones to hoist.
            baby.frobenius = std::mem::take(&mut giant.frobenius);
        } else if let Some(distance) = self.giant {
            (baby.steps, baby.wrapped) = (shift.steps % distance, shift.wrapped);
            (giant.steps, giant.wrapped) = (shift.steps - baby.steps, false);
        } else {
            baby.steps = std::mem::take(&mut giant.steps);
        }
        [baby, giant]
    }

    fn path(&self, shift: Shift, giant: bool) -> Vec<Automorphism> {
        let cube = self.cube;
        let rotations = self
            .hops(shift.steps, self.unit, self.stride)
            .map(|steps| cube.shift(steps as isize));
        let powers = self
            .hops(shift.frobenius, 1, root_up(cube.coordinates()))
            .map(|power| cube.frobenius(power));
        // The paper runs each half of a full map, and of a bad dimension, on its own. Edges that
        // cost nothing keep their giant steps apart.
        let apart = usize::from(shift.swapped) + 2 * usize::from(shift.wrapped);
        let free = repeat_n(
            Automorphism::IDENTITY,
            if giant && !self.options.merged {
                apart
            } else {
                0
            },
        );
        let swap = (shift.swapped && !giant).then(|| cube.conjugation());
        let unwind = shift.wrapped.then(|| cube.unwind());
        free.chain(swap)
            .chain(unwind)
            .chain(rotations)
            .chain(powers)
            .collect()
    }

    /// Distances that have keys and add up to `distance`.
    fn hops(&self, distance: usize, unit: usize, stride: usize) -> impl Iterator<Item = usize> {
        let near = distance % stride;
        let [(long, longs), (short, shorts)] = match self.options.keys {
            KeyStrategy::Full => [(distance, 1), (0, 0)],
            KeyStrategy::Bsgs => [(distance - near, 1), (near, 1)],
            KeyStrategy::Minimal => [(stride, distance / stride), (unit, near / unit)],
        };
        repeat_n(long, longs)
            .chain(repeat_n(short, shorts))
            .filter(|&hop| hop > 0)
    }
}

/// ⌈√`value`⌉, for a value from 1 up.
fn root_up(value: usize) -> usize {
    (value - 1).isqrt() + 1
}
