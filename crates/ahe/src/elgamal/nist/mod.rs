//! NIST P-256, the paper's curve. A point is in compressed SEC1 form, and the identity is zeros.
//! Secrets go through the `p256` crate, and ciphertexts through our own points.

mod field;
mod points;

use p256::elliptic_curve::BatchNormalize;
use p256::elliptic_curve::ff::{FromUniformBytes, PrimeField};
use p256::elliptic_curve::group::{Group as _, GroupEncoding};
use p256::{ProjectivePoint, Scalar};
use zeroize::Zeroizing;

use super::comb::Comb;
use super::curve::{Curve, Point};
use crate::GroupTask;

pub(crate) struct P256;

impl Point for ProjectivePoint {}

impl Curve for P256 {
    type Point = ProjectivePoint;
    type Scalar = Scalar;
    type Table = Comb<ProjectivePoint>;

    const POINT_BYTES: usize = points::POINT_BYTES;

    fn generator() -> ProjectivePoint {
        ProjectivePoint::GENERATOR
    }

    fn half() -> Scalar {
        Scalar::TWO_INV
    }

    fn reduce(uniform: &[u8; 64]) -> Scalar {
        Scalar::from_uniform_bytes(uniform)
    }

    fn scalar_to_le_bytes(scalar: &Scalar) -> [u8; 32] {
        let mut bytes: [u8; 32] = scalar.to_repr().into();
        bytes.reverse();
        bytes
    }

    fn scalar_from_le_bytes(mut bytes: [u8; 32]) -> Option<Scalar> {
        bytes.reverse();
        Scalar::from_repr(bytes.into()).into()
    }

    fn table(point: ProjectivePoint) -> Self::Table {
        Comb::new(point, 256)
    }

    fn times(table: &Self::Table, scalar: &Scalar) -> ProjectivePoint {
        let bytes = Zeroizing::new(Self::scalar_to_le_bytes(scalar));
        table.times(bytes.iter().flat_map(|byte| [byte & 15, byte >> 4]))
    }

    fn decode_point(bytes: &[u8]) -> Option<ProjectivePoint> {
        // The library would also take the compact form, with tag 5.
        let bytes = bytes
            .try_into()
            .ok()
            .filter(|_| matches!(bytes[0], 0 | 2 | 3))?;
        ProjectivePoint::from_bytes(bytes).into()
    }

    fn encode_doubles(points: &[ProjectivePoint]) -> Vec<u8> {
        let doubles = Vec::from_iter(points.iter().map(ProjectivePoint::double));
        let affine = ProjectivePoint::batch_normalize(&doubles[..]);
        affine.iter().flat_map(GroupEncoding::to_bytes).collect()
    }

    fn with_group<T: GroupTask>(task: T) -> T::Output {
        task.run(&points::Points)
    }
}
