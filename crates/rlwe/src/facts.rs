//! What is known of the values in ciphertexts modulo a power of two.

use cipherblas_base::{Error, Result};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::defence::Budget;
use crate::readout::{Noise, Readout};
use crate::usefulness::{coarse, lacking_bits, useful_error};
use crate::{Encoding, Params, noise};

/// A norm may pass its limit by this factor, for the roundings in computing it.
const NORM_SLACK: f64 = 1.0 + 1e-9;

/// The share of its room that a reply's bound may state. What it leaves is far above the roundings of `f64`.
const ROOM_SHARE: f64 = 1.0 - 1e-6;

/// How some ciphertexts came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Origin {
    SecretKey,
    PublicKey,
    /// A result whose masks may tell how it was computed.
    Product,
    /// A result that has been protected.
    Reply,
}

/// All figures are in the units of the values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// The largest magnitude of a value.
    pub limit: f64,
    /// The largest 2-norm of the values at one place in all ciphertexts.
    pub norm: f64,
    /// That of the random error.
    pub deviation: f64,
    /// A bound on the rest of the error.
    pub drift: f64,
    /// The error that a decrypted result may have.
    pub tolerance: Option<f64>,
    /// How they came to be.
    pub origin: Origin,
}

/// The refusal to write a computed result as it is.
pub(crate) fn unprotected() -> Error {
    Error::Invalid(
        "this is a computed result, from which the key's holder could learn the other operands; call `write_reply_to`, or \
         `write_unprotected_to` if those are public or the file stays with the server"
            .into(),
    )
}

impl Facts {
    /// Those of an encryption of these `values`, unless they break what the `encoding` declares.
    pub(crate) fn of_fresh(
        params: Params,
        encoding: Encoding,
        values: ArrayView2<f64>,
        origin: Origin,
    ) -> Result<Option<Self>> {
        let Some(declared) = encoding.declared else {
            return Ok(None);
        };
        let scale = encoding.scale();
        let is_exact = encoding.integer_bits().is_some();
        let room = if is_exact {
            (0.5 / scale).next_down().floor()
        } else {
            0.25 / scale
        };
        let limit = declared.limit.or(declared.norm).unwrap_or(room);
        let norm = declared
            .norm
            .unwrap_or(f64::INFINITY)
            .min(limit * (values.ncols() as f64).sqrt());
        let is_within = |limit: f64| values.fold(true, |all, value| all & (value.abs() <= limit));
        let has_norm = |norm: f64| {
            values.outer_iter().fold(true, |all, row| {
                all & (row.dot(&row).sqrt() <= norm * NORM_SLACK)
            })
        };
        if !is_within(limit) {
            return Err(Error::out_of_bounds(format!(
                "a value is not finite, or is past the limit of {limit:e}; declare a higher one with `Encoding::with_limit`, or take a coarser encoding"
            )));
        }
        if let Some(norm) = declared.norm.filter(|&norm| !has_norm(norm)) {
            return Err(Error::out_of_bounds(format!(
                "a line has a 2-norm above the declared {norm:e}; declare a higher one"
            )));
        }
        let variance = if origin == Origin::PublicKey {
            noise::public_encryption(params)
        } else {
            noise::secret_encryption(params)
        };
        // Reals are cut off at the end of their word, and then rounded to the modulus.
        let drift = if is_exact {
            0.0
        } else {
            2.0 * 0.5f64.powi(params.log_q() as i32) / scale
        };
        let facts = Self {
            limit,
            norm,
            deviation: variance.sqrt() / scale,
            drift,
            tolerance: declared.tolerance,
            origin,
        };
        facts
            .admit(Readout::PowerOfTwo { params, encoding })
            .map(Some)
    }

    fn noise(&self) -> Noise {
        Noise::new(self.deviation, self.drift, self.limit)
    }

    /// The bound on each decrypted value, and the width of its blur if it has one. Reals that may be shown get a blur.
    pub fn decryption(&self, readout: Readout, may_be_shown: bool) -> (f64, Option<f64>) {
        let blurred = (may_be_shown && !readout.is_exact())
            .then(|| readout.blurred(self.noise(), Budget::Key));
        let noise = blurred.map_or(self.noise(), |(noise, _)| noise);
        (
            readout.bound(noise).unwrap_or(f64::INFINITY),
            blurred.map(|(_, width)| width),
        )
    }

    /// The error that decrypting accepts.
    pub(crate) fn allowed_error(&self) -> f64 {
        self.tolerance.unwrap_or(useful_error(self.limit, 1.0))
    }

    /// How often the values can still double.
    pub fn bits_left(&self, readout: Readout) -> f64 {
        (0.5 / readout.scale() / (self.limit + readout.worst(self.noise()))).log2()
    }

    /// These facts, unless such values could wrap around or drown in their noise.
    pub fn admit(self, readout: Readout) -> Result<Self> {
        const REMEDY: &str = "`blas::Product` chooses parameters that serve";
        let capacity = 0.5 / readout.scale();
        let error = readout.worst(self.noise());
        let allowed = if readout.is_exact() {
            0.5
        } else {
            self.allowed_error()
        };
        if self.decryption(readout, false).0 <= allowed {
            return Ok(self);
        }
        Err(Error::Limit(if self.limit >= capacity || error < allowed {
            format!(
                "out of room: values could reach {:.3e}, but only {capacity:.3e} fits here. Declare a lower limit with \
                 `Encoding::with_limit`, or leave {} more bits above the values; {REMEDY}",
                self.limit + error,
                lacking_bits(self.limit + error, capacity)
            )
        } else {
            format!(
                "too much noise: the error could reach {error:.1e}, and {allowed:.1e} is allowed. The scales need {} more \
                 bits, and the modulus with them; {REMEDY}",
                lacking_bits(error, allowed)
            )
        }))
    }

    /// Those of a reply whose masks this many `secrets` share, and the width of its fresh error. The figures of a
    /// product come from its weights, so they are made coarse.
    pub fn protected(&self, readout: Readout, secrets: usize) -> Result<(Self, f64)> {
        let before = Noise::new(coarse(self.deviation), coarse(self.drift), self.limit);
        let (noise, widths) = readout.refreshed(before, secrets);
        let reply = Self {
            deviation: noise.deviation,
            drift: noise.drift,
            origin: Origin::Reply,
            ..*self
        };
        let reply = reply.admit(readout).map_err(|cause| {
            Error::Limit(format!("this reply cannot be protected; call `write_unprotected_to` if the weights are public. The cause is {cause}"))
        })?;

        // The bound is raised to a power of two, or as far as leaves room for the error.
        let noises = [readout.blurred(reply.noise(), Budget::Key).0, reply.noise()];
        let rooms = noises.map(|noise| ROOM_SHARE * (0.5 / readout.scale() - readout.worst(noise)));
        let room = rooms
            .into_iter()
            .find(|&room| room >= self.limit)
            .unwrap_or(self.limit);
        Ok((
            Self {
                limit: coarse(self.limit).min(room),
                norm: f64::INFINITY,
                ..reply
            },
            widths.error_width,
        ))
    }
}
