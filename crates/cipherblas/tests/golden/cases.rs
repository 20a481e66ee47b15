//! The jobs whose files are stored. Their data follows from a formula, so it is not stored.

use std::path::PathBuf;

use cipherblas::ndarray::{Array2, ArrayD, ArrayView2, Axis, s, stack};
use cipherblas::{Goal, Job, Scheme};

/// The folder of each format version, from the first.
pub const VERSIONS: [&str; 2] = ["v1", "v2"];

type Shapes = &'static [(&'static str, &'static [usize])];

pub struct Case {
    /// It ends in `exact` if the data is whole, in `scaled` if its columns differ widely, and in
    /// `sparse` if the plain matrix has two diagonals.
    pub name: &'static str,
    pub formula: &'static str,
    pub secret: Shapes,
    pub plain: Shapes,
    pub options: fn(Job) -> Job,
    /// What the summary of its plan has, with `&` between the parts.
    pub shows: &'static str,
    pub want: fn(&[ArrayD<f64>]) -> ArrayD<f64>,
}

pub const LAYER: Case = Case {
    name: "",
    formula: "x @ w + b",
    secret: &[("x", &[3, 5])],
    plain: &[("w", &[5, 2]), ("b", &[2])],
    options: |job| job.tolerance(0.01),
    shows: "",
    want: |of| times(&of[0], &of[1]).into_dyn() + &of[2],
};

pub const PAIR: Case = Case {
    formula: "x @ y",
    secret: &[("x", &[3, 4]), ("y", &[4, 2])],
    plain: &[],
    want: |of| times(&of[0], &of[1]).into_dyn(),
    ..LAYER
};

pub static CASES: [Case; 16] = [
    Case {
        name: "cp-mm-row-blocks",
        secret: &[("x", &[16400, 1])],
        plain: &[("w", &[1, 1]), ("b", &[1])],
        options: |job| job.tolerance(0.2),
        shows: "shared-a&N = 1024",
        ..LAYER
    },
    Case {
        name: "cp-mm-hidden-exact",
        options: |job| job.exact().hide_plain(),
        shows: "CP-MM",
        ..LAYER
    },
    Case {
        name: "cp-mm-senders-scaled",
        secret: &[("x", &[16, 2])],
        plain: &[("w", &[2, 1]), ("b", &[1])],
        options: Job::public_encryption,
        shows: "CP-MM",
        ..LAYER
    },
    Case {
        name: "polynomial-fixed-point",
        options: |job| job.tolerance(0.01).share_result(),
        shows: "polynomial",
        ..LAYER
    },
    Case {
        name: "polynomial-pair",
        shows: "polynomial",
        ..PAIR
    },
    Case {
        name: "batch",
        secret: &[("x", &[2, 2, 2])],
        plain: &[("w", &[2, 2, 1])],
        formula: "x @ w",
        shows: "blas",
        want: |of| {
            let part = |side: usize, at| of[side].index_axis(Axis(0), at).to_owned();
            let [first, second] = [0, 1].map(|at| times(&part(0, at), &part(1, at)));
            stack![Axis(0), first, second].into_dyn()
        },
        ..LAYER
    },
    Case {
        name: "diagonal",
        secret: &[("x", &[1, 8])],
        plain: &[("w", &[8, 8]), ("b", &[8])],
        options: |job| job.tolerance(0.1).least(Goal::Traffic),
        shows: "diagonal",
        ..LAYER
    },
    Case {
        name: "diagonal-exact",
        options: Job::exact,
        shows: "diagonal",
        ..LAYER
    },
    Case {
        name: "bicyclic",
        options: |job| job.tolerance(0.1),
        shows: "bicyclic",
        ..PAIR
    },
    Case {
        name: "bicyclic-exact",
        options: Job::exact,
        shows: "bicyclic",
        ..LAYER
    },
    Case {
        name: "tensor",
        formula: "mean(x * x, 0) - b",
        secret: &[("x", &[2, 3])],
        plain: &[("b", &[3])],
        options: |job| job.tolerance(0.1),
        shows: "tensor",
        want: |of| of[0].pow2().mean_axis(Axis(0)).unwrap() - &of[1],
    },
    Case {
        name: "tensor-convolution-exact",
        formula: "conv2d(x, k)",
        secret: &[("x", &[3, 3])],
        plain: &[("k", &[1, 2])],
        options: Job::exact,
        shows: "tensor",
        want: |of| {
            let x = matrix(&of[0]);
            let k = matrix(&of[1]);
            (&x.slice(s![.., ..2]) * k[(0, 0)] + &x.slice(s![.., 1..]) * k[(0, 1)]).into_dyn()
        },
    },
    Case {
        name: "tensor-hidden-fixed-point",
        formula: "x / 3 - b",
        plain: &[("b", &[5])],
        options: |job| job.tolerance(0.01).hide_plain(),
        shows: "tensor",
        want: |of| &of[0] / 3.0 - &of[1],
        ..LAYER
    },
    Case {
        name: "ristretto",
        options: |job| job.tolerance(0.1).scheme(Scheme::Ristretto),
        ..LAYER
    },
    Case {
        name: "p256-exact",
        options: |job| job.exact().scheme(Scheme::P256),
        ..LAYER
    },
    Case {
        name: "paillier-exact",
        secret: &[("x", &[3, 1])],
        plain: &[("w", &[1, 1]), ("b", &[1])],
        options: |job| job.exact().scheme(Scheme::Paillier),
        ..LAYER
    },
];

pub fn matrix(array: &ArrayD<f64>) -> ArrayView2<'_, f64> {
    array.view().into_dimensionality().unwrap()
}

pub fn times(left: &ArrayD<f64>, right: &ArrayD<f64>) -> Array2<f64> {
    let left = matrix(left);
    let right = matrix(right);
    Array2::from_shape_fn((left.nrows(), right.ncols()), |(row, column)| {
        (&left.row(row) * &right.column(column)).sum()
    })
}

impl Case {
    /// The encrypted operands come first.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.secret.iter().chain(self.plain).map(|(name, _)| *name)
    }

    pub fn operands(&self) -> Vec<ArrayD<f64>> {
        let operand = |(seed, (_, shape)): (usize, &(&str, &[usize]))| {
            let entry = |at: usize| {
                let unit = match self.name.rsplit('-').next() {
                    Some("exact") => 1.0,
                    Some("scaled") if seed == 0 && at % 2 == 1 => 1e4,
                    Some("sparse") if seed == 1 && at % (shape[1] + 1) > 1 => 0.0,
                    _ => 0.1,
                };
                unit * (((at + 1) * (7 + 2 * seed) % 19) as f64 - 9.0)
            };
            ArrayD::from_shape_vec(*shape, (0..shape.iter().product()).map(entry).collect())
        };
        self.secret
            .iter()
            .chain(self.plain)
            .enumerate()
            .map(|name| operand(name).unwrap())
            .collect()
    }

    pub fn path(&self, version: &str, file: &str) -> PathBuf {
        [super::FOLDER, version, self.name, file].iter().collect()
    }

    pub fn read(&self, version: &str, file: &str) -> Vec<u8> {
        std::fs::read(self.path(version, file)).unwrap()
    }
}
