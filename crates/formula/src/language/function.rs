//! The steps that are no sums or products, so that only a party with the values in the clear can take them.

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

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Curve {
    Abs,
    Exp,
    Log,
    Relu,
    Sigmoid,
    Sqrt,
    Tanh,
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

impl Curve {
    const ALL: [Self; 7] = [
        Self::Abs,
        Self::Exp,
        Self::Log,
        Self::Relu,
        Self::Sigmoid,
        Self::Sqrt,
        Self::Tanh,
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|curve| curve.name() == name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Abs => "abs",
            Self::Exp => "exp",
            Self::Log => "log",
            Self::Relu => "relu",
            Self::Sigmoid => "sigmoid",
            Self::Sqrt => "sqrt",
            Self::Tanh => "tanh",
        }
    }

    /// Its value, which is the same on every platform, as a plan's bounds must be. A NaN stays one.
    pub(crate) fn at(self, value: f64) -> f64 {
        match self {
            Self::Abs => value.abs(),
            Self::Exp => libm::exp(value),
            Self::Log => libm::log(value),
            Self::Relu if value < 0.0 => 0.0,
            Self::Relu => value,
            Self::Sigmoid => 1.0 / (1.0 + libm::exp(-value)),
            Self::Sqrt => value.sqrt(),
            Self::Tanh => libm::tanh(value),
        }
    }

    /// Its least and its largest value from `low` to `high`, up to rounding. It ignores the part where it has none.
    pub(crate) fn span(self, low: f64, high: f64) -> [f64; 2] {
        match self {
            Self::Abs => [low.max(-high).max(0.0), high.max(-low)],
            Self::Log | Self::Sqrt => [low, high].map(|end| self.at(end.max(0.0))),
            _ => [self.at(low), self.at(high)],
        }
    }

    /// A bound on its slope from `low` to `high`. It may be infinite.
    pub(crate) fn slope(self, low: f64, high: f64) -> f64 {
        match self {
            Self::Abs | Self::Relu | Self::Tanh => 1.0,
            Self::Sigmoid => 0.25,
            Self::Exp => libm::exp(high),
            Self::Log | Self::Sqrt if low <= 0.0 => f64::INFINITY,
            Self::Log => 1.0 / low,
            Self::Sqrt => 0.5 / low.sqrt(),
        }
    }

    /// Whether it only keeps, negates or drops its argument, and so neither rounds it nor tells what it was.
    pub(crate) fn is_fold(self) -> bool {
        matches!(self, Self::Abs | Self::Relu)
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
