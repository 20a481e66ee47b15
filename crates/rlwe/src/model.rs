//! The deviations of the noise modulo a product of primes. `slots::noise` explains them.

use std::f64::consts::FRAC_1_SQRT_2;

use cipherblas_base::limits;
use cipherblas_kernels::pow2;
use cipherblas_ring::sample::ERROR_VARIANCE;

use crate::defence::{COVER_GAIN, Defences, Sanitising, hint_width};
use crate::magnitude::Magnitude;
use crate::noise::{TAIL, flood_width, secret_weight_at};

/// How far a fixed polynomial's squared value at one root may pass its mean. That ratio has an
/// exponential tail, and exp(-52) < 2^-75.
pub const PEAK: f64 = 52.0;

/// The variance of rounding a uniform number to the nearest integer.
const NEAREST_VARIANCE: f64 = 1.0 / 12.0;
/// The largest variance of rounding any number up or down at random.
const RANDOM_VARIANCE: f64 = 0.25;

/// How far the squared norm of a key's errors may pass its mean. From N = 2048 on, it passes this
/// with probability below 2^-67.
const KEY_NORM_PEAK: f64 = 1.5;
/// The share by which a value stays clear of a limit, far above the roundings of `f64` in these
/// estimates.
pub(crate) const MARGIN: f64 = pow2(-20);

// A division by 12 below is the variance of a number that is uniform over one step, such as a
// rounding error or a digit. It stays a division, since 1/12 is not a float and stored plans depend
// on every bit of their bounds.

/// The deviations for one set of parameters at one level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Model {
    degree: f64,
    modulus: Magnitude,
    /// The sum over the digits of (Q_k/P)².
    digit_squares: f64,
    /// The last two digits, from the end.
    last_digits: [f64; 2],
    /// The sum of the squares of all digits but the last.
    earlier_squares: f64,
    defences: Defences,
}

impl Model {
    /// For primes of these sizes, before any are chosen. A digit has as many primes of the `chain`
    /// as there are `special` ones.
    #[doc(hidden)]
    pub fn of_sizes(degree: usize, chain: &[f64], special: &[f64]) -> Self {
        let special_modulus = Magnitude::product(special.iter().copied());
        let mut model = Self {
            degree: degree as f64,
            modulus: Magnitude::ONE,
            digit_squares: 0.0,
            last_digits: [0.0; 2],
            earlier_squares: 0.0,
            defences: Defences::default(),
        };
        for primes in chain.chunks(special.len().max(1)) {
            let digit = Magnitude::product(primes.iter().copied());
            let ratio = digit.over(special_modulus).value();
            let [previous, _] = model.last_digits;
            model.modulus = model.modulus.times(digit);
            model.digit_squares += ratio * ratio;
            model.earlier_squares += previous * previous;
            model.last_digits = [digit.value(), previous];
        }
        model
    }

    /// For ciphertexts one level down, whose keys have the last prime as their special one. It
    /// can be applied twice.
    #[doc(hidden)]
    #[must_use]
    pub fn below_last_prime(&self) -> Self {
        let [last, before] = self.last_digits;
        Self {
            modulus: self.modulus.over(Magnitude::of(last.max(1.0))),
            digit_squares: self.earlier_squares / (last * last),
            last_digits: [before, 0.0],
            earlier_squares: self.earlier_squares - before * before,
            ..*self
        }
    }

    /// For an exact result that is [flooded](crate::slots::PublicKey::flood) before it is shrunk, by
    /// between an eighth and a quarter of the step between its integers.
    #[must_use]
    pub fn flooded(mut self, flooded: bool) -> Self {
        let values = limits::ENTRIES;
        self.defences.sanitising = flooded.then_some(Sanitising::Flood { values });
        self
    }

    /// Whether the result is [flooded](Self::flooded) before it is shrunk.
    pub fn is_flooded(&self) -> bool {
        matches!(self.defences.sanitising, Some(Sanitising::Flood { .. }))
    }

    /// For a result that gets these defences.
    #[must_use]
    #[doc(hidden)]
    pub fn defended(self, defences: Defences) -> Self {
        Self { defences, ..self }
    }

