//! Runs a network on one group of rows at a time.

use std::borrow::Cow;
use std::sync::Arc;

use cipherblas_base::{Entropy, Progress, Result, parallel};
use cipherblas_ir::Purpose;
use cipherblas_rlwe::real::{Ciphertext, Combination, Diagonals, Plaintext, Scalars, SwitchingKey};

use crate::family::downcast;
use crate::family::real::{Keys, Matrix};
use crate::network::{
    Bands, Circuit, Geometry, Layers, MapSetting, ProductSetting, Schedule, Sent, Witness, Work,
};
use crate::operation::{Evaluation, Run};
use crate::value::{Live, Produced};

pub(super) struct Ready {
    pub(super) network: Arc<(Layers, Schedule)>,
    /// For each layer that is a map.
    pub(super) plain: Vec<Option<Plain>>,
}

pub(super) struct Plain {
    /// For each layer that the map reads.
    pub(super) weights: Vec<Weights>,
    pub(super) bias: Bias,
}

pub(super) enum Weights {
    Scalars(Scalars),
    /// For each giant step.
    Diagonals(Vec<Diagonals>),
}

/// One for each ciphertext.
pub(super) enum Bias {
    Constants(Vec<f64>),
    Plaintexts(Vec<Plaintext>),
}

/// One group of rows, on its way through the layers.
struct Pass<'a> {
    keys: &'a Keys,
    progress: &'a Progress,
    geometry: Geometry,
    inputs: &'a [&'a Matrix],
    group: usize,
    /// The ciphertexts of each layer so far, until its last reader has run. An input is expanded only as it is read.
    layers: Vec<Vec<Ciphertext>>,
}

impl Run for Ready {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let (layers, schedule) = &*self.network;
        let inputs = Vec::from_iter(args.iter().map(|arg| downcast::<Matrix>(arg.stored())));
        let groups = inputs[0].arrangement.groups();
        let units = layers
            .all
            .iter()
            .zip(&schedule.stages)
            .map(|(layer, stage)| match &stage.work {
                Work::Activation(circuit) => {
                    schedule.geometry.ciphertexts(layer.width) * circuit.steps.len()
                }
                Work::Map { terms, watch, .. } => {
                    let steps = watch.as_ref().map_or(0, |(circuit, _)| circuit.steps.len());
                    terms
                        .iter()
                        .map(|(bands, _)| bands.giants().len())
                        .sum::<usize>()
                        + schedule.geometry.ciphertexts(layer.width) * steps
                }
                Work::Input | Work::Product(_) => 0,
            });
        at.progress.expect(groups * units.sum::<usize>());
        let mut blocks = Vec::new();
        for group in 0..groups {
            let pass = Pass {
                keys: Keys::of(at.keys),
                progress: at.progress,
                geometry: schedule.geometry,
                inputs: &inputs,
                group,
                layers: Vec::new(),
            };
            blocks.extend(self.reply(pass)?);
        }
        Ok(Live::Shrunk(blocks).into())
    }
}

impl Ready {
    /// The ciphertexts of the result for one group of rows, and then its witnesses.
    fn reply(&self, mut pass: Pass) -> Result<Vec<Vec<u8>>> {
        let (layers, schedule) = &*self.network;
        let mut witnesses = Vec::new();
        for (place, ((layer, stage), plain)) in layers
            .all
            .iter()
            .zip(&schedule.stages)
            .zip(&self.plain)
            .enumerate()
        {
            let reads = layer.kind.reads();
            let is_last_reader =
                |read: usize| layers.readers(read).all(|(reader, _)| reader <= place);
            let value = match &stage.work {
                Work::Input => Vec::new(),
                Work::Map {
                    setting,
                    terms,
                    watch,
                } => {
                    let value = pass.map(
                        reads,
                        terms,
                        setting,
                        plain.as_ref().expect("each map has been prepared"),
                    )?;
                    if let Some((circuit, own)) = watch {
                        witnesses.extend(pass.witnesses(&value, layer.width, circuit, own)?);
                    }
                    value
                }
                Work::Product(setting) => pass.product(reads, is_last_reader(reads[0]), setting)?,
                Work::Activation(circuit) => {
                    let arguments =
                        pass.owned(reads[0], circuit.steps[0].limbs, is_last_reader(reads[0]))?;
                    parallel::try_map(arguments, |argument| {
                        Ok(pass
                            .follow(circuit, &argument, &[circuit.steps.len()])?
                            .swap_remove(0))
                    })?
                }
            };
            pass.layers.push(value);
            reads
                .iter()
                .filter(|&&read| is_last_reader(read))
                .for_each(|&read| pass.layers[read].clear());
        }

        let last = layers.all.len() - 1;
        let width = layers.all[last].width;
        let results = pass
            .owned(last, schedule.sent.stored.limbs, true)?
            .into_iter()
            .enumerate();
        let columns = pass.geometry.columns;
        let mut blocks = parallel::try_map(results, |(place, result)| {
            pass.sent(
                &result,
                &schedule.sent,
                columns.min(width - place * columns),
                0.0,
            )
        })?;
        blocks.extend(witnesses);
        Ok(blocks)
    }
}

