//! Shifts the top field of a table to higher bits of a slot's number.
//!
//! With eight slots, a field on the lowest bit holds `a b a b a b a b`. On the highest bit it holds
//! `a a a a b b b b`. Each slot finds its entry in one of the rotations by the old field's values, so this
//! is a product with an identity matrix, by diagonals.
//!
//! A product's summed labels need bits above all its others. So with a shift after each product, a chain of
//! them uses the same bits again and again, and the client encrypts a matrix once for the whole chain.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Norms, View};
use cipherblas_ir::{Key, Span};
use serde::{Deserialize, Serialize};

use super::noise::{ExactFactor, exact_product, switches};
use super::placement::{self, check_spans};
use super::plain::Plain;
use super::rotations::{Diagonals, Rotations, rotation};
use super::run::{Product, Right};
use crate::operation::{Operation, Outcome, Site, arguments, require};
use crate::value::{Errors, Home, RealErrors, Table, Type, mistyped};

#[derive(Serialize, Deserialize)]
pub struct Shift {
    pub axis: usize,
    /// The bit at which its field is to start.
    pub to: u32,
    /// The bit of the old field at which the baby steps end and the giant steps start.
    pub split: u32,
    /// That of the ones.
    pub scale: f64,
}

impl Shift {
    /// The rotations for a table of this `rank` whose axis has this span so far. The product has two labels
    /// beside the axes, for the new field and for the old one.
    pub fn rotations(span: Span, rank: usize, split: u32) -> Rotations {
        Rotations {
            babies: span.shift..split,
            giants: split..span.top(),
            folds: 0..0,
            diagonals: Some(Diagonals {
                kept: rank,
                summed: rank + 1,
                split,
            }),
        }
    }

    fn product(&self, from: &Table) -> Product {
        let rank = from.spans.len();
        let old = from.spans[self.axis];
        let len = 1 << old.width;
        let fields = [self.to, old.shift].map(|shift| Span::new(len, shift, old.width));
        Product {
            counts: from.counts(),
            kept: rank + 1,
            labels: rank + 2,
            left: View::whole(from.node, rank),
            right: Right::Plain(Plain {
                view: None,
                labels: 0b11 << rank,
                lens: vec![len; rank + 2],
                spans: [&from.spans[..], &fields].concat(),
                scale: self.scale,
                is_scalar: false,
                is_exact: false,
                is_identity: true,
                is_packed: false,
            }),
            rotations: Self::rotations(old, rank, self.split),
            blocks: None,
        }
    }

    fn errors(&self, site: &Site, from: &Table, rotations: &Rotations) -> Result<Errors> {
        let ring = site.ring()?;
        let model = ring.model_at(from.depth);
        let terms = f64::from(1 << from.spans[self.axis].width);
        let errors = match &from.errors {
            Errors::Real(errors) => errors,
            Errors::Exact(deviation) => {
                let prime = ring.plain_modulus.ok_or_else(mistyped)?;
                let deviation = exact_product(
                    &model,
                    prime,
                    *deviation,
                    ExactFactor::Plaintext,
                    terms,
                    rotations,
                );
                return Ok(Errors::Exact(deviation));
            }
        };
        let node = &site.source.graph[from.node];
        let mut errors = errors.clone();
        let babies = switches(&model, rotations.babies.len() as f64);
        errors.noise = errors.noise.plus(&from.noise_in_each(babies / from.scale));

        // The ones and zeros are rounded, so a slot takes this share of all that it should ignore.
        let share =
            terms.sqrt() * model.encoding_norm(terms) / self.scale + terms * model.float_share();
        let spilled = |norms: &Norms| Norms::uniform(node.shape(), share * norms.magnitude());
        let giants = switches(&model, rotations.late_switches(false)) / (from.scale * self.scale);
        let added = RealErrors::new(
            Norms::uniform(node.shape(), giants),
            spilled(&node.norms).plus(&node.norms.times(f64::EPSILON)),
        );
        Ok(Errors::Real(errors.plus(&errors.map(spilled)).plus(&added)))
    }
}

impl Operation for Shift {
    const NAME: &'static str = "shift";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let [from] = arguments(args)?;
        let from = from.table()?;
        let old = *from.spans.get(self.axis).ok_or_else(mistyped)?;
        require(
            old.width > 0 && !old.free && from.spans.iter().all(|span| span.top() <= old.top()),
        )?;
        require(old.shift < self.to && (old.shift..=old.top()).contains(&self.split))?;
        require(self.scale.is_normal() && self.scale > 0.0 && from.home == Home::Slots)?;
        let mut table = from.clone();
        table.spans[self.axis].shift = self.to;
        check_spans(site, &table.spans)?;

        let product = self.product(from);
        let rotations = product.rotations.clone();
        table.scale *= self.scale;
        table.errors = self.errors(site, from, &rotations)?;

        let ring = site.ring()?;
        let [babies, giants] = rotations.steps().map(|steps| steps as f64);
        let working = (babies + giants) * placement::bytes(site, from)?;
        let mut outcome = placement::outcome(site, table, product)?;
        outcome.keys = Vec::from_iter(
            rotations
                .bits()
                .map(|bit| Key::Automorphism(rotation(ring.cube, bit).exponent())),
        );
        outcome.footprint.kept = (babies * giants * ring.limbs() as f64 * ring.limb_bytes()) as u64;
        outcome.footprint.working = working as u64;
        outcome.note.detail = format!("{} rotations", from.ciphertexts() * (babies + giants - 2.0));
        Ok(outcome)
    }
}
