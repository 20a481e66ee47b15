//! What the curve's formulas need from the field of p = 2^255 - 19.
//!
//! An element has *size* s if it is a sum of s *carried* ones. Products and squares are carried.
//! A left factor may have size 4. A right factor, or an element that is squared, may have size 3.

use std::array::from_fn;
use std::fmt::Debug;
use std::hint::black_box;

/// The most lanes that any form has.
pub const MOST_LANES: usize = 8;

/// A little-endian number for each lane, and zeros past the last lane.
pub type Bytes = [[u8; 32]; MOST_LANES];

/// -121665/121666, as its high and its low half.
pub(super) const D: [u128; 2] = [
    0x52036cee2b6ffe738cc740797779e898,
    0x00700a4d4141d8ab75eb4dca135978a3,
];

/// One element in each lane, as it lies in memory. Nothing here branches on an element.
pub trait Field: Copy + Debug + Send + Sync {
    /// An element as the right factor of any number of products.
    type Factor: Clone + Debug + Send + Sync;

    const LANES: usize;
    const ZERO: Self;
    const ONE: Self;
    const D: Self;

    /// The numbers without their top bit, carried.
    fn from_bytes(bytes: &Bytes) -> Self;
    /// The least residues of carried elements.
    fn to_bytes(self) -> Bytes;
    /// Takes lane i from `other` where bit i of `chosen` is set.
    fn select(&self, other: &Self, chosen: u8) -> Self;
}

/// The instructions for one form. Its types are named only where these are known to be present.
pub(super) trait Arithmetic<F: Field> {
    fn add(a: &F, b: &F) -> F;
    fn sub(a: &F, b: &F) -> F;
    fn factor(a: &F) -> F::Factor;
    fn set_product(product: &mut F, a: &F, b: &F::Factor);
    fn square(a: &mut F);
    /// Carries an element of any size.
    fn carry(a: &mut F);
}

/// Takes lane i of each vector from `other` where bit i of `chosen` is set, with no branch.
#[inline(always)]
pub(super) fn select_lanes<const VECTORS: usize>(
    mut own: [[u64; 4]; VECTORS],
    other: &[[u64; 4]; VECTORS],
    chosen: u8,
) -> [[u64; 4]; VECTORS] {
    let masks: [u64; 4] = black_box(from_fn(|lane| u64::from(chosen >> lane & 1).wrapping_neg()));
    for (own, other) in own.iter_mut().zip(other) {
        for lane in 0..4 {
            own[lane] ^= (own[lane] ^ other[lane]) & masks[lane];
        }
    }
    own
}

/// Repeats `$body` with `$index` as each of these constants. The compiler's own unrolling gives
/// up on loops this large, and would leave the limbs in memory.
macro_rules! unroll {
    ($index:ident in [$($value:literal)*] $body:block) => {$({
        let $index: usize = $value;
        $body
    })*};
    ($index:ident in 12 $body:block) => {
        unroll!($index in [0 1 2 3 4 5 6 7 8 9 10 11] $body)
    };
    ($index:ident in 10 $body:block) => {
        unroll!($index in [0 1 2 3 4 5 6 7 8 9] $body)
    };
    ($index:ident in 5 $body:block) => {
        unroll!($index in [0 1 2 3 4] $body)
    };
}
pub(super) use unroll;
