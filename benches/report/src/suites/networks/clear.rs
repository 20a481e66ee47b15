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

/// Square images with several channels, one in each row.
struct Images {
    rows: Array2<f64>,
    side: usize,
}

impl Images {
    fn of(x: &Array2<f64>) -> Self {
        Self {
            rows: x.clone(),
            side: 28,
        }
    }

    /// The convolution with some `weights`, which are the square kernels and then their biases.
    fn convolved(&self, weights: &[Array2<f64>], stride: usize, padding: usize) -> Self {
        let size = weights[0].ncols();
        let kernels = weights[0].flatten();
        let biases = weights[1].flatten();
        let terms = kernels.len() / biases.len();
        let side = (self.side + 2 * padding - size) / stride + 1;
        let entry = |(row, entry): (usize, usize)| {
            let channel = entry / (side * side);
            let term = |term: usize| {
                let down =
                    (stride * (entry / side % side) + term / size % size).checked_sub(padding)?;
                let across = (stride * (entry % side) + term % size).checked_sub(padding)?;
                let place = (term / (size * size) * self.side + down) * self.side + across;
                (down.max(across) < self.side)
                    .then(|| kernels[terms * channel + term] * self.rows[[row, place]])
            };
            (0..terms).filter_map(term).sum::<f64>() + biases[channel]
        };
        let rows = Array2::from_shape_fn([self.rows.nrows(), biases.len() * side * side], entry);
        Self { rows, side }
    }

    /// The mean of `relu` over each square of 2×2.
    fn pooled_relus(&self) -> Self {
        let side = self.side / 2;
        let mean = |(row, entry): (usize, usize)| {
            let corner = 2 * (entry / side * self.side + entry % side);
            let steps = [0, 1, self.side, self.side + 1];
            steps
                .map(|step| relu(self.rows[[row, corner + step]]))
                .iter()
                .sum::<f64>()
                / 4.0
        };
        let rows = Array2::from_shape_fn([self.rows.nrows(), self.rows.ncols() / 4], mean);
        Self { rows, side }
    }
}

pub fn cnn_square(x: &Array2<f64>, weights: &[Array2<f64>]) -> Array2<f64> {
    let convolved = Images::of(x).convolved(weights, 3, 0);
    dense(&convolved.rows.mapv(square), &weights[2..], square)
}

pub fn lenet_relu(x: &Array2<f64>, weights: &[Array2<f64>]) -> Array2<f64> {
    let first = Images::of(x).convolved(weights, 1, 2).pooled_relus();
    let second = first.convolved(&weights[2..], 1, 0).pooled_relus();
    dense(&second.rows, &weights[4..], relu)
}

/// A dense layer, residual blocks of two more each, and a last one.
pub fn deep_gelu(x: &Array2<f64>, weights: &[Array2<f64>]) -> Array2<f64> {
    let gelu = |value: f64| value * (1.0 + libm::erf(value / 2f64.sqrt())) / 2.0;
    let (first, rest) = weights.split_at(2);
    let (blocks, last) = rest.split_at(rest.len() - 2);
    let with_block =
        |stream: Array2<f64>, block: &[Array2<f64>]| dense(&stream, block, gelu) + stream;
    dense(
        &blocks.chunks(4).fold(dense(x, first, gelu), with_block),
        last,
        gelu,
    )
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
