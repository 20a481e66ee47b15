//! Every schedule gives the integer product, in the operations that it reports.

#![cfg(feature = "alloc")]

use cipherblas_cussen::{
    Counting, Error, Integers, Matrix, Program, Registers, Schedule, full_table_operations,
};
use proptest::prelude::*;

const SCHEDULES: [Schedule; 3] = [Schedule::Cussen, Schedule::BosCoster, Schedule::Table];

fn matrix(columns: usize, rows: &[Vec<i64>]) -> Matrix {
    Matrix::from_fn([rows.len(), columns], |row, column| rows[row][column]).unwrap()
}

fn check(program: &Program, columns: usize, rows: &[Vec<i64>]) {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut registers = Registers::default();
    // The second run finds the registers dirty.
    for _ in 0..2 {
        let vector: Vec<i64> = (0..columns).map(|_| rng.i64(..)).collect();
        let dot = |row: &Vec<i64>| {
            row.iter()
                .zip(&vector)
                .fold(0i64, |sum, (a, b)| sum.wrapping_add(a.wrapping_mul(*b)))
        };
        let group = Counting::new(Integers);
        let got = program
            .run(&group, vector.iter().copied(), &mut registers)
            .unwrap();
        assert_eq!(
            got,
            rows.iter().map(dot).collect::<Vec<_>>(),
            "{:?}",
            program.schedule()
        );
        assert_eq!(group.operations(), program.operations());
    }
}

fn entries() -> impl Strategy<Value = BoxedStrategy<i64>> {
    prop::sample::select(vec![
        (-128..128i64).boxed(),
        (1000..1016i64).boxed(),
        Just(0).boxed(),
        Just(-77).boxed(),
        prop_oneof![9 => Just(0), 1 => -999..999i64].boxed(),
        prop_oneof![40 => 0..4i64, 1 => Just(1 << 62)].boxed(),
        prop_oneof![Just(i64::MIN), Just(i64::MAX), Just(-1), any::<i64>()].boxed(),
        prop_oneof![Just(i64::MIN), Just(i64::MIN + 1)].boxed(),
    ])
}

fn matrices() -> impl Strategy<Value = (usize, Vec<Vec<i64>>)> {
    let side = || prop_oneof![0..3usize, 3..45usize];
    (entries(), side(), side()).prop_flat_map(|(entry, rows, columns)| {
        (
            Just(columns),
            prop::collection::vec(prop::collection::vec(entry, columns), rows),
        )
    })
}

proptest! {
    #[test]
    fn property_every_schedule_gives_the_product((columns, rows) in matrices()) {
        let matrix = matrix(columns, &rows);
        let cheapest = Program::cheapest(&matrix);
        check(&cheapest, columns, &rows);
        for schedule in SCHEDULES {
            let program = Program::new(&matrix, schedule);
            check(&program, columns, &rows);
            prop_assert!(schedule == Schedule::Table || cheapest.operations() <= program.operations());
        }
    }
}

fn random([rows, columns]: [usize; 2], bits: u32, percent: u8) -> Vec<Vec<i64>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut entry = || {
        if rng.u8(0..100) < percent {
            rng.i64(0..1 << bits)
        } else {
            0
        }
    };
    (0..rows)
        .map(|_| (0..columns).map(|_| entry()).collect())
        .collect()
}

#[test]
fn tables_take_tall_matrices_in_blocks() {
    let rows = random([1500, 5], 50, 100);
    check(&Program::new(&matrix(5, &rows), Schedule::Table), 5, &rows);
}

#[test]
fn full_tables_cost_what_their_formula_says() {
    let costs = [4, 8, 12, 16].map(|bits| full_table_operations([512, 512], bits));
    assert_eq!(
        costs,
        [(146_119, 9), (264_652, 10), (373_196, 10), (481_740, 10)]
    );
}

#[test]
fn the_cheapest_schedule_reaches_the_best_known_counts() {
    // Point additions for each output, and the margin for one random matrix.
    for (shape, bits, percent, best, margin) in [
        ([512, 512], 4, 100, 569.0, 1.03),
        ([512, 512], 8, 100, 1031.0, 1.03),
        ([512, 512], 12, 100, 1456.0, 1.03),
        ([512, 512], 16, 100, 1880.0, 1.03),
        ([128, 128], 8, 100, 328.0, 1.03),
        ([64, 64], 8, 100, 195.0, 1.03),
        ([8, 8], 8, 100, 47.0, 1.1),
        ([1, 512], 8, 100, 1458.0, 1.03),
        ([10, 784], 8, 100, 1972.0, 1.03),
        ([4096, 16], 8, 100, 32.0, 1.03),
        ([512, 512], 8, 50, 832.0, 1.03),
        ([512, 512], 8, 10, 208.0, 1.03),
        ([512, 512], 8, 1, 35.0, 1.1),
    ] {
        let rows = random(shape, bits, percent);
        let program = Program::cheapest(&matrix(shape[1], &rows));
        check(&program, shape[1], &rows);
        let each = 2.0 * program.operations() as f64 / shape[0] as f64;
        assert!(
            each <= best * margin,
            "{shape:?}, {bits} bits, {percent}%: {each}"
        );
    }
}

#[test]
fn a_huge_sparse_matrix_is_never_made_dense() {
    let side = 200_000;
    let diagonal: Vec<usize> = (0..=side).collect();
    let values: Vec<i64> = (0..side as i64).map(|at| at % 7 - 3).collect();
    let matrix = Matrix::from_csr([side, side], &diagonal, &diagonal[..side], &values).unwrap();
    let mut registers = Registers::default();
    let got = Program::cheapest(&matrix)
        .run(&Integers, vec![-1; side], &mut registers)
        .unwrap();
    assert!(got.iter().zip(values).all(|(got, value)| *got == -value));
}

#[test]
fn malformed_input_is_refused() {
    let csr =
        |starts: &[usize], indices: &[usize]| Matrix::from_csr([2, 3], starts, indices, &[5, 6]);
    assert_eq!(
        csr(&[0, 0, 2], &[0, 2]),
        Ok(matrix(3, &[vec![0, 0, 0], vec![5, 0, 6]]))
    );
    for (starts, indices) in [
        ([0, 3, 2], [0, 1]),
        ([1, 1, 2], [0, 1]),
        ([0, 2, 2], [1, 1]),
        ([0, 1, 2], [0, 3]),
    ] {
        assert_eq!(csr(&starts, &indices), Err(Error::MalformedRows));
    }
    assert!(matches!(csr(&[0, 2], &[0, 1]), Err(Error::Length { .. })));
    assert_eq!(
        Matrix::from_fn([usize::MAX, 1], |_, _| 1),
        Err(Error::TooLarge)
    );

    let program = Program::cheapest(&matrix(2, &[vec![1, 2]]));
    for len in [1, 3] {
        assert!(
            program
                .run(&Integers, vec![1; len], &mut Registers::default())
                .is_err()
        );
    }
}
