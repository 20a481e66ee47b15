//! Cussen's method, column by column, without the work that the paper's count includes but that
//! nothing needs.

use alloc::vec;
use alloc::vec::Vec;

use super::builder::{Builder, multiple_cost};
use crate::compress::{gaps, position};
use crate::program::Register;
use crate::{Compressed, Matrix, buffer_len};

/// Lists stop shrinking long before this many rounds.
const MOST_ROUNDS: usize = 8;

pub(super) fn emit(builder: &mut Builder, matrix: &Matrix) {
    let columns = matrix.transposed();
    for column in 0..matrix.shape()[1] {
        let mut entries: Vec<_> = columns.row(column).collect();
        // Equal magnitudes then follow each other, and share one prepared addend.
        entries.sort_by_key(|(_, value)| value.unsigned_abs());
        let values: Vec<_> = entries.iter().map(|&(_, value)| value).collect();
        let buffer = vec![0; buffer_len(values.len(), MOST_ROUNDS)];
        let compressed = Compressed::new(values, MOST_ROUNDS, buffer).expect("the buffer fits");
        let lists: Vec<_> = compressed.lists().collect();

        builder.scoped(|builder| {
            let input = builder.input(column);
            let multiples = reconstruct(builder, input, &lists[..cheapest_rounds(&lists)]);
            for (row, value) in entries {
                let multiple = multiples[position(lists[0], value.unsigned_abs())];
                builder.add(builder.output(row), multiple, value < 0);
            }
        });
    }
}

/// How many of the lists to use.
fn cheapest_rounds(lists: &[&[u64]]) -> usize {
    let sums = |pair: &[&[u64]]| {
        pair[0]
            .iter()
            .filter(|entry| pair[1].binary_search(entry).is_err())
            .count() as u64
    };
    let cost = |&rounds: &usize| -> u64 {
        let products = lists[rounds - 1].iter().map(|&entry| multiple_cost(entry));
        products.chain(lists[..rounds].windows(2).map(sums)).sum()
    };
    (1..=lists.len()).min_by_key(cost).unwrap_or(1)
}

/// The registers of `input` times each entry of the first list.
fn reconstruct(builder: &mut Builder, input: Register, lists: &[&[u64]]) -> Vec<Register> {
    let list = lists[0];
    let deeper_lists = &lists[1..];
    let Some(deeper) = deeper_lists.first() else {
        return list
            .iter()
            .map(|&entry| builder.multiple(input, entry))
            .collect();
    };
    let known = reconstruct(builder, input, deeper_lists);
    let mut multiples: Vec<Register> = Vec::with_capacity(list.len());
    for (entry, gap) in list.iter().zip(gaps(list)) {
        // The first entry is its own gap, so it is always known.
        multiples.push(match deeper.binary_search(entry) {
            Ok(at) => known[at],
            Err(_) => builder.sum(multiples[multiples.len() - 1], known[position(deeper, gap)]),
        });
    }
    multiples
}
