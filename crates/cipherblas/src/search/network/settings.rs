//! Turns a design into the settings of the op, under a chain of primes.

use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_circuits::ckks::bootstrap::{self, Promise};
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_formula::curve::Curve;
use cipherblas_program::network::{
    ActivationSetting, Bands, Geometry, KeptSetting, Kind, Link, MapSetting, Outgoing, Outline,
    Polynomial, ProductSetting, Proof, Schedule, Sent, Setting, Settings,
};
use cipherblas_program::ops::network::defences_of;
use cipherblas_rlwe::defence::Defences;

use super::cost::Prices;
use super::design::{Context, Design};
use super::footing::Footing;
use super::levels::babies;
use super::primes::Widths;
use super::sendings::{narrowest, widest};
use super::streams::runs;
use super::watches::{Cascade, REPLY_SHARE};

/// The bits that the bottom of a chain grows by, when a witness or the result has no room.
const BOTTOM_STEP: u32 = 6;
const MOST_BOTTOM: u32 = 700;
/// Encoded diagonals may take this share of the memory. The largest maps past that are encoded as they are used.
const ENCODED_SHARE: f64 = 0.25;

/// Settings that the checker's rules have been followed for.
#[derive(Clone)]
pub(super) struct Draft {
    pub(super) chain: Chain,
    pub(super) settings: Settings,
    pub(super) schedule: Schedule,
}

/// All that a draft is made from.
pub(super) struct Sketch<'a> {
    pub(super) geometry: Geometry,
    pub(super) chain: Chain,
    pub(super) footings: Vec<Footing>,
    /// For each layer that is an activation.
    pub(super) polynomials: &'a [Option<Polynomial>],
    pub(super) counted_values: Option<u64>,
    /// That of its bootstraps. A trial has no steps for them.
    pub(super) promise: Option<Promise>,
    pub(super) bootstrap: Option<Arc<bootstrap::Schedule>>,
}

type Prove<'a> = &'a dyn Fn(Curve, &Polynomial) -> Option<Proof>;

/// The refusal if no chain has room for the reply.
pub(super) fn no_room() -> Error {
    Error::Limit("the values of this network have bounds that no modulus holds; give a --sample, or narrower ranges".into())
}

impl Draft {
    /// Under sizes that stand for primes, with no limit on their product.
    pub(super) fn ideal(
        context: &Context,
        design: &Design,
        geometry: Geometry,
        prove: Prove,
    ) -> Result<Self> {
        Self::with_room(context, design, geometry, prove, &|widths| {
            Ok(widths.ideal())
        })
    }

    /// Under primes of at most this many bits in all.
    pub(super) fn secure(
        context: &Context,
        design: &Design,
        geometry: Geometry,
        most_bits: u32,
    ) -> Result<Self> {
        let prove = |curve, polynomial: &Polynomial| context.proofs.of(curve, polynomial);
        Self::with_room(context, design, geometry, &prove, &|widths| {
            widths.primes(most_bits)
        })
    }

    fn with_room(
        context: &Context,
        design: &Design,
        geometry: Geometry,
        prove: Prove,
        chain: &dyn Fn(&Widths) -> Result<Chain>,
    ) -> Result<Self> {
        let mut widths = Widths::new(context, design, geometry);
        while widths.bottom < MOST_BOTTOM {
            let chain = chain(&widths)?;
            let sketch = Sketch {
                geometry,
                footings: widths.footings(context, &chain),
                chain,
                polynomials: &design.polynomials,
                counted_values: None,
                promise: None,
                bootstrap: None,
            };
            if let Some(draft) = Self::of(context, sketch, prove)? {
                return Ok(draft);
            }
            widths.bottom += BOTTOM_STEP;
        }
        Err(no_room())
    }

