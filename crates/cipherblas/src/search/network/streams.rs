//! Chooses the wide layers that are computed a few ciphertexts at a time.

use cipherblas_program::network::{Geometry, Kind, Layers, Moment};

use super::footing::Footing;

/// A run takes about this much memory.
const RUN_BYTES: usize = 1 << 28;
/// A shorter run would repeat too many of the next map's rotations, and a longer one makes no GEMM faster.
const RUN_LENGTHS: [usize; 2] = [16, 128];

/// For each layer that is streamed, the ciphertexts in a run.
pub(super) fn runs(
    layers: &Layers,
    geometry: Geometry,
    footings: &[Footing],
) -> Vec<Option<usize>> {
    let count = |layer: usize| geometry.ciphertexts(layers.all[layer].span());
    let mut takes_a_stream = vec![false; layers.all.len()];
    let run_of = |layer: usize| {
        let is_whole = |map: usize| {
            footings[map]
                .bootstrap
                .is_some_and(|own| own.moment == Moment::AroundGemm)
        };
        let [_, next] = layers
            .stream_after(layer)
            .filter(|&[_, next]| !is_whole(layer) && !is_whole(next))?;
        let ciphertext_bytes = 2 * footings[layer].limbs * geometry.degree * size_of::<f64>();
        let run = (RUN_BYTES / ciphertext_bytes)
            .next_power_of_two()
            .clamp(RUN_LENGTHS[0], RUN_LENGTHS[1]);
        // The next map's sums are whole throughout, so the wider of the two is the one to stream.
        let is_wide = count(layer) > run && count(layer) >= count(next);
        (is_wide && matches!(layers.all[layer].kind, Kind::Map(_)) && !takes_a_stream[layer]).then(
            || {
                takes_a_stream[next] = true;
                run
            },
        )
    };
    (0..layers.all.len()).map(run_of).collect()
}
