use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::standalone::ObjectType;
use cipherblas_base::{Entropy, Error, Progress, Result, limits, parallel};
use cipherblas_rlwe::defence::Blur;
use cipherblas_rlwe::{
    Batch, Decoded, Encoding, EncryptionKey, Facts, Format, PublicKey, SecretKey, ZeroKey,
};
use ndarray::{Array2, ArrayBase, ArrayView2, Axis, Ix2, RawData};

const FILE: ObjectType = ObjectType::public("a matrix in coefficients");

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

/// A matrix in RLWE format. Lines longer than the ring degree N are cut into blocks of N values.
/// Those are under one secret in the paper's shared-s format, and have one mask in its shared-a
/// format, which a product then multiplies only once. Clones share their ciphertexts.
#[derive(Clone, Debug, PartialEq)]
pub struct EncryptedMatrix {
    orientation: Orientation,
    blocks: Arc<[Batch]>,
}

impl EncryptedMatrix {
    /// Encrypts `values`, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfBounds`] for a value that `encoding` cannot hold, and [`Error::Invalid`] for
    /// an empty matrix.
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
        let mut tasks: Vec<_> = chunks.map(|chunk| (chunk, entropy.split())).collect();
        progress.expect(tasks.len() * values.ncols());
        let blocks = parallel::try_map(&mut tasks, |(chunk, entropy)| {
            key.encrypt(*chunk, encoding, entropy, progress)
        })?;
        Self::from_blocks(blocks, orientation)
    }

    /// Encrypts `values` in the shared-a format, on the current rayon pool. Every
    /// [`Format::MOST_SHARING`] blocks have a new mask.
    pub fn encrypt_shared(
        key: &SecretKey,
        values: ArrayView2<f64>,
        orientation: Orientation,
        encoding: Encoding,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Self> {
        let values = orientation.as_columns(values);
        let degree = key.params().degree();
        progress.expect(values.nrows().div_ceil(degree) * values.ncols());
        let groups = values.axis_chunks_iter(Axis(0), Format::MOST_SHARING * degree);
        let mut tasks: Vec<_> = groups.map(|group| (group, entropy.split())).collect();
        let groups = parallel::try_map(&mut tasks, |(group, entropy)| {
            key.encrypt_shared(*group, encoding, entropy, progress)
        })?;
        Self::from_blocks(groups.into_iter().flatten().collect(), orientation)
    }

    /// Joins blocks that share a key and a format, and of which all but the last are full. Those
    /// that share a mask follow each other in the order of their places.
    pub fn from_blocks(blocks: Vec<Batch>, orientation: Orientation) -> Result<Self> {
        let Some((last, full)) = blocks.split_last() else {
            return Err(Error::Invalid("an encrypted matrix cannot be empty".into()));
        };
        let format = last.format().at_place(0)?;
        let degree = last.format().params().degree();
        let mut next = 0;
        let fits = |block: &Batch| {
            let place = block.format().place();
            let in_order = [0, std::mem::replace(&mut next, place + 1)].contains(&place);
            in_order
                && format
                    .at_place(place)
                    .is_ok_and(|own| own == *block.format())
                && block.key() == last.key()
                && block.facts() == last.facts()
        };
        if !blocks.iter().all(fits) || full.iter().any(|block| block.values_each() != degree) {
            return Err(Error::Mismatch(
                "the blocks differ in key, format or bounds, are out of order, or one before the last is not full".into(),
            ));
        }
        Ok(Self {
            orientation,
            blocks: blocks.into(),
        })
    }

    /// Decrypts into a row-major array, to within the [`error_bound`](Self::error_bound), on the current rayon pool.
    ///
    /// The values may be shown to anyone, up to 2^40 of them for each key. For that, reals get noise of their own.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the matrix is under another key, and [`Error::Invalid`] if `T` does
    /// not suit its encoding. [`Error::Limit`] if the error could pass the [tolerance](Encoding::with_tolerance).
    pub fn decrypt<T: Decoded>(&self, key: &SecretKey, progress: &Progress) -> Result<Array2<T>> {
        self.decrypt_blurred(&|_| key, self.blocks[0].blur(true)?.as_ref(), progress)
    }

    /// Decrypts values that are never shown or encrypted again. Reals are some 15 bits more precise than those of
    /// [`decrypt`](Self::decrypt), but with the ciphertexts they can reveal the key.
    pub fn decrypt_private<T: Decoded>(
        &self,
        key: &SecretKey,
        progress: &Progress,
    ) -> Result<Array2<T>> {
        self.decrypt_blurred(&|_| key, self.blocks[0].blur(false)?.as_ref(), progress)
    }

    /// Decrypts any matrix under this key, even to garbage. Reals and their ciphertexts can reveal the key.
    pub fn decrypt_unchecked<T: Decoded>(
        &self,
        key: &SecretKey,
        progress: &Progress,
    ) -> Result<Array2<T>> {
        self.decrypt_blurred(&|_| key, None, progress)
    }

    /// The largest error in any entry that [`decrypt`](Self::decrypt) gives, except with probability 2^-40. It is 0 for
    /// integers, and infinite for an unchecked matrix.
    pub fn error_bound(&self) -> f64 {
        self.blocks[0].error_bound()
    }

    /// How often its values can still double. It is 0 for an unchecked matrix.
    pub fn bits_left(&self) -> f64 {
        self.blocks[0].bits_left()
    }

    pub(crate) fn facts(&self) -> Option<Facts> {
        self.blocks[0].facts()
    }

    /// Writes a matrix as it was encrypted or read, with its key's name, its format and its bounds.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a product, which could reveal its weights. That takes
    /// [`write_reply_to`](Self::write_reply_to).
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        self.blocks[0].check_is_safe()?;
        self.write_unprotected_to(sink)
    }

    /// Writes a product for the holder of the secret, who learns its entries and nothing else of the weights. `key` is
    /// a `&PublicKey`, or a [`ZeroKey`] if blocks share their masks.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if there is no room for the noise that this adds, and [`Error::Mismatch`] for another key.
    pub fn write_reply_to(&self, key: impl Into<ZeroKey>, sink: impl Write) -> Result<()> {
        let key = key.into();
        let runs = self.blocks.chunk_by(|_, next| next.format().place() > 0);
        let mut blocks = runs
            .map(|run| key.protect(run))
            .collect::<Result<Vec<_>>>()?
            .concat();
        // The longest run has the most noise, and its bounds then stand for all.
        let facts = blocks
            .iter()
            .filter_map(Batch::facts)
            .max_by(|one, other| one.deviation.total_cmp(&other.deviation));
        blocks = blocks
            .into_iter()
            .map(|block| block.with_facts(facts))
            .collect();
        Self::from_blocks(blocks, self.orientation)?.write_unprotected_to(sink)
    }

    /// Writes any matrix as it is. From a product, the key's holder can learn the weights.
    pub fn write_unprotected_to(&self, sink: impl Write) -> Result<()> {
        Batch::write_all_to(
            FILE,
            &(self.orientation == Orientation::RowWise),
            &self.blocks,
            sink,
        )
    }

    /// Reads what any of the three forms of [`write_to`](Self::write_to) has written. It refuses a file that is
    /// damaged or of another kind.
    pub fn read_from(source: impl Read) -> Result<Self> {
        let (is_row_wise, blocks) = Batch::read_all_from(FILE, source)?;
        let orientation = if is_row_wise {
            Orientation::RowWise
        } else {
            Orientation::ColumnWise
        };
        Self::from_blocks(blocks, orientation).map_err(Error::in_a_file)
    }

    /// Decrypts with no checks on the values, and with a `blur` added to each phase. `key` gives the key for each block
    /// by its number.
    #[doc(hidden)]
    pub fn decrypt_blurred<'a, T: Decoded>(
        &self,
        key: &(dyn Fn(usize) -> &'a SecretKey + Sync),
        blur: Option<&Blur>,
        progress: &Progress,
    ) -> Result<Array2<T>> {
        limits::check(
            "the number of entries",
            limits::entries(&self.shape()),
            limits::ENTRIES,
        )?;
        let zeros = cipherblas_kernels::zeros(self.shape().iter().product());
        let mut values = Array2::from_shape_vec(self.shape(), zeros).expect("the length fits");
        let mut columns = self.orientation.as_columns(values.view_mut());
        progress.expect(self.blocks.len() * self.format().count());
        let chunks = columns.axis_chunks_iter_mut(Axis(0), self.format().params().degree());
        let tasks = chunks.zip(&self.blocks[..]).enumerate();
        parallel::try_for_each(tasks, |(index, (chunk, block))| {
            key(index).decrypt_blurred(
                &self.blocks[index - block.format().place()],
                block,
                blur.map(|blur| blur.part(index)).as_ref(),
                chunk,
                progress,
            )
        })?;
        Ok(values)
    }

    /// [Floods](PublicKey::flood) integers whose blocks share no masks, so that the holder of the
    /// secret learns only their values.
    pub fn flooded(
        &self,
        key: &PublicKey,
        kept_bits: [u32; 2],
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Self> {
        let blocks = self
            .blocks
            .iter()
            .map(|block| key.flood(block, kept_bits, entropy, progress));
        Self::from_blocks(blocks.collect::<Result<_>>()?, self.orientation)
    }

    /// Its first block, which is full, again and again until a line has `line_len` values.
    #[doc(hidden)]
    pub fn repeated(&self, line_len: usize) -> Result<Self> {
        let block = &self.blocks[0];
        let each = block.values_each();
        let blocks = (0..line_len)
            .step_by(each)
            .map(|first| block.truncated(each.min(line_len - first)));
        Self::from_blocks(blocks.collect(), self.orientation)
    }

    /// The transpose. It costs nothing, and has the other orientation.
    pub fn t(&self) -> Self {
        let orientation = match self.orientation {
            Orientation::ColumnWise => Orientation::RowWise,
            Orientation::RowWise => Orientation::ColumnWise,
        };
        Self {
            orientation,
            blocks: self.blocks.clone(),
        }
    }

    /// Rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        let line = self.line_len();
        let count = self.format().count();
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

    /// The format that all blocks share, but for their places.
    pub fn format(&self) -> &Format {
        self.blocks[0].format()
    }

    /// The number of values in one line, over all blocks.
    pub fn line_len(&self) -> usize {
        self.blocks.iter().map(Batch::values_each).sum()
    }
}
