//! What all products of tables share: they multiply two sides, and sum over some labels.

use cipherblas_base::Result;
use cipherblas_formula::graph::{Labels, Norms, View, first, members};
use cipherblas_ir::{Holding, KeptForm, Key, Room, Span, WIDEST_PRIME};

use super::noise::{ExactFactor, Factor, exact_product, plain_factor, real_product, switches};
use super::placement::{self, check_encoded, check_plain, check_spans, padded};
use super::plain::Plain;
use super::rotations::{Diagonals, Rotations, rotation};
use super::run::{Product, Right};
use crate::method::Method;
use crate::operation::{Outcome, Site, Total, require};
use crate::value::{Cut, Errors, Home, RealErrors, Table, mistyped};

/// A product whose left side is encrypted.
pub(super) struct Contraction<'a> {
    /// The node that it gives.
    pub(super) node: usize,
    /// Of each label. The node's axes come first, and the others are summed over.
    pub(super) lens: &'a [usize],
    pub(super) spans: &'a [Span],
    pub(super) left: (&'a View, &'a Table),
    pub(super) diagonals: Option<Diagonals>,
}

/// The right side of a product.
pub(super) enum Side<'a> {
    Secret(&'a View, &'a Table),
    /// A view of the graph or else ones, along some labels and at some scale.
    Plain(Option<&'a View>, Labels, f64),
    /// The identity matrix along two labels and at some scale, for a value with this home.
    Identity(Labels, f64, Home),
}

/// Refuses the spans of summed labels unless each has every entry once. The rows of kept data have that in all their
/// blocks, if the value has a `home` in those.
fn check_summed(site: &Site, spans: &[Span], lens: &[usize], home: &Home) -> Result<()> {
    for (span, &len) in spans.iter().zip(lens) {
        check_spans(site, &[*span])?;
        let is_rows = span.free && home.cut().is_some_and(|cut| !cut.is_free);
        require(is_rows || span.is_whole(len))?;
    }
    Ok(())
}

fn total_of(table: &Table) -> Total {
    Total {
        node: table.node,
        holding: Holding {
            form: KeptForm::Packed(table.spans.clone()),
            exact: matches!(table.errors, Errors::Exact(_)),
            scale: table.scale,
            depth: table.depth,
            exponents: Vec::new(),
            room: Room::default(),
        },
        errors: table.errors.of_each_entry(),
    }
}

