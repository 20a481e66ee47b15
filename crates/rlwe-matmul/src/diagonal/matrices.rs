//! The paper's four kinds of matrix. Entries are given by a function, as floats, and under BFV
//! they are integers of magnitude below the plaintext modulus. Slots and coordinates are numbered as in [`Hypercube`].

use cipherblas_base::{Error, Result, limits, parallel};
use cipherblas_rlwe::slots::{Automorphism, Engine, Hypercube};

use super::schedule::Shift;
use super::{LinearMap, Options, Schedule};

/// The most entries that compiling a block map may read, which takes minutes.
const MOST_BLOCK_ENTRIES: u64 = 1 << 34;

/// One dimension of the hypercube.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    /// Along each row of D slots.
    Along,
    /// Across the two rows.
    Across,
}

/// An input slot after a rotation.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) slot: usize,
    /// Whether it has wrapped around and has not been unwound, so that θ^D has acted on its value.
    pub(super) is_wound: bool,
}

/// What an entry of a matrix does to a slot.
#[derive(Clone, Copy)]
pub(super) enum Entries<'a> {
    /// It multiplies it. The arguments are the output slot, the input slot and a coordinate.
    Elements(&'a (dyn Fn(usize, usize, usize) -> f64 + Sync)),
    /// It multiplies it, and can make up for a Frobenius that the slot has picked up. The arguments are the output slot,
    /// the input as it arrives there, and a coordinate.
    Twisted(&'a (dyn Fn(usize, Arrival, usize) -> f64 + Sync)),
    /// It maps its coordinates linearly. The arguments are an output and an input coordinate.
    Blocks(&'a (dyn Fn(usize, usize) -> f64 + Sync)),
}

impl LinearMap {
    /// MatMul1D: a matrix over the slots' field along one dimension, which may differ from line
    /// to line. `entry(to, from, k)` is coordinate k of the factor from one slot to another, and
    /// is asked only for slots in the same line.
    pub fn matmul_1d(
        engine: &Engine,
        dimension: Dimension,
        entry: impl Fn(usize, usize, usize) -> f64 + Sync,
        options: &Options,
    ) -> Result<Self> {
        Self::of_matrix(
            engine,
            Some(dimension),
            Entries::Elements(&entry),
            Vec::new(),
            options,
        )
    }

    /// MatMulFull: a matrix over the slots' field, between all slots. `entry(to, from, k)` is
    /// coordinate k of the factor from one slot to another.
    pub fn matmul_full(
        engine: &Engine,
        entry: impl Fn(usize, usize, usize) -> f64 + Sync,
        options: &Options,
    ) -> Result<Self> {
        Self::of_matrix(engine, None, Entries::Elements(&entry), Vec::new(), options)
    }

    /// BlockMatMul1D: a matrix over GF(p), or over the reals, along one dimension.
    /// `entry(to, from)` is the factor from one coordinate to another, where coordinate k of
    /// slot s has the number s·d + k.
    pub fn block_matmul_1d(
        engine: &Engine,
        dimension: Dimension,
        entry: impl Fn(usize, usize) -> f64 + Sync,
        options: &Options,
    ) -> Result<Self> {
        Self::of_matrix(
            engine,
            Some(dimension),
            Entries::Blocks(&entry),
            Vec::new(),
            options,
        )
    }

    /// BlockMatMulFull: a matrix over GF(p), or over the reals, on all N coordinates. `entry(to,
    /// from)` is the factor from one coordinate to another.
    pub fn block_matmul_full(
        engine: &Engine,
        entry: impl Fn(usize, usize) -> f64 + Sync,
        options: &Options,
    ) -> Result<Self> {
        Self::of_matrix(engine, None, Entries::Blocks(&entry), Vec::new(), options)
    }

    /// The map Σ_j λ_j·σ^j within each slot, which may differ from slot to slot. Every map that is linear on a slot's
    /// coordinates has this form. `factor(slot, j, out)` writes the d coordinates of λ_j over zeros.
    #[doc(hidden)]
    pub fn slotwise(
        engine: &Engine,
        powers: impl IntoIterator<Item = usize>,
        factor: impl Fn(usize, usize, &mut [f64]) + Sync,
        options: &Options,
    ) -> Result<Self> {
        let cube = engine.hypercube();
        let shifts = Vec::from_iter(powers.into_iter().map(|frobenius| Shift {
            frobenius,
            ..Shift::default()
        }));
        let schedule = Schedule::new(cube, &shifts, Vec::new(), [1, 1], options)?;
        Self::compile(engine, schedule, [1, 1], options, &|_, shift, out| {
            for (slot, out) in out.chunks_exact_mut(cube.coordinates()).enumerate() {
                factor(slot, shift.frobenius, out);
            }
            Ok(())
        })
    }

    pub(super) fn of_matrix(
        engine: &Engine,
        dimension: Option<Dimension>,
        entries: Entries,
        folds: Vec<Automorphism>,
        options: &Options,
    ) -> Result<Self> {
        let cube = engine.hypercube();
        if dimension == Some(Dimension::Across) && cube.rows() == 1 {
            return Err(Error::Invalid(
                "these slots form one row, so no map runs across rows".into(),
            ));
        }
        let matrix = Matrix::new(engine, entries, options.merged);
        let all = matrix.shifts(dimension);
        if let Entries::Blocks(_) = entries {
            let read = limits::entries(&[all.len(), cube.degree(), cube.coordinates()]);
            limits::check(
                "the number of entries that a block map reads",
                read,
                MOST_BLOCK_ENTRIES,
            )?;
        }
        let if_used = |coordinates: &mut Vec<f64>, shift: Shift| {
            coordinates.fill(0.0);
            matrix.diagonal(shift, coordinates)?;
            Ok(coordinates
                .iter()
                .any(|&coordinate| coordinate != 0.0)
                .then_some(shift))
        };
        let used = parallel::try_map_with(all, || vec![0.0; cube.degree()], if_used)?;
        let shifts: Vec<Shift> = used.into_iter().flatten().collect();
        let schedule = Schedule::new(cube, &shifts, folds, [1, 1], options)?;
        Self::compile(engine, schedule, [1, 1], options, &|_, shift, out| {
            matrix.diagonal(shift, out)
        })
    }
}

struct Matrix<'a> {
    engine: &'a Engine,
    cube: Hypercube,
    entries: Entries<'a>,
    /// On X^N + 1, θ^-D is a power of σ. A block map has a term for each of those anyway, so it
    /// can take up the slots that wrap around, and so can twisted entries. This is that power, or 0 in a good dimension.
    /// With `None`, those slots have terms of their own.
    wrap_power: Option<usize>,
}

impl<'a> Matrix<'a> {
    fn new(engine: &'a Engine, entries: Entries<'a>, merged: bool) -> Self {
        let cube = engine.hypercube();
        let wrap_power = match entries {
            _ if cube.is_good() => Some(0),
            Entries::Twisted(_) | Entries::Blocks(_) if merged => {
                (0..cube.coordinates()).find(|&power| cube.frobenius(power) == cube.unwind())
            }
            _ => None,
        };
        Self {
            engine,
            cube,
            entries,
            wrap_power,
        }
    }

    /// Every term that such a matrix can have.
    fn shifts(&self, dimension: Option<Dimension>) -> Vec<Shift> {
        let len = if dimension == Some(Dimension::Across) {
            1
        } else {
            self.cube.row_len()
        };
        let rows = if dimension == Some(Dimension::Along) {
            1
        } else {
            self.cube.rows()
        };
        let powers = if let Entries::Blocks(_) = self.entries {
            self.cube.coordinates()
        } else {
            1
        };
        let parts = if self.wrap_power.is_some() { 1 } else { 2 };
        let indices = ndarray::indices((rows, parts, powers, len)).into_iter();
        indices
            .map(|(row, part, frobenius, steps)| Shift {
                steps,
                wrapped: part == 1,
                frobenius,
                swapped: row == 1,
            })
            .collect()
    }

    fn diagonal(&self, shift: Shift, coordinates: &mut [f64]) -> Result<()> {
        let len = self.cube.row_len();
        let width = self.cube.coordinates();
        let field = self.engine.field();
        // A linear map L on a slot is Σ_j λ_j·σ^j, with λ_j = Σ_k L(e_k)·σ^j(β_k) for the dual basis β.
        let duals = [0, self.wrap_power.unwrap_or(0)].map(|taken| match self.entries {
            Entries::Elements(_) | Entries::Twisted(_) => Vec::new(),
            Entries::Blocks(_) => (0..width)
                .map(|k| field.dual(k, shift.frobenius + width - taken))
                .collect(),
        });
        let mut image = vec![0.0; width];
        for (to, out) in coordinates.chunks_exact_mut(width).enumerate() {
            let row = (to / len) ^ usize::from(shift.swapped);
            let column = to % len + shift.steps;
            let from = row * len + column % len;
            let wraps = column >= len;
            if self.wrap_power.is_none() && wraps != shift.wrapped {
                continue;
            }
            match self.entries {
                Entries::Elements(entry) => (0..width).for_each(|k| out[k] = entry(to, from, k)),
                Entries::Twisted(entry) => {
                    let arrival = Arrival {
                        slot: from,
                        is_wound: wraps && !shift.wrapped,
                    };
                    (0..width).for_each(|k| out[k] = entry(to, arrival, k));
                }
                Entries::Blocks(entry) => {
                    for (k, dual) in duals[usize::from(wraps)].iter().enumerate() {
                        (0..width)
                            .for_each(|at| image[at] = entry(to * width + at, from * width + k));
                        self.engine.admit_numbers(&image)?;
                        field.add_product(&image, dual, out);
                    }
                }
            }
        }
        Ok(())
    }
}
