//! Sums a table over some axes whose padding holds zeros, with additions alone.

use cipherblas_base::Result;
use cipherblas_formula::graph::Op;
use serde::{Deserialize, Serialize};

use super::contraction::{Contraction, Side};
use super::placement::{Placement, secret_and_plain};
use crate::operation::{Operation, Outcome, Site, arguments, require};
use crate::value::{Type, mistyped};

/// Its node is a product with ones along the summed labels.
#[derive(Serialize, Deserialize)]
pub struct Sum(pub Placement);

impl Operation for Sum {
    const NAME: &'static str = "sum";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let Self(placement) = self;
        let node = placement.check(site)?;
        let Op::Product(sides) = &node.op else {
            return Err(mistyped());
        };
        let [secret, ones] = secret_and_plain(site, sides)?;
        require(site.source.graph[ones].op == Op::Ones && ones.labels() == node.summed())?;
        require(node.summed() & !secret.labels() == 0)?;
        let [table] = arguments(args)?;
        let contraction = Contraction {
            node: placement.node,
            lens: &node.lens,
            spans: &placement.spans,
            left: (secret, placement.read(secret, table)?),
            diagonals: None,
        };
        contraction.check(site, Side::Plain(None, 0, 1.0))
    }
}
