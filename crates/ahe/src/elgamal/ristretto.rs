//! Ristretto255. Secrets go through curve25519-dalek, and ciphertexts through vector lanes.

use cipherblas_base::Result;
use cipherblas_cussen::Group;
use cipherblas_kernels::{Addends, Isa, PointLanes, Points};
use curve25519_dalek::constants::RISTRETTO_BASEPOINT_POINT;
use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoBasepointTable};
use curve25519_dalek::{RistrettoPoint, Scalar};

use super::curve::{Curve, Point};
use crate::{CiphertextGroup, GroupTask, group};

pub(crate) struct Ristretto;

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

    fn with_group<T: GroupTask>(task: T) -> T::Output {
        #[cfg(target_arch = "x86_64")]
        if let Some(ifma) = cipherblas_kernels::Ifma::detect() {
            return task.run(&InLanes(ifma));
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = cipherblas_kernels::Avx2Integers::detect() {
            return task.run(&InLanes(avx2));
        }
        task.run(&InLanes(Isa::best()))
    }
}

struct InLanes<P>(P);

impl<P: PointLanes> Group for InLanes<P> {
    type Element = Points<P::Field>;
    type Addend = Addends<P::Field>;

    fn zero(&self) -> Self::Element {
        Points::IDENTITY
    }

    fn prepare(&self, element: &Self::Element) -> Self::Addend {
        self.0.prepare(element)
    }

    fn add(&self, sum: &mut Self::Element, addend: &Self::Addend) {
        self.0.add(sum, addend, false);
    }

    fn subtract(&self, sum: &mut Self::Element, addend: &Self::Addend) {
        self.0.add(sum, addend, true);
    }

    fn negate(&self, element: &mut Self::Element) {
        self.0.negate(element);
    }

    fn double(&self, element: &mut Self::Element) {
        self.0.double(element);
    }

    fn prefetch(&self, element: &Self::Element) {
        cipherblas_kernels::prefetch(element);
    }

    fn swap_if(&self, swap: bool, one: &mut Self::Element, other: &mut Self::Element) {
        self.0.swap_if(swap, one, other);
    }
}

impl<P: PointLanes> CiphertextGroup for InLanes<P> {
    const STRIP_BYTES: usize = P::LANES * Ristretto::POINT_BYTES;

    fn decode(&self, strip: &[u8]) -> Result<Self::Element> {
        let (encodings, []) = strip.as_chunks() else {
            return Err(group::invalid());
        };
        Points::decode(self.0, encodings).ok_or_else(group::invalid)
    }

    fn encode(&self, elements: &[Self::Element]) -> Result<Vec<u8>> {
        let encodings: Vec<_> = elements
            .iter()
            .flat_map(|points| points.encode(self.0))
            .collect();
        Ok(encodings.into_flattened())
    }
}
