//! Between values and batches, in chunks on the current rayon pool.

use cipherblas_base::{Entropy, Error, Keystream, Progress, Result, parallel};
use ndarray::{Array2, ArrayView2, aview0};
use zeroize::Zeroizing;

use crate::cryptosystem::Cryptosystem;
use crate::scheme::with_cryptosystem;
use crate::{Batch, Bounds, Format, PublicKey, SecretKey};

impl PublicKey {
    /// Encrypts `values`, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfBounds`] names the place of a value that is outside `bounds`. [`Error::Limit`]
    /// means that the scheme cannot decrypt up to their capacity.
    pub fn encrypt(
        &self,
        values: ArrayView2<i64>,
        bounds: Bounds,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        with_cryptosystem!(self.scheme(), C => {
            self.encrypt_in::<C>(None, values, bounds, entropy, progress)
        })
    }

    fn encrypt_in<C: Cryptosystem>(
        &self,
        secret: Option<&C::Secret>,
        values: ArrayView2<i64>,
        bounds: Bounds,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        let format = Format::new(self.scheme(), values.dim().into(), bounds)?;
        let seed = entropy.seed();
        let slots = C::slots(bounds);
        let mut bytes = vec![0; format.ciphertexts() * C::CIPHERTEXT_BYTES];
        progress.expect(format.ciphertexts());
        let chunks = bytes.chunks_mut(C::CHUNK * C::CIPHERTEXT_BYTES).enumerate();
        parallel::try_for_each(chunks, |(index, ciphertexts)| {
            let first = index * C::CHUNK * slots;
            let count = ciphertexts.len() / C::CIPHERTEXT_BYTES;
            let value = |slot| values.get(format.place(first + slot)).copied().unwrap_or(0);
            let chunk = Zeroizing::new((0..count * slots).map(value).collect::<Vec<_>>());
            check_bound(&format, first, &chunk, "fix the data, or raise the bound")?;
            let mut random = Keystream::new(&seed, index as u64);
            C::encrypt(
                self.inner::<C>(),
                secret,
                bounds,
                &chunk,
                &mut random,
                ciphertexts,
            );
            progress.advance(count)
        })?;
        Batch::from_valid_bytes(self, format, bytes).map(Batch::marked_fresh)
    }
}

impl SecretKey {
    /// Gives what [`PublicKey::encrypt`] gives, but faster.
    pub fn encrypt(
        &self,
        values: ArrayView2<i64>,
        bounds: Bounds,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        let public = self.public_key();
        with_cryptosystem!(public.scheme(), C => {
            public.encrypt_in::<C>(Some(self.inner::<C>()), values, bounds, entropy, progress)
        })
    }

    /// Decrypts, on the current rayon pool.
    ///
    /// On a curve, the time depends on the values. Let neither it nor the error reach whoever
    /// made the ciphertexts.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the batch is under another key, and [`Error::OutOfBounds`] if a value
    /// is outside the batch's bound.
    pub fn decrypt(&self, batch: &Batch, progress: &Progress) -> Result<Array2<i64>> {
        self.public_key().check_is(batch.key())?;
        with_cryptosystem!(self.public_key().scheme(), C => self.decrypt_in::<C>(batch, progress))
    }

    fn decrypt_in<C: Cryptosystem>(
        &self,
        batch: &Batch,
        progress: &Progress,
    ) -> Result<Array2<i64>> {
        let format = batch.format();
        let slots = C::slots(format.bounds());
        progress.expect(format.ciphertexts());
        let decrypt = C::decryptor(
            self.public_key().inner::<C>(),
            self.inner::<C>(),
            format.bounds(),
            format.ciphertexts(),
            progress,
        )?;
        let mut values = Zeroizing::new(vec![0; format.ciphertexts() * slots]);
        let chunks = batch.as_bytes().chunks(C::CHUNK * C::CIPHERTEXT_BYTES);
        let tasks = chunks.zip(values.chunks_mut(C::CHUNK * slots)).enumerate();
        parallel::try_for_each(tasks, |(index, (ciphertexts, values))| {
            decrypt(ciphertexts, values)?;
            let cause = "the ciphertext was not computed as its bound promises";
            check_bound(format, index * C::CHUNK * slots, values, cause)?;
            progress.advance(values.len() / slots)
        })?;
        let row_slots = format.row_ciphertexts() * slots;
        Ok(Array2::from_shape_fn(format.shape(), |(row, column)| {
            values[row * row_slots + column]
        }))
    }
}

impl Batch {
    /// Adds a fresh encryption of zero, so that the ciphertexts cannot be told from fresh ones.
    pub fn rerandomise(&self, entropy: &mut Entropy, progress: &Progress) -> Result<Self> {
        let zero = aview0(&0);
        let bounds = Bounds::new(0, self.format().bounds().capacity())?;
        let zeros = zero
            .broadcast(self.format().shape())
            .expect("the shape was checked");
        self.add(&self.key().encrypt(zeros, bounds, entropy, progress)?)
            .map(Self::marked_fresh)
    }
}

/// Names the place of a value that is outside the bound, but not the value.
fn check_bound(format: &Format, first_slot: usize, values: &[i64], remedy: &str) -> Result<()> {
    let bound = format.bounds().values();
    let Some(slot) = values.iter().position(|value| value.unsigned_abs() > bound) else {
        return Ok(());
    };
    let [row, column] = format.place(first_slot + slot);
    Err(Error::out_of_bounds(format!(
        "the value at row {row}, column {column} (counting from 0) is outside ±{bound}; {remedy}"
    )))
}
