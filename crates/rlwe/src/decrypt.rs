use cipherblas_base::{Error, Progress, Result, parallel};
use cipherblas_kernels::{Isa, Word};
use cipherblas_ring::Transformed;
use cipherblas_ring::sample::Sampler;
use ndarray::{ArrayViewMut2, Axis};
use zeroize::{Zeroize, Zeroizing};

use crate::defence::Blur;
use crate::panel::{PANEL_COLUMNS, Panel, copy_tiled};
use crate::{Batch, Decoded, SecretKey, with_word};

/// One thread's buffers. Those that can hold a secret are wiped on drop.
struct Workspace<W: Zeroize, T: Decoded> {
    mask: Vec<W>,
    transformed: Transformed,
    phase: Zeroizing<Vec<W>>,
    product: Zeroizing<Vec<f64>>,
    values: Panel<T>,
    sampler: Sampler,
}

impl SecretKey {
    /// Decrypts each ciphertext into one column of `out`, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the batch is under another key, or shares the masks of another.
    /// [`Error::Invalid`] if `out` has another shape, or `T` does not suit the encoding.
    pub fn decrypt<T: Decoded>(
        &self,
        batch: &Batch,
        out: ArrayViewMut2<T>,
        progress: &Progress,
    ) -> Result<()> {
        self.decrypt_shared(batch, batch, out, progress)
    }

    /// Decrypts each ciphertext of a batch that uses the masks of `first` into one column of `out`.
    pub fn decrypt_shared<T: Decoded>(
        &self,
        first: &Batch,
        batch: &Batch,
        out: ArrayViewMut2<T>,
        progress: &Progress,
    ) -> Result<()> {
        self.decrypt_blurred(first, batch, None, out, progress)
    }

    /// Decrypts as [`decrypt_shared`](Self::decrypt_shared) does, with a `blur` added to each phase.
    pub fn decrypt_blurred<T: Decoded>(
        &self,
        first: &Batch,
        batch: &Batch,
        blur: Option<&Blur>,
        out: ArrayViewMut2<T>,
        progress: &Progress,
    ) -> Result<()> {
        if first.format != batch.format.at_place(0)? || first.key != batch.key {
            return Err(Error::Mismatch(
                "this batch needs the masks of the one at place 0".into(),
            ));
        }
        if batch.key != self.fingerprint || batch.format.params() != self.params {
            return Err(Error::Mismatch(format!(
                "the ciphertext is under key {}, but this is key {}",
                batch.key, self.fingerprint
            )));
        }
        if batch.format.encoding().integer_bits().is_some() != T::IS_INTEGER {
            return Err(Error::Invalid(
                "integers decrypt to i64, and reals to f64".into(),
            ));
        }
        let shape = (batch.len, batch.format.count());
        if out.dim() != shape {
            return Err(Error::Invalid(format!(
                "the values have shape {shape:?}, not {:?}",
                out.dim()
            )));
        }
        with_word!(self.params, W => self.decrypt_in::<W, T>(first, batch, blur, out, progress))
    }

    fn decrypt_in<W: Word + Zeroize, T: Decoded>(
        &self,
        first: &Batch,
        batch: &Batch,
        blur: Option<&Blur>,
        mut out: ArrayViewMut2<T>,
        progress: &Progress,
    ) -> Result<()> {
        let isa = Isa::best();
        let degree = self.params.degree();
        let secret = self.secret(batch.format.place());
        let workspace = || Workspace {
            mask: vec![W::default(); degree],
            transformed: Transformed::default(),
            phase: Zeroizing::new(vec![W::default(); batch.len]),
            product: Zeroizing::new(vec![0.0; degree]),
            values: Panel::new(batch.len, batch.format.count()),
            sampler: Sampler::new(degree),
        };
        let tasks = out.axis_chunks_iter_mut(Axis(1), PANEL_COLUMNS).enumerate();
        parallel::try_for_each_with(tasks, workspace, |work, (task, out)| {
            let Workspace {
                mask,
                transformed,
                phase,
                product,
                values,
                sampler,
            } = work;
            let count = out.ncols();
            for column in 0..count {
                let index = task * PANEL_COLUMNS + column;
                first.read_mask(isa, index, 0, mask);
                batch.read_body(isa, index, 0, phase);
                self.ring
                    .transform(mask, batch.format.mask_bits(), transformed);
                self.ring
                    .add_product(1.0, transformed, &secret, product, phase);
                if let Some(blur) = blur {
                    let stream = &mut blur.stream(index);
                    sampler.add_gaussian(stream, blur.width, self.params.log_q(), phase);
                }
                T::decode(isa, batch.format.encoding(), phase, values.column(column));
            }
            copy_tiled(values.leading(count).view(), out);
            progress.advance(count)
        })
    }
}
