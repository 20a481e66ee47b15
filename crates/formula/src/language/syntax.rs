//! The syntax tree of a formula.

/// A parsed formula, with the text that its messages point into.
#[derive(Clone, Debug)]
pub struct Formula {
    pub(super) text: String,
    pub(super) root: Node,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// The byte of the text where the name, number or operator stands.
    pub at: usize,
    pub depth: u64,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Name(String),
    Number(f64),
    Negate(Box<Node>),
    Transpose(Box<Node>),
    Binary(Operator, Box<Node>, Box<Node>),
    /// A function's name and its arguments, which may have keywords.
    Call(String, Vec<(Option<String>, Node)>),
    Tuple(Vec<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    MatMul,
    Power,
}

impl Formula {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Every name in the text, as often as it is written.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.root.names()
    }

    /// The operands that some divisor is computed from.
    pub fn names_in_divisors(&self) -> Vec<&str> {
        let divisors = self
            .root
            .parts()
            .into_iter()
            .filter_map(|part| match &part.kind {
                Kind::Binary(Operator::Divide, _, divisor) => Some(divisor),
                _ => None,
            });
        divisors.flat_map(|divisor| divisor.names()).collect()
    }
}

impl Node {
    /// The items of a list, or this part if it stands alone.
    pub fn items(&self) -> &[Self] {
        match &self.kind {
            Kind::Tuple(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Whether this part is one of these names.
    pub fn is_word(&self, words: &[&str]) -> bool {
        matches!(&self.kind, Kind::Name(name) if words.contains(&&name[..]))
    }

    /// This part of the formula, and all inside it.
    pub fn parts(&self) -> Vec<&Self> {
        let inner: Vec<&Self> = match &self.kind {
            Kind::Name(_) | Kind::Number(_) => Vec::new(),
            Kind::Negate(inner) | Kind::Transpose(inner) => vec![inner],
            Kind::Binary(_, left, right) => vec![left, right],
            Kind::Call(_, arguments) => arguments.iter().map(|(_, value)| value).collect(),
            Kind::Tuple(items) => items.iter().collect(),
        };
        [self]
            .into_iter()
            .chain(inner.into_iter().flat_map(Self::parts))
            .collect()
    }

    /// Every name in this part of the formula, as often as it is written.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parts()
            .into_iter()
            .filter_map(|part| match &part.kind {
                Kind::Name(name) => Some(&name[..]),
                _ => None,
            })
    }
}

/// `text` on one line, with nothing in it that a terminal would act on.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// `message`, then the formula with a caret under byte `at`.
pub(crate) fn point_at(text: &str, at: usize, message: impl std::fmt::Display) -> String {
    let indent = " ".repeat(text[..at].chars().count());
    format!("{message}\n    {}\n    {indent}^", printable(text))
}
