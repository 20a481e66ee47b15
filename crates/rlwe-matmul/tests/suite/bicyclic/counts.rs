//! Operation counts against the formulas.

use cipherblas_rlwe::ndarray::array;
use cipherblas_rlwe_matmul::bicyclic::{
    Blocks, Counts, Jkls, Lu, Model, Schedule, Segmented, Slots, Tiled, long_rotate, pad,
};
use proptest::prelude::*;

use super::harness::{check_plain, cycle, encode, first_lane, integers, times};

/// Rotations, masks, products and depth.
fn totals(counts: Counts) -> [usize; 4] {
    [
        counts.rotations,
        counts.masks,
        counts.products,
        counts.depth,
    ]
}

fn tiled(
    slots: usize,
    shape: [usize; 3],
    sizes: [usize; 3],
    schedule: Schedule,
    blocks: Blocks,
) -> Counts {
    check_plain(&Tiled::new(cycle(slots, false), shape, sizes, schedule, blocks).unwrap())
}

fn fold_rotations(count: usize) -> usize {
    (count.ilog2() + count.count_ones() - 1) as usize
}

fn coprime(most: usize) -> impl Strategy<Value = [usize; 3]> {
    [1..most, 1..most, 1..most].prop_map(|mut shape| {
        pad(&mut shape);
        shape
    })
}

proptest! {
    /// The paper's Table 3, with its encoding of one period.
    #[test]
    fn property_bmm_i(shape @ [n, m, p] in coprime(14)) {
        let cycle = cycle(1024, false);
        let (a, b) = (integers(1, [n, m]), integers(2, [m, p]));
        let model = Model::new(cycle);
        let [left, right] = [(&a, n * (m + p - 1)), (&b, p * (m + n - 1))].map(|(values, len)| {
            encode(cycle, values).truncated(values.len()).unwrap().repeat(&model, len).unwrap()
        });
        let repeats = model.counts().rotations;
        let log = |len: usize| (len.div_ceil(m) as f64).log2();
        assert!(repeats as f64 <= 2.0 * (log(p) + log(n) + 2.0), "{shape:?}");

        let product = left.multiply(&model, &right, Schedule::BMM_I, Blocks::SHARED).unwrap();
        assert_eq!(product.decode().unwrap(), times(&a, &b));
        assert_eq!(totals(model.counts()), [repeats + 2 * m - 2, 0, m, 1]);
    }

    #[test]
    fn property_bmm_ii([n, m, p] in coprime(12)) {
        let cycle = cycle(4096, true);
        let (a, b) = (integers(1, [n, m]), integers(2, [m, p]));
        let model = Model::new(cycle);
        let [left, right] = [&a, &b].map(|values| {
            encode(cycle, values).truncated(values.len()).unwrap().repeat(&model, n * m * p).unwrap()
        });
        let product = left.multiply(&model, &right, Schedule::bmm_ii(m), Blocks::SHARED).unwrap();
        assert_eq!(product.decode().unwrap(), times(&a, &b));
        assert_eq!(totals(model.counts()), [[n, m, p].map(fold_rotations).iter().sum(), 0, 1, 1]);
    }

    /// The paper's Theorem 2. It leaves out the rotation that each wrap of LongRot takes.
    #[test]
    fn property_bmm_iii(shape @ [n, m, p] in coprime(14)) {
        let counts = check_plain(&Segmented::new(cycle(16, false), shape).unwrap());
        let segments = (n * p).div_ceil(16);
        let wraps = n + p + 2 * m;
        assert_eq!([counts.products, counts.relinearisations, counts.depth], [m * segments, segments, 2]);
        assert!(counts.rotations <= 2 * m * segments + wraps && counts.masks <= 4 * m * segments + wraps);
    }

    /// The paper's Table 6, with the groups rounded up.
    #[test]
    fn property_lu([n, m] in [1..7usize, 1..7], p in 7..200usize, log_group in 0..4usize) {
        let counts = check_plain(&Lu::new(cycle(64, false), [n, m, p], 1 << log_group).unwrap());
        let groups = (n * m).div_ceil(1 << log_group);
        let grouped = usize::from(log_group > 0);
        let rotations = groups * (6 - log_group) + n * m * log_group;
        assert_eq!(totals(counts), [rotations, groups + grouped * n * m, n * m * p.div_ceil(64), 2 + grouped]);
    }
}

