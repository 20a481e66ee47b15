//! Matrices of any shape, over the reals or the integers modulo p, for several vectors at once.

use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::{Engine, Hypercube, Layout, Plaintext};
use ndarray::{ArrayView2, ArrayViewMut2};
use zeroize::Zeroizing;

use super::schedule::Shift;
use super::{LinearMap, Options, Schedule};
use crate::arrangement::Arrangement;

/// How vectors lie in the slots, and so which part of a matrix one map between two ciphertexts
/// covers. Every count is a power of two.
///
/// Slot p·B + v is *position* p of vector v, for B vectors. The positions form runs of r, one for
/// each output. Run f repeats its own m inputs, so m diagonals bring each of them to each output,
/// and adding up F runs covers m·F inputs. Two *lanes* of outputs share the slots: the real and
/// the imaginary parts under CKKS, and the two rows under BFV.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    cube: Hypercube,
    vectors: usize,
    lanes: usize,
    run: usize,
    diagonals: usize,
    runs: usize,
}

impl Tiling {
    /// From the counts `[B, lanes, r, m, F]`. There are 1 or 2 lanes, m is at most r, and B·r·F is
    /// at most N/2. BFV needs a plaintext modulus that is 1 modulo 2N.
    pub fn new(cube: Hypercube, counts: [usize; 5]) -> Result<Self> {
        let [vectors, lanes, run, diagonals, runs] = counts;
        let slots = cube.degree() / 2;
        if cube.coordinates() > 1 && Hypercube::ckks(cube.degree())? != cube {
            return Err(Error::Unsupported(format!(
                "a tiling needs a plaintext modulus that is 1 modulo {}",
                4 * slots
            )));
        }
        let sized = counts
            .iter()
            .all(|&count| count.is_power_of_two() && count <= slots);
        if !sized || lanes > 2 || diagonals > run || (vectors * run).saturating_mul(runs) > slots {
            return Err(Error::Invalid(format!(
                "the tiling {counts:?} does not fit {slots} slots"
            )));
        }
        Ok(Self {
            cube,
            vectors,
            lanes,
            run,
            diagonals,
            runs,
        })
    }

    /// A tiling for a matrix with this many outputs and inputs, and for this many vectors in each ciphertext. Under that
    /// of a square matrix, results lie as inputs do, so the map can be applied again. Any other has the
    /// fewest ciphertexts, and then the fewest diagonals.
    pub fn covering(cube: Hypercube, shape: (usize, usize), vectors: usize) -> Result<Self> {
        if shape.0 == shape.1 {
            Self::chaining(cube, shape, vectors)
        } else {
            Self::densest(cube, shape, vectors)
        }
    }

    /// The tiling whose inputs and results both repeat in order, so that any two with the same vectors chain.
    pub(super) fn chaining(
        cube: Hypercube,
        (outputs, inputs): (usize, usize),
        vectors: usize,
    ) -> Result<Self> {
        let fit = |count: usize, most: usize| count.min(most).next_power_of_two();
        let vectors = fit(vectors, cube.degree());
        let positions = cube.degree() / 2 / vectors;
        let [run, inputs] = [outputs, inputs].map(|count| fit(count, positions));
        Self::new(
            cube,
            [vectors, 1, run, inputs.min(run), inputs / inputs.min(run)],
        )
    }

    /// The tiling with the fewest ciphertexts and then the fewest diagonals, for a matrix with this many outputs and
    /// inputs and for this many vectors in each ciphertext. Its results cannot be inputs.
    #[doc(hidden)]
    pub fn densest(
        cube: Hypercube,
        (outputs, inputs): (usize, usize),
        vectors: usize,
    ) -> Result<Self> {
        let fit = |count: usize, most: usize| count.min(most).next_power_of_two();
        let vectors = fit(vectors, cube.degree());
        let positions = cube.degree() / 2 / vectors;
        let lanes = fit(outputs, 2);
        let inputs = fit(inputs, positions);
        let run = fit(outputs.div_ceil(lanes), positions);
        let runs = fit(inputs, positions / run);
        Self::new(cube, [vectors, lanes, run, inputs / runs, runs])
    }

    /// `[B, lanes, r, m, F]`.
    pub fn counts(&self) -> [usize; 5] {
        [
            self.vectors,
            self.lanes,
            self.run,
            self.diagonals,
            self.runs,
        ]
    }

