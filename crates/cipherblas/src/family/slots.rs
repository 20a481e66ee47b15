//! CKKS and BFV modulo a product of primes, with values in the slots.

use std::fmt;
use std::sync::Arc;

use cipherblas_base::limits;
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::slots::{
    Ciphertext, Engine, EvaluationKeys, Format, Hypercube, KeyList, Params, Plaintext, PublicKey,
    SecretKey,
};
use cipherblas_rlwe_matmul::diagonal::Tiling;
use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use super::{Encrypted, Encrypts, Family, Placed, Public, Secret, Value, downcast, foreign};
use crate::element::Numbers;
use crate::schedule::{Key, Layout, Parameters};
use crate::{Error, Fingerprint, Progress, Result, Scheme, Security};

pub(crate) struct Slots(pub(crate) Engine);

/// Parameters that have been looked up in the security table, with no tables built yet.
#[derive(Clone)]
pub(crate) struct Ring {
    pub(crate) params: Params,
    pub(crate) plain_modulus: Option<u64>,
    pub(crate) cube: Hypercube,
}

impl Ring {
    pub(crate) fn of(parameters: &Parameters) -> Result<Self> {
        let Parameters::Primes { degree, chain, special, plain_modulus } = parameters else {
            return Err(foreign());
        };
        Self::new(
            Params::with_primes(*degree, chain, special, Security::default())?,
            *plain_modulus,
        )
    }

    pub(crate) fn new(params: Params, plain_modulus: Option<u64>) -> Result<Self> {
        let cube = match plain_modulus {
            None => Hypercube::ckks(params.degree())?,
            Some(prime) if [params.chain(), params.special()].concat().contains(&prime) => {
                return Err(Error::Invalid("the plaintext modulus is one of the primes".into()));
            }
            Some(prime) => Hypercube::bfv(params.degree(), prime)?,
        };
        Ok(Self { params, plain_modulus, cube })
    }

    pub(crate) fn parameters(&self) -> Parameters {
        let Self { params, plain_modulus, .. } = self;
        Parameters::Primes {
            degree: params.degree(),
            chain: params.chain(),
            special: params.special(),
            plain_modulus: *plain_modulus,
        }
    }

    pub(crate) fn engine(self) -> Result<Engine> {
        match self.plain_modulus {
            // Every layout has a scale of its own.
            None => Engine::ckks(self.params, 1.0),
            Some(prime) => Engine::bfv(self.params, prime),
        }
    }
}

/// A layout, as the engine reads it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrangement {
    tiling: Tiling,
    scale: f64,
    format: Format,
}

impl Arrangement {
    fn new(engine: &Engine, layout: &Layout, seeded: bool) -> Result<Self> {
        let &Layout::Slots { tiling, scale, kept_bits, .. } = layout else { return Err(foreign()) };
        let whole = if seeded { Format::Seeded } else { Format::Whole };
        Ok(Self {
            tiling: Tiling::new(engine.hypercube(), tiling)?,
            scale: scale.unwrap_or(1.0),
            format: kept_bits.map_or(whole, Format::Shrunk),
        })
    }

    /// The entries of each vector in one ciphertext. Only results are shrunk.
    fn width(&self) -> usize {
        if let Format::Shrunk(_) = self.format {
            self.tiling.outputs()
        } else {
            self.tiling.inputs()
        }
    }

    /// The groups of vectors, and the ciphertexts in each.
    fn grid(&self, [vectors, entries]: [usize; 2]) -> [usize; 2] {
        [vectors.div_ceil(self.tiling.vectors()), entries.div_ceil(self.width())]
    }
}

/// Encrypted vectors as they are stored: one block for each ciphertext, group after group.
pub(crate) struct SlotMatrix {
    key: Fingerprint,
    arrangement: Arrangement,
    /// The number of vectors, and their length.
    pub(crate) lines: [usize; 2],
    blocks: Vec<Vec<u8>>,
}

impl SlotMatrix {
    /// Stores the ciphertexts that `group` gives for each group, on the current rayon pool.
    pub(crate) fn from_groups(
        (engine, key): (&Engine, Fingerprint),
        (layout, seeded): (&Layout, bool),
        lines: [usize; 2],
        progress: &Progress,
        group: impl Fn(usize, &Arrangement) -> Result<Vec<Ciphertext>> + Sync,
    ) -> Result<Value> {
        let arrangement = Arrangement::new(engine, layout, seeded)?;
        let [groups, _] = checked_grid(engine, &arrangement, lines)?;
        progress.expect(groups);
        let store = |index: usize| {
            let ciphertexts = group(index, &arrangement)?;
            progress.advance(1)?;
            ciphertexts
                .par_iter()
                .map(|ciphertext| ciphertext.to_bytes(arrangement.format))
                .collect()
        };
        let groups: Vec<Vec<_>> = (0..groups).into_par_iter().map(store).collect::<Result<_>>()?;
        Ok(Arc::new(Self {
            key,
            arrangement,
            lines,
            blocks: groups.into_iter().flatten().collect(),
        }))
    }

