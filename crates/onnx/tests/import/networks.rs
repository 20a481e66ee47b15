//! The layers of networks, as PyTorch exports them.

use std::f64::consts::SQRT_2;
use std::slice::from_ref;

use cipherblas_formula::language::Formula;
use cipherblas_formula::limits::Limits;
use cipherblas_onnx::Model;
use ndarray::{Array2, Array4, ArrayD, Axis, array};

use crate::build::Attribute::{Float, Int, Ints, Text};
use crate::build::{Graph, assert_close, random};
use crate::evaluate::evaluate;

pub fn matrix(seed: u64, rows: usize, columns: usize) -> Array2<f64> {
    random(seed, &[rows, columns])
        .into_dimensionality()
        .unwrap()
}

fn result(model: &Model, input: &ArrayD<f64>) -> ArrayD<f64> {
    evaluate(model, from_ref(input)).unwrap().remove(0)
}

fn weight_names(model: &Model) -> Vec<&str> {
    model.weights().iter().map(|(name, _)| &name[..]).collect()
}

/// A convolution, a residual block and a classifier, with a reshape that reads a shape.
pub fn small_network() -> Graph {
    Graph::new("x", &[-1, 2, 5, 5])
        .weight("k", &random(1, &[2, 2, 3, 3]))
        .weight("v", &array![1.0, 2.0])
        .weight("w", &random(2, &[3, 8]))
        .integers("zero", &[], &[0])
        .integers("first", &[1], &[0])
        .integers("rest", &[1], &[-1])
        .with("c = Conv x k v", &[("pads", Ints(&[1, 1, 1, 1]))])
        .nodes("n = BatchNormalization c v v v v; r = Relu n; s = Add r x")
        .with(
            "p = MaxPool s",
            &[("kernel_shape", Ints(&[2, 2])), ("strides", Ints(&[2, 2]))],
        )
        .nodes("lens = Shape p; rows = Gather lens zero; listed = Unsqueeze rows first")
        .with("target = Concat listed rest", &[("axis", Int(0))])
        .nodes("f = Reshape p target")
        .with("z = Gemm f w", &[("transB", Int(1))])
        .nodes("y = Softmax z")
}

#[test]
fn constant_subgraphs_leave_no_statements() {
    let model = small_network().import("y");
    let want = "h1 = reshape(x, -1, 2, 5, 5)\nh2 = conv2d(h1, k, v, padding=1)\nh3 = h2 * v_1 + v_2\n\
                h4 = relu(h3)\nh5 = h4 + h1\nh6 = max_pool2d(h5, 2, 2)\nh7 = reshape(h6, -1, 8)\n\
                h8 = h7 @ w\ny = softmax(h8, 1)\ny";
    assert_eq!(model.formula(), want);
    assert_eq!(weight_names(&model), ["k", "v", "v_1", "v_2", "w"]);
}

#[test]
fn a_dense_network_takes_any_rows_flat_or_not() {
    let weights = matrix(1, 4, 6);
    let bias = array![0.5, -1.0, 2.0, 0.25];
    // The second model has the batch size of its exporter's example built in.
    for rows in [-1, 1] {
        let model = Graph::new("x", &[rows, 1, 2, 3])
            .weight("0.weight", &weights)
            .weight("0.bias", &bias)
            .integers("target", &[2], &[rows, 6])
            .nodes("f = Reshape x target; d = Dropout f")
            .with(
                "z = Gemm d 0.weight 0.bias",
                &[
                    ("transB", Int(1)),
                    ("alpha", Float(2.0)),
                    ("beta", Float(3.0)),
                ],
            )
            .nodes("y = Mul z z")
            .import("y");
        let want = "h2 = reshape(x, -1, 6)\nh3 = h2 @ w0_weight + w0_bias\ny = h3 ** 2\ny";
        assert_eq!(model.formula(), want);
        assert_eq!(model.inputs().len(), 1);
        assert_eq!(model.inputs()[0].name, "x");
        assert_eq!(model.inputs()[0].shape, [None, Some(1), Some(2), Some(3)]);

        let want = (2.0 * matrix(2, 5, 6).dot(&weights.t()) + 3.0 * &bias).pow2();
        assert_close(&result(&model, &random(2, &[5, 6])), &want);
        assert_close(&result(&model, &random(2, &[5, 1, 2, 3])), &want);
    }
}

