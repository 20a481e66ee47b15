//! Every supported operator, with the attributes that it reads.

use cipherblas_base::Result;

use super::arithmetic::Operation;
use super::{
    activations, arithmetic, constants, indexing, norms, pipelines, products, reductions,
    reshaping, windows,
};
use crate::proto::Node;
use crate::refusal::{damaged, quoted, unsupported};
use crate::step::Step;
use crate::value::Value;

type Meaning = fn(&mut Step) -> Result<Value>;

/// An operator's name, the most inputs that it takes, its attributes, and its meaning.
type Row = (&'static str, usize, &'static str, Meaning);

const MANY: usize = usize::MAX;
const REDUCING: &str = "axes keepdims noop_with_empty_axes";

#[rustfmt::skip]
const STANDARD: &[Row] = &[
    ("Abs", 1, "", |step| activations::word(step, "abs")),
    ("Add", 2, "", |step| arithmetic::of_two(step, Operation::Add)),
    ("ArgMax", 1, "axis keepdims select_last_index", |step| reductions::place_of(step, "argmax")),
    ("ArgMin", 1, "axis keepdims select_last_index", |step| reductions::place_of(step, "argmin")),
    ("AveragePool", 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", windows::average_pool),
    ("BatchNormalization", 5, "epsilon momentum spatial training_mode", norms::batch),
    ("Cast", 1, "round_mode saturate to", constants::cast),
    ("Clip", 3, "max min", activations::clip),
    ("Concat", MANY, "axis", indexing::concat),
    ("Constant", 0, "value value_float value_floats value_int value_ints", constants::constant),
    ("Conv", 3, "auto_pad dilations group kernel_shape pads strides", windows::convolution),
    ("Div", 2, "", |step| arithmetic::of_two(step, Operation::Divide)),
    ("Dropout", 3, "ratio seed", constants::dropout),
    ("Erf", 1, "", activations::erf),
    ("Exp", 1, "", |step| activations::word(step, "exp")),
    ("Flatten", 1, "axis", reshaping::flatten),
    ("Gather", 2, "axis", indexing::gather),
    ("Gelu", 1, "approximate", activations::gelu),
    ("Gemm", 3, "alpha beta transA transB", products::gemm),
    ("GlobalAveragePool", 1, "", |step| reductions::global_pool(step, "mean")),
    ("GlobalMaxPool", 1, "", |step| reductions::global_pool(step, "max")),
    ("HardSigmoid", 1, "alpha beta", activations::hard_sigmoid),
    ("HardSwish", 1, "", activations::hard_swish),
    ("Identity", 1, "", |step| step.input(0)),
    ("LayerNormalization", 3, "axis epsilon stash_type", norms::layer),
    ("LeakyRelu", 1, "alpha", activations::leaky_relu),
    ("Log", 1, "", |step| activations::word(step, "log")),
    ("LogSoftmax", 1, "axis", norms::log_softmax),
    ("MatMul", 2, "", products::matmul),
    ("Max", MANY, "", |step| arithmetic::extreme(step, "maximum")),
    ("MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", windows::max_pool),
    ("Mean", MANY, "", arithmetic::mean),
    ("Min", MANY, "", |step| arithmetic::extreme(step, "minimum")),
    ("Mul", 2, "", |step| arithmetic::of_two(step, Operation::Multiply)),
    ("Neg", 1, "", arithmetic::negation),
    ("PRelu", 2, "", activations::parametric_relu),
    ("Pad", 4, "mode pads value", windows::pad),
    ("Pow", 2, "", arithmetic::power),
    ("Reciprocal", 1, "", arithmetic::reciprocal),
    ("ReduceL2", 2, REDUCING, reductions::euclidean_norm),
    ("ReduceMax", 2, REDUCING, |step| reductions::reduce(step, "max")),
    ("ReduceMean", 2, REDUCING, |step| reductions::reduce(step, "mean")),
    ("ReduceMin", 2, REDUCING, |step| reductions::reduce(step, "min")),
    ("ReduceSum", 2, REDUCING, |step| reductions::reduce(step, "sum")),
    ("Relu", 1, "", |step| activations::word(step, "relu")),
    ("Reshape", 2, "allowzero", reshaping::reshape),
    ("Shape", 1, "end start", constants::shape),
    ("Sigmoid", 1, "", activations::sigmoid),
    ("Slice", 5, "axes ends starts", indexing::slice),
    ("Softmax", 1, "axis", norms::softmax),
    ("Sqrt", 1, "", arithmetic::square_root),
    ("Squeeze", 2, "axes", reshaping::squeeze),
    ("Sub", 2, "", |step| arithmetic::of_two(step, Operation::Subtract)),
    ("Sum", MANY, "", arithmetic::sum),
    ("Swish", 1, "alpha", activations::swish),
    ("Tanh", 1, "", |step| activations::word(step, "tanh")),
    ("Transpose", 1, "perm", reshaping::transpose),
    ("Unsqueeze", 2, "axes", reshaping::unsqueeze),
];

#[rustfmt::skip]
const MACHINE_LEARNING: &[Row] = &[
    ("ArrayFeatureExtractor", 2, "", pipelines::feature_extractor),
    ("LinearClassifier", 1, "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform", pipelines::classifier),
    ("LinearRegressor", 1, "coefficients intercepts post_transform targets", pipelines::regressor),
    ("Normalizer", 1, "norm", pipelines::normalizer),
    ("Scaler", 1, "offset scale", pipelines::scaler),
    // A result is an array, so the scores stay columns in the order of their labels.
    ("ZipMap", 1, "classlabels_int64s classlabels_strings", |step| step.input(0)),
];

pub(crate) fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// The meaning of a node, if its operator and all its attributes are known.
pub(crate) fn operator(node: &Node) -> Result<Meaning> {
    let rows = match &node.domain[..] {
        domain if is_standard(domain) => STANDARD,
        "ai.onnx.ml" => MACHINE_LEARNING,
        other => {
            return Err(unsupported(format_args!(
                "the operators of {} are not supported",
                quoted(other)
            )));
        }
    };
    let row = rows.iter().find(|(name, ..)| *name == node.op_type);
    let &(_, most_inputs, known, meaning) =
        row.ok_or_else(|| unsupported("this operator is not supported"))?;
    if node.input.len() > most_inputs {
        return Err(damaged("it has too many inputs"));
    }
    for (place, attribute) in node.attribute.iter().enumerate() {
        let name = quoted(&attribute.name);
        if !known.split_whitespace().any(|own| own == attribute.name) {
            return Err(unsupported(format_args!(
                "its attribute {name} is not supported"
            )));
        }
        if node.attribute[..place]
            .iter()
            .any(|earlier| earlier.name == attribute.name)
        {
            return Err(damaged(format_args!("it has its {name} twice")));
        }
    }
    Ok(meaning)
}