    /// Expands the ciphertexts of one group.
    pub(crate) fn group(&self, engine: &Engine, index: usize) -> Result<Vec<Ciphertext>> {
        let Arrangement { scale, format, .. } = self.arrangement;
        let ([_, tiles], level) = (self.arrangement.grid(self.lines), engine.params().top_level());
        let load =
            |bytes: &Vec<u8>| Ciphertext::from_bytes(engine, self.key, level, scale, format, bytes);
        self.blocks[index * tiles..][..tiles].par_iter().map(load).collect()
    }
}

/// The failure probability is a union bound over the coefficients, so their number is limited.
fn checked_grid(
    engine: &Engine,
    arrangement: &Arrangement,
    lines: [usize; 2],
) -> Result<[usize; 2]> {
    let [groups, tiles] = arrangement.grid(lines);
    let slots = limits::entries(&[groups, tiles, engine.params().degree()]);
    limits::check("the number of slots that a matrix takes", slots, limits::ENTRIES)?;
    Ok([groups, tiles])
}

impl Encrypted for SlotMatrix {
    fn key(&self) -> Fingerprint {
        self.key
    }

    fn is_seeded(&self) -> bool {
        self.arrangement.format == Format::Seeded
    }

    fn blocks(&self) -> Vec<Vec<&[u8]>> {
        self.blocks.iter().map(|block| vec![&block[..]]).collect()
    }
}

impl fmt::Debug for SlotMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SlotMatrix").field("key", &self.key).finish_non_exhaustive()
    }
}

impl Slots {
    fn key_list(&self, keys: &[Key]) -> Result<KeyList> {
        let maps = keys.iter().filter_map(|key| match *key {
            Key::Automorphism(exponent) => Some(self.0.hypercube().automorphism(exponent)),
            Key::Encryption => None,
        });
        Ok(KeyList::new(maps.collect::<Result<Vec<_>>>()?))
    }

    fn encryption_key_bytes(&self, keys: &[Key]) -> usize {
        if keys.contains(&Key::Encryption) { PublicKey::size(self.0.params()) } else { 0 }
    }
}

impl fmt::Display for Slots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = self.0.params();
        let bits = |primes: Vec<u64>| {
            primes.iter().map(|prime| (prime.ilog2() + 1).to_string()).collect::<Vec<_>>()
        };
        write!(
            f,
            "N = {}, primes of {} bits",
            params.degree(),
            bits([params.chain(), params.special()].concat()).join(" + ")
        )?;
        self.0.plain_modulus().map_or(Ok(()), |prime| write!(f, ", p = {prime}"))
    }
}

impl Family for Slots {
    fn scheme(&self, exact: bool) -> Scheme {
        if exact { Scheme::Bfv } else { Scheme::Ckks }
    }

    fn security(&self) -> Security {
        self.0.params().security().expect("a plan's parameters are from the table")
    }

    fn ring(&self) -> Option<(usize, u32)> {
        Some((self.0.params().degree(), self.0.params().log_q()))
    }

    fn leakage(&self) -> &'static str {
        super::rlwe::LEAKAGE
    }

    fn has_seeds(&self) -> bool {
        true
    }

    fn secret_bytes(&self) -> usize {
        self.0.params().degree()
    }

    fn public_bytes(&self, keys: &[Key]) -> Result<u64> {
        Ok((self.encryption_key_bytes(keys) + self.key_list(keys)?.bytes(self.0.params())) as u64)
    }

    fn generate(&self, keys: &[Key]) -> Result<(Box<dyn Secret>, Arc<dyn Public>)> {
        let mut entropy = Entropy::from_os()?;
        let secret = SecretKey::generate(&self.0, &mut entropy);
        let encryption = keys.contains(&Key::Encryption).then(|| secret.public_key(&mut entropy));
        let evaluation = secret.evaluation_keys(&self.key_list(keys)?, &mut entropy)?;
        let bundle =
            Bundle { engine: self.0.clone(), encryption: encryption.transpose()?, evaluation };
        Ok((Box::new(secret), Arc::new(bundle)))
    }

    fn load_secret(&self, name: Fingerprint, bytes: &[u8]) -> Result<Box<dyn Secret>> {
        Ok(Box::new(SecretKey::from_bytes(&self.0, name, bytes)?))
    }

    fn load_public(
        &self,
        keys: &[Key],
        name: Fingerprint,
        bytes: &[u8],
    ) -> Result<Arc<dyn Public>> {
        let (first, rest) = bytes.split_at(self.encryption_key_bytes(keys).min(bytes.len()));
        let encryption =
            keys.contains(&Key::Encryption).then(|| PublicKey::from_bytes(&self.0, name, first));
        let evaluation = EvaluationKeys::from_bytes(&self.0, name, &self.key_list(keys)?, rest)?;
        Ok(Arc::new(Bundle {
            engine: self.0.clone(),
            encryption: encryption.transpose()?,
            evaluation,
        }))
    }

    fn blocks(&self, matrix: Placed) -> Result<(u64, u64)> {
        let (arrangement, params) =
            (Arrangement::new(&self.0, matrix.layout, matrix.seeded)?, self.0.params());
        let count = limits::entries(&checked_grid(
            &self.0,
            &arrangement,
            matrix.layout.packing().lines(matrix.shape),
        )?);
        Ok((count, count * arrangement.format.bytes(params, params.top_level())? as u64))
    }

    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value> {
        let (arrangement, params) =
            (Arrangement::new(&self.0, matrix.layout, matrix.seeded)?, self.0.params());
        let (count, bytes) = self.blocks(matrix)?;
        let block = |_| {
            let block = next_block(bytes / count)?;
            arrangement.format.check(params, params.top_level(), &block).map(|()| block)
        };
        let (lines, blocks) = (matrix.layout.packing().lines(matrix.shape), (0..count).map(block));
        Ok(Arc::new(SlotMatrix { key, arrangement, lines, blocks: blocks.collect::<Result<_>>()? }))
    }
}

