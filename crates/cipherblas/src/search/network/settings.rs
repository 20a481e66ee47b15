//! Turns a design into the settings of the op, under a chain of primes.

use cipherblas_base::{Error, Result};
use cipherblas_formula::curve::Curve;
use cipherblas_program::network::{
    ActivationSetting, Chain, Geometry, Kind, Level, Link, MapSetting, Outgoing, Polynomial,
    ProductSetting, Proof, Schedule, Sent, Setting, Settings,
};

use super::cost::Prices;
use super::design::{Context, Design};
use super::levels::babies;
use super::primes::{Place, Widths};
use super::sendings::{narrowest, widest};
use super::streams::runs;
use super::watches::{Cascade, REPLY_SHARE};

/// The bits that the bottom of a chain grows by, when a witness or the result has no room.
const BOTTOM_STEP: u32 = 6;
const MOST_BOTTOM: u32 = 700;

/// Settings that the checker's rules have been followed for.
#[derive(Clone)]
pub(super) struct Draft {
    pub(super) chain: Chain,
    pub(super) settings: Settings,
    pub(super) schedule: Schedule,
}

type Prove<'a> = &'a dyn Fn(Curve, &Polynomial) -> Option<Proof>;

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
        let chain = |widths: &Widths| {
            let [primes, special] = widths
                .primes(most_bits)?
                .map(|own| own.into_iter().map(|prime| prime as f64).collect());
            Ok(Chain {
                degree: geometry.degree,
                primes,
                special,
            })
        };
        Self::with_room(
            context,
            design,
            geometry,
            &|curve, polynomial| context.proofs.of(curve, polynomial),
            &chain,
        )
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
            if let Some(layers) = layer_settings(context, design, geometry, &widths.places, &chain)
            {
                let mut settings = Settings {
                    columns: geometry.columns,
                    layers,
                    sendings: Vec::new(),
                    measured_error: None,
                };
                let schedule = scheduled(context, &chain, &mut settings, prove, None)?;
                let mut all = schedule
                    .witnesses()
                    .map(|(_, witness)| &witness.sent)
                    .chain([&schedule.sent]);
                if all.all(|sent| sent.check_room(&chain).is_ok()) {
                    drop(all);
                    return Ok(Self {
                        chain,
                        settings,
                        schedule,
                    });
                }
            }
            widths.bottom += BOTTOM_STEP;
        }
        Err(Error::Limit("the values of this network have bounds that no modulus holds; give a --sample, or narrower ranges".into()))
    }

    /// Follows its settings again, and keeps the fewest bits of a result that `is_good`.
    pub(super) fn reschedule(
        &mut self,
        context: &Context,
        is_good: Option<&dyn Fn(&Sent) -> bool>,
    ) -> Result<()> {
        self.schedule = scheduled(
            context,
            &self.chain,
            &mut self.settings,
            &|curve, polynomial| context.proofs.of(curve, polynomial),
            is_good,
        )?;
        Ok(())
    }
}

/// Chooses the sendings of these `settings` on the way. With no test, the result keeps all its bits.
fn scheduled(
    context: &Context,
    chain: &Chain,
    settings: &mut Settings,
    prove: Prove,
    is_good: Option<&dyn Fn(&Sent) -> bool>,
) -> Result<Schedule> {
    let defences = context.defences;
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
    let schedule = Schedule::new(
        context.source,
        &context.layers,
        &context.wiring,
        chain,
        settings,
        prove,
        &mut send,
    )?;
    // The result is computed last, and stored first.
    sendings.rotate_right(1);
    settings.sendings = sendings;
    Ok(schedule)
}

/// The scale of a polynomial's argument and after each of its levels, which end with this many `limbs` and at the `last`
/// scale. They are found from that end, since a square would double any difference from a prime.
fn level_scales(chain: &Chain, mut limbs: usize, level_drops: &[usize], last: f64) -> Vec<f64> {
    let mut scales = vec![last];
    for &drops in level_drops.iter().rev() {
        limbs += drops;
        scales.push((scales[scales.len() - 1] * chain.divisor(limbs, drops)).sqrt());
    }
    scales.reverse();
    scales
}

