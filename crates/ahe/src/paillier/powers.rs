//! Constant-time powers modulo a square, which the kernels take several at a time.

use cipherblas_kernels::{Isa, SquareModulus};
use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};
use crypto_bigint::{NonZero, Odd, U64, Uint};
use zeroize::{Zeroize, Zeroizing};

/// The two parts of a residue `low` + `high`·n. Both are wiped on drop.
pub(super) struct Parts<const LIMBS: usize> {
    pub(super) low: Zeroizing<Uint<LIMBS>>,
    pub(super) high: Zeroizing<Uint<LIMBS>>,
}

/// Powers modulo n², where n has `LIMBS` words and n² has `WIDE`. It is wiped on drop.
pub(super) struct Powers<const LIMBS: usize, const WIDE: usize> {
    root: NonZero<Uint<LIMBS>>,
    kernel: SquareModulus,
}

/// The little-endian bytes of some `numbers`, one after another.
fn to_bytes<const LIMBS: usize>(numbers: &[&Uint<LIMBS>]) -> Zeroizing<Vec<u8>> {
    // A vector that grew would leave copies behind.
    let mut bytes = Zeroizing::new(Vec::with_capacity(numbers.len() * Uint::<LIMBS>::BYTES));
    let words = numbers.iter().flat_map(|number| number.as_words());
    bytes.extend(words.flat_map(|word| word.to_le_bytes()));
    bytes
}

/// Each of the `residues` modulo `root`², as the kernel reads them.
fn split<const LIMBS: usize, const WIDE: usize>(
    residues: &[Uint<WIDE>],
    root: &NonZero<Uint<LIMBS>>,
) -> Zeroizing<Vec<u8>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(residues.len() * Uint::<WIDE>::BYTES));
    for residue in residues {
        let (quotient, low) = &*Zeroizing::new(residue.div_rem(root));
        let high = Zeroizing::new(quotient.rem(root));
        bytes.extend_from_slice(&to_bytes(&[low, &high]));
    }
    bytes
}

impl<const LIMBS: usize, const WIDE: usize> Powers<LIMBS, WIDE> {
    /// `square` is that of the `root`, which is at least 7.
    pub(super) fn new(root: &Odd<Uint<LIMBS>>, square: &FixedMontyParams<WIDE>) -> Self {
        let root = *root.as_nz_ref();
        let two = Zeroizing::new(FixedMontyForm::new(&Uint::from_u8(2), square));
        let bits = U64::from_u32(2 * SquareModulus::radix_bits(Uint::<LIMBS>::BYTES));
        let radix_squared = Zeroizing::new([Zeroizing::new(two.pow_vartime(&bits)).retrieve()]);
        Self {
            kernel: SquareModulus::new(
                Isa::best(),
                &to_bytes(&[&*root]),
                &split(&*radix_squared, &root),
            ),
            root,
        }
    }

    /// Each of the `bases` to one power.
    pub(super) fn raise(&self, bases: &[Uint<WIDE>], exponent: &Uint<LIMBS>) -> Vec<Parts<LIMBS>> {
        let mut residues = split(bases, &self.root);
        self.kernel.raise(&mut residues, &to_bytes(&[exponent]));
        let parts = |residue: &[u8]| {
            let (low, high) = residue.split_at(Uint::<LIMBS>::BYTES);
            Parts {
                low: Zeroizing::new(Uint::from_le_slice(low)),
                high: Zeroizing::new(Uint::from_le_slice(high)),
            }
        };
        residues.chunks(Uint::<WIDE>::BYTES).map(parts).collect()
    }

    /// Each of the `bases` to the power n. Only a base's residue modulo n matters.
    pub(super) fn nth_powers(&self, bases: &[Uint<WIDE>]) -> Vec<Zeroizing<Uint<WIDE>>> {
        let joined = |parts: &Parts<LIMBS>| {
            let multiple = Zeroizing::new(parts.high.resize::<WIDE>().wrapping_mul(&*self.root));
            Zeroizing::new(multiple.wrapping_add(&parts.low.resize()))
        };
        self.raise(bases, &self.root).iter().map(joined).collect()
    }
}

impl<const LIMBS: usize, const WIDE: usize> Drop for Powers<LIMBS, WIDE> {
    fn drop(&mut self) {
        self.root.zeroize();
    }
}
