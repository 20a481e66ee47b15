//! Follows a network's settings layer by layer, and derives what each layer does and how far it can err.

use std::collections::BTreeMap;
use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_formula::curve::Curve;
use cipherblas_formula::graph::LARGEST_ACTIVATION;
use cipherblas_formula::source::Source;
use cipherblas_ir::{Layout, Purpose, Stagger, Stored};
use cipherblas_rlwe::real::noise::PRODUCT_TAIL;

use super::bands::{Bands, Cut};
use super::chain::Chain;
use super::chebyshev;
use super::circuit::Circuit;
use super::facts::{Facts, bound_of, saturated};
use super::geometry::Geometry;
use super::layers::{Kind, Layers, Map};
use super::polynomial::{Polynomial, Proof};
use super::reach::{Flow, Sizes};
use super::sending::{Outgoing, Sent};
use super::settings::{ActivationSetting, MapSetting, ProductSetting, Setting, Settings};
use super::wiring::{Link, Wiring};
use super::witness::{Watching, Witness};
use crate::operation::require;

#[derive(Clone)]
pub struct Schedule {
    pub geometry: Geometry,
    /// One for each layer.
    pub stages: Vec<Stage>,
    pub outgoing: Outgoing,
    pub sent: Sent,
    /// The most limbs under which each key is used.
    pub keys: BTreeMap<Purpose, usize>,
}

#[derive(Clone)]
pub struct Stage {
    pub work: Work,
    pub facts: Facts,
    /// The deviation of the noise that its last step adds to each entry.
    pub own_noise: f64,
}

#[derive(Clone)]
pub enum Work {
    Input(Option<Stagger>),
    Map {
        setting: MapSetting,
        /// For each layer that it reads, the diagonals and the scale of their weights.
        terms: Vec<(Arc<Bands>, f64)>,
        /// The steps from an entry to its powers, and the witnesses that sum their squares.
        watch: Option<(Circuit, Vec<Witness>)>,
    },
    Product(ProductSetting),
    Activation(Activation),
}

#[derive(Clone)]
pub struct Activation {
    pub circuit: Circuit,
    /// The range and the levels of its polynomial, and a bound on the circuit's value in that range.
    pub(super) range: [f64; 2],
    pub(super) levels: u32,
    pub(super) peak: f64,
}

impl Work {
    fn stagger(&self) -> Option<Stagger> {
        if let Self::Input(stagger) = self {
            *stagger
        } else {
            None
        }
    }

    fn run(&self) -> Option<usize> {
        if let Self::Map { setting, .. } = self {
            setting.run
        } else {
            None
        }
    }
}

/// Proves a polynomial's error. The planner remembers the proofs that it has made.
type Prove<'a> = &'a dyn Fn(Curve, &Polynomial) -> Option<Proof>;
/// Finishes the result, which is number 0, or a witness. The planner chooses each sending as it is asked.
type Send<'a> = &'a mut dyn FnMut(usize, &Outgoing) -> Result<Sent>;

struct Scheduler<'a> {
    source: &'a Source,
    layers: &'a Layers,
    wiring: &'a Wiring,
    chain: &'a Chain,
    geometry: Geometry,
    stages: Vec<Stage>,
    keys: BTreeMap<Purpose, usize>,
    witnesses: usize,
    /// The deviation that a blur of the last layer so far is sized for.
    blurred_noise: f64,
}

