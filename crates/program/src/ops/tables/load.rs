//! Makes a table of a kept input.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Norms, first};
use cipherblas_formula::magnitude::power_of_two;
use cipherblas_formula::scales::stored_exponents;
use cipherblas_ir::{History, Holding, KeptForm, Span};
use ndarray::Axis;
use serde::{Deserialize, Serialize};

use super::arrays::table;
use super::expand::check_ring;
use super::pack::unpacked;
use super::placement::{self, check_encoded};
use crate::kept::{Geometry, Rescaling, history_of};
use crate::operation::{Evaluation, Operation, Outcome, Run, Site, arguments, require};
use crate::value::{Cut, Errors, Home, Input, Live, Produced, RealErrors, Table, Type, mistyped};

#[derive(Serialize, Deserialize)]
pub struct Load {
    /// If the input lies in rows, those of each of its parts.
    pub parts: Vec<usize>,
    /// Under CKKS, the top primes that are left out, which saves work in every later op.
    pub dropped: usize,
}

impl Load {
    fn home(
        &self,
        site: &Site,
        input: &Input,
        holding: &Holding,
        geometry: &Geometry,
    ) -> Result<Home> {
        let free = site
            .free
            .iter()
            .find(|free| free.operand == input.map.operand);
        require(free.is_none_or(|free| Some(free.axis) == holding.row_axis()))?;
        if holding.row_axis().is_none() {
            return Ok(Home::Coefficients);
        }
        let rows = self
            .parts
            .iter()
            .try_fold(0usize, |rows, &part| rows.checked_add(part));
        require(rows == Some(geometry.rows) && !self.parts.contains(&0))?;
        Ok(Home::Blocks(Cut {
            parts: self.parts[..].into(),
            block_rows: geometry.block_rows,
            is_free: free.is_some(),
        }))
    }
}

/// The errors of an array of this `shape` whose stored values have this `history`. Unless it is fresh, any two entries
/// may share their noise.
fn errors(history: History, exact: bool, shape: &[usize], largest_factor: f64) -> Errors {
    if exact {
        return Errors::Exact(history.errors.noise);
    }
    let errors = history.errors.times(largest_factor);
    let independent = Norms::from_fn(shape.len(), |_| errors.noise);
    Errors::Real(RealErrors {
        noise: if history.is_fresh {
            independent
        } else {
            Norms::uniform(shape, errors.noise)
        },
        drift: Norms::uniform(shape, errors.drift),
        keyed_drift: Norms::uniform(shape, errors.keyed_drift),
    })
}

impl Operation for Load {
    const NAME: &'static str = "load";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        check_ring(site)?;
        let [input] = arguments(args)?;
        let input = input.input()?;
        let map = &input.map;
        let holding = input.layout.holding().ok_or_else(mistyped)?;
        let geometries = [
            Geometry::new(site.parameters, holding, &map.shape, false)?,
            Geometry::new(site.parameters, holding, &map.shape, true)?,
        ];
        let node = &site.source.graph[map.node];
        check_encoded(site, node)?;
        require(map.window.is_none() && map.repeats == 1 && map.form.unit.is_none())?;
        require(
            self.dropped < site.ring()?.limbs() - holding.depth
                && (self.dropped == 0 || !holding.exact),
        )?;
        let is_kept = site.source.operand(map.operand).kept.is_some();
        let has_zero_spares = !matches!(
            holding.form,
            KeptForm::Rows {
                has_zero_spares: false,
                ..
            }
        );
        if !is_kept {
            let is_as_encrypted =
                holding.exponents == stored_exponents(map.form.scales.as_ref(), node.rank);
            require(
                is_as_encrypted
                    && holding.depth == 0
                    && holding.row_axis().is_none_or(|axis| axis == 0),
            )?;
        }

        let rescaling = Rescaling::new(site.source, input, holding)?;

        // Entries that are moved or multiplied one by one need ciphertexts of their own.
        let mut spans = geometries[0].spans.clone();
        let is_touched = |axis: usize| {
            !rescaling.exponents[axis].is_empty()
                || rescaling.order.is_some() && axis + 1 == node.rank
        };
        let unpacks = (0..node.rank).any(|axis| is_touched(axis) && spans[axis].width > 0);
        require(!unpacks || holding.row_axis().is_none())?;
        if unpacks {
            spans = Span::one_each(&map.shape);
        }
        let spare_rows = holding
            .row_axis()
            .filter(|_| !has_zero_spares)
            .map_or(0, |axis| 1 << axis);
        let history = history_of(site.source, site.parameters, input)?;
        let table = Table {
            node: map.node,
            spans,
            clean: first(node.rank) & !spare_rows,
            depth: holding.depth + self.dropped,
            scale: rescaling.scale,
            errors: errors(
                history,
                holding.exact,
                node.shape(),
                rescaling.largest_factor,
            ),
            home: self.home(site, input, holding, &geometries[0])?,
        };
        let loading = Loading {
            geometries,
            dropped: self.dropped,
            unpacked_shape: unpacks.then(|| map.shape.clone()),
            rescaling,
        };
        placement::outcome(site, table, loading)
    }
}

#[derive(Clone)]
struct Loading {
    /// Without seeds, and with them.
    geometries: [Geometry; 2],
    dropped: usize,
    /// The array's shape, if each entry needs a ciphertext of its own.
    unpacked_shape: Option<Vec<usize>>,
    rescaling: Rescaling,
}

impl Run for Loading {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let piece = args[0].kept();
        let geometry = &self.geometries[usize::from(piece.is_seeded)];
        let mut loaded = geometry.table_in(at.keys, &piece.bytes, self.dropped)?;
        if let Some(shape) = &self.unpacked_shape {
            loaded = unpacked(&loaded, &geometry.spans, shape)?;
        }
        if let Some(order) = &self.rescaling.order {
            loaded = loaded.select(Axis(loaded.ndim() - 1), order);
        }
        let multiplied = |place: &[usize]| match self.rescaling.exponent(place) {
            0 => Ok(loaded[place].clone()),
            exponent => Ok(loaded[place]
                .ciphertext()?
                .times_integer(power_of_two(exponent))
                .into()),
        };
        Ok(Live::Table(table(loaded.shape(), multiplied)?).into())
    }
}
