//! Loops that only keep the arithmetic units busy, to show how near a kernel is to their limit.

use std::hint::black_box;

use crate::Isa;
use crate::gemm::with_panels;
use crate::isa::dispatch;
use crate::lanes::Lanes;

impl Isa {
    /// Runs independent multiply-adds in registers, and returns their number over all lanes. With
    /// `additions`, every other one is an addition, for which some processors have more units.
    pub fn spin(self, rounds: usize, additions: bool) -> usize {
        with_panels!(self, L, VECTORS => {
            let factor = L::splat(black_box(1e-9));
            let mut chains = [[L::splat(0.0); 6]; VECTORS];
            for chain in chains.as_flattened_mut() {
                *chain = L::splat(black_box(1.0));
            }
            for _ in 0..if additions { 0 } else { rounds } {
                for chain in chains.as_flattened_mut() {
                    *chain = chain.add_loose_product(*chain, factor);
                }
            }
            for _ in 0..if additions { rounds } else { 0 } {
                for [one, other] in chains.as_flattened_mut().as_chunks_mut().0 {
                    (*one, *other) = (one.add_loose_product(*one, factor), other.add(factor));
                }
            }
            for chain in chains.as_flattened() {
                black_box(chain.store());
            }
            rounds * size_of_val(&chains) / size_of::<f64>()
        })
    }
}
