//! Writes random programs from every word, and computes their values with plain loops.

use cipherblas::ndarray::{
    Array1, Array2, ArrayD, ArrayView1, Axis, Dimension, Ix2, IxDyn, Slice, concatenate, stack,
};

/// A statement's expression in `v`, and its value.
type Step = Option<(String, ArrayD<f64>)>;

type Curve = fn(f64) -> f64;

type Word = fn(&mut Program) -> Step;

pub struct Program {
    rng: fastrand::Rng,
    pub text: String,
    /// The first is the encrypted one.
    pub operands: Vec<(String, ArrayD<f64>)>,
    pub value: ArrayD<f64>,
}

const MAPS: [Word; 11] = [
    Program::reshape,
    Program::transpose,
    Program::slice,
    Program::list,
    Program::join,
    Program::roll,
    Program::cumsum,
    Program::diag,
    Program::trace,
    Program::pool,
    Program::einsum,
];
const WITH_WEIGHTS: [Word; 4] = [
    Program::dot,
    Program::outer,
    Program::conv1d,
    Program::conv2d,
];
const SQUARES: [Word; 3] = [Program::polyval, Program::var, Program::cov];
const FUNCTIONS: [Word; 5] = [
    Program::curve,
    Program::softmax,
    Program::norm,
    Program::extreme,
    Program::quotient,
];
const LAST: [Word; 5] = [
    Program::comparison,
    Program::arg_extreme,
    Program::argsort,
    Program::corrcoef,
    Program::solve,
];

fn mean(line: ArrayView1<f64>) -> f64 {
    line.sum() / line.len() as f64
}

fn variance(line: ArrayView1<f64>, ddof: usize) -> f64 {
    line.iter()
        .map(|entry| (entry - mean(line)).powi(2))
        .sum::<f64>()
        / (line.len() - ddof) as f64
}

/// The covariances of the rows.
fn covariances(table: &Array2<f64>) -> Array2<f64> {
    let centred = |row: usize| &table.row(row) - mean(table.row(row));
    Array2::from_shape_fn([table.nrows(); 2], |(one, other)| {
        (centred(one) * centred(other)).sum() / (table.ncols() - 1) as f64
    })
}

/// Gaussian elimination, for a positive definite matrix.
fn solution(mut matrix: Array2<f64>, mut right: Array2<f64>) -> Array2<f64> {
    for pivot in 0..matrix.nrows() {
        let row = matrix.row(pivot).to_owned();
        let side = right.row(pivot).to_owned();
        for other in 0..matrix.nrows() {
            let factor = if other == pivot {
                1.0 - 1.0 / row[pivot]
            } else {
                matrix[(other, pivot)] / row[pivot]
            };
            matrix.row_mut(other).scaled_add(-factor, &row);
            right.row_mut(other).scaled_add(-factor, &side);
        }
    }
    right
}

impl Program {
    /// Steps on the secret alone, then the server's, and then steps on the result.
    pub fn random(seed: u64) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        let mut program = Self {
            rng,
            text: String::new(),
            operands: Vec::new(),
            value: ArrayD::zeros(Vec::new()),
        };
        let shape = Vec::from_iter(
            (0..[1, 2, 2, 2, 3][program.rng.usize(..5)]).map(|_| program.rng.usize(1..6)),
        );
        let (name, value) = program.operand(&shape);
        program.push(Some((name, value)));
        program.some_of(&[&FUNCTIONS[..], &MAPS].concat(), 2);

        let last = Vec::from_iter(program.value.shape().last().copied());
        let (factor, of_factor) = program.operand(&last);
        let (bias, of_bias) = program.operand(&last);
        program.push(Some((
            format!("v * {factor} + {bias}"),
            &program.value * &of_factor + of_bias,
        )));
        program.some_of(&[&MAPS[..], &WITH_WEIGHTS].concat(), 2);
        program.some_of(&SQUARES, 1);
        program.some_of(&[&MAPS[..], &WITH_WEIGHTS].concat(), 1);

