//! What the checker knows of a layer's ciphertexts, in the rows whose witnesses pass.

use cipherblas_rlwe::levelled::noise::PRODUCT_TAIL;

use super::reach::Sizes;

/// No error counts as larger than this, which stands for one with no bound.
pub(super) const UNBOUNDED: f64 = 1e100;

#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub limbs: usize,
    pub scale: f64,
    /// Whether its ciphertexts have been relinearised.
    pub is_linear: bool,
    /// Bounds on the values as they are computed, in every slot of a row.
    pub value: Sizes,
    /// The least and the largest of those.
    pub range: [f64; 2],
    /// The deviation of the random part of their error, and a bound on the rest. No map has a weight for a spare slot,
    /// so these norms need not count those.
    pub noise: Sizes,
    pub drift: Sizes,
    /// The deviation of all that depends on secrets in them.
    pub keyed: Sizes,
}

/// A bound on a noise with these deviations, in a row of this many `slots`.
pub(super) fn bound_of(noise: Sizes, slots: usize) -> Sizes {
    Sizes::uniform(PRODUCT_TAIL * noise.entry, slots)
}

/// These sizes, with none past [`UNBOUNDED`].
pub(super) fn saturated(sizes: Sizes) -> Sizes {
    Sizes {
        entry: sizes.entry.min(UNBOUNDED),
        norm: sizes.norm.min(UNBOUNDED),
    }
}

impl Facts {
    /// A bound on the whole error, in a row of this `width`.
    pub(super) fn error(&self, width: usize) -> Sizes {
        self.drift.plus(bound_of(self.noise, width))
    }

    /// Takes tighter bounds on the values.
    pub(super) fn narrow(&mut self, [low, high]: [f64; 2], slots: usize) {
        self.range = [self.range[0].max(low), self.range[1].min(high)];
        self.value = self
            .value
            .tightest(Sizes::uniform(self.range[1].max(-self.range[0]), slots));
    }
}
