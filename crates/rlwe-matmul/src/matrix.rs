use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Progress, Result, limits};
use cipherblas_rlwe::{Batch, Decoded, Encoding, EncryptionKey, Format, SecretKey};
use ndarray::{Array2, ArrayBase, ArrayView2, Axis, Ix2, RawData};
use rayon::prelude::*;

/// Which lines of a matrix its ciphertexts hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Orientation {
    /// Each ciphertext holds part of a column, so a plain matrix can multiply from the right.
    ColumnWise,
    /// Each ciphertext holds part of a row, so a plain matrix can multiply from the left.
    RowWise,
}

impl Orientation {
    /// Transposes `matrix` if need be, so that the lines of this orientation are its columns.
    pub(crate) fn as_columns<S: RawData>(self, matrix: ArrayBase<S, Ix2>) -> ArrayBase<S, Ix2> {
        match self {
            Self::ColumnWise => matrix,
            Self::RowWise => matrix.reversed_axes(),
        }
    }
}

/// A matrix in RLWE format. Lines longer than the ring degree N are cut into blocks of N values,
/// all under one secret: the paper's shared-s format. Clones share their ciphertexts.
#[derive(Clone, Debug, PartialEq)]
pub struct EncryptedMatrix {
    orientation: Orientation,
    blocks: Arc<[Batch]>,
}

impl EncryptedMatrix {
    /// Encrypts `values`, on the current rayon pool.
    pub fn encrypt(
        key: &dyn EncryptionKey,
        values: ArrayView2<f64>,
        orientation: Orientation,
        encoding: Encoding,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Self> {
        let values = orientation.as_columns(values);
        let chunks = values.axis_chunks_iter(Axis(0), key.params().degree());
        let tasks: Vec<_> = chunks.map(|chunk| (chunk, entropy.split())).collect();
        progress.expect(tasks.len() * values.ncols());
        let blocks = tasks
            .into_par_iter()
            .map(|(chunk, mut entropy)| key.encrypt(chunk, encoding, &mut entropy, progress));
        Self::from_blocks(blocks.collect::<Result<_>>()?, orientation)
    }

    /// Joins blocks that share a key and a format, and of which all but the last are full.
    pub fn from_blocks(blocks: Vec<Batch>, orientation: Orientation) -> Result<Self> {
        let Some((last, full)) = blocks.split_last() else {
            return Err(Error::Invalid("an encrypted matrix cannot be empty".into()));
        };
        let (format, degree) = (last.format(), last.format().params().degree());
        let fits = |block: &Batch| {
            block.format() == format && block.key() == last.key() && block.values_each() == degree
        };
        if !full.iter().all(fits) {
            return Err(Error::Mismatch(
                "the blocks differ in key or format, or one before the last is not full".into(),
            ));
        }
        Ok(Self { orientation, blocks: blocks.into() })
    }

    /// Decrypts into a row-major array, on the current rayon pool.
    pub fn decrypt<T: Decoded>(&self, key: &SecretKey, progress: &Progress) -> Result<Array2<T>> {
        limits::check("the number of entries", limits::entries(&self.shape()), limits::ENTRIES)?;
        let zeros = cipherblas_kernels::zeros(self.shape().iter().product());
        let mut values = Array2::from_shape_vec(self.shape(), zeros).expect("the length fits");
        let mut columns = self.orientation.as_columns(values.view_mut());
        progress.expect(self.blocks.len() * self.format().count());
        let chunks = columns.axis_chunks_iter_mut(Axis(0), self.format().params().degree());
        let tasks = chunks.into_par_iter().zip(&self.blocks[..]);
        tasks.try_for_each(|(chunk, block)| key.decrypt(block, chunk, progress))?;
        Ok(values)
    }

    /// The transpose. It costs nothing, and has the other orientation.
    pub fn t(&self) -> Self {
        let orientation = match self.orientation {
            Orientation::ColumnWise => Orientation::RowWise,
            Orientation::RowWise => Orientation::ColumnWise,
        };
        Self { orientation, blocks: self.blocks.clone() }
    }

    /// Rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        let (line, count) = (self.line_len(), self.format().count());
        match self.orientation {
            Orientation::ColumnWise => [line, count],
            Orientation::RowWise => [count, line],
        }
    }

    /// Which lines the ciphertexts hold.
    pub fn orientation(&self) -> Orientation {
        self.orientation
    }

    /// The blocks, in order along the lines.
    pub fn blocks(&self) -> &[Batch] {
        &self.blocks
    }

    /// The format that all blocks share.
    pub fn format(&self) -> &Format {
        self.blocks[0].format()
    }

    /// The number of values in one line, over all blocks.
    pub fn line_len(&self) -> usize {
        self.blocks.iter().map(Batch::values_each).sum()
    }
}
