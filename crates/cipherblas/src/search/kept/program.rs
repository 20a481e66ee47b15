//! The ops of a draft so far, with what the checker knows of their values.

use cipherblas_base::Result;
use cipherblas_formula::graph::Node;
use cipherblas_formula::source::Source;
use cipherblas_ir::{self as ir, Room, ValueId};
use cipherblas_program::check::Checker;
use cipherblas_program::family::slots::Ring;
use cipherblas_program::operation::Operation;
use cipherblas_program::value::Table;

use super::precision::Precision;

pub(super) struct Program<'a> {
    pub(super) source: &'a Source,
    pub(super) ring: &'a Ring,
    pub(super) precision: Precision,
    pub(super) checker: Checker<'a>,
    pub(super) ops: Vec<ir::Op>,
    /// For each value.
    levels: Vec<Levels>,
}

/// The multiplications in a row before a value, and after it.
#[derive(Clone, Copy)]
pub(super) struct Levels {
    /// Those of this plan, and how many of them only convert a layout or clear spare rows.
    pub(super) taken: u32,
    pub(super) hidden: u32,
    /// Those of all plans.
    pub(super) spent: u32,
    /// It is negative if the inputs were kept with too little room.
    pub(super) left: i64,
}

impl<'a> Program<'a> {
    /// Starts with inputs that have these `rooms`.
    pub(super) fn new(
        source: &'a Source,
        ring: &'a Ring,
        checker: Checker<'a>,
        rooms: &[Room],
        precision: i32,
    ) -> Self {
        let levels = |room: &Room| Levels {
            taken: 0,
            hidden: 0,
            spent: room.spent,
            left: room.multiplications.into(),
        };
        Self {
            source,
            ring,
            precision: Precision::new(ring.model_at(0), precision),
            checker,
            ops: Vec::new(),
            levels: rooms.iter().map(levels).collect(),
        }
    }

    pub(super) fn is_exact(&self) -> bool {
        self.source.computes_integers()
    }

    pub(super) fn table(&self, value: ValueId) -> &Table {
        self.checker
            .type_of(value)
            .and_then(|own| own.table())
            .expect("the draft has made this table")
    }

    pub(super) fn node(&self, value: ValueId) -> &'a Node {
        &self.source.graph[self.table(value).node]
    }

    pub(super) fn levels(&self, value: ValueId) -> Levels {
        self.levels[value]
    }

    /// Adds an op that takes no level, unless the draft has the same one.
    pub(super) fn push(&mut self, op: &impl Operation, args: &[ValueId]) -> Result<ValueId> {
        self.push_taking(op, args, [0, 0])
    }

    /// Adds a multiplication. It `is_hidden` if the formula does not show it.
    pub(super) fn push_product(
        &mut self,
        op: &impl Operation,
        args: &[ValueId],
        is_hidden: bool,
    ) -> Result<ValueId> {
        self.push_taking(op, args, [1, is_hidden.into()])
    }

    fn push_taking(
        &mut self,
        op: &impl Operation,
        args: &[ValueId],
        [taken, hidden]: [u32; 2],
    ) -> Result<ValueId> {
        let op = op.on(args);
        let inputs = self.levels.len() - self.ops.len();
        if let Some(known) = self.ops.iter().rposition(|other| *other == op) {
            return Ok(inputs + known);
        }
        let value = self.checker.push(&op)?;
        self.ops.push(op);
        let before = args
            .iter()
            .map(|&arg| self.levels[arg])
            .reduce(Levels::with)
            .expect("every op has an argument");
        self.levels.push(Levels {
            taken: before.taken + taken,
            hidden: before.hidden + hidden,
            spent: before.spent.saturating_add(taken),
            left: before.left - i64::from(taken),
        });
        Ok(value)
    }
}

impl Levels {
    /// Those of a value that needs both.
    pub(super) fn with(self, other: Self) -> Self {
        let deeper = if other.taken > self.taken {
            other
        } else {
            self
        };
        Self {
            spent: self.spent.max(other.spent),
            left: self.left.min(other.left),
            ..deeper
        }
    }
}
