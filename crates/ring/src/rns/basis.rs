use std::ops::{BitAnd, BitOr, Range, Sub};

/// A set of a ring's primes, by their numbers. `|`, `&` and `-` act as on sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Basis(u128);

impl Basis {
    /// The primes with these numbers, all below 128.
    pub fn of(range: Range<usize>) -> Self {
        Self(range.fold(0, |set, index| set | 1 << index))
    }

    /// The number of primes.
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether there is no prime.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether this prime is in the set.
    pub fn contains(self, index: usize) -> bool {
        self.0 >> index & 1 == 1
    }

    /// The primes before this one.
    pub fn below(self, index: usize) -> Self {
        Self(self.0 & ((1 << index) - 1))
    }

    /// The numbers, in order.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..(u128::BITS - self.0.leading_zeros()) as usize).filter(move |&at| self.contains(at))
    }
}

impl BitOr for Basis {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Basis {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Basis {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
