//! Runs a formula's statements, and evaluates its expressions.

use cipherblas_base::{Result, limits};

use super::arguments::Call;
use super::interpreter::{Binding, Interpreter};
use super::skeleton::{Action, Skeleton};
use super::syntax::{Formula, Kind, Node, Operator, Statement, printable};
use super::walk::Value;
use super::words::{LARGEST_POWER, Word};

pub(crate) const MOST_RESULTS: u64 = 64;

impl Formula {
    /// The skeleton for `operands` of these names and shapes, or `None` if their ranks do not suit the formula. Their
    /// lengths need not [fit](Skeleton::fits).
    pub fn skeleton(&self, operands: &[(&str, &[usize])]) -> Option<Skeleton> {
        self.run(operands, false).ok()
    }

    /// The skeleton for `operands` of these names and shapes, which must suit the formula in every way.
    pub(crate) fn checked_skeleton(&self, operands: &[(&str, &[usize])]) -> Result<Skeleton> {
        self.run(operands, true)
    }

    fn run(&self, operands: &[(&str, &[usize])], is_strict: bool) -> Result<Skeleton> {
        let mut run = Interpreter::new(self, operands, is_strict);
        run.execute(&self.statements)?;
        let results = if let Kind::Tuple(items) = &self.result.kind {
            &items[..]
        } else {
            std::slice::from_ref(&self.result)
        };
        run.walk.check(
            self.result.at,
            "the number of results",
            results.len() as u64,
            MOST_RESULTS,
        )?;
        let results = results
            .iter()
            .map(|result| run.evaluate(result))
            .collect::<Result<Vec<_>>>()?;
        Ok(run.walk.finish(&results))
    }
}

