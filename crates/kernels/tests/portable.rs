//! The portable kernels at sizes that Miri can run. Together they reach every `unsafe` block that
//! is not a vector instruction, but for the advice about huge pages.

use cipherblas_kernels::{
    Dot, Grouped, Isa, Modulus, NarrowStrip, NarrowWeights, Ntt, PointLanes, Points, Split, Strip,
    pack, packed_bytes, prefetch, unpack, zeros,
};
use fastrand::Rng;

const ISA: Isa = Isa::PORTABLE;
const PRIME: i64 = 65537;

/// Column-major factors with small integer entries, and their product.
fn factors([rows, inner, columns]: [usize; 3]) -> [Vec<f64>; 3] {
    let mut rng = Rng::with_seed(1);
    let [left, right] =
        [rows, columns].map(|side| Vec::from_iter((0..side * inner).map(|_| rng.i8(..).into())));
    let entry = |at: usize| {
        let column: &[f64] = &right[at / rows * inner..][..inner];
        left[at % rows..]
            .iter()
            .step_by(rows)
            .zip(column)
            .map(|(a, b)| a * b)
            .sum()
    };
    let product = (0..rows * columns).map(entry).collect();
    [left, right, product]
}

fn words(values: &[f64]) -> Vec<u64> {
    values.iter().map(|&value| value as i64 as u64).collect()
}

fn congruent(got: &[f64], want: &[f64]) -> bool {
    got.iter()
        .zip(want)
        .all(|(got, want)| (got - want) as i64 % PRIME == 0)
}

#[test]
fn gemm_stays_inside_its_slices() {
    for shape @ [rows, inner, columns] in [[9, 7, 7], [1, 7, 3], [6, 7, 1], [5, 1, 3], [1, 1, 1]] {
        let [left, right, want] = factors(shape);
        let mut product = zeros(rows * columns);
        prefetch(&left[..]);
        ISA.gemm(&left, &Grouped::new(right, inner), &mut product);
        assert_eq!(product, want);
    }
}

#[test]
fn products_modulo_a_power_of_two() {
    let shape @ [rows, inner, columns] = [5, 6, 7];
    let [left, right, want] = factors(shape);
    let load = |at: usize, column: &mut [u64]| {
        column.copy_from_slice(&words(&left[at * rows..][..rows]));
    };

    let mut strip = Strip::<u64>::new(ISA);
    let mut got = Vec::<u64>::new();
    strip.load(
        Split::new(64, 128.0 * inner as f64, u32::MAX),
        [rows, inner],
        load,
    );
    strip.multiply(
        &Grouped::new(right.clone(), inner),
        0..columns,
        |_, column| got.extend(&*column),
    );
    assert_eq!(got, words(&want));

    let weights = NarrowWeights::new(Dot::available()[0], &right, inner).unwrap();
    let mut strip = NarrowStrip::default();
    let mut got = Vec::<u64>::new();
    strip.load(&weights, 64, [rows, inner], load);
    strip.multiply(&weights, 0..columns, |_, column| got.extend(&*column));
    assert_eq!(got, words(&want));
}

#[test]
fn products_modulo_a_prime() {
    let shape @ [rows, inner, columns] = [8, 3, 2];
    let [left, right, want] = factors(shape);
    let across = |term| Vec::from_iter(right.iter().copied().skip(term).step_by(inner));
    let right: Vec<_> = (0..inner).map(across).collect();
    let mut sums = zeros(rows * columns);
    ISA.residue_gemm(
        Modulus::prime(PRIME as u64).unwrap(),
        &Vec::from_iter(left.chunks(rows)),
        &Vec::from_iter(right.iter().map(Vec::as_slice)),
        &mut Vec::from_iter(sums.chunks_mut(rows)),
    );
    assert!(congruent(&sums, &want));
}

#[test]
fn a_product_with_x_is_a_negacyclic_shift() {
    let [mut poly, ..] = factors([32, 1, 1]);
    let want = [&[-poly[31]], &poly[..31]].concat();
    let mut x = zeros(32);
    let mut product = zeros(32);
    x[1] = 1.0;
    let ntt = Ntt::new(32, Modulus::prime(PRIME as u64).unwrap());
    ntt.forward(ISA, &mut poly);
    ntt.forward(ISA, &mut x);
    ntt.product(ISA, &poly, &x, &mut product);
    assert!(congruent(&product, &want));
}

#[test]
fn packing_ends_at_the_last_byte() {
    for bits in [1, 13, 57, 64] {
        let mut rng = Rng::with_seed(2);
        let want: Vec<u64> = (0..11).map(|_| rng.u64(..) << (64 - bits)).collect();
        let mut bytes = vec![0; packed_bytes(11, bits)];
        let mut got = vec![0; 11];
        pack(ISA, &want, bits, &mut bytes);
        unpack(ISA, &bytes, bits, &mut got);
        assert_eq!(got, want);
    }
}

#[test]
#[cfg_attr(miri, ignore = "square roots take Miri two minutes")]
fn a_point_less_itself_is_the_identity() {
    let base = curve25519_dalek::constants::RISTRETTO_BASEPOINT_COMPRESSED.to_bytes();
    let mut points = Points::decode(ISA, &[base; 4]).unwrap();
    let addends = ISA.prepare(&points);
    ISA.add(&mut points, &addends, true);
    assert!(points.encode(ISA).eq([[0; 32]; 4]));
}
