//! Convolutions, pooling and padding. An image of one axis is read as one row of a picture.

use cipherblas_base::Result;
use ndarray::Array2;

use super::arithmetic::{Operation, binary};
use super::indexing::{concatenated, narrowed, picked};
use super::reshaping::reshaped;
use super::sliding::{Side, settings, sides};
use crate::refusal::{damaged, unsupported};
use crate::shape::{self, Len, mismatch};
use crate::step::{Step, missing};
use crate::value::Value;

/// The lengths after the rows and the channels.
fn image_lens(image: &Value) -> Result<Vec<usize>> {
    if !matches!(image.rank(), 3 | 4) {
        return Err(unsupported(
            "its input must have one axis or two after its rows and channels",
        ));
    }
    shape::check(&image.shape)?;
    image.shape[2..]
        .iter()
        .map(|len| len.within_row())
        .collect()
}

/// An image or a kernel with four axes.
fn as_picture(step: &mut Step, value: &Value) -> Result<Value> {
    let mut shape = value.shape.clone();
    if shape.len() == 3 {
        shape.insert(2, Len::Fixed(1));
    }
    reshaped(step, value, shape)
}

/// A result with as many axes as the node's input.
fn as_given(step: &mut Step, picture: &Value) -> Result<Value> {
    let mut shape = picture.shape.clone();
    if step.input(0)?.rank() == 3 {
        shape.remove(2);
    }
    reshaped(step, picture, shape)
}

fn pair([down, across]: [usize; 2]) -> String {
    if down == across {
        down.to_string()
    } else {
        format!("({down}, {across})")
    }
}

/// A keyword argument with its comma, or nothing if both numbers are the `default`.
fn keyword(name: &str, numbers: [usize; 2], default: usize) -> String {
    if numbers == [default; 2] {
        String::new()
    } else {
        format!(", {name}={}", pair(numbers))
    }
}

fn result_shape(picture: &Value, channels: Len, sides: [Side; 2]) -> Vec<Len> {
    let [down, across] = sides.map(|side| Len::Fixed(side.windows()));
    vec![picture.shape[0], channels, down, across]
}

/// The padding before and after each side, with the overhang.
fn margins(sides: [Side; 2]) -> [[usize; 2]; 2] {
    sides.map(|side| [side.padding[0], side.padding[1] + side.overhang])
}

/// Puts zeros around a picture, as windows of one place do when they slide over its padding.
fn zero_padded(step: &mut Step, picture: &Value, margins: [[usize; 2]; 2]) -> Result<Value> {
    let widest = margins.map(|[before, after]| before.max(after));
    let lens = [
        picture.shape[2].within_row()?,
        picture.shape[3].within_row()?,
    ];
    let mut shape = picture.shape[..2].to_vec();
    shape.extend([0, 1].map(|side| Len::Fixed(lens[side] + 2 * widest[side])));
    let expression = format!(
        "avg_pool2d({}, 1, 1, {})",
        step.term(picture)?,
        pair(widest)
    );
    let mut padded = step.assign(expression, shape)?;
    for (side, [before, after]) in margins.into_iter().enumerate() {
        padded = narrowed(
            step,
            &padded,
            2 + side,
            widest[side] - before,
            before + lens[side] + after,
        )?;
    }
    Ok(padded)
}

/// A picture with the `padding` argument that it still needs, which is the same at both ends.
fn evenly_padded(step: &mut Step, picture: &Value, sides: [Side; 2]) -> Result<(String, String)> {
    let margins = margins(sides);
    if margins.iter().all(|[before, after]| before == after) {
        let padding = keyword("padding", margins.map(|[before, _]| before), 0);
        return Ok((step.term(picture)?, padding));
    }
    let padded = zero_padded(step, picture, margins)?;
    Ok((step.term(&padded)?, String::new()))
}

pub(super) fn convolution(step: &mut Step) -> Result<Value> {
    let image = step.input(0)?;
    let kernel = step.input(1)?;
    let lens = image_lens(&image)?;
    let kernel_lens = image_lens(&kernel)?;
    let stated = step.integers("kernel_shape")?;
    let groups = settings("group", Some(&[step.integer("group", 1)?]), 1, 1)?[0];
    let outputs = kernel.shape[0].within_row()?;
    let fits = kernel.rank() == image.rank()
        && stated.is_none_or(|stated| {
            stated
                .iter()
                .copied()
                .eq(kernel_lens.iter().map(|&len| len as i64))
        })
        && outputs.is_multiple_of(groups)
        && kernel.shape[1].within_row()? * groups == image.shape[1].within_row()?;
    if !fits {
        return Err(mismatch(&image.shape, &kernel.shape));
    }
    let sides = sides(step, &lens, &kernel_lens)?;

    let picture = as_picture(step, &image)?;
    let kernel = as_picture(step, &kernel)?;
    let (x, padding) = evenly_padded(step, &picture, sides)?;
    let mut arrays = format!("{x}, {}", step.term(&kernel)?);
    if let Some(bias) = step.optional_input(2) {
        if bias.shape != [Len::Fixed(outputs)] {
            return Err(mismatch(&kernel.shape, &bias.shape));
        }
        arrays = format!("{arrays}, {}", step.term(&bias)?);
    }
    let stride = keyword("stride", sides.map(|side| side.stride), 1);
    let dilation = keyword("dilation", sides.map(|side| side.dilation), 1);
    let groups = keyword("groups", [groups; 2], 1);
    let expression = format!("conv2d({arrays}{stride}{padding}{dilation}{groups})");
    let result = step.assign(
        expression,
        result_shape(&picture, Len::Fixed(outputs), sides),
    )?;
    as_given(step, &result)
}

