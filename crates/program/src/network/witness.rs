//! Witnesses, which prove to the client that the values of a row stayed in their range.
//!
//! No term of S = Σ T_d(u)² is negative. So a small S bounds each |u|, and more tightly the larger d is. But a large d
//! would wrap around the modulus for an outlier, and could then look small. So each witness of a cascade has only the
//! degree that the bound from the one before it allows.

use cipherblas_base::Result;
use cipherblas_formula::magnitude::NORM_SLACK;
use cipherblas_rlwe::levelled::noise::PRODUCT_TAIL;

use super::facts::Facts;
use super::reach::Sizes;
use super::sending::{Outgoing, Sent};
use super::settings::Watch;
use crate::family::real::Geometry;
use crate::operation::require;
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_circuits::ckks::circuit::{Builder, Circuit};

const MOST_DOUBLINGS: u32 = 12;

#[derive(Clone, Debug)]
pub struct Witness {
    /// The value of the watch's circuit whose squares it sums.
    pub value: usize,
    /// The deviation of the noise that hides it.
    pub cover: f64,
    pub outgoing: Outgoing,
    pub sent: Sent,
    /// The largest decrypted value that passes.
    pub threshold: f64,
    /// log2 of its degree.
    pub(super) doublings: u32,
    /// The circuit's error, as a share of a value.
    share: f64,
    /// How far an entry can be from the centre before this witness, in radii of the watched range.
    pub(super) farthest: f64,
}

impl Witness {
    /// A bound on the root of the true sum, if this `value` is decrypted.
    pub(super) fn root_for(&self, value: f64) -> f64 {
        (value + self.sent.error).sqrt() * NORM_SLACK
    }

    /// The radii of the watched range that each entry is then within.
    pub(super) fn radius_for(&self, value: f64) -> f64 {
        verified_radius(
            (self.root_for(value) + self.share) / (1.0 - self.share),
            self.doublings,
        ) * NORM_SLACK
    }
}

/// The largest |T_d| within ±`radius`, for d = 2^`doublings`. It counts as at least 1.
pub fn chebyshev_at(radius: f64, doublings: u32) -> f64 {
    (0..doublings).fold(radius.max(1.0), |value, _| 2.0 * value * value - 1.0)
}

/// The largest |u| for which |T_d(u)| is at most `bound`.
pub fn verified_radius(bound: f64, doublings: u32) -> f64 {
    (0..doublings).fold(bound, |bound, _| ((bound + 1.0) / 2.0).sqrt())
}

/// One watched layer.
pub(super) struct Watching<'a> {
    pub(super) chain: &'a Chain,
    pub(super) geometry: Geometry,
    pub(super) span: usize,
    pub(super) watch: &'a Watch,
    /// The deviation in an entry that blurs are sized for.
    pub(super) blurred_noise: f64,
}

impl Watching<'_> {
    /// The circuit and the witnesses for a layer with these `facts`, which they then narrow. `send` finishes each witness.
    pub(super) fn check(
        &self,
        facts: &mut Facts,
        send: &mut dyn FnMut(&Outgoing) -> Result<Sent>,
    ) -> Result<(Circuit, Vec<Witness>)> {
        let Watch {
            range,
            limit,
            doublings,
            cover,
            limbs,
            scale,
        } = self.watch;
        let is_rising = doublings.is_sorted_by(|one, other| one < other)
            && doublings.last().is_some_and(|&last| last <= MOST_DOUBLINGS);
        require(
            is_rising
                && (1..=facts.limbs).contains(limbs)
                && limit.is_normal()
                && *limit > 0.0
                && (0.0..=16.0 * limit).contains(cover),
        )?;
        let mut builder = Builder::new(self.chain, *limbs, facts.scale, *range)?;
        let mut witnesses = Vec::new();
        let mut value = 1;
        for doubling in 0..=doublings[doublings.len() - 1] {
            if doubling > 0 {
                let own = builder.known[value];
                let comes_down = |&drops: &usize| {
                    own.scale * own.scale / self.chain.divisor(own.limbs, drops) <= *scale
                };
                let drops = (0..own.limbs).find(comes_down).unwrap_or(own.limbs);
                value = builder.push_chebyshev([value; 2], None, *scale, [own.limbs, drops])?;
            }
            if doublings.contains(&doubling) {
                witnesses.push(self.witness(&builder, value, doubling, facts, send)?);
            }
        }
        Ok((builder.circuit, witnesses))
    }

    fn witness(
        &self,
        builder: &Builder,
        value: usize,
        doublings: u32,
        facts: &mut Facts,
        send: &mut dyn FnMut(&Outgoing) -> Result<Sent>,
    ) -> Result<Witness> {
        let &Watch {
            range: [low, high],
            limit,
            cover,
            ..
        } = self.watch;
        let centre = low.midpoint(high);
        let radius = (high - low) / 2.0;
        let slots = self.geometry.slots(self.span);
        let period = self.geometry.period(self.span);
        // Past ±1, |T_2d| is at least T_d², so the circuit's error stays this share of the value.
        let own = builder.known[value];
        let share = own.error;
        require(share < 0.25)?;
        let growth = (1.0 + share) * (1.0 + share);

        let farthest = f64::max(facts.range[1] - centre, centre - facts.range[0]) / radius;
        let peak = chebyshev_at(farthest, doublings);
        let by_norm = (facts.value.norm + centre.abs() * (slots as f64).sqrt()) / radius
            + share * (slots as f64).sqrt();
        let largest = f64::min(
            slots as f64 * peak * peak,
            if doublings == 0 {
                by_norm * by_norm
            } else {
                f64::INFINITY
            },
        );
        let honest = growth * limit + 4.0 * share * slots as f64;
        let scale = own.scale * own.scale;
        // Each fold doubles the noise before it, and adds a key switch.
        let noise = 2.0 * period as f64 * self.chain.lowering(own.limbs, 0, true) / scale;
        // The slope of T_d is at most d².
        let of_entries =
            f64::from(1 << (2 * doublings)) * self.blurred_noise / radius + builder.keyed(value);
        let outgoing = Outgoing {
            limbs: own.limbs,
            scale,
            // A slot that is no witness sums parts of two rows.
            magnitude: 2.0 * growth * largest.max(limit),
            expected: 2.0 * honest,
            error: PRODUCT_TAIL * noise + 4.0 * f64::EPSILON * honest,
            keyed: noise + 2.0 * (limit * slots as f64).sqrt() * of_entries,
            junk: 2.0 * honest,
            cover,
            period,
        };
        let sent = send(&outgoing)?;
        let threshold = honest + sent.error;

        let witness = Witness {
            value,
            cover,
            outgoing,
            sent,
            threshold,
            doublings,
            share,
            farthest,
        };
        let verified = radius * witness.radius_for(threshold);
        facts.narrow([centre - verified, centre + verified], slots);
        if doublings == 0 {
            let spread = Sizes::uniform(centre.abs() + 2.0 * share * radius, slots);
            facts.value = facts.value.tightest(
                Sizes::of_norm(radius * witness.root_for(threshold) / (1.0 - share)).plus(spread),
            );
        }
        Ok(witness)
    }
}