    /// The vectors in one ciphertext.
    pub fn vectors(&self) -> usize {
        self.vectors
    }

    /// The entries of each vector in one input ciphertext.
    pub fn inputs(&self) -> usize {
        self.diagonals * self.runs
    }

    /// The entries of each vector in one output ciphertext.
    pub fn outputs(&self) -> usize {
        self.lanes * self.run
    }

    /// The output and the input ciphertexts for a matrix with this many outputs and inputs.
    pub fn tiles(&self, (outputs, inputs): (usize, usize)) -> [usize; 2] {
        [
            outputs.div_ceil(self.outputs()),
            inputs.div_ceil(self.inputs()),
        ]
    }

    /// The key switches for such a matrix. `offsets` has the column minus the row of every entry
    /// that may be other than zero, and `None` allows them all.
    pub fn schedule(
        &self,
        shape: (usize, usize),
        offsets: Option<&[i64]>,
        options: &Options,
    ) -> Result<Schedule> {
        let mut used = vec![offsets.is_none(); self.diagonals];
        offsets
            .into_iter()
            .flatten()
            .for_each(|&offset| used[self.diagonal_of(offset)] = true);
        let shifts: Vec<Shift> = (0..self.diagonals)
            .filter(|&at| used[at])
            .map(|at| Shift::by(at * self.vectors))
            .collect();
        let fold = |log: u32| self.cube.shift(((self.vectors * self.run) << log) as isize);
        Schedule::new(
            self.cube,
            &shifts,
            (0..self.runs.ilog2()).map(fold).collect(),
            self.tiles(shape),
            options,
        )
    }

    /// That of the input tiles. Under BFV, two lanes need the input in both rows, and a result has it in one.
    fn input_layout(&self) -> Layout {
        let is_in_order = self.diagonals == self.run || self.runs == 1;
        if is_in_order && (self.lanes == 1 || self.cube.rows() == 1) {
            Arrangement::Vectors {
                span: [self.vectors, self.inputs()],
            }
            .layout()
        } else {
            Layout::tile(
                format!("the inputs of the tiling {:?}", self.counts()),
                true,
                false,
            )
        }
    }

    /// That of the output tiles. Under CKKS, a product would mix the two lanes of a slot.
    fn output_layout(&self) -> Layout {
        if self.lanes == 1 {
            Arrangement::Vectors {
                span: [self.vectors, self.run],
            }
            .layout()
        } else {
            Layout::tile(
                format!("the outputs of the tiling {:?}", self.counts()),
                self.cube.rows() == 2,
                false,
            )
        }
    }

    fn diagonal_of(&self, offset: i64) -> usize {
        offset.rem_euclid(self.diagonals as i64) as usize
    }

    fn input_at(&self, position: usize) -> usize {
        ((position >> self.run.ilog2()) & (self.runs - 1)) * self.diagonals
            + (position & (self.diagonals - 1))
    }

    fn output_at(&self, lane: usize, position: usize) -> usize {
        lane * self.run + (position & (self.run - 1))
    }

    fn coordinate(&self, lane: usize, slot: usize) -> usize {
        if self.cube.rows() == 2 {
            lane * self.cube.row_len() + slot
        } else {
            2 * slot + lane
        }
    }

    /// Sets the first `lanes` lanes of every slot to `value(lane, position, vector)`.
    fn fill(
        &self,
        lanes: usize,
        coordinates: &mut [f64],
        value: impl Fn(usize, usize, usize) -> Option<f64>,
    ) {
        let log_vectors = self.vectors.ilog2();
        let slots = coordinates.len() / 2;
        for lane in 0..lanes {
            for slot in 0..slots {
                let value = value(lane, slot >> log_vectors, slot & (self.vectors - 1));
                coordinates[self.coordinate(lane, slot)] = value.unwrap_or(0.0);
            }
        }
    }

    fn check_fits(
        &self,
        engine: &Engine,
        (vectors, entries): (usize, usize),
        room: usize,
    ) -> Result<()> {
        if engine.hypercube() != self.cube {
            return Err(Error::Mismatch(
                "the tiling was made for other slots".into(),
            ));
        }
        if vectors > self.vectors || entries > room {
            let most = self.vectors;
            return Err(Error::Limit(format!(
                "a tile holds {most} vectors of {room} entries, not {vectors} of {entries}; `TiledMap` cuts any number into tiles"
            )));
        }
        Ok(())
    }