impl Schedule {
    /// # Errors
    ///
    /// It refuses settings under which a value could be wrong by more than it states.
    pub fn new(
        source: &Source,
        layers: &Layers,
        wiring: &Wiring,
        chain: &Chain,
        settings: &Settings,
        prove: Prove,
        send: Send,
    ) -> Result<Self> {
        let geometry =
            Geometry::new(chain.degree, settings.columns).ok_or_else(crate::value::mistyped)?;
        require(settings.layers.len() == layers.all.len())?;
        let mut scheduler = Scheduler {
            source,
            layers,
            wiring,
            chain,
            geometry,
            stages: Vec::new(),
            keys: BTreeMap::new(),
            witnesses: 0,
            blurred_noise: 0.0,
        };
        for (layer, setting) in layers.all.iter().zip(&settings.layers) {
            let width = layer.width;
            let mut stage = match (&layer.kind, setting) {
                (&Kind::Input(node), &Setting::Input { scale, copies }) => {
                    scheduler.input(node, width, scale, copies)?
                }
                (Kind::Map(map), Setting::Map(setting)) => {
                    scheduler.map(map, width, setting, send)?
                }
                (Kind::Product(sides), Setting::Product(setting)) => {
                    scheduler.product(*sides, width, setting)?
                }
                (&Kind::Activation(curve, map), Setting::Activation(setting)) => {
                    scheduler.activation(curve, map, setting, prove)?
                }
                _ => return Err(crate::value::mistyped()),
            };
            let facts = &mut stage.facts;
            require(
                facts.scale.is_normal()
                    && facts.scale > 0.0
                    && (facts.value.norm * facts.scale).is_finite(),
            )?;
            [facts.noise, facts.drift, facts.keyed] =
                [facts.noise, facts.drift, facts.keyed].map(saturated);
            if !matches!(stage.work, Work::Map { .. }) {
                scheduler.blurred_noise = facts.keyed.entry;
            }
            scheduler.stages.push(stage);
        }
        let outgoing = scheduler.result()?;
        let sent = send(0, &outgoing)?;
        let mut schedule = Self {
            geometry,
            stages: scheduler.stages,
            outgoing,
            sent,
            keys: scheduler.keys,
        };
        require(schedule.keys.is_empty() || !chain.special.is_empty())?;
        if source.statement.needs_sanitising() {
            let limbs = schedule
                .witnesses()
                .map(|(_, witness)| witness.sent.stored.limbs)
                .fold(sent.stored.limbs, usize::max);
            schedule.keys.insert(Purpose::Refreshing, limbs);
        }
        Ok(schedule)
    }

    /// The ciphertexts of a `layer` that are computed at a time, if it is a map that is streamed.
    pub fn run_of(&self, layer: usize) -> Option<usize> {
        self.stages[layer].work.run()
    }

    /// That of the input in this `layer`.
    pub fn input_layout(&self, layer: usize) -> Layout {
        let Stage { work, facts, .. } = &self.stages[layer];
        Layout::Rows {
            columns: self.geometry.columns,
            values: Stored {
                limbs: facts.limbs,
                scale: facts.scale,
                kept_bits: None,
            },
            witnesses: Vec::new(),
            stagger: work.stagger(),
        }
    }

    pub fn reply_layout(&self) -> Layout {
        Layout::Rows {
            columns: self.geometry.columns,
            values: self.sent.stored,
            witnesses: self
                .witnesses()
                .map(|(_, witness)| witness.sent.stored)
                .collect(),
            stagger: None,
        }
    }

    /// Each witness after the layer that it watches.
    pub fn witnesses(&self) -> impl Iterator<Item = (usize, &Witness)> {
        self.stages.iter().enumerate().flat_map(|(layer, stage)| {
            let own = match &stage.work {
                Work::Map {
                    watch: Some((_, witnesses)),
                    ..
                } => &witnesses[..],
                _ => &[],
            };
            own.iter().map(move |witness| (layer, witness))
        })
    }
}