#[test]
fn a_fixed_batch_stays_fixed_if_its_rows_are_mixed() {
    let model = Graph::new("x", &[3, 2])
        .nodes("y = ReduceSum x")
        .import("y");
    assert_eq!(model.inputs()[0].shape, [Some(3), Some(2)]);
    let x = random(1, &[3, 2]);
    assert_close(&result(&model, &x), &array![[x.sum()]]);
}

#[test]
fn spelled_out_activations_become_words() {
    let gate = "d = Div x root; e = Erf d; g = Add e one";
    let x = random(1, &[3, 4]);
    for product in [
        "p = Mul x g; y = Mul p half",
        "p = Mul half x; y = Mul p g",
        "p = Mul g half; y = Mul x p",
    ] {
        let graph = Graph::new("x", &[-1, 4])
            .scalar("root", SQRT_2)
            .scalar("one", 1.0)
            .scalar("half", 0.5);
        let model = graph.nodes(gate).nodes(product).import("y");
        assert_eq!(model.formula(), "y = gelu(x)\ny");
        assert!(model.weights().is_empty());
        assert_close(
            &result(&model, &x),
            &x.mapv(|x| x * (1.0 + libm::erf(x / SQRT_2)) / 2.0),
        );
    }
    let model = Graph::new("x", &[-1, 4])
        .nodes("s = Sigmoid x; y = Mul s x")
        .import("y");
    assert_eq!(model.formula(), "y = silu(x)\ny");
}

#[test]
fn a_trained_scalar_stays_out_of_the_formula() {
    let graph = Graph::new("x", &[-1, 4])
        .scalar("gain", 0.731_058_6)
        .scalar("offset", -1e-5)
        .scalar("two", 2.0);
    let model = graph
        .nodes("a = Mul x gain; b = Add a offset; y = Pow b two")
        .import("y");
    assert_eq!(
        model.formula(),
        "h1 = x * gain\nh2 = h1 + (-1e-5)\ny = h2 ** 2\ny"
    );
    assert_eq!(weight_names(&model), ["gain"]);
}

#[test]
fn batch_and_layer_norms_match_their_definitions() {
    let gain = array![2.0, -0.5, 1.5];
    let bias = array![0.25, 1.0, -3.0];
    let mean = array![0.5, 0.0, -0.75];
    let variance = array![4.0, 0.25, 1.0];
    let model = Graph::new("x", &[-1, 3])
        .weight("g", &gain)
        .weight("b", &bias)
        .weight("m", &mean)
        .weight("v", &variance)
        .with(
            "y = BatchNormalization x g b m v",
            &[("epsilon", Float(0.125))],
        )
        .with("z = LayerNormalization x g b", &[("epsilon", Float(0.125))])
        .import("y z");
    let x = matrix(1, 4, 3);
    let results = evaluate(&model, &[x.clone().into_dyn()]).unwrap();
    assert_close(
        &results[0],
        &((&x - mean) / (variance + 0.125).sqrt() * &gain + &bias),
    );
    let centred = &x - x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    let deviations = (x.var_axis(Axis(1), 0.0) + 0.125)
        .sqrt()
        .insert_axis(Axis(1));
    assert_close(&results[1], &(centred / deviations * gain + bias));
}

