//! How the windows of a convolution or a pooling lie on an image.

use cipherblas_base::{Result, limits};

use crate::refusal::{damaged, unsupported};
use crate::step::Step;

/// It keeps all arithmetic on lengths far within 64 bits.
const LARGEST_SETTING: u64 = 1 << 16;

/// The windows along one axis.
#[derive(Clone, Copy)]
pub(super) struct Side {
    /// The image's length.
    pub len: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The places that are added before and after the image.
    pub padding: [usize; 2],
    /// The places by which `ceil_mode` lets the last window pass the padding.
    pub overhang: usize,
}

impl Side {
    /// The height of an image that is one row.
    const SINGLE: Self = Self {
        len: 1,
        kernel: 1,
        stride: 1,
        dilation: 1,
        padding: [0; 2],
        overhang: 0,
    };

    /// The places from the start of a window to its end.
    fn reach(self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    fn padded_len(self) -> usize {
        self.padding[0] + self.len + self.padding[1]
    }

    pub(super) fn windows(self) -> usize {
        (self.padded_len() + self.overhang - self.reach()) / self.stride + 1
    }

    /// Pads so that there is one window for each stride. An odd place goes to the end or the start.
    fn pad_to_same(&mut self, is_odd_at_end: bool) {
        let last_start = (self.len.div_ceil(self.stride) - 1) * self.stride;
        let total = (last_start + self.reach()).saturating_sub(self.len);
        self.padding = [total / 2, total.div_ceil(2)];
        if !is_odd_at_end {
            self.padding.reverse();
        }
    }

    /// Adds a last, partial window, unless it would start after the image.
    fn round_up(&mut self) {
        let start = self.windows() * self.stride;
        let is_exact = (self.padded_len() - self.reach()).is_multiple_of(self.stride);
        if !is_exact && start < self.padding[0] + self.len {
            self.overhang = start + self.reach() - self.padded_len();
        }
    }
}

/// `count` settings of at least `least`, which is also their default.
pub(super) fn settings(
    name: &str,
    given: Option<&[i64]>,
    count: usize,
    least: usize,
) -> Result<Vec<usize>> {
    let Some(given) = given else {
        return Ok(vec![least; count]);
    };
    if given.len() != count {
        return Err(damaged(format_args!("its `{name}` needs {count} numbers")));
    }
    let checked = |&number: &i64| {
        if number < least as i64 {
            return Err(unsupported(format_args!(
                "its `{name}` must be at least {least}"
            )));
        }
        limits::check(&format!("its `{name}`"), number as u64, LARGEST_SETTING)?;
        Ok(number as usize)
    };
    given.iter().map(checked).collect()
}

/// The windows down and across, for an image and a kernel that both have one length or two.
pub(super) fn sides(step: &Step, lens: &[usize], kernel: &[usize]) -> Result<[Side; 2]> {
    let count = lens.len();
    let strides = settings("strides", step.integers("strides")?, count, 1)?;
    let dilations = settings("dilations", step.integers("dilations")?, count, 1)?;
    let pads = settings("pads", step.integers("pads")?, 2 * count, 0)?;
    let mode = step.choice("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])?;
    if mode != "NOTSET" && pads.iter().any(|&pad| pad > 0) {
        return Err(damaged("it has both `pads` and `auto_pad`"));
    }
    let rounds_up = step.flag("ceil_mode", false)?;

    let mut sides = [Side::SINGLE; 2];
    for (axis, side) in sides[2 - count..].iter_mut().enumerate() {
        *side = Side {
            len: lens[axis],
            kernel: kernel[axis],
            stride: strides[axis],
            dilation: dilations[axis],
            padding: [pads[axis], pads[count + axis]],
            overhang: 0,
        };
        if mode.starts_with("SAME") {
            side.pad_to_same(mode == "SAME_UPPER");
        }
        if side.reach() > side.padded_len() {
            return Err(unsupported("its windows are larger than its input"));
        }
        if rounds_up {
            side.round_up();
        }
        // ONNX's own formulas and its runtimes disagree about this case.
        if side.overhang > 0 && mode != "NOTSET" {
            return Err(unsupported("it has both `ceil_mode` and `auto_pad`"));
        }
    }
    Ok(sides)
}
