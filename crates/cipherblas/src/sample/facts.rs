//! The sizes in a sample, which are gathered a block of rows at a time.

use std::fmt;

use cipherblas_formula::bounds::{Line, as_matrix, matrix_shape};
use cipherblas_formula::diagonals;
use cipherblas_formula::magnitude::magnitude_limit;
use cipherblas_formula::scales::{self, Scales};
use cipherblas_formula::violation::Violation;
use ndarray::{Array1, ArrayViewD};

use super::weights::Weights;

#[derive(Clone)]
pub(crate) struct Sample {
    /// The least entry and the largest.
    pub(crate) extremes: [f64; 2],
    /// The share by which later data may be larger. All other sizes here include it.
    pub(crate) margin: f64,
    /// The largest 2-norm of each kind of [`Line`].
    pub(crate) norms: [f64; 2],
    pub(crate) diagonals: Option<Vec<i64>>,
    /// The largest magnitude in each column, or nothing if there are too many to list.
    pub(crate) column_sizes: Vec<f64>,
    /// The largest magnitude in each row of a matrix, or nothing if there are too many to list.
    row_sizes: Vec<f64>,
    /// A matrix that may turn out to be plain.
    pub(crate) weights: Option<Weights>,
    pub(crate) unusable: Option<Violation>,
    pub(crate) not_integer: Option<Violation>,
}

/// A vector's scales are the sizes of its entries, so none of this is shown.
impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sample").finish_non_exhaustive()
    }
}

impl Sample {
    /// The largest magnitude that later data may have.
    pub(crate) fn largest(&self) -> f64 {
        let [least, most] = self.extremes;
        (-least).max(most).max(0.0) * (1.0 + self.margin)
    }

    /// Lets later data be larger by this share.
    pub(crate) fn set_margin(&mut self, margin: f64) {
        let factor = (1.0 + margin) / (1.0 + self.margin);
        self.margin = margin;
        let sizes = self
            .norms
            .iter_mut()
            .chain(&mut self.column_sizes)
            .chain(&mut self.row_sizes);
        sizes.for_each(|size| *size *= factor);
        self.weights
            .iter_mut()
            .for_each(|weights| weights.scale(factor));
    }

    /// The scales of the columns of an array of this rank, and of a matrix's rows, where those differ widely.
    pub(crate) fn scales(&self, rank: usize) -> [Option<Scales>; 2] {
        [
            Scales::if_uneven(rank.saturating_sub(1), &self.column_sizes),
            Scales::if_uneven(0, &self.row_sizes),
        ]
    }
}

/// A [`Sample`] of the rows so far.
#[derive(Clone)]
pub(crate) struct Tally {
    pub(crate) shape: Vec<usize>,
    pub(crate) integer: bool,
    sample: Sample,
    column_squares: Array1<f64>,
    diagonals: diagonals::Used,
}

impl Tally {
    pub(crate) fn new(first: ArrayViewD<f64>, integer: bool) -> Self {
        let [_, columns] = matrix_shape(first.shape());
        let has_scales = !integer && columns <= scales::MOST;
        let mut tally = Self {
            shape: first.shape().into(),
            integer,
            sample: Sample {
                extremes: [f64::INFINITY, f64::NEG_INFINITY],
                margin: 0.0,
                norms: [0.0; 2],
                diagonals: None,
                column_sizes: vec![0.0; if has_scales { columns } else { 0 }],
                row_sizes: Vec::new(),
                weights: None,
                unusable: None,
                not_integer: None,
            },
            column_squares: Array1::zeros(columns),
            diagonals: diagonals::Used::default(),
        };
        tally.count(0, first.view());
        if first.ndim() == 2 {
            tally.sample.weights = Weights::copy(as_matrix(&first).view(), tally.sample.largest());
        }
        tally
    }

    /// Adds the rows that follow, which have the same lengths along all other axes.
    pub(crate) fn add(&mut self, rows: ArrayViewD<f64>) {
        let first_row = self.shape[0];
        self.shape[0] += rows.shape()[0];
        self.sample.weights = None;
        self.count(first_row, rows);
    }

    fn count(&mut self, first_row: usize, values: ArrayViewD<f64>) {
        let sample = &mut self.sample;
        for (first, integer) in [
            (&mut sample.unusable, self.integer),
            (&mut sample.not_integer, true),
        ] {
            let limit = magnitude_limit(integer).0;
            let find = || Violation::find(values.view(), [-limit, limit], integer);
            *first = first.take().or_else(|| Some(find()?.below(first_row)));
        }
        sample.extremes = values.fold(sample.extremes, |[least, most], &value| {
            [least.min(value), most.max(value)]
        });

        let matrix = as_matrix(&values);
        let longest_row = &mut sample.norms[Line::Row as usize];
        *longest_row = Line::Row
            .squared_norms(matrix.view())
            .fold(*longest_row, |most, square| square.sqrt().max(most));
        self.column_squares += &Line::Column.squared_norms(matrix.view());
        self.diagonals
            .add(matrix_shape(&self.shape)[0] - matrix.nrows(), matrix.view());

        let lists_rows = !self.integer && values.ndim() == 2 && self.shape[0] <= scales::MOST;
        if !lists_rows {
            sample.row_sizes.clear();
        }
        for row in matrix.rows() {
            for (most, value) in sample.column_sizes.iter_mut().zip(row) {
                *most = value.abs().max(*most);
            }
            if lists_rows {
                sample
                    .row_sizes
                    .push(row.fold(0.0, |most, value| value.abs().max(most)));
            }
        }
    }

    pub(crate) fn finish(mut self) -> Sample {
        let square = self
            .column_squares
            .fold(0.0, |most, square| square.max(most));
        self.sample.norms[Line::Column as usize] = square.sqrt();
        self.sample.diagonals = self.diagonals.if_few(matrix_shape(&self.shape));
        self.sample
    }
}
