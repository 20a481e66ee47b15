//! ONNX models as formulas. The numbers of the fields are those of `onnx.proto`.

use std::convert::identity;

use serde_json::json;

use crate::harness::Folder;

const FLOAT: u64 = 1;
const IR_VERSION: u64 = 8;
const OPSET: u64 = 17;
const W1: [f32; 6] = [0.5, -0.25, 0.75, 0.5, -0.5, 1.0];
const W2: [f32; 4] = [1.0, -0.5, 0.25, 0.75];
/// `relu(x @ w1) @ w2` for the folder's `x.csv`.
const SCORES: [[f64; 2]; 2] = [[0.0, 0.0], [1.125, -0.5625]];
const MEASURED: &str = "--sample x=sample.csv --measured-tolerance 0.05";

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

/// A field that holds text, bytes or a message.
fn nested(field: u64, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    [
        varint(field << 3 | 2),
        varint(content.len() as u64),
        content.into(),
    ]
    .concat()
}

/// A `NodeProto`, named after its output.
fn node(operator: &str, inputs: &[&str], output: &str) -> Vec<u8> {
    let mut fields = Vec::from_iter(inputs.iter().map(|input| nested(1, input)));
    fields.extend([
        nested(2, output),
        nested(3, format!("node_{output}")),
        nested(4, operator),
    ]);
    fields.concat()
}

/// A `TensorProto` of two columns.
fn weight(name: &str, values: &[f32]) -> Vec<u8> {
    let data = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let shape = [number(1, values.len() as u64 / 2), number(1, 2)].concat();
    [shape, number(2, FLOAT), nested(8, name), nested(9, data)].concat()
}

/// A `ValueInfoProto` of any number of rows.
fn table(name: &str, columns: u64) -> Vec<u8> {
    let shape = [nested(1, nested(2, "rows")), nested(1, number(1, columns))].concat();
    let tensor_type = [number(1, FLOAT), nested(2, shape)].concat();
    [nested(1, name), nested(2, nested(1, tensor_type))].concat()
}

/// A `ModelProto` for `y = activation(x @ w1) @ w2` and `chance = sigmoid(y)`, with some of those as its `outputs`.
fn model(activation: &str, outputs: &[&str]) -> Vec<u8> {
    let mut graph = vec![
        nested(1, node("MatMul", &["x", "w1"], "hidden")),
        nested(1, node(activation, &["hidden"], "active")),
        nested(1, node("MatMul", &["active", "w2"], "y")),
        nested(1, node("Sigmoid", &["y"], "chance")),
        nested(5, weight("w1", &W1)),
        nested(5, weight("w2", &W2)),
        nested(11, table("x", 3)),
    ];
    graph.extend(outputs.iter().map(|name| nested(12, table(name, 2))));
    [
        number(1, IR_VERSION),
        nested(7, graph.concat()),
        nested(8, number(2, OPSET)),
    ]
    .concat()
}

fn with_model(outputs: &[&str]) -> Folder {
    let folder = Folder::new();
    folder.write("model.onnx", model("Relu", outputs));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut entry = || 3.0 * rng.f64() - 1.5;
    let rows = (0..64).map(|_| format!("{},{},{}\n", entry(), entry(), entry()));
    folder.write("sample.csv", String::from_iter(rows));
    folder
}

/// Checks that a result is a `step` of each score, within twice the measured tolerance.
fn assert_scores(folder: &Folder, name: &str, step: fn(f64) -> f64) {
    let got = folder.csv(name).concat();
    assert_eq!(got.len(), SCORES.as_flattened().len());
    for (got, want) in got.iter().zip(SCORES.concat().into_iter().map(step)) {
        assert!((got - want).abs() <= 0.1, "{got} for {want}");
    }
}

#[test]
fn run_takes_a_model_with_its_weights() {
    let folder = with_model(&["y"]);
    let report = folder.ok(&format!("run model.onnx -e x=x.csv {MEASURED} -o y.csv"));
    assert_eq!(report["results"][0]["name"], "y");
    assert_eq!(report["bad_rows"], json!({ "x": [] }));
    assert_scores(&folder, "y.csv", identity);
}

#[test]
fn the_server_reads_its_weights_from_the_model() {
    let folder = with_model(&["y"]);
    folder.ok(&format!("plan model.onnx -e x=x.csv {MEASURED} -o plan"));
    folder.ok("keygen plan --secret secret --public public --measured-tolerance 0.05");
    folder.request("x=x.csv", "-p model.onnx", "");
    assert_scores(&folder, "result.csv", identity);
    folder.refused("eval plan --public public -e x=x.ct -o y.ct", "w1");

    folder.ok("prepare plan -p model.onnx -o prepared");
    folder.request("x=x.csv", "--prepared prepared", "");
    assert_scores(&folder, "result.csv", identity);
}

#[test]
fn several_outputs_go_by_their_names() {
    let folder = with_model(&["y", "chance"]);
    let run = format!("run model.onnx -e x=x.csv {MEASURED}");
    folder.refused(&format!("{run} -o out.csv"), "-o y=out.csv");
    folder.ok(&format!("{run} -o y=y.csv -o chance=chance.csv"));
    assert_scores(&folder, "y.csv", identity);
    assert_scores(&folder, "chance.csv", |score| 1.0 / (1.0 + (-score).exp()));
}

#[test]
fn a_formula_can_take_one_weight_of_a_model() {
    let folder = with_model(&["y"]);
    folder.ok("run x@w -e x=x.csv -p w=model.onnx:w1 --tolerance 0.001 -o y.csv");
    assert!((folder.csv("y.csv")[1][0] - 1.125).abs() <= 0.001);
}

#[test]
fn a_model_that_cannot_run_is_refused() {
    let folder = with_model(&["y"]);
    folder.write("unknown.onnx", model("Frobnicate", &["y"]));
    folder.write("cut.onnx", &folder.read("model.onnx")[..40]);
    for (arguments, cause) in [
        ("run model.onnx -e images=x.csv", "its input is `x`"),
        ("plan model.onnx -e images=x.csv -o plan", "-e x=FILE"),
        ("run unknown.onnx -e x=x.csv", "node_active"),
        ("run cut.onnx -e x=x.csv", "cut.onnx"),
        ("run lost.onnx -e x=x.csv", "lost.onnx"),
        (
            "plan model.onnx -e x=x.csv -o model.onnx --force",
            "also an input",
        ),
    ] {
        folder.refused(arguments, cause);
    }
}
