//! Random formulas, against the same operations on ndarray.

use cipherblas::ndarray::{ArrayD, Axis, Ix2, IxDyn};
use cipherblas::{Error, Method, Reference};
use proptest::prelude::*;

use crate::harness::{Case, convolve};

const NAMES: [&str; 20] = [
    "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p", "q", "r", "s",
    "t",
];

struct Writer {
    rng: fastrand::Rng,
    exact: bool,
    /// Whether most axes have length 1, which is where broadcasting has its special cases.
    thin: bool,
    /// Whether each is encrypted, and its data.
    operands: Vec<(bool, ArrayD<f64>)>,
    /// Earlier parts, to repeat.
    parts: Vec<(String, ArrayD<f64>)>,
}

impl Writer {
    fn len(&mut self) -> usize {
        let lens = if self.thin { [1, 1, 1, 1, 1, 2, 3, 5] } else { [1, 2, 3, 3, 4, 5, 7, 9] };
        lens[self.rng.usize(..8)]
    }

    fn operand(&mut self, shape: &[usize]) -> (String, ArrayD<f64>) {
        let limit = [0.01, 1.0, 1.0, 2.0, 30.0][self.rng.usize(..5)];
        // Entries at one end of their range, with equal signs, make every error line up.
        let at_corner = self.rng.u8(..4) == 0;
        let data = ArrayD::from_shape_simple_fn(shape, || match (self.exact, at_corner) {
            (true, true) => 4.0,
            (true, false) => self.rng.i8(-4..=4).into(),
            (false, true) => limit,
            (false, false) => limit * (2.0 * self.rng.f64() - 1.0),
        });
        self.operands.push((self.operands.is_empty() || self.rng.u8(..5) < 2, data.clone()));
        (NAMES[self.operands.len() - 1].into(), data)
    }

    /// A formula of this shape, and its value.
    fn write(&mut self, shape: &[usize], depth: u32) -> (String, ArrayD<f64>) {
        let earlier = self.parts.iter().filter(|(_, value)| value.shape() == shape);
        let earlier: Vec<_> = earlier.cloned().collect();
        if !earlier.is_empty() && self.rng.u8(..3) == 0 {
            return earlier[self.rng.usize(..earlier.len())].clone();
        }
        let part = if depth == 0 { self.operand(shape) } else { self.operation(shape, depth - 1) };
        self.parts.push(part.clone());
        part
    }

    fn operation(&mut self, shape: &[usize], depth: u32) -> (String, ArrayD<f64>) {
        let shallow = self.rng.u32(..=depth);
        match (self.rng.u8(..12), shape) {
            (0..4, _) => {
                let mut smaller =
                    shape[self.rng.usize(..=shape.len()) * self.rng.usize(..2)..].to_vec();
                smaller.iter_mut().filter(|_| self.rng.u8(..4) == 0).for_each(|len| *len = 1);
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
                let (axis, mut longer) = (self.rng.usize(..=shape.len()), shape.to_vec());
                longer.insert(axis, self.len());
                let (text, value) = self.write(&longer, depth);
                match self.exact || self.rng.bool() {
                    true => (format!("sum({text}, {axis})"), value.sum_axis(Axis(axis))),
                    false => {
                        (format!("mean({text}, {axis})"), value.mean_axis(Axis(axis)).unwrap())
                    }
                }
            }
            (9, &[rows, columns]) => {
                let (stride, padding) = (self.rng.usize(1..3), self.rng.usize(..2));
                let side = |len: usize| (len - 1) * stride + 3 - 2 * padding;
                let (image, x) = self.write(&[side(rows), side(columns)], depth);
                let (kernel, k) = self.write(&[3, 3], 0);
                let [x, k] = [x, k].map(|of| of.into_dimensionality::<Ix2>().unwrap());
                let value = convolve(&x, &k, stride, padding).into_dyn();
                (format!("conv2d({image}, {kernel}, {stride}, padding={padding})"), value)
            }
            (10, _) => {
                let (power, (text, value)) = (self.rng.i32(2..4), self.write(shape, shallow));
                (format!("({text} ** {power})"), value.powi(power))
            }
            _ => {
                let number =
                    [-1.0, 3.0, 0.0, 0.37, -1e-3][self.rng.usize(..if self.exact { 3 } else { 5 })];
                let (text, value) = self.write(shape, depth);
                match self.rng.bool() {
                    true => (format!("({number} * {text})"), value * number),
                    false => (format!("({number} - {text})"), number - value),
                }
            }
        }
    }

    /// The last axis is the right side's, or else that side is a vector.
    fn matmul(&mut self, shape: &[usize], mut depths: [u32; 2]) -> (String, ArrayD<f64>) {
        self.rng.shuffle(&mut depths);
        let by_vector = shape.is_empty() || shape.len() < 3 && self.rng.u8(..4) == 0;
        let (inner, (rows, columns)) =
            (self.len(), shape.split_at(shape.len() - usize::from(!by_vector)));
        let (left, a) = self.write(&[rows, &[inner]].concat(), depths[0]);
        let (right, b) = self.write(&[&[inner], columns].concat(), depths[1]);
        let (a, b) = (a.to_shape((a.len() / inner, inner)), b.to_shape((inner, b.len() / inner)));
        (
            format!("({left} @ {right})"),
            a.unwrap().dot(&b.unwrap()).into_shape_clone(shape).unwrap(),
        )
    }
}

proptest! {
    #[test]
    fn property_random_formulas_stay_within_their_bounds(
        seed: u64,
        exact: bool,
        public: bool,
        general: bool,
        thin: bool,
    ) {
        let mut writer = Writer { rng: fastrand::Rng::with_seed(seed), exact, thin, operands: Vec::new(), parts: Vec::new() };
        let shape = Vec::from_iter((0..[0, 1, 2, 2, 2, 3][writer.rng.usize(..6)]).map(|_| writer.len()));
        let depth = writer.rng.u32(1..=4);
        let (formula, want) = writer.write(&shape, depth);

        let operands = || NAMES.into_iter().zip(&writer.operands);
        let case = operands().fold(Case::of(&formula), |case, (name, (encrypted, data))| {
            if *encrypted { case.encrypted(name, data) } else { case.plain(name, data) }
        });
        let mut job = if exact { case.job().exact() } else { case.job() };
        job = if public { job.public_encryption() } else { job };
        let plan = match if general { job.method(Method::Tensor) } else { job }.plan() {
            Err(Error::Limit(cause)) if exact && cause.contains("exact") => return Err(TestCaseError::reject(cause)),
            plan => plan.unwrap_or_else(|error| panic!("{formula}: {error}")),
        };
        case.check(&plan, &want);

        let reference = operands().fold(Reference::new(&plan), |reference, (name, (_, data))| reference.operand(name, data).unwrap());
        let errors = reference.evaluate::<f64, IxDyn>().unwrap() - &want;
        prop_assert!(errors.iter().all(|error| error.abs() <= 1e-3 * plan.error_bound()), "{plan}");
    }
}
