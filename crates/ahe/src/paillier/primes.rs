//! The secret primes, and the work that they speed up by the Chinese remainder theorem.

use cipherblas_base::Keystream;
use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};
use crypto_bigint::{Odd, U1536, U3072, U6144, Uint};
use zeroize::{Zeroize, Zeroizing};

use super::powers::Powers;
use super::random::random_uints;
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
    fn join<const WIDE: usize>(&self, [first, second]: [&Uint<LIMBS>; 2]) -> Zeroizing<Uint<WIDE>> {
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
    /// Modulo each square.
    powers: [Powers<{ U1536::LIMBS }, { U3072::LIMBS }>; 2],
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
                let two = Zeroizing::new(FixedMontyForm::new(&U1536::from_u8(2), prime));
                Zeroizing::new(two.pow(&*order)).retrieve() == U1536::ONE
            })
        })
    }

    pub(super) fn new(factors: [U1536; 2]) -> Option<Self> {
        fn pair<const LIMBS: usize>(moduli: [Uint<LIMBS>; 2]) -> Option<Pair<LIMBS>> {
            let [one, other] = moduli.map(|modulus| modulus.to_odd().into_option());
            Pair::new([one?, other?])
        }
        // The kernel for powers takes nothing smaller.
        factors
            .iter()
            .all(|factor| *factor >= U1536::from_u8(7))
            .then_some(())?;
        let primes = pair(factors)?;
        let squares = pair(factors.map(|prime| prime.concatenating_square()))?;
        Some(Self {
            powers: [0, 1]
                .map(|side| Powers::new(primes.moduli[side].modulus(), &squares.moduli[side])),
            primes,
            squares,
        })
    }

    fn prime(&self, side: usize) -> &Odd<U1536> {
        self.primes.moduli[side].modulus()
    }

    pub(super) fn modulus(&self) -> U3072 {
        self.prime(0).concatenating_mul(self.prime(1))
    }

    /// This `count` of uniform N-th powers modulo N². Modulo p², those are the p-th powers.
    pub(super) fn random_masks(
        &self,
        random: &mut Keystream,
        count: usize,
    ) -> Vec<Zeroizing<U6144>> {
        let [firsts, seconds] = self
            .powers
            .each_ref()
            .map(|powers| powers.nth_powers(&random_uints(random, count)));
        let pairs = firsts.iter().zip(&seconds);
        pairs
            .map(|(first, second)| self.squares.join([first, second]))
            .collect()
    }

    /// The plaintexts modulo N.
    pub(super) fn decrypt(&self, ciphertexts: &[U6144]) -> Vec<Zeroizing<U3072>> {
        let [firsts, seconds] = [0, 1].map(|side| self.decrypt_modulo(side, ciphertexts));
        let pairs = firsts.iter().zip(&seconds);
        pairs
            .map(|(first, second)| self.primes.join([first, second]))
            .collect()
    }

    /// The plaintexts modulo one prime p. Modulo p², the power p - 1 of the ciphertext of V is 1 - V·q·p.
    fn decrypt_modulo(&self, side: usize, ciphertexts: &[U6144]) -> Vec<Zeroizing<U1536>> {
        let prime = self.prime(side).as_nz_ref();
        let square = self.squares.moduli[side].modulus().as_nz_ref();
        let residues = Zeroizing::new(Vec::from_iter(
            ciphertexts.iter().map(|ciphertext| ciphertext.rem(square)),
        ));
        let order = Zeroizing::new(prime.wrapping_sub(&U1536::ONE));
        let powers = self.powers[side].raise(&residues, &order);
        let plaintexts = powers.iter().map(|power| {
            let negated = self
                .primes
                .product(side, &power.high, &self.primes.inverses[side]);
            Zeroizing::new(U1536::ZERO.sub_mod(&negated, prime))
        });
        plaintexts.collect()
    }
}
