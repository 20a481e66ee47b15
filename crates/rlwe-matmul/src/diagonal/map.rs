//! Compiling diagonals into the constants of a map.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use cipherblas_base::{Result, limits, parallel};
use cipherblas_kernels::MOST_PAIRS;
use cipherblas_ring::rns::{Basis, Factors};
use cipherblas_rlwe::slots::{Engine, Layout, Plaintext};

use super::gain::RowSums;
use super::schedule::Shift;
use super::{Hoisting, Options, Schedule, Steps};

/// Writes the coordinates of one term's diagonal over zeros, given its output and input tile.
pub(super) type Diagonal<'a> = dyn Fn([usize; 2], Shift, &mut [f64]) -> Result<()> + Sync + 'a;

/// A plain matrix that is ready to multiply ciphertexts under any key, at its level or a lower one.
///
/// The bound on a result is that on the input times the largest sum of magnitudes in a row. That sum is rounded up to a
/// power of two, and a reply shows it.
///
/// Empty diagonals are skipped and those that repeat along a row are stored once, so the time of a
/// product depends on which those are.
pub struct LinearMap {
    pub(super) engine: Engine,
    pub(super) schedule: Schedule,
    pub(super) steps: Steps,
    pub(super) options: Options,
    pub(super) level: usize,
    pub(super) scale: f64,
    pub(super) outputs: usize,
    pub(super) inputs: usize,
    /// The largest sum of the magnitudes in a row, if its engine checks.
    pub(super) gain: Option<f64>,
    /// If it only moves values, how many times as large as the input's entries the output's can be.
    pub(super) moves: Option<f64>,
    /// That of its inputs, and that of its outputs.
    pub(super) layouts: [Layout; 2],
    /// For each [bundle](Self::bundle_size) of inputs and each batch of its baby steps, the sums that
    /// these enter, in order.
    pub(super) batches: Vec<Vec<Vec<Row>>>,
}

/// The terms of one partial sum that come from one batch of baby steps.
pub(super) struct Row {
    /// The output times the number of giant nodes, plus the giant node.
    pub(super) sum: usize,
    pub(super) constants: Constants,
    pub(super) terms: usize,
}

pub(super) enum Constants {
    Cached(Factors),
    /// Each with its baby step's place in the batch.
    Coefficients(Vec<(u8, Plaintext)>),
}

impl LinearMap {
    /// A map that has no constants yet.
    pub(super) fn empty(
        engine: &Engine,
        schedule: Schedule,
        [outputs, inputs]: [usize; 2],
        options: &Options,
    ) -> Result<Self> {
        let level = options.level.unwrap_or(engine.params().top_level());
        Ok(Self {
            engine: engine.clone(),
            steps: schedule.steps(),
            schedule,
            options: *options,
            level,
            scale: options.scale.unwrap_or(engine.factor_scale(level)?),
            outputs,
            inputs,
            gain: None,
            moves: None,
            layouts: [Layout::Slots, Layout::Slots],
            batches: Vec::new(),
        })
    }

    pub(super) fn compile(
        engine: &Engine,
        schedule: Schedule,
        [outputs, inputs]: [usize; 2],
        options: &Options,
        diagonal: &Diagonal,
    ) -> Result<Self> {
        let mut map = Self::empty(engine, schedule, [outputs, inputs], options)?;
        let limbs = if options.cached {
            map.basis(map.level).len()
        } else {
            1
        };
        let shape = [
            outputs,
            inputs,
            map.schedule.routes.len(),
            limbs,
            map.engine.params().degree(),
            8,
        ];
        limits::check(
            "the size in bytes of a map's constants",
            limits::entries(&shape),
            limits::MAP_BYTES,
        )?;

        let row_sums = engine
            .limit()
            .map(|_| Mutex::new(RowSums::new(engine, outputs)));
        let diagonal = &|tiles: [usize; 2], shift: Shift, coordinates: &mut [f64]| {
            diagonal(tiles, shift, coordinates)?;
            if let Some(sums) = &row_sums {
                sums.lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .add(tiles[0], coordinates);
            }
            Ok(())
        };
        let groups = map.groups();
        let size = map.bundle_size();
        let batch = |first: usize, sums: &BTreeMap<usize, Vec<(u8, Shift)>>| {
            let bundle = first..inputs.min(first + size);
            let tasks = (0..outputs).flat_map(|output| sums.iter().map(move |sum| (output, sum)));
            let rows = parallel::try_map(tasks, |(output, (&giant, terms))| {
                map.row(output, bundle.clone(), giant, terms, diagonal)
            })?;
            Ok(rows.into_iter().flatten().collect())
        };
        map.batches = parallel::try_map((0..inputs).step_by(size), |first| {
            parallel::try_map(&groups, |sums| batch(first, sums))
        })?;
        let row_sums =
            row_sums.map(|sums| sums.into_inner().unwrap_or_else(PoisonError::into_inner));
        map.gain = row_sums.map(|sums| sums.gain(&map.schedule.folds));
        Ok(map)
    }

