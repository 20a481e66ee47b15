//! Stored jobs that take too long to evaluate for the tests that mutate their files.

use cipherblas::{Goal, Method, Scheme};

use crate::cases::{Case, LAYER, PAIR, matrix, times};

pub static LARGER_CASES: [Case; 11] = [
    Case {
        name: "tensor-rescaled",
        formula: "(x * g + b) ** 4",
        secret: &[("x", &[2, 3])],
        plain: &[("g", &[3]), ("b", &[3])],
        shows: "tensor&1 rescalings",
        want: |of| (&of[0] * &of[1] + &of[2]).powi(4),
        ..LAYER
    },
    Case {
        name: "cc-mm",
        options: |job| job.tolerance(0.1).least(Goal::Traffic),
        shows: "CC-MM",
        ..PAIR
    },
    Case {
        name: "rgsw",
        options: |job| job.tolerance(0.1),
        shows: "RGSW",
        ..PAIR
    },
    Case {
        name: "chain-of-three",
        formula: "x @ y @ z",
        secret: &[("x", &[2, 3]), ("y", &[3, 2]), ("z", &[2, 2])],
        options: |job| job.tolerance(0.1).least(Goal::Traffic),
        shows: "bicyclic",
        want: |of| times(&times(&of[0], &of[1]).into_dyn(), &of[2]).into_dyn(),
        ..PAIR
    },
    Case {
        name: "sum-of-products",
        formula: "x @ w - y @ v + b",
        secret: &[("x", &[3, 5]), ("y", &[3, 4])],
        plain: &[("w", &[5, 2]), ("v", &[4, 2]), ("b", &[2])],
        shows: "CP-MM",
        want: |of| (times(&of[0], &of[2]) - times(&of[1], &of[3])).into_dyn() + &of[4],
        ..LAYER
    },
    Case {
        name: "diagonal-sparse",
        secret: &[("x", &[1, 12])],
        plain: &[("w", &[12, 12]), ("b", &[12])],
        options: |job| job.tolerance(0.01).method(Method::Diagonal),
        shows: "diagonals in use: 2",
        ..LAYER
    },
    Case {
        name: "gram-scaled",
        formula: "x.T @ x / 16",
        secret: &[("x", &[16, 2])],
        options: |job| job.relative_tolerance(1e-4),
        shows: "a limit for each column&polynomial",
        want: |of| times(&matrix(&of[0]).t().to_owned().into_dyn(), &of[0]).into_dyn() / 16.0,
        ..PAIR
    },
    Case {
        name: "tensor-scaled",
        formula: "x * x",
        secret: &[("x", &[16, 2])],
        options: |job| job.relative_tolerance(1e-4),
        shows: "a limit for each column&tensor",
        want: |of| of[0].pow2(),
        ..PAIR
    },
    Case {
        name: "cp-mm-long-sum",
        secret: &[("x", &[3, 300])],
        plain: &[("w", &[300, 2]), ("b", &[2])],
        shows: "CP-MM",
        ..LAYER
    },
    Case {
        name: "tensor-row-blocks",
        formula: "x * g + b",
        secret: &[("x", &[32770, 1])],
        plain: &[("g", &[1]), ("b", &[1])],
        options: |job| job.tolerance(0.1),
        shows: "tensor&N = 2048",
        want: |of| &of[0] * &of[1] + &of[2],
    },
    Case {
        name: "ristretto-row-blocks-exact",
        secret: &[("x", &[4100, 1])],
        plain: &[("w", &[1, 1]), ("b", &[1])],
        options: |job| job.exact().scheme(Scheme::Ristretto),
        ..LAYER
    },
];
