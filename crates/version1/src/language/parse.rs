//! A recursive-descent parser with Python's precedence: calls and `.T`, then `**`, then signs,
//! then `@`, `*` and `/`, then `+` and `-`.

use cipherblas_base::{Result, limits};
use cipherblas_formula::limits::Limits;

use super::syntax::{Kind, Node, Operator, unreadable};

pub fn parse(text: &str, limits: Limits) -> Result<Node> {
    limits.check_formula_bytes(text.len())?;
    let mut parser = Parser {
        rest: text,
        nesting: 0,
        limits,
    };
    let root = parser.sum()?;
    match parser.peek() {
        None => Ok(root),
        Some(_) => Err(unreadable()),
    }
}

struct Parser<'a> {
    rest: &'a str,
    nesting: u64,
    limits: Limits,
}

pub fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl<'a> Parser<'a> {
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    /// Consumes `symbol` if it comes next.
    fn eat(&mut self, symbol: &str) -> bool {
        self.peek();
        let rest = self.rest.strip_prefix(symbol);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn take_while(&mut self, mut keep: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn node(&self, kind: Kind) -> Result<Node> {
        let deepest = match &kind {
            Kind::Name(_) | Kind::Number(_) => None,
            Kind::Negate(inner) | Kind::Transpose(inner) => Some(inner.depth),
            Kind::Binary(_, left, right) => Some(left.depth.max(right.depth)),
            Kind::Call(_, arguments) => arguments.iter().map(|(_, value)| value.depth).max(),
            Kind::Tuple(items) => items.iter().map(|item| item.depth).max(),
        };
        let depth = deepest.map_or(0, |depth| depth + 1);
        self.limits.check_formula_depth(depth)?;
        Ok(Node { depth, kind })
    }

    fn chain(
        &mut self,
        operators: &[(&str, Operator)],
        operand: fn(&mut Self) -> Result<Node>,
    ) -> Result<Node> {
        let mut left = operand(self)?;
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            let right = operand(self)?;
            left = self.node(Kind::Binary(operator, left.into(), right.into()))?;
        }
        Ok(left)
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
        let signed = if self.eat("-") {
            let inner = self.signed()?;
            self.node(Kind::Negate(inner.into()))
        } else if self.eat("+") {
            self.signed()
        } else {
            self.power()
        };
        self.nesting -= 1;
        signed
    }

    fn power(&mut self) -> Result<Node> {
        let base = self.dotted()?;
        if !self.eat("**") {
            return Ok(base);
        }
        let exponent = self.signed()?;
        self.node(Kind::Binary(Operator::Power, base.into(), exponent.into()))
    }

    fn dotted(&mut self) -> Result<Node> {
        let mut inner = self.atom()?;
        while self.eat(".") {
            inner = match self.take_while(is_name_char) {
                "T" => self.node(Kind::Transpose(inner.into()))?,
                name @ ("sum" | "mean") if self.eat("(") => self.call(name, vec![(None, inner)])?,
                _ => return Err(unreadable()),
            };
        }
        Ok(inner)
    }

    fn atom(&mut self) -> Result<Node> {
        if self.eat("(") {
            let inner = self.sum()?;
            if self.eat(",") {
                let items = self.list(vec![inner], Self::sum)?;
                return self.node(Kind::Tuple(items));
            }
            return self.eat(")").then_some(inner).ok_or_else(unreadable);
        }
        match self.peek() {
            Some(c) if c.is_ascii_digit() || c == '.' => {
                let number = self.number()?;
                self.node(Kind::Number(number))
            }
            Some(c) if is_name_char(c) => {
                let name = self.take_while(is_name_char);
                if self.eat("(") {
                    self.call(name, Vec::new())
                } else {
                    self.node(Kind::Name(name.into()))
                }
            }
            _ => Err(unreadable()),
        }
    }

    /// Adds items up to the closing parenthesis.
    fn list<T>(&mut self, mut items: Vec<T>, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        while !self.eat(")") {
            items.push(item(self)?);
            if !self.eat(",") && self.peek() != Some(')') {
                return Err(unreadable());
            }
        }
        Ok(items)
    }

    fn call(&mut self, name: &str, first: Vec<(Option<String>, Node)>) -> Result<Node> {
        let arguments = self.list(first, Self::argument)?;
        self.node(Kind::Call(name.into(), arguments))
    }

    fn argument(&mut self) -> Result<(Option<String>, Node)> {
        let value = self.sum()?;
        match &value.kind {
            Kind::Name(keyword) if self.eat("=") => Ok((Some(keyword.clone()), self.sum()?)),
            _ => Ok((None, value)),
        }
    }

    fn number(&mut self) -> Result<f64> {
        let mut previous = ' ';
        let written = self.take_while(|c| {
            let signs_exponent = matches!((previous, c), ('e' | 'E', '+' | '-'));
            previous = c;
            is_name_char(c) || c == '.' || signs_exponent
        });
        let is_integer = written.bytes().all(|byte| byte.is_ascii_digit());
        let limit = if is_integer {
            limits::INTEGER_MAGNITUDE
        } else {
            limits::REAL_MAGNITUDE
        };
        written
            .parse()
            .ok()
            .filter(|&value| value <= limit)
            .ok_or_else(unreadable)
    }
}
