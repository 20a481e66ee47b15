use cipherblas_base::{Error, Result, parallel};
use cipherblas_rlwe::slots::{Ciphertext, EncryptionKey, Engine, EvaluationKeys, KeyList};
use cipherblas_rlwe::usefulness::coarse;
use ndarray::{Array1, ArrayView1, ArrayView2, Axis};

use super::{LinearMap, Options, Tiling};
use crate::arrangement::Arrangement;
use crate::slot_matrix::{self, SlotMatrix};

/// A plain matrix of any shape, for any number of encrypted vectors. Its results can be the inputs of another.
///
/// Its keys and its tiles depend on its shape alone. So a client that does not know the matrix builds the map of a
/// matrix of zeros, and takes [`keys`](Self::keys) and [`encrypt`](Self::encrypt) from that.
#[derive(Debug)]
pub struct TiledMap {
    map: LinearMap,
    tiling: Tiling,
    shape: (usize, usize),
    bias: Option<Array1<f64>>,
}

impl TiledMap {
    /// The map v → `matrix`·v. It takes any number of vectors, and is fastest for about this many `vectors` at once.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for an empty matrix, and [`Error::Limit`] for one whose prepared form passes 16 GiB.
    pub fn new(engine: &Engine, matrix: ArrayView2<f64>, vectors: usize) -> Result<Self> {
        let longest = matrix.nrows().max(matrix.ncols()).next_power_of_two();
        let room = engine.params().degree() / 2 / longest;
        Self::with_vectors(engine, matrix, vectors.min(room))
    }

    /// The map of another matrix, which takes the results of this one.
    pub fn then(&self, matrix: ArrayView2<f64>) -> Result<Self> {
        Self::with_vectors(&self.map.engine, matrix, self.tiling.vectors())
    }

    fn with_vectors(engine: &Engine, matrix: ArrayView2<f64>, vectors: usize) -> Result<Self> {
        let tiling = Tiling::chaining(engine.hypercube(), matrix.dim(), vectors)?;
        let map = LinearMap::tiled_within(engine, matrix, tiling, None, &Options::default())?;
        Ok(Self {
            map,
            tiling,
            shape: matrix.dim(),
            bias: None,
        })
    }

    /// Adds `bias` to each result.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] unless it has an entry for each row of the matrix.
    pub fn with_bias(self, bias: ArrayView1<f64>) -> Result<Self> {
        if bias.len() != self.shape.0 {
            return Err(Error::Invalid(format!(
                "shape mismatch: the matrix has {} rows, and the bias {}",
                self.shape.0,
                bias.len()
            )));
        }
        self.map.engine.admit_numbers(&bias.to_vec())?;
        Ok(Self {
            bias: Some(bias.to_owned()),
            ..self
        })
    }

    /// The keys that [`apply`](Self::apply) needs.
    pub fn keys(&self) -> KeyList {
        self.map.schedule().keys()
    }

    fn check_len(&self, len: usize) -> Result<()> {
        if len != self.shape.1 {
            return Err(Error::Invalid(format!(
                "shape mismatch: the matrix takes vectors of {} entries, not {len}",
                self.shape.1
            )));
        }
        Ok(())
    }

    /// Encrypts the rows of `vectors` for this map, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfBounds`] for a value past the engine's limit, and [`Error::Invalid`] for another length.
    pub fn encrypt(&self, key: &dyn EncryptionKey, vectors: ArrayView2<f64>) -> Result<SlotMatrix> {
        self.check_len(vectors.ncols())?;
        SlotMatrix::encrypt(
            &self.map.engine,
            key,
            self.arrangement(self.tiling.inputs()),
            vectors,
        )
    }

    fn arrangement(&self, entries: usize) -> Arrangement {
        Arrangement::Vectors {
            span: [self.tiling.vectors(), entries],
        }
    }

    /// The matrix times each row of `vectors`, on the current rayon pool. It takes one level.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if the result could overflow or drown in noise, and [`Error::Mismatch`] for a missing key or for
    /// vectors that were made for an unrelated map.
    pub fn apply(&self, vectors: &SlotMatrix, keys: &EvaluationKeys) -> Result<SlotMatrix> {
        let [count, len] = vectors.shape;
        self.check_len(len)?;
        if vectors.arrangement != self.arrangement(self.tiling.inputs()) {
            return Err(Error::Mismatch(
                "mixed layouts: these vectors were tiled for another map; encrypt them through this one, or make it with `then`".into(),
            ));
        }
        let [_, inputs] = self.tiling.tiles(self.shape);
        let groups = parallel::try_map(vectors.tiles.chunks(inputs), |group| {
            let products = self.map.apply_tiles(group, keys)?;
            parallel::try_map(products.into_iter().enumerate(), |(index, product)| {
                self.finish(index, product)
            })
        })?;
        SlotMatrix::new(
            [count, self.shape.0],
            self.arrangement(self.tiling.outputs()),
            groups.concat(),
        )
    }

    /// Rescales the output tile with this `index`, and adds its part of the bias.
    fn finish(&self, index: usize, mut product: Ciphertext) -> Result<Ciphertext> {
        if self.map.engine.plain_modulus().is_none() {
            product = product.rescale()?;
        }
        let Some(bias) = &self.bias else {
            return Ok(product);
        };
        let limit = coarse(bias.fold(0.0, |largest, entry| entry.abs().max(largest)));
        let each = self.tiling.outputs();
        let part = bias
            .axis_chunks_iter(Axis(0), each)
            .nth(index)
            .expect("each tile has rows");
        let block = part
            .broadcast((self.tiling.vectors(), part.len()))
            .expect("a row repeats");
        let engine = self.map.engine.for_constants(limit.max(1.0));
        product.add_plain(&slot_matrix::encode(
            &engine,
            self.arrangement(each),
            block,
            product.scale(),
        )?)
    }
}
