//! The syntax tree of a formula.

use std::collections::{HashMap, HashSet};

use super::function::Relation;

/// Names in front of a dot that stand for a library, unless an operand or a value has that name.
pub(super) const LIBRARIES: [&str; 5] = ["np", "numpy", "torch", "F", "math"];

/// Python's constants, which the parser reads as names.
const CONSTANTS: [&str; 3] = ["True", "False", "None"];

/// A parsed formula, with the text that its messages point into.
#[derive(Clone, Debug)]
pub struct Formula {
    pub(super) text: String,
    pub(super) statements: Vec<Statement>,
    /// One value, or a tuple of them.
    pub(super) result: Node,
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    /// One name and its value, or several names and a tuple.
    Assignment(Vec<String>, Node),
    /// A name that goes through a call of `range`.
    Loop(String, Node, Vec<Statement>),
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// The byte of the text where the name, number or operator stands.
    pub at: usize,
    pub depth: u64,
    pub kind: Kind,
}

/// The arguments of a call, which may have keywords.
pub(crate) type Arguments = [(Option<String>, Node)];

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Name(String),
    Number(f64),
    Text(String),
    Ellipsis,
    Negate(Box<Node>),
    Attribute(Box<Node>, String),
    Binary(Operator, Box<Node>, Box<Node>),
    Call(String, Vec<(Option<String>, Node)>),
    /// A call after a dot. Its first argument is what stands before that.
    Method(String, Vec<(Option<String>, Node)>),
    Tuple(Vec<Node>),
    List(Vec<Node>),
    Index(Box<Node>, Vec<Node>),
    /// Its start, its stop and its step.
    Slice(Box<[Option<Node>; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    MatMul,
    Power,
    Compare(Relation),
}

impl Formula {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Each expression in the order of the text, with the names that it is given to.
    fn expressions(&self) -> Vec<(&[String], &Node)> {
        fn add<'a>(statements: &'a [Statement], all: &mut Vec<(&'a [String], &'a Node)>) {
            for statement in statements {
                match statement {
                    Statement::Assignment(names, value) => all.push((names, value)),
                    Statement::Loop(name, range, body) => {
                        all.push((std::slice::from_ref(name), range));
                        add(body, all);
                    }
                }
            }
        }
        let mut all = Vec::new();
        add(&self.statements, &mut all);
        all.push((&[], &self.result));
        all
    }

    /// How often the text reads each name.
    pub(super) fn reads(&self) -> HashMap<&str, usize> {
        let mut counts = HashMap::new();
        for name in self
            .expressions()
            .into_iter()
            .flat_map(|(_, value)| value.names())
        {
            *counts.entry(name).or_default() += 1;
        }
        counts
    }

    /// The names that may stand for operands, as often as they are written. Python's constants are left out. A
    /// library's name is not, since only the declared operands tell whether the `F` in `F.relu(x)` is one.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.free_names().filter(|name| !CONSTANTS.contains(name))
    }

    /// Every name that is read before the formula gives it a value, as often as it is written.
    fn free_names(&self) -> impl Iterator<Item = &str> {
        let mut assigned = HashSet::new();
        let mut free = Vec::new();
        for (names, value) in self.expressions() {
            free.extend(value.names().filter(|name| !assigned.contains(name)));
            assigned.extend(names.iter().map(String::as_str));
        }
        free.into_iter()
    }

    /// For each result, the name that the formula gives it, if any.
    pub fn result_names(&self) -> Vec<Option<&str>> {
        match &self.result.kind {
            Kind::Tuple(items) => items.iter().map(Node::name).collect(),
            _ => vec![self.result.name()],
        }
    }

    /// The operands that some divisor, or the argument of some logarithm, may be computed from.
    pub fn names_in_divisors(&self) -> Vec<&str> {
        let expressions = self.expressions();
        let parts = expressions.iter().flat_map(|(_, value)| value.parts());
        let divisors = parts.filter_map(|part| match &part.kind {
            Kind::Binary(Operator::Divide, _, divisor) => Some(&**divisor),
            Kind::Call(function, _) | Kind::Method(function, _) if function == "log" => Some(part),
            _ => None,
        });
        let mut pending = Vec::from_iter(divisors.flat_map(|divisor| divisor.names()));
        let mut found = HashSet::new();
        while let Some(name) = pending.pop() {
            if found.insert(name) {
                let values = expressions
                    .iter()
                    .filter(|(names, _)| names.iter().any(|own| own == name));
                pending.extend(values.flat_map(|(_, value)| value.names()));
            }
        }
        self.free_names()
            .filter(|name| found.contains(name))
            .collect()
    }
}

impl Kind {
    pub(super) fn inner(&self) -> Vec<&Node> {
        match self {
            Self::Name(_) | Self::Number(_) | Self::Text(_) | Self::Ellipsis => Vec::new(),
            Self::Negate(inner) | Self::Attribute(inner, _) => vec![inner],
            Self::Binary(_, left, right) => vec![left, right],
            Self::Call(_, arguments) | Self::Method(_, arguments) => {
                arguments.iter().map(|(_, value)| value).collect()
            }
            Self::Tuple(items) | Self::List(items) => items.iter().collect(),
            Self::Index(array, indices) => [&**array].into_iter().chain(indices).collect(),
            Self::Slice(parts) => parts.iter().flatten().collect(),
        }
    }
}

impl Node {
    /// The items of a tuple or a list, or this part if it stands alone.
    pub fn items(&self) -> &[Self] {
        match &self.kind {
            Kind::Tuple(items) | Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn name(&self) -> Option<&str> {
        if let Kind::Name(name) = &self.kind {
            Some(name)
        } else {
            None
        }
    }

    /// Whether this part is one of these names.
    pub fn is_word(&self, words: &[&str]) -> bool {
        self.name().is_some_and(|name| words.contains(&name))
    }

    /// This part of the formula, and all inside it.
    fn parts(&self) -> Vec<&Self> {
        [self]
            .into_iter()
            .chain(self.kind.inner().into_iter().flat_map(Self::parts))
            .collect()
    }

    /// Every name in this part of the formula, as often as it is written.
    fn names(&self) -> impl Iterator<Item = &str> {
        self.parts().into_iter().filter_map(Self::name)
    }
}

/// `text` on one line, with nothing in it that a terminal would act on.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// `message`, then the formula's line with a caret under byte `at`.
pub(crate) fn point_at(text: &str, at: usize, message: impl std::fmt::Display) -> String {
    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let number = if text.trim_end().contains('\n') {
        format!("line {}: ", text[..at].matches('\n').count() + 1)
    } else {
        String::new()
    };
    let indent = " ".repeat(number.len() + text[start..at].chars().count());
    format!("{message}\n    {number}{}\n    {indent}^", printable(line))
}

#[cfg(test)]
mod tests {
    use super::Formula;
    use crate::limits::Limits;

    #[test]
    fn constants_are_not_names() {
        for text in [
            "x.sum(0, keepdims=True) @ w",
            "sum(x, 0, False) @ w",
            "y = x[:, None]\ny.sum(axis=None) * w",
        ] {
            let formula = Formula::parse(text, Limits::default()).unwrap();
            assert_eq!(Vec::from_iter(formula.names()), ["x", "w"], "{text}");
        }
    }
}
