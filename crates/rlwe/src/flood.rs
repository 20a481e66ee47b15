//! Hides how a batch of integers was computed, even from the holder of the secret.

use cipherblas_base::{Entropy, Error, Progress, Result, Seed, parallel};
use cipherblas_kernels::{Isa, Word, pack};
use cipherblas_ring::sample;
use ndarray::aview0;
use zeroize::{Zeroize, Zeroizing};

use crate::{Batch, EncryptionKey, Format, PublicKey, with_word};

/// Encryptions of zero are made this many at a time, so that they take little memory.
const GROUP: usize = 64;

impl PublicKey {
    /// Adds a fresh encryption of zero and a flood of up to a quarter of the step between integers,
    /// and then keeps the top bits of each mask and body. It runs on the current rayon pool.
    ///
    /// [`flood_width`](crate::noise::flood_width) says how much noise that hides.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the batch is under another key or shares the masks of another, and
    /// [`Error::Invalid`] unless it holds integers with at least three bits of the modulus below
    /// them.
    pub fn flood(
        &self,
        batch: &Batch,
        kept_bits: [u32; 2],
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        let params = self.params();
        let encoding = batch.format.encoding();
        let count = batch.format.count();
        if batch.key != self.zero.key || batch.format.params() != params || batch.format.place() > 0
        {
            return Err(Error::Mismatch(
                "only a batch under this key can be flooded".into(),
            ));
        }
        let skipped = encoding.integer_bits().map(|bits| bits + 2);
        let skipped = skipped
            .filter(|&bits| bits < params.log_q())
            .ok_or_else(|| {
                Error::Invalid("a flood needs integers with at least three bits below them".into())
            })?;
        let format = Format::stored(params, encoding, count, kept_bits)?;
        let mut flooded = Batch::zeros(format, batch.key, batch.len)?;
        let (masks, bodies) = flooded.parts_mut();
        let masks = masks.expect("a stored batch has masks").polynomials_mut();
        let mut outputs = Vec::from_iter(masks.zip(bodies.polynomials_mut()));
        let zero = aview0(&0.0);
        progress.expect(count);
        for (first, sums) in (0..).step_by(GROUP).zip(outputs.chunks_mut(GROUP)) {
            let zeros = zero
                .broadcast((batch.len, sums.len()))
                .expect("a scalar fits any shape");
            let fresh = self.encrypt(zeros, encoding, entropy, progress)?;
            with_word!(params, W => {
                add_up::<W>(batch, first, &fresh, skipped, &entropy.seed(), kept_bits, sums)
            })?;
        }
        Ok(flooded)
    }
}

/// Sums the ciphertexts from `first` on, the `fresh` ones and a flood, which is the difference of
/// two numbers that are uniform in all but the `skipped` top bits.
fn add_up<W: Word + Zeroize>(
    batch: &Batch,
    first: usize,
    fresh: &Batch,
    skipped: u32,
    seed: &Seed,
    [mask_bits, body_bits]: [u32; 2],
    sums: &mut [(&mut [u8], &mut [u8])],
) -> Result<()> {
    let isa = Isa::best();
    let params = batch.format.params();
    let len = batch.len;
    let buffers = || [(); 2].map(|()| Zeroizing::new(vec![W::default(); params.degree()]));
    let tasks = sums.iter_mut().enumerate();
    parallel::try_for_each_with(tasks, buffers, |[total, term], (index, (mask, body))| {
        batch.read_mask(isa, first + index, 0, total);
        fresh.read_mask(isa, index, 0, term);
        combine(total, term, W::wrapping_add);
        isa.round(mask_bits, total);
        pack(isa, total, mask_bits, mask);

        let total = &mut total[..len];
        let term = &mut term[..len];
        batch.read_body(isa, first + index, 0, total);
        fresh.read_body(isa, index, 0, term);
        combine(total, term, W::wrapping_add);
        for (draw, join) in [W::wrapping_add, W::wrapping_sub].into_iter().enumerate() {
            sample::mask(seed, 2 * index + draw, 0, params.log_q() - skipped, term);
            combine(total, term, |total, uniform| {
                join(total, uniform >> skipped)
            });
        }
        isa.round(body_bits, total);
        pack(isa, total, body_bits, body);
        Ok(())
    })
}

fn combine<W: Word>(total: &mut [W], term: &[W], join: impl Fn(W, W) -> W) {
    total
        .iter_mut()
        .zip(term)
        .for_each(|(total, &term)| *total = join(*total, term));
}
