//! Formulas that are built with Rust's operators.

use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};

use cipherblas_base::limits;

use cipherblas_formula::language::is_name_char;

/// A formula that is built with Rust's operators. [`Job::new`](crate::Job::new) takes it in place
/// of text, and checks it. It prints as that text.
///
/// ```
/// use cipherblas::{Expr, Job};
///
/// let [x, w, b] = ["x", "w", "b"].map(Expr::new);
/// let hidden = x.dot(&w) + &b;
/// let formula = 0.5 * hidden.pow(2).mean(0) - 1.0;
///
/// assert_eq!(formula.to_string(), "0.5 * mean((x @ w + b) ** 2, 0) - 1.0");
/// let job = Job::new(formula)?;
/// # Ok::<(), cipherblas::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Expr {
    text: String,
    binding: Binding,
}

/// How tightly the last operation binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

impl Expr {
    /// An operand by its name, or any part of a formula by its text.
    pub fn new(text: &str) -> Self {
        let is_name = text.chars().all(is_name_char);
        Self::of(
            if is_name { Binding::Atom } else { Binding::Sum },
            text.into(),
        )
    }

    fn of(binding: Binding, mut text: String) -> Self {
        // Reusing a part doubles the text. Past the limit it is refused anyway, so it stops growing.
        if let Some((end, _)) = text.char_indices().nth(limits::FORMULA_BYTES as usize + 1) {
            text.truncate(end);
        }
        Self { text, binding }
    }

    /// The text, in parentheses unless it binds at least this tightly.
    fn binding(&self, least: Binding) -> String {
        if self.binding < least {
            format!("({self})")
        } else {
            self.text.clone()
        }
    }

    fn binary(&self, symbol: char, right: &Self) -> Self {
        let (own, tighter) = match symbol {
            '+' | '-' => (Binding::Sum, Binding::Product),
            _ => (Binding::Product, Binding::Sign),
        };
        Self::of(
            own,
            format!("{} {symbol} {}", self.binding(own), right.binding(tighter)),
        )
    }

    /// The matrix product, `self @ right`.
    pub fn dot(&self, right: &Self) -> Self {
        self.binary('@', right)
    }

    /// The transpose, `self.T`.
    pub fn t(&self) -> Self {
        Self::of(Binding::Atom, format!("{}.T", self.binding(Binding::Atom)))
    }

    /// Each entry to a power from 1 to 64.
    pub fn pow(&self, exponent: u32) -> Self {
        Self::of(
            Binding::Power,
            format!("{} ** {exponent}", self.binding(Binding::Atom)),
        )
    }

    /// The sum along an axis. Negative axes count from the last.
    pub fn sum(&self, axis: isize) -> Self {
        Self::of(Binding::Atom, format!("sum({self}, {axis})"))
    }

    /// The mean along an axis. Negative axes count from the last.
    pub fn mean(&self, axis: isize) -> Self {
        Self::of(Binding::Atom, format!("mean({self}, {axis})"))
    }

    /// The convolution with `kernel`, with a stride and a padding for the height and the width.
    pub fn conv2d(&self, kernel: &Self, stride: [usize; 2], padding: [usize; 2]) -> Self {
        let [stride, padding] = [stride, padding].map(<(usize, usize)>::from);
        let text = format!("conv2d({self}, {kernel}, stride={stride:?}, padding={padding:?})");
        Self::of(Binding::Atom, text)
    }
}

impl From<f64> for Expr {
    /// A whole number counts as an integer.
    fn from(number: f64) -> Self {
        Self::of(Binding::Sign, format!("{number:?}"))
    }
}

impl From<&Self> for Expr {
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}

impl AsRef<str> for Expr {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

macro_rules! operators {
    ($expr:ty) => {
        operators!($expr: Add add '+', Sub sub '-', Mul mul '*', Div div '/');

        impl Neg for $expr {
            type Output = Expr;

            fn neg(self) -> Expr {
                Expr::of(Binding::Sign, format!("-{}", self.binding(Binding::Sign)))
            }
        }
    };
    ($expr:ty: $($operator:ident $method:ident $symbol:literal),*) => {$(
        impl<Right: Into<Expr>> $operator<Right> for $expr {
            type Output = Expr;

            fn $method(self, right: Right) -> Expr {
                self.binary($symbol, &right.into())
            }
        }

        impl $operator<$expr> for f64 {
            type Output = Expr;

            fn $method(self, right: $expr) -> Expr {
                Expr::from(self).binary($symbol, &right)
            }
        }
    )*};
}

operators!(Expr);

operators!(&Expr);