impl Contraction<'_> {
    /// The spans of the kept labels have been checked, and so has each table against its view.
    pub(super) fn check(&self, site: &Site, side: Side) -> Result<Outcome> {
        let Self { lens, spans, .. } = *self;
        let (left_view, left) = self.left;
        let rank = site.source.graph[self.node].rank;
        let home = self.home(&side)?;
        check_summed(site, &spans[rank..], &lens[rank..], &home)?;
        let summed_rows = (rank..spans.len()).find(|&label| spans[label].free);
        let rotations = if home == Home::Slots {
            Rotations::new(spans, rank, self.diagonals).ok_or_else(mistyped)?
        } else {
            require(
                self.diagonals.is_none() && spans.iter().all(|span| span.free || span.width == 0),
            )?;
            require(spans.iter().filter(|span| span.free).count() <= 1)?;
            Rotations::default()
        };
        let (right, zeros, depth, scale) = match side {
            Side::Secret(view, table) => (
                Right::Secret(view.clone()),
                table.clean_labels(view),
                table.depth,
                table.scale,
            ),
            Side::Plain(view, labels, scale) => (
                Right::Plain(self.plain(site, view, labels, scale, &home)?),
                labels,
                0,
                scale,
            ),
            Side::Identity(labels, scale, _) => {
                let identity = Plain {
                    is_identity: true,
                    ..self.plain(site, None, labels, scale, &home)?
                };
                (Right::Plain(identity), labels, 0, scale)
            }
        };
        if let Some(Diagonals { summed, kept, .. }) = self.diagonals {
            let is_plain = matches!(side, Side::Plain(..));
            let has = |labels: Labels, label: usize| labels >> label & 1 == 1;
            require(is_plain && has(zeros & left_view.labels(), summed))?;
            require(has(zeros & !left_view.labels(), kept))?;
        }
        // Padding must add nothing to a sum, so one side has zeros there.
        let clean = zeros | left.clean_labels(left_view);
        let spare_rows = summed_rows.map_or(0, |label| 1 << label);
        require((padded(spans, lens) | spare_rows) & !first(rank) & !clean == 0)?;
        let blocks = summed_rows.and(home.cut()).map(Cut::count);

        let product = Product {
            counts: spans[..rank].iter().map(|span| span.count).collect(),
            kept: rank,
            labels: lens.len(),
            left: left_view.clone(),
            right,
            rotations,
            blocks,
        };
        let mut table = Table {
            node: self.node,
            spans: spans[..rank].to_vec(),
            clean: clean & first(rank),
            depth: left.depth.max(depth),
            scale: left.scale * scale,
            errors: Errors::Exact(0.0),
            home,
        };
        if blocks.is_some() {
            // The constant coefficient is the mean of the slots. Under BFV the op multiplies that by their number.
            table.home = Home::Coefficients;
            table.scale /= if site.source.computes_integers() {
                1.0
            } else {
                site.ring()?.cube.slots() as f64
            };
        }
        table.errors = match &left.errors {
            Errors::Real(errors) => {
                Errors::Real(self.real_errors(site, errors, &side, &product, &table)?)
            }
            Errors::Exact(deviation) => {
                Errors::Exact(self.exact_noise(site, *deviation, &side, &product)?)
            }
        };
        self.outcome(site, table, product)
    }

    /// Where the two sides have their entries. Only numbers multiply a table in coefficients.
    fn home(&self, side: &Side) -> Result<Home> {
        let (_, left) = self.left;
        let right = match side {
            Side::Plain(..) => return Ok(left.home.clone()),
            Side::Secret(_, table) => &table.home,
            Side::Identity(.., home) => home,
        };
        let home = left.home.joined(right, self.spans);
        home.filter(|home| *home != Home::Coefficients)
            .ok_or_else(mistyped)
    }

    /// The spans of all labels, where those of summed rows have a place for each block.
    fn spans_in_all_blocks(&self, product: &Product) -> Vec<Span> {
        let in_all = |&span: &Span| match product.blocks {
            Some(count) if span.free => Span { count, ..span },
            _ => span,
        };
        self.spans.iter().map(in_all).collect()
    }

    fn plain(
        &self,
        site: &Site,
        view: Option<&View>,
        labels: Labels,
        scale: f64,
        home: &Home,
    ) -> Result<Plain> {
        let node = view.map(|view| &site.source.graph[view]);
        require(scale.is_normal() && scale > 0.0)?;
        check_plain(self.spans, labels, home)?;
        node.map_or(Ok(()), |node| check_encoded(site, node))?;
        let is_scalar = members(labels).all(|label| self.spans[label].width == 0);
        // A number multiplies residues as it is, so it must be no wider than they are.
        let largest = node.map_or(1.0, |node| node.magnitude()) * scale;
        require(!is_scalar || largest < (1u64 << WIDEST_PRIME) as f64)?;
        Ok(Plain {
            view: view.cloned(),
            labels,
            lens: self.lens.into(),
            spans: self.spans.into(),
            scale,
            is_scalar,
            is_identity: false,
            is_packed: false,
            is_exact: is_scalar && scale == 1.0 && node.is_none_or(|node| node.integer),
        })
    }

    /// The products in one sum, before any folds.
    fn terms(&self, product: &Product) -> f64 {
        let spans = self.spans_in_all_blocks(product);
        let counts = spans[product.counts.len()..].iter().map(|span| span.count);
        counts
            .chain(product.rotations.steps())
            .map(|count| count as f64)
            .product()
    }

    /// `result` is the product, but for its errors.
    fn real_errors(
        &self,
        site: &Site,
        errors: &RealErrors,
        side: &Side,
        product: &Product,
        result: &Table,
    ) -> Result<RealErrors> {
        let ring = site.ring()?;
        let graph = &site.source.graph;
        let node = &graph[self.node];
        let (view, table) = self.left;
        let baby_steps = switches(
            &ring.model_at(table.depth),
            product.rotations.babies.len() as f64,
        );
        let mut left = Factor {
            axes: view.clone(),
            values: graph[table.node].norms.clone(),
            errors: errors.clone(),
        };
        left.errors.noise = errors
            .noise
            .plus(&table.noise_in_each(baby_steps / table.scale));
        let right = match (side, &product.right) {
            (_, Right::Plain(plain)) => plain_factor(graph, &ring.model_at(0), plain),
            (
                Side::Secret(
                    view,
                    Table {
                        node,
                        errors: Errors::Real(errors),
                        ..
                    },
                ),
                _,
            ) => Factor {
                axes: (*view).clone(),
                values: graph[*node].norms.clone(),
                errors: errors.clone(),
            },
            _ => return Err(mistyped()),
        };
        // Processes that share a sum over blocks each relinearise their own part.
        let late = product.rotations.late_switches(product.relinearises())
            * product.blocks.unwrap_or(1) as f64;
        let late = switches(&ring.model_at(result.depth), late) / result.scale;
        // The product of the two scales is rounded.
        let added = RealErrors::new(
            Norms::uniform(node.shape(), late),
            node.norms.times(f64::EPSILON),
        );
        let spans = self.spans_in_all_blocks(product);
        Ok(real_product(self.lens, &spans, node.rank, [left, right]).plus(&added))
    }

    fn exact_noise(
        &self,
        site: &Site,
        deviation: f64,
        side: &Side,
        product: &Product,
    ) -> Result<f64> {
        let ring = site.ring()?;
        let factor = match (side, &product.right) {
            (
                Side::Secret(
                    _,
                    Table {
                        errors: Errors::Exact(right),
                        ..
                    },
                ),
                _,
            ) => ExactFactor::Secret(*right),
            (Side::Plain(view, ..), Right::Plain(plain)) if plain.is_scalar => {
                ExactFactor::Number(view.map_or(1.0, |view| site.source.graph[view].magnitude()))
            }
            (Side::Plain(..) | Side::Identity(..), _) => ExactFactor::Plaintext,
            _ => return Err(mistyped()),
        };
        let prime = ring.plain_modulus.ok_or_else(mistyped)?;
        let model = ring.model_at(0);
        let Some(blocks) = product.blocks else {
            return Ok(exact_product(
                &model,
                prime,
                deviation,
                factor,
                self.terms(product),
                &product.rotations,
            ));
        };
        let terms = self.terms(product) / blocks as f64;
        let of_block = exact_product(&model, prime, deviation, factor, terms, &product.rotations);
        Ok(of_block * blocks as f64 * model.degree())
    }

    /// Adds the keys, the memory and the description.
    fn outcome(&self, site: &Site, table: Table, product: Product) -> Result<Outcome> {
        let ring = site.ring()?;
        let rotations = &product.rotations;
        let key = |bit| Key::Automorphism(rotation(ring.cube, bit).exponent());
        let mut keys = Vec::from_iter(rotations.bits().map(key));
        keys.extend(product.relinearises().then_some(Key::Relinearisation));

        let [babies, giants] = rotations.steps().map(|steps| steps as f64);
        let (_, left) = self.left;
        let working =
            babies * placement::bytes(site, left)? + giants * placement::bytes(site, &table)?;
        // The rows and columns of operands that are gathered for one stack of products.
        let pointers = 32.0 * table.ciphertexts() * self.terms(&product).sqrt();
        let kept = match &product.right {
            Right::Secret(_) => 0.0,
            Right::Plain(plain) if plain.is_scalar => 8.0 * plain.places(),
            Right::Plain(plain) => {
                plain.places() * (8.0 + babies * giants * ring.limbs() as f64 * ring.limb_bytes())
            }
        };
        let products = table.ciphertexts() * self.terms(&product);
        let turns = left.ciphertexts() * (babies - 1.0)
            + table.ciphertexts() * (giants - 1.0 + rotations.folds.len() as f64);

        let total = product.blocks.map(|_| total_of(&table));
        let mut outcome = placement::outcome(site, table, product)?;
        outcome.total = total;
        outcome.keys = keys;
        outcome.footprint.kept = (kept + pointers) as u64;
        outcome.footprint.working = working as u64;
        outcome.note.detail = format!("{products} products and {turns} rotations");
        Ok(outcome)
    }

    /// The method of a product with this plain side.
    pub(super) fn method(&self, site: &Site, plain: &View) -> Method {
        let rank = site.source.graph[self.node].rank;
        let is_scalar = members(plain.labels()).all(|label| self.spans[label].width == 0);
        match self.diagonals {
            Some(_) => Method::Diagonal,
            None if is_scalar && self.lens.len() > rank => Method::Blas,
            None => Method::Tensor,
        }
    }
}
