//! Writes random formulas with their data, and computes their values on plain arrays.

use cipherblas::ndarray::{Array2, ArrayD, ArrayRef2, Axis, Dimension, Ix2};

const NAMES: [&str; 20] = [
    "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p", "q", "r", "s",
    "t",
];

/// The lengths that a formula's axes have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lengths {
    Small,
    /// Most are 1, which is where broadcasting has its special cases.
    Thin,
    /// The first product sums over hundreds of terms.
    LongSum,
    /// The result has this many rows.
    Tall(usize),
}

/// What kind of formula to write.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// Whether all data and numbers are integers.
    pub exact: bool,
    pub lengths: Lengths,
    /// Whether data may be zero, tiny, sparse, far from zero, or in columns of different sizes.
    pub uneven: bool,
    /// The most operations between an operand and the result.
    pub depth: u32,
}

pub struct Sample {
    pub formula: String,
    /// Each operand's name, whether it is encrypted, and its data.
    pub operands: Vec<(&'static str, bool, ArrayD<f64>)>,
    pub value: ArrayD<f64>,
    /// The largest entry of any part of the formula.
    pub largest_term: f64,
}

pub fn write(seed: u64, style: Style) -> Sample {
    let rng = fastrand::Rng::with_seed(seed);
    let mut writer = Writer {
        rng,
        style,
        operands: Vec::new(),
        parts: Vec::new(),
    };
    let rank = [0, 1, 2, 2, 2, 3][writer.rng.usize(..6)];
    let mut shape = Vec::from_iter((0..rank).map(|_| writer.len()));
    if let Lengths::Tall(rows) = style.lengths {
        shape.splice(..rank.min(2), [rows]);
    }
    let depth = writer.rng.u32(1..=style.depth);
    let (formula, value) = writer.write(&shape, depth);
    let entries = writer.parts.iter().flat_map(|(_, part)| part);
    let largest_term = entries.fold(0.0, |largest: f64, entry| entry.abs().max(largest));
    Sample {
        formula,
        operands: writer.operands,
        value,
        largest_term,
    }
}

struct Writer {
    rng: fastrand::Rng,
    style: Style,
    operands: Vec<(&'static str, bool, ArrayD<f64>)>,
    /// Earlier parts, to repeat.
    parts: Vec<(String, ArrayD<f64>)>,
}

impl Writer {
    fn len(&mut self) -> usize {
        let is_thin = self.style.lengths == Lengths::Thin;
        let lens = if is_thin {
            [1, 1, 1, 1, 1, 2, 3, 5]
        } else {
            [1, 2, 3, 3, 4, 5, 7, 9]
        };
        lens[self.rng.usize(..8)]
    }

    fn inner_len(&mut self) -> usize {
        if self.style.lengths != Lengths::LongSum {
            return self.len();
        }
        self.style.lengths = Lengths::Small;
        self.rng.usize(105..400)
    }

    fn operand(&mut self, shape: &[usize]) -> (String, ArrayD<f64>) {
        let limit = [0.01, 1.0, 1.0, 2.0, 30.0][self.rng.usize(..5)];
        // Entries at one end of their range, with equal signs, make every error line up.
        let at_corner = self.rng.u8(..4) == 0;
        let mut data =
            ArrayD::from_shape_simple_fn(shape, || match (self.style.exact, at_corner) {
                (true, true) => 4.0,
                (true, false) => self.rng.i8(-4..=4).into(),
                (false, true) => limit,
                (false, false) => limit * f64::from(self.rng.i8(-125..=125)) / 125.0,
            });
        if self.style.uneven {
            self.make_uneven(&mut data);
        }
        let name = NAMES[self.operands.len()];
        let encrypted = self.operands.is_empty() || self.rng.u8(..5) < 2;
        self.operands.push((name, encrypted, data.clone()));
        (name.into(), data)
    }

    /// Gives about half of all operands a structure that uniform data lacks.
    fn make_uneven(&mut self, data: &mut ArrayD<f64>) {
        let kind = self.rng.u8(..12);
        let tiny = if self.style.exact { 0.0 } else { 1e-6 };
        for (index, value) in data.indexed_iter_mut() {
            let row = index.slice().first().copied().unwrap_or(0);
            let column = index.slice().last().copied().unwrap_or(0);
            *value = match kind {
                0 => 0.0,
                1 => *value * tiny,
                // Whole columns vanish, and with them every term of some entries of a product.
                2 if column % 2 == 1 => *value * tiny,
                3 if row != column => 0.0,
                4 => *value + 1000.0,
                5 | 6 if column % 2 == 1 && !self.style.exact => *value * 1e4,
                _ => *value,
            };
        }
    }

