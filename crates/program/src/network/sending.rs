//! What a network's reply adds to the result and to each witness: covers, a fresh mask, shrinking and the client's blur.

use cipherblas_base::Result;
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_formula::magnitude::{NORM_SLACK, power_of_two};
use cipherblas_ir::{KeptBits, Stored};
use cipherblas_rlwe::defence::{COVER_GAIN, Defences};
use cipherblas_rlwe::levelled::Ring;
use cipherblas_rlwe::levelled::noise::PRODUCT_TAIL;
use cipherblas_rlwe::noise::TAIL;
use cipherblas_rlwe::slots::noise::in_squares;

use super::settings::Sending;
use crate::operation::require;
use crate::value::overflow;

/// The share of its error that a reply keeps for decoding beside an outlier.
const OUTLIER_SHARE: f64 = 1.0 / 256.0;

/// Ciphertexts that have been computed.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing {
    pub limbs: usize,
    pub scale: f64,
    /// A bound on every slot, and one that holds if no row is refused.
    pub magnitude: f64,
    pub expected: f64,
    pub error: f64,
    /// The deviation of all that depends on secrets.
    pub keyed: f64,
    /// The most that a slot which is no entry can reveal.
    pub junk: f64,
    /// The deviation of the noise that hides the entries themselves, in a protected reply.
    pub cover: f64,
    /// The slots after which a value that is the same in all rows repeats.
    pub period: usize,
}

/// The form and the errors of [`Outgoing`] ciphertexts, once they are in a reply.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub stored: Stored,
    pub lift: f64,
    /// A bound on the error of a decrypted entry.
    pub error: f64,
    /// The deviation of the part of it that the reply adds.
    pub added: f64,
    /// The deviation of the client's blur in each coefficient.
    pub blur: Option<f64>,
    pub is_protected: bool,
    /// The deviation of the cover in each slot that is no entry.
    pub wide_cover: f64,
    /// A bound on every decrypted slot, if no row is refused.
    pub peak: f64,
    /// A bound on every coefficient, over the scale.
    pub room: f64,
    /// What the magnitudes of slots that are past their bound may add up to, before a coefficient could wrap around.
    pub(super) spare: f64,
    /// The largest slot beside which the others still decode within their error.
    pub(super) largest_decoded: f64,
}

impl Outgoing {
    /// # Errors
    ///
    /// It refuses a `sending` that these ciphertexts cannot have.
    pub fn sent(&self, sending: Sending, chain: &Chain, defences: Defences) -> Result<Sent> {
        let Sending { limbs, lift, bits } = sending;
        let has_bits = [bits.mask, bits.body]
            .iter()
            .all(|own| (1..=KeptBits::WIDEST.mask).contains(own));
        require(
            (1..=self.limbs).contains(&limbs) && lift >= 1.0 && lift.fract() == 0.0 && has_bits,
        )?;
        let noise = chain.noise();
        let scale = self.scale * lift;
        let is_protected = f64::from(defences.sanitising.is_some());
        let wide_cover = is_protected * COVER_GAIN * self.junk;
        let cover = is_protected * self.cover;
        let blinding = is_protected * noise.blinding() / scale;
        let hint = is_protected * noise.of_variance(noise.hint_width() * noise.hint_width() + 0.25)
            / scale;

        // A reader rounds once more, back into the ring.
        let [of_mask, of_body] = [bits.mask, bits.body]
            .map(|own| (chain.divisor(limbs, limbs) * power_of_two(-(own as i32)) + 1.0) / scale);
        let mask = of_mask * noise.mask_rounding();
        let body = of_body * noise.of_variance(1.0 / 12.0);
        let blur = defences.budget.map(|budget| {
            budget.gain(chain.degree as f64) * in_squares([self.keyed, blinding, mask])
        });
        let gaussian = in_squares([cover, hint, body, blur.unwrap_or(0.0)]);
        let random = PRODUCT_TAIL * (blinding + mask) + TAIL * gaussian;
        // Zero weights leave a body that is not uniform, so that its roundings can add up.
        let aligned = (1.0 - is_protected) * self.period as f64 * of_body;

        let peak = self.expected + TAIL * wide_cover + random + aligned;
        let low_bits =
            4.0 * chain.degree as f64 * power_of_two(-(Ring::COVER_BITS as i32)) * wide_cover;
        let error = (self.error + random + aligned + 2.0 * noise.float_share() * peak + low_bits)
            * NORM_SLACK;
        let room =
            (self.magnitude + random + aligned + TAIL * wide_cover / (chain.degree as f64).sqrt())
                * NORM_SLACK;
        Ok(Sent {
            stored: Stored {
                limbs,
                scale,
                kept_bits: Some(bits),
            },
            lift,
            error: (1.0 + OUTLIER_SHARE) * error,
            added: in_squares([blinding, mask, gaussian]),
            blur: blur.map(|blur| blur * scale / noise.of_variance(1.0)),
            is_protected: defences.sanitising.is_some(),
            wide_cover,
            peak: peak * NORM_SLACK,
            room,
            spare: chain.degree as f64 * (chain.divisor(limbs, limbs) / (2.0 * scale) - room),
            largest_decoded: OUTLIER_SHARE * error / (2.0 * noise.float_share()),
        })
    }
}

impl Sent {
    /// Refuses ciphertexts that could wrap around their modulus.
    pub fn check_room(&self, chain: &Chain) -> Result<()> {
        let Stored { limbs, scale, .. } = self.stored;
        let modulus = chain.divisor(limbs, limbs);
        if self.room * scale < modulus / 2.0 && modulus < power_of_two(900) {
            Ok(())
        } else {
            Err(overflow())
        }
    }
}
