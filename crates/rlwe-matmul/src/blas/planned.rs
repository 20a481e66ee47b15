//! CP-MM that chooses its own ring, scales and number of GEMMs.

use std::io::{Read, Write};

use cipherblas_base::standalone::ObjectType;
use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result, Security};
use cipherblas_rlwe::readout::Readout;
use cipherblas_rlwe::usefulness::coarse;
use cipherblas_rlwe::{Encoding, EncryptionKey, Facts, Format, Origin, Params};
use ndarray::{ArrayView1, ArrayView2, Axis};

use super::{Settings, Weights, cp_mm, facts, integer_encoding};
use crate::{Bounds, EncryptedMatrix, Orientation};

const FILE: ObjectType = ObjectType::public("the input format of a product");

/// The most GEMMs for a mask. Each makes some twenty more of its 128 bits exact.
const MOST_GEMMS: u32 = 8;

/// The share of the modulus that the largest result of reals takes. Values wrap around at 1/2.
const RESULT_SHARE: f64 = 0.4;

/// What a client needs in order to encrypt for a [`Product`]. Of the weights, it shows only their number of rows and
/// their largest column norm, to a power of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InputFormat {
    params: Params,
    encoding: Encoding,
    limit: f64,
    /// `None` for exact integers.
    tolerance: Option<f64>,
}

impl InputFormat {
    /// The parameters to make a key with.
    pub fn params(&self) -> Params {
        self.params
    }

    /// Encrypts a matrix with any number of rows, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfBounds`] for a value past the limit, and [`Error::Mismatch`] for a key with other parameters.
    pub fn encrypt(
        &self,
        key: &dyn EncryptionKey,
        values: ArrayView2<f64>,
    ) -> Result<EncryptedMatrix> {
        if key.params() != self.params {
            return Err(Error::Mismatch(
                "this key has other parameters; make one with `InputFormat::params`".into(),
            ));
        }
        let limited = self.encoding.with_limit(self.limit);
        let encoding = self
            .tolerance
            .map_or(limited, |tolerance| limited.with_tolerance(tolerance));
        EncryptedMatrix::encrypt(
            key,
            values,
            Orientation::ColumnWise,
            encoding,
            &mut Entropy::from_os()?,
            &Progress::new(),
        )
    }

    /// Writes it, for a client.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        let mut writer = self.params.writer(sink, FILE, Fingerprint::NONE)?;
        writer.value(&(
            self.encoding.scale(),
            self.encoding.integer_bits(),
            self.limit,
            self.tolerance,
        ))?;
        writer.finish(&[])
    }

    /// Reverses [`write_to`](Self::write_to). It refuses a file that is damaged or of another kind.
    pub fn read_from(source: impl Read) -> Result<Self> {
        let (params, mut reader) = Params::reader(source, FILE)?;
        let (scale, integer_bits, limit, tolerance): (f64, Option<u32>, f64, Option<f64>) =
            reader.value()?;
        reader.finish(0)?;
        let encoding = integer_bits.map_or(Encoding::real(scale), Encoding::integer)?;
        Ok(Self {
            params,
            encoding,
            limit,
            tolerance,
        })
    }
}

/// An encrypted matrix times plain weights, by GEMM, at 128 bits of security.
///
/// It takes the smallest ring and the fewest GEMMs that leave room to encrypt with a public key, to protect the reply
/// and to show the result.
#[derive(Debug)]
pub struct Product {
    input: InputFormat,
    weights: Weights,
}

impl Product {
    /// For inputs up to `limit` in magnitude, and results that err by at most `tolerance`.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if no ring meets that tolerance, and [`Error::Invalid`] for empty weights or a limit that is not
    /// positive.
    pub fn reals(weights: ArrayView2<f64>, limit: f64, tolerance: f64) -> Result<Self> {
        Self::new(weights, limit, Some(tolerance))
    }

    /// For integer inputs up to `limit` in magnitude, and exact results. Inputs are given as whole floats, and results
    /// decrypt to `i64`.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if a result could pass what a ring holds exactly.
    pub fn integers(weights: ArrayView2<i32>, limit: u32) -> Result<Self> {
        Self::new(weights.mapv(f64::from).view(), limit.into(), None)
    }

