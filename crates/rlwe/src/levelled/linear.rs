//! Sums of ciphertexts times plain weights.

use cipherblas_base::{Result, parallel};
use cipherblas_ring::rns::{
    Basis, Coefficients, IntegerMatrix, Pair, Poly, SubringMatrix, Values, add_tensor_sums,
};
use ndarray::{ArrayView2, Axis};

use super::ciphertext::Ciphertext;
use super::ring::{Ring, bits_of};
use super::stored::Format;

/// Weights that are the same in every slot. They commute with the encoding and the NTT, so their sums are GEMMs.
#[derive(Debug)]
pub struct Scalars {
    chunks: Vec<IntegerMatrix>,
    sums: usize,
}

impl Scalars {
    /// The terms of one GEMM. Stored ones are expanded this many at a time.
    pub const CHUNK: usize = 128;

    /// The `weights` have a row for each term. They are rounded to the nearest integers, for sums with this many `limbs`.
    pub fn new(ring: &Ring, limbs: usize, weights: ArrayView2<f64>) -> Self {
        let chunks = weights.axis_chunks_iter(Axis(0), Self::CHUNK).map(|chunk| {
            IntegerMatrix::new(chunk.mapv(f64::round), ring.rns(), Basis::of(0..limbs))
        });
        Self {
            chunks: chunks.collect(),
            sums: weights.ncols(),
        }
    }

    fn zeros<F: Send>(&self, ring: &Ring, limbs: usize, parts: usize) -> Vec<Vec<Poly<F>>> {
        parallel::map(0..self.sums, |_| {
            (0..parts)
                .map(|_| Poly::zero(ring.rns(), Basis::of(0..limbs)))
                .collect()
        })
    }

    /// The sums of these `terms`, which all have two parts or all three, under their first `limbs` primes.
    pub fn multiply(&self, ring: &Ring, limbs: usize, terms: &[&Ciphertext]) -> Vec<Ciphertext> {
        let mut sums = self.zeros(ring, limbs, terms[0].0.len());
        for (matrix, terms) in self.chunks.iter().zip(terms.chunks(Self::CHUNK)) {
            add_products(
                matrix,
                &Vec::from_iter(terms.iter().map(|term| &term.0[..])),
                &mut sums,
            );
        }
        sums.into_iter().map(Ciphertext).collect()
    }

    /// The sums of stored terms. Of the two counts of limbs, the terms have the first and the sums get the second. Only the
    /// sums are transformed, and never all terms are in memory.
    pub fn multiply_stored(
        &self,
        ring: &Ring,
        [stored_limbs, limbs]: [usize; 2],
        format: Format,
        terms: &[&[u8]],
    ) -> Result<Vec<Ciphertext>> {
        let mut sums = self.zeros::<Coefficients>(ring, limbs, 2);
        for (matrix, terms) in self.chunks.iter().zip(terms.chunks(Self::CHUNK)) {
            let readers = terms
                .iter()
                .map(|bytes| ring.limb_reader(stored_limbs, format, bytes));
            let mut readers = readers.collect::<Result<Vec<_>>>()?;
            // One limb of each term is small enough to stay in the cache.
            for limb in 0..limbs {
                let terms = parallel::try_map(&mut readers, |reader| {
                    reader.next(Basis::of(limb..limb + 1))
                })?;
                add_products(
                    matrix,
                    &Vec::from_iter(terms.iter().map(|term| &term[..])),
                    &mut sums,
                );
            }
        }
        Ok(parallel::map(sums, |parts| {
            Ciphertext(parts.into_iter().map(Poly::into_values).collect())
        }))
    }
}

fn add_products<F: Send + Sync>(
    matrix: &IntegerMatrix,
    terms: &[&[Poly<F>]],
    sums: &mut [Vec<Poly<F>>],
) {
    for part in 0..terms[0].len() {
        let terms = Vec::from_iter(terms.iter().map(|term| &term[part]));
        matrix.add_products(
            &terms,
            &mut Vec::from_iter(sums.iter_mut().map(|sum| &mut sum[part])),
        );
    }
}

