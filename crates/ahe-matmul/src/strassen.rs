//! Strassen's product: seven block products, five plain block sums and thirteen encrypted ones.

use cipherblas_cussen::{Group, ladder};
use ndarray::{Array2, ArrayView2, Zip};

/// The most bytes of elements in a panel and its product.
const PANEL_BYTES: usize = 1 << 26;

/// A panel wider than the plain matrix's shorter side would allow no deeper recursion.
pub(crate) fn panel_width<G: Group>((rows, inner): (usize, usize)) -> usize {
    let affordable = PANEL_BYTES / ((rows + inner) * size_of::<G::Element>()).max(1);
    rows.min(inner)
        .next_power_of_two()
        .min(1 << affordable.max(1).ilog2())
}

/// `scalar` times `element`, by a ladder as long as the scalar.
pub(crate) fn times<G: Group>(group: &G, element: &G::Element, scalar: i128) -> G::Element {
    let magnitude = scalar.unsigned_abs();
    let mut product = ladder(
        group,
        element,
        magnitude,
        u128::BITS - magnitude.leading_zeros(),
    );
    if scalar < 0 {
        group.negate(&mut product);
    }
    product
}

/// The four quarters, row by row. An odd side is padded with `zero`.
fn quarters<T: Clone>(matrix: ArrayView2<T>, zero: &T) -> [Array2<T>; 4] {
    let (rows, columns) = (matrix.nrows().div_ceil(2), matrix.ncols().div_ceil(2));
    [(0, 0), (0, columns), (rows, 0), (rows, columns)].map(|(top, left)| {
        let entry = |(row, column)| {
            matrix
                .get((top + row, left + column))
                .unwrap_or(zero)
                .clone()
        };
        Array2::from_shape_fn((rows, columns), entry)
    })
}

/// Plain entries start below 2^63 and gain at most a bit on each of at most 24 levels.
pub(crate) fn multiply<G: Group>(
    group: &G,
    a: ArrayView2<i128>,
    b: ArrayView2<G::Element>,
    cutoff: usize,
) -> Array2<G::Element> {
    let shape = (a.nrows(), b.ncols());
    if shape.0.min(shape.1).min(a.ncols()) <= cutoff.max(1) {
        return Array2::from_shape_fn(shape, |(row, column)| {
            let terms = a
                .row(row)
                .into_iter()
                .zip(b.column(column))
                .map(|(&a, b)| times(group, b, a));
            let add = |mut sum, term| {
                group.add(&mut sum, &group.prepare(&term));
                sum
            };
            terms.reduce(add).unwrap_or_else(|| group.zero())
        });
    }

    type Block<G> = Array2<<G as Group>::Element>;
    let combine = |operation: fn(&G, &mut G::Element, &G::Addend)| {
        move |mut sum: Block<G>, term: &Block<G>| {
            Zip::from(&mut sum)
                .and(term)
                .for_each(|sum, term| operation(group, sum, &group.prepare(term)));
            sum
        }
    };
    let (plus, minus) = (combine(G::add), combine(G::subtract));
    let product = |a: Array2<i128>, b: &Block<G>| multiply(group, a.view(), b.view(), cutoff);
    let [a11, a12, a21, a22] = quarters(a, &0);
    let [b11, b12, b21, b22] = quarters(b, &group.zero());

    let m1 = product(&a11 + &a22, &plus(b11.clone(), &b22));
    let m2 = product(&a21 + &a22, &b11);
    let m3 = product(a11.clone(), &minus(b12.clone(), &b22));
    let m4 = product(a22.clone(), &minus(b21.clone(), &b11));
    let m5 = product(&a11 + &a12, &b22);
    let m6 = product(a21 - a11, &plus(b11, &b12));
    let m7 = product(a12 - a22, &plus(b21, &b22));

    let c11 = minus(plus(plus(m7, &m1), &m4), &m5);
    let c22 = minus(plus(plus(m6, &m1), &m3), &m2);
    let (rows, columns) = c11.dim();
    let blocks = [[c11, plus(m3, &m5)], [plus(m2, &m4), c22]];
    Array2::from_shape_fn(shape, |(row, column)| {
        blocks[row / rows][column / columns][[row % rows, column % columns]].clone()
    })
}
