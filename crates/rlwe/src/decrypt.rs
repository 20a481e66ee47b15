use cipherblas_base::{Entropy, Error, Progress, Result, parallel};
use cipherblas_kernels::{Isa, Word};
use cipherblas_ring::Transformed;
use cipherblas_ring::sample::Sampler;
use ndarray::{ArrayViewMut2, Axis};
use zeroize::{Zeroize, Zeroizing};

use crate::defence::Blur;
use crate::panel::{PANEL_COLUMNS, Panel, copy_tiled};
use crate::security::check_spare_bit;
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

impl Batch {
    /// The blur to decrypt it with, unless its error could pass its tolerance.
    #[doc(hidden)]
    pub fn blur(&self, may_be_shown: bool) -> Result<Option<Blur>> {
        let facts = self.known("decrypt_unchecked")?;
        let (error, width) = facts.decryption(self.format.readout(), may_be_shown);
        let params = self.format.params();
        if width.is_some() {
            check_spare_bit(params.degree(), params.log_q(), params.security())?;
        }
        let allowed = facts.allowed_error();
        if error > allowed {
            let (private, _) = facts.decryption(self.format.readout(), false);
            return Err(Error::Limit(format!(
                "too much noise: the error could reach {error:.2e}, and {allowed:.1e} is allowed. If no result ever leaves the \
                 key's holder, `decrypt_private` errs by at most {private:.1e}; `blas::Product` chooses parameters that serve"
            )));
        }
        let seed = Entropy::from_os()?.seed();
        Ok(width.map(|width| Blur::new(width, seed)))
    }
}

impl SecretKey {
    /// Decrypts each ciphertext into one column of `out`, on the current rayon pool.
    ///
    /// The values may be shown to anyone, up to 2^40 of them for each key. For that, reals get noise of their own.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the batch is under another key, or shares the masks of another.
    /// [`Error::Invalid`] if `out` has another shape, or `T` does not suit the encoding, and [`Error::Limit`] if the
    /// error could pass the [tolerance](crate::Encoding::with_tolerance).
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
        self.decrypt_blurred(first, batch, batch.blur(true)?.as_ref(), out, progress)
    }

    /// Decrypts values that are never shown or encrypted again. Reals are some 15 bits more precise than those of
    /// [`decrypt`](Self::decrypt), but with the ciphertexts they can reveal this key.
    pub fn decrypt_private<T: Decoded>(
        &self,
        batch: &Batch,
        out: ArrayViewMut2<T>,
        progress: &Progress,
    ) -> Result<()> {
        self.decrypt_blurred(batch, batch, batch.blur(false)?.as_ref(), out, progress)
    }

    /// Decrypts any batch under this key, even to garbage. Reals and their ciphertexts can reveal this key.
    pub fn decrypt_unchecked<T: Decoded>(
        &self,
        batch: &Batch,
        out: ArrayViewMut2<T>,
        progress: &Progress,
    ) -> Result<()> {
        self.decrypt_blurred(batch, batch, None, out, progress)
    }

    /// Decrypts with no checks on the values, and with a `blur` added to each phase.
    #[doc(hidden)]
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
