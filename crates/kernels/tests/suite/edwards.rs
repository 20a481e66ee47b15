//! The point lanes agree with curve25519-dalek on every instruction set.

use cipherblas_kernels::{Isa, PointLanes, Points};
use curve25519_dalek::RistrettoPoint;
use curve25519_dalek::ristretto::CompressedRistretto;
use proptest::prelude::*;

/// Calls a function with each kind of lanes on this processor.
macro_rules! on_all_lanes {
    ($check:ident($($argument:expr),*)) => {
        Isa::available().into_iter().for_each(|isa| $check(isa, $($argument),*));
        #[cfg(target_arch = "x86_64")]
        cipherblas_kernels::Avx2Integers::detect().into_iter().for_each(|avx2| $check(avx2, $($argument),*));
        #[cfg(target_arch = "x86_64")]
        cipherblas_kernels::Ifma::detect().into_iter().for_each(|ifma| $check(ifma, $($argument),*));
    };
}

fn encodings(points: &[RistrettoPoint]) -> Vec<[u8; 32]> {
    points
        .iter()
        .map(|point| point.compress().to_bytes())
        .collect()
}

fn assert_holds<P: PointLanes>(lanes: P, ours: &Points<P::Field>, want: &[RistrettoPoint]) {
    assert_eq!(Vec::from_iter(ours.encode(lanes)), encodings(want));
}

fn random(rng: &mut fastrand::Rng) -> RistrettoPoint {
    RistrettoPoint::from_uniform_bytes(&std::array::from_fn(|_| rng.u8(..)))
}

fn each(
    one: &[RistrettoPoint],
    other: &[RistrettoPoint],
    f: fn(RistrettoPoint, RistrettoPoint) -> RistrettoPoint,
) -> Vec<RistrettoPoint> {
    one.iter().zip(other).map(|(&a, &b)| f(a, b)).collect()
}

fn check_special_points<P: PointLanes>(lanes: P) {
    let point = random(&mut fastrand::Rng::with_seed(1));
    let zero = RistrettoPoint::default();
    assert_holds(lanes, &Points::IDENTITY, &vec![zero; P::LANES]);
    for left in [[point, point, zero, zero], [point, zero, point, point]] {
        let [left, right] =
            [left, [point, -point, point, zero]].map(|points| points.repeat(P::LANES / 4));
        let [mut sum, term] =
            [&left, &right].map(|points| Points::decode(lanes, &encodings(points)).unwrap());
        let mut difference = sum.clone();
        let mut twice = sum.clone();
        lanes.add(&mut sum, &lanes.prepare(&term), false);
        lanes.add(&mut difference, &lanes.prepare(&term), true);
        lanes.double(&mut twice);
        assert_holds(lanes, &sum, &each(&left, &right, |a, b| a + b));
        assert_holds(lanes, &difference, &each(&left, &right, |a, b| a - b));
        assert_holds(lanes, &twice, &each(&left, &left, |a, b| a + b));
    }
    assert!(Points::decode(lanes, &vec![[0; 32]; P::LANES + 1]).is_none());
}

#[test]
fn the_identity_and_equal_and_opposite_points_need_no_care() {
    on_all_lanes!(check_special_points());
}

#[test]
fn encodings_at_the_edge_of_the_field_decode_as_in_dalek() {
    let near = |first: u8, fill: u8, last: u8| {
        let mut bytes = [fill; 32];
        (bytes[0], bytes[31]) = (first, last);
        bytes
    };
    let edges = [
        (0, 0),
        (0, 0x40),
        (0, 0x80),
        (0xff, 0x3f),
        (0xff, 0x7f),
        (0xff, 0xff),
    ];
    for (first, (fill, last)) in (0..32)
        .chain(0xe0..=0xff)
        .flat_map(|first| edges.map(|edge| (first, edge)))
    {
        on_all_lanes!(check_decoding(
            near(first, fill, last),
            usize::from(first) / 2
        ));
    }
}

fn check_decoding<P: PointLanes>(lanes: P, bytes: [u8; 32], lane: usize) {
    let mut all = vec![[0; 32]; P::LANES];
    let lane = lane % P::LANES;
    all[lane] = bytes;
    let got = Points::decode(lanes, &all[..=lane]).map(|points| points.encode(lanes).collect());
    assert_eq!(
        got,
        CompressedRistretto(bytes).decompress().map(|_| all),
        "{bytes:?}"
    );
}

fn check_program<P: PointLanes>(lanes: P, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let [mut one, mut other] =
        [(); 2].map(|()| Vec::from_iter((0..P::LANES).map(|_| random(&mut rng))));
    let [mut ours, mut theirs] =
        [&one, &other].map(|points| Points::decode(lanes, &encodings(points)).unwrap());
    for _ in 0..100 {
        let step = rng.u8(..4);
        let addends = lanes.prepare(&theirs);
        match step {
            0 | 1 => lanes.add(&mut ours, &addends, step == 1),
            2 => lanes.double(&mut ours),
            _ => lanes.negate(&mut ours),
        }
        one = each(
            &one,
            &other,
            [
                |a, b| a + b,
                |a, b| a - b,
                |a, _| a + a,
                |a: RistrettoPoint, _| -a,
            ][usize::from(step)],
        );
        let swap = rng.bool();
        lanes.swap_if(swap, &mut ours, &mut theirs);
        if swap {
            (one, other) = (other, one);
        }
    }
    assert_holds(lanes, &ours, &one);
    assert_holds(lanes, &theirs, &other);
}

proptest! {
    #[test]
    fn property_random_bytes_decode_as_in_dalek(mut bytes: [u8; 32], lane in 0..8usize) {
        on_all_lanes!(check_decoding(bytes, lane));
        (bytes[0], bytes[31]) = (bytes[0] & 0xfe, bytes[31] & 0x7f);
        on_all_lanes!(check_decoding(bytes, lane));
    }

    #[test]
    fn property_long_programs_agree_with_dalek(seed: u64) {
        on_all_lanes!(check_program(seed));
    }
}
