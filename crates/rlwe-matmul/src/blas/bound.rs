//! The error of one product, for every input inside stated bounds.
//!
//! `docs/error-bound.md` derives these terms. Only IEEE 754 operations are used, so that every
//! platform computes the same bound.

use cipherblas_kernels::{Split, pow2};
use cipherblas_rlwe::noise::{self, TAIL};
use cipherblas_rlwe::readout::{Noise, Readout};
use cipherblas_rlwe::slots::noise::in_squares;
use cipherblas_rlwe::{Encoding, Params};

use super::Settings;
use crate::Bounds;
use crate::bounds::stored_bound;

/// The share of the room below 1/2 that the largest result takes. The 2^-20 that it leaves is far
/// above what `f64` adds, so an encoding passes the check in [`error_bound`] however `f64` rounds.
const ROOM_SHARE: f64 = 1.0 - pow2(-20);

/// The sources of error, each as it stands in one entry of the result.
struct Budget {
    /// The deviation of all random noise, as a fraction of the modulus.
    deviation: f64,
    /// Two parts of that: the deviation of an input's errors, and what the secret makes of the
    /// roundings in a mask's GEMM.
    fresh: f64,
    mask_gemm: f64,
    /// The 2-norm of a column of the rounded weights.
    scaled_norm: f64,
    /// Rounding the input and the bias into the ring, at worst, as a fraction of the modulus.
    encoding: f64,
    /// The bound on rounding the weights, in the result's own units.
    weights: f64,
}

impl Budget {
    fn new(params: Params, bounds: &Bounds, settings: &Settings) -> Option<Self> {
        let scale = settings.weight_scale()?;
        let is_valid_width = |bits| (1..=params.log_q()).contains(bits);
        if !settings.kept_bits.iter().all(is_valid_width) {
            return None;
        }
        // Rounding moves each weight by at most 1/2, and by at most its own size. It is done once
        // for many products, so an input can line up with it, and it counts at its worst.
        let root_inner = (bounds.inner as f64).sqrt();
        let is_rounded = !bounds.integer_weights || scale < 1.0;
        let displacement = if is_rounded {
            (root_inner / 2.0).min(bounds.weight_norm * scale)
        } else {
            0.0
        };
        // The 2-norm and the 1-norm of a column of the rounded weights.
        let scaled_norm = bounds.weight_norm * scale + displacement;
        let scaled_sum = scaled_norm * root_inner;

        let fresh = if bounds.public_encryption {
            noise::public_encryption(params)
        } else {
            noise::secret_encryption(params)
        };
        let [mask_variance, body_variance] = settings.gemms.map(|gemms| {
            Split::new(params.log_q(), scaled_sum, gemms)
                .rounding_variance(bounds.inner, scaled_norm)
        });
        // A rounding grows with its partial sum. Over a mask's many coefficients those sums
        // average out, but an entry has one body coefficient, so its sums are taken at the tail.
        let gemm = noise::secret_weight(params) * mask_variance + TAIL * TAIL * body_variance;
        let variance =
            fresh * scaled_norm * scaled_norm + gemm + noise::shrinking(params, settings.kept_bits);

        // A value is cut off at the end of its word, and then rounded to the modulus.
        let word_bits = if params.is_wide() {
            u128::BITS
        } else {
            u64::BITS
        };
        let per_value = pow2(-(params.log_q() as i32) - 1) + pow2(-(word_bits as i32));
        Some(Self {
            deviation: variance.sqrt(),
            fresh: fresh.sqrt(),
            mask_gemm: (noise::secret_weight(params) * mask_variance).sqrt(),
            scaled_norm,
            // The weights multiply the errors of the input, and the bias adds one more.
            encoding: per_value * (scaled_sum + 1.0),
            weights: bounds.input_norm * displacement / scale,
        })
    }

    /// The bound on everything that scales with the modulus, for reals.
    fn real_noise(&self) -> f64 {
        TAIL * self.deviation + self.encoding
    }
}

