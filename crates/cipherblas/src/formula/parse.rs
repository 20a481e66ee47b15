//! A recursive-descent parser with Python's precedence: `.T`, then signs, then `@` and `*`,
//! then `+` and `-`.

use cipherblas_base::limits;

use super::{Kind, Node, Operator, point_at};
use crate::{Error, Result};

pub(super) fn parse(text: &str) -> Result<Node> {
    limits::check("the formula's length in bytes", text.len() as u64, limits::FORMULA_BYTES)?;
    let mut parser = Parser { text, rest: text, nesting: 0 };
    let root = parser.sum()?;
    match parser.peek() {
        None => Ok(root),
        Some(_) => Err(parser.expected("`@`, `+`, `-` or the end of the formula")),
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    nesting: u64,
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn check_depth(depth: u64) -> Result<()> {
    limits::check("the formula's depth of nesting", depth, limits::FORMULA_DEPTH)
}

fn node(at: usize, kind: Kind) -> Result<Node> {
    let depth = match &kind {
        Kind::Name(_) | Kind::Number(_) => 0,
        Kind::Negate(inner) | Kind::Transpose(inner) => inner.depth + 1,
        Kind::Binary(_, left, right) => left.depth.max(right.depth) + 1,
    };
    check_depth(depth)?;
    Ok(Node { at, depth, kind })
}

impl<'a> Parser<'a> {
    fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    /// Consumes `symbol` if it comes next, and returns where it stood.
    fn eat(&mut self, symbol: char) -> Option<usize> {
        self.peek();
        let at = self.position();
        self.rest = self.rest.strip_prefix(symbol)?;
        Some(at)
    }

    fn take_while(&mut self, mut keep: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn error(&self, at: usize, message: impl std::fmt::Display) -> Error {
        Error::Invalid(point_at(self.text, at, message))
    }

    fn expected(&mut self, what: &str) -> Error {
        let found = self.peek().map_or("the formula ends".into(), |c| format!("found {c:?}"));
        self.error(self.position(), format_args!("syntax error: expected {what}, but {found}"))
    }

    fn chain(
        &mut self,
        operators: [(char, Operator); 2],
        operand: fn(&mut Self) -> Result<Node>,
    ) -> Result<Node> {
        let mut left = operand(self)?;
        while let Some((at, operator)) =
            operators.iter().find_map(|&(symbol, operator)| Some((self.eat(symbol)?, operator)))
        {
            left = node(at, Kind::Binary(operator, left.into(), operand(self)?.into()))?;
        }
        Ok(left)
    }

    fn sum(&mut self) -> Result<Node> {
        self.chain([('+', Operator::Add), ('-', Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Result<Node> {
        self.chain([('@', Operator::MatMul), ('*', Operator::Multiply)], Self::signed)
    }

    /// Every recursion passes through here, so this is where nesting is counted.
    fn signed(&mut self) -> Result<Node> {
        self.nesting += 1;
        check_depth(self.nesting)?;
        let signed = if let Some(at) = self.eat('-') {
            node(at, Kind::Negate(self.signed()?.into()))
        } else if self.eat('+').is_some() {
            self.signed()
        } else {
            self.transposed()
        };
        self.nesting -= 1;
        signed
    }

    fn transposed(&mut self) -> Result<Node> {
        let mut inner = self.atom()?;
        while let Some(at) = self.eat('.') {
            if self.take_while(is_name_char) != "T" {
                return Err(self.error(at, "syntax error: only `T` can follow a dot"));
            }
            inner = node(at, Kind::Transpose(inner.into()))?;
        }
        Ok(inner)
    }

    fn atom(&mut self) -> Result<Node> {
        if self.eat('(').is_some() {
            let inner = self.sum()?;
            return self.eat(')').map(|_| inner).ok_or_else(|| self.expected("`)`"));
        }
        let at = self.position();
        match self.peek() {
            Some(c) if c.is_ascii_digit() || c == '.' => node(at, Kind::Number(self.number()?)),
            Some(c) if is_name_char(c) => {
                node(at, Kind::Name(self.take_while(is_name_char).into()))
            }
            _ => Err(self.expected("a name, a number or `(`")),
        }
    }

    fn number(&mut self) -> Result<f64> {
        let (at, mut previous) = (self.position(), ' ');
        let written = self.take_while(|c| {
            let signs_exponent = matches!((previous, c), ('e' | 'E', '+' | '-'));
            previous = c;
            is_name_char(c) || c == '.' || signs_exponent
        });
        let value: f64 = written.parse().map_err(|_| {
            self.error(at, format_args!("syntax error: `{written}` is not a number"))
        })?;
        let is_integer = written.bytes().all(|byte| byte.is_ascii_digit());
        let limit = if is_integer { limits::INTEGER_MAGNITUDE } else { limits::REAL_MAGNITUDE };
        if value > limit {
            return Err(Error::Limit(point_at(
                self.text,
                at,
                format_args!("this number is past the limit of {limit:?}"),
            )));
        }
        Ok(value)
    }
}
