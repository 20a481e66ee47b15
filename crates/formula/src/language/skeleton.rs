//! A formula's steps as they are written, with only the axes of each.
//!
//! It needs no bounds, and it goes on where two lengths differ. So it can tell how tables relate while
//! their shapes are still open.

use super::syntax::{Formula, Kind, Node, Operator};

/// Stands for the number of places of a convolution's window, which fits any length.
const ANY_LENGTH: usize = 0;

#[derive(Debug)]
pub struct Skeleton {
    /// The operands come first, in their order. Equal steps are one.
    pub steps: Vec<Step>,
    /// The step of each result.
    pub results: Vec<usize>,
    /// Whether all axes that meet are equally long.
    pub fits: bool,
}

/// One operation in index notation. Its first `rank` labels are its axes, and it sums over the rest.
#[derive(Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    pub sides: Vec<Side>,
    /// The length of each label.
    pub lens: Vec<usize>,
    pub rank: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Operand(usize),
    /// The bits of a number.
    Number(u64),
    Sum,
    Difference,
    /// With one side, this is a transposition or a sum along axes.
    Product,
    Quotient,
    Negation,
    Power(u32),
    /// A product that is divided by the number of its terms.
    Mean,
}

/// An earlier step, as another one reads it.
#[derive(Debug, PartialEq)]
pub struct Side {
    pub step: usize,
    /// The label of each axis. One that is repeated or cut into windows has none.
    pub labels: Vec<Option<usize>>,
}

impl Formula {
    /// The skeleton for `operands` of these names and shapes, or `None` if their ranks do not suit the
    /// formula.
    pub fn skeleton(&self, operands: &[(&str, &[usize])]) -> Option<Skeleton> {
        let leaf = |(index, (_, shape)): (usize, &(&str, &[usize]))| Step {
            action: Action::Operand(index),
            sides: Vec::new(),
            lens: shape.to_vec(),
            rank: shape.len(),
        };
        let mut walk = Walk {
            operands,
            skeleton: Skeleton {
                steps: operands.iter().enumerate().map(leaf).collect(),
                results: Vec::new(),
                fits: true,
            },
        };
        for result in self.root.items() {
            let step = walk.read(result)?;
            walk.skeleton.results.push(step);
        }
        Some(walk.skeleton)
    }
}

struct Walk<'a> {
    operands: &'a [(&'a str, &'a [usize])],
    skeleton: Skeleton,
}