    /// `None` if a witness or the result has no room.
    pub(super) fn of(context: &Context, sketch: Sketch, prove: Prove) -> Result<Option<Self>> {
        let Some(layers) = sketch.layer_settings(context) else {
            return Ok(None);
        };
        let Sketch {
            geometry,
            chain,
            footings,
            counted_values,
            promise,
            bootstrap,
            ..
        } = sketch;
        let mut settings = Settings {
            columns: geometry.columns,
            joints: context.joints.clone(),
            layers,
            bootstraps: footings.iter().map(|footing| footing.bootstrap).collect(),
            bootstrap: bootstrap.as_ref().map(|own| own.settings.clone()),
            counted_values,
            sendings: Vec::new(),
            measured_error: None,
        };
        let schedule = scheduled(
            context.outline(&chain, promise),
            bootstrap,
            &mut settings,
            prove,
            None,
        )?;
        let draft = Self {
            chain,
            settings,
            schedule,
        };
        Ok(draft.check_room().ok().map(|()| draft))
    }

    pub(super) fn defences(&self, context: &Context) -> Defences {
        defences_of(context.source, self.settings.counted_values)
    }

    /// Refuses it if a witness or the result could wrap around.
    pub(super) fn check_room(&self) -> Result<()> {
        let of_witnesses = self.schedule.witnesses().map(|(_, witness)| &witness.sent);
        of_witnesses
            .chain([&self.schedule.sent])
            .try_for_each(|sent| sent.check_room(&self.chain))
    }

    /// Follows its settings again, and keeps the fewest bits of a result that `is_good`.
    pub(super) fn reschedule(
        &mut self,
        context: &Context,
        is_good: Option<&dyn Fn(&Sent) -> bool>,
    ) -> Result<()> {
        self.schedule = scheduled(
            context.outline(&self.chain, self.schedule.promise),
            self.schedule.bootstrap.clone(),
            &mut self.settings,
            &|curve, polynomial| context.proofs.of(curve, polynomial),
            is_good,
        )?;
        Ok(())
    }
}

/// Chooses the sendings of these `settings` on the way. With no test, the result keeps all its bits.
fn scheduled(
    outline: Outline,
    bootstrap: Option<Arc<bootstrap::Schedule>>,
    settings: &mut Settings,
    prove: Prove,
    is_good: Option<&dyn Fn(&Sent) -> bool>,
) -> Result<Schedule> {
    let chain = outline.chain;
    let defences = defences_of(outline.source, settings.counted_values);
    let mut sendings = Vec::new();
    let mut send = |number: usize, outgoing: &Outgoing| {
        let is_legible = |sent: &Sent| {
            sent.error
                <= cipherblas_rlwe::noise::TAIL * outgoing.cover
                    + REPLY_SHARE * outgoing.expected / 2.0
        };
        let sending = match (number, is_good) {
            (0, None) => widest(outgoing, chain, defences)?,
            (0, Some(is_good)) => narrowest(outgoing, chain, defences, is_good)?,
            _ => narrowest(outgoing, chain, defences, is_legible)?,
        };
        sendings.push(sending);
        outgoing.sent(sending, chain, defences)
    };
    let schedule = Schedule::new(outline, settings, prove, &mut send)?;
    // The result is computed last, and stored first.
    sendings.rotate_right(1);
    settings.sendings = sendings;
    Ok(match bootstrap {
        Some(bootstrap) => schedule.with_bootstrap(bootstrap, chain.primes.len()),
        None => schedule,
    })
}

