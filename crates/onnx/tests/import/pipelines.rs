//! Pipelines as `skl2onnx` exports them.

use cipherblas_formula::bounds::{Bounds, Declared};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::statement::Statement;
use cipherblas_onnx::Model;
use ndarray::{Axis, array};

use crate::build::Attribute::{self, Floats, Int, Ints, Text, Texts};
use crate::build::{Graph, assert_close};
use crate::evaluate::evaluate;
use crate::networks::matrix;

pub fn logistic_regression(labels: (&str, Attribute)) -> Graph {
    let attributes = [
        labels,
        ("coefficients", Floats(&[1.0, -2.0, -1.0, 2.0])),
        ("intercepts", Floats(&[0.25, -0.25])),
        ("post_transform", Text("LOGISTIC")),
    ];
    Graph::new("X", &[-1, 2])
        .with(
            "s = ai.onnx.ml.Scaler X",
            &[
                ("offset", Floats(&[0.5, 0.25])),
                ("scale", Floats(&[2.0, 0.5])),
            ],
        )
        .with("class p = ai.onnx.ml.LinearClassifier s", &attributes)
        .with("label = Cast class", &[("to", Int(7))])
        .nodes("scores = ai.onnx.ml.ZipMap p")
}

/// Whether the language gives each step to a party, with the weights hidden from the client.
fn can_be_placed(model: &Model) -> bool {
    let declared = |name, encrypted, shape| {
        Declared::new(name, encrypted, Bounds::new(shape, false, [-2.0, 2.0]))
    };
    let mut operands = vec![declared("X", true, vec![8, 2])];
    let weights = model.weights().iter();
    operands.extend(weights.map(|(name, weight)| declared(name, false, weight.shape().into())));
    let statement = Statement {
        formula: model.formula().into(),
        operands,
        tolerance: Some(0.01),
        is_default_tolerance: false,
        public_encryption: false,
        hide_plain: false,
        share_result: false,
        public_plain: false,
        private_result: false,
        client_steps: false,
        keep: None,
        is_sampled: false,
        is_measured: false,
    };
    statement
        .stages(Limits::default())
        .inspect_err(|error| eprintln!("{error}"))
        .is_ok()
}

#[test]
fn a_classifier_gives_labels_and_probabilities() {
    let x = matrix(1, 20, 2);
    let scaled = (&x - array![0.5, 0.25]) * array![2.0, 0.5];
    let scores = scaled.dot(&array![[1.0, -1.0], [-2.0, 2.0]]) + array![0.25, -0.25];
    let cases = [
        (("classlabels_ints", Ints(&[0, 1])), [0.0, 1.0]),
        (("classlabels_ints", Ints(&[-1, 7])), [-1.0, 7.0]),
        (("classlabels_strings", Texts(&["no", "yes"])), [0.0, 1.0]),
    ];
    for (attribute, labels) in cases {
        let model = logistic_regression(attribute).import("label scores");
        let results = evaluate(&model, &[x.clone().into_dyn()]).unwrap();
        assert_close(
            &results[0],
            &scores
                .column(1)
                .mapv(|score| labels[usize::from(score > 0.0)]),
        );
        assert_close(
            &results[1],
            &scores.mapv(|score| 1.0 / (1.0 + (-score).exp())),
        );
        assert!(can_be_placed(&model));
    }
}

#[test]
fn a_perceptron_looks_its_labels_up() {
    let model = Graph::new("X", &[-1, 2])
        .weight("w", &array![[1.0], [-1.0]])
        .scalar("unity", 1.0)
        .integers("classes", &[2], &[0, 1])
        .integers("flat", &[1], &[-1])
        .nodes("z = MatMul X w; yes = Sigmoid z; no = Sub unity yes")
        .with("p = Concat no yes", &[("axis", Int(1))])
        .with("class = ArgMax p", &[("axis", Int(1))])
        .nodes("found = ai.onnx.ml.ArrayFeatureExtractor classes class; label = Reshape found flat")
        .import("label p");
    let results = evaluate(
        &model,
        &[array![[1.0, 0.0], [0.0, 1.0], [3.0, 2.0]].into_dyn()],
    )
    .unwrap();
    assert_close(&results[0], &array![1.0, 0.0, 1.0]);
    assert!(can_be_placed(&model));
}

#[test]
fn a_regression_reads_picked_and_normalised_columns() {
    let model = Graph::new("X", &[-1, 3])
        .integers("columns", &[2], &[2, 0])
        .nodes("picked = ai.onnx.ml.ArrayFeatureExtractor X columns")
        .with(
            "unit = ai.onnx.ml.Normalizer picked",
            &[("norm", Text("L2"))],
        )
        .with(
            "y = ai.onnx.ml.LinearRegressor unit",
            &[
                ("coefficients", Floats(&[3.0, -1.0])),
                ("intercepts", Floats(&[0.5])),
            ],
        )
        .import("y");
    let x = matrix(1, 4, 3);
    let want = x.map_axis(Axis(1), |row| {
        (3.0 * row[2] - row[0]) / row[2].hypot(row[0]) + 0.5
    });
    let results = evaluate(&model, &[x.into_dyn()]).unwrap();
    assert_close(&results[0], &want.insert_axis(Axis(1)));
}
