//! Gives ciphertexts new masks, and hides how they were computed, by adding fresh encryptions of zero.

use cipherblas_base::{Entropy, Error, Fingerprint, Keystream, Progress, Result, Seed, parallel};
use cipherblas_kernels::{Isa, Word, pack};
use cipherblas_ring::sample::Sampler;
use cipherblas_ring::{Ring, Ternary, Transformed};
use ndarray::Array2;
use zeroize::{Zeroize, Zeroizing};

use crate::facts::{Facts, Origin};
use crate::readout::Noise;
use crate::{Batch, Format, Params, PublicKey, SecretKey, with_word};

/// One mask, with an encryption of zero under each of the secrets that share it.
#[derive(Clone, Debug)]
pub struct ZeroKey(pub(crate) Vec<Batch>);

impl SecretKey {
    /// Makes a key that refreshes batches at the first `places` of the shared-a format.
    pub fn zero_key(&self, places: usize, entropy: &mut Entropy) -> Result<ZeroKey> {
        let zeros = Array2::zeros((places * self.params.degree(), 1));
        let encoding = PublicKey::format(self.params)?.encoding();
        self.encrypt_shared(zeros.view(), encoding, entropy, &Progress::new())
            .map(ZeroKey)
    }
}

impl From<&PublicKey> for ZeroKey {
    fn from(key: &PublicKey) -> Self {
        Self(vec![key.zero.clone()])
    }
}

impl ZeroKey {
    fn formats(params: Params, places: usize) -> impl Iterator<Item = Result<Format>> {
        (0..places).map(move |place| PublicKey::format(params)?.at_place(place))
    }

    /// The length of [`to_bytes`](Self::to_bytes).
    #[doc(hidden)]
    pub fn size(params: Params, places: usize) -> Result<u64> {
        Self::formats(params, places)
            .map(|format| format?.bytes(params.degree()))
            .sum()
    }

    /// Reverses [`to_bytes`](Self::to_bytes) at the start of `bytes`, and moves past that.
    #[doc(hidden)]
    pub fn read(
        params: Params,
        key: Fingerprint,
        places: usize,
        bytes: &mut &[u8],
    ) -> Result<Self> {
        let read = |format: Result<Format>| {
            let format = format?;
            let own = bytes.split_off(..format.bytes(params.degree())? as usize);
            let own = own.ok_or_else(|| Error::malformed("a key is cut short"))?;
            Batch::from_bytes_unchecked(format, key, params.degree(), own)
        };
        Ok(Self(
            Self::formats(params, places)
                .map(read)
                .collect::<Result<_>>()?,
        ))
    }

    /// The seed of the mask, then each body.
    #[doc(hidden)]
    pub fn to_bytes(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().flat_map(Batch::to_bytes_unchecked)
    }

    /// Adds a fresh encryption of zero to each ciphertext of a `run` of batches that share their
    /// masks, and then keeps the top bits of each mask and body. It runs on the current rayon pool.
    ///
    /// The error of each body has the deviation `width`.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] unless the batches are under this key's secrets, in their order.
    #[doc(hidden)]
    pub fn refresh(
        &self,
        run: &[Batch],
        width: f64,
        kept_bits: [u32; 2],
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Vec<Batch>> {
        self.add_zeros(
            run,
            BodyNoise::Gaussian(width),
            kept_bits,
            entropy,
            progress,
        )
    }

    /// [Floods](PublicKey::flood) a batch at any place of the shared-a format that this key covers.
    #[doc(hidden)]
    pub fn flood(
        &self,
        batch: &Batch,
        kept_bits: [u32; 2],
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        let skipped = batch.format.encoding().integer_bits().map(|bits| bits + 2);
        let skipped = skipped
            .filter(|&bits| bits < batch.format.params().log_q())
            .ok_or_else(|| {
                Error::Invalid("a flood needs integers with at least three bits below them".into())
            })?;
        let flooded = |facts: Facts| {
            let readout = batch.format.readout();
            let fresh =
                crate::noise::public_encryption(batch.format.params()).sqrt() / readout.scale();
            // The flood takes up to a quarter of the step between integers.
            let noise = Noise::new(facts.deviation + fresh, facts.drift + 0.25, facts.limit);
            let noise = readout
                .shrunk(noise, kept_bits)
                .ok_or_else(|| Error::Invalid("too few or too many bits are kept".into()))?;
            Facts {
                deviation: noise.deviation,
                drift: noise.drift,
                origin: Origin::Reply,
                ..facts
            }
            .admit(readout)
        };
        let facts = batch.facts.map(flooded).transpose()?;
        let run = std::slice::from_ref(batch);
        Ok(self
            .add_zeros(
                run,
                BodyNoise::Flood { skipped },
                kept_bits,
                entropy,
                progress,
            )?
            .swap_remove(0)
            .with_facts(facts))
    }

    /// Gives a `run` of results that share their masks fresh ones, so that they show only their values.
    #[doc(hidden)]
    pub fn protect(&self, run: &[Batch]) -> Result<Vec<Batch>> {
        let format = run[0].format;
        let (facts, width) = run[0]
            .known("write_unprotected_to")?
            .protected(format.readout(), run.len())?;
        let kept_bits = [format.params().log_q(); 2];
        let refreshed = self.refresh(
            run,
            width,
            kept_bits,
            &mut Entropy::from_os()?,
            &Progress::new(),
        )?;
        Ok(refreshed
            .into_iter()
            .map(|batch| batch.with_facts(Some(facts)))
            .collect())
    }

    fn add_zeros(
        &self,
        run: &[Batch],
        noise: BodyNoise,
        kept_bits: [u32; 2],
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Vec<Batch>> {
        let params = self.0[0].format.params();
        let suits = |(place, batch): (usize, &Batch)| {
            batch.key == self.0[0].key
                && batch.format.params() == params
                && run[0].format.at_place(place).ok() == Some(batch.format)
        };
        if !(1..=self.0.len()).contains(&run.len()) || !run.iter().enumerate().all(suits) {
            return Err(Error::Mismatch(
                "only batches under this key's secrets can be refreshed; those that share masks need `SecretKey::zero_key`".into(),
            ));
        }
        let first = run[0].format;
        let format = Format::stored(params, first.encoding(), first.count(), kept_bits)?;
        let zeros = |(place, batch): (usize, &Batch)| {
            Batch::zeros(format.at_place(place)?, batch.key, batch.len)
        };
        let mut refreshed = run
            .iter()
            .enumerate()
            .map(zeros)
            .collect::<Result<Vec<_>>>()?;
        let refreshing = Refreshing {
            run,
            noise,
            kept_bits,
            seed: entropy.seed(),
            ring: Ring::new(params.degree()),
        };
        progress.expect(first.count());
        with_word!(params, W => refreshing.fill::<W>(self, &mut refreshed, progress))?;
        Ok(refreshed)
    }
}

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
        ZeroKey::from(self).flood(batch, kept_bits, entropy, progress)
    }
}

