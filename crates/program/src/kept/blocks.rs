//! Makes and adds the blocks of kept arrays, as bytes.

use cipherblas_base::{Progress, Result};
use cipherblas_ir::Layout;
#[cfg(feature = "rlwe")]
use cipherblas_rlwe::slots::{Ciphertext, Engine, Format};
#[cfg(feature = "rlwe")]
use cipherblas_rlwe_matmul::bicyclic::Operand;
use ndarray::{ArrayView2, ArrayViewMut2, CowArray, IxDyn, s};
use zeroize::Zeroizing;

use super::geometry::Geometry;
use crate::family::{Encrypts, Public};
use crate::value::Piece;

/// Encrypts one block of `values`. Its spare rows are zeros.
pub fn encrypt(
    key: &dyn Encrypts,
    geometry: &Geometry,
    values: CowArray<f64, IxDyn>,
    progress: &Progress,
) -> Result<Vec<u8>> {
    let matrix = geometry.folding.fold(values);
    let shape = (matrix.nrows().max(geometry.block_rows), matrix.ncols());
    let mut filled = Zeroizing::new(vec![0.0; shape.0 * shape.1]);
    let mut filled = ArrayViewMut2::from_shape(shape, &mut filled).expect("the length fits");
    filled.slice_mut(s![..matrix.nrows(), ..]).assign(&matrix);
    encrypt_matrix(key, geometry, filled.view(), progress)
}

fn encrypt_matrix(
    key: &dyn Encrypts,
    geometry: &Geometry,
    matrix: ArrayView2<f64>,
    progress: &Progress,
) -> Result<Vec<u8>> {
    let value = key.encrypt(&geometry.layout, matrix, progress)?;
    // Under an additive scheme, the first block is the public key.
    let skipped = usize::from(matches!(geometry.layout, Layout::Entries { .. }));
    Ok(value.blocks()[skipped..].concat().concat())
}

/// A block of zeros, for a `geometry` with no seeds.
pub fn zeros(keys: &dyn Public, geometry: &Geometry) -> Result<Piece> {
    let bytes = if let Layout::Entries { .. } = geometry.layout {
        encrypt_matrix(
            keys,
            geometry,
            ndarray::Array2::zeros((geometry.ciphertexts, 1)).view(),
            &Progress::new(),
        )?
    } else {
        vec![0; geometry.block_bytes() as usize]
    };
    Ok(Piece {
        bytes,
        is_seeded: false,
    })
}

/// The sum of two blocks that have this `geometry`, with no seeds.
pub fn add(keys: &dyn Public, geometry: &Geometry, blocks: [&[u8]; 2]) -> Result<Vec<u8>> {
    #[cfg(feature = "rlwe")]
    if let Some(format) = geometry.format {
        let [one, other] = blocks.map(|bytes| geometry.ciphertexts_in(keys, bytes, 0));
        let pairs = one?.into_iter().zip(other?);
        let sums = cipherblas_base::parallel::try_map(pairs, |(one, other)| {
            one.add(&other)?.to_bytes(format)
        })?;
        return Ok(sums.concat());
    }
    #[cfg(feature = "additive")]
    {
        use cipherblas_ahe::{Batch, Bounds, Format};

        let key = crate::family::additive::public_key(keys);
        let format = Format::new(key.scheme(), [geometry.ciphertexts, 1], Bounds::new(0, 0)?)?;
        let [one, other] =
            blocks.map(|bytes| Batch::from_bytes_unchecked(key, format, bytes.into()));
        Ok(one?.add(&other?)?.as_bytes().into())
    }
    #[cfg(not(feature = "additive"))]
    Err(crate::family::foreign())
}

#[cfg(feature = "rlwe")]
impl Geometry {
    fn rlwe_format(&self) -> Result<Format> {
        self.format.ok_or_else(crate::family::foreign)
    }

    /// Expands the ciphertexts of a block, without this many `dropped` primes.
    fn ciphertexts_in(
        &self,
        keys: &dyn Public,
        bytes: &[u8],
        dropped: usize,
    ) -> Result<Vec<Ciphertext>> {
        let engine = &crate::family::slots::Bundle::of(keys).engine;
        let numbers = 0..bytes.len() / self.ciphertext_bytes;
        cipherblas_base::parallel::try_map(numbers, |number| {
            self.ciphertext_in(engine, keys, [number, dropped], bytes)
        })
    }

    /// Expands the ciphertext with this number in a block, without this many primes.
    pub(crate) fn ciphertext_in(
        &self,
        engine: &Engine,
        keys: &dyn Public,
        [number, dropped]: [usize; 2],
        bytes: &[u8],
    ) -> Result<Ciphertext> {
        let (Layout::Tensor { depth, .. } | Layout::Packed { depth, .. }) = self.layout else {
            return Err(crate::family::foreign());
        };
        let format = self.rlwe_format()?;
        let level = engine.params().top_level() - depth;
        let bytes = bytes
            .chunks(self.ciphertext_bytes)
            .nth(number)
            .ok_or_else(crate::value::mistyped)?;
        Ciphertext::lowered_from_bytes(
            engine,
            keys.fingerprint(),
            level - dropped..=level,
            format,
            bytes,
        )
    }

    /// The table of a block, without this many `dropped` primes.
    pub(crate) fn table_in(
        &self,
        keys: &dyn Public,
        bytes: &[u8],
        dropped: usize,
    ) -> Result<ndarray::ArrayD<Operand>> {
        let counts = Vec::from_iter(self.spans.iter().map(|span| span.count));
        let operands = self
            .ciphertexts_in(keys, bytes, dropped)?
            .into_iter()
            .map(Operand::from);
        ndarray::ArrayD::from_shape_vec(counts, operands.collect())
            .map_err(|_| crate::value::mistyped())
    }

    /// The block that has these ciphertexts.
    pub(crate) fn bytes_of<'a>(
        &self,
        ciphertexts: impl Iterator<Item = Result<&'a Ciphertext>>,
    ) -> Result<Vec<u8>> {
        let format = self.rlwe_format()?;
        Ok(cipherblas_base::parallel::try_map(ciphertexts, |own| own?.to_bytes(format))?.concat())
    }
}
