//! The widths of a network's primes, from the top of its chain down, and the place of each layer among them.

use cipherblas_base::{Error, Result};
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_circuits::ckks::chebyshev::{Level, level_scales};
use cipherblas_circuits::ckks::widths::{SPECIAL_MARGIN, even, narrowest};
use cipherblas_ir::WIDEST_PRIME;
use cipherblas_program::network::{Geometry, Kind};
use cipherblas_rlwe::levelled::{Ring, Slots};

use super::design::{Bits, Context, Design};
use super::footing::Footing;
use super::levels::Profile;

/// A chain is cut into about this many digits for switching keys. Fewer take more special primes, and more take more NTTs.
const DIGITS: usize = 3;

/// Where one layer lies in the chain.
#[derive(Clone)]
struct Place {
    /// The primes that are gone when it starts, and those that it drops.
    depth: usize,
    drops: usize,
    /// For an activation, those that each of its levels drops, and the bits of the scale that its powers end at.
    level_drops: Vec<usize>,
    power_bits: i32,
    /// log2 of the scale that it is to have.
    scale_bits: f64,
    /// Whether it is a product that its readers relinearise.
    is_late: bool,
}

#[derive(Clone)]
pub(super) struct Widths {
    degree: usize,
    /// From the top.
    dropped: Vec<u32>,
    /// The bits of the primes that are never dropped.
    pub(super) bottom: u32,
    places: Vec<Place>,
}

impl Widths {
    pub(super) fn new(context: &Context, design: &Design, geometry: Geometry) -> Self {
        let layers = &context.layers;
        let degree = geometry.degree;
        let mut widths = Self {
            degree,
            dropped: Vec::new(),
            bottom: 0,
            places: Vec::new(),
        };
        let size_bits = |layer: usize| libm::log2(context.ranges[layer].verified.entry);
        let profile = |layer: usize| {
            let polynomial = design.polynomials[layer].as_ref()?;
            Some(Profile::new(
                polynomial,
                design.bits[layer].size,
                Bits::least(degree).size,
            ))
        };
        for (place, layer) in layers.all.iter().enumerate() {
            let reads = Vec::from_iter(
                layer
                    .kind
                    .reads()
                    .iter()
                    .map(|&read| (read, &widths.places[read])),
            );
            let depth = reads
                .iter()
                .map(|(_, read)| read.depth + read.drops)
                .max()
                .unwrap_or(0);
            // A witness squares its layer, which must then be at a modest scale.
            let is_last = place + 1 == layers.all.len() && context.ranges[place].watched.is_none();
            let mut scale_bits = f64::from(design.bits[place].size) - size_bits(place);
            let mut is_late = false;
            let mut level_drops = Vec::new();
            let mut power_bits = 0;
            let primes = match &layer.kind {
                Kind::Input(_) => {
                    scale_bits += f64::from(design.headroom);
                    Vec::new()
                }
                Kind::Map(_) => {
                    let largest = reads
                        .iter()
                        .map(|&(read, own)| own.scale_bits + size_bits(read))
                        .fold(f64::MIN, f64::max);
                    let raised = largest + f64::from(design.bits[place].weights) - size_bits(place);
                    let of_activations = layers
                        .readers(place)
                        .filter_map(|(reader, _)| Some(profile(reader)?.argument));
                    if let Some(bits) = of_activations.min() {
                        scale_bits = f64::from(bits) - libm::log2(context.ranges[place].radius());
                    }
                    // The reply's own rounding stands in for a last division.
                    if is_last {
                        scale_bits = scale_bits.max(raised);
                    }
                    if is_last {
                        Vec::new()
                    } else {
                        even((raised - scale_bits).max(0.0) as u32 + 1, degree)
                    }
                }
                Kind::Product(_) => {
                    let readers = layers.readers(place).map(|(_, reader)| reader);
                    let are_narrower_maps = readers
                        .clone()
                        .all(|reader| matches!(reader.kind, Kind::Map(_)))
                        && readers.map(|reader| reader.width).sum::<usize>() <= layer.width;
                    is_late = geometry.columns == 1 && are_narrower_maps && !is_last;
                    let product: f64 = reads.iter().map(|(_, read)| read.scale_bits).sum();
                    let spare = (product - scale_bits).max(0.0) as u32;
                    let primes = if is_late || is_last || spare < narrowest(degree) {
                        Vec::new()
                    } else {
                        even(spare, degree)
                    };
                    scale_bits = product - f64::from(primes.iter().sum::<u32>());
                    primes
                }
                Kind::Activation(..) => {
                    let profile = profile(place).expect("an activation has a polynomial");
                    scale_bits = f64::from(profile.result + design.headroom) - size_bits(place);
                    power_bits = profile.last_power;
                    let levels =
                        Vec::from_iter(profile.divisors.iter().map(|&bits| even(bits, degree)));
                    level_drops.extend(levels.iter().map(Vec::len));
                    levels.concat()
                }
            };
            let depth = widths.fitted(depth, &primes);
            widths.places.push(Place {
                depth,
                drops: primes.len(),
                level_drops,
                power_bits,
                scale_bits,
                is_late,
            });
        }
        let last = layers.all.len() - 1;
        widths.bottom = (widths.places[last].scale_bits + size_bits(last)) as u32 + 3;
        widths
    }

