use cipherblas_base::{Entropy, Keystream, Progress, Result, Seed, parallel};
use cipherblas_kernels::{Isa, Word, pack};
use cipherblas_ring::sample::{self, Sampler};
use cipherblas_ring::{Ring, Ternary, Transformed};
use ndarray::{Array2, ArrayView2, Axis};
use zeroize::{Zeroize, Zeroizing};

use crate::batch::Masks;
use crate::facts::{Facts, Origin};
use crate::panel::{PANEL_COLUMNS, Panel, copy_tiled};
use crate::sealed::Sealed;
use crate::{Batch, Encoding, Format, Params, PublicKey, SecretKey, with_word};

/// A key that can encrypt: a [`SecretKey`] or a [`PublicKey`].
pub trait EncryptionKey: Sync + Sealed {
    /// The key's ring and modulus.
    fn params(&self) -> Params;

    /// Encrypts each column of `values`, which has at most N rows, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfBounds`](cipherblas_base::Error::OutOfBounds) for a value that `encoding`
    /// cannot hold, and [`Error::Invalid`](cipherblas_base::Error::Invalid) if `values` is empty or
    /// has more than N rows.
    fn encrypt(
        &self,
        values: ArrayView2<f64>,
        encoding: Encoding,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch>;
}

/// The masks that a seed stands for.
#[derive(Clone, Copy)]
pub(crate) struct SeededMasks<'a> {
    pub(crate) seed: Seed,
    /// Those of the first columns, which may be none.
    pub(crate) transforms: &'a [Transformed],
}

impl SeededMasks<'_> {
    fn fresh(entropy: &mut Entropy) -> Self {
        Self {
            seed: *entropy.seed(),
            transforms: &[],
        }
    }
}

impl Sealed for SecretKey {}

impl EncryptionKey for SecretKey {
    fn params(&self) -> Params {
        self.params
    }

    /// Each batch has a new seed, and each ciphertext its own stream of it, so no mask is used
    /// twice.
    fn encrypt(
        &self,
        values: ArrayView2<f64>,
        encoding: Encoding,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        let format = Format::seeded(self.params, encoding, values.ncols())?;
        let facts = Facts::of_fresh(self.params, encoding, values, Origin::SecretKey)?;
        let batch = self.encrypt_at(
            format,
            SeededMasks::fresh(entropy),
            values,
            entropy,
            progress,
        )?;
        Ok(batch.with_facts(facts))
    }
}

impl SecretKey {
    /// Makes a key with which anyone can encrypt for this one.
    pub fn public_key(&self, entropy: &mut Entropy) -> Result<PublicKey> {
        let zeros = Array2::zeros((self.params.degree(), 1));
        let encoding = PublicKey::format(self.params)?.encoding();
        let zero = self.encrypt(zeros.view(), encoding, entropy, &Progress::new())?;
        Ok(PublicKey::new(zero))
    }