        program.some_of(&[&FUNCTIONS[..], &FUNCTIONS, &MAPS].concat(), 2);
        program.some_of(&LAST, 1);
        program
    }

    fn some_of(&mut self, words: &[Word], most: usize) {
        for _ in 0..self.rng.usize(..=most) {
            let step = (0..4).find_map(|_| words[self.rng.usize(..words.len())](self));
            self.push(step);
        }
    }

    fn push(&mut self, step: Step) {
        if let Some((text, value)) = step {
            self.text += &format!("v = {text}\n");
            self.value = value;
        }
    }

    fn operand(&mut self, shape: &[usize]) -> (String, ArrayD<f64>) {
        let name = format!("a{}", self.operands.len());
        let data = ArrayD::from_shape_simple_fn(shape, || 2.0 * self.rng.f64() - 1.0);
        self.operands.push((name.clone(), data.clone()));
        (name, data)
    }

    /// An axis and its length.
    fn axis(&mut self) -> Option<(usize, usize)> {
        let axis = self.rng.choice(0..self.value.ndim())?;
        Some((axis, self.value.shape()[axis]))
    }

    /// Whether there is room for a larger value.
    fn small(&self) -> Option<()> {
        (self.value.len() <= 60 && self.value.ndim() <= 3).then_some(())
    }

    fn matrix(&self) -> Option<Array2<f64>> {
        self.value.clone().into_dimensionality::<Ix2>().ok()
    }

    fn reshaped(&self, shape: &[usize]) -> ArrayD<f64> {
        ArrayD::from_shape_vec(shape, self.value.iter().copied().collect()).unwrap()
    }

    /// The value with each line along an axis replaced by one that is as long.
    fn lines(&self, axis: usize, change: impl Fn(ArrayView1<f64>) -> Array1<f64>) -> ArrayD<f64> {
        let mut changed = self.value.clone();
        changed
            .lanes_mut(Axis(axis))
            .into_iter()
            .for_each(|mut line| {
                let new = change(line.view());
                line.assign(&new);
            });
        changed
    }

    fn reshape(&mut self) -> Step {
        let len = self.value.len();
        let divisors = Vec::from_iter((1..=len).filter(|&divisor| len.is_multiple_of(divisor)));
        let rows = self.rng.choice(divisors)?;
        Some(match self.rng.u8(..3) {
            0 => ("v.flatten()".into(), self.reshaped(&[len])),
            1 => (
                format!("v.reshape({rows}, -1)"),
                self.reshaped(&[rows, len / rows]),
            ),
            _ => (
                format!("np.reshape(v, (-1, 1, {rows}))"),
                self.reshaped(&[len / rows, 1, rows]),
            ),
        })
    }

    fn transpose(&mut self) -> Step {
        let rank = Some(self.value.ndim()).filter(|&rank| rank > 1)?;
        let mut order = Vec::from_iter(0..rank);
        let text = match self.rng.u8(..3) {
            0 => {
                order.swap(rank - 2, rank - 1);
                "v.mT".into()
            }
            1 => {
                order.swap(0, rank - 1);
                "swapaxes(v, 0, -1)".into()
            }
            _ => {
                self.rng.shuffle(&mut order);
                format!("np.transpose(v, {order:?})")
            }
        };
        Some((text, self.value.clone().permuted_axes(order)))
    }

    fn slice(&mut self) -> Step {
        let (axis, len) = self.axis()?;
        let before = ":, ".repeat(axis);
        let start = self.rng.usize(..len);
        let step = self.rng.isize(1..3);
        let along = |slice: Slice| self.value.slice_axis(Axis(axis), slice).to_owned();
        Some(match self.rng.u8(..4) {
            0 => (
                format!("v[{before}{start}::{step}]"),
                along(Slice::from(start..).step_by(step)),
            ),
            1 => (
                format!("v[{before}{start}::-{step}]"),
                along(Slice::from(..=start).step_by(-step)),
            ),
            2 => (
                format!("v[{before}-{}]", len - start),
                self.value.index_axis(Axis(axis), start).to_owned(),
            ),
            _ => (
                format!("v[{before}None, ...]"),
                self.small()
                    .map(|()| self.value.clone().insert_axis(Axis(axis)))?,
            ),
        })
    }

    fn list(&mut self) -> Step {
        let (axis, len) = self.axis()?;
        let places = Vec::from_iter((0..self.rng.usize(1..4)).map(|_| self.rng.usize(..len)));
        Some((
            format!("v[{}{places:?}]", ":, ".repeat(axis)),
            self.value.select(Axis(axis), &places),
        ))
    }

    fn join(&mut self) -> Step {
        let (axis, _) = self.small().and(self.axis())?;
        let other = 1.0 - &self.value;
        let parts = [self.value.view(), other.view()];
        Some(if self.rng.bool() {
            (
                format!("np.concatenate([v, 1 - v], axis={axis})"),
                concatenate(Axis(axis), &parts).unwrap(),
            )
        } else {
            (
                format!("stack((v, 1 - v), {axis})"),
                stack(Axis(axis), &parts).unwrap(),
            )
        })
    }

    fn roll(&mut self) -> Step {
        let (axis, len) = self.axis()?;
        let shift = self.rng.isize(-7..7);
        let places = Vec::from_iter(
            (0..len as isize).map(|place| (place - shift).rem_euclid(len as isize) as usize),
        );
        Some((
            format!("np.roll(v, {shift}, axis={axis})"),
            self.value.select(Axis(axis), &places),
        ))
    }

    fn cumsum(&mut self) -> Step {
        let (axis, len) = self.axis()?;
        let sums = self.lines(axis, |line| {
            (1..=len)
                .map(|count| line.iter().take(count).sum())
                .collect()
        });
        Some((format!("v.cumsum({axis})"), sums))
    }

    fn diag(&mut self) -> Step {
        let value = match self.value.shape() {
            &[len @ ..8] => Array2::from_shape_fn([len; 2], |(row, column)| {
                if row == column {
                    self.value[[row]]
                } else {
                    0.0
                }
            })
            .into_dyn(),
            _ => self.matrix()?.diag().to_owned().into_dyn(),
        };
        Some(("np.diag(v)".into(), value))
    }

    fn trace(&mut self) -> Step {
        Some((
            "trace(v)".into(),
            ArrayD::from_elem(Vec::new(), self.matrix()?.diag().sum()),
        ))
    }

    fn pool(&mut self) -> Step {
        let image = self
            .matrix()
            .filter(|image| image.nrows() > 1 && image.ncols() > 1)?;
        let window = |(row, column): (usize, usize)| {
            (0..4)
                .map(|at| image[(2 * row + at / 2, 2 * column + at % 2)])
                .sum::<f64>()
                / 4.0
        };
        Some((
            "F.avg_pool2d(v, 2)".into(),
            Array2::from_shape_fn([image.nrows() / 2, image.ncols() / 2], window).into_dyn(),
        ))
    }

    fn einsum(&mut self) -> Step {
        let (last, _) = self.value.shape().iter().enumerate().next_back()?;
        Some((
            "einsum('...i->...', v)".into(),
            self.value.sum_axis(Axis(last)),
        ))
    }

    fn dot(&mut self) -> Step {
        let mut shape = self.value.shape().to_vec();
        let inner = shape.pop()?;
        shape.push(self.rng.usize(1..5));
        let (name, weights) = self.operand(&[inner, shape[shape.len() - 1]]);
        let entry = |index: IxDyn| {
            let (&column, row) = index.slice().split_last().unwrap();
            (0..inner)
                .map(|at| self.value[&[row, &[at]].concat()[..]] * weights[[at, column]])
                .sum()
        };
        let value = ArrayD::from_shape_fn(shape, entry);
        let text = if self.rng.bool() {
            format!("np.dot(v, {name})")
        } else {
            format!("np.einsum('...i,ij->...j', v, {name})")
        };
        Some((text, value))
    }

    fn outer(&mut self) -> Step {
        self.small()?;
        let (name, weights) = self.operand(&[3]);
        Some((
            format!("outer(v, {name})"),
            self.reshaped(&[self.value.len(), 1]) * weights,
        ))
    }

    fn conv1d(&mut self) -> Step {
        let signal = self.matrix().filter(|signal| signal.ncols() > 1)?;
        let (name, kernel) = self.operand(&[2, signal.nrows(), 2]);
        let entry = |(output, place): (usize, usize)| {
            let term = |(index, weight): (IxDyn, &f64)| {
                signal
                    .get((index[0], (2 * place + index[1]).wrapping_sub(1)))
                    .map_or(0.0, |sample| sample * weight)
            };
            kernel
                .index_axis(Axis(0), output)
                .indexed_iter()
                .map(term)
                .sum()
        };
        let value = Array2::from_shape_fn([2, signal.ncols() / 2 + 1], entry).into_dyn();
        Some((format!("conv1d(v, {name}, stride=2, padding=1)"), value))
    }

    /// Each channel is a group of its own, with two outputs.
    fn conv2d(&mut self) -> Step {
        let &[channels, height, width] = self.small().map(|()| self.value.shape())? else {
            return None;
        };
        let dilation = self.rng.usize(1..3);
        let (name, kernel) = self.operand(&[2 * channels, 1, 2, 3]);
        let (bias, of_bias) = self.operand(&[2 * channels]);
        let entry = |at: IxDyn| {
            let term = |(down, across): (usize, usize)| {
                let row = (at[1] + dilation * down).wrapping_sub(dilation / 2);
                let column = (at[2] + dilation * across).wrapping_sub(dilation);
                self.value
                    .get([at[0] / 2, row, column])
                    .map_or(0.0, |pixel| pixel * kernel[[at[0], 0, down, across]])
            };
            of_bias[[at[0]]]
                + (0..6)
                    .map(|place| term((place / 3, place % 3)))
                    .sum::<f64>()
        };
        let text = format!(
            "F.conv2d(v, {name}, {bias}, padding='same', dilation={dilation}, groups={channels})"
        );
        Some((
            text,
            ArrayD::from_shape_fn(vec![2 * channels, height, width], entry),
        ))
    }

    fn polyval(&mut self) -> Step {
        Some((
            "np.polyval([0.25, -1, 0.5], v)".into(),
            self.value.mapv(|v| (0.25 * v - 1.0) * v + 0.5),
        ))
    }

    fn var(&mut self) -> Step {
        let (axis, len) = self.axis()?;
        let ddof = self.rng.usize(..len.min(2));
        Some((
            format!("v.var(axis={axis}, ddof={ddof})"),
            self.value.map_axis(Axis(axis), |line| variance(line, ddof)),
        ))
    }

    fn table(&self) -> Option<Array2<f64>> {
        self.matrix()
            .filter(|table| (2..8).contains(&table.nrows()) && table.ncols() > 1)
    }

    fn cov(&mut self) -> Step {
        Some(("np.cov(v)".into(), covariances(&self.table()?).into_dyn()))
    }

    fn curve(&mut self) -> Step {
        let curves: [(_, Curve); 8] = [
            ("sigmoid(v)", |v| 0.5 + 0.5 * (v / 2.0).tanh()),
            ("np.tanh(v)", f64::tanh),
            ("v.relu()", |v| v.max(0.0)),
            ("np.exp(-v * v)", |v| (-v * v).exp()),
            ("log(v ** 2 + 2)", |v| (v * v + 2.0).ln()),
            ("sqrt(abs(v) + 1)", |v| (v.abs() + 1.0).sqrt()),
            ("np.maximum(v, 0.25)", |v| v.max(0.25)),
            ("np.minimum(0.5, v)", |v| v.min(0.5)),
        ];
        let (text, curve) = self.rng.choice(curves)?;
        Some((text.into(), self.value.mapv(curve)))
    }

    fn softmax(&mut self) -> Step {
        let (axis, _) = self.axis()?;
        let shares = self.lines(axis, |line| {
            line.mapv(|own| 1.0 / line.mapv(|other| (other - own).exp()).sum())
        });
        Some((format!("softmax(v, dim={axis})"), shares))
    }

    fn norm(&mut self) -> Step {
        let (axis, _) = self.axis()?;
        let along = |size: fn(ArrayView1<f64>) -> f64| self.value.map_axis(Axis(axis), size);
        Some(match self.rng.u8(..3) {
            0 => (
                format!("np.linalg.norm(v, axis={axis})"),
                along(|line| line.dot(&line).sqrt()),
            ),
            1 => (
                format!("norm(v, 1, {axis})"),
                along(|line| line.abs().sum()),
            ),
            _ => (
                format!("np.std(v, {axis})"),
                along(|line| variance(line, 0).sqrt()),
            ),
        })
    }

    fn extreme(&mut self) -> Step {
        let (axis, _) = self.axis()?;
        let (word, pick) = self
            .rng
            .choice([("max", f64::max as fn(f64, f64) -> f64), ("min", f64::min)])?;
        let value = self.value.map_axis(Axis(axis), |line| {
            line.iter().copied().reduce(pick).unwrap()
        });
        Some((
            format!("v.{word}({axis}, keepdims=True)"),
            value.insert_axis(Axis(axis)),
        ))
    }

    fn quotient(&mut self) -> Step {
        Some((
            "v / (1 + abs(v))".into(),
            self.value.mapv(|v| v / (1.0 + v.abs())),
        ))
    }

    fn comparison(&mut self) -> Step {
        let symbol = self.rng.choice(["<", "<=", "==", "!=", ">=", ">"])?;
        let holds = |v: f64| {
            symbol.contains('<') && v < 0.3 || symbol.contains('>') && v > 0.3 || symbol == "!="
        };
        Some((
            format!("v {symbol} 0.3"),
            self.value.mapv(|v| holds(v).into()),
        ))
    }

    fn sorted(line: ArrayView1<f64>) -> Array1<f64> {
        let mut places = Vec::from_iter(0..line.len());
        places.sort_by(|&one, &other| line[one].partial_cmp(&line[other]).unwrap());
        places.into_iter().map(|place| place as f64).collect()
    }

    fn arg_extreme(&mut self) -> Step {
        let (axis, _) = self.axis()?;
        let (word, sign) = self.rng.choice([("argmax", -1.0), ("argmin", 1.0)])?;
        Some((
            format!("np.{word}(v, axis={axis})"),
            self.value
                .map_axis(Axis(axis), |line| Self::sorted((&line * sign).view())[0]),
        ))
    }

    fn argsort(&mut self) -> Step {
        let (axis, _) = self.axis()?;
        Some((
            format!("np.argsort(v, axis={axis})"),
            self.lines(axis, Self::sorted),
        ))
    }

    fn corrcoef(&mut self) -> Step {
        let all = covariances(&self.table()?);
        let entry = |(one, other): (usize, usize)| {
            all[(one, other)] / (all[(one, one)] * all[(other, other)]).sqrt()
        };
        Some((
            "np.corrcoef(v)".into(),
            Array2::from_shape_fn(all.dim(), entry).into_dyn(),
        ))
    }

    fn solve(&mut self) -> Step {
        let table = self.table()?;
        let identity = Array2::eye(table.nrows());
        let matrix = table.dot(&table.t()) + &identity;
        let written = format!("v @ v.T + diag({:?})", vec![1; table.nrows()]);
        Some(if self.rng.bool() {
            (
                format!("np.linalg.solve({written}, v)"),
                solution(matrix, table).into_dyn(),
            )
        } else {
            (
                format!("inv({written})"),
                solution(matrix, identity).into_dyn(),
            )
        })
    }
}