impl Sketch<'_> {
    /// The cheapest diagonals for each layer that a `map` reads. A layer of another kind has none.
    fn diagonals(&self, context: &Context, map: usize) -> Vec<Arc<Bands>> {
        let layers = &context.layers;
        let geometry = self.geometry;
        let Kind::Map(own) = &layers.all[map].kind else {
            return Vec::new();
        };
        let of_read = |(read, &source): (usize, &usize)| {
            let spans = [source, map].map(|layer| layers.all[layer].span());
            let is_fresh = matches!(layers.all[source].kind, Kind::Input(_))
                && !context.source.statement.uses_kept_data();
            let may_stagger = is_fresh && layers.only_reader(source).is_some();
            let staggers = (1..geometry.degree.ilog2())
                .filter(|_| may_stagger)
                .filter_map(|bit| geometry.stagger(spans, 1 << bit));
            let links = staggers
                .map(Some)
                .chain([None])
                .map(|stagger| Link { map, read, stagger });
            Prices::new(&self.chain, context.rates).cheapest(
                &context.wiring,
                links,
                geometry,
                self.footings[map].limbs,
            )
        };
        own.reads.iter().enumerate().map(of_read).collect()
    }

    /// For each layer, whether its `diagonals` are encoded only as they are used.
    fn deferred(&self, context: &Context, diagonals: &[Vec<Arc<Bands>>]) -> Vec<bool> {
        let bytes = |layer: usize| {
            let limbs = diagonals[layer].iter().map(|bands| {
                bands.counts.plaintexts as f64 * bands.plaintext_limbs(self.footings[layer].limbs)
            });
            limbs.sum::<f64>() * (self.geometry.degree * size_of::<f64>()) as f64
        };
        let mut order = Vec::from_iter(0..diagonals.len());
        order.sort_by(|&one, &other| bytes(one).total_cmp(&bytes(other)));
        let mut deferred = vec![false; diagonals.len()];
        let mut total = 0.0;
        for layer in order {
            total += bytes(layer);
            deferred[layer] =
                self.geometry.columns > 1 && total > ENCODED_SHARE * context.memory as f64;
        }
        deferred
    }

    /// `None` if a witness has no room.
    fn layer_settings(&self, context: &Context) -> Option<Vec<Setting>> {
        let layers = &context.layers;
        let defences = defences_of(context.source, self.counted_values);
        let diagonals =
            Vec::from_iter((0..layers.all.len()).map(|layer| self.diagonals(context, layer)));
        let deferred = self.deferred(context, &diagonals);
        let copies = |input: usize| {
            let (map, reader) = layers.only_reader(input)?;
            let read = reader.kind.reads().iter().position(|&read| read == input)?;
            Some(diagonals[map].get(read)?.stagger?.copies)
        };
        let runs = runs(layers, self.geometry, &self.footings);
        let setting = |(place, footing): (usize, &Footing)| {
            let &Footing {
                limbs,
                drops,
                scale,
                lift,
                is_late,
                ..
            } = footing;
            let layer = &layers.all[place];
            Some(match &layer.kind {
                // A trial has no real primes to share with kept data, so it takes that as a fresh input.
                Kind::Input(_)
                    if context.source.statement.uses_kept_data() && self.bootstrap.is_some() =>
                {
                    Setting::Kept(KeptSetting {
                        limbs,
                        drops,
                        scale,
                    })
                }
                Kind::Input(_) => Setting::Input {
                    limbs,
                    scale,
                    copies: copies(place).unwrap_or(1),
                },
                Kind::Product(_) => Setting::Product(ProductSetting {
                    limbs,
                    drops,
                    lift,
                    is_late,
                }),
                Kind::Activation(..) => {
                    let polynomial = self.polynomials[place].clone()?;
                    Setting::Activation(ActivationSetting {
                        limbs,
                        levels: footing.levels.clone(),
                        scale,
                        babies: babies(&polynomial),
                        polynomial,
                    })
                }
                Kind::Map(_) => {
                    let range = &context.ranges[place];
                    let watch = match Cascade::new(range, self.geometry, layer.span(), defences) {
                        Some(cascade) => Some(cascade.placed(
                            &self.chain,
                            footing.watched_limbs,
                            footing.watched_scale,
                            defences,
                        )?),
                        None => None,
                    };
                    Setting::Map(MapSetting {
                        limbs,
                        drops,
                        scale,
                        babies: diagonals[place].iter().map(|bands| bands.babies).collect(),
                        run: runs[place],
                        is_deferred: deferred[place],
                        filler: range.centre(),
                        watch,
                        measured_noise: context.measuring().map(|_| 0.0),
                    })
                }
            })
        };
        self.footings.iter().enumerate().map(setting).collect()
    }
}