    /// The inputs in one *bundle*, whose baby steps all fit in one batch. They share each pass over
    /// the partial sums.
    pub(super) fn bundle_size(&self) -> usize {
        (MOST_PAIRS / self.schedule.babies.nodes.len()).max(1)
    }

    /// For each batch of baby steps and each giant node, the terms with their places in the batch.
    fn groups(&self) -> Vec<BTreeMap<usize, Vec<(u8, Shift)>>> {
        let order = self.schedule.babies.by_depth();
        let mut ranks = vec![0; order.len()];
        order
            .iter()
            .enumerate()
            .for_each(|(rank, &node)| ranks[node] = rank);
        let mut groups = vec![BTreeMap::<_, Vec<_>>::new(); order.len().div_ceil(MOST_PAIRS)];
        for &(shift, [baby, giant]) in &self.schedule.routes {
            let batch = ranks[baby] / MOST_PAIRS;
            let place = ranks[baby] % MOST_PAIRS;
            groups[batch]
                .entry(giant)
                .or_default()
                .push((place as u8, shift));
        }
        groups
    }

    fn row(
        &self,
        output: usize,
        bundle: Range<usize>,
        giant: usize,
        terms: &[(u8, Shift)],
        diagonal: &Diagonal,
    ) -> Result<Option<Row>> {
        let cube = self.engine.hypercube();
        let giants = &self.schedule.giants.nodes;
        // The giant step will move the constant too. Undoing that on the polynomial, and not on
        // the slots, also undoes the Frobenius of a bad dimension.
        let undo = cube.invert(giants[giant].total);
        let mut coordinates = vec![0.0; cube.degree()];
        let mut plaintexts = Vec::new();
        for (first_place, input) in (0usize..)
            .step_by(self.schedule.babies.nodes.len())
            .zip(bundle)
        {
            for &(place, shift) in terms {
                coordinates.fill(0.0);
                diagonal([output, input], shift, &mut coordinates)?;
                if coordinates.iter().any(|&coordinate| coordinate != 0.0) {
                    let plain = self
                        .engine
                        .unchecked()
                        .encode_coordinates(&coordinates, self.scale)?;
                    plaintexts.push((first_place as u8 + place, plain.apply(undo)));
                }
            }
        }
        let sum = output * giants.len() + giant;
        let terms = plaintexts.len();
        if terms == 0 {
            return Ok(None);
        }
        let constants = if self.options.cached {
            Constants::Cached(self.transform(&plaintexts).compacted(self.engine.ring()))
        } else {
            Constants::Coefficients(plaintexts)
        };
        Ok(Some(Row {
            sum,
            constants,
            terms,
        }))
    }

    pub(super) fn transform(&self, plaintexts: &[(u8, Plaintext)]) -> Factors {
        let basis = self.basis(self.level);
        let places = plaintexts.iter().map(|&(place, _)| place).collect();
        Factors::new(
            self.engine.ring(),
            basis,
            places,
            plaintexts.iter().map(|(_, plain)| plain.as_factor(basis)),
        )
    }

    /// Whether the sums are kept modulo QP.
    pub(super) fn is_raised(&self) -> bool {
        self.options.hoisting == Hoisting::Double && self.schedule.automorphisms().next().is_some()
    }

    /// That of its sums, for inputs at this level.
    pub(super) fn basis(&self, level: usize) -> Basis {
        let chain = self.engine.basis(level);
        if self.is_raised() {
            chain | self.engine.special()
        } else {
            chain
        }
    }

    /// The key switches that it performs, and the keys for them.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// The number of products of a ciphertext with a constant.
    pub fn products(&self) -> usize {
        self.batches
            .iter()
            .flatten()
            .flatten()
            .map(|row| row.terms)
            .sum()
    }
}

impl fmt::Debug for LinearMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinearMap")
            .field("options", &self.options)
            .field("steps", &self.schedule.steps())
            .finish_non_exhaustive()
    }
}
