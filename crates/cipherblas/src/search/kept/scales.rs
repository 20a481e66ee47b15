//! Chooses scales and rescalings under a chain of primes that is given. Under BFV there are none.

use cipherblas_base::Result;
use cipherblas_formula::magnitude::power_of_two;
use cipherblas_ir::ValueId;
use cipherblas_program::ops::tables::Placement;
use cipherblas_program::ops::tables::rescale::Rescale;
use cipherblas_program::ops::tables::scale::Scale;
use cipherblas_program::value::{Errors, Home};
use cipherblas_rlwe::defence::COVER_GAIN;
use cipherblas_rlwe::noise::TAIL;

use super::precision::rescaling_lift;
use super::program::Program;
use crate::search::tables::{RESULT_SHARE, bits};

/// The nearest fraction to `ratio` with the least terms, that misses it by no more than this `share`. It is a convergent
/// of the continued fraction, so its terms have about half the bits of the share.
fn fraction(ratio: f64, share: f64) -> [f64; 2] {
    let mut previous = [1.0, 0.0];
    let mut current = [ratio.floor(), 1.0];
    let mut rest = ratio.fract();
    while rest > 0.0 && (current[0] / current[1] / ratio - 1.0).abs() > share {
        let quotient = rest.recip();
        let next = [0, 1].map(|part| quotient.floor() * current[part] + previous[part]);
        previous = std::mem::replace(&mut current, next);
        rest = quotient.fract();
    }
    current
}

impl Program<'_> {
    fn size_bits(&self, value: ValueId) -> i32 {
        bits(self.node(value).norms.nonzero().magnitude() * self.table(value).scale)
    }

    /// Multiplies a table `by` a whole number, and gives the product this `scale`.
    fn raised(&mut self, value: ValueId, by: f64, scale: f64) -> Result<ValueId> {
        let table = self.table(value);
        if by == 1.0 && scale == table.scale {
            return Ok(value);
        }
        self.push(
            &Scale {
                placement: Placement {
                    node: table.node,
                    spans: table.spans.clone(),
                },
                by,
                scale,
            },
            &[value],
        )
    }

    fn multiplied(&mut self, value: ValueId, by: f64) -> Result<ValueId> {
        self.raised(value, by, self.table(value).scale * by)
    }

    /// Makes a value large enough for a noise of this `deviation`.
    pub(super) fn lifted_above(&mut self, value: ValueId, deviation: f64) -> Result<ValueId> {
        if self.is_exact() || deviation == 0.0 {
            return Ok(value);
        }
        let lacking = self.precision.bits_beside(deviation) - self.size_bits(value);
        self.multiplied(value, power_of_two(lacking.clamp(0, 1000)))
    }

    /// Makes a value ready to be multiplied by another ciphertext.
    pub(super) fn factor(&mut self, mut value: ValueId) -> Result<ValueId> {
        let chain = self.ring.params.chain();
        while let (false, [_, .., prime]) = (
            self.is_exact(),
            &chain[..chain.len() - self.table(value).depth],
        ) {
            let spare = self.size_bits(value) - self.precision.rescaled_bits();
            let Some(lift) = rescaling_lift(spare, bits(*prime as f64)) else {
                break;
            };
            value = self.multiplied(value, power_of_two(lift))?;
            value = self.push(&Rescale, &[value])?;
        }
        Ok(value)
    }

    /// Brings two terms to one scale.
    pub(super) fn matched(&mut self, terms: [ValueId; 2]) -> Result<[ValueId; 2]> {
        let scales = terms.map(|term| self.table(term).scale);
        let high = usize::from(scales[0] < scales[1]);
        let [above, below] = fraction(
            scales[high] / scales[1 - high],
            power_of_two(-self.precision.bits),
        );
        let mut matched = terms;
        matched[high] = self.multiplied(terms[high], below)?;
        matched[1 - high] = self.raised(terms[1 - high], above, scales[high] * below)?;
        Ok(matched)
    }

    /// The scale for a plain factor of this `magnitude`, which is one number in all slots or else a polynomial.
    pub(super) fn plain_scale(&self, magnitude: f64, is_scalar: bool) -> f64 {
        if self.is_exact() {
            return 1.0;
        }
        let rounding = if is_scalar {
            1.0
        } else {
            self.precision.model.encoding()
        };
        power_of_two((self.precision.bits + bits(rounding) - bits(magnitude)).clamp(-1000, 1000))
    }

    /// Makes a reply fill its modulus, so that its top bits are those worth keeping.
    pub(super) fn filled(&mut self, value: ValueId) -> Result<ValueId> {
        let table = self.table(value);
        let Errors::Real(errors) = &table.errors else {
            return Ok(value);
        };
        let model = self.ring.model_at(table.depth);
        let magnitude = self.node(value).norms.nonzero().magnitude();
        let mut room = magnitude;
        if let (Home::Blocks(_), Some(axis), Some(_)) =
            (&table.home, table.row_axis(), model.defences().sanitising)
        {
            let junk = if table.clean >> axis & 1 == 1 {
                0.0
            } else {
                magnitude
            };
            let error = TAIL * errors.noise.magnitude()
                + errors.drift.magnitude()
                + 4.0 * model.float_share() * magnitude;
            room += TAIL * COVER_GAIN * (junk + 2.0 * error) / (model.degree() / 2.0).sqrt();
        }
        self.multiplied(
            value,
            (RESULT_SHARE * model.modulus() / (room * table.scale))
                .floor()
                .max(1.0),
        )
    }
}
