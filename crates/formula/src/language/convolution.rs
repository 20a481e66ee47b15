//! PyTorch's convolutions, as one plain convolution with a kernel that has zeros in it.

use cipherblas_base::Result;
use cipherblas_ir::Run;

use super::arguments::text;
use super::interpreter::Interpreter;
use super::skeleton::Sliding;
use super::syntax::{Node, Operator};
use super::walk::Value;
use crate::bounds::Shape;
use crate::graph::Op;

/// The arguments of a convolution, once its arrays have been evaluated.
pub(super) struct Convolution<'a> {
    pub(super) image: Value,
    pub(super) kernel: Value,
    pub(super) bias: Option<Value>,
    pub(super) stride: Option<&'a Node>,
    pub(super) padding: Option<&'a Node>,
    pub(super) dilation: Option<&'a Node>,
    pub(super) groups: Option<&'a Node>,
    /// Whether the image is one row, so that the numbers are for its last axis alone.
    pub(super) is_one_row: bool,
}

impl Interpreter<'_> {
    pub(super) fn convolved(&mut self, at: usize, call: &Convolution) -> Result<Value> {
        let pair = |given, least: usize| {
            let [down, across] = self.pair(given, least as i64)?;
            if call.is_one_row && down != across {
                return Err(self.invalid(at, "`conv1d` takes one number here, not a pair"));
            }
            Ok([if call.is_one_row { least } else { down }, across])
        };
        let stride = pair(call.stride, 1)?;
        let dilation = pair(call.dilation, 1)?;
        let mode = call.padding.and_then(text);
        let mut padding = if mode.is_some() {
            [0; 2]
        } else {
            pair(call.padding, 0)?
        };
        if !matches!(mode, None | Some("valid")) && (mode != Some("same") || stride != [1; 2]) {
            return Err(self.invalid(
                at,
                "padding is a number, a pair, 'valid' or 'same', and 'same' needs the stride 1",
            ));
        }

        let mut kernel = self.ungrouped(at, call.kernel, call.groups)?;
        let shape = self.shape(kernel);
        for (side, axis) in (shape.len().saturating_sub(2)..shape.len()).enumerate() {
            // Under 'same', an even kernel has one more zero after the image than before it. A zero at the kernel's
            // start makes both sides equal.
            let reach = dilation[side].saturating_mul(shape[axis] - 1);
            let start = usize::from(mode == Some("same")) * (reach % 2);
            if mode == Some("same") {
                padding[side] = reach.div_ceil(2);
            }
            let output_step = if shape[axis] == 1 { 1 } else { dilation[side] };
            let run = Run {
                output_step,
                ..Run::new(start, 0, shape[axis])
            };
            kernel = self.walk.selected(
                at,
                kernel,
                axis..axis + 1,
                &[reach.saturating_add(start + 1)],
                vec![run],
            )?;
        }
        let result = self
            .walk
            .convolution(at, call.image, kernel, Sliding { stride, padding })?;

        let Some(bias) = call.bias else {
            return Ok(result);
        };
        let given = self.shape(bias);
        if shape.len() != 4 || given != shape[..1] {
            return Err(self.invalid(
                at,
                format_args!(
                    "shape mismatch: the bias {} needs an entry for each output of the kernel {}",
                    Shape(&given),
                    Shape(&shape)
                ),
            ));
        }
        let bias = self.walk.moved(bias, &[Some(0), None, None]);
        self.walk.binary(at, Operator::Add, result, bias)
    }

    /// A kernel for all channels, with zeros where an output and a channel are in different groups.
    fn ungrouped(&mut self, at: usize, kernel: Value, groups: Option<&Node>) -> Result<Value> {
        let count = groups.map_or(Ok(1), |groups| self.whole(groups))?;
        let (groups, [outputs, channels, height, width]) =
            match (usize::try_from(count), &self.shape(kernel)[..]) {
                (Ok(1), _) => return Ok(kernel),
                (Ok(groups @ 2..), &[outputs, channels, height, width])
                    if outputs.is_multiple_of(groups) =>
                {
                    (groups, [outputs, channels, height, width])
                }
                _ => {
                    return Err(self.invalid(
                        at,
                        "the number of groups must divide the outputs of a kernel with channels",
                    ));
                }
            };
        let by_group = self.walk.reshaped(
            at,
            kernel,
            &[groups, outputs / groups, channels, height, width],
        )?;
        let identity = self.walk.constant(Op::Identity, &[groups; 2]);
        let blocks = self
            .walk
            .einsum(at, "gochw,gk->gokchw", &[by_group, identity])?;
        self.walk
            .reshaped(at, blocks, &[outputs, groups * channels, height, width])
    }

    /// The mean of each window, in which padding counts as zeros.
    pub(super) fn pooled(
        &mut self,
        at: usize,
        image: Value,
        size: [usize; 2],
        sliding: Sliding,
    ) -> Result<Value> {
        let ones = self.walk.constant(Op::Ones, &size);
        let sums = self.walk.convolution(at, image, ones, sliding)?;
        let area = self.walk.number(size[0] as f64 * size[1] as f64);
        self.walk.binary(at, Operator::Divide, sums, area)
    }
}