    /// A formula of this shape, and its value.
    fn write(&mut self, shape: &[usize], depth: u32) -> (String, ArrayD<f64>) {
        let earlier = self
            .parts
            .iter()
            .filter(|(_, value)| value.shape() == shape);
        let earlier: Vec<_> = earlier.cloned().collect();
        if !earlier.is_empty() && self.rng.u8(..3) == 0 {
            return earlier[self.rng.usize(..earlier.len())].clone();
        }
        let part = if depth == 0 {
            self.operand(shape)
        } else {
            self.operation(shape, depth - 1)
        };
        self.parts.push(part.clone());
        part
    }

    fn operation(&mut self, shape: &[usize], depth: u32) -> (String, ArrayD<f64>) {
        let shallow = self.rng.u32(..=depth);
        match (self.rng.u8(..12), shape) {
            (0..4, _) => {
                let mut smaller =
                    shape[self.rng.usize(..=shape.len()) * self.rng.usize(..2)..].to_vec();
                smaller
                    .iter_mut()
                    .filter(|_| self.rng.u8(..4) == 0)
                    .for_each(|len| *len = 1);
                let mut sides = [self.write(shape, depth), self.write(&smaller, shallow)];
                self.rng.shuffle(&mut sides);
                let [(left, a), (right, b)] = sides;
                match self.rng.u8(..3) {
                    0 => (format!("({left} + {right})"), &a + &b),
                    1 => (format!("({left} - {right})"), &a - &b),
                    _ => (format!("({left} * {right})"), &a * &b),
                }
            }
            (4..7, _) => self.matmul(shape, [depth, shallow]),
            (7, _) => {
                let (text, value) = self.write(&Vec::from_iter(shape.iter().rev().copied()), depth);
                (format!("({text}).T"), value.reversed_axes())
            }
            (8, _) if shape.len() < 3 => {
                let axis = self.rng.usize(..=shape.len());
                let mut longer = shape.to_vec();
                longer.insert(axis, self.len());
                let (text, value) = self.write(&longer, depth);
                if self.style.exact || self.rng.bool() {
                    (format!("sum({text}, {axis})"), value.sum_axis(Axis(axis)))
                } else {
                    (
                        format!("mean({text}, {axis})"),
                        value.mean_axis(Axis(axis)).unwrap(),
                    )
                }
            }
            (9, &[rows, columns]) => {
                let stride = self.rng.usize(1..3);
                let padding = self.rng.usize(..2);
                let side = |len: usize| (len - 1) * stride + 3 - 2 * padding;
                let (image, x) = self.write(&[side(rows), side(columns)], depth);
                let (kernel, k) = self.write(&[3, 3], 0);
                let [x, k] = [x, k].map(|array| array.into_dimensionality::<Ix2>().unwrap());
                let value = convolve(&x, &k, stride, padding).into_dyn();
                (
                    format!("conv2d({image}, {kernel}, {stride}, padding={padding})"),
                    value,
                )
            }
            (10, _) => {
                let power = self.rng.i32(2..4);
                let (text, value) = self.write(shape, shallow);
                (format!("({text} ** {power})"), value.powi(power))
            }
            _ => {
                let number = [-1.0, 3.0, 0.0, 0.37, -1e-3]
                    [self.rng.usize(..if self.style.exact { 3 } else { 5 })];
                let (text, value) = self.write(shape, depth);
                if self.rng.bool() {
                    (format!("({number} * {text})"), value * number)
                } else {
                    (format!("({number} - {text})"), number - value)
                }
            }
        }
    }

    /// The last axis is the right side's, or else that side is a vector.
    fn matmul(&mut self, shape: &[usize], mut depths: [u32; 2]) -> (String, ArrayD<f64>) {
        self.rng.shuffle(&mut depths);
        let by_vector = shape.is_empty() || shape.len() < 3 && self.rng.u8(..4) == 0;
        let inner = self.inner_len();
        let (rows, columns) = shape.split_at(shape.len() - usize::from(!by_vector));
        let (left, a) = self.write(&[rows, &[inner]].concat(), depths[0]);
        let (right, b) = self.write(&[&[inner], columns].concat(), depths[1]);
        let a = a.to_shape((a.len() / inner, inner));
        let b = b.to_shape((inner, b.len() / inner));
        (
            format!("({left} @ {right})"),
            a.unwrap().dot(&b.unwrap()).into_shape_clone(shape).unwrap(),
        )
    }
}

/// The cross-correlation of an image that has zeros around it.
pub fn convolve(
    image: &ArrayRef2<f64>,
    kernel: &ArrayRef2<f64>,
    stride: usize,
    padding: usize,
) -> Array2<f64> {
    let side =
        |axis: usize| (image.shape()[axis] + 2 * padding - kernel.shape()[axis]) / stride + 1;
    Array2::from_shape_fn((side(0), side(1)), |(row, column)| {
        let term = |((down, across), weight): ((usize, usize), &f64)| {
            let at =
                [row * stride + down, column * stride + across].map(|at| at.wrapping_sub(padding));
            image.get(at).map_or(0.0, |pixel| pixel * weight)
        };
        kernel.indexed_iter().map(term).sum()
    })
}