/// A bound on the deviation of the random noise in one entry, as a fraction of the modulus.
pub fn noise_deviation(params: Params, bounds: &Bounds, settings: &Settings) -> Option<f64> {
    Budget::new(params, bounds, settings).map(|budget| budget.deviation)
}

/// The finest real encoding of the input under which no result wraps, if the noise leaves one.
pub fn real_encoding(params: Params, bounds: &Bounds, settings: &Settings) -> Option<Encoding> {
    let budget = Budget::new(params, bounds, settings)?;
    let room = (0.5 - budget.real_noise()) * ROOM_SHARE;
    let result_scale = room / (bounds.largest_result() + budget.weights);
    let scale = result_scale / settings.weight_scale()?;
    let encoding = (scale > 0.0).then(|| Encoding::real(scale).ok())??;
    Some(encoding.with_norm(bounds.input_norm))
}

/// The narrowest integer encoding that holds every result, if 64 bits are enough.
pub fn integer_encoding(bounds: &Bounds) -> Option<Encoding> {
    let bits = (1..=i64::BITS).find(|&bits| bounds.largest_result() < pow2(bits as i32 - 1))?;
    Some(Encoding::integer(bits).ok()?.with_norm(bounds.input_norm))
}

/// The noise of a product of a fresh input in this `encoding`, before it is shrunk, and how that is
/// decrypted. `None` means that the input would wrap around, or that integers would be rounded.
pub fn result_noise(
    params: Params,
    bounds: &Bounds,
    settings: &Settings,
    encoding: Encoding,
) -> Option<(Readout, Noise)> {
    let unshrunk = Settings {
        kept_bits: [params.log_q(); 2],
        ..*settings
    };
    let budget = Budget::new(params, bounds, &unshrunk)?;
    let readout = Readout::PowerOfTwo {
        params,
        encoding: encoding.scaled(settings.weight_scale_log2).ok()?,
    };
    let scale = readout.scale();
    let drift = if readout.is_exact() {
        // Integers enter the ring without rounding, so only the random noise is left.
        (bounds.integer_weights && settings.weight_scale_log2 == 0).then_some(0.0)?
    } else {
        budget.encoding / scale + budget.weights
    };
    let mut noise = Noise::new(budget.deviation / scale, drift, bounds.largest_result());
    noise.keyed = in_squares([budget.mask_gemm, budget.fresh * budget.scaled_norm]) / scale;
    (bounds.input_norm * encoding.scale() < 0.5).then_some((readout, noise))
}

/// The [noise of a product](result_noise) whose input is under secrets of its own. The weights have
/// this many `outputs`, and perhaps a `spectral_norm`.
///
/// All columns of the result show the same errors of the input. So what counts for those is the most
/// that the weights stretch them, which is usually far less than the sum over the columns.
#[doc(hidden)]
pub fn request_noise(
    params: Params,
    bounds: &Bounds,
    settings: &Settings,
    encoding: Encoding,
    outputs: usize,
    spectral_norm: Option<f64>,
) -> Option<(Readout, Noise)> {
    let (readout, mut noise) = result_noise(params, bounds, settings, encoding)?;
    let budget = Budget::new(params, bounds, settings)?;
    // Rounding moves each weight by at most 1/2, and no spectral norm passes the Frobenius norm.
    let rounding = (bounds.inner as f64 * outputs as f64).sqrt() / 2.0;
    let declared = spectral_norm.unwrap_or(f64::INFINITY) * settings.weight_scale()? + rounding;
    let stretch = declared.min(budget.scaled_norm * (outputs as f64).sqrt());
    noise.keyed = budget.mask_gemm / readout.scale();
    noise.stretched = budget.fresh * stretch / readout.scale();
    Some((readout, noise))
}

/// The largest error in a product of a fresh input in this `encoding`. It holds for all entries
/// at once, except with probability 2^-40, and is 0 for integers.
///
/// `None` means that nothing can be promised: a value could wrap, or an integer could be wrong.
pub fn error_bound(
    params: Params,
    bounds: &Bounds,
    settings: &Settings,
    encoding: Encoding,
) -> Option<f64> {
    stored_bound(
        result_noise(params, bounds, settings, encoding),
        settings.kept_bits,
    )
}
