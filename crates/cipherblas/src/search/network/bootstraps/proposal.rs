//! The cheapest offer that bootstraps.

use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_program::network::Geometry;
use cipherblas_program::ops::network::{defences_of, key_bytes};
use cipherblas_rlwe::defence::{KEY_VALUES, LEAST_COUNTED_RESULTS, LEAST_COUNTED_VALUES};

use super::placement::{Placement, Placer};
use super::sketch::{Cycle, Precision};
use crate::search::network::degrees::Approximation;
use crate::search::network::design::Context;
use crate::search::network::offer::{geometries, offer, rank};
use crate::search::network::settings::Draft;
use crate::search::network::trials::completed;
use crate::search::offer::Offer;
use crate::search::rings::Budget;

/// No secure chain has room for more levels beside a bootstrap.
const MOST_LEVELS: usize = 32;
/// About as many as a chain usually has room for. The first trials go by them.
const USUAL_LEVELS: usize = 12;
/// The keys for the baby steps of each factor that are tried, until the keys fit their limits.
const BABY_KEYS: [usize; 3] = [4, 2, 1];
/// A budget of shown values is counted only if one that needs no counting would cost more than this many times as much.
const MOST_FOR_NO_COUNTING: f64 = 1.25;
/// How often bits are added to a draft that misses its tolerance.
const MOST_RETRIES: i32 = 8;
/// A bit that leaves more than this share of the error shows that the bootstrap is as precise as it gets.
const LEAST_GAIN: f64 = 0.9;

struct Search<'a> {
    context: &'a Context<'a>,
    approximation: &'a Approximation,
    budget: Budget<'a>,
    geometry: Geometry,
    /// From the fewest levels on. Each bootstraps fewer ciphertexts than the one before it.
    placements: Vec<(usize, Placement)>,
}

/// The offer for the ring of a `budget`. There is none if every chain that could have a bootstrap needs none.
pub(in crate::search::network) fn with_bootstraps(
    context: &Context,
    approximation: &Approximation,
    budget: Budget,
) -> Result<Option<Offer>> {
    let searches = geometries(context, budget.degree)
        .into_iter()
        .map(|geometry| Search::new(context, approximation, budget, geometry));
    // The bootstraps cost far more than any difference between the rotations of two geometries.
    let by_count = |search: &Search| {
        let placer = Placer::new(context, &approximation.design.polynomials, search.geometry);
        context.groups(search.geometry) * placer.ciphertexts(search.usual()) as f64
    };
    let mut searches = Vec::from_iter(searches.filter(|search| !search.placements.is_empty()));
    searches.sort_by(|one, other| by_count(one).total_cmp(&by_count(other)));

    let mut best: Option<Offer> = None;
    let mut refusal = None;
    for search in searches {
        match search.safest() {
            Ok(offer) if offer.memory <= context.memory => return Ok(Some(offer)),
            Ok(offer) => {
                best = best
                    .filter(|best| best.memory <= offer.memory)
                    .or(Some(offer))
            }
            Err(error) => {
                refusal = Some(error);
                break;
            }
        }
    }
    refusal.filter(|_| best.is_none()).map_or(Ok(best), Err)
}

/// The refusal that names the smaller tolerance, or else the `later` one.
fn nearest(earlier: Option<Error>, later: Error) -> Error {
    match (earlier, &later) {
        (Some(earlier @ Error::Tolerance { best, .. }), Error::Tolerance { best: own, .. })
            if best < *own =>
        {
            earlier
        }
        _ => later,
    }
}

impl<'a> Search<'a> {
    fn new(
        context: &'a Context<'a>,
        approximation: &'a Approximation,
        budget: Budget<'a>,
        geometry: Geometry,
    ) -> Self {
        let placer = Placer::new(context, &approximation.design.polynomials, geometry);
        let mut placements = Vec::new();
        let mut least = usize::MAX;
        for (levels, placement) in
            (1..=MOST_LEVELS).filter_map(|levels| Some((levels, placer.place(levels)?)))
        {
            let count = placer.ciphertexts(&placement);
            if count == 0 {
                break;
            }
            if count < least {
                least = count;
                placements.push((levels, placement));
            }
        }
        Self {
            context,
            approximation,
            budget,
            geometry,
            placements,
        }
    }

