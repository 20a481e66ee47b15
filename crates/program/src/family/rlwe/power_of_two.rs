//! The family: its keys, and the sizes and files of its matrices.

use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Fingerprint, Result, Security, limits};
use cipherblas_ir::Key;
use cipherblas_rlwe::{Batch, Entropy, Format, Params, PublicKey, SecretKey, security_of};
use cipherblas_rlwe_matmul::EncryptedMatrix;

use super::keys::Bundle;
use super::layouts::{flooded_values, parts, sharing};
use super::lines::{Lines, OwnSecrets};
use crate::family::traits::{Family, Placed, Public, Secret, Value};
use crate::scheme::Scheme;

pub struct Rlwe(pub Params);

impl Rlwe {
    /// The format of a matrix's blocks, and the number of values in one line.
    pub fn format(&self, matrix: Placed) -> Result<(Format, usize)> {
        let (_, encoding, kept_bits) = parts(matrix.layout)?;
        let [count, line_len] = matrix.layout.packing().lines(matrix.shape);
        let format = if matrix.seeded {
            Format::seeded(self.0, encoding, count)
        } else {
            Format::stored(self.0, encoding, count, kept_bits.into())
        };
        Ok((format?, line_len))
    }

    /// The format of each block, and its values in each line.
    fn block_formats(
        &self,
        matrix: Placed,
    ) -> Result<impl Iterator<Item = Result<(Format, usize)>>> {
        let (format, line_len) = self.format(matrix)?;
        let degree = self.0.degree();
        let places = (0..sharing(matrix.layout)).cycle();
        Ok((0..line_len)
            .step_by(degree)
            .zip(places)
            .map(move |(first, place)| Ok((format.at_place(place)?, degree.min(line_len - first)))))
    }
}

impl fmt::Display for Rlwe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "N = {}, q = 2^{}", self.0.degree(), self.0.log_q())
    }
}

impl Family for Rlwe {
    fn scheme(&self, exact: bool) -> Scheme {
        if exact { Scheme::Bfv } else { Scheme::Ckks }
    }

    fn security(&self, blurred: bool) -> Result<Security> {
        security_of(self.0.degree(), self.0.log_q() + u32::from(blurred))
    }

    fn ring(&self) -> Option<(usize, u32)> {
        Some((self.0.degree(), self.0.log_q()))
    }

    fn flooded_replies(&self, result: Placed) -> Option<u64> {
        Some(flooded_values(&result.shape) / limits::entries(&result.shape))
    }

    fn has_seeds(&self) -> bool {
        true
    }

    fn secret_bytes(&self) -> usize {
        self.0.degree()
    }

    fn public_bytes(&self, keys: &[Key]) -> Result<u64> {
        if keys.contains(&Key::Encryption) {
            PublicKey::size(self.0)
        } else {
            Ok(0)
        }
    }

    fn generate(&self, keys: &[Key]) -> Result<(Box<dyn Secret>, Arc<dyn Public>)> {
        let mut entropy = Entropy::from_os()?;
        let secret = SecretKey::generate(self.0, &mut entropy);
        let encryption = keys
            .contains(&Key::Encryption)
            .then(|| secret.public_key(&mut entropy));
        let bundle = Bundle {
            name: secret.fingerprint(),
            encryption: encryption.transpose()?,
        };
        Ok((Box::new(secret), Arc::new(bundle)))
    }

    fn load_secret(&self, name: Fingerprint, bytes: &[u8]) -> Result<Box<dyn Secret>> {
        Ok(Box::new(SecretKey::from_bytes(self.0, name, bytes)?))
    }

    fn load_public(
        &self,
        keys: &[Key],
        name: Fingerprint,
        bytes: &[u8],
    ) -> Result<Arc<dyn Public>> {
        let encryption = keys
            .contains(&Key::Encryption)
            .then(|| PublicKey::from_bytes(self.0, name, bytes));
        Ok(Arc::new(Bundle {
            name,
            encryption: encryption.transpose()?,
        }))
    }

    fn blocks(&self, matrix: Placed) -> Result<(u64, u64)> {
        let (format, line_len) = self.format(matrix)?;
        let degree = self.0.degree();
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
        if !matrix.layout.has_own_secrets() {
            return Ok((full as u64 + 1, bytes));
        }
        let secrets = OwnSecrets::size(self.0, full + 1, matrix.seeded)?;
        Ok((full as u64 + 2, bytes + secrets))
    }

    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value> {
        let blocks = self.format(matrix)?.1.div_ceil(self.0.degree());
        let secrets = matrix.layout.has_own_secrets().then(|| {
            let bytes = next_block(OwnSecrets::size(self.0, blocks, matrix.seeded)?)?;
            OwnSecrets::from_bytes(self.0, key, blocks, matrix.seeded, &bytes)
        });
        let secrets = secrets.transpose()?;
        let batches = self.block_formats(matrix)?.map(|block| {
            let (format, len) = block?;
            Batch::from_bytes(format, key, len, &next_block(format.bytes(len)?)?)
        });
        let batches = batches.collect::<Result<_>>()?;
        let matrix = EncryptedMatrix::from_blocks(batches, parts(matrix.layout)?.0)?;
        Ok(Arc::new(Lines::new(matrix, secrets)))
    }
}