impl Pass<'_> {
    /// The ciphertexts of a `layer`, with at least this many `limbs`.
    fn read(&self, layer: usize, limbs: usize) -> Result<Cow<'_, [Ciphertext]>> {
        let Some(input) = self.inputs.get(layer) else {
            return Ok(Cow::Borrowed(&self.layers[layer]));
        };
        let (stored, format) = input.arrangement.stored(0);
        parallel::try_map(input.group(self.group), |bytes| {
            self.keys.ring.read([stored.limbs, limbs], format, bytes)
        })
        .map(Cow::Owned)
    }

    /// Reads a `layer`, and takes it away if it `may_take` it. Each ciphertext is then freed as soon as it has been used.
    fn owned(&mut self, layer: usize, limbs: usize, may_take: bool) -> Result<Vec<Ciphertext>> {
        if may_take && layer >= self.inputs.len() {
            return Ok(std::mem::take(&mut self.layers[layer]));
        }
        self.read(layer, limbs).map(Cow::into_owned)
    }

    /// A linear `sum`, divided by its last `drops` primes.
    fn lowered(&self, sum: Ciphertext, drops: usize) -> Ciphertext {
        if sum.is_linear() {
            sum.rescaled(drops)
        } else {
            self.keys
                .switching(Purpose::Relinearisation)
                .relinearise(&sum, drops)
        }
    }

    fn rotation(&self, steps: usize) -> &SwitchingKey {
        self.keys.switching(Purpose::Rotation(steps))
    }

    /// Adds to a `sum` its own rotation by each of these `steps` in turn.
    fn folded(&self, mut sum: Ciphertext, steps: impl Iterator<Item = usize>) -> Ciphertext {
        steps.for_each(|steps| sum.add(&self.rotation(steps).rotate(&sum)));
        sum
    }

    fn map(
        &self,
        reads: &[usize],
        terms: &[(Bands, f64)],
        setting: &MapSetting,
        plain: &Plain,
    ) -> Result<Vec<Ciphertext>> {
        let ring = &self.keys.ring;
        let limbs = setting.limbs;
        let mut sums = Vec::new();
        for ((&read, (bands, _)), weights) in reads.iter().zip(terms).zip(&plain.weights) {
            let own = match (weights, self.inputs.get(read)) {
                (Weights::Scalars(scalars), Some(input)) => scalars.multiply_stored(
                    ring,
                    limbs,
                    input.arrangement.stored(0).1,
                    input.group(self.group),
                )?,
                (Weights::Scalars(scalars), None) => {
                    scalars.multiply(ring, limbs, &self.layers[read])
                }
                (Weights::Diagonals(giants), _) => {
                    self.by_diagonals(&self.read(read, limbs)?, bands, giants, limbs)?
                }
            };
            self.progress
                .advance(usize::from(matches!(weights, Weights::Scalars(_))))?;
            sums = added(sums, own);
        }
        let finished = |(place, sum): (usize, Ciphertext)| {
            let mut value = self.lowered(sum, setting.drops);
            match &plain.bias {
                Bias::Constants(all) => value.add_constant(ring, all[place]),
                Bias::Plaintexts(all) => value.add_plain(&all[place]),
            }
            value
        };
        Ok(parallel::map(sums.into_iter().enumerate(), finished))
    }

    /// The giant steps go by Horner's rule, so that each direction takes one key.
    fn by_diagonals(
        &self,
        inputs: &[Ciphertext],
        bands: &Bands,
        giants: &[Diagonals],
        limbs: usize,
    ) -> Result<Vec<Ciphertext>> {
        let keys = Vec::from_iter((1..bands.babies).map(|steps| self.rotation(steps)));
        let with_babies = |input: &Ciphertext| {
            let input = input.restricted(limbs);
            let rotated = SwitchingKey::rotate_hoisted(&keys, &input);
            [input].into_iter().chain(rotated)
        };
        let terms = if keys.is_empty() {
            Cow::Borrowed(inputs)
        } else {
            Cow::Owned(inputs.iter().flat_map(with_babies).collect())
        };
        let rotated = |sums: Vec<Ciphertext>, steps: usize| {
            parallel::map(sums, |sum| self.rotation(steps).rotate(&sum))
        };
        let step = |sums, giant: &Diagonals| {
            self.progress
                .advance(1)
                .map(|()| added(giant.multiply(&self.keys.ring, &terms), sums))
        };

        let (negative, others) = giants.split_at(bands.giants().start.unsigned_abs());
        let back = self.geometry.degree - bands.babies;
        let behind = negative.iter().try_fold(Vec::new(), |sums, giant| {
            step(sums, giant).map(|sums| rotated(sums, back))
        })?;
        let ahead = others.iter().rev().try_fold(Vec::new(), |sums, giant| {
            step(rotated(sums, bands.babies), giant)
        })?;
        Ok(parallel::map(added(ahead, behind), |sum| {
            self.folded(sum, bands.folds())
        }))
    }

    fn product(
        &mut self,
        sides: &[usize],
        may_take: bool,
        setting: &ProductSetting,
    ) -> Result<Vec<Ciphertext>> {
        let &ProductSetting {
            limbs,
            drops,
            lift,
            is_late,
        } = setting;
        let left = self.owned(sides[0], limbs, may_take)?;
        let right = (sides[1] != sides[0])
            .then(|| self.read(sides[1], limbs))
            .transpose()?;
        let product = |(place, one): (usize, Ciphertext)| {
            let other = right.as_ref().map_or(&one, |right| &right[place]);
            let product = self.keys.ring.combine(
                limbs,
                &Combination {
                    products: vec![[&one, other]],
                    multiplier: lift,
                    ..Combination::default()
                },
            );
            if is_late {
                product
            } else {
                self.lowered(product, drops)
            }
        };
        Ok(parallel::map(left.into_iter().enumerate(), product))
    }

    /// The `wanted` values of a `circuit`.
    fn follow(
        &self,
        circuit: &Circuit,
        argument: &Ciphertext,
        wanted: &[usize],
    ) -> Result<Vec<Ciphertext>> {
        let mut values: Vec<Option<Ciphertext>> = vec![None];
        for (place, step) in circuit.steps.iter().enumerate() {
            let read = |value: usize| {
                if value == 0 {
                    argument
                } else {
                    values[value].as_ref().expect("it is still to be read")
                }
            };
            let combination = Combination {
                products: step.products.iter().map(|pair| pair.map(read)).collect(),
                multiplier: step.multiplier,
                terms: step
                    .terms
                    .iter()
                    .map(|&(term, by)| (read(term), by))
                    .collect(),
                constant: step.constant,
            };
            let value = self.lowered(self.keys.ring.combine(step.limbs, &combination), step.drops);
            values.push(Some(value));
            let is_needed = |value: &usize| {
                wanted.contains(value)
                    || circuit.steps[place + 1..]
                        .iter()
                        .any(|later| later.reads().any(|own| own == *value))
            };
            step.reads()
                .filter(|value| !is_needed(value))
                .for_each(|value| values[value] = None);
            self.progress.advance(1)?;
        }
        Ok(wanted
            .iter()
            .flat_map(|&value| values[value].take())
            .collect())
    }

    fn witnesses(
        &self,
        layer: &[Ciphertext],
        width: usize,
        circuit: &Circuit,
        witnesses: &[Witness],
    ) -> Result<Vec<Vec<u8>>> {
        let wanted = Vec::from_iter(witnesses.iter().map(|witness| witness.value));
        let squares = |argument: &Ciphertext| {
            let square = |(power, witness): (Ciphertext, &Witness)| {
                let combination = Combination {
                    products: vec![[&power; 2]],
                    multiplier: 1.0,
                    ..Combination::default()
                };
                self.keys
                    .ring
                    .combine(witness.sent.stored.limbs, &combination)
            };
            Ok(Vec::from_iter(
                self.follow(circuit, argument, &wanted)?
                    .into_iter()
                    .zip(witnesses)
                    .map(square),
            ))
        };
        let mut sums = Vec::new();
        for some in layer.chunks(parallel::threads()) {
            sums = parallel::try_map(some, squares)?
                .into_iter()
                .fold(sums, added);
        }
        let folds = (0..self.geometry.period(width).ilog2()).map(|bit| 1 << bit);
        let sent = |(sum, witness): (Ciphertext, &Witness)| {
            self.sent(
                &self.folded(self.lowered(sum, 0), folds.clone()),
                &witness.sent,
                1,
                witness.cover,
            )
        };
        parallel::try_map(sums.into_iter().zip(witnesses), sent)
    }

    /// The bytes of a `ciphertext` that has this many `entries` in each row. If the reply is protected, those get a
    /// `cover` of this deviation, and every other slot a wide one.
    fn sent(
        &self,
        ciphertext: &Ciphertext,
        sent: &Sent,
        entries: usize,
        cover: f64,
    ) -> Result<Vec<u8>> {
        let ring = &self.keys.ring;
        let stored = sent.stored;
        let mut lifted = ring.combine(
            stored.limbs,
            &Combination {
                terms: vec![(ciphertext, sent.lift)],
                ..Combination::default()
            },
        );
        if sent.is_protected {
            let rows = self.inputs[0].arrangement.rows_in(self.group);
            let columns = self.geometry.columns;
            let width = |slot: usize| {
                stored.scale
                    * if slot / columns < rows && slot % columns < entries {
                        cover
                    } else {
                        sent.wide_cover
                    }
            };
            let entropy = &mut Entropy::from_os()?;
            ring.cover(
                &mut lifted,
                &Vec::from_iter((0..ring.degree()).map(width)),
                entropy,
            );
            self.keys.refreshing().refresh(&mut lifted, entropy);
        }
        Ok(ring.shrink(lifted, stored.kept_bits.expect("a reply is shrunk").into()))
    }
}

/// The sums of two lists of ciphertexts, either of which may be empty.
fn added(mut sums: Vec<Ciphertext>, others: Vec<Ciphertext>) -> Vec<Ciphertext> {
    if sums.is_empty() {
        return others;
    }
    parallel::for_each(sums.iter_mut().zip(others), |(sum, other)| sum.add(&other));
    sums
}
