//! Lays the layers of a bootstrapped network on a chain whose middle primes all have one width.

use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_circuits::ckks::bootstrap::{Design, Promise, Schedule, Target};
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_circuits::ckks::chebyshev::{Level, levels_of};
use cipherblas_circuits::ckks::widths::{even, long_chain};
use cipherblas_formula::magnitude::power_of_two;
use cipherblas_ir::{Kept, Parameters};
use cipherblas_program::network::{
    BootstrapSetting, Geometry, Kind, Moment, Polynomial, converted_size,
};
use cipherblas_program::ops::network::defences_of;
use cipherblas_rlwe::levelled::Slots;

use super::placement::Placement;
use crate::search::network::design::Context;
use crate::search::network::footing::Footing;
use crate::search::network::settings::{Draft, Sketch, no_room};
use crate::search::network::watches::Cascade;

/// The bits that a result needs above its size, for its sign and its cover.
const RESULT_HEADROOM: f64 = 16.0;
/// The bits by which the scale of a kept table's masks passes that of a map's weights. Their errors add up over all columns.
const MASK_HEADROOM: i32 = 8;
/// A trial's chain has this many primes below and above those of its layers.
const TRIAL_PRIMES: usize = 5;
/// No watch needs more of the middle primes.
const MOST_WATCH_PRIMES: usize = 40;

/// The precision of a whole network, in bits. Those of a bootstrap's errors are below its largest value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Precision {
    /// The largest value of each layer times its scale.
    pub(super) size: i32,
    /// The scale of each map's weights, times the size of what it reads and over its own.
    pub(super) weights: i32,
    pub(super) noise: i32,
    pub(super) bend: i32,
    pub(super) drift: i32,
}

impl Precision {
    fn angle(self) -> f64 {
        (6.0 * power_of_two(-self.bend))
            .sqrt()
            .min(Target::WIDEST_ANGLE)
    }
}

/// All that has been chosen, apart from the precision.
#[derive(Clone, Copy)]
pub(super) struct Cycle<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) polynomials: &'a [Option<Polynomial>],
    pub(super) geometry: Geometry,
    pub(super) placement: &'a Placement,
    pub(super) counted_values: Option<u64>,
}

/// The primes that the layers go down.
struct Middle {
    width: u32,
    /// Those of one level, and of a map.
    of_level: usize,
    of_map: usize,
}

impl Middle {
    fn new(precision: Precision, degree: usize) -> Self {
        let primes = even(precision.size as u32, degree);
        Self {
            width: primes[0],
            of_level: primes.len(),
            of_map: (precision.weights as u32).div_ceil(primes[0]) as usize,
        }
    }
}

