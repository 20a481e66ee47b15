//! The point lanes agree with curve25519-dalek on every instruction set.

use cipherblas_kernels::{Isa, Points};
use curve25519_dalek::RistrettoPoint;
use curve25519_dalek::ristretto::CompressedRistretto;
use proptest::prelude::*;

type Four = [RistrettoPoint; 4];

fn encodings(points: Four) -> [[u8; 32]; 4] {
    points.map(|point| point.compress().to_bytes())
}

fn lanes(isa: Isa, points: Four) -> Points {
    Points::decode(isa, &encodings(points)).unwrap()
}

fn random(rng: &mut fastrand::Rng) -> RistrettoPoint {
    RistrettoPoint::from_uniform_bytes(&std::array::from_fn(|_| rng.u8(..)))
}

fn each(one: Four, other: Four, f: fn(RistrettoPoint, RistrettoPoint) -> RistrettoPoint) -> Four {
    std::array::from_fn(|lane| f(one[lane], other[lane]))
}

#[test]
fn the_identity_and_equal_and_opposite_points_need_no_care() {
    let (point, zero) = (random(&mut fastrand::Rng::with_seed(1)), RistrettoPoint::default());
    for isa in Isa::available() {
        assert_eq!(Points::IDENTITY.encode(isa), [[0; 32]; 4]);
        for left in [[point, point, zero, zero], [point, zero, point, point]] {
            let right = [point, -point, point, zero];
            let (mut sum, addends) = (lanes(isa, left), lanes(isa, right).prepare(isa));
            let (mut difference, mut twice) = (sum.clone(), sum.clone());
            sum.add(isa, &addends, false);
            difference.add(isa, &addends, true);
            twice.double(isa);
            assert_eq!(sum.encode(isa), encodings(each(left, right, |a, b| a + b)));
            assert_eq!(difference.encode(isa), encodings(each(left, right, |a, b| a - b)));
            assert_eq!(twice.encode(isa), encodings(each(left, left, |a, b| a + b)));
        }
    }
}

#[test]
fn encodings_at_the_edge_of_the_field_decode_as_in_dalek() {
    let near = |first: u8, fill: u8, last: u8| {
        let mut bytes = [fill; 32];
        (bytes[0], bytes[31]) = (first, last);
        bytes
    };
    let edges = [(0, 0), (0, 0x40), (0, 0x80), (0xff, 0x3f), (0xff, 0x7f), (0xff, 0xff)];
    for (first, (fill, last)) in
        (0..32).chain(0xe0..=0xff).flat_map(|first| edges.map(|edge| (first, edge)))
    {
        check_decoding(near(first, fill, last), usize::from(first) / 2 % 4);
    }
}

fn check_decoding(bytes: [u8; 32], lane: usize) {
    let mut four = [[0; 32]; 4];
    four[lane] = bytes;
    let want = CompressedRistretto(bytes).decompress().map(|_| four);
    for isa in Isa::available() {
        assert_eq!(Points::decode(isa, &four).map(|points| points.encode(isa)), want, "{bytes:?}");
    }
}

proptest! {
    #[test]
    fn random_bytes_decode_as_in_dalek(mut bytes: [u8; 32], lane in 0..4usize) {
        check_decoding(bytes, lane);
        (bytes[0], bytes[31]) = (bytes[0] & 0xfe, bytes[31] & 0x7f);
        check_decoding(bytes, lane);
    }

    #[test]
    fn long_programs_agree_with_dalek(seed: u64) {
        for isa in Isa::available() {
            let mut rng = fastrand::Rng::with_seed(seed);
            let [mut one, mut other] = [(); 2].map(|()| [(); 4].map(|()| random(&mut rng)));
            let [mut ours, mut theirs] = [one, other].map(|points| lanes(isa, points));
            for _ in 0..100 {
                match rng.u8(..4) {
                    0 => (ours.add(isa, &theirs.prepare(isa), false), one = each(one, other, |a, b| a + b)),
                    1 => (ours.add(isa, &theirs.prepare(isa), true), one = each(one, other, |a, b| a - b)),
                    2 => (ours.double(isa), one = one.map(|a| a + a)),
                    _ => (ours.negate(), one = one.map(|a| -a)),
                };
                let swap = rng.bool();
                ours.swap_if(isa, swap, &mut theirs);
                if swap {
                    (one, other) = (other, one);
                }
            }
            prop_assert_eq!([ours.encode(isa), theirs.encode(isa)], [one, other].map(encodings));
        }
    }
}