#[test]
fn a_convolution_takes_groups_dilation_and_uneven_padding() {
    let kernel = random(1, &[4, 1, 2, 3]);
    let attributes = [
        ("group", Int(2)),
        ("dilations", Ints(&[2, 1])),
        ("strides", Ints(&[1, 2])),
        ("pads", Ints(&[1, 0, 0, 2])),
    ];
    let model = Graph::new("x", &[-1, 2, 5, 6])
        .weight("k", &kernel)
        .with("y = Conv x k", &attributes)
        .import("y");
    let x = random(2, &[2, 2, 5, 6]);
    let want = Array4::from_shape_fn([2, 4, 4, 3], |(row, output, down, across)| {
        let term = |(i, j): (usize, usize)| {
            let pixel = x.get([
                row,
                output / 2,
                (down + 2 * i).checked_sub(1)?,
                2 * across + j,
            ])?;
            Some(pixel * kernel[[output, 0, i, j]])
        };
        ndarray::indices([2, 3]).into_iter().filter_map(term).sum()
    });
    assert_close(&result(&model, &x), &want);
}

#[test]
fn pooling_leaves_its_padding_out() {
    let window = || vec![("kernel_shape", Ints(&[3])), ("strides", Ints(&[2]))];
    let mut rounded = window();
    rounded.extend([("pads", Ints(&[1, 1])), ("ceil_mode", Int(1))]);
    let mut same = window();
    same.push(("auto_pad", Text("SAME_LOWER")));
    let model = Graph::new("x", &[-1, 1, 4])
        .with("largest = MaxPool x", &rounded)
        .with("means = AveragePool x", &rounded)
        .with("lower = AveragePool x", &same)
        .import("largest means lower");
    let results = evaluate(&model, &[array![[[-4.0, -2.0, -1.0, -6.0]]].into_dyn()]).unwrap();
    assert_close(&results[0], &array![[[-2.0, -1.0, -6.0]]]);
    assert_close(&results[1], &array![[[-3.0, -3.0, -6.0]]]);
    assert_close(&results[2], &array![[[-3.0, -3.0]]]);
}

#[test]
fn padding_puts_zeros_around_an_image() {
    let model = Graph::new("x", &[-1, 1, 1, 2])
        .integers("pads", &[8], &[0, 0, 1, 0, 0, 0, 0, 2])
        .nodes("y = Pad x pads")
        .import("y");
    let padded = result(&model, &array![[3.0, 4.0]].into_dyn());
    assert_close(
        &padded,
        &array![[[[0.0, 0.0, 0.0, 0.0], [3.0, 4.0, 0.0, 0.0]]]],
    );
}

#[test]
fn names_become_distinct_identifiers() {
    let model = Graph::new("input.1", &[-1, 2])
        .weight("input/1", &array![1.0, 2.0])
        .weight("relu", &array![3.0, 4.0])
        .nodes("a = Add input.1 input/1; h1 = Mul a relu; 7 = Relu h1; é = Identity 7")
        .import("7 h1 é");
    assert_eq!(model.inputs()[0].name, "input_1");
    assert_eq!(weight_names(&model), ["input_1_1", "relu_1"]);
    let formula = Formula::parse(model.formula(), Limits::default()).unwrap();
    assert_eq!(formula.result_names(), [Some("y7"), Some("h1"), Some("_")]);
    let results = evaluate(&model, &[array![[1.0, -3.0]].into_dyn()]).unwrap();
    assert_close(&results[1], &array![[6.0, -4.0]]);
    assert_close(&results[2], &array![[6.0, 0.0]]);
}

#[test]
fn constant_nodes_give_numbers_and_shapes() {
    let model = Graph::new("x", &[-1, 4])
        .with("half = Constant", &[("value_float", Float(0.5))])
        .with("shape = Constant", &[("value_ints", Ints(&[-1, 2, 2]))])
        .nodes("h = Mul x half; y = Reshape h shape")
        .import("y");
    let got = result(&model, &array![[2.0, 4.0, 6.0, 8.0]].into_dyn());
    assert_close(&got, &array![[[1.0, 2.0], [3.0, 4.0]]]);
}