impl Walk<'_> {
    fn shape(&self, step: usize) -> Vec<usize> {
        let step = &self.skeleton.steps[step];
        step.lens[..step.rank].to_vec()
    }

    fn add(&mut self, action: Action, sides: Vec<Side>, lens: Vec<usize>, rank: usize) -> usize {
        let step = Step {
            action,
            sides,
            lens,
            rank,
        };
        let steps = &mut self.skeleton.steps;
        steps
            .iter()
            .position(|known| *known == step)
            .unwrap_or_else(|| {
                steps.push(step);
                steps.len() - 1
            })
    }

    fn read(&mut self, node: &Node) -> Option<usize> {
        if let Some(value) = node.constant() {
            return Some(self.add(Action::Number(value.to_bits()), Vec::new(), Vec::new(), 0));
        }
        match &node.kind {
            Kind::Name(name) => self.operands.iter().position(|(own, _)| own == name),
            Kind::Negate(inner) => self.of_each_entry(Action::Negation, inner),
            Kind::Binary(Operator::Power, base, exponent) => {
                let power = u32::try_from(exponent.integer()?).ok()?;
                self.of_each_entry(Action::Power(power), base)
            }
            Kind::Transpose(inner) => {
                let step = self.read(inner)?;
                let lens = Vec::from_iter(self.shape(step).into_iter().rev());
                let rank = lens.len();
                let labels = (0..rank).rev().map(Some).collect();
                Some(self.add(Action::Product, vec![Side { step, labels }], lens, rank))
            }
            Kind::Binary(operator, left, right) => {
                let steps = [self.read(left)?, self.read(right)?];
                let action = match operator {
                    Operator::MatMul => return self.matmul(steps),
                    Operator::Add => Action::Sum,
                    Operator::Subtract => Action::Difference,
                    Operator::Divide => Action::Quotient,
                    _ => Action::Product,
                };
                let (lens, sides) = self.broadcast(steps.map(|step| (step, self.shape(step))));
                let rank = lens.len();
                Some(self.add(action, sides.into(), lens, rank))
            }
            Kind::Call(function, arguments) => self.call(function, arguments),
            Kind::Number(_) | Kind::Tuple(_) => None,
        }
    }

    fn of_each_entry(&mut self, action: Action, inner: &Node) -> Option<usize> {
        let step = self.read(inner)?;
        let lens = self.shape(step);
        let rank = lens.len();
        let labels = (0..rank).map(Some).collect();
        Some(self.add(action, vec![Side { step, labels }], lens, rank))
    }

    /// The length of a label that two axes share.
    fn paired(&mut self, one: usize, other: usize) -> usize {
        self.skeleton.fits &= one == other || one.min(other) == ANY_LENGTH;
        one.max(other)
    }

    /// numpy's broadcasting, for the leading axes of two steps with these lengths.
    fn broadcast(&mut self, sides: [(usize, Vec<usize>); 2]) -> (Vec<usize>, [Side; 2]) {
        let rank = sides[0].1.len().max(sides[1].1.len());
        let mut lens = vec![1; rank];
        for (_, own) in &sides {
            for (len, &own) in lens[rank - own.len()..].iter_mut().zip(own) {
                *len = match (*len, own) {
                    (1, only) | (only, 1) => only,
                    (one, other) => self.paired(one, other),
                };
            }
        }
        let sides = sides.map(|(step, own)| {
            let labels = own.iter().zip(rank - own.len()..);
            let labels =
                labels.map(|(&len, label)| (len != 1 || lens[label] == 1).then_some(label));
            Side {
                step,
                labels: labels.collect(),
            }
        });
        (lens, sides)
    }

    fn matmul(&mut self, steps: [usize; 2]) -> Option<usize> {
        let mut stacks = steps.map(|step| (step, self.shape(step)));
        let [left_matrix, right_matrix] = stacks
            .each_mut()
            .map(|(_, shape)| shape.split_off(shape.len().saturating_sub(2)));
        let (&left_inner, rows) = left_matrix.split_last()?;
        let (&right_inner, columns) = right_matrix.split_first()?;
        let (mut lens, [mut left, mut right]) = self.broadcast(stacks);

        let first_row = lens.len();
        let first_column = first_row + rows.len();
        let summed = first_column + columns.len();
        lens.extend([rows, columns, &[self.paired(left_inner, right_inner)]].concat());
        left.labels
            .extend((first_row..first_column).chain([summed]).map(Some));
        right
            .labels
            .extend([summed].into_iter().chain(first_column..summed).map(Some));
        Some(self.add(Action::Product, vec![left, right], lens, summed))
    }

    fn call(&mut self, function: &str, given: &[(Option<String>, Node)]) -> Option<usize> {
        let argument = |position: usize, name: &str| {
            let by_name = given
                .iter()
                .find(|(keyword, _)| keyword.as_deref() == Some(name));
            let by_position = given.get(position).filter(|(keyword, _)| keyword.is_none());
            by_name.or(by_position).map(|(_, value)| value)
        };
        let action = match function {
            "sum" => Action::Product,
            "mean" => Action::Mean,
            "conv2d" => {
                let image = self.read(argument(0, "input")?)?;
                let kernel = self.read(argument(1, "weight")?)?;
                return self.convolution(image, kernel);
            }
            _ => return None,
        };
        let step = self.read(argument(0, "a")?)?;
        let rank = self.shape(step).len() as i64;
        let summed = match argument(1, "axis").filter(|axis| !axis.is_word(&["None"])) {
            Some(axes) => {
                let place = |item: &Node| {
                    let axis = item.integer().filter(|axis| (-rank..rank).contains(axis))?;
                    Some(axis.rem_euclid(rank) as usize)
                };
                axes.items().iter().map(place).collect::<Option<_>>()?
            }
            None => Vec::from_iter(0..rank as usize),
        };
        let keeps_dims =
            argument(2, "keepdims").is_some_and(|flag| flag.is_word(&["True", "true"]));
        Some(self.reduction(action, step, &summed, keeps_dims))
    }

    fn reduction(
        &mut self,
        action: Action,
        step: usize,
        summed: &[usize],
        keeps_dims: bool,
    ) -> usize {
        let shape = self.shape(step);
        let mut lens = Vec::new();
        let mut labels = vec![None; shape.len()];
        for (axis, &len) in shape.iter().enumerate() {
            if !summed.contains(&axis) {
                labels[axis] = Some(lens.len());
                lens.push(len);
            } else if keeps_dims {
                lens.push(1);
            }
        }
        let rank = lens.len();
        for &axis in summed {
            labels[axis] = Some(lens.len());
            lens.push(shape[axis]);
        }
        self.add(action, vec![Side { step, labels }], lens, rank)
    }

    fn convolution(&mut self, image: usize, kernel: usize) -> Option<usize> {
        let places = [ANY_LENGTH; 2];
        let (lens, rank, channels, kernel_labels) =
            match (&self.shape(image)[..], &self.shape(kernel)[..]) {
                ([batch @ .., _, _], [_, _]) => (
                    [batch, &places].concat(),
                    batch.len() + 2,
                    None,
                    vec![None; 2],
                ),
                ([batch @ .., channels, _, _], [outputs, inputs, _, _]) => {
                    let rank = batch.len() + 3;
                    let lens = [
                        batch,
                        &[*outputs],
                        &places,
                        &[self.paired(*channels, *inputs)],
                    ]
                    .concat();
                    (
                        lens,
                        rank,
                        Some(rank),
                        vec![Some(batch.len()), Some(rank), None, None],
                    )
                }
                _ => return None,
            };
        let batch = 0..rank - 2 - usize::from(channels.is_some());
        let image_labels = batch.chain(channels).map(Some).chain([None; 2]).collect();
        let sides = [(image, image_labels), (kernel, kernel_labels)];
        let sides = sides.map(|(step, labels)| Side { step, labels });
        Some(self.add(Action::Product, sides.into(), lens, rank))
    }
}
