//! The steps that are no sums or products, so that only a party with the values in the clear can take them.

pub use crate::curve::Curve;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Entrywise(Curve),
    /// Of its two sides, with numpy's broadcasting.
    Comparison(Relation),
    /// Along this axis.
    Softmax(usize),
    /// The places along this axis, from that of the least entry up.
    ArgSort(usize),
    /// The entry at one end, along the label that the step sums over.
    Extreme(End),
    /// The first place of that entry.
    ArgExtreme(End),
    /// The solution of a square system, for one right side or for a matrix of them.
    Solve,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    Least,
    Largest,
}

impl Function {
    /// What a summary calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Entrywise(curve) => curve.name(),
            Self::Comparison(_) => "a comparison",
            Self::Softmax(_) => "softmax",
            Self::ArgSort(_) => "argsort",
            Self::Extreme(End::Least) => "min",
            Self::Extreme(End::Largest) => "max",
            Self::ArgExtreme(End::Least) => "argmin",
            Self::ArgExtreme(End::Largest) => "argmax",
            Self::Solve => "solve",
        }
    }

    /// Whether an entry depends on others along this axis of the result.
    pub(crate) fn mixes(self, axis: usize) -> bool {
        self == Self::Solve || self == Self::Softmax(axis)
    }
}

impl Relation {
    /// Each with its symbol. One that starts another comes after it.
    pub(crate) const ALL: [(&str, Self); 6] = [
        ("<=", Self::AtMost),
        (">=", Self::AtLeast),
        ("==", Self::Equal),
        ("!=", Self::Unequal),
        ("<", Self::Less),
        (">", Self::Greater),
    ];

    pub(crate) fn holds(self, left: f64, right: f64) -> bool {
        match self {
            Self::Less => left < right,
            Self::AtMost => left <= right,
            Self::Equal => left == right,
            Self::Unequal => left != right,
            Self::AtLeast => left >= right,
            Self::Greater => left > right,
        }
    }
}

impl End {
    /// What to multiply by, so that this end is the largest.
    pub(crate) fn sign(self) -> f64 {
        if self == Self::Largest { 1.0 } else { -1.0 }
    }
}