    /// Encodes one input tile, whose rows are vectors. What is missing counts as zero.
    pub fn encode_inputs(
        &self,
        engine: &Engine,
        vectors: ArrayView2<f64>,
        scale: f64,
    ) -> Result<Plaintext> {
        self.check_fits(engine, vectors.dim(), self.inputs())?;
        let mut coordinates = Zeroizing::new(vec![0.0; self.cube.degree()]);
        // A real slot meets both parts of a complex constant, but each row needs its own copy.
        self.fill(self.cube.rows(), &mut coordinates, |_, position, vector| {
            vectors.get((vector, self.input_at(position))).copied()
        });
        engine.encode_as(&coordinates, scale, self.input_layout(), 1)
    }

    /// Encodes what is to be added to one output tile.
    pub fn encode_outputs(
        &self,
        engine: &Engine,
        vectors: ArrayView2<f64>,
        scale: f64,
    ) -> Result<Plaintext> {
        self.check_fits(engine, vectors.dim(), self.outputs())?;
        let mut coordinates = vec![0.0; self.cube.degree()];
        self.fill(self.lanes, &mut coordinates, |lane, position, vector| {
            vectors
                .get((vector, self.output_at(lane, position)))
                .copied()
        });
        engine.encode_as(&coordinates, scale, self.output_layout(), self.lanes)
    }

    /// Decodes the leading part of one output tile into the rows of `vectors`.
    pub fn decode_outputs(&self, tile: &Plaintext, mut vectors: ArrayViewMut2<f64>) -> Result<()> {
        self.check_fits(tile.engine(), vectors.dim(), self.outputs())?;
        tile.check_layout(&self.output_layout())?;
        let coordinates = Zeroizing::new(tile.coordinates());
        for ((vector, output), out) in vectors.indexed_iter_mut() {
            *out = coordinates
                [self.coordinate(output / self.run, output % self.run * self.vectors + vector)];
        }
        Ok(())
    }
}

impl LinearMap {
    /// `matrix` times each vector, with key switches only for the diagonals that are not empty.
    /// It takes and gives as many ciphertexts as [`Tiling::tiles`] says.
    pub fn tiled(
        engine: &Engine,
        matrix: ArrayView2<f64>,
        tiling: Tiling,
        options: &Options,
    ) -> Result<Self> {
        let mut used = vec![false; tiling.diagonals];
        for ((row, column), &entry) in matrix.indexed_iter() {
            used[tiling.diagonal_of(column as i64 - row as i64)] |= entry != 0.0;
        }
        let offsets: Vec<i64> = (0..)
            .zip(used)
            .filter_map(|(offset, used)| used.then_some(offset))
            .collect();
        Self::tiled_within(engine, matrix, tiling, Some(&offsets), options)
    }

    /// `matrix` times each vector, with the [schedule](Tiling::schedule) for these `offsets`
    /// whatever the matrix is. The caller has checked that it is zero elsewhere.
    #[doc(hidden)]
    pub fn tiled_within(
        engine: &Engine,
        matrix: ArrayView2<f64>,
        tiling: Tiling,
        offsets: Option<&[i64]>,
        options: &Options,
    ) -> Result<Self> {
        tiling.check_fits(engine, (0, 0), 0)?;
        if matrix.is_empty() {
            return Err(Error::Invalid(
                "a matrix has at least one row and one column".into(),
            ));
        }
        let schedule = tiling.schedule(matrix.dim(), offsets, options)?;
        let map = Self::compile(
            engine,
            schedule,
            tiling.tiles(matrix.dim()),
            options,
            &|[output, input], shift, out| {
                let top = output * tiling.outputs();
                let left = input * tiling.inputs();
                let steps = shift.steps / tiling.vectors;
                tiling.fill(tiling.lanes, out, |lane, position, _| {
                    matrix
                        .get((
                            top + tiling.output_at(lane, position),
                            left + tiling.input_at(position + steps),
                        ))
                        .copied()
                });
                Ok(())
            },
        )?;
        Ok(Self {
            layouts: [tiling.input_layout(), tiling.output_layout()],
            ..map
        })
    }
}
