//! Trains a classifier with one hidden layer, in the clear.

use cipherblas::ndarray::{Array1, Array2, ArrayD, ArrayView2, Axis};

/// The scores of a [`Classifier`], by the names of its [weights](Classifier::weights).
pub const FORMULA: &str = "relu(x @ w1 + b1) @ w2 + b2";
pub const HIDDEN: usize = 16;
const STEPS: usize = 200;
const LEARNING_RATE: f64 = 0.3;
/// Decay keeps the weights small. The hidden values then have a narrow range, which a polynomial of low degree covers.
const WEIGHT_DECAY: f64 = 0.003;
/// The first weights are uniform in a range of this width around 0.
const FIRST_RANGE: f64 = 0.4;

struct Layer {
    weights: Array2<f64>,
    bias: Array1<f64>,
}

impl Layer {
    fn random(inputs: usize, outputs: usize, rng: &mut fastrand::Rng) -> Self {
        let weight = || (rng.f64() - 0.5) * FIRST_RANGE;
        Self {
            weights: Array2::from_shape_simple_fn((inputs, outputs), weight),
            bias: Array1::zeros(outputs),
        }
    }

    fn apply(&self, inputs: ArrayView2<f64>) -> Array2<f64> {
        inputs.dot(&self.weights) + &self.bias
    }

    /// Takes one step down the loss, given its `gradient` at the outputs for these `inputs`.
    fn descend(&mut self, inputs: ArrayView2<f64>, gradient: &Array2<f64>) {
        let of_weights = inputs.t().dot(gradient) + WEIGHT_DECAY * &self.weights;
        self.weights.scaled_add(-LEARNING_RATE, &of_weights);
        self.bias
            .scaled_add(-LEARNING_RATE, &gradient.sum_axis(Axis(0)));
    }
}

pub struct Classifier {
    hidden: Layer,
    output: Layer,
}

impl Classifier {
    /// Minimises the mean cross-entropy by gradient descent, for `labels` below `classes`.
    pub fn train(rows: ArrayView2<f64>, labels: &[usize], classes: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut hidden = Layer::random(rows.ncols(), HIDDEN, &mut rng);
        let mut output = Layer::random(HIDDEN, classes, &mut rng);
        for _ in 0..STEPS {
            let activations = hidden.apply(rows).mapv_into(relu);
            let at_scores = loss_gradient(output.apply(activations.view()), labels);
            let slopes = activations.mapv(|activation| f64::from(activation > 0.0));
            let at_hidden = at_scores.dot(&output.weights.t()) * slopes;
            output.descend(activations.view(), &at_scores);
            hidden.descend(rows, &at_hidden);
        }
        Self { hidden, output }
    }

    pub fn scores(&self, rows: ArrayView2<f64>) -> Array2<f64> {
        let activations = self.hidden.apply(rows).mapv_into(relu);
        self.output.apply(activations.view())
    }

    /// The plain operands of [`FORMULA`].
    pub fn weights(&self) -> [(&'static str, ArrayD<f64>); 4] {
        [
            ("w1", self.hidden.weights.clone().into_dyn()),
            ("b1", self.hidden.bias.clone().into_dyn()),
            ("w2", self.output.weights.clone().into_dyn()),
            ("b2", self.output.bias.clone().into_dyn()),
        ]
    }
}

fn relu(value: f64) -> f64 {
    value.max(0.0)
}

/// The gradient of the mean cross-entropy at the `scores`: their softmax, less 1 at each row's label.
fn loss_gradient(scores: Array2<f64>, labels: &[usize]) -> Array2<f64> {
    let mut gradient = scores.mapv_into(f64::exp);
    for (mut row, &label) in gradient.outer_iter_mut().zip(labels) {
        row /= row.sum();
        row[label] -= 1.0;
    }
    gradient / labels.len() as f64
}
