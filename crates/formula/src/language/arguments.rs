//! The arguments of a call: which parameter each is for, and what it says.

use cipherblas_base::Result;

use super::interpreter::Interpreter;
use super::syntax::{Arguments, Kind, Node};
use crate::bounds::Shape;
use crate::graph::{Labels, first};

/// The longest stride and the widest padding.
const LARGEST_STEP: i64 = 1 << 16;

/// PyTorch's keywords, each with numpy's for the same.
const SYNONYMS: [(&str, &str); 7] = [
    ("dim", "axis"),
    ("dims", "axis"),
    ("keepdim", "keepdims"),
    ("correction", "ddof"),
    ("shifts", "shift"),
    ("diagonal", "k"),
    ("newshape", "shape"),
];

/// One call of a word.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) at: usize,
    pub(super) function: &'a str,
    pub(super) given: &'a Arguments,
    /// The library whose name stands in front of it.
    pub(super) library: Option<&'a str>,
}

impl<'a> Call<'a> {
    pub(super) fn has_keyword(&self, keyword: &str) -> bool {
        self.given
            .iter()
            .any(|(own, _)| own.as_deref() == Some(keyword))
    }

    /// The arguments after the first, as in `x.reshape(2, 3)`, or the items of the only one, as in `x.reshape((2, 3))`.
    pub(super) fn rest(&self) -> Vec<&'a Node> {
        match self.given {
            [_, (_, only)] => only.items().iter().collect(),
            _ => self.given.iter().skip(1).map(|(_, value)| value).collect(),
        }
    }
}

impl Interpreter<'_> {
    /// Matches arguments to parameters as Python does. One that is `None` counts as missing.
    pub(super) fn bind<'c, const COUNT: usize>(
        &self,
        call: Call<'c>,
        parameters: [&str; COUNT],
    ) -> Result<[Option<&'c Node>; COUNT]> {
        let mut bound = [None; COUNT];
        for (position, (keyword, value)) in call.given.iter().enumerate() {
            let place = match keyword {
                Some(keyword) => parameters
                    .iter()
                    .position(|name| name == keyword || SYNONYMS.contains(&(keyword, name))),
                None => call.given[..position]
                    .iter()
                    .all(|(keyword, _)| keyword.is_none())
                    .then_some(position),
            };
            if place
                .and_then(|at| bound.get_mut(at))
                .is_none_or(|at| at.replace(value).is_some())
            {
                let message = format_args!(
                    "this argument has no place in {}({})",
                    call.function,
                    parameters.join(", ")
                );
                return Err(self.invalid(value.at, message));
            }
        }
        Ok(bound.map(|given| given.filter(|node| !self.is_none(node))))
    }

    pub(super) fn is_none(&self, node: &Node) -> bool {
        node.is_word(&["None"]) && !self.operands.contains(&"None")
    }

    /// An argument that must be given.
    pub(super) fn needed<'c>(
        &self,
        call: Call,
        given: Option<&'c Node>,
        what: &str,
    ) -> Result<&'c Node> {
        given.ok_or_else(|| self.invalid(call.at, format_args!("`{}` needs {what}", call.function)))
    }

    pub(super) fn flag(&self, name: &str, given: Option<&Node>, default: bool) -> Result<bool> {
        match given {
            None => Ok(default),
            Some(node) if node.is_word(&["True", "true"]) => Ok(true),
            Some(node) if node.is_word(&["False", "false"]) => Ok(false),
            Some(node) => Err(self.invalid(node.at, format_args!("{name} is True or False"))),
        }
    }

    fn no_axis(&self, at: usize, shape: &[usize]) -> cipherblas_base::Error {
        self.invalid(
            at,
            format_args!(
                "this is no axis of the shape {}, or is given twice",
                Shape(shape)
            ),
        )
    }

    /// One axis of this shape. A negative one counts from the end.
    pub(super) fn axis(&self, node: &Node, shape: &[usize]) -> Result<usize> {
        let rank = shape.len() as i64;
        let axis = self
            .integer(node)
            .filter(|axis| (-rank..rank).contains(axis));
        axis.map(|axis| axis.rem_euclid(rank) as usize)
            .ok_or_else(|| self.no_axis(node.at, shape))
    }

    /// Some axes of this shape, which by default are all.
    pub(super) fn axes(&self, given: Option<&Node>, shape: &[usize]) -> Result<Labels> {
        let Some(given) = given else {
            return Ok(first(shape.len()));
        };
        given.items().iter().try_fold(0, |axes: Labels, item| {
            match 1 << self.axis(item, shape)? {
                new if axes & new == 0 => Ok(axes | new),
                _ => Err(self.no_axis(item.at, shape)),
            }
        })
    }

    /// One number for both axes of an image, or one for each. The default is also the least.
    pub(super) fn pair(&self, given: Option<&Node>, least: i64) -> Result<[usize; 2]> {
        let Some(given) = given else {
            return Ok([least as usize; 2]);
        };
        let step = |item: &Node| {
            self.integer(item)
                .filter(|step| (least..=LARGEST_STEP).contains(step))
        };
        match given.items().iter().map(step).collect::<Vec<_>>()[..] {
            [Some(both)] => Ok([both as usize; 2]),
            [Some(down), Some(across)] => Ok([down as usize, across as usize]),
            _ => Err(self.invalid(
                given.at,
                format_args!("expected a whole number from {least} to {LARGEST_STEP}, or a pair"),
            )),
        }
    }
}

/// The text between an argument's quotes, if it has them.
pub(super) fn text(node: &Node) -> Option<&str> {
    if let Kind::Text(text) = &node.kind {
        Some(text)
    } else {
        None
    }
}
