//! Sums of products of ciphertexts with constants from a subring, whose transforms repeat each
//! value many times. So a constant takes one number for each run of positions.

use crate::isa::dispatch;
use crate::lanes::Lanes;
use crate::memory::Aligned;
use crate::modulus::Field;
use crate::residues::WideSum;
use crate::{Isa, Modulus};

/// The constants of this many sums lie together, term after term.
pub const SUBRING_GROUP: usize = 6;

impl Isa {
    /// Sets sum j to Σ_t constant(t, j)·`pairs[t]`, for both members of the pairs.
    ///
    /// `constants` has, for each run of `repeat` positions and each group of sums, an entry for each
    /// term. `repeat` is a multiple of 8, and all residues are reduced.
    pub fn subring_sums(
        self,
        modulus: Modulus,
        pairs: &[[&[f64]; 2]],
        (constants, repeat): (&[[f64; SUBRING_GROUP]], usize),
        sums: &mut [[&mut [f64]; 2]],
    ) {
        let per_run = sums.len().div_ceil(SUBRING_GROUP) * pairs.len();
        assert!(
            constants.len() * repeat == per_run * pairs[0][0].len() && repeat.is_multiple_of(8)
        );
        let mut near = vec![Aligned::default(); 2 * pairs.len()];
        dispatch!(self, L: Widest => {
            let width = size_of::<<L as Lanes>::Memory>() / size_of::<f64>();
            let near: &mut [<L as Lanes>::Memory] = bytemuck::cast_slice_mut(&mut near);
            let near = &mut near.as_chunks_mut::<2>().0[..pairs.len()];
            for at in (0..pairs[0][0].len()).step_by(width) {
                for (near, pair) in near.as_flattened_mut().iter_mut().zip(pairs.as_flattened()) {
                    *near = *bytemuck::from_bytes(bytemuck::cast_slice(&pair[at..at + width]));
                }
                let groups = constants[at / repeat * per_run..][..per_run].chunks(pairs.len());
                for (constants, sums) in groups.zip(sums.chunks_mut(SUBRING_GROUP)) {
                    // Eight lanes come with 32 registers, which hold a whole group's sums.
                    if width == 8 {
                        set_sums::<L, 6, 0>(modulus, near, constants, at, sums);
                    } else {
                        set_sums::<L, 3, 0>(modulus, near, constants, at, sums);
                        set_sums::<L, 3, 3>(modulus, near, constants, at, sums);
                    }
                }
            }
        })
    }
}

/// One vector of `COUNT` sums of a group, from number `FIRST` on.
#[inline(always)]
fn set_sums<L: Lanes, const COUNT: usize, const FIRST: usize>(
    modulus: Modulus,
    pairs: &[[L::Memory; 2]],
    constants: &[[f64; SUBRING_GROUP]],
    at: usize,
    sums: &mut [[&mut [f64]; 2]],
) {
    let field = Field::<L>::new(modulus);
    let offset = WideSum::<L>::offset(modulus);
    let run = WideSum::<L>::most_terms(modulus);
    let mut wide = [[WideSum::new(offset, L::splat(0.0)); 2]; COUNT];
    let mut totals = [[L::splat(0.0); 2]; COUNT];
    for (pairs, constants) in pairs.chunks(run).zip(constants.chunks(run)) {
        for ([body, mask], constants) in pairs.iter().zip(constants) {
            for (wide, &constant) in wide.iter_mut().zip(&constants[FIRST..]) {
                wide[0].add_product(L::splat(constant), L::load(body));
                wide[1].add_product(L::splat(constant), L::load(mask));
            }
        }
        for (wide, total) in wide
            .as_flattened_mut()
            .iter_mut()
            .zip(totals.as_flattened_mut())
        {
            *total = wide.reduce(field, offset);
            *wide = WideSum::new(offset, *total);
        }
    }
    for (sum, total) in sums
        .as_flattened_mut()
        .iter_mut()
        .skip(2 * FIRST)
        .zip(totals.as_flattened())
    {
        let total = total.store();
        let values: &[f64] = bytemuck::cast_slice(bytemuck::bytes_of(&total));
        sum[at..at + values.len()].copy_from_slice(values);
    }
}
