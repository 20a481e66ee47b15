//! Every algorithm on random shapes.

use cipherblas_rlwe_matmul::bicyclic::{Blocks, Jkls, Lu, Schedule, Segmented, Tiled, pad};
use proptest::prelude::*;
use proptest::sample::select;

use super::harness::{check, check_plain, cycle};

/// Ones and equal sizes are common.
fn shapes(most: usize) -> impl Strategy<Value = [usize; 3]> {
    let len = move || prop_oneof![1 => Just(1), 1 => Just(most / 2), 4 => 1..=most];
    [len(), len(), len()]
}

fn any_blocks() -> impl Strategy<Value = Blocks> {
    (select(vec![Blocks::SHARED, Blocks::SEPARATE]), 0..3u32)
        .prop_map(|(blocks, levels)| blocks.strassen(levels))
}

/// A tiled product in the fewest slots that hold it, which is always near their edge.
fn tightest(
    shape: [usize; 3],
    sizes: [usize; 3],
    schedule: Schedule,
    blocks: Blocks,
    exact: bool,
) -> Tiled {
    let in_slots =
        |log: u32| Tiled::new(cycle(1 << log, exact), shape, sizes, schedule, blocks).ok();
    (3..=12).find_map(in_slots).unwrap()
}

#[test]
fn every_schedule_of_every_small_coprime_shape_is_right() {
    let mut shapes = 0;
    let mut schedules = 0;
    for shape @ [_, m, _] in
        (0..12 * 12 * 12).map(|at| [at / 144 + 1, at / 12 % 12 + 1, at % 12 + 1])
    {
        let mut padded = shape;
        pad(&mut padded);
        if padded != shape {
            continue;
        }
        shapes += 1;
        for [f, g1, g2] in (0..m * m * m).map(|at| [at / m / m + 1, at / m % m + 1, at % m + 1]) {
            if m % (f * g1 * g2) == 0 {
                let schedule = Schedule::new(f, [g1, g2]);
                let counts = check_plain(&tightest(shape, shape, schedule, Blocks::SHARED, false));
                assert_eq!(
                    [counts.products, counts.relinearisations, counts.depth],
                    [m / f, g1 * g2, 1]
                );
                // Its reach is enough, so the slots that it asks for admit it.
                let slots = (shape[0] * shape[2]
                    + schedule.reach(shape).into_iter().max().unwrap())
                .next_power_of_two();
                Tiled::new(cycle(slots, false), shape, shape, schedule, Blocks::SHARED).unwrap();
                schedules += 1;
            }
        }
    }
    assert_eq!([shapes, schedules], [508, 3507]);
}

proptest! {
    #[test]
    fn property_tiles(
        shape in shapes(20),
        [n, p] in [1..7usize, 1..7usize],
        [f, g1, g2, g3] in [1..4usize, 1..3, 1..3, 1..4],
        blocks in any_blocks(),
        exact: bool,
    ) {
        let mut sizes = [n, f * g1 * g2 * g3, p];
        pad(&mut sizes);
        // Small tiles get small matrices, to keep the test quick.
        let shape = [0, 1, 2].map(|axis| shape[axis].min(5 * sizes[axis]));
        check(&tightest(shape, sizes, Schedule::new(f, [g1, g2]), blocks, exact), exact);
    }

    #[test]
    fn property_segments(shape in shapes(10), slots in select(vec![8, 16, 64]), exact: bool) {
        check(&Segmented::new(cycle(slots, exact), shape).unwrap(), exact);
    }

    #[test]
    fn property_jkls(shape in shapes(9), side in select(vec![2, 4, 8]), spare in 1..3usize, blocks in any_blocks(), exact: bool) {
        let slots = (side * side * spare).max(8);
        check(&Jkls::new(cycle(slots, exact), shape, side, blocks).unwrap(), exact);
    }

    #[test]
    fn property_lu(shape in shapes(6), long in select(vec![0, 15, 16, 17, 40]), axis in 0..3usize, group in select(vec![1, 2, 8, 16]), exact: bool) {
        let mut shape = shape;
        shape[axis] = shape[axis].max(long);
        check(&Lu::new(cycle(16, exact), shape, group).unwrap(), exact);
    }
}

#[test]
fn sums_that_take_several_passes_are_right() {
    for exact in [false, true] {
        for blocks in [Blocks::SHARED, Blocks::SHARED.strassen(1)] {
            check(
                &tightest([4, 200, 6], [2, 7, 3], Schedule::BMM_I, blocks, exact),
                exact,
            );
        }
    }
    check(
        &Jkls::new(cycle(8, true), [2, 3, 2], 1, Blocks::SHARED).unwrap(),
        true,
    );
}
