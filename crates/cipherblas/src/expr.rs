//! Formulas that are built with Rust's operators.

use std::collections::HashSet;
use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};

use cipherblas_base::{Fingerprint, limits};

use cipherblas_formula::language::is_name_char;

/// A part whose text is longer than this gets a name of its own, so that using it twice does not repeat it.
const LONGEST_PART: usize = 160;

/// A formula that is built with Rust's operators. [`Job::new`](crate::Job::new) takes it in place
/// of text, and checks it. It prints as that text. A part that is used several times is computed once, and a
/// long one is written once, as a statement.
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
    /// Its statements, and then its own expression.
    text: String,
    /// The byte at which that expression starts.
    start: usize,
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
        Self {
            text: text.into(),
            start: 0,
            binding: if is_name { Binding::Atom } else { Binding::Sum },
        }
    }

    /// What `write` makes of some `parts`. Each is in parentheses unless it binds at least as tightly as it is asked to.
    fn of(
        binding: Binding,
        parts: &[(&Self, Binding)],
        write: impl FnOnce(&[String]) -> String,
    ) -> Self {
        let mut statements = Vec::new();
        let mut written = Vec::new();
        for &(part, least) in parts {
            let (own, expression) = part.text.split_at(part.start);
            statements.extend(own.split_terminator("; ").map(String::from));
            written.push(if expression.len() > LONGEST_PART {
                // Equal parts get the same name, wherever they were built.
                let name = format!("_{}", Fingerprint::of(expression.as_bytes()));
                statements.push(format!("{name} = ({expression})"));
                name
            } else if part.binding < least {
                format!("({expression})")
            } else {
                expression.into()
            });
        }
        let mut seen = HashSet::new();
        let mut text = String::new();
        for statement in statements
            .iter()
            .filter(|&statement| seen.insert(statement))
        {
            // Past the limit a formula is refused anyway, so it stops growing.
            if text.len() as u64 <= limits::FORMULA_BYTES {
                text += statement;
                text += "; ";
            }
        }
        let start = text.len();
        Self {
            text: text + &write(&written),
            start,
            binding,
        }
    }

    fn binary(&self, symbol: char, right: &Self) -> Self {
        let (own, tighter) = match symbol {
            '+' | '-' => (Binding::Sum, Binding::Product),
            _ => (Binding::Product, Binding::Sign),
        };
        Self::of(own, &[(self, own), (right, tighter)], |sides| {
            format!("{} {symbol} {}", sides[0], sides[1])
        })
    }

    /// This value with a `suffix` after it.
    fn followed_by(&self, binding: Binding, suffix: &str) -> Self {
        Self::of(binding, &[(self, Binding::Atom)], |own| {
            format!("{}{suffix}", own[0])
        })
    }

    /// Some `items` with commas between them, between an `opening` and a `closing` text.
    fn listing<'a>(
        opening: &str,
        items: impl IntoIterator<Item = &'a Self>,
        closing: &str,
    ) -> Self {
        let parts = Vec::from_iter(items.into_iter().map(|item| (item, Binding::Sum)));
        Self::of(Binding::Atom, &parts, |items| {
            format!("{opening}{}{closing}", items.join(", "))
        })
    }

    /// Any function of the formulas, as in `Expr::call("roll", [&x, &1.0.into(), &Expr::new("axis=0")])`.
    pub fn call<'a>(function: &str, arguments: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::listing(&format!("{function}("), arguments, ")")
    }

    /// A list of arrays, for `concatenate` or `stack`.
    pub fn list<'a>(items: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::listing("[", items, "]")
    }

    /// A formula with several results.
    pub fn results<'a>(items: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::listing("", items, "")
    }

    /// The part that numpy's `indices` choose, as in `x.index(":, 1:3")`.
    pub fn index(&self, indices: &str) -> Self {
        self.followed_by(Binding::Atom, &format!("[{indices}]"))
    }

    /// The entries in row-major order under another shape. One length may be -1, and is then what is left.
    pub fn reshape(&self, shape: &[isize]) -> Self {
        Self::listing("reshape(", [self], &format!(", {shape:?})"))
    }

    /// The matrix product, `self @ right`.
    pub fn dot(&self, right: &Self) -> Self {
        self.binary('@', right)
    }

    /// The transpose, `self.T`.
    pub fn t(&self) -> Self {
        self.followed_by(Binding::Atom, ".T")
    }

    /// Each entry to a power from 1 to 64.
    pub fn pow(&self, exponent: u32) -> Self {
        self.followed_by(Binding::Power, &format!(" ** {exponent}"))
    }

    /// The sum along an axis. Negative axes count from the last.
    pub fn sum(&self, axis: isize) -> Self {
        Self::listing("sum(", [self], &format!(", {axis})"))
    }

    /// The mean along an axis. Negative axes count from the last.
    pub fn mean(&self, axis: isize) -> Self {
        Self::listing("mean(", [self], &format!(", {axis})"))
    }

    /// The convolution with `kernel`, with a stride and a padding for the height and the width.
    pub fn conv2d(&self, kernel: &Self, stride: [usize; 2], padding: [usize; 2]) -> Self {
        let [stride, padding] = [stride, padding].map(<(usize, usize)>::from);
        Self::listing(
            "conv2d(",
            [self, kernel],
            &format!(", stride={stride:?}, padding={padding:?})"),
        )
    }
}

impl From<f64> for Expr {
    /// A whole number counts as an integer.
    fn from(number: f64) -> Self {
        Self::of(Binding::Sign, &[], |_| format!("{number:?}"))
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
                Expr::of(Binding::Sign, &[(&self, Binding::Sign)], |own| format!("-{}", own[0]))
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
