//! Walks a formula's text with Python's precedence, and keeps only the axes of each part.
//!
//! The library has parsed the text before, so its syntax is sound and its depth is limited.

use super::meetings::{Axis, Meetings};

pub(super) fn trace(formula: &str, operands: &[(&str, &[usize])]) -> Option<Meetings> {
    let mut meetings = Meetings::default();
    let operands = operands
        .iter()
        .map(|&(name, shape)| (name, meetings.operand(shape)))
        .collect();
    let mut walk = Walk {
        rest: formula,
        operands,
        meetings,
    };
    walk.sum()?;
    walk.rest.trim().is_empty().then_some(walk.meetings)
}

/// A part of a formula.
#[derive(Default)]
struct Part {
    axes: Vec<Axis>,
    /// The whole numbers that are written here, for an argument such as `axis=(0, -1)`.
    /// `True` counts as 1, and `None` as no number.
    integers: Vec<i64>,
}

impl Part {
    fn array(axes: Vec<Axis>) -> Self {
        Self {
            axes,
            integers: Vec::new(),
        }
    }

    fn integers(integers: impl IntoIterator<Item = i64>) -> Self {
        Self {
            axes: Vec::new(),
            integers: integers.into_iter().collect(),
        }
    }
}

/// An argument of a call, with its keyword if it has one.
struct Argument<'a> {
    keyword: Option<&'a str>,
    value: Part,
}

struct Walk<'a> {
    rest: &'a str,
    operands: Vec<(&'a str, Vec<Axis>)>,
    meetings: Meetings,
}

impl<'a> Walk<'a> {
    /// Consumes `symbol` if it comes next.
    fn eat(&mut self, symbol: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(symbol);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Consumes a name, or a number with its point and its exponent.
    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let is_number = text.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let end = text.char_indices().find(|&(at, c)| {
            let signs_exponent = matches!(c, '+' | '-') && text[..at].ends_with(['e', 'E']);
            !(c.is_alphanumeric() || c == '_' || is_number && (c == '.' || signs_exponent))
        });
        let (word, rest) = text.split_at(end.map_or(text.len(), |(at, _)| at));
        self.rest = rest;
        word
    }

    fn sum(&mut self) -> Option<Part> {
        let mut left = self.product()?;
        while self.eat("+") || self.eat("-") {
            let right = self.product()?;
            left = Part::array(self.meetings.broadcast(&left.axes, &right.axes)?);
        }
        Some(left)
    }

    fn product(&mut self) -> Option<Part> {
        let mut left = self.factor()?;
        loop {
            let rule = if self.eat("@") {
                Meetings::matmul
            } else if self.eat("*") || self.eat("/") {
                Meetings::broadcast
            } else {
                return Some(left);
            };
            let right = self.factor()?;
            left = Part::array(rule(&mut self.meetings, &left.axes, &right.axes)?);
        }
    }

    /// An atom with its signs, its methods and its power.
    fn factor(&mut self) -> Option<Part> {
        if self.eat("+") {
            return self.factor();
        }
        if self.eat("-") {
            let mut part = self.factor()?;
            part.integers
                .iter_mut()
                .for_each(|integer| *integer = -*integer);
            return Some(part);
        }
        let mut part = self.atom()?;
        while self.eat(".") {
            let method = self.word();
            if self.eat("(") {
                let receiver = Argument {
                    keyword: None,
                    value: part,
                };
                part = self.call(method, vec![receiver])?;
            } else {
                part.axes.reverse();
            }
        }
        if self.eat("**") {
            self.factor()?;
        }
        Some(part)
    }

    fn atom(&mut self) -> Option<Part> {
        if self.eat("(") {
            let mut items = self.arguments(Vec::new())?;
            if items.len() == 1 {
                return items.pop().map(|item| item.value);
            }
            return Some(Part::integers(
                items.into_iter().flat_map(|item| item.value.integers),
            ));
        }
        let word = self.word();
        if self.eat("(") {
            return self.call(word, Vec::new());
        }
        if let Some((_, axes)) = self.operands.iter().find(|(name, _)| *name == word) {
            return Some(Part::array(axes.clone()));
        }
        match word {
            "True" | "true" => Some(Part::integers([1])),
            "False" | "false" | "None" => Some(Part::default()),
            _ => word
                .parse()
                .ok()
                .map(|number: f64| Part::integers([number as i64])),
        }
    }

    /// Adds arguments up to the closing parenthesis.
    fn arguments(&mut self, mut arguments: Vec<Argument<'a>>) -> Option<Vec<Argument<'a>>> {
        while !self.eat(")") {
            let start = self.rest;
            let keyword = Some(self.word()).filter(|_| self.eat("="));
            if keyword.is_none() {
                self.rest = start;
            }
            let value = self.sum()?;
            arguments.push(Argument { keyword, value });
            self.eat(",");
        }
        Some(arguments)
    }

    fn call(&mut self, function: &str, receiver: Vec<Argument<'a>>) -> Option<Part> {
        let arguments = self.arguments(receiver)?;
        let argument = |position: usize, name: &str| {
            let by_name = arguments.iter().find(|given| given.keyword == Some(name));
            let by_position = arguments
                .get(position)
                .filter(|given| given.keyword.is_none());
            by_name.or(by_position).map(|given| &given.value)
        };
        let axes = match function {
            "sum" | "mean" => {
                let summed = argument(1, "axis").map_or(&[][..], |part| &part.integers);
                let keeps = argument(2, "keepdims").is_some_and(|part| part.integers == [1]);
                reduce(&argument(0, "a")?.axes, summed, keeps)
            }
            "conv2d" => self
                .meetings
                .convolve(&argument(0, "input")?.axes, &argument(1, "weight")?.axes),
            _ => None,
        };
        axes.map(Part::array)
    }
}

/// The axes that are left after a sum over those at `summed`, or over all if it is empty.
fn reduce(axes: &[Axis], summed: &[i64], keeps_dims: bool) -> Option<Vec<Axis>> {
    let rank = axes.len() as i64;
    if !summed.iter().all(|at| (-rank..rank).contains(at)) {
        return None;
    }
    let is_summed = |at| summed.is_empty() || summed.contains(&at) || summed.contains(&(at - rank));
    let left = axes.iter().zip(0..).filter_map(|(&axis, at)| {
        if is_summed(at) {
            keeps_dims.then_some(Axis::Unit)
        } else {
            Some(axis)
        }
    });
    Some(left.collect())
}