    fn new(weights: ArrayView2<f64>, limit: f64, tolerance: Option<f64>) -> Result<Self> {
        if let Some(number) = [limit]
            .into_iter()
            .chain(tolerance)
            .find(|number| !(1e-100..=1e100).contains(number))
        {
            return Err(Error::Invalid(format!(
                "a limit or a tolerance lies in 1e-100..1e100, and {number:?} does not"
            )));
        }
        if weights.is_empty() || !weights.iter().all(|weight| weight.abs() <= 1e100) {
            return Err(Error::Invalid(
                "the weights are empty, or one is not finite".into(),
            ));
        }
        let norm = weights
            .columns()
            .into_iter()
            .map(|column| column.dot(&column))
            .fold(0.0, f64::max)
            .sqrt();
        let inner = weights.nrows();
        let norm = if norm > 0.0 { coarse(norm) } else { 1.0 };
        let mut bounds = Bounds::new(inner, limit * (inner as f64).sqrt(), norm);
        bounds.integer_weights = tolerance.is_none();
        bounds.public_encryption = true;
        // A bias may be as large as the product.
        bounds.bias = bounds.largest_result();

        let (input, settings) = choose(&bounds, limit, tolerance).ok_or_else(|| {
            Error::Limit(format!(
                "no ring holds results up to {:.1e} at this precision; lower the limit, or {} tolerance",
                bounds.bias,
                if tolerance.is_some() { "raise the" } else { "take reals with a" }
            ))
        })?;
        Ok(Self {
            input,
            weights: Weights::right(weights, settings)?,
        })
    }

    /// Adds `bias` to each row of a result. There is room for one as large as the largest possible product.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] unless it has an entry for each column of the weights.
    pub fn with_bias(self, bias: ArrayView1<f64>) -> Result<Self> {
        Ok(Self {
            weights: self.weights.with_bias(bias.insert_axis(Axis(0)))?,
            ..self
        })
    }

    /// What a client needs in order to encrypt for it.
    pub fn input(&self) -> &InputFormat {
        &self.input
    }

    /// `x` times the weights, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the inner dimensions differ, and [`Error::Limit`] if `x` has no room for this product.
    pub fn multiply(&self, x: &EncryptedMatrix) -> Result<EncryptedMatrix> {
        cp_mm(x, &self.weights, &Progress::new())
    }
}

/// The first settings that serve, from the smallest ring, the narrowest word and the fewest GEMMs.
fn choose(bounds: &Bounds, limit: f64, tolerance: Option<f64>) -> Option<(InputFormat, Settings)> {
    // One bit is kept in hand, so that results may be shown.
    let sizes = Params::largest(Security::Bits128).flat_map(|(degree, bits)| {
        [(bits - 1).min(u64::BITS), bits - 1].map(|bits| (degree, bits))
    });
    let unit_scale = -(bounds.weight_norm.log2() as i32);
    let scales = if tolerance.is_some() {
        unit_scale..=unit_scale + 52
    } else {
        0..=0
    };
    for params in
        sizes.filter_map(|(degree, bits)| Params::new(degree, bits, Security::Bits128).ok())
    {
        for gemms in (1..=MOST_GEMMS).flat_map(|body| [[body, body], [body + 1, body]]) {
            let attempt = |scale: i32| {
                let settings = Settings {
                    gemms,
                    ..Settings::new(params, scale)
                };
                let encoding = match tolerance {
                    Some(_) => Encoding::real(
                        RESULT_SHARE / bounds.largest_result() / settings.weight_scale()?,
                    )
                    .ok()?,
                    None => integer_encoding(bounds)?,
                };
                let input = Facts {
                    limit,
                    norm: bounds.input_norm,
                    deviation: 0.0,
                    drift: 0.0,
                    tolerance,
                    origin: Origin::PublicKey,
                };
                let product = facts::derive(
                    &Format::seeded(params, encoding, 1).ok()?,
                    &[input],
                    bounds,
                    &settings,
                )
                .ok()?;
                let readout = Readout::PowerOfTwo {
                    params,
                    encoding: encoding.scaled(scale).ok()?,
                };
                facts::serves(&product, readout).then_some((
                    InputFormat {
                        params,
                        encoding,
                        limit,
                        tolerance,
                    },
                    settings,
                ))
            };
            if let Some(found) = scales.clone().find_map(attempt) {
                return Some(found);
            }
        }
    }
    None
}