/// The error in the body of a fresh encryption of zero.
#[derive(Clone, Copy)]
enum BodyNoise {
    /// With this deviation.
    Gaussian(f64),
    /// The difference of two numbers that are uniform in all but the `skipped` top bits.
    Flood { skipped: u32 },
}

struct Refreshing<'a> {
    run: &'a [Batch],
    noise: BodyNoise,
    kept_bits: [u32; 2],
    seed: Zeroizing<Seed>,
    ring: Ring,
}

/// One thread's buffers. All can hold a secret, and are wiped on drop.
struct Workspace<W: Zeroize> {
    sum: Zeroizing<Vec<W>>,
    product: Zeroizing<Vec<f64>>,
    blinding: Ternary,
    sampler: Sampler,
}

impl Refreshing<'_> {
    /// The key's mask, and then each of its bodies.
    fn transformed<W: Word>(&self, key: &ZeroKey) -> Vec<Transformed> {
        let params = self.run[0].format.params();
        let mut poly = vec![W::default(); params.degree()];
        let part = |part: usize| {
            match part.checked_sub(1) {
                None => key.0[0].read_mask(Isa::best(), 0, 0, &mut poly),
                Some(place) => key.0[place].read_body(Isa::best(), 0, 0, &mut poly),
            }
            let mut transformed = Transformed::default();
            self.ring.transform(&poly, params.log_q(), &mut transformed);
            transformed
        };
        (0..=self.run.len()).map(part).collect()
    }

    fn fill<W: Word + Zeroize>(
        &self,
        key: &ZeroKey,
        refreshed: &mut [Batch],
        progress: &Progress,
    ) -> Result<()> {
        let format = self.run[0].format;
        let degree = format.params().degree();
        let key = self.transformed::<W>(key);

        // Each ciphertext gets the bytes of its mask, and then those of its body in each batch.
        let mut outputs = Vec::from_iter((0..format.count()).map(|_| Vec::new()));
        for batch in refreshed {
            let (masks, bodies) = batch.parts_mut();
            for part in masks.into_iter().chain([bodies]) {
                for (own, bytes) in outputs.iter_mut().zip(part.polynomials_mut()) {
                    own.push(bytes);
                }
            }
        }
        let workspace = || Workspace {
            sum: Zeroizing::new(vec![W::default(); degree]),
            product: Zeroizing::new(vec![0.0; degree]),
            blinding: self.ring.zero_ternary(),
            sampler: Sampler::new(degree),
        };
        let tasks = outputs.iter_mut().enumerate();
        parallel::try_for_each_with(tasks, workspace, |work, (index, parts)| {
            self.refresh_one(work, &key, index, parts);
            progress.advance(1)
        })
    }

    /// Adds u times the key and new errors, for a fresh ternary u.
    fn refresh_one<W: Word + Zeroize>(
        &self,
        work: &mut Workspace<W>,
        key: &[Transformed],
        index: usize,
        parts: &mut [&mut [u8]],
    ) {
        let isa = Isa::best();
        let log_q = self.run[0].format.params().log_q();
        let [mask_bits, body_bits] = self.kept_bits;
        let stream = &mut Keystream::for_noise(&self.seed, index as u64);
        self.ring
            .draw_ternary(&mut work.sampler, stream, &mut work.blinding);

        let mask = &mut work.sum[..];
        self.run[0].read_mask(isa, index, 0, mask);
        work.sampler.add_error(isa, stream, log_q, mask);
        self.ring
            .add_product(1.0, &key[0], &work.blinding, &mut work.product, mask);
        isa.round(mask_bits, mask);
        pack(isa, mask, mask_bits, parts[0]);

        for (place, batch) in self.run.iter().enumerate() {
            let body = &mut work.sum[..batch.len];
            batch.read_body(isa, index, 0, body);
            match self.noise {
                BodyNoise::Gaussian(width) => work.sampler.add_gaussian(stream, width, log_q, body),
                BodyNoise::Flood { skipped } => {
                    work.sampler.add_flood(stream, skipped, log_q, body)
                }
            }
            self.ring.add_product(
                1.0,
                &key[1 + place],
                &work.blinding,
                &mut work.product,
                body,
            );
            isa.round(body_bits, body);
            pack(isa, body, body_bits, parts[1 + place]);
        }
    }
}