/// The input of a pooling node as a picture, and the windows on it.
fn pooling(step: &mut Step) -> Result<(Value, [Side; 2])> {
    let image = step.input(0)?;
    let lens = image_lens(&image)?;
    let kernel = step
        .integers("kernel_shape")?
        .ok_or_else(|| missing("kernel_shape"))?;
    let sides = sides(
        step,
        &lens,
        &settings("kernel_shape", Some(kernel), lens.len(), 1)?,
    )?;
    if sides.iter().any(|side| side.dilation > 1) {
        return Err(unsupported("its `dilations` above 1 are not supported"));
    }
    if sides
        .iter()
        .any(|side| side.padding.iter().any(|&pad| pad >= side.kernel))
    {
        return Err(unsupported("its `pads` must be smaller than its windows"));
    }
    Ok((as_picture(step, &image)?, sides))
}

fn size_and_stride(sides: [Side; 2]) -> String {
    format!(
        "{}, {}",
        pair(sides.map(|side| side.kernel)),
        pair(sides.map(|side| side.stride))
    )
}

pub(super) fn average_pool(step: &mut Step) -> Result<Value> {
    let (picture, sides) = pooling(step)?;
    let counts_padding = step.flag("count_include_pad", false)?;
    let (x, padding) = evenly_padded(step, &picture, sides)?;
    let expression = format!("avg_pool2d({x}, {}{padding})", size_and_stride(sides));
    let mut means = step.assign(expression, result_shape(&picture, picture.shape[1], sides))?;

    // The language divides by a whole window, so one that counts fewer places needs a correction.
    let is_short = |side: &Side| side.overhang > 0 || !counts_padding && side.padding != [0; 2];
    if sides.iter().any(is_short) {
        let correction = |side: Side, window: usize| {
            let counted = if counts_padding {
                0..side.padding[0] + side.len + side.padding[1]
            } else {
                side.padding[0]..side.padding[0] + side.len
            };
            let start = window * side.stride;
            let places = counted.end.min(start + side.kernel) - counted.start.max(start);
            side.kernel as f64 / places as f64
        };
        let lens = sides.map(Side::windows);
        let entry = |(row, column)| correction(sides[0], row) * correction(sides[1], column);
        let factors = step.fold("edge_factors", &lens, || {
            Array2::from_shape_fn(lens, entry).into_dyn()
        })?;
        means = binary(step, Operation::Multiply, &means, &factors)?;
    }
    as_given(step, &means)
}

/// The `storage_order` concerns only the output of indices, which is refused.
pub(super) fn max_pool(step: &mut Step) -> Result<Value> {
    let (mut picture, sides) = pooling(step)?;
    // Each window that covers padding also covers the edge next to it, so copies of that edge
    // change no maximum.
    for (side, [before, after]) in margins(sides).into_iter().enumerate() {
        let axis = 2 + side;
        let mut parts = vec![picture.clone()];
        if before > 0 {
            parts.insert(0, picked(step, &picture, axis, &vec![0; before])?);
        }
        if after > 0 {
            parts.push(picked(
                step,
                &picture,
                axis,
                &vec![sides[side].len - 1; after],
            )?);
        }
        picture = concatenated(step, &parts, axis)?;
    }
    let expression = format!(
        "max_pool2d({}, {})",
        step.term(&picture)?,
        size_and_stride(sides)
    );
    let largest = step.assign(expression, result_shape(&picture, picture.shape[1], sides))?;
    as_given(step, &largest)
}

pub(super) fn pad(step: &mut Step) -> Result<Value> {
    step.choice("mode", &["constant"])?;
    let image = step.input(0)?;
    let is_zero = |filling: Value| filling.as_number() == Some(0.0);
    if step.float("value", 0.0)? != 0.0 || !step.optional_input(2).is_none_or(is_zero) {
        return Err(unsupported("it pads with another value than 0"));
    }
    let axes = match step.optional_input(3) {
        Some(axes) => shape::axes(&axes.integers("axes")?, image.rank())?,
        None => (0..image.rank()).collect(),
    };
    let given = step
        .integers_or_input("pads", 1)?
        .ok_or_else(|| damaged("it has no `pads`"))?;
    let pads = settings("pads", Some(&given), 2 * axes.len(), 0)?;
    if pads.iter().all(|&pad| pad == 0) {
        return Ok(image);
    }

    image_lens(&image)?;
    let mut margins = [[0; 2]; 2];
    for (place, &axis) in axes.iter().enumerate() {
        let ends = [pads[place], pads[axes.len() + place]];
        if axis >= 2 {
            margins[axis + 2 - image.rank()] = ends;
        } else if ends != [0; 2] {
            return Err(unsupported("it pads the rows or the channels"));
        }
    }
    let picture = as_picture(step, &image)?;
    let padded = zero_padded(step, &picture, margins)?;
    Ok(as_given(step, &padded)?.with_type(image.is_integer))
}
