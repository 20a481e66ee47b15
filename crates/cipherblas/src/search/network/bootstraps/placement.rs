//! Chooses the layers that are bootstrapped, at the least cost.
//!
//! It goes through the layers in order. A *state* is the number of levels that each value which is still to be read has used
//! since its last bootstrap. Only the cheapest way to each state is kept, and only states that no other beats in all ways.

use cipherblas_circuits::ckks::chebyshev::levels_of;
use cipherblas_program::network::{Geometry, Kind, Layer, Moment, Polynomial};

use crate::search::network::design::Context;
use crate::search::network::ranges::Watched;

/// The states that are followed. Only a graph with many values side by side has more.
const MOST_STATES: usize = 64;
/// Costs count in bootstraps of a full ciphertext. One of the fewest slots costs this much, and the rest grows with their bits.
const LEAST_COST: f64 = 0.5;
/// What each bit costs by which a value's proved bound passes the range that is then watched.
const COST_OF_SLACK: f64 = 0.004;
/// One weight of a GEMM, under the primes of one level.
const COST_OF_WEIGHT: f64 = 2e-6;
/// The levels that the doublings of a witness take.
const WATCH_LEVELS: usize = 4;

/// For each layer, when it is bootstrapped.
pub(super) type Placement = Vec<Option<Moment>>;

#[derive(Clone)]
struct State {
    /// For each layer so far. One that no later layer reads counts as 0.
    depths: Vec<usize>,
    cost: f64,
    placement: Placement,
}

pub(super) struct Placer<'a> {
    context: &'a Context<'a>,
    geometry: Geometry,
    /// For each layer, the levels that it takes, and the last layer that reads it.
    levels: Vec<usize>,
    last_readers: Vec<usize>,
}

impl<'a> Placer<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        polynomials: &[Option<Polynomial>],
        geometry: Geometry,
    ) -> Self {
        let layers = &context.layers;
        let levels =
            |(layer, polynomial): (&Layer, &Option<Polynomial>)| match (&layer.kind, polynomial) {
                (Kind::Input(_), _) => 0,
                (_, Some(polynomial)) => levels_of(polynomial.degree()),
                (_, None) => 1,
            };
        let last_reader = |layer: usize| {
            layers
                .readers(layer)
                .last()
                .map_or(layer, |(reader, _)| reader)
        };
        Self {
            context,
            geometry,
            levels: layers.all.iter().zip(polynomials).map(levels).collect(),
            last_readers: (0..layers.all.len()).map(last_reader).collect(),
        }
    }

    fn count(&self, layer: usize) -> usize {
        self.geometry
            .ciphertexts(self.context.layers.all[layer].span())
    }

    /// The ciphertexts that a `placement` bootstraps.
    pub(super) fn ciphertexts(&self, placement: &Placement) -> usize {
        (0..placement.len())
            .filter(|&layer| placement[layer].is_some())
            .map(|layer| self.count(layer))
            .sum()
    }

    /// How a `layer` would be bootstrapped, and at what cost. Its GEMM would otherwise have this many `levels`.
    fn bootstrap(&self, layer: usize, levels: usize) -> (Moment, f64) {
        let Layer { kind, width, .. } = &self.context.layers.all[layer];
        let range = &self.context.ranges[layer];
        let geometry = self.geometry;
        let period = if geometry.rows() == 1 {
            geometry.period(self.context.layers.all[layer].span())
        } else {
            geometry.degree
        };
        let by_slots = f64::from(period.ilog2()) / f64::from(geometry.degree.ilog2());
        let cost = self.count(layer) as f64 * (LEAST_COST + (1.0 - LEAST_COST) * by_slots);
        let watches_entries = matches!(range.watched, Some(Watched::Entries(_)));
        let slack = if watches_entries {
            libm::log2(range.proved.entry / range.verified.entry)
        } else {
            0.0
        };
        let cost = cost * (1.0 + COST_OF_SLACK * slack);

        let read_width: usize = kind
            .reads()
            .iter()
            .map(|&read| self.context.layers.all[read].width)
            .sum();
        let is_gemm = geometry.columns == 1 && matches!(kind, Kind::Map(_));
        // A GEMM in the coefficients needs a descent for each ciphertext that it reads, and not for each that it gives.
        if is_gemm && read_width <= *width && !matches!(range.watched, Some(Watched::Norm(_))) {
            let saved = COST_OF_WEIGHT * (read_width * width * levels) as f64;
            return (Moment::AroundGemm, (cost - saved).max(cost / 2.0));
        }
        (
            if watches_entries {
                Moment::BeforeWatch
            } else {
                Moment::Last
            },
            cost,
        )
    }

    /// The cheapest placement with this many `levels` between two bootstraps, if there is one.
    pub(super) fn place(&self, levels: usize) -> Option<Placement> {
        let layers = &self.context.layers.all;
        let mut states = vec![State {
            depths: Vec::new(),
            cost: 0.0,
            placement: Vec::new(),
        }];
        for (place, layer) in layers.iter().enumerate() {
            let is_input = matches!(layer.kind, Kind::Input(_));
            // Kept data comes in at the bottom of the chain, and a fresh input at the top.
            let is_kept = is_input && self.context.source.statement.uses_kept_data();
            let may_bootstrap = is_kept || !is_input && place + 1 < layers.len();
            let watch_levels = if matches!(
                self.context.ranges[place].watched,
                Some(Watched::Entries(_))
            ) {
                WATCH_LEVELS
            } else {
                0
            };
            let (moment, cost) = self.bootstrap(place, levels);
            let mut next = Vec::new();
            for mut state in states {
                let start = layer
                    .kind
                    .reads()
                    .iter()
                    .map(|&read| state.depths[read])
                    .max()
                    .unwrap_or(0);
                let depth = start + self.levels[place];
                layer
                    .kind
                    .reads()
                    .iter()
                    .filter(|&&read| self.last_readers[read] == place)
                    .for_each(|&read| state.depths[read] = 0);
                if may_bootstrap && depth <= levels {
                    next.push(state.clone().then(0, Some(moment), cost));
                }
                if !is_kept && depth + watch_levels <= levels {
                    next.push(state.then(depth, None, 0.0));
                }
            }
            states = unbeaten(next);
        }
        states.into_iter().next().map(|state| state.placement)
    }
}

impl State {
    fn then(mut self, depth: usize, moment: Option<Moment>, cost: f64) -> Self {
        self.depths.push(depth);
        self.placement.push(moment);
        Self {
            cost: self.cost + cost,
            ..self
        }
    }
}

/// The `states` that no cheaper one matches in every depth, from the cheapest. If they are too many, the cheapest stay, and so
/// does the last, which has used the fewest levels.
fn unbeaten(mut states: Vec<State>) -> Vec<State> {
    let used = |state: &State| state.depths.iter().sum::<usize>();
    states.sort_by(|one, other| {
        one.cost
            .total_cmp(&other.cost)
            .then(used(one).cmp(&used(other)))
    });
    let mut kept = Vec::<State>::new();
    for state in states {
        let beats = |other: &State| {
            other
                .depths
                .iter()
                .zip(&state.depths)
                .all(|(other, own)| other <= own)
        };
        if !kept.iter().any(beats) {
            kept.push(state);
        }
    }
    if kept.len() > MOST_STATES {
        kept.drain(MOST_STATES - 1..kept.len() - 1);
    }
    kept
}
