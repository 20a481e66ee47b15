//! Each activation keeps its promise, between two layers of weights.

use cipherblas::Operand;
use cipherblas::ndarray::{Array2, Axis};

use super::model::{Model, relu, uniform};

fn sigmoid(value: f64) -> f64 {
    1.0 / (1.0 + (-value).exp())
}

/// By Simpson's rule on the normal density.
fn gelu(value: f64) -> f64 {
    let density = |step: usize| {
        (-(value * step as f64 / 200.0).powi(2) / 2.0).exp() / std::f64::consts::TAU.sqrt()
    };
    let sum: f64 = (0..100)
        .map(|pair| density(2 * pair) + 4.0 * density(2 * pair + 1) + density(2 * pair + 2))
        .sum();
    value * (0.5 + sum * value / 600.0)
}

/// Checks `inner`, which is a formula of `h = x @ w`, against `plain`.
fn check(inner: &str, tolerance: f64, plain: impl Fn(Array2<f64>) -> Array2<f64>) {
    let w = uniform([5, 4], 0.5, 1);
    let mut x = uniform([6, 5], 1.0, 2);
    // This row takes the first hidden value as far as it can go.
    x.row_mut(0).assign(&w.column(0).mapv(f64::signum));
    let hidden = plain(x.dot(&w));
    let v = uniform([hidden.ncols(), 2], 0.5, 3);
    let model = Model::new(&format!("h = x @ w\n({inner}) @ v"), [("w", &w), ("v", &v)]);
    let job = model
        .job(Operand::real([6, 5], -1.0..=1.0))
        .tolerance(tolerance);
    model.start(&job).check(&x, &hidden.dot(&v), tolerance);
}

#[test]
fn smooth_activations_are_within_their_bounds() {
    check("sigmoid(h)", 1e-4, |h| h.mapv(sigmoid));
    check("tanh(h)", 1e-3, |h| h.mapv(f64::tanh));
    check("exp(h)", 1e-3, |h| h.mapv(f64::exp));
    check("gelu(h)", 1e-3, |h| h.mapv(gelu));
    check("silu(h)", 1e-3, |h| h.mapv(|value| value * sigmoid(value)));
}

#[test]
fn activations_with_corners_are_within_their_bounds() {
    check("relu(h)", 0.1, |h| h.mapv(relu));
    check("leaky_relu(h, 0.25)", 0.1, |h| {
        h.mapv(|value| value.max(0.25 * value))
    });
    check("abs(h)", 0.2, |h| h.mapv(f64::abs));
    check("maximum(h, 0.5)", 0.1, |h| h.mapv(|value| value.max(0.5)));
    check("minimum(h, -h)", 0.2, |h| h.mapv(|value| -value.abs()));
}

#[test]
fn divisions_and_roots_are_within_their_bounds() {
    check("1 / watch(h + 4, 2, 6)", 0.01, |h| {
        h.mapv(|value| 1.0 / (value + 4.0))
    });
    check("sqrt(watch(h + 4, 2, 6))", 0.01, |h| {
        h.mapv(|value| (value + 4.0).sqrt())
    });
}

#[test]
fn composed_layers_are_within_their_tolerance() {
    let w = uniform([5, 16], 0.5, 1);
    let sample = uniform([500, 5], 1.0, 4);
    let x = uniform([4, 5], 0.8, 5);
    let check = |inner: &str, hidden: Array2<f64>| {
        let v = uniform([hidden.ncols(), 2], 0.5, 3);
        let model = Model::new(&format!("h = x @ w\n({inner}) @ v"), [("w", &w), ("v", &v)]);
        let job = model
            .sampled(Operand::real([4, 5], -1.0..=1.0), &sample)
            .measured_tolerance(0.1);
        let error = super::model::worst(&model.start(&job).result(&x), &hidden.dot(&v));
        assert!(error <= 0.2, "{inner}: {error}");
    };
    let h = x.dot(&w);
    let powers = h.exp();
    check(
        "softmax(h)",
        &powers / &powers.sum_axis(Axis(1)).insert_axis(Axis(1)),
    );
    let centred = &h - &h.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    check(
        "layer_norm(h, 16, eps=0.1)",
        &centred / &(h.var_axis(Axis(1), 0.0) + 0.1).sqrt().insert_axis(Axis(1)),
    );
    let pooled = |(row, window): (usize, usize)| {
        [0, 1, 4, 5]
            .map(|step| h[[row, window / 2 * 8 + window % 2 * 2 + step]])
            .into_iter()
            .fold(f64::MIN, f64::max)
    };
    check(
        "max_pool2d(h.reshape(-1, 1, 4, 4), 2).reshape(-1, 4)",
        Array2::from_shape_fn([4, 4], pooled),
    );
}

#[test]
fn a_network_that_is_too_deep_for_its_security_is_refused_with_its_depth() {
    let w = uniform([4, 4], 0.5, 1);
    let formula = format!("h = x\n{}h @ w", "h = tanh(h @ w)\n".repeat(30));
    let job = Model::new(&formula, [("w", &w)])
        .job(Operand::real([2, 4], -1.0..=1.0))
        .security(cipherblas::Security::Bits192)
        .tolerance(0.5);
    let message = job.plan().unwrap_err().to_string();
    assert!(
        message.contains("too deep") && message.contains("multiplications in a row"),
        "{message}"
    );
}