    /// What is done to the result.
    #[doc(hidden)]
    pub fn defences(&self) -> Defences {
        self.defences
    }

    /// About how many times as much a noise that depends on the secret weighs in a decrypted result.
    #[doc(hidden)]
    pub fn blur_gain(&self) -> f64 {
        let budget = self.defences.budget;
        budget.map_or(1.0, |budget| budget.gain(self.degree))
    }

    /// The half step that an exact result needs, if a coefficient has up to this `noise` from its
    /// computation and gets up to `later` from shrinking.
    pub fn half_step(&self, noise: f64, later: f64) -> f64 {
        match self.defences.sanitising {
            None => noise + later,
            Some(Sanitising::Refresh { secrets }) => {
                let width = (COVER_GAIN * noise).max(TAIL * hint_width(self.degree, secrets));
                noise + width + self.clearing() + later
            }
            Some(Sanitising::Flood { values }) => {
                let noise = noise + self.clearing();
                // The flood is at least a quarter of the half step, which must hide the noise. It
                // is at most half of it, which leaves the other half for the noise itself.
                let hides_noise = 4.0 * flood_width(noise, values as f64, self.modulus_bits());
                hides_noise.max(2.0 * (noise + later))
            }
        }
    }

    /// The variance of e·u + e1·s in one coefficient of a fresh encryption of zero.
    pub(crate) fn zero_variance(&self) -> f64 {
        ERROR_VARIANCE * (KEY_NORM_PEAK * self.degree * 2.0 / 3.0 + self.secret_weight())
    }

    /// The deviation that the secret times the roundings of a shrunk mask has in one coefficient, as
    /// a mean over keys.
    pub(crate) fn mask_rounding(&self, kept_bits: [u32; 2]) -> f64 {
        let [step, _] = self.shrunk_steps(kept_bits);
        // A reader rounds once more, back into the ring.
        in_squares([step, 1.0]) * (self.degree * 2.0 / 3.0 * NEAREST_VARIANCE).sqrt()
    }

    /// A bound on what sanitising adds to a coefficient beside its flood: a fresh encryption of
    /// zero, and two roundings in clearing the unused slots.
    pub(crate) fn clearing(&self) -> f64 {
        self.coefficient_bound(self.public_encryption()) + 1.0
    }

    /// A bound on what shrinking adds to a coefficient under BFV.
    pub(crate) fn exact_shrinking(&self, kept_bits: [u32; 2]) -> f64 {
        self.coefficient_bound(self.shrinking_with(kept_bits, NEAREST_VARIANCE))
    }

    /// Whether BFV decrypts rightly, if a coefficient has up to this `noise` and is then shrunk to
    /// these bits. That needs the [half step](Self::half_step) to be below Q/2p.
    pub fn is_exact(&self, noise: f64, kept_bits: [u32; 2], plain_modulus: u64) -> bool {
        let needed = self.half_step(noise, self.exact_shrinking(kept_bits));
        needed * (1.0 + MARGIN) < self.modulus() / (2.0 * plain_modulus as f64)
    }

    /// N.
    pub fn degree(&self) -> f64 {
        self.degree
    }

    /// Q, which is infinite past 1,024 bits.
    pub fn modulus(&self) -> f64 {
        self.modulus.value()
    }

    /// The bits of Q.
    #[doc(hidden)]
    pub fn modulus_bits(&self) -> u32 {
        self.modulus.bits()
    }

    /// The error in the real or the imaginary part of a slot, times the scale. It fails with
    /// probability below 2^-74.
    pub fn slot_bound(&self, deviation: f64) -> f64 {
        TAIL * deviation * FRAC_1_SQRT_2
    }

    /// The error in one coefficient. It fails with probability below 2^-74, and BFV decrypts
    /// rightly while it is below Q/2p.
    pub fn coefficient_bound(&self, deviation: f64) -> f64 {
        TAIL * deviation / self.degree.sqrt()
    }

    /// The deviation for independent coefficients of this variance.
    fn of_variance(&self, variance: f64) -> f64 {
        (self.degree * variance).sqrt()
    }

