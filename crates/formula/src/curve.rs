//! Functions of one number, with bounds on their values and their derivatives. All are the same on every platform, as a
//! plan's bounds must be.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use cipherblas_ir::Curve as Kind;

/// The weight of x³ in the approximation of GELU by tanh.
const TANH_GELU_CUBIC: f64 = 0.044715;

/// GELU is least at -0.752, and SiLU at -1.279. Both points lie in this range.
const DIP_RANGE: [f64; 2] = [-1.3, -0.7];
/// GELU's least value is -0.170, and SiLU's is -0.279. This lies below both.
const DIP_FLOOR: f64 = -0.28;

/// The slope of either form of GELU is at most 1.129, and that of SiLU at most 1.100.
const GELU_SLOPE: f64 = 1.13;
/// The sigmoid's second derivative is at most 1/(6·√3), which is 0.0962.
const SIGMOID_BEND: f64 = 0.1;
/// The second derivative of either form of GELU is at most √(2/π), which is 0.798. For tanh it is 0.770, and for SiLU 0.5.
const GELU_BEND: f64 = 0.8;

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Curve(pub Kind);

/// The functions that a formula names.
const NAMED: [Kind; 10] = [
    Kind::Abs,
    Kind::Exp,
    Kind::Gelu,
    Kind::InverseSqrt,
    Kind::Log,
    Kind::Relu,
    Kind::Sigmoid,
    Kind::Silu,
    Kind::Sqrt,
    Kind::Tanh,
];

fn sigmoid(value: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-value))
}

/// The least magnitude from `low` to `high`.
fn nearest_to_zero(low: f64, high: f64) -> f64 {
    low.max(-high).max(0.0)
}

impl Curve {
    pub const RELU: Self = Self(Kind::Relu);
    pub const SQRT: Self = Self(Kind::Sqrt);

    pub(crate) fn named(name: &str) -> Option<Self> {
        NAMED
            .into_iter()
            .map(Self)
            .find(|curve| curve.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Abs => "abs",
            Kind::Exp => "exp",
            Kind::Log => "log",
            Kind::Relu => "relu",
            Kind::Sigmoid => "sigmoid",
            Kind::Sqrt => "sqrt",
            Kind::Tanh => "tanh",
            Kind::Gelu | Kind::TanhGelu => "gelu",
            Kind::Silu => "silu",
            Kind::Reciprocal => "division",
            Kind::InverseSqrt => "rsqrt",
            Kind::Watched(_) => "watch",
        }
    }

    /// The range that it declares, if it is a watch.
    pub fn watched_range(self) -> Option<[f64; 2]> {
        if let Kind::Watched(bits) = self.0 {
            Some(bits.map(f64::from_bits))
        } else {
            None
        }
    }

    /// Its value. A NaN stays one.
    pub fn at(self, value: f64) -> f64 {
        match self.0 {
            Kind::Abs => value.abs(),
            Kind::Exp => libm::exp(value),
            Kind::Log => libm::log(value),
            Kind::Relu if value < 0.0 => 0.0,
            Kind::Relu | Kind::Watched(_) => value,
            Kind::Sigmoid => sigmoid(value),
            Kind::Sqrt => value.sqrt(),
            Kind::Tanh => libm::tanh(value),
            Kind::Gelu => value * libm::erfc(-value * FRAC_1_SQRT_2) / 2.0,
            Kind::TanhGelu => {
                value
                    * sigmoid(
                        2.0 * FRAC_2_PI.sqrt() * (value + TANH_GELU_CUBIC * value * value * value),
                    )
            }
            Kind::Silu => value * sigmoid(value),
            Kind::Reciprocal => value.recip(),
            Kind::InverseSqrt => value.sqrt().recip(),
        }
    }

    /// Its value, where a root takes a number below zero as zero. An error may have put a number there.
    pub fn at_or_near(self, value: f64) -> f64 {
        self.at(if self.0 == Kind::Sqrt {
            Self::RELU.at(value)
        } else {
            value
        })
    }