/// The plaintexts of a linear map, before they are encoded.
#[derive(Debug)]
pub struct DiagonalSlots<F> {
    /// The ciphertexts that the map reads.
    pub terms: usize,
    /// The ciphertexts that it gives.
    pub sums: usize,
    /// The slots after which each plaintext repeats.
    pub period: usize,
    /// No slot is larger in magnitude.
    pub largest: f64,
    /// Gives the numbers of one period, for a term and a sum.
    pub slots: F,
}

/// Weights whose slots repeat with some period, with one plaintext for each term and each sum.
#[derive(Debug)]
pub struct Diagonals(Storage);

#[derive(Debug)]
enum Storage {
    /// A short period lies in a subring, whose values repeat too.
    Subring(SubringMatrix),
    /// For each sum, the plaintext of each term.
    Whole(Vec<Vec<Poly<Values>>>),
}

impl Diagonals {
    /// The least period of a plaintext.
    pub const LEAST_PERIOD: usize = SubringMatrix::LEAST_REPEAT;

    /// Whether plaintexts with this `period` take only that many numbers for each prime.
    pub fn are_compact(degree: usize, period: usize) -> bool {
        degree / period >= SubringMatrix::LEAST_REPEAT
    }

    /// Encodes the plaintexts for ciphertexts with this many `limbs`.
    pub fn new(
        ring: &Ring,
        limbs: usize,
        plaintexts: DiagonalSlots<impl Fn([usize; 2]) -> Vec<f64> + Sync>,
    ) -> Self {
        Self::over(ring, Basis::of(0..limbs), plaintexts)
    }

    /// Encodes the plaintexts under any `basis`.
    pub(super) fn over(
        ring: &Ring,
        basis: Basis,
        plaintexts: DiagonalSlots<impl Fn([usize; 2]) -> Vec<f64> + Sync>,
    ) -> Self {
        let DiagonalSlots {
            terms,
            sums,
            period,
            largest,
            slots,
        } = plaintexts;
        if Self::are_compact(ring.degree(), period) {
            let entry = |place: [usize; 2], coefficients: &mut [f64]| {
                coefficients
                    .iter_mut()
                    .zip(ring.encode(&slots(place)).iter())
                    .for_each(|(own, value)| *own = value.round());
            };
            let sizes = (ring.degree() / period, bits_of(2.0 * largest));
            return Self(Storage::Subring(SubringMatrix::new(
                (ring.rns(), basis),
                [terms, sums],
                sizes,
                entry,
            )));
        }
        let plaintext = |place| ring.periodic(basis, &slots(place)).into_values();
        let of_sum = |sum| parallel::map(0..terms, |term| plaintext([term, sum]));
        Self(Storage::Whole((0..sums).map(of_sum).collect()))
    }

    /// The sums of linear `terms`, which have at least the limbs of the plaintexts.
    pub fn multiply(&self, ring: &Ring, terms: &[&Ciphertext]) -> Vec<Ciphertext> {
        match &self.0 {
            Storage::Subring(matrix) => {
                let pairs: Vec<&Pair> = terms
                    .iter()
                    .map(|term| term.0[..].try_into().expect("it is linear"))
                    .collect();
                matrix
                    .multiply(&pairs)
                    .into_iter()
                    .map(|pair| Ciphertext(pair.into()))
                    .collect()
            }
            Storage::Whole(rows) => {
                let basis = rows[0][0].basis();
                let plaintexts = Vec::from_iter(rows.iter().flatten().map(|plain| [plain]));
                let pairs = Vec::from_iter(terms.iter().map(|term| [&term.0[0], &term.0[1]]));
                let mut parts = parallel::map(0..2 * rows.len(), |_| Poly::zero(ring.rns(), basis));
                add_tensor_sums(terms.len(), &plaintexts, &pairs, &mut parts);
                let mut parts = parts.into_iter();
                rows.iter()
                    .map(|_| Ciphertext(parts.by_ref().take(2).collect()))
                    .collect()
            }
        }
    }
}