fn encrypt(
    (engine, key, seeded): (&Engine, Fingerprint, bool),
    layout: &Layout,
    values: ArrayView2<f64>,
    progress: &Progress,
    encrypt: impl Fn(&Plaintext, &mut Entropy) -> Result<Ciphertext> + Sync,
) -> Result<Value> {
    let vectors = layout.packing().lines_as_rows(values);
    SlotMatrix::from_groups(
        (engine, key),
        (layout, seeded),
        vectors.dim().into(),
        progress,
        |index, arrangement| {
            let Arrangement { tiling, scale, .. } = *arrangement;
            let (_, rest) = vectors.split_at(Axis(0), index * tiling.vectors());
            let (group, _) = rest.split_at(Axis(0), tiling.vectors().min(rest.nrows()));
            let tile = |tile| {
                encrypt(&tiling.encode_inputs(engine, tile, scale)?, &mut Entropy::from_os()?)
            };
            group.axis_chunks_iter(Axis(1), tiling.inputs()).into_par_iter().map(tile).collect()
        },
    )
}

impl Encrypts for SecretKey {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let key = (self.engine(), self.fingerprint(), true);
        encrypt(key, layout, values, progress, |plain, entropy| self.encrypt(plain, entropy))
    }
}

impl Secret for SecretKey {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        sink(&self.to_bytes())
    }

    fn decrypt(&self, layout: &Layout, value: &Value, progress: &Progress) -> Result<Numbers> {
        let (matrix, packing): (&SlotMatrix, _) = (downcast(value), layout.packing());
        let (tiling, mut values) =
            (matrix.arrangement.tiling, Array2::zeros(packing.lines(matrix.lines)));
        let mut vectors = packing.lines_as_rows(values.view_mut());
        let groups = vectors.axis_chunks_iter_mut(Axis(0), tiling.vectors());
        progress.expect(groups.len());
        groups.into_par_iter().enumerate().try_for_each(|(index, mut group)| {
            let parts = group.axis_chunks_iter_mut(Axis(1), tiling.outputs()).into_par_iter();
            let tiles = matrix.group(self.engine(), index)?.into_par_iter().zip(parts);
            tiles
                .try_for_each(|(tile, part)| tiling.decode_outputs(&self.decrypt(&tile)?, part))?;
            progress.advance(1)
        })?;
        Ok(match layout.is_exact() {
            true => Numbers::Exact(values.mapv(|value| value as i64).into_dyn()),
            false => Numbers::Approximate(values.into_dyn()),
        })
    }
}

#[derive(Debug)]
pub(crate) struct Bundle {
    engine: Engine,
    encryption: Option<PublicKey>,
    pub(crate) evaluation: EvaluationKeys,
}

impl Encrypts for Bundle {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let public = self.encryption.as_ref().expect("an encryptor has a key");
        let key = (&self.engine, self.fingerprint(), false);
        encrypt(key, layout, values, progress, |plain, entropy| public.encrypt(plain, entropy))
    }
}

impl Public for Bundle {
    fn fingerprint(&self) -> Fingerprint {
        self.evaluation.fingerprint()
    }

    fn to_bytes(&self) -> Vec<u8> {
        [
            self.encryption.as_ref().map(PublicKey::to_bytes).unwrap_or_default(),
            self.evaluation.to_bytes(),
        ]
        .concat()
    }

    fn can_encrypt(&self) -> bool {
        self.encryption.is_some()
    }
}
