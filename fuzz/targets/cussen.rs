//! Compressing and multiplying gives the integers back, alone and under every schedule.
#![no_main]

use cipherblas_cussen::{Compressed, Integers, Matrix, Program, Registers, Schedule, buffer_len};

libfuzzer_sys::fuzz_target!(|input: (u8, u8, i64, Vec<(i64, u8)>)| {
    let (rounds, columns, element, entries) = input;
    // The shift makes small and equal values as likely as wide ones.
    let values = Vec::from_iter(entries.iter().map(|(value, shift)| value >> (shift % 64)));
    let (len, rounds) = (values.len(), usize::from(rounds % 8) + 1);
    let buffer = vec![0; buffer_len(len, rounds)];
    let compressed = Compressed::new(&values[..], rounds, buffer).unwrap();
    let (mut multiples, mut scratch) = (vec![0; len], vec![0; len]);
    compressed
        .multiply(&Integers, &element, &mut multiples, &mut scratch)
        .unwrap();
    assert!(
        values
            .iter()
            .map(|value| value.wrapping_mul(element))
            .eq(multiples)
    );

    let columns = usize::from(columns % 24) + 1;
    let matrix = Matrix::from_fn([len / columns, columns], |row, at| {
        values[row * columns + at]
    })
    .unwrap();
    let vector = || (0..columns as u32).map(|at| element.rotate_left(7 * at));
    let dot = |row: &[i64]| {
        row.iter()
            .zip(vector())
            .fold(0i64, |sum, (a, b)| sum.wrapping_add(a.wrapping_mul(b)))
    };
    for schedule in [Schedule::Cussen, Schedule::BosCoster, Schedule::Table] {
        let (program, mut registers) = (Program::new(&matrix, schedule), Registers::default());
        let got = program.run(&Integers, vector(), &mut registers).unwrap();
        assert!(
            values
                .chunks_exact(columns)
                .map(dot)
                .eq(got.iter().copied())
        );
    }
});
