//! A recursive-descent parser for expressions, with Python's precedence: calls, dots and indices, then `**`, then
//! signs, then `@`, `*` and `/`, then `+` and `-`, then comparisons.

use cipherblas_base::{Error, Result, limits};

use super::function::Relation;
use super::syntax::{Kind, Node, Operator, point_at};
use crate::limits::Limits;

#[derive(Clone)]
pub(super) struct Parser<'a> {
    pub(super) text: &'a str,
    pub(super) rest: &'a str,
    pub(super) nesting: u64,
    /// The open brackets. Inside them, the end of a line is only a space.
    pub(super) brackets: usize,
    pub(super) limits: Limits,
}

pub fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(super) fn node(limits: Limits, at: usize, kind: Kind) -> Result<Node> {
    let depth = kind
        .inner()
        .iter()
        .map(|inner| inner.depth + 1)
        .max()
        .unwrap_or(0);
    limits.check_formula_depth(depth)?;
    Ok(Node { at, depth, kind })
}

impl<'a> Parser<'a> {
    pub(super) fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// The next character that is no space and in no comment.
    pub(super) fn peek(&mut self) -> Option<char> {
        loop {
            let joins_lines = self.brackets > 0;
            self.take_while(|c| c.is_whitespace() && (joins_lines || c != '\n'));
            if self.rest.starts_with('#') {
                self.take_while(|c| c != '\n');
            } else if let Some(rest) = ["\\\n", "\\\r\n"]
                .iter()
                .find_map(|end| self.rest.strip_prefix(end))
            {
                self.rest = rest;
            } else {
                return self.rest.chars().next();
            }
        }
    }

    /// Consumes `symbol` if it comes next, and returns where it stood.
    pub(super) fn eat(&mut self, symbol: &str) -> Option<usize> {
        self.peek();
        let at = self.position();
        self.rest = self.rest.strip_prefix(symbol)?;
        Some(at)
    }

    pub(super) fn take_while(&mut self, mut keep: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub(super) fn error(&self, at: usize, message: impl std::fmt::Display) -> Error {
        Error::Invalid(point_at(self.text, at, message))
    }

    pub(super) fn expected(&mut self, what: &str) -> Error {
        let found = self.peek().map_or("the formula ends".into(), |c| {
            if c == '\n' {
                "the line ends".into()
            } else {
                format!("found {c:?}")
            }
        });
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
    pub(super) fn values(&mut self) -> Result<Node> {
        let first = self.expression()?;
        let Some(at) = self.eat(",") else {
            return Ok(first);
        };
        let mut items = vec![first, self.expression()?];
        while self.eat(",").is_some() {
            items.push(self.expression()?);
        }
        node(self.limits, at, Kind::Tuple(items))
    }

    pub(super) fn expression(&mut self) -> Result<Node> {
        let left = self.sum()?;
        let Some((at, relation)) = self.relation() else {
            return Ok(left);
        };
        let right = self.sum()?;
        if let Some((at, _)) = self.relation() {
            return Err(self.error(
                at,
                "syntax error: comparisons of arrays do not chain; write `(a < b) * (b < c)`",
            ));
        }
        node(
            self.limits,
            at,
            Kind::Binary(Operator::Compare(relation), left.into(), right.into()),
        )
    }

    fn relation(&mut self) -> Option<(usize, Relation)> {
        Relation::ALL
            .iter()
            .find_map(|&(symbol, relation)| Some((self.eat(symbol)?, relation)))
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
        loop {
            if let Some(at) = self.eat("[") {
                inner = node(
                    self.limits,
                    at,
                    Kind::Index(inner.into(), self.list(Vec::new(), ']', Self::index)?),
                )?;
            } else if let Some(at) = self.eat(".") {
                let name = String::from(self.take_while(is_name_char));
                let kind = match self.eat("(") {
                    _ if name.is_empty() => return Err(self.expected("a name after the dot")),
                    Some(_) => {
                        Kind::Method(name, self.list(vec![(None, inner)], ')', Self::argument)?)
                    }
                    None => Kind::Attribute(inner.into(), name),
                };
                inner = node(self.limits, at, kind)?;
            } else {
                return Ok(inner);
            }
        }
    }

    fn atom(&mut self) -> Result<Node> {
        let next = self.peek();
        let at = self.position();
        let kind = match next {
            Some('(') => return self.parenthesised(at),
            _ if self.eat("[").is_some() => {
                Kind::List(self.list(Vec::new(), ']', Self::expression)?)
            }
            _ if self.eat("...").is_some() => Kind::Ellipsis,
            Some(quote @ ('\'' | '"')) => {
                self.rest = &self.rest[1..];
                let text = self.take_while(|c| c != quote && c != '\n');
                self.rest = self
                    .rest
                    .strip_prefix(quote)
                    .ok_or_else(|| self.error(at, "syntax error: this quote is not closed"))?;
                Kind::Text(text.into())
            }
            Some(c) if c.is_ascii_digit() || c == '.' => Kind::Number(self.number()?),
            Some(c) if is_name_char(c) => match (self.take_while(is_name_char), self.eat("(")) {
                (name, Some(_)) => {
                    Kind::Call(name.into(), self.list(Vec::new(), ')', Self::argument)?)
                }
                (name, None) => Kind::Name(name.into()),
            },
            _ => return Err(self.expected("a name, a number or `(`")),
        };
        node(self.limits, at, kind)
    }

    fn parenthesised(&mut self, at: usize) -> Result<Node> {
        self.eat("(");
        self.brackets += 1;
        let inner = self.expression()?;
        let is_tuple = self.eat(",").is_some();
        if !is_tuple && self.eat(")").is_none() {
            return Err(self.expected("`)`"));
        }
        self.brackets -= 1;
        if is_tuple {
            node(
                self.limits,
                at,
                Kind::Tuple(self.list(vec![inner], ')', Self::expression)?),
            )
        } else {
            Ok(inner)
        }
    }

    /// Adds items up to the closing bracket.
    fn list<T>(
        &mut self,
        mut items: Vec<T>,
        end: char,
        item: fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.brackets += 1;
        while self.peek() != Some(end) {
            items.push(item(self)?);
            if self.eat(",").is_none() && self.peek() != Some(end) {
                return Err(self.expected(&format!("`,` or `{end}`")));
            }
        }
        self.rest = &self.rest[1..];
        self.brackets -= 1;
        Ok(items)
    }

    /// One value or one slice between square brackets.
    fn index(&mut self) -> Result<Node> {
        self.peek();
        let at = self.position();
        let mut parts = [None, None, None];
        let mut colons = 0;
        loop {
            if !matches!(self.peek(), Some(':' | ',' | ']')) {
                parts[colons] = Some(self.expression()?);
            }
            if colons == 2 || self.eat(":").is_none() {
                break;
            }
            colons += 1;
        }
        if colons > 0 {
            return node(self.limits, at, Kind::Slice(parts.into()));
        }
        parts[0].take().ok_or_else(|| self.expected("an index"))
    }

    fn argument(&mut self) -> Result<(Option<String>, Node)> {
        let value = self.expression()?;
        match &value.kind {
            Kind::Name(keyword) if self.eat("=").is_some() => {
                Ok((Some(keyword.clone()), self.expression()?))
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