impl Scheduler<'_> {
    fn facts(&self, layer: usize) -> &Facts {
        &self.stages[layer].facts
    }

    fn need(&mut self, purpose: Purpose, limbs: usize) {
        let most = self.keys.entry(purpose).or_default();
        *most = limbs.max(*most);
    }

    fn need_for(&mut self, circuit: &Circuit) {
        let products = circuit
            .steps
            .iter()
            .filter(|step| !step.products.is_empty());
        products.for_each(|step| self.need(Purpose::Relinearisation, step.limbs));
    }

    /// A noise that is independent between slots. Equal weights make equal ciphertexts, so it may not be between those.
    fn in_slots(&self, deviation: f64, width: usize) -> Sizes {
        Sizes::uniform(deviation, self.geometry.ciphertexts(width))
    }

    fn input(&self, node: usize, width: usize, scale: f64, copies: usize) -> Result<Stage> {
        let reader = self
            .layers
            .only_reader(self.stages.len())
            .filter(|(_, reader)| matches!(reader.kind, Kind::Map(_)));
        let stagger =
            reader.and_then(|(_, reader)| self.geometry.stagger([width, reader.width], copies));
        require(copies == 1 || stagger.is_some())?;
        let slots = self.geometry.slots(width);
        let sizes = self.layers.input_sizes(&self.source.graph, node);
        let own_noise = self
            .chain
            .noise()
            .encryption(self.source.statement.public_encryption)
            / scale;
        let noise = Sizes::of_norm(own_noise);
        let drift = Sizes::uniform(self.chain.noise().float_share() * sizes.entry, slots);
        let value = sizes.plus(drift).plus(bound_of(noise, slots));
        let facts = Facts {
            limbs: self.chain.primes.len(),
            scale,
            is_linear: true,
            value,
            range: [-value.entry, value.entry],
            noise,
            drift,
            keyed: noise,
        };
        Ok(Stage {
            work: Work::Input(stagger),
            facts,
            own_noise,
        })
    }

    fn map(&mut self, map: &Map, width: usize, setting: &MapSetting, send: Send) -> Result<Stage> {
        let &MapSetting {
            limbs,
            drops,
            scale,
            filler,
            ..
        } = setting;
        require(
            drops < limbs
                && map
                    .reads
                    .iter()
                    .all(|&read| self.facts(read).limbs >= limbs)
                && setting.babies.len() == map.reads.len(),
        )?;
        let is_late = map.reads.iter().any(|&read| !self.facts(read).is_linear);
        require(!is_late || self.geometry.columns == 1)?;
        if is_late {
            self.need(Purpose::Relinearisation, limbs);
        }
        let raised = scale * self.chain.divisor(limbs, drops);
        let mut terms = Vec::new();
        let mut noise = self.in_slots(self.chain.lowering(limbs, drops, is_late) / scale, width);
        let mut rounding = Sizes::default();
        for (place, (&read, &babies)) in map.reads.iter().zip(&setting.babies).enumerate() {
            let link = Link {
                map: self.stages.len(),
                read: place,
                stagger: self.stages[read].work.stagger(),
            };
            let bands = self
                .wiring
                .bands(link, self.geometry, babies, self.cut(read, setting)?)
                .ok_or_else(crate::value::mistyped)?;
            for &steps in &bands.counts.rotations {
                self.need(Purpose::Rotation(steps), limbs);
            }
            let weight_scale = raised / self.facts(read).scale;
            let (of_rotations, drift) = self.term_errors(map, read, &bands, limbs, weight_scale)?;
            noise = noise.plus(of_rotations);
            rounding = rounding.plus(drift);
            terms.push((bands, weight_scale));
        }

        let graph = &self.source.graph;
        let slots = self.geometry.slots(width);
        let through = |flow, of: fn(&Facts) -> Sizes| {
            self.layers
                .reach(graph, map, flow, |read| of(self.facts(read)))
        };
        let exact = through(Flow::Values, |facts| facts.value).plus(Sizes::uniform(
            filler.abs() * f64::from(slots > width),
            slots - width,
        ));
        // The bias is rounded into the ring after the division, through an FFT.
        let of_bias = self.geometry.plain_period(width) as f64 / scale
            + self.chain.noise().float_share() * exact.entry;
        let of_floats = through(Flow::Magnitudes, |facts| facts.value)
            .times(self.layers.rounding_share(graph, map));
        let drift = rounding
            .plus(Sizes::uniform(of_bias, slots))
            .plus(of_floats);
        let own_noise = noise.entry;
        let value = exact.plus(drift).plus(bound_of(noise, slots));
        let mut facts = Facts {
            limbs: limbs - drops,
            scale,
            is_linear: true,
            value,
            range: [-value.entry, value.entry],
            noise: through(Flow::Errors, |facts| facts.noise).plus(noise),
            drift: through(Flow::Errors, |facts| facts.drift).plus(drift),
            keyed: through(Flow::Errors, |facts| facts.keyed).plus(noise),
        };
        require(
            setting
                .measured_noise
                .is_none_or(|noise| self.source.statement.is_measured && noise >= 0.0),
        )?;
        self.blurred_noise = setting.measured_noise.map_or(facts.keyed.entry, |noise| {
            noise.max(own_noise).min(facts.keyed.entry)
        });

        // A watch that the formula declares must refuse no row that is in its range.
        let serves = |[low, high]: [f64; 2]| {
            setting.watch.as_ref().is_some_and(|own| {
                own.range[0] <= low && high <= own.range[1] && own.limit >= slots as f64
            })
        };
        require(setting.watch.is_none() || map.declared.is_none_or(serves))?;
        let watch = self.watch(width, setting, &mut facts, send)?;
        Ok(Stage {
            work: Work::Map {
                setting: setting.clone(),
                terms,
                watch,
            },
            facts,
            own_noise,
        })
    }

    /// How the next layer, a map with this `setting`, is cut for one that it reads. It cannot both take a stream and give one.
    fn cut(&self, read: usize, setting: &MapSetting) -> Result<Cut> {
        let read_run = match self.layers.all[read].kind {
            Kind::Activation(_, source) | Kind::Product([source, _]) => {
                self.stages[source].work.run()
            }
            Kind::Input(_) | Kind::Map(_) => None,
        };
        match (read_run, setting.run) {
            (None, None) => Ok(Cut::Whole),
            (Some(run), None) => Ok(Cut::Inputs(run)),
            (None, Some(run))
                if run > 0 && self.layers.stream_after(self.stages.len()).is_some() =>
            {
                Ok(Cut::Sums(run))
            }
            _ => Err(crate::value::mistyped()),
        }
    }

    /// The deviations that the rotations for one layer that is `read` add, and a bound on what rounding its
    /// weights adds.
    fn term_errors(
        &self,
        map: &Map,
        read: usize,
        bands: &Bands,
        limbs: usize,
        weight_scale: f64,
    ) -> Result<(Sizes, Sizes)> {
        let facts = self.facts(read);
        let unit = |layer: usize| Sizes::of_norm(f64::from(layer == read));
        // The 2-norm of the weights of any one entry.
        let largest = self
            .layers
            .reach(&self.source.graph, map, Flow::Errors, unit)
            .entry;
        require(weight_scale.is_normal() && largest * weight_scale < 1e200)?;
        let switch = self.chain.lowering(limbs, 0, true) / facts.scale;
        let [from, to] = bands.widths;
        // A noise that this many entries of a ciphertext read can add up in all of them.
        let shared = |deviation: f64, readers: usize| {
            let own = self.in_slots(largest * deviation, to);
            Sizes {
                norm: own.norm * (readers as f64).sqrt(),
                ..own
            }
        };
        let of_babies = shared(
            if bands.counts.baby_steps > 0 {
                switch
            } else {
                0.0
            },
            bands.counts.most_giants,
        );
        // Each copy has a noise of its own, so the weights' spectral norm does not bound their sum.
        let of_copies = bands.stagger.map_or(Sizes::default(), |stagger| {
            shared(facts.noise.entry, stagger.step)
        });
        // Each fold doubles the noise before it, and adds a key switch.
        let later_switches = ((bands.counts.most_giant_steps + 1) << bands.folds().count()) - 1;
        let noise = self
            .in_slots(later_switches as f64 * switch / weight_scale, to)
            .plus(of_babies)
            .plus(of_copies);

        if self.geometry.columns == 1 {
            let one_norm = f64::min(
                from as f64 * facts.value.entry,
                (from as f64).sqrt() * facts.value.norm,
            );
            return Ok((noise, Sizes::uniform(0.5 * one_norm / weight_scale, to)));
        }
        // By Parseval's identity, P coefficients that err by 1/2 give one period errors of the 2-norm P/√2. No matrix
        // stretches by more than the norm of all its entries. Each weight has one slot, and its errors reach into the rows on both sides.
        let period = bands.period() as f64;
        let of_plaintext = period / 2f64.sqrt() / weight_scale
            + 2.0 * self.chain.noise().float_norm_share() * largest * period.sqrt();
        let rows = if self.geometry.rows() > 1 { 3.0 } else { 1.0 };
        let read_norm =
            facts.value.norm + PRODUCT_TAIL * switch * (self.geometry.slots(from) as f64).sqrt();
        Ok((
            noise,
            Sizes::of_norm(
                of_plaintext * (bands.counts.plaintexts as f64 * rows).sqrt() * read_norm,
            ),
        ))
    }

    fn watch(
        &mut self,
        width: usize,
        setting: &MapSetting,
        facts: &mut Facts,
        send: Send,
    ) -> Result<Option<(Circuit, Vec<Witness>)>> {
        let Some(watch) = &setting.watch else {
            return Ok(None);
        };
        let watching = Watching {
            chain: self.chain,
            geometry: self.geometry,
            width,
            watch,
            blurred_noise: self.blurred_noise,
        };
        let (circuit, witnesses) = watching.check(facts, &mut |outgoing| {
            self.witnesses += 1;
            send(self.witnesses, outgoing)
        })?;
        self.need_for(&circuit);
        for witness in &witnesses {
            let limbs = witness.sent.stored.limbs;
            self.need(Purpose::Relinearisation, limbs);
            (0..self.geometry.period(width).ilog2())
                .for_each(|bit| self.need(Purpose::Rotation(1 << bit), limbs));
        }
        Ok(Some((circuit, witnesses)))
    }

    fn product(
        &mut self,
        sides: [usize; 2],
        width: usize,
        setting: &ProductSetting,
    ) -> Result<Stage> {
        let &ProductSetting {
            limbs,
            drops,
            lift,
            is_late,
        } = setting;
        let [left, right] = sides.map(|side| *self.facts(side));
        require(
            drops < limbs
                && limbs <= left.limbs.min(right.limbs)
                && left.is_linear
                && right.is_linear,
        )?;
        require(lift >= 1.0 && lift.fract() == 0.0 && (drops == 0 || !is_late))?;
        if !is_late {
            self.need(Purpose::Relinearisation, limbs);
        }
        let slots = self.geometry.slots(width);
        let scale = left.scale * right.scale * lift / self.chain.divisor(limbs, drops);
        let own_noise = self.chain.lowering(limbs, drops, !is_late) / scale;
        let noise = self.in_slots(own_noise, width);
        let exact = left.value.product(right.value);
        let of_scale = exact.times(4.0 * f64::EPSILON);
        let value = exact.plus(of_scale).plus(bound_of(noise, slots));
        let scaled = |of: fn(&Facts) -> Sizes| {
            of(&left)
                .times(right.value.entry)
                .plus(of(&right).times(left.value.entry))
        };
        // The values hold their own noise, so the product of the two errors counts three times.
        let of_both = left.error(width).product(right.error(width)).times(3.0);
        let facts = Facts {
            limbs: limbs - drops,
            scale,
            is_linear: !is_late,
            value,
            range: [-value.entry, value.entry],
            noise: scaled(|facts| facts.noise).plus(noise),
            drift: left
                .drift
                .product(right.value)
                .plus(right.drift.product(left.value))
                .plus(of_both)
                .plus(of_scale),
            keyed: scaled(|facts| facts.keyed).plus(noise),
        };
        Ok(Stage {
            work: Work::Product(setting.clone()),
            facts,
            own_noise,
        })
    }

    fn activation(
        &mut self,
        curve: Curve,
        map: usize,
        setting: &ActivationSetting,
        prove: Prove,
    ) -> Result<Stage> {
        let argument = *self.facts(map);
        let width = self.layers.all[map].width;
        let slots = self.geometry.slots(width);
        let [low, high] = setting.polynomial.range;
        require(setting.limbs <= argument.limbs)?;
        if !(low <= argument.range[0] && argument.range[1] <= high) {
            return Err(Error::Invalid(
                "an activation's argument is not proved to be in the range of its polynomial"
                    .into(),
            ));
        }
        let proof = prove(curve, &setting.polynomial).ok_or_else(crate::value::mistyped)?;
        let (circuit, last, keyed) = chebyshev::circuit(self.chain, setting, argument.scale)?;
        self.need_for(&circuit);

        let inherited = argument.error(width);
        let slope = curve
            .slope(
                argument.range[0] - inherited.entry,
                argument.range[1] + inherited.entry,
            )
            .min(1e200);
        let own = |entries: usize| Sizes::uniform(proof.error + last.error, entries);
        let mut value = Sizes::uniform(proof.peak + last.error, slots);
        if curve.at(0.0) == 0.0 {
            value = value.tightest(
                argument
                    .value
                    .times(curve.slope(low.min(0.0), high.max(0.0)))
                    .plus(own(slots)),
            );
        }
        // Two roots differ by no more than the root of the difference of their arguments.
        let by_root = Sizes::uniform(
            if curve == Curve::SQRT {
                inherited.entry.sqrt()
            } else {
                f64::INFINITY
            },
            slots,
        );
        let drift = inherited.times(slope).tightest(by_root).plus(own(width));
        require(value.entry <= LARGEST_ACTIVATION / 2.0)?;
        let facts = Facts {
            limbs: last.limbs,
            scale: last.scale,
            is_linear: true,
            value,
            range: [-value.entry, value.entry],
            noise: Sizes::default(),
            drift,
            keyed: argument
                .keyed
                .times(proof.slope)
                .plus(self.in_slots(keyed, width)),
        };
        Ok(Stage {
            work: Work::Activation(Activation {
                circuit,
                range: [low, high],
                levels: setting.levels.len() as u32,
                peak: proof.peak + last.error,
            }),
            facts,
            own_noise: keyed,
        })
    }

    fn result(&self) -> Result<Outgoing> {
        let facts = self.facts(self.stages.len() - 1);
        let width = self.layers.all[self.stages.len() - 1].width;
        require(facts.is_linear)?;
        let error = facts.drift.entry + PRODUCT_TAIL * facts.noise.entry;
        let ends_in_a_map = matches!(self.stages[self.stages.len() - 1].work, Work::Map { .. });
        Ok(Outgoing {
            limbs: facts.limbs,
            scale: facts.scale,
            magnitude: facts.value.entry,
            expected: facts.value.entry,
            error,
            keyed: self.blurred_noise,
            // Every other slot holds a copy of an entry, or what the last map puts in a spare one.
            junk: if ends_in_a_map {
                facts.value.entry.min(2.0 * error)
            } else {
                facts.value.entry
            },
            cover: 0.0,
            period: self.geometry.plain_period(width),
        })
    }
}
