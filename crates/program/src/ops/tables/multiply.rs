//! Multiplies two tables, slot by slot, and sums.

use cipherblas_base::Result;
use cipherblas_formula::graph::Op;
use serde::{Deserialize, Serialize};

use super::contraction::{Contraction, Side};
use super::placement::Placement;
use crate::method::Method;
use crate::operation::{Operation, Outcome, Site, arguments};
use crate::value::{Type, mistyped};

/// Its arguments are the two sides of its node, in their order.
#[derive(Serialize, Deserialize)]
pub struct Multiply(pub Placement);

impl Operation for Multiply {
    const NAME: &'static str = "multiply";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let Self(placement) = self;
        let node = placement.check(site)?;
        let Op::Product(sides) = &node.op else {
            return Err(mistyped());
        };
        let [left, right] = arguments(args)?;
        let contraction = Contraction {
            node: placement.node,
            lens: &node.lens,
            spans: &placement.spans,
            left: (&sides[0], placement.read(&sides[0], left)?),
            diagonals: None,
        };
        let right = Side::Secret(&sides[1], placement.read(&sides[1], right)?);
        let mut outcome = contraction.check(site, right)?;
        outcome.note.method = Some(Method::Tensor);
        Ok(outcome)
    }
}