    /// The largest |s(ζ)|². Its mean is the 2N/3 coefficients that are not zero.
    pub fn secret_square(&self) -> f64 {
        PEAK * self.degree * 2.0 / 3.0
    }

    /// Rounding a plaintext into the ring, which also comes with every sum with a plaintext.
    pub fn encoding(&self) -> f64 {
        self.of_variance(RANDOM_VARIANCE)
    }

    /// A bound on the 2-norm of the [`encoding`](Self::encoding) errors in this many slots. It
    /// fails with probability 2^-75, by the tail bound of Hsu, Kakade and Zhang.
    ///
    /// A plain operand is rounded once for many evaluations, so an input that is computed from
    /// earlier results can line up with its errors. This norm bounds their sum for every input.
    #[doc(hidden)]
    pub fn encoding_norm(&self, slots: f64) -> f64 {
        self.encoding() * (slots.sqrt() + PEAK.sqrt())
    }

    /// What `f64` adds to a slot in encoding or decoding under CKKS, as a share of the largest
    /// slot. An FFT errs by at most 7·log2 N roundings of the slots' 2-norm, and 16 more cover the
    /// scaling around it. That norm is at most √(N/2) times the largest slot.
    pub fn float_share(&self) -> f64 {
        let stages = f64::from((self.degree as usize).ilog2());
        (7.0 * stages + 16.0) * pow2(-53) * (self.degree / 2.0).sqrt()
    }

    /// A fresh secret-key ciphertext, with its encoding.
    pub fn secret_encryption(&self) -> f64 {
        self.of_variance(ERROR_VARIANCE + RANDOM_VARIANCE)
    }

    /// A fresh public-key ciphertext, with its encoding. Its noise is e·v + e1·s + e0.
    pub fn public_encryption(&self) -> f64 {
        self.of_variance(ERROR_VARIANCE * (2.0 * self.secret_square() + 1.0) + RANDOM_VARIANCE)
    }

    /// Rounding both polynomials of a ciphertext, as every division by primes does.
    pub fn rounding(&self) -> f64 {
        self.of_variance((self.secret_square() + 1.0) / 12.0)
    }

    /// The part of a key switch that comes from the key's errors.
    pub fn key_errors(&self) -> f64 {
        self.of_variance(self.digit_squares / 12.0 * PEAK * self.degree * ERROR_VARIANCE)
    }

    /// What an automorphism or a relinearisation adds, hoisted or not.
    pub fn key_switch(&self) -> f64 {
        in_squares([self.key_errors(), self.rounding()])
    }

    /// After a division by `prime`: a rescaling, or a modulus switch under BFV. A modulus switch
    /// under CKKS changes nothing.
    pub fn rescaled(&self, noise: f64, prime: u64) -> f64 {
        in_squares([noise / prime as f64, self.rounding()])
    }

    /// What [`Format::Shrunk`](crate::slots::Format::Shrunk) adds. It holds for BFV too, which rounds its
    /// bodies to the nearest and so adds less.
    pub fn shrinking(&self, kept_bits: [u32; 2]) -> f64 {
        self.shrinking_with(kept_bits, RANDOM_VARIANCE)
    }

    /// The steps that a mask and a body are rounded to.
    fn shrunk_steps(&self, kept_bits: [u32; 2]) -> [f64; 2] {
        kept_bits.map(|bits| {
            self.modulus
                .shifted(-(bits.min(cipherblas_ring::rns::Kept::MOST_BITS) as i32))
                .value()
        })
    }

    fn shrinking_with(&self, kept_bits: [u32; 2], body_variance: f64) -> f64 {
        let [mask_step, body_step] = self.shrunk_steps(kept_bits);
        let mask = mask_step * self.of_variance(self.secret_square() / 12.0);
        let body = body_step * self.of_variance(body_variance);
        in_squares([mask, body, self.rounding()])
    }

    /// Whether no coefficient wraps around under CKKS, if the slots times their scale stay within
    /// this magnitude. No coefficient is larger than the largest slot.
    #[doc(hidden)]
    pub fn holds(&self, magnitude: f64) -> bool {
        magnitude < self.modulus() / 2.0 * (1.0 - MARGIN)
    }

