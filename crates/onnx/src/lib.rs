//! Reads a trained ONNX model as the text of a cipherblas formula and its named weights.
//!
//! The text holds the model's structure and none of its weights, so it can go into a plan. The
//! weights become the formula's plain operands.
//!
//! `survey` and `proto` read the file, and `translate` visits its nodes. The `operators` fold what is
//! constant, and write the rest to a `script`.

mod budget;
mod external;
mod model;
mod names;
mod operators;
mod proto;
mod refusal;
mod script;
mod shape;
mod step;
mod survey;
mod tensor;
mod translate;
mod value;

pub use model::{Input, Model};