    /// Encrypts up to [`Format::MOST_SHARING`] times N rows in the shared-a format: a batch for
    /// each N rows, all with the same new masks, and each under a secret of its own.
    pub fn encrypt_shared(
        &self,
        values: ArrayView2<f64>,
        encoding: Encoding,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Vec<Batch>> {
        self.encrypt_run(
            SeededMasks::fresh(entropy),
            values,
            encoding,
            entropy,
            progress,
        )
    }

    /// Encrypts each N rows under the secret of their place, all with these `masks`.
    pub(crate) fn encrypt_run(
        &self,
        masks: SeededMasks,
        values: ArrayView2<f64>,
        encoding: Encoding,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Vec<Batch>> {
        let format = Format::seeded(self.params, encoding, values.ncols())?;
        let facts = Facts::of_fresh(self.params, encoding, values, Origin::SecretKey)?;
        let parts = values
            .axis_chunks_iter(Axis(0), self.params.degree())
            .enumerate();
        parts
            .map(|(place, part)| {
                Ok(self
                    .encrypt_at(format.at_place(place)?, masks, part, entropy, progress)?
                    .with_facts(facts))
            })
            .collect()
    }

    /// The body is `m + e - a·s`.
    fn encrypt_at(
        &self,
        format: Format,
        masks: SeededMasks,
        values: ArrayView2<f64>,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        let mut batch = Batch::zeros(format, self.fingerprint, values.nrows())?;
        if let Masks::Seeded(seed) = &mut batch.masks {
            *seed = masks.seed;
        }
        let ring = &self.ring;
        let log_q = self.params.log_q();
        let secret = self.secret(format.place());
        with_word!(self.params, W => {
            fill::<W>(&mut batch, ring, values, &entropy.seed(), progress, |work, index, _| {
                let mask = masks.transforms.get(index).unwrap_or_else(|| {
                    sample::mask(&masks.seed, index, 0, log_q, &mut work.mask);
                    ring.transform(&work.mask, log_q, &mut work.transformed);
                    &work.transformed
                });
                ring.add_product(-1.0, mask, &secret, &mut work.product, &mut work.body);
            })
        })?;
        Ok(batch)
    }
}

impl Sealed for PublicKey {}

impl EncryptionKey for PublicKey {
    fn params(&self) -> Params {
        self.zero.format.params()
    }

    /// The ciphertext is `v` times the key plus `(e1, m + e2)`, for a fresh ternary `v`.
    fn encrypt(
        &self,
        values: ArrayView2<f64>,
        encoding: Encoding,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        let ring = &self.ring;
        let params = self.params();
        let format = Format::stored(params, encoding, values.ncols(), [params.log_q(); 2])?;
        let facts = Facts::of_fresh(params, encoding, values, Origin::PublicKey)?;
        let mut batch = Batch::zeros(format, self.zero.key, values.nrows())?.with_facts(facts);
        with_word!(params, W => {
            fill::<W>(&mut batch, ring, values, &entropy.seed(), progress, |work, _, stream| {
                ring.draw_ternary(&mut work.sampler, stream, &mut work.ternary);
                work.mask.fill(0);
                work.sampler.add_error(Isa::best(), stream, params.log_q(), &mut work.mask);
                ring.add_product(1.0, &self.mask, &work.ternary, &mut work.product, &mut work.mask);
                ring.add_product(1.0, &self.body, &work.ternary, &mut work.product, &mut work.body);
            })
        })?;
        Ok(batch)
    }
}

/// One thread's buffers. Those that can hold a secret are wiped on drop.
struct Workspace<W: Zeroize> {
    values: Panel<f64>,
    mask: Zeroizing<Vec<W>>,
    body: Zeroizing<Vec<W>>,
    product: Zeroizing<Vec<f64>>,
    ternary: Ternary,
    transformed: Transformed,
    sampler: Sampler,
}

/// Encodes each column into a body with its error, lets `hide` mask it, and packs the result.
/// `hide` gets the ciphertext's index and its secret stream of `noise_seed`.
fn fill<W: Word + Zeroize>(
    batch: &mut Batch,
    ring: &Ring,
    values: ArrayView2<f64>,
    noise_seed: &Seed,
    progress: &Progress,
    hide: impl Fn(&mut Workspace<W>, usize, &mut Keystream) + Sync,
) -> Result<()> {
    let isa = Isa::best();
    let encoding = batch.format.encoding();
    let degree = batch.format.params().degree();
    let log_q = batch.format.params().log_q();
    let (len, count) = values.dim();
    let workspace = || Workspace {
        values: Panel::new(len, count),
        mask: Zeroizing::new(vec![W::default(); degree]),
        body: Zeroizing::new(vec![W::default(); len]),
        product: Zeroizing::new(vec![0.0; degree]),
        ternary: ring.zero_ternary(),
        transformed: Transformed::default(),
        sampler: Sampler::new(degree),
    };

    let (masks, bodies) = batch.parts_mut();
    let mut masks = masks.into_iter().flat_map(|masks| masks.polynomials_mut());
    let mut outputs: Vec<_> = bodies
        .polynomials_mut()
        .map(|body| (masks.next(), body))
        .collect();
    let panels = values.axis_chunks_iter(Axis(1), PANEL_COLUMNS);
    let tasks = panels.zip(outputs.chunks_mut(PANEL_COLUMNS)).enumerate();
    parallel::try_for_each_with(tasks, workspace, |work, (task, (values, outputs))| {
        copy_tiled(values, work.values.leading(outputs.len()));
        for (column, (mask, body)) in outputs.iter_mut().enumerate() {
            let index = task * PANEL_COLUMNS + column;
            let mut stream = Keystream::for_noise(noise_seed, index as u64);
            let values = work.values.column(column);
            encoding.admit(&*values)?;
            work.body.fill(W::default());
            isa.add_fractions(values, encoding.scale(), &mut work.body);
            isa.round(log_q, &mut work.body);
            work.sampler
                .add_error(isa, &mut stream, log_q, &mut work.body);
            hide(work, index, &mut stream);
            pack(isa, &work.body, log_q, body);
            if let Some(mask) = mask {
                pack(isa, &work.mask, log_q, mask);
            }
        }
        progress.advance(outputs.len())
    })
}
