//! The family: its keys, and the sizes and files of its matrices.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Error, Fingerprint, Progress, Result, Security, Seed, derive_seed, limits};
use cipherblas_ir::{Key, Secrets};
use cipherblas_rlwe::{
    Batch, Entropy, FixedMasks, Format, Params, PublicKey, SecretKey, security_of,
};
use cipherblas_rlwe_matmul::EncryptedMatrix;

use super::keys::{Bundle, ClientKey};
use super::layouts::{flooded_values, parts, sharing};
use super::lines::{Lines, Runs};
use crate::family::traits::{Family, Placed, Public, Secret, Value, own_secret};
use crate::scheme::Scheme;

pub struct Rlwe {
    params: Params,
    /// The seed of the masks that a plan's requests may all have.
    seed: Seed,
}

impl Rlwe {
    /// The family of the `plan` with this hash. Since that covers the whole plan, its maker cannot choose masks
    /// that are weak for it.
    pub fn new(params: Params, plan: Fingerprint) -> Self {
        let seed = *derive_seed("cipherblas fixed masks", [&plan.as_bytes()[..]]);
        Self { params, seed }
    }

    /// A family that is only asked for sizes.
    pub fn unplanned(params: Params) -> Self {
        Self::new(params, Fingerprint::NONE)
    }

    pub(crate) fn of(family: &dyn Family) -> &Self {
        (family as &dyn Any)
            .downcast_ref()
            .expect("the op was checked to be of this family")
    }

    /// The fixed masks of this many columns.
    pub(crate) fn fixed_masks(&self, count: usize) -> FixedMasks {
        FixedMasks::new(self.params, self.seed, count)
    }

    /// The runs of a matrix that is under secrets of its own.
    fn runs(&self, matrix: Placed) -> Result<Option<Runs>> {
        let secrets = matrix.layout.secrets();
        let runs = Runs {
            params: self.params,
            blocks: self.format(matrix)?.1.div_ceil(self.params.degree()),
            sharing: sharing(matrix.layout),
            has_zero_keys: matrix.seeded && secrets.has_zero_keys(),
        };
        Ok((secrets != Secrets::OfKey).then_some(runs))
    }

    /// The format of a matrix's blocks, and the number of values in one line.
    pub fn format(&self, matrix: Placed) -> Result<(Format, usize)> {
        let (_, encoding, kept_bits) = parts(matrix.layout)?;
        let [count, line_len] = matrix.layout.packing().lines(matrix.shape);
        let format = if matrix.seeded {
            Format::seeded(self.params, encoding, count)
        } else {
            Format::stored(self.params, encoding, count, kept_bits.into())
        };
        Ok((format?, line_len))
    }

    /// The format of each block, and its values in each line.
    fn block_formats(
        &self,
        matrix: Placed,
    ) -> Result<impl Iterator<Item = Result<(Format, usize)>>> {
        let (format, line_len) = self.format(matrix)?;
        let degree = self.params.degree();
        let places = (0..sharing(matrix.layout)).cycle();
        Ok((0..line_len)
            .step_by(degree)
            .zip(places)
            .map(move |(first, place)| Ok((format.at_place(place)?, degree.min(line_len - first)))))
    }
}

impl fmt::Display for Rlwe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "N = {}, q = 2^{}",
            self.params.degree(),
            self.params.log_q()
        )
    }
}

impl Family for Rlwe {
    fn scheme(&self, exact: bool) -> Scheme {
        if exact { Scheme::Bfv } else { Scheme::Ckks }
    }

    fn security(&self, reserved_bits: u32) -> Result<Security> {
        security_of(self.params.degree(), self.params.log_q() + reserved_bits)
    }

    fn ring(&self) -> Option<(usize, u32)> {
        Some((self.params.degree(), self.params.log_q()))
    }

    fn flooded_replies(&self, result: Placed) -> Option<u64> {
        Some(flooded_values(&result.shape) / limits::entries(&result.shape))
    }

    fn has_seeds(&self) -> bool {
        true
    }

    fn secret_bytes(&self) -> usize {
        self.params.degree()
    }

    fn public_bytes(&self, keys: &[Key]) -> Result<u64> {
        if keys.contains(&Key::Encryption) {
            PublicKey::size(self.params)
        } else {
            Ok(0)
        }
    }

    fn generate(&self) -> Result<(Box<dyn Secret>, Fingerprint)> {
        let secret = SecretKey::generate(self.params, &mut Entropy::from_os()?);
        let name = secret.fingerprint();
        Ok((Box::new(ClientKey::new(secret, self.seed)), name))
    }

    fn public_keys(
        &self,
        secret: &dyn Secret,
        keys: &[Key],
        _: &Progress,
    ) -> Result<Arc<dyn Public>> {
        let secret = &own_secret::<ClientKey>(secret).key;
        let mut entropy = Entropy::from_os()?;
        let encryption = keys
            .contains(&Key::Encryption)
            .then(|| secret.public_key(&mut entropy));
        Ok(Arc::new(Bundle {
            name: secret.fingerprint(),
            encryption: encryption.transpose()?,
        }))
    }

    fn load_secret(&self, name: Fingerprint, bytes: &[u8]) -> Result<Box<dyn Secret>> {
        let key = SecretKey::from_bytes_unchecked(self.params, name, bytes)?;
        Ok(Box::new(ClientKey::new(key, self.seed)))
    }

    fn load_public(
        &self,
        keys: &[Key],
        name: Fingerprint,
        bytes: &[u8],
    ) -> Result<Arc<dyn Public>> {
        let encryption = keys
            .contains(&Key::Encryption)
            .then(|| PublicKey::from_bytes_unchecked(self.params, name, bytes));
        Ok(Arc::new(Bundle {
            name,
            encryption: encryption.transpose()?,
        }))
    }

    fn blocks(&self, matrix: Placed) -> Result<(u64, u64)> {
        let (format, line_len) = self.format(matrix)?;
        let degree = self.params.degree();
        let full = (line_len - 1) / degree;
        let sharing = sharing(matrix.layout);
        // Of the blocks before the last, the first of each run has the masks.
        let first = full.div_ceil(sharing);
        let mut bytes = 0;
        let last = (1, full % sharing, line_len - full * degree);
        for (count, place, len) in [(first, 0, degree), (full - first, 1, degree), last] {
            bytes += if count == 0 {
                0
            } else {
                count as u64 * format.at_place(place)?.bytes(len)?
            };
        }
        Ok(match self.runs(matrix)? {
            Some(runs) => (full as u64 + 2, bytes + runs.size()?),
            None => (full as u64 + 1, bytes),
        })
    }

    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value> {
        let secrets = self
            .runs(matrix)?
            .map(|runs| runs.read(key, &next_block(runs.size()?)?));
        let secrets = secrets.transpose()?;
        let batches = self.block_formats(matrix)?.map(|block| {
            let (format, len) = block?;
            Batch::from_bytes_unchecked(format, key, len, &next_block(format.bytes(len)?)?)
        });
        let batches = batches.collect::<Result<Vec<_>>>()?;
        let has_other_masks = |batch: &Batch| batch.seed().is_some_and(|seed| *seed != self.seed);
        if matrix.layout.secrets().has_fixed_masks() && batches.iter().any(has_other_masks) {
            return Err(Error::malformed("its masks are not those of its plan"));
        }
        let matrix = EncryptedMatrix::from_blocks(batches, parts(matrix.layout)?.0)?;
        Ok(Arc::new(Lines::new(matrix, secrets)))
    }
}
