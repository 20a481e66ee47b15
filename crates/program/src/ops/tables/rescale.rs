//! Divides a table by the top prime of its modulus, which makes its scale small again.

use cipherblas_base::Result;
use cipherblas_formula::graph::View;
use serde::{Deserialize, Serialize};

use super::arrays::map;
use super::placement;
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Errors, Live, Produced, RealErrors, Table, Type, mistyped};

#[derive(Clone, Serialize, Deserialize)]
pub struct Rescale;

impl Operation for Rescale {
    const NAME: &'static str = "rescale";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let [table] = arguments(args)?;
        let table = table.table()?;
        let Errors::Real(errors) = &table.errors else {
            return Err(mistyped());
        };
        let ring = site.ring()?;
        let depth = table.depth + 1;
        require(depth < ring.limbs())?;
        let scale = table.scale / ring.params.chain()[ring.limbs() - depth] as f64;

        // Both polynomials are rounded, and so is the scale.
        let added = RealErrors::new(
            table.noise_in_each(ring.model_at(depth).rounding() / scale),
            site.source.graph[table.node].norms.times(f64::EPSILON),
        );
        let rescaled = Table {
            depth,
            scale,
            errors: Errors::Real(errors.plus(&added)),
            ..table.clone()
        };
        placement::outcome(site, rescaled, self)
    }
}

impl Run for Rescale {
    fn run<'a>(&'a self, args: Vec<Live>, _: Evaluation<'a>) -> Result<Produced<'a>> {
        let counts = args[0].table().shape();
        map(
            &args[0],
            &View::whole(0, counts.len()),
            counts,
            &|own, _| Ok(own.with_pair(own.rescale()?.into_pair(), 1.0)),
        )
    }
}
