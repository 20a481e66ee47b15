//! The Ristretto255 encoding, by sections 4.2 and 4.3 of RFC 9496.

use std::array::from_fn;
use std::ops::{Add, Mul, Neg, Sub};

use super::field::Field;
use super::point::{D, Points};
use crate::Isa;
use crate::isa::dispatch;
use crate::lanes::Portable;

/// A square root of -1.
const SQRT_M1: Field =
    Field::constant(0x2b8324804fc1df0b2b4d00993dfbd7a7, 0x2f431806ad2fe478c4ee1b274a0ea0b0);
/// 1/√(-1 - d).
const INVSQRT_A_MINUS_D: Field =
    Field::constant(0x786c8905cfaffca216c27b91fe01d840, 0x9d2f16175a4172be99c8fdaa805d40ea);

/// Field elements with operators, so that the formulas read as in the RFC. No product below has
/// factors whose sizes multiply to more than 4.
#[derive(Clone, Copy)]
struct Value(Isa, Field);

impl Add for Value {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0, self.1.add::<Portable>(&other.1))
    }
}

impl Sub for Value {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0, self.1.sub::<Portable>(&other.1))
    }
}

impl Neg for Value {
    type Output = Self;
    fn neg(self) -> Self {
        Self(self.0, Field::ZERO) - self
    }
}

impl Mul for Value {
    type Output = Self;
    #[inline(never)]
    fn mul(self, other: Self) -> Self {
        let mut product = Field::ZERO;
        dispatch!(self.0, L: Four => { product.set_product::<L>(&self.1, &other.1.factor::<L>()) });
        Self(self.0, product)
    }
}

fn either(one: [bool; 4], other: [bool; 4]) -> [bool; 4] {
    from_fn(|lane| one[lane] | other[lane])
}

impl Value {
    /// This to the power 2^`times`.
    #[inline(never)]
    fn squared(mut self, times: u32) -> Self {
        dispatch!(self.0, L: Four => {
            for _ in 0..times {
                self.1.square::<L>();
            }
        });
        self
    }

    #[inline(never)]
    fn to_bytes(mut self) -> [[u8; 32]; 4] {
        dispatch!(self.0, L: Four => {
            self.1.carry::<L>();
            self.1.to_bytes()
        })
    }

    fn is_negative(self) -> [bool; 4] {
        self.to_bytes().map(|bytes| bytes[0] & 1 == 1)
    }

    fn is_zero(self) -> [bool; 4] {
        self.to_bytes().map(|bytes| bytes.iter().fold(0, |any, byte| any | byte) == 0)
    }

    /// `other` in the chosen lanes.
    fn or(self, other: Self, chosen: [bool; 4]) -> Self {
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
    fn inverse_root(self) -> (Self, [bool; 4]) {
        let (one, cube) = (Self(self.0, Field::ONE), self.squared(1) * self);
        let root = cube * (cube.squared(1) * self).power_for_root();
        let check = self * root.squared(1);
        let (correct, flipped) = ((check - one).is_zero(), (check + one).is_zero());
        (root.or(root * Self(self.0, SQRT_M1), flipped), either(correct, flipped))
    }
}

impl Points {
    /// The points with these encodings, unless one of them is invalid or not canonical.
    pub fn decode(isa: Isa, bytes: &[[u8; 32]; 4]) -> Option<Self> {
        let [s, one, d] = [Field::from_bytes(bytes), Field::ONE, D].map(|field| Value(isa, field));
        if s.to_bytes() != *bytes || s.is_negative().contains(&true) {
            return None;
        }
        let square = s.squared(1);
        let (u1, u2) = (one - square, one + square);
        let u2_squared = u2.squared(1);
        let v = -(d * u1.squared(1)) - u2_squared;
        let (root, is_square) = (v * u2_squared).inverse_root();
        let x_denominator = root * u2;
        let x = ((s + s) * x_denominator).abs();
        let y = u1 * (root * x_denominator * v);
        let t = x * y;
        let invalid =
            is_square.contains(&false) || either(t.is_negative(), y.is_zero()).contains(&true);
        (!invalid).then_some(Self { x: x.1, y: y.1, z: Field::ONE, t: t.1 })
    }

    /// The encoding of each point.
    pub fn encode(&self, isa: Isa) -> [[u8; 32]; 4] {
        let [x, y, z, t, i, enchanter] =
            [self.x, self.y, self.z, self.t, SQRT_M1, INVSQRT_A_MINUS_D]
                .map(|field| Value(isa, field));
        let (u1, u2) = ((z + y) * (z - y), x * y);
        let (root, _) = (u1 * u2.squared(1)).inverse_root();
        let (first, second) = (root * u1, root * u2);
        let z_inverse = first * second * t;
        let rotate = (t * z_inverse).is_negative();
        let (x, y) = (x.or(y * i, rotate), y.or(x * i, rotate));
        let y = y.or(-y, (x * z_inverse).is_negative());
        (second.or(first * enchanter, rotate) * (z - y)).abs().to_bytes()
    }
}
