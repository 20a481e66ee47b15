//! The trained networks in the clear. Each takes its weights as matrices, in the order of its file.

use cipherblas::ndarray::{Array2, Axis, concatenate};

pub type Network = fn(&Array2<f64>, &[Array2<f64>]) -> Array2<f64>;

/// Dense layers, each with its weights and its bias, and with an `activation` between them.
fn dense(x: &Array2<f64>, weights: &[Array2<f64>], activation: fn(f64) -> f64) -> Array2<f64> {
    let first = x.dot(&weights[0]) + &weights[1];
    weights[2..].chunks(2).fold(first, |value, layer| {
        value.mapv(activation).dot(&layer[0]) + &layer[1]
    })
}

fn square(value: f64) -> f64 {
    value * value
}

fn relu(value: f64) -> f64 {
    value.max(0.0)
}

fn sigmoid(value: f64) -> f64 {
    1.0 / (1.0 + (-value).exp())
}

pub fn mlp_square(x: &Array2<f64>, weights: &[Array2<f64>]) -> Array2<f64> {
    dense(x, weights, square)
}

pub fn mlp_relu(x: &Array2<f64>, weights: &[Array2<f64>]) -> Array2<f64> {
    dense(x, weights, relu)
}

/// Four 7×7 kernels take steps of 3 through an image of 28×28, which gives 8×8 places.
pub fn cnn_square(x: &Array2<f64>, weights: &[Array2<f64>]) -> Array2<f64> {
    let kernels = weights[0].flatten();
    let biases = weights[1].flatten();
    let convolved = Array2::from_shape_fn([x.nrows(), 4 * 64], |(row, entry)| {
        let channel = entry / 64;
        let corner = 3 * (28 * (entry / 8 % 8) + entry % 8);
        let terms = (0..49).map(|place| {
            kernels[49 * channel + place] * x[[row, corner + 28 * (place / 7) + place % 7]]
        });
        terms.sum::<f64>() + biases[channel]
    });
    dense(&convolved.mapv(square), &weights[2..], square)
}

/// The first two weights are a scaler's offsets and factors.
fn scaled(x: &Array2<f64>, weights: &[Array2<f64>]) -> Array2<f64> {
    (x - &weights[0]) * &weights[1]
}

pub fn cancer_logistic(x: &Array2<f64>, weights: &[Array2<f64>]) -> Array2<f64> {
    (scaled(x, weights).dot(&weights[2]) + &weights[3]).mapv(sigmoid)
}

pub fn cancer_mlp(x: &Array2<f64>, weights: &[Array2<f64>]) -> Array2<f64> {
    let benign = dense(&scaled(x, weights), &weights[2..], relu).mapv(sigmoid);
    concatenate![Axis(1), 1.0 - &benign, benign]
}
