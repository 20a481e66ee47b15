//! The error of one product, for every input inside stated bounds.
//!
//! `docs/error-bound.md` derives these terms. Only IEEE 754 operations are used, so that every
//! platform computes the same bound.

use cipherblas_kernels::{Split, pow2};
use cipherblas_rlwe::noise::{self, TAIL};
use cipherblas_rlwe::{Encoding, Params};

use super::Settings;
use crate::Bounds;

/// The share of the room below 1/2 that the largest result takes. The 2^-20 that it leaves is far
/// above [`FLOAT_SHARE`], so an encoding passes the check in [`error_bound`] however `f64` rounds.
const ROOM_SHARE: f64 = 1.0 - pow2(-20);

/// What `f64` adds, as a share of the largest result. Scaling the input and the bias and decoding
/// the phase take fewer than 16 roundings, and 16·2^-53 = 2^-49.
const FLOAT_SHARE: f64 = pow2(-49);

/// The sources of error, each as it stands in one entry of the result.
struct Budget {
    /// The deviation of all random noise, as a fraction of the modulus.
    deviation: f64,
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
    (scale > 0.0).then(|| Encoding::real(scale).ok())?
}

/// The narrowest integer encoding that holds every result, if 64 bits are enough.
pub fn integer_encoding(bounds: &Bounds) -> Option<Encoding> {
    let bits = (1..=i64::BITS).find(|&bits| bounds.largest_result() < pow2(bits as i32 - 1))?;
    Encoding::integer(bits).ok()
}

/// Whether a product of integers stays exact, and has its noise hidden in this many `values`, if it
/// keeps every bit until it is [flooded](crate::EncryptedMatrix::flooded) to the settings' bits.
pub fn survives_flood(
    params: Params,
    bounds: &Bounds,
    settings: &Settings,
    (encoding, values): (Encoding, f64),
) -> bool {
    if error_bound(params, bounds, settings, encoding) != Some(0.0) {
        return false;
    }
    let unshrunk = Settings {
        kept_bits: [params.log_q(); 2],
        ..*settings
    };
    let Some(deviation) = noise_deviation(params, bounds, &unshrunk) else {
        return false;
    };
    // The flood comes with a fresh encryption of zero.
    let variance = deviation * deviation + noise::public_encryption(params);
    let shrunk_variance = variance + noise::shrinking(params, settings.kept_bits);
    let needed_width = noise::flood_width(variance.sqrt(), values, params.log_q());
    // An integer is right within half a step. The flood takes a quarter, and the noise the other.
    let quarter_step = encoding.scale() / 4.0;
    needed_width.max(TAIL * shrunk_variance.sqrt()) < quarter_step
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
    let budget = Budget::new(params, bounds, settings)?;
    let largest = bounds.largest_result() + budget.weights;
    let result_scale = encoding.scale() * settings.weight_scale()?;
    if bounds.input_norm * encoding.scale() >= 0.5 {
        return None;
    }
    if let Some(bits) = encoding.integer_bits() {
        // Integers enter the ring without rounding, so only the random noise is left.
        let exact = bounds.integer_weights
            && settings.weight_scale_log2 == 0
            && settings.kept_bits.iter().all(|&kept| kept >= bits)
            && largest * result_scale < 0.5
            && TAIL * budget.deviation < result_scale / 2.0;
        return exact.then_some(0.0);
    }
    let floats = FLOAT_SHARE * largest;
    let fits = (largest + floats) * result_scale + budget.real_noise() < 0.5;
    fits.then(|| budget.real_noise() / result_scale + budget.weights + floats)
}