impl Cycle<'_> {
    fn kept(&self) -> impl Iterator<Item = &Kept> {
        self.context
            .source
            .statement
            .operands
            .iter()
            .flat_map(|operand| &operand.kept)
    }

    /// The slots after which every bootstrapped layer repeats.
    fn period(&self) -> usize {
        let bootstrapped = self
            .context
            .layers
            .all
            .iter()
            .zip(self.placement)
            .filter(|(_, moment)| moment.is_some());
        let longest = bootstrapped
            .map(|(layer, _)| self.geometry.period(layer.span()))
            .fold(2, usize::max);
        if self.geometry.rows() == 1 {
            longest
        } else {
            self.geometry.degree
        }
    }

    /// The primes that a `layer` divides by. The reply's own rounding stands in for those of a last map.
    fn drops(&self, layer: usize, middle: &Middle) -> usize {
        match (
            &self.context.layers.all[layer].kind,
            &self.polynomials[layer],
        ) {
            (Kind::Input(_), _) => 0,
            (Kind::Map(_), _) if self.is_sent_raised(layer) => 0,
            (Kind::Map(_), _) => middle.of_map,
            (_, Some(polynomial)) => middle.of_level * levels_of(polynomial.degree()),
            (_, None) => middle.of_level,
        }
    }

    fn is_sent_raised(&self, layer: usize) -> bool {
        layer + 1 == self.placement.len() && self.context.ranges[layer].watched.is_none()
    }

    /// A bound on the values of a `layer` that go into its bootstrap.
    fn bootstrapped_bound(&self, layer: usize) -> f64 {
        let range = &self.context.ranges[layer];
        match self.placement[layer] {
            Some(Moment::BeforeWatch | Moment::AroundGemm) => range.proved.entry,
            _ => range.verified.entry,
        }
    }

    /// The limbs under which each layer starts, and those that a bootstrap must give. Each layer runs as low as its readers,
    /// its watch and its bootstrap allow. The `bottom` primes lie below the middle ones, and a bootstrap takes `input_limbs`.
    fn limbs(
        &self,
        precision: Precision,
        middle: &Middle,
        bottom: &[f64],
        input_limbs: usize,
    ) -> Result<(Vec<usize>, usize)> {
        let Context {
            layers,
            ranges,
            source,
            ..
        } = self.context;
        let primes = bottom
            .iter()
            .copied()
            .chain([power_of_two(middle.width as i32 - 1); MOST_WATCH_PRIMES]);
        let chain = Chain {
            degree: self.geometry.degree,
            slots: Slots::Real,
            primes: primes.collect(),
            special: Vec::new(),
        };
        let defences = defences_of(source, self.counted_values);
        let size = power_of_two(middle.width as i32 * middle.of_level as i32);
        let of_watch = |layer: usize| {
            let Some(cascade) = Cascade::new(
                &ranges[layer],
                self.geometry,
                layers.all[layer].span(),
                defences,
            ) else {
                return Ok(0);
            };
            let watch = cascade.placed(
                &chain,
                chain.primes.len(),
                size / self.bootstrapped_bound(layer),
                defences,
            );
            watch.map(|watch| watch.limbs).ok_or_else(no_room)
        };
        let result_size = size * libm::exp2(f64::from(precision.weights) + RESULT_HEADROOM);
        let of_result = (1..chain.primes.len())
            .find(|&limbs| chain.divisor(limbs, limbs) > result_size)
            .ok_or_else(no_room)?;

        let mut starts = vec![0; layers.all.len()];
        let mut top = bottom.len() + 1;
        for layer in (0..layers.all.len()).rev() {
            let of_readers = layers
                .readers(layer)
                .map(|(reader, _)| starts[reader])
                .max()
                .unwrap_or(of_result);
            let of_watch = of_watch(layer)?;
            let end = match self.placement[layer] {
                None => of_readers.max(of_watch),
                Some(Moment::Last) => of_watch,
                Some(Moment::BeforeWatch | Moment::AroundGemm) => input_limbs,
            };
            let drops = self.drops(layer, middle);
            starts[layer] = end.max(bottom.len()) + drops;
            top = top.max(starts[layer]).max(of_readers).max(of_watch);
        }
        Ok((starts, top))
    }

    /// The footing of each layer, if they start under these `limbs` of a `chain`, and each has this `size`.
    fn footings(
        &self,
        precision: Precision,
        middle: &Middle,
        chain: &Chain,
        limbs: &[usize],
        promise: Promise,
    ) -> Vec<Footing> {
        let Context { layers, ranges, .. } = self.context;
        let size = promise.output_size;
        let mut footings = Vec::new();
        // Those that the readers of each layer find.
        let mut scales = Vec::<f64>::new();
        for (place, layer) in layers.all.iter().enumerate() {
            let bound = self.bootstrapped_bound(place);
            let mut footing = Footing {
                limbs: limbs[place],
                drops: self.drops(place, middle),
                scale: size / bound,
                lift: 1.0,
                ..Footing::default()
            };
            match (&layer.kind, &self.polynomials[place]) {
                (Kind::Input(_), _) if self.placement[place].is_some() => {
                    footing.drops = footing.limbs - promise.input_limbs
                }
                (Kind::Map(_), _) if self.is_sent_raised(place) => {
                    footing.scale *= power_of_two(precision.weights)
                }
                (Kind::Map(_), _) if self.placement[place].is_none() => {
                    let is_argument = layers
                        .readers(place)
                        .any(|(_, reader)| matches!(reader.kind, Kind::Activation(..)));
                    footing.scale = size
                        / if is_argument {
                            ranges[place].radius()
                        } else {
                            bound
                        };
                }
                (Kind::Product(sides), _) => {
                    let product = scales[sides[0]] * scales[sides[1]]
                        / chain.divisor(footing.limbs, footing.drops);
                    footing.lift = (footing.scale / product).floor().max(1.0);
                    footing.scale = footing.lift * product;
                }
                (_, Some(polynomial)) => {
                    footing.levels = vec![
                        Level {
                            drops: middle.of_level,
                            scale: size
                        };
                        levels_of(polynomial.degree())
                    ]
                }
                _ => {}
            }
            footing.watched_limbs = footing.limbs - footing.drops;
            footing.watched_scale = footing.scale;
            let mut scale = footing.scale;
            if let Some(moment) = self.placement[place] {
                let lift = (promise.input_size / (footing.scale * bound)).floor();
                footing.bootstrap = Some(BootstrapSetting { lift, moment });
                scale *= lift * size / promise.input_size;
                if moment != Moment::Last {
                    footing.watched_limbs = promise.output_limbs;
                    footing.watched_scale = scale;
                }
            }
            scales.push(scale);
            footings.push(footing);
        }
        footings
    }

    /// The draft on this `chain`. A trial has only the `promise` of a `bootstrap`.
    fn draft(
        &self,
        chain: Chain,
        footings: Vec<Footing>,
        promise: Promise,
        bootstrap: Option<Arc<Schedule>>,
    ) -> Result<Draft> {
        let sketch = Sketch {
            geometry: self.geometry,
            chain,
            footings,
            polynomials: self.polynomials,
            counted_values: self.counted_values,
            promise: Some(promise),
            bootstrap,
        };
        Draft::of(self.context, sketch, &|curve, polynomial| {
            self.context.proofs.of(curve, polynomial)
        })?
        .ok_or_else(no_room)
    }

    /// The primes that masking kept data takes above those of a descent.
    fn mask_primes(&self, precision: Precision) -> Result<usize> {
        let Context { source, layers, .. } = self.context;
        let mut most = 0;
        for node in layers
            .inputs()
            .filter(|_| source.statement.uses_kept_data())
        {
            let bits = libm::log2(converted_size(source, node)?)
                + f64::from(precision.weights + MASK_HEADROOM - precision.size);
            most = most.max((bits.max(1.0) as u32).div_ceil(Design::BOTTOM_BITS) as usize);
        }
        Ok(most)
    }

    /// A draft under sizes that stand for primes, and with bootstraps that have just the errors of this `precision`.
    pub(super) fn trial(&self, precision: Precision) -> Result<Draft> {
        let degree = self.geometry.degree;
        let middle = Middle::new(precision, degree);
        let wide = power_of_two(Design::BOTTOM_BITS as i32 + 1);
        let bottom = vec![wide; TRIAL_PRIMES];
        let (limbs, top) = self.limbs(precision, &middle, &bottom, TRIAL_PRIMES)?;
        let mut primes = bottom;
        primes.resize(top, power_of_two(middle.width as i32));
        let chain = Chain {
            degree,
            slots: Slots::Real,
            primes,
            special: vec![wide * 16.0; TRIAL_PRIMES],
        };
        let size = power_of_two(middle.width as i32 * middle.of_level as i32);
        let noise = power_of_two(-precision.noise);
        let promise = Promise {
            period: self.period(),
            input_limbs: TRIAL_PRIMES,
            input_size: 256.0 * size,
            output_limbs: top,
            output_size: size,
            angle: precision.angle(),
            noise,
            descent_noise: 0.0,
            keyed: noise,
            drift: power_of_two(-precision.drift),
        };
        let footings = self.footings(precision, &middle, &chain, &limbs, promise);
        self.draft(chain, footings, promise, None)
    }

    /// The bottom primes that kept data brings, if a bootstrap has this many.
    fn given_primes(&self, precision: Precision, input_limbs: usize) -> Result<Vec<u64>> {
        let needed = input_limbs + self.mask_primes(precision)?;
        let mut given = Vec::new();
        for kept in self.kept() {
            let Parameters::Primes { chain, .. } = &kept.parameters else {
                continue;
            };
            let left = chain.len().saturating_sub(kept.holding.depth);
            if left < needed {
                return Err(Error::Limit(format!(
                    "the kept data has {left} primes left, and a bootstrap at this precision takes {needed}; raise the tolerance, or ask about the table that it came from"
                )));
            }
            given = chain[..needed].into();
        }
        Ok(given)
    }

    /// A draft under primes of at most this many bits in all. Each factor of its bootstraps has this many `baby_keys`.
    pub(super) fn secure(
        &self,
        precision: Precision,
        baby_keys: usize,
        most_bits: u32,
    ) -> Result<Draft> {
        let degree = self.geometry.degree;
        let mut target = Target {
            degree,
            slots: Slots::Real,
            period: self.period(),
            angle: precision.angle(),
            noise: power_of_two(-precision.noise),
            drift: power_of_two(-precision.drift),
            size: 0.0,
            baby_keys,
            has_wide_bottom: self.kept().next().is_some()
                || self.placement.contains(&Some(Moment::AroundGemm)),
        };
        let precision = Precision {
            size: precision
                .size
                .max(libm::log2(target.least_size()).ceil() as i32),
            ..precision
        };
        let middle = Middle::new(precision, degree);
        target.size = power_of_two(middle.width as i32 * middle.of_level as i32);
        let design = Design::new(target);
        let input_limbs = design.bottom.len();
        let given = self.given_primes(precision, input_limbs)?;
        let mut widths = if given.is_empty() {
            design.bottom.clone()
        } else {
            vec![Design::BOTTOM_BITS; given.len()]
        };
        // A prime is at least half of the power of two above it.
        let bottom = Vec::from_iter(widths.iter().map(|&bits| power_of_two(bits as i32 - 1)));
        let (limbs, top) = self.limbs(precision, &middle, &bottom, input_limbs)?;
        widths.resize(top, middle.width);
        widths.extend(design.top());
        let chain = long_chain(
            degree,
            Slots::Real,
            &given,
            &widths[given.len()..],
            most_bits,
        )?;

        // No square of a value of this size comes out of a level any larger.
        let levels = chain.primes[bottom.len()..top]
            .windows(middle.of_level)
            .map(|primes| primes.iter().product());
        let bootstrap = Arc::new(design.schedule(&chain, levels.fold(target.size, f64::min))?);
        let promise = bootstrap.promise;
        let footings = self.footings(precision, &middle, &chain, &limbs, promise);
        self.draft(chain, footings, promise, Some(bootstrap))
    }
}