    /// The depth from which the chain has these `primes`, which are added as needed. Layers side by side share theirs
    /// where they can, and otherwise go one below the other.
    fn fitted(&mut self, least: usize, primes: &[u32]) -> usize {
        let fits = |&depth: &usize| {
            self.dropped[depth..]
                .iter()
                .zip(primes)
                .all(|(own, wanted)| own == wanted)
        };
        let depth = (least..self.dropped.len())
            .find(fits)
            .unwrap_or(self.dropped.len());
        self.dropped
            .extend(primes.iter().skip(self.dropped.len() - depth));
        depth
    }

    /// From the prime that is dropped last.
    fn chain(&self) -> Vec<u32> {
        even(self.bottom, self.degree)
            .into_iter()
            .chain(self.dropped.iter().rev().copied())
            .collect()
    }

    pub(super) fn bits(&self) -> u32 {
        self.chain().iter().sum()
    }

    /// The widths of the special primes, with this many `spare` bits. Each digit should be a few bits below their product.
    fn special(&self, spare: u32) -> Vec<u32> {
        let chain = self.chain();
        let widths = |count: usize| {
            let digits = chain.chunks(count).map(|digit| digit.iter().sum::<u32>());
            let whole = digits.max().unwrap_or(0) + SPECIAL_MARGIN;
            let mut widths = Vec::new();
            for used in 1..=count {
                let so_far: u32 = widths.iter().sum();
                // Under few limbs, a key has only as many special primes.
                let of_first = chain[..used].iter().sum::<u32>() + SPECIAL_MARGIN;
                let even_share = whole
                    .saturating_sub(so_far)
                    .div_ceil((count + 1 - used) as u32);
                widths.push(
                    of_first
                        .saturating_sub(so_far)
                        .max(even_share)
                        .clamp(narrowest(self.degree), WIDEST_PRIME),
                );
            }
            widths
        };
        let most = chain
            .len()
            .div_ceil(DIGITS)
            .min(Ring::MOST_PRIMES.saturating_sub(chain.len()));
        let fitting = (1..=most)
            .rev()
            .map(widths)
            .find(|own| own.iter().sum::<u32>() <= spare);
        fitting.unwrap_or(vec![spare.clamp(narrowest(self.degree), WIDEST_PRIME)])
    }

    /// Sizes that stand for its primes, with no limit on their product.
    pub(super) fn ideal(&self) -> Chain {
        let sizes = |widths: Vec<u32>| {
            widths
                .into_iter()
                .map(|bits| (1u64 << bits) as f64)
                .collect()
        };
        Chain {
            degree: self.degree,
            slots: Slots::Real,
            primes: sizes(self.chain()),
            special: sizes(vec![WIDEST_PRIME; self.chain().len().div_ceil(DIGITS)]),
        }
    }

    /// Its primes, within this many bits in all.
    pub(super) fn primes(&self, most_bits: u32) -> Result<Chain> {
        let chain = self.chain();
        let special = self.special(most_bits.saturating_sub(self.bits()));
        let all = Ring::primes(self.degree, &[&chain[..], &special].concat(), &[]);
        let bits: u32 = all.iter().map(|prime| prime.ilog2() + 1).sum();
        if all.len() != chain.len() + special.len()
            || all.len() > Ring::MOST_PRIMES
            || bits > most_bits
        {
            return Err(Error::Limit(format!(
                "the network needs {} primes of {bits} bits in all",
                chain.len() + special.len()
            )));
        }
        Ok(Chain::new(
            self.degree,
            Slots::Real,
            all.split_at(chain.len()).into(),
        ))
    }

    /// That of each layer, in a `chain` of these widths.
    pub(super) fn footings(&self, context: &Context, chain: &Chain) -> Vec<Footing> {
        let limbs_of = |place: &Place| chain.primes.len() - place.depth;
        let scales = |place: &Place| {
            level_scales(
                chain,
                limbs_of(place) - place.drops,
                &place.level_drops,
                libm::exp2(place.power_bits.into()),
            )
        };
        let footing = |(layer, place): (usize, &Place)| {
            let activations = context
                .layers
                .readers(layer)
                .filter(|(_, reader)| matches!(reader.kind, Kind::Activation(..)));
            let of_activations = activations
                .map(|(reader, _)| scales(&self.places[reader])[0])
                .reduce(f64::min);
            let scale = of_activations.map_or(libm::exp2(place.scale_bits), |level| {
                level / context.ranges[layer].radius()
            });
            let levels = place
                .level_drops
                .iter()
                .zip(scales(place).split_off(1))
                .map(|(&drops, scale)| Level { drops, scale });
            Footing {
                limbs: limbs_of(place),
                drops: place.drops,
                scale,
                levels: levels.collect(),
                lift: 1.0,
                is_late: place.is_late,
                bootstrap: None,
                watched_limbs: limbs_of(place) - place.drops,
                watched_scale: scale,
            }
        };
        self.places.iter().enumerate().map(footing).collect()
    }
}
