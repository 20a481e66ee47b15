//! The Ristretto255 encoding, by sections 4.2 and 4.3 of RFC 9496.

use std::ops::{Add, Mul, Neg, Sub};

use super::field::{Bytes, Field, MOST_LANES};
use super::{PointLanes, Points};

/// A square root of -1, as its high and its low half.
const SQRT_M1: [u128; 2] = [
    0x2b8324804fc1df0b2b4d00993dfbd7a7,
    0x2f431806ad2fe478c4ee1b274a0ea0b0,
];
/// 1/√(-1 - d).
const INVSQRT_A_MINUS_D: [u128; 2] = [
    0x786c8905cfaffca216c27b91fe01d840,
    0x9d2f16175a4172be99c8fdaa805d40ea,
];

fn constant<F: Field>([high, low]: [u128; 2]) -> F {
    F::from_bytes(&[bytemuck::cast([low, high].map(u128::to_le_bytes)); MOST_LANES])
}

/// Field elements with operators, so that the formulas read as in the RFC. No factor below has
/// a size above 2. A condition is one bit for each lane.
#[derive(Clone, Copy)]
struct Value<P: PointLanes>(P, P::Field);

impl<P: PointLanes> Add for Value<P> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0, self.0.sum(&self.1, &other.1, false))
    }
}

impl<P: PointLanes> Sub for Value<P> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0, self.0.sum(&self.1, &other.1, true))
    }
}

impl<P: PointLanes> Neg for Value<P> {
    type Output = Self;
    fn neg(self) -> Self {
        Self(self.0, Field::ZERO) - self
    }
}

impl<P: PointLanes> Mul for Value<P> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self(self.0, self.0.product(&self.1, &other.1))
    }
}

impl<P: PointLanes> Value<P> {
    /// This to the power 2^`times`.
    fn squared(self, times: u32) -> Self {
        Self(self.0, self.0.squared(self.1, times))
    }

    fn to_bytes(self) -> Bytes {
        self.0.bytes(self.1)
    }

    fn lanes_where(self, holds: impl Fn(&[u8; 32]) -> bool) -> u8 {
        let bytes = self.to_bytes();
        (0..P::LANES).fold(0, |lanes, lane| {
            lanes | u8::from(holds(&bytes[lane])) << lane
        })
    }

    fn is_negative(self) -> u8 {
        self.lanes_where(|bytes| bytes[0] & 1 == 1)
    }

    fn is_zero(self) -> u8 {
        self.lanes_where(|bytes| bytes.iter().fold(0, |any, byte| any | byte) == 0)
    }

    /// `other` in the chosen lanes.
    fn or(self, other: Self, chosen: u8) -> Self {
        Self(self.0, self.1.select(&other.1, chosen))
    }

    fn abs(self) -> Self {
        self.or(-self, self.is_negative())
    }

    /// This to the power (p - 5)/8 = 2^252 - 3. `ones_k` is the power 2^k - 1.
    fn power_for_root(self) -> Self {
        let ones_2 = self.squared(1) * self;
        let ones_5 = (ones_2.squared(2) * ones_2).squared(1) * self;
        let ones_10 = ones_5.squared(5) * ones_5;
        let ones_20 = ones_10.squared(10) * ones_10;
        let ones_50 = (ones_20.squared(20) * ones_20).squared(10) * ones_10;
        let ones_100 = ones_50.squared(50) * ones_50;
        let ones_250 = (ones_100.squared(100) * ones_100).squared(50) * ones_50;
        ones_250.squared(2) * self
    }

    /// 1/√this up to its sign, and whether there is one. Zero gives zero. The RFC also fixes the
    /// sign, and the result for other values, but neither changes an encoding.
    fn inverse_root(self) -> (Self, u8) {
        let one = Self(self.0, Field::ONE);
        let cube = self.squared(1) * self;
        let root = cube * (cube.squared(1) * self).power_for_root();
        let check = self * root.squared(1);
        let correct = (check - one).is_zero();
        let flipped = (check + one).is_zero();
        (
            root.or(root * Self(self.0, constant(SQRT_M1)), flipped),
            correct | flipped,
        )
    }
}

impl<F: Field> Points<F> {
    /// The points with these encodings, unless one of them is invalid or not canonical, or there
    /// are more than lanes. Spare lanes hold the identity.
    pub fn decode<P: PointLanes<Field = F>>(lanes: P, encodings: &[[u8; 32]]) -> Option<Self> {
        let mut bytes = Bytes::default();
        bytes[..P::LANES]
            .get_mut(..encodings.len())?
            .copy_from_slice(encodings);
        let [s, one, d] = [F::from_bytes(&bytes), F::ONE, F::D].map(|field| Value(lanes, field));
        if s.to_bytes() != bytes || s.is_negative() != 0 {
            return None;
        }
        let square = s.squared(1);
        let u1 = one - square;
        let u2 = one + square;
        let u2_squared = u2.squared(1);
        let v = -(d * u1.squared(1)) - u2_squared;
        let (root, is_square) = (v * u2_squared).inverse_root();
        let x_denominator = root * u2;
        let x = ((s + s) * x_denominator).abs();
        let y = u1 * (root * x_denominator * v);
        let t = x * y;
        let valid =
            is_square.count_ones() as usize == P::LANES && t.is_negative() | y.is_zero() == 0;
        valid.then_some(Self {
            x: x.1,
            y: y.1,
            z: F::ONE,
            t: t.1,
        })
    }

    /// The encoding of each point.
    pub fn encode<P: PointLanes<Field = F>>(
        &self,
        lanes: P,
    ) -> impl Iterator<Item = [u8; 32]> + use<F, P> {
        let [x, y, z, t, i, enchanter] = [
            self.x,
            self.y,
            self.z,
            self.t,
            constant(SQRT_M1),
            constant(INVSQRT_A_MINUS_D),
        ]
        .map(|field| Value(lanes, field));
        let u1 = (z + y) * (z - y);
        let u2 = x * y;
        let (root, _) = (u1 * u2.squared(1)).inverse_root();
        let (first, second) = (root * u1, root * u2);
        let z_inverse = first * second * t;
        let rotate = (t * z_inverse).is_negative();
        let (x, y) = (x.or(y * i, rotate), y.or(x * i, rotate));
        let y = y.or(-y, (x * z_inverse).is_negative());
        (second.or(first * enchanter, rotate) * (z - y))
            .abs()
            .to_bytes()
            .into_iter()
            .take(P::LANES)
    }
}
