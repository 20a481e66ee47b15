//! The compressor gives the right multiples, with the paper's counts.

use cipherblas_cussen::{Compressed, Counting, Error, Integers, buffer_len, ladder, paper};
use proptest::prelude::*;

fn compress(values: &[i64], rounds: usize) -> Compressed<&[i64], Vec<u64>> {
    Compressed::new(values, rounds, vec![0; buffer_len(values.len(), rounds)]).unwrap()
}

#[test]
fn worked_examples_have_their_lists_and_counts() {
    let digits = compress(&[3, 1, 4, 1, 5, 9, 2, 6], 4);
    let lists: [&[u64]; 4] = [&[1, 2, 3, 4, 5, 6, 9], &[1, 3], &[1, 2], &[1]];
    assert!(digits.lists().eq(lists));
    let bytes = compress(&[200, 13, 77, 13, 0, 255, 140, 91], 4);
    assert_eq!(bytes.lists().last().unwrap(), [1, 3, 7, 22]);
    let signed = compress(&[-5, 5, 0, 12, -7], 4);
    let zeros = compress(&[0; 3], 4);
    for (compressed, want) in [
        (digits, [1, 11, 8]),
        (bytes, [4, 18, 15]),
        (signed, [2, 7, 4]),
        (zeros, [0, 0, 0]),
    ] {
        let counts = compressed.counts();
        assert_eq!(
            [
                counts.multiplications,
                counts.paper_additions,
                counts.additions
            ],
            want
        );
    }
}

/// The paper's Tables 1 and 2: multiplications and additions for lengths 8 to 512.
const TABLES: [(u8, [u32; 7], [u32; 7]); 4] = [
    (4, [1, 1, 1, 1, 1, 1, 1], [11, 14, 16, 17, 17, 17, 17]),
    (8, [4, 3, 2, 2, 1, 1, 1], [21, 35, 49, 73, 111, 169, 225]),
    (12, [8, 9, 7, 5, 4, 3, 2], [24, 46, 79, 128, 197, 307, 523]),
    (
        16,
        [8, 15, 20, 15, 11, 9, 7],
        [24, 48, 94, 172, 288, 487, 781],
    ),
];

#[test]
fn mean_counts_match_the_papers_tables() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (bits, multiplications, additions) in TABLES {
        for column in 0..7 {
            let mut means = [0.0; 2];
            for _ in 0..1000 {
                let values: Vec<i64> = (0..8 << column).map(|_| rng.i64(0..1 << bits)).collect();
                let counts = compress(&values, 4).counts();
                means[0] += counts.multiplications as f64 / 1000.0;
                means[1] += counts.paper_additions as f64 / 1000.0;
            }
            let place = format!("{bits} bits, length {}: {means:?}", 8 << column);
            assert!(
                (means[0] - f64::from(multiplications[column])).abs() <= 0.75,
                "{place}"
            );
            assert!(
                (means[1] - f64::from(additions[column])).abs() <= 2.0,
                "{place}"
            );
        }
    }
}

#[test]
fn point_additions_match_the_papers_totals() {
    let totals =
        TABLES.map(|(bits, products, sums)| paper::cussen(512, bits, products[6], sums[6]));
    assert_eq!(totals, [281_018_368, 394_264_576, 567_279_616, 794_820_608]);
    assert_eq!(
        [paper::schoolbook(512, 8), paper::strassen(512, 8)],
        [4_562_878_464, 1_638_774_770]
    );
    assert_eq!(
        [paper::schoolbook(8, 4), paper::strassen(8, 4)],
        [9088, 7906]
    );
}

#[test]
fn wrong_buffers_are_refused() {
    assert_eq!(
        Compressed::new([1, 2], 0, [0; 9]).unwrap_err(),
        Error::NoRounds
    );
    let short = Compressed::new([1, 2], 2, [0; 5]).unwrap_err();
    assert!(matches!(
        short,
        Error::Length {
            found: 5,
            needed: 6,
            ..
        }
    ));
    assert!(Compressed::new([1, 2], usize::MAX, [0; 5]).is_err());
    assert!(
        compress(&[1, 2], 2)
            .multiply(&Integers, &1, &mut [0; 2], &mut [0; 1])
            .is_err()
    );
}

proptest! {
    #[test]
    fn property_multiples_are_right_for_any_number_of_rounds(
        values in prop::collection::vec(prop_oneof![-9..9i64, -999..999i64, any::<i64>(), Just(i64::MIN)], 0..40),
        rounds in 1..9usize,
        element: i64,
    ) {
        let compressed = compress(&values, rounds);
        let group = Counting::new(Integers);
        let mut multiples = vec![7; values.len()];
        let mut scratch = vec![7; values.len()];
        compressed.multiply(&group, &element, &mut multiples, &mut scratch).unwrap();
        let want: Vec<i64> = values.iter().map(|value| value.wrapping_mul(element)).collect();
        prop_assert_eq!(multiples, want);

        let ladders = compressed.lists().last().unwrap().iter().map(|entry| 2 * (entry.ilog2() + 1));
        let work = u64::from(ladders.sum::<u32>()) + compressed.counts().additions as u64;
        prop_assert_eq!(group.operations(), work);
    }

    #[test]
    fn property_a_ladder_takes_the_same_steps_for_every_scalar(scalar: u16, element: i32) {
        let group = Counting::new(Integers);
        let product = ladder(&group, &element.into(), scalar.into(), 16);
        prop_assert_eq!((product, group.operations()), (i64::from(scalar) * i64::from(element), 32));
    }
}
