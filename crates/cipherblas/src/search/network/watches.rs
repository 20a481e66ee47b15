//! Chooses the witnesses of a watched layer, and the primes under which they are computed.

use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_program::network::{Geometry, Watch, chebyshev_at, verified_radius};
use cipherblas_rlwe::defence::{COVER_GAIN, Defences};
use cipherblas_rlwe::noise::TAIL;

use super::ranges::{NORM_COVER, Range, Watched};

/// A witness can be this many times its limit. The client's `f64` then still tells a mild culprit beside the worst.
const DYNAMIC_RANGE: f64 = (1u64 << 34) as f64;
/// The share of a witness's limit that the reply's own noise may take.
pub(super) const REPLY_SHARE: f64 = 0.25;
const MOST_DOUBLINGS: u32 = 12;

/// A watch with no primes yet, and a bound on each of its witnesses.
#[derive(Clone)]
pub(super) struct Cascade {
    pub(super) watch: Watch,
    largest: Vec<f64>,
}

impl Cascade {
    /// `None` if the layer is not watched.
    pub(super) fn new(
        own: &Range,
        geometry: Geometry,
        span: usize,
        defences: Defences,
    ) -> Option<Self> {
        let slots = geometry.slots(span) as f64;
        let is_covered = f64::from(defences.sanitising.is_some());
        let watch = |range, limit, cover, doublings| Watch {
            range,
            limit,
            doublings,
            cover,
            limbs: 0,
            scale: 0.0,
        };
        let range @ [low, high] = match own.watched? {
            Watched::Entries(range) => range,
            Watched::Norm(norm) => {
                let largest = (own.proved.norm / norm).powi(2);
                return Some(Self {
                    watch: watch([-norm, norm], 1.0, is_covered * NORM_COVER, vec![0]),
                    largest: vec![largest],
                });
            }
        };
        let radius = (high - low) / 2.0;
        // The rest of the excess is left for the errors of the witnesses.
        let wanted = 1.0 + (own.radius() / radius - 1.0) * 0.6;
        let root = (slots * (1.1 + 2.0 * (is_covered * TAIL + REPLY_SHARE))).sqrt();
        let last = (0..MOST_DOUBLINGS)
            .find(|&doublings| verified_radius(root, doublings) <= wanted)
            .unwrap_or(MOST_DOUBLINGS);

        let mut farthest = (own.proved.entry + own.centre().abs()) / radius;
        let mut doublings = Vec::<u32>::new();
        let mut largest = Vec::new();
        while doublings.last() != Some(&last) {
            let least = doublings.last().map_or(0, |before| before + 1);
            let fits =
                |&doublings: &u32| chebyshev_at(farthest, doublings).powi(2) <= DYNAMIC_RANGE;
            let next = (least..=last).rfind(fits).unwrap_or(least);
            doublings.push(next);
            largest.push(slots * chebyshev_at(farthest, next).powi(2));
            farthest = farthest.min(verified_radius(root, next) + own.radius() / radius - wanted);
        }
        Some(Self {
            watch: watch(range, slots, is_covered * slots, doublings),
            largest,
        })
    }

    /// The watch under the fewest of these `limbs`, for a layer at this `scale`. `None` if they are too few.
    pub(super) fn placed(
        mut self,
        chain: &Chain,
        limbs: usize,
        scale: f64,
        defences: Defences,
    ) -> Option<Watch> {
        let Watch {
            range: [low, high],
            limit,
            ref doublings,
            ..
        } = self.watch;
        let last = doublings[doublings.len() - 1];
        // Each doubling multiplies the noise by four. It must stay a small share of the witness, even under a blur.
        let hiding = defences
            .budget
            .map_or(0.0, |budget| 64.0 * TAIL * budget.gain(chain.degree as f64));
        let target = chain.noise().rounding() * f64::from(1 << (2 * last)) * hiding.max(8192.0);
        let covers = if defences.sanitising.is_some() {
            4.0 * TAIL * COVER_GAIN * limit / (chain.degree as f64).sqrt()
        } else {
            0.0
        };
        let suffices = |&start: &usize| {
            let mut limbs = start;
            let mut scale = scale * (high - low) / 2.0;
            (0..=last).all(|doubling| {
                if doubling > 0 {
                    let Some(drops) = (0..limbs)
                        .find(|&drops| scale * scale / chain.divisor(limbs, drops) <= target)
                    else {
                        return false;
                    };
                    let lowered = scale * scale / chain.divisor(limbs, drops);
                    scale = lowered * (target / lowered).floor();
                    limbs -= drops;
                }
                let largest = doublings
                    .iter()
                    .position(|&own| own == doubling)
                    .map(|place| self.largest[place].max(16.0 * limit));
                largest.is_none_or(|largest| {
                    16.0 * scale * scale * (largest + covers) < chain.divisor(limbs, limbs)
                })
            })
        };
        self.watch.limbs = (1..=limbs).find(suffices)?;
        self.watch.scale = target;
        Some(self.watch)
    }
}
