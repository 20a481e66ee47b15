//! What ElGamal needs of a curve.

use std::ops::{Add, Mul, Neg, Sub};

use subtle::ConditionallySelectable;
use zeroize::Zeroize;

use crate::GroupTask;

/// A curve's point. The default is the identity.
pub(crate) trait Point:
    Add<Output = Self>
    + Sub<Output = Self>
    + Neg<Output = Self>
    + ConditionallySelectable
    + Default
    + PartialEq
    + Zeroize
    + Send
    + Sync
{
}

/// A group of prime order. All that touches a scalar is constant-time.
pub(crate) trait Curve: Send + Sync + 'static {
    type Point: Point + Mul<Self::Scalar, Output = Self::Point>;
    type Scalar: Add<Output = Self::Scalar>
        + Sub<Output = Self::Scalar>
        + Mul<Output = Self::Scalar>
        + From<u64>
        + Copy
        + Zeroize
        + Send
        + Sync;
    /// Multiples of one point, for multiplying it by many scalars.
    type Table: Send + Sync;

    const POINT_BYTES: usize;

    fn generator() -> Self::Point;
    /// The inverse of 2.
    fn half() -> Self::Scalar;
    fn reduce(uniform: &[u8; 64]) -> Self::Scalar;
    fn scalar_to_le_bytes(scalar: &Self::Scalar) -> [u8; 32];
    fn scalar_from_le_bytes(bytes: [u8; 32]) -> Option<Self::Scalar>;
    fn table(point: Self::Point) -> Self::Table;
    fn times(table: &Self::Table, scalar: &Self::Scalar) -> Self::Point;
    /// Accepts only canonical encodings.
    fn decode_point(bytes: &[u8]) -> Option<Self::Point>;
    /// Encodes twice each point. Ristretto can share one inversion among points only in this form.
    fn encode_doubles(points: &[Self::Point]) -> Vec<u8>;
    /// Runs `task` in the fastest form of the group that this processor has.
    fn with_group<T: GroupTask>(task: T) -> T::Output;
}
