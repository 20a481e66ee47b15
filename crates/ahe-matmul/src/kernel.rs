//! The algorithms, each prepared for one plain matrix and ready to run over any group.

use std::ops::RangeInclusive;

use cipherblas_base::{Error, Result, limits};
use cipherblas_cussen::{
    Compressed, Group, Matrix, Program, Registers, Schedule, buffer_len, ladder,
};
use ndarray::{Array2, ArrayView1, Axis};

use crate::error::matrix_error;
use crate::strassen;

/// Entries of a matrix that an algorithm holds densely.
const DENSE_ENTRIES: u64 = 1 << 28;
/// More rounds than these gain nothing, and only take memory.
const MOST_ROUNDS: u64 = 64;

/// How a product is computed. All give the same result.
///
/// Except under `Schoolbook`, the time and the memory accesses depend on the plain matrix.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// The schedule with the fewest operations for the matrix at hand.
    Cheapest,
    /// This schedule.
    Scheduled(Schedule),
    /// A ladder for every entry, each long enough for this range of entries. On a curve, neither
    /// the time nor any address depends on the entries.
    Schoolbook(RangeInclusive<i64>),
    /// Strassen's recursion, until a side has at most this many entries. The paper goes on to 1.
    Strassen(usize),
    /// The paper's Algorithm 3 as printed, with this many rounds. It uses four.
    PaperCussen(usize),
}

pub(crate) enum Kernel {
    Program(Program),
    /// Entries less the range's start, which makes them unsigned.
    Schoolbook {
        entries: Array2<u64>,
        offset: i64,
        bits: u32,
    },
    Strassen {
        entries: Array2<i128>,
        cutoff: usize,
    },
    PaperCussen {
        rows: usize,
        columns: Vec<Compressed<Vec<i64>, Vec<u64>>>,
    },
}

fn dense<T>(matrix: &Matrix, convert: impl Fn(i64) -> T) -> Result<Array2<T>> {
    let shape = matrix.shape();
    limits::check(
        "the number of entries for a dense algorithm",
        limits::entries(&shape),
        DENSE_ENTRIES,
    )?;
    let entries = (0..shape[0])
        .flat_map(|row| matrix.dense_row(row))
        .map(convert)
        .collect();
    Ok(Array2::from_shape_vec(shape, entries).expect("every entry is there"))
}

impl Kernel {
    pub(crate) fn new(matrix: &Matrix, algorithm: Algorithm) -> Result<Self> {
        Ok(match algorithm {
            Algorithm::Cheapest => Self::Program(Program::cheapest(matrix)),
            Algorithm::Scheduled(schedule) => Self::Program(Program::new(matrix, schedule)),
            Algorithm::Schoolbook(range) => {
                let offset = *range.start();
                let (least, greatest) = matrix.range().into_inner();
                if !(range.contains(&least) && range.contains(&greatest)
                    || matrix.shape().contains(&0))
                {
                    return Err(Error::out_of_bounds(format!(
                        "a plain entry is outside {range:?}"
                    )));
                }
                let bits = u64::BITS - range.end().abs_diff(offset).leading_zeros();
                Self::Schoolbook {
                    entries: dense(matrix, |entry| entry.abs_diff(offset))?,
                    offset,
                    bits,
                }
            }
            Algorithm::Strassen(cutoff) => Self::Strassen {
                entries: dense(matrix, i128::from)?,
                cutoff,
            },
            Algorithm::PaperCussen(rounds) => {
                limits::check("the number of rounds", rounds as u64, MOST_ROUNDS)?;
                let compress = |column: ArrayView1<i64>| {
                    Compressed::new(
                        column.to_vec(),
                        rounds,
                        vec![0; buffer_len(column.len(), rounds)],
                    )
                };
                let columns = dense(matrix, |entry| entry)?
                    .columns()
                    .into_iter()
                    .map(compress)
                    .collect::<Result<_, _>>();
                Self::PaperCussen {
                    rows: matrix.shape()[0],
                    columns: columns.map_err(matrix_error)?,
                }
            }
        })
    }

    /// How many columns of elements to multiply at a time. Only Strassen's method mixes columns.
    pub(crate) fn panel_width<G: Group>(&self) -> usize {
        match self {
            Self::Strassen { entries, .. } => strassen::panel_width::<G>(entries.dim()),
            _ => 1,
        }
    }

