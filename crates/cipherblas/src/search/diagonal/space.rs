//! Drafts maps in one ring: the cheapest tiling for each number of primes and each kind of key.

use std::collections::BTreeSet;

use cipherblas_base::Error;
use cipherblas_ir::KeptBits;
use cipherblas_program::family::slots::Ring;
use cipherblas_program::method::Method;
use cipherblas_program::ops::diagonal::{
    Diagonal, LARGEST_DEGREE, MOST_CONSTANT_BYTES, MOST_KEYS, MOST_LIMBS, MapShape, Settings,
    working_bytes,
};
use cipherblas_program::ops::factors::ProductBounds;
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe_matmul::diagonal::Estimate;

use super::cost;
use super::draft::{Keys, Map, Space};
use crate::search::offer::{Candidate, Verdict};
use crate::search::ops::ProductTask;
use crate::search::primes::{Draft, Ladder, Moduli, Search, Settled, estimated_error};
use crate::search::rings::Sweep;

/// Each kind of key, with whether its baby steps are hoisted twice.
const KINDS: [(Keys, bool); 4] = [
    (Keys::None, false),
    (Keys::Hoisted, true),
    (Keys::Hoisted, false),
    (Keys::Minimal, false),
];

pub(in crate::search) fn propose(task: ProductTask) -> Vec<Candidate> {
    let shape = MapShape::of(task.product());
    let bounds = task.product().pair_bounds();
    let sweep = Sweep {
        method: Method::Diagonal,
        name: "diagonal",
        largest_degree: LARGEST_DEGREE,
        stops_early: false,
        // This method's limits explain a refusal only to someone who asked for it.
        explains: task.task.preferences.method.is_some(),
    };
    sweep.candidates(task.task, &|budget| {
        verdict(&Space {
            task,
            shape: &shape,
            bounds,
            budget,
        })
    })
}

fn verdict(space: &Space) -> Verdict {
    let budget = space.budget;
    let product = space.task.product();
    let plain_modulus = budget
        .is_exact()
        .then(|| budget.plain_modulus(product.largest_number()));
    if plain_modulus == Some(None) {
        return Verdict::Refused(Error::Limit(format!(
            "results can reach {:.1e}, but the diagonal method is exact only below 2^49; use blas",
            product.largest_result
        )));
    }
    let tilings = space.tilings();
    if tilings.is_empty() {
        return Verdict::Refused(Error::Limit(format!(
            "the prepared weights would pass the diagonal method's limit of {MOST_CONSTANT_BYTES} bytes; use blas"
        )));
    }
    let plain_modulus = plain_modulus.flatten();
    let mut search = Search::new(budget, plain_modulus);
    for limbs in 1..=MOST_LIMBS.min(budget.most_limbs()) {
        let map = |(keys, double_hoisting)| space.draft(&tilings, limbs, keys, double_hoisting);
        let mut maps = Vec::from_iter(KINDS.into_iter().filter_map(map));
        maps.sort_by(|one, other| one.cost.total_cmp(&other.cost));
        if !maps.first().is_some_and(|map| search.could_win(map.cost)) {
            break;
        }
        for map in maps {
            if search.could_win(map.cost) {
                search.add(&MapDraft {
                    space,
                    map,
                    limbs,
                    plain_modulus,
                });
            }
        }
    }
    search.verdict()
}

struct MapDraft<'a> {
    space: &'a Space<'a>,
    map: Map,
    limbs: usize,
    plain_modulus: Option<u64>,
}

impl MapDraft<'_> {
    /// The settings with their best scales.
    fn scaled(&self, estimate: &Estimate) -> Settings {
        Settings {
            scales: self
                .plain_modulus
                .map_or_else(|| estimate.scales(), |_| [1.0; 2]),
            ..self.map.settings
        }
    }
}

impl Draft for MapDraft<'_> {
    fn ladder(&self) -> Ladder {
        Ladder::of_widths(&self.space.budget)
    }

    fn moduli(&self, width: i32) -> Option<Moduli> {
        let switches = self.map.steps.key_switches() > 0;
        Moduli::uniform(&self.space.budget, self.limbs, switches, width as u32)
    }

    fn screen(&self, model: Model) -> Option<f64> {
        let Map {
            tiling,
            steps,
            settings,
            ..
        } = self.map;
        let estimate = Estimate::new(
            model,
            &self.space.bounds,
            &tiling,
            steps,
            settings.hoisting(),
        );
        estimated_error(self.scaled(&estimate).noise(&estimate, self.plain_modulus))
    }

    fn settle(&self, _: i32, moduli: &Moduli, ring: &Ring) -> Option<Settled<'_>> {
        let Space {
            task,
            shape,
            bounds,
            budget,
        } = self.space;
        let Map { used, settings, .. } = self.map;
        // Sparse diagonals may take other steps than the draft guessed.
        let (tiling, rotations) = settings.tiled(shape, ring).ok()?;
        let steps = rotations.steps();
        let keys = BTreeSet::from_iter(rotations.automorphisms()).len();
        let widths = moduli.widths(budget, KeptBits::MOST);
        (keys <= MOST_KEYS && budget.admits_keys(keys, widths)).then_some(())?;

        let estimate = Estimate::new(
            ring.model_at(0),
            bounds,
            &tiling,
            steps,
            settings.hoisting(),
        );
        let op = Diagonal {
            product: task.found.stored.clone(),
            settings: self.scaled(&estimate),
        };
        let limbs = settings.constant_limbs(&ring.params);
        Some(Settled {
            ops: task.ops(&op, &op.settings.layouts(task.product())),
            memory: working_bytes(budget.degree, limbs, shape, &tiling, used, steps, keys),
            cost: Box::new(move |kept, rates| {
                let prices =
                    self.space
                        .prices(widths.keeping(kept), settings.double_hoisting, rates);
                cost::job(&prices, shape, &tiling, used, steps, keys)
            }),
        })
    }
}
