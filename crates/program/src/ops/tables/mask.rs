//! Sets the padding of some axes of a table to zero, by a product with ones.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Labels, View};
use serde::{Deserialize, Serialize};

use super::contraction::{Contraction, Side};
use crate::operation::{Operation, Outcome, Site, arguments};
use crate::value::Type;

#[derive(Serialize, Deserialize)]
pub struct Mask {
    pub axes: Labels,
    /// That of the ones.
    pub scale: f64,
}

impl Operation for Mask {
    const NAME: &'static str = "mask";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let [table] = arguments(args)?;
        let table = table.table()?;
        let contraction = Contraction {
            node: table.node,
            lens: site.source.graph[table.node].shape(),
            spans: &table.spans,
            left: (&View::whole(table.node, table.spans.len()), table),
            diagonals: None,
        };
        contraction.check(site, Side::Plain(None, self.axes, self.scale))
    }
}
