//! Ciphertexts' points, with the complete formulas of Renes, Costello and Batina for a = −3. They
//! take the same steps for equal points, opposite points and the identity.

use cipherblas_base::Result;
use cipherblas_cussen::Group;
use subtle::ConditionallySelectable;

use super::field::Field;
use crate::{CiphertextGroup, group};

/// A compressed point is a tag and 32 bytes of x.
pub(super) const POINT_BYTES: usize = 33;

pub(super) struct Points;

/// Projective X, Y and Z.
type Point = [Field; 3];

#[inline(always)]
fn thrice(value: Field) -> Field {
    value + value + value
}

/// A sum's X and Y, and two factors of its Z. They come from the products X₁X₂, Y₁Y₂ and Z₁Z₂, and
/// from the mixed ones such as X₁Y₂ + X₂Y₁.
#[inline(always)]
fn combine([xx, yy, zz]: [Field; 3], [xy, yz, xz]: [Field; 3]) -> [Field; 4] {
    let shift = thrice(xz - Field::B * zz);
    let (above, below) = (yy + shift, yy - shift);
    let slope = thrice(xx - zz);
    let cross = thrice(Field::B * xz - xx - thrice(zz));
    [
        xy * above - yz * cross,
        slope * cross + below * above,
        below,
        slope,
    ]
}

impl Group for Points {
    type Element = Point;
    type Addend = Point;

    fn zero(&self) -> Point {
        [Field::ZERO, Field::ONE, Field::ZERO]
    }

    fn prepare(&self, element: &Point) -> Point {
        *element
    }

    fn add(&self, sum: &mut Point, &[x2, y2, z2]: &Point) {
        let [x1, y1, z1] = *sum;
        let [xx, yy, zz] = [x1 * x2, y1 * y2, z1 * z2];
        let xy = (x1 + y1) * (x2 + y2) - xx - yy;
        let yz = (y1 + z1) * (y2 + z2) - yy - zz;
        let xz = (x1 + z1) * (x2 + z2) - xx - zz;
        let [x, y, below, slope] = combine([xx, yy, zz], [xy, yz, xz]);
        *sum = [x, y, yz * below + xy * slope];
    }

    fn subtract(&self, sum: &mut Point, &[x, y, z]: &Point) {
        self.add(sum, &[x, Field::ZERO - y, z]);
    }

    fn negate(&self, element: &mut Point) {
        element[1] = Field::ZERO - element[1];
    }

    fn double(&self, element: &mut Point) {
        let [x, y, z] = *element;
        let yy = y * y;
        let two_y = y + y;
        let yz = two_y * z;
        let [x, y, ..] = combine([x * x, yy, z * z], [two_y * x, yz, (x + x) * z]);
        // The curve's equation makes Z = 8Y³Z.
        *element = [x, y, (yz + yz) * (yy + yy)];
    }

    fn swap_if(&self, swap: bool, one: &mut Point, other: &mut Point) {
        let choice = u8::from(swap).into();
        one.iter_mut()
            .zip(other)
            .for_each(|(a, b)| Field::conditional_swap(a, b, choice));
    }
}

fn decompress(tag: u8, x: &[u8]) -> Option<Point> {
    let x = Field::from_be_bytes(x.try_into().ok()?)?;
    let y = (x * x * x - thrice(x) + Field::B).square_root()?;
    Some([
        x,
        if y.is_odd() == (tag == 3) {
            y
        } else {
            Field::ZERO - y
        },
        Field::ONE,
    ])
}

impl CiphertextGroup for Points {
    const STRIP_BYTES: usize = POINT_BYTES;

    fn decode(&self, strip: &[u8]) -> Result<Point> {
        let point = match strip {
            [tag @ (2 | 3), x @ ..] => decompress(*tag, x),
            _ => (strip == [0; Self::STRIP_BYTES]).then(|| self.zero()),
        };
        point.ok_or_else(group::invalid)
    }

    /// One inversion serves all points, by Montgomery's trick.
    fn encode(&self, elements: &[Point]) -> Result<Vec<u8>> {
        let mut bytes = vec![0; elements.len() * Self::STRIP_BYTES];
        let mut all = Field::ONE;
        let mut finite = Vec::new();
        for (point, strip) in elements.iter().zip(bytes.chunks_mut(Self::STRIP_BYTES)) {
            if point[2] != Field::ZERO {
                finite.push((point, all, strip));
                all = all * point[2];
            }
        }
        let mut inverse = all.inverse();
        for (&[x, y, z], earlier, strip) in finite.into_iter().rev() {
            let own = inverse * earlier;
            inverse = inverse * z;
            strip[0] = 2 + u8::from((y * own).is_odd());
            strip[1..].copy_from_slice(&(x * own).to_be_bytes());
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::elgamal::P256;
    use crate::elgamal::curve::Curve;

    /// Twice this multiple of the generator, by the `p256` crate.
    fn encoded(multiple: i64) -> Vec<u8> {
        let point = P256::generator() * p256::Scalar::from(multiple.unsigned_abs());
        P256::encode_doubles(&[if multiple < 0 { -point } else { point }])
    }

    fn multiple() -> impl Strategy<Value = i64> {
        prop_oneof![3 => -1..=1i64, 1 => -1i64 << 60..1 << 60]
    }

    proptest! {
        #[test]
        fn property_sums_agree_with_the_p256_crate(a in multiple(), b in multiple()) {
            let [one, other] = [a, b].map(|multiple| Points.decode(&encoded(multiple)).unwrap());
            let mut found = [one; 4];
            Points.add(&mut found[0], &other);
            Points.subtract(&mut found[1], &other);
            found[2] = found[0];
            Points.double(&mut found[2]);
            found[3] = found[2];
            let difference = found[1];
            Points.add(&mut found[3], &difference);
            let want = [a + b, a - b, 2 * (a + b), 3 * a + b].map(encoded).concat();
            prop_assert_eq!(Points.encode(&found).unwrap(), want);
        }

        #[test]
        fn property_the_same_encodings_are_valid(
            x in prop_oneof![any::<[u8; 32]>(), Just([0; 32]), Just([255; 32])],
        ) {
            for tag in 0..8 {
                let bytes = [&[tag], &x[..]].concat();
                prop_assert_eq!(Points.decode(&bytes).is_ok(), P256::decode_point(&bytes).is_some());
                prop_assert!(Points.decode(&bytes[..32]).is_err());
            }
        }
    }
}
