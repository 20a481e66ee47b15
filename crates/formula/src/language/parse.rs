//! A recursive-descent parser with Python's precedence: calls and `.T`, then `**`, then signs,
//! then `@`, `*` and `/`, then `+` and `-`.

use cipherblas_base::{Error, Result, limits};

use super::syntax::{Formula, Kind, Node, Operator, point_at};
use crate::limits::Limits;

pub fn parse(text: &str, limits: Limits) -> Result<Node> {
    limits.check_formula_bytes(text.len())?;
    let mut parser = Parser {
        text,
        rest: text,
        nesting: 0,
        limits,
    };
    let root = parser.results()?;
    match parser.peek() {
        None => Ok(root),
        Some('^') => Err(parser.error(parser.position(), "syntax error: a power is written `**`")),
        Some(_) => Err(parser.expected("an operator or the end of the formula")),
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    nesting: u64,
    limits: Limits,
}

pub fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn node(limits: Limits, at: usize, kind: Kind) -> Result<Node> {
    let depth = match &kind {
        Kind::Name(_) | Kind::Number(_) => 0,
        Kind::Negate(inner) | Kind::Transpose(inner) => inner.depth + 1,
        Kind::Binary(_, left, right) => left.depth.max(right.depth) + 1,
        Kind::Call(_, arguments) => {
            arguments
                .iter()
                .fold(0, |most, argument| argument.1.depth.max(most))
                + 1
        }
        Kind::Tuple(items) => items.iter().fold(0, |most, item| item.depth.max(most)) + 1,
    };
    limits.check_formula_depth(depth)?;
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
    fn eat(&mut self, symbol: &str) -> Option<usize> {
        self.peek();
        let at = self.position();
        self.rest = self.rest.strip_prefix(symbol)?;
        Some(at)
    }

    fn take_while(&mut self, mut keep: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn error(&self, at: usize, message: impl std::fmt::Display) -> Error {
        Error::Invalid(point_at(self.text, at, message))
    }

    fn expected(&mut self, what: &str) -> Error {
        let found = self
            .peek()
            .map_or("the formula ends".into(), |c| format!("found {c:?}"));
        self.error(
            self.position(),
            format_args!("syntax error: expected {what}, but {found}"),
        )
    }

    fn chain(
        &mut self,
        operators: &[(&str, Operator)],
        operand: fn(&mut Self) -> Result<Node>,
    ) -> Result<Node> {
        let mut left = operand(self)?;
        while let Some((at, operator)) = operators
            .iter()
            .find_map(|&(symbol, operator)| Some((self.eat(symbol)?, operator)))
        {
            left = node(
                self.limits,
                at,
                Kind::Binary(operator, left.into(), operand(self)?.into()),
            )?;
        }
        Ok(left)
    }

    /// One value, or several with commas between them.
    fn results(&mut self) -> Result<Node> {
        let first = self.sum()?;
        let Some(at) = self.eat(",") else {
            return Ok(first);
        };
        let mut items = vec![first, self.sum()?];
        while self.eat(",").is_some() {
            items.push(self.sum()?);
        }
        node(self.limits, at, Kind::Tuple(items))
    }

    fn sum(&mut self) -> Result<Node> {
        self.chain(
            &[("+", Operator::Add), ("-", Operator::Subtract)],
            Self::product,
        )
    }

    fn product(&mut self) -> Result<Node> {
        let operators = [
            ("@", Operator::MatMul),
            ("*", Operator::Multiply),
            ("/", Operator::Divide),
        ];
        self.chain(&operators, Self::signed)
    }

    /// Every recursion passes through here, so this is where nesting is counted.
    fn signed(&mut self) -> Result<Node> {
        self.nesting += 1;
        self.limits.check_formula_depth(self.nesting)?;
        let signed = if let Some(at) = self.eat("-") {
            node(self.limits, at, Kind::Negate(self.signed()?.into()))
        } else if self.eat("+").is_some() {
            self.signed()
        } else {
            self.power()
        };
        self.nesting -= 1;
        signed
    }

    fn power(&mut self) -> Result<Node> {
        let base = self.dotted()?;
        match self.eat("**") {
            Some(at) => node(
                self.limits,
                at,
                Kind::Binary(Operator::Power, base.into(), self.signed()?.into()),
            ),
            None => Ok(base),
        }
    }

    fn dotted(&mut self) -> Result<Node> {
        let mut inner = self.atom()?;
        while let Some(at) = self.eat(".") {
            inner = match self.take_while(is_name_char) {
                "T" => node(self.limits, at, Kind::Transpose(inner.into()))?,
                name @ ("sum" | "mean") if self.eat("(").is_some() => {
                    self.call(at, name, vec![(None, inner)])?
                }
                _ => {
                    let message = "syntax error: only `T`, `sum(` and `mean(` can follow a dot";
                    return Err(self.error(at, message));
                }
            };
        }
        Ok(inner)
    }

    fn atom(&mut self) -> Result<Node> {
        if let Some(at) = self.eat("(") {
            let inner = self.sum()?;
            return match self.eat(",") {
                Some(_) => node(
                    self.limits,
                    at,
                    Kind::Tuple(self.list(vec![inner], Self::sum)?),
                ),
                None => self
                    .eat(")")
                    .map(|_| inner)
                    .ok_or_else(|| self.expected("`)`")),
            };
        }
        let at = self.position();
        match self.peek() {
            Some(c) if c.is_ascii_digit() || c == '.' => {
                node(self.limits, at, Kind::Number(self.number()?))
            }
            Some(c) if is_name_char(c) => match (self.take_while(is_name_char), self.eat("(")) {
                (name, Some(_)) => self.call(at, name, Vec::new()),
                (name, None) => node(self.limits, at, Kind::Name(name.into())),
            },
            _ => Err(self.expected("a name, a number or `(`")),
        }
    }

    /// Adds items up to the closing parenthesis.
    fn list<T>(&mut self, mut items: Vec<T>, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        while self.eat(")").is_none() {
            items.push(item(self)?);
            if self.eat(",").is_none() && self.peek() != Some(')') {
                return Err(self.expected("`,` or `)`"));
            }
        }
        Ok(items)
    }

    fn call(&mut self, at: usize, name: &str, first: Vec<(Option<String>, Node)>) -> Result<Node> {
        node(
            self.limits,
            at,
            Kind::Call(name.into(), self.list(first, Self::argument)?),
        )
    }

    fn argument(&mut self) -> Result<(Option<String>, Node)> {
        let value = self.sum()?;
        match &value.kind {
            Kind::Name(keyword) if self.eat("=").is_some() => {
                Ok((Some(keyword.clone()), self.sum()?))
            }
            _ => Ok((None, value)),
        }
    }

    fn number(&mut self) -> Result<f64> {
        let at = self.position();
        let mut previous = ' ';
        let written = self.take_while(|c| {
            let signs_exponent = matches!((previous, c), ('e' | 'E', '+' | '-'));
            previous = c;
            is_name_char(c) || c == '.' || signs_exponent
        });
        let value: f64 = written.parse().map_err(|_| {
            self.error(
                at,
                format_args!("syntax error: `{written}` is not a number"),
            )
        })?;
        let is_integer = written.bytes().all(|byte| byte.is_ascii_digit());
        let limit = if is_integer {
            limits::INTEGER_MAGNITUDE
        } else {
            limits::REAL_MAGNITUDE
        };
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

impl Formula {
    pub fn parse(text: &str, limits: Limits) -> Result<Self> {
        let root = parse(text, limits)?;
        Ok(Self {
            text: text.into(),
            root,
        })
    }
}
