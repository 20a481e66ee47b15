//! The windows of an image. Their entries are further places of its table, so nothing is rotated.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Labels, Op, View, Window, first};
use cipherblas_ir::Span;
use serde::{Deserialize, Serialize};

use super::arrays::{broadcast, seen, table};
use super::placement::{self, FARTHEST, Placement, padded};
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Errors, Home, Live, Produced, Table, Type, mistyped};

#[derive(Serialize, Deserialize)]
pub struct Windows(pub Placement);

/// The spans that an image needs for its windows to have these, and its labels whose padding must
/// hold zeros. `None` if a coordinate would be too large.
pub fn image_spans(spans: &[Span], shape: &[usize], window: Window) -> Option<(Vec<Span>, Labels)> {
    let rank = spans.len() - 2;
    let mut spans = spans[..rank].to_vec();
    let mut zeros = 0;
    for (axis, span) in spans[rank - 2..].iter_mut().enumerate() {
        let stride = window.stride[axis];
        span.count = stride
            .checked_mul(span.count - 1)?
            .checked_add(window.kernel[axis])?;
        span.offset = span.offset.checked_mul(stride as isize)?;
        span.offset = span.offset.checked_sub_unsigned(window.padding[axis])?;
        span.step = span.step.checked_mul(stride)?;
        let farthest = span.count.max(span.step).max(span.offset.unsigned_abs());
        ((farthest as u64) < FARTHEST && !span.free).then_some(())?;
        zeros |= Labels::from(window.padding[axis] > 0) << (rank - 2 + axis);
    }
    let zeros = zeros & padded(&spans, &window.image_shape(shape));
    Some((spans, zeros))
}

impl Operation for Windows {
    const NAME: &'static str = "windows";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let node = self.0.check(site)?;
        let Op::Windows(image, window) = &node.op else {
            return Err(mistyped());
        };
        let rank = node.rank - 2;
        require(self.0.spans[rank..] == window.kernel.map(|len| Span::new(len, 0, 0)))?;
        let (spans, zeros) =
            image_spans(&self.0.spans, node.shape(), *window).ok_or_else(mistyped)?;
        let [arg] = arguments(args)?;
        let from = placement::read(&spans, image, arg)?;
        require(from.home == Home::Slots || !from.has_fields())?;
        let clean = from.clean_labels(image);
        require(zeros & !clean == 0)?;

        let errors = match &from.errors {
            Errors::Real(errors) => {
                let errors = errors.seen(image, &window.image_shape(node.shape()));
                Errors::Real(errors.map(|norms| norms.of_windows(node.shape())))
            }
            exact => exact.clone(),
        };
        let windows = Table {
            node: self.0.node,
            spans: self.0.spans,
            clean: clean & first(rank - 2),
            depth: from.depth,
            scale: from.scale,
            errors,
            home: from.home.clone(),
        };
        // Its places share the image's ciphertexts, so each is only a pointer.
        let pointers = windows.ciphertexts() * size_of::<[usize; 4]>() as f64;
        let cutting = Cutting {
            image: image.clone(),
            stride: window.stride,
            counts: windows.counts(),
        };
        let mut outcome = placement::outcome(site, windows, cutting)?;
        outcome.footprint.value = 0;
        outcome.footprint.working = pointers as u64;
        Ok(outcome)
    }
}

#[derive(Clone)]
struct Cutting {
    image: View,
    stride: [usize; 2],
    counts: Vec<usize>,
}

impl Run for Cutting {
    fn run<'a>(&'a self, args: Vec<Live>, _: Evaluation<'a>) -> Result<Produced<'a>> {
        let rank = self.counts.len() - 2;
        let image = seen(&args[0], &self.image, rank);
        let windows = table(&self.counts, |place| {
            let mut own = place[..rank].to_vec();
            for axis in 0..2 {
                own[rank - 2 + axis] =
                    own[rank - 2 + axis] * self.stride[axis] + place[rank + axis];
            }
            Ok(broadcast(&image, &own).clone())
        });
        Ok(Live::Table(windows?).into())
    }
}