    /// A bound on the number of non-zero coefficients of the secret.
    pub fn secret_weight(&self) -> f64 {
        secret_weight_at(self.degree)
    }

    /// The variance that rounding both polynomials adds to one coefficient.
    pub fn rounding_variance(&self) -> f64 {
        (self.secret_weight() + 1.0) / 12.0
    }

    /// The variance that a key switch adds to one coefficient.
    pub fn switch_variance(&self) -> f64 {
        self.switch_variance_for(ERROR_VARIANCE)
    }

    /// The variance that a key switch adds to one coefficient, for a key whose errors have this
    /// variance.
    pub fn switch_variance_for(&self, key_variance: f64) -> f64 {
        self.digit_squares / 12.0 * KEY_NORM_PEAK * self.degree * key_variance
            + self.rounding_variance()
    }

    /// The deviation that [`Format::Thinned`](crate::slots::Format::Thinned) adds to one coefficient.
    pub fn shrinking_deviation(&self, kept_bits: [u32; 2]) -> f64 {
        let [mask, body] = self.shrunk_steps(kept_bits);
        let parts = [
            mask * self.secret_weight().sqrt(),
            body,
            (self.secret_weight() + 1.0).sqrt(),
        ];
        in_squares(parts) / 12f64.sqrt()
    }

    /// A product under CKKS. Each factor is given as its noise, and its largest slot times its
    /// scale. The noise of a plaintext is that of its [`encoding`](Self::encoding).
    pub fn ckks_product(
        &self,
        (left, left_size): (f64, f64),
        (right, right_size): (f64, f64),
    ) -> f64 {
        left * right_size + right * left_size + PEAK.sqrt() * left * right
    }

    /// A product with any plaintext under BFV, as a deviation for the coefficients' bound.
    pub fn bfv_plain_product(&self, noise: f64, plain_modulus: u64) -> f64 {
        // By Parseval's identity, this is the root mean square of the plaintext's values.
        noise * self.degree.sqrt() * plain_modulus as f64 / 2.0
    }

    /// A product with any plaintext under BFV, as a deviation at every root. A plaintext's value there is at most
    /// N·p/2.
    #[doc(hidden)]
    pub fn bfv_plain_peak(&self, noise: f64, plain_modulus: u64) -> f64 {
        self.degree.sqrt() * self.bfv_plain_product(noise, plain_modulus)
    }

    /// Rounding a message into the ring under BFV. That is not random, so it counts at its worst: 1/2 in each of N
    /// coefficients.
    #[doc(hidden)]
    pub fn bfv_encoding(&self) -> f64 {
        self.degree / 2.0
    }

    /// A fresh ciphertext under either kind of key, with its encoding.
    #[doc(hidden)]
    pub fn encryption(&self, has_public_key: bool) -> f64 {
        if has_public_key {
            self.public_encryption()
        } else {
            self.secret_encryption()
        }
    }

    /// A product of ciphertexts under BFV, before relinearisation.
    pub fn bfv_product(&self, left: f64, right: f64, plain_modulus: u64) -> f64 {
        // Each noise meets p times the other phase over Q, which is about as large as a rounding.
        let plain = plain_modulus as f64;
        let secret = self.secret_square();
        let phase = PEAK.sqrt() * self.rounding();
        let mut noises = PEAK.sqrt() * left * right / self.modulus();
        if noises.is_infinite() {
            // Two noises past 2^512 overflow. Stored plans depend on the order above wherever they do not.
            noises = PEAK.sqrt() * left * (right / self.modulus());
        }
        plain * ((left + right) * phase + noises)
            + self.of_variance((1.0 + secret + secret * secret) / 12.0)
    }
}

/// The deviation of a sum of independent noises.
pub fn in_squares<const COUNT: usize>(deviations: [f64; COUNT]) -> f64 {
    // The squares themselves could pass the range of `f64` at either end.
    let unit = deviations.into_iter().fold(f64::MIN_POSITIVE, f64::max);
    unit * deviations
        .map(|part| (part / unit) * (part / unit))
        .iter()
        .sum::<f64>()
        .sqrt()
}