/// `None` if a witness has no room.
fn layer_settings(
    context: &Context,
    design: &Design,
    geometry: Geometry,
    places: &[Place],
    chain: &Chain,
) -> Option<Vec<Setting>> {
    let layers = &context.layers;
    let limbs_of = |layer: usize| chain.primes.len() - places[layer].depth;
    let scales = |layer: usize| {
        let last = libm::exp2(places[layer].power_bits.into());
        level_scales(
            chain,
            limbs_of(layer) - places[layer].drops,
            &places[layer].level_drops,
            last,
        )
    };
    let diagonals = |map: usize, read: usize| {
        let source = layers.all[map].kind.reads()[read];
        let widths = [source, map].map(|layer| layers.all[layer].width);
        let may_stagger = matches!(layers.all[source].kind, Kind::Input(_))
            && layers.only_reader(source).is_some();
        let staggers = (1..geometry.degree.ilog2())
            .filter(|_| may_stagger)
            .filter_map(|bit| geometry.stagger(widths, 1 << bit));
        let links = staggers
            .map(Some)
            .chain([None])
            .map(|stagger| Link { map, read, stagger });
        Prices::new(chain, context.rates).cheapest(&context.wiring, links, geometry, limbs_of(map))
    };
    let copies = |input: usize| {
        let (map, reader) = layers
            .only_reader(input)
            .filter(|(_, reader)| matches!(reader.kind, Kind::Map(_)))?;
        let read = reader.kind.reads().iter().position(|&read| read == input)?;
        Some(diagonals(map, read).stagger?.copies)
    };
    let runs = runs(layers, geometry, &limbs_of);
    let setting = |place: usize| {
        let Place {
            drops,
            scale_bits,
            is_late,
            ref level_drops,
            ..
        } = places[place];
        let limbs = limbs_of(place);
        let layer = &layers.all[place];
        let scale = libm::exp2(scale_bits);
        Some(match &layer.kind {
            Kind::Input(_) => Setting::Input {
                scale,
                copies: copies(place).unwrap_or(1),
            },
            Kind::Product(_) => Setting::Product(ProductSetting {
                limbs,
                drops,
                lift: 1.0,
                is_late,
            }),
            Kind::Activation(..) => {
                let polynomial = design.polynomials[place].clone()?;
                let scales = scales(place);
                let levels = level_drops
                    .iter()
                    .zip(&scales[1..])
                    .map(|(&drops, &scale)| Level { drops, scale });
                Setting::Activation(ActivationSetting {
                    limbs,
                    levels: levels.collect(),
                    scale,
                    babies: babies(&polynomial),
                    polynomial,
                })
            }
            Kind::Map(map) => {
                let range = &context.ranges[place];
                let of_activation = layers
                    .readers(place)
                    .filter(|(_, reader)| matches!(reader.kind, Kind::Activation(..)))
                    .map(|(reader, _)| scales(reader)[0])
                    .reduce(f64::min);
                let scale = of_activation.map_or(scale, |level| level / range.radius());
                let watch = match Cascade::new(range, geometry, layer.width, context.defences) {
                    Some(cascade) => {
                        Some(cascade.placed(chain, limbs - drops, scale, context.defences)?)
                    }
                    None => None,
                };
                let babies = (0..map.reads.len()).map(|read| diagonals(place, read).babies);
                let measured_noise = context.measuring().map(|_| 0.0);
                Setting::Map(MapSetting {
                    limbs,
                    drops,
                    scale,
                    babies: babies.collect(),
                    run: runs[place],
                    filler: range.centre(),
                    watch,
                    measured_noise,
                })
            }
        })
    };
    (0..layers.all.len()).map(setting).collect()
}
