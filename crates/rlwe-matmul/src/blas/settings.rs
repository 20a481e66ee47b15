use cipherblas_rlwe::Params;

/// The choices that trade time and size against error. Pairs give the mask's value first, and
/// then the body's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Weights are multiplied by 2 to this power, and rounded: to the nearest integer in columns of
    /// up to 104, and at random in longer ones.
    pub weight_scale_log2: i32,
    /// The most GEMMs to spend. Each one after the first makes one more digit exact.
    pub gemms: [u32; 2],
    /// Top bits of each coefficient that the result keeps.
    pub kept_bits: [u32; 2],
}

impl Settings {
    /// Two GEMMs, and a result that keeps every bit.
    pub fn new(params: Params, weight_scale_log2: i32) -> Self {
        Self {
            weight_scale_log2,
            gemms: [1, 1],
            kept_bits: [params.log_q(); 2],
        }
    }

    /// The factor for the weights, unless it is absurd.
    pub(super) fn weight_scale(&self) -> Option<f64> {
        let log2 = self.weight_scale_log2;
        (-500..=500)
            .contains(&log2)
            .then(|| cipherblas_kernels::pow2(log2))
    }
}