    /// The product with a panel that is no wider than [`panel_width`](Self::panel_width).
    pub(crate) fn multiply<G: Group>(
        &self,
        group: &G,
        panel: Array2<G::Element>,
        registers: &mut Registers<G>,
    ) -> Result<Array2<G::Element>> {
        let column = match self {
            Self::Strassen { entries, cutoff } => {
                return Ok(strassen::multiply(
                    group,
                    entries.view(),
                    panel.view(),
                    *cutoff,
                ));
            }
            Self::Program(program) => program
                .run(group, panel, registers)
                .map_err(matrix_error)?
                .to_vec(),
            Self::Schoolbook {
                entries,
                offset,
                bits,
            } => schoolbook(group, entries, *offset, *bits, panel.column(0)),
            Self::PaperCussen { rows, columns } => {
                let [mut sums, mut multiples, mut scratch] =
                    [(); 3].map(|()| vec![group.zero(); *rows]);
                for (column, input) in columns.iter().zip(&panel) {
                    column
                        .multiply(group, input, &mut multiples, &mut scratch)
                        .map_err(matrix_error)?;
                    sums.iter_mut()
                        .zip(&multiples)
                        .for_each(|(sum, term)| group.add(sum, &group.prepare(term)));
                }
                sums
            }
        };
        Ok(ndarray::Array1::from(column).insert_axis(Axis(1)))
    }
}

fn schoolbook<G: Group>(
    group: &G,
    entries: &Array2<u64>,
    offset: i64,
    bits: u32,
    inputs: ArrayView1<G::Element>,
) -> Vec<G::Element> {
    let add = |mut sum: G::Element, term: &G::Element| {
        group.add(&mut sum, &group.prepare(term));
        sum
    };
    let correction = strassen::times(group, &inputs.fold(group.zero(), add), offset.into());
    let dot = |row: ArrayView1<u64>| {
        let terms = row
            .iter()
            .zip(inputs)
            .map(|(&entry, input)| ladder(group, input, entry.into(), bits));
        terms.fold(correction.clone(), |sum, term| add(sum, &term))
    };
    entries.rows().into_iter().map(dot).collect()
}

#[cfg(test)]
mod tests {
    use cipherblas_cussen::{Counting, Integers, paper};
    use proptest::prelude::*;

    use super::*;

    /// The product, and the operations that it took.
    fn run(a: &Array2<i64>, b: &Array2<i64>, algorithm: Algorithm) -> (Array2<i64>, u64) {
        let matrix = Matrix::from_fn(a.dim().into(), |row, column| a[[row, column]]).unwrap();
        let kernel = Kernel::new(&matrix, algorithm).unwrap();
        let group = Counting::new(Integers);
        let mut product = Array2::zeros((a.nrows(), 0));
        for panel in b.axis_chunks_iter(Axis(1), kernel.panel_width::<Integers>()) {
            let part = kernel
                .multiply(&group, panel.to_owned(), &mut Registers::default())
                .unwrap();
            product.append(Axis(1), part.view()).unwrap();
        }
        (product, group.operations())
    }

    fn random(seed: u64, shape: (usize, usize), range: RangeInclusive<i64>) -> Array2<i64> {
        let mut rng = fastrand::Rng::with_seed(seed);
        Array2::from_shape_simple_fn(shape, || rng.i64(range.clone()))
    }

    proptest! {
        #[test]
        fn property_the_papers_algorithms_give_the_product(
            [rows, inner, columns] in [0..14usize, 0..14, 0..14],
            range in prop::sample::select(vec![0..=0, -5..=-5, 0..=255, -128..=127, i64::MIN..=i64::MAX]),
            depth in 1..5usize,
            seed: u64,
        ) {
            let a = random(seed, (rows, inner), range.clone());
            let b = random(1, (inner, columns), -999..=999);
            let want = a.mapv(i128::from).dot(&b.mapv(i128::from)).mapv(|wide| wide as i64);
            for algorithm in [Algorithm::Schoolbook(range), Algorithm::Strassen(depth - 1), Algorithm::PaperCussen(depth)] {
                prop_assert_eq!(&run(&a, &b, algorithm).0, &want);
            }
        }
    }

    #[test]
    fn operations_follow_the_papers_formulas() {
        let a = random(1, (32, 32), 0..=255);
        let b = random(2, (32, 32), -9..=9);
        let points = |a: &Array2<i64>, algorithm| 2.0 * run(a, &b, algorithm).1 as f64;
        let schoolbook = points(&a, Algorithm::Schoolbook(0..=255));
        assert_eq!(
            schoolbook,
            points(&Array2::zeros((32, 32)), Algorithm::Schoolbook(0..=255))
        );
        // Strassen's plain sums widen, and the ladders in Cussen's last list are short.
        for (found, formula, range) in [
            (schoolbook, paper::schoolbook(32, 8), 1.0..1.01),
            (
                points(&a, Algorithm::Strassen(1)),
                paper::strassen(32, 8),
                0.95..1.15,
            ),
            (
                points(&a, Algorithm::PaperCussen(4)),
                paper::cussen(32, 8, 2, 49),
                0.7..1.0,
            ),
        ] {
            assert!(
                range.contains(&(found / formula as f64)),
                "{found} against {formula}"
            );
        }
    }
}