#[test]
fn the_papers_shapes() {
    for (slots, shape, schedule, [rotations, products, keys]) in [
        (4096, [43, 45, 44], Schedule::BMM_I, [88, 45, 87]),
        (4096, [43, 45, 44], Schedule::new(1, [3, 3]), [36, 45, 35]),
        (8192, [61, 64, 63], Schedule::BMM_I, [126, 64, 125]),
        (8192, [61, 64, 63], Schedule::new(1, [4, 4]), [45, 64, 44]),
        (4096, [15, 16, 17], Schedule::bmm_ii(16), [4, 1, 4]),
        (4096, [21, 16, 23], Schedule::new(8, [1, 1]), [5, 2, 5]),
    ] {
        let counts = tiled(slots, shape, shape, schedule, Blocks::SHARED);
        assert_eq!(counts.rotation_keys(), keys);
        assert_eq!(totals(counts), [rotations, 0, products, 1]);
    }
    assert_eq!(
        totals(check_plain(
            &Segmented::new(cycle(16, false), [7, 9, 8]).unwrap()
        )),
        [58, 115, 36, 2]
    );
    // The second shape is the first one transposed, which costs the same (O1).
    for shape in [[4, 5, 1636], [1636, 5, 4]] {
        assert_eq!(
            totals(check_plain(&Lu::new(cycle(4096, false), shape, 8).unwrap())),
            [87, 23, 20, 3]
        );
    }
}

#[test]
fn jkls_keeps_to_its_formula() {
    for (slots, d) in [(16, 4), (32, 4), (256, 16), (4096, 64)] {
        let counts =
            check_plain(&Jkls::new(cycle(slots, false), [d; 3], d, Blocks::SHARED).unwrap());
        assert!(
            (3 * d - 3..=3 * d + 5 * d.isqrt()).contains(&counts.rotations),
            "{counts:?}"
        );
        assert_eq!(totals(counts)[1..], [5 * d - 3, d, 3]);
    }
}

#[test]
fn sharing_saves_rotations_and_strassen_products() {
    for (tiles, blocks, [rotations, products]) in [
        (2, Blocks::SEPARATE, [64, 40]),
        (2, Blocks::SEPARATE.strassen(1), [56, 35]),
        (2, Blocks::SHARED, [32, 40]),
        (2, Blocks::SHARED.strassen(1), [32, 35]),
        (4, Blocks::SEPARATE.strassen(2), [49 * 8, 49 * 5]),
        (4, Blocks::SHARED.strassen(2), [128, 49 * 5]),
    ] {
        let counts = tiled(
            32,
            [3, 5, 4].map(|len| tiles * len),
            [3, 5, 4],
            Schedule::BMM_I,
            blocks,
        );
        assert_eq!(totals(counts), [rotations, 0, products, 1], "{blocks:?}");
    }
}

#[test]
fn long_rotation_wraps_at_the_period() {
    let cycle = cycle(4, false);
    let sequence = array![0., 6., 2., 8., 4., 5., 1., 7., 3., 9., 77., 77.];
    let segments =
        [0, 4, 8].map(|first| Slots::from_fn(cycle, |slot| [sequence[first + slot], 0.0]));
    let model = Model::new(cycle);
    let moved = long_rotate(&model, &segments, 10, 7, 6).unwrap();
    let moved: Vec<_> = moved
        .iter()
        .flat_map(|segment| first_lane(segment, 4))
        .collect();
    assert_eq!(moved, [7., 3., 9., 0., 6., 2., 0., 0.]);
    assert_eq!(totals(model.counts()), [3, 4, 0, 1]);
}

#[test]
fn padding_keeps_the_inner_dimension() {
    for (mut shape, padded) in [
        ([2, 2, 2], [3, 2, 5]),
        ([16, 16, 16], [17, 16, 19]),
        ([64, 64, 64], [65, 64, 67]),
        ([30, 30, 30], [31, 30, 37]),
        ([10, 64, 10], [11, 64, 13]),
        ([1, 1, 1], [1, 1, 1]),
    ] {
        pad(&mut shape);
        assert_eq!(shape, padded);
    }
}