    /// Bounds on its values from `low` to `high`, up to rounding. It ignores the part where it has none.
    pub fn span(self, low: f64, high: f64) -> [f64; 2] {
        match self.0 {
            Kind::Abs => [nearest_to_zero(low, high), high.max(-low)],
            Kind::Log | Kind::Sqrt => [low, high].map(|end| self.at(end.max(0.0))),
            Kind::InverseSqrt => [high, low].map(|end| self.at(Self::RELU.at(end).abs())),
            Kind::Reciprocal if nearest_to_zero(low, high) == 0.0 => {
                [f64::NEG_INFINITY, f64::INFINITY]
            }
            Kind::Reciprocal => [high.recip(), low.recip()],
            // These fall to one least value just below zero, and rise after it.
            Kind::Gelu | Kind::TanhGelu | Kind::Silu => {
                let [at_low, at_high] = [low, high].map(|end| {
                    if end == f64::NEG_INFINITY {
                        0.0
                    } else {
                        self.at(end)
                    }
                });
                let may_dip = low < DIP_RANGE[1] && high > DIP_RANGE[0];
                [
                    if may_dip {
                        DIP_FLOOR
                    } else {
                        at_low.min(at_high)
                    },
                    at_low.max(at_high),
                ]
            }
            _ => [self.at(low), self.at(high)],
        }
    }

    /// A bound on its slope from `low` to `high`. It may be infinite.
    pub fn slope(self, low: f64, high: f64) -> f64 {
        match self.0 {
            Kind::Abs | Kind::Relu | Kind::Tanh | Kind::Watched(_) => 1.0,
            Kind::Sigmoid => 0.25,
            Kind::Gelu | Kind::TanhGelu | Kind::Silu => GELU_SLOPE,
            Kind::Exp => libm::exp(high),
            Kind::Log | Kind::Sqrt | Kind::InverseSqrt if low <= 0.0 => f64::INFINITY,
            Kind::Log => 1.0 / low,
            Kind::Sqrt => 0.5 / low.sqrt(),
            Kind::InverseSqrt => 0.5 / low.sqrt() / low,
            Kind::Reciprocal => (nearest_to_zero(low, high) * nearest_to_zero(low, high)).recip(),
        }
    }

    /// A bound on its second derivative from `low` to `high`. It is infinite at a corner.
    pub fn bend(self, low: f64, high: f64) -> f64 {
        let nearest = nearest_to_zero(low, high);
        match self.0 {
            Kind::Abs | Kind::Relu if nearest == 0.0 => f64::INFINITY,
            Kind::Abs | Kind::Relu | Kind::Watched(_) => 0.0,
            Kind::Sigmoid => SIGMOID_BEND,
            Kind::Tanh | Kind::Gelu | Kind::TanhGelu | Kind::Silu => GELU_BEND,
            Kind::Exp => libm::exp(high),
            // Each is a power of its argument, or has one as its slope.
            Kind::Log | Kind::Sqrt | Kind::InverseSqrt | Kind::Reciprocal => {
                2.0 * self.slope(low, high) / nearest
            }
        }
    }

    /// The jump in its slope at zero, if it is straight on both sides of that.
    pub fn corner(self) -> Option<f64> {
        match self.0 {
            Kind::Abs => Some(2.0),
            Kind::Relu => Some(1.0),
            _ => None,
        }
    }

    /// Whether it has no bound near zero.
    pub fn has_pole(self) -> bool {
        matches!(self.0, Kind::Log | Kind::Reciprocal | Kind::InverseSqrt)
    }

    /// Whether it only keeps, negates or drops its argument, and so neither rounds it nor tells what it was.
    pub(crate) fn is_fold(self) -> bool {
        matches!(self.0, Kind::Abs | Kind::Relu)
    }

    /// Whether its value tells its argument.
    pub(crate) fn is_invertible(self) -> bool {
        !self.is_fold() && !matches!(self.0, Kind::Gelu | Kind::TanhGelu | Kind::Silu)
    }
}
