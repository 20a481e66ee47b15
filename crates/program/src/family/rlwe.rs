//! RLWE with a power-of-two modulus, and values in the coefficients.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Fingerprint, Progress, Result, Security, limits};
use cipherblas_formula::element::Numbers;
use cipherblas_rlwe::{Batch, Encoding, Entropy, Format, Params, PublicKey, SecretKey};
use cipherblas_rlwe_matmul::{EncryptedMatrix, Orientation};
use ndarray::ArrayView2;

use super::traits::{
    Encrypted, Encrypts, Family, Placed, Public, Secret, Value, downcast, foreign,
};
use crate::scheme::Scheme;
use cipherblas_ir::{KeptBits, Layout, Packing, Scale};
use cipherblas_ir::{Key, Parameters};

/// The values that a flood covers, for a result of this shape. The modulus has too few bits to cover
/// the most that any result has.
pub fn flooded_values(shape: &[usize]) -> u64 {
    limits::entries(shape).max(1 << 20)
}

pub struct Rlwe(pub Params);

/// Looks the parameters up in the security table.
pub fn params(parameters: &Parameters) -> Result<Params> {
    let &Parameters::PowerOfTwo { degree, log_q } = parameters else {
        return Err(foreign());
    };
    Params::new(degree, log_q, Security::default())
}

pub fn layout(packing: Packing, encoding: Encoding, kept_bits: KeptBits, sharing: usize) -> Layout {
    let scale = encoding
        .integer_bits()
        .map_or(Scale::Real(encoding.scale()), |bits| Scale::Integer {
            bits,
        });
    Layout::Coefficients {
        packing,
        scale,
        kept_bits,
        sharing,
    }
}

/// Reverses [`layout`].
pub fn parts(layout: &Layout) -> Result<(Orientation, Encoding, KeptBits)> {
    let &Layout::Coefficients {
        packing,
        scale,
        kept_bits,
        ..
    } = layout
    else {
        return Err(foreign());
    };
    let orientation = match packing {
        Packing::Columns => Orientation::ColumnWise,
        Packing::Rows => Orientation::RowWise,
    };
    let encoding = match scale {
        Scale::Real(scale) => Encoding::real(scale),
        Scale::Integer { bits } => Encoding::integer(bits),
    };
    Ok((orientation, encoding?, kept_bits))
}

fn sharing(layout: &Layout) -> usize {
    if let Layout::Coefficients { sharing, .. } = *layout {
        sharing
    } else {
        1
    }
}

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

    fn security(&self) -> Security {
        self.0.security()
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
        Ok((full as u64 + 1, bytes))
    }

    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value> {
        let batches = self.block_formats(matrix)?.map(|block| {
            let (format, len) = block?;
            Batch::from_bytes(format, key, len, &next_block(format.bytes(len)?)?)
        });
        Ok(Arc::new(EncryptedMatrix::from_blocks(
            batches.collect::<Result<_>>()?,
            parts(matrix.layout)?.0,
        )?))
    }
}

impl Encrypts for SecretKey {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let (lines, encoding, _) = parts(layout)?;
        let entropy = &mut Entropy::from_os()?;
        Ok(Arc::new(match sharing(layout) {
            1 => EncryptedMatrix::encrypt(self, values, lines, encoding, entropy, progress)?,
            _ => EncryptedMatrix::encrypt_shared(self, values, lines, encoding, entropy, progress)?,
        }))
    }
}

impl Secret for SecretKey {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        sink(&self.to_bytes())
    }

    fn decrypt(&self, layout: &Layout, value: &Value, progress: &Progress) -> Result<Numbers> {
        let matrix: &EncryptedMatrix = downcast(value);
        Ok(if layout.is_exact() {
            Numbers::Exact(matrix.decrypt(self, progress)?.into_dyn())
        } else {
            Numbers::Approximate(matrix.decrypt(self, progress)?.into_dyn())
        })
    }
}

#[derive(Debug)]
struct Bundle {
    name: Fingerprint,
    encryption: Option<PublicKey>,
}

/// The key of a plan that was checked to have one.
pub(crate) fn encryption_key(keys: &dyn Public) -> &PublicKey {
    let bundle = (keys as &dyn Any).downcast_ref::<Bundle>();
    bundle
        .and_then(|bundle| bundle.encryption.as_ref())
        .expect("the plan lists this key")
}

impl Encrypts for Bundle {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let (lines, encoding, _) = parts(layout)?;
        let entropy = &mut Entropy::from_os()?;
        let key = encryption_key(self);
        Ok(Arc::new(EncryptedMatrix::encrypt(
            key, values, lines, encoding, entropy, progress,
        )?))
    }
}

impl Public for Bundle {
    fn fingerprint(&self) -> Fingerprint {
        self.name
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.encryption
            .as_ref()
            .map(PublicKey::to_bytes)
            .unwrap_or_default()
    }
}

impl Encrypted for EncryptedMatrix {
    fn key(&self) -> Fingerprint {
        self.blocks()[0].key()
    }

    fn is_seeded(&self) -> bool {
        self.format().is_seeded()
    }

    fn blocks(&self) -> Vec<Vec<&[u8]>> {
        self.blocks()
            .iter()
            .map(|batch| batch.to_bytes().into())
            .collect()
    }
}
