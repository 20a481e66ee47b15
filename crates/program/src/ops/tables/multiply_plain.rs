//! Multiplies a table by a plain value, and sums. Its spans decide the method.
//!
//! | The plain side's labels | Method | Work |
//! |---|---|---|
//! | None has a field | `blas` | Each weight is one number, so the product is a GEMM on the residues. |
//! | A summed one shares the top field with a kept one | `diagonal` | Baby and giant steps meet the diagonals. |
//! | Otherwise | `tensor` | Slots are multiplied, and then folded. |

use cipherblas_base::Result;
use cipherblas_formula::graph::Op;
use serde::{Deserialize, Serialize};

use super::contraction::{Contraction, Side};
use super::placement::{Placement, secret_and_plain};
use super::rotations::Diagonals;
use crate::operation::{Operation, Outcome, Site, arguments};
use crate::value::{Type, mistyped};

#[derive(Serialize, Deserialize)]
pub struct MultiplyPlain {
    pub placement: Placement,
    /// That of the plain side.
    pub scale: f64,
    pub diagonals: Option<Diagonals>,
}

impl Operation for MultiplyPlain {
    const NAME: &'static str = "multiply-plain";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let placement = self.placement;
        let node = placement.check(site)?;
        let Op::Product(sides) = &node.op else {
            return Err(mistyped());
        };
        let [secret, plain] = secret_and_plain(site, sides)?;
        let [table] = arguments(args)?;
        let contraction = Contraction {
            node: placement.node,
            lens: &node.lens,
            spans: &placement.spans,
            left: (secret, placement.read(secret, table)?),
            diagonals: self.diagonals,
        };
        let mut outcome =
            contraction.check(site, Side::Plain(Some(plain), plain.labels(), self.scale))?;
        outcome.note.method = Some(contraction.method(site, plain));
        Ok(outcome)
    }
}