    fn usual(&self) -> &Placement {
        let within = self
            .placements
            .iter()
            .rfind(|(levels, _)| *levels <= USUAL_LEVELS);
        &within.unwrap_or(&self.placements[0]).1
    }

    fn cycle(&self, placement: &'a Placement, counted_values: Option<u64>) -> Cycle<'a> {
        Cycle {
            context: self.context,
            polynomials: &self.approximation.design.polynomials,
            geometry: self.geometry,
            placement,
            counted_values,
        }
    }

    /// The offer whose budget of shown values needs no counting, unless counting saves much.
    fn safest(&'a self) -> Result<Offer> {
        let source = self.context.source;
        let of_results =
            limits::entries(&source.targets[0].shape).saturating_mul(LEAST_COUNTED_RESULTS);
        let values = of_results.max(LEAST_COUNTED_VALUES).next_power_of_two();
        if defences_of(source, None).budget.is_none() || values as f64 >= KEY_VALUES {
            return self.cheapest(None);
        }
        // A budget that needs no counting asks for more precision, so it fails wherever a counted one does.
        let counted = self.cheapest(Some(values))?;
        let is_worth_it = |uncounted: &Offer| {
            uncounted.memory <= self.context.memory
                && uncounted.cost <= MOST_FOR_NO_COUNTING * counted.cost
        };
        let uncounted = self.cheapest(None).ok().filter(is_worth_it);
        Ok(uncounted.unwrap_or(counted))
    }

    /// The best draft of a `cycle` at this `precision`, by the keys that it has.
    fn draft(&self, cycle: &Cycle, precision: Precision) -> Result<(Offer, Draft)> {
        let task = self.budget.task;
        let mut best = None;
        for baby_keys in BABY_KEYS {
            let draft = cycle.secure(precision, baby_keys, self.budget.most_bits)?;
            let own = offer(self.context, self.approximation, task, draft.clone());
            let preferences = &task.preferences;
            let keys_fit = !preferences.caps_keys
                || key_bytes(&draft.schedule, &draft.chain) <= preferences.caps.key_bytes;
            let fits = keys_fit && own.memory <= self.context.memory;
            best = Some((own, draft));
            if fits {
                break;
            }
        }
        Ok(best.expect("some keys have been tried"))
    }

    fn cheapest(&'a self, counted_values: Option<u64>) -> Result<Offer> {
        let task = self.budget.task;
        let first = Precision::of(
            &self.cycle(self.usual(), counted_values),
            self.approximation,
        )?;
        let mut ranked = Vec::new();
        let mut refusal = None;
        for (_, placement) in &self.placements {
            match self.draft(&self.cycle(placement, counted_values), first) {
                Ok((offer, _)) => ranked.push((rank(task, &offer), placement)),
                // More levels would not fit either.
                Err(Error::Limit(_)) if !ranked.is_empty() => break,
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        ranked.sort_by(|(one, _), (other, _)| one.partial_cmp(other).expect("costs are numbers"));
        for (_, placement) in ranked.into_iter().take(2) {
            let cycle = self.cycle(placement, counted_values);
            let precision = if placement == self.usual() {
                first
            } else {
                Precision::of(&cycle, self.approximation)?
            };
            match self.finished(&cycle, precision) {
                Ok(offer) => return Ok(offer),
                Err(error) => refusal = Some(nearest(refusal, error)),
            }
        }
        Err(refusal.expect("some placement has been tried"))
    }

    /// An offer that meets the tolerance. It adds bits to the `precision` until there is one.
    fn finished(&self, cycle: &Cycle, precision: Precision) -> Result<Offer> {
        let context = self.context;
        let mut least = f64::INFINITY;
        for bits in 0..MOST_RETRIES {
            let (_, mut draft) = match self.draft(cycle, precision.finer(bits)) {
                Err(_) if least.is_finite() => break,
                drafted => drafted?,
            };
            let error = completed(context, &mut draft)?;
            if error <= TOLERANCE_SPENT * context.tolerance {
                return Ok(offer(context, self.approximation, self.budget.task, draft));
            }
            let has_gained = error < LEAST_GAIN * least;
            least = least.min(error);
            if !has_gained {
                break;
            }
        }
        Err(Error::tolerance(context.tolerance, least, String::new()))
    }
}
