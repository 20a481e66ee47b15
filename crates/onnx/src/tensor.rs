//! Decodes the tensors that a model stores.

use std::path::Path;

use cipherblas_base::Result;
use half::{bf16, f16};
use ndarray::ArrayD;

use crate::budget::Budget;
use crate::external;
use crate::proto::Tensor;
use crate::proto::data_type::{BFLOAT16, BOOL, DOUBLE, FLOAT, FLOAT16, INT32, INT64, STRING};
use crate::refusal::{damaged, quoted, unsupported};
use crate::value::Value;

/// A stored tensor as a constant of this `name`, for a model in this `folder`.
pub(crate) fn decode(
    tensor: &Tensor,
    name: &str,
    folder: Option<&Path>,
    budget: &mut Budget,
) -> Result<Value> {
    let misfit = || {
        damaged(format_args!(
            "the data of {} does not fit its shape",
            quoted(name)
        ))
    };
    let lens = tensor.dims.iter().map(|&len| usize::try_from(len).ok());
    let shape = lens.collect::<Option<Vec<_>>>().ok_or_else(misfit)?;
    budget.spend(&shape)?;
    let count = shape.iter().product::<usize>();
    if tensor.data_type == STRING {
        if shape != [tensor.string_data.len()] {
            return Err(unsupported(format_args!(
                "the text in {} is no list of labels",
                quoted(name)
            )));
        }
        return Ok(Value::labels(count));
    }

    let Some(width) = width(tensor.data_type) else {
        return Err(unsupported(format_args!(
            "{} has ONNX's data type {}, but only floats and integers of 32 or 64 bits can be read",
            quoted(name),
            tensor.data_type
        )));
    };
    let entries = if tensor.data_location != 0 {
        unpacked(
            tensor.data_type,
            &external::read(tensor, count * width, folder)?,
        )
    } else if tensor.raw_data.is_empty() {
        listed(tensor)
    } else if tensor.raw_data.len() == count * width {
        unpacked(tensor.data_type, &tensor.raw_data)
    } else {
        return Err(misfit());
    };
    let entries = ArrayD::from_shape_vec(shape, entries).map_err(|_| misfit())?;
    Value::finite(
        name,
        entries,
        matches!(tensor.data_type, BOOL | INT32 | INT64),
    )
}

/// The bytes of one entry.
fn width(data_type: i32) -> Option<usize> {
    match data_type {
        BOOL => Some(1),
        FLOAT16 | BFLOAT16 => Some(2),
        FLOAT | INT32 => Some(4),
        DOUBLE | INT64 => Some(8),
        _ => None,
    }
}

fn unpacked(data_type: i32, bytes: &[u8]) -> Vec<f64> {
    fn each<const WIDTH: usize>(bytes: &[u8], read: impl Fn([u8; WIDTH]) -> f64) -> Vec<f64> {
        bytes.as_chunks().0.iter().copied().map(read).collect()
    }
    match data_type {
        FLOAT16 => each(bytes, |entry| f16::from_le_bytes(entry).into()),
        BFLOAT16 => each(bytes, |entry| bf16::from_le_bytes(entry).into()),
        FLOAT => each(bytes, |entry| f32::from_le_bytes(entry).into()),
        DOUBLE => each(bytes, f64::from_le_bytes),
        INT32 => each(bytes, |entry| i32::from_le_bytes(entry).into()),
        INT64 => each(bytes, |entry| i64::from_le_bytes(entry) as f64),
        _ => each(bytes, |[truth]| truth.into()),
    }
}

/// The entries of a tensor that has no raw data.
fn listed(tensor: &Tensor) -> Vec<f64> {
    // Floats of 16 bits are listed as integers with the same bits.
    let words = tensor.int32_data.iter();
    match tensor.data_type {
        FLOAT16 => words
            .map(|&bits| f16::from_bits(bits as u16).into())
            .collect(),
        BFLOAT16 => words
            .map(|&bits| bf16::from_bits(bits as u16).into())
            .collect(),
        FLOAT => tensor
            .float_data
            .iter()
            .map(|&entry| entry.into())
            .collect(),
        DOUBLE => tensor.double_data.clone(),
        INT64 => tensor
            .int64_data
            .iter()
            .map(|&entry| entry as f64)
            .collect(),
        _ => words.map(|&entry| entry.into()).collect(),
    }
}
