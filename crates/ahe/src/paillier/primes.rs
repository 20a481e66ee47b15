//! The secret primes, and the work that they speed up by the Chinese remainder theorem.

use cipherblas_base::Keystream;
use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};
use crypto_bigint::{Odd, U1536, U3072, U6144, Uint};
use zeroize::{Zeroize, Zeroizing};

use super::arithmetic;
use super::random::random_uint;
use super::search::random_prime;

/// Two coprime moduli. They are wiped on drop.
struct Pair<const LIMBS: usize> {
    moduli: [FixedMontyParams<LIMBS>; 2],
    /// The inverse of each modulus's partner, modulo it.
    inverses: [Uint<LIMBS>; 2],
}

impl<const LIMBS: usize> Pair<LIMBS> {
    fn new([one, other]: [Odd<Uint<LIMBS>>; 2]) -> Option<Self> {
        let inverses = [
            other.invert_odd_mod(&one).into_option()?,
            one.invert_odd_mod(&other).into_option()?,
        ];
        Some(Self {
            moduli: [one, other].map(FixedMontyParams::new),
            inverses,
        })
    }

    fn product(
        &self,
        side: usize,
        one: &Uint<LIMBS>,
        other: &Uint<LIMBS>,
    ) -> Zeroizing<Uint<LIMBS>> {
        let [one, other] = [one, other]
            .map(|factor| Zeroizing::new(FixedMontyForm::new(factor, &self.moduli[side])));
        Zeroizing::new((*one * *other).retrieve())
    }

    /// The number with these two residues, by Garner's formula.
    fn join<const WIDE: usize>(
        &self,
        [first, second]: [Zeroizing<Uint<LIMBS>>; 2],
    ) -> Zeroizing<Uint<WIDE>> {
        let [one, other] = self.moduli.each_ref().map(FixedMontyParams::modulus);
        let gap = Zeroizing::new(second.sub_mod(&first.rem(other.as_nz_ref()), other.as_nz_ref()));
        let steps = self.product(1, &gap, &self.inverses[1]);
        Zeroizing::new(
            steps
                .resize::<WIDE>()
                .wrapping_mul(&**one)
                .wrapping_add(&first.resize()),
        )
    }
}

impl<const LIMBS: usize> Drop for Pair<LIMBS> {
    fn drop(&mut self) {
        self.moduli.zeroize();
        self.inverses.zeroize();
    }
}

pub(crate) struct Primes {
    primes: Pair<{ U1536::LIMBS }>,
    squares: Pair<{ U3072::LIMBS }>,
}

impl Primes {
    pub(super) fn generate(random: &mut Keystream) -> Zeroizing<Vec<u8>> {
        let mut bytes = Zeroizing::new(vec![0; 2 * U1536::BYTES]);
        for half in bytes.chunks_mut(U1536::BYTES) {
            half.copy_from_slice(&random_prime(random).to_le_bytes());
        }
        bytes
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (one, other) = bytes.split_at(U1536::BYTES);
        let factors = Zeroizing::new([one, other].map(U1536::from_le_slice));
        // With a composite factor, decryption would give wrong numbers. Fermat's test is enough
        // against damage, and unlike a full test it is constant-time.
        Self::new(*factors).filter(|primes| {
            primes.primes.moduli.iter().all(|prime| {
                let order = Zeroizing::new(prime.modulus().wrapping_sub(&U1536::ONE));
                *order > U1536::ONE
                    && *arithmetic::secret_power(&U1536::from_u8(2), &*order, prime) == U1536::ONE
            })
        })
    }

    pub(super) fn new(factors: [U1536; 2]) -> Option<Self> {
        fn pair<const LIMBS: usize>(moduli: [Uint<LIMBS>; 2]) -> Option<Pair<LIMBS>> {
            let [one, other] = moduli.map(|modulus| modulus.to_odd().into_option());
            Pair::new([one?, other?])
        }
        Some(Self {
            primes: pair(factors)?,
            squares: pair(factors.map(|prime| prime.concatenating_square()))?,
        })
    }

    fn prime(&self, side: usize) -> &Odd<U1536> {
        self.primes.moduli[side].modulus()
    }

    pub(super) fn modulus(&self) -> U3072 {
        self.prime(0).concatenating_mul(self.prime(1))
    }

    /// A uniform N-th power modulo N². Modulo p², those are the p-th powers.
    pub(super) fn random_mask(&self, random: &mut Keystream) -> Zeroizing<U6144> {
        self.squares.join([0, 1].map(|side| {
            arithmetic::secret_power(
                &random_uint(random),
                &**self.prime(side),
                &self.squares.moduli[side],
            )
        }))
    }

    /// The plaintext modulo N. Modulo p², the power p - 1 of its ciphertext is 1 - V·q·p.
    pub(super) fn decrypt(&self, ciphertext: &U6144) -> Zeroizing<U3072> {
        self.primes.join([0, 1].map(|side| {
            let prime = self.prime(side).as_nz_ref();
            let square = &self.squares.moduli[side];
            let residue = Zeroizing::new(ciphertext.rem(square.modulus().as_nz_ref()));
            let order = Zeroizing::new(prime.wrapping_sub(&U1536::ONE));
            let power = arithmetic::secret_power(&residue, &*order, square);
            let quotient = Zeroizing::new(power.div_rem(prime).0.resize());
            let negated = self
                .primes
                .product(side, &quotient, &self.primes.inverses[side]);
            Zeroizing::new(U1536::ZERO.sub_mod(&negated, prime))
        }))
    }
}