impl<'a> Interpreter<'a> {
    fn execute(&mut self, statements: &'a [Statement]) -> Result<()> {
        for statement in statements {
            match statement {
                Statement::Assignment(names, value) => self.assign(names, value)?,
                Statement::Loop(name, range, body) => {
                    for number in self.range(range)? {
                        self.names.insert(name, Binding::Number(number as f64));
                        self.execute(body)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The numbers of a call of `range`. They count as steps at once, so a loop that is too long never starts.
    fn range(&mut self, range: &Node) -> Result<Vec<i64>> {
        let numbers = range
            .kind
            .inner()
            .into_iter()
            .map(|argument| self.whole(argument))
            .collect::<Result<Vec<_>>>()?;
        let [start, stop, step] = match numbers[..] {
            [stop] => [0, stop, 1],
            [start, stop] => [start, stop, 1],
            [start, stop, step] if step != 0 => [start, stop, step],
            _ => {
                return Err(self.invalid(
                    range.at,
                    "`range` takes a stop, or a start, a stop and a step that is not 0",
                ));
            }
        };
        let count = ((stop - start) * step.signum())
            .max(0)
            .unsigned_abs()
            .div_ceil(step.unsigned_abs());
        self.walk.spend(range.at, count + 1)?;
        Ok((0..count as i64)
            .map(|index| start + index * step)
            .collect())
    }

    fn assign(&mut self, names: &'a [String], value: &'a Node) -> Result<()> {
        let values = match &value.kind {
            Kind::Tuple(items) if items.len() == names.len() => &items[..],
            _ if names.len() == 1 => std::slice::from_ref(value),
            _ => {
                return Err(self.invalid(
                    value.at,
                    format_args!("{} names need as many values", names.len()),
                ));
            }
        };
        let mut bindings = Vec::new();
        for (name, value) in names.iter().zip(values) {
            self.walk.spend(value.at, 1 + value.depth)?;
            if let Some(number) = self.constant(value) {
                bindings.push(Binding::Number(number));
                continue;
            }
            self.depth = 0;
            let array = self.evaluate(value)?;
            if self.reads.get(&name[..]) != Some(&1) {
                self.walk.share(array);
            }
            bindings.push(Binding::Array(array, self.depth - 1));
        }
        self.names
            .extend(names.iter().map(String::as_str).zip(bindings));
        Ok(())
    }

    fn evaluate(&mut self, node: &'a Node) -> Result<Value> {
        self.walk.spend(node.at, 1)?;
        let of_neighbours = std::mem::take(&mut self.depth);
        let value = self.value_of(node)?;
        self.walk.check(
            node.at,
            "the number of steps in a row",
            self.depth,
            limits::FORMULA_DEPTH,
        )?;
        self.walk.check_shape(node.at, &self.shape(value))?;
        self.walk.mark(node.at);
        self.depth = of_neighbours.max(self.depth + 1);
        Ok(value)
    }

    fn named(&mut self, at: usize, name: &str) -> Result<Value> {
        match (
            self.names.get(name),
            self.operands.iter().position(|own| *own == name),
        ) {
            (Some(&Binding::Number(number)), _) => self.walk.folded(at, number),
            (Some(&Binding::Array(value, depth)), _) => {
                self.depth = depth;
                Ok(value)
            }
            (None, Some(index)) => Ok(self.walk.operand(at, index)),
            (None, None) => Err(self.invalid(
                at,
                format_args!("unknown name `{name}`; give it as an encrypted or a plain operand"),
            )),
        }
    }

    fn value_of(&mut self, node: &'a Node) -> Result<Value> {
        let at = node.at;
        match &node.kind {
            Kind::Name(name) => self.named(at, name),
            Kind::Number(number) => Ok(self.walk.number(*number)),
            Kind::Negate(inner) => self.evaluate(inner).map(|inner| self.walk.unary(Action::Negation, inner)),
            Kind::Attribute(inner, name) => self.attribute(at, inner, name),
            Kind::Binary(Operator::Power, base, exponent) => self.power(node, base, exponent),
            Kind::Binary(operator, left, right) => {
                let left = self.evaluate(left)?;
                let right = if *operator == Operator::Divide { self.divisor(right)? } else { self.evaluate(right)? };
                self.walk.binary(at, *operator, left, right)
            }
            Kind::Call(function, given) => self.call(node, Call { at, function, given, library: None }),
            Kind::Method(function, given) => {
                let (library, given) = self.library(given);
                self.call(node, Call { at, function, given, library })
            }
            Kind::Index(array, indices) => {
                let array = self.evaluate(array)?;
                self.indexed(at, array, indices)
            }
            Kind::List(items) if !items.is_empty() => {
                let items = items.iter().map(|item| self.evaluate(item)).collect::<Result<Vec<_>>>()?;
                self.walk.stacked(at, &items, 0)
            }
            Kind::Tuple(_) => Err(self.invalid(at, "a list in parentheses stands only for axes, shapes, strides, padding or a formula's results")),
            Kind::List(_) | Kind::Text(_) | Kind::Ellipsis | Kind::Slice(_) => Err(self.invalid(at, "expected an array or a number here")),
        }
    }

    fn call(&mut self, node: &Node, call: Call<'a>) -> Result<Value> {
        match self.constant(node) {
            Some(number) => self.walk.folded(node.at, number),
            None => Word {
                run: self,
                call,
                evaluate: Self::evaluate,
            }
            .value(),
        }
    }

    fn attribute(&mut self, at: usize, inner: &'a Node, name: &str) -> Result<Value> {
        let value = self.evaluate(inner)?;
        match (name, self.shape(value).len()) {
            ("T", _) => Ok(self.walk.transposed(value)),
            ("mT", rank @ 2..) => Ok(self.walk.swapped(value, [rank - 2, rank - 1])),
            ("mT", _) => Err(self.invalid(at, "`mT` needs at least two axes")),
            ("shape", _) => Err(self.invalid(at, "`shape` stands only in `reshape`, as in `x.reshape(x.shape[0], -1)`, since the number of rows may change")),
            _ => Err(self.invalid(at, format_args!("syntax error: only `T`, `mT` or a call can follow a dot, and `{}` is none", printable(name)))),
        }
    }

    /// What follows a `/`. A sum of numbers becomes one number.
    fn divisor(&mut self, node: &'a Node) -> Result<Value> {
        match self.constant(node) {
            Some(number) if !matches!(node.kind, Kind::Number(_)) => {
                self.walk.folded(node.at, number)
            }
            _ => self.evaluate(node),
        }
    }

    fn power(&mut self, whole: &Node, base: &'a Node, exponent: &Node) -> Result<Value> {
        let Some(power) = self
            .integer(exponent)
            .filter(|power| (1..=LARGEST_POWER).contains(power))
        else {
            if let Some(number) = self.constant(whole) {
                return self.walk.folded(whole.at, number);
            }
            return Err(self.invalid(
                exponent.at,
                format_args!("an operand's exponent is a whole number from 1 to {LARGEST_POWER}"),
            ));
        };
        let base = self.evaluate(base)?;
        Ok(self.walk.raised(base, power as u32))
    }
}
