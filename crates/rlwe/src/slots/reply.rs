//! Leaves nothing in a result but its entries, as a plan's `sanitise` op does.

use cipherblas_base::{Entropy, Error, Result};

use super::{Ciphertext, Layout, PublicKey};
use crate::numbers::Numbers;

impl PublicKey {
    /// A result with a fresh mask. For a tile, `is_entry` tells the coordinates that hold entries, which under CKKS
    /// are real parts. The others are covered.
    #[doc(hidden)]
    pub fn protect(
        &self,
        result: &Ciphertext,
        is_entry: Option<&dyn Fn(usize) -> bool>,
    ) -> Result<Ciphertext> {
        let facts = result.known("write_unprotected_to")?;
        facts.check_is_operand()?;
        let Some(is_entry) = is_entry else {
            if matches!(facts.layout, Layout::Tile { .. }) {
                return Err(Error::Invalid(
                    "the spare slots of a tile can show how it was computed; compute through `TiledMap` or \
                     `bicyclic::Product`, whose results protect them, or call `write_unprotected_to`".into(),
                ));
            }
            return self.refreshed(result, None);
        };
        // A cover for large spare values takes room and precision. Setting them to zero first takes a level.
        self.refreshed(result, Some((is_entry, facts.bound)))
            .or_else(|refusal| {
                let can_mask =
                    matches!(refusal, Error::Limit(_)) && result.engine.plain().is_none();
                if !can_mask || result.level() < result.engine.primes_per_rescaling() {
                    return Err(refusal);
                }
                self.refreshed(&masked(result, is_entry)?, Some((is_entry, 0.0)))
            })
    }

    /// `spare` tells the entries from the other coordinates, and bounds those.
    fn refreshed(
        &self,
        result: &Ciphertext,
        spare: Option<(&dyn Fn(usize) -> bool, f64)>,
    ) -> Result<Ciphertext> {
        let stage = result.stage();
        let (facts, widths) = stage.protected(
            result.known("write_unprotected_to")?,
            spare.map(|(_, junk)| junk),
        );
        let facts = stage.admit(facts).and_then(|facts| {
            // A wide cover must not take a result out of its tolerance. The blur decides only if it did fit before.
            let may_be_shown = stage
                .rules
                .tolerance
                .is_some_and(|tolerance| result.error_bound() <= tolerance);
            stage.check_useful(&facts, stage.decryption(&facts, may_be_shown), || {
                facts.bound
            })?;
            Ok(facts)
        });
        let facts = facts.map_err(|cause| {
            Error::Limit(format!("this reply cannot be protected; add a level, or call `write_unprotected_to` if the other operands are public. The cause is {cause}"))
        })?;

        let engine = result.engine.unchecked();
        let entropy = &mut Entropy::from_os()?;
        let mut cover = None;
        if let Some((is_entry, _)) = spare {
            let mut coordinates = match engine.plain() {
                Some(_) => Numbers::new(engine.random_plaintext(entropy)?.coordinates()),
                None => engine.normal_coordinates(entropy),
            };
            let width = if engine.plain().is_some() {
                1.0
            } else {
                widths.cover_width
            };
            for (at, coordinate) in coordinates.iter_mut().enumerate() {
                *coordinate *= if is_entry(at) { 0.0 } else { width };
            }
            cover = Some(engine.encode_coordinates(&coordinates, result.scale)?);
        }
        Ok(self
            .refresh(result, cover.as_ref(), widths.error_width, entropy)?
            .with_facts(Some(facts)))
    }
}

/// A result under CKKS with zeros in each slot whose real part is no entry.
fn masked(result: &Ciphertext, is_entry: &dyn Fn(usize) -> bool) -> Result<Ciphertext> {
    let engine = result.engine.for_constants(1.0);
    let ones =
        Vec::from_iter((0..engine.hypercube().slots()).map(|slot| f64::from(is_entry(2 * slot))));
    let mask = engine.encode_at(&ones, engine.factor_scale(result.level())?)?;
    let layout = result.layout().cloned().unwrap_or(Layout::Slots);
    let product = result
        .clone()
        .restated(Layout::Slots, result.bound())
        .multiply_plain(&mask)?;
    Ok(product.rescale()?.restated(layout, result.bound()))
}
