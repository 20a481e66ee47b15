//! The tiles that are worth weighing for polynomial products of these sizes, in a ring of this degree.

use cipherblas_program::ops::coefficients::Variant;

use crate::search::rings::ladder;

/// The largest size up to `most` that cuts `len` into nearly equal tiles.
fn fitted(len: usize, most: usize) -> usize {
    len.div_ceil(len.div_ceil(most))
}

/// Those whose results each stay a ciphertext of their own.
pub(super) fn apart([rows, inner, columns]: [usize; 3], degree: usize) -> Vec<Variant> {
    // Powers of two are tried as well, since they make a plain factor compact.
    let sizes = |len: usize, most: usize| {
        let powers = (4..=len.next_power_of_two().min(most).ilog2()).map(|log| 1 << log);
        ladder(len, most).into_iter().chain(powers)
    };
    let with_height = |height: usize| {
        let tile =
            move |width| Variant::Packed([height, fitted(inner, degree / height / width), width]);
        sizes(columns, degree / height).map(tile)
    };
    sizes(rows, degree).flat_map(with_height).collect()
}

/// Those whose results are merged as far as they can be, along their columns first or along their rows.
pub(super) fn merged([rows, inner, columns]: [usize; 3], degree: usize) -> Vec<Variant> {
    let mut variants = Vec::new();
    for terms in (1..=inner.next_power_of_two().min(degree).ilog2()).map(|log| 1 << log) {
        for height in ladder(rows, degree / terms) {
            let width = fitted(columns, degree / terms / height);
            let down = rows.div_ceil(height).next_power_of_two().min(terms);
            let across = columns.div_ceil(width).next_power_of_two().min(terms);
            for counts in [
                [down.min(terms / across), across],
                [down, across.min(terms / down)],
            ] {
                variants.extend(
                    (counts != [1; 2]).then_some(Variant::Merged([height, terms, width], counts)),
                );
            }
        }
    }
    variants.dedup();
    variants
}
