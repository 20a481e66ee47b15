//! Keeps the table of a result at the server, with all its bits.

use cipherblas_base::Result;
use cipherblas_formula::graph::View;
use cipherblas_formula::interface::Folding;
use cipherblas_ir::{Holding, KeptForm, Layout, Room};
use cipherblas_rlwe::defence::Sanitising;
use cipherblas_rlwe_matmul::bicyclic::Operand;
use serde::{Deserialize, Serialize};

use super::arrays::seen;
use super::gather::{SUMMARY, readout, result_spans};
use crate::kept::Geometry;
use crate::method::Method;
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Home, Live, Meaning, Produced, Reply, Type, Watching, mistyped, overflow};

#[derive(Serialize, Deserialize)]
pub struct Keep {
    pub target: usize,
    pub room: Room,
}

impl Operation for Keep {
    const NAME: &'static str = "keep";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let [table] = arguments(args)?;
        let table = table.table()?;
        let statement = &site.source.statement;
        let target = site.source.targets.get(self.target).ok_or_else(mistyped)?;
        require(
            target.centre.is_none()
                && target.unit.is_none()
                && (statement.terms().is_none() || site.free.is_empty()),
        )?;
        let spans = result_spans(site, target, table)?;
        let form = match (&table.home, table.row_axis()) {
            (Home::Coefficients, _) => KeptForm::Packed(spans.clone()),
            (_, Some(own)) => KeptForm::Rows {
                axis: target.root.axes[own].ok_or_else(mistyped)?,
                has_zero_spares: table.clean >> own & 1 == 1,
            },
            _ => return Err(mistyped()),
        };
        let holding = Holding {
            form,
            exact: site.source.computes_integers(),
            scale: table.scale,
            depth: table.depth,
            exponents: target.exponents.clone(),
            room: self.room,
        };
        let geometry = Geometry::new(site.parameters, &holding, &target.shape, false)?;
        require(geometry.spans == spans)?;

        // Its bound is that of reading a full total with the defences that it will need, and keeping every bit.
        let (readout, mut noise) =
            readout(site, target, table, statement.terms().unwrap_or(1) as f64)?;
        let defences = site.ring()?.defences;
        if let Some(Sanitising::Flood { values }) = defences.sanitising {
            noise = readout.flooded(noise, values).ok_or_else(overflow)?;
        } else if statement.has_other_parties() {
            (noise, _) = readout.refreshed(noise, 1);
        }
        let blurred = defences.budget.map(|budget| readout.blurred(noise, budget));
        let root = &site.source.graph[&target.root];
        let mut errors = table.errors.of_each_entry();
        errors.drift += if holding.exact {
            0.0
        } else {
            root.rounding_error()
        };
        let reply = Reply {
            meaning: Meaning {
                target: self.target,
                folding: Folding::default(),
                factor: 1.0,
                rounding: root.rounding_error(),
            },
            error: readout
                .bound(blurred.map_or(noise, |(noise, _)| noise))
                .ok_or_else(overflow)?,
            is_sanitised: true,
            is_noisy: !holding.exact,
            blur: blurred.map(|(_, width)| width),
            kept: Some(errors),
            watching: Watching::default(),
            layout: Layout::Kept(holding),
        };
        let keeping = Keeping {
            root: target.root.clone(),
            geometry,
        };
        let mut outcome = Outcome::new(Type::Reply(reply), keeping);
        outcome.note.headline = Some((Method::Tensor, SUMMARY));
        outcome.note.detail = format!("kept {} rescalings deep", table.depth);
        Ok(outcome)
    }
}

#[derive(Clone)]
struct Keeping {
    root: View,
    geometry: Geometry,
}

impl Run for Keeping {
    fn run<'a>(&'a self, args: Vec<Live>, _: Evaluation<'a>) -> Result<Produced<'a>> {
        let table = seen(&args[0], &self.root, self.geometry.spans.len());
        Ok(Live::from(
            self.geometry
                .bytes_of(table.iter().map(Operand::ciphertext))?,
        )
        .into())
    }
}
