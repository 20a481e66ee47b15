//! Ristretto255. Secrets go through curve25519-dalek, and ciphertexts through vector lanes.

use cipherblas_base::Result;
use cipherblas_cussen::Group;
use cipherblas_kernels::{Addends, Isa, Points};
use curve25519_dalek::constants::RISTRETTO_BASEPOINT_POINT;
use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoBasepointTable};
use curve25519_dalek::{RistrettoPoint, Scalar};

use super::{Curve, Point};
use crate::{CiphertextGroup, group};

pub(crate) struct Ristretto(Isa);

impl Default for Ristretto {
    fn default() -> Self {
        Self(Isa::best())
    }
}

impl Point for RistrettoPoint {}

impl Curve for Ristretto {
    type Point = RistrettoPoint;
    type Scalar = Scalar;
    type Table = Box<RistrettoBasepointTable>;

    const POINT_BYTES: usize = 32;

    fn generator() -> RistrettoPoint {
        RISTRETTO_BASEPOINT_POINT
    }

    fn half() -> Scalar {
        Scalar::from(2u8).invert()
    }

    fn reduce(uniform: &[u8; 64]) -> Scalar {
        Scalar::from_bytes_mod_order_wide(uniform)
    }

    fn scalar_to_le_bytes(scalar: &Scalar) -> [u8; 32] {
        scalar.to_bytes()
    }

    fn scalar_from_le_bytes(bytes: [u8; 32]) -> Option<Scalar> {
        Scalar::from_canonical_bytes(bytes).into()
    }

    fn table(point: RistrettoPoint) -> Self::Table {
        Box::new(RistrettoBasepointTable::create(&point))
    }

    fn times(table: &Self::Table, scalar: &Scalar) -> RistrettoPoint {
        &**table * scalar
    }

    fn decode_point(bytes: &[u8]) -> Option<RistrettoPoint> {
        CompressedRistretto::from_slice(bytes).ok()?.decompress()
    }

    fn encode_doubles(points: &[RistrettoPoint]) -> Vec<u8> {
        RistrettoPoint::double_and_compress_batch(points)
            .into_iter()
            .flat_map(|point| point.0)
            .collect()
    }
}

impl Group for Ristretto {
    type Element = Points;
    type Addend = Addends;

    fn zero(&self) -> Points {
        Points::IDENTITY
    }

    fn prepare(&self, element: &Points) -> Addends {
        element.prepare(self.0)
    }

    fn add(&self, sum: &mut Points, addend: &Addends) {
        sum.add(self.0, addend, false);
    }

    fn subtract(&self, sum: &mut Points, addend: &Addends) {
        sum.add(self.0, addend, true);
    }

    fn negate(&self, element: &mut Points) {
        element.negate();
    }

    fn double(&self, element: &mut Points) {
        element.double(self.0);
    }

    fn prefetch(&self, element: &Points) {
        cipherblas_kernels::prefetch(element);
    }

    fn swap_if(&self, swap: bool, one: &mut Points, other: &mut Points) {
        one.swap_if(self.0, swap, other);
    }
}

impl CiphertextGroup for Ristretto {
    const STRIP_BYTES: usize = 4 * Self::POINT_BYTES;

    fn decode(&self, strip: &[u8]) -> Result<Points> {
        // Lanes past the end of a row hold the identity.
        let mut lanes = [[0; 32]; 4];
        let filled = lanes.as_flattened_mut().get_mut(..strip.len());
        filled
            .filter(|_| strip.len().is_multiple_of(32))
            .ok_or_else(group::invalid)?
            .copy_from_slice(strip);
        Points::decode(self.0, &lanes).ok_or_else(group::invalid)
    }

    fn encode(&self, elements: &[Points]) -> Result<Vec<u8>> {
        let encodings: Vec<_> = elements.iter().flat_map(|points| points.encode(self.0)).collect();
        Ok(encodings.into_flattened())
    }
}
