//! Convolutions and slices cost only their own weights, and wide layers are streamed.

use cipherblas::ndarray::{Array2, Array4, s};
use cipherblas::{Method, Operand};

use super::model::{Model, uniform};

const TOLERANCE: f64 = 1e-3;

/// Each row of `x` is an image with one channel and this `side`. Each row of the result has all channels of one image.
fn convolved(x: &Array2<f64>, kernels: &Array4<f64>, side: usize, stride: usize) -> Array2<f64> {
    let (channels, _, size, _) = kernels.dim();
    let places = (side + 2 - size) / stride + 1;
    Array2::from_shape_fn([x.nrows(), channels * places * places], |(row, entry)| {
        let corner = [entry / places % places, entry % places].map(|place| place * stride);
        let kernel = kernels.slice(s![entry / (places * places), 0, .., ..]);
        let term = |((down, right), weight): ((usize, usize), &f64)| {
            // One pixel of padding lies on each side.
            let [down, right] =
                [corner[0] + down, corner[1] + right].map(|place| place.wrapping_sub(1));
            if down < side && right < side {
                weight * x[[row, down * side + right]]
            } else {
                0.0
            }
        };
        kernel.indexed_iter().map(term).sum()
    })
}

#[test]
fn a_convolution_is_right_in_each_layout() {
    const SIDE: usize = 6;
    let kernels = uniform([2, 9], 0.3, 1)
        .into_shape_with_order([2, 1, 3, 3])
        .unwrap();
    for (rows, stride) in [(1, 1), (1, 2), (700, 1), (8192, 2)] {
        let x = uniform([rows, SIDE * SIDE], 1.0, 2);
        let hidden = convolved(&x, &kernels, SIDE, stride).pow2();
        let v = uniform([hidden.ncols(), 3], 0.2, 3);
        let formula = format!(
            "flatten(conv2d(reshape(x, (-1, 1, {SIDE}, {SIDE})), k, stride={stride}, padding=1), 1) ** 2 @ v"
        );
        let mut model = Model::new(&formula, [("v", &v)]);
        model.weights.push(("k", kernels.clone().into_dyn()));
        let job = model
            .job(Operand::real(x.shape(), -1.0..=1.0))
            .tolerance(TOLERANCE)
            .method(Method::Network);
        model.start(&job).check(&x, &hidden.dot(&v), TOLERANCE);
    }
}

#[test]
fn a_convolution_may_be_too_large_for_a_dense_matrix() {
    // As a dense matrix, it would have 2^28 weights.
    let kernels = uniform([1, 9], 0.3, 1)
        .into_shape_with_order([1, 1, 3, 3])
        .unwrap();
    let mut model = Model::new(
        "flatten(conv2d(reshape(x, (-1, 1, 128, 128)), k, padding=1), 1) ** 2",
        [],
    );
    model.weights.push(("k", kernels.clone().into_dyn()));
    let x = uniform([1, 128 * 128], 1.0, 2);
    let job = model
        .job(Operand::real(x.shape(), -1.0..=1.0))
        .tolerance(TOLERANCE)
        .method(Method::Network);
    model
        .start(&job)
        .check(&x, &convolved(&x, &kernels, 128, 1).pow2(), TOLERANCE);
}

#[test]
fn a_wide_layer_is_streamed_into_the_next() {
    for (rows, width) in [(8192, 150), (2048, 600)] {
        let w = uniform([4, width], 0.3, 1);
        let b = uniform([1, width], 0.3, 2);
        let v = uniform([width, 4], 0.05, 3);
        let model = Model::new(
            "x + watch(x @ w + b, -2, 2) ** 2 @ v",
            [("w", &w), ("b", &b), ("v", &v)],
        );
        let job = model
            .job(Operand::real([rows, 4], -1.0..=1.0))
            .tolerance(TOLERANCE);
        let job = job.method(Method::Network).public_plain().private_result();
        let service = model.start(&job);
        let x = uniform([rows, 4], 1.0, 4);
        service.check(&x, &(&x + (x.dot(&w) + &b).pow2().dot(&v)), TOLERANCE);
        assert!(job.explain().unwrap().contains("in a stream"));
    }
}
