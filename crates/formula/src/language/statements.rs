//! Parses a whole formula: its lines, its assignments and its loops.

use cipherblas_base::Result;

use super::parse::{Parser, is_name_char, node};
use super::syntax::{Formula, Kind, Node, Statement};
use crate::limits::Limits;

/// A statement, or a value that stands alone.
enum Line {
    Statement(Statement),
    Value(Node),
}

impl Formula {
    pub fn parse(text: &str, limits: Limits) -> Result<Self> {
        limits.check_formula_bytes(text.len())?;
        let mut parser = Parser {
            text,
            rest: text,
            nesting: 0,
            brackets: 0,
            limits,
        };

        // A formula that is one expression may be broken into lines anywhere.
        let mut joined = Parser {
            brackets: 1,
            ..parser.clone()
        };
        if let Some(result) = joined.values().ok().filter(|_| joined.peek().is_none()) {
            return Ok(Self {
                text: text.into(),
                statements: Vec::new(),
                result,
            });
        }
        let indent = parser.next_line().unwrap_or_default();
        let mut lines = parser.block(indent)?;
        if parser.next_line().is_some() {
            return Err(parser.misindented());
        }
        let result = match lines.pop() {
            Some(Line::Value(value)) => value,
            Some(Line::Statement(Statement::Assignment(names, value))) => {
                let named = names
                    .iter()
                    .map(|name| node(limits, value.at, Kind::Name(name.clone())));
                let result = node(limits, value.at, Kind::Tuple(named.collect::<Result<_>>()?))?;
                lines.push(Line::Statement(Statement::Assignment(names, value)));
                result
            }
            Some(Line::Statement(Statement::Loop(_, range, _))) => {
                return Err(parser.error(range.at, "the formula ends inside this loop; put its result on a line of its own after it"));
            }
            None => return Err(parser.expected("a name, a number or `(`")),
        };
        Ok(Self {
            text: text.into(),
            statements: parser.statements(lines)?,
            result,
        })
    }
}

impl<'a> Parser<'a> {
    /// Moves to the start of the next statement, and gives the spaces before it on its line.
    fn next_line(&mut self) -> Option<&'a str> {
        while self.eat("\n").is_some() {}
        self.peek()?;
        let before = &self.text[..self.position()];
        Some(&before[before.rfind('\n').map_or(0, |end| end + 1)..])
    }

    fn misindented(&self) -> cipherblas_base::Error {
        self.error(
            self.position(),
            "syntax error: this line is indented unlike those around it",
        )
    }

    /// Refuses a value that is given to no name, since it would be lost.
    fn statements(&self, lines: Vec<Line>) -> Result<Vec<Statement>> {
        let statement = |line| match line {
            Line::Statement(statement) => Ok(statement),
            Line::Value(value) => Err(self.error(
                value.at,
                "this value is not used; give it a name with `=`, or make it the last statement",
            )),
        };
        lines.into_iter().map(statement).collect()
    }

    /// The lines that have this `indent`.
    fn block(&mut self, indent: &str) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        while let Some(own) = self.next_line() {
            if own != indent {
                return if indent.starts_with(own) {
                    Ok(lines)
                } else {
                    Err(self.misindented())
                };
            }
            if self.keyword("for") {
                lines.push(Line::Statement(self.repetition(indent)?));
            } else {
                lines.extend(self.line()?);
            }
        }
        Ok(lines)
    }

    /// Consumes `word` if it comes next and is followed by a name.
    fn keyword(&mut self, word: &str) -> bool {
        let mut ahead = self.clone();
        ahead.peek();
        let is_next =
            ahead.take_while(is_name_char) == word && ahead.peek().is_some_and(is_name_char);
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// The rest of a loop whose `for` has this `indent`.
    fn repetition(&mut self, indent: &str) -> Result<Statement> {
        const FORM: &str = "syntax error: a loop is written `for _ in range(N):`";
        self.nesting += 1;
        self.limits.check_formula_depth(self.nesting)?;
        let name = self.take_while(is_name_char);
        if !self.keyword("in") {
            return Err(self.error(self.position(), FORM));
        }
        let range = self.expression()?;
        if !matches!(&range.kind, Kind::Call(function, _) if function == "range")
            || self.eat(":").is_none()
        {
            return Err(self.error(range.at, FORM));
        }
        let lines = if matches!(self.peek(), Some('\n') | None) {
            match self
                .next_line()
                .filter(|inner| inner.len() > indent.len() && inner.starts_with(indent))
            {
                Some(inner) => self.block(inner)?,
                None => {
                    return Err(self.error(
                        range.at,
                        "syntax error: this loop needs indented lines after it",
                    ));
                }
            }
        } else {
            self.line()?
        };
        self.nesting -= 1;
        Ok(Statement::Loop(name.into(), range, self.statements(lines)?))
    }

    /// The statements up to the end of the line, with `;` between them.
    fn line(&mut self) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        loop {
            if self.clone().keyword("for") {
                return Err(self.error(
                    self.position(),
                    "syntax error: a loop starts on a line of its own",
                ));
            }
            lines.push(self.statement()?);
            let goes_on = self.eat(";").is_some();
            match self.peek() {
                None | Some('\n') => return Ok(lines),
                Some(_) if goes_on => {}
                Some('^') => {
                    return Err(
                        self.error(self.position(), "syntax error: a power is written `**`")
                    );
                }
                Some(_) => return Err(self.expected("an operator or the end of the formula")),
            }
        }
    }

    fn statement(&mut self) -> Result<Line> {
        let left = self.values()?;
        if self.peek() != Some('=') {
            return Ok(Line::Value(left));
        }
        self.eat("=");
        let name = |item: &Node| {
            item.name().map(String::from).ok_or_else(|| {
                self.error(item.at, "syntax error: only a name can be given a value")
            })
        };
        let names = left.items().iter().map(name).collect::<Result<_>>()?;
        Ok(Line::Statement(Statement::Assignment(
            names,
            self.values()?,
        )))
    }
}
